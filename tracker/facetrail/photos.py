"""Reads photos as cameras, phones and editors save them, and finds them in folders."""

import contextlib
import io
import logging
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from facetrail.errors import InputError
from facetrail.picture import Photo
from facetrail.storage.names import clean_name, name_key

log = logging.getLogger(__name__)

MAX_PIXELS = 128_000_000  # above a 108-megapixel phone and a medium-format camera
PHOTO_SUFFIXES = frozenset({
    ".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jpe", ".jpeg", ".jpg", ".pgm",
    ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp",
})  # fmt: skip
VIDEO_SUFFIXES = frozenset({
    ".264", ".3gp", ".avi", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v", ".mjpeg", ".mkv",
    ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".webm", ".wmv",
})  # fmt: skip

# Pillow knows many more, and hands some of them to outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF", "BMP", "GIF", "PPM")
_LITTER = {"thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "@eadir", "icon\r"}

pillow_heif.register_heif_opener()
# Its warnings are about faulty metadata, which does no harm, and sizes below MAX_PIXELS.
warnings.filterwarnings("ignore", module=r"PIL\.")


def read_photo(source: str | Path | bytes) -> Photo:
    """A file, or a file's content, as an upright 8-bit picture. Transparent parts are white."""
    label = "the photo" if isinstance(source, bytes) else str(source)
    too_large = f"{label} is larger than {MAX_PIXELS // 10**6} megapixels"
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
            if not file.read(1):
                raise InputError(f"{label} is empty")
            image = Image.open(file, formats=_FORMATS)
            if image.width * image.height > MAX_PIXELS:
                raise InputError(too_large)
            image.load()
            # Pillow turns the pixels first, and then fails on any faulty tag as it rewrites them.
            with contextlib.suppress(Exception):
                ImageOps.exif_transpose(image, in_place=True)
            pixels = np.array(_as_rgb(image))
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(too_large) from error
    except MemoryError as error:
        raise InputError(f"there is not enough memory to read {label}") from error
    except UnidentifiedImageError as error:
        raise InputError(f"{label} is not a photo in a format that can be read") from error
    except Exception as error:  # a decoder may raise nearly anything on damaged data
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"cannot read {label}: {error.strerror}") from error
        raise InputError(f"{label} is damaged: {' '.join(str(error).split())}") from error
    return Photo(cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR, dst=pixels))


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":
        # Pillow would clip deep grey to 255, which leaves a white picture.
        values = np.asarray(image, np.float32)
        white = next((top for top in (1, 255, 4095) if values.max() <= top), 65535)
        image = Image.fromarray(cv2.convertScaleAbs(values, alpha=255 / white))
    elif image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        with contextlib.suppress(ImageCms.PyCMSError):  # viewers also ignore a faulty profile
            inks, screen = io.BytesIO(profile), ImageCms.createProfile("sRGB")
            image = ImageCms.buildTransform(inks, screen, "CMYK", "RGB").apply(image)
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in PHOTO_SUFFIXES


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def find_photos(
    paths: Iterable[str | Path], wanted: Callable[[Path], bool] = is_photo
) -> list[Path]:
    """The paths in their order, with each folder replaced by the photos at any depth in it."""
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
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder} {'is not a folder' if folder.exists() else 'does not exist'}")
    people: dict[str, list[Path]] = {}
    spellings: dict[str, str] = {}
    loose = []
    for entry in entries_of(folder):
        if not entry.is_dir():
            loose.append(entry)
            continue
        try:
            name, files = clean_name(entry.name), list(files_in(entry))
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


def files_in(folder: Path) -> Iterator[Path]:
    """The files at any depth, in order of name, without litter. Links are followed once."""
    seen, waiting = set(), [folder]
    while waiting:
        path = waiting.pop()
        if not path.is_dir():
            if path.is_file() or not path.exists():  # a broken link is reported when it is read
                yield path
        elif (real := path.resolve()) not in seen:
            seen.add(real)
            waiting.extend(reversed(entries_of(path)))


def entries_of(folder: Path) -> list[Path]:
    """The files and subfolders in order of name, without the system's litter."""
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from error
    return [e for e in entries if not e.name.startswith(".") and e.name.lower() not in _LITTER]


def _some(paths: list[Path]) -> str:
    return f"{paths[0]} and {len(paths) - 1} more" if len(paths) > 1 else str(paths[0])
