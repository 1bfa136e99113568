"""Decides where a face is so surely a kept person's that it may stay visible."""

import bisect
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from facetrail.core.errors import InputError
from facetrail.core.faces import FaceView
from facetrail.core.frame import Frame
from facetrail.core.settings import Settings
from facetrail.detection.base import Detector
from facetrail.recognition.evidence import Evidence
from facetrail.recognition.fusion import Embedding, pool
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.quality import GOOD_QUALITY, MIN_QUALITY, promise
from facetrail.redaction.trails import Stretch, Trail
from facetrail.storage.gallery import Gallery
from facetrail_models.sets import ModelSet

SURE_RATE = 1e-4  # the false-name rate for keeping a face: a tenth of the usual one
AGREEING_CHANCE = 0.05  # a single look backs a name if strangers match this rarely
LOOK_INTERVAL = 0.2  # s
LOOK_REACH = 2.0  # s; a frame further than this from any telling look is covered


class Look(NamedTuple):
    time: float
    resembles: str | None


@dataclass
class Looks:
    """Of one stretch."""

    latest: float = 0.0
    telling: list[Look] = field(default_factory=list)
    """A poor view that resembles nobody tells nothing, and is left out."""
    sure: set[str] = field(default_factory=set)
    """The kept names that its views together have earned."""


class Keeper:
    def __init__(
        self, models: ModelSet, gallery: Gallery, detector: Detector, names: Collection[str]
    ) -> None:
        self._identifier = Identifier(models, gallery, Settings(false_name_rate=SURE_RATE))
        self._detector = detector
        photos: dict[str, list[Embedding]] = {gallery.enrolled(name).name: [] for name in names}
        for entry in gallery.entries(self._identifier.tag):
            if entry.name in photos and entry.vector and not entry.counter_example:
                photos[entry.name].append(Embedding.from_bytes(entry.vector))
        if empty := [name for name, views in photos.items() if not views]:
            raise InputError(f"{empty[0]} has no photo to be recognised by, so cannot be kept")
        self._people = {name: pool(views) for name, views in photos.items()}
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
            if frame.damaged or (looks and frame.time - looks.latest < LOOK_INTERVAL):
                continue
            usable = trail.detection and promise(trail.detection) >= MIN_QUALITY
            if usable and (face := self._detector.examine(frame, trail.box)):
                self._take(stretch, FaceView.of(frame, face), frame.time)

    def is_kept(self, stretch: Stretch, time: float) -> bool:
        """The stretch has a sure name, and the looks just before and after this time agree."""
        looks = self._looks.get(stretch)
        if not looks:
            return False
        after = bisect.bisect_left(looks.telling, time, key=lambda look: look.time)
        around = looks.telling[max(after - 1, 0) : after + 1]
        near = any(abs(look.time - time) <= LOOK_REACH for look in around)
        return near and all(look.resembles in looks.sure for look in around)

    def never_kept(self) -> list[str]:
        sure = {name for looks in self._looks.values() for name in looks.sure}
        return [name for name in self._people if name not in sure]

    def _take(self, stretch: Stretch, view: FaceView, time: float) -> None:
        embedding = self._identifier.embed(view)
        (chances,) = self._identifier.false_match_rates([embedding], list(self._people.values()))
        looks = self._looks.setdefault(stretch, Looks())
        looks.latest = time
        if chances.min() <= AGREEING_CHANCE:
            looks.telling.append(Look(time, list(self._people)[chances.argmin()]))
        elif embedding.quality >= GOOD_QUALITY:
            looks.telling.append(Look(time, None))
        self._evidence[stretch] = self._evidence.get(stretch, Evidence()).plus(embedding, time)
        name = self._identifier.judge(self._evidence[stretch]).name
        if name is not None and name in self._people:
            looks.sure.add(name)
