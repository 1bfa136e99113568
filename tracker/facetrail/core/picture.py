"""What detectors and the recogniser read: a video frame or a photo, one region at a time."""

import cmath
import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import cv2
import numpy as np

from facetrail.core.geometry import Box
from facetrail_models.arrays import Floats, Image

_INVERSE_LINEAR = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
_UNDO = {90: cv2.ROTATE_90_COUNTERCLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_CLOCKWISE}


class Picture(ABC):
    """A picture with square pixels, the way up that a player or viewer shows it."""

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


class Turned(Picture):
    """A view of a picture in which a face that is rolled clockwise by `degrees` stands upright.

    Only the regions that are read get turned. The view is large enough for the whole picture.
    """

    def __init__(self, picture: Picture, degrees: float) -> None:
        self.degrees = round(degrees, 3) % 360
        self._picture = picture
        # With points as complex numbers, the picture's point is spin · the view's point + shift.
        self._spin = cmath.rect(1, math.radians(degrees))
        self.width, self.height = map(round, self._extent(picture.bounds))
        self._shift = complex(*picture.bounds.centre) - self._spin * complex(*self.bounds.centre)

    def box_in_view(self, box: Box) -> Box:
        """A face's box, or at a quarter turn any box, from the picture's pixels to the view's."""
        return self._upright_box((complex(*box.centre) - self._shift) / self._spin, box)

    def box_in_picture(self, box: Box) -> Box:
        return self._upright_box(complex(*box.centre) * self._spin + self._shift, box)

    def points_in_view(self, points: Floats) -> Floats:
        moved = (points @ (1, 1j) - self._shift) / self._spin
        return np.column_stack([moved.real, moved.imag])

    def points_in_picture(self, points: Floats) -> Floats:
        moved = points @ (1, 1j) * self._spin + self._shift
        return np.column_stack([moved.real, moved.imag])

    def bgr(self, region: Box | None = None, size: tuple[int, int] | None = None) -> Image:
        return self._read(self._picture.bgr, region or self.bounds, size)

    def grey(self, region: Box | None = None, size: tuple[int, int] | None = None) -> Image:
        return self._read(self._picture.grey, region or self.bounds, size)

    def _read(
        self,
        read: Callable[[Box, tuple[int, int]], Image],
        region: Box,
        size: tuple[int, int] | None,
    ) -> Image:
        width, height = size or (round(region.width), round(region.height))
        source = Box.around(*self.box_in_picture(region).centre, *self._extent(region))
        if self.degrees % 90 == 0:
            whole = Box(*map(round, source))
            pixels = read(whole, (height, width) if self.degrees % 180 else (width, height))
            return cv2.rotate(pixels, _UNDO[int(self.degrees)]) if self.degrees else pixels
        source, zoom = self._picture.snap(source), min(1.0, width / region.width)
        columns, rows = (max(1, round(side * zoom)) for side in source[2:])
        # Three points fix the map. OpenCV counts from a pixel's centre, and boxes from its corner.
        corners = np.array([[0, 0], [1, 0], [0, 1]])
        places = self.points_in_picture(corners * region[2:] + region[:2]) - source[:2]
        matrix = cv2.getAffineTransform(
            (places * (columns / source.width, rows / source.height) - 0.5).astype(np.float32),
            (corners * (width, height) - 0.5).astype(np.float32),
        )
        return cv2.warpAffine(read(source, (columns, rows)), matrix, (width, height))

    def _extent(self, box: Box) -> tuple[float, float]:
        """The sides of the upright box around a turned one."""
        cos, sin = abs(self._spin.real), abs(self._spin.imag)
        return box.width * cos + box.height * sin, box.width * sin + box.height * cos

    def _upright_box(self, centre: complex, box: Box) -> Box:
        """The box around the turned ellipse in `box`: a face has no corners to grow its box."""
        cos, sin, (width, height) = self._spin.real, self._spin.imag, box[2:]
        sides = math.hypot(width * cos, height * sin), math.hypot(width * sin, height * cos)
        return Box.around(centre.real, centre.imag, *sides)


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
