"""Ranks model sets, so that what a weaker one has made is redone by a better one."""

from facetrail.core.settings import DetectorKind
from facetrail_models.sets import WEIGHTS, ModelSet


def model_rank(models: ModelSet, detector: DetectorKind | None = None) -> int:
    """A point for detecting with a CNN, and one for any embedder but the small built-in one.

    It is stored, so the meaning of 0, 1 and 2 is part of the format.
    """
    cnn = models.yunet is not None and detector != DetectorKind.VIOLA_JONES
    return cnn + (models.embedder.path.parent.resolve() != WEIGHTS.resolve())
