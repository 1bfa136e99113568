"""The user's corrections to a timeline, and how they fall on the boxes of an analysis.

An edit is anchored to the times and boxes that the user was shown, not to ids or tracklets. So it
outlives a new analysis with other models, and it reaches no face that the user did not see.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from facetrail.timelines.analysis import Rows

SAME_BOX = 0.3  # IoU; two detectors' boxes of one face reach it
SAME_TIME = 0.0005  # s

Indices = NDArray[np.intp]


class EditKind(StrEnum):
    NAME = "name"
    MERGE = "merge"
    SPLIT = "split"
    NOT_THIS_PERSON = "not this person"
    NOT_A_FACE = "not a face"
    HIDE = "hide"
    SHOW = "show"
    COVER = "cover"
    UNCOVER = "uncover"


BLUR_KINDS = EditKind.HIDE, EditKind.SHOW, EditKind.COVER, EditKind.UNCOVER
"""They say what `blur` covers, and nothing about who is who."""


@dataclass(frozen=True, eq=False)
class Edit:
    kind: EditKind
    anchors: Rows
    """Every `analysis.BOX` that it applies to."""
    name: str | None = None
    """The name that it gives, that a merge keeps, or that the other kinds take away."""


@dataclass(frozen=True)
class Label:
    """What the edits say of a group of boxes."""

    name: str | None = None
    refused: frozenset[str] = frozenset()
    hidden: bool = False


def apply_edits(edits: Sequence[Edit], boxes: Rows, pieces: Indices) -> tuple[Indices, list[Label]]:
    """For each box the last edit that reached it, counted from 1, and each edit's label.

    `boxes` are in order of time, and `pieces` gives the tracklet of each.
    """
    last, labels, pieces = np.zeros(len(boxes), np.intp), [Label()], pieces.copy()
    for edit in (each for each in edits if each.kind not in BLUR_KINDS):
        reached = _reach(edit, boxes, pieces)
        pieces[reached] += pieces.max(initial=0) + 1  # where it ends inside a tracklet, it cuts it
        pieces = np.unique(pieces, return_inverse=True)[1]
        labels.append(_label(edit, [labels[number] for number in np.unique(last[reached])]))
        last[reached] = len(labels) - 1
    return last, labels


def _label(edit: Edit, before: Sequence[Label]) -> Label:
    refused = frozenset().union(*(label.refused for label in before))
    match edit.kind:
        case EditKind.NAME:
            return Label(edit.name, refused - {edit.name})
        case EditKind.MERGE:
            given = next((each.name for each in reversed(before) if each.name), None)
            return Label(given, refused - {edit.name})
        case EditKind.NOT_A_FACE:
            return Label(hidden=True)
    return Label(None, refused.union([edit.name] if edit.name else []))


def _reach(edit: Edit, boxes: Rows, pieces: Indices) -> NDArray[np.bool_]:
    """A tracklet that is mostly under the anchors is taken whole. Of another, that stretch is."""
    under, count = hits(edit.anchors, boxes), pieces.max(initial=0) + 1
    first, last = np.full(count, len(boxes)), np.full(count, -1)
    np.minimum.at(first, pieces[under], under)
    np.maximum.at(last, pieces[under], under)
    if edit.kind is not EditKind.SPLIT:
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
