"""Divides a video into its shots, to the frame.

A timeline cannot tell: it skips frames, and its tracker judges a cut without seeing what follows.
Here a cut is a change that stands out from those on both sides of it, and that lasts.
"""

import itertools
from array import array
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from facetrail.core.frame import Frame
from facetrail.core.picture import interpolate
from facetrail_models.arrays import Floats, Image

SIZE = 32, 18  # px of a thumbnail; what moves by one of them counts as no change
LOW_CONTRAST = 8.0  # grey levels of standard deviation; less is not stretched, being mostly noise
BLANK = 1.5  # the same, below which a frame shows nothing, as at the bottom of a fade
LEAST_CHANGE = 0.05  # standard deviations; less is never a cut
SURE_CHANGE = 0.2  # less may also be a subtitle, a lamp or a few lost frames
RISE = 3.0  # times the changes nearby, which motion keeps up and a cut does not
NEARBY = 6  # frames on each side; a slow source may show each picture that often
FLASH = 3  # frames; if the picture is back after so few, there was no cut
DISSOLVES = 2, 4, 8, 16  # frames on each side of the middle of those that are looked for
DISSOLVE_CHANGE = 0.15  # standard deviations between a dissolve's ends, at least
BLEND = 0.22  # of that change, by which its middle may differ from their mean; motion gives 0.5
BLACK = 24  # the grey level up to which a border is a black bar; video's black is 16

_AROUND = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class SourceShot:
    times: NDArray[np.float64]
    """Of its frames."""
    width: int
    height: int
    bars: tuple[float, float] = (0.0, 0.0)
    """The pixels that stay black at both sides, and at both the top and the bottom."""
    sure: bool = True
    """If not, the picture changed little at its start, and it may go on from the one before."""


class _Sketch(NamedTuple):
    grey: Floats
    contrast: float
    pattern: Floats
    """Without its brightness and contrast, so that a change of light is none of the picture."""
    lows: Floats
    highs: Floats
    """Of the pattern, around each pixel."""


def find_shots(frames: Iterable[Frame]) -> list[SourceShot]:
    """From every frame of a video. A dissolve divides in its middle, and a fade at its bottom."""
    recent: deque[_Sketch] = deque(maxlen=2 * max(DISSOLVES) + 1)
    rows = array("d")
    for frame in frames:
        samples = interpolate(frame.luma, (4 * SIZE[0], 4 * SIZE[1]))
        recent.append(now := _sketch(samples))
        rows.extend((frame.time, now.contrast, frame.width, frame.height))
        rows.extend(_bar(samples.max(axis) > BLACK) for axis in (0, 1))
        rows.extend(_change(recent[max(-2 - n, -len(recent))], now) for n in range(FLASH + 1))
        rows.extend(_blend(recent, reach) for reach in DISSOLVES)
    if not rows:
        return []
    columns = np.cumsum([1, 1, 2, 2, FLASH + 1, len(DISSOLVES)])
    table = np.reshape(rows, (-1, columns[-1]))
    times, contrast, sizes, bars, changes, blends = np.split(table, columns[:-1], axis=1)
    starts = _cuts(changes)
    sure = starts & (changes[:, 0] >= SURE_CHANGE)
    sure[1:] |= np.diff(sizes, axis=0).any(axis=1) | np.diff(contrast[:, 0] < BLANK)
    sure[list(_dissolves(blends, starts | sure))] = True
    starts |= sure
    shots = []
    for first, end in itertools.pairwise([0, *np.flatnonzero(starts[1:]) + 1, len(table)]):
        (width, height), (x, y) = sizes[first], sizes[first] * bars[first:end].min(axis=0)
        own = times[first:end, 0].copy()
        shots.append(SourceShot(own, int(width), int(height), (x, y), bool(sure[first])))
    return shots


def _bar(lit: NDArray[np.bool_]) -> float:
    """The share of a row of samples that is dark at each end, up to the first that is lit."""
    dark = int((lit | lit[::-1]).argmax()) if lit.any() else len(lit)
    return dark and (dark + 0.5) / len(lit)


def _sketch(samples: Image) -> _Sketch:
    grey = cv2.resize(samples, SIZE, interpolation=cv2.INTER_AREA).astype(np.float32)
    mean, contrast = (value.item() for value in cv2.meanStdDev(grey))
    pattern = (grey - mean) / max(contrast, LOW_CONTRAST)
    lows, highs = cv2.erode(pattern, _AROUND), cv2.dilate(pattern, _AROUND)
    return _Sketch(grey, contrast, pattern, lows, highs)


def _change(before: _Sketch, now: _Sketch) -> float:
    """By how much, on average, a pixel lies outside the range of those that were around it."""
    explained = cv2.min(cv2.max(now.pattern, before.lows), before.highs)
    return cv2.norm(now.pattern, explained, cv2.NORM_L1) / explained.size


def _blend(recent: deque[_Sketch], reach: int) -> float:
    """How far the frame `reach` back is from an even mix of two unlike pictures around it."""
    if len(recent) <= 2 * reach:
        return np.inf
    before, middle, now = recent[-1 - 2 * reach], recent[-1 - reach], recent[-1]
    if min(before.contrast, now.contrast) < LOW_CONTRAST or _change(before, now) < DISSOLVE_CHANGE:
        return np.inf
    mix = (before.grey + now.grey) / 2
    return float(np.std(middle.grey - mix) / np.std(now.grey - before.grey))


def _cuts(changes: Floats) -> NDArray[np.bool_]:
    """Whether each frame starts a shot, from its change since each of the few frames before."""
    count, steps = len(changes), changes[:, 0]
    later = np.pad(changes, ((0, FLASH), (0, 0)), constant_values=np.inf)
    # The least change between any frame before this one and any from it on.
    lasting = np.min([later[n : n + count, n:].min(axis=1) for n in range(FLASH + 1)], axis=0)
    nearby = sliding_window_view(np.pad(steps, NEARBY), 2 * NEARBY + 1)
    # A converted frame rate spreads a cut over two steps, and one more may be the next cut.
    usual = np.sort(np.delete(nearby, [NEARBY - 1, NEARBY, NEARBY + 1], axis=1))[:, -2]
    peak = steps >= maximum_filter1d(steps, 3)
    return np.asarray(peak & (steps > RISE * usual) & (lasting > LEAST_CHANGE))


def _dissolves(blends: Floats, cuts: NDArray[np.bool_]) -> Iterator[int]:
    """The middle of each run of frames that are mixes, unless it has a cut."""
    misfits = [np.roll(column, -reach) for reach, column in zip(DISSOLVES, blends.T, strict=True)]
    mixed = np.flatnonzero(np.min(misfits, axis=0) < BLEND)
    for run in np.split(mixed, np.flatnonzero(np.diff(mixed) > max(DISSOLVES)) + 1):
        if len(run) and not cuts[max(run[0] - NEARBY, 0) : run[-1] + NEARBY + 1].any():
            yield (run[0] + run[-1]) // 2
