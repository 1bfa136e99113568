"""KLT flow on a small patch around each face, so its cost is the same at any face or frame size.

The codec's motion vectors are no cheaper: exporting them adds more to decoding than flow costs.
"""

import cmath
import itertools
import math
from collections.abc import Sequence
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

    def retaken(self, luma: Image, centre: tuple[float, float]) -> "Patch":
        """At the same scale, around a point of another frame."""
        return Patch(*_sample(luma, centre, self.step), self.step, self.corners)


def seed(luma: Image, box: Box) -> Patch:
    """Pick Shi-Tomasi corners inside the face, away from the background at its edges."""
    step = max(round(box.size / FACE * PATCH), 1) / PATCH  # so that it spans whole pixels
    pixels, origin = _sample(luma, box.centre, step)
    corners = cv2.goodFeaturesToTrack(pixels[_INNER, _INNER], CORNERS, 0.02, 3)
    if corners is None:
        return Patch(pixels, origin, step, np.empty((0, 2), np.float32))
    return Patch(pixels, origin, step, corners.reshape(-1, 2) + np.float32(_INNER.start))


class Move(NamedTuple):
    """A patch, and its `box`, to be carried into a new frame."""

    patch: Patch
    box: Box
    expected: Box
    still: float = 0.0
    """If the face at `expected` differs from the patch by fewer grey levels than this on average,
    the prediction was right: flow is skipped, and that very box comes back."""


Carried = tuple[Patch, Box] | None
"""None if too few corners agree on the motion."""


def follow(luma: Image, moves: Sequence[Move]) -> list[Carried]:
    """Carry all of a frame's faces at once: their patches are stacked into one picture."""
    carried: list[Carried] = [None] * len(moves)
    changed: dict[int, Patch] = {}
    for index, (patch, _, expected, still) in enumerate(moves):
        if len(patch.corners) >= MIN_CORNERS:
            target = patch.retaken(luma, expected.centre)
            middles = target.pixels[_INNER, _INNER], patch.pixels[_INNER, _INNER]
            if cv2.norm(*middles, cv2.NORM_L1) < still * _INNER_PIXELS:
                # The old pixels stay the reference, so that slow motion adds up until it is seen.
                carried[index] = target._replace(pixels=patch.pixels), expected
            else:
                changed[index] = target
    if changed:
        flows = _flows([moves[index].patch for index in changed], list(changed.values()))
        for (index, target), corners in zip(changed.items(), flows, strict=True):
            carried[index] = _carry(moves[index], target, corners)
    return carried


class _Corner(NamedTuple):
    """For a dozen points, Python's own complex numbers are faster than arrays."""

    start: complex
    end: complex
    error: float


def _flows(sources: Sequence[Patch], targets: Sequence[Patch]) -> list[list[_Corner]]:
    """For each pair of patches, the corners that flow takes there and back again."""
    source, target = (np.concatenate([p.pixels for p in side]) for side in (sources, targets))
    rows = [row for row, patch in enumerate(sources) for _ in range(len(patch.corners))]
    offsets = np.array(rows, np.complex64) * (PATCH * 1j)
    starts = np.concatenate([patch.corners for patch in sources]).view(np.complex64).ravel()
    ends, found, errors = _flow(source, target, starts + offsets)
    back, returned, _ = _flow(target, source, ends)
    good = found & returned & (abs(back - offsets - starts) < ROUND_TRIP)
    corners = map(_Corner, starts.tolist(), (ends - offsets).tolist(), errors.tolist())
    flows: list[list[_Corner]] = [[] for _ in sources]
    for row, corner in itertools.compress(zip(rows, corners, strict=True), good.tolist()):
        flows[row].append(corner)
    return flows


def _carry(move: Move, target: Patch, corners: list[_Corner]) -> Carried:
    patch, box = move.patch, move.box
    if len(corners) < max(MIN_CORNERS, len(patch.corners) // 2):
        return None
    mismatch = sum([corner.error for corner in corners]) / len(corners)
    shifts = [end - start for start, end, _ in corners]
    usual = complex(median_low([s.real for s in shifts]), median_low([s.imag for s in shifts]))
    corners = [
        c for c, shift in zip(corners, shifts, strict=True) if abs(shift - usual) < CONSENSUS
    ]
    if len(corners) < MIN_CORNERS:
        return None
    starts, ends, _ = zip(*corners, strict=True)
    turn, offset = _fit(starts, ends)
    growth = min(max(abs(turn), 1 / MAX_GROWTH), MAX_GROWTH)
    centre = (complex(*box.centre) - complex(*patch.origin)) / patch.step
    centre = (turn * centre + offset) * patch.step + complex(*target.origin)
    moved = Box.around(centre.real, centre.imag, box.width * growth, box.height * growth)
    points = np.array(ends, np.complex64).view(np.float32).reshape(-1, 2)
    spin = math.degrees(cmath.phase(turn))
    return Patch(target.pixels, target.origin, patch.step, points, mismatch, spin), moved


def _fit(starts: Sequence[complex], ends: Sequence[complex]) -> tuple[complex, complex]:
    """The least-squares a and b of end = a·start + b: a turn and growth, and a shift."""
    start_mean, end_mean = sum(starts) / len(starts), sum(ends) / len(ends)
    spread = [start - start_mean for start in starts]
    product = sum(s.conjugate() * end for s, end in zip(spread, ends, strict=True))
    turn = product / max(sum(abs(s) ** 2 for s in spread), 1e-6)
    return turn, end_mean - turn * start_mean


def _flow(source: Image, target: Image, points: Floats) -> tuple[Floats, Floats, Floats]:
    """Where complex points go, whether each was found, and how much its surroundings changed."""
    pairs = points.view(np.float32).reshape(-1, 2)
    ends, found, errors = cv2.calcOpticalFlowPyrLK(
        source, target, pairs, None, None, None, _WINDOW, LEVELS, _STOP
    )
    return ends.view(np.complex64).ravel(), found.ravel(), errors.ravel()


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
