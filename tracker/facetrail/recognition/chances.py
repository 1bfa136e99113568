"""From how far a score exceeds a stranger's to the chance that a stranger scores as much."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from facetrail_models.arrays import Floats

KNEE_CHANCE = 0.01  # about the rarest event that the shipped strangers can still measure
KNEE = NormalDist().inv_cdf(1 - KNEE_CHANCE)
DECAY = NormalDist().pdf(KNEE) / KNEE_CHANCE
ONE_CAMERA_MARGIN = 0.75  # spreads; other cameras make strangers more alike than ORL's does
PRIOR_PAIRS = 8.0  # pairs of enrolled people that weigh as much as the shipped strangers
ENROLLED_TWICE = 5.0  # spreads; two people who are more alike than this are no strangers

_BODY = np.linspace(-5, KNEE, 150)
_BODY_LOGS = np.log([math.erfc(excess / 2**0.5) / 2 for excess in _BODY])


def tail(excess: Floats) -> Floats:
    """The chance of an excess this large: normal up to the knee, and exponential beyond.

    Look-alikes make the true tail heavier than a normal one. The exponential is the normal's
    tangent at the knee, so it adds no parameter; at one in a million it is 400 times as cautious.
    """
    logs = np.interp(excess, _BODY, _BODY_LOGS) - DECAY * np.maximum(excess - KNEE, 0)
    return np.asarray(np.exp(logs))


@dataclass(frozen=True)
class Crowd:
    """The mean and spread of strangers' excess, against photos from elsewhere and from nearby."""

    far_mean: float = 0.0
    far_spread: float = 1.0
    near_mean: float = ONE_CAMERA_MARGIN
    near_spread: float = 1.0

    @classmethod
    def measured(cls, excess: Floats, nearness: Floats, pairs: Floats) -> Self:
        """Enrolled people are strangers to each other, and tell more than the shipped ones can.

        `pairs` says what share of a pair of people each comparison is. The figures for one camera
        can only rise, since the next stranger may stand before a worse one.
        """
        pairs = pairs * (excess < ENROLLED_TWICE)
        far = _moments(excess, pairs * (1 - nearness), 0.0)
        mean, spread = _moments(excess, pairs * nearness, ONE_CAMERA_MARGIN)
        return cls(*far, max(mean, far[0], ONE_CAMERA_MARGIN), max(spread, far[1], 1.0))

    def standardise(self, excess: Floats, nearness: Floats) -> Floats:
        mean = self.far_mean + nearness * (self.near_mean - self.far_mean)
        spread = self.far_spread + nearness * (self.near_spread - self.far_spread)
        return (excess - mean) / spread


def _moments(values: Floats, weights: Floats, prior_mean: float) -> tuple[float, float]:
    """The weighted mean and spread, drawn towards `prior_mean` and 1 where there are few."""
    total = float(weights.sum()) + 1e-9
    mean = float(np.vdot(values, weights)) / total
    variance = float(np.vdot((values - mean) ** 2, weights)) / total
    trust = total / (total + PRIOR_PAIRS)
    return prior_mean + trust * (mean - prior_mean), (1 + trust * (variance - 1)) ** 0.5
