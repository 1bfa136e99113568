"""The people of one video, and their visits."""

import bisect
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from facetrail.core.decisions import Verb
from facetrail.core.errors import InputError
from facetrail.identity.tracklets import Identity
from facetrail.recognition.closeup import aligned_crop
from facetrail.recognition.template import Template
from facetrail.storage.views import unpack_view
from facetrail.timelines.analysis import Portrait, Rows, Trajectory
from facetrail.timelines.decisions import Decision, overlaps
from facetrail.timelines.visits import ABSENCE, OTHER_VIEWS
from facetrail_models.arrays import Floats, Image

HANDOVER = 0.1  # s for which a face may have two boxes, as when the old one outlasts a cut

Span = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Subject:
    """One person, or one face that has no name, through the whole video."""

    id: int
    name: str | None
    score: float | None
    """The fused similarity to the closest enrolled person."""
    boxes: Rows
    """An `analysis.BOX` for each frame that shows the face."""
    spans: tuple[Span, ...]
    """Each unbroken time on screen, in seconds, up to the end of its last frame."""
    trajectories: tuple[Trajectory, ...]
    """Those that it has a part in."""
    photo: int | None = None
    """The id of the one by which it was recognised."""
    decision: Decision | None = None
    """That gave it its name, or else the last one on it."""
    erased: bool = False
    """The store is to keep nothing of its face."""
    refused: frozenset[str] = frozenset()
    """The keys of the names that the user has said are not its own."""

    @property
    def named_by(self) -> Decision | None:
        named = self.name and self.decision and self.decision.verb is Verb.NAME
        return self.decision if named else None

    @property
    def by_hand(self) -> bool:
        """The name rests on a decision, and not on the gallery."""
        return bool(self.named_by)

    @property
    def label(self) -> str:
        return self.name or f"unknown (id {self.id})"

    @property
    def seconds(self) -> float:
        return sum(end - start for start, end in self.spans)

    @functools.cached_property
    def portraits(self) -> tuple[Portrait, ...]:
        """Best first. A short part that was split off may have none."""
        times = set(self.boxes["time"].tolist())
        own = (p for each in self.trajectories for p in each.portraits if p.time in times)
        return tuple(sorted(own, key=lambda portrait: -portrait.quality))

    @functools.cached_property
    def identity(self) -> Identity:
        return Identity.joined([Identity.of(each.tracklet) for each in self.trajectories])

    @property
    def template(self) -> Template | None:
        return self.identity.template if self.trajectories else None

    @property
    def embedding(self) -> Floats | None:
        """As a face's, and pooled over the whole video."""
        return self.template.embedding.vector if self.template else None

    @property
    def quality(self) -> float:
        """Of its best picture, which `crop` gives."""
        return self.portraits[0].quality if self.portraits else 0.0

    def crop(self, size: int = 112) -> Image:
        """Its best picture, aligned. The face in that is at most 112 px."""
        if not self.portraits:
            raise InputError(f"the timeline has no picture of {self.label}")
        return aligned_crop(unpack_view(self.portraits[0].packed), size)

    def visits(self, gap: float) -> list[Span]:
        """Its spans, joined over absences shorter than `gap` seconds."""
        joined: list[Span] = []
        for start, end in self.spans:
            near = joined and start - joined[-1][1] < gap
            joined.append((joined.pop()[0] if near else start, end))
        return joined

    def meets(self, other: "Subject") -> float | None:
        """When the two are first on screen together, which shows that they are two."""
        few, many = sorted([self, other], key=lambda each: len(each.boxes))
        places = many._times.searchsorted(few._times).clip(max=len(many.boxes) - 1)
        shared = many._times[places] == few._times
        return meeting(few.boxes[shared], many.boxes[places[shared]])

    @functools.cached_property
    def _times(self) -> Floats:
        return np.ascontiguousarray(self.boxes["time"])


@dataclass(frozen=True, eq=False)
class SubjectVisit:
    """A subject's time on screen, with no absence as long as would end a visit to a camera."""

    subject: Subject
    started: float
    ended: float
    boxes: Rows
    portraits: list[Portrait]
    """Best first. Thumbnails count only where there is nothing else."""

    @classmethod
    def all_of(cls, subject: Subject) -> Iterator[Self]:
        spans, times = subject.visits(ABSENCE), np.ascontiguousarray(subject.boxes["time"])
        portraits: list[list[Portrait]] = [[] for _ in spans]
        for each in subject.portraits:
            portraits[bisect.bisect(spans, each.time, key=lambda span: span[0]) - 1].append(each)
        for (start, end), own in zip(spans, portraits, strict=True):
            first, last = times.searchsorted([start, end])
            best = [each for each in own if each.quality][: 1 + OTHER_VIEWS] or own[:1]
            yield cls(subject, start, end, subject.boxes[first : max(last, first + 1)], best)


def meeting(one: Rows, other: Rows) -> float | None:
    """The first time at which these boxes, a pair from each frame, show two faces."""
    if not len(one):
        return None
    times, runs = one["time"], one["number"] - np.arange(len(one))
    lasted = times - times[runs.searchsorted(runs)]
    two = runs[(lasted >= HANDOVER) | (overlaps(one["box"], other["box"]) == 0)]
    return float(times[runs.searchsorted(two[0])]) if len(two) else None
