"""A recording's sightings are a view of its timeline: one for each visit of each subject."""

import bisect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from facetrail.library.packing import unpack_boxes
from facetrail.storage.timelines import NewSighting, OldSighting, TimelineRows
from facetrail.timelines.analysis import BOX, Portrait, Rows, Trajectory
from facetrail.timelines.decisions import EditKind, Indices, hits
from facetrail.timelines.subjects import Subject
from facetrail.timelines.timeline import Timeline
from facetrail.timelines.visits import ABSENCE, OTHER_VIEWS
from facetrail_models.arrays import Floats


@dataclass(frozen=True, eq=False)
class Stay:
    """One visit of a subject."""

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


class Stays:
    """All of a timeline's visits, and which of them lie under given boxes."""

    def __init__(self, timeline: Timeline) -> None:
        stays = (stay for subject in timeline.subjects for stay in Stay.all_of(subject))
        self.all = sorted(stays, key=lambda stay: stay.started)
        self._sizes = np.array([len(stay.boxes) for stay in self.all], np.intp)
        boxes = np.concatenate([np.empty(0, BOX), *(stay.boxes for stay in self.all)])
        order = np.argsort(boxes["time"], kind="stable")
        self._boxes, self._owners = (
            boxes[order],
            np.arange(len(self.all)).repeat(self._sizes)[order],
        )
        self._times = np.ascontiguousarray(self._boxes["time"])

    def counts(self, anchors: Rows) -> Indices:
        """For each visit, how many of its boxes these cover."""
        span = (anchors["time"].min() - 1, anchors["time"].max() + 1) if len(anchors) else (0, 0)
        near = slice(*self._times.searchsorted(span))
        owners = self._owners[near][hits(anchors, self._boxes[near])]
        return np.bincount(owners, minlength=len(self.all))

    def mostly_under(self, anchors: Sequence[Rows]) -> set[Stay]:
        counts = self.counts(np.concatenate([np.empty(0, BOX), *anchors]))
        return {self.all[place] for place in np.flatnonzero(2 * counts > self._sizes)}

    def at(self, anchor: Rows) -> Stay | None:
        return next((self.all[place] for place in np.flatnonzero(self.counts(anchor))), None)


class _Outline(NamedTuple):
    """A subject's tracklets, and the vector of all its sightings."""

    ids: Indices
    starts: Floats
    ends: Floats
    vector: bytes | None

    @classmethod
    def of(cls, subject: Subject, ids: Mapping[Trajectory, int]) -> Self:
        own, template = subject.trajectories, subject.template
        starts, ends = np.array([each.boxes["time"][[0, -1]] for each in own]).T
        # Where an edit has cut a tracklet, its template holds another face too.
        pure = sum(len(each.boxes) for each in own) == len(subject.boxes)
        vector = template.embedding.to_bytes() if template and pure else None
        return cls(np.array([ids[each] for each in own]), starts, ends, vector)


def project(
    timeline: Timeline, rows: TimelineRows, tag: str, person_id: Callable[[str | None], int | None]
) -> None:
    """Bring the stored sightings into line. Those that are there already keep their ids.

    `rows` hold this timeline's tracklets, in its order.
    """
    stays, old = Stays(timeline), rows.sightings(tag)
    tracklet_ids = dict(zip(timeline.analysis.trajectories, rows.tracklet_ids(), strict=True))
    refusals = EditKind.NOT_THIS_PERSON, EditKind.SPLIT
    refused = stays.mostly_under(
        [e.anchors for e in timeline.edits if e.kind in refusals and e.name]
    )
    erased = stays.mostly_under([*map(unpack_boxes, rows.erased_boxes())])
    pairs, outlines = _pairs(stays, old), dict[Subject, _Outline]()
    for stay in stays.all:
        subject, portraits = stay.subject, stay.portraits
        person = person_id(subject.name)
        if subject not in outlines:
            outlines[subject] = _Outline.of(subject, tracklet_ids)
        ids, starts, ends, vector = outlines[subject]
        tracklets = ids[(starts < stay.ended) & (ends >= stay.started)].tolist()
        if stay in erased and person is None:
            rows.erase_faces(tracklets)
            pairs.pop(stay, None)
            continue
        best = stay.boxes[stay.boxes["time"] == portraits[0].time].tobytes() if portraits else None
        new = NewSighting(
            *(stay.started, stay.ended, person),
            score=None if subject.by_hand else subject.score,
            corrected=subject.by_hand or (person is None and stay in refused),
            boxes=stay.boxes.tobytes(),
            tracklets=tracklets,
            views=[each.packed for each in portraits],
            portrait=best,
            vector=vector,
        )
        rows.put_sighting(pairs.get(stay), new, tag)
    kept = {each.id for each in pairs.values()}
    # A correction from format 1 that no face could be found for is the user's word all the same.
    rows.drop_sightings(e.id for e in old if e.id not in kept and (e.boxes or not e.corrected))


def _pairs(stays: Stays, old: Sequence[OldSighting]) -> dict[Stay, OldSighting]:
    """Those that share the most boxes are one."""
    unchanged = {stay.boxes.tobytes(): stay for stay in stays.all}
    pairs = {unchanged[each.boxes]: each for each in old if each.boxes in unchanged}
    shared = []
    for each in old:
        if each.boxes and each.boxes not in unchanged:
            counts = stays.counts(unpack_boxes(each.boxes))
            shared += [(-counts[place], each, place) for place in np.flatnonzero(counts)]
    taken = set()
    for _, each, place in sorted(shared, key=lambda one: (one[0], one[1].id)):
        if each.id not in taken and pairs.setdefault(stays.all[place], each) is each:
            taken.add(each.id)
    return pairs
