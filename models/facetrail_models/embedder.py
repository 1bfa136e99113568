"""A CNN that turns an aligned face into a unit vector."""

import copy
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from facetrail_models.arrays import Floats, Image
from facetrail_models.devices import Device
from facetrail_models.embedder_spec import EmbedderSpec
from facetrail_models.errors import ModelError
from facetrail_models.runtime import Network


class Embedder:
    """Any thread may call it."""

    def __init__(self, path: Path, spec: EmbedderSpec, device: Device = Device.CPU) -> None:
        self.path, self.spec = path, spec
        channels = 1 if spec.colour == "grey" else 3
        self._network = Network(path, (1, channels, spec.size, spec.size), device)
        ramp = np.indices((spec.size, spec.size, 3)).sum(axis=0).astype(np.uint8)
        probe = self(ramp)
        if not np.isfinite(probe).all():
            raise ModelError(f"{path} is damaged: its output is not a number")
        self.dimensions = len(probe)

    @property
    def tag(self) -> str:
        """Differs between any two embedders whose vectors must not be compared."""
        digest = self._network.digest.copy()
        digest.update(self.spec.model_dump_json(exclude={"threshold"}).encode())
        return digest.hexdigest()[:16]

    def rescaled(self, mean: float | tuple[float, float, float], scale: float) -> Self:
        """The same network, with its input in another range."""
        other = copy.copy(self)
        other.spec = self.spec.model_copy(update={"mean": mean, "scale": scale})
        return other

    def __call__(self, face: Image) -> Floats:
        """Embed an aligned BGR face of `spec.size` pixels a side."""
        if self.spec.colour == "grey":
            face = cv2.cvtColor(face, cv2.COLOR_BGR2GRAY)[..., None]
        elif self.spec.colour == "rgb":
            face = face[..., ::-1]
        values = (face - np.asarray(self.spec.mean, np.float32)) * self.spec.scale
        vector = self._network(values.transpose(2, 0, 1)[None]).ravel()
        return vector / max(float(np.linalg.norm(vector)), 1e-12)
