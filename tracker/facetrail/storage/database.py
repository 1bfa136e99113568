"""The SQLite file in the data folder: its format version, its connections and its transactions."""

import contextlib
import queue
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from facetrail.core.errors import StoreError
from facetrail.storage.folder import STORE_FILE, create_file, keep_private

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"FTRL")
BUSY_TIMEOUT = 60.0  # s; outlasts another process's rewrite of a store of several gigabytes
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


def busy_error(path: Path) -> UnusableStoreError:
    return UnusableStoreError(path, _CAUSES[sqlite3.SQLITE_BUSY], sqlite3.SQLITE_BUSY)


class Database:
    """Any thread may call, and any number of processes may have the same folder open.

    Each transaction borrows a connection of its own, so a reader never waits for a writer.
    """

    def __init__(self, folder: Path) -> None:
        self.path = folder.absolute() / STORE_FILE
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
                empty_log(db, self.path)

    def copy_to(self, path: Path) -> None:
        """Write one consistent state, without deleted rows, to a new file. Writers go on."""
        with self._connection() as db:
            db.execute("VACUUM INTO ?", (path.absolute().as_uri(),))

    def close(self) -> None:
        self._closed = True
        with contextlib.suppress(queue.Empty):
            while True:
                self._idle.get_nowait().close()

    def _check_format(self) -> None:
        with self.reading() as db:
            is_blank(db, self.path)
        keep_private(self.path.parent)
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


def connect(path: Path, *, alone: bool = False) -> sqlite3.Connection:
    """`alone` keeps all others out until it is closed, and is busy while any has the store open."""
    # mode=rw: if the file has been removed meanwhile, SQLite must not make a readable one.
    db = sqlite3.connect(
        f"{path.absolute().as_uri()}?mode=rw",
        0 if alone else BUSY_TIMEOUT,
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


def columns_referring_to(db: sqlite3.Connection, table: str) -> list[tuple[str, str]]:
    """Each table and column that holds this table's ids."""
    query = """
        SELECT tables.name, keys."from"
        FROM sqlite_master AS tables, pragma_foreign_key_list(tables.name) AS keys
        WHERE tables.type = 'table' AND keys."table" = ?
    """
    return db.execute(query, (table,)).fetchall()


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


def empty_log(db: sqlite3.Connection, path: Path) -> None:
    """Move all of the log into the file, over the pages that it replaces."""
    deadline = time.monotonic() + BUSY_TIMEOUT
    with explained(path):
        # SQLite does not wait by itself while another connection is running a checkpoint.
        while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            if time.monotonic() > deadline:
                raise busy_error(path)
            time.sleep(0.05)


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
