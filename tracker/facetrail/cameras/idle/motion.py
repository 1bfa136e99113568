"""Two signs that something has come into view: in a stream's packets, and in its pictures."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from facetrail.core.changes import differences, without_specks
from facetrail.core.frame import Frame, plane_pixels
from facetrail.core.picture import resize
from facetrail_models.arrays import Floats, Image

# `benchmarks/idle.py signs` tests these against heads, noise and encoders of many kinds.
GROUPS, LEAST_GROUPS = 8, 4  # idle groups of pictures that are remembered, and that are needed
HEAD_BYTES = 400.0  # 2/3 of what the plainest head with a face of 40 px adds where noise is coded
HEAD_SHARE = 5.0  # or, if less, this many times the bytes that a key frame spends on such an area
SLACK, LIMIT = 1.0, 3.5  # standard deviations: Page's k and h, for a false sign in 2,500 packets
PEAK_MARGIN = 2.0  # times the peak that an idle group usually reaches, as at the tick of a clock
SHOT_NOISE = 1.5  # times the root of the mean size: the standard deviation that noise gives
STEERED = 0.25  # of that; steadier sizes are a rate control's work
ROOM = 3.5  # heads' bytes; in larger packets a rate control can make room for one unseen
KEY_RATIO = (
    10  # times the mean size; a smaller key frame shows a rate control with no time to spare
)
LEAST_LIMIT = 0.2  # of a head's bytes; a stream that could be held to less gains nothing by it

SAMPLES_PER_FACE = 4  # thumbnail pixels across the smallest face
CHANGE = 8  # grey levels; less than the tracker needs before it searches a region
FAINT_CHANGE = 4  # the same in a picture with little contrast
ROUGH = 1.5  # times either, in a preview, whose errors add up: as much as the tracker needs
CLOCK_BAND = 0.15  # of the height, at the top and the bottom: where cameras print the time
CLOCK_SHARE = 0.02  # of the picture, at most
TICKS = 3  # looks in a row, a second or more apart, in which a clock's last digit has changed

_DIGITS = np.ones((5, 11), np.uint8)


class _Usual(NamedTuple):
    sizes: list[float]
    """By the place after the key frame: the first packets refine it, and B-frames are smaller."""
    slack: float
    limit: float


class PacketSizes:
    """Learns a stream's packet sizes while nothing moves, and tells when they depart from that.

    The test is a two-sided CUSUM (Page, 1954), which sums a slow entry up as well. It is `telling`
    only if the smallest head would trip it: heavy noise or a constant bit rate can hide one.
    """

    def __init__(self) -> None:
        self._groups: deque[tuple[int, Sequence[int]]] = deque(maxlen=GROUPS)
        self._usual: _Usual | None = None
        self._sums = 0.0, 0.0

    @property
    def telling(self) -> bool:
        return self._usual is not None

    def departs(self, place: int, size: int) -> bool:
        """Call it for each packet but key frames. `place` is 0 for the one after a key frame."""
        if (usual := self._usual) is None:
            return False
        excess = size - usual.sizes[min(place, len(usual.sizes) - 1)]
        above, below = self._sums if place else (0.0, 0.0)
        self._sums = max(above + excess - usual.slack, 0.0), max(below - excess - usual.slack, 0.0)
        if departs := max(self._sums) > usual.limit:
            self._sums = 0.0, 0.0
        return departs

    def learn(self, key: int, sizes: Sequence[int], pixels: int, min_face: float) -> None:
        """From a key frame and the packets up to the next, during which nothing moved."""
        self._groups.append((key, sizes))
        self._usual = None
        key, mean = min(key for key, _ in self._groups), sum(sizes) / len(sizes)
        head = min(HEAD_BYTES * (min_face / 40) ** 1.5, HEAD_SHARE * key * min_face**2 / pixels)
        if len(self._groups) < LEAST_GROUPS or mean > min(ROOM * head, key / KEY_RATIO):
            return
        groups = [group for _, group in self._groups]
        table = np.empty((len(groups), max(map(len, groups))))
        for row, group in zip(table, groups, strict=True):
            row[:], row[: len(group)] = sorted(group)[len(group) // 2], group
        # Each group is held against the others, as the next will be.
        others = [[m for m in range(len(table)) if m != n] for n in range(len(table))]
        filled = np.arange(table.shape[1]) < [[len(group)] for group in groups]
        misses = (table - np.median(table[others], 1)) * filled
        usual = float(np.median(table))
        deviation = 1.48 * float(np.median(np.abs(misses[filled])))
        natural = SHOT_NOISE * math.sqrt(usual)
        if usual > head / 2 and deviation < STEERED * natural:
            return
        deviation = max(deviation, natural)
        slack = SLACK * deviation
        peak = float(np.median(_peaks(misses, slack)))
        if slack + max(LIMIT * deviation, peak) <= head:
            limit = max(LIMIT * deviation, PEAK_MARGIN * peak, LEAST_LIMIT * head)
            limit = min(limit, head - slack)
            self._usual = _Usual(np.median(table, 0).tolist(), slack, limit)


def _peaks(excesses: Floats, slack: float) -> Floats:
    """The most that either of the two sums reaches in each row."""
    walks = np.cumsum(np.array([excesses, -excesses]) - slack, -1)
    peaks: Floats = (walks - np.minimum.accumulate(np.minimum(walks, 0), -1)).max((0, 2))
    return peaks


def _thumbnail(frame: Frame, step: float) -> Image:
    """Neither turned nor deinterlaced: that takes time, and a preview could not do it alike."""
    picture, luma = frame.decoded, frame.decoded.format.components[0]
    if not (picture.format.is_planar and luma.is_luma and luma.bits == 8):
        picture = picture.reformat(format="yuv420p")
    sides = frame.width * frame.height / picture.height, picture.height
    width, height = (max(2, round(side / step)) for side in sides)
    return resize(plane_pixels(picture, 0), (width, height)).copy()


class PictureChanges:
    """Holds each picture against the last that had changed, so that slow change adds up too.

    A clock that is printed near the top or the bottom is learnt, and then is no change.
    """

    def __init__(self) -> None:
        self._reference: Image | None = None
        self._rest: Image | None = None

    @property
    def restored(self) -> bool:
        """Whether the last change has brought back the picture that was at `rest`."""
        rest, reference = self._rest, self._reference
        return rest is not None and reference is not None and not self._differ(rest, reference)

    def rest(self) -> None:
        self._rest = self._reference

    def changed(
        self, frame: Frame, min_face: float, *, adopt: bool = True, rough: bool = False
    ) -> bool:
        """Unless it may `adopt` this picture, the next is held against the same as before."""
        thumbnail = _thumbnail(frame, max(min_face / SAMPLES_PER_FACE, 1.0))
        if self._reference is None or self._reference.shape != thumbnail.shape:
            if adopt:
                self._adopt(thumbnail, frame)
                self._ticked, self._rest = (frame.time, thumbnail), None
                self._ticks = self._clock = np.zeros_like(thumbnail)
            return True
        if abs(frame.time - self._ticked[0]) >= 1:
            self._find_clock(differences(thumbnail, self._ticked[1], self._levels))
            self._ticked = frame.time, thumbnail
        changed = self._differ(thumbnail, self._reference, ROUGH if rough else 1)
        if changed and adopt:
            self._adopt(thumbnail, frame)
        return changed

    def _adopt(self, thumbnail: Image, frame: Frame) -> None:
        self._reference = thumbnail
        self._levels = max(round(CHANGE / frame.levels.gain), FAINT_CHANGE)

    def _differ(self, one: Image, other: Image, margin: float = 1) -> bool:
        changed = cv2.subtract(differences(one, other, round(margin * self._levels)), self._clock)
        return cv2.hasNonZero(without_specks(changed))

    def _find_clock(self, changed: Image) -> None:
        band = round(CLOCK_BAND * len(changed))
        changed[band : len(changed) - band] = 0
        self._ticks = np.minimum(self._ticks + 1, TICKS) * cv2.dilate(changed, _DIGITS)
        clock = (self._ticks == TICKS).astype(np.uint8)
        self._clock = clock * (cv2.countNonZero(clock) <= CLOCK_SHARE * clock.size)
