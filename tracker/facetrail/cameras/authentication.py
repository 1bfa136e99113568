"""Chooses among the logins that a camera offers, and has httpx2 answer, for HTTP and RTSP alike."""

import functools
import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar
from urllib.parse import SplitResult, unquote_to_bytes

import httpx2

from facetrail.core.errors import SourceError

_HASHES = {"MD5": "md5", "SHA-256": "sha256", "SHA-512-256": "sha512_256"}  # weakest first
_ITEM = re.compile(r'([\w-]+)(?:\s*(=)\s*(?:"((?:\\.|[^"\\])*)"|([^,]*)))?')  # a scheme or a field
# httpx2 looks a hash up among hashlib's functions, and this one is not among them.
vars(hashlib).setdefault("sha512_256", functools.partial(hashlib.new, "sha512_256"))


@dataclass(frozen=True)
class Challenge:
    """One kind of login that a camera offers. Names are in lower case; a character is a byte."""

    scheme: str
    fields: dict[str, str]

    @property
    def hash(self) -> str:
        return self.fields.get("algorithm", "MD5").upper().removesuffix("-SESS")


def challenges_in(headers: Iterable[str]) -> list[Challenge]:
    """Each WWW-Authenticate header may hold several, with commas between them and their fields."""
    found: list[Challenge] = []
    for header in headers:
        for name, equals, quoted, bare in _ITEM.findall(header):
            if not equals and name not in ("auth", "auth-int"):  # those are of an unquoted qop
                found.append(Challenge(name.lower(), {}))
            elif equals and found:
                found[-1].fields[name.lower()] = re.sub(r"\\(.)", r"\1", quoted) or bare.strip()
    return found


def strongest(offers: list[Challenge]) -> Challenge:
    """Basic shows the password, so it is only for a camera that offers it and no Digest."""
    if digests := [offer for offer in offers if offer.scheme == "digest"]:
        if known := [offer for offer in digests if offer.hash in _HASHES]:
            return max(known, key=lambda offer: list(_HASHES).index(offer.hash))
        raise SourceError("the camera asks for a kind of Digest login that facetrail lacks")
    schemes = {offer.scheme for offer in offers}
    if schemes and "basic" not in schemes:  # simple firmware names none, and means Basic
        kind = "an NTLM login" if "ntlm" in schemes else "a kind of login"
        raise SourceError(f"the camera asks for {kind} that facetrail lacks; turn Digest on in it")
    return Challenge("basic", {})


class Login:
    """The login in an address. Nothing is sent before the camera has asked."""

    def __init__(self, url: SplitResult) -> None:
        self._pair = unquote_to_bytes(url.username or ""), unquote_to_bytes(url.password or "")
        self._auth: httpx2.Auth | None = None
        self._accepted = False

    def challenged(self, headers: Iterable[str]) -> bool:
        """Take in a 401's WWW-Authenticate headers, and say whether to ask again."""
        asked = strongest(challenges_in(headers))
        digest = asked.scheme == "digest"
        # Many cameras let a nonce expire without calling it stale.
        expired = (digest and self._accepted) or asked.fields.get("stale", "").lower() == "true"
        if not any(self._pair) or not (self._auth is None or expired):
            return False
        self._auth = _Digest(*self._pair, asked) if digest else httpx2.BasicAuth(*self._pair)
        self._accepted = False
        return True

    def accepted(self) -> None:
        self._accepted = True

    def headers(self, method: str, uri: str) -> dict[str, str]:
        if self._auth is None:
            return {}
        request = next(self._auth.auth_flow(_request(method, uri)))
        return {"Authorization": request.headers["Authorization"]}


class _Uri(httpx2.URL):
    """A request's target as it is sent. In RTSP that is a whole address."""

    def __init__(self, target: str) -> None:
        super().__init__()
        self._target = target.encode("latin-1")

    @property
    def raw_path(self) -> bytes:
        return self._target


def _request(method: str, uri: str) -> httpx2.Request:
    request = httpx2.Request(method, "")
    request.url, request.headers.encoding = _Uri(uri), "latin-1"
    return request


class _Digest(httpx2.DigestAuth):
    """Gives a camera's fields back byte for byte, and adds none that it has not sent."""

    _ALGORITHM_TO_HASH_NAME: ClassVar = {
        algorithm + suffix: name for algorithm, name in _HASHES.items() for suffix in ("", "-SESS")
    }

    def __init__(self, user: bytes, password: bytes, asked: Challenge) -> None:
        super().__init__(user, password)
        self._asked = asked.fields
        fields = {"realm": "", "nonce": ""} | asked.fields
        fields |= {"qop": "auth"} if "qop" in fields else {}
        header = "Digest " + ", ".join(f"{name}={_quoted(value)}" for name, value in fields.items())
        flow = self.auth_flow(_request("GET", "/"))
        next(flow)
        flow.send(httpx2.Response(401, headers=[(b"WWW-Authenticate", header.encode())]))
        self._nonce_count = 1  # that first answer is not sent

    def _parse_challenge(self, *arguments: Any) -> Any:
        """A realm is often the camera's name, in an encoding of its own."""
        realm = self._asked.get("realm", "").encode("latin-1")
        return super()._parse_challenge(*arguments)._replace(realm=realm)

    def _get_header_value(self, header_fields: dict[str, bytes]) -> str:
        fields = {name: value.decode("latin-1") for name, value in header_fields.items()}
        if "algorithm" not in self._asked:
            del fields["algorithm"]
        if "opaque" in self._asked:  # also an empty one
            fields["opaque"] = self._asked["opaque"]
        return ", ".join(
            f"{name}={value if name in ('algorithm', 'qop', 'nc') else _quoted(value)}"
            for name, value in fields.items()
        )


def _quoted(text: str) -> str:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\r": "", "\n": ""})
    return f'"{text.translate(escapes)}"'
