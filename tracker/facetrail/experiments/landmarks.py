"""Trains the landmark network on YuNet's faces and the cascade's windows in photos.

`scripts/train_landmarks.py` runs it for the built-in set.
"""

import cmath
import itertools
import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch.nn import functional

from facetrail.core.geometry import Box, iou_matrix
from facetrail.core.picture import Photo, resize
from facetrail.detection.landmarks import CONTEXT, SIDE, USUAL_LANDMARKS, resample, window_of
from facetrail.detection.merging import voted
from facetrail.detection.viola_jones import load_cascade
from facetrail.experiments.augmentation import Augmenter
from facetrail.experiments.progress import ShowProgress
from facetrail.experiments.training import Optimiser, fast_arithmetic
from facetrail.recognition.alignment import TEMPLATE, similarity
from facetrail_models.arrays import Floats, Image
from facetrail_models.networks.landmark_net import LandmarkNet
from facetrail_models.yunet import YuNet, padded

MAYBE_FACE = 0.4  # YuNet's score; a window on one is not taught as background
SURE_FACE = 0.8  # YuNet's score; below it the landmarks are too loose to learn from
MIRRORED = [1, 0, 2, 4, 3]
"""The order of the landmarks in a mirror image."""

SHIFT = 0.22  # window sides
SCALE = 1.3  # the largest ratio between a window and the right one
ROLL = math.radians(35)
NO_FACE_IOU = 0.25  # a window that shares less with every face has none in it
HARD_DECOYS = 0.4  # share of the windows without a face
OVERHANG = 0.15  # share of samples in which the picture ends inside the window
SMALLEST_PATCH = 20  # px; a face of about 14 px
SMALLEST_FACE = 30  # px; YuNet's landmarks are too coarse on smaller ones

_CENTRED_FACE = similarity(TEMPLATE, (USUAL_LANDMARKS / CONTEXT + 0.5) * SIDE)

FACES, BACKGROUNDS = 64, 32  # in a batch
PLACE_WEIGHT = 15.0  # an error of 1% of the window costs as much as 0.15 of cross-entropy
SMALL_ERROR = 0.01  # window sides; errors below this are squared


@dataclass(frozen=True, eq=False)
class LabelledPhoto:
    grey: Image
    faces: Floats
    """YuNet's rows, down to `MAYBE_FACE`."""
    windows: Floats
    """n × 4: the cascade's windows, true and false."""


class LandmarkLabeller:
    def __init__(self, yunet: YuNet) -> None:
        self._yunet = yunet
        self._cascade = load_cascade()

    def __call__(self, photo: Photo) -> LabelledPhoto:
        grey = photo.grey()
        # Half size is four times as fast, and ungrouped windows hold many more false ones.
        half = resize(grey, (photo.width // 2, photo.height // 2))
        windows = np.reshape(self._cascade.detectMultiScale(half, 1.2, 0), (-1, 4)) * 2.0
        return LabelledPhoto(grey, self._faces(photo), windows)

    def _faces(self, photo: Photo) -> Floats:
        """Each face is the mean of all YuNet's rows for it, in the photo and its mirror image."""
        below, beside = padded(photo.height) - photo.height, padded(photo.width) - photo.width
        pixels = cv2.copyMakeBorder(photo.pixels, 0, below, 0, beside, cv2.BORDER_CONSTANT)
        mirrored = self._yunet(cv2.flip(pixels, 1), MAYBE_FACE)
        mirrored[:, 0] = pixels.shape[1] - mirrored[:, 0] - mirrored[:, 2]
        mirrored[:, 5::2] = pixels.shape[1] - mirrored[:, 5::2]
        mirrored[:, 5:] = mirrored[:, 5:].reshape(-1, 5, 2)[:, MIRRORED].reshape(-1, 10)
        rows = np.concatenate([self._yunet(pixels, MAYBE_FACE), mirrored])
        faces = rows[list(cv2.dnn.NMSBoxes(rows[:, :4].tolist(), rows[:, 4].tolist(), 0, 0.3))]
        return voted(faces, rows)


class Decoy(NamedTuple):
    photo: int
    window: Box
    roll: float


class WindowSampler:
    def __init__(self, photos: Sequence[LabelledPhoto], seed: int) -> None:
        self._photos = photos
        self._random = random.Random(seed + 1)
        self._augment = Augmenter(seed)
        self._halves = [resize(p.grey, (p.grey.shape[1] // 2, len(p.grey) // 2)) for p in photos]
        self._faces: list[tuple[int, Floats, Floats]] = []
        self.hard_decoys: list[Decoy] = []
        """The cascade's false windows. Training adds those that fool the network."""
        weights = []
        for index, photo in enumerate(photos):
            overlaps = iou_matrix(photo.faces[:, :4], photo.windows)
            for row, overlap in zip(photo.faces, overlaps, strict=True):
                if row[4] >= SURE_FACE and Box(*row[:4]).size >= SMALLEST_FACE:
                    self._faces.append((index, row, photo.windows[overlap > 0.55]))
                    weights.append(1 + 6 * _turn(row) ** 2)  # turned heads are rare in photos
            false = photo.windows[overlaps.max(axis=0, initial=0) < NO_FACE_IOU]
            self.hard_decoys += [Decoy(index, Box(*window), 0.0) for window in false.tolist()]
        self._cumulative = np.cumsum(weights).tolist()

    def face(self) -> tuple[Floats, Floats]:
        """A window on a face, and the 14 values that the network should give after its logit."""
        draw, uniform = self._random.random, self._random.uniform
        ((index, row, windows),) = self._random.choices(self._faces, cum_weights=self._cumulative)
        box = Box(*row[:4].tolist())
        if len(windows) and draw() < 0.2:
            window, reach = Box(*self._random.choice(windows.tolist())), 0.2
        else:
            window, reach = window_of(box), self._random.choice((0.35, 1.0))
        (x, y), side = window.centre, window.size * SCALE ** uniform(-reach, reach)
        x, y = (at + side * SHIFT * uniform(-reach, reach) for at in (x, y))
        roll = ROLL * uniform(-1, 1) * self._random.choice((0.3, 1.0))
        matrix = self._placing(Box.around(x, y, side, side), roll)
        points = np.vstack([box.centre, row[5:].reshape(5, 2)]) @ matrix[:, :2].T + matrix[:, 2]
        (a, b, _), (c, d, _) = matrix.tolist()
        if a * d < b * c:
            points[1:] = points[1:][MIRRORED]
        # A face is an ellipse: turning it mixes its width and height.
        width = math.hypot(a * box.width, b * box.height) * CONTEXT / SIDE
        height = math.hypot(c * box.width, d * box.height) * CONTEXT / SIDE
        places = (points / SIDE - 0.5) * CONTEXT
        target = [places[0], np.log([width, height]), (places[1:] - USUAL_LANDMARKS).ravel()]
        patch = self._patch(index, matrix, similarity(TEMPLATE, points[1:]))
        return patch, np.concatenate(target)

    def decoy(self) -> Decoy:
        """A window that has fooled a detector, or any other with no face or only a piece of one."""
        if self.hard_decoys and self._random.random() < HARD_DECOYS:
            return self._random.choice(self.hard_decoys)
        uniform = self._random.uniform
        while True:
            index = self._random.randrange(len(self._photos))
            photo = self._photos[index]
            height, width = photo.grey.shape
            side = min(width, height) * uniform(0.3, 0.8) ** 2
            window = Box.around(width * uniform(0.1, 0.9), height * uniform(0.1, 0.9), side, side)
            if all(window.iou(Box(*box)) < NO_FACE_IOU for box in photo.faces[:, :4].tolist()):
                return Decoy(index, window, self._random.choice((0, 0, 1, 2, 3)) * math.pi / 2)

    def background(self, decoy: Decoy) -> Floats:
        window = decoy.window.grown(self._random.uniform(0.9, 1.1))
        matrix = self._placing(window, decoy.roll + self._random.uniform(-0.25, 0.25))
        return self._patch(decoy.photo, matrix, _CENTRED_FACE)

    def _placing(self, window: Box, roll: float) -> Floats:
        """The map from a photo to the input: turned, a little stretched, and perhaps mirrored."""
        turn = cmath.rect(SIDE / (CONTEXT * window.size), roll)
        across = self._random.choice((-1, 1)) * self._random.uniform(0.93, 1.07)
        a, b, c, d = across * turn.real, -across * turn.imag, turn.imag, turn.real
        x, y = window.centre
        return np.array([[a, b, SIDE / 2 - a * x - b * y], [c, d, SIDE / 2 - c * x - d * y]])

    def _patch(self, index: int, matrix: Floats, standard: Floats) -> Floats:
        if math.hypot(*matrix[1, :2]) < 0.5:
            patch = resample(self._halves[index], matrix * (2, 2, 1))
        else:
            patch = resample(self._photos[index].grey, matrix)
        values = self._augment(patch, standard, SMALLEST_PATCH)
        return self._overhang(values) if self._random.random() < OVERHANG else values

    def _overhang(self, patch: Image) -> Image:
        """End the picture on one side, or on all four, as a cropped photo does."""
        if self._random.random() < 0.3:
            cuts = [round(SIDE * self._random.uniform(0.08, 0.26)) for _ in range(4)]
        else:
            cuts = [0] * 4
            cuts[self._random.randrange(4)] = round(SIDE * self._random.uniform(0.1, 0.38))
        top, bottom, left, right = cuts
        kept = patch[top : SIDE - bottom, left : SIDE - right]
        return cv2.copyMakeBorder(kept, top, bottom, left, right, cv2.BORDER_REPLICATE)


def _turn(row: Floats) -> float:
    """0 for a frontal face, up to 1 where the nose has passed an eye."""
    left, right, nose = row[5:11:2].tolist()
    return float(min(1.0, abs(nose - (left + right) / 2) / max(0.7 * abs(right - left), 1.0)))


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
