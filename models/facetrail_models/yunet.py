"""The YuNet face detector's input and output format."""

import functools
from pathlib import Path

import numpy as np

from facetrail_models.arrays import Floats, Image
from facetrail_models.devices import Device
from facetrail_models.errors import ModelError
from facetrail_models.runtime import Network

STRIDES = (8, 16, 32)
MULTIPLE = 32  # px; both sides of the input are multiples of the largest stride
KEPT_SHAPES = 24  # each costs 0.1 s to compile, and memory in step with its pixels


def padded(side: float) -> int:
    """The smallest input side that holds this many pixels."""
    return int(-(-side // MULTIPLE) * MULTIPLE)


class YuNet:
    """Finds faces of about 10 to 300 px. Any thread may call it.

    The network is compiled for each input size that it meets, so callers keep to a few sizes.
    """

    def __init__(self, path: Path, device: Device = Device.CPU) -> None:
        self.prepare = functools.lru_cache(KEPT_SHAPES)(
            lambda width, height: Network(path, (1, 3, height, width), device)
        )
        """Compile for this width and height ahead of their first use."""
        try:
            self(np.zeros((64, 64, 3), np.uint8), 1.0)
        except KeyError as error:
            raise ModelError(f"{path} is not a YuNet detector") from error

    def __call__(self, picture: Image, min_score: float) -> Floats:
        """Return a row per candidate, overlapping ones included, for a padded BGR picture.

        A row is left, top, width, height, score, then x and y of five landmarks.
        """
        height, width = picture.shape[:2]
        outputs = self.prepare(width, height)(picture.transpose(2, 0, 1))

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


@functools.lru_cache(KEPT_SHAPES)
def _cells(width: int, height: int) -> Floats:
    """For each output cell: its corner's x and y in pixels, five times over, then its stride."""
    rows = []
    for stride in STRIDES:
        y, x = np.mgrid[0:height:stride, 0:width:stride].reshape(2, -1)
        rows.append(np.column_stack([x, y] * 5 + [np.full_like(x, stride)]))
    return np.concatenate(rows).astype(np.float32)
