import io
import random
import struct
import zlib

import cv2
import numpy as np
import pytest
from matplotlib import cbook
from PIL import Image, ImageCms

from facetrail.core.errors import InputError
from facetrail.media.photos import read_photo

# What a camera does to an upright scene before it writes each EXIF orientation.
AS_STORED = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.transpose(1, 0, 2),
    6: np.rot90,
    7: lambda a: a[::-1, ::-1].transpose(1, 0, 2),
    8: lambda a: np.rot90(a, -1),
}


@pytest.fixture(scope="module")
def clean():
    with Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)) as image:
        return image.resize((128, 150))


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def difference(source, image):
    """The mean distance from the expected picture, in grey levels."""
    pixels = read_photo(source).pixels
    expected = np.asarray(image.convert("RGB"))[..., ::-1]
    assert (pixels.shape, pixels.dtype) == (expected.shape, np.uint8)
    return np.abs(pixels.astype(int) - expected).mean()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
@pytest.mark.parametrize("orientation", AS_STORED)
def test_every_orientation_comes_out_upright(clean, kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = Image.fromarray(AS_STORED[orientation](np.asarray(clean)))
    options = {} if kind == "TIFF" else {"quality": 90}
    assert difference(saved(stored, kind, exif=exif.tobytes(), **options), clean) < 5


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        *((mode, "PNG") for mode in ("RGB", "RGBA", "P", "L", "LA", "1")),
        *((mode, "TIFF") for mode in ("RGB", "RGBA", "P", "L", "CMYK")),
        *(("RGB", "BMP"), ("P", "GIF"), ("L", "PPM")),
    ],
)
def test_lossless_kinds_give_the_same_pixels(clean, mode, kind):
    image = clean.convert(mode)
    assert difference(saved(image, kind), image) == 0


@pytest.mark.parametrize("mode", ["CMYK", "L"])
def test_jpeg_in_other_colours(clean, mode):
    image = clean.convert(mode)
    assert difference(saved(image, "JPEG", quality=95, progressive=True), image) < 3


@pytest.mark.parametrize(
    "profile",
    [b"damaged", ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()],
    ids=["damaged", "for a screen"],
)
def test_cmyk_with_a_profile_that_does_not_fit(clean, profile):
    assert difference(saved(clean.convert("CMYK"), "TIFF", icc_profile=profile), clean) == 0


def test_a_faulty_tag_beside_the_orientation(clean):
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x0128: 2})
    as_number, as_text = struct.pack(">HH", 0x0128, 3), struct.pack(">HH", 0x0128, 2)
    faulty = exif.tobytes().replace(as_number, as_text)
    assert faulty != exif.tobytes()
    assert difference(saved(clean.rotate(90, expand=True), "PNG", exif=faulty), clean) == 0


def test_lab_colour(clean):
    assert difference(saved(clean.convert("LAB"), "TIFF"), clean) < 2


@pytest.mark.parametrize("suffix", [".png", ".tiff", ".pnm"])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_sixteen_bits(clean, suffix, mode):
    image = clean.convert(mode)
    pixels = np.asarray(image)[..., ::-1] if mode == "RGB" else np.asarray(image)
    assert difference(cv2.imencode(suffix, pixels * np.uint16(257))[1].tobytes(), image) == 0


@pytest.mark.parametrize("white", [np.float32(1), np.uint16(4095)])
def test_grey_in_floats_or_twelve_bits(clean, white):
    grey = clean.convert("L")
    deep = Image.fromarray((np.asarray(grey) / 255 * white).astype(white.dtype))
    assert difference(saved(deep, "TIFF"), grey) < 0.1


def test_a_ten_bit_heic(clean):
    grey = clean.convert("L")
    deep = Image.fromarray(np.asarray(grey) * np.uint16(257))
    assert difference(saved(deep, "HEIF", quality=90), grey) < 3


def test_what_is_transparent_is_white(clean):
    cut_out, expected = clean.convert("RGBA"), clean.copy()
    cut_out.paste((255, 0, 0, 0), (0, 0, 30, 150))
    expected.paste("white", (0, 0, 30, 150))
    assert difference(saved(cut_out, "PNG"), expected) == 0


def test_a_phones_jpeg_with_a_second_picture_inside(clean):
    both = saved(clean, "MPO", quality=95, save_all=True, append_images=[clean.rotate(90)])
    assert difference(both, clean) < 4


@pytest.mark.slow
def test_fifty_megapixels():
    photo = read_photo(saved(Image.new("L", (8192, 6144), 90), "JPEG"))
    assert (photo.width, photo.height, photo.pixels[-1, -1].tolist()) == (8192, 6144, [90] * 3)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [12_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    content = bytearray(saved(Image.new("L", (8, 8)), "PNG"))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(InputError, match="larger than 128 megapixels"):
        read_photo(bytes(content))


def test_any_path_and_a_suffix_that_misleads(clean, tmp_path):
    path = tmp_path / "Zoë 김민준.JPG"
    clean.save(path, "PNG")
    assert difference(path, clean) == 0


def test_a_bad_file_is_named_with_the_cause(clean, tmp_path):
    contents = {
        "is empty": b"",
        "is not a photo": b"Dear diary",
        "is damaged": saved(clean, "JPEG")[:2000],
        "No such file": None,
    }
    for number, (cause, content) in enumerate(contents.items()):
        path = tmp_path / f"{number}.jpg"
        if content is not None:
            path.write_bytes(content)
        with pytest.raises(InputError, match=rf"{number}\.jpg.* {cause}"):
            read_photo(path)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF", "BMP", "GIF"])
def test_a_file_that_was_cut_short_is_whole_or_refused_in_one_line(clean, kind):
    content = saved(clean, kind)
    whole = read_photo(content).pixels
    for length in random.Random(0).sample(range(len(content)), 20):
        try:
            assert np.array_equal(read_photo(content[:length]).pixels, whole)
        except InputError as error:
            assert "\n" not in str(error)
