"""Finds and removes the combs that motion leaves between an interlaced picture's two fields.

It works on one picture at a time, so that a frame needs no neighbour and may be decoded alone.
FFmpeg's filters need the next frame, or else halve the detail of what stands still.
"""

import math

import cv2
import numpy as np

from facetrail_models.arrays import Image

TOOTH = 3  # of 255 levels by which a row must stand out from both its neighbours
COMB = 3, 5  # px across, and rows, over which teeth must alternate; a thin line is no comb
REACH = np.ones((3, 9), np.uint8)  # rows of a field and px around a comb that are taken to move
SURE_TOOTH = 12  # of 255 levels; the same as TOOTH, where no tag says that there are fields
COLUMNS = 48  # that are sampled to look for those
COMBED = 0.0015  # of the samples; progressive footage seldom has a tenth of that
LOPSIDED = 1.3  # times; fields three steps apart fit at least this much worse than those one apart
INTERVAL = 1.0  # s between looks
MEMORY = 60.0  # s for which a video counts as interlaced after a look has shown that


def deinterlaced(plane: Image, bits: int = 8) -> Image:
    """The plane at the time of its top field. Where nothing moved, both fields are kept."""
    if len(plane) < 2 * COMB[1]:
        return plane
    result = plane.copy()
    first, second = np.ascontiguousarray(result[::2]), result[1::2]
    below = np.concatenate([first[1:], first[-1:]])[: len(second)]
    above, late = first[: len(second)], np.ascontiguousarray(second)
    teeth = _teeth(above, late, below, TOOTH << (bits - 8))
    combs = cv2.dilate(cv2.erode(teeth, np.ones((COMB[1] // 2, COMB[0]), np.uint8)), REACH)
    second[...] = cv2.copyTo(cv2.addWeighted(above, 0.5, below, 0.5, 0), combs, late)
    return result


class Combs:
    """Looks for fields in a video that has no tag for them, as copies often have not.

    Fine blinds look like combs. Two fields also differ in time: each is more like one field of
    the frame beside it than like the other, as FFmpeg's `idet` has it.
    """

    def __init__(self) -> None:
        self._looked_at = self._found_at = -math.inf
        self._suspect: Image | None = None

    def is_due(self, time: float) -> bool:
        return self._suspect is not None or time - self._looked_at >= INTERVAL

    def look(self, luma: Image, time: float) -> None:
        columns = np.ascontiguousarray(luma[: len(luma) // 2 * 2, :: len(luma[0]) // COLUMNS + 1])
        before, self._suspect, self._looked_at = self._suspect, None, time
        if before is None:
            self._suspect = columns if _is_combed(columns) else None
        elif before.shape == columns.shape:
            near, far = sorted([_misfit(before, columns), _misfit(columns, before)])
            if far > LOPSIDED * max(near, _misfit(before, before)):
                self._found_at = time

    def at(self, time: float) -> bool:
        return time - self._found_at <= MEMORY


def _is_combed(columns: Image) -> bool:
    if len(columns) < 2 * COMB[1]:
        return False
    teeth = _teeth(columns[:-2], columns[1:-1], columns[2:], SURE_TOOTH)
    combs = cv2.erode(teeth, np.ones((COMB[1], 1), np.uint8))
    return cv2.countNonZero(combs) > COMBED * combs.size


def _misfit(top: Image, bottom: Image) -> float:
    """How badly the odd rows of one picture fit between the even rows of another."""
    return cv2.norm(
        cv2.addWeighted(top[:-2:2], 0.5, top[2::2], 0.5, 0), bottom[1:-1:2], cv2.NORM_L1
    )


def _teeth(above: Image, rows: Image, below: Image, levels: int) -> Image:
    """A mask of the samples that are brighter than both their neighbours, or darker than both."""
    over, under = (
        cv2.subtract(rows, cv2.max(above, below)),
        cv2.subtract(cv2.min(above, below), rows),
    )
    return (cv2.max(over, under) > levels).view(np.uint8)
