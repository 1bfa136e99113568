"""A CNN that turns an aligned face into a unit vector, and the description of its input."""

import hashlib
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from facetrail_models.arrays import Floats, Image
from facetrail_models.devices import Device
from facetrail_models.errors import ModelError
from facetrail_models.runtime import Network


class EmbedderSpec(BaseModel):
    """The `[embedder]` table of `models.toml`. The defaults describe SFace's input."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    size: int = Field(112, ge=16, le=512)
    """Side of the square input, in pixels."""
    colour: Literal["rgb", "bgr", "grey"] = "rgb"
    mean: float | tuple[float, float, float] = 0.0
    """Subtracted from the 0–255 pixel values; three values follow the order of `colour`."""
    scale: float = Field(1.0, gt=0)
    """Multiplies the values once the mean is subtracted."""
    alignment: Literal["eyes", "five-points"] = "five-points"
    margin: float = Field(0.0, ge=-0.25, le=0.5)
    """Added on each side of the standard face crop, as a share of its side."""
    drop: float = Field(0.0, ge=-0.25, le=0.25)
    """Moves the crop down the face, in the same unit."""
    threshold: float | None = Field(None, ge=-1, le=1)
    """The publisher's cosine threshold for two photos. No name is given below it."""


class Embedder:
    """Any thread may call it."""

    def __init__(self, path: Path, spec: EmbedderSpec, device: Device = Device.CPU) -> None:
        self.path, self.spec = path, spec
        channels = 1 if spec.colour == "grey" else 3
        self._network = Network(path, (1, channels, spec.size, spec.size), device)
        digest = hashlib.sha256(path.read_bytes())
        digest.update(spec.model_dump_json(exclude={"threshold"}).encode())
        self.tag = digest.hexdigest()[:16]
        """Differs between any two embedders whose vectors must not be compared."""
        ramp = np.indices((spec.size, spec.size, 3)).sum(axis=0).astype(np.uint8)
        probe = self(ramp)
        if not np.isfinite(probe).all():
            raise ModelError(f"{path} is damaged: its output is not a number")
        self.dimensions = len(probe)

    def __call__(self, face: Image) -> Floats:
        """Embed an aligned BGR face of `spec.size` pixels a side."""
        if self.spec.colour == "grey":
            face = cv2.cvtColor(face, cv2.COLOR_BGR2GRAY)[..., None]
        elif self.spec.colour == "rgb":
            face = face[..., ::-1]
        values = (face - np.asarray(self.spec.mean, np.float32)) * self.spec.scale
        vector = next(iter(self._network(values.transpose(2, 0, 1)[None]).values())).ravel()
        return vector / max(float(np.linalg.norm(vector)), 1e-12)
