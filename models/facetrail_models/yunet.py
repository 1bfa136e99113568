"""The YuNet face detector's input and output format."""

import functools
from pathlib import Path

import numpy as np

from facetrail_models.arrays import Floats, Image
from facetrail_models.devices import Device
from facetrail_models.errors import ModelError
from facetrail_models.runtime import Network, has_bfloat16

STRIDES = (8, 16, 32)
MULTIPLE = 32  # px; both sides of the input are multiples of the largest stride
HEAVY = 140_000  # px of input; below it, bfloat16 saves little and loses some faint faces
COMPILED_SIZES = 4  # each holds tens of megabytes; any further size runs in ONNX Runtime


def padded(side: float) -> int:
    """The smallest input side that holds this many pixels."""
    return int(-(-side // MULTIPLE) * MULTIPLE)


class YuNet:
    """Finds faces of about 10 to 300 px. Any thread may call it."""

    def __init__(self, path: Path, device: Device = Device.CPU) -> None:
        self.path, self._device = path, device
        self._any_size = Network(path, (1, 3, -1, -1), device, light=True)
        self._compiled: dict[tuple[int, int], Network] = {}
        try:
            self(np.zeros((64, 64, 3), np.uint8), 1.0)
        except Exception as error:  # ONNX Runtime's errors share no closer base class
            raise ModelError(f"{path} is not a YuNet detector") from error

    def prepare(self, width: int, height: int) -> None:
        """Say that inputs of this size will come often."""
        worthwhile = self._device == Device.CPU and width * height >= HEAVY and has_bfloat16()
        new = (width, height) not in self._compiled and len(self._compiled) < COMPILED_SIZES
        if worthwhile and new:
            self._compiled[width, height] = Network(self.path, (1, 3, height, width))

    def __call__(self, picture: Image, min_score: float) -> Floats:
        """Return a row per candidate, overlapping ones included, for a padded BGR picture.

        A row is left, top, width, height, score, then x and y of five landmarks.
        """
        height, width = picture.shape[:2]
        outputs = self._compiled.get((width, height), self._any_size)(
            picture.transpose(2, 0, 1)[None]
        )

        def joined(kind: str) -> Floats:
            return np.concatenate([outputs[f"{kind}_{stride}"][0] for stride in STRIDES])

        squared = (joined("cls") * joined("obj")).ravel()
        (index,) = np.nonzero(squared >= min_score**2)
        rows = np.empty((len(index), 15), np.float32)
        if len(index):
            cells = _cells(width, height)[index]
            origins, stride = cells[:, :10], cells[:, 10:]
            box = joined("bbox")[index]
            rows[:, 2:4] = size = np.exp(box[:, 2:]) * stride
            rows[:, :2] = origins[:, :2] + box[:, :2] * stride - size / 2
            rows[:, 4] = np.sqrt(squared[index])
            rows[:, 5:] = origins + joined("kps")[index] * stride
        return rows


@functools.lru_cache(128)
def _cells(width: int, height: int) -> Floats:
    """For each output cell: its corner's x and y in pixels, five times over, then its stride."""
    rows = []
    for stride in STRIDES:
        y, x = np.mgrid[0:height:stride, 0:width:stride].reshape(2, -1)
        rows.append(np.column_stack([x, y] * 5 + [np.full_like(x, stride)]))
    return np.concatenate(rows).astype(np.float32)
