"""`facetrail trust`"""

import re
from typing import Annotated

import typer

from facetrail.core.errors import InputError
from facetrail.media.address import Address


def trust(
    address: Annotated[str, typer.Argument(help="The camera's rtsps:// or https:// address.")],
    fingerprint: Annotated[
        str | None,
        typer.Argument(help="The certificate's SHA-256. Default: the one that was last refused."),
    ] = None,
) -> None:
    """Accept a camera's new TLS certificate. A running service or window then reconnects."""
    from facetrail.cameras.certificates import KnownCertificates

    camera = Address.parse(address)
    if camera.scheme not in ("rtsps", "https"):
        raise InputError("only an rtsps:// or https:// address has a certificate")
    digits = fingerprint and re.sub(r"^.*=|[:\s]", "", fingerprint).lower()
    if digits is not None and not re.fullmatch(r"[0-9a-f]{64}", digits):
        raise InputError("a SHA-256 fingerprint has 64 hexadecimal digits")
    print(f"Accepted SHA-256 {KnownCertificates().accept(camera, digits)} for {camera}")
