"""Who may ask the service what, and how often.

The token travels in a header and never in a cookie, so a browser adds it to no request by itself,
and another site has nothing to ride on.
"""

import hmac
import secrets
import time
from pathlib import Path

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from facetrail.core.errors import InputError
from facetrail.media.outputs import replacing
from facetrail.service.config import MIN_TOKEN_LENGTH
from facetrail.service.page import CONTENT_POLICY, asset, page
from facetrail.storage.folder import TOKEN_FILE

RATE, BURST = 200.0, 1000.0  # requests a second, and at once, with the token
STRANGER_RATE, STRANGER_BURST = 10.0, 50.0  # without it; counted apart, so they starve nobody

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": CONTENT_POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def stored_token(folder: Path) -> str:
    """The data folder's token, made on first use and readable by its owner alone."""
    path = folder / TOKEN_FILE
    if not path.exists():
        with replacing(path) as scratch:
            scratch.chmod(0o600)
            scratch.write_text(secrets.token_urlsafe(32) + "\n")
    token = path.read_text("utf-8-sig", "replace").strip()
    if len(token) < MIN_TOKEN_LENGTH or not token.isascii() or not token.isprintable():
        raise InputError(
            f"{path} must hold a token of {MIN_TOKEN_LENGTH} or more ASCII characters; "
            "delete it to get a new one"
        )
    return token


class _Bucket:
    def __init__(self, rate: float, burst: float) -> None:
        self._rate, self._burst = rate, burst
        self._level, self._filled_at = burst, time.monotonic()

    def take(self) -> bool:
        now = time.monotonic()
        self._level = min(self._burst, self._level + (now - self._filled_at) * self._rate)
        self._filled_at = now
        allowed = self._level >= 1
        self._level -= allowed
        return allowed


class Guard:
    """It stands before every route, and refuses before any of a request's body is read."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()
        self._buckets = {True: _Bucket(RATE, BURST), False: _Bucket(STRANGER_RATE, STRANGER_BURST)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._own_answer(scope) or self._app)(scope, receive, send_with_headers)

    def _own_answer(self, scope: Scope) -> Response | None:
        """A refusal, or one of the page's own files, which hold no data."""
        if scope["path"] == "/health":  # a flood must not make a supervisor think us dead
            return None
        if scope["method"] == "GET" and (own := asset(scope["path"])):
            return own
        headers = Headers(scope=scope)
        scheme, _, given = headers.get("authorization", "").partition(" ")
        known = scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), self._token)
        if not self._buckets[known].take():
            return JSONResponse({"detail": "too many requests"}, 429, {"Retry-After": "1"})
        if known:
            return None
        # The page holds no data. Without the token, all it can do is ask for it.
        detail = {"detail": "send the token as 'Authorization: Bearer TOKEN'"}
        response = page() if scope["path"] == "/" else JSONResponse(detail)
        response.status_code, response.headers["WWW-Authenticate"] = 401, "Bearer"
        return response
