"""Landmarks and head pose on the real scenes: against YuNet on every frame, and their cost."""

import argparse
import itertools
import math
import pickle
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

import facetrail
from common import data_folder, frames_in, print_markdown, video_of
from facetrail.core.geometry import Box
from facetrail.core.threads import limit_threads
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


def agreement(models: ModelSet) -> None:
    """The constants were tuned live, on every second scene from the first."""
    table = []
    for way, first in (live, 0), (live, 1), (in_hindsight, 1):
        runs = ((s, way(models, s.video, True)) for s in all_scenes()[first::2])
        rows = np.array([row for run in runs for row in distances(*run)])
        for score in SURE, FAINT:
            off = rows[rows[:, 0] >= score, 1:]
            tenths = (f"{np.quantile(each, 0.9):.1%}" for each in (off, off.mean(axis=1)))
            table.append([way.__name__, ("tuned on", "others")[first], score, len(off), *tenths])
    headings = (
        "Way",
        "Scenes",
        "YuNet's score from",
        "Faces",
        "9 in 10 points within",
        "Faces' means",
    )
    print_markdown(headings, table)


def jitter(models: ModelSet) -> None:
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
    print_markdown(
        ["A still face, in its widths", "Mean step between frames", "Standard deviation"],
        ([label, *(f"{v:.2%}" for v in np.mean(rows, axis=0))] for label, rows in moves.items()),
    )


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


def roll(models: ModelSet) -> None:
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
    errors["All"] = list(itertools.chain(*errors.values()))
    print_markdown(
        ["Turned by", "Faces", "Mean error of roll", "Median", "Within 3°"],
        (
            [
                angle,
                len(e),
                f"{np.mean(e):.1f}°",
                f"{np.median(e):.1f}°",
                f"{np.mean(np.less(e, 3)):.0%}",
            ]
            for angle, e in errors.items()
        ),
    )


def cost(models: ModelSet) -> None:
    """With and without take turns, so that a shared machine's changing speed meets both alike."""
    seconds = defaultdict(lambda: np.zeros(2))
    for clip in TIMED_CLIPS:
        runs = [live(models, video_of(clip), asked) for asked in (False, True)]
        for turn, asked in itertools.product(range(FRAMES // 20), (0, 1)):
            spent = _timed(itertools.islice(runs[asked], 20))
            seconds["live", clip][asked] += spent * (turn > 0)
        for asked in 0, 1, 1, 0:
            spent = _timed(in_hindsight(models, video_of(clip), bool(asked)))
            seconds["in hindsight", clip][asked] += spent / 2
    for (way, _), spent in list(seconds.items()):
        seconds[way, "all"] += spent
    print_markdown(
        ["Way", "Clip", "CPU seconds", "With landmarks and pose"],
        (
            [*key, f"{plain:.2f}", f"{more / plain - 1:+.1%}"]
            for key, (plain, more) in seconds.items()
        ),
    )


def _timed(work: Results) -> float:
    start = time.process_time()
    deque(work, maxlen=0)
    return time.process_time() - start


def main() -> None:
    parts = {part.__name__: part for part in (agreement, jitter, roll, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    limit_threads(1)
    for name in parser.parse_args().only:
        parts[name](facetrail.load_models(data_folder() / "models"))


if __name__ == "__main__":
    main()
