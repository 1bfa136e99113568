"""Turns, scales and crops a face to the standard pose that features are computed on."""

import cv2
import numpy as np

from facetrail.core.faces import Detection, FaceView
from facetrail.core.geometry import Box
from facetrail_models.arrays import Floats, Image
from facetrail_models.embedder import EmbedderSpec

TEMPLATE = (
    np.array([[38.29, 51.70], [73.53, 51.50], [56.03, 71.74], [41.55, 92.37], [70.73, 92.20]]) / 112
)
"""Where ArcFace and SFace expect the five landmarks, as shares of the crop's side."""

INNER_SIDE = 64  # px, as in the fusion paper
FACE_PER_EYE_DISTANCE = 2.4  # the usual size of a detector's box around a frontal face

_INNER_TEMPLATE = (TEMPLATE * 112 - (14, 26)) / 84


def similarity(source: Floats, target: Floats) -> Floats:
    """The 2 × 3 rotation, scale and shift that best maps one set of points onto another."""
    # With points as complex numbers, the least-squares fit of target = a·source + b is direct.
    s, t = source @ (1, 1j), target @ (1, 1j)
    centred = s - s.mean()
    a = np.vdot(centred, t - t.mean()) / max(np.vdot(centred, centred).real, 1e-9)
    b = t.mean() - a * s.mean()
    return np.array([[a.real, -a.imag, b.real], [a.imag, a.real, b.imag]])


def align(
    view: FaceView, size: int, *, eyes_only: bool = False, margin: float = 0.0, drop: float = 0.0
) -> Image:
    """The face as a BGR square of `size` pixels, with `margin` of that square added all round.

    `drop` moves the square down the face, also as a share of its side before the margin.
    """
    target = (TEMPLATE - (0, drop) + margin) / (1 + 2 * margin)
    return _warp(view, target[:2] if eyes_only else target, size)


def align_for(view: FaceView, spec: EmbedderSpec) -> Image:
    """The face as this embedder reads it."""
    eyes_only = spec.alignment == "eyes"
    return align(view, spec.size, eyes_only=eyes_only, margin=spec.margin, drop=spec.drop)


def inner_face(view: FaceView) -> Image:
    """Brows to chin, in grey: what light, sharpness and texture are read from."""
    return cv2.cvtColor(_warp(view, _INNER_TEMPLATE, INNER_SIDE), cv2.COLOR_BGR2GRAY)


def aligned_view(crop: Image, landmarks: Floats = TEMPLATE) -> FaceView:
    """A view of a grey or BGR crop that needs no detector, as in a set with one fixed alignment.

    `landmarks` are five points, as shares of the crop's width and height.
    """
    colour = crop if crop.ndim == 3 else cv2.cvtColor(crop, cv2.COLOR_GRAY2BGR)
    points = (landmarks * crop.shape[1::-1]).astype(np.float32)
    side = float(np.linalg.norm(points[1] - points[0])) * FACE_PER_EYE_DISTANCE
    x, y = points.mean(axis=0).tolist()
    box = Box.around(x, y, side, side).intersection(Box(0, 0, *crop.shape[1::-1]))
    return FaceView(colour, Detection(box, 1.0, points))


def _warp(view: FaceView, target: Floats, size: int) -> Image:
    """Map the view's first landmarks onto `target`, given as shares of the result's side."""
    crop = view.crop
    matrix = similarity(view.face.landmarks[: len(target)], target * size)
    while np.hypot(*matrix[0, :2]) < 0.5 and len(crop) > size:  # or warping would alias
        crop = cv2.pyrDown(crop)
        matrix[:, :2] *= 2
    return cv2.warpAffine(crop, matrix, (size, size), borderMode=cv2.BORDER_REPLICATE)
