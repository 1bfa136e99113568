"""What can be watched live, how each kind opens, and why it may not."""

import errno
import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import av
from av.container import InputContainer

from facetrail.core.errors import InputError, SourceError
from facetrail.media.address import Address
from facetrail.media.files import VideoFile, open_container
from facetrail.media.webcams import Webcam, numbered_webcam

SOCKET_TIMEOUT = 10.0  # s; cameras that wake on demand take several seconds to answer

# PyAV's own timeout is not used: it takes the interpreter's lock at every read from the socket,
# thousands of times a second for each camera.
_NETWORK = {"timeout": str(round(SOCKET_TIMEOUT * 1e6)), "analyzeduration": "0", "probesize": "32"}
_RTSP = {**_NETWORK, "rtsp_transport": "tcp", "allowed_media_types": "video"}
# MJPEG has no timestamps, and FFmpeg would make them up at 25 frames a second.
_HTTP = {**_NETWORK, "use_wallclock_as_timestamps": "1"}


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
    REFUSED = "refused"
    UNREACHABLE = "unreachable"
    DROPPED = "dropped"
    FROZEN = "frozen"
    UNREADABLE = "unreadable"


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
    if re.search(r"(?<!^\w):.*@|[?&]\w+=", text) and not path.exists():
        raise InputError("not a file, nor an address such as rtsp://user:password@host:554/path")
    return Clip(path)


def open_source(source: Source) -> InputContainer:
    """Errors from here may hold the password: show only what `explain` makes of them."""
    if isinstance(source, Webcam):
        return source.open()
    if isinstance(source, Clip):
        VideoFile(source.path).close()  # says why a file is not a video
        return open_container(source.path)
    options = _RTSP if source.scheme.startswith("rtsp") else _HTTP
    return av.open(source.secret_url, container_options=options, metadata_errors="replace")


def explain(source: Source, error: Exception | None, was_live: bool) -> tuple[Fault, str]:
    """Why a source stopped, or did not start, in plain words. None is an end without an error."""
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
    match error:
        case av.HTTPUnauthorizedError():
            return Fault.WRONG_PASSWORD, "the camera refuses this username and password"
        case av.HTTPForbiddenError():
            return Fault.FORBIDDEN, "the camera does not let this user watch the stream"
        case av.HTTPNotFoundError() | av.HTTPBadRequestError():
            return Fault.MISSING, "the camera has no stream at this path"
        case av.error.HTTPError():
            return Fault.BUSY, "the camera turns the request down; it may have too many viewers"
        case ConnectionRefusedError():
            return Fault.REFUSED, f"{address.host} refuses the connection; check the port"
        case ConnectionError():
            return Fault.DROPPED, "the camera closed the connection"
        case OSError():
            return Fault.UNREACHABLE, f"{address.host} cannot be reached"
    return Fault.UNREADABLE, "the camera sends no video at this address"
