"""What a view's colours tell about the camera and the place that it comes from.

Strangers score higher against a photo from their own camera than against one from anywhere else.
"""

import cv2
import numpy as np

from facetrail.core.faces import FaceView
from facetrail.recognition.alignment import TEMPLATE, similarity
from facetrail_models.arrays import Floats

COLOUR_LENGTH = 6
# Skin, then background. Skin tells less: its light changes with each step that someone takes.
COLOUR_WEIGHTS = np.repeat(np.array([0.4, 1], np.float32), 3)
COLOUR_DISTANCES = 2.5, 4.5  # four in five pairs of views from one camera lie within the larger
MONOCHROME_DEVIATION = 1.5  # grey levels; the colour differences that compression alone leaves

_HEAD_TEMPLATE = (TEMPLATE + 0.15) / 1.3 * 32
# From log blue, green and red to two tints and a brightness, in units of their drift on one camera.
_TINTS = np.array([[0, -1, 1], [1, -1, 0], [0, 1, 0]]).T
_DRIFT = np.array([[0.05, 0.05, 0.3], [0.08, 0.08, 0.6]])


def camera_colour(view: FaceView) -> tuple[Floats, bool]:
    """The tint and brightness of skin and background, and whether the view has no colour.

    A tint is no colour: what counts is whether it varies over the face.
    """
    matrix = similarity(view.face.landmarks, _HEAD_TEMPLATE)
    head = cv2.warpAffine(view.crop, matrix, (32, 32), borderMode=cv2.BORDER_REPLICATE)
    sides = np.concatenate([head[2:26, :4], head[2:26, -4:]])
    colours = np.array([cv2.mean(head[13:25, 10:22])[:3], cv2.mean(sides)[:3]])
    redness = np.subtract(head[4:28, 6:26, 2], head[4:28, 6:26, 1], dtype=np.float32)
    monochrome = cv2.meanStdDev(redness)[1].item() < MONOCHROME_DEVIATION
    return (np.log(colours + 8) @ _TINTS / _DRIFT).ravel(), monochrome
