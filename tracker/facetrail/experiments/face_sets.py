"""Finds the face in each photo of a set, or sees that the set is cropped already."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facetrail.detection.base import Detector
from facetrail.detection.landmarks import LandmarkFinder, window_of
from facetrail.errors import InputError
from facetrail.experiments.cache import digest, files_digest
from facetrail.experiments.progress import Tracker
from facetrail.experiments.samples import Sample, with_enough
from facetrail.faces import Detection, FaceView
from facetrail.geometry import Box
from facetrail.photos import read_photo
from facetrail.picture import Photo, resize
from facetrail.recognition.alignment import aligned_view

log = logging.getLogger(__name__)

CROPPED_LANDMARKS = np.array(
    [[0.22, 0.233], [0.78, 0.233], [0.5, 0.53], [0.26, 0.76], [0.74, 0.76]]
)
"""As shares of a cropped photo's width and height: the convention of Extended Yale B."""

CROPPED_EYES = 0.45  # of a photo's width; eyes farther apart leave no room for the head's outline
_MEAN_SIDE = 96  # px


@dataclass(frozen=True)
class FaceSet:
    """Samples whose photos can all be read."""

    source: Path
    samples: Sequence[Sample]
    cropped: bool
    unreadable: int
    key: str
    """Changes with any photo or label."""

    def photos(self, track: Tracker, doing: str) -> Iterator[Photo]:
        return (read_photo(sample.path) for sample in track(self.samples, doing))


def open_set(
    source: Path,
    samples: Sequence[Sample],
    cropped: bool | None,
    fewest_photos: int,
    track: Tracker,
) -> FaceSet:
    """Read each photo once. Those that cannot be read are named and left out."""
    readable, sizes = [], set()
    total = np.zeros((_MEAN_SIDE, _MEAN_SIDE, 3))
    for sample in track(samples, "Reading photos"):
        try:
            photo = read_photo(sample.path)
        except InputError as error:
            log.warning("Left out a photo: %s", error)
            continue
        readable.append(sample)
        sizes.add((photo.width, photo.height))
        total += photo.bgr(None, (_MEAN_SIDE, _MEAN_SIDE))
    kept = with_enough(readable, source, fewest_photos)
    if cropped is None:
        mean = (total * 255 / max(total.max(), 1)).astype(np.uint8)
        width, height = min(sizes)
        shape = _MEAN_SIDE, max(1, min(round(_MEAN_SIDE * height / width), 4 * _MEAN_SIDE))
        cropped = len(sizes) == 1 and _fills_the_photo(Photo(resize(mean, shape)))
    labels = [(sample.person, sample.condition) for sample in kept]
    key = digest([files_digest(sample.path for sample in kept), labels, cropped])
    return FaceSet(source, kept, cropped, len(samples) - len(readable), key)


def _fills_the_photo(mean: Photo) -> bool:
    """The mean of a cropped set is itself one clear face, with the eyes near its edges."""
    finder = LandmarkFinder()
    side = 1.25 * mean.width
    face = finder.refine(mean, Box.around(*mean.bounds.centre, side, side))
    face = finder.refine(mean, window_of(face.box))
    eyes = float(np.linalg.norm(face.landmarks[1] - face.landmarks[0]))
    return face.score > 0.5 and eyes > CROPPED_EYES * mean.width


def subject(photo: Photo, detector: Detector) -> Detection | None:
    """The face that a photo is of: the one that is largest for its distance from the middle."""
    return max(detector.find_all(photo), key=lambda face: prominence(face.box, photo), default=None)


def prominence(box: Box, photo: Photo) -> float:
    distance = np.hypot(*np.subtract(box.centre, photo.bounds.centre))
    return float(box.size - 2 * distance)


def view_of(photo: Photo, face: Detection | None) -> FaceView:
    """With no face given, the photo is taken as a cropped one."""
    return FaceView.of(photo, face) if face else aligned_view(photo.pixels, CROPPED_LANDMARKS)
