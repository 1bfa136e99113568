"""Makes a clean training photo look like video: hard light, occlusion, blur and noise."""

import random

import cv2
import numpy as np

from facetrail.core.picture import resize
from facetrail.experiments import lighting
from facetrail_models.arrays import Floats, Image

LIGHT_MAPS = 400

# The shares of training samples that get each kind of harm.
HARD_LIGHT = 0.35
OCCLUDED = 0.2
LOW_RESOLUTION = 0.35
MOTION_BLUR = 0.1


class Augmenter:
    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.random = random.Random(seed)  # ten times as fast as NumPy's for single numbers
        self._lights = [lighting.light_map(rng) for _ in range(LIGHT_MAPS)]
        self._noise = rng.standard_normal(1 << 20, np.float32)

    def __call__(self, sample: Image, standard: Floats, fewest_pixels: int) -> Floats:
        """Return a square sample, harmed at random, as float32 levels of 0 to 255.

        `standard` is the 2 × 3 map from shares of the standard aligned crop to its pixels.
        `fewest_pixels` is the lowest resolution that its side is reduced to.
        """
        draw, uniform = self.random.random, self.random.uniform
        side = len(sample)
        values: Floats = cv2.pow(sample.astype(np.float32) / 255, uniform(0.7, 1.4))
        if draw() < OCCLUDED:
            self._occlude(values)
        if draw() < HARD_LIGHT:
            values *= self._light(standard, side).reshape(side, side, *[1] * (values.ndim - 2))
        if draw() < MOTION_BLUR:
            streak = max(2, round(side * uniform(0.03, 0.08)))
            values = cv2.blur(values, (streak | 1, 1) if draw() < 0.7 else (1, streak | 1))
        values *= 255 * uniform(0.4, 1.25)
        start = self.random.randrange(len(self._noise) - values.size)
        values += self._noise[start : start + values.size].reshape(values.shape) * 3 * draw() ** 2
        if draw() < LOW_RESOLUTION:
            small = round(uniform(fewest_pixels, 0.8 * side))
            values = cv2.resize(resize(values, (small, small)), (side, side))
        if draw() < 0.3:
            values = values * 0.86 + 16  # video's limited range, or haze
        return cv2.convertScaleAbs(values).astype(np.float32)

    def _light(self, standard: Floats, side: int) -> Floats:
        matrix = standard / (lighting.SIDE, lighting.SIDE, 1)
        light = self.random.choice(self._lights)
        return cv2.warpAffine(light, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)

    def _occlude(self, values: Floats) -> None:
        side, uniform = len(values), self.random.uniform
        centre = side * uniform(0, 1), side * uniform(0, 1)
        extent = side * uniform(0.1, 0.6), side * uniform(0.1, 0.45)
        corners = cv2.boxPoints((centre, extent, uniform(0, 180))).astype(np.int32)
        cv2.fillConvexPoly(values, corners, (uniform(0, 1),) * 3)
