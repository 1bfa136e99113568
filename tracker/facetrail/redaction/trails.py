"""Links every frame's detections, however faint, into the paths that faces took."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field

from facetrail.core.faces import Detection
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.detection.merging import SURE_SCORE
from facetrail.tracking import flow
from facetrail.tracking.association import assign

IDLE_SCORE = 0.4  # hands, ears and patterns often score this much, so only more counts
CONFIRMING_WEIGHT = 0.2  # of score above that: one detection of 0.6, or two of 0.5
MATCH_IOU = 0.3  # overlap at which a detection continues a trail
REACH, REACH_IOU = 2.5, 0.2  # a face that was lost is matched with both boxes this much larger
RESUMING_SCORE = 0.5  # a fainter detection resumes a lost trail only where it was lost
MAX_GAP = 2.0  # s for which a face may be missing and still be covered all along its way
CARRY = 1.0  # s that flow may carry a face which the detector has lost
SAME_LOOK = 0.7  # correlation from frame to frame, below which it may be another face
OVERLAP_IOU = 0.1  # from here on two faces may change places unnoticed


@dataclass(eq=False)
class Stretch:
    """Consecutive frames in which nothing suggests that a trail has changed faces."""

    joined: bool = False
    """It starts where the one before it ended, a frame earlier."""
    weight: float = 0.0
    """How much its detections say that it is a face."""
    times: "array[float]" = field(default_factory=lambda: array("d"))
    numbers: "array[float]" = field(default_factory=lambda: array("f"))
    """Four to a box: hours of video then take megabytes."""

    def add(self, time: float, box: Box) -> None:
        self.times.append(time)
        self.numbers.extend(box)

    def box(self, index: int) -> Box:
        start = index % len(self.times) * 4
        return Box(*self.numbers[start : start + 4])


@dataclass(eq=False)
class Trail:
    box: Box
    """Where it was last."""
    stretches: list[Stretch] = field(default_factory=list)
    weight: float = 0.0
    detection: Detection | None = None
    """The latest frame's, if there is one."""
    detected_at: float = 0.0
    patch: flow.Patch | None = None
    """None while the face is missing."""
    overlapping: bool = False

    @property
    def confirmed(self) -> bool:
        return self.weight >= CONFIRMING_WEIGHT


class Trails:
    def __init__(self) -> None:
        self._open: list[Trail] = []
        self._closed: list[Trail] = []

    def add(self, frame: Frame, faces: Sequence[Detection], *, cut: bool) -> list[Trail]:
        """Take in the next frame, and return the trails that were detected in it."""
        over = [t for t in self._open if cut or frame.time - t.stretches[-1].times[-1] > MAX_GAP]
        self._closed += [trail for trail in over if trail.confirmed]
        self._open = [trail for trail in self._open if trail not in over]
        for trail in self._open:
            trail.detection = None
        free = _match([trail for trail in self._open if trail.patch], faces, 1.0, MATCH_IOU)
        free = _match(self._lost(), free, 1.0, MATCH_IOU)
        faint = [face for face in free if face.score < RESUMING_SCORE]
        free = faint + _match(self._lost(), [f for f in free if f not in faint], REACH, REACH_IOU)
        self._open += [Trail(face.box, detection=face) for face in free]
        sure = [face for face in faces if face.score >= SURE_SCORE]
        for trail in self._open:
            if trail.detection:
                _see(trail, frame, trail.detection, sure)
            else:
                _carry(trail, frame)
        return [trail for trail in self._open if trail.detection]

    def confirmed(self) -> list[Trail]:
        return [*self._closed, *(trail for trail in self._open if trail.confirmed)]

    def _lost(self) -> list[Trail]:
        return [trail for trail in self._open if trail.confirmed and not trail.detection]


def _match(
    trails: Sequence[Trail], faces: Sequence[Detection], reach: float, min_iou: float
) -> list[Detection]:
    """Give detections to trails, and return those left over."""
    pairs = assign(
        [trail.box.grown(reach) for trail in trails],
        [face.box.grown(reach) for face in faces],
        min_iou,
    )
    for trail, face in pairs:
        trails[trail].detection = faces[face]
    used = {face for _, face in pairs}
    return [face for index, face in enumerate(faces) if index not in used]


def _see(trail: Trail, frame: Frame, face: Detection, sure: Sequence[Detection]) -> None:
    patch = flow.seed(frame.luma, face.box)
    overlapping = any(other is not face and other.box.iou(face.box) > OVERLAP_IOU for other in sure)
    joined = trail.patch is not None and trail.box.iou(face.box) >= MATCH_IOU
    unbroken = (
        trail.patch is not None
        and joined
        and overlapping == trail.overlapping
        and trail.patch.likeness(flow.seed(frame.luma, _resized(face.box, trail.box))) >= SAME_LOOK
    )
    if not unbroken:
        trail.stretches.append(Stretch(joined))
    trail.box, trail.patch, trail.overlapping = face.box, patch, overlapping
    trail.detected_at = frame.time
    weight = max(face.score - IDLE_SCORE, 0.0)
    trail.weight += weight
    trail.stretches[-1].weight += weight
    trail.stretches[-1].add(frame.time, face.box)


def _carry(trail: Trail, frame: Frame) -> None:
    patch, trail.patch = trail.patch, None
    if patch and trail.confirmed and frame.time - trail.detected_at <= CARRY:
        carried = flow.follow(patch, frame.luma, trail.box, trail.box, still=0.0)
        if carried:
            trail.patch, trail.box = carried
            trail.stretches[-1].add(frame.time, trail.box)


def _resized(box: Box, like: Box) -> Box:
    return Box.around(*box.centre, like.width, like.height)
