"""Edits a stored camera's addresses and login.

A stored password goes only where it went before: to the same host and port, by the same protocol.
So whoever has the token cannot have it sent to a server of their own.
"""

from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from facetrail.cameras.certificates import server_of
from facetrail.cameras.logins import bare_url
from facetrail.core.errors import InputError
from facetrail.media.address import Address
from facetrail.service.config import CameraConfig
from facetrail.storage.cameras import LOGIN_KEYS, Table

ADDRESS_KEYS = "source", "substream"
CONNECTION_KEYS = *ADDRESS_KEYS, *LOGIN_KEYS


class SentLogin(NamedTuple):
    """Whom an address logs in to, and as who."""

    server: str
    username: str


def login_of(address: object) -> SentLogin | None:
    if not isinstance(address, Address) or (url := urlsplit(address.secret_url)).username is None:
        return None
    server = f"{url.scheme}://{server_of(url)}"
    return SentLogin(server, unquote(url.username))


def reconnected(stored: Table, changes: Table, check: Callable[[Table], CameraConfig]) -> Table:
    """The stored table after the changes. An empty username and password remove the login."""
    before, table = check(stored), stored | changes
    # An address that comes back as it was shown has not been edited.
    for key in ADDRESS_KEYS:
        if key in stored and changes.get(key) == str(getattr(before, key)):
            table[key] = stored[key]
    edited = [key for key in ADDRESS_KEYS if table.get(key) != stored.get(key)]
    for key in edited:
        if "…" in (table[key] or ""):
            raise InputError(f"{key}: the … stands for a part that is hidden; type it in full")
    check(table)

    typed = {key: login_of(_parsed(table, key)) for key in edited}
    if typed.get("source"):  # the keys would override a login inside the address
        table = {k: v for k, v in table.items() if k not in LOGIN_KEYS or k in changes}
    for key in edited:
        new, old = _parsed(table, key), _parsed(stored, key)
        if new and old and (kept := new.with_login_of(old)) != new:
            table[key] = kept.secret_url
    if all(key in changes and not changes[key] for key in LOGIN_KEYS):
        for key in ADDRESS_KEYS:
            if login_of(address := _parsed(table, key)) and address and not typed.get(key):
                table[key] = bare_url(urlsplit(address.secret_url))
    if changes.get("password") and not table.get("username") and not typed.get("source"):
        login = login_of(before.source)
        table["username"] = login and login.username

    after, known = check(table), [login_of(getattr(before, key)) for key in ADDRESS_KEYS]
    for key, had in zip(ADDRESS_KEYS, known, strict=True):
        has = login_of(address := getattr(after, key))
        trusted = has and has.server in {each.server for each in known if each}
        strays = table.get("password") and not trusted
        if address and "password" not in changes and (strays or (had and not has)):
            raise InputError("password: type it again, as the host, port or protocol has changed")
    return table


def _parsed(table: Table, key: str) -> Address | None:
    """With no login but the one inside it."""
    return Address.parse(text) if (text := (table.get(key) or "").strip()) else None
