"""The colours around a face, by which a dissolve shows."""

import numpy as np

from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.redaction.covers import CELLS
from facetrail_models.arrays import Floats, Image


def colours_around(frame: Frame, face: Box) -> Image:
    """The mean colours of a grid from above the head to the chest."""
    (x, y), side, fine = face.centre, face.height, 6
    region = frame.snap(Box(x - side, y - 0.9 * side, 2 * side, 2.9 * side))
    pixels = frame.bgr(region, (CELLS * fine, CELLS * fine))
    return np.asarray(pixels.reshape(CELLS, fine, CELLS, fine, 3).mean(axis=(1, 3)), np.uint8)


def colour_difference(colours: Floats, others: Floats) -> float:
    """The mean difference in ln of two grids of `colours_around`."""
    return float(abs(np.log((colours + 16) / (others + 16))).mean())  # darker levels are noise
