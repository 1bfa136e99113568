"""Who is where in one video. Every table, file and list of a video's people is a view of this."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from facetrail.core.errors import InputError
from facetrail.core.frame import Frame
from facetrail.core.names import clean_name, name_key
from facetrail.core.results import FrameResult, TrackedFace
from facetrail.core.settings import Settings
from facetrail.core.times import clock_time
from facetrail.identity.clustering import LEADS, Cluster, cluster
from facetrail.identity.linking import Linker
from facetrail.recognition.identifier import Identifier
from facetrail.timelines.analysis import Analysis, Rows
from facetrail.timelines.decisions import Edit, EditKind
from facetrail.timelines.subjects import Layout, Subject


@dataclass(frozen=True, eq=False)
class Timeline:
    """What was computed, and apart from it the user's edits. An edit returns a new timeline."""

    analysis: Analysis
    clusters: tuple[Cluster, ...]
    edits: tuple[Edit, ...] = ()
    undone_edits: tuple[Edit, ...] = ()
    """What `redone` would bring back, the next one last."""

    @classmethod
    def of(
        cls,
        analysis: Analysis,
        identifier: Identifier,
        settings: Settings | None = None,
        edits: Sequence[Edit] = (),
    ) -> Self:
        """Link and name the tracklets, by the gallery as it is now."""
        tracklets = [trajectory.tracklet for trajectory in analysis.trajectories]
        return cls(analysis, cluster(tracklets, Linker(identifier), settings), tuple(edits))

    @property
    def subjects(self) -> tuple[Subject, ...]:
        """In the order of their ids, which is that of their first appearance until edited."""
        return tuple(self._layout.subjects.values())

    @property
    def cast(self) -> list[Subject]:
        """The longest on screen first."""
        return sorted(self.subjects, key=lambda subject: -subject.seconds)

    @property
    def end(self) -> float:
        """Of the last frame, in seconds."""
        return float(self._layout.ends[-1]) if len(self.analysis.frames) else 0.0

    def subject(self, id: int) -> Subject:
        if id not in self._layout.subjects:
            raise InputError(f"this video has no id {id}")
        return self._layout.subjects[id]

    def faces_at(self, time: float) -> tuple[TrackedFace, ...]:
        """Of the frame that is on screen at this time."""
        times = self.analysis.frames["time"]
        index = np.searchsorted(times, time + 1e-6) - 1
        return self._layout.faces(times[index]) if index >= 0 and time < self.end else ()

    def result(self, frame: Frame) -> FrameResult:
        """The final answer for a frame of the video, to draw or score."""
        return FrameResult(frame, self.faces_at(frame.time))

    def frames(self) -> Iterator[tuple[int, float, tuple[TrackedFace, ...]]]:
        """Each frame's number, time and faces."""
        for frame in self.analysis.frames:
            number, time = frame.item()
            yield number, time, self._layout.faces(time)

    def likely_merges(self, identifier: Identifier) -> list[tuple[Subject, Subject]]:
        """Pairs that are more likely one face than two, the likeliest first. Each lesser, once."""
        seen = [(each, each.template) for each in self.cast if each.template][:LEADS]
        templates, pairs = [template for _, template in seen], dict[int, tuple[Subject, Subject]]()
        ratios = np.triu(identifier.log_ratios(templates, templates), 1) if seen else np.empty(0)
        for place in sorted(np.argwhere(ratios > 0).tolist(), key=lambda at: -ratios[*at]):
            one, other = seen[place[0]][0], seen[place[1]][0]
            if other.id not in pairs and not (one.name and other.name) and one.meets(other) is None:
                pairs[other.id] = one, other
        return list(pairs.values())

    def named(self, id: int, name: str) -> Self:
        """Name or rename a subject, which then joins whoever has that name."""
        subject, name = self.subject(id), clean_name(name)
        for other in self.subjects:
            if other.name and name_key(other.name) == name_key(name) and other is not subject:
                name = other.name
                if other.by_hand:
                    _check_apart(subject, other)
        return self._with(Edit(EditKind.NAME, subject.boxes, name))

    def merged(self, id: int, other_id: int) -> Self:
        """If both have names, the first one's holds."""
        one, other = self.subject(id), self.subject(other_id)
        _check_apart(one, other)
        anchors = np.concatenate([one.boxes, other.boxes])
        kind = EditKind.NAME if one.name and other.name else EditKind.MERGE
        return self._with(Edit(kind, anchors, one.name or other.name))

    def split(self, id: int, frame: int) -> Self:
        """From this frame on, the subject is someone else, who has no name yet."""
        subject = self.subject(id)
        later = subject.boxes[subject.boxes["number"] >= frame]
        if len(later) in (0, len(subject.boxes)):
            raise InputError(f"{subject.label} is not seen both before and from frame {frame}")
        return self._with(Edit(EditKind.SPLIT, later, subject.name))

    def not_this_person(self, id: int, frame: int | None = None) -> Self:
        """Take the name away: everywhere, or only in the unbroken time around a frame."""
        subject = self.subject(id)
        return self._with(Edit(EditKind.NOT_THIS_PERSON, _around(subject, frame), subject.name))

    def not_a_face(self, id: int, frame: int | None = None) -> Self:
        """Take the boxes away: everywhere, or only in the unbroken time around a frame."""
        return self._with(Edit(EditKind.NOT_A_FACE, _around(self.subject(id), frame)))

    def undone(self) -> Self:
        return replace(
            self, edits=self.edits[:-1], undone_edits=self.undone_edits + self.edits[-1:]
        )

    def redone(self) -> Self:
        undone = self.undone_edits
        return replace(self, edits=self.edits + undone[-1:], undone_edits=undone[:-1])

    def _with(self, edit: Edit) -> Self:
        return replace(self, edits=(*self.edits, edit), undone_edits=())

    @functools.cached_property
    def _layout(self) -> Layout:
        return Layout(self.analysis, self.clusters, self.edits)


def _check_apart(one: Subject, other: Subject) -> None:
    if (time := one.meets(other)) is not None:
        raise InputError(
            f"{one.label} and {other.label} cannot be one person: "
            f"both are on screen at {clock_time(time)}"
        )


def _around(subject: Subject, frame: int | None) -> Rows:
    numbers = subject.boxes["number"]
    if frame is None:
        return subject.boxes
    if frame not in numbers:
        raise InputError(f"{subject.label} is not in frame {frame}")
    runs = numbers - np.arange(len(numbers))
    return subject.boxes.compress(runs == runs[numbers == frame][0])
