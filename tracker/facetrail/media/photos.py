"""Reads photos as cameras, phones and editors save them."""

import contextlib
import io
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageOps, TiffImagePlugin, UnidentifiedImageError

from facetrail.core.errors import InputError
from facetrail.core.picture import Photo, Picture, as_bgr
from facetrail.media.store_files import check_path, is_store_file
from facetrail.media.tiff import opened_tiff
from facetrail_models.arrays import Image as Pixels

MAX_PIXELS = 128_000_000  # above a 108-megapixel phone and a medium-format camera

# Pillow knows many more, and hands some of them to outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF", "BMP", "GIF", "PPM")
ANIMATED_FORMATS = ("GIF", "WEBP", "PNG", "AVIF")  # in the others, further pictures are no motion

AnyPicture = str | Path | bytes | Pixels | Image.Image | Picture
"""A file, a file's content, an array as OpenCV has it, a Pillow image, or a frame."""

pillow_heif.register_heif_opener()
# Its warnings are about faulty metadata, which does no harm, and sizes below MAX_PIXELS.
warnings.filterwarnings("ignore", module=r"PIL\.")


def read_picture(source: AnyPicture) -> Picture:
    """Whatever a program has."""
    if isinstance(source, Picture):
        return source
    if isinstance(source, str | os.PathLike | bytes):
        return read_photo(source)
    if isinstance(source, Image.Image):
        try:
            source = np.array(as_rgb(ImageOps.exif_transpose(source)))[..., ::-1]
        except (OSError, ValueError) as error:  # it is read only now, perhaps from a closed file
            raise InputError(f"the Pillow image cannot be read: {error}") from error
    if not isinstance(source, np.ndarray):
        kind = "None" if source is None else type(source).__name__
        raise InputError(f"a picture is a path, an array of uint8 or a Pillow image, not {kind}")
    return Photo(as_bgr(source))


def read_photo(source: str | Path | bytes) -> Photo:
    """A file, or a file's content, as an upright 8-bit picture. Transparent parts are white."""
    with opened_photo(source) as image:
        pixels = np.array(as_rgb(image))
    return Photo(cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR, dst=pixels))


@contextlib.contextmanager
def opened_photo(source: str | Path | bytes) -> Iterator[Image.Image]:
    """Upright, and otherwise as it is stored. An error in the block counts as the photo's."""
    if not isinstance(source, bytes):
        check_path(source)
    label = "the photo" if isinstance(source, bytes) else str(source)
    too_large = f"{label} is larger than {MAX_PIXELS // 10**6} megapixels"
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
            if not file.read(1):
                raise InputError(f"{label} is empty")
            image = _opened(file, label)
            if _is_animated(image):
                raise InputError(f"{label} is an animation, which counts as a video, not a photo")
            if image.width * image.height > MAX_PIXELS:
                raise InputError(too_large)
            image.load()
            # Pillow turns the pixels first, and then fails on any faulty tag as it rewrites them.
            with contextlib.suppress(Exception):
                ImageOps.exif_transpose(image, in_place=True)
            yield image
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


def holds_photo(path: Path) -> bool:
    """By its first bytes, whatever its name. A raw file does if its full picture can be read."""
    try:
        with path.open("rb") as file:
            return not _is_animated(_opened(file, str(path)))
    except Exception:  # as in `read_photo`
        return False


def is_animation(path: Path) -> bool:
    """A GIF, WebP, PNG or AVIF of several frames, whatever its name."""
    try:
        if not path.is_file() or is_store_file(path):
            return False
        with Image.open(path, formats=ANIMATED_FORMATS) as image:
            return _is_animated(image)
    except Exception:  # as in `read_photo`
        return False


def _opened(file: IO[bytes], label: str) -> Image.Image:
    file.seek(0)
    if file.read(4) in TiffImagePlugin.PREFIXES:
        return opened_tiff(file, label)
    return Image.open(file, formats=_FORMATS)


def _is_animated(image: Image.Image) -> bool:
    return image.format in ANIMATED_FORMATS and getattr(image, "is_animated", False)


def as_rgb(image: Image.Image) -> Image.Image:
    """With 8 bits, and white where it is transparent."""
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
