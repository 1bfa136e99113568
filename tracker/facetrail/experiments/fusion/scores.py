"""The paper's five measures."""

import numpy as np
from sklearn.metrics import multilabel_confusion_matrix

from facetrail_models.arrays import Floats

MEASURES = ("accuracy", "precision", "recall", "specificity", "f1")


def measures(truth: Floats, answers: Floats) -> dict[str, float]:
    """All but accuracy are means over the people. An answer that is nobody's number is wrong."""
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
