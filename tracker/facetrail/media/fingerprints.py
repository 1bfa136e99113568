"""Recognises a file by its contents."""

import contextlib
import hashlib
import zlib
from pathlib import Path
from typing import NamedTuple, Self

import av
import cv2

from facetrail.core.errors import SourceError
from facetrail.media.decoding import video_stream
from facetrail.media.files import VideoFile, open_container
from facetrail_models.arrays import Image

SAMPLE = 1 << 16  # bytes read from a file's start, middle and end for its fingerprint
UNSETTLED = 16  # packets at a growing file's end, which may be cut off or reordered
SAME_PIXELS = 3.0  # grey levels, RMS: a fine JPEG's error. Another take differs by tens
SEARCHED = 60.0  # s of video in which a crop is looked for
_CHECKSUM = 4  # bytes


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


def packet_checksums(path: Path) -> bytes:
    """Of the video's packets, as far as they can be read. Nothing is decoded."""
    checksums = bytearray()
    with open_container(path) as container, contextlib.suppress(av.FFmpegError):
        stream = video_stream(container)
        for packet in container.demux(stream) if stream else ():
            if packet.size:
                checksums += zlib.crc32(packet).to_bytes(_CHECKSUM)
    return bytes(checksums)


def shows(path: Path, crop: Image, start: float, end: float) -> bool:
    """Whether this crop was cut, at its own size, from a frame between these times."""
    wanted = cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY)
    with VideoFile(path) as video, contextlib.suppress(av.FFmpegError):
        video.seek(start)
        for frame in video:
            if frame.time > min(end, start + SEARCHED):
                break
            if frame.height >= wanted.shape[0] and frame.width >= wanted.shape[1]:
                grey = cv2.cvtColor(frame.bgr(), cv2.COLOR_BGR2GRAY)
                error = cv2.matchTemplate(grey, wanted, cv2.TM_SQDIFF).min() / wanted.size
                if error < SAME_PIXELS**2:
                    return True
    return False


class Footage(NamedTuple):
    """Recognises a video that has grown. Its bytes cannot: recorders rewrite the file's header."""

    first: bytes
    packets: int
    digest: bytes

    @classmethod
    def of(cls, checksums: bytes) -> Self:
        count = len(checksums) // _CHECKSUM
        settled = max(count - UNSETTLED, (count + 1) // 2)
        digest = hashlib.sha256(checksums[: settled * _CHECKSUM]).digest()
        return cls(checksums[:_CHECKSUM], settled, digest)

    def begins(self, checksums: bytes) -> bool:
        """Whether the video with these `packet_checksums` starts with this footage."""
        start = checksums[: self.packets * _CHECKSUM]
        return bool(start) and hashlib.sha256(start).digest() == self.digest
