"""Fits the motion prior and the scheduler's resemblance, and writes `identity/fitted.py`.

Both are fitted on synthetic footage of one half of the people. They are checked on the other
half, and on real clips.
"""

import argparse
import itertools
import math
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

import footage
from common import data_folder, print_markdown
from facetrail import Pipeline, Recogniser, VideoFile
from facetrail.cli.options import open_models
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.evaluation.truth import read_truth
from facetrail.identity import fitted
from facetrail.identity.linking import RETURN_ODDS
from facetrail.identity.motion import crowd, motion_features
from facetrail.identity.scheduler import resemblance
from facetrail.tracking import flow
from synthetic import frame_of, wall

SCENES = 60
RIDGE = 0.02  # keeps a weight that the footage hardly shows near 0
# The share of pairs of different people whose pixels may pass for one face's: at one spot, and on
# the move, where a newcomer would also have to match the course.
MISSED = 0.003, 0.1

Choice = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A new tracklet's candidates: their features, whether each is in its shot, and is its person."""


def choices(recogniser: Recogniser, shot: Iterable[tuple[Frame, dict]]) -> Iterator[Choice]:
    """What the prior would be asked, had every earlier link been right."""
    pipeline, tracklets, votes = Pipeline(recogniser), {}, defaultdict(Counter)
    for frame, truth in shot:
        result = pipeline.process(frame)
        tracklets |= {tracklet.number: tracklet for tracklet in result.tracklets}
        for face in result.faces:
            votes[face.tracklet].update(n for n, box in truth.items() if box.iou(face.box) > 0.4)
    latest = {}
    for number, tracklet in sorted(tracklets.items()):
        for person, _ in votes[number].most_common(1):
            absent = {name: t for name, t in latest.items() if t.end < tracklet.first.time}
            lasts, first = [each.last for each in absent.values()], tracklet.first
            if absent:
                yield (
                    np.array([motion_features(last, first, crowd(lasts, first)) for last in lasts]),
                    np.array([last.shot == first.shot for last in lasts]),
                    np.array([name == person for name in absent]),
                )
            latest[person] = tracklet


def chances(weights: np.ndarray, choice: Choice) -> np.ndarray:
    """Of each candidate, and last of someone new."""
    features, in_shot, _ = choice
    odds = np.append(RETURN_ODDS / len(features) + in_shot * np.exp(features @ weights), 1)
    return odds / odds.sum()


def _truth(choice: Choice) -> int:
    return int(np.append(choice[2], True).argmax())


def loss(weights: np.ndarray, some: Sequence[Choice]) -> float:
    return -sum(math.log(chances(weights, choice)[_truth(choice)]) for choice in some)


def resemblances(actors: Sequence[footage.Actor]) -> np.ndarray:
    """Of each two people's pixels, at one place and size."""
    patches = []
    for actor in actors:
        pixels = wall(footage.WIDTH, footage.HEIGHT)
        box = actor.head(len(actor.heads) // 2).draw(pixels, 200, 150, 80)
        patches.append(flow.seed(frame_of(pixels, 1, 0).luma, box))
    return np.array([resemblance(a, b) for a, b in itertools.permutations(patches, 2)])


def _real(folder: Path) -> Iterator[tuple[Frame, dict[int, Box]]]:
    truth = read_truth(folder / "gt.txt")
    with VideoFile(next(folder.glob("video.*"))) as video:
        for frame in video:
            yield frame, {b.id: b.box for b in truth.frames.get(frame.number, ()) if b.counts}


def _row(label: str, weights: np.ndarray, some: Sequence[Choice]) -> list[object]:
    picked = np.array([chances(weights, choice).argmax() for choice in some])
    right = picked == [_truth(choice) for choice in some]
    linked = picked < [len(choice[0]) for choice in some]
    return [label, len(some), f"{right.mean():.0%}", f"{(linked & ~right).mean():.0%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, help="keeps the unpacked face sets for a rerun")
    cache, data = parser.parse_args().cache, data_folder()
    models = open_models(str(data / "models"), threads=1)
    with tempfile.TemporaryDirectory() as scratch:
        fit, check = (
            footage.cast(models, cache or Path(scratch), fitting=f) for f in (True, False)
        )
    sets = {
        "Synthetic, fitted on": footage.scenes(fit, SCENES),
        "Synthetic, other people": footage.scenes(check, SCENES // 4, first=SCENES),
        "`chokepoint`": [_real(data / "video" / "chokepoint")],
        "`sofa`": [_real(data / "scenes" / "sofa")],
    }
    with Recogniser(models) as recogniser:
        asked = {
            label: [choice for shot in shots for choice in choices(recogniser, shot)]
            for label, shots in sets.items()
        }
    some = next(iter(asked.values()))
    start = np.zeros(some[0][0].shape[1])
    weights = minimize(lambda w: loss(w, some) + RIDGE * w @ w, start).x.round(2)
    headings = ["By place alone", "Tracklets", "Right", "Linked wrongly"]
    print_markdown(headings, (_row(label, weights, some) for label, some in asked.items()))
    bars = np.quantile(resemblances(fit), 1 - np.array(MISSED)).round(2).tolist()
    others = resemblances(check)
    rows = ([bar, f"{np.mean(others > bar):.2%}"] for bar in bars)
    print_markdown(["Resemblance", "Pairs of other people that pass"], rows)
    Path(fitted.__file__).write_text(
        f'"""Written by `benchmarks/{Path(__file__).name}`. They hold for any embedder."""\n\n'
        f"MOTION_WEIGHTS = {tuple(weights.tolist())}\n"
        '"""Of `motion.motion_features`, in the logarithm of the odds."""\n'
        f"RESEMBLANCE, MOVING_RESEMBLANCE = {bars[0]}, {bars[1]}\n"
        '"""Correlations of patches that two different faces all but never, and seldom, reach."""\n'
    )


if __name__ == "__main__":
    main()
