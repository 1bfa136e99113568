"""Finds the JPEG pictures in a stream of bytes by their own markers (ITU-T T.81, annex B).

What lies between them is ignored. Small cameras get their MJPEG's boundaries, types and lengths
wrong in many ways, and their pictures right.
"""

import re
from collections.abc import Iterable, Iterator

from facetrail.core.errors import SourceError

MAX_BYTES = 32_000_000  # of one picture, or between two
START = b"\xff\xd8\xff"

_SOI, _EOI, _SOS = 0xD8, 0xD9, 0xDA
# Stuffed zeros, restart markers and fill bytes are part of the compressed picture.
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")


def jpegs_in(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Each as soon as its last byte has come. One without an end marker lasts until the next."""
    # Within a picture, `held` begins at its start, and `place` is where to look for a marker.
    held, place = bytearray(), 0
    scanned, unused = False, 0
    for chunk in chunks:
        held += chunk
        unused += len(chunk)
        while True:
            if not place:
                if (start := held.find(START)) < 0:
                    del held[: 1 - len(START)]
                    break
                del held[:start]
                place, scanned = 2, False
            if not (marker := _MARKER.search(held, place)):
                place = max(place, len(held) - 1)
                break
            at, after = marker.span()
            if (kind := held[at + 1]) in (_SOI, _EOI):
                end = after if kind == _EOI else at
                if scanned:
                    yield bytes(held[:end])
                    unused = 0
                del held[:end]
                place = 0
            elif len(held) < after + 2:
                place = at
                break
            else:  # a segment is passed over whole, as it may hold a thumbnail
                place = after + int.from_bytes(held[after : after + 2])
                scanned |= kind == _SOS
        if unused > MAX_BYTES:
            raise SourceError(f"the camera sends no picture within {MAX_BYTES // 10**6} MB")
    if place and scanned:
        yield bytes(held)
