"""Paints covers over a frame."""

import math
from collections.abc import Sequence

from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail_models.arrays import Image

# One flat teal, whatever lay there. Blur and pixelation keep enough for a face to be recognised.
COVER_YUV = (100, 146, 96)


def covered_planes(frame: Frame, boxes: Sequence[Box]) -> list[Image]:
    """Copies of the frame's Y, U and V planes, with every pixel that a box touches replaced."""
    luma, *chroma = planes = [plane.copy() for plane in (frame.luma, *frame.chroma)]
    for box in boxes:
        left, top = (max(math.floor(edge / 2), 0) for edge in (box.left, box.top))
        right, bottom = (max(math.ceil(edge / 2), 0) for edge in (box.right, box.bottom))
        luma[2 * top : 2 * bottom, 2 * left : 2 * right] = COVER_YUV[0]
        for plane, value in zip(chroma, COVER_YUV[1:], strict=True):
            plane[top:bottom, left:right] = value
    return planes
