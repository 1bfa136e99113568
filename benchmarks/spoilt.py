"""How many faces are found and named in clips that FFmpeg has spoilt, beside the clean clip.

    python -m benchmarks.spoilt [--scenes couch,nanny] [--faults dim,flashes]

Every second person of a scene is enrolled from the clean photos, and then the others.
"""

import argparse
import cmath
import math
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import data_folder, print_markdown

from facetrail import Enroller, Gallery, VideoFile, replay
from facetrail.core.geometry import Box
from facetrail.core.threads import limit_threads
from facetrail.evaluation.truth import Truth, TruthBox, read_truth
from facetrail_models.sets import ModelSet, load_models

SCENES = "couch,costume,dialogue,nanny,newspanel,tradeshow"
FRAMES = 300  # of each scene
MATCH_IOU = 0.3
_NOISE = "format=yuv420p,noise=alls=3:allf=t"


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


def _rows(
    scenes: Sequence[str], faults: Sequence[str], scratch: Path, homes: str
) -> Iterator[list[object]]:
    models, galleries = load_models(data_folder() / "models"), {}
    for scene in scenes:
        people = sorted((data_folder() / "scenes" / scene / "people").iterdir())
        for half in 0, 1:
            galleries[scene, half] = gallery = Gallery(Path(tempfile.mkdtemp(dir=homes)))
            for person in people[half::2]:
                Enroller(models, gallery).enrol_files(person.name, sorted(person.iterdir()))
    for name in faults:
        total, each, seconds = Counter[str](), [], 0.0
        for scene in scenes:
            video = scratch / f"{scene} {name}.mp4"
            truth = spoil(data_folder() / "scenes" / scene, FAULTS[name], video)
            seconds -= time.process_time()
            counts = sum(
                (count(video, truth, models, galleries[scene, h]) for h in (0, 1)), Counter()
            )
            seconds += time.process_time()
            total += counts
            each.append(f"{2 * counts['named'] / counts['boxes']:.0%}")
        found, false, named, wrong = (
            total[k] / total["boxes"] for k in ("found", "false", "named", "wrong")
        )
        shares = f"{found:.1%}", f"{false:.1%}", f"{2 * named:.1%}", f"{2 * wrong:.2%}"
        yield [name, *shares, " ".join(each), f"{seconds:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", default=SCENES)
    parser.add_argument("--faults", default=",".join(FAULTS))
    parser.add_argument("--keep", type=Path, help="a folder that keeps the clips for the next run")
    options = parser.parse_args()
    limit_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        rows = _rows(
            options.scenes.split(","),
            options.faults.split(","),
            options.keep or Path(scratch),
            scratch,
        )
        print_markdown(
            ["Fault", "Found", "False", "Named", "Wrong", "Named, by scene", "CPU s"], rows
        )


if __name__ == "__main__":
    main()
