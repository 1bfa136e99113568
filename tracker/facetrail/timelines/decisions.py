"""The user's decisions on a timeline, and how they fall on the boxes of an analysis.

Each is anchored to the times and boxes that the user was shown, not to ids or tracklets. So it
outlives a new analysis with other models, and it reaches no face that the user did not see.
"""

import itertools
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from facetrail.core.decisions import Verb
from facetrail.timelines.analysis import Rows
from facetrail_models.arrays import Floats

SAME_BOX = 0.3  # IoU; two detectors' boxes of one face reach it
SAME_TIME = 0.0005  # s

Indices = NDArray[np.intp]


def new_key() -> str:
    return uuid.uuid4().hex


@dataclass(frozen=True, eq=False)
class Decision:
    verb: Verb
    anchors: Rows
    """Every `analysis.BOX` that it applies to."""
    name: str | None = None
    """The name that it gives, that a merge keeps, or that the other verbs take away."""
    subject: int = 0
    """The id that its boxes get if it parts them from others: their subject's, or a new one."""
    replaces: str | None = None
    """The name that they had, if it gives another or takes that away."""
    key: str = field(default_factory=new_key)
    """Its id in the log. A decision on several sightings or subjects has one of these for each."""
    undone: bool = False
    stored: tuple[Path, int, bool] | None = None
    """The store that it was read from, its target's id there, and whether it was undone then."""

    def is_from(self, store: Path) -> bool:
        return self.stored is not None and self.stored[0] == store


def reaches(decisions: Sequence[Decision], boxes: Rows, pieces: Indices) -> list[Indices]:
    """The boxes that each falls on. They are in order of time, and `pieces` are their tracklets.

    A tracklet that is mostly under the anchors is taken whole. Of another, that stretch is, which
    cuts it in two for later decisions.
    """
    found, pieces, members = [], pieces.copy(), grouped(pieces) if decisions else {}
    times, fresh = np.ascontiguousarray(boxes["time"]), itertools.count(pieces.max(initial=0) + 1)
    for decision in decisions:
        under, reached = hits(decision.anchors, boxes, times), [np.empty(0, np.intp)]
        for piece, places in grouped(pieces[under]).items():
            own = members[piece]
            if decision.verb is Verb.SPLIT or 2 * len(places) <= len(own):
                inside = (under[places].min() <= own) & (own <= under[places].max())
                members[piece], own = own[~inside], own[inside]
                pieces[own] = cut = next(fresh)
                members[cut] = own
            reached.append(own)
        found.append(np.sort(np.concatenate(reached)))
    return found


def hits(anchors: Rows, boxes: Rows, times: Floats | None = None) -> Indices:
    """For each anchor that has one, the box of its frame that overlaps it most.

    `times` are those of the boxes, if they are at hand in one piece.
    """
    times = np.ascontiguousarray(boxes["time"]) if times is None else times
    start, stop = (times.searchsorted(anchors["time"] + side) for side in (-SAME_TIME, SAME_TIME))
    best, overlap = np.full(len(anchors), -1), np.full(len(anchors), SAME_BOX)
    for offset in range((stop - start).max(initial=0)):
        (rows,) = np.nonzero(start + offset < stop)
        iou = overlaps(anchors["box"][rows], boxes["box"][start[rows] + offset])
        better = iou > overlap[rows]
        best[rows[better]], overlap[rows[better]] = start[rows[better]] + offset, iou[better]
    return best[best >= 0]


def overlaps(a: Floats, b: Floats) -> Floats:
    """The IoU of each box of `a` with the box of `b` in the same row."""
    sides = np.minimum(a[:, :2] + a[:, 2:], b[:, :2] + b[:, 2:]) - np.maximum(a, b)[:, :2]
    shared = sides.clip(0).prod(axis=1)
    return np.asarray(shared / (a[:, 2:].prod(axis=1) + b[:, 2:].prod(axis=1) - shared))


def grouped(keys: Indices) -> dict[int, Indices]:
    """For each key, its places in rising order."""
    order = np.argsort(keys, kind="stable")
    found, starts = np.unique(keys[order], return_index=True)
    return dict(zip(found.tolist(), np.split(order, starts[1:]), strict=False))
