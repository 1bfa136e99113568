"""Measures how hard the light on a face is, and takes its effect out of the picture."""

import cv2
import numpy as np

from facetrail_models.arrays import Floats, Image

# Tan and Triggs (2010), "Enhanced local texture feature sets for face recognition under difficult
# lighting conditions", give these three.
GAMMA = 0.2
ALPHA = 0.1
TAU = 10.0

LIGHT_SCALE = 1 / 7  # of the crop's side; shading is coarser than this, features are finer
PHOTO_CONTRAST = 85.0  # grey levels; with the floor, gives about the contrast of an ordinary photo
CONTRAST_FLOOR = 1.0  # of the mean contrast; keeps the noise in flat parts from growing
EVEN_DEVIATION = 0.45  # of log brightness over the face; ordinary photos stay under it
HARD_DEVIATION = 0.8  # where one side of the face is in deep shadow
LIT_LEVEL = 100.0  # grey level; high enough that rounding to whole levels loses nothing
DIM_LEVEL = 50.0  # grey level of a face that begins to be underexposed
DARK_LEVEL = 25.0  # grey level of a face that is lit from behind or hardly at all

_LOGARITHM = np.log(np.arange(256) + 1.5).astype(np.float32)  # the darkest level or two are noise
_COMPRESSED = (np.arange(1, 257) ** GAMMA).astype(np.float32)


def tan_triggs(grey: Image, inner: float = 1.0, outer: float = 2.0) -> Image:
    """Gamma, a difference of Gaussians (`inner` and `outer` in pixels), contrast equalisation."""
    values = cv2.LUT(grey, _COMPRESSED)
    band = cv2.GaussianBlur(values, (0, 0), inner) - cv2.GaussianBlur(values, (0, 0), outer)
    size = np.abs(band) + np.float32(1e-5)
    powered = np.exp(ALPHA * np.log(size))
    first = cv2.mean(powered)[0]
    second = cv2.mean(np.minimum(powered / first, TAU**ALPHA))[0]
    squashed = np.tanh(band / (TAU * (first * second) ** (1 / ALPHA)))
    return np.asarray(cv2.convertScaleAbs(squashed, alpha=127.5, beta=127.5))


def local_contrast(face: Image, strength: float = 1.0) -> Image:
    """Even out the brightness and contrast of a grey or BGR face, so mildly that it stays a photo.

    A `strength` of 0 leaves it as it is. At 1 its colour is gone too.
    """
    grey = face if face.ndim == 2 else cv2.cvtColor(face, cv2.COLOR_BGR2GRAY)
    logs = cv2.LUT(grey, _LOGARITHM)
    detail = logs - _shading(logs)
    contrast = np.sqrt(_shading(detail * detail))
    floor = CONTRAST_FLOOR * cv2.mean(contrast)[0] + 1e-3
    even = np.clip(128 + PHOTO_CONTRAST * detail / (contrast + floor), 0, 255).astype(np.uint8)
    if face.ndim == 3:
        even = cv2.cvtColor(even, cv2.COLOR_GRAY2BGR)
    return cv2.addWeighted(even, strength, face, 1 - strength, 0)


def hardness(grey: Image) -> float:
    """0 for even light on this tight crop of a face; 1 or more for deep shadow or darkness."""
    patches = cv2.resize(grey, (8, 8), interpolation=cv2.INTER_AREA)[1:-1, 1:-1]
    level, deviation = (value.item() for value in cv2.meanStdDev(_LOGARITHM[patches]))
    uneven = (deviation - EVEN_DEVIATION) / (HARD_DEVIATION - EVEN_DEVIATION)
    dark = (DIM_LEVEL - float(np.exp(level))) / (DIM_LEVEL - DARK_LEVEL)
    return float(max(uneven, dark, 0.0))


def exposure_gain(grey: Image) -> float:
    """The factor that would bring the brightest part of a face to `LIT_LEVEL`."""
    return LIT_LEVEL / max(float(cv2.blur(grey, (5, 5)).max()), 1.0)


def _shading(values: Floats) -> Floats:
    """A wide blur, computed on a thumbnail."""
    small = cv2.resize(values, (16, 16), interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), 16 * LIGHT_SCALE), values.shape[::-1])
