"""The HOG and LBP half of the fusion: histograms of a face, projected to a short vector."""

import functools
import zlib
from pathlib import Path

import cv2
import numpy as np

from facetrail.recognition.features import hog, lbp
from facetrail.recognition.illumination import tan_triggs
from facetrail_models.arrays import Floats, Image

PROJECTION_FILE = Path(__file__).parent / "data" / "texture.npz"
TEXTURE_DIMENSIONS = 256  # fewer lose several points in hard light; more cost time and memory
FINEST = 0.7  # px; Tan-Triggs' inner blur, less than its usual 1 since the face is small
LBP_GRID = 6
LBP_RADIUS = 2  # px; at 1, the patterns are mostly noise
LBP_GAIN = 1.2  # makes its histograms vary about as much as HOG's

_LOGARITHM = (np.log1p(np.arange(256) / 4) / np.log1p(255 / 4) * 255).astype(np.uint8)


def histograms(grey: Image) -> Floats:
    """Of an inner face: HOG with its shading, which shows its shape, then HOG and LBP without."""
    even = tan_triggs(grey, FINEST)
    patterns = lbp(even, LBP_GRID, LBP_RADIUS) * LBP_GAIN**2
    # Square roots turn the distance between histograms into Hellinger's.
    counts: Floats = np.concatenate([hog(cv2.LUT(grey, _LOGARITHM)), hog(even), patterns])
    return np.sqrt(counts, out=counts)


class Projection:
    """Keeps what tells people apart in the histograms. `scripts/fit_texture.py` learns it."""

    def __init__(self) -> None:
        with np.load(PROJECTION_FILE) as file:
            self._matrix = file["steps"] * file["step_sizes"]
            self._offset = file["offset"]
        self.tag = zlib.crc32(self._offset)

    def __call__(self, values: Floats) -> Floats:
        return np.asarray(self._matrix @ values - self._offset)


@functools.cache
def projection() -> Projection:
    return Projection()
