"""How much a view of a face can tell about who it is, from 0 to 1."""

import math

import cv2

from facetrail.core.faces import Detection, FaceView
from facetrail.core.geometry import Box
from facetrail.core.pose import nose_offset
from facetrail.recognition.alignment import inner_face
from facetrail_models.arrays import Image

MIN_QUALITY = 0.1
"""Below this a view is not worth embedding."""
GOOD_QUALITY = 0.5
"""From here on, a view that matches nobody says that the face is a stranger's."""

CLEAN_QUALITY, POOR_QUALITY = 0.8, 0.2  # an ordinary photo's at least, and a 20 px face's
HALF_SIZE = 30.0  # px; a face of this size holds half of the detail that an embedder can use
HALF_YAW = 0.6  # the nose's offset in eye distances, at which half the face is turned away
SURE_SCORE, DOUBTFUL_SCORE = 0.85, 0.3  # detector scores; covered faces lie between the two
CUT_OFF_POWER = 3  # a face with a fifth missing matches about as well as one half turned away
SHARP_DETAIL = 0.3  # fine against coarse contrast, in a face that is in focus
ROUNDING_NOISE = 0.25  # grey levels; the mean error of rounding, which is no detail of the face
USABLE_CONTRAST = 8.0  # grey levels; with less, noise and compression drown the face


def expected_quality(detection: Detection) -> float:
    """From size, pose and the detector's score alone, so that no pixel has to be read."""
    if math.isnan(yaw := nose_offset(detection)):
        return 0.0
    size = (detection.box.size / HALF_SIZE) ** 3
    certainty = (detection.score - DOUBTFUL_SCORE) / (SURE_SCORE - DOUBTFUL_SCORE)
    return float(size / (1 + size) / (1 + (yaw / HALF_YAW) ** 2) * min(max(certainty, 0.0), 1.0))


def view_quality(view: FaceView, grey: Image | None = None) -> float:
    """`expected_quality`, less for blur, too little light, and a part outside the picture.

    `grey` is the view's `inner_face`, if that is at hand.
    """
    box, (height, width) = view.face.box, view.crop.shape[:2]
    whole = box.intersection(Box(0, 0, width, height)).area / max(box.area, 1e-9)
    clear = clarity(inner_face(view) if grey is None else grey)
    return expected_quality(view.face) * clear * float(whole**CUT_OFF_POWER)


def clarity(grey: Image) -> float:
    soft = cv2.GaussianBlur(grey, (5, 5), 1.0)
    fine = cv2.norm(grey, soft, cv2.NORM_L1)
    if fine < ROUNDING_NOISE * grey.size:  # both contrasts are noise, and their ratio says nothing
        return 0.0
    coarse = cv2.norm(soft, cv2.blur(grey, (11, 11)), cv2.NORM_L1)
    sharpness = min(fine / (coarse + 1) / SHARP_DETAIL, 1.0)
    return float(sharpness * min(cv2.meanStdDev(grey)[1].item() / USABLE_CONTRAST, 1.0))


def poorness(quality: float) -> float:
    """0 for a view as good as an ordinary photo, up to 1 for the poorest that are embedded."""
    return min(max((CLEAN_QUALITY - quality) / (CLEAN_QUALITY - POOR_QUALITY), 0.0), 1.0)
