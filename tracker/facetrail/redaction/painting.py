"""Paints covers.

Blurred or pixelated faces can be recognised, so no style is made from the face's pixels. Each
cover is first filled with two flat colours, and only then blurred or pixelated, for the look of it.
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

FEATHER = 0.12  # of a cover's radius; the width of its soft edge
SOFTNESS = 0.16  # of its radius; the standard deviation of the blur
HAIRLINE, SKIN = -0.55, 0.45  # radii: hair lies above the one, and skin within the other
TILES = 9  # across a mosaic
TILE_CONTRAST = 0.07  # of a tile's brightness; one fixed pattern, the same for every face
GREY = 110  # the solid fill
NEUTRAL = 128  # the same in a colour plane

_PATTERN = np.random.default_rng(0).uniform(1 - TILE_CONTRAST, 1 + TILE_CONTRAST, (TILES, TILES))


class Style(StrEnum):
    BLUR = "blur"
    SOLID = "solid"
    MOSAIC = "mosaic"


def covered_planes(frame: Frame, covers: Sequence[Cover], style: Style) -> list[Image]:
    """Copies of the frame's Y, U and V planes, with the covers painted on."""
    halved = [Cover(c.x / 2, c.y / 2, c.width / 2 + 1, c.height / 2 + 1, c.roll) for c in covers]
    chroma = (painted(plane, halved, style, chroma=True) for plane in frame.chroma)
    return [painted(frame.luma, covers, style), *chroma]


def covered(frame: Frame, covers: Sequence[Cover], style: Style = Style.BLUR) -> Frame:
    """The frame as it will be written."""
    picture = av.VideoFrame(frame.width, frame.height, "yuv420p")
    picture.colorspace, picture.color_range = frame.planar.colorspace, frame.planar.color_range
    for index, plane in enumerate(covered_planes(frame, covers, style)):
        plane_pixels(picture, index)[...] = plane
    return Frame(picture, frame.number, frame.time)


def painted(pixels: Image, covers: Sequence[Cover], style: Style, *, chroma: bool = False) -> Image:
    """A copy of a plane, or of a BGR picture, with the covers painted on."""
    result = pixels.copy()
    stencils = [s for cover in covers if (s := _Stencil(cover, pixels)).radius.size]
    # All are flattened before any is blurred, or one's blur would take in the face beside it.
    for stencil in stencils:
        part, inside = result[stencil.part], stencil.radius <= 1
        if style is Style.SOLID:
            part[inside] = NEUTRAL if chroma else GREY
        else:
            source, hair = pixels[stencil.part], inside & (stencil.down < HAIRLINE)
            part[inside] = _colour(source, stencil.radius < SKIN, inside)
            part[hair] = _colour(source, hair, inside)
    for stencil in stencils:
        part = result[stencil.part]
        if style is Style.SOLID:
            fill = np.full_like(part, NEUTRAL if chroma else GREY)
        elif style is Style.MOSAIC:
            tiles = cv2.resize(part, (TILES, TILES), interpolation=cv2.INTER_AREA)
            shade = 1 if chroma else _PATTERN.reshape(TILES, TILES, *[1] * (part.ndim - 2))
            tiles = (tiles * shade).clip(0, 255).astype(np.uint8)
            fill = cv2.resize(tiles, part.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        else:
            fill = _blurred(part, SOFTNESS * stencil.size)
        edge = ((1 + FEATHER - stencil.radius) / FEATHER).clip(0, 1)
        part[...] = cv2.blendLinear(fill, part, edge, 1 - edge)
    return result


class _Stencil:
    """A cover's part of a picture, with each pixel's place in the cover, in radii."""

    def __init__(self, cover: Cover, pixels: Image) -> None:
        cos, sin = math.cos(math.radians(cover.roll)), math.sin(math.radians(cover.roll))
        a, b = cover.width / 2, cover.height / 2
        self.size = math.sqrt(a * b)
        reach = math.hypot(a * cos, b * sin), math.hypot(a * sin, b * cos)
        columns, rows = (
            slice(
                *np.clip([at - far * (1 + FEATHER), at + far * (1 + FEATHER) + 1], 0, end).astype(
                    int
                )
            )
            for at, far, end in zip(cover[:2], reach, pixels.shape[1::-1], strict=True)
        )
        self.part = rows, columns
        x = np.arange(columns.start, columns.stop, dtype=np.float32)[None] + (0.5 - cover.x)
        y = np.arange(rows.start, rows.stop, dtype=np.float32)[:, None] + (0.5 - cover.y)
        self.down: Floats = y * (cos / b) - x * (sin / b)
        self.radius: Floats = np.sqrt((x * (cos / a) + y * (sin / a)) ** 2 + self.down**2)


def _colour(pixels: Image, where: Image, otherwise: Image) -> Image:
    """The picture's edge may cut off all of `where`."""
    mean = cv2.mean(pixels, (where if where.any() else otherwise).view(np.uint8))
    return np.round(mean[: 1 if pixels.ndim == 2 else 3]).astype(np.uint8)


def _blurred(pixels: Image, sigma: float) -> Image:
    """At a reduced size, where it costs the same for any face."""
    zoom = min(1.0, 3 / sigma)
    size = [max(1, round(side * zoom)) for side in pixels.shape[1::-1]]
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma * zoom), pixels.shape[1::-1])
