"""Opens a network camera, within the ration of its login."""

import contextlib
from collections.abc import Callable, Iterator
from urllib.parse import urlsplit

from av.container import InputContainer

from facetrail.cameras.certificates import Certificates
from facetrail.cameras.logins import Attempts
from facetrail.media.address import Address

_attempts = Attempts()


@contextlib.contextmanager
def open_address(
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
