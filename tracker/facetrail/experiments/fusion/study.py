"""Runs the paper's method, the baselines and our own recogniser over several splits."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from facetrail.core.errors import InputError
from facetrail.experiments.fusion import baselines, method
from facetrail.experiments.fusion.baselines import closest_people
from facetrail.experiments.fusion.classifiers import MEASURES, measures, split_each_person
from facetrail.experiments.fusion.features import paper_crops
from facetrail.experiments.samples import FaceSample, person_numbers
from facetrail.experiments.workbench import Workbench

MAX_PHOTOS = 12_000  # memory grows with the square; this many take under 4 GB
MAX_PEOPLE = 500  # an SVM is fitted for every two people

OURS = "facetrail"


@dataclass(frozen=True)
class FusionResult:
    features: str
    classifier: str
    splits: Sequence[Mapping[str, float]]
    chosen: Sequence[str]
    """For each split, the settings that its training images chose."""

    def mean(self, measure: str) -> float:
        return float(np.mean([split[measure] for split in self.splits]))

    def deviation(self, measure: str) -> float | None:
        """The standard deviation over the splits, if there are several."""
        values = [split[measure] for split in self.splits]
        return float(np.std(values, ddof=1)) if len(values) > 1 else None

    def to_json(self) -> dict[str, object]:
        return {
            "features": self.features,
            "classifier": self.classifier,
            **{name: self.mean(name) for name in MEASURES},
            **{f"{name}_std": self.deviation(name) for name in MEASURES},
            "splits": len(self.splits),
            "chosen": self.chosen,
        }


@dataclass(frozen=True)
class FusionStudy:
    results: Sequence[FusionResult]
    cascade_misses: int
    tested: int
    """Photos in each split."""


def check_size(samples: Sequence[FaceSample]) -> None:
    people = len({sample.person for sample in samples})
    if len(samples) > MAX_PHOTOS or people > MAX_PEOPLE:
        raise InputError(
            f"{len(samples)} photos of {people} people are past this study's limit of {MAX_PHOTOS} "
            f"photos and {MAX_PEOPLE} people; choose fewer with --people or --photos"
        )


def run_study(bench: Workbench, splits: int, seed: int) -> FusionStudy:
    faces, cache, progress = bench.faces, bench.cache, bench.progress
    people = person_numbers(faces.samples)
    cut = cache.arrays(("crops", faces.key), lambda: paper_crops(faces, progress))
    runs, scores = [], []
    for split_seed in progress(range(seed, seed + splits), "Splits"):
        split = split_each_person(np.arange(len(people)), people, np.random.default_rng(split_seed))
        given = cut["crops"], people, split
        paper = functools.partial(method.answer, *given, split_seed, progress)
        classic = functools.partial(baselines.answer, *given)
        answers = {
            **cache.arrays(("paper", faces.key, split_seed), paper),
            **cache.arrays(("baselines", faces.key, split_seed), classic),
            f"{OURS}/default": closest_people(bench, people, split),
        }
        runs.append(answers)
        truth = people[split.asked]
        scores.append({key: measures(truth, a) for key, a in answers.items() if a.ndim})
    results = []
    for key in scores[0]:
        features, classifier = key.split("/")
        chosen = [str(run[f"{key}/chosen"]) for run in runs if f"{key}/chosen" in run]
        results.append(FusionResult(features, classifier, [split[key] for split in scores], chosen))
    return FusionStudy(results, int(cut["missed"].sum()), len(split.asked))
