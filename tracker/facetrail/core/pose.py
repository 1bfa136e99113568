"""Head pose from five landmarks and their box. `scripts/fit_pose.py` fits the numbers."""

import cmath
import math
from collections.abc import Sequence
from typing import NamedTuple

from facetrail.core.faces import Detection

YAW_GAIN = 1.13  # degrees of yaw for each of `Proportions.turn`
# In distances from the eyes to the mouth: how far down a level head has the tip of its nose, how
# much less that is as the tip moves aside, and how far it stands out.
NOSE_LEVEL, NOSE_RISE, NOSE_DEPTH = 0.56, 0.6, 0.44


class HeadPose(NamedTuple):
    """In degrees, as seen from the camera. Yaw and pitch are those of the face stood upright."""

    yaw: float
    """Positive towards the picture's right. Beyond 60° it reads low."""
    pitch: float
    """Positive upwards. No truth has checked it, and a nod reads too small: use its changes."""
    roll: float
    """Positive clockwise, from -180 to 180."""


class Proportions(NamedTuple):
    """What changes in a face as it turns and nods, whatever its size and roll."""

    turn: float
    """Its features move off the middle of the box, and narrow: the angle that the two make."""
    nose: complex
    """From between the eyes, in distances to the mouth: rightwards real, downwards imaginary."""


def points_of(face: Detection) -> list[complex]:
    return [complex(x, y) for x, y in face.landmarks.tolist()]


def roll_of(points: Sequence[complex]) -> float:
    """By the lines of the eyes and the mouth, and by the midline, which a profile still has."""
    left, right, _nose, corner, other = points
    across = right - left + other - corner + (corner + other - left - right) / 1j
    return math.degrees(cmath.phase(across))


def nose_offset(face: Detection) -> float:
    """From the midline, in eye distances towards the picture's right. NaN if points coincide."""
    left, right, nose, corner, other = points_of(face)
    eyes = (left + right) / 2
    down = (corner + other) / 2 - eyes
    if not down or left == right:
        return math.nan
    return -((nose - eyes) / down).imag * abs(down) / abs(right - left)


def proportions_of(face: Detection) -> Proportions:
    left, right, nose, corner, other = points = points_of(face)
    eyes = (left + right) / 2
    unit = ((corner + other) / 2 - eyes) / 1j or 1e-9
    width = (abs(right - left) + abs(other - corner)) / 2 / abs(unit)
    offset = (sum(points) / 5 - complex(*face.box.centre)) / unit
    return Proportions(math.degrees(math.atan2(offset.real, width)), (nose - eyes) / unit)


def pose_of(face: Detection) -> HeadPose:
    """Of a face whose roll has been measured."""
    turn, nose = proportions_of(face)
    lift = NOSE_LEVEL - NOSE_RISE * nose.real**2 - nose.imag
    pitch = math.degrees(math.atan2(lift, NOSE_DEPTH))
    return HeadPose(min(max(YAW_GAIN * turn, -90.0), 90.0), pitch, math.remainder(face.roll, 360))
