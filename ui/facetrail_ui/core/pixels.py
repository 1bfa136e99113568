"""Pictures in the one layout that Qt paints without converting: blue, green, red and 255."""

import cv2

from facetrail.core.faces import FaceView
from facetrail.core.geometry import Box
from facetrail.core.picture import Photo, Picture
from facetrail_models.arrays import Image

PORTRAIT_SIDE = 128  # px; sharp at 64 points on a high-DPI screen
PORTRAIT_SPAN = 1.45  # face sizes; the whole head


def fitted(picture: Picture, room: tuple[int, int], *, mirror: bool = False) -> Image:
    """The picture as large as fits. Colour is converted at that size, or its own if smaller."""
    zoom = min(room[0] / picture.width, room[1] / picture.height)
    size = max(2, round(picture.width * zoom)), max(2, round(picture.height * zoom))
    pixels = cv2.cvtColor(picture.bgr(None, size if zoom < 1 else None), cv2.COLOR_BGR2BGRA)
    if mirror:
        cv2.flip(pixels, 1, pixels)
    return cv2.resize(pixels, size) if zoom > 1 else pixels


def portrait(view: FaceView) -> Image:
    """A square thumbnail around the face."""
    return square(Photo(view.crop), view.face.box, PORTRAIT_SPAN)


def square(photo: Photo, around: Box, span: float = 1.0) -> Image:
    pixels = photo.bgr(photo.square_around(around, span), (PORTRAIT_SIDE, PORTRAIT_SIDE))
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2BGRA)
