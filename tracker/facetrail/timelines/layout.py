"""Lays the computed clusters and the user's decisions over a video's boxes."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from facetrail.core.decisions import BLUR_VERBS, Ruling, Verb
from facetrail.core.geometry import Box
from facetrail.core.names import name_key
from facetrail.core.results import FaceState, TrackedFace
from facetrail.identity.clustering import Cluster
from facetrail.recognition.closeup import Closeup
from facetrail.timelines.analysis import BOX, Analysis
from facetrail.timelines.decisions import Decision, Indices, grouped, overlaps, reaches
from facetrail.timelines.landmarks import COLUMNS, along, face_of
from facetrail.timelines.subjects import Subject, meeting
from facetrail_models.arrays import Floats


class _Members(NamedTuple):
    parts: list[Indices]
    name: str | None
    decision: Decision | None
    ruling: Ruling[str] = Ruling()


class _Parting(NamedTuple):
    rows: Indices
    rest: Indices
    """The other boxes that were linked to them."""
    taken: str | None
    """The name that it has left to the rest. The user may give it back."""

    def disputed(self, groups: Indices, claims: Mapping[int, str | None]) -> Iterator[int]:
        """The groups that lie on one side, and claim a name that is also claimed on the other.

        The two sides are recognised together, which does not tell on which the person is.
        """
        sides = [{*np.unique(groups[each]).tolist()} for each in (self.rows, self.rest)]
        for own, other in itertools.permutations(sides):
            names = {claims[group] for group in other} - {self.taken}
            yield from (group for group in own - other if claims[group] in names)


class Layout:
    """Every box of a video in order of time, with its subject after the decisions."""

    def __init__(
        self, analysis: Analysis, clusters: Sequence[Cluster], decisions: Sequence[Decision]
    ) -> None:
        self._trajectories, self._clusters = analysis.trajectories, clusters
        self._times = times = np.ascontiguousarray(analysis.frames["time"])
        step = np.median(np.diff(times)) if len(times) > 1 else 0.0
        self.ends = np.append(times[1:], times[-1:] + step)
        boxes = np.concatenate([np.empty(0, BOX), *(each.boxes for each in self._trajectories)])
        order = np.argsort(boxes["time"], kind="stable")
        counts = [len(each.boxes) for each in self._trajectories]
        self._boxes, self._pieces = boxes[order], np.repeat(np.arange(len(counts)), counts)[order]
        self._landmarks = _landmarks_of(analysis)[order] if analysis.landmarks is not None else None
        self._box_times = np.ascontiguousarray(self._boxes["time"])
        self._frames = times.searchsorted(self._box_times)
        place = {number: index for index, each in enumerate(clusters) for number in each.numbers}
        places = np.array([place[each.tracklet.number] for each in self._trajectories], np.intp)
        self._computed = places[self._pieces]
        self._decisions = [each for each in decisions if each.verb not in BLUR_VERBS]
        reached = reaches(self._decisions, self._boxes, self._pieces)
        given = np.array([each.id for each in self._trajectories], np.intp)
        # A timeline that 0.3 saved has no ids until its own models judge it again.
        given = np.where(given, given, given.max(initial=0) + 1 + places)[self._pieces]
        last, rulings = self._rule(reached)
        self._ids = self._give_ids(given, reached, last)
        self.subjects = self._arrange(last, rulings, [*self._splits(given, reached)])

    def faces(self, time: float) -> tuple[TrackedFace, ...]:
        rows = slice(*(self._box_times.searchsorted(time, side) for side in ("left", "right")))
        faces = []
        for at, id in enumerate(self._ids[rows].tolist(), rows.start):
            if subject := self.subjects.get(id):
                row, details = self._boxes[at], None
                state = FaceState.DETECTED if row["detected"] else FaceState.FOLLOWED
                box, name = Box(*row["box"].tolist()), subject.name
                if self._landmarks is not None and not math.isnan(self._landmarks[at, 0]):
                    details = Closeup.of(face_of(self._landmarks[at], box))
                faces.append(TrackedFace(id, box, state, name, subject.score, details=details))
        return tuple(sorted(faces, key=lambda face: face.id))

    def _give_ids(self, given: Indices, reached: Sequence[Indices], last: Indices) -> Indices:
        """For each box. Where an id's boxes are parted, one part gets a new id.

        Decisions come before clusters, which change with the gallery. So no enrolment moves the id
        of a face that the user has decided on.
        """
        ids, sizes = given.copy(), Counter(_counts(given))
        used = {0, *sizes}
        taken = used | {each.subject for each in self._decisions}
        spare = (id for id in itertools.count(1) if id not in taken)
        for decision, rows in zip(self._decisions, reached, strict=True):
            counts, id = _counts(ids[rows]), decision.subject
            if not (cut := [each for each, count in counts.items() if count < sizes[each]]):
                continue
            if id in cut:  # it was made on the part that was shown under this id
                ids[np.setdiff1d(np.flatnonzero(ids == id), rows)] = other = next(spare)
                sizes[other], sizes[id] = sizes[id] - counts[id], counts[id]
            elif id in used and id not in counts:
                id = next(spare)
            ids[rows[np.isin(ids[rows], cut)]] = id
            sizes.subtract({each: counts[each] for each in cut})
            sizes[id] += sum(counts[each] for each in cut)
            used.add(id)
        any_cluster = np.zeros(given.max(initial=0) + 1, np.intp)
        any_cluster[given] = self._computed
        mixed = np.unique(given[any_cluster[given] != self._computed])
        (free,) = np.nonzero(np.isin(given, mixed) & (last == 0))
        for own in grouped(ids[free]).values():
            parts = sorted(grouped(self._computed[free[own]]).values(), key=len, reverse=True)
            for part in parts[1:]:
                ids[free[own[part]]] = next(spare)
        return ids

    def _splits(self, given: Indices, reached: Sequence[Indices]) -> Iterator[_Parting]:
        for decision, rows in zip(self._decisions, reached, strict=True):
            if decision.verb is Verb.SPLIT:
                rest = np.isin(given, np.unique(given[rows]))
                rest[rows] = False
                yield _Parting(rows, np.flatnonzero(rest), _key(decision.name))

    def _rule(self, reached: Sequence[Indices]) -> tuple[Indices, list[Ruling[str]]]:
        """For each box the last decision that reached it, counted from 1, and each one's ruling."""
        last, rulings = np.zeros(len(self._boxes), np.intp), [Ruling[str]()]
        for decision, rows in zip(self._decisions, reached, strict=True):
            before = [rulings[number] for number in np.unique(last[rows])]
            last[rows] = len(rulings)
            rulings.append(Ruling.after(before, decision.verb, _key(decision.name)))
        return last, rulings

    def _arrange(
        self, last: Indices, rulings: Sequence[Ruling[str]], splits: Sequence[_Parting]
    ) -> dict[int, Subject]:
        """Groups that have one name become one subject. The latest decision has the first claim."""
        count = len(self._clusters)
        keys = np.where(last > 0, count + last - 1, self._computed)
        for split in splits:  # its rest may be denied a name that its cluster keeps
            rest = split.rest[last[split.rest] == 0]
            keys[rest] = -self._ids[rest]
        groups = [(max(key - count + 1, 0), key, rows) for key, rows in grouped(keys).items()]
        claims = {
            key: rulings[number].resolve(_key(each.name) for each in self._main(rows))
            for number, key, rows in groups
        }
        disputed = {key for split in splits for key in split.disputed(keys, claims)}
        naming = {_key(each.name): each for each in self._decisions if each.verb is Verb.NAME}
        people: dict[str | int, _Members] = {}
        places = defaultdict[str, Indices](lambda: np.zeros(len(self._times), np.intp))
        for number, key, rows in sorted(groups, key=lambda g: (not rulings[g[0]].given, -g[1])):
            ruling, decision = rulings[number], self._decisions[number - 1] if number else None
            who = ruling.given if key in disputed else claims[key]
            if who and not self._claim(places[who], rows):
                who = None
            if who and who in people:
                people[who].parts.append(rows)
            elif who and ruling.given:
                people[who] = _Members([rows], naming[who].name, naming[who])
            elif who:
                name = next(each.name for each in self._main(rows) if _key(each.name) == who)
                people[who] = _Members([rows], name, None)
            elif not ruling.not_a_face:
                people[key] = _Members([rows], None, None if ruling.given else decision, ruling)
        subjects = [self._subject(*person) for person in people.values()]
        return {subject.id: subject for subject in sorted(subjects, key=lambda each: each.id)}

    def _claim(self, places: Indices, rows: Indices) -> bool:
        """Add boxes to a person's, unless they meet. `places` has 1 + their row for each frame."""
        held = places[self._frames[rows]]
        if meeting(self._boxes[rows[held > 0]], self._boxes[held[held > 0] - 1]) is not None:
            return False
        places[self._frames[rows]] = rows + 1
        return True

    def _main(self, rows: Indices) -> list[Cluster]:
        """The clusters that these boxes were computed to be in, the greatest share first."""
        places, counts = np.unique(self._computed[rows], return_counts=True)
        return [self._clusters[place] for place in places[np.argsort(-counts, kind="stable")]]

    def _subject(
        self, parts: list[Indices], name: str | None, decision: Decision | None, ruling: Ruling[str]
    ) -> Subject:
        rows = np.sort(np.concatenate(parts))
        self._ids[rows] = id = int(self._ids[rows].min())
        own = next(
            (each for each in self._main(rows) if each.name == name), Cluster((), None, None)
        )
        if len(twice := np.flatnonzero(np.diff(self._frames[rows]) == 0)):  # a handover
            twice = twice[overlaps(*self._boxes[rows[np.array([twice, twice + 1])]]["box"]) > 0]
            self._ids[rows[twice]], rows = 0, np.delete(rows, twice)
        frames = self._frames[rows]
        last = np.append(np.diff(frames) > 1, True)
        starts_at, ends_at = self._times[frames[np.roll(last, 1)]], self.ends[frames[last]]
        return Subject(
            *(id, name, own.score, self._boxes[rows]),
            tuple(zip(starts_at.tolist(), ends_at.tolist(), strict=True)),
            tuple(self._trajectories[piece] for piece in np.unique(self._pieces[rows])),
            *(own.photo if name else None, decision, ruling.erased, ruling.refused),
        )


def _counts(ids: Indices) -> dict[int, int]:
    found, counts = np.unique(ids, return_counts=True)
    return dict(zip(found.tolist(), counts.tolist(), strict=True))


def _key(name: str | None) -> str | None:
    return name and name_key(name)


def _landmarks_of(analysis: Analysis) -> Floats:
    """For each box, trajectory after trajectory."""
    assert analysis.landmarks is not None
    samples = analysis.landmarks[analysis.landmarks["time"].argsort(kind="stable")]
    rows = [along(samples, each.boxes) for each in analysis.trajectories]
    return np.concatenate([np.empty((0, COLUMNS)), *rows])
