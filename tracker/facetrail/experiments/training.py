"""Trains an embedder on aligned faces, with a cosine-margin loss (CosFace, Wang et al. 2018)."""

import math
import random

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from facetrail.core.faces import FaceView
from facetrail.experiments.augmentation import Augmenter
from facetrail.experiments.optimising import fast_arithmetic, optimise
from facetrail.experiments.progress import ShowProgress
from facetrail.recognition.alignment import align
from facetrail.recognition.illumination import local_contrast
from facetrail_models.arrays import Floats, Image
from facetrail_models.embedder_spec import EmbedderSpec
from facetrail_models.networks.catalogue import Recipe

SLACK = 0.125  # of the input's side, kept all round a training crop so that it can be moved
SHARPNESS = 24.0  # multiplies cosines into logits
MARGIN = 0.2  # cosine by which the right person must lead
WEIGHT_DECAY = 0.1
CUT_OFF = 0.2  # share of samples that end at the face's edge, as in cropped photos
RELIT = 0.15  # share of samples whose light is evened out, as the recogniser does in hard light
SMALLEST_CROP = 22  # px; a face of about 18 px


def training_crop(view: FaceView, spec: EmbedderSpec) -> Image:
    """The embedder's input, in its own colours, with `SLACK` around it."""
    pad = round(spec.size * SLACK)
    margin = spec.margin + pad / spec.size * (1 + 2 * spec.margin)
    eyes_only = spec.alignment == "eyes"
    crop = align(view, spec.size + 2 * pad, eyes_only=eyes_only, margin=margin, drop=spec.drop)
    if spec.colour == "bgr":
        return crop
    return cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY if spec.colour == "grey" else cv2.COLOR_BGR2RGB)


def train_embedder(
    network: nn.Module,
    recipe: Recipe,
    crops: Image,
    people: Floats,
    epochs: int,
    seed: int,
    progress: ShowProgress,
) -> None:
    """Train in place on a stack of training crops; `people` numbers their owners from 0."""
    rng = np.random.default_rng(seed)
    vary = _Variations(recipe.spec, seed)
    # A person with 500 photos must not fill the batches, nor count as little as one with 2.
    weights = np.bincount(people)[people] ** -0.4
    weights /= weights.sum()
    generator = torch.Generator().manual_seed(seed)
    shape = int(people.max()) + 1, recipe.dimensions
    centres = nn.Parameter(0.05 * torch.randn(shape, generator=generator))
    network.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]

    def next_loss() -> Tensor:
        chosen = rng.choice(len(crops), recipe.batch, p=weights)
        owners = torch.from_numpy(people[chosen]).long()
        batch = _as_input(np.stack([vary(crops[index]) for index in chosen]), recipe.spec)
        with fast_arithmetic():
            cosines = functional.normalize(network(batch)) @ functional.normalize(centres).T
        handicap = torch.zeros(cosines.shape).scatter_(1, owners[:, None], MARGIN)
        return functional.cross_entropy(SHARPNESS * (cosines - handicap), owners)

    steps = math.ceil(epochs * len(crops) / recipe.batch)
    parameters = [*network.parameters(), centres]
    optimise(parameters, next_loss, steps, progress, rate=recipe.rate, decay=WEIGHT_DECAY)
    network.eval()


def _as_input(faces: Floats, spec: EmbedderSpec) -> Tensor:
    values = (faces.reshape(*faces.shape[:3], -1) - np.asarray(spec.mean, np.float32)) * spec.scale
    return torch.from_numpy(values).permute(0, 3, 1, 2)


class _Variations:
    """Mirrors a training crop, moves it as a landmark's error would, and degrades it."""

    def __init__(self, spec: EmbedderSpec, seed: int) -> None:
        self._size = spec.size
        self._random = random.Random(seed + 1)
        self._augment = Augmenter(seed)
        self._span = spec.size / (1 + 2 * spec.margin)
        self._drop = spec.drop
        self._standard = self._span * np.array(
            [[1, 0, spec.margin], [0, 1, spec.margin - spec.drop]]
        )

    def __call__(self, crop: Image) -> Floats:
        gauss, size = self._random.gauss, self._size
        if self._random.random() < CUT_OFF:
            crop = self._cut_off(crop)
        zoom, turn, mirror = gauss(1, 0.035), gauss(0, 0.04), self._random.choice((-1, 1))
        a, b = mirror * zoom * gauss(1, 0.02), gauss(turn, 0.02)
        c, d = -mirror * turn, zoom
        source, target = len(crop) / 2, size / 2
        x, y = gauss(target, 0.015 * size), gauss(target, 0.015 * size)
        matrix = np.array([[a, b, x - (a + b) * source], [c, d, y - (c + d) * source]])
        moved = cv2.warpAffine(crop, matrix, (size, size), borderMode=cv2.BORDER_REPLICATE)
        face = self._augment(moved, self._standard, SMALLEST_CROP)
        if self._random.random() < RELIT:
            relit = local_contrast(face.astype(np.uint8), self._random.uniform(0.5, 1))
            face = relit.astype(np.float32)
        return face

    def _cut_off(self, crop: Image) -> Image:
        """Repeat edge pixels outwards, as alignment does where a picture ends."""
        outside = (len(crop) - self._span) / 2
        uniform = self._random.uniform
        vertical = uniform(0.1, 0.35) - self._drop, uniform(0, 0.08) + self._drop
        top, bottom, left, right = (
            max(0, round(outside + self._span * share))
            for share in (*vertical, uniform(0.1, 0.25), uniform(0.1, 0.25))
        )
        kept = crop[top : len(crop) - bottom, left : len(crop) - right]
        return cv2.copyMakeBorder(kept, top, bottom, left, right, cv2.BORDER_REPLICATE)
