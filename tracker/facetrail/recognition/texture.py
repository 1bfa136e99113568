"""The HOG and LBP half of the fusion: histograms of a face, projected to a short vector."""

import functools
import zlib
from pathlib import Path

import cv2
import numpy as np

from facetrail.recognition.illumination import tan_triggs
from facetrail_models.arrays import Floats, Image

LBP_BINS = 59
"""The 58 patterns with at most two changes around the circle, and one bin for all others."""

_NEIGHBOURS = ((-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1))
_UNIFORM = np.array(
    [(code ^ (code >> 1 | (code & 1) << 7)).bit_count() <= 2 for code in range(256)]
)
_BIN_OF_CODE = np.where(_UNIFORM, np.cumsum(_UNIFORM) - 1, LBP_BINS - 1).astype(np.uint8)

PROJECTION_FILE = Path(__file__).parent / "data" / "texture.npz"
TEXTURE_DIMENSIONS = 256  # fewer lose several points in hard light; more cost time and memory
FINEST = 0.7  # px; Tan-Triggs' inner blur, less than its usual 1 since the face is small
LBP_GRID = 6
LBP_RADIUS = 2  # px; at 1, the patterns are mostly noise
LBP_GAIN = 1.2  # makes its histograms vary about as much as HOG's

_LOGARITHM = (np.log1p(np.arange(256) / 4) / np.log1p(255 / 4) * 255).astype(np.uint8)


def hog(grey: Image, cell: int = 8, bins: int = 9, *, signed: bool = True) -> Floats:
    """Blocks of 2 × 2 cells, one cell apart. Signed bins span 0–360°, others 0–180°.

    As Dalal and Triggs advise, gradients are taken of the square root of the grey levels.

    >>> face = np.zeros((64, 64), np.uint8)
    >>> len(hog(face, cell=4)), len(hog(face, cell=8))
    (8100, 1764)
    """
    return np.ravel(_hog_descriptor(grey.shape, cell, bins, signed).compute(grey))


def lbp(grey: Image, grid: int = 1, radius: int = 1) -> Floats:
    """A 59-bin histogram, summing to 1, for each of `grid` × `grid` regions, row by row.

    Each pixel is compared with the eight on a square `radius` pixels around it.
    """
    height, width = grey.shape[0] - 2 * radius, grey.shape[1] - 2 * radius
    centre = grey[radius:-radius, radius:-radius]
    codes = np.zeros((height, width), np.uint8)
    for down, right in _NEIGHBOURS:
        top, left = radius * (1 + down), radius * (1 + right)
        codes += codes
        codes += (grey[top : top + height, left : left + width] >= centre).view(np.uint8)
    offsets, shares = _regions(height, width, grid)
    slots = offsets + cv2.LUT(codes, _BIN_OF_CODE)
    counts = np.bincount(slots.ravel(), minlength=len(shares))
    return np.multiply(counts, shares, dtype=np.float32)


@functools.lru_cache(maxsize=8)
def _hog_descriptor(
    shape: tuple[int, int], cell: int, bins: int, signed: bool
) -> cv2.HOGDescriptor:
    block, step = (2 * cell, 2 * cell), (cell, cell)
    return cv2.HOGDescriptor(
        shape[::-1], block, step, step, bins, _gammaCorrection=True, _signedGradient=signed
    )


@functools.lru_cache(maxsize=8)
def _regions(height: int, width: int, grid: int) -> tuple[Floats, Floats]:
    """Each pixel's first histogram slot, and what one pixel counts for in each slot."""
    rows, columns = np.indices((height, width))
    region = rows * grid // height * grid + columns * grid // width
    shares = np.repeat(1 / np.bincount(region.ravel()), LBP_BINS).astype(np.float32)
    return region * LBP_BINS, shares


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
