"""Opens an HTTP camera: MJPEG, a picture for each request, or any stream that FFmpeg knows.

FFmpeg cannot hold a certificate against a remembered one, and sends HTTP through a proxy. So the
requests are made by httpcore2, the layer of httpx2 that takes our sockets and knows of no proxy,
and FFmpeg reads the answers as a file.
"""

import contextlib
import io
import itertools
import re
import select
import socket
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import SplitResult

import av
import httpcore2
import httpx2
from av.container import InputContainer
from PIL import Image

from facetrail.cameras import jpegs
from facetrail.cameras.authentication import Login
from facetrail.cameras.certificates import SOCKET_TIMEOUT, Certificates, connect, is_tls, server_of
from facetrail.cameras.logins import MAX_REQUESTS, StatusError, bare_url, redirected
from facetrail.core.errors import SourceError
from facetrail.media.chunks import ChunkFile
from facetrail.media.decoding import MAX_PIXELS

SNAPSHOT_INTERVAL = 0.2  # s from one request to the next; a camera encodes a picture for each
MISSES_FOR = 3.0  # s for which a camera may fail to give one; a busy one turns down single requests
MAX_HEAD = 1 << 16  # bytes of an answer's headers

# MJPEG has no timestamps, and FFmpeg would make them up at 25 frames a second.
# What a playlist names is opened by us alone.
_OPTIONS = {
    "analyzeduration": "0",
    "probesize": "32",
    "use_wallclock_as_timestamps": "1",
    "protocol_whitelist": "none",
    "http_persistent": "0",
}
_HEADERS = {
    "User-Agent": "facetrail",
    "Accept": "*/*",
    "Accept-Encoding": "identity",
    "Cache-Control": "no-cache",
}
_MJPEG_START = re.compile(rb"\s*(\xff\xd8|--|Content-)", re.I)
_OTHER_PICTURES = ("image/png", "image/webp", "image/bmp", "image/x-windows-bmp")


@contextlib.contextmanager
def open_http(
    url: SplitResult, certificates: Certificates, expect: Callable[[float], None]
) -> Iterator[InputContainer]:
    """`expect` is told for how many seconds the next frame may be awaited."""
    with contextlib.closing(_Client(certificates)) as client:
        answer = client.get(url)

        def part(location: str, *_: object) -> Any:
            """A playlist's segment, which FFmpeg closes."""
            return client.get(redirected(answer.url, location)).as_file()

        if answer.has_pictures():
            pictures = _pictures(client, url, answer, expect)
            file, kind = ChunkFile(_as_mjpeg(pictures), close=pictures.close), "mpjpeg"
        else:
            file, kind = answer.as_file(), None
        with (
            contextlib.closing(file),
            av.open(
                file, "r", kind, container_options=_OPTIONS, metadata_errors="replace", io_open=part
            ) as container,
        ):
            yield container


def _pictures(
    client: "_Client", url: SplitResult, first: "_Response", expect: Callable[[float], None]
) -> Generator[bytes, None, None]:
    """Those of the first answer. If that has only one, the camera is asked again and again."""
    asked_at, count = time.monotonic(), 0
    for picture in first.pictures():
        count += 1
        yield picture
    if count != 1:
        return
    # A new TLS connection costs more than the picture. Others are not held: small cameras have one.
    keep_alive = is_tls(url) and first.length is not None
    give_up_at = time.monotonic() + MISSES_FOR
    while True:
        time.sleep(max(asked_at + SNAPSHOT_INTERVAL - time.monotonic(), 0))
        asked_at = time.monotonic()
        expect(SOCKET_TIMEOUT)
        try:
            for picture in client.get(url, keep_alive).pictures():
                yield picture
                give_up_at = time.monotonic() + MISSES_FOR
        except (StatusError, OSError, httpcore2.RemoteProtocolError) as error:
            refused = isinstance(error, StatusError) and error.status in (401, 403)
            if refused or time.monotonic() > give_up_at:
                raise
        if time.monotonic() > give_up_at:
            raise SourceError("the camera has stopped sending pictures at this address")


def _as_mjpeg(pictures: Iterator[bytes]) -> Iterator[bytes]:
    """With each picture's length, FFmpeg need not wait for the next to begin."""
    head = b"\r\n--picture\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
    return (head % len(picture) + picture for picture in pictures)


class _Response:
    """A camera's successful answer, whose body can be read once."""

    def __init__(self, url: SplitResult, response: httpcore2.Response) -> None:
        headers = _headers(response)
        self.url, self._response = url, response
        self.length = int(headers["Content-Length"]) if "Content-Length" in headers else None
        self._type = headers.get("Content-Type", "").lower()
        self._received = 0
        self._body: Iterator[bytes] = self._chunks()

    def has_pictures(self) -> bool:
        if self._type.startswith(("multipart/", "image/jp", *_OTHER_PICTURES)):
            return True
        start = b""
        while len(start) < 16 and (chunk := next(self._body, b"")):
            start += chunk
        self._body = itertools.chain([start], self._body)
        return bool(_MJPEG_START.match(start))

    def pictures(self) -> Iterator[bytes]:
        """As JPEG."""
        with contextlib.closing(self._response):
            if self._type.startswith(_OTHER_PICTURES):
                yield _as_jpeg(self._body)
                return
            count = 0
            try:
                for picture in jpegs.jpegs_in(self._body):
                    count += 1
                    yield picture
                    # A photo may have a preview after it, or be shorter than its header says.
                    if self._type.startswith("image/") and self.length is not None:
                        if self._received == self.length:
                            next(self._body, None)  # a connection is reused only from its end
                        return
            except (ConnectionError, httpcore2.RemoteProtocolError):
                if not count:  # small cameras end an answer by dropping the connection
                    raise

    def as_file(self) -> ChunkFile:
        def to_its_end() -> Iterator[bytes]:
            with contextlib.suppress(httpcore2.RemoteProtocolError):  # it was cut short
                yield from self._body

        return ChunkFile(to_its_end(), bare_url(self.url), self._response.close)

    def _chunks(self) -> Iterator[bytes]:
        for chunk in self._response.iter_stream():
            self._received += len(chunk)
            yield chunk


def _as_jpeg(body: Iterator[bytes]) -> bytes:
    given, made = io.BytesIO(), io.BytesIO()
    for chunk in body:
        if given.tell() + given.write(chunk) > jpegs.MAX_BYTES:
            raise SourceError(f"the camera's picture is over {jpegs.MAX_BYTES // 10**6} MB")
    with Image.open(given, formats=["PNG", "WEBP", "BMP", "JPEG"]) as picture:
        if picture.width * picture.height > MAX_PIXELS:
            raise SourceError("the camera's picture is over the limit of 8192×4352 pixels")
        picture.convert("RGB").save(made, "JPEG", quality=95)
    return made.getvalue()


def _headers(response: httpcore2.Response) -> httpx2.Headers:
    return httpx2.Headers(response.headers, encoding="latin-1")


class _Client:
    """Follows a camera's redirects and challenges, and keeps what each server has asked for."""

    def __init__(self, certificates: Certificates) -> None:
        self._certificates = certificates
        self._pools: dict[object, httpcore2.ConnectionPool] = {}
        self._logins: dict[object, Login] = {}

    def get(self, url: SplitResult, keep_alive: bool = False) -> _Response:
        for _ in range(MAX_REQUESTS):
            login = self._logins.setdefault((url.scheme, url.netloc), Login(url))
            response = self._send(url, login, keep_alive)
            if response.status < 300:
                login.accepted()
                return _Response(url, response)
            response.close()
            headers = _headers(response)
            if response.status < 400 and (locations := headers.get_list("Location")):
                url = redirected(url, locations[0])
            elif response.status != 401 or not login.challenged(
                headers.get_list("WWW-Authenticate")
            ):
                break
        raise StatusError(response.status)

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()

    def _send(self, url: SplitResult, login: Login, keep_alive: bool) -> httpcore2.Response:
        if (server := (url.scheme, server_of(url))) not in self._pools:
            dialler = _Dialler(url, self._certificates)
            self._pools[server] = httpcore2.ConnectionPool(
                network_backend=dialler, max_connections=None
            )
        target = (url.path or "/") + (url.query and f"?{url.query}")
        headers = {"Host": url.netloc.rpartition("@")[2].encode("idna").decode(), **_HEADERS}
        headers |= login.headers("GET", target) | ({} if keep_alive else {"Connection": "close"})
        request = httpcore2.Request(
            "GET",
            httpcore2.URL(scheme="http", host="camera", target=target),  # the dialler knows better
            headers=[(name, value.encode("latin-1")) for name, value in headers.items()],
        )
        return self._pools[server].handle_request(request)


@dataclass(repr=False)
class _Dialler(httpcore2.NetworkBackend):
    """Connects to one server, with TLS and the check of its certificate where they are due."""

    url: SplitResult
    certificates: Certificates

    def connect_tcp(self, *_: object, **__: object) -> httpcore2.NetworkStream:
        return _Stream(connect(self.url, self.certificates))


class _Stream(httpcore2.NetworkStream):
    """A connection whose answers begin with headers that a strict parser takes."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket, self._at_head = connection, False

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._socket.sendall(buffer)
        self._at_head = True

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        if not self._at_head:
            return self._socket.recv(max_bytes)
        self._at_head, data = False, b""
        while not (blank := re.search(rb"\n\r?\n", data)):
            if not (chunk := self._socket.recv(max_bytes)):
                raise ConnectionResetError
            data = (data + chunk).lstrip()
            if not b"HTTP/".startswith(data[:5]) or len(data) > MAX_HEAD + max_bytes:
                raise SourceError("the camera does not speak HTTP at this address")
        return _mended(data[: blank.start()]) + data[blank.end() :]

    def get_extra_info(self, info: str) -> object:
        return select.select([self._socket], [], [], 0)[0] if info == "is_readable" else None

    def close(self) -> None:
        self._socket.close()


def _mended(head: bytes) -> bytes:
    """Browsers forgive a line that is no header, or a length of -1, so cameras send them."""
    status, *lines = re.sub(rb"\r?\n[ \t]+", b" ", head.replace(b"\0", b"")).splitlines()
    found = (re.fullmatch(rb"([\w-]+)\s*:(.*)", line) for line in lines)
    headers = [(header[1].lower(), header[2].strip()) for header in found if header]
    first = dict(reversed(headers))
    framing = {
        b"transfer-encoding": first.get(b"transfer-encoding", b"").lower() == b"chunked",
        b"content-length": first.get(b"content-length", b"").isdigit()
        and not first.get(b"content-type", b"").lower().startswith(b"multipart/"),
    }
    kept = [header for header in headers if header[0] not in framing]
    kept += [(name, first[name]) for name, sound in framing.items() if sound]
    return b"\r\n".join([b" ".join(status.split()[:2]), *map(b": ".join, kept), b"", b""])
