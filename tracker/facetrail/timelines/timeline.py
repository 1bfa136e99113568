"""Who is where in one video. Every table, file and list of a video's people is a view of this."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from facetrail.core.decisions import ERASURES, Verb
from facetrail.core.errors import InputError
from facetrail.core.frame import Frame
from facetrail.core.names import clean_name, name_key
from facetrail.core.results import FrameResult, TrackedFace
from facetrail.core.settings import Settings
from facetrail.core.times import clock_time
from facetrail.identity.clustering import Cluster, cluster, give_ids
from facetrail.identity.linking import Linker
from facetrail.recognition.identifier import Identifier
from facetrail.timelines.analysis import Analysis, Portrait, Rows
from facetrail.timelines.decisions import Decision, hits, new_key
from facetrail.timelines.layout import Layout
from facetrail.timelines.subjects import Subject, SubjectVisit


@dataclass(frozen=True, eq=False)
class Timeline:
    """What was computed, and apart from it the user's decisions. Each returns a new timeline."""

    analysis: Analysis
    clusters: tuple[Cluster, ...]
    log: tuple[Decision, ...] = ()
    """Also those that have been undone."""

    @classmethod
    def of(
        cls,
        analysis: Analysis,
        identifier: Identifier,
        settings: Settings | None = None,
        log: Sequence[Decision] = (),
    ) -> Self:
        """Give ids to the tracklets that have none, and name them by the gallery as it is now."""
        own, linker = analysis.trajectories, Linker(identifier)
        tracklets = [each.tracklet for each in own]
        ids = give_ids(
            tracklets, linker, {each.tracklet.number: each.id for each in own if each.id}
        )
        own = tuple(
            each if each.id else replace(each, id=ids[each.tracklet.number]) for each in own
        )
        clusters = cluster(tracklets, linker, settings, ids)
        return cls(replace(analysis, trajectories=own), clusters, tuple(log))

    @property
    def decisions(self) -> list[Decision]:
        """Those that stand."""
        return [each for each in self.log if not each.undone]

    @property
    def subjects(self) -> tuple[Subject, ...]:
        """In the order of their ids, which were given in order of first appearance."""
        return tuple(self._layout.subjects.values())

    @property
    def cast(self) -> list[Subject]:
        """The longest on screen first."""
        return sorted(self.subjects, key=lambda subject: -subject.seconds)

    @functools.cached_property
    def visits(self) -> list[SubjectVisit]:
        """In order of their starts. Each is a sighting, once the timeline is saved."""
        visits = (visit for subject in self.subjects for visit in SubjectVisit.all_of(subject))
        return sorted(visits, key=lambda visit: visit.started)

    @property
    def end(self) -> float:
        """Of the last frame, in seconds."""
        return float(self._layout.ends[-1]) if len(self.analysis.frames) else 0.0

    @property
    def has_landmarks(self) -> bool:
        return self.analysis.landmarks is not None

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

    def portraits_under(self, anchors: Rows) -> list[tuple[Portrait, Rows]]:
        """Those that are worth enrolling, best first, each with its box."""
        anchors = anchors[anchors["time"].argsort(kind="stable")]
        times, found = set(anchors["time"].tolist()), []
        for each in self.analysis.trajectories:
            for portrait in (p for p in each.portraits if p.quality and p.time in times):
                if len(hits(box := each.boxes[each.boxes["time"] == portrait.time], anchors)):
                    found.append((portrait, box))
        return sorted(found, key=lambda pair: -pair[0].quality)

    def forgotten_elsewhere(self, identifier: Identifier) -> list[Rows]:
        """The boxes in which a new analysis has found more of someone who was forgotten."""
        gone = [s for s in self.subjects if s.decision and s.decision.verb is Verb.FORGET]
        if not (gone := [each for each in gone if each.template]):
            return []
        ids = {each.id for subject in gone for each in subject.trajectories}
        faces = [each.template.embedding for each in gone if each.template]

        def is_them(other: Subject) -> bool:
            own = [other.template.embedding] if other.template else []
            rates = identifier.false_match_rates(own, faces) if own else np.ones(1)
            linked = any(each.id in ids for each in other.trajectories)
            return linked or bool(rates.min() <= identifier.settings.false_name_rate)

        return [s.boxes for s in self.subjects if not (s.name or s.decision) and is_them(s)]

    def named(self, id: int | Iterable[int], name: str) -> Self:
        """Name or rename one subject or several, which then join whoever has that name."""
        return self._with(self._naming(self._some(id), name))

    def appearance_named(self, id: int, frame: int, name: str) -> Self:
        """Split off the unbroken time around a frame, and name that. One undo takes both back."""
        subject = self.subject(id)
        part = replace(subject, name=None, boxes=_around(subject, frame))
        naming = replace(self._naming([part], name)[0], subject=0)
        return self._with([replace(naming, verb=Verb.SPLIT, name=subject.name), naming])

    def merged(self, id: int, *other_ids: int) -> Self:
        """If several have names, the first one's holds."""
        subjects = [self.subject(each) for each in (id, *other_ids)]
        check_apart(subjects)
        names = [each.name for each in subjects if each.name]
        verb = Verb.NAME if len(names) > 1 else Verb.MERGE
        first, least = next(iter(names), None), min(each.id for each in subjects)
        return self.decided(verb, _boxes(subjects), first, subject=least)

    def refused(self, id: int | Iterable[int], name: str) -> Self:
        """One subject or several are not this person. Those with another name keep it."""
        name, key = clean_name(name), new_key()
        return self._with(
            Decision(Verb.NOT_THIS_PERSON, each.boxes, name, each.id, each.name, key)
            for each in self._some(id)
            if not each.name or name_key(each.name) == name_key(name)
        )

    def split(self, id: int, frame: int) -> Self:
        """From this frame on, the subject is someone else, who has no name yet."""
        subject = self.subject(id)
        later = subject.boxes[subject.boxes["number"] >= frame]
        if len(later) in (0, len(subject.boxes)):
            raise InputError(f"{subject.label} is not seen both before and from frame {frame}")
        return self.decided(Verb.SPLIT, later, subject.name)

    def not_this_person(self, id: int, frame: int | None = None) -> Self:
        """Take the name away: everywhere, or only in the unbroken time around a frame."""
        return self._struck(Verb.NOT_THIS_PERSON, id, frame, self.subject(id).name)

    def not_a_face(self, id: int, frame: int | None = None) -> Self:
        """Take the boxes away: everywhere, or only in the unbroken time around a frame."""
        return self._struck(Verb.NOT_A_FACE, id, frame, None)

    def decided(
        self,
        verb: Verb,
        anchors: Rows,
        name: str | None = None,
        replaces: str | None = None,
        subject: int = 0,
    ) -> Self:
        """`subject` is the id under which the anchors are shown, if they are all of its boxes."""
        return self._with([Decision(verb, anchors, name, subject, replaces)])

    @property
    def undoable(self) -> Decision | None:
        return next((each for each in self.decisions[::-1] if each.verb not in ERASURES), None)

    @property
    def redoable(self) -> Decision | None:
        """The first of those that were undone after the last that stands."""
        undone = itertools.takewhile(lambda each: each.undone, reversed(self.log))
        return next(reversed([*undone]), None)

    def undone(self) -> Self:
        return self._flagged(self.undoable, undone=True)

    def redone(self) -> Self:
        return self._flagged(self.redoable, undone=False)

    def unsaved(self, store: Path) -> list[Decision]:
        """What has been decided, undone or redone since it was read from this store."""
        return [d for d in self.log if not d.stored or d.stored[::2] != (store, d.undone)]

    def with_decisions(self, unsaved: Sequence[Decision]) -> Self:
        """With those of another timeline of the same video."""
        states, known = {each.key: each.undone for each in unsaved}, {each.key for each in self.log}
        log = [replace(each, undone=states.get(each.key, each.undone)) for each in self.log]
        new = [each for each in unsaved if each.key not in known and not each.stored]
        return replace(self, log=(*log, *new)) if unsaved else self

    def _naming(self, subjects: Sequence[Subject], name: str) -> list[Decision]:
        name, ids = clean_name(name), {each.id for each in subjects}
        held = [e for e in self.subjects if e.name and name_key(e.name) == name_key(name)]
        check_apart([*subjects, *(each for each in held if each.by_hand and each.id not in ids)])
        name, key = (held[0].name if held else None) or name, new_key()
        names = dict.fromkeys(each.name for each in subjects)
        olds = {old: [e for e in subjects if e.name == old] for old in names}
        return [
            Decision(Verb.NAME, _boxes(own), name, min(each.id for each in own), old, key)
            for old, own in olds.items()
        ]

    def _struck(self, verb: Verb, id: int, frame: int | None, name: str | None) -> Self:
        anchors = _around(subject := self.subject(id), frame)
        whole = len(anchors) == len(subject.boxes)
        return self.decided(verb, anchors, name, name, id if whole else 0)

    def _some(self, ids: int | Iterable[int]) -> list[Subject]:
        return [*map(self.subject, dict.fromkeys(ids if isinstance(ids, Iterable) else [ids]))]

    def _with(self, decisions: Iterable[Decision]) -> Self:
        given = [each.id for each in self.analysis.trajectories] + [*self._layout.subjects]
        first = 1 + max([0, *given, *(each.subject for each in self.log)])
        new = (replace(e, subject=e.subject or id) for id, e in enumerate(decisions, first))
        return replace(self, log=(*self.log, *new))

    def _flagged(self, decision: Decision | None, *, undone: bool) -> Self:
        return self.with_decisions([replace(decision, undone=undone)] if decision else [])

    @functools.cached_property
    def _layout(self) -> Layout:
        return Layout(self.analysis, self.clusters, self.decisions)


def check_apart(subjects: Sequence[Subject]) -> None:
    """Raise unless they can all be one person."""
    for one, other in itertools.combinations(subjects, 2):
        near = one.spans[0][0] <= other.spans[-1][1] and other.spans[0][0] <= one.spans[-1][1]
        if near and (time := one.meets(other)) is not None:
            raise InputError(
                f"{one.label} and {other.label} cannot be one person: "
                f"both are on screen at {clock_time(time)}"
            )


def _boxes(subjects: Iterable[Subject]) -> Rows:
    return np.concatenate([each.boxes for each in subjects])


def _around(subject: Subject, frame: int | None) -> Rows:
    numbers = subject.boxes["number"]
    if frame is None:
        return subject.boxes
    if frame not in numbers:
        raise InputError(f"{subject.label} is not in frame {frame}")
    runs = numbers - np.arange(len(numbers))
    return subject.boxes.compress(runs == runs[numbers == frame][0])
