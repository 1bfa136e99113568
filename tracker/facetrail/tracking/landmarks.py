"""A face's landmarks: measured in a close look, and carried by flow until the face has moved.

Nothing here runs until someone reads them. `benchmarks/landmarks.py` weighs the constants.
"""

import cmath
import math
from typing import NamedTuple, Self

import numpy as np

from facetrail.core.faces import Detection
from facetrail.core.geometry import Box
from facetrail.core.picture import Picture
from facetrail.core.pose import points_of, roll_of
from facetrail.detection.detector import LEGIBLE_SCORE, Detector
from facetrail.tracking.flow import Move, Patch
from facetrail_models.arrays import Floats

REACH = 0.06  # face sizes of motion that call for a new look, since the head may have turned
LEAST_WAIT, MOST_WAIT = 0.45, 2.0  # s between looks: at a face that moves fast, and at a still one
ROLL_WAIT = 1.5  # s for which flow alone carries the roll
# The shares by which a close look, the tracker's own coarse detection and a reading of the roll
# correct what flow has carried. More follows a turning head sooner, and jitters more.
LOOK_GAIN, DETECTION_GAIN, ROLL_GAIN = 0.75, 0.5, 0.7
STILL = 0.2  # of that gain, for a look at a face that has not moved
TREMOR = 0.04  # face sizes; a smaller step is eased into, and the more slowly the smaller it is
NEAR = 4  # degrees; the landmark network reads four fifths of a tilt, which is enough within this
UPRIGHT = 25  # degrees of tilt up to which the detector does best on the picture as it is
SLACK = 8  # degrees by which the detector's landmarks may be more level than the face

Points = list[complex]
"""The five landmarks, then the middle of their box. For so few, lists are faster than arrays."""


class Anchor(NamedTuple):
    """Axes that flow carries along with a face. Unlike its box, no detection moves them."""

    origin: complex
    unit: complex
    slip: complex = 0j
    """Where flow skips a frame, it puts its old patch on the predicted box. Its next step is then
    off by as much as that has moved the patch on the face."""
    corners: Floats | None = None
    """Those of the patch that has slipped. A detection brings new ones."""

    @classmethod
    def of(cls, box: Box) -> Self:
        return cls(complex(*box.centre), box.size)

    @property
    def roll(self) -> float:
        return math.degrees(cmath.phase(self.unit))

    def shape(self, points: Points) -> Points:
        return [(point - self.origin) / self.unit for point in points]

    def carried(self, move: Move, patch: Patch, box: Box) -> "Anchor":
        """Into the frame in which flow has made this patch and box of the move."""
        before, after = complex(*move.box.centre), complex(*box.centre)
        slip = self.slip if move.patch.corners is self.corners else 0j
        if box is move.expected:
            slip += complex(*patch.origin) - complex(*move.patch.origin) - (after - before)
            return Anchor(self.origin + after - before, self.unit, slip, patch.corners)
        turn = cmath.rect(box.size / move.box.size, math.radians(patch.spin))
        return Anchor((self.origin + slip - before) * turn + after, self.unit * turn)


class Whereabouts(NamedTuple):
    """What is known of a face in one picture without looking at it."""

    box: Box
    anchor: Anchor
    time: float = 0.0
    detection: Detection | None = None
    """In this very picture."""
    close_look: Detection | None = None
    """If one was taken anyway."""
    roll: float | None = None
    breaks: int = 0
    """Anchors are related only while it stays the same."""


class _Estimate(NamedTuple):
    looked: Whereabouts
    score: float
    shape: Points
    """On the anchor's axes."""
    roll: float
    """On those axes too."""
    rolled_at: float
    shown: Points


class LandmarkFilter:
    """For one face. Any thread may call, for any of its frames."""

    def __init__(self) -> None:
        self._known: _Estimate | None = None

    def locate(self, detector: Detector, now: Whereabouts, picture: Picture) -> Detection:
        """The face in this picture, with its exact roll."""
        known = self._known
        if now.detection and not now.detection.grain:
            known = _estimate(now, now.detection, roll_of(points_of(now.detection)))
        elif known and known.looked.breaks == now.breaks:
            known = _followed(known, detector, picture, now)
        else:
            known = _first(detector, picture, now)
        self._known, (*points, centre) = known, known.shown
        box = Box.around(centre.real, centre.imag, now.box.width, now.box.height)
        landmarks = np.array([(point.real, point.imag) for point in points])
        return Detection(box, known.score, landmarks, roll=(known.roll + now.anchor.roll) % 360)


def _first(detector: Detector, picture: Picture, now: Whereabouts) -> _Estimate:
    roll = now.roll
    if roll is None:
        roll = face.roll if (face := detector.examine(picture, now.box)) else 0.0
    rough = detector.rough_look(picture, now.box, roll := _rounded(roll, NEAR))
    if abs(misread := _misread(rough, roll)) > NEAR:
        rough = detector.rough_look(picture, now.box, roll := roll + misread)
    roll += _misread(rough, roll)
    face = now.close_look or _close_look(detector, picture, now.box, roll)
    return _estimate(now, face or now.detection or rough, roll)


def _estimate(now: Whereabouts, face: Detection, roll: float) -> _Estimate:
    points, anchor = _tilted(face, roll), now.anchor
    return _Estimate(now, face.score, anchor.shape(points), roll - anchor.roll, now.time, points)


def _followed(
    known: _Estimate, detector: Detector, picture: Picture, now: Whereabouts
) -> _Estimate:
    (origin, unit, *_), (looked, score, shape, roll, rolled_at, shown) = now.anchor, known
    points, roll = [origin + unit * point for point in shape], roll + now.anchor.roll
    shift = points[5] - looked.anchor.origin - looked.anchor.unit * shape[5]
    motion = (abs(shift) / now.box.size + abs(unit / looked.anchor.unit - 1) / 2) / REACH
    waited = abs(now.time - looked.time)
    # While a face keeps still, a coarse detection knows less than the last look did.
    face, gain = now.detection, DETECTION_GAIN * (moved := min(motion, 1) ** 4)
    if now.close_look or (waited >= LEAST_WAIT and motion + waited / MOST_WAIT >= 1):
        if abs(now.time - rolled_at) >= ROLL_WAIT:
            rough = detector.rough_look(picture, now.box, _rounded(roll, NEAR))
            roll, rolled_at = roll + ROLL_GAIN * _misread(rough, roll), now.time
        face = now.close_look or _close_look(detector, picture, now.box, roll) or face
        looked, score = now, face.score if face else 0.0
        gain = LOOK_GAIN * max(STILL, moved)
    if face:
        points = _between(points, _tilted(face, roll), gain)
        shape = now.anchor.shape(points)
    step = max([abs(new - old) for new, old in zip(points, shown, strict=True)])
    shown = _between(shown, points, min(step / now.box.size / TREMOR, 1) ** 3)
    return _Estimate(looked, score, shape, roll - now.anchor.roll, rolled_at, shown)


def _between(start: Points, end: Points, share: float) -> Points:
    return [old + share * (new - old) for old, new in zip(start, end, strict=True)]


def _rounded(roll: float, within: float) -> float:
    """To a quarter turn, if one is that near. The picture then needs no warping."""
    turn = round(roll / 90) * 90
    return turn if abs(roll - turn) <= within else roll


def _close_look(detector: Detector, picture: Picture, box: Box, roll: float) -> Detection | None:
    return detector.close_look(picture, box, _rounded(roll, UPRIGHT))


def _misread(face: Detection, roll: float) -> float:
    """Degrees from this roll to that of the landmarks. A poor view says nothing."""
    return math.remainder(roll_of(points_of(face)) - roll, 360) * (face.score >= LEGIBLE_SCORE)


def _tilted(face: Detection, roll: float) -> Points:
    """YuNet sees only a quarter of a face's tilt."""
    points = points_of(face)
    middle, lag = sum(points) / 5, math.remainder(roll - roll_of(points), 360)
    turn = cmath.rect(1, math.radians(lag - min(max(lag, -SLACK), SLACK)))
    return [*(middle + (p - middle) * turn for p in points), complex(*face.box.centre)]
