"""A face as a detector reports it, and as it is kept for recognition."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from facetrail.core.geometry import Box
from facetrail.core.picture import Picture, corrected
from facetrail_models.arrays import Floats, Image

VIEW_SPAN = 2.0  # face sizes; room for any embedder's crop, the whole head included
VIEW_MAX_SIDE = 320  # px; the face in it is then 160 px, more than an embedder reads


@dataclass(frozen=True, eq=False)
class Detection:
    box: Box
    score: float
    """0 to 1, on one scale for all detectors: 0.8 is surely a face, 0.3 may be part of one."""
    landmarks: Floats
    """5 × 2: two eyes, the nose tip, two corners of the mouth. Left is first if it is upright."""
    grain: float = math.inf
    """The picture's pixels per pixel that the detector saw, which limits its exactness.

    It is 0 for landmarks that a program has given.
    """
    roll: float = 0.0
    """Degrees clockwise from upright at which the detector looked at the face, from 0 to 360."""

    @property
    def turn(self) -> int:
        """The quarter turn that is nearest to its roll: 0, 90, 180 or 270."""
        return round(self.roll / 90) % 4 * 90


@dataclass(frozen=True, eq=False)
class FaceView:
    """An unaligned colour crop about twice the face's size, which any model can work from."""

    crop: Image
    face: Detection
    """In the crop's own pixels."""

    @classmethod
    def of(cls, picture: Picture, face: Detection, max_side: int = VIEW_MAX_SIDE) -> Self:
        """Cut the view out of a picture. It is never enlarged, so its size tells its detail.

        It is `Corrected`, but stood up only by quarter turns, which lose nothing.
        """
        levels = picture.levels
        if view := corrected(picture, face.turn):
            box, points = view.box_in_view(face.box), view.points_in_view(face.landmarks)
            picture, face = view, Detection(box, face.score, points)
        side = VIEW_SPAN * max(face.box.width, face.box.height)
        region = picture.snap(Box.around(*face.box.centre, side, side))
        zoom = min(1.0, max_side / side)
        size = max(2, round(region.width * zoom)), max(2, round(region.height * zoom))
        x, y = size[0] / region.width, size[1] / region.height
        left, top, width, height = face.box
        box = Box((left - region.left) * x, (top - region.top) * y, width * x, height * y)
        landmarks = ((face.landmarks - region[:2]) * (x, y)).astype(np.float32)
        return cls(
            levels.denoised(picture.bgr(region, size)), Detection(box, face.score, landmarks)
        )


class GalleryEntry(NamedTuple):
    """A photo or a counter-example, as the recogniser needs it."""

    photo_id: int
    person_id: int
    name: str
    counter_example: bool
