"""Finds and removes the combs that motion leaves between an interlaced picture's two fields."""

import math
from fractions import Fraction
from typing import Literal, NamedTuple

import av
import cv2
import numpy as np

from facetrail_models.arrays import Image

COLUMNS = 48  # that are sampled to look for combs
TOOTH = 12  # grey levels by which a row must stand out from both its neighbours
TEETH = 5  # such rows, one below the other; a thin line is no comb
COMBED = 0.0015  # of the samples; progressive footage seldom has a tenth of that
LOPSIDED = 1.3  # times; fields three steps apart fit at least this much worse than those one apart
INTERVALS = 0.03, 2.0  # s between looks: at first, and at most
MEMORY = 60.0  # s for which a video counts as interlaced after a look has shown that

Order = Literal["auto", "tff", "bff"]
"""Which field comes first, in FFmpeg's words: as the picture is tagged, the top, or the bottom."""


class Fields(NamedTuple):
    """What it takes to deinterlace a picture."""

    order: Order = "auto"
    before: av.VideoFrame | None = None
    """The picture before it, which shows what has not moved and can keep both fields."""


def deinterlaced(picture: av.VideoFrame, fields: Fields) -> av.VideoFrame:
    """The picture at the time of its first field.

    FFmpeg's filters would wait for the next picture. Each gets a graph of its own and is the last
    in it, which costs no sharpness, delays no live frame, and leaves frames free to be skipped.
    """
    pictures = [picture]
    if (before := fields.before) and _layout(before) == _layout(picture):
        pictures.insert(0, before)
    graph = av.filter.Graph()
    graph.threads = 1
    width, height, kind = _layout(picture)
    source = graph.add_buffer(width=width, height=height, format=kind, time_base=Fraction(1))
    name = "bwdif" if len(pictures) > 1 else "yadif"  # the faster one leaves a lone picture combed
    deinterlacer = graph.add(name, mode="send_frame", parity=fields.order)
    graph.link_nodes(source, deinterlacer, graph.add("buffersink")).configure()
    for each in *pictures, None:
        graph.vpush(each)
    return [graph.vpull() for _ in pictures][-1]


class Combs:
    """Looks for fields in a video that has no tag for them, as copies often have not.

    Fine blinds look like combs. But fields also differ in time: of two frames' fields, one pair
    lies one step apart and the other three, as FFmpeg's `idet` has it.
    """

    def __init__(self) -> None:
        self._looked_at = self._found_at = -math.inf
        self._interval = INTERVALS[0]
        self._suspect: Image | None = None
        self._order: Order = "auto"

    def is_due(self, time: float) -> bool:
        return self._suspect is not None or time - self._looked_at >= self._interval

    def look(self, luma: Image, time: float) -> None:
        columns = np.ascontiguousarray(luma[: len(luma) // 2 * 2, :: len(luma[0]) // COLUMNS + 1])
        before, self._suspect, self._looked_at = self._suspect, None, time
        if before is None:
            self._interval = min(1.5 * self._interval, INTERVALS[1])
            self._suspect = columns if _is_combed(columns) else None
        elif before.shape == columns.shape:
            one, other = _misfit(columns, before), _misfit(before, columns)
            if max(one, other) > LOPSIDED * max(min(one, other), _misfit(before, before)):
                self._found_at, self._order = time, "tff" if one < other else "bff"

    def order_at(self, time: float) -> Order | None:
        """None while the video counts as progressive."""
        return self._order if time - self._found_at <= MEMORY else None


def _layout(picture: av.VideoFrame) -> tuple[int, int, str]:
    return picture.width, picture.height, picture.format.name


def _is_combed(columns: Image) -> bool:
    if len(columns) < 2 * TEETH:
        return False
    above, rows, below = columns[:-2], columns[1:-1], columns[2:]
    over, under = (
        cv2.subtract(rows, cv2.max(above, below)),
        cv2.subtract(cv2.min(above, below), rows),
    )
    teeth = (cv2.max(over, under) > TOOTH).view(np.uint8)
    return cv2.countNonZero(cv2.erode(teeth, np.ones((TEETH, 1), np.uint8))) > COMBED * teeth.size


def _misfit(top: Image, bottom: Image) -> float:
    """How badly the bottom field of one picture fits between the top field's rows of another."""
    between = cv2.addWeighted(top[:-2:2], 0.5, top[2::2], 0.5, 0)
    return cv2.norm(between, bottom[1:-1:2], cv2.NORM_L1)
