"""A CNN that turns an aligned face into a unit vector, and its input as `models.toml` says it."""

import copy
import json
from pathlib import Path
from typing import Any, Literal, Self

import cv2
import numpy as np
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, field_validator, model_validator

from facetrail_models.arrays import Floats, Image
from facetrail_models.devices import Device
from facetrail_models.errors import ModelError
from facetrail_models.runtime import Network

MIN_SIZE, MAX_SIZE = 16, 512  # px


class EmbedderSpec(BaseModel):
    """The `[embedder]` table of `models.toml`. The defaults describe SFace's input."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    size: int = Field(112, ge=MIN_SIZE, le=MAX_SIZE)
    """Side of the square input, in pixels."""
    colour: Literal["rgb", "bgr", "grey"] = Field(
        "rgb", validation_alias=AliasChoices("colour", "color")
    )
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
    """A cosine below which no name is given, besides the false-name rate.

    SFace gets none: OpenCV's 0.363 is its threshold for LFW, and is too high for profiles.
    """

    @field_validator("colour", "alignment", mode="before")
    @classmethod
    def _respell(cls, typed: Any) -> Any:
        return typed.strip().lower().replace("gray", "grey") if isinstance(typed, str) else typed

    @model_validator(mode="after")
    def _check_mean(self) -> Self:
        if self.colour == "grey" and isinstance(self.mean, tuple):
            raise ValueError("a grey input has one mean, not three")
        return self

    def to_toml(self) -> str:
        """The text of a `models.toml`. JSON writes these numbers, words and lists as TOML does."""
        values = self.model_dump(exclude_none=True)
        return "[embedder]\n" + "".join(f"{key} = {json.dumps(values[key])}\n" for key in values)


class Embedder:
    """Any thread may call it. It takes one face: batches gain little, and nothing with AVX2."""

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
