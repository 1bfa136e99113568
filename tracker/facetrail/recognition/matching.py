"""The fusion paper's classifiers, as other ways to choose among the closest people."""

from typing import Any

import numpy as np

from facetrail.core.settings import MatcherKind
from facetrail.recognition.fusion import CNN, TEXTURE
from facetrail_models.arrays import Floats

NEIGHBOURS = 3  # as many as the photos that a person is usually enrolled from
SVM_PENALTY = 10.0  # high, since a few clean photos per person can always be separated


class Classifier:
    """Fitted to the photos of at least two people. It always picks one, and rejects nobody."""

    def __init__(self, kind: MatcherKind, photos: Floats, people: Floats, weight: float) -> None:
        """`weight` is the share of HOG and LBP in the fusion."""
        self._weight = weight
        self._model = _model(kind, len(photos)).fit(self._features(photos), people)

    def choose(self, values: Floats) -> int:
        return int(self._model.predict(self._features(values[None]))[0])

    def _features(self, rows: Floats) -> Floats:
        """Unit vectors whose dot product is the fused similarity."""
        parts = rows[:, CNN] * (1 - self._weight) ** 0.5, rows[:, TEXTURE] * self._weight**0.5
        return np.hstack(parts)


def _model(kind: MatcherKind, photos: int) -> Any:
    # scikit-learn takes a second to import, which the default matcher should not pay.
    if kind == MatcherKind.SVM:
        from sklearn.svm import SVC

        return SVC(kernel="linear", C=SVM_PENALTY, class_weight="balanced")
    from sklearn.neighbors import KNeighborsClassifier

    return KNeighborsClassifier(min(NEIGHBOURS, photos), weights="distance", metric="cosine")
