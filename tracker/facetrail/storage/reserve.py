"""Room on the disk that is set aside, since even erasing has to write to the store's log."""

import contextlib
import os
import shutil
import sys
from pathlib import Path

from facetrail.storage.folder import LOG_FILE, RESERVE_FILE, STORE_FILE

MB = 10**6
MOST = 32 * MB  # a batch of erased rows, with every search block that it may touch
SLACK = MB  # stays free beside the reserve, for the log of an ordinary write


class Reserve:
    """A file of zeros, as large as the store up to `MOST`. Any process may take or release it."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, folder / RESERVE_FILE

    def disk_is_short(self) -> bool:
        """Whether there is no room for all of the reserve, and for the store to take in its log."""
        with contextlib.suppress(OSError):
            disk, needed = shutil.disk_usage(self._folder), self._size(LOG_FILE) + SLACK
            # Some network and user-space file systems report no size at all.
            return disk.total > 0 and disk.free < self._missing() + needed
        return False

    def release(self) -> None:
        with contextlib.suppress(OSError):
            os.truncate(self._path, 0)

    def take(self) -> None:
        """As much of it as there is room for."""
        if not (missing := self._missing()):
            return
        with contextlib.suppress(OSError):
            disk, held = shutil.disk_usage(self._folder), self._size(RESERVE_FILE)
            more = min(missing, disk.free) if disk.total else missing
            self._path.touch(0o600)
            with self._path.open("r+b") as file:
                if sys.platform == "linux":
                    os.posix_fallocate(file.fileno(), held, more)
                else:
                    file.seek(held)
                    file.write(bytes(more))

    def _missing(self) -> int:
        wanted = min(((self._size(STORE_FILE) + self._size(LOG_FILE)) // MB + 2) * MB, MOST)
        return max(wanted - self._size(RESERVE_FILE), 0)

    def _size(self, name: str) -> int:
        with contextlib.suppress(OSError):
            return (self._folder / name).stat().st_size
        return 0
