"""Detection with OpenCV's Viola-Jones cascade."""

from pathlib import Path

import cv2

from facetrail.detection.landmarks import LandmarkFinder
from facetrail.faces import Detection
from facetrail.geometry import Box
from facetrail.picture import Picture

CASCADE = Path(cv2.__file__).parent / "data" / "haarcascade_frontalface_alt2.xml"


class ViolaJones:
    def __init__(self) -> None:
        self._cascade = cv2.CascadeClassifier(str(CASCADE))
        self._landmarks = LandmarkFinder()

    def find_all(self, picture: Picture) -> list[Detection]:
        squares = self._cascade.detectMultiScale(picture.grey(), 1.15, 3, minSize=(30, 30))
        found = [self._landmarks.refine(picture, Box(*map(float, square))) for square in squares]
        return sorted(found, key=lambda face: -face.box.area)
