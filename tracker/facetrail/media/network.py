"""Opens a network camera.

FFmpeg cannot hold a certificate against a remembered one, knows no Digest but MD5, and sends HTTP
through a proxy. So it gets the login only for plain RTSP. Otherwise the connection and the login
are ours, and FFmpeg reads from us: HTTP as a file, and RTSP through a relay on loopback.
"""

import contextlib
import http.client
import re
import secrets
import select
import socket
import threading
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any
from urllib.parse import SplitResult, urlsplit

import av
from av.container import InputContainer

from facetrail.core.errors import SourceError
from facetrail.media.address import Address
from facetrail.media.certificates import SOCKET_TIMEOUT, Certificates, connect
from facetrail.media.logins import (
    Attempts,
    Login,
    StatusError,
    bare_url,
    digest_fields,
    redirected,
    status_of,
)

MAX_REQUESTS = 8  # for one answer, through challenges and redirects
MAX_MESSAGE = 1 << 20  # bytes of an RTSP message
CHUNK = 1 << 16  # bytes; more than a TLS record, so that `select` sees all that is unread

_QUICK = {"analyzeduration": "0", "probesize": "32"}
# PyAV's own timeout is not used: it takes the interpreter's lock at every read from the socket,
# thousands of times a second for each camera.
_RTSP = {
    **_QUICK,
    "timeout": str(round(SOCKET_TIMEOUT * 1e6)),
    "allowed_media_types": "video",
    "rtsp_transport": "tcp",
    "protocol_whitelist": "tcp,udp,rtp",  # a redirect cannot lead FFmpeg into unchecked TLS
}
_OR_UDP = {"rtsp_transport": "tcp+udp", "rtsp_flags": "prefer_tcp"}  # after a 461
# MJPEG has no timestamps, and FFmpeg would make them up at 25 frames a second.
# What a playlist names is opened by us alone.
_HTTP = {
    **_QUICK,
    "use_wallclock_as_timestamps": "1",
    "protocol_whitelist": "none",
    "http_persistent": "0",
}
_HEADERS = {"User-Agent": "facetrail", "Accept": "*/*", "Connection": "close"}

_attempts = Attempts()


@contextlib.contextmanager
def open_address(address: Address, certificates: Certificates) -> Iterator[InputContainer]:
    url = urlsplit(address.secret_url)
    with contextlib.ExitStack() as stack:
        with _attempts.attempt(url):
            opener = _open_http if url.scheme.startswith("http") else _open_rtsp
            container = stack.enter_context(opener(url, certificates, stack))
        yield container


def _open_http(
    url: SplitResult, certificates: Certificates, stack: contextlib.ExitStack
) -> InputContainer:
    def part(location: str, *_: object) -> Any:
        """A playlist's segment, which FFmpeg closes."""
        return _as_file(*_get(redirected(url, location), certificates))

    url, response = _get(url, certificates)
    stack.enter_context(response)
    mjpeg = response.headers.get_content_maintype() == "multipart"
    container: InputContainer = av.open(
        _as_file(url, response),
        "r",
        "mpjpeg" if mjpeg else None,
        container_options=_HTTP,
        metadata_errors="replace",
        io_open=part,
    )
    return container


def _as_file(url: SplitResult, response: http.client.HTTPResponse) -> Any:
    """`read` would wait for a full buffer, and so hold back the end of each frame."""
    return SimpleNamespace(name=bare_url(url), read=response.read1, close=response.close)


def _get(
    url: SplitResult, certificates: Certificates
) -> tuple[SplitResult, http.client.HTTPResponse]:
    login = Login(url)
    for _ in range(MAX_REQUESTS):
        path = (url.path or "/") + (url.query and f"?{url.query}")
        headers = {"Host": url.netloc.rpartition("@")[2], **_HEADERS}
        connection = http.client.HTTPConnection(url.hostname or "", 0)
        with connect(url, certificates) as connection.sock:  # the response keeps it open
            connection.request("GET", path, headers=headers | login.headers("GET", path))
            response = http.client.HTTPResponse(connection.sock)
            response.begin()
        if response.status < 300:
            return url, response
        response.close()
        if response.status < 400 and (location := response.getheader("Location")):
            url = redirected(url, location)
            login = Login(url)
        elif response.status != 401 or not login.challenged(
            response.headers.get_all("WWW-Authenticate", ())
        ):
            break
    raise StatusError(response.status)


def _open_rtsp(
    url: SplitResult, certificates: Certificates, stack: contextlib.ExitStack
) -> InputContainer:
    refused = False
    if url.scheme == "rtsp":  # the relay costs CPU time, so it is for what FFmpeg alone cannot do
        try:
            options = _RTSP | _OR_UDP
            return av.open(url.geturl(), container_options=options, metadata_errors="replace")
        except (av.HTTPUnauthorizedError, av.HTTPOtherClientError, av.ArgumentError) as error:
            refused = status_of(error) == 401
    relay = stack.enter_context(contextlib.closing(_Relay(url, certificates, refused)))
    try:
        return av.open(relay.url, container_options=_RTSP, metadata_errors="replace")
    except av.FFmpegError as error:
        raise relay.failure or error from None


class _Peer:
    """One end of an RTSP connection."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket, self.unread = connection, b""

    def receive(self) -> bytes:
        if not (data := self.socket.recv(CHUNK)):
            raise ConnectionResetError
        return data

    def message(self) -> str:
        """The next request or response, or packet that starts with `$`. A character is a byte."""
        while (length := self._length()) is None or len(self.unread) < length:
            if len(self.unread) > MAX_MESSAGE:
                raise SourceError("the camera does not speak RTSP at this address")
            self.unread += self.receive()
        message, self.unread = self.unread[:length], self.unread[length:]
        return message.decode("latin-1")

    def send(self, message: str) -> None:
        self.socket.sendall(message.encode("latin-1"))

    def _length(self) -> int | None:
        if self.unread.startswith(b"$"):
            return 4 + int.from_bytes(self.unread[2:4])
        if not (blank := re.search(rb"\n\r?\n", self.unread)):
            return None
        body = _values(self.unread[: blank.end()].decode("latin-1"), "Content-Length")
        return blank.end() + int(body[0] if body else 0)


def _values(message: str, header: str) -> list[str]:
    return [value.strip() for value in re.findall(rf"\n{header}:(.*)", message, re.I)]


class _Relay:
    """Serves one connection, from whoever knows `url`, and adds the login to its requests."""

    def __init__(self, url: SplitResult, certificates: Certificates, refused: bool) -> None:
        """`refused`: FFmpeg has had a 401, so a login that it could send is not sent again."""
        self.failure: Exception | None = None
        self._certificates, self._refused = certificates, refused
        self._connect(url)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(SOCKET_TIMEOUT)
        self.url = f"rtsp://127.0.0.1:{self._listener.getsockname()[1]}/{secrets.token_hex(16)}"
        threading.Thread(target=self._run, name="relay", daemon=True).start()

    def close(self) -> None:
        """The thread ends by itself once FFmpeg has hung up."""
        self._listener.close()

    def _connect(self, url: SplitResult) -> None:
        self._target, self._login = url, Login(url)
        self._camera = _Peer(connect(url, self._certificates))

    def _run(self) -> None:
        with contextlib.ExitStack() as stack:
            stack.callback(lambda: self._camera.socket.close())
            try:
                with self._listener:
                    player = _Peer(stack.enter_context(self._listener.accept()[0]))
                player.socket.settimeout(SOCKET_TIMEOUT)
                request = player.message()
                if f" {self.url} " in request:
                    self._exchange(request, player)
                    while not request.startswith("PLAY"):
                        self._exchange(request := player.message(), player)
                    self._pump(player)
            except ConnectionResetError:
                pass  # one end has hung up, and now so does the other
            except Exception as error:  # FFmpeg sees the connection end, and so its owner learns
                self.failure = error

    def _exchange(self, request: str, player: _Peer) -> None:
        """Get one request answered, through challenges and redirects."""
        for _ in range(MAX_REQUESTS):
            self._forward(request)
            while (response := self._camera.message()).startswith("$"):
                player.send(response)
            status = int(response.split(maxsplit=2)[1])
            challenges = _values(response, "WWW-Authenticate")
            if status < 300:
                player.send(response)
                return
            if status < 400 and (location := _values(response, "Location")):
                self._camera.socket.close()
                self._connect(redirected(self._target, location[0]))
            elif (
                status != 401
                or self._was_tried(challenges)
                or not self._login.challenged(challenges)
            ):
                break
        raise StatusError(status)

    def _was_tried(self, challenges: list[str]) -> bool:
        """FFmpeg answers the last Digest challenge, if that is MD5, or else Basic."""
        *_, last = [{}, *filter(None, map(digest_fields, challenges))]
        return self._refused and last.get("algorithm", "MD5") in ("MD5", "MD5-sess")

    def _forward(self, request: str) -> None:
        if not request.startswith("$"):
            line, _, rest = request.replace(self.url, bare_url(self._target)).partition("\r\n")
            login = self._login.headers(*line.split()[:2])
            request = "\r\n".join([line, *(": ".join(pair) for pair in login.items()), rest])
        self._camera.send(request)

    def _pump(self, player: _Peer) -> None:
        """The camera's packets pass unparsed. The player still sends requests, to keep alive."""
        player.socket.sendall(self._camera.unread)
        while True:
            ready = select.select([self._camera.socket, player.socket], [], [])[0]
            if self._camera.socket in ready:
                data = self._camera.receive()
                if b"RTSP/1.0 401" in data:  # the nonce has expired
                    self._login.challenged(_values(data.decode("latin-1"), "WWW-Authenticate"))
                player.socket.sendall(data)
            if player.socket in ready or player.unread:
                self._forward(player.message())
