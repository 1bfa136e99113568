"""The parts of a camera's picture in which faces count."""

from collections.abc import Sequence

import cv2
import numpy as np

from facetrail.core.geometry import Box
from facetrail.core.picture import Picture

Polygon = tuple[tuple[float, float], ...]
"""Corners, as shares of the picture's width and height."""


class Zones:
    """A face counts if its centre is in a watched zone, or there is none, and in no ignored one."""

    def __init__(self, watch: Sequence[Polygon], ignore: Sequence[Polygon]) -> None:
        self._watch = [np.array(zone, np.float32) for zone in watch]
        self._ignore = [np.array(zone, np.float32) for zone in ignore]

    def __call__(self, box: Box, picture: Picture) -> bool:
        x, y = box.centre
        return self.count(x / picture.width, y / picture.height)

    def count(self, x: float, y: float) -> bool:
        """For a centre in shares of the picture."""
        point = min(max(x, 0.0), 1.0), min(max(y, 0.0), 1.0)
        watched, ignored = (
            any(cv2.pointPolygonTest(zone, point, False) >= 0 for zone in zones)
            for zones in (self._watch, self._ignore)
        )
        return (watched or not self._watch) and not ignored
