"""Turns a frame's result into what is drawn over it. A feed's thread calls this."""

import math
from collections import deque
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial

import numpy as np

from facetrail.core.geometry import Box
from facetrail.core.results import FaceState, FrameResult, TrackedFace
from facetrail.detection.detector import Detector
from facetrail.recognition.closeup import Closeup
from facetrail.tracking.landmarks import Anchor, LandmarkFilter, Whereabouts
from facetrail_models.arrays import Floats, Image

SLACK = 0.03  # face sizes that a drawn edge may stray from the tracked one; a detector's jitter
SETTLING = 0.4  # s in which a drawn box creeps most of the way onto the tracked one
TRAIL_LENGTH = 2.5  # s
TRAIL_STEP = 0.1  # s between a trail's points
SAME_SHOT = 0.6  # IoU of a face's boxes in two frames, below which it has jumped
HISTORY = 120  # frames in the inspection strip


class Effort(Enum):
    """The costliest thing that was done to a frame."""

    SEARCHED = auto()
    DETECTED = auto()
    FOLLOWED = auto()
    NOTHING = auto()


@dataclass(frozen=True, eq=False)
class Mark:
    face: TrackedFace
    box: Box
    """Steadied, in the frame's pixels."""
    trail: Floats
    """n × 2: where the chin has been, oldest first."""


@dataclass(frozen=True, eq=False)
class Shot:
    """All that a view needs to paint one frame."""

    result: FrameResult
    pixels: Image
    marks: tuple[Mark, ...]
    efforts: tuple[Effort, ...]
    """Of the latest frames, oldest first."""
    mirrored: bool
    """The pixels are mirrored. Boxes and points never are."""
    fresh: bool
    """False if this frame has been shown before, or was not decoded to be shown at once."""


class Overlay:
    """Remembers enough of earlier frames to steady boxes and leave trails."""

    def __init__(self) -> None:
        self.marks: tuple[Mark, ...] = ()
        self.efforts: deque[Effort] = deque(maxlen=HISTORY)
        self._trails: dict[int, deque[tuple[float, float, float]]] = {}
        self._time: float | None = None

    def add(self, result: FrameResult) -> None:
        time = result.frame.time
        elapsed = 0.0 if self._time is None else time - self._time
        if time != self._time:
            self.efforts.append(_effort(result))
        self._time = time
        drawn = {mark.face.id: mark.box for mark in self.marks}
        self._trails = {face.id: self._trails.get(face.id, deque()) for face in result.faces}
        marks = []
        for face in result.faces:
            box = steadied(drawn.get(face.id, face.box), face.box, elapsed)
            marks.append(Mark(face, box, self._extend_trail(face.id, box, time)))
        self.marks = tuple(marks)

    def _extend_trail(self, track: int, box: Box, time: float) -> Floats:
        trail, now = self._trails[track], (time, box.centre[0], box.bottom)
        if not trail or time - trail[-1][0] >= TRAIL_STEP:
            trail.append(now)
        while time - trail[0][0] > TRAIL_LENGTH:
            trail.popleft()
        return np.array([*trail, now])[:, 1:]


def steadied(drawn: Box, tracked: Box, elapsed: float) -> Box:
    """Each edge ignores jitter, but is pulled along as soon as it falls behind by more."""
    slack, kept = SLACK * tracked.size, math.exp(-elapsed / SETTLING)
    left, top, right, bottom = (
        goal + min(max((edge - goal) * kept, -slack), slack)
        for edge, goal in zip(_edges(drawn), _edges(tracked), strict=True)
    )
    return Box(left, top, right - left, bottom - top)


def _edges(box: Box) -> tuple[float, float, float, float]:
    return box.left, box.top, box.right, box.bottom


def _effort(result: FrameResult) -> Effort:
    if result.searched:
        return Effort.SEARCHED
    if any(face.state is FaceState.DETECTED for face in result.faces):
        return Effort.DETECTED
    return Effort.FOLLOWED if result.faces else Effort.NOTHING


class TimelineLandmarks:
    """Lets a timeline's faces find their landmarks in the frames that are shown, when asked."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._filters: dict[int, tuple[Box, LandmarkFilter]] = {}

    def added(self, result: FrameResult) -> FrameResult:
        before, self._filters, faces = self._filters, {}, []
        for face in result.faces:
            box, known = before.get(face.id, (face.box, LandmarkFilter()))
            known = known if box.iou(face.box) > SAME_SHOT else LandmarkFilter()
            self._filters[face.id] = face.box, known
            now = Whereabouts(face.box, Anchor.of(face.box), result.frame.time)
            locate = partial(known.locate, self._detector, now)
            faces.append(replace(face, details=Closeup(result.frame, locate)))
        return replace(result, faces=tuple(faces))
