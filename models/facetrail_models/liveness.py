"""MiniFASNetV2, which tells a living face from a picture of one."""

from pathlib import Path

import numpy as np

from facetrail_models.arrays import Image
from facetrail_models.devices import Device
from facetrail_models.runtime import Network

SIZE = 80  # px
CONTEXT = 2.7  # times the face's box: a print's edges and surroundings are much of the evidence
_LIVE = 1  # of its three classes


class LivenessNet:
    """Any thread may call it."""

    def __init__(self, path: Path, device: Device = Device.CPU) -> None:
        self.path = path
        self._network = Network(path, (1, 3, SIZE, SIZE), device, light=True)

    def __call__(self, crop: Image) -> float:
        """The probability that the face in this BGR crop, of `SIZE` pixels a side, is live."""
        logits = self._network(crop.astype(np.float32).transpose(2, 0, 1)[None]).ravel()
        odds = np.exp(logits - logits.max())
        return float(odds[_LIVE] / odds.sum())
