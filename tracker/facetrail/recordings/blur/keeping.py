"""Decides where a face is so surely a kept person's that it may stay visible."""

import bisect
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from facetrail.detection.base import Detector
from facetrail.faces import FaceView
from facetrail.recognition.evidence import Evidence
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.quality import MIN_QUALITY, promise
from facetrail.recordings.blur.trails import Stretch, Trail
from facetrail.video.frame import Frame

SURE_RATE = 1e-4  # the false-name rate for keeping a face: a tenth of the usual one
AGREEING_CHANCE = 0.05  # a single look backs a name if strangers match this rarely
LOOK_INTERVAL = 0.2  # s
LOOK_REACH = 1.0  # s; a frame further than this from any look is covered


class Look(NamedTuple):
    time: float
    resembles: str | None


@dataclass
class Looks:
    """Of one stretch."""

    taken: list[Look] = field(default_factory=list)
    sure: set[str] = field(default_factory=set)
    """The kept names that its views together have earned."""


class Keeper:
    """`identifier` must be set to `SURE_RATE`."""

    def __init__(self, identifier: Identifier, detector: Detector, names: Collection[str]) -> None:
        self._identifier, self._detector, self._names = identifier, detector, names
        self._looks: dict[Stretch, Looks] = {}
        self._evidence: dict[Stretch, Evidence] = {}

    def look(self, frame: Frame, trails: Sequence[Trail]) -> None:
        """Call with the trails that were detected in each frame."""
        self._evidence = {
            stretch: evidence
            for stretch, evidence in self._evidence.items()
            if frame.time - stretch.times[-1] < LOOK_REACH
        }
        for trail in trails:
            stretch = trail.stretches[-1]
            looks = self._looks.get(stretch)
            if frame.damaged or (looks and frame.time - looks.taken[-1].time < LOOK_INTERVAL):
                continue
            usable = trail.detection and promise(trail.detection) >= MIN_QUALITY
            if usable and (face := self._detector.examine(frame, trail.box)):
                self._take(stretch, FaceView.of(frame, face), frame.time)

    def is_kept(self, stretch: Stretch, time: float) -> bool:
        """The stretch has a sure name, and the looks just before and after this time agree."""
        looks = self._looks.get(stretch)
        if not looks:
            return False
        after = bisect.bisect_left(looks.taken, time, key=lambda look: look.time)
        around = looks.taken[max(after - 1, 0) : after + 1]
        near = any(abs(look.time - time) <= LOOK_REACH for look in around)
        return near and all(look.resembles in looks.sure for look in around)

    def recognised(self) -> set[str]:
        return {name for looks in self._looks.values() for name in looks.sure}

    def _take(self, stretch: Stretch, view: FaceView, time: float) -> None:
        description = self._identifier.describe(view)
        alone = self._identifier.identify(description)
        looks = self._looks.setdefault(stretch, Looks())
        looks.taken.append(Look(time, alone.closest if alone.chance <= AGREEING_CHANCE else None))
        self._evidence[stretch] = self._evidence.get(stretch, Evidence()).plus(description, time)
        name = self._identifier.judge(self._evidence[stretch]).name
        if name is not None and name in self._names:
            looks.sure.add(name)
