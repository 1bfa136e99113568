"""The TLS settings for reaching a broker or a webhook."""

import ssl
from pathlib import Path

from facetrail.core.errors import InputError


def client_context(
    table: str, ca_file: Path | None, certificate: Path | None = None, key: Path | None = None
) -> ssl.SSLContext:
    """It always checks the server's name and certificate: by `ca_file`, or the system's."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise InputError(f"{table}.ca_file: {ca_file} is not a readable PEM certificate") from error
    # Python 3.13 turns both on. The first refuses an authority without a key usage, as Mosquitto's
    # own recipe makes it. Signatures, names and dates are checked without it.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if certificate:
        load_certificate(context, table, certificate, key)
    return context


def load_certificate(
    context: ssl.SSLContext, table: str, certificate: Path, key: Path | None
) -> None:
    try:
        context.load_cert_chain(certificate, key, password="")  # or OpenSSL would ask for one
    except OSError as error:
        raise InputError(
            f"{table}.certificate: it and its key must be readable PEM files that belong "
            "together, without a passphrase"
        ) from error
