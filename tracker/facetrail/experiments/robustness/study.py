"""Runs the plan: each probe takes the name of its nearest gallery photo."""

import dataclasses
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from facetrail.core.errors import InputError
from facetrail.core.faces import FaceView
from facetrail.experiments.choices import Experiment
from facetrail.experiments.robustness import treatments
from facetrail.experiments.robustness.plan import gallery_of, plan
from facetrail.experiments.robustness.treatments import Light, Treatment
from facetrail.experiments.samples import person_numbers
from facetrail.experiments.workbench import Workbench
from facetrail.recognition.fusion import CNN, TEXTURE, Embedding
from facetrail_models.arrays import Floats

FEATURES = ("cnn", "hog+lbp", "fusion")
_CHUNK = 512  # probes; bounds the memory of their scores against a large gallery


@dataclass(frozen=True)
class RobustnessResult:
    experiment: Experiment
    condition: str
    variant: str
    features: str
    accuracy: float
    """Rank-1. A probe in which no face was found counts as wrong."""
    probes: int
    missed: int
    synthetic: bool

    def to_json(self) -> dict[str, object]:
        return dataclasses.asdict(self) | {"classifier": "nearest"}


@dataclass(frozen=True)
class RobustnessStudy:
    results: Sequence[RobustnessResult]
    gallery: int
    """The photos in it."""
    gallery_misses: int


def run_study(bench: Workbench, wanted: Collection[Experiment], seed: int) -> RobustnessStudy:
    marked = gallery_of(bench.faces)
    cases = plan(bench.faces, marked, wanted)
    people = person_numbers(bench.faces.samples)
    gallery = np.array(marked)[bench.found[marked]]
    if len(np.unique(people[gallery])) < 2:
        raise InputError(f"the gallery photos of {bench.faces.source} show fewer than two faces")
    results = []
    for case in bench.progress(cases, "Trials"):
        probes = np.array(case.probes)[bench.found[case.probes]]
        known = _embedded(bench, gallery, case.of_gallery, seed)
        asked = _embedded(bench, probes, case.of_probes, seed)
        for features in FEATURES:
            if features == "hog+lbp" and case.of_probes.light != Light.DEFAULT:
                continue
            right = people[gallery[_nearest(bench, features, asked, known)]] == people[probes]
            count = len(case.probes)
            labels = case.experiment, case.condition, case.variant, features
            accuracy = float(right.sum() / count)
            results.append(
                RobustnessResult(*labels, accuracy, count, count - len(probes), case.synthetic)
            )
    return RobustnessStudy(results, len(gallery), len(marked) - len(gallery))


def _embedded(bench: Workbench, numbers: Floats, treatment: Treatment, seed: int) -> Floats:
    def embed(view: FaceView, number: int) -> Floats:
        # Every level of noise moves a probe's eyes the same way, only farther.
        rng = np.random.default_rng([seed, number])
        return treatments.embed(view, treatment, bench.identifier.embedder, rng)

    return bench.embed(numbers, (treatment, seed if treatment.eye_noise else None), embed)


def _nearest(bench: Workbench, features: str, asked: Floats, known: Floats) -> Floats:
    nearest = np.empty(len(asked), int)
    for start in range(0, len(asked), _CHUNK):
        rows = asked[start : start + _CHUNK]
        if features == "fusion":
            probes, gallery = list(map(Embedding, rows)), list(map(Embedding, known))
            scores = bench.identifier.similarities(probes, gallery)
        else:
            part = CNN if features == "cnn" else TEXTURE
            scores = rows[:, part] @ known[:, part].T
        nearest[start : start + _CHUNK] = scores.argmax(axis=1)
    return nearest
