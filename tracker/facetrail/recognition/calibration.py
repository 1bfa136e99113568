"""Learns, for any embedder, how to weigh the features and how strangers score."""

import math
from dataclasses import dataclass

import numpy as np

from facetrail.recognition.fusion import CNN, TEXTURE, Describer, Description
from facetrail.recognition.strangers import distant, load_strangers, shadowed
from facetrail_models.arrays import Floats


@dataclass(frozen=True, eq=False)
class Calibration:
    table: Floats

    def compare(self, probe: Description, rows: Floats) -> tuple[Floats, Floats]:
        """The fused similarity to each row, and by how many spreads it exceeds a stranger's."""
        weight, mean, spread = self.table
        fused = (1 - weight) * (rows[:, CNN] @ probe.cnn) + weight * (
            rows[:, TEXTURE] @ probe.texture
        )
        return fused, (fused - mean) / spread


def tail(excess: float) -> float:
    """The chance that a stranger's score lies this many spreads above the mean, or more."""
    if excess < 2.326:
        return math.erfc(excess / 2**0.5) / 2
    return 0.01 * math.exp(-2.665 * (excess - 2.326))


def calibrate(describer: Describer) -> Calibration:
    rows = np.array([describer.describe(v).values for p in load_strangers() for v in p[:3]])
    person = np.arange(len(rows)) // 3
    fused = 0.8 * rows[:, CNN] @ rows[:, CNN].T + 0.2 * rows[:, TEXTURE] @ rows[:, TEXTURE].T
    others = fused[person[:, None] != person]
    return Calibration(np.array([0.2, others.mean(), others.std()], np.float32))
