"""A constant-velocity Kalman filter on a box, stepped by real time.

A box's four coordinates never mix, so each has a filter of two states. Its covariance does not
depend on what is measured, so x and y share one, as a complex number, and so do width and height.
Noise is in face sizes: the gain depends only on ratios of noise, so it serves every face.
"""

import math
from typing import NamedTuple

from facetrail.core.geometry import Box


class _Noise(NamedTuple):
    """Standard deviations."""

    acceleration: float
    """Sizes/s per √s."""
    drift: float
    """Sizes per √s: how flow's corners slide off a face."""
    flow: float
    """Sizes, in one frame's motion."""
    detection: float
    """Sizes: a detector's jitter."""
    first_speed: float
    """Sizes/s, of a new face."""


CENTRE = _Noise(6.0, 0.07, 0.004, 0.025, 3.0)  # heads dart,
SIZE = _Noise(1.0, 0.07, 0.01, 0.04, 0.5)  # but grow slowly
COASTING = 2.0  # s in which a face that nothing measures loses most of its speed


class _Axis:
    """A value x and its rate v, with their variances `xx` and `vv` and covariance `xv`."""

    def __init__(self, noise: _Noise, x: complex, v: complex = 0) -> None:
        self.noise, self.x, self.v = noise, x, v
        self.xx, self.xv, self.vv = noise.detection**2, 0.0, noise.first_speed**2

    def predict(self, t: float) -> None:
        """The speed changes at the step's start: v' = v + w, and x' = x + v'·t.

        A measurement of v' then also corrects x' by all that the prediction got wrong.
        """
        self.x += self.v * t
        self.vv += self.noise.acceleration**2 * t
        self.xx += 2 * t * self.xv + t * t * self.vv + self.noise.drift**2 * t
        self.xv += t * self.vv

    def measure_value(self, x: complex, doubt: float) -> None:
        self._update(x - self.x, self.xx, self.xv, self.xx + (doubt * self.noise.detection) ** 2)

    def measure_rate(self, v: complex, t: float) -> None:
        self._update(v - self.v, self.xv, self.vv, self.vv + (self.noise.flow / t) ** 2)

    def _update(self, innovation: complex, with_x: float, with_v: float, variance: float) -> None:
        """PHᵀ is (`with_x`, `with_v`) and S is `variance`: K = PHᵀ/S, and P loses K·S·Kᵀ."""
        self.x += innovation * with_x / variance
        self.v += innovation * with_v / variance
        self.xx -= with_x * with_x / variance
        self.xv -= with_x * with_v / variance
        self.vv -= with_v * with_v / variance


class BoxFilter:
    def __init__(self, box: Box, velocity: complex = 0) -> None:
        """`velocity` is in pixels a second, with x as the real part and y as the imaginary."""
        centre, size = _pairs(box)
        self._axes = self._centre, self._size = _Axis(CENTRE, centre, velocity), _Axis(SIZE, size)

    @property
    def box(self) -> Box:
        centre, size = self._centre.x, self._size.x
        return Box.around(centre.real, centre.imag, max(size.real, 2.0), max(size.imag, 2.0))

    @property
    def deviation(self) -> float:
        """The standard deviation of the centre's x or y, in face sizes."""
        return math.sqrt(self._centre.xx)

    def predict(self, seconds: float) -> None:
        for axis in self._axes:
            axis.predict(_rounded(seconds))

    def coast(self, seconds: float) -> None:
        """Slow down after a step that nothing measured: a hidden face is rarely far away."""
        self._centre.v *= math.exp(-seconds / COASTING)
        self._size.v = 0

    def correct_motion(self, before: Box, after: Box, seconds: float) -> None:
        """Flow measures how the box moved, not where the face is, so it is a velocity."""
        for axis, old, new in zip(self._axes, _pairs(before), _pairs(after), strict=True):
            axis.measure_rate((new - old) / seconds, max(_rounded(seconds), 0.001))

    def correct_position(self, box: Box, doubt: float) -> None:
        """`doubt` multiplies the usual error of a detection."""
        for axis, value in zip(self._axes, _pairs(box), strict=True):
            axis.measure_value(value, doubt)


def _pairs(box: Box) -> tuple[complex, complex]:
    return complex(*box.centre), complex(box.width, box.height)


def _rounded(seconds: float) -> float:
    """Timestamps are no more exact than this."""
    return round(seconds, 3)
