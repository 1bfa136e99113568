"""The clips with truth, and `chokepoint` mirrored, reversed and at a third of its rate."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import av
import numpy as np

from facetrail import Pipeline, Recogniser, Settings, VideoFile
from facetrail.core.frame import Frame
from facetrail.evaluation.scorer import Scorer
from facetrail.evaluation.tracking import TrackingScores
from facetrail.evaluation.truth import Truth, read_truth

OTB = ("david", "faceocc2", "boy", "girl")
CLIPS = ("chokepoint", "chokepoint mirrored", "chokepoint reversed", "chokepoint 10fps", *OTB)


def score(
    data: Path, clip: str, recogniser: Recogniser, settings: Settings | None = None, skip: int = 0
) -> TrackingScores:
    """Skipping some frames at the start moves every sweep, and so tries other luck."""
    name, _, variation = clip.partition(" ")
    folder = data / "video" / name
    truth = read_truth(folder / "gt.txt")
    with VideoFile(next(folder.glob("video.*"))) as video:
        frames, truth = _VARIATIONS[variation](video, truth)
        pipeline, scorer = Pipeline(recogniser, settings), Scorer(truth)
        for frame in islice(frames, skip, None):
            scorer.add(pipeline.process(frame))
    return scorer.scores().tracking


def _mirrored(video: VideoFile, truth: Truth) -> tuple[Iterator[Frame], Truth]:
    def mirror(frame: Frame) -> Frame:
        planes = [plane[:, ::-1].ravel() for plane in (frame.luma, *frame.chroma)]
        packed = np.concatenate(planes).reshape(-1, frame.width)
        return Frame(av.VideoFrame.from_ndarray(packed, "yuv420p"), frame.number, frame.time)

    width = next(iter(video)).width
    video.seek(0)
    boxes = {
        number: [replace(b, box=b.box._replace(left=width - b.box.right)) for b in row]
        for number, row in truth.frames.items()
    }
    return map(mirror, video), Truth(boxes)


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
    "mirrored": _mirrored,
    "reversed": _reversed,
    "10fps": _every_third,
}
