"""The YuNet face detector's input and output format."""

from pathlib import Path

import numpy as np

from facetrail_models.arrays import Floats, Image
from facetrail_models.devices import Device
from facetrail_models.errors import ModelError
from facetrail_models.runtime import Network

STRIDES = (8, 16, 32)
MULTIPLE = 32  # px; both sides of the input are multiples of the largest stride


class YuNet:
    """Finds faces of about 10 to 300 px. Any thread may call it."""

    def __init__(self, path: Path, device: Device = Device.CPU) -> None:
        self._network = Network(path, (1, 3, -1, -1), device)
        try:
            self(np.zeros((MULTIPLE, MULTIPLE, 3), np.uint8), 1.0)
        except (KeyError, RuntimeError, ValueError) as error:
            raise ModelError(f"{path} is not a YuNet detector") from error

    def __call__(self, picture: Image, min_score: float) -> Floats:
        """Return a row per candidate, overlapping ones included, for a BGR picture of any size.

        A row is left, top, width, height, score, then x and y of five landmarks.
        """
        height, width = (-(-side // MULTIPLE) * MULTIPLE for side in picture.shape[:2])
        batch = np.zeros((1, 3, height, width), np.float32)
        batch[0, :, : picture.shape[0], : picture.shape[1]] = picture.transpose(2, 0, 1)
        outputs = self._network(batch)
        rows = [np.empty((0, 15))]
        for stride in STRIDES:
            squared = (outputs[f"cls_{stride}"] * outputs[f"obj_{stride}"]).ravel()
            (index,) = np.nonzero(squared >= min_score**2)
            if not len(index):
                continue
            cell = np.column_stack(np.divmod(index, width // stride)[::-1])
            box = outputs[f"bbox_{stride}"][0, index]
            size = np.exp(box[:, 2:]) * stride
            corner = (cell + box[:, :2]) * stride - size / 2
            landmarks = (outputs[f"kps_{stride}"][0, index] + np.tile(cell, 5)) * stride
            rows.append(np.column_stack([corner, size, np.sqrt(squared[index]), landmarks]))
        return np.concatenate(rows)
