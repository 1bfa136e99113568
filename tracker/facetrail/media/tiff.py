"""Finds the full picture in a TIFF file. In raw files and some scans, a preview comes first."""

import contextlib
import io
from typing import IO

from PIL import Image, UnidentifiedImageError
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import ImageFileDirectory_v2 as Directory

from facetrail.core.errors import InputError

MOST_PICTURES = 64  # that are compared; a raw file has up to six
FULL = 0.5  # of the largest picture's pixels; a camera's full-size preview lacks only a border
_MASK = 4  # the bit of NewSubfileType that marks a transparency mask
_SENSOR_VALUES = 32803, 34892  # PhotometricInterpretation: a colour filter array, and linear raw


def opened_tiff(file: IO[bytes], label: str) -> Image.Image:
    """The first picture that is of full size and can be decoded. It is not loaded yet."""
    file.seek(0)
    header = file.read(16)
    width = 8 if 43 in header[2:4] else 4  # of an offset; 43 marks BigTIFF
    pictures = _pictures(file, header[: 2 * width])
    if len(pictures) < 2 and not any(map(_is_raw, pictures.values())):
        return Image.open(file, formats=["TIFF"])
    first, largest = next(iter(pictures.values())), max(map(_pixels, pictures.values()))
    for offset, tags in pictures.items():
        if _pixels(tags) >= FULL * largest and not _is_raw(tags):
            # Pillow opens the picture that the header points to, and cannot seek to a SubIFD.
            file.seek(0)
            content = io.BytesIO(file.read())
            content.seek(width)
            content.write(offset.to_bytes(width, "little" if header[:2] == b"II" else "big"))
            with contextlib.suppress(UnidentifiedImageError):
                image = Image.open(content, formats=["TIFF"])
                image.getexif().setdefault(Tag.Orientation, first.get(Tag.Orientation, 1))
                return image
    kind = "is a camera's raw file" if any(map(_is_raw, pictures.values())) else "is a TIFF file"
    raise InputError(f"{label} {kind} whose full picture cannot be read; export it as JPEG")


def _pictures(file: IO[bytes], header: bytes) -> dict[int, Directory]:
    """The tags of the pages and their SubIFDs, by their place in the file."""
    found: dict[int, Directory] = {}
    waiting = [Directory(header).next]
    while waiting and len(found) < MOST_PICTURES:
        if (offset := waiting.pop(0)) and offset not in found:
            tags = found[offset] = Directory(header)
            with contextlib.suppress(Exception):  # a faulty link hides none of the others
                file.seek(offset)
                tags.load(file)
                inner = tags.get(Tag.SubIFDs, ())
                waiting += [*(inner if isinstance(inner, tuple) else [inner]), tags.next]
    return {offset: tags for offset, tags in found.items() if _pixels(tags)}


def _pixels(tags: Directory) -> int:
    if tags.get(Tag.NewSubfileType, 0) & _MASK:
        return 0
    return int(tags.get(Tag.ImageWidth, 0) * tags.get(Tag.ImageLength, 0))


def _is_raw(tags: Directory) -> bool:
    return tags.get(Tag.PhotometricInterpretation) in _SENSOR_VALUES
