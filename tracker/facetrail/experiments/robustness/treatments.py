"""What is done to a face before it is embedded."""

from dataclasses import dataclass, replace
from enum import StrEnum

import cv2
import numpy as np

from facetrail.core.faces import FaceView
from facetrail.recognition.alignment import TEMPLATE, align_for, similarity
from facetrail.recognition.fusion import CNN, FusedEmbedder
from facetrail.recognition.illumination import local_contrast, tan_triggs
from facetrail_models.arrays import Floats, Image

TAN_TRIGGS_SIDE = 112  # px; the crop at which its published blur widths apply


class Light(StrEnum):
    """What the CNN's input goes through. HOG and LBP always get Tan-Triggs."""

    NONE = "no preprocessing"
    TAN_TRIGGS = "Tan-Triggs"
    CONTRAST = "contrast enhancement"
    DEFAULT = "default"
    """The recogniser's own: as much contrast enhancement as the light calls for."""


class Occlusion(StrEnum):
    SUNGLASSES = "upper face"
    SCARF = "lower face"


@dataclass(frozen=True)
class Treatment:
    light: Light = Light.DEFAULT
    eyes_only: bool = True
    cover: Occlusion | None = None
    eye_noise: float = 0.0
    """Each eye moves to a random point within this share of the distance between them."""
    zoom: float = 1.0
    """The crop's side, as a share of the usual one."""


def embed(
    view: FaceView, treatment: Treatment, fused: FusedEmbedder, rng: np.random.Generator
) -> Floats:
    """The values of the treated face's embedding."""
    if treatment.cover:
        view = covered(view, treatment.cover)
    if treatment.eyes_only:
        view = by_eyes(view, treatment.eye_noise, treatment.zoom, rng)
    values = fused.embed(view).values
    if treatment.light != Light.DEFAULT:
        values[CNN] = fused.embedder(_relit(align_for(view, fused.embedder.spec), treatment.light))
    return values


def by_eyes(view: FaceView, noise: float, zoom: float, rng: np.random.Generator) -> FaceView:
    """Put all five landmarks where the eyes alone imply them, so that any alignment is by eyes."""
    eyes = view.face.landmarks[:2]
    reach = noise * np.linalg.norm(eyes[1] - eyes[0]) * np.sqrt(rng.random((2, 1)))
    angles = rng.uniform(0, 2 * np.pi, 2)
    eyes = eyes + reach * np.column_stack([np.cos(angles), np.sin(angles)])
    landmarks = _placed((TEMPLATE - 0.5) * zoom + 0.5, similarity(TEMPLATE[:2], eyes))
    return replace(view, face=replace(view.face, landmarks=landmarks))


def covered(view: FaceView, cover: Occlusion) -> FaceView:
    """Draw dark glasses over the eyes, or a scarf from the tip of the nose down."""
    if cover == Occlusion.SUNGLASSES:
        circle = cv2.ellipse2Poly((0, 0), (135, 100), 0, 0, 360, 15)
        shapes = [eye + np.array(circle) / 1000 for eye in TEMPLATE[:2]]
        shapes.append(np.array([[0.15, 0.42], [0.85, 0.42], [0.85, 0.45], [0.15, 0.45]]))
    else:
        shapes = [np.array([[0.1, 0.72], [0.5, 0.68], [0.9, 0.72], [0.85, 1.2], [0.15, 1.2]])]
    crop, matrix = view.crop.copy(), similarity(TEMPLATE, view.face.landmarks)
    colour = (15, 15, 15) if cover == Occlusion.SUNGLASSES else (70, 55, 50)
    for shape in shapes:
        cv2.fillPoly(crop, [_placed(shape, matrix).round().astype(np.int32)], colour, cv2.LINE_AA)
    return replace(view, crop=crop)


def _placed(points: Floats, matrix: Floats) -> Floats:
    return np.asarray(points @ matrix[:, :2].T + matrix[:, 2])


def _relit(face: Image, light: Light) -> Image:
    if light == Light.TAN_TRIGGS:
        width = len(face) / TAN_TRIGGS_SIDE
        even = tan_triggs(cv2.cvtColor(face, cv2.COLOR_BGR2GRAY), width, 2 * width)
        return cv2.cvtColor(even, cv2.COLOR_GRAY2BGR)
    return local_contrast(face) if light == Light.CONTRAST else face
