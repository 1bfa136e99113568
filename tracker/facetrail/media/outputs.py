"""Writes result files so that no input or earlier result is lost, and nothing half done stays.

Unfinished work lies in a hidden scratch folder, which its process keeps locked. The system frees
the lock however the process ends, so a folder that can be locked is a leftover.
"""

import contextlib
import os
import re
import secrets
import shutil
import sys
import tempfile
import time
import weakref
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, TextIO

import platformdirs
from filelock import FileLock

from facetrail.core.errors import InputError, OutputError
from facetrail.media.address import refuse_address
from facetrail.media.store_files import check_path

SCRATCH_PREFIX = ".facetrail-copy-"
_SCRATCH_NAME = re.compile(re.escape(SCRATCH_PREFIX) + r"\w{8}")
_RESULT_SUFFIX = re.compile(r"\.(mp4|m4v|mov|mkv|mxf|gif|png|jpe?g|txt|jsonl?|srt|vtt)", re.I)
_LOCK = ".lock"
_TIME_TO_LOCK = 60.0  # s; a younger folder with no work in it may be about to be locked


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse an output that is also an input, under any name, or is given twice."""
    existing = {_inode(path) for path in inputs if path and path.exists()}
    seen = set()
    for output in filter(None, outputs):
        refuse_address(output, OutputError)
        if output.exists() and _inode(output) in existing:
            raise InputError(f"{output} is an input, and will not be overwritten")
        if output.resolve() in seen:
            raise InputError(f"{output} is given for two different outputs")
        seen.add(output.resolve())


def check_suffix(path: Path, suffixes: Collection[str]) -> None:
    """For an output whose name chooses its format."""
    refuse_address(path, OutputError)
    if path.suffix.lower() not in suffixes:
        raise OutputError(f"cannot write {path}: its name must end in {', '.join(suffixes)}")


def places_in(folder: Path, sources: Sequence[Path], files: Iterable[Path]) -> dict[Path, Path]:
    """Where the result of each file goes, which is one of the `sources` or lies in one.

    It keeps its name and subfolders. If two would then meet, all keep enough folders to differ.
    """
    given = {source: source if source.is_dir() else source.parent for source in sources}
    places = {
        file: file.relative_to(next(given[p] for p in (*file.parents[::-1], file) if p in given))
        for file in files
    }
    if len({str(place).casefold() for place in places.values()}) < len(places):
        whole = {file: Path(*Path(os.path.abspath(file)).parts[1:]) for file in places}  # noqa: PTH100
        shared = os.path.commonpath([path.parent for path in whole.values()])
        places = {file: path.relative_to(shared) for file, path in whole.items()}
    return {file: folder / place for file, place in places.items()}


def with_suffixes(places: Mapping[Path, Path], suffix: str) -> dict[Path, Path]:
    """`a.mov` gives `a.srt`, but `a.mov.srt` if there is an `a.mp4` too."""
    stems = Counter(str(place.with_suffix("")).casefold() for place in places.values())
    return {
        file: place.with_name(
            (place.name if stems[str(place.with_suffix("")).casefold()] > 1 else place.stem)
            + suffix
        )
        for file, place in places.items()
    }


def check_folder_name(folder: Path, option: str) -> None:
    """Whoever writes `--out a.mp4` expects one file."""
    if not folder.is_dir() and (folder.exists() or _RESULT_SUFFIX.fullmatch(folder.suffix)):
        raise OutputError(f"with several inputs --{option} names a folder, which {folder} is not")


def check_outside(folder: Path, sources: Iterable[Path]) -> None:
    """Or the next run would take this one's results for inputs."""
    for source in sources:
        if source.is_dir() and folder.resolve().is_relative_to(source.resolve()):
            raise InputError(f"{folder} lies in {source}; choose a folder outside it")


def make_folder(folder: Path) -> None:
    """Find out before the job, not after it, that its result cannot be written."""
    refuse_address(folder, OutputError)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OutputError(f"cannot write in {folder}: {error.strerror}") from error


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path that takes the place of `path` once the block ends without error."""
    check_path(path, OutputError)
    if path.is_dir():
        raise OutputError(f"cannot write {path}: it is a folder")
    if path.exists() and not path.is_file():
        yield path  # a pipe or a device, such as /dev/stdout, is written and never replaced
        return
    target = path.resolve()
    with contextlib.ExitStack() as stack:
        try:
            scratch = stack.enter_context(scratch_folder(target.parent)) / f"output{path.suffix}"
            scratch.touch()
        except OSError as error:
            raise OutputError(f"cannot write {path}: {error.strerror}") from error
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        yield scratch
        if target.exists():  # or a power cut could leave neither the old content nor the new
            with scratch.open("r+b") as file:
                sync(file)
        scratch.replace(target)


def sync(file: IO[bytes]) -> None:
    """Return once what was written is on the disk. On macOS `fsync` stops at the drive's cache."""
    file.flush()
    os.fsync(file.fileno())
    if sys.platform == "darwin":
        import fcntl

        with contextlib.suppress(OSError):  # network shares do not have it
            fcntl.fcntl(file.fileno(), fcntl.F_FULLFSYNC)


@contextlib.contextmanager
def text_output(path: Path) -> Iterator[TextIO]:
    """`replacing`, opened as UTF-8 with the same line ends on every system."""
    if str(path) == "/dev/stdout":  # redirected, it is a file that must not be replaced
        with os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n") as file:
            yield file
        return
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        yield file


@contextlib.contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder that only its owner can read, and that goes with the block.

    If the process is killed, the next command removes it, as does the next write in `parent`.
    """
    remove_leftovers(parent)
    folder = parent.absolute() / (SCRATCH_PREFIX + secrets.token_hex(4))
    note = _notes() / folder.name
    # On Windows a file keeps its first folder's permissions, so there it gets those of `parent`.
    folder.mkdir(0o777 if os.name == "nt" else 0o700)
    # In case the block's thread is a daemon, this also runs when Python exits.
    remove = weakref.finalize(scratch_folder, _remove_with_note, folder, note)
    try:
        with FileLock(folder / _LOCK, thread_local=False):
            with contextlib.suppress(OSError):  # a full or read-only cache stops no result
                note.parent.mkdir(0o700, parents=True, exist_ok=True)
                note.write_bytes(os.fsencode(folder.parent))
            yield folder
    finally:
        remove()


def remove_leftovers(*folders: Path) -> None:
    """Remove what killed processes left in these folders."""
    for folder in folders:
        with contextlib.suppress(OSError):
            for name in filter(_SCRATCH_NAME.fullmatch, os.listdir(folder)):  # noqa: PTH208
                _remove_if_abandoned(folder / name)


def remove_all_leftovers() -> None:
    """Remove what this user's killed processes left, wherever they were writing."""
    for note in _notes().glob(f"{SCRATCH_PREFIX}*"):
        with contextlib.suppress(OSError):
            if parent := os.fsdecode(note.read_bytes()):
                _remove_if_abandoned(Path(parent, note.name))


def _inode(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _remove_if_abandoned(folder: Path) -> None:
    with contextlib.suppress(OSError):  # another user's, or locked
        if folder.exists():
            young = time.time() - folder.stat().st_mtime < _TIME_TO_LOCK
            if folder.is_symlink() or (young and all(f.name == _LOCK for f in folder.iterdir())):
                return
            FileLock(folder / _LOCK, blocking=False).acquire().lock.release()
        _remove_with_note(folder, _notes() / folder.name)


def _remove_with_note(folder: Path, note: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with contextlib.suppress(OSError):
        if not folder.exists():
            note.unlink()


def _notes() -> Path:
    """Holds a file for each scratch folder in use, which says where that is."""
    return platformdirs.user_cache_path("facetrail", False) / "scratch"
