"""From how far a score exceeds a stranger's to the chance that a stranger scores as much."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from facetrail.recognition.fusion import MONOCHROME, POOR, SETTING
from facetrail_models.arrays import Floats

KNEE_CHANCE = 0.01  # about the rarest event that the shipped strangers can still measure
KNEE = NormalDist().inv_cdf(1 - KNEE_CHANCE)
DECAY = NormalDist().pdf(KNEE) / KNEE_CHANCE
# The shipped strangers share a camera. Strangers from two cameras score about this much lower.
FAR_MEAN = -0.6  # spreads
ONE_CAMERA_MARGIN = 1.4  # spreads; look-alikes in one light score far above ORL's strangers
TRACK_CHANCES = 3.0  # photos' worth of chances that the first views of a track add up to
PASSING_CHANCES = 6.5  # likewise on one camera, where a face passes through a photo's very light
# An embedder that sets people fewer spreads apart than this sees more of the camera and the pose.
STRONG_SEPARATION = 7.0
WEAKNESS_MARGIN = 0.15  # spreads more on one camera, for each that it lacks
WEAKNESS_WIDENING = 0.02  # of the spread, likewise: its tail is heavier than a gallery can show
# Pairs of enrolled people that weigh as much as the shipped strangers, in moving the bar each way.
RAISING_PAIRS, LOWERING_PAIRS = 8.0, 30.0
OUTLIER_RARITY = 5  # galleries, of which one has a pair above the cap on outliers
SIXTH_MOMENT = 8.6  # of the high side of `tail`'s distribution
ENROLLED_TWICE = 5.0  # spreads; two people who are more alike than this are no strangers
# Skin, then background. Skin tells less: its light changes with each step that someone takes.
SETTING_WEIGHTS = np.repeat(np.array([0.4, 1], np.float32), 3)
# Of all pairs of views from one camera, four in five lie within the larger of these distances.
SAME_SETTING, OTHER_SETTING = 2.5, 4.5

_BODY = np.linspace(-5, KNEE, 150)
_BODY_LOGS = np.log([math.erfc(excess / 2**0.5) / 2 for excess in _BODY])


def tail(excess: Floats) -> Floats:
    """The chance of an excess this large: normal up to the knee, and exponential beyond.

    Look-alikes make the true tail heavier than a normal one. The exponential is the normal's
    tangent at the knee, so it adds no parameter. Its one in a million is the normal's one in
    270 million.
    """
    logs = np.interp(excess, _BODY, _BODY_LOGS) - DECAY * np.maximum(excess - KNEE, 0)
    return np.asarray(np.exp(logs))


def nearness(probes: Floats, references: Floats) -> Floats:
    """For each pair of descriptions' values: 1 if they may share a camera, down to 0 if not.

    Colours cannot rule that out where there are none, nor in a tiny face at the far end of a view.
    """
    offsets = (probes[:, None, SETTING] - references[:, SETTING]) * SETTING_WEIGHTS
    ramp = np.interp(np.linalg.norm(offsets, axis=-1), (SAME_SETTING, OTHER_SETTING), (1, 0))
    near = ramp * ramp * (3 - 2 * ramp)  # flat at both ends, where a little noise should not count
    colourless = probes[:, MONOCHROME, None] * references[:, MONOCHROME]
    poor = np.maximum(probes[:, POOR, None], references[:, POOR]) ** 2
    return np.asarray(np.maximum(near, np.maximum(colourless, poor)))


@dataclass(frozen=True)
class Crowd:
    """The mean and spread of strangers' excess over enrolled photos, far and near in setting."""

    separation: float
    """The calibration's."""
    size: int = 1
    far_mean: float = FAR_MEAN
    near_mean: float = FAR_MEAN
    spread: float = 1.0

    @classmethod
    def measured(
        cls, separation: float, size: int, excess: Floats, near: Floats, pairs: Floats
    ) -> Self:
        """Enrolled people are strangers to each other, and tell more than the shipped ones can.

        `pairs` says what share of a pair of people each comparison is.
        """
        pairs = pairs * (excess < ENROLLED_TWICE)
        total = float(pairs.sum()) + 1e-9
        overall = _shrunk(excess, pairs, FAR_MEAN)
        far_mean, near_mean = (
            _shrunk(excess, pairs * share, overall) for share in (1 - near, near)
        )
        # Only the high side matters. A sixth power feels a heavy tail, which a variance does not.
        # One pair of look-alikes counts only as much as the highest of so many pairs should.
        highest = KNEE + max(math.log(KNEE_CHANCE * total * OUTLIER_RARITY) / DECAY, 0)
        above = np.clip(excess - float(np.vdot(excess, pairs)) / total, 0, highest)
        spread = _shrunk(above**6 / SIXTH_MOMENT, pairs, 1.0) ** (1 / 6)
        return cls(separation, size, min(far_mean, overall), max(near_mean, overall), spread)

    def chance(self, excess: Floats, near: Floats, *, track: bool = False) -> Floats:
        """That a stranger, in one photo or in a whole track, does this well against anyone.

        A few people enrolled at the stranger's own camera leave no mark on the whole gallery's
        figures, so the score must also stand out by the shipped strangers' standard.
        """
        weakness = max(STRONG_SEPARATION - self.separation, 0)
        mean = self.far_mean + near * (self.near_mean - self.far_mean)
        anyone = self.size * tail((excess - mean) / (self.spread + WEAKNESS_WIDENING * weakness))
        lowest = min(self.far_mean - FAR_MEAN, 0)
        margin = ONE_CAMERA_MARGIN + WEAKNESS_MARGIN * weakness
        # Where people in like settings score as the shipped strangers do, all share one camera.
        sharing = min(max(1 - self.near_mean / FAR_MEAN, 0), 1)
        chances = max(self.size**sharing, PASSING_CHANCES**track)
        nearby = chances**near * tail(excess - lowest - near * (margin - lowest))
        return np.asarray(np.maximum(anyone * TRACK_CHANCES**track, nearby))


def _shrunk(values: Floats, pairs: Floats, prior: float) -> float:
    """The weighted mean, drawn towards `prior` where there are few pairs."""
    surplus = float(np.vdot(values - prior, pairs))
    return prior + surplus / (
        float(pairs.sum()) + (RAISING_PAIRS if surplus > 0 else LOWERING_PAIRS)
    )
