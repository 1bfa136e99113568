"""Keeps what is slow to make, such as compiled networks, in the user's cache folder.

A file is named after all that it was made from, this package's source included, so none is stale.
It appears whole or not at all, and ends in a checksum. One that fails the check is made again.
"""

import contextlib
import functools
import hashlib
import logging
import os
import secrets
import zlib
from collections.abc import Callable
from pathlib import Path

import platformdirs

log = logging.getLogger(__name__)

KEPT = 24  # files in a folder, the last used; a model set needs up to nine
_CHECKSUM = 4  # bytes


def cached(make: Callable[[], bytes], *inputs: object, folder: str = "networks") -> memoryview:
    """What `make` returns, which may depend only on the `repr` of the inputs."""
    made_from = repr((source_of(Path(__file__).parent), inputs))
    name = hashlib.sha256(made_from.encode()).hexdigest()[:32]
    path = platformdirs.user_cache_path("facetrail") / folder / name
    with contextlib.suppress(OSError):
        stored = memoryview(path.read_bytes())
        if stored[-_CHECKSUM:] == _checksum(name, stored[:-_CHECKSUM]):
            with contextlib.suppress(OSError):  # a read-only cache still serves
                os.utime(path)
            return stored[:-_CHECKSUM]
    content = memoryview(make())
    try:
        _store(path, content)
    except OSError as error:
        log.info("Some work will be done again next time: %s", error)
    return content


def _store(path: Path, content: memoryview) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    scratch = path.with_suffix(f".{secrets.token_hex(4)}")
    try:
        with scratch.open("xb") as file:
            file.writelines([content, _checksum(path.name, content)])
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
    for old in sorted(path.parent.iterdir(), key=lambda file: -file.stat().st_mtime)[KEPT:]:
        old.unlink()


def _checksum(name: str, content: memoryview) -> bytes:
    return zlib.crc32(content, zlib.crc32(name.encode())).to_bytes(_CHECKSUM)


@functools.cache
def source_of(package: Path) -> list[int]:
    """An input that changes with any of a package's code."""
    return [zlib.crc32(file.read_bytes()) for file in sorted(package.rglob("*.py"))]
