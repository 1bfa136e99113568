"""The store's files, which nothing but SQLite may open.

Closing any descriptor of a file drops all the process's POSIX locks on it. Other processes then
take the store for unused and delete its log, with whatever is committed to it afterwards. So not
even the first bytes of these files are looked at, under any name.
"""

import contextlib
import os
import stat
from pathlib import Path

from facetrail.core.errors import InputError
from facetrail.media.address import refuse_address

STORE_FILE = "facetrail.db"
LOG_FILE = f"{STORE_FILE}-wal"
STORE_FILES = STORE_FILE, LOG_FILE, f"{STORE_FILE}-shm"

_folders: set[Path] = set()


def note_store_in(folder: Path) -> None:
    """From now on, hard links to the files of this folder's store are known too."""
    _folders.add(folder)


def is_store_file(path: Path) -> bool:
    with contextlib.suppress(OSError, ValueError):
        if stat.S_ISLNK((status := path.lstat()).st_mode):
            path, status = Path(os.path.realpath(path)), path.stat()
        if not stat.S_ISREG(status.st_mode):
            return False
        if path.name.lower() in STORE_FILES:
            return True
        own = (folder / name for folder in _folders.copy() for name in STORE_FILES)
        return status.st_nlink > 1 and any(_is_same(status, file) for file in own)
    return False


def check_path(path: str | Path, error: type[Exception] = InputError) -> None:
    """For a path from the user, before it is opened: it is no address, and not the store."""
    refuse_address(path, error)
    if is_store_file(Path(path)):
        raise error(f"{path} is a file of facetrail's store")


def _is_same(status: os.stat_result, file: Path) -> bool:
    with contextlib.suppress(OSError):
        return os.path.samestat(status, file.stat())
    return False
