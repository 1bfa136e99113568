"""Trains the landmark network. `scripts/train_landmarks.py` runs it for the built-in set."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from facetrail.experiments.landmark_labels import LabelledPhoto
from facetrail.experiments.landmark_samples import WindowSampler
from facetrail.experiments.optimising import Optimiser, fast_arithmetic
from facetrail.experiments.progress import ShowProgress
from facetrail_models.networks.landmark_net import LandmarkNet

FACES, BACKGROUNDS = 64, 32  # in a batch
PLACE_WEIGHT = 15.0  # an error of 1% of the window costs as much as 0.15 of cross-entropy
SMALL_ERROR = 0.01  # window sides; errors below this are squared


def train_landmarks(
    photos: Sequence[LabelledPhoto], steps: int, seed: int, progress: ShowProgress
) -> LandmarkNet:
    torch.manual_seed(seed)
    sampler = WindowSampler(photos, seed)
    network = LandmarkNet()
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    is_face = (torch.arange(FACES + BACKGROUNDS) < FACES).float()
    optimiser = Optimiser(network.parameters(), steps, rate=4e-3, decay=0.05)
    for step in progress(range(steps), "Training"):
        faces, targets = zip(*(sampler.face() for _ in range(FACES)), strict=True)
        decoys = [sampler.decoy() for _ in range(BACKGROUNDS)]
        patches = np.stack([*faces, *map(sampler.background, decoys)])
        with fast_arithmetic():
            outputs = network(torch.from_numpy(patches)[:, None])
        sampler.hard_decoys += itertools.compress(decoys, (outputs[FACES:, 0] > 0).tolist())
        wanted = torch.from_numpy(np.stack(targets)).float()
        misplaced = functional.smooth_l1_loss(outputs[:FACES, 1:], wanted, beta=SMALL_ERROR)
        mistaken = functional.binary_cross_entropy_with_logits(outputs[:, 0], is_face)
        optimiser.lower(mistaken + PLACE_WEIGHT * misplaced, step)
    return network.eval()
