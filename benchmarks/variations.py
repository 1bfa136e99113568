"""The clips with truth, as they are, mirrored, reversed, turned, or spoilt by FFmpeg."""

import cmath
import contextlib
import math
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

import av
import numpy as np

from facetrail import Gallery, Pipeline, Recogniser, Settings, VideoFile, replay
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.evaluation.scorer import Scorer
from facetrail.evaluation.tracking import TrackingScores
from facetrail.evaluation.truth import Truth, TruthBox, read_truth
from facetrail_models.arrays import Image
from facetrail_models.sets import ModelSet

OTB = ("david", "faceocc2", "boy", "girl")
VARIATIONS = ("mirrored", "reversed", "10fps", "sideways", "upside-down")
CLIPS = ("chokepoint", *(f"chokepoint {variation}" for variation in VARIATIONS), *OTB, "sofa")
FRAMES = 300  # of a scene that is spoilt
MATCH_IOU = 0.3
_NOISE = "format=yuv420p,noise=alls=3:allf=t"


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


@dataclass(frozen=True)
class Fault:
    filters: str = "null"
    """FFmpeg's, on a picture of `size`."""
    size: tuple[int, int] | None = None
    """None is 360 px high, in the scene's own shape."""
    roll: float = 0.0
    step: int = 1
    """The scene's frames for each of the clip's."""
    rate: int | None = None
    flags: tuple[str, ...] = ()


def _levels(gain: float, black: int) -> str:
    return "lutrgb=" + ":".join(f"{c}=val*{gain}+{black}" for c in "rgb") + f",{_NOISE}"


FAULTS = {
    "clean": Fault(),
    "960x1080": Fault(size=(960, 1080)),
    "352x480": Fault(size=(352, 480)),
    "704x240": Fault(size=(704, 240)),
    **{f"{roll} degrees": Fault(roll=roll) for roll in (45, 120, 215, 305)},
    "glare": Fault(_levels(0.2, 110)),
    "dim": Fault(_levels(0.15, 0)),
    "dim with a lamp": Fault(_levels(0.15, 0) + ",drawbox=20:20:90:50:white:fill"),
    "glare with bars": Fault(_levels(0.2, 110) + ",drawbox=0:0:iw:ih:black:12"),
    "flashes": Fault("eq=brightness=0.55:contrast=1.3:enable='eq(mod(n,12),6)'"),
    "interlaced": Fault(
        "tinterlace=interleave_top,setfield=tff", step=2, flags=("-flags", "+ildct")
    ),
    "combed": Fault("tinterlace=interleave_top,setfield=prog", step=2),
    "time-lapse": Fault("framestep=15", step=15, rate=30),
    "1 fps": Fault("framestep=30", step=30),
}


def spoil(folder: Path, fault: Fault, out: Path, frames: range = range(FRAMES)) -> Truth:
    """Write these frames of a folder's video with the fault, unless `out` exists."""
    with VideoFile(source := next(folder.glob("video.*"))) as video:
        first, rate = next(iter(video)), fault.rate or round(video.rate) / fault.step
    width, height = size = fault.size or (round(180 * first.width / first.height) * 2, 360)
    filters = f"trim=start_frame={frames.start}:end_frame={frames.stop},"
    filters += f"scale={width}:{height},setsar=0,{fault.filters},settb=AVTB,setpts=N/{rate}/TB"
    spin = cmath.rect(1, math.radians(fault.roll))
    if fault.roll:
        size = (math.ceil(math.hypot(width, height) / 2) * 2,) * 2
        filters += f",rotate={fault.roll}*PI/180:ow={size[0]}:oh={size[1]}"
    if not out.exists():
        coding = "-pix_fmt", "yuv420p", "-preset", "veryfast", "-crf", "18", "-threads", "1"
        options = "-vf", filters, "-r", str(rate), "-an", *coding, *fault.flags
        subprocess.run(
            ["ffmpeg", "-nostdin", "-v", "error", "-i", source, *options, out], check=True
        )

    def moved(true: TruthBox) -> TruthBox:
        x, y = width / first.width, height / first.height
        (across, down), (wide, high) = true.box.centre, (true.box.width * x, true.box.height * y)
        centre = complex(across * x - width / 2, down * y - height / 2) * spin + complex(*size) / 2
        cos, sin = spin.real, spin.imag
        sides = math.hypot(wide * cos, high * sin), math.hypot(wide * sin, high * cos)
        return TruthBox(true.id, Box.around(centre.real, centre.imag, *sides), true.counts)

    truth = read_truth(folder / "gt.txt")
    rows = (truth.frames.get(index + 1, ()) for index in frames[:: fault.step])
    return Truth({n: [*map(moved, row)] for n, row in enumerate(rows, 1)}, truth.names)


def count(video: Path, truth: Truth, models: ModelSet, gallery: Gallery | None) -> Counter[str]:
    """True `boxes`, those `found`, `named` and named `wrong`, and `false` boxes."""
    counts, names = Counter[str](), truth.names or {}
    for result in replay(video, models, gallery):
        row = truth.frames.get(result.frame.number, ())
        counts["boxes"] += sum(true.counts for true in row)
        for face in result.faces:
            true = max(row, key=lambda true: true.box.iou(face.box), default=None)
            if true is None or true.box.iou(face.box) < MATCH_IOU:
                counts["false"] += 1
            elif true.counts:
                counts["found"] += 1
                counts["named" if face.name == names.get(true.id) else "wrong"] += bool(face.name)
    return counts
