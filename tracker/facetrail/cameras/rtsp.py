"""Opens an RTSP camera.

FFmpeg cannot hold a certificate against a remembered one, knows no Digest but MD5, and sees only
the first login that a header offers. So it gets the password only for plain RTSP, and once we have
seen that it will answer rightly. Otherwise it reads through a relay on loopback, which logs in.
"""

import contextlib
import re
import secrets
import select
import socket
import threading
from collections.abc import Iterator
from urllib.parse import SplitResult

import av
from av.container import InputContainer

from facetrail.cameras.authentication import Login, challenges_in
from facetrail.cameras.certificates import SOCKET_TIMEOUT, Certificates, connect, is_tls
from facetrail.cameras.logins import MAX_REQUESTS, StatusError, bare_url, redirected
from facetrail.core.errors import SourceError

MAX_MESSAGE = 1 << 20  # bytes of an RTSP message
CHUNK = 1 << 16  # bytes; more than a TLS record, so that `select` sees all that is unread

_CHALLENGE = "WWW-Authenticate"
# PyAV's own timeout is not used: it takes the interpreter's lock at every read from the socket,
# thousands of times a second for each camera.
_RTSP = {
    "analyzeduration": "0",
    "probesize": "32",
    "timeout": str(round(SOCKET_TIMEOUT * 1e6)),
    "allowed_media_types": "video",
    "rtsp_transport": "tcp",
    "protocol_whitelist": "tcp,udp,rtp",  # a redirect cannot lead FFmpeg into unchecked TLS
}
_OR_UDP = {"rtsp_transport": "tcp+udp", "rtsp_flags": "prefer_tcp"}  # after a 461


@contextlib.contextmanager
def open_rtsp(url: SplitResult, certificates: Certificates) -> Iterator[InputContainer]:
    # The relay costs CPU time, so it is for what FFmpeg alone cannot do.
    if not is_tls(url) and (container := _open_directly(url, certificates)):
        with container:
            yield container
        return
    options = _RTSP if is_tls(url) else _RTSP | _OR_UDP
    with contextlib.closing(_Relay(url, certificates)) as relay:
        try:
            container = av.open(relay.url, container_options=options, metadata_errors="replace")
        except av.FFmpegError as error:
            raise relay.failure or error from None
        with container:
            yield container


def _open_directly(url: SplitResult, certificates: Certificates) -> InputContainer | None:
    """None if the relay has to do it, or can say better why the camera refuses."""
    offers = _offers(url, certificates) if "@" in url.netloc else []
    if offers and not _suit_ffmpeg(offers):
        return None
    try:
        given = url.geturl() if offers else bare_url(url)
        return av.open(given, container_options=_RTSP | _OR_UDP, metadata_errors="replace")
    except av.HTTPUnauthorizedError:
        if offers:  # the login has been refused, and is not sent again
            raise
    except (av.HTTPOtherClientError, av.ArgumentError):
        pass
    return None


def _offers(url: SplitResult, certificates: Certificates) -> list[str]:
    """The challenges with which the camera meets a player that has no login."""
    headers = "Accept: application/sdp\r\nUser-Agent: facetrail\r\n\r\n"
    with (
        connect(url, certificates) as connection,
        contextlib.suppress(ConnectionError, ValueError, IndexError),
    ):
        camera = _Peer(connection)
        for number, method in enumerate(["OPTIONS", "DESCRIBE"], 1):
            camera.send(f"{method} {bare_url(url)} RTSP/1.0\r\nCSeq: {number}\r\n{headers}")
            if _status(response := camera.message()) == 401:
                return _values(response, _CHALLENGE)
    return []


def _suit_ffmpeg(headers: list[str]) -> bool:
    """It takes a header for one challenge, and answers the last Digest, or else Basic."""
    offers = challenges_in(headers)
    if len(offers) != len(headers):
        return False
    if digests := [offer for offer in offers if offer.scheme == "digest"]:
        return digests[-1].fields.get("algorithm", "MD5") in ("MD5", "MD5-sess")
    return any(header.lower().startswith("basic ") for header in headers)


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


def _status(response: str) -> int:
    return int(response.split(maxsplit=2)[1])


class _Relay:
    """Serves one connection, from whoever knows `url`, and adds the login to its requests."""

    def __init__(self, url: SplitResult, certificates: Certificates) -> None:
        self.failure: Exception | None = None
        self._certificates = certificates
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
            status = _status(response)
            if status < 300:
                self._login.accepted()
                player.send(self._with_source(response))
                return
            if status == 461 and "RTP/AVP/TCP" in request and not is_tls(self._target):
                player.send(response)  # FFmpeg goes on to ask for UDP
                return
            if status < 400 and (location := _values(response, "Location")):
                self._camera.socket.close()
                self._connect(redirected(self._target, location[0]))
            elif status != 401 or not self._login.challenged(_values(response, _CHALLENGE)):
                break
        raise StatusError(status)

    def _with_source(self, response: str) -> str:
        """UDP passes the relay by, so FFmpeg must know where to send its reports."""
        source = f";source={self._camera.socket.getpeername()[0]}"
        udp = r"\nTransport:(?!.*source=).*server_port=[^\r\n]*"
        return re.sub(udp, lambda header: header[0] + source, response, count=1, flags=re.I)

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
                    self._login.accepted()
                    self._login.challenged(_values(data.decode("latin-1"), _CHALLENGE))
                player.socket.sendall(data)
            if player.socket in ready or player.unread:
                self._forward(player.message())
