"""A recording's sightings are a view of its timeline: one for each visit of each subject."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from facetrail.library.packing import unpack_boxes
from facetrail.storage.timelines import Membership, NewSighting, OldSighting, TimelineRows
from facetrail.timelines.analysis import BOX, Trajectory
from facetrail.timelines.decisions import Indices, hits
from facetrail.timelines.subjects import Subject, SubjectVisit
from facetrail.timelines.timeline import Timeline
from facetrail_models.arrays import Floats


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
        # Where a decision has cut a tracklet, its template holds another face too.
        pure = sum(len(each.boxes) for each in own) == len(subject.boxes)
        vector = template.embedding.to_bytes() if template and pure else None
        return cls(np.array([ids[each] for each in own]), starts, ends, vector)


def project(timeline: Timeline, rows: TimelineRows, tag: str, *, judged: bool) -> bool:
    """Bring the stored ids, clusters and sightings into line. Sightings keep their ids.

    `rows` hold this timeline's tracklets, in its order. Says whether it has erased a face.
    """
    trajectories, old, erased = timeline.analysis.trajectories, rows.sightings(tag), False
    tracklet_ids = dict(zip(trajectories, rows.tracklet_ids(), strict=True))
    clusters = {n: (place, c) for place, c in enumerate(timeline.clusters) for n in c.numbers}
    rows.put_memberships(
        {
            key: Membership(each.id, place, cluster.photo, cluster.score)
            for each, key in tracklet_ids.items()
            for place, cluster in [clusters[each.tracklet.number]]
        }
    )
    pairs = _pairs(timeline.visits, old)
    outlines = {subject: _Outline.of(subject, tracklet_ids) for subject in timeline.subjects}
    for visit in timeline.visits:
        subject, portraits, boxes = visit.subject, visit.portraits, visit.boxes
        ids, starts, ends, vector = outlines[subject]
        tracklets = ids[(starts < visit.ended) & (ends >= visit.started)].tolist()
        if subject.erased:
            erased |= rows.erase_faces(tracklets)
            pairs.pop(visit, None)
            continue
        stored = subject.decision and subject.decision.stored
        new = NewSighting(
            *(visit.started, visit.ended, subject.score, subject.photo),
            target_id=stored[1] if stored else None,
            boxes=boxes.tobytes(),
            tracklets=tracklets,
            views=[each.packed for each in portraits],
            portrait=boxes[boxes["time"] == portraits[0].time].tobytes() if portraits else None,
            vector=vector,
        )
        rows.put_sighting(pairs.get(visit), new, tag, judged=judged)
    kept = {each.id for each in pairs.values()}
    # A correction from format 1 that no face could be found for is the user's word all the same.
    rows.drop_sightings(e.id for e in old if e.id not in kept and (e.boxes or not e.decided))
    return erased


def _pairs(
    visits: Sequence[SubjectVisit], old: Sequence[OldSighting]
) -> dict[SubjectVisit, OldSighting]:
    """Those that share the most boxes are one."""
    unchanged = {visit.boxes.tobytes(): visit for visit in visits}
    pairs = {unchanged[each.boxes]: each for each in old if each.boxes in unchanged}
    boxes = np.concatenate([np.empty(0, BOX), *(visit.boxes for visit in visits)])
    owners = np.arange(len(visits)).repeat([len(visit.boxes) for visit in visits])
    order, shared, taken = np.argsort(boxes["time"], kind="stable"), [], set()
    boxes, owners, times = boxes[order], owners[order], boxes["time"][order]
    for each in (each for each in old if each.boxes and each.boxes not in unchanged):
        near = slice(*times.searchsorted([each.started - 1, each.ended + 1]))
        counts = np.bincount(owners[near][hits(unpack_boxes(each.boxes or b""), boxes[near])])
        shared += [
            (-counts[place], each.id, place, each) for place in np.flatnonzero(counts).tolist()
        ]
    for *_, place, each in sorted(shared):
        if each.id not in taken and pairs.setdefault(visits[place], each) is each:
            taken.add(each.id)
    return pairs
