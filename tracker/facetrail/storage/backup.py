"""A data folder as one ZIP file, and back. ZIP's checksums tell when a backup has been damaged."""

import contextlib
import errno
import os
import shutil
import sqlite3
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from facetrail.errors import InputError, OutputError, StoreError
from facetrail.outputs import check_outputs, replacing
from facetrail.storage.database import (
    FILE_NAME,
    STORE_FILES,
    Contents,
    Database,
    UnusableStoreError,
    connect,
    count_contents,
    create_file,
    explained,
    is_blank,
    make_folder,
    use_write_ahead_log,
    verify,
)

TOKEN, PREFERENCES = "serve-token", "window.json"
SCRATCH_PREFIX = ".facetrail-copy-"


class WouldReplaceError(InputError):
    """Something would be lost, and the caller has not said that it may be."""


@dataclass(frozen=True)
class Restored:
    contents: Contents
    kept: list[str]
    """The folder's own files that stay, though the backup has others of their names."""


def back_up(folder: Path, target: Path, *, replace: bool = False) -> Contents:
    """Other programs may go on using the folder. The file is readable by its owner alone."""
    if not (folder / FILE_NAME).exists():
        raise InputError(f"there is nothing to back up in {folder}")
    if target.exists() and not target.is_file():
        raise OutputError(f"cannot write {target}: name a file, such as facetrail-backup.zip")
    with contextlib.closing(Database(folder)) as database:
        check_outputs([target], [folder / name for name in (*STORE_FILES, TOKEN, PREFERENCES)])
        if target.exists() and not replace:
            raise WouldReplaceError(f"{target} exists")
        with replacing(target) as scratch, _scratch_store(scratch.parent) as copy:
            try:
                database.copy_to(copy)
                with explained(database.path), contextlib.closing(connect(copy)) as db:
                    verify(db, database.path)
                    contents = count_contents(db)
                # The store goes last: damage that cuts the list of members short then shows.
                _pack([folder / TOKEN, folder / PREFERENCES, copy], copy.parent).replace(scratch)
            except OSError as error:
                if isinstance(error, UnusableStoreError) and error.damaged:
                    raise
                cause = error.cause if isinstance(error, UnusableStoreError) else error.strerror
                raise OutputError(f"cannot write {target}: {cause}") from error
    return contents


def restore(source: Path, folder: Path, *, replace: bool = False) -> Restored:
    """Nothing is touched until the whole backup has been checked.

    It is refused while any program has the store open, since they all hold ids of its rows.
    """
    check_outputs([folder / name for name in (*STORE_FILES, TOKEN, PREFERENCES)], [source])
    make_folder(folder)
    with _scratch_store(folder) as copy:
        _unpack(source, copy.parent)
        with contextlib.closing(_open_checked(copy, source)) as backup:
            contents = count_contents(backup)
            _take_the_place(backup, folder / FILE_NAME, replace)
        kept = []
        for file in filter(Path.exists, (copy.with_name(TOKEN), copy.with_name(PREFERENCES))):
            own = folder / file.name
            # A token that was changed because it had leaked must not come back.
            if not own.exists() or (replace and file.name != TOKEN):
                file.replace(own)
            elif own.read_bytes() != file.read_bytes():
                kept.append(file.name)
    return Restored(contents, kept)


@contextlib.contextmanager
def _scratch_store(parent: Path) -> Iterator[Path]:
    """Not in the system's temporary folder, which may be small, or outside an encrypted disk."""
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=parent) as scratch:
        path = Path(scratch, FILE_NAME)
        path.touch(0o600)
        yield path


def _pack(files: list[Path], folder: Path) -> Path:
    path = folder / "backup.zip"
    path.touch(0o600)
    with path.open("wb") as output:
        with zipfile.ZipFile(output, "w", strict_timestamps=False) as archive:
            for file in filter(Path.exists, files):
                archive.write(file, file.name)
        output.flush()
        os.fsync(output.fileno())
    return path


def _unpack(source: Path, folder: Path) -> None:
    try:
        file = source.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            if not {FILE_NAME} <= set(archive.namelist()) <= {FILE_NAME, TOKEN, PREFERENCES}:
                raise InputError(f"{source} is not a backup that this facetrail has made")
            if sum(one.file_size for one in archive.infolist()) > shutil.disk_usage(folder).free:
                raise StoreError(f"{source} holds more than {folder.parent} has room for")
            for name in archive.namelist():
                Path(archive.extract(name, folder)).chmod(0o600)
    except (InputError, StoreError):
        raise
    except Exception as error:  # a damaged archive may raise nearly anything
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EFBIG):
            raise StoreError(f"cannot unpack {source}: {error.strerror}") from error
        raise InputError(f"{source} is damaged, or is not a facetrail backup") from error


def _open_checked(copy: Path, source: Path) -> sqlite3.Connection:
    try:
        with explained(copy), contextlib.closing(connect(copy)) as db:
            if is_blank(db, copy):
                raise InputError(f"{source} holds no store")
            verify(db, copy)
    except UnusableStoreError as error:
        cause = "it is damaged" if error.damaged else error.cause
        raise InputError(f"cannot restore {source}: {cause}") from error
    return connect(copy)


def _take_the_place(backup: sqlite3.Connection, path: Path, replace: bool) -> None:
    try:
        _overwrite(backup, path, replace)
    except UnusableStoreError as error:
        if error.busy:
            raise StoreError(
                f"{path.parent} is in use: stop the service, the window and other facetrail "
                "commands, then restore. Nothing was changed"
            ) from error
        if not error.damaged:
            raise
        if not replace:
            raise WouldReplaceError(f"{path.parent} holds a damaged store") from error
        for name in reversed(STORE_FILES):
            path.with_name(name).unlink(missing_ok=True)
        _overwrite(backup, path, replace)


def _overwrite(backup: sqlite3.Connection, path: Path, replace: bool) -> None:
    """In one transaction, so a kill or a full disk leaves the store as it was."""
    create_file(path)
    with explained(path), contextlib.closing(connect(path, alone=True)) as db:
        if not is_blank(db, path):
            if not replace and any(contents := count_contents(db)):
                raise WouldReplaceError(f"{path.parent} holds {contents}")
            _carry_over(db, backup)
        use_write_ahead_log(db)
        backup.backup(db)


def _carry_over(db: sqlite3.Connection, backup: sqlite3.Connection) -> None:
    """What the world outside still remembers of the store that is replaced.

    A broker retains the names of people whom the backup lacks, until the service clears them. And
    a number that an automation knows as one person's must not go to the next who is enrolled.
    """
    backup.execute("BEGIN")
    topics = db.execute("SELECT broker, topic FROM retained_topics")
    backup.executemany("INSERT OR IGNORE INTO retained_topics VALUES (?, ?)", topics)
    last_ids = dict(backup.execute("SELECT name, seq FROM sqlite_sequence"))
    for table, last in db.execute("SELECT name, seq FROM sqlite_sequence"):
        last_ids[table] = max(last, last_ids.get(table, 0))
    backup.execute("DELETE FROM sqlite_sequence")
    backup.executemany("INSERT INTO sqlite_sequence VALUES (?, ?)", last_ids.items())
    backup.commit()
