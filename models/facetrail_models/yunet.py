"""The YuNet face detector's input and output format."""

import functools
import hashlib
from pathlib import Path

import cv2
import numpy as np

from facetrail_models.arrays import Floats, Image
from facetrail_models.cache import cached
from facetrail_models.devices import Device
from facetrail_models.errors import DeviceError, ModelError
from facetrail_models.runtime import Network, has_bfloat16

STRIDES = (8, 16, 32)
MULTIPLE = 32  # px; both sides of the input are multiples of the largest stride
HEAVY = 140_000  # px of input; below it, bfloat16 saves little and loses some faint faces
COMPILED_SIZES = 4  # each holds tens of megabytes; any further size runs in ONNX Runtime

_NO_ROWS = np.empty((0, 15), np.float32)


def padded(side: float) -> int:
    """The smallest input side that holds this many pixels."""
    return int(-(-side // MULTIPLE) * MULTIPLE)


class YuNet:
    """Finds faces of about 10 to 300 px. Any thread may call it."""

    def __init__(self, path: Path, device: Device = Device.CPU) -> None:
        self.path, self._device = path, device
        self._compiled: dict[tuple[int, int], Network] = {}
        # ONNX Runtime's and protobuf's errors share no base class below Exception.
        try:
            content = path.read_bytes()
            self.digest = hashlib.sha256(content).digest()
            self._graph = bytes(cached(lambda: _streamlined(content), "yunet", self.digest))
            self._any_size = Network(path, (1, 3, -1, -1), device, light=True, content=self._graph)
            self(np.zeros((64, 64, 3), np.uint8), 1.0)
        except DeviceError:
            raise
        except Exception as error:
            raise ModelError(f"{path} is damaged, or is not a YuNet detector") from error

    def prepare(self, width: int, height: int) -> None:
        """Say that inputs of this size will come often."""
        worthwhile = self._device == Device.CPU and width * height >= HEAVY and has_bfloat16()
        new = (width, height) not in self._compiled and len(self._compiled) < COMPILED_SIZES
        if worthwhile and new:
            self._compiled[width, height] = Network(
                self.path, (1, 3, height, width), parallel=True, content=self._graph
            )

    def __call__(self, picture: Image, min_score: float) -> Floats:
        """Return a row per candidate, overlapping ones included, for a padded BGR picture.

        A row is left, top, width, height, score, then x and y of five landmarks.
        """
        height, width = picture.shape[:2]
        network = self._compiled.get((width, height), self._any_size)
        (cells,) = network(np.array([cv2.split(picture)]))
        squared = cells[:, 0] * cells[:, 1]
        (index,) = (squared >= min_score**2).nonzero()
        if not len(index):
            return _NO_ROWS
        cells, places = cells[index], _places(width, height)[index]
        origins, stride = places[:, :10], places[:, 10:]
        size = np.exp(cells[:, 4:6]) * stride
        corner = origins[:, :2] + cells[:, 2:4] * stride - size / 2
        score = np.sqrt(squared[index, None])
        return np.concatenate([corner, size, score, origins + cells[:, 6:] * stride], axis=1)


def _streamlined(content: bytes) -> bytes:
    from facetrail_models.graphs import streamlined_yunet

    return streamlined_yunet(content, STRIDES)


@functools.lru_cache(128)
def _places(width: int, height: int) -> Floats:
    """For each output cell: its corner's x and y in pixels, five times over, then its stride."""
    rows = []
    for stride in STRIDES:
        y, x = np.mgrid[0:height:stride, 0:width:stride].reshape(2, -1)
        rows.append(np.column_stack([x, y] * 5 + [np.full_like(x, stride)]))
    return np.concatenate(rows).astype(np.float32)
