"""A data folder as one ZIP file, and back. ZIP's checksums tell when a backup has been damaged."""

import contextlib
import errno
import logging
import re
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path

from facetrail.cameras.certificates import CERTIFICATES_FILE
from facetrail.core.errors import InputError, OutputError, StoreError
from facetrail.media.outputs import check_outputs, replacing, scratch_folder, sync
from facetrail.storage.cameras import DamagedCamerasError, SavedCameras
from facetrail.storage.connections import UnusableStoreError, connect, explained
from facetrail.storage.database import Contents, Database, count_contents
from facetrail.storage.folder import (
    CAMERAS_FILE,
    OWN_FILES,
    PREFERENCES_FILE,
    SNAPSHOTS_FOLDER,
    STORE_FILE,
    TOKEN_FILE,
    make_folder,
)
from facetrail.storage.formats import format_of, upgrade, verify
from facetrail.storage.restoring import WouldReplaceError, replace_store
from facetrail.storage.retention import expire

log = logging.getLogger(__name__)

_SNAPSHOT = re.compile(rf"{re.escape(SNAPSHOTS_FOLDER)}/[0-9a-f]{{32}}")
_SIDE_FILES = TOKEN_FILE, PREFERENCES_FILE, CERTIFICATES_FILE


@dataclass(frozen=True)
class Restored:
    contents: Contents
    kept: list[str]
    """The folder's own files that stay, though the backup has others of their names."""
    cameras: int
    """How many cameras the backup has, or has settings of."""


def back_up(folder: Path, target: Path, *, replace: bool = False) -> Contents:
    """Other programs may go on using the folder. The file is readable by its owner alone."""
    if not (folder / STORE_FILE).exists():
        raise InputError(f"there is nothing to back up in {folder}")
    if target.exists() and not target.is_file():
        raise OutputError(f"cannot write {target}: name a file, such as facetrail-backup.zip")
    with contextlib.closing(Database(folder)) as database:
        check_outputs([target], map(folder.joinpath, OWN_FILES))
        if target.exists() and not replace:
            raise WouldReplaceError(f"{target} exists")
        expire(database)
        files = {name: folder / name for name in _SIDE_FILES}
        try:
            SavedCameras.read(folder / CAMERAS_FILE)
            files[CAMERAS_FILE] = folder / CAMERAS_FILE
        except DamagedCamerasError as error:
            log.warning("The page's cameras are left out: %s.", error)
        with replacing(target) as scratch:
            try:
                (copy := scratch.with_name(STORE_FILE)).touch(0o600)
                database.copy_to(copy)
                with explained(database.path), contextlib.closing(connect(copy)) as db:
                    verify(db, database.path)
                    contents = count_contents(db)
                    for (name,) in db.execute("SELECT file FROM snapshots"):
                        files[f"{SNAPSHOTS_FOLDER}/{name}"] = folder / SNAPSHOTS_FOLDER / name
                # The store goes last: damage that cuts the list of members short then shows.
                _pack(files | {STORE_FILE: copy}, scratch)
            except OSError as error:
                if isinstance(error, UnusableStoreError) and error.damaged:
                    raise
                cause = error.cause if isinstance(error, UnusableStoreError) else error.strerror
                raise OutputError(f"cannot write {target}: {cause}") from error
    return contents


def restore(source: Path, folder: Path, *, replace: bool = False) -> Restored:
    """Nothing is touched until the whole backup has been checked. Other programs may run on."""
    check_outputs(map(folder.joinpath, OWN_FILES), [source])
    make_folder(folder)
    # Not in the system's temporary folder, which may be small, or outside an encrypted disk.
    with scratch_folder(folder) as scratch:
        copy = scratch / STORE_FILE
        _unpack(source, scratch)
        contents = _check(copy, source)
        try:
            cameras = SavedCameras.read(scratch / CAMERAS_FILE)
        except DamagedCamerasError as error:
            raise InputError(f"cannot restore {source}: it is damaged") from error
        replace_store(folder / STORE_FILE, copy, replace=replace)
        kept = []
        for file in filter(Path.exists, map(copy.with_name, _SIDE_FILES)):
            own = folder / file.name
            # A token or a certificate that was changed because it had leaked must not come back.
            if not own.exists() or (replace and file.name == PREFERENCES_FILE):
                file.replace(own)
            elif own.read_bytes() != file.read_bytes():
                kept.append(file.name)
        count = len(cameras.added.keys() | cameras.changed.keys())
        if count and not _restore_cameras(cameras, folder / CAMERAS_FILE, replace):
            kept.append(CAMERAS_FILE)
    return Restored(contents, kept, count)


def _restore_cameras(cameras: SavedCameras, path: Path, replace: bool) -> bool:
    """False if something that is there stands in their way. A running service reads them soon."""
    try:
        own = SavedCameras.read(path)
    except DamagedCamerasError:
        if not replace:
            return False
        own = SavedCameras()
    (merged := own.with_backup(cameras, replace=replace)).write(path)
    return merged == own.with_backup(cameras, replace=True)


def _pack(files: dict[str, Path], path: Path) -> None:
    path.chmod(0o600)
    with path.open("wb") as output:
        with zipfile.ZipFile(output, "w", strict_timestamps=False) as archive:
            for name, file in files.items():
                with contextlib.suppress(FileNotFoundError):  # a snapshot may just have gone
                    archive.write(file, name)
        sync(output)


def _unpack(source: Path, folder: Path) -> None:
    try:
        file = source.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            names = {name for name in archive.namelist() if not _SNAPSHOT.fullmatch(name)}
            if not {STORE_FILE} <= names <= {STORE_FILE, CAMERAS_FILE, *_SIDE_FILES}:
                raise InputError(f"{source} is not a backup that this facetrail has made")
            if sum(one.file_size for one in archive.infolist()) > shutil.disk_usage(folder).free:
                raise StoreError(f"{source} holds more than {folder.parent} has room for")
            for name in archive.namelist():
                (member := Path(archive.extract(name, folder))).chmod(0o600)
                if name not in names:
                    with member.open("r+b") as snapshot:
                        sync(snapshot)
    except (InputError, StoreError):
        raise
    except Exception as error:  # a damaged archive may raise nearly anything
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EFBIG):
            raise StoreError(f"cannot unpack {source}: {error.strerror}") from error
        raise InputError(f"{source} is damaged, or is not a facetrail backup") from error


def _check(copy: Path, source: Path) -> Contents:
    try:
        with explained(copy), contextlib.closing(connect(copy)) as db:
            if not format_of(db, copy):
                raise InputError(f"{source} holds no store")
            verify(db, copy)
            upgrade(db, copy)
            files = db.execute("SELECT file FROM snapshots UNION SELECT file FROM erased_files")
            if not all(_SNAPSHOT.fullmatch(f"{SNAPSHOTS_FOLDER}/{file}") for (file,) in files):
                raise InputError(f"{source} is not a backup that this facetrail has made")
            return count_contents(db)
    except UnusableStoreError as error:
        cause = "it is damaged" if error.damaged else error.cause
        raise InputError(f"cannot restore {source}: {cause}") from error
