"""Puts a backup in the store's place, in one transaction: a kill or a full disk loses nothing."""

import contextlib
import logging
import os
import sqlite3
import sys
from pathlib import Path

from facetrail.core.errors import InputError, StoreError
from facetrail.storage.carrying import carry_over
from facetrail.storage.connections import (
    UnusableStoreError,
    connect,
    empty_log,
    explained,
    use_write_ahead_log,
)
from facetrail.storage.database import count_contents
from facetrail.storage.folder import STORE_FILES, create_file
from facetrail.storage.formats import format_of

log = logging.getLogger(__name__)


class WouldReplaceError(InputError):
    """Something would be lost, and the caller has not said that it may be."""


def overwrite(path: Path, copy: Path, *, replace: bool) -> None:
    """`copy` is a scratch copy of the backup's store, and is changed on the way."""
    create_file(path)
    in_use = False
    try:
        if in_use := not _overwrite_alone(path, copy, replace):
            _overwrite_in_use(path, copy, replace)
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
        overwrite(path, copy, replace=replace)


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


def _overwrite_alone(path: Path, copy: Path, replace: bool) -> bool:
    """False, and nothing is done, if any other program has the store open."""
    try:
        with explained(path):
            db = connect(path, alone=True)
    except UnusableStoreError as error:
        if error.busy:
            return False
        raise
    with explained(path), contextlib.closing(db), contextlib.closing(connect(copy)) as backup:
        _prepare(db, path, copy, replace, in_use=False)
        use_write_ahead_log(db, path)
        backup.backup(db)
    return True


def _overwrite_in_use(path: Path, copy: Path, replace: bool) -> None:
    """Others read the old store until the commit, and wait to write.

    SQLite takes the write lock with the first page that it copies, and starts again if the source
    changes. So preparing the copy after that page sees the last state that the store will have.
    """
    prepared = False

    def after_each_page(status: int, *_: int) -> None:
        nonlocal prepared
        if status == sqlite3.SQLITE_BUSY:
            raise UnusableStoreError(path, status)
        if not prepared:
            prepared = True
            _prepare(reader, path, copy, replace, in_use=True)

    with explained(path), contextlib.ExitStack() as stack:
        db, reader, backup = (
            stack.enter_context(contextlib.closing(connect(file))) for file in (path, path, copy)
        )
        if not format_of(db, path):
            use_write_ahead_log(db, path)
        backup.backup(db, pages=1, progress=after_each_page)
        try:
            empty_log(db, path)
        except UnusableStoreError as error:
            log.warning(
                "Replaced faces may stay in the store's files until every program has closed it, "
                "because %s.",
                error.cause,
            )


def _prepare(db: sqlite3.Connection, path: Path, copy: Path, replace: bool, in_use: bool) -> None:
    if not format_of(db, path):
        return
    if not replace and any(contents := count_contents(db)):
        raise WouldReplaceError(f"{path.parent} holds {contents}")
    carry_over(db, copy, in_use=in_use)
