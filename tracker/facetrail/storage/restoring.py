"""Puts a backup in the store's place, in one transaction: a kill or a full disk loses nothing."""

import contextlib
import logging
import os
import sqlite3
import sys
from pathlib import Path

from facetrail.core.errors import InputError, StoreError
from facetrail.storage.connections import (
    UnusableStoreError,
    connect,
    explained,
    sqlite_uri,
    use_write_ahead_log,
)
from facetrail.storage.database import Database, count_contents, owe_scrub
from facetrail.storage.folder import SNAPSHOTS_FOLDER, STORE_FILES, create_file, make_folder
from facetrail.storage.formats import APPLICATION_ID, FORMAT_VERSION, format_of, upgrade
from facetrail.storage.renumbering import carry_over

log = logging.getLogger(__name__)

_OBJECTS = (
    "SELECT type, name, sql FROM {}.sqlite_master WHERE name NOT LIKE 'sqlite%' ORDER BY rowid"
)


class WouldReplaceError(InputError):
    """Something would be lost, and the caller has not said that it may be."""


def replace_store(path: Path, copy: Path, *, replace: bool) -> None:
    """`copy` is a scratch copy of the backup's store, with its snapshots beside it.

    Other programs read the old store until the commit, and wait to write.
    """
    create_file(path)
    in_use = False
    try:
        db, in_use = _connect(path)
        with explained(path), contextlib.closing(db):
            _replace(db, path, copy, replace, in_use)
    except UnusableStoreError as error:
        if not error.damaged:
            raise
        if not replace:
            raise WouldReplaceError(f"{path.parent} holds a damaged store") from error
        if in_use or _is_locked(path):
            # Nothing tells which numbers the running programs hold.
            raise StoreError(
                f"the store in {path.parent} is damaged and in use: stop the service and the "
                "window, then restore. Nothing was changed"
            ) from error
        for name in reversed(STORE_FILES):
            path.with_name(name).unlink(missing_ok=True)
        replace_store(path, copy, replace=replace)
        return
    try:
        with contextlib.closing(Database(path.parent)) as database:
            database.scrub()
    except UnusableStoreError as error:
        log.warning("Replaced faces may stay in the store's files for now, as %s.", error.cause)


def _connect(path: Path) -> tuple[sqlite3.Connection, bool]:
    """Says too whether any other program has the store open. If not, none can until it closes."""
    try:
        with explained(path):
            return connect(path, alone=True), False
    except UnusableStoreError as error:
        if not error.busy:
            raise
    with explained(path):
        return connect(path), True


def _replace(db: sqlite3.Connection, path: Path, copy: Path, replace: bool, in_use: bool) -> None:
    def check_room() -> bool:
        if (version := format_of(db, path)) and not replace and any(held := count_contents(db)):
            raise WouldReplaceError(f"{path.parent} holds {held}")
        return bool(version)

    check_room()
    use_write_ahead_log(db, path)
    if in_use:
        upgrade(db, path)
    db.execute("ATTACH ? AS backup", (sqlite_uri(copy.absolute()),))
    db.executescript("PRAGMA foreign_keys = OFF; PRAGMA backup.synchronous = OFF; BEGIN IMMEDIATE;")
    if check_room():
        carry_over(db, in_use=in_use)
    for kind, name, _ in db.execute(_OBJECTS.format("main")).fetchall():
        db.execute(f'DROP {kind} IF EXISTS main."{name}"')
    objects = db.execute(_OBJECTS.format("backup")).fetchall()
    for kind, name, sql in sorted(objects, key=lambda each: each[0] != "table"):
        db.execute(sql)
        if kind == "table":
            db.execute(f'INSERT INTO main."{name}" SELECT * FROM backup."{name}"')
    db.execute("DELETE FROM main.sqlite_sequence")
    db.execute("INSERT INTO main.sqlite_sequence SELECT * FROM backup.sqlite_sequence")
    db.execute(f"PRAGMA main.application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA main.user_version = {FORMAT_VERSION}")
    query = "SELECT 4 * freelist_count > page_count FROM pragma_freelist_count, pragma_page_count"
    if db.execute(query).fetchone()[0]:  # to give the room back
        owe_scrub(db)
    for file in copy.parent.glob(f"{SNAPSHOTS_FOLDER}/*"):
        make_folder(path.with_name(SNAPSHOTS_FOLDER))
        file.replace(path.with_name(SNAPSHOTS_FOLDER) / file.name)
    db.commit()


def _is_locked(path: Path) -> bool:
    """By another process. SQLite cannot tell, where not even the file's header is left."""
    try:
        if sys.platform == "win32":
            path.rename(path)  # fails while the file is open
        else:
            with path.open("r+b") as file:
                os.lockf(file.fileno(), os.F_TLOCK, 0)
    except (BlockingIOError, PermissionError):
        return True
    return False
