"""The three model sets: `pretrained`, `builtin`, and a folder of the user's."""

import functools
import logging
import os
import re
import textwrap
import tomllib
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from facetrail_models import hub
from facetrail_models.devices import Device
from facetrail_models.embedder import Embedder, EmbedderSpec
from facetrail_models.errors import DownloadError, ModelError
from facetrail_models.liveness import LivenessNet
from facetrail_models.yunet import YuNet

log = logging.getLogger(__name__)

CAUSE_LENGTH = 42  # characters; the notice of a fallback then has at most 100

WEIGHTS = Path(__file__).parent / "weights"
"""The built-in set: a model folder inside the package."""


@dataclass(frozen=True)
class ModelSet:
    """Loaded networks, which any number of pipelines and threads may share."""

    name: str
    yunet: YuNet | None
    """None where the set detects with Viola-Jones."""
    embedder: Embedder
    device: Device = Device.CPU
    folder: Path = WEIGHTS
    """Where `liveness.onnx` would be, for any set but `pretrained`."""

    @functools.cached_property
    def liveness(self) -> LivenessNet:
        """Loaded, and for `pretrained` downloaded, only when it is first wanted."""
        if self.name == "pretrained":
            return LivenessNet(hub.fetch(hub.LIVENESS), self.device)
        if not (path := self.folder / "liveness.onnx").is_file():
            raise ModelError(
                f"liveness needs a model that {self.name} lacks: use --models pretrained, "
                "or a model folder with liveness.onnx"
            )
        return LivenessNet(path, self.device)

    def __reduce__(self) -> tuple[object, ...]:
        """Another process loads the same files, once."""
        files = self.yunet and self.yunet.path, self.embedder.path
        return _loaded, (self.name, *files, self.embedder.spec, self.device, self.folder)


@functools.cache
def _loaded(
    name: str, yunet: Path | None, embedder: Path, spec: EmbedderSpec, device: Device, folder: Path
) -> ModelSet:
    detector = YuNet(yunet, device) if yunet else None
    return ModelSet(name, detector, Embedder(embedder, spec, device), device, folder)


class _ModelsFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    embedder: EmbedderSpec = EmbedderSpec()


def load_models(
    choice: str | Path | None = None, device: Device = Device.CPU, *, download: bool = True
) -> ModelSet:
    """Load `"pretrained"`, `"builtin"` or a model folder.

    With no choice it is the set in `FACETRAIL_MODELS`. Without that it is `pretrained`, or
    `builtin` if that cannot be downloaded. A set that was asked for never falls back, unless it
    may not `download`.
    """
    choice = choice or os.environ.get("FACETRAIL_MODELS") or None
    if choice in (None, "pretrained") and not download:
        choice = "pretrained" if hub.cached(hub.YUNET) and hub.cached(hub.SFACE) else "builtin"
    if not choice:
        try:
            return _pretrained(device)
        except DownloadError as error:
            cause = re.sub(r"https?://[^\s']*[^\s':]", "the hub", str(error).split(": ", 1)[-1])
            cause = textwrap.shorten(cause, CAUSE_LENGTH, placeholder="…")
            log.warning("Using the built-in models, as --models pretrained failed: %s", cause)
            choice = "builtin"
    if choice == "pretrained":
        return _pretrained(device)
    if choice == "builtin":
        return _from_folder("builtin", WEIGHTS, device)
    return _from_folder(str(choice), Path(choice).expanduser(), device)


def _pretrained(device: Device) -> ModelSet:
    detector, embedder = hub.fetch(hub.YUNET), hub.fetch(hub.SFACE)
    spec = EmbedderSpec()
    return ModelSet("pretrained", YuNet(detector, device), Embedder(embedder, spec, device), device)


def _from_folder(name: str, folder: Path, device: Device) -> ModelSet:
    """A folder without `detector.onnx`, as `facetrail train` writes it, uses Viola-Jones.

    One without `embedder.onnx` uses the built-in embedder.
    """
    if not folder.is_dir():
        raise ModelError(f"{folder} is not a model folder, nor 'pretrained' or 'builtin'")
    detector, embedder = folder / "detector.onnx", folder / "embedder.onnx"
    if not os.path.lexists(embedder):
        _check_none_is_meant(folder)
        embedder = WEIGHTS / embedder.name
    elif not embedder.is_file():
        raise ModelError(f"{embedder} is not a file")
    spec = _read_spec(embedder.with_name("models.toml"))
    yunet = YuNet(detector, device) if detector.exists() else None
    return ModelSet(name, yunet, Embedder(embedder, spec, device), device, folder)


def _check_none_is_meant(folder: Path) -> None:
    """The weaker built-in embedder must not quietly stand in for one that is lost or misnamed."""
    lacking = f"{folder} has no embedder.onnx"
    names = {path.name for path in folder.glob("[!.]*.onnx")}
    if "detector.onnx" not in names:
        raise ModelError(f"{lacking} and no detector.onnx")
    if others := sorted(names - {"detector.onnx", "liveness.onnx"}):
        raise ModelError(f"{lacking}: give {others[0]} that name, or move it away")
    if _read_spec(folder / "models.toml").model_fields_set:
        raise ModelError(f"{lacking}, though its models.toml describes one")


def _read_spec(path: Path) -> EmbedderSpec:
    if not path.exists():
        return EmbedderSpec()
    try:
        return _ModelsFile.model_validate(tomllib.loads(path.read_text("utf-8-sig"))).embedder
    except ValidationError as error:
        first = error.errors()[0]
        raise ModelError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    except ValueError as error:
        raise ModelError(f"{path} is not a UTF-8 TOML file: {error}") from error
