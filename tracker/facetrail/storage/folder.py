"""The data folder: which files it holds, and that only its owner can read them."""

import contextlib
import hashlib
import threading
from collections.abc import Iterator
from pathlib import Path

from facetrail.cameras.certificates import CERTIFICATES_FILE
from facetrail.core.errors import StoreError
from facetrail.media.outputs import sync
from facetrail.media.store_files import LOG_FILE as LOG_FILE
from facetrail.media.store_files import STORE_FILE as STORE_FILE
from facetrail.media.store_files import STORE_FILES as STORE_FILES

SNAPSHOTS_FOLDER = ".snapshots"  # hidden, so that no scan for photos or videos enters it
RESERVE_FILE = "reserve"
TOKEN_FILE = "serve-token"
PREFERENCES_FILE = "window.json"
CAMERAS_FILE = "cameras.json"
_OTHER_FILES = RESERVE_FILE, TOKEN_FILE, PREFERENCES_FILE, CERTIFICATES_FILE, CAMERAS_FILE
OWN_FILES = *STORE_FILES, *_OTHER_FILES

# Closing any descriptor of a file drops all the process's POSIX locks on it, so no thread may
# connect while another still holds the descriptor with which it created the file.
_creating = threading.Lock()


def make_folder(folder: Path) -> None:
    """A folder that holds other things, such as a home folder, keeps its permissions."""
    with _explained(folder):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if not any(folder.iterdir()):
            with contextlib.suppress(PermissionError):
                folder.chmod(0o700)


def create_file(path: Path) -> None:
    """SQLite gives its log and index files the permissions of this one."""
    make_folder(path.parent)
    with _explained(path.parent), _creating, contextlib.suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)


def write_snapshot(folder: Path, visit: str, content: bytes) -> str:
    """Under the store's write lock. Gives the file's name, which no other content has."""
    name = hashlib.sha256(visit.encode() + content).hexdigest()[:32]
    make_folder(folder / SNAPSHOTS_FOLDER)
    with _explained(folder):
        (path := folder / SNAPSHOTS_FOLDER / name).touch(0o600)
        with path.open("r+b") as file:
            file.write(content)
            sync(file)
    return name


def keep_private(folder: Path) -> None:
    """A store that was copied here may have come with wider permissions."""
    for file in map(folder.joinpath, STORE_FILES):
        with contextlib.suppress(OSError):  # absent, or on a disk without permissions
            file.chmod(file.stat().st_mode & 0o700)


@contextlib.contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise StoreError(f"cannot use the data folder {folder}: {cause}") from error
