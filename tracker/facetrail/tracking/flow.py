"""KLT flow on a small patch around one face, so its cost is the same at any face or frame size."""

import cmath
import math
from statistics import median_low
from typing import NamedTuple

import cv2
import numpy as np

from facetrail.core.geometry import Box
from facetrail.core.picture import resize
from facetrail_models.arrays import Floats, Image

PATCH, FACE = 56, 28  # px; the patch's side, and the face's size in it
CORNERS = 12  # enough for a consensus when a third of them are lost
MIN_CORNERS = 4
ROUND_TRIP = 0.7  # px of the patch; how far flow forwards and back again may miss its start
CONSENSUS = 1.2  # px of the patch; how far a corner may stray from the motion of the rest
LEVELS = 2  # halvings of the patch; flow then reaches a third of a face beyond the prediction
MAX_GROWTH = 1.08  # per frame; more is a wrong fit

_INNER = slice((PATCH - FACE) // 2 + 2, (PATCH + FACE) // 2 - 2)
_INNER_PIXELS = (FACE - 4) ** 2
_WINDOW = (8, 8)
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.05)


class Patch(NamedTuple):
    """A square of one frame's luma, and the corners in it."""

    pixels: Image
    origin: tuple[float, float]
    step: float
    """Picture pixels per patch pixel."""
    corners: Floats
    mismatch: float = 0.0
    """Mean grey levels by which the corners' surroundings changed since the frame before."""
    spin: float = 0.0
    """Degrees by which the corners turned clockwise since then."""

    @property
    def points(self) -> Floats:
        """The corners in the picture's pixels."""
        return np.asarray(self.corners * self.step + self.origin)

    def likeness(self, other: "Patch", reach: int = 2) -> float:
        """The correlation of the two patches' middles, from -1 to 1, at the best shift."""
        middle = self.pixels[_INNER, _INNER]
        around = slice(_INNER.start - reach, _INNER.stop + reach)
        scores = cv2.matchTemplate(other.pixels[around, around], middle, cv2.TM_CCOEFF_NORMED)
        return float(scores.max())


def seed(luma: Image, box: Box) -> Patch:
    """Pick Shi-Tomasi corners inside the face, away from the background at its edges."""
    step = max(round(box.size / FACE * PATCH), 1) / PATCH  # so that it spans whole pixels
    pixels, origin = _sample(luma, box.centre, step)
    corners = cv2.goodFeaturesToTrack(pixels[_INNER, _INNER], CORNERS, 0.02, 3)
    if corners is None:
        return Patch(pixels, origin, step, np.empty((0, 2), np.float32))
    return Patch(pixels, origin, step, corners.reshape(-1, 2) + np.float32(_INNER.start))


def follow(
    patch: Patch, luma: Image, box: Box, expected: Box, still: float
) -> tuple[Patch, Box] | None:
    """Carry the patch and its `box` into a new frame; None if too few corners agree on how.

    If the face at `expected` differs from the patch by less than `still` grey levels on average,
    the prediction was right: flow is skipped, and that very box comes back.
    """
    before = patch.corners
    if len(before) < MIN_CORNERS:
        return None
    pixels, origin = _sample(luma, expected.centre, patch.step)
    if (
        cv2.norm(pixels[_INNER, _INNER], patch.pixels[_INNER, _INNER], cv2.NORM_L1)
        < still * _INNER_PIXELS
    ):
        # The old pixels stay the reference, so that slow motion adds up until it is measured.
        return Patch(patch.pixels, origin, patch.step, before), expected
    after, found, errors = _flow(patch.pixels, pixels, before)
    back, returned, _ = _flow(pixels, patch.pixels, after)
    # For a dozen points, Python's own complex numbers are faster than arrays.
    starts, ends, returns = (p.view(np.complex64).ravel().tolist() for p in (before, after, back))
    good = [
        index
        for index, tracked in enumerate((found & returned).ravel().tolist())
        if tracked and abs(returns[index] - starts[index]) < ROUND_TRIP
    ]
    if len(good) < max(MIN_CORNERS, len(starts) // 2):
        return None
    mismatch = sum(map(errors.item, good)) / len(good)
    shifts = [ends[index] - starts[index] for index in good]
    usual = complex(median_low([s.real for s in shifts]), median_low([s.imag for s in shifts]))
    good = [i for i, shift in zip(good, shifts, strict=True) if abs(shift - usual) < CONSENSUS]
    if len(good) < MIN_CORNERS:
        return None
    turn, offset = _fit([starts[index] for index in good], [ends[index] for index in good])
    growth = min(max(abs(turn), 1 / MAX_GROWTH), MAX_GROWTH)
    centre = (complex(*box.centre) - complex(*patch.origin)) / patch.step
    centre = (turn * centre + offset) * patch.step + complex(*origin)
    moved = Box.around(centre.real, centre.imag, box.width * growth, box.height * growth)
    spin = math.degrees(cmath.phase(turn))
    return Patch(pixels, origin, patch.step, after[good], mismatch, spin), moved


def _fit(starts: list[complex], ends: list[complex]) -> tuple[complex, complex]:
    """The least-squares a and b of end = a·start + b: a turn and growth, and a shift."""
    start_mean, end_mean = sum(starts) / len(starts), sum(ends) / len(ends)
    spread = [start - start_mean for start in starts]
    product = sum(s.conjugate() * end for s, end in zip(spread, ends, strict=True))
    turn = product / max(sum(abs(s) ** 2 for s in spread), 1e-6)
    return turn, end_mean - turn * start_mean


def _flow(source: Image, target: Image, points: Floats) -> tuple[Floats, Floats, Floats]:
    return cv2.calcOpticalFlowPyrLK(
        source, target, points, None, None, None, _WINDOW, LEVELS, _STOP
    )


def _sample(
    luma: Image, centre: tuple[float, float], step: float
) -> tuple[Image, tuple[float, float]]:
    """The patch around a centre, and where its first pixel lies in the picture."""
    side = round(step * PATCH)
    left, top = round(centre[0] - side / 2), round(centre[1] - side / 2)
    rows, columns = luma.shape
    if 0 <= left <= columns - side and 0 <= top <= rows - side:
        pixels = resize(luma[top : top + side, left : left + side], (PATCH, PATCH)).copy()
    else:
        matrix = np.array([[step, 0, left + (step - 1) / 2], [0, step, top + (step - 1) / 2]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        pixels = cv2.warpAffine(luma, matrix, (PATCH, PATCH), None, flags, cv2.BORDER_REPLICATE)
    return pixels, (left + step / 2, top + step / 2)
