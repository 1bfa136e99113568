"""The SQLite file in the data folder: its format version, its permissions and its transactions."""

import contextlib
import os
import queue
import sqlite3
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import platformdirs

from facetrail.errors import StoreError

FILE_NAME = "facetrail.db"
STORE_FILES = FILE_NAME, f"{FILE_NAME}-wal", f"{FILE_NAME}-shm"
FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"FTRL")
BUSY_TIMEOUT = 60.0  # s; outlasts another process's rewrite of a store of several gigabytes
ALONE_TIMEOUT = 2.0  # s; outlasts a short command, and a service never lets go
WAL_KEPT = 16 << 20  # bytes; the log shrinks back to this after a large transaction

_SCHEMA = Path(__file__).with_name("schema.sql")
_CAUSES = {
    sqlite3.SQLITE_BUSY: "another program keeps it locked",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened; check its permissions",
    sqlite3.SQLITE_CORRUPT: "it is damaged; restore a backup, or move it away to start afresh",
    sqlite3.SQLITE_FULL: "the disk is full",
    sqlite3.SQLITE_IOERR: "the disk is full or failing",
    sqlite3.SQLITE_NOTADB: "it is damaged, or not a facetrail store",
    sqlite3.SQLITE_READONLY: "it is read-only",
}
# Closing any descriptor of a file drops all the process's POSIX locks on it, so no thread may
# connect while another still holds the descriptor with which it created the file.
_creating = threading.Lock()


class UnusableStoreError(StoreError):
    def __init__(self, path: Path, cause: str, code: int = 0) -> None:
        super().__init__(f"cannot use the store {path}: {cause}")
        self.cause = cause
        self.busy = code == sqlite3.SQLITE_BUSY
        self.damaged = code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class Contents(NamedTuple):
    """How many rows the tables of these names have."""

    people: int = 0
    photos: int = 0
    sightings: int = 0
    recordings: int = 0
    outbox: int = 0

    def __str__(self) -> str:
        nouns = "person", "photo", "sighting", "recording", "waiting event"
        parts = [f"{n} {noun}{'s' * (n != 1)}" for n, noun in zip(self, nouns, strict=True) if n]
        return ", ".join(parts).replace("persons", "people") or "no people or sightings"


def data_folder() -> Path:
    """`FACETRAIL_HOME`, or the platform's folder for a user's data."""
    home = os.environ.get("FACETRAIL_HOME")
    return Path(home).expanduser() if home else platformdirs.user_data_path("facetrail", False)


class Database:
    """Any thread may call, and any number of processes may have the same folder open.

    Each transaction borrows a connection of its own, so a reader never waits for a writer.
    """

    def __init__(self, folder: Path) -> None:
        self.path = folder.absolute() / FILE_NAME
        self._idle: queue.SimpleQueue[sqlite3.Connection] = queue.SimpleQueue()
        self._closed = False
        try:
            create_file(self.path)
            self._check_format()
        except BaseException:
            self.close()
            raise

    @contextlib.contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One consistent state of the store. Fetch all rows inside the block."""
        with self._connection() as db:
            db.execute("BEGIN")
            yield db

    @contextlib.contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """A change that is on disk in full when the block ends, or not at all. Do not nest it."""
        with self._connection() as db:
            db.execute("BEGIN IMMEDIATE")
            yield db
            db.commit()

    def scrub(self) -> None:
        """Leave no trace of deleted rows in the files.

        Deleting zeroes a row, but not the copies that SQLite left behind when it moved the row
        between pages, nor those in the log. So the file is rewritten and the log emptied.
        """
        with self._connection() as db:
            try:
                db.execute("VACUUM")
            finally:
                self._empty_log(db)

    def copy_to(self, path: Path) -> None:
        """Write one consistent state, without deleted rows, to a new file. Writers go on."""
        with self._connection() as db:
            db.execute("VACUUM INTO ?", (path.absolute().as_uri(),))

    def close(self) -> None:
        self._closed = True
        with contextlib.suppress(queue.Empty):
            while True:
                self._idle.get_nowait().close()

    def _empty_log(self, db: sqlite3.Connection) -> None:
        deadline = time.monotonic() + BUSY_TIMEOUT
        # SQLite does not wait by itself while another connection is running a checkpoint.
        while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            if time.monotonic() > deadline:
                raise UnusableStoreError(self.path, _CAUSES[sqlite3.SQLITE_BUSY])
            time.sleep(0.05)

    def _check_format(self) -> None:
        with self.reading() as db:
            is_blank(db, self.path)
        self._keep_private()
        with self._connection() as db:
            use_write_ahead_log(db)
            # From its first read through the log on, a connection holds a lock that `restore` sees.
            if not is_blank(db, self.path):
                return
        with self.writing() as db:
            if is_blank(db, self.path):
                for statement in _statements(_SCHEMA.read_text("utf-8")):
                    db.execute(statement)
                db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def _keep_private(self) -> None:
        """A store that was copied here may have come with wider permissions."""
        for file in map(self.path.with_name, STORE_FILES):
            with contextlib.suppress(OSError):  # absent, or on a disk without permissions
                file.chmod(file.stat().st_mode & 0o700)

    @contextlib.contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        if self._closed:
            raise UnusableStoreError(self.path, "it has been closed")
        with explained(self.path):
            db = self._borrow()
            try:
                yield db
            finally:
                db.rollback()
                self._idle.put(db)
                if self._closed:
                    self.close()

    def _borrow(self) -> sqlite3.Connection:
        with contextlib.suppress(queue.Empty):
            return self._idle.get_nowait()
        return connect(self.path)


def make_folder(folder: Path) -> None:
    """A folder that holds other things, such as a home folder, keeps its permissions."""
    with _folder_explained(folder):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if not any(folder.iterdir()):
            with contextlib.suppress(PermissionError):
                folder.chmod(0o700)


def create_file(path: Path) -> None:
    """SQLite gives its log and index files the permissions of this one."""
    make_folder(path.parent)
    with _folder_explained(path.parent), _creating, contextlib.suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)


def connect(path: Path, *, alone: bool = False) -> sqlite3.Connection:
    """`alone` keeps all others out until it is closed, and is busy while any has the store open."""
    # mode=rw: if the file has been removed meanwhile, SQLite must not make a readable one.
    db = sqlite3.connect(
        f"{path.absolute().as_uri()}?mode=rw",
        ALONE_TIMEOUT if alone else BUSY_TIMEOUT,
        isolation_level=None,
        check_same_thread=False,
        uri=True,
    )
    try:
        if alone:
            db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;")
        db.executescript(
            "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = FULL;"
            f"PRAGMA journal_size_limit = {WAL_KEPT};"
        )
    except sqlite3.Error:
        db.close()
        raise
    return db


def is_blank(db: sqlite3.Connection, path: Path) -> bool:
    """Whether the file is still without tables. One that we cannot use is refused."""
    (application,) = db.execute("PRAGMA application_id").fetchone()
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if application != APPLICATION_ID:
        if db.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise UnusableStoreError(path, "it is not a facetrail store")
        return True
    if version > FORMAT_VERSION:
        cause = f"it has format {version}, and this version reads {FORMAT_VERSION}"
        raise UnusableStoreError(path, f"{cause}; upgrade facetrail")
    return False


def verify(db: sqlite3.Connection, path: Path) -> None:
    """Read every page, index and reference, and raise if any is damaged."""
    sound = db.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",)
    if not sound or db.execute("PRAGMA foreign_key_check").fetchone():
        raise UnusableStoreError(path, _CAUSES[sqlite3.SQLITE_CORRUPT], sqlite3.SQLITE_CORRUPT)


def count_contents(db: sqlite3.Connection) -> Contents:
    counts = (db.execute(f"SELECT count(*) FROM {table}") for table in Contents._fields)
    return Contents(*(count.fetchone()[0] for count in counts))


@contextlib.contextmanager
def explained(path: Path) -> Iterator[None]:
    """Put those of SQLite's errors that are no fault of ours into plain words."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code not in _CAUSES:
            raise
        raise UnusableStoreError(path, _CAUSES[code], code) from error


@contextlib.contextmanager
def _folder_explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise StoreError(f"cannot use the data folder {folder}: {cause}") from error


def use_write_ahead_log(db: sqlite3.Connection) -> None:
    """When two processes switch at once, SQLite fails one of them without waiting."""
    deadline = time.monotonic() + BUSY_TIMEOUT
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _statements(script: str) -> Iterator[str]:
    """`executescript` would commit the transaction that keeps other processes out."""
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
