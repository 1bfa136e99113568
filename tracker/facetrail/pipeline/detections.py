"""Takes in the faces that a program has found with a detector of its own."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from facetrail.core.errors import InputError
from facetrail.core.faces import Detection
from facetrail.core.geometry import Box
from facetrail.core.picture import Picture
from facetrail.core.pose import points_of, roll_of
from facetrail.detection.detector import Detector, in_steps
from facetrail_models.arrays import Floats, Image

Boxes = Iterable[Any]
"""For each face, its left, top, width and height; or a pair of those and five [x, y] landmarks; or
a row of OpenCV's `FaceDetectorYN`."""

OwnDetector = Callable[[Image], Boxes | None]
"""From a BGR picture to all of its faces."""

YUNET_ROW = 15  # a box, five landmarks and a score


def given_faces(boxes: Boxes, picture: Picture, detector: Detector) -> list[Detection]:
    """The caller vouches for them. Landmarks that come with them are taken to be exact."""
    if not isinstance(boxes, Iterable) or isinstance(boxes, str | bytes):
        raise InputError(f"detections are a list of boxes, not {type(boxes).__name__}")
    faces = []
    for number, item in enumerate(boxes, 1):
        box, landmarks = _parsed(item, number, picture)
        if landmarks is None:
            faces.append(Detection(box, 1.0, detector.rough_look(picture, box, 0).landmarks))
        else:
            face = Detection(box, 1.0, landmarks, grain=0.0)
            faces.append(replace(face, roll=in_steps(roll_of(points_of(face)))))
    return faces


def _parsed(item: Any, number: int, picture: Picture) -> tuple[Box, Floats | None]:
    try:
        if len(item) == YUNET_ROW:
            item = item[:4], np.reshape(item[4:14], (5, 2))
        sides, points = item if len(item) == 2 else (item, None)
        box = Box(*np.asarray(sides, float).reshape(4).tolist())
        points = None if points is None else np.array(points, float)
    except (TypeError, ValueError, LookupError):
        raise InputError(
            f"detection {number} is not four numbers (left, top, width, height), "
            "nor a pair of those and five landmarks; give a list with an item for each face"
        ) from None
    label = f"detection {number}, {box.rounded()},"
    if not (np.isfinite(box).all() and min(box.width, box.height) >= 2):
        raise InputError(f"{label} needs a width and a height of 2 or more, in pixels")
    if not box.shared(picture.bounds) or box.size > 2 * max(picture.bounds[2:]):
        raise InputError(
            f"{label} lies outside the picture of {picture.width}×{picture.height}; "
            "a box is left, top, width and height"
        )
    if points is not None and points.shape != (5, 2):
        raise InputError(f"{label} needs five [x, y] landmarks, not the shape {points.shape}")
    if points is not None and not all(box.grown(2).contains(*point) for point in points):
        raise InputError(f"{label} has landmarks far outside it; give them in the picture's pixels")
    return box, points
