"""The store's format: which one a file has, whether it is sound, and bringing it up to date.

`N.sql` turns format N - 1 into N, and a new store runs them all. To change the schema, add the
next script, raise `FORMAT_VERSION`, and run `scripts/make_format_fixture.py`.
"""

import logging
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from facetrail.core.names import name_key
from facetrail.storage.connections import UnusableStoreError

log = logging.getLogger(__name__)

FORMAT_VERSION = 2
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
    db.executescript("PRAGMA foreign_keys = OFF; BEGIN IMMEDIATE;")
    try:
        for version in range(format_of(db, path) + 1, FORMAT_VERSION + 1):
            for statement in _statements(Path(__file__).with_name(f"{version}.sql")):
                db.execute(statement)
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        db.commit()
    finally:
        db.rollback()
        db.execute("PRAGMA foreign_keys = ON")
    alike = "SELECT group_concat(name, ' and ') FROM people GROUP BY folded HAVING count(*) > 1"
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


def _statements(script: Path) -> Iterator[str]:
    """`executescript` would commit the transaction that keeps other processes out."""
    statement = ""
    for line in script.read_text("utf-8").splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
