"""KLT flow on a small patch around one face, so its cost is the same at any face or frame size."""

from dataclasses import dataclass

import cv2
import numpy as np

from facetrail.geometry import Box
from facetrail_models.arrays import Floats, Image

PATCH, FACE = 56, 28  # px; the patch's side, and the face's size in it
CORNERS = 12  # enough for a consensus when a third of them are lost
MIN_CORNERS = 4
ROUND_TRIP = 0.7  # px of the patch; how far flow forwards and back again may miss its start
CONSENSUS = 0.8  # px of the patch; how far a corner may stray from the motion of the rest
MAX_GROWTH = 1.08  # per frame; more is a wrong fit

_INNER = slice((PATCH - FACE) // 2 + 2, (PATCH + FACE) // 2 - 2)
_WINDOW = (8, 8)
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.05)


@dataclass(frozen=True, eq=False)
class Patch:
    """A square of one frame's luma, and the corners in it."""

    pixels: Image
    origin: tuple[float, float]
    step: float
    """Picture pixels per patch pixel."""
    corners: Floats

    @property
    def points(self) -> Floats:
        """The corners in the picture's pixels."""
        return np.asarray(self.corners * self.step + self.origin)

    def likeness(self, other: "Patch") -> float:
        """The correlation of the two patches' middles, from -1 to 1."""
        middle = self.pixels[_INNER, _INNER]
        around = slice(_INNER.start - 2, _INNER.stop + 2)
        scores = cv2.matchTemplate(other.pixels[around, around], middle, cv2.TM_CCOEFF_NORMED)
        return float(scores.max())


def seed(luma: Image, box: Box) -> Patch:
    """Pick Shi-Tomasi corners inside the face, away from the background at its edges."""
    step = box.size / FACE
    pixels, origin = _sample(luma, box.centre, step)
    corners = cv2.goodFeaturesToTrack(pixels[_INNER, _INNER], CORNERS, 0.02, 3)
    if corners is None:
        return Patch(pixels, origin, step, np.empty((0, 2), np.float32))
    return Patch(pixels, origin, step, corners.reshape(-1, 2) + np.float32(_INNER.start))


def follow(patch: Patch, luma: Image, box: Box, expected: Box) -> tuple[Patch, Box] | None:
    """Carry the patch and its `box` into a new frame; None if too few corners agree on how."""
    before = patch.corners
    if len(before) < MIN_CORNERS:
        return None
    pixels, origin = _sample(luma, expected.centre, patch.step)
    after, found = _flow(patch.pixels, pixels, before, 2)
    back, returned = _flow(pixels, patch.pixels, after, 2)
    good = found & returned & (np.abs(back - before).max(axis=1) < ROUND_TRIP)
    needed = max(MIN_CORNERS, len(before) // 2)
    if np.count_nonzero(good) < needed:
        return None
    fit, agree = cv2.estimateAffinePartial2D(
        before[good], after[good], None, cv2.RANSAC, CONSENSUS, 20, 0.95, 0
    )
    if fit is None or np.count_nonzero(agree) < MIN_CORNERS:
        return None
    kept = agree.ravel().view(bool)
    before, after = before[good][kept], after[good][kept]
    # With points as complex numbers, after = a·before + b is a turn, a growth and a shift.
    old, new = before.view(np.complex64).ravel(), after.view(np.complex64).ravel()
    old_mean, new_mean = complex(old.sum()) / len(old), complex(new.sum()) / len(new)
    spread = old - old_mean
    a = complex(np.vdot(spread, new - new_mean)) / max(float(np.vdot(spread, spread).real), 1e-6)
    growth = min(max(abs(a), 1 / MAX_GROWTH), MAX_GROWTH)
    centre = (complex(*box.centre) - complex(*patch.origin)) / patch.step
    centre = (a * (centre - old_mean) + new_mean) * patch.step + complex(*origin)
    moved = Box.around(centre.real, centre.imag, box.width * growth, box.height * growth)
    return Patch(pixels, origin, patch.step, after), moved


def _flow(source: Image, target: Image, points: Floats, levels: int) -> tuple[Floats, Floats]:
    moved, status, _ = cv2.calcOpticalFlowPyrLK(
        source, target, points, points.copy(), None, None, _WINDOW, levels, _STOP
    )
    return moved, status.ravel().view(bool)


def _sample(
    luma: Image, centre: tuple[float, float], step: float
) -> tuple[Image, tuple[float, float]]:
    """The patch around a centre, and where its first pixel lies in the picture."""
    x, y = (value - step * (PATCH - 1) / 2 for value in centre)
    fine = 2 if step > 2 else 1  # a large face is sampled finer and averaged, against aliasing
    shift = step * (fine - 1) / (2 * fine)
    matrix = np.array([[step / fine, 0, x - shift], [0, step / fine, y - shift]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    pixels = cv2.warpAffine(luma, matrix, (PATCH * fine,) * 2, None, flags, cv2.BORDER_REPLICATE)
    return (cv2.resize(pixels, (PATCH, PATCH)) if fine > 1 else pixels), (x, y)
