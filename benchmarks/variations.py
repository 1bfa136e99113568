"""The clips with truth, and `chokepoint` mirrored, reversed, turned and slowed to 10 fps."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import av
import numpy as np

from facetrail import Pipeline, Recogniser, Settings, VideoFile
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.evaluation.scorer import Scorer
from facetrail.evaluation.tracking import TrackingScores
from facetrail.evaluation.truth import Truth, read_truth
from facetrail_models.arrays import Image

OTB = ("david", "faceocc2", "boy", "girl")
VARIATIONS = ("mirrored", "reversed", "10fps", "sideways", "upside-down")
CLIPS = ("chokepoint", *(f"chokepoint {variation}" for variation in VARIATIONS), *OTB, "sofa")


def score(
    data: Path, clip: str, recogniser: Recogniser, settings: Settings | None = None, skip: int = 0
) -> TrackingScores:
    """Skipping some frames at the start moves every detection, and so tries other luck."""
    with opened(data, clip) as (frames, truth):
        pipeline, scorer = Pipeline(recogniser, settings), Scorer(truth)
        for frame in islice(frames, skip, None):
            scorer.add(pipeline.process(frame))
    return scorer.scores().tracking


@contextlib.contextmanager
def opened(data: Path, clip: str) -> Iterator[tuple[Iterator[Frame], Truth]]:
    name, _, variation = clip.partition(" ")
    folder = next(data.glob(f"*/{name}"))
    with VideoFile(next(folder.glob("video.*"))) as video:
        yield _VARIATIONS[variation](video, read_truth(folder / "gt.txt"))


def _moved(
    move_pixels: Callable[[Image], Image],
    move_box: Callable[[Box, int, int], Box],
    video: VideoFile,
    truth: Truth,
) -> tuple[Iterator[Frame], Truth]:
    def move(frame: Frame) -> Frame:
        planes = [move_pixels(plane) for plane in (frame.luma, *frame.chroma)]
        packed = np.concatenate([p.ravel() for p in planes]).reshape(-1, planes[0].shape[1])
        return Frame(av.VideoFrame.from_ndarray(packed, "yuv420p"), frame.number, frame.time)

    first = next(iter(video))
    video.seek(0)
    boxes = {
        number: [replace(b, box=move_box(b.box, first.width, first.height)) for b in row]
        for number, row in truth.frames.items()
    }
    return map(move, video), Truth(boxes)


def _reversed(video: VideoFile, truth: Truth) -> tuple[Iterator[Frame], Truth]:
    frames = list(video)
    last = frames[-1]
    backwards = (
        Frame(frame.planar, last.number + 1 - frame.number, last.time - frame.time)
        for frame in reversed(frames)
    )
    return backwards, Truth({last.number + 1 - n: row for n, row in truth.frames.items()})


def _every_third(video: VideoFile, truth: Truth) -> tuple[Iterator[Frame], Truth]:
    frames = (Frame(f.planar, f.number // 3 + 1, f.time) for f in video if f.number % 3 == 1)
    return frames, Truth({n // 3 + 1: row for n, row in truth.frames.items() if n % 3 == 1})


_VARIATIONS = {
    "": lambda video, truth: (iter(video), truth),
    "mirrored": partial(_moved, np.fliplr, lambda b, w, h: b._replace(left=w - b.right)),
    "sideways": partial(_moved, np.rot90, lambda b, w, h: Box(b.top, w - b.right, b[3], b[2])),
    "upside-down": partial(_moved, np.flip, lambda b, w, h: Box(w - b.right, h - b.bottom, *b[2:])),
    "reversed": _reversed,
    "10fps": _every_third,
}
