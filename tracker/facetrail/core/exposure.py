"""Finds the contrast stretch that a dim, hazy or glaring picture needs."""

from typing import NamedTuple

import cv2
import numpy as np

from facetrail_models.arrays import Image

BLACK, WHITE = 6, 249  # grey levels; bars, lamps and printed text lie beyond, and tell nothing
FLAT, AMPLE = 70, 110  # grey levels from darkest to brightest; between them the stretch fades out
DARKEST, BRIGHTEST = 5, 235  # what the ends of a flat picture become
MOST_GAIN = 10.0  # more would show only noise and the codec's blocks
GRAINY = 2.5  # a gain from which noise costs an embedder more than smoothing does
GRAIN, COLOUR_GRAIN = 6.0, 3.0  # levels summed over three colours, and px, that are taken for noise
STRAYS = 4  # samples at either end of a glimpse that may lie on text or on the edge of a bar

_PATCH, _HALO = np.ones((2, 2), np.uint8), np.ones((3, 3), np.uint8)


class Levels(NamedTuple):
    """A sample of any colour becomes `gain` times itself, plus `offset`."""

    gain: float = 1.0
    offset: float = 0.0

    def applied(self, pixels: Image) -> Image:
        return cv2.addWeighted(pixels, self.gain, pixels, 0, self.offset)

    def denoised(self, pixels: Image) -> Image:
        """Colour pixels that it was applied to, without the grain that it has brought out."""
        if self.gain < GRAINY:
            return pixels
        planes = cv2.cvtColor(pixels, cv2.COLOR_BGR2YCrCb)
        planes[..., 1:] = cv2.GaussianBlur(planes[..., 1:], (0, 0), COLOUR_GRAIN)
        pixels = cv2.cvtColor(planes, cv2.COLOR_YCrCb2BGR)
        return cv2.bilateralFilter(pixels, 7, GRAIN * self.gain, 2)


UNCHANGED = Levels()


def is_ample(glimpse: Image) -> bool:
    """Whether a few hundred grey samples already show that a picture needs no stretch."""
    samples = sorted(glimpse.tobytes().translate(None, _CLIPPED)[::3])
    return len(samples) > 2 * STRAYS and samples[-STRAYS // 2] - samples[STRAYS // 2] >= AMPLE


def levels_for(thumbnail: Image) -> Levels:
    """For a BGR thumbnail. No patch of 2 × 2 pixels is clipped, so a small lit face is safe."""
    blue, green, red = cv2.split(thumbnail)
    most, least = cv2.max(cv2.max(blue, green), red), cv2.min(cv2.min(blue, green), red)
    telling = cv2.erode((most > BLACK).view(np.uint8) & (least < WHITE).view(np.uint8), _HALO)
    low = cv2.minMaxLoc(cv2.dilate(least, _PATCH), telling)[0]
    high = cv2.minMaxLoc(cv2.erode(most, _PATCH), telling)[1]
    low *= low > 2 * BLACK  # the shadows of a dim picture look like bars, and must not be crushed
    if not 0 < high - low < AMPLE:
        return UNCHANGED
    share = min(1.0, (AMPLE - (high - low)) / (AMPLE - FLAT))
    bottom, top = low + share * (DARKEST - low), high + share * (BRIGHTEST - high)
    gain = min((top - bottom) / (high - low), MOST_GAIN)
    return Levels(gain, (top + bottom - gain * (high + low)) / 2)


_CLIPPED = bytes([*range(16 + BLACK), *range(235 - BLACK, 256)])  # in video's limited range too
