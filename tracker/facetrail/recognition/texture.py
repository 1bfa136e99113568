"""HOG and LBP after Tan-Triggs normalisation, projected to a short vector."""

import zlib
from pathlib import Path

import numpy as np

from facetrail.recognition.features import hog, lbp
from facetrail.recognition.illumination import tan_triggs
from facetrail_models.arrays import Floats, Image

PROJECTION_FILE = Path(__file__).parent / "data" / "texture.npz"
TEXTURE_DIMENSIONS = 128
LBP_GRID = 7
LBP_RADIUS = 2  # px; at 1, the patterns are mostly noise


def histograms(grey: Image) -> Floats:
    """HOG and gridded LBP of an inner face, end to end."""
    even = tan_triggs(grey)
    return np.concatenate([np.sqrt(hog(even)) / 2, np.sqrt(lbp(even, LBP_GRID, LBP_RADIUS))])


class Projection:
    """Keeps what tells people apart in the histograms. `scripts/fit_texture.py` learns it."""

    def __init__(self) -> None:
        with np.load(PROJECTION_FILE) as file:
            self._matrix = file["steps"] * file["step_sizes"]
            self._offset = self._matrix @ file["mean"]
            self.tag = zlib.crc32(file["mean"], zlib.crc32(file["step_sizes"]))

    def __call__(self, values: Floats) -> Floats:
        return np.asarray(self._matrix @ values - self._offset)
