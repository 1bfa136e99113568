"""Finds the face in each photo of a set, or sees that the set is cropped already."""

import hashlib
import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facetrail.core.errors import InputError
from facetrail.core.faces import Detection, FaceView
from facetrail.core.geometry import Box
from facetrail.core.picture import Photo
from facetrail.detection.detector import Detector
from facetrail.detection.landmarks import LandmarkFinder, window_of
from facetrail.experiments.progress import ShowProgress
from facetrail.experiments.samples import FaceSample, with_enough
from facetrail.media.photos import read_photo
from facetrail.recognition.alignment import aligned_view

log = logging.getLogger(__name__)

CROPPED_LANDMARKS = np.array(
    [[0.22, 0.233], [0.78, 0.233], [0.5, 0.53], [0.26, 0.76], [0.74, 0.76]]
)
"""As shares of a cropped photo's width and height: the convention of Extended Yale B."""

CROPPED_ERROR = 0.18  # eye distances by which a cropped photo's landmarks may differ from these
PROBED_PHOTOS = 30


@dataclass(frozen=True)
class FaceSet:
    """Samples whose photos can all be read."""

    source: Path
    samples: Sequence[FaceSample]
    cropped: bool
    unreadable: int
    key: str
    """Changes with any photo or label."""

    def photos(self, progress: ShowProgress, doing: str) -> Iterator[Photo]:
        return (read_photo(sample.path) for sample in progress(self.samples, doing))


def open_set(
    source: Path,
    samples: Sequence[FaceSample],
    cropped: bool | None,
    fewest_photos: int,
    progress: ShowProgress,
) -> FaceSet:
    """Read each photo once. Those that cannot be read are named and left out."""
    readable, sizes = [], set()
    for sample in progress(samples, "Reading photos"):
        try:
            photo = read_photo(sample.path)
        except InputError as error:
            log.warning("Left out a photo: %s", error)
            continue
        readable.append(sample)
        sizes.add((photo.width, photo.height))
    kept = with_enough(readable, source, fewest_photos)
    if cropped is None:
        probed = kept[:: math.ceil(len(kept) / PROBED_PHOTOS)] if len(sizes) == 1 else []
        cropped = 2 * sum(_looks_cropped(read_photo(s.path)) for s in probed) > len(probed)
    labels = [(sample.person, sample.condition) for sample in kept]
    key = digest([files_digest(sample.path for sample in kept), labels, cropped])
    return FaceSet(source, kept, cropped, len(samples) - len(readable), key)


def _looks_cropped(photo: Photo) -> bool:
    """Whether the landmark network sees a face just where a cropped photo would have it."""
    expected = view_of(photo, None).face
    face = LandmarkFinder().refine(photo, window_of(expected.box))
    error = np.linalg.norm(face.landmarks - expected.landmarks, axis=1).mean()
    eyes = np.linalg.norm(expected.landmarks[1] - expected.landmarks[0])
    return bool(face.score > 0.5 and error < CROPPED_ERROR * eyes)


def subject(photo: Photo, detector: Detector) -> Detection | None:
    """The face that a photo is of: the one that is largest for its distance from the middle."""
    return max(detector.find_all(photo), key=lambda face: prominence(face.box, photo), default=None)


def prominence(box: Box, photo: Photo) -> float:
    distance = np.hypot(*np.subtract(box.centre, photo.bounds.centre))
    return float(box.size - 2 * distance)


def view_of(photo: Photo, face: Detection | None) -> FaceView:
    """With no face given, the photo is taken as a cropped one."""
    return FaceView.of(photo, face) if face else aligned_view(photo.pixels, CROPPED_LANDMARKS)


def digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(ascii(list(parts)).encode()).hexdigest()[:20]


def files_digest(paths: Iterable[Path]) -> str:
    """Changes when a file is added, removed, replaced or edited."""
    states = ((path, path.stat()) for path in paths)
    return digest((str(path.resolve()), s.st_size, s.st_mtime_ns) for path, s in states)
