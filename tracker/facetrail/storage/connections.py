"""Connections to a store's file, their checkpoints, and SQLite's errors in plain words.

In SQLite up to 3.51.2, which most systems have, a checkpoint goes wrong if a writer starts the log
afresh just after the checkpoint has read the log's header: later commits are lost ("The WAL-Reset
Bug" in sqlite.org/wal.html). Any mode can, since those that wait for writers go on as a passive one
when they time out. So SQLite's own checkpoints are off, and ours run while a second connection is
in a transaction. If that reads from the log, no writer can start it afresh. If it reads from the
file alone, the checkpoint can move nothing.
"""

import contextlib
import shutil
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path, PurePath

from facetrail.core.errors import StoreError
from facetrail.media.store_files import LOG_FILE

OLDEST_SQLITE = 3, 35  # for RETURNING
BUSY_TIMEOUT = 60.0  # s; outlasts another process's restore of several gigabytes
WAL_KEPT = 4 << 20  # bytes; a longer log is moved into the file, and shrinks back to this
RETRY = 0.05  # s
VACUUM_IN_MEMORY = 100 * 10**6  # bytes of store
_READ = "BEGIN; PRAGMA user_version"

CAUSES = {
    sqlite3.SQLITE_BUSY: "another program keeps it locked",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened; check its permissions",
    sqlite3.SQLITE_CORRUPT: "it is damaged; restore a backup, or move it away to start afresh",
    sqlite3.SQLITE_FULL: "the disk is full",
    sqlite3.SQLITE_IOERR: "the disk is full or failing",
    sqlite3.SQLITE_NOTADB: "it is damaged, or not a facetrail store",
    sqlite3.SQLITE_READONLY: "it is read-only",
}


class UnusableStoreError(StoreError):
    def __init__(self, path: Path, cause: str | int) -> None:
        """`cause` is a phrase, or the code of one of `CAUSES`."""
        self.cause = CAUSES[cause] if isinstance(cause, int) else cause
        super().__init__(f"cannot use the store {path}: {self.cause}")
        self.busy = cause == sqlite3.SQLITE_BUSY
        self.full = cause in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
        self.damaged = cause in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


@contextlib.contextmanager
def explained(path: Path) -> Iterator[None]:
    """Put those of SQLite's errors that are no fault of ours into plain words."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code not in CAUSES:
            raise
        raise UnusableStoreError(path, code) from error


def check_sqlite() -> None:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        have, need = (".".join(map(str, v)) for v in (sqlite3.sqlite_version_info, OLDEST_SQLITE))
        raise StoreError(
            f"this Python has SQLite {have}, and facetrail needs {need} or later: install a newer "
            "Python, such as python.org's, uv's or conda-forge's"
        )


def sqlite_uri(path: PurePath) -> str:
    """Of an absolute path. SQLite takes no host, so a UNC path's server stays in the path."""
    uri = path.as_uri()
    return uri if uri.startswith("file:///") else f"file://{uri.removeprefix('file:')}"


def connect(path: Path, *, alone: bool = False) -> sqlite3.Connection:
    """`alone` keeps all others out until it is closed, and is busy while any has the store open."""
    check_sqlite()
    # mode=rw: if the file has been removed meanwhile, SQLite must not make a readable one.
    db = sqlite3.connect(
        f"{sqlite_uri(path.absolute())}?mode=rw",
        0 if alone else BUSY_TIMEOUT,
        isolation_level=None,
        check_same_thread=False,
        uri=True,
    )
    try:
        if alone:
            db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;")
        # Without temp_store, sorts and statement journals spill faces into the system's /tmp.
        # Without fullfsync, macOS leaves a commit in the drive's cache.
        db.executescript(
            "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = FULL;"
            f"PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = {WAL_KEPT};"
            "PRAGMA fullfsync = ON; PRAGMA wal_autocheckpoint = 0;"
        )
    except sqlite3.Error:
        db.close()
        raise
    return db


def tries(path: Path) -> Iterator[None]:
    """For what SQLite does not wait for by itself. Raises once `BUSY_TIMEOUT` has passed."""
    deadline = time.monotonic() + BUSY_TIMEOUT
    while True:
        yield
        if time.monotonic() > deadline:
            raise UnusableStoreError(path, sqlite3.SQLITE_BUSY)
        time.sleep(RETRY)


def catch_up(db: sqlite3.Connection) -> bool:
    """Move what no reader needs, and say whether that was all. Another of ours must be reading."""
    busy, logged, moved = db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
    return bool(not busy and logged == moved)


def keep_log_short(db: sqlite3.Connection, path: Path) -> None:
    """For after a commit, which stands whatever happens here. It holds nobody up."""
    with contextlib.suppress(OSError, sqlite3.OperationalError):
        if path.with_name(LOG_FILE).stat().st_size > WAL_KEPT:
            with contextlib.closing(connect(path)) as guard:
                guard.executescript(_READ)
                catch_up(db)


def checkpoint(db: sqlite3.Connection, path: Path) -> bool:
    """Move the log into the file and empty it, unless others use it for longer than a moment."""
    with contextlib.closing(connect(path)) as guard, _hurried(guard), _hurried(db):
        try:
            guard.execute("BEGIN IMMEDIATE")  # or writers could keep ahead of us for ever
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise
            return False
        deadline = time.monotonic() + RETRY
        while not catch_up(db):
            if time.monotonic() > deadline:
                return False
            time.sleep(RETRY / 10)
        guard.executescript(_READ)  # which first ends the transaction that kept writers out
        return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]


def empty_log(db: sqlite3.Connection, path: Path) -> None:
    """Wait until `checkpoint` succeeds."""
    with explained(path):
        any(checkpoint(db, path) for _ in tries(path))


@contextlib.contextmanager
def _hurried(db: sqlite3.Connection) -> Iterator[None]:
    """Writers are held up while a checkpoint waits."""
    (usual,) = db.execute("PRAGMA busy_timeout").fetchone()
    db.execute(f"PRAGMA busy_timeout = {RETRY * 1000:.0f}")
    try:
        yield
    finally:
        db.execute(f"PRAGMA busy_timeout = {usual}")


def use_write_ahead_log(db: sqlite3.Connection, path: Path) -> None:
    """When two processes switch at once, SQLite fails one of them without waiting."""
    for _ in tries(path):
        try:
            db.execute("PRAGMA journal_mode = WAL")  # it does not work on a network share
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise


def vacuum(db: sqlite3.Connection, path: Path) -> bool:
    """Write the store anew, if there is room. Readers go on, and writers wait.

    `secure_delete` zeroes a deleted row, but not a copy that SQLite may have left in a page's
    unused space when it rearranged the page earlier. The new store goes through the log, and first
    through memory or, if it is large, a nameless file in the data folder.
    """
    query = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count"
    (size,) = db.execute(f"{query}, pragma_freelist_count, pragma_page_size").fetchone()
    disk, large = shutil.disk_usage(path.parent), size > VACUUM_IN_MEMORY
    if disk.total and disk.free < 1.05 * size * (1 + large):
        return False
    try:
        if large:
            (folder,) = db.execute("SELECT quote(?)", (str(path.parent),)).fetchone()
            db.execute(f"PRAGMA temp_store_directory = {folder}")
            if db.execute("PRAGMA temp_store_directory").fetchone():  # a build may leave it out
                db.execute("PRAGMA temp_store = FILE")
        db.execute("VACUUM")
    finally:
        if large:
            db.executescript("PRAGMA temp_store = MEMORY; PRAGMA temp_store_directory = '';")
    return True
