"""Where a camera's login may go, and how often, so that the camera does not lock it."""

import contextlib
import math
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from urllib.parse import SplitResult, urljoin, urlsplit

import av

from facetrail.cameras.certificates import PORTS, is_tls, server_of
from facetrail.core.errors import SourceError

# Recorders commonly lock an account after five to seven failures, for half an hour.
MAX_REFUSALS = 3
LOCK_TIME = 1800.0  # s
MAX_REQUESTS = 8  # for one answer, through challenges and redirects


class StatusError(Exception):
    """A camera has answered with this RTSP or HTTP status."""

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status


class LoginPausedError(Exception):
    """The login was not sent, since one more refusal might lock its account."""

    def __init__(self, seconds: float) -> None:
        super().__init__(
            f"the camera has refused this username and password {MAX_REFUSALS} times. So that it "
            f"does not lock the account, they are not tried again for {math.ceil(seconds / 60)} "
            "min. Corrected ones are tried at once"
        )


def status_of(error: Exception | None) -> int | None:
    """The status behind our error or FFmpeg's, as far as FFmpeg tells."""
    if isinstance(error, StatusError):
        return error.status
    kinds = {
        av.HTTPBadRequestError: 400,
        av.HTTPUnauthorizedError: 401,
        av.HTTPForbiddenError: 403,
        av.HTTPNotFoundError: 404,
    }
    return next((status for kind, status in kinds.items() if isinstance(error, kind)), None)


def redirected(url: SplitResult, location: str) -> SplitResult:
    """Where a camera points to. Its login goes along only to the camera itself."""
    target = urlsplit(urljoin(bare_url(url), location))
    if target.scheme not in PORTS or target.scheme[:4] != url.scheme[:4]:
        raise SourceError("the camera redirects to another kind of address")
    if is_tls(url) and not is_tls(target):
        raise SourceError("the camera redirects to an address without TLS")
    same = server_of(target) == server_of(url) if is_tls(url) else target.hostname == url.hostname
    login, at, _ = url.netloc.rpartition("@")
    if same and not target.username:
        return target._replace(netloc=login + at + target.netloc)
    return target


def bare_url(url: SplitResult) -> str:
    return url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()


class Attempts:
    """Rations a login among all the streams that use it, such as a recorder's channels."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._refusals: defaultdict[object, list[float]] = defaultdict(list)
        self._under_way: Counter[object] = Counter()

    @contextlib.contextmanager
    def attempt(self, url: SplitResult) -> Iterator[None]:
        """Wait until a refusal could be afforded. If none can, raise `LoginPausedError`."""
        key = (server_of(url), url.username, url.password) if url.username else url
        with self._changed:
            refusals = self._refusals[key]
            refusals[:] = [at for at in refusals if at > time.monotonic() - LOCK_TIME]
            while len(refusals) + self._under_way[key] >= MAX_REFUSALS:
                if len(refusals) >= MAX_REFUSALS:
                    raise LoginPausedError(refusals[0] + LOCK_TIME - time.monotonic())
                self._changed.wait()
            self._under_way[key] += 1
        try:
            yield
            refusals.clear()
        except Exception as error:
            if status_of(error) == 401:
                refusals.append(time.monotonic())
            raise
        finally:
            with self._changed:
                self._under_way[key] -= 1
                self._changed.notify_all()
