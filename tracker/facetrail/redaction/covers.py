"""Turns the thorough search's tracks into a cover for each frame of each face."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from facetrail.core.geometry import Box
from facetrail.core.look import LEAST_SIZE
from facetrail.redaction.tracks import GUESSED, margins, tracklets
from facetrail.timelines.analysis import Rows
from facetrail_models.arrays import Floats

MARGIN = 1.43  # times a face's box; an ellipse of 1.41 passes through the box's corners
SLACK = 0.5  # px more on each side, for the detector's error on a small face
HEAD_SHAPE = 1.25  # a face's height over its width, where its box cannot tell
STEADY = 0.07  # s on each side over which a cover's size and tilt are smoothed
LEAD = 0.1  # s of cover before a face is first found and after it is last; it is half seen then
PACE_TIME = 0.2  # s at a track's end from which its speed is taken
LAPSE = 0.5  # s that are taken to pass between the frames of a time-lapse
DOUBT = 0.06  # a track that is within this of the score that it needs is worth the user's look

SEARCHED = np.dtype(
    [
        ("time", "<f8"),
        ("cut", "?"),  # a shot begins
        ("leap", "?"),  # much time has passed in the scene, as in a time-lapse
        ("stretch", "<f8"),  # `Picture.stretch`
        ("crowded", "<f4", 2),  # its size if it has more faces than can be followed, or 0
        ("checksum", "<u4"),  # of a few of its pixels
    ]
)
ROW = np.dtype(
    [
        ("number", "<i4"),  # of the frame, counted from 1
        ("time", "<f8"),
        ("box", "<f4", 4),  # the face's
        ("cover", "<f4", 5),
        ("tracklet", "<i4"),
        ("margin", "<f4"),  # its track's; one below 0 is no face, and is kept only to be reviewed
        ("stretch", "<i4"),  # within it, nothing suggests that the tracklet has changed faces
        ("seen", "?"),  # False in a gap, and on the way in and out
        ("view", "<i4"),  # its place among the sampled observations, or -1
    ]
)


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

    @classmethod
    def whole(cls, bounds: Box) -> Self:
        """For all of a picture, at any size that the user has chosen."""
        return cls.over(bounds.grown(1 / LEAST_SIZE))

    def contains(self, x: float, y: float) -> bool:
        offset = complex(x - self.x, y - self.y) * np.exp(-1j * math.radians(self.roll))
        return math.hypot(offset.real / self.width, offset.imag / self.height) <= 0.5


@dataclass(frozen=True, eq=False)
class DetectedFaces:
    """Where a video's faces are. It depends on no gallery, choice or edit."""

    frames: Rows
    """A `SEARCHED` for each."""
    observations: Rows
    """An `OBSERVATION` for each track in each frame."""
    views: Rows | None = None
    """Of each sampled one, as a `FaceSampler` takes them. They identify people."""
    packets: bytes = b""
    """The file's `packet_checksums`, if it is of a file."""

    @functools.cached_property
    def times(self) -> Floats:
        return np.ascontiguousarray(self.frames["time"])

    @functools.cached_property
    def shots(self) -> NDArray[np.intp]:
        """Numbers each frame's."""
        return np.cumsum(self.frames["cut"])

    @functools.cached_property
    def rows(self) -> Rows:
        """A `ROW` for each face in each frame, tracklet by tracklet."""
        observations = self.observations
        steps = np.diff(self.times, prepend=self.times[:1])
        clock = self.times + np.cumsum((LAPSE - steps).clip(0) * self.frames["leap"])
        sampled = observations[observations["sampled"]]
        views = {each: n for n, each in enumerate(sampled[["track", "frame"]].tolist())}
        ordered = observations[np.argsort(observations["track"], kind="stable")]
        tracks = np.split(ordered, np.flatnonzero(np.diff(ordered["track"])) + 1)
        tracks = [track for track in tracks if (track["score"] > 0).any()]
        parts, stretches = [np.empty(0, ROW)], 0
        for track, margin in zip(tracks, margins(tracks, self.shots), strict=True):
            for tracklet in tracklets(track, clock) if margin > -DOUBT else ():
                rows = cover_rows(tracklet, clock, self.shots)
                frames, number = rows["number"] - 1, int(track["track"][0])
                rows["time"], rows["tracklet"], rows["margin"] = (
                    self.times[frames],
                    len(parts),
                    margin,
                )
                rows["view"] = [views.get((number, frame), -1) for frame in frames.tolist()]
                rows["stretch"] += stretches
                stretches = rows["stretch"][-1] + 1
                parts.append(rows)
        return np.concatenate(parts)


def cover_rows(tracklet: Rows, times: Floats, shots: NDArray[np.intp], lead: float = LEAD) -> Rows:
    """A `ROW` for every frame from its way in to its way out, within its shots."""
    seen, boxes = tracklet["frame"], tracklet["box"]
    first, last = times[seen[[0, -1]]]
    start = max(times.searchsorted(first - lead), shots.searchsorted(shots[seen[0]]))
    stop = min(times.searchsorted(last + lead, "right"), shots.searchsorted(shots[seen[-1]] + 1))
    frames = np.arange(start, stop)
    when, known = times[frames], seen[tracklet["score"] != GUESSED]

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
    spin = np.exp(1j * np.radians(tracklet["roll"]))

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
    rows["number"], rows["box"] = frames + 1, faces
    rows["cover"], rows["seen"] = np.column_stack([steady, size, rolls]), np.isin(frames, known)
    breaks = np.interp(frames, seen, tracklet["breaks"]).round()
    rows["stretch"][1:] = np.cumsum((np.diff(breaks) != 0) | np.diff(rows["seen"]))
    return rows


def _sides(boxes: Floats, rolls: Floats) -> Floats:
    """The width and height of the covers of faces with these boxes and rolls."""
    quarters = np.round(rolls / 90)
    shape = (boxes[:, 3] / boxes[:, 2]) ** np.where(quarters % 2, -1, 1)
    askew = abs(rolls - 90 * quarters) / 45  # at 1, the box is square whatever the face's shape
    stretch = np.sqrt(shape ** (1 - askew) * HEAD_SHAPE**askew)
    size = np.sqrt(boxes[:, 2] * boxes[:, 3])
    return np.asarray(np.column_stack([size / stretch, size * stretch]) * MARGIN + 2 * SLACK)
