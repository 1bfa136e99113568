"""What passes between the head and workers, so that a node needs no models and no store."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import ray
from ray.exceptions import RayTaskError

from facetrail.cluster.connection import ClusterError
from facetrail.core.errors import FacetrailError
from facetrail.core.threads import limit_threads
from facetrail.recognition.gallery_copy import GalleryCopy
from facetrail_models.devices import Device
from facetrail_models.sets import ModelSet, load_models


@dataclass(frozen=True)
class ModelFiles:
    """A model folder in memory."""

    files: tuple[tuple[str, bytes], ...]
    device: Device

    @classmethod
    def of(cls, models: ModelSet, *, liveness: bool = False) -> Self:
        files = [
            ("models.toml", models.embedder.spec.to_toml().encode()),
            ("embedder.onnx", models.embedder.path.read_bytes()),
        ]
        if models.yunet:
            files.append(("detector.onnx", models.yunet.path.read_bytes()))
        if liveness:
            files.append(("liveness.onnx", models.liveness.path.read_bytes()))
        return cls(tuple(files), models.device)

    def load(self) -> ModelSet:
        """On a worker, which keeps them for its later tasks."""
        if self not in _loaded:
            limit_threads(1)
            # In Ray's own folder, since a worker that is killed cannot clear up.
            folder = Path(tempfile.mkdtemp(dir=ray.get_runtime_context().get_temp_dir()))
            for name, data in self.files:
                (folder / name).write_bytes(data)
            _loaded[self] = load_models(folder, self.device)
        return _loaded[self]


_loaded: dict[ModelFiles, ModelSet] = {}


class SharedSnapshot:
    """Puts each state of the gallery into Ray's object store once."""

    def __init__(self) -> None:
        self._held: tuple[int, Any] | None = None

    def reference(self, snapshot: GalleryCopy) -> Any:
        if self._held is None or self._held[0] != snapshot.number:
            self._held = snapshot.number, ray.put(snapshot)
        return self._held[1]


def cluster_cores() -> int:
    """At least 1: with none, work waits until a node joins."""
    return max(int(ray.cluster_resources().get("CPU", 0)), 1)


def worker_error(error: RayTaskError) -> FacetrailError:
    """A worker's own error in one line, without the traceback that Ray puts in its message."""
    if isinstance(error.cause, FacetrailError):
        return error.cause
    cause = str(error.cause).strip().rpartition("\n")[2]
    return ClusterError(f"a Ray worker failed ({cause}). Every node needs this facetrail version")
