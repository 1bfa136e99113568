"""Covers that the user has drawn: how they follow their object, and which of them stand."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import dropwhile, islice

import cv2
import numpy as np

from facetrail.core.decisions import Verb
from facetrail.core.errors import InputError
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.core.picture import resize
from facetrail.detection.cuts import Cut, Cuts
from facetrail.media.files import VideoFile
from facetrail.timelines.analysis import BOX, Rows
from facetrail.timelines.decisions import SAME_TIME, Decision
from facetrail.tracking import flow
from facetrail_models.arrays import Floats, Image

PATIENCE = 1.0  # s for which a cover goes on after its object was last seen
SIDE = 24  # px across an object as it is compared
REACH = 10  # of those pixels around where it is expected, in which it is looked for
SURE = 0.8  # likeness to its remembered look, from which flow is believed without a search
ALIKE = 0.35  # below this likeness, the object is not there
MEMORY = 0.25  # s in which the remembered look gives way to the present one, as when a head turns
PACE_TIME = 0.2  # s over which its speed is averaged
NOISE = 4.0  # variance in grey levels that is no texture
BETTER = 0.1  # by which a place that was searched out must beat the one that flow gives
WHOLE = 0.75  # of an object; with less in the picture, it may be leaving
REWIND = 30  # frames that are decoded at once, to be gone through backwards
SLIVER = 0.35  # of an object; when less of it is in the picture, it cannot be told


def standing(edits: Iterable[Decision]) -> list[Rows]:
    """The boxes of each drawn cover. A later one that shares a box with it takes its place."""
    covers: list[Rows] = []
    for edit in (edit for edit in edits if edit.verb in (Verb.COVER, Verb.UNCOVER)):
        at = next((n for n, each in enumerate(covers) if shares(each, edit.anchors)), len(covers))
        covers[at : at + 1] = [edit.anchors] if edit.verb is Verb.COVER else []
    return covers


def shares(one: Rows, other: Rows) -> bool:
    """Whether they have the very same box in some frame."""
    _, ours, theirs = np.intersect1d(one["time"], other["time"], return_indices=True)
    return bool((one["box"][ours] == other["box"][theirs]).all(axis=1).any())


def followed(frames: Iterable[Frame], box: Box) -> Iterator[tuple[int, float, Box, bool]]:
    """A `BOX` for each frame, from the first up to a cut or until the object has gone.

    The frames may also run backwards.
    """
    cuts, target = Cuts(), None
    for frame in frames:
        if cuts.before(frame) is Cut.SHOT or (target and not target.follow(frame)):
            return
        target = target or _FollowedObject(frame, box)
        yield frame.number, frame.time, target.box, False


def retimed(
    boxes: Rows, times: Floats, span: range, video: VideoFile, watch: Callable[[Frame], object]
) -> Rows:
    """A cover's boxes for another span of frames, counted from 0, of a video with these times.

    Where that is longer, it follows its object as far as it can, and then stays where it is.
    """
    places = times.searchsorted(boxes["time"] - SAME_TIME)
    if not (kept := (span.start <= places) & (places < span.stop)).any():
        raise InputError("a cover's new span must overlap its old one")

    def read(start: int, stop: int) -> Iterator[Frame]:
        video.seek(times[start])
        for frame in islice(
            dropwhile(lambda f: f.time < times[start] - SAME_TIME, video), stop - start
        ):
            watch(frame)
            yield frame

    def backwards(start: int, stop: int) -> Iterator[Frame]:
        for end in range(stop, start, -REWIND):
            yield from reversed(list(read(max(end - REWIND, start), end)))

    def onward(frames: Iterator[Frame], end: int, count: int) -> Floats:
        box = Box(*boxes["box"][end].tolist())
        found = [each[2] for each in followed(frames, box)] if count > 0 else []
        return np.pad(found or [box], ((0, max(count, 0)), (0, 0)), "edge")[1 : count + 1]

    first, last = int(places[0]), int(places[-1])
    before = onward(backwards(span.start, first + 1), 0, first - span.start)
    after = onward(read(last, span.stop), -1, span.stop - 1 - last)
    added = np.zeros(len(before) + len(after), BOX)
    frames = np.r_[span.start : first, last + 1 : span.stop]
    added["number"], added["time"] = frames + 1, times[frames]
    added["box"] = np.concatenate([before[::-1], after])
    return np.concatenate([added[: len(before)], boxes[kept], added[len(before) :]])


class _FollowedObject:
    """Flow carries it from frame to frame, but would as soon hold on to what lay behind it.

    So it must also go on looking like itself.
    """

    def __init__(self, frame: Frame, box: Box) -> None:
        self.box, self._time, self._seen_at = box, frame.time, frame.time
        self._patch = flow.seed(frame.luma, box)
        self._pace: Floats = np.zeros(2)
        self._look, _ = _around(frame, box, 0)

    def follow(self, frame: Frame) -> bool:
        """Whether it may still be in the picture."""
        elapsed, self._time = abs(frame.time - self._time), frame.time
        before, expected = self.box, _moved(self.box, self._pace * elapsed)
        (carried,) = flow.follow(frame.luma, [flow.Move(self._patch, before, expected)])
        box = carried[1] if carried else expected
        likeness = self._match(frame, box, 1)[0] if carried else 0.0
        if likeness < SURE:
            found, there = self._match(frame, expected, REACH)
            if found > likeness + BETTER:
                likeness, box = found, there
        # A part of an object is like much else, so it must be very like, and teaches nothing.
        whole = box.shared(frame.bounds) >= WHOLE * box.area
        if likeness >= (ALIKE if whole else SURE):
            self.box, self._seen_at = box, frame.time
            pace = np.subtract(box.centre, before.centre) / max(elapsed, 1e-3)
            self._pace += (pace - self._pace) * -math.expm1(-elapsed / PACE_TIME)
            look, inside = _around(frame, box, 0)
            self._look += (look - self._look) * (whole * inside * -math.expm1(-elapsed / MEMORY))
        else:
            self.box = expected
        self._patch = flow.seed(frame.luma, self.box)
        return abs(frame.time - self._seen_at) <= PATIENCE and self.box.shared(frame.bounds) > 0

    def _match(self, frame: Frame, box: Box, reach: int) -> tuple[float, Box]:
        """How like itself it is within `reach` of a box, from -1 to 1, and where.

        As in SSIM, brightness and contrast count too: correlation alone would take any faint
        gradient for it. Only its part in the picture is compared.
        """
        pixels, inside = _around(frame, box, reach)
        shown, look, ones = inside.astype(np.float32), self._look - 128, np.ones_like(self._look)
        pixels = (pixels - 128) * shown
        count = cv2.matchTemplate(shown, ones, cv2.TM_CCORR).clip(1)

        def mean(picture: Floats, template: Floats) -> Floats:
            return np.asarray(cv2.matchTemplate(picture, template, cv2.TM_CCORR) / count)

        ours, theirs = mean(shown, look), mean(pixels, ones)
        variances = mean(shown, look**2) - ours**2 + mean(pixels**2, ones) - theirs**2
        shared = mean(pixels, look) - ours * theirs
        scores = (2 * shared + NOISE) / (variances + (ours - theirs) ** 2 / 2 + NOISE)
        _, best, _, at = cv2.minMaxLoc(scores * (count >= SLIVER * SIDE**2))
        return best, _moved(box, np.subtract(at, reach) * box[2:] / SIDE)


def _moved(box: Box, by: Floats) -> Box:
    return box._replace(left=box.left + float(by[0]), top=box.top + float(by[1]))


def _around(frame: Frame, box: Box, reach: int) -> tuple[Floats, Image]:
    """A box at `SIDE` pixels with `reach` more on each side, and which are in the picture."""
    side, fine = SIDE + 2 * reach, 3  # sampled finer and averaged, since a large object would alias
    left, top, width, height = box.grown(side / SIDE)
    x, y = width / side / fine, height / side / fine
    where = np.array([[x, 0, left + x / 2 - 0.5], [0, y, top + y / 2 - 0.5]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    pixels = cv2.warpAffine(
        frame.luma, where, (side * fine,) * 2, None, flags, cv2.BORDER_REPLICATE
    )
    middles = (np.arange(side) + 0.5) * fine
    columns, rows = (left + x * middles) / frame.width, (top + y * middles) / frame.height
    inside = np.outer(abs(rows - 0.5) < 0.5, abs(columns - 0.5) < 0.5)
    return resize(pixels, (side, side)).astype(np.float32), inside
