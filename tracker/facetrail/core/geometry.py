"""Boxes, in pixels of the picture as a player or viewer shows it."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from facetrail_models.arrays import Floats


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float

    @classmethod
    def around(cls, x: float, y: float, width: float, height: float) -> Self:
        """The box with this centre and size."""
        return cls(x - width / 2, y - height / 2, width, height)

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    @property
    def centre(self) -> tuple[float, float]:
        return self.left + self.width / 2, self.top + self.height / 2

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def size(self) -> float:
        """The side of a square of the same area: what "a face of 40 px" means."""
        return float(self.area**0.5)

    def grown(self, factor: float) -> "Box":
        return Box.around(*self.centre, self.width * factor, self.height * factor)

    def intersection(self, other: "Box") -> "Box":
        """The shared part, which has no area if there is none."""
        left, top = max(self.left, other.left), max(self.top, other.top)
        right, bottom = min(self.right, other.right), min(self.bottom, other.bottom)
        return Box(left, top, max(0.0, right - left), max(0.0, bottom - top))

    def shared(self, other: "Box") -> float:
        """The area of the intersection, without making one: it is asked for many times a frame."""
        (x, y, width, height), (other_x, other_y, other_width, other_height) = self, other
        across = min(x + width, other_x + other_width) - max(x, other_x)
        if across <= 0:
            return 0.0
        return across * max(0.0, min(y + height, other_y + other_height) - max(y, other_y))

    def union(self, other: "Box") -> "Box":
        """The smallest box that holds both."""
        left, top = min(self.left, other.left), min(self.top, other.top)
        right, bottom = max(self.right, other.right), max(self.bottom, other.bottom)
        return Box(left, top, right - left, bottom - top)

    def iou(self, other: "Box") -> float:
        """Intersection over union."""
        shared = self.shared(other)
        return shared / (self.area + other.area - shared) if shared else 0.0

    def contains(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom

    def holds(self, other: "Box") -> bool:
        return self.contains(other.left, other.top) and self.contains(other.right, other.bottom)

    def rounded(self) -> list[float]:
        """As written to files: to a tenth of a pixel."""
        return [round(float(value), 1) for value in self]


def iou_matrix(rows: Sequence[Box] | Floats, columns: Sequence[Box] | Floats) -> Floats:
    """Intersection over union of every pair."""
    a = np.asarray(rows, np.float64).reshape(-1, 1, 4)
    b = np.asarray(columns, np.float64).reshape(1, -1, 4)
    near = np.maximum(a[..., :2], b[..., :2])
    far = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:])
    sides = np.maximum(far - near, 0)
    shared = sides[..., 0] * sides[..., 1]
    union = a[..., 2] * a[..., 3] + b[..., 2] * b[..., 3] - shared
    return np.asarray(shared / np.maximum(union, 1e-12))
