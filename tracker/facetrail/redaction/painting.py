"""Paints covers.

Blurred or pixelated faces can be recognised, so no style is made from the face's pixels. Even two
colours of a face, or its surroundings blurred inwards, let a recogniser match one covered view
with another. So every cover shows the same featureless head, as if blurred or pixelated.
"""

import math
from collections.abc import Sequence
from enum import StrEnum

import av
import cv2
import numpy as np

from facetrail.core.frame import Frame, plane_pixels
from facetrail.redaction.covers import Cover
from facetrail_models.arrays import Floats, Image


class Style(StrEnum):
    BLUR = "blur"
    SOLID = "solid"
    MOSAIC = "mosaic"


FEATHER = {Style.BLUR: 0.08, Style.MOSAIC: 0.1, Style.SOLID: 0.04}  # radii; the soft edge's width
GREY = 110  # the solid fill
NEUTRAL = 128  # the same in a colour plane
HAIR, SKIN = (52, 126, 133), (128, 117, 145)  # Y, Cb and Cr; muted, between dark and fair
FACE_RADII, FACE_DROP, SOFTNESS = (0.8, 0.85), 0.2, 0.16  # of the lighter oval, in a cover's radii
# Of the way from hair to skin. Once video is coded, a recogniser matches smooth covers of one
# head with each other more often than solid ones. With this grain, which does not show, less often.
GRAIN = 0.037
TILES = 8  # across a mosaic
TILE_CONTRAST = 0.1  # of the way from hair to skin; one fixed pattern, the same for every face
COLOURLESS = 1.5  # levels of mean chroma, below which covers fade to grey with the picture
SAMPLING = 8  # px between the samples that this is measured on

_PATTERN = (
    np.random.default_rng(0).uniform(-TILE_CONTRAST, TILE_CONTRAST, (TILES, TILES)).astype("f4")
)
_GRAINS = GRAIN * np.random.default_rng(0).standard_normal(1 << 18, np.float32)


def covered_planes(planes: Sequence[Image], covers: Sequence[Cover], style: Style) -> list[Image]:
    """Copies of 4:2:0 Y, U and V planes, of 8 or 10 bits, with the covers painted on."""
    gain, halved = 1 if planes[0].dtype == np.uint8 else 4, _scaled(covers, 2)
    samples = cv2.merge([plane[::SAMPLING, ::SAMPLING] // gain for plane in planes[1:]])
    tones = gain * _tones(style, samples, _scaled(halved, SAMPLING))
    parts = zip(planes, (covers, halved, halved), tones.T, strict=True)
    return [_painted(plane, own, style, *pair) for plane, own, pair in parts]


def covered(frame: Frame, covers: Sequence[Cover], style: Style = Style.BLUR) -> Frame:
    """The frame as it will be written."""
    picture = av.VideoFrame(frame.width, frame.height, "yuv420p")
    picture.colorspace, picture.color_range = frame.planar.colorspace, frame.planar.color_range
    for index, plane in enumerate(covered_planes(frame.planes(), covers, style)):
        plane_pixels(picture, index)[...] = plane
    return Frame(picture, frame.number, frame.time)


def covered_pixels(pixels: Image, covers: Sequence[Cover], style: Style) -> Image:
    """A copy of a BGR or BGRA picture with the covers painted on, which are opaque."""
    samples = cv2.cvtColor(pixels[::SAMPLING, ::SAMPLING, :3], cv2.COLOR_BGR2YCrCb)[..., 1:]
    tones = _tones(style, samples, _scaled(covers, SAMPLING)).round().astype(np.uint8)
    bgr = cv2.cvtColor(tones[None, :, [0, 2, 1]], cv2.COLOR_YCrCb2BGR)
    colours = cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA)[0, :, : pixels.shape[2]]
    return _painted(pixels, covers, style, *colours.astype(np.float32))


def _scaled(covers: Sequence[Cover], step: int) -> list[Cover]:
    """For a picture with a sample every `step` pixels. They reach each sample that they touch."""
    return [
        Cover(c.x / step, c.y / step, c.width / step + 1.5, c.height / step + 1.5, c.roll)
        for c in covers
    ]


def _tones(style: Style, chroma: Image, covers: Sequence[Cover]) -> Floats:
    """A row of Y, Cb and Cr for the hair, and one for the skin."""
    if style is Style.SOLID:
        return np.array([(GREY, NEUTRAL, NEUTRAL)] * 2, np.float32)
    tint = _painted(abs(chroma - np.float32(NEUTRAL)), covers, Style.SOLID, 0, 0)
    tones = np.array([HAIR, SKIN], np.float32)
    tones[:, 1:] = NEUTRAL + (tones[:, 1:] - NEUTRAL) * min(tint.mean() / COLOURLESS, 1)
    return tones


def _painted(
    pixels: Image, covers: Sequence[Cover], style: Style, hair: Floats | float, skin: Floats | float
) -> Image:
    """The nearest head, which is the largest, is painted last."""
    result, feather = pixels.copy(), FEATHER[style]
    channels = (..., None) if pixels.ndim == 3 else (...,)
    for cover in sorted(covers, key=lambda cover: cover.width * cover.height):
        part, x, y = _part(result, cover, 1 + feather)
        edge = ((1 + feather - _radii(cover, x, y)) / feather).clip(0, 1)[channels]
        fill = hair
        if style is not Style.SOLID:
            shade = _shade(cover, x, y, style) + _grain(cover, edge.shape[:2])
            fill = hair + (skin - hair) * shade[channels]
        part[...] = np.rint(fill * edge + part * (1 - edge))
    return result


def _shade(cover: Cover, x: Floats, y: Floats, style: Style) -> Floats:
    """From 0 for hair to 1 for skin."""
    if style is Style.MOSAIC:
        side = math.sqrt(cover.width * cover.height) / TILES
        columns, rows = np.floor(x / side), np.floor(y / side)
        mottle = _PATTERN[rows.astype(int) % TILES, columns.astype(int) % TILES]
        x, y = (columns + 0.5) * side, (rows + 0.5) * side
        return np.asarray(_shade(cover, x, y, Style.BLUR) + mottle)
    distance = _radii(cover, x, y, FACE_RADII, FACE_DROP)
    return np.asarray(0.5 - 0.5 * np.tanh((distance - 1) / (2 * SOFTNESS)))


def _grain(cover: Cover, shape: tuple[int, ...]) -> Floats:
    """New wherever the cover has moved, and the same in each run."""
    count = math.prod(shape)
    return np.resize(_GRAINS[hash(cover) % (len(_GRAINS) // 2) :][:count], shape)


def _part(pixels: Image, cover: Cover, reach: float) -> tuple[Image, Floats, Floats]:
    """A view of all within `reach` radii, and its columns' and rows' offsets from the centre."""
    cos, sin = math.cos(math.radians(cover.roll)), math.sin(math.radians(cover.roll))
    a, b = reach * cover.width / 2, reach * cover.height / 2
    far = np.array([math.hypot(a * cos, b * sin), math.hypot(a * sin, b * cos)])
    corners = np.clip([cover[:2] - far, cover[:2] + far + 1], 0, pixels.shape[1::-1])
    (left, top), (right, bottom) = corners.astype(int)
    x = np.arange(left, right, dtype=np.float32)[None] + (0.5 - cover.x)
    y = np.arange(top, bottom, dtype=np.float32)[:, None] + (0.5 - cover.y)
    return pixels[top:bottom, left:right], x, y


def _radii(
    cover: Cover, x: Floats, y: Floats, size: tuple[float, float] = (1, 1), drop: float = 0.0
) -> Floats:
    """How far out offsets from its centre lie, in an oval of this size that is so far lower."""
    cos, sin = math.cos(math.radians(cover.roll)), math.sin(math.radians(cover.roll))
    a, b = size[0] * cover.width / 2, size[1] * cover.height / 2
    across, down = x * (cos / a) + y * (sin / a), (y * (cos / b) - drop / size[1]) - x * (sin / b)
    return np.asarray(np.sqrt(across * across + down * down))
