"""Turns tracks into covers, in hindsight: which are faces, and where each is in every frame."""

import io
import itertools
import math
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from facetrail.core.geometry import Box
from facetrail.timelines.analysis import Rows
from facetrail_models.arrays import Floats, Image

MARGIN = 1.43  # times a face's box; an ellipse of 1.41 passes through the box's corners
SLACK = 0.5  # px more on each side, for the detector's error on a small face
HEAD_SHAPE = 1.25  # a face's height over its width, where its box cannot tell
STEADY = 0.07  # s on each side over which a cover's size and tilt are smoothed
LEAD = 0.1  # s of cover before a face is first found and after it is last; it is half seen then
PACE_TIME = 0.2  # s at a track's end from which its speed is taken
BEST = 3  # detections; a track is judged by these and by its median one
MISSING_SCORE = 0.55  # what stands in for the best that a track is too short to have
LUCK = 0.1  # the best score of a hand or a cushion seldom exceeds what a face needs by more
SIZES, NEEDED = (16, 48), (0.58, 0.76)  # px, and the score needed: a real small face scores less
NEEDED_AT_EDGE = 0.66  # ...and so does one that the picture's edge cuts
CLEAR = 0.88  # the score of a plain face, which a large upright one in a turned shot must reach
TURNED_ODDS = 20  # clear turned faces to each upright one, from which a shot counts as turned
FAIR = 0.8  # of the score needed; a fainter detection does not show that a face is still there
LINGER = 0.5  # s for which a track is believed before and after a fair detection
FAINT = 0.4  # the score of a dull picture's face that keeps it believed for `MAX_GAP`
MAX_GAP = 2.0  # s for which a face may be missing and still be covered all along its way
GUESSED = -1.0  # in place of a score
DOUBT = 0.06  # a track that is within this of the score that it needs is worth the user's look

ROW = np.dtype(
    [
        ("number", "<i4"),  # of the frame, counted from 1
        ("time", "<f8"),
        ("box", "<f4", 4),  # the face's
        ("cover", "<f4", 5),
        ("path", "<i4"),
        ("stretch", "<i4"),  # within it, nothing suggests that the path has changed faces
        ("seen", "?"),  # False in a gap, and on the way in and out
    ]
)
CELLS = 4  # across and down the grid of colours around a face
SURROUNDINGS = np.dtype([("time", "<f8"), ("box", "<f4", 4), ("colours", "u1", (CELLS, CELLS, 3))])
CLOSE_LOOK = np.dtype(
    [
        ("box", "<f8", 4),
        ("score", "<f8"),
        ("landmarks", "<f4", (5, 2)),
        ("roll", "<f8"),
        ("stretch", "<f8"),  # the frame's
    ]
)


class View(NamedTuple):
    colours: Image
    look: Rows
    """The `CLOSE_LOOK` from which it was embedded."""
    values: NDArray[np.float16]


class Cover(NamedTuple):
    """An ellipse, all of which is hidden. Its soft edge lies outside it."""

    x: float
    y: float
    width: float
    height: float
    roll: float = 0.0
    """Degrees clockwise."""

    @classmethod
    def over(cls, box: Box, roll: float = 0.0) -> Self:
        """For the box of a face with this roll."""
        ((width, height),) = _sides(np.array([box]), np.array([roll])).tolist()
        return cls(*box.centre, width, height, roll)

    def contains(self, x: float, y: float) -> bool:
        offset = complex(x - self.x, y - self.y) * np.exp(-1j * math.radians(self.roll))
        return math.hypot(offset.real / self.width, offset.imag / self.height) <= 0.5


class Sample(NamedTuple):
    frame: int
    """Counted from 0."""
    left: float
    top: float
    width: float
    height: float
    roll: float
    score: float
    """0 where flow carried the box, and `GUESSED` where only a side of the face was followed."""
    breaks: int
    at_edge: bool = False
    dull: bool = False
    """The picture's contrast had to be stretched."""

    @property
    def box(self) -> Box:
        return Box(*self[1:5])

    @property
    def is_sure(self) -> bool:
        """It scores what a face of its size and place must."""
        return bool(self.score >= _needed(np.array([self]))[0])


class Path:
    """One track's samples, packed: hours of video then take megabytes."""

    def __init__(self) -> None:
        self._values = array("d")
        self.views: dict[int, View] = {}
        """By frame."""

    def add(self, sample: Sample) -> None:
        self._values.extend(sample)

    @property
    def table(self) -> Floats:
        return np.array(self._values).reshape(-1, len(Sample._fields))

    @property
    def margin(self) -> float:
        """By how much its best detections exceed what a face of their size must score."""
        table = self.table
        found = table[table[:, 6] > 0]
        scores, surest = np.sort(found[:, 6])[::-1], found[np.argsort(-found[:, 6])[:BEST]]
        best = np.append(scores, [MISSING_SCORE] * BEST)[:BEST].mean()
        # A face that is clear once may turn away for the rest, and a dim one never be clear.
        score = max(scores[0] - LUCK, (best + np.median(scores)) / 2)
        return float(score - _needed(surest).min())

    def runs(self, times: Floats) -> list[Floats]:
        """Its table, without the long times in which it stuck to whatever was left in the place."""
        table = self.table
        if table[:, 6].max() < CLEAR:  # it may be a sleeve, whose sides can be followed for long
            when = times[table[:, 0].astype(int)]
            soon = _near(when, np.sort(when[table[:, 6] > 0]), LINGER)
            table = table[(table[:, 6] != GUESSED) | soon & (table[:, 8] > 0)]
        guessed = table[table[:, 6] == GUESSED, 0]
        table = table[np.lexsort((-table[:, 6], table[:, 0]))]
        table = table[np.diff(table[:, 0], prepend=-1) > 0]  # the surest sample of each frame
        when = times[table[:, 0].astype(int)]
        fair = when[table[:, 6] >= np.minimum(FAIR * _needed(table), table[:, 6].max())]
        near = _near(when, fair, LINGER)
        # In a dim or flat picture, a face that looks down scores little for long.
        near |= _near(when, fair, MAX_GAP) & (table[:, 6] >= FAINT) & (table[:, 9] > 0)
        near &= table[:, 6] != GUESSED
        # Through a short gap, the straight way between two detections is the better guess.
        gaps = np.diff(when[near], prepend=-np.inf, append=np.inf)[when[near].searchsorted(when)]
        near |= np.isin(table[:, 0], guessed) & (gaps > MAX_GAP)
        return np.split(table[near], np.flatnonzero(np.diff(when[near]) > MAX_GAP) + 1)

    @property
    def is_worth_keeping(self) -> bool:
        return self.margin > -DOUBT


@dataclass(frozen=True, eq=False)
class Footage:
    """Where a video's faces are. It depends on no gallery, choice or edit."""

    times: Floats
    """Of every frame."""
    rows: Rows
    """A `ROW` for each face in each frame, path by path."""
    margins: Floats
    """Of each path: `Path.margin`. One below 0 is no face, and is kept only to be reviewed."""
    crowded: Floats
    """For each frame, its width and height if it has more faces than can be followed, or 0."""
    cuts: Floats
    """The time at which each shot but the first begins."""
    surroundings: Rows
    """The `SURROUNDINGS` of each face a few times a second, in order of time."""
    embedded: NDArray[np.intp]
    """The place in `rows` of each of those."""
    looks: Rows
    """The `CLOSE_LOOK` of each."""
    embeddings: NDArray[np.float16]
    """The values of each one's `Embedding`. They identify people, so `to_bytes` leaves them out."""
    packets: NDArray[np.uint8] = field(default_factory=lambda: np.empty(0, np.uint8))
    """The file's `packet_checksums`, if it is of a file."""

    @classmethod
    def of(
        cls,
        times: Floats,
        shots: Sequence[int],
        paths: Sequence[Path],
        crowded: Sequence[tuple[int, Box]] = (),
        clock: Floats | None = None,
    ) -> Self:
        """`shots` are the frames, counted from 0, at which each shot begins.

        `clock` gives the time in the scene for each frame, which in a time-lapse runs faster.
        """
        clock = times if clock is None else clock
        judged = zip(paths, _margins(paths, shots), strict=True)
        runs = [(p, run, m) for p, m in judged if m > -DOUBT for run in p.runs(clock)]
        views, count = list[tuple[int, int, View]](), 0
        starts, parts, stretches = np.array([*shots, len(times)]), [np.empty(0, ROW)], 0
        for number, (path, table, _) in enumerate(runs):
            rows = _rows(table, clock, starts)
            rows["time"] = times[rows["number"] - 1]
            rows["path"], rows["stretch"] = number, rows["stretch"] + stretches
            parts.append(rows)
            stretches = rows["stretch"].max() + 1
            frames = enumerate((rows["number"] - 1).tolist(), count)
            views += [(n, row, path.views[n]) for row, n in frames if n in path.views]
            count += len(rows)
        margins = np.array([margin for *_, margin in runs])
        sizes = np.zeros((len(times), 2), np.float32)
        for frame, bounds in crowded:
            sizes[frame] = bounds[2:]
        views.sort(key=lambda view: view[:2])
        rows, embedded = np.concatenate(parts), np.array([view[1] for view in views], np.intp)
        around = [(times[n], rows["box"][row], view.colours) for n, row, view in views]
        looks = np.array([view.look for *_, view in views], CLOSE_LOOK)
        values = np.array([view.values for *_, view in views], np.float16)
        cuts, colours = times[list(shots[1:])], np.array(around, SURROUNDINGS)
        return cls(times, rows, margins, sizes, cuts, colours, embedded, looks, values)

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        bare = replace(self, embeddings=self.embeddings[:0])
        np.savez(file, *(getattr(bare, each.name) for each in fields(bare)))
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        with np.load(io.BytesIO(content)) as arrays:
            return cls(*arrays.values())


def _margins(paths: Sequence[Path], shots: Sequence[int]) -> Iterator[float]:
    """In a shot that is sideways or upside down, the upright search takes bodies for faces."""
    detections = [table[table[:, 6] > 0] for table in (path.table for path in paths)]
    places = [np.searchsorted(shots, found[:, 0], "right") - 1 for found in detections]
    uprights = [np.cos(np.radians(found[:, 5])) > 0.5**0.5 for found in detections]
    clear = np.zeros((len(shots), 2))  # for each shot: turned, and upright
    for found, shot, upright in zip(detections, places, uprights, strict=True):
        np.add.at(clear, (shot, upright.astype(int)), found[:, 6] >= CLEAR)
    turned = clear[:, 0] > TURNED_ODDS * (clear[:, 1] + 1)
    for path, found, shot, upright in zip(paths, detections, places, uprights, strict=True):
        large = np.median(np.sqrt(found[:, 3] * found[:, 4])) > SIZES[-1]
        suspect = large and turned[shot].all() and upright.mean() > 0.5
        yield min(path.margin, found[:, 6].max() - CLEAR) if suspect else path.margin


def _near(times: Floats, others: Floats, reach: float) -> NDArray[np.bool_]:
    """Whether each time is within this of one of the others, which are in order."""
    return others.searchsorted(times + reach, "right") > others.searchsorted(times - reach)


def _needed(table: Floats) -> Floats:
    needed = np.interp(np.sqrt(table[:, 3] * table[:, 4]), SIZES, NEEDED)
    return np.asarray(np.where(table[:, 8], np.minimum(needed, NEEDED_AT_EDGE), needed))


def _rows(table: Floats, times: Floats, shots: Floats) -> Rows:
    """A row for every frame from a path's way in to its way out, within its shots."""
    seen, boxes = table[:, 0].astype(int), table[:, 1:5]
    first, last = times[seen[[0, -1]]]
    start = max(times.searchsorted(first - LEAD), shots[shots <= seen[0]][-1])
    stop = min(times.searchsorted(last + LEAD, "right"), shots[shots > seen[-1]][0])
    frames = np.arange(start, stop)
    when, known = times[frames], seen[table[:, 6] != GUESSED]

    def along(values: Floats) -> Floats:
        return np.column_stack([np.interp(frames, seen, column) for column in values.T])

    centres, sides = along(boxes[:, :2] + boxes[:, 2:] / 2), along(boxes[:, 2:])
    # Beyond its ends a face may stop or go on, so the cover goes half the way and grows by it.
    drift = np.zeros_like(centres)
    for edge, inner, beyond in (
        (first, min(first + PACE_TIME, last), when < first),
        (last, max(last - PACE_TIME, first), when > last),
    ):
        way = centres[when.searchsorted(edge)] - centres[when.searchsorted(inner)]
        drift[beyond] = np.outer(abs(when[beyond] - edge), way) / PACE_TIME / 2
    centres += drift
    spin = np.exp(1j * np.radians(table[:, 5]))

    step = np.median(np.diff(when)) if len(when) > 1 else 0.0
    window = 2 * round(STEADY / max(step, 0.01)) + 1
    cos, sin = uniform_filter1d(along(np.column_stack([spin.real, spin.imag])), window, 0).T
    rolls = np.degrees(np.arctan2(sin, cos))
    steady = uniform_filter1d(centres, min(window, 3), 0, mode="nearest")
    faces = np.column_stack([centres - sides / 2, sides])
    needed = _sides(faces, rolls) + 2 * np.hypot(*(abs(steady - centres) + abs(drift)).T)[:, None]
    # The mean of running maxima over the same window is smooth, and never less than is needed.
    size = uniform_filter1d(maximum_filter1d(needed, window, 0), window, 0)

    rows = np.zeros(len(frames), ROW)
    rows["number"], rows["time"], rows["box"] = frames + 1, when, faces
    rows["cover"], rows["seen"] = np.column_stack([steady, size, rolls]), np.isin(frames, known)
    marks = zip(along(table[:, 7:8]).round().ravel(), rows["seen"], strict=True)
    rows["stretch"][1:] = np.cumsum([a != b for a, b in itertools.pairwise(marks)])
    return rows


def _sides(boxes: Floats, rolls: Floats) -> Floats:
    """The width and height of the covers of faces with these boxes and rolls."""
    quarters = np.round(rolls / 90)
    shape = (boxes[:, 3] / boxes[:, 2]) ** np.where(quarters % 2, -1, 1)
    askew = abs(rolls - 90 * quarters) / 45  # at 1, the box is square whatever the face's shape
    stretch = np.sqrt(shape ** (1 - askew) * HEAD_SHAPE**askew)
    size = np.sqrt(boxes[:, 2] * boxes[:, 3])
    return np.asarray(np.column_stack([size / stretch, size * stretch]) * MARGIN + 2 * SLACK)
