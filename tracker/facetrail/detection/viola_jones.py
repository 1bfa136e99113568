"""Detection with OpenCV's Viola-Jones cascade.

The cascade proposes windows. A tiny network then rejects the false ones and finds the landmarks.
"""

import itertools
import threading
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from facetrail.core.faces import Detection
from facetrail.core.geometry import Box
from facetrail.core.picture import Picture
from facetrail.detection.landmarks import LandmarkFinder, window_of
from facetrail.detection.merging import SAME_FACE_IOU, SURE_SCORE, distinct, surest_first

CASCADE = Path(cv2.__file__).parent / "data" / "haarcascade_frontalface_alt2.xml"
WINDOW = 20  # px; the cascade's own window, and so the smallest face that it sees
SWEEP_STEP, PHOTO_STEP = 1.25, 1.15  # between window sizes; the network bridges a quarter
NEIGHBOURS = 1  # few, since the network rejects false windows better than a vote does
FAINT_SCORE = 0.4  # the network scores background near 0
PHOTO_SIDE = 1000  # px; a larger photo is searched at this size


class ViolaJones:
    def __init__(self) -> None:
        self._cascade = cv2.CascadeClassifier(str(CASCADE))
        self._lock = threading.Lock()  # a cascade keeps the picture that it is working on
        # A face that falls between two window sizes in one sweep is met by the next.
        self._phases = itertools.cycle((1.0, SWEEP_STEP**-0.5))
        self._landmarks = LandmarkFinder()

    def prepare(self, picture: Picture, min_face: float) -> None:
        """The cascade needs no preparation."""

    def sweep(self, picture: Picture, regions: Sequence[Box], min_face: float) -> list[Detection]:
        zoom = min(1.0, WINDOW / min_face) * next(self._phases)
        if sum(region.area for region in regions) > picture.bounds.area:
            regions = [picture.bounds]
        return self._check(
            picture,
            [w for region in regions for w in self._windows(picture, region, zoom, SWEEP_STEP)],
        )

    def refind(self, picture: Picture, boxes: Sequence[Box]) -> list[Detection]:
        return self._check(picture, [window_of(box) for box in boxes])

    def examine(self, picture: Picture, box: Box) -> Detection | None:
        face = self._landmarks.refine(picture, window_of(box))
        return face if face.score >= FAINT_SCORE and face.box.iou(box) > SAME_FACE_IOU else None

    def find_all(self, picture: Picture) -> list[Detection]:
        zoom = min(1.0, PHOTO_SIDE / max(picture.width, picture.height))
        windows = self._windows(picture, picture.bounds, zoom, PHOTO_STEP)
        if not windows:  # the cascade cannot see a face that is cropped to its edges
            side = min(picture.width, picture.height)
            windows = [Box.around(*picture.bounds.centre, side, side)]
        faces = [self.examine(picture, face.box) for face in self._check(picture, windows)]
        sure = distinct(surest_first(face for face in faces if face and face.score >= SURE_SCORE))
        return sorted(sure, key=lambda face: -face.box.area)

    def _windows(self, picture: Picture, region: Box, zoom: float, step: float) -> list[Box]:
        region = picture.snap(region)
        size = max(1, round(region.width * zoom)), max(1, round(region.height * zoom))
        grey = picture.grey(region, size)
        with self._lock:
            squares = self._cascade.detectMultiScale(grey, step, NEIGHBOURS)
        return [
            Box(region.left + x / zoom, region.top + y / zoom, side / zoom, side / zoom)
            for x, y, side, _ in sorted(map(tuple, np.asarray(squares).tolist()))
        ]

    def _check(self, picture: Picture, windows: Sequence[Box]) -> list[Detection]:
        faces = [self._landmarks.refine(picture, window) for window in windows]
        return distinct(surest_first(face for face in faces if face.score >= FAINT_SCORE))
