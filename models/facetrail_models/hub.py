"""Downloads the pretrained models from huggingface.co, once, and checks them by SHA-256.

`hf_hub_download` retries for minutes when the hub or its file servers are silent, and a first run
without a network must not. So the file comes through the library's session, under our deadlines.
"""

import contextlib
import hashlib
import secrets
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from facetrail_models.errors import DownloadError

if TYPE_CHECKING:
    from httpx2 import Response

ANSWER_TIMEOUT = 5.0  # s until the file starts to come; covers a name look-up and a redirect
STALL_TIMEOUT = 8.0  # s without a byte; a slow line is fine, and a short drop-out too
MAX_SIZE = 200_000_000  # bytes; five times the larger model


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


def cached(file: HubFile) -> Path | None:
    """A checked copy from a cache, if there is one. It never uses the network."""
    if _is_sound(path := _own_copy(file), file):
        return path

    from huggingface_hub import try_to_load_from_cache

    shared = try_to_load_from_cache(file.repository, file.name)  # where `hf download` puts it
    return Path(shared) if isinstance(shared, str) and _is_sound(Path(shared), file) else None


def fetch(file: HubFile) -> Path:
    """A checked copy of the file. The network is used only if no cache holds a sound one."""
    if path := cached(file):
        return path
    path = _own_copy(file)
    scratch = path.with_name(f".{secrets.token_hex(4)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with scratch.open("xb") as target:
                _download(file, target)
            if not _is_sound(scratch, file):
                raise DownloadError(f"{file.name} arrived with the wrong SHA-256")
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except DownloadError:
        raise
    except OSError as error:
        raise DownloadError(f"cannot save a model in {path.parent}: {error.strerror}") from error
    return path


def _own_copy(file: HubFile) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_ASSETS_CACHE, "facetrail", file.name)


def _is_sound(path: Path, file: HubFile) -> bool:
    with contextlib.suppress(OSError), path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest() == file.sha256
    return False


def _download(file: HubFile, target: BinaryIO) -> None:
    import httpx2
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    bar = Progress(
        *Progress.get_default_columns(),
        DownloadColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
    )
    with _request(file) as response, bar:
        console.print(f"Downloading {file.name}, once")
        task = bar.add_task("", total=int(response.headers.get("Content-Length", 0)) or None)
        try:
            for chunk in response.iter_bytes():
                bar.advance(task, target.write(chunk))
                if target.tell() > MAX_SIZE:
                    raise DownloadError(f"the hub sent far more than {file.name} holds")
        except httpx2.HTTPError as error:
            raise DownloadError(f"the download of {file.name} broke off") from error


@contextlib.contextmanager
def _request(file: HubFile) -> Iterator["Response"]:
    import httpx2
    from huggingface_hub import get_session, hf_hub_url, is_offline_mode

    if is_offline_mode():
        raise DownloadError(f"{file.name} is not cached, and HF_HUB_OFFLINE is set")
    answer: Future[Response] = Future()

    def ask() -> None:
        try:
            session = get_session()
            url = hf_hub_url(file.repository, file.name)
            request = session.build_request("GET", url, timeout=STALL_TIMEOUT)
            answer.set_result(session.send(request, stream=True))
        except Exception as error:
            answer.set_exception(error)

    # No socket timeout covers a name look-up that hangs, but a thread can be left behind.
    threading.Thread(target=ask, name="hub", daemon=True).start()
    try:
        response = answer.result(ANSWER_TIMEOUT)
    except (TimeoutError, httpx2.TimeoutException) as error:
        raise DownloadError(f"the hub did not answer within {ANSWER_TIMEOUT:g} s") from error
    except Exception as error:  # the network, or the user's settings for a proxy or certificates
        raise DownloadError(f"cannot reach the hub: {error}") from error
    with contextlib.closing(response):
        if not response.is_success:
            raise DownloadError(f"the hub refused {file.name} with HTTP {response.status_code}")
        yield response
