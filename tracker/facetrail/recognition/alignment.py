"""Turns, scales and crops a face to the standard pose that features are computed on."""

import cv2
import numpy as np

from facetrail.faces import FaceView
from facetrail_models.arrays import Floats, Image

TEMPLATE = (
    np.array([[38.29, 51.70], [73.53, 51.50], [56.03, 71.74], [41.55, 92.37], [70.73, 92.20]]) / 112
)
"""Where ArcFace and SFace expect the five landmarks, as shares of the crop's side."""


def similarity(source: Floats, target: Floats) -> Floats:
    """The 2 × 3 rotation, scale and shift that best maps one set of points onto another."""
    # With points as complex numbers, the least-squares fit of target = a·source + b is direct.
    s, t = source @ (1, 1j), target @ (1, 1j)
    centred = s - s.mean()
    a = np.vdot(centred, t - t.mean()) / max(np.vdot(centred, centred).real, 1e-9)
    b = t.mean() - a * s.mean()
    return np.array([[a.real, -a.imag, b.real], [a.imag, a.real, b.imag]])


def align(view: FaceView, size: int, *, eyes_only: bool = False, margin: float = 0.0) -> Image:
    """The face as a BGR square of `size` pixels, with `margin` of that square added all round."""
    points = slice(2 if eyes_only else 5)
    target = (TEMPLATE + margin) / (1 + 2 * margin) * size
    crop, landmarks = view.crop, view.face.landmarks
    matrix = similarity(landmarks[points], target[points])
    if np.hypot(*matrix[0, :2]) < 0.5:  # warping alone would skip pixels and alias
        crop = cv2.pyrDown(crop)
        matrix[:, :2] *= 2
    return cv2.warpAffine(crop, matrix, (size, size), borderMode=cv2.BORDER_REPLICATE)
