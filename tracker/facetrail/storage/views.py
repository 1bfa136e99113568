"""A face view as bytes: box, score and landmarks as 15 doubles, then the crop as an image file."""

import struct

import cv2
import numpy as np

from facetrail.core.errors import StoreError
from facetrail.core.faces import Detection, FaceView
from facetrail.core.geometry import Box

_HEADER = struct.Struct("<15d")
_JPEG = (
    *(cv2.IMWRITE_JPEG_QUALITY, 95),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
)


def pack_view(view: FaceView, *, exact: bool = True) -> bytes:
    """The crop goes in as PNG, or unless `exact` as a fine JPEG of about a quarter the size."""
    _, image = cv2.imencode(".png", view.crop) if exact else cv2.imencode(".jpg", view.crop, _JPEG)
    return _with_header(view, image.tobytes())


def pack_compactly(view: FaceView) -> bytes:
    """Half the size of a fine JPEG, for the thousands of views that a long video leaves."""
    _, image = cv2.imencode(".jpg", view.crop, (cv2.IMWRITE_JPEG_QUALITY, 88))
    return _with_header(view, image.tobytes())


def _with_header(view: FaceView, image: bytes) -> bytes:
    face = view.face
    return _HEADER.pack(*face.box, face.score, *face.landmarks.ravel()) + image


def unpack_view(packed: bytes) -> FaceView:
    image = np.frombuffer(packed[_HEADER.size :], np.uint8)
    crop = cv2.imdecode(image, cv2.IMREAD_COLOR) if image.size else None
    if crop is None:
        raise StoreError("a picture in the store is damaged")
    numbers = _HEADER.unpack_from(packed)
    landmarks = np.array(numbers[5:], np.float32).reshape(5, 2)
    return FaceView(crop, Detection(Box(*numbers[:4]), numbers[4], landmarks))
