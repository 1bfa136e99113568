"""Makes a clean training photo look like video: hard light, occlusion, blur and noise."""

import random

import cv2
import numpy as np

from facetrail.core.picture import resize
from facetrail_models.arrays import Floats, Image

LIGHT_MAPS = 400

# The shares of training samples that get each kind of harm.
HARD_LIGHT = 0.35
OCCLUDED = 0.2
LOW_RESOLUTION = 0.35
MOTION_BLUR = 0.1

MAP_SIDE = 64  # px of a map, which covers the standard aligned crop

# Mounds and hollows on an ellipsoid: x, y, their two widths and the height, in crop sides.
_FEATURES = (
    (0.5, 0.62, 0.045, 0.045, 0.085),  # tip of the nose
    (0.5, 0.52, 0.03, 0.07, 0.045),  # bridge
    (0.35, 0.465, 0.07, 0.045, -0.045),  # eye sockets
    (0.65, 0.465, 0.07, 0.045, -0.045),
    (0.31, 0.63, 0.07, 0.07, 0.02),  # cheeks
    (0.69, 0.63, 0.07, 0.07, 0.02),
    (0.5, 0.8, 0.09, 0.04, 0.025),  # lips
    (0.5, 0.98, 0.09, 0.05, 0.03),  # chin
)


class Augmenter:
    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.random = random.Random(seed)  # ten times as fast as NumPy's for single numbers
        self._lights = [_light_map(rng) for _ in range(LIGHT_MAPS)]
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
            light = laid_over(self.random.choice(self._lights), standard, side)
            values *= light.reshape(side, side, *[1] * (values.ndim - 2))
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

    def _occlude(self, values: Floats) -> None:
        side, uniform = len(values), self.random.uniform
        centre = side * uniform(0, 1), side * uniform(0, 1)
        extent = side * uniform(0.1, 0.6), side * uniform(0.1, 0.45)
        corners = cv2.boxPoints((centre, extent, uniform(0, 180))).astype(np.int32)
        cv2.fillConvexPoly(values, corners, (uniform(0, 1),) * 3)


def laid_over(face_map: Floats, standard: Floats, side: int) -> Floats:
    """A map of light or relief in the pixels of a sample. `standard` is as for an `Augmenter`."""
    matrix = standard / (MAP_SIDE, MAP_SIDE, 1)
    return cv2.warpAffine(face_map, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)


def head_relief(rng: np.random.Generator) -> Floats:
    """How far each point of a plain clay head stands out towards the camera, in crop sides."""
    y, x = (np.indices((MAP_SIDE, MAP_SIDE)) + 0.5) / MAP_SIDE
    inside = 1 - ((x - 0.5) / rng.uniform(0.36, 0.44)) ** 2 - ((y - 0.5) / 0.7) ** 2
    relief = rng.uniform(0.25, 0.35) * np.sqrt(np.maximum(inside, 0))
    for at_x, at_y, wide, tall, height in _FEATURES:
        mound = np.exp(-0.5 * (((x - at_x) / wide) ** 2 + ((y - at_y) / tall) ** 2))
        relief += height * rng.uniform(0.7, 1.3) * mound
    return np.asarray(cv2.GaussianBlur(relief.astype(np.float32), (0, 0), 0.7))


def _light_map(rng: np.random.Generator) -> Floats:
    """The share of light that each point gets from one lamp at random, and a little ambient."""
    azimuth, elevation = np.radians([rng.uniform(-115, 115), rng.uniform(-45, 70)])
    lamp_x, lamp_y = np.sin(azimuth) * np.cos(elevation), -np.sin(elevation)
    lamp_z = np.cos(azimuth) * np.cos(elevation)
    relief = head_relief(rng) * MAP_SIDE
    slope_y, slope_x = np.gradient(relief)
    facing = (lamp_z - lamp_x * slope_x - lamp_y * slope_y) / np.sqrt(1 + slope_x**2 + slope_y**2)
    lit = np.ones_like(relief)
    for step in range(2, MAP_SIDE // 2, 2):
        towards = np.array([[1, 0, -step * lamp_x], [0, 1, -step * lamp_y]])
        ahead = cv2.warpAffine(relief, towards, (MAP_SIDE, MAP_SIDE), borderValue=(-MAP_SIDE,))
        lit[ahead > relief + step * lamp_z] = 0
    direct = cv2.GaussianBlur(np.maximum(facing, 0) * lit, (0, 0), rng.uniform(0.5, 1.5))
    light = direct + np.exp(rng.uniform(np.log(0.03), np.log(0.4)))
    return np.asarray((light / light.max()) ** rng.uniform(0.6, 1.0), np.float32)
