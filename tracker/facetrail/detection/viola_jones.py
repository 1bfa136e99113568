"""Detection with OpenCV's Viola-Jones cascade.

The cascade proposes windows. A tiny network then rejects the false ones and finds the landmarks.
"""

import itertools
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from facetrail.core.faces import Detection
from facetrail.core.geometry import Box
from facetrail.core.picture import Corrected, Picture
from facetrail.detection.detector import Crop, Detector
from facetrail.detection.landmarks import window_of
from facetrail.detection.merging import distinct, surest_first

CASCADE = Path(cv2.__file__).parent / "data" / "haarcascade_frontalface_alt2.xml"
WINDOW = 20  # px; the cascade's own window, and so the smallest face that it sees
VIDEO_STEP, PHOTO_STEP = 1.25, 1.15  # between window sizes; the network bridges a quarter
NEIGHBOURS = 1  # few, since the network rejects false windows better than a vote does
FAINT_SCORE = 0.4  # the network scores background near 0
PHOTO_SIDE = 1000  # px; a larger photo is searched at this size


def load_cascade(path: Path = CASCADE) -> cv2.CascadeClassifier:
    """Python reads the file: on Windows, OpenCV cannot open a path that is not ASCII."""
    flags = cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY
    storage, cascade = cv2.FileStorage(path.read_text("utf-8"), flags), cv2.CascadeClassifier()
    cascade.read(storage.getFirstTopLevelNode())
    return cascade


class ViolaJones(Detector):
    def __init__(self) -> None:
        super().__init__()
        self._cascade = load_cascade()
        self._lock = threading.Lock()  # a cascade keeps the picture that it is working on
        # A face that falls between two window sizes in one search is met by the next.
        self._phases = defaultdict[tuple[int, int], Iterator[float]](
            lambda: itertools.cycle((1.0, VIDEO_STEP**-0.5))
        )

    def prepare(self, picture: Picture, min_face: float) -> None:
        """The cascade needs no preparation."""

    def _detect(self, picture: Picture, regions: Sequence[Box], min_face: float) -> list[Detection]:
        turn = round(picture.degrees) if isinstance(picture, Corrected) else 0
        zoom = min(1.0, WINDOW / min_face) * next(self._phases[turn, picture.width])
        if sum(region.area for region in regions) > picture.bounds.area:
            regions = [picture.bounds]
        return self._check(
            picture,
            [w for region in regions for w in self._windows(picture, region, zoom, VIDEO_STEP)],
        )

    def _in_crops(self, crops: Sequence[Crop], *, close: bool) -> list[tuple[int, Detection]]:
        faces = (self._landmarks.refine(picture, window_of(box)) for picture, box in crops)
        return [(index, face) for index, face in enumerate(faces) if face.score >= FAINT_SCORE]

    def _candidates(self, picture: Picture) -> list[Detection]:
        zoom = min(1.0, PHOTO_SIDE / max(picture.width, picture.height))
        windows = self._windows(picture, picture.bounds, zoom, PHOTO_STEP)
        if not windows:  # the cascade cannot see a face that is cropped to its edges
            side = min(picture.width, picture.height)
            windows = [Box.around(*picture.bounds.centre, side, side)]
        return self._check(picture, windows)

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
