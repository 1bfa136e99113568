"""Answers a camera's demand for a login, seldom enough that the camera does not lock it."""

import base64
import contextlib
import hashlib
import secrets
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from urllib.parse import SplitResult, unquote_to_bytes, urljoin, urlsplit
from urllib.request import parse_http_list

import av

from facetrail.core.errors import SourceError
from facetrail.media.certificates import PORTS, is_tls, server_of

# Recorders commonly lock an account after five to seven failures, for half an hour.
MAX_REFUSALS = 3
LOCK_TIME = 1800.0  # s
_HASHES = {"MD5": "md5", "SHA-256": "sha256", "SHA-512-256": "sha512_256"}  # weakest first


class StatusError(Exception):
    """A camera has answered with this RTSP or HTTP status."""

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status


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


class Login:
    """Basic, or Digest as in RFC 7616, with the login in an address."""

    def __init__(self, url: SplitResult) -> None:
        self._user, self._password = (
            unquote_to_bytes(part or "").decode("latin-1") for part in (url.username, url.password)
        )
        self._challenge: dict[str, str] | None = None
        """Empty for Basic, and None until the camera has asked."""
        self._count = 0

    def challenged(self, headers: Iterable[str]) -> bool:
        """Take in a 401's WWW-Authenticate headers, and say whether to ask again."""
        digests = [fields for fields in map(digest_fields, headers) if fields is not None]
        known = [fields for fields in digests if _algorithm(fields) in _HASHES]
        if digests and not known:
            raise SourceError("the camera asks for a kind of Digest login that facetrail lacks")
        best = max(known, key=lambda fields: list(_HASHES).index(_algorithm(fields)), default={})
        again = self._challenge is None or best.get("stale", "").lower() == "true"
        self._challenge, self._count = best, 0
        return again and bool(self._user or self._password)

    def headers(self, method: str, uri: str) -> dict[str, str]:
        if self._challenge is None:
            return {}
        if not (asked := self._challenge):
            pair = f"{self._user}:{self._password}".encode("latin-1")
            return {"Authorization": f"Basic {base64.b64encode(pair).decode()}"}

        def digest(*parts: str) -> str:
            name = _HASHES[_algorithm(asked)]
            return hashlib.new(name, ":".join(parts).encode("latin-1")).hexdigest()

        self._count += 1
        realm, nonce, cnonce = asked.get("realm", ""), asked.get("nonce", ""), secrets.token_hex(8)
        secret = digest(self._user, realm, self._password)
        if asked.get("algorithm", "").lower().endswith("-sess"):
            secret = digest(secret, nonce, cnonce)
        quoted = {"username": self._user, "realm": realm, "nonce": nonce, "uri": uri}
        quoted |= {"opaque": asked["opaque"]} if "opaque" in asked else {}
        bare = {"algorithm": asked["algorithm"]} if "algorithm" in asked else {}
        if "qop" in asked:
            bare |= {"qop": "auth", "nc": f"{self._count:08x}"}
            quoted["cnonce"] = cnonce
            nonce = f"{nonce}:{bare['nc']}:{cnonce}:auth"
        quoted["response"] = digest(secret, nonce, digest(method, uri))
        escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\r": "", "\n": ""})
        fields = [f'{name}="{value.translate(escapes)}"' for name, value in quoted.items()]
        fields += [f"{name}={value}" for name, value in bare.items()]
        return {"Authorization": f"Digest {', '.join(fields)}"}


def digest_fields(header: str) -> dict[str, str] | None:
    """None for another scheme than Digest."""
    scheme, _, rest = header.strip().partition(" ")
    pairs = (field.partition("=") for field in parse_http_list(rest))
    fields = {name.strip().lower(): value.strip().strip('"') for name, _, value in pairs}
    return fields if scheme.lower() == "digest" else None


def _algorithm(fields: dict[str, str]) -> str:
    return fields.get("algorithm", "MD5").upper().removesuffix("-SESS")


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
        """Wait until a refusal could be afforded. If none can, fail as if this one was refused."""
        key = (server_of(url), url.username, url.password) if url.username else url
        with self._changed:
            refusals = self._refusals[key]
            refusals[:] = [at for at in refusals if at > time.monotonic() - LOCK_TIME]
            while len(refusals) + self._under_way[key] >= MAX_REFUSALS:
                if len(refusals) >= MAX_REFUSALS:
                    raise StatusError(401)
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
