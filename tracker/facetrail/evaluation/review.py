"""Gathers what a report shows of a replay: each person's timeline, and the mistakes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum

import cv2

from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.evaluation.naming import FaceOutcome
from facetrail.evaluation.scorer import Finding
from facetrail_models.arrays import Image

PICTURE_SIDE, PORTRAIT_SIDE = 180, 64  # px
PICTURE_SPAN, PORTRAIT_SPAN = 2.4, 1.3  # face sizes; a mistake needs its surroundings
SAME_MISTAKE = 0.5  # s; a mistake that returns this soon is still the same one
NAME_GRACE = 1.0  # s; a shorter wait for a name is the recogniser at work, and not listed
TRUTH_BGR, FOUND_BGR = (255, 255, 255), (0, 159, 255)


class MistakeKind(Enum):
    """The kinds of mistake, worst first."""

    WRONG_NAME = "Wrong name"
    SWITCH = "Id switch"
    MISSED_NAME = "No name"
    MISSED_FACE = "Missed face"
    FALSE_BOX = "False box"


@dataclass(eq=False)
class Mistake:
    """One kind of mistake on one face, for as long as it lasts."""

    kind: MistakeKind
    finding: Finding
    start: float
    end: float
    frames: int = 0
    pictured_frame: int = 0
    picture: Image | None = None


@dataclass
class Span:
    outcome: FaceOutcome
    start: float
    end: float


@dataclass
class TruthTimeline:
    spans: list[Span] = field(default_factory=list)
    switches: list[float] = field(default_factory=list)
    last_frame: int = 0
    portrait: Image | None = None
    portrait_merit: float = 0.0


class MistakeLog:
    """Give it each frame's findings. It keeps pictures of only the `limit` worst mistakes."""

    def __init__(self, limit: int) -> None:
        self.timelines: defaultdict[int, TruthTimeline] = defaultdict(TruthTimeline)
        """By the truth's id."""
        self.duration = 0.0
        self.counts = dict.fromkeys(MistakeKind, 0)
        """Of all mistakes, pictured or not. Complete after `finish`."""
        self.mistakes: list[Mistake] = []
        self._limit = limit
        self._open: dict[tuple[MistakeKind, int, str | None], Mistake] = {}

    def add(self, frame: Frame, findings: Sequence[Finding]) -> None:
        self.duration = frame.time + frame.duration
        for key in [k for k, one in self._open.items() if frame.time - one.end > SAME_MISTAKE]:
            self._close(self._open.pop(key))
        for finding in findings:
            subject = finding.truth or finding.face
            assert subject
            if finding.truth:
                self._extend(self.timelines[subject.id], frame, finding, subject.box)
            if finding.switched_from is not None:
                switch = Mistake(MistakeKind.SWITCH, finding, frame.time, frame.time)
                self._continue(switch, frame, finding)
                self._close(switch)
            if kind := MistakeKind.__members__.get(finding.outcome.name):
                key = kind, subject.id, finding.face.name if finding.face else None
                fresh = Mistake(kind, finding, frame.time, frame.time)
                self._continue(self._open.setdefault(key, fresh), frame, finding)

    def finish(self) -> None:
        while self._open:
            self._close(self._open.popitem()[1])
        kinds = list(MistakeKind)
        self.mistakes.sort(key=lambda mistake: (kinds.index(mistake.kind), mistake.start))

    def _extend(self, timeline: TruthTimeline, frame: Frame, finding: Finding, box: Box) -> None:
        last = timeline.spans[-1] if timeline.spans else None
        if last and last.outcome == finding.outcome and timeline.last_frame == frame.number - 1:
            last.end = self.duration
        else:
            timeline.spans.append(Span(finding.outcome, frame.time, self.duration))
        timeline.last_frame = frame.number
        if finding.switched_from is not None:
            timeline.switches.append(frame.time)
        # A face that was found, and is clear of the picture's edge, is most likely in plain view.
        head = box.grown(PORTRAIT_SPAN)
        inside = head.intersection(frame.bounds).area / head.area
        merit = box.size * inside**4 * (1 if finding.face else 0.5)
        if timeline.portrait is None or merit > 1.2 * timeline.portrait_merit:
            region = frame.square_around(box, PORTRAIT_SPAN)
            timeline.portrait = frame.bgr(region, (PORTRAIT_SIDE, PORTRAIT_SIDE))
            timeline.portrait_merit = merit

    def _continue(self, mistake: Mistake, frame: Frame, finding: Finding) -> None:
        mistake.frames += 1
        mistake.end = self.duration
        if mistake.frames.bit_count() == 1:  # at each doubling, so it ends up from the thick of it
            mistake.finding, mistake.pictured_frame = finding, frame.number
            mistake.picture = _picture(frame, finding)

    def _close(self, mistake: Mistake) -> None:
        if mistake.kind is MistakeKind.MISSED_NAME and mistake.end - mistake.start < NAME_GRACE:
            return
        self.counts[mistake.kind] += 1
        self.mistakes.append(mistake)
        if len(self.mistakes) > self._limit:
            self.mistakes.remove(min(self.mistakes, key=_gravity))


def _gravity(mistake: Mistake) -> tuple[bool, bool, int]:
    kind = mistake.kind
    return kind is MistakeKind.WRONG_NAME, kind is MistakeKind.SWITCH, mistake.frames


def _picture(frame: Frame, finding: Finding) -> Image:
    marks = [(finding.truth, TRUTH_BGR), (finding.face, FOUND_BGR)]
    boxes = [(mark.box, colour) for mark, colour in marks if mark]
    region = frame.square_around(boxes[0][0], PICTURE_SPAN)
    picture = frame.bgr(region, (PICTURE_SIDE, PICTURE_SIDE))
    x, y = PICTURE_SIDE / region.width, PICTURE_SIDE / region.height
    for box, colour in boxes:
        corner = (box.left - region.left) * x, (box.top - region.top) * y
        outline = [round(value) for value in (*corner, box.width * x, box.height * y)]
        cv2.rectangle(picture, outline, (0, 0, 0), 3)
        cv2.rectangle(picture, outline, colour, 2)
    return picture
