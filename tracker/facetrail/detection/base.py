"""The one interface behind which the detectors stand."""

from typing import Protocol

from facetrail.errors import InputError
from facetrail.faces import Detection
from facetrail.picture import Picture
from facetrail.settings import DetectorKind
from facetrail_models.sets import ModelSet


class Detector(Protocol):
    def find_all(self, picture: Picture) -> list[Detection]:
        """Search a still picture with care for sure faces of any size, largest first."""


def make_detector(models: ModelSet, kind: DetectorKind | None = None) -> Detector:
    from facetrail.detection.cnn import CnnDetector
    from facetrail.detection.viola_jones import ViolaJones

    if kind == DetectorKind.VIOLA_JONES or (kind is None and models.yunet is None):
        return ViolaJones()
    if models.yunet is None:
        raise InputError(f"the model set '{models.name}' has no CNN detector")
    return CnnDetector(models.yunet)
