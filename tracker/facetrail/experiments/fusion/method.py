"""The paper's method on one split, with what it leaves open chosen on the training images."""

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from facetrail.experiments.fusion.classifiers import (
    KERNELS,
    NEIGHBOURS,
    Classifiers,
    Split,
    split_each_person,
)
from facetrail.experiments.fusion.features import LAYERS, cnn_features, hand_made
from facetrail.experiments.progress import ShowProgress
from facetrail_models.arrays import Floats, Image

T = TypeVar("T")

COMBINATIONS = (
    "lbp", "cnn", "lbp+cnn",
    "hog4", "hog4+lbp", "hog4+cnn", "hog4+lbp+cnn",
    "hog8", "hog8+lbp", "hog8+cnn", "hog8+lbp+cnn",
)  # fmt: skip
WEIGHTS = tuple(itertools.product((0.25, 1.0), (0.25, 1.0, 4.0)))
"""The variances of LBP and of the CNN's features that are tried, beside HOG's of 1."""


@dataclass(frozen=True)
class _Scaling:
    layer: str
    lbp: float = 1.0
    cnn: float = 1.0

    def of(self, combination: str) -> dict[str, float]:
        parts = {"lbp": ("lbp", self.lbp), "cnn": (self.layer, self.cnn)}
        return dict(parts.get(name, (name, 1.0)) for name in combination.split("+"))


@dataclass(frozen=True)
class _Choices:
    scaling: _Scaling
    kernels: Mapping[str, str]
    neighbours: Mapping[str, int]


def answer(
    crops: Image, people: Floats, split: Split, seed: int, progress: ShowProgress
) -> dict[str, Floats]:
    """Who each asked sample is, under "features/classifier"; "…/chosen" has the settings."""
    features = hand_made(crops)
    inner = split_each_person(split.known, people, np.random.default_rng(seed))
    # The CNN is trained twice: it would flatter itself on held-out images that it had learnt.
    features |= cnn_features(crops, people, inner.known, seed, progress)
    choices = _choose(Classifiers(features, people, inner), people[inner.asked], progress)
    features |= cnn_features(crops, people, split.known, seed, progress)
    classifiers, scaling = Classifiers(features, people, split), choices.scaling
    answers = {}
    for name in progress(COMBINATIONS, "Classifying"):
        weights = scaling.of(name)
        parts = ", ".join(f"{part} × {weight:g}" for part, weight in weights.items())
        kernel, neighbours = choices.kernels[name], choices.neighbours[name]
        answers[f"{name}/svm"] = classifiers.svm(weights, kernel)
        answers[f"{name}/svm/chosen"] = np.array(f"{kernel}; {parts}")
        answers[f"{name}/knn"] = classifiers.knn(weights, neighbours)
        answers[f"{name}/knn/chosen"] = np.array(f"K = {neighbours}; {parts}")
    return answers


def _choose(classifiers: Classifiers, truth: Floats, progress: ShowProgress) -> _Choices:
    """One question after another, each by the most right answers. A tie goes to the first."""

    def best(options: Iterable[T], answers: Callable[[T], Floats]) -> T:
        return max(options, key=lambda o: int((answers(o) == truth).sum()) if len(truth) else 0)

    def linear(combination: str) -> Callable[[_Scaling], Floats]:
        return lambda scaling: classifiers.svm(scaling.of(combination), "linear")

    layer = best(map(_Scaling, LAYERS), linear("cnn")).layer
    scalings = [_Scaling(layer, *pair) for pair in WEIGHTS]
    scaling = best(progress(scalings, "Choosing the scaling"), linear("hog4+lbp+cnn"))
    kernels, neighbours = {}, {}
    for name in progress(COMBINATIONS, "Choosing kernels and K"):
        kernels[name] = best(KERNELS, functools.partial(classifiers.svm, scaling.of(name)))
        neighbours[name] = best(NEIGHBOURS, functools.partial(classifiers.knn, scaling.of(name)))
    return _Choices(scaling, kernels, neighbours)
