"""Cuts a face for training, and shows it to a network a little differently each time."""

import cv2
import numpy as np

from facetrail.core.faces import FaceView
from facetrail.experiments.augmentation import Augmenter, head_relief, laid_over
from facetrail.recognition.alignment import align
from facetrail.recognition.illumination import exposure_gain, hardness, local_contrast
from facetrail_models.arrays import Floats, Image
from facetrail_models.embedder import EmbedderSpec

SLACK = 0.125  # of the input's side, kept all round a training crop so that it can be moved
SMALLEST_CROP = 22  # px; a face of about 18 px
YAW, PITCH = 0.25, 0.12  # radians, the standard deviations of a synthetic turn of the head
TINT = 0.06  # the standard deviation of each colour's gain

# Shares of the samples.
CUT_OFF = 0.15  # end at the face's edge, as in cropped photos
COLOURLESS = 0.2
HARMED = 0.7  # go through the `Augmenter`


def training_crop(view: FaceView, spec: EmbedderSpec) -> Image:
    """The embedder's input, grey or BGR, with `SLACK` around it."""
    pad = round(spec.size * SLACK)
    margin = spec.margin + pad / spec.size * (1 + 2 * spec.margin)
    eyes_only = spec.alignment == "eyes"
    crop = align(view, spec.size + 2 * pad, eyes_only=eyes_only, margin=margin, drop=spec.drop)
    return cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY) if spec.colour == "grey" else crop


class Variations:
    """From training crops to what an embedder sees. All its chance comes from `random`."""

    def __init__(self, spec: EmbedderSpec, seed: int) -> None:
        self._size, self._pad, self._drop = spec.size, round(spec.size * SLACK), spec.drop
        self._augment = Augmenter(seed)
        self.random = self._augment.random
        self._span = spec.size / (1 + 2 * spec.margin)
        self._standard = self._span * np.array(
            [[1, 0, spec.margin], [0, 1, spec.margin - spec.drop]]
        )
        self._grid = np.indices((spec.size, spec.size), np.float32)[::-1] - (spec.size - 1) / 2
        relief = cv2.GaussianBlur(head_relief(np.random.default_rng(0)), (0, 0), 2)
        relief -= relief[30, 22]  # alignment keeps the eyes in place
        self._depth = self._span * laid_over(relief, self._standard, spec.size)

    def plain(self, crop: Image) -> Image:
        return self._relit(crop[self._pad : -self._pad, self._pad : -self._pad])

    def varied(self, crop: Image) -> Image:
        """Mirrored, turned, moved as by a landmark's error, tinted and degraded."""
        draw = self.random.random
        face = self._moved(self._cut_off(crop) if draw() < CUT_OFF else crop)
        if face.ndim == 3:
            gains = np.diag([self.random.gauss(1, TINT) for _ in range(3)])
            grey = np.array([[0.114, 0.587, 0.299]] * 3)
            face = cv2.transform(face, grey @ gains if draw() < COLOURLESS else gains)
        if draw() < HARMED:
            return self._relit(self._augment(face, self._standard, SMALLEST_CROP).astype(np.uint8))
        return self._relit(cv2.convertScaleAbs(face, alpha=self.random.uniform(0.6, 1.15)))

    def blend(self, first: Image, second: Image) -> Image:
        """Someone new: the mean of two crops, or the eyes of one over the mouth of the other."""
        if self.random.random() < 0.5:
            return cv2.addWeighted(first, 0.5, second, 0.5, 0)
        seam = self._pad + self._standard[1, 2] + self._span * self.random.uniform(0.52, 0.62)
        rows = np.indices(first.shape[:2], np.float32)[0]
        lower = np.clip(0.5 + (rows - float(seam)) / (0.15 * self._span), 0, 1)
        return cv2.blendLinear(first, second, 1 - lower, lower)

    def _moved(self, crop: Image) -> Image:
        gauss, (x, y) = self.random.gauss, self._grid
        zoom, turn, mirror = gauss(1, 0.035), gauss(0, 0.04), self.random.choice((-1, 1))
        right, down = (gauss((len(crop) - 1) / 2, 0.015 * self._size) for _ in range(2))
        across = mirror * (zoom * gauss(1, 0.02) * x + gauss(turn, 0.02) * y)
        across += gauss(0, YAW) * self._depth + right
        along = zoom * y - turn * x + gauss(0, PITCH) * self._depth + down
        return cv2.remap(crop, across, along, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def _relit(self, face: Image) -> Image:
        """As `FusedEmbedder` treats hard light."""
        corners = np.array([[0.125, 0.875], [0.23, 0.98], [1, 1]])  # of `inner_face`
        (left, right), (top, bottom) = (self._standard @ corners).clip(0).astype(int)
        inner = face[top:bottom, left:right]
        grey = inner if inner.ndim == 2 else cv2.cvtColor(inner, cv2.COLOR_BGR2GRAY)
        if not (strength := min(hardness(grey), 1.0)):
            return face
        exposed = cv2.convertScaleAbs(face, alpha=max(exposure_gain(grey), 1))
        return local_contrast(exposed, strength)

    def _cut_off(self, crop: Image) -> Image:
        """Repeat edge pixels outwards, as alignment does where a picture ends."""
        outside = (len(crop) - self._span) / 2
        uniform = self.random.uniform
        vertical = uniform(0.1, 0.35) - self._drop, uniform(0, 0.08) + self._drop
        top, bottom, left, right = (
            max(0, round(outside + self._span * share))
            for share in (*vertical, uniform(0.1, 0.25), uniform(0.1, 0.25))
        )
        kept = crop[top : len(crop) - bottom, left : len(crop) - right]
        return cv2.copyMakeBorder(kept, top, bottom, left, right, cv2.BORDER_REPLICATE)


def as_input(faces: Image, spec: EmbedderSpec) -> Floats:
    """Grey or BGR faces as n × channels × side × side, with the channels last in memory."""
    channels = faces.reshape(*faces.shape[:3], -1)[..., :: -1 if spec.colour == "rgb" else 1]
    values = (np.ascontiguousarray(channels) - np.asarray(spec.mean, np.float32)) * spec.scale
    return np.transpose(values, (0, 3, 1, 2))
