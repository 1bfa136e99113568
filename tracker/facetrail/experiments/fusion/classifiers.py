"""SVM and KNN on concatenated features, and how their answers are split off and measured.

The squared distance between two concatenations is the sum of their parts' squared distances. So
each part's matrix is computed once, and every combination and scaling is only a weighted sum.
"""

import functools
import operator
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import multilabel_confusion_matrix
from sklearn.svm import SVC

from facetrail_models.arrays import Floats

KERNELS = ("linear", "rbf")
NEIGHBOURS = (1, 3, 5)
PENALTY = 100.0  # the SVM's C, at a mean squared distance of 1: nearly a hard margin

MEASURES = ("accuracy", "precision", "recall", "specificity", "f1")


@dataclass(frozen=True, eq=False)
class Split:
    """Sample numbers."""

    known: Floats
    asked: Floats


def split_each_person(numbers: Floats, people: Floats, rng: np.random.Generator) -> Split:
    """70% of each person's samples, and at least one, are known. `people` covers all samples."""
    asked = []
    for person in np.unique(people[numbers]):
        own = rng.permutation(numbers[people[numbers] == person])
        asked.append(own[: round(0.3 * len(own))])
    held_out = np.sort(np.concatenate(asked))
    return Split(np.setdiff1d(numbers, held_out), held_out)


class Classifiers:
    """Fitted to a split's known samples, they say who its asked samples are."""

    def __init__(self, features: Mapping[str, Floats], people: Floats, split: Split) -> None:
        self._people = people[split.known]
        # One fusion has three parts, and a part of the largest study takes 400 MB.
        self._part = functools.lru_cache(3)(lambda name: _distances(features[name], split))

    def svm(self, weights: Mapping[str, float], kernel: str) -> Floats:
        # An SVM's answers do not change when all samples move alike, so -d²/2 is the linear kernel.
        gram = self._fused(weights)
        gram *= -0.5
        if kernel == "rbf":
            np.exp(gram, out=gram)
        known = len(self._people)
        model = SVC(C=PENALTY, kernel="precomputed").fit(gram[:known], self._people)
        return np.asarray(model.predict(gram[known:]))

    def knn(self, weights: Mapping[str, float], neighbours: int) -> Floats:
        """Votes count by nearness, so that three different people do not tie."""
        squares = self._fused(weights, slice(len(self._people), None))
        count = min(neighbours, len(self._people))
        nearest = np.argpartition(squares, count - 1)[:, :count]
        probes = np.arange(len(squares))[:, None]
        votes = np.zeros((len(squares), self._people.max() + 1))
        np.add.at(votes, (probes, self._people[nearest]), 1 / (squares[probes, nearest] + 1e-9))
        return np.asarray(votes.argmax(axis=1))

    def _fused(self, weights: Mapping[str, float], rows: slice = slice(None)) -> Floats:
        total = sum(weights.values())
        parts = (self._part(name)[rows] * (weight / total) for name, weight in weights.items())
        return functools.reduce(operator.iadd, parts)


def _distances(values: Floats, split: Split) -> Floats:
    """From the known samples, then the asked, to the known; their mean among the known is 1."""
    rows = values[np.concatenate([split.known, split.asked])]
    known = rows[: len(split.known)]
    rows -= known.mean(axis=0)
    lengths = np.vecdot(rows, rows)
    squares = rows @ known.T
    squares *= -2
    squares += lengths[:, None]
    squares += lengths[: len(known)]
    np.maximum(squares, 0, out=squares)
    squares /= max(2 * float(lengths[: len(known)].mean()), 1e-12)
    return np.asarray(squares)


def measures(truth: Floats, answers: Floats) -> dict[str, float]:
    """The paper's five. All but accuracy are means over the people. No answer is a wrong one."""
    counts = multilabel_confusion_matrix(truth, answers, labels=np.unique(truth))
    refused, mistaken, missed, named = counts.reshape(-1, 4).T
    shares = (
        truth == answers,
        named / np.maximum(named + mistaken, 1),
        named / (named + missed),
        refused / (refused + mistaken),
        2 * named / (2 * named + mistaken + missed),
    )
    return {name: float(np.mean(share)) for name, share in zip(MEASURES, shares, strict=True)}
