"""What an embedder takes as its input, as `models.toml` says it."""

import json
from typing import Any, Literal, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, field_validator, model_validator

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
    """A cosine below which no name is given, besides the false-name rate."""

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
