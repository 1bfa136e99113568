"""Finds the photos, videos and people in a user's folders, among the system's litter."""

import logging
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from facetrail.core.errors import InputError
from facetrail.core.names import clean_name, name_key

log = logging.getLogger(__name__)

PHOTO_SUFFIXES = frozenset({
    ".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jpe", ".jpeg", ".jpg", ".pgm",
    ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp",
})  # fmt: skip
VIDEO_SUFFIXES = frozenset({
    ".264", ".265", ".3gp", ".asf", ".avi", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v",
    ".mjpeg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob",
    ".webm", ".wmv",
})  # fmt: skip

_LITTER = {
    "thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "@eadir", "icon\r",
    "lost+found", "system volume information", "$recycle.bin", "#recycle", "#snapshot",
}  # fmt: skip


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in PHOTO_SUFFIXES


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def find_files(
    paths: Iterable[str | Path], wanted: Callable[[Path], bool] = is_photo
) -> list[Path]:
    """The paths in their order, each folder replaced by the wanted files at any depth in it."""
    found: list[Path] = []
    for path in map(Path, paths):
        found.extend(filter(wanted, files_in(path)) if path.is_dir() else [path])
    return list(dict.fromkeys(found))


def people_in(
    folder: str | Path,
    wanted: Callable[[Path], bool] = is_photo,
    left_out: Callable[[str], None] = log.warning,
) -> dict[str, list[Path]]:
    """The photos, at any depth, in each subfolder, under the subfolder's name.

    `left_out` gets a line about whatever else is there, other than the system's litter.
    """
    people: dict[str, list[Path]] = {}
    spellings: dict[str, str] = {}
    loose = []
    for entry in entries_of(Path(folder)):
        if not entry.is_dir():
            loose.append(entry)
            continue
        try:
            name, files = clean_name(entry.name), list(files_in(entry, left_out))
        except InputError as error:
            left_out(f"Left out {entry}: {error}")
            continue
        photos = [file for file in files if wanted(file)]
        if not photos:
            left_out(f"Left out {entry}: it has no photos")
            continue
        people.setdefault(spellings.setdefault(name_key(name), name), []).extend(photos)
        if others := [file for file in files if not wanted(file)]:
            left_out(f"Left out {_some(others)}: not a photo")
    if loose and people:
        left_out(f"Left out {_some(loose)}: not in a person's subfolder")
    return people


def files_in(folder: Path, left_out: Callable[[str], None] = log.warning) -> Iterator[Path]:
    """The files at any depth, in order of name, without litter. Links are followed once."""
    seen, waiting = {folder.resolve()}, entries_of(folder)[::-1]
    while waiting:
        path = waiting.pop()
        if not path.is_dir():
            if path.is_file() or not path.exists():  # a broken link is reported when it is read
                yield path
        elif (real := path.resolve()) not in seen:
            seen.add(real)
            try:
                waiting.extend(reversed(entries_of(path)))
            except InputError as error:
                left_out(f"Left out a folder: {error}")


def entries_of(folder: Path) -> list[Path]:
    """The files and subfolders in order of name, without the system's litter."""
    try:
        entries = sorted(folder.iterdir())
    except FileNotFoundError as error:
        raise InputError(f"{folder} does not exist") from error
    except NotADirectoryError as error:
        raise InputError(f"{folder} is not a folder") from error
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from error
    return [e for e in entries if not e.name.startswith(".") and e.name.lower() not in _LITTER]


def _some(paths: list[Path]) -> str:
    return f"{paths[0]} and {len(paths) - 1} more" if len(paths) > 1 else str(paths[0])
