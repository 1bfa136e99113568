"""Gets the pretrained models from huggingface.co, once, and checks them by SHA-256."""

import contextlib
import hashlib
from dataclasses import dataclass
from pathlib import Path

from facetrail_models.errors import DownloadError


@dataclass(frozen=True)
class HubFile:
    repository: str
    name: str
    sha256: str


YUNET = HubFile(
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar.onnx",
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
SFACE = HubFile(
    "opencv/face_recognition_sface",
    "face_recognition_sface_2021dec.onnx",
    "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
)
LIVENESS = HubFile(
    "yakhyo/uniface-weights",
    "minifasnet_v2.onnx",
    "b32929adc2d9c34b9486f8c4c7bc97c1b69bc0ea9befefc380e4faae4e463907",
)


def cached(file: HubFile) -> Path | None:
    """A checked copy of ours, or one from `hf download`. It never uses the network."""
    if _is_sound(path := _folder() / file.name, file):
        return path

    from huggingface_hub import try_to_load_from_cache

    shared = try_to_load_from_cache(file.repository, file.name)
    return Path(shared) if isinstance(shared, str) and _is_sound(Path(shared), file) else None


def fetch(file: HubFile) -> Path:
    """A checked copy of the file. The network is used only if no cache holds a sound one."""
    if path := cached(file):
        return path

    from huggingface_hub import hf_hub_download

    try:
        # Forcing replaces a damaged copy, and makes the library ask an absent hub only once. Else
        # it retries for minutes, which every run without a network would have to sit through.
        path = Path(
            hf_hub_download(
                file.repository,
                file.name,
                local_dir=_folder(),
                force_download=True,
                headers={"user-agent": "facetrail"},  # the library's own describes the machine
            )
        )
    except Exception as error:  # of the network, the disk, or a setting: they share no other base
        raise DownloadError(f"cannot download {file.name}: {_cause(error)}") from error
    if not _is_sound(path, file):
        path.unlink()
        raise DownloadError(f"{file.name} arrived with the wrong SHA-256")
    return path


def _folder() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_ASSETS_CACHE, "facetrail")


def _is_sound(path: Path, file: HubFile) -> bool:
    with contextlib.suppress(OSError), path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest() == file.sha256
    return False


def _cause(error: BaseException) -> str:
    """The library wraps what went wrong in advice for those who call it."""
    while error.__cause__:
        error = error.__cause__
    return str(error).strip().partition("\n")[0] or type(error).__name__
