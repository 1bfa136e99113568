"""The base of every error that is the user's to fix, and the errors about models."""

import json
from pathlib import Path


class FacetrailError(Exception):
    """A problem that one line can explain. Commands print the line and show no traceback."""


class ModelError(FacetrailError, ValueError):
    """A model is missing, damaged, or not of the kind that its place requires."""


class InputScaleError(ModelError):
    """An embedder is given pixels in a range that it was not trained on."""

    def __init__(self, path: Path, mean: float | tuple[float, ...], scale: float) -> None:
        super().__init__(path, mean, scale)
        self.problem = f"the input of {path} is scaled wrongly, so it can hardly tell people apart"
        self.fix = (
            f"put 'mean = {json.dumps(mean)}' and 'scale = {scale}' under [embedder] in "
            f"{path.with_name('models.toml')}, or the values that its publisher gives"
        )

    def __str__(self) -> str:
        return f"{self.problem}: {self.fix}"


class DownloadError(ModelError, ConnectionError):
    """The hub did not deliver a model."""


class DeviceError(FacetrailError, RuntimeError):
    """The device that was asked for is not available."""
