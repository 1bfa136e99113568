"""Detection with OpenCV's Viola-Jones cascade.

The cascade proposes windows. A tiny network then rejects the false ones and finds the landmarks.
"""

import threading
from collections.abc import Sequence
from pathlib import Path

import cv2

from facetrail.detection.landmarks import LandmarkFinder
from facetrail.faces import Detection
from facetrail.geometry import Box
from facetrail.picture import Picture

CASCADE = Path(cv2.__file__).parent / "data" / "haarcascade_frontalface_alt2.xml"
WINDOW = 20  # px; the cascade's own window, and so the smallest face that it sees
PHOTO_SIDE = 1000  # px; a larger photo is searched at this size


class ViolaJones:
    sweep_interval = 0.25

    def __init__(self) -> None:
        self._cascade = cv2.CascadeClassifier(str(CASCADE))
        self._lock = threading.Lock()  # a cascade keeps the picture that it is working on
        self._landmarks = LandmarkFinder()

    def prepare(self, picture: Picture, min_face: float) -> None:
        """The cascade needs no preparation."""

    def sweep(self, picture: Picture, regions: Sequence[Box], min_face: float) -> list[Detection]:
        return []

    def refind(self, picture: Picture, boxes: Sequence[Box]) -> list[Detection]:
        return []

    def examine(self, picture: Picture, box: Box) -> Detection | None:
        return None

    def find_all(self, picture: Picture) -> list[Detection]:
        with self._lock:
            squares = self._cascade.detectMultiScale(picture.grey(), 1.15, 3, minSize=(30, 30))
        found = [self._landmarks.refine(picture, Box(*map(float, square))) for square in squares]
        return sorted(found, key=lambda face: -face.box.area)
