"""What can be watched live, how each kind opens, and why it may not."""

import contextlib
import errno
import os
import re
import ssl
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from urllib.parse import urlsplit

import av
from av.container import InputContainer

from facetrail.cameras.certificates import CertificateError, Certificates
from facetrail.cameras.logins import Attempts, LoginPausedError, status_of
from facetrail.cameras.webcams import Webcam, numbered_webcam
from facetrail.core.errors import InputError, SourceError
from facetrail.media.address import Address, without_login
from facetrail.media.files import VideoFile, open_container


@dataclass(frozen=True)
class Clip:
    """A video file, played at its own pace."""

    path: Path
    loop: bool = False

    def __str__(self) -> str:
        return str(self.path)


Source = Address | Webcam | Clip
"""`str` of any of them is safe to show."""


class Fault(StrEnum):
    MISSING = "missing"
    BUSY = "busy"
    FORBIDDEN = "forbidden"
    UNPLUGGED = "unplugged"
    WRONG_PASSWORD = "wrong_password"
    CERTIFICATE = "certificate"
    REFUSED = "refused"
    UNREACHABLE = "unreachable"
    DROPPED = "dropped"
    FROZEN = "frozen"
    UNREADABLE = "unreadable"


NEEDS_USER = Fault.WRONG_PASSWORD, Fault.CERTIFICATE
"""These faults do not pass by themselves."""
_STATUSES = {
    400: (Fault.MISSING, "the camera has no stream at this path"),
    401: (Fault.WRONG_PASSWORD, "the camera refuses this username and password"),
    403: (Fault.FORBIDDEN, "the camera does not let this user watch the stream"),
    404: (Fault.MISSING, "the camera has no stream at this path"),
    453: (Fault.BUSY, "the camera has too many viewers, or too little bandwidth for another"),
    461: (Fault.UNREADABLE, "the camera will not send this stream over TCP; turn that on in it"),
    503: (Fault.BUSY, "the camera turns the request down; it may have too many viewers"),
}
_attempts = Attempts()


def parse_source(text: str, username: str | None = None, password: str | None = None) -> Source:
    """An address, `webcam`, `webcam:NAME`, a webcam's number, `/dev/video…`, or else a file."""
    text = text.strip()
    if not text:
        raise InputError("the source is empty")
    if "://" in text:
        return Address.parse(text, username, password)
    if username or password:
        raise InputError("only an rtsp:// or http:// address takes a username and password")
    if re.fullmatch(r"\d{1,3}", text):
        return numbered_webcam(int(text))
    if named := re.fullmatch(r"webcam(?::(.*))?", text, re.I):
        return Webcam(None, (named[1] or "").strip())
    if text.startswith(("/dev/video", "/dev/v4l/")):
        return Webcam(text)
    path = Path(text).expanduser()
    # An address with a slip in its scheme must not be echoed as the name of a missing file.
    if without_login(text) != text and not os.path.lexists(path):
        raise InputError("not a file, nor an address such as rtsp://user:password@host:554/path")
    return Clip(path)


def open_source(
    source: Source, certificates: Certificates, expect: Callable[[float], None]
) -> contextlib.AbstractContextManager[InputContainer]:
    """Errors from here may hold the password: show only what `explain` makes of them.

    `expect` is told when the next frame may take some seconds without the camera being frozen.
    """
    if isinstance(source, Webcam):
        return source.open()
    if isinstance(source, Clip):
        VideoFile(source.path).close()  # says why a file is not a video
        return open_container(source.path)
    return _open_address(source, certificates, expect)


@contextlib.contextmanager
def _open_address(
    address: Address, certificates: Certificates, expect: Callable[[float], None]
) -> Iterator[InputContainer]:
    # Commands that read only files start sooner without the HTTP library.
    from facetrail.cameras.http_camera import open_http
    from facetrail.cameras.rtsp import open_rtsp

    url = urlsplit(address.secret_url)
    is_http = url.scheme.startswith("http")
    opening = open_http(url, certificates, expect) if is_http else open_rtsp(url, certificates)
    with contextlib.ExitStack() as stack:
        with _attempts.attempt(url):
            container = stack.enter_context(opening)
        yield container


def explain(source: Source, error: Exception | None, was_live: bool) -> tuple[Fault, str]:
    """Why a source stopped, or did not start, in plain words. None is an end without an error."""
    if isinstance(error, CertificateError):
        return Fault.CERTIFICATE, str(error)
    if isinstance(error, SourceError):
        gone = isinstance(source, Clip) and not source.path.exists()
        return Fault.MISSING if gone else Fault.UNREADABLE, str(error)
    if isinstance(source, Clip):
        return Fault.UNREADABLE, f"{source} is damaged, and cannot be played to its end"
    if isinstance(source, Webcam):
        return _explain_webcam(source, getattr(error, "errno", None), was_live)
    return _explain_address(source, error, was_live)


def _explain_webcam(webcam: Webcam, code: int | None, was_live: bool) -> tuple[Fault, str]:
    if was_live:
        return Fault.UNPLUGGED, "the webcam was unplugged"
    if code in (errno.ENOENT, errno.ENODEV, errno.ENXIO):
        return Fault.MISSING, "no such webcam is plugged in"
    if code == errno.EBUSY:
        return Fault.BUSY, "another program is using the webcam"
    if code in (errno.EACCES, errno.EPERM):
        return Fault.FORBIDDEN, "this user may not use the webcam; add it to the group 'video'"
    if webcam.driver == "v4l2":
        return Fault.UNREADABLE, "this device is not a webcam, or offers no picture format we read"
    # AVFoundation and DirectShow give one error code for every cause.
    return Fault.UNREADABLE, (
        "the webcam does not open: check that it is plugged in, that no other program is using "
        "it, and that the system's privacy settings allow it"
    )


def _explain_address(address: Address, error: Exception | None, live: bool) -> tuple[Fault, str]:
    if live:
        return Fault.DROPPED, "the camera closed the connection"
    if status := status_of(error):
        return _STATUSES.get(status, (Fault.BUSY, f"the camera answers with error {status}"))
    match error:
        case LoginPausedError():
            return Fault.WRONG_PASSWORD, str(error)
        case av.HTTPServerError():
            return _STATUSES[503]
        case ssl.SSLError():
            return Fault.UNREADABLE, f"{address.host} speaks no TLS 1.2 or later at this port"
        case OSError(errno=errno.EPROTONOSUPPORT):
            return _STATUSES[461]
        case ConnectionRefusedError():
            return Fault.REFUSED, f"{address.host} refuses the connection; check the port"
        case ConnectionError() | EOFError():
            return Fault.DROPPED, "the camera closed the connection"
        case OSError():
            return Fault.UNREACHABLE, f"{address.host} cannot be reached"
    return Fault.UNREADABLE, "the camera sends no video at this address"
