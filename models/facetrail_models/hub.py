"""Gets the pretrained models from huggingface.co, once, and checks them by SHA-256."""

import contextlib
import hashlib
import logging
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from facetrail_models.errors import DownloadError

log = logging.getLogger(__name__)

PATIENCE, MOST_WAITS = 60.0, 4  # s in all, and how often, that a busy hub is waited for
USUAL_WAIT = 5  # s, if it does not say how long
MOST_COMMITS = 100  # of a repository's history, in which a replaced file is looked for
_HEADERS = {"user-agent": "facetrail"}  # the library's own describes the machine


@dataclass(frozen=True)
class HubFile:
    repository: str
    name: str
    sha256: str
    revision: str | None = None
    """A commit that is known to hold the file."""


YUNET = HubFile(
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar.onnx",
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
    "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310",
)
SFACE = HubFile(
    "opencv/face_recognition_sface",
    "face_recognition_sface_2021dec.onnx",
    "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
    "3d7082438a6e4551e840c9b2bb60b71e8da4b524",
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

    for revision in file.revision, "main":
        shared = try_to_load_from_cache(file.repository, file.name, revision=revision)
        if isinstance(shared, str) and _is_sound(Path(shared), file):
            return Path(shared)
    return None


def fetch(file: HubFile) -> Path:
    """A checked copy of the file. The network is used only if no cache holds a sound one."""
    if path := cached(file):
        return path
    token: Literal[False] | None = None
    patience, waits = PATIENCE, 0
    while True:
        try:
            return _download(file, token)
        except DownloadError:
            raise
        except Exception as error:  # of the network, the disk, or a setting: no other common base
            status, wait = _answer(error)
            if status in (401, 403) and token is None and _has_token():
                token = False  # the files are public, but the hub refuses a stale token anyway
            elif wait is not None and wait <= patience and waits < MOST_WAITS:
                log.warning("The hub is busy. Asking again for %s in %d s.", file.name, wait)
                time.sleep(wait)
                patience, waits = patience - wait, waits + 1
            else:
                cause = _cause(error)
                if wait is not None:
                    cause = f"the hub limits requests, and asks to wait {wait} s"
                elif status == 401:
                    cause = "the hub wants a valid token in HF_TOKEN (401 Unauthorized)"
                raise DownloadError(f"cannot download {file.name}: {cause}") from error


def _download(file: HubFile, token: Literal[False] | None) -> Path:
    """`token` is None for the user's own, if there is one."""
    from huggingface_hub import hf_hub_download

    problem = f"cannot download {file.name}: the hub does not have it (404 Not Found)"
    for revision in _revisions(file, token):
        with _unless_absent():
            # Forcing replaces a damaged copy, and makes the library ask an absent hub only once.
            # Else it retries for minutes, which every run without a network would sit through.
            path = Path(
                hf_hub_download(
                    file.repository,
                    file.name,
                    revision=revision,
                    local_dir=_folder(),
                    force_download=True,
                    token=token,
                    headers=dict(_HEADERS),
                )
            )
            if _is_sound(path, file):
                return path
            path.unlink()
            problem = f"{file.name} arrived with the wrong SHA-256"
    raise DownloadError(problem)


def _revisions(file: HubFile, token: Literal[False] | None) -> Iterator[str]:
    """Where to look. A mirror may have only `main`, and an upload may have replaced that."""
    from huggingface_hub import HfApi

    yield from filter(None, (file.revision, "main"))
    api = HfApi(token=token, headers=dict(_HEADERS))
    with _unless_absent():
        for commit in api.list_repo_commits(file.repository)[:MOST_COMMITS]:
            found = api.get_paths_info(file.repository, file.name, revision=commit.commit_id)
            if any(
                (lfs := getattr(one, "lfs", None)) and lfs.sha256 == file.sha256 for one in found
            ):
                yield commit.commit_id
                return


@contextlib.contextmanager
def _unless_absent() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if _answer(error)[0] != 404:
            raise


def _answer(error: BaseException | None) -> tuple[int | None, int | None]:
    """The HTTP status behind an error, and the seconds to wait if the hub is only busy."""
    from huggingface_hub.errors import HfHubHTTPError

    while error and not isinstance(error, HfHubHTTPError):
        error = error.__cause__
    if not isinstance(error, HfHubHTTPError):
        return None, None
    status, headers = error.response.status_code, error.response.headers
    if status in (429, 503) and (after := headers.get("Retry-After", "").strip()).isdecimal():
        return status, int(after)
    if status == 429:
        reset = re.search(r"\bt=(\d+)", headers.get("RateLimit", ""))
        return status, int(reset[1]) if reset else USUAL_WAIT
    return status, None


def _has_token() -> bool:
    from huggingface_hub import get_token

    return bool(get_token())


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
