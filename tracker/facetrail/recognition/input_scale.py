"""Refuses an embedder whose `models.toml` scales the pixels otherwise than it was trained on.

Such a network still runs, but sees all faces as nearly one. A weak network does so too, whatever
its input. So the sign is that another scaling makes a much better embedder of it.
"""

from typing import NamedTuple

import numpy as np

from facetrail.recognition import cohort
from facetrail.recognition.alignment import align_for
from facetrail_models.arrays import Image
from facetrail_models.embedder import Embedder
from facetrail_models.errors import InputScaleError

PHOTOS = 3  # of each person in the calibration set
# Separations, in standard deviations. Raw pixels have 2.7, the built-in embedder 7, and ArcFace 11.
SOUND, USABLE = 6.0, 3.0
# The built-in embedder bears raw pixels unusually well, and the right scaling still multiplies its
# separation by 1.5 and its spread by 3. Networks that were weakened by noise gained less in one.
SEPARATION_GAIN, SPREAD_GAIN = 1.4, 2.0
IMAGENET_MEANS: dict[str, float | tuple[float, float, float]] = {
    "rgb": (123.675, 116.28, 103.53),
    "bgr": (103.53, 116.28, 123.675),
    "grey": 114.5,
}


class _ScaleTrial(NamedTuple):
    separation: float
    """By how much two photos of one person score above two people's."""
    spread: float
    """The mean cosine distance between two people."""


def check_input_scale(embedder: Embedder) -> None:
    spec = embedder.spec
    faces = [
        align_for(view, spec)
        for views in cohort.load_sheet(cohort.CALIBRATION_SET_FILE)
        for view in views[:PHOTOS]
    ]
    present = _trial(embedder, faces)
    if present.separation >= SOUND:
        return
    imagenet = IMAGENET_MEANS[spec.colour]
    usual = (0.0, 1.0), (127.5, 1.0), (0.0, 0.003922), (127.5, 0.007843), (imagenet, 0.0174)
    trials = {scaling: _trial(embedder.rescaled(*scaling), faces) for scaling in usual}
    (mean, scale), best = max(trials.items(), key=lambda item: item[1].separation)
    if (
        best.separation >= max(USABLE, SEPARATION_GAIN * present.separation)
        and best.spread >= SPREAD_GAIN * present.spread
    ):
        raise InputScaleError(embedder.path, mean, scale)


def _trial(embedder: Embedder, faces: list[Image]) -> _ScaleTrial:
    vectors = np.array([embedder(face) for face in faces], float)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12
    first, second = np.triu_indices(len(faces), 1)
    cosines = np.nan_to_num(vectors @ vectors.T, nan=1.0)[first, second]
    one_person = first // PHOTOS == second // PHOTOS
    scores = np.arctanh(cosines.clip(1e-9 - 1, 1 - 1e-9))  # Fisher's transform, as in scoring
    gap = scores[one_person].mean() - scores[~one_person].mean()
    return _ScaleTrial(gap / (scores[~one_person].std() + 1e-6), 1 - cosines[~one_person].mean())
