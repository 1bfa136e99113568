"""Chooses the detector for a model set."""

from facetrail.core.errors import InputError
from facetrail.core.settings import DetectorKind
from facetrail.detection.cnn import CnnDetector
from facetrail.detection.detector import Detector
from facetrail.detection.viola_jones import ViolaJones
from facetrail_models.sets import ModelSet


def make_detector(models: ModelSet, kind: DetectorKind | None = None) -> Detector:
    if kind == DetectorKind.VIOLA_JONES or (kind is None and models.yunet is None):
        return ViolaJones()
    if models.yunet is None:
        raise InputError(f"the model set '{models.name}' has no CNN detector")
    return CnnDetector(models.yunet)
