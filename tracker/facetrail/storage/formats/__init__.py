"""The store's format: which one a file has, whether it is sound, and bringing it up to date.

The README beside this file lists the formats, and says how to add one.
"""

import functools
import logging
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from facetrail.core.names import name_key, spelling
from facetrail.storage.connections import UnusableStoreError
from facetrail.storage.folder import write_snapshot

log = logging.getLogger(__name__)

FORMAT_VERSION = 3
APPLICATION_ID = int.from_bytes(b"FTRL")


def format_of(db: sqlite3.Connection, path: Path) -> int:
    """0 for a file without tables. One that we cannot use is refused."""
    application, version, tables = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != APPLICATION_ID:
        if tables:
            raise UnusableStoreError(path, "it is not a facetrail store")
        return 0
    if version > FORMAT_VERSION:
        cause = f"it has format {version}, and this version reads {FORMAT_VERSION}"
        raise UnusableStoreError(path, f"{cause}; upgrade facetrail")
    return int(version)


def upgrade(db: sqlite3.Connection, path: Path) -> None:
    """In one transaction, so a kill or a full disk leaves the old format whole."""
    if format_of(db, path) == FORMAT_VERSION:
        return
    db.create_function("name_key", 1, name_key)
    db.create_function("spelling", 1, spelling)
    db.create_function("closeness", 2, _closeness)
    db.create_function("write_snapshot", 2, functools.partial(write_snapshot, path.parent))
    # Zeroing what is dropped would take as much room again. A script owes a scrub instead.
    db.executescript("PRAGMA foreign_keys = OFF; PRAGMA secure_delete = FAST; BEGIN IMMEDIATE;")
    try:
        for version in range(format_of(db, path) + 1, FORMAT_VERSION + 1):
            for statement in _statements(Path(__file__).with_name(f"{version}.sql")):
                db.execute(statement)
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        db.commit()
    except sqlite3.OperationalError as error:
        if "user-defined function" not in str(error):
            raise
        raise UnusableStoreError(path, sqlite3.SQLITE_IOERR) from error  # a file was not written
    finally:
        db.rollback()
        db.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;")
    alike = "SELECT group_concat(name, ' and ') FROM enrolled GROUP BY folded HAVING count(*) > 1"
    for (names,) in db.execute(alike):
        log.warning("%s are enrolled apart. If they are one person, use 'rename --merge'.", names)


def verify(db: sqlite3.Connection, path: Path) -> None:
    """Read every page, index and reference, and raise if any is damaged."""
    sound = db.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",)
    if not sound or db.execute("PRAGMA foreign_key_check").fetchone():
        raise UnusableStoreError(path, sqlite3.SQLITE_CORRUPT)


def columns_referring_to(
    db: sqlite3.Connection, table: str, store: str = "main"
) -> list[tuple[str, str]]:
    """Each table and column that holds this table's ids."""
    query = f"""
        SELECT tables.name, keys."from"
        FROM {store}.sqlite_master AS tables, pragma_foreign_key_list(tables.name, ?) AS keys
        WHERE tables.type = 'table' AND keys."table" = ?
    """
    return db.execute(query, (store, table)).fetchall()


def _closeness(one: bytes | None, other: bytes | None) -> float:
    """Of two cached vectors. In every layout, their last values are the CNN's."""
    if not one or not other:
        return -1.0
    a, b = (np.frombuffer(each, "<f2")[-128:].astype(np.float32) for each in (one, other))
    return float(a @ b) if len(a) == len(b) else -1.0


def _statements(script: Path) -> Iterator[str]:
    """`executescript` would commit the transaction that keeps other processes out."""
    statement = ""
    for line in script.read_text("utf-8").splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
