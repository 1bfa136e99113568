"""How well `reframe` keeps a face in view and holds still, and what it costs."""

import os
import subprocess
import time
from collections import Counter
from collections.abc import Sequence

import numpy as np

import facetrail
from common import Table, models_of, run_part, scratch_folder, video_of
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


def scenes(aspect: str = "9:16", tuning: bool = False, each: bool = False) -> Table:
    """`--follow` on ten scenes, or with `--tuning` on the others."""

    def cells(counts: Counter[str]) -> list[str]:
        shares = ("own inside", "own"), ("true inside", "true"), ("still", "frames")
        return [f"{counts[part] / counts[whole]:.1%}" for part, whole in shares]

    yield "Scenes", "Whole face inside", "By the true boxes", "Crop still"
    models, results = models_of(), {}
    for scene in (scene for scene in all_scenes() if (scene.name in REPORTED) != tuning):
        timeline = facetrail.timeline(scene.video, models, threads=1)
        results[scene.name] = counted(
            scene, timeline, shots_of(scene.video, 1), parse_aspect(aspect)
        )
        if each:
            yield scene.name, *cells(results[scene.name])
    seated = [counts for name, counts in results.items() if name in SEATED]
    worst = min(results, key=lambda name: results[name]["own inside"] / results[name]["own"])
    yield f"All {len(results)}", *cells(sum(results.values(), Counter()))
    yield f"The {len(seated)} of seated people", *cells(sum(seated, Counter()))
    yield f"The worst, `{worst}`", *cells(results[worst])


def cost(clips: str = "village sofa street") -> Table:
    """CPU time once the timeline is known, against FFmpeg's fixed crop with the same settings."""
    yield "Clip", "CPU seconds a second", "Times FFmpeg's fixed crop"
    for clip in clips.split():
        timeline = facetrail.timeline(video := video_of(clip), models_of(), threads=1)
        with scratch_folder() as folder:
            out, start = folder / "out.mp4", time.process_time()
            crops = facetrail.reframe(timeline, video, out, threads=1)
            own, start = time.process_time() - start, os.times()
            command = ["ffmpeg", "-v", "error", "-y", "-threads", "1", "-i", video, "-threads", "1"]
            command += ["-vf", "crop={2:.0f}:{3:.0f}".format(*crops.boxes[0]), "-c:a", "copy"]
            for option, value in {"c:v": "libx264", "crf": str(CRF), **QUICK}.items():
                command += [f"-{option}", value]
            subprocess.run([*command, out], check=True)
        theirs = sum(os.times()[2:4]) - sum(start[2:4])
        yield clip, f"{own / timeline.end:.2f}", f"{own / theirs:.1f}"


if __name__ == "__main__":
    run_part(__doc__, scenes, cost)
