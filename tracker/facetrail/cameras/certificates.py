"""Connects to a camera, and decides whether its TLS certificate may be given a login."""

import contextlib
import hashlib
import json
import socket
import ssl
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol
from urllib.parse import SplitResult, urlsplit

import truststore
from filelock import FileLock

from facetrail.core.errors import InputError, SourceError
from facetrail.core.home import data_folder
from facetrail.media.address import Address
from facetrail.media.outputs import scratch_folder

CERTIFICATES_FILE = "certificates.json"
SOCKET_TIMEOUT = 10.0  # s; cameras that wake on demand take several seconds to answer
PORTS = {"rtsp": 554, "rtsps": 322, "http": 80, "https": 443}


class CertificateError(SourceError):
    """A camera shows another certificate than it did before."""


class Certificates(Protocol):
    def admit(self, server: str, fingerprint: str, trusted: bool) -> bool:
        """Whether `host:port` may be talked to. `trusted` is the system's verdict."""


class KnownCertificates:
    """The certificate that each camera was last accepted with. Processes can share the folder."""

    def __init__(self, folder: Path | None = None) -> None:
        self.path = (folder or data_folder()) / CERTIFICATES_FILE

    def admit(self, server: str, fingerprint: str, trusted: bool) -> bool:
        # A trusted one is remembered too, or an impostor's would pass for a first contact.
        with self._editing() as known:
            if trusted or known.get(server, {}).get("accepted", fingerprint) == fingerprint:
                known[server] = {"accepted": fingerprint}
                return True
            known[server]["refused"] = fingerprint
            return False

    def accept(self, address: Address, fingerprint: str | None = None) -> str:
        """Accept this SHA-256 fingerprint, or else the one last refused, and return it."""
        server = server_of(urlsplit(address.secret_url))
        with self._editing() as known:
            fingerprint = fingerprint or known.get(server, {}).get("refused")
            if not fingerprint:
                raise InputError(f"no certificate of {server} has been refused")
            known[server] = {"accepted": fingerprint}
        return fingerprint

    @contextlib.contextmanager
    def _editing(self) -> Iterator[dict[str, dict[str, str]]]:
        try:
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with FileLock(self.path.with_suffix(".lock"), mode=0o600):
                text = self.path.read_bytes() if self.path.exists() else b"{}"
                yield (known := json.loads(text))
                if known != json.loads(text):
                    with scratch_folder(self.path.parent) as folder:
                        (folder / "new").touch(0o600)
                        (folder / "new").write_text(json.dumps(known, indent=2))
                        (folder / "new").replace(self.path)
        except (OSError, json.JSONDecodeError, UnicodeError, AttributeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is damaged"
            raise SourceError(f"cannot keep certificates in {self.path}: {cause}") from error


def is_tls(url: SplitResult) -> bool:
    return url.scheme.endswith("s")


def server_of(url: SplitResult) -> str:
    host = url.hostname or ""
    return f"{f'[{host}]' if ':' in host else host}:{url.port or PORTS[url.scheme]}"


def connect(url: SplitResult, certificates: Certificates) -> socket.socket:
    """A connection past any proxy. With TLS, this very connection's certificate was admitted."""

    def dial() -> socket.socket:
        place = url.hostname, url.port or PORTS[url.scheme]
        return socket.create_connection(place, SOCKET_TIMEOUT)

    if not is_tls(url):
        return dial()
    try:
        system = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        with dial() as plain:
            secure, trusted = system.wrap_socket(plain, server_hostname=url.hostname), True
    except ssl.SSLError:
        anyone = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        anyone.check_hostname, anyone.verify_mode = False, ssl.CERT_NONE
        anyone.set_ciphers("DEFAULT:@SECLEVEL=1")  # cameras keep the ciphers of their year
        with dial() as plain:
            secure, trusted = anyone.wrap_socket(plain, server_hostname=url.hostname), False
    server = server_of(url)
    fingerprint = hashlib.sha256(secure.getpeercert(True) or b"").hexdigest()
    with contextlib.ExitStack() as unless_admitted:
        unless_admitted.enter_context(secure)
        if not certificates.admit(server, fingerprint, trusted):
            raise CertificateError(
                f"the camera's certificate has changed, to SHA-256 {fingerprint}; if the camera "
                f"was reset or replaced, accept it with: facetrail trust {url.scheme}://{server}"
            )
        unless_admitted.pop_all()
    return secure
