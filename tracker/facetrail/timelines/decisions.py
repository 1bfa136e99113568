"""The user's decisions on a timeline, and how they fall on the boxes of an analysis.

Each is anchored to the times and boxes that the user was shown, not to ids or tracklets. So it
outlives a new analysis with other models, and it reaches no face that the user did not see.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from facetrail.core.decisions import Verb
from facetrail.timelines.analysis import Rows

SAME_BOX = 0.3  # IoU; two detectors' boxes of one face reach it
SAME_TIME = 0.0005  # s

Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Decision:
    verb: Verb
    anchors: Rows
    """Every `analysis.BOX` that it applies to."""
    name: str | None = None
    """The name that it gives, that a merge keeps, or that the other verbs take away."""
    subject: int = 0
    """The id that its boxes get, if it parts them from others."""
    replaces: str | None = None
    """The name that they had, if it gives another."""
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    """Its id in the log. A decision on several sightings has one of these for each."""
    undone: bool = False
    stored: tuple[Path, int, bool] | None = None
    """The store that it was read from, its target's id there, and whether it was undone then."""

    def is_from(self, store: Path) -> bool:
        return self.stored is not None and self.stored[0] == store


def reaches(decisions: Sequence[Decision], boxes: Rows, pieces: Indices) -> list[Indices]:
    """The boxes that each falls on. They are in order of time, and `pieces` are their tracklets."""
    found, pieces = [], pieces.copy()
    for decision in decisions:
        found.append(np.flatnonzero(_reach(decision, boxes, pieces)))
        pieces[found[-1]] += pieces.max(initial=0) + 1  # it cuts a tracklet inside which it ends
        pieces = np.unique(pieces, return_inverse=True)[1]
    return found


def _reach(decision: Decision, boxes: Rows, pieces: Indices) -> NDArray[np.bool_]:
    """A tracklet that is mostly under the anchors is taken whole. Of another, that stretch is."""
    under, count = hits(decision.anchors, boxes), pieces.max(initial=0) + 1
    first, last = np.full(count, len(boxes)), np.full(count, -1)
    np.minimum.at(first, pieces[under], under)
    np.maximum.at(last, pieces[under], under)
    if decision.verb is not Verb.SPLIT:
        most = 2 * np.bincount(pieces[under], minlength=count) > np.bincount(
            pieces, minlength=count
        )
        first[most], last[most] = 0, len(boxes)
    order = np.arange(len(boxes))
    return (first[pieces] <= order) & (order <= last[pieces])


def hits(anchors: Rows, boxes: Rows) -> Indices:
    """For each anchor that has one, the box of its frame that overlaps it most."""
    start = np.searchsorted(boxes["time"], anchors["time"] - SAME_TIME)
    stop = np.searchsorted(boxes["time"], anchors["time"] + SAME_TIME)
    best, overlap = np.full(len(anchors), -1), np.full(len(anchors), SAME_BOX)
    for offset in range((stop - start).max(initial=0)):
        (rows,) = np.nonzero(start + offset < stop)
        a, b = anchors["box"][rows], boxes["box"][start[rows] + offset]
        sides = np.minimum(a[:, :2] + a[:, 2:], b[:, :2] + b[:, 2:]) - np.maximum(a, b)[:, :2]
        shared = sides.clip(0).prod(axis=1)
        iou = shared / (a[:, 2:].prod(axis=1) + b[:, 2:].prod(axis=1) - shared)
        better = iou > overlap[rows]
        best[rows[better]], overlap[rows[better]] = start[rows[better]] + offset, iou[better]
    return best[best >= 0]
