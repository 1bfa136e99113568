"""A constant-velocity Kalman filter on a box, stepped by real time."""

import functools

import numpy as np
from filterpy.kalman import KalmanFilter

from facetrail.core.geometry import Box
from facetrail_models.arrays import Floats

# The state is centre x and y, width and height, then their rates per second. Noise is in face
# sizes: the gain depends only on ratios of noise, so one set of matrices serves every face.
ACCELERATION = np.array([6.0, 6.0, 1.0, 1.0])  # sizes/s per √s; heads dart, but grow slowly
DRIFT = np.array([0.07, 0.07, 0.07, 0.07])  # sizes per √s; how flow's corners slide off a face
FLOW_ERROR = np.array([0.004, 0.004, 0.01, 0.01])  # sizes, in one frame's motion
DETECTION_ERROR = np.array([0.025, 0.025, 0.04, 0.04])  # sizes; a detector's jitter
FIRST_SPEED = np.array(
    [3.0, 3.0, 0.5, 0.5]
)  # sizes/s; the standard deviation of a new face's speed
COASTING = 2.0  # s in which a face that nothing measures loses most of its speed

_IDENTITY, _POSITION, _VELOCITY = np.eye(4), np.eye(4, 8), np.eye(4, 8, 4)


class BoxFilter:
    def __init__(self, box: Box, velocity: complex = 0) -> None:
        """`velocity` is in pixels a second, with x as the real part and y as the imaginary."""
        self._filter = KalmanFilter(dim_x=8, dim_z=4)
        self._filter.x = np.concatenate([_centred(box), [velocity.real, velocity.imag, 0, 0]])
        self._filter.P = np.diag(np.concatenate([DETECTION_ERROR, FIRST_SPEED]) ** 2)
        self._filter.inv = _invert_diagonal

    @property
    def box(self) -> Box:
        x, y, width, height = self._filter.x[:4].tolist()
        return Box.around(x, y, max(width, 2.0), max(height, 2.0))

    @property
    def deviation(self) -> float:
        """The standard deviation of the centre's x or y, in face sizes."""
        return float(self._filter.P[0, 0] ** 0.5)

    def predict(self, seconds: float) -> None:
        transition, noise = _step(round(seconds, 3))
        self._filter.predict(F=transition, Q=noise)

    def coast(self, seconds: float) -> None:
        """Slow down after a step that nothing measured: a hidden face is rarely far away."""
        self._filter.x[4:6] *= np.exp(-seconds / COASTING)
        self._filter.x[6:] = 0

    def correct_motion(self, before: Box, after: Box, seconds: float) -> None:
        """Flow measures how the box moved, not where the face is, so it is a velocity."""
        velocity = (_centred(after) - _centred(before)) / seconds
        self._filter.update(velocity, R=_flow_noise(round(seconds, 3)), H=_VELOCITY)

    def correct_position(self, box: Box, doubt: float) -> None:
        """`doubt` multiplies the usual error of a detection."""
        self._filter.update(_centred(box), R=np.diag((doubt * DETECTION_ERROR) ** 2), H=_POSITION)


def _invert_diagonal(matrix: Floats) -> Floats:
    """The four coordinates never mix, so the innovation's covariance is diagonal."""
    return _IDENTITY / matrix.diagonal()


def _centred(box: Box) -> Floats:
    return np.array([*box.centre, box.width, box.height])


@functools.lru_cache(256)
def _step(seconds: float) -> tuple[Floats, Floats]:
    """F and Q. The speed changes at the step's start: v' = v + w, and x' = x + v'·t.

    A measurement of v' then also corrects x' by all that the prediction got wrong.
    """
    transition = np.eye(8) + seconds * np.eye(8, k=4)
    effect = np.array([[seconds**2, seconds], [seconds, 1]])
    noise = np.kron(effect, np.diag(ACCELERATION**2 * seconds))
    noise[:4, :4] += np.diag(DRIFT**2 * seconds)
    return transition, noise


@functools.lru_cache(256)
def _flow_noise(seconds: float) -> Floats:
    return np.diag((FLOW_ERROR / max(seconds, 0.001)) ** 2)
