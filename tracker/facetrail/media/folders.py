"""Finds the photos, videos and people in a user's folders, among the system's litter."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

from facetrail.core.errors import InputError, SourceError
from facetrail.core.names import clean_name, name_key
from facetrail.media.address import refuse_address
from facetrail.media.photos import holds_photo, is_animation
from facetrail.media.store_files import is_store_file

log = logging.getLogger(__name__)

PHOTO_SUFFIXES = frozenset({
    ".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jpe", ".jpeg", ".jpg", ".pgm",
    ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp",
})  # fmt: skip
VIDEO_SUFFIXES = frozenset({
    ".264", ".265", ".3gp", ".asf", ".avi", ".dav", ".flv", ".h264", ".h265", ".hevc", ".m2ts",
    ".m4v", ".mjpeg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts",
    ".vob", ".webm", ".wmv",
})  # fmt: skip

# What systems, file servers and facetrail itself put into folders unasked.
_LITTER = re.compile(
    r"(eh)?thumbs\.db|desktop\.ini|system volume information|\$recycle\.bin|lost\+found"
    r"|__macosx|icon\r|@eadir|@recycle|#recycle|#snapshot|\._.*|\.(ds_store|localized|fseventsd"
    r"|appledouble|spotlight-v100|temporaryitems|documentrevisions-v100|trash.*|directory|nomedia"
    r"|thumbnails|picasa\.ini|@__thumb|stfolder|git.*|facetrail-.*)",
    re.I | re.S,
)
_PLAYLISTS = {"hls", "dash", "concat"}  # the files that they name are read in their own right

LeftOut = Callable[[str], None]
"""Gets a line for each file or folder that is passed over, other than the system's litter."""


def is_photo(path: Path) -> bool:
    """By its name or, if that says neither photo nor video, by what it holds. No animation is."""
    if path.suffix.lower() in PHOTO_SUFFIXES:
        return not is_animation(path)
    return _is_unknown(path) and holds_photo(path)


def is_picture(path: Path) -> bool:
    """A photo or an animation."""
    return is_photo(path) or is_animation(path)


def is_video(path: Path) -> bool:
    """Like `is_photo`. Recorders have suffixes of their own for common formats."""
    if not _is_unknown(path):
        return path.suffix.lower() in VIDEO_SUFFIXES or is_animation(path)
    from facetrail.media.files import VideoFile  # commands on photos start sooner without FFmpeg

    try:
        with VideoFile(path) as video:
            return video.format not in _PLAYLISTS and len(list(islice(video, 2))) == 2
    except SourceError:
        return False


def find_files(
    paths: Iterable[str | Path],
    wanted: Callable[[Path], bool] = is_photo,
    left_out: LeftOut = log.warning,
) -> list[Path]:
    """The paths in their order, each folder replaced by the wanted files at any depth in it."""
    found: list[Path] = []
    for path in map(Path, paths):
        refuse_address(path, InputError)
        found += _sift(files_in(path, left_out), wanted, left_out) if path.is_dir() else [path]
    return list(dict.fromkeys(found))


def distinct(files: Iterable[Path]) -> list[Path]:
    """Each under the first of its names, as when a file is given beside its folder."""
    first: dict[str, Path] = {}
    for file in files:
        first.setdefault(os.path.realpath(file), file)
    return list(first.values())


def people_in(
    folder: str | Path,
    wanted: Callable[[Path], bool] = is_photo,
    left_out: LeftOut = log.warning,
    name_of: Callable[[Path], str] | None = None,
) -> dict[str, list[Path]]:
    """The photos, at any depth, in each subfolder, under the subfolder's name.

    `name_of` tells whom a file outside the subfolders shows, or raises `InputError`.
    """
    people: dict[str, list[Path]] = {}
    spellings: dict[str, str] = {}
    for entry in entries_of(Path(folder), left_out):
        try:
            if entry.is_dir():
                name, photos = entry.name, _sift(files_in(entry, left_out), wanted, left_out)
            elif name_of is None:
                raise InputError("not in a person's subfolder")
            elif entry.exists() and not entry.is_file():
                raise InputError("not a regular file")
            elif photos := _sift([entry], wanted, left_out):
                name = name_of(entry)
            else:
                continue
            name = clean_name(name)
            if not photos:
                raise InputError("it has no photos")
            people.setdefault(spellings.setdefault(name_key(name), name), []).extend(photos)
        except InputError as error:
            left_out(f"Left out {entry}: {error}")
    return people


def files_in(folder: Path, left_out: LeftOut = log.warning) -> Iterator[Path]:
    """The files at any depth, in order of name. Links are followed once."""
    seen, waiting = {folder.resolve()}, entries_of(folder, left_out)[::-1]
    while waiting:
        path = waiting.pop()
        if path.is_file() or not path.exists():  # a broken link is reported when it is read
            yield path
        elif not path.is_dir():
            left_out(f"Left out {path}: not a regular file")
        elif (real := path.resolve()) not in seen:
            seen.add(real)
            try:
                waiting.extend(reversed(entries_of(path, left_out)))
            except InputError as error:
                left_out(f"Left out a folder: {error}")


def entries_of(folder: Path, left_out: LeftOut = log.warning) -> list[Path]:
    """The files and subfolders in order of name, without litter, hidden ones and the store."""
    refuse_address(folder, InputError)
    try:
        entries = [entry for entry in sorted(folder.iterdir()) if not _LITTER.fullmatch(entry.name)]
    except FileNotFoundError as error:
        raise InputError(f"{folder} does not exist") from error
    except NotADirectoryError as error:
        raise InputError(f"{folder} is not a folder") from error
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from error
    for entry in entries:
        if entry.name.startswith("."):
            left_out(f"Left out {entry}: it is hidden")
    return [entry for entry in entries if not (entry.name[0] == "." or is_store_file(entry))]


def _is_unknown(path: Path) -> bool:
    known = path.suffix.lower() in PHOTO_SUFFIXES | VIDEO_SUFFIXES
    return not known and path.is_file() and not is_store_file(path)


def _sift(files: Iterable[Path], wanted: Callable[[Path], bool], left_out: LeftOut) -> list[Path]:
    kinds: dict[object, str] = {is_photo: "a photo", is_picture: "a photo", is_video: "a video"}
    kind = kinds.get(wanted, "a photo or a video")
    kept = []
    for file in files:
        if wanted(file):
            kept.append(file)
        else:
            left_out(f"Left out {file}: not {kind} that can be read")
    return kept
