"""The people of one video: computed clusters and the user's edits, laid over its boxes."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facetrail.core.geometry import Box
from facetrail.core.names import name_key
from facetrail.core.results import FaceState, TrackedFace
from facetrail.identity.clustering import Cluster
from facetrail.identity.tracklets import Identity
from facetrail.recognition.template import Template
from facetrail.timelines.analysis import BOX, Analysis, Portrait, Rows, Trajectory
from facetrail.timelines.decisions import Edit, Indices, Label, apply_edits

Span = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Subject:
    """One person, or one face that has no name, through the whole video."""

    id: int
    name: str | None
    score: float | None
    """The fused similarity to the closest enrolled person."""
    by_hand: bool
    """The name rests on an edit, and not on the gallery."""
    boxes: Rows
    """An `analysis.BOX` for each frame that shows the face."""
    spans: tuple[Span, ...]
    """Each unbroken time on screen, in seconds, up to the end of its last frame."""
    trajectories: tuple[Trajectory, ...]
    """Those that it has a part in."""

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

    def visits(self, gap: float) -> list[Span]:
        """Its spans, joined over absences shorter than `gap` seconds."""
        joined: list[Span] = []
        for start, end in self.spans:
            near = joined and start - joined[-1][1] < gap
            joined.append((joined.pop()[0] if near else start, end))
        return joined

    def meets(self, other: "Subject") -> float | None:
        """When the two are first on screen together, which shows that they are two."""
        shared = np.intersect1d(self.boxes["time"], other.boxes["time"])
        return float(shared[0]) if len(shared) else None


class Layout:
    """Every box of a video in order of time, with its subject after the edits."""

    def __init__(
        self, analysis: Analysis, clusters: Sequence[Cluster], edits: Sequence[Edit]
    ) -> None:
        self._trajectories, self._clusters = analysis.trajectories, clusters
        self._times = times = np.ascontiguousarray(analysis.frames["time"])
        step = np.median(np.diff(times)) if len(times) > 1 else 0.0
        self.ends = np.append(times[1:], times[-1:] + step)
        boxes = np.concatenate([np.empty(0, BOX), *(each.boxes for each in self._trajectories)])
        order = np.argsort(boxes["time"], kind="stable")
        counts = [len(each.boxes) for each in self._trajectories]
        self._boxes, self._pieces = boxes[order], np.repeat(np.arange(len(counts)), counts)[order]
        self._box_times = np.ascontiguousarray(self._boxes["time"])
        place = {number: index for index, each in enumerate(clusters) for number in each.numbers}
        places = np.array([place[each.tracklet.number] for each in self._trajectories], np.intp)
        self._computed = places[self._pieces]
        self._firsts = set(np.unique(self._computed, return_index=True)[1].tolist())
        self._ids = np.zeros(len(boxes), np.intp)
        self.subjects = self._arrange(*apply_edits(edits, self._boxes, self._pieces))

    def faces(self, time: float) -> tuple[TrackedFace, ...]:
        rows = slice(*(self._box_times.searchsorted(time, side) for side in ("left", "right")))
        faces = []
        for id, row in zip(self._ids[rows].tolist(), self._boxes[rows], strict=True):
            if subject := self.subjects.get(id):
                state = FaceState.DETECTED if row["detected"] else FaceState.FOLLOWED
                box = Box(*row["box"].tolist())
                faces.append(TrackedFace(id, box, state, subject.name, subject.score))
        return tuple(sorted(faces, key=lambda face: face.id))

    def _arrange(self, edited: Indices, labels: Sequence[Label]) -> dict[int, Subject]:
        """Groups that have one name become one subject. The latest edit has the first claim."""
        count = len(self._clusters)
        keys = np.where(edited > 0, count + edited - 1, self._computed)
        groups = [
            (key, rows, labels[max(key - count + 1, 0)]) for key, rows in _grouped(keys).items()
        ]
        people: dict[str | int, tuple[Indices, Label, int, str | None]] = {}
        for key, rows, label in sorted(groups, key=lambda g: (not g[2].name, -g[0])):
            name = label.name or self._recognised(rows, label)
            held = people.get(name_key(name)) if name else None
            if held and np.intersect1d(self._box_times[rows], self._box_times[held[0]]).size:
                name = held = None
            if held and name:
                people[name_key(name)] = np.union1d(rows, held[0]), *held[1:]
            elif not label.hidden:
                people[name_key(name) if name else key] = rows, label, key, name
        subjects = [self._subject(*person) for person in people.values()]
        return {subject.id: subject for subject in sorted(subjects, key=lambda each: each.id)}

    def _main(self, rows: Indices) -> list[Cluster]:
        """The clusters that these boxes were computed to be in, the greatest share first."""
        places, counts = np.unique(self._computed[rows], return_counts=True)
        return [self._clusters[place] for place in places[np.argsort(-counts, kind="stable")]]

    def _recognised(self, rows: Indices, label: Label) -> str | None:
        refused = set(map(name_key, label.refused))
        names = (each.name for each in self._main(rows) if not label.hidden)
        return next((name for name in names if name and name_key(name) not in refused), None)

    def _subject(self, rows: Indices, label: Label, key: int, name: str | None) -> Subject:
        # An id stays with the first box that had it, so that edits move as few ids as they can.
        starts = self._firsts.intersection(rows.tolist())
        spare = len(self._clusters) + key
        id = 1 + min((int(self._computed[row]) for row in starts), default=spare)
        self._ids[rows] = id
        main = self._main(rows)
        score = next((each.score for each in main if each.name == name), None)
        frames = self._times.searchsorted(self._box_times[rows])
        last = np.append(np.diff(frames) > 1, True)
        starts_at, ends_at = self._times[frames[np.roll(last, 1)]], self.ends[frames[last]]
        return Subject(
            id,
            name,
            score,
            bool(name and label.name),
            self._boxes[rows],
            tuple(zip(starts_at.tolist(), ends_at.tolist(), strict=True)),
            tuple(self._trajectories[piece] for piece in np.unique(self._pieces[rows])),
        )


def _grouped(keys: Indices) -> dict[int, Indices]:
    order = np.argsort(keys, kind="stable")
    found, starts = np.unique(keys[order], return_index=True)
    return dict(zip(found.tolist(), np.split(order, starts[1:]), strict=False))
