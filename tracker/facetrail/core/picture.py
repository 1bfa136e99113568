"""What detectors and the recogniser read: a video frame or a photo, one region at a time."""

import functools
from abc import ABC, abstractmethod

import cv2
import numpy as np

from facetrail.core.geometry import Box
from facetrail_models.arrays import Image

_INVERSE_LINEAR = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


class Picture(ABC):
    """An upright picture with square pixels."""

    width: int
    height: int

    @functools.cached_property
    def bounds(self) -> Box:
        return Box(0, 0, self.width, self.height)

    def snap(self, region: Box) -> Box:
        """The nearest region inside the picture that `bgr` and `grey` can cut out exactly.

        Its corners lie on even pixels, where video's half-size colour planes have a sample.
        """
        left = min(max(round(region.left / 2) * 2, 0), (self.width - 1) // 2 * 2)
        top = min(max(round(region.top / 2) * 2, 0), (self.height - 1) // 2 * 2)
        right = min(max(round(region.right / 2) * 2, left + 2), self.width)
        bottom = min(max(round(region.bottom / 2) * 2, top + 2), self.height)
        return Box(left, top, right - left, bottom - top)

    @abstractmethod
    def bgr(self, region: Box | None = None, size: tuple[int, int] | None = None) -> Image:
        """A snapped region (or all of it) in colour, resized to `size`: width and height."""

    @abstractmethod
    def grey(self, region: Box | None = None, size: tuple[int, int] | None = None) -> Image:
        """Like `bgr`, without colour. The result may share the picture's memory."""


class Photo(Picture):
    """A picture held as a BGR array."""

    def __init__(self, pixels: Image) -> None:
        self.pixels = pixels
        self.height, self.width = pixels.shape[:2]

    def bgr(self, region: Box | None = None, size: tuple[int, int] | None = None) -> Image:
        return cut(self.pixels, region or self.bounds, size).copy()

    def grey(self, region: Box | None = None, size: tuple[int, int] | None = None) -> Image:
        return cv2.cvtColor(cut(self.pixels, region or self.bounds, size), cv2.COLOR_BGR2GRAY)


def cut(pixels: Image, region: Box, size: tuple[int, int] | None) -> Image:
    """A whole-pixel region of an array, resized."""
    part = pixels[int(region.top) : int(region.bottom), int(region.left) : int(region.right)]
    return part if size is None else resize(part, size)


def resize(pixels: Image, size: tuple[int, int]) -> Image:
    """Resize with little aliasing, at a fraction of the cost of INTER_AREA."""
    shrink = pixels.shape[1] / size[0]
    if shrink >= 16:
        return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    if shrink >= 4:
        pixels = interpolate(pixels, (2 * size[0], 2 * size[1]))
    elif shrink >= 2.5 and len(pixels) > 1:
        pixels = interpolate(pixels, (pixels.shape[1] // 2, len(pixels) // 2))
    return pixels if pixels.shape[1::-1] == size else interpolate(pixels, size)


def interpolate(pixels: Image, size: tuple[int, int]) -> Image:
    """Resize bilinearly. OpenCV 5's warp takes half the time of its resize, except to halve."""
    x, y = pixels.shape[1] / size[0], len(pixels) / size[1]
    if x == y == 2:
        return cv2.resize(pixels, size)
    matrix = np.array(((x, 0, (x - 1) / 2), (0, y, (y - 1) / 2)))
    return cv2.warpAffine(pixels, matrix, size, None, _INVERSE_LINEAR, cv2.BORDER_REPLICATE)
