"""Recognises a file by its contents."""

import hashlib
from pathlib import Path

from facetrail.core.errors import SourceError

SAMPLE = 1 << 16  # bytes read from a file's start, middle and end for its fingerprint


def fingerprint(path: Path) -> bytes:
    """Tells whether a file is still the same one, without reading much of it."""
    try:
        size = path.stat().st_size
        digest = hashlib.sha256(str(size).encode())
        with path.open("rb") as file:
            for start in (0, size // 2, max(size - SAMPLE, 0)):
                file.seek(start)
                digest.update(file.read(SAMPLE))
    except OSError as error:
        raise SourceError(f"{path} cannot be read: {error.strerror}") from error
    return digest.digest()
