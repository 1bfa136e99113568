"""The one interface behind which the detectors stand."""

from collections.abc import Sequence
from typing import Protocol

from facetrail.core.errors import InputError
from facetrail.core.faces import Detection
from facetrail.core.geometry import Box
from facetrail.core.picture import Picture
from facetrail.core.settings import DetectorKind
from facetrail.detection.cnn import CnnDetector
from facetrail.detection.viola_jones import ViolaJones
from facetrail_models.sets import ModelSet


class Detector(Protocol):
    def prepare(self, picture: Picture, min_face: float) -> None:
        """Do ahead of time whatever would hold up later calls on pictures of this size."""

    def sweep(self, picture: Picture, regions: Sequence[Box], min_face: float) -> list[Detection]:
        """Search regions cheaply for candidates of `min_face` pixels or more."""

    def refind(self, picture: Picture, boxes: Sequence[Box]) -> list[Detection]:
        """Look in a small crop around each box for faces of about its size, however faint."""

    def examine(self, picture: Picture, box: Box) -> Detection | None:
        """The face at this box, with landmarks good enough to align it by."""

    def find_all(self, picture: Picture) -> list[Detection]:
        """Search a still picture with care for sure faces of any size, largest first."""


def make_detector(models: ModelSet, kind: DetectorKind | None = None) -> Detector:
    if kind == DetectorKind.VIOLA_JONES or (kind is None and models.yunet is None):
        return ViolaJones()
    if models.yunet is None:
        raise InputError(f"the model set '{models.name}' has no CNN detector")
    return CnnDetector(models.yunet)
