"""Where the crop is in each frame: a function of a video's timeline and its shots."""

import contextlib
import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from facetrail.core.errors import InputError
from facetrail.core.geometry import Box
from facetrail.reframing.aiming import Presence, aim_at, conspicuous
from facetrail.reframing.camera import NEAR, RATE, camera_path
from facetrail.reframing.shots import SourceShot
from facetrail.timelines.analysis import BOX, Rows
from facetrail.timelines.decisions import SAME_TIME
from facetrail.timelines.splicing import REACH
from facetrail.timelines.timeline import Timeline
from facetrail_models.arrays import Floats

MAX_ASPECT = 10  # times as wide as high, or as high as wide
GAP = 2.0  # s; a face that is lost for less has only turned away, and is framed meanwhile
LEAP = 1.0  # crop lengths, and as many again each second, that a face cannot cover unseen
SAME_PLACE = 0.4  # IoU of a face's boxes a fifth of a second apart, above which it has not jumped
OFF_CENTRE = 0.3  # of its prominence is lost by a face at the picture's edge
LONGEST_FRAME = 1.0  # s; a picture that stands for longer counts as no more
SUBPIXELS = 16  # places of a moving crop to a pixel


@dataclass(frozen=True, eq=False)
class Crops:
    times: NDArray[np.float64]
    """Of every frame."""
    boxes: Floats
    """For each: left, top, width and height. A crop at rest lies on even pixels."""
    sizes: Floats
    """For each: the width and height of the source's picture."""

    def at(self, time: float) -> Box:
        """Of the frame that is on screen at this time."""
        return Box(*self.boxes[self._frames(np.array(time))].tolist())

    def holds(self, faces: Rows) -> NDArray[np.bool_]:
        """Whether each of a subject's boxes is inside, as far as the source shows it."""
        frames = self._frames(faces["time"])
        near, far = _corners(faces["box"], self.sizes[frames])
        least, most = _corners(self.boxes[frames], self.sizes[frames])
        return np.asarray(((near >= least) & (far <= most)).all(axis=1))

    def _frames(self, times: Floats) -> NDArray[np.intp]:
        return np.maximum(self.times.searchsorted(times + SAME_TIME) - 1, 0)


def parse_aspect(aspect: str | float) -> float:
    """Width over height, from `9:16`, `1080x1920`, `4/5`, `2.39:1` or a number."""
    sides = re.split("[:x×/]", str(aspect).lower(), maxsplit=1)
    with contextlib.suppress(ValueError, ZeroDivisionError):
        width, height = map(float, [*sides, "1"][:2])
        if height > 0 and 1 / MAX_ASPECT <= width / height <= MAX_ASPECT:
            return width / height
    raise InputError(
        f"an aspect is WIDTH:HEIGHT, such as 9:16, from 1:{MAX_ASPECT} to {MAX_ASPECT}:1; "
        f"not {aspect!r}"
    )


def crop_size(width: int, height: int, aspect: float) -> tuple[int, int]:
    """The largest of this shape in a picture, with the even sides that video needs."""
    across, down = (max(side // 2, 1) for side in (width, height))
    across, down = min(across, round(down * aspect)), min(down, round(across / aspect))
    return 2 * max(across, 1), 2 * max(down, 1)


def plan_crops(
    timeline: Timeline, shots: Sequence[SourceShot], aspect: float, follow: Collection[int] = ()
) -> Crops:
    """`follow` holds ids. Where none of them is near, the crop is on whoever is most prominent."""
    subjects = timeline.subjects
    rows = np.concatenate([np.empty(0, BOX), *(each.boxes for each in subjects)])
    ids = np.repeat([each.id for each in subjects], [len(each.boxes) for each in subjects])
    order = rows["time"].argsort(kind="stable")
    rows, ids = rows[order], ids[order]
    times, boxes = np.ascontiguousarray(rows["time"]), []
    last_aim = last_place = np.nan
    shots = list(_confirmed(shots, timeline))
    for shot in shots:
        size = crop_size(shot.width, shot.height, aspect)
        spare = shot.width - size[0], shot.height - size[1]
        axis = int(spare[1] > spare[0])
        side, bar = size[axis], 2 * np.ceil(min(shot.bars[axis], spare[axis] / 2 - 1) / 2).clip(0)
        travel = max(spare[axis] - 2 * bar, 0) // 2 * 2

        own = slice(*times.searchsorted(shot.times[[0, -1]] + [-SAME_TIME, SAME_TIME]))
        clock = RATE * np.append(0, np.diff(shot.times).clip(max=LONGEST_FRAME).cumsum())
        faces = list(_presences(rows[own], ids[own], follow, shot, clock, axis, side, bar))
        aim = aim_at(faces, round(clock[-1]) + 1, vertical=bool(axis))
        # Where the face stays across a cut, as in a trimmed interview, so does the crop.
        stays = abs(aim.best[0] * side + bar - last_aim) < NEAR / 2 * side
        before = float(np.clip(last_place - bar, 0, travel)) / side if stays else None
        path = camera_path(aim, conspicuous(faces), travel / side, 2 / side, before) * side + bar
        last_aim, last_place = aim.best[-1] * side + bar, path[-1]

        crops = np.tile([0.0, 0.0, *size], (len(clock), 1))
        crops[:, axis] = np.interp(clock, range(len(path)), path)
        boxes.append(np.round(crops * SUBPIXELS) / SUBPIXELS)
    sizes = np.repeat([(s.width, s.height) for s in shots], [len(s.times) for s in shots], axis=0)
    return Crops(np.concatenate([shot.times for shot in shots]), np.concatenate(boxes), sizes)


def _confirmed(shots: Sequence[SourceShot], timeline: Timeline) -> Iterator[SourceShot]:
    """An unsure cut stands only if the largest face comes, goes or jumps at it."""

    def is_cut(shot: SourceShot) -> bool:
        before, after = (
            max((face.box for face in timeline.faces_at(time)), key=lambda b: b.area, default=None)
            for time in shot.times[0] + np.array([-REACH, REACH])
        )
        return shot.sure or (
            before.iou(after) < SAME_PLACE if before and after else before != after
        )

    firsts = [index for index, shot in enumerate(shots) if not index or is_cut(shot)]
    for first, end in itertools.pairwise([*firsts, len(shots)]):
        own = shots[first:end]
        x, y = np.min([shot.bars for shot in own], axis=0)
        yield replace(own[0], times=np.concatenate([shot.times for shot in own]), bars=(x, y))


def _corners(boxes: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """The upper left and the lower right of each box, within pictures of these sizes."""
    return boxes[:, :2].clip(0, sizes), (boxes[:, :2] + boxes[:, 2:]).clip(0, sizes)


def _presences(
    rows: Rows,
    ids: NDArray[np.int_],
    follow: Collection[int],
    shot: SourceShot,
    clock: Floats,
    axis: int,
    side: int,
    bar: float,
) -> Iterator[Presence]:
    """From a shot's boxes. `clock` has each frame's time in samples."""
    near, far = _corners(rows["box"], np.array([shot.width, shot.height]))
    off_centre = abs((near + far)[:, 0] / shot.width - 1)
    prominence = np.sqrt((far - near).prod(axis=1)) * (1 - OFF_CENTRE * off_centre)
    near, far = (near[:, axis] - bar) / side, (far[:, axis] - bar) / side
    when = np.interp(rows["time"], shot.times, clock)

    order = np.flatnonzero(prominence > 0)
    order = order[ids[order].argsort(kind="stable")]
    gaps, moves = np.diff(when[order]) / RATE, abs(np.diff((near + far)[order] / 2))
    apart = (np.diff(ids[order]) != 0) | (gaps > GAP) | (moves > LEAP * (0.5 + gaps))
    for own in np.split(order, np.flatnonzero(apart) + 1) if len(order) else ():
        # A timeline skips frames, so its boxes may run over a cut by a few.
        inner = own[(when[own] > RATE * REACH) & (when[own] < clock[-1] - RATE * REACH)]
        if clock[-1] > 4 * RATE * REACH and not len(inner):
            continue
        samples = np.arange(round(when[own[0]]), round(when[own[-1]]) + 1)
        id = int(ids[own[0]])
        values = (np.interp(samples, when[own], each[own]) for each in (near, far, prominence))
        yield Presence(id, id in follow, int(samples[0]), *values)
