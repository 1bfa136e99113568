"""Landmarks and head pose: beside YuNet on every frame, and their cost."""

import itertools
import math
import pickle
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

import facetrail
from common import Table, chosen, cpu_seconds, data_folder, frames_in, models_of, run_part, video_of
from facetrail.core.geometry import Box
from facetrail.media.exports import json_line
from facetrail.timelines.exports import results
from facetrail_models.cache import cached
from facetrail_models.sets import ModelSet
from scene_scores import LEAST_IOU, Scene, all_scenes, true_box

FRAMES, STRIDE = 600, 7  # of each scene, and between those that YuNet is run on
FAINT, SURE = 0.6, 0.9  # YuNet's scores; the second is OpenCV's default threshold
STILL_FRAMES, NOISE = 100, 3.0  # of a synthetic still clip, and its grey levels of noise
TURNED_CLIPS = "closeup", "webcam", "newspanel", "nanny", "tradeshow", "sofa"
ANGLES, TURNED_FRAMES = (5, -10, 15, -20, 30, -45, 90, 180), 100
TIMED_CLIPS = "chokepoint", "street", "closeup", "stage", "sofa", "tradeshow"

Results = Iterator[facetrail.FrameResult]


def yunet(pixels: np.ndarray) -> np.ndarray:
    """As users run it: OpenCV's, at full size."""
    path = str(data_folder() / "models/detector.onnx")
    rows = cv2.FaceDetectorYN.create(path, "", pixels.shape[1::-1], FAINT).detect(pixels)[1]
    return np.empty((0, 15)) if rows is None else rows


def reference(scene: Scene) -> dict[int, np.ndarray]:
    def make() -> bytes:
        frames = itertools.islice(frames_in(scene.video), STRIDE - 1, FRAMES, STRIDE)
        return pickle.dumps({frame.number: yunet(frame.bgr()) for frame in frames})

    return pickle.loads(cached(make, scene.name, FRAMES, STRIDE, FAINT, folder="landmarks"))


def nearest(faces: list, box: Box) -> facetrail.TrackedFace | None:
    best = max(faces, key=lambda face: face.box.iou(box), default=None)
    return best if best and best.box.iou(box) >= LEAST_IOU else None


def live(models: ModelSet, video: Path, landmarks: bool) -> Results:
    for result in itertools.islice(facetrail.replay(video, models), FRAMES):
        result.to_json(landmarks=landmarks)  # a program reads them in every frame
        yield result


def in_hindsight(models: ModelSet, video: Path, landmarks: bool) -> Results:
    """As `replay --jsonl` does, on one core."""
    timeline = facetrail.timeline(video, models, threads=1, landmarks=landmarks)
    for result in results(timeline):
        json_line(result)
        yield result


def distances(scene: Scene, seen: Results) -> Iterator[list[float]]:
    """For each true face: YuNet's score, and how far each of its landmarks is from ours."""
    rows = reference(scene)
    for result in seen:
        for row in rows.get(number := result.frame.number, ()):
            box = Box(*row[:4].tolist())
            if true_box(scene.truth, number, box) and (face := nearest(result.faces, box)):
                offsets = face.landmarks - row[4:14].reshape(5, 2)
                yield [row[14], *np.hypot(*offsets.T) / box.width]


def agreement(models: ModelSet, first: int = 1) -> Table:
    """In every second scene. The constants were tuned live, on those from the first."""
    within = defaultdict(list)
    for way in live, in_hindsight:
        runs = ((s, way(models, s.video, True)) for s in all_scenes()[first::2])
        rows = np.array([row for run in runs for row in distances(*run)])
        for score in SURE, FAINT:
            within[score].append(f"{np.quantile(rows[rows[:, 0] >= score, 1:], 0.9):.1%}")
    yield "Nine in ten landmarks' distance from YuNet's: live; `replay`", "; ".join(within[SURE])
    yield "… with faint faces too", "; ".join(within[FAINT])


def tuning(models: ModelSet) -> Table:
    return ((f"{label}, tuned on", result) for label, result in agreement(models, 0))


def jitter(models: ModelSet) -> Table:
    """Synthetic: a frame of each of some scenes stands still, under new noise each time."""
    random, moves = np.random.default_rng(0), defaultdict(list)
    for scene in all_scenes()[1::4]:
        number, rows = max(reference(scene).items(), key=lambda pair: pair[1][:, 14].max(initial=0))
        box = Box(*rows[rows[:, 14].argmax(), :4].tolist())
        frame = next(frame for frame in frames_in(scene.video) if frame.number == number)
        pixels = frame.bgr(region := frame.snap(box.grown(3)))
        box, ours, theirs = Box(box.left - region.left, box.top - region.top, *box[2:]), [], []
        with facetrail.Recogniser(models) as recogniser:
            pipeline = facetrail.Pipeline(recogniser)
            for _ in range(STILL_FRAMES):
                noisy = (pixels + random.normal(0, NOISE, pixels.shape)).clip(0, 255).astype("u1")
                ours.append(nearest(pipeline.process(noisy).faces, box).landmarks)
                row = max(yunet(noisy), key=lambda row: box.iou(Box(*row[:4])))
                theirs.append(row[4:14].reshape(5, 2))
        for label, path in ("facetrail", ours), ("YuNet on every frame", theirs):
            path = np.array(path) @ (1, 1j) / box.width
            moves[label].append([abs(np.diff(path, axis=0)).mean(), path.std(axis=0).mean()])
    (step, spread), (their_step, their_spread) = (np.mean(rows, axis=0) for rows in moves.values())
    yield "A still face (synthetic): step between frames; YuNet's", f"{step:.2%}; {their_step:.2%}"
    yield "… standard deviation", f"{spread:.2%}; {their_spread:.2%}"


def rolls(
    models: ModelSet, clip: str, angle: float
) -> dict[int, list[tuple[complex, float, float]]]:
    """By frame, each face's place, size and roll, all turned back."""
    found, spin = {}, np.exp(-1j * math.radians(angle))
    with facetrail.Recogniser(models) as recogniser:
        pipeline = facetrail.Pipeline(recogniser)
        for frame in itertools.islice(frames_in(video_of(clip)), TURNED_FRAMES):
            side = round(math.hypot(frame.width, frame.height) / 2) * 2
            matrix = cv2.getRotationMatrix2D(frame.bounds.centre, -angle, 1)
            matrix[:, 2] += side / 2 - np.array(frame.bounds.centre)
            result = pipeline.process(cv2.warpAffine(frame.bgr(), matrix, (side, side)), frame.time)
            found[frame.number] = [
                (
                    (complex(*f.box.centre) - side * (0.5 + 0.5j)) * spin,
                    f.box.size,
                    f.pose.roll - angle,
                )
                for f in result.faces
            ]
    return found


def roll(models: ModelSet) -> Table:
    errors = defaultdict(list)
    for clip in TURNED_CLIPS:
        upright = rolls(models, clip, 0)
        for angle in ANGLES:
            for number, faces in rolls(models, clip, angle).items():
                errors[angle] += [
                    abs(math.remainder(found - expected, 360))
                    for (at, _, found), (place, size, expected) in itertools.product(
                        faces, upright[number]
                    )
                    if abs(at - place) < size / 2
                ]
    mean, worst = np.concatenate([*errors.values()]).mean(), max(map(np.mean, errors.values()))
    yield "Roll's mean error in turned clips; at the worst angle", f"{mean:.1f}°; {worst:.1f}°"


def cost(models: ModelSet) -> Table:
    """With and without take turns, so that a shared machine's changing speed meets both alike."""
    seconds = np.zeros((2, 2))
    for clip in TIMED_CLIPS:
        runs = [live(models, video_of(clip), asked) for asked in (False, True)]
        for turn, asked in itertools.product(range(FRAMES // 20), (0, 1)):
            seconds[0, asked] += cpu_seconds(itertools.islice(runs[asked], 20)) * (turn > 0)
        for asked in 0, 1, 1, 0:
            seconds[1, asked] += cpu_seconds(in_hindsight(models, video_of(clip), bool(asked)))
    yield "CPU time: live; `replay`", "; ".join(f"{on / off - 1:+.0%}" for off, on in seconds)


def measures(only: str = "agreement|jitter|roll|cost") -> Table:
    """Distances are in face widths. --only tuning gives the scenes that were tuned on."""
    parts = {part.__name__: part for part in (agreement, tuning, jitter, roll, cost)}
    yield "Measure", "Result"
    for name in chosen(parts, only):
        yield from parts[name](models_of())


if __name__ == "__main__":
    run_part(__doc__, measures)
