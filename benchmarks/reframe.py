"""How well `reframe` keeps a face in view and holds still, and what it costs."""

import argparse
import resource
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

import facetrail
from common import data_folder, print_markdown, video_of
from facetrail.core.threads import limit_threads
from facetrail.media.writer import QUICK
from facetrail.reframing.crops import Crops, parse_aspect, plan_crops
from facetrail.reframing.shots import SourceShot
from facetrail.reframing.video import CRF, shots_of
from facetrail.timelines.analysis import BOX
from scene_scores import Scene, all_scenes, matched

REPORTED = (
    "campaign couch debatewide dialogue golf hallway newspanel retirees sitcom village".split()
)
"""The crop's motion was tuned on the other scenes."""
SEATED = {"couch", "debatewide", "newspanel", "sofa", "cantina", "labwebcam"}
PEOPLE = 3  # of each scene are followed in turn: those who are longest on screen


def still_frames(crops: Crops, shots: Sequence[SourceShot]) -> int:
    """Those whose crop is exactly that of the frame before, or that follow a cut."""
    moved = np.diff(crops.boxes, axis=0, prepend=crops.boxes[:1]).any(axis=1)
    moved[np.cumsum([len(shot.times) for shot in shots[:-1]], dtype=int)] = False
    return int((~moved).sum())


def counted(
    scene: Scene, timeline: facetrail.Timeline, shots: Sequence[SourceShot], aspect: float
) -> Counter[str]:
    """Each person's true boxes count in the frames in which the timeline has them under that id."""
    counts, pairs = Counter[str](), list(matched(scene.truth, timeline.frames()))
    for subject in timeline.cast[:PEOPLE]:
        crops = plan_crops(timeline, shots, aspect, {subject.id})
        counts.update(frames=len(crops.times), still=still_frames(crops, shots))
        own = [(n, crops.times[n - 1], t.box, True) for n, t, f in pairs if f.id == subject.id]
        for kind, boxes in ("own", subject.boxes), ("true", np.array(own, BOX)):
            counts.update({kind: len(boxes), f"{kind} inside": int(crops.holds(boxes).sum())})
    return counts


def cells(counts: Counter[str]) -> list[str]:
    shares = ("own inside", "own"), ("true inside", "true"), ("still", "frames")
    return [f"{counts[part] / counts[whole]:.1%}" for part, whole in shares]


def cost(clip: str, timeline: facetrail.Timeline, aspect: float) -> list[str]:
    """Against FFmpeg's fixed crop of the same size, with the same encoder settings."""
    with tempfile.TemporaryDirectory() as folder:
        video, out, start = video_of(clip), Path(folder, "out.mp4"), time.process_time()
        crops = facetrail.reframe(timeline, video, out, aspect, threads=1)
        own, start = time.process_time() - start, _children_time()
        command = ["ffmpeg", "-v", "error", "-y", "-threads", "1", "-i", video, "-threads", "1"]
        command += ["-vf", "crop={2:.0f}:{3:.0f}".format(*crops.boxes[0]), "-c:a", "copy"]
        for option, value in {"c:v": "libx264", "crf": str(CRF), **QUICK}.items():
            command += [f"-{option}", value]
        subprocess.run([*command, out], check=True)
    return [clip, f"{own / crops.times[-1]:.2f}", f"{own / (_children_time() - start):.2f}"]


def _children_time() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--aspect", type=parse_aspect, default="9:16")
    parser.add_argument("--tuning", action="store_true", help="the scenes that it was tuned on")
    parser.add_argument("--each", action="store_true", help="also a row for each scene")
    parser.add_argument("--cost", nargs="+", metavar="CLIP", help="only the CPU time on these")
    arguments = parser.parse_args()
    limit_threads(1)
    models = facetrail.load_models(data_folder() / "models")

    def timeline(clip: str) -> facetrail.Timeline:
        return facetrail.timeline(video_of(clip), models, threads=1)

    def rows() -> Iterator[list[str]]:
        totals = {"All": Counter[str](), "Seated people": Counter[str]()}
        for scene in (s for s in all_scenes() if (s.name in REPORTED) != arguments.tuning):
            shots = shots_of(scene.video, 1)
            counts = counted(scene, timeline(scene.name), shots, arguments.aspect)
            totals["All"] += counts
            totals["Seated people"] += counts if scene.name in SEATED else Counter()
            if arguments.each:
                yield [scene.name, *cells(counts)]
        yield from ([label, *cells(counts)] for label, counts in totals.items())

    if arguments.cost:
        costs = (cost(clip, timeline(clip), arguments.aspect) for clip in arguments.cost)
        print_markdown(["Clip", "CPU seconds a second", "Times FFmpeg's fixed crop"], costs)
    else:
        print_markdown(["Scenes", "Whole face inside", "By the true boxes", "Still"], rows())


if __name__ == "__main__":
    main()
