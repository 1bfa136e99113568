"""Checks a window with a tiny CNN, and finds the face's box and five landmarks in it.

Viola-Jones gives only a square. The network has learnt YuNet's box and landmarks, so the rest of
the pipeline treats both detectors alike.
"""

import functools
import math
from pathlib import Path

import cv2
import numpy as np

from facetrail.core.faces import Detection
from facetrail.core.geometry import Box
from facetrail.core.picture import Picture
from facetrail_models.arrays import Floats, Image
from facetrail_models.runtime import Network
from facetrail_models.sets import WEIGHTS

SIDE = 48  # px of the network's input
CONTEXT = 1.4  # window sides that it sees; room for a face that is a fifth of a window away
TOP_SCORE = 0.92  # what YuNet gives a clear face
WINDOW_SCALE = 1.045  # the cascade's usual window, in sizes of YuNet's box
WINDOW_RISE = 0.025  # how far its centre lies above that of the box, in the same unit

USUAL_LANDMARKS = np.array([[-0.19, -0.11], [0.19, -0.11], [0, 0.1], [-0.16, 0.27], [0.16, 0.27]])
"""In window sides from its centre. The network gives the difference from these."""


def window_of(box: Box) -> Box:
    """The window in which to look for a face that is expected in this box."""
    (x, y), side = box.centre, box.size * WINDOW_SCALE
    return Box.around(x, y - WINDOW_RISE * box.size, side, side)


class LandmarkFinder:
    """Any thread may call it."""

    def __init__(self, path: Path = WEIGHTS / "landmarks.onnx") -> None:
        self._network = _load(path)

    def refine(self, picture: Picture, window: Box) -> Detection:
        """The face in a square window, which may overhang the picture. No face scores near 0.

        The face may be a fifth of the window off its centre, a quarter off its size, and tilted
        by 30°. After so large a step, a second call on `window_of` the result is more exact.
        """
        values = self._network(_patch(picture, window.grown(CONTEXT))[None, None])
        logit, right, down, log_width, log_height = values[0, :5].tolist()
        (x, y), side = window.centre, window.size
        width, height = side * math.exp(log_width), side * math.exp(log_height)
        return Detection(
            Box.around(x + right * side, y + down * side, width, height),
            _score(logit),
            (USUAL_LANDMARKS + values[0, 5:].reshape(5, 2)) * side + (x, y),
        )


def resample(grey: Image, matrix: Floats) -> Image:
    """The network's input, by a 2 × 3 map in which a pixel's corner, not its centre, is whole."""
    (a, b, x), (c, d, y) = matrix.tolist()
    centred = np.array([[a, b, x + (a + b - 1) / 2], [c, d, y + (c + d - 1) / 2]])
    return cv2.warpAffine(grey, centred, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)


def _score(logit: float) -> float:
    """On YuNet's scale, where the top is graded too: a pet has a logit of 3, a clear face of 7."""
    return min(TOP_SCORE * (1 + math.tanh(logit / 2)) / 2, 0.83 + 0.01 * max(logit, 0))


def _patch(picture: Picture, region: Box) -> Image:
    inside, zoom = picture.snap(region), SIDE / max(region.size, 1.0)
    shrink = min(1.0, 1.4 * zoom)  # resampling from much more than this would alias
    size = max(1, round(inside.width * shrink)), max(1, round(inside.height * shrink))
    matrix = [
        [inside.width / size[0], 0, inside.left - region.left],
        [0, inside.height / size[1], inside.top - region.top],
    ]
    return resample(picture.grey(inside, size), zoom * np.array(matrix))


@functools.cache
def _load(path: Path) -> Network:
    return Network(path, (1, 1, SIDE, SIDE), light=True)
