"""Where two thumbnails of one view differ, as masks of 0 and 1."""

import cv2
import numpy as np

from facetrail_models.arrays import Image

_SPECK = np.ones((2, 2), np.uint8)


def differences(one: Image, other: Image, levels: int) -> Image:
    """The pixels that are more than so many grey levels apart."""
    return cv2.threshold(cv2.absdiff(one, other), levels, 1, cv2.THRESH_BINARY)[1]


def without_specks(mask: Image) -> Image:
    """Noise changes single pixels, and a face whole patches."""
    return cv2.erode(mask, _SPECK, borderValue=0)
