"""The address of a network camera, which never shows its password or key."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote_to_bytes, urlsplit

from facetrail.core.errors import InputError, SourceError

SCHEMES = ("rtsp", "rtsps", "http", "https")
MAX_LENGTH = 2000  # characters; FFmpeg cuts an address off at twice this

_LOCATION = re.compile(
    r"(?P<host>[\w.-]+|\[[0-9a-f:.]+\])(?P<port>:\d{1,5})?(?P<tail>[/?].*)?", re.I
)
# Cameras take passwords as `?pwd=…`, and in the path as `/user=…_password=…`.
_PARAMETERS = re.compile(r"\?.*|[^/?]*=.*")
# `Path` folds the two slashes into one, and turns it on Windows. One letter is a drive.
_SCHEME = re.compile(r"\b((?:rt[smp]{2}|http|ftp)s?):[/\\]+|\b([a-z][a-z0-9+]+)://", re.I)
_BARE_LOGIN = re.compile(r"(?<!^\w(?=:[/\\])):.*@|[?&]\w+=|^(?!\d+:)[\w.-]{2,}:\d{1,5}[/\\]", re.S)
# Some cameras, such as UniFi's, have no login, and a random key in the path stands for one. So a
# path is shown only while it has few letters and digits besides these words of cameras' paths.
_USUAL_WORDS = re.compile(
    r"action|api|axis|camera|cam|capture|cgi|channels?|current|frame|h26[45]|hevc|high|image|index"
    r"|isapi|jpe?g|live|low|m3u8|main|media|mjpe?g|monitor|mpeg4?|onvif|picture|preview|profile"
    r"|real|rtsp|sdp|shot|snap|still|streaming|stream|sub|tracks?|unicast|video|web|bin|[\W_]",
    re.I,
)
SHORTEST_KEY = 6  # such letters and digits
SHORTEST_KEY_BESIDE_LOGIN = 10  # a path is then mostly a name; UniFi's keys have 15 or 16
_KEPT_IN_TAIL = "/?&=%:@;,+$!*'()[]"


@dataclass(frozen=True)
class Address:
    """`str` and `repr` leave out the login, every parameter, and a path that may be a key."""

    scheme: str
    host: str
    shown: str
    secret_url: str = field(repr=False)
    """For the library that connects, and for nothing else."""

    @classmethod
    def parse(cls, text: str, username: str | None = None, password: str | None = None) -> Self:
        """A password inside `text` may be raw or percent-encoded. One given apart is literal."""
        if len(text) > MAX_LENGTH:
            raise InputError(f"an address has at most {MAX_LENGTH} characters")
        scheme, _, rest = text.strip().partition("://")
        scheme = scheme.lower()
        if scheme not in SCHEMES:
            raise InputError("an address starts with rtsp://, rtsps://, http:// or https://")
        login, location = _split(rest)
        if location["port"] and not 0 < int(location["port"][1:]) < 65536:
            raise InputError("the port of an address is a number from 1 to 65535")
        typed_user, _, typed_password = login.partition(":")
        user = unquote_to_bytes(typed_user) if username is None else username.encode()
        secret = unquote_to_bytes(typed_password) if password is None else password.encode()
        login = f"{quote(user, safe='')}:{quote(secret, safe='')}@" if user or secret else ""
        server, tail = location["host"] + (location["port"] or ""), location["tail"] or ""
        shown = f"{scheme}://{server}{_shown_tail(tail, bool(login))}"
        url = f"{scheme}://{login}{server}{quote(tail, safe=_KEPT_IN_TAIL)}"
        return cls(scheme, location["host"], shown, url)

    def with_login_of(self, other: "Address") -> Self:
        """Only if it has none of its own, and is on the same server by the same protocol."""
        ours, theirs = urlsplit(self.secret_url), urlsplit(other.secret_url)
        if (ours.scheme, ours.netloc) != (theirs.scheme, theirs.netloc.rpartition("@")[2]):
            return self
        return replace(self, secret_url=self.secret_url.replace(ours.netloc, theirs.netloc, 1))

    def __str__(self) -> str:
        return self.shown


def without_login(text: str) -> str:
    """A path or an argument, safe to show even if it is an address, mistyped or made a `Path`."""
    if scheme := _SCHEME.search(text):
        start, rest = f"{text[: scheme.start()]}{scheme[1] or scheme[2]}://", text[scheme.end() :]
        try:
            return start + Address.parse(f"rtsp://{rest}").shown.removeprefix("rtsp://")
        except InputError:
            return f"{start}…"
    return "…" if _BARE_LOGIN.search(text) and not os.path.lexists(text) else text


def refuse_address(path: str | Path, error: type[Exception] = SourceError) -> None:
    """For a path from the user, before any message can repeat it."""
    if _SCHEME.match(str(path)) and not os.path.lexists(path):
        raise error(f"{without_login(str(path))} is a network address, not a file or a folder")


def _shown_tail(tail: str, has_login: bool) -> str:
    shown = _PARAMETERS.sub(_hide, tail, count=1)
    shortest = SHORTEST_KEY_BESIDE_LOGIN if has_login else SHORTEST_KEY
    return shown if len(_USUAL_WORDS.sub("", shown)) < shortest else "/…"


def _hide(parameters: re.Match[str]) -> str:
    return "?…" if parameters[0].startswith("?") else "…"


def _split(rest: str) -> tuple[str, re.Match[str]]:
    """Find the `@` that ends the login. A raw password, a path or a parameter may hold others."""
    readings = []
    for end in [-1, *(at.start() for at in re.finditer("@", rest))]:
        login, location = rest[: max(end, 0)], _LOCATION.fullmatch(rest[end + 1 :])
        if location and not re.search("[/?]", login.partition(":")[0]):
            readings.append((login, location))
    if not readings:
        raise InputError("an address looks like rtsp://user:password@host:554/path")
    login, location = readings[0]
    # Read wrongly, part of the password would be shown, and looked up as a host name.
    if len(readings) > 1 and "=" not in location["tail"].partition("@")[0]:
        raise InputError(
            "cannot tell where the password in this address ends: "
            "write a / in the password as %2F, a ? as %3F, and an @ after the host as %40"
        )
    return login, location
