"""The SQLite file in the data folder: its transactions, also on a full disk, and erasing."""

import contextlib
import json
import queue
import sqlite3
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from facetrail.core.wording import counted
from facetrail.media.outputs import remove_leftovers
from facetrail.media.store_files import LOG_FILE, STORE_FILE, note_store_in
from facetrail.storage.connections import (
    UnusableStoreError,
    check_sqlite,
    checkpoint,
    connect,
    empty_log,
    explained,
    keep_log_short,
    sqlite_uri,
    use_write_ahead_log,
    vacuum,
)
from facetrail.storage.folder import SNAPSHOTS_FOLDER, create_file, keep_private
from facetrail.storage.formats import FORMAT_VERSION, format_of, upgrade
from facetrail.storage.reserve import Reserve

ERASED_AT_ONCE = 100  # rows; the pages that they free pass through the log, so must fit the reserve
AMONG = "IN (SELECT value FROM json_each(?))"
_SCRUB_OWED = "scrub_owed"


class Contents(NamedTuple):
    """How many rows the tables of these names have."""

    people: int = 0
    photos: int = 0
    sightings: int = 0
    recordings: int = 0
    outbox: int = 0

    def __str__(self) -> str:
        nouns = ["person", "people"], ["photo"], ["sighting"], ["recording"], ["waiting event"]
        parts = [counted(n, *noun) for n, noun in zip(self, nouns, strict=True) if n]
        return ", ".join(parts) or "no people or sightings"


def count_contents(db: sqlite3.Connection) -> Contents:
    current = db.execute("PRAGMA user_version").fetchone()[0] == FORMAT_VERSION
    tables = ("enrolled", "gallery", *Contents._fields[2:]) if current else Contents._fields
    counts = (db.execute(f"SELECT count(*) FROM {table}") for table in tables)
    return Contents(*(count.fetchone()[0] for count in counts))


class _Writing(threading.local):
    db: sqlite3.Connection | None = None


class Database:
    """Any thread may call, and any number of processes may have the same folder open.

    Each transaction borrows a connection of its own, so a reader never waits for a writer.
    """

    def __init__(self, folder: Path) -> None:
        self.path = folder.absolute() / STORE_FILE
        self._idle: queue.SimpleQueue[sqlite3.Connection] = queue.SimpleQueue()
        self._writing, self._reserve = _Writing(), Reserve(self.path.parent)
        self._snapshots = self.path.with_name(SNAPSHOTS_FOLDER)
        self._opened = self._closed = False
        check_sqlite()
        note_store_in(self.path.parent)
        create_file(self.path)
        remove_leftovers(self.path.parent)
        try:
            try:
                self._open()
            except UnusableStoreError as error:
                if not error.full:
                    raise
                self._reserve.release()  # even a reader needs room, for the log's index
                self._open()
        except BaseException:
            self.close()
            raise

    @contextlib.contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One consistent state of the store. Fetch all rows inside the block."""
        if self._writing.db:
            yield self._writing.db
            return
        with self._connection() as db:
            db.execute("BEGIN")
            yield db

    @contextlib.contextmanager
    def writing(self, *, erasing: bool = False) -> Iterator[sqlite3.Connection]:
        """A change that is on disk in full when the block ends, or not at all.

        Whatever this thread reads and writes inside the block is part of it. On a full disk a
        change may reuse pages that were freed, but only `erasing` may make the store grow.
        """
        if self._writing.db:
            with explained(self.path), self._savepoint(self._writing.db):
                yield self._writing.db
            return
        with self._connection() as db, self._transaction(db, erasing):
            self._writing.db = db
            try:
                yield db
            finally:
                self._writing.db = None

    def erasing(self) -> Iterator[contextlib.AbstractContextManager[sqlite3.Connection]]:
        """One transaction after another, each for `ERASED_AT_ONCE` rows. Others get their turn.

        Call `scrub` afterwards.
        """
        while True:
            began = time.monotonic()
            yield self._erasing()
            time.sleep(min(time.monotonic() - began, 1.0))  # SQLite has no queue for its lock

    def scrub(self, *, only_if_owed: bool = False) -> bool:
        """Leave no trace of what was erased in the files. False if that has to wait for room."""
        owed, done = self.setting(_SCRUB_OWED), True
        if only_if_owed and not owed:
            return True
        self.sweep()
        with self._connection() as db:
            try:
                self._reserve.release()
                empty_log(db, self.path)
                done = not owed or vacuum(db, self.path)
                empty_log(db, self.path)
            finally:
                self._reserve.take()
        if owed and done:
            with self.writing(erasing=True) as db:
                db.execute("DELETE FROM settings WHERE key = ? AND value = ?", (_SCRUB_OWED, owed))
        return done

    def sweep(self) -> None:
        """Delete the snapshots that a kill or a failed write has left without a row."""
        with self.writing(erasing=True) as db:  # files are written under this lock only
            known = {file for (file,) in db.execute("SELECT file FROM snapshots")}
            self._unlink({file.name for file in self._snapshots.glob("*")} - known)

    def disk_is_short(self) -> bool:
        return self._reserve.disk_is_short()

    def setting(self, key: str) -> Any:
        """None if it was never set."""
        with self.reading() as db:
            row = db.execute("SELECT value FROM settings WHERE key = ?", (key,)).fetchone()
        return row and row[0]

    def set_setting(self, key: str, value: str | float) -> None:
        if value != self.setting(key):
            with self.writing() as db:
                db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (key, value))

    def copy_to(self, path: Path) -> None:
        """Write one consistent state, without deleted rows, to a new file. Writers go on."""
        with self._connection() as db:
            db.execute("VACUUM INTO ?", (sqlite_uri(path.absolute()),))

    def close(self) -> None:
        self._closed = True
        with contextlib.suppress(queue.Empty):
            while True:
                self._idle.get_nowait().close()
        # The last to close frees the log's index. On a full disk that room came from the reserve.
        if self._opened and not self.path.with_name(LOG_FILE).exists():
            self._reserve.take()

    def _open(self) -> None:
        with self._connection() as db:
            format_of(db, self.path)
            keep_private(self.path.parent)
            use_write_ahead_log(db, self.path)
            # From its first read through the log on, a connection holds a lock that `restore` sees.
            if format_of(db, self.path) < FORMAT_VERSION:
                upgrade(db, self.path)
                checkpoint(db, self.path)
        self._opened = True
        self._reserve.take()
        with contextlib.suppress(OSError):  # it stays owed
            self.scrub(only_if_owed=True)

    @contextlib.contextmanager
    def _erasing(self) -> Iterator[sqlite3.Connection]:
        with self.writing(erasing=True) as db:
            yield db
            owe_scrub(db)

    @contextlib.contextmanager
    def _transaction(self, db: sqlite3.Connection, erasing: bool) -> Iterator[None]:
        """Where room is short, it borrows the reserve for its log, and then empties the log."""
        (most_pages,) = db.execute("PRAGMA max_page_count").fetchone()
        if borrows := erasing or self._reserve.disk_is_short():
            self._reserve.release()
            with contextlib.suppress(sqlite3.OperationalError):
                checkpoint(db, self.path)
        try:
            # The reserve is taken under the write lock only, so never from under another writer.
            db.execute("BEGIN IMMEDIATE")
            if borrows:
                self._reserve.release()
                if not erasing and self._reserve.disk_is_short():
                    db.execute("PRAGMA max_page_count = 1")  # which stands for the present count
            yield
            self._check_alive(db)
            if not borrows:
                self._reserve.take()
            erased = db.execute("DELETE FROM erased_files RETURNING file").fetchall()
            db.commit()
            self._unlink(file for (file,) in erased)
            if not borrows:
                keep_log_short(db, self.path)
        finally:
            db.rollback()
            if borrows:
                with contextlib.suppress(sqlite3.DatabaseError):
                    db.execute(f"PRAGMA max_page_count = {most_pages}")
                    checkpoint(db, self.path)
                    db.execute("BEGIN IMMEDIATE")
                    self._reserve.take()
                db.rollback()

    @contextlib.contextmanager
    def _savepoint(self, db: sqlite3.Connection) -> Iterator[None]:
        self._check_alive(db)
        db.execute("SAVEPOINT inner_change")
        try:
            yield
        except BaseException:
            if db.in_transaction:
                db.execute("ROLLBACK TO inner_change")
            raise
        finally:
            if db.in_transaction:
                db.execute("RELEASE inner_change")

    def _check_alive(self, db: sqlite3.Connection) -> None:
        """A failed write may end the whole transaction, though a caller has caught the error."""
        if not db.in_transaction:
            raise UnusableStoreError(self.path, sqlite3.SQLITE_IOERR)

    def _unlink(self, snapshots: Iterable[str]) -> None:
        for name in snapshots:
            with contextlib.suppress(OSError):  # the next sweep tries again
                (self._snapshots / name).unlink()

    @contextlib.contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        if self._closed:
            raise UnusableStoreError(self.path, "it has been closed")
        with explained(self.path):
            try:
                db = self._idle.get_nowait()
            except queue.Empty:
                db = connect(self.path)
            try:
                yield db
            finally:
                db.rollback()
                self._idle.put(db)
                if self._closed:
                    self.close()


def owe_scrub(db: sqlite3.Connection) -> None:
    """If the caller's `scrub` never ends, the next to open the store does it."""
    db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (_SCRUB_OWED, uuid.uuid4().hex))


def among(values: Iterable[object]) -> str:
    """The parameter of `AMONG`."""
    return json.dumps(list(values))
