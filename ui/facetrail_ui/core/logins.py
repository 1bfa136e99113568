"""A camera's address as it is typed into three fields."""

from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from facetrail.core.errors import InputError
from facetrail.media.address import Address


@dataclass(frozen=True)
class TypedLogin:
    address: str
    user: str
    password: str = field(repr=False)


def typed_address(address: str, user: str, password: str) -> Address:
    """An address without a scheme is taken for RTSP."""
    address = address.strip()
    whole = address if "://" in address else f"rtsp://{address}"
    return Address.parse(whole, user.strip() or None, password or None)


def holds_secret(address: str) -> bool:
    """Whether it would show one even with a login in fields of its own."""
    try:
        return "…" in typed_address(address, "user", "").shown
    except InputError:
        return True


def split_login(typed: str) -> TypedLogin | None:
    """None unless this is an address with a login in it."""
    try:
        url = urlsplit(typed_address(typed, "", "").secret_url)
    except (InputError, ValueError):
        return None
    if url.username is None:
        return None
    bare = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
    return TypedLogin(bare, unquote(url.username), unquote(url.password or ""))
