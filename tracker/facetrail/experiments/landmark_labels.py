"""What the landmark network learns from: YuNet's faces and the cascade's windows in photos."""

from dataclasses import dataclass

import cv2
import numpy as np

from facetrail.core.picture import Photo, resize
from facetrail.detection.merging import voted
from facetrail.detection.viola_jones import load_cascade
from facetrail_models.arrays import Floats, Image
from facetrail_models.yunet import YuNet, padded

MAYBE_FACE = 0.4  # YuNet's score; a window on one is not taught as background
SURE_FACE = 0.8  # YuNet's score; below it the landmarks are too loose to learn from
MIRRORED = [1, 0, 2, 4, 3]
"""The order of the landmarks in a mirror image."""


@dataclass(frozen=True, eq=False)
class LabelledPhoto:
    grey: Image
    faces: Floats
    """YuNet's rows, down to `MAYBE_FACE`."""
    windows: Floats
    """n × 4: the cascade's windows, true and false."""


class LandmarkLabeller:
    def __init__(self, yunet: YuNet) -> None:
        self._yunet = yunet
        self._cascade = load_cascade()

    def __call__(self, photo: Photo) -> LabelledPhoto:
        grey = photo.grey()
        # Half size is four times as fast, and ungrouped windows hold many more false ones.
        half = resize(grey, (photo.width // 2, photo.height // 2))
        windows = np.reshape(self._cascade.detectMultiScale(half, 1.2, 0), (-1, 4)) * 2.0
        return LabelledPhoto(grey, self._faces(photo), windows)

    def _faces(self, photo: Photo) -> Floats:
        """Each face is the mean of all YuNet's rows for it, in the photo and its mirror image."""
        below, beside = padded(photo.height) - photo.height, padded(photo.width) - photo.width
        pixels = cv2.copyMakeBorder(photo.pixels, 0, below, 0, beside, cv2.BORDER_CONSTANT)
        mirrored = self._yunet(cv2.flip(pixels, 1), MAYBE_FACE)
        mirrored[:, 0] = pixels.shape[1] - mirrored[:, 0] - mirrored[:, 2]
        mirrored[:, 5::2] = pixels.shape[1] - mirrored[:, 5::2]
        mirrored[:, 5:] = mirrored[:, 5:].reshape(-1, 5, 2)[:, MIRRORED].reshape(-1, 10)
        rows = np.concatenate([self._yunet(pixels, MAYBE_FACE), mirrored])
        faces = rows[list(cv2.dnn.NMSBoxes(rows[:, :4].tolist(), rows[:, 4].tolist(), 0, 0.3))]
        return voted(faces, rows)
