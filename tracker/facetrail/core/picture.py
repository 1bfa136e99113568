"""What detectors and the recogniser read: a video frame or a photo, one region at a time."""

import cmath
import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import cv2
import numpy as np

from facetrail.core.errors import InputError
from facetrail.core.exposure import UNCHANGED, Levels, is_ample, levels_for
from facetrail.core.geometry import Box
from facetrail_models.arrays import Floats, Image

GLIMPSE = (24, 16)  # scattered pixels: enough to see a cut or the exposure, at next to no cost
THUMBNAIL = 120  # px on the short side; the smallest face that is looked for then spans four

_INVERSE_LINEAR = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
_UNDO = {90: cv2.ROTATE_90_COUNTERCLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_CLOCKWISE}
_TO_BGR: dict[tuple[int, ...], int | None] = {
    (): cv2.COLOR_GRAY2BGR,
    (1,): cv2.COLOR_GRAY2BGR,
    (3,): None,
    (4,): cv2.COLOR_BGRA2BGR,
}
_Matrix = tuple[float, float, float, float]


class Picture(ABC):
    """A picture as a player or viewer shows it. `Corrected` shows it as networks need it."""

    width: int
    height: int
    stretch: float = 1.0
    """How many times as wide it should be. Whoever finds its faces squeezed sets this."""

    @functools.cached_property
    def bounds(self) -> Box:
        return Box(0, 0, self.width, self.height)

    @functools.cached_property
    def glimpse(self) -> Image:
        """A few hundred grey samples, unsmoothed."""
        return cv2.resize(self.grey(), GLIMPSE, interpolation=cv2.INTER_NEAREST)

    @functools.cached_property
    def levels(self) -> Levels:
        """The contrast stretch that it needs."""
        if is_ample(self.glimpse):
            return UNCHANGED
        zoom = min(1.0, THUMBNAIL / min(self.width, self.height))
        return levels_for(self.bgr(None, (round(self.width * zoom), round(self.height * zoom))))

    def snap(self, region: Box) -> Box:
        """The nearest region inside the picture that `bgr` and `grey` can cut out exactly.

        Its corners lie on even pixels, where video's half-size colour planes have a sample.
        """
        left = min(max(round(region.left / 2) * 2, 0), (self.width - 1) // 2 * 2)
        top = min(max(round(region.top / 2) * 2, 0), (self.height - 1) // 2 * 2)
        right = min(max(round(region.right / 2) * 2, left + 2), self.width)
        bottom = min(max(round(region.bottom / 2) * 2, top + 2), self.height)
        return Box(left, top, right - left, bottom - top)

    def square_around(self, box: Box, span: float = 1.0) -> Box:
        """A snapped square `span` times the box's longer side, moved and shrunk to fit inside."""
        side = min(span * max(box.width, box.height), self.width, self.height)
        left = min(max(box.centre[0] - side / 2, 0), self.width - side)
        top = min(max(box.centre[1] - side / 2, 0), self.height - side)
        return self.snap(Box(left, top, side, side))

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


class Corrected(Picture):
    """A view of a picture that is well exposed and not squeezed, and in which a face that is
    rolled clockwise by `degrees` stands upright. All that detects or embeds a face reads this.

    Only the regions that are read get corrected. The view is large enough for the whole picture.
    `stretch` is tried in place of the picture's own.
    """

    levels = UNCHANGED

    def __init__(self, picture: Picture, degrees: float = 0, stretch: float | None = None) -> None:
        self.degrees = round(degrees, 3) % 360
        self._picture, stretch = picture, stretch or picture.stretch
        self._scale = x, y = max(stretch, 1.0), max(1 / stretch, 1.0)  # so that no detail is lost
        spin = cmath.rect(1, math.radians(degrees))
        cos, sin = spin.real, spin.imag
        # The 2 × 2 maps from the view's centre to the picture's, and back, by rows.
        self._out = cos / x, -sin / x, sin / y, cos / y
        self._back = cos * x, sin * y, -sin * x, cos * y
        self.width, self.height = map(round, _extent(self._back, picture.bounds))

    def box_in_view(self, box: Box) -> Box:
        """A face's box, or at a quarter turn any box, from the picture's pixels to the view's."""
        return _mapped(self._back, box, self._picture, self)

    def region_in_view(self, region: Box) -> Box:
        """The part of the view that holds all of a region of the picture."""
        return Box.around(*self.box_in_view(region).centre, *_extent(self._back, region))

    def box_in_picture(self, box: Box) -> Box:
        return _mapped(self._out, box, self, self._picture)

    def points_in_view(self, points: Floats) -> Floats:
        matrix = np.reshape(self._back, (2, 2))
        return np.asarray((points - self._picture.bounds.centre) @ matrix.T + self.bounds.centre)

    def points_in_picture(self, points: Floats) -> Floats:
        matrix = np.reshape(self._out, (2, 2))
        return np.asarray((points - self.bounds.centre) @ matrix.T + self._picture.bounds.centre)

    def bgr(self, region: Box | None = None, size: tuple[int, int] | None = None) -> Image:
        return self._read(self._exposed, region or self.bounds, size)

    def grey(self, region: Box | None = None, size: tuple[int, int] | None = None) -> Image:
        if self._picture.levels == UNCHANGED:
            return self._read(self._picture.grey, region or self.bounds, size)
        return cv2.cvtColor(self.bgr(region, size), cv2.COLOR_BGR2GRAY)

    def _exposed(self, region: Box, size: tuple[int, int]) -> Image:
        pixels, levels = self._picture.bgr(region, size), self._picture.levels
        return pixels if levels == UNCHANGED else levels.applied(pixels)

    def _read(
        self,
        read: Callable[[Box, tuple[int, int]], Image],
        region: Box,
        size: tuple[int, int] | None,
    ) -> Image:
        width, height = size or (round(region.width), round(region.height))
        source = Box.around(*self.box_in_picture(region).centre, *_extent(self._out, region))
        if self.degrees % 90 == 0 and self._scale == (1, 1):
            whole = Box(*map(round, source))
            pixels = read(whole, (height, width) if self.degrees % 180 else (width, height))
            return cv2.rotate(pixels, _UNDO[int(self.degrees)]) if self.degrees else pixels
        source, zoom = self._picture.snap(source), width / region.width
        columns, rows = (
            max(1, round(side * min(1.0, zoom * scale)))
            for side, scale in zip(source[2:], self._scale, strict=True)
        )
        # Three points fix the map. OpenCV counts from a pixel's centre, and boxes from its corner.
        corners = np.array([[0, 0], [1, 0], [0, 1]])
        places = self.points_in_picture(corners * region[2:] + region[:2]) - source[:2]
        matrix = cv2.getAffineTransform(
            (places * (columns / source.width, rows / source.height) - 0.5).astype(np.float32),
            (corners * (width, height) - 0.5).astype(np.float32),
        )
        border = cv2.BORDER_CONSTANT if self.degrees % 90 else cv2.BORDER_REPLICATE
        pixels = read(source, (columns, rows))
        return cv2.warpAffine(pixels, matrix, (width, height), borderMode=border)


def corrected(picture: Picture, roll: float = 0) -> Corrected | None:
    """None where the view would be the picture as it is, as it mostly would."""
    plain = not roll and picture.stretch == 1 and picture.levels == UNCHANGED
    return None if plain else Corrected(picture, roll)


def _extent(matrix: _Matrix, box: Box) -> tuple[float, float]:
    """The sides of the upright box around a mapped one."""
    a, b, c, d = map(abs, matrix)
    return a * box.width + b * box.height, c * box.width + d * box.height


def _mapped(matrix: _Matrix, box: Box, source: Picture, target: Picture) -> Box:
    """The box around the mapped ellipse in `box`: a face has no corners to grow its box."""
    (a, b, c, d), (x, y), (width, height) = matrix, box.centre, box[2:]
    x, y = x - source.width / 2, y - source.height / 2
    centre = a * x + b * y + target.width / 2, c * x + d * y + target.height / 2
    return Box.around(*centre, math.hypot(a * width, b * height), math.hypot(c * width, d * height))


def as_bgr(pixels: Image) -> Image:
    """From 8-bit BGR, BGRA or grey, as OpenCV has them. BGR is not copied unless it must be."""
    shape, kind = np.shape(pixels), getattr(pixels, "dtype", type(pixels).__name__)
    if kind != np.uint8 or len(shape) < 2 or shape[2:] not in _TO_BGR or not all(shape):
        raise InputError(
            "a picture is an array of uint8, height × width × 3 in BGR, or grey; "
            f"this is {kind} with the shape {shape}"
        )
    code, pixels = _TO_BGR[shape[2:]], np.ascontiguousarray(pixels)
    return pixels if code is None else cv2.cvtColor(pixels, code)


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
