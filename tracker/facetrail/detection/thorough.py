"""Searches that must miss no face, as blur's: at every size, and wherever something is new."""

import itertools
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from facetrail.core.errors import InputError
from facetrail.core.faces import Detection
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.core.picture import Corrected, Picture, resize
from facetrail.detection.cnn import LARGEST_FACE, LEAST_FACE, CnnDetector
from facetrail.detection.detector import Detector
from facetrail.detection.merging import PLAIN_SCORE, SURE_SCORE, same_face
from facetrail.detection.scene import SAMPLES_PER_FACE, regions_of
from facetrail_models.arrays import Image
from facetrail_models.sets import ModelSet

LEAST_SCORE = 0.3  # enough to continue a track; below it, detections are mostly not faces at all
SCALE_STEP = 4  # between passes; each finds sizes over a range of 20, so they overlap well
CROWD, CROWD_SIDE = 150, 20  # candidates, and the least side of a region in smallest faces
NEW_LEVELS = 3.0  # mean grey levels over the smallest face that no slight motion accounts for

_AROUND = np.ones((3, 3), np.uint8)


def thorough_detector(models: ModelSet, least_score: float = LEAST_SCORE) -> Detector:
    if models.yunet is None:
        raise InputError(
            f"blur needs the CNN detector, which the model set '{models.name}' lacks: "
            "Viola-Jones would leave too many faces visible. Use --models pretrained"
        )
    return CnnDetector(models.yunet, least_score)


def detect_all(
    detector: Detector, picture: Picture, min_face: float, turn: int, step: float = SCALE_STEP
) -> Iterator[Detection]:
    """Candidates of every size from `min_face` up. One face may come several times."""
    while True:
        yield from _detect_in(detector, picture, picture.bounds, min_face, turn)
        if min(Corrected(picture).bounds[2:]) * LEAST_FACE / min_face <= LARGEST_FACE:
            return
        min_face *= step


def _detect_in(
    detector: Detector, picture: Picture, region: Box, min_face: float, turn: int
) -> list[Detection]:
    """One call gives at most `MAX_FACES`, so a crowd is searched again in overlapping quarters."""
    faces = detector.detect(picture, [region], min_face, turn)
    if len(faces) >= CROWD and min(region[2:]) > CROWD_SIDE * min_face:
        (x, y), (width, height) = region.centre, region.grown(0.6)[2:]
        for across, down in itertools.product((-width / 3, width / 3), (-height / 3, height / 3)):
            quarter = Box.around(x + across, y + down, width, height)
            faces += _detect_in(detector, picture, quarter, min_face, turn)
    return faces


def turns_in(
    detector: Detector, picture: Picture, min_face: float, known: Sequence[Detection], turn: int
) -> bool:
    """Whether a face lies at this turn which is no better explained by one of those known."""
    faces = detect_all(detector, picture, min_face, turn)
    return any(_is_turned(detector, picture, face, known) for face in faces)


def _is_turned(
    detector: Detector, picture: Picture, face: Detection, known: Sequence[Detection]
) -> bool:
    rival = max((other.score for other in known if same_face(face.box, other.box)), default=0)
    if face.score < max(SURE_SCORE, rival) or (face.roll % 90 and rival >= PLAIN_SCORE):
        return False
    close = detector.close_look(picture, face.box, face.roll)
    return close is not None and close.score >= PLAIN_SCORE


class SuddenChanges:
    """Finds where a frame shows what the one before did not, such as a face that lasts one frame.

    A sample counts by how far it lies outside the range of those around it in the frame before.
    So what has only drifted does not, unlike in a plain difference, and the threshold can be low.
    """

    def __init__(self) -> None:
        self._before: Image | None = None

    def regions(self, frame: Frame, min_face: float, known: Sequence[Box]) -> tuple[Box, ...]:
        """Call once for every frame. What changes within the `known` faces is left out."""
        step = min_face / SAMPLES_PER_FACE
        size = max(2, round(frame.width / step)), max(2, round(frame.height / step))
        before, now = self._before, resize(frame.luma, size)
        self._before = now
        if before is None or before.shape != now.shape:
            return (frame.bounds,)
        brighter = cv2.subtract(now, cv2.dilate(before, _AROUND))
        excess = cv2.max(brighter, cv2.subtract(cv2.erode(before, _AROUND), now))
        for box in known:
            cv2.rectangle(excess, [round(value / step) for value in box], 0, cv2.FILLED)
        mean = cv2.blur(excess, (SAMPLES_PER_FACE, SAMPLES_PER_FACE))
        changed = mean > max(int(NEW_LEVELS / frame.levels.gain), 1)
        x, y = frame.width / size[0], frame.height / size[1]
        parts = regions_of(changed.view(np.uint8))
        return tuple(Box(left * x, top * y, w * x, h * y) for left, top, w, h in parts)
