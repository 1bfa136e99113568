"""Synthetic hard light: the shading and cast shadows of a plain clay head."""

import cv2
import numpy as np

from facetrail_models.arrays import Floats

SIDE = 64  # px of a map, which covers the standard aligned crop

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


def head_relief(rng: np.random.Generator) -> Floats:
    """How far each point of a head stands out towards the camera, in crop sides."""
    y, x = (np.indices((SIDE, SIDE)) + 0.5) / SIDE
    inside = 1 - ((x - 0.5) / rng.uniform(0.36, 0.44)) ** 2 - ((y - 0.5) / 0.7) ** 2
    relief = rng.uniform(0.25, 0.35) * np.sqrt(np.maximum(inside, 0))
    for at_x, at_y, wide, tall, height in _FEATURES:
        mound = np.exp(-0.5 * (((x - at_x) / wide) ** 2 + ((y - at_y) / tall) ** 2))
        relief += height * rng.uniform(0.7, 1.3) * mound
    return np.asarray(cv2.GaussianBlur(relief.astype(np.float32), (0, 0), 0.7))


def light_map(rng: np.random.Generator) -> Floats:
    """The share of light that each point gets from one lamp at random, and a little ambient."""
    azimuth, elevation = np.radians([rng.uniform(-115, 115), rng.uniform(-45, 70)])
    lamp_x, lamp_y = np.sin(azimuth) * np.cos(elevation), -np.sin(elevation)
    lamp_z = np.cos(azimuth) * np.cos(elevation)
    relief = head_relief(rng) * SIDE
    slope_y, slope_x = np.gradient(relief)
    facing = (lamp_z - lamp_x * slope_x - lamp_y * slope_y) / np.sqrt(1 + slope_x**2 + slope_y**2)
    lit = np.ones_like(relief)
    for step in range(2, SIDE // 2, 2):
        towards = np.array([[1, 0, -step * lamp_x], [0, 1, -step * lamp_y]])
        ahead = cv2.warpAffine(relief, towards, (SIDE, SIDE), borderValue=(-SIDE,))
        lit[ahead > relief + step * lamp_z] = 0
    direct = cv2.GaussianBlur(np.maximum(facing, 0) * lit, (0, 0), rng.uniform(0.5, 1.5))
    light = direct + np.exp(rng.uniform(np.log(0.03), np.log(0.4)))
    return np.asarray((light / light.max()) ** rng.uniform(0.6, 1.0), np.float32)
