"""Recognises a file by its contents."""

import contextlib
import hashlib
import io
import logging
import os
import struct
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self, cast

import av
import cv2
import numpy as np
import platformdirs

from facetrail.core.errors import OutputError, SourceError
from facetrail.media.decoding import video_stream
from facetrail.media.files import VideoFile, open_container
from facetrail.media.outputs import replacing
from facetrail.media.store_files import check_path
from facetrail_models.arrays import Image

log = logging.getLogger(__name__)

SAMPLE = 1 << 16  # bytes read from a file's start, middle and end
CLOCK_STEP = 2.0  # s; FAT's, the coarsest. A second change within one step leaves no trace
REMEMBERED = 4096  # digests in each of the cache's 256 lists: a million files in all
UNSETTLED = 16  # packets at a growing file's end, which may be cut off or reordered
SAME_TIMING = 0.01  # s; containers round timestamps by less
SAME_PIXELS = 3.0  # grey levels, RMS: a fine JPEG's error. Another take differs by tens
SEARCHED = 60.0  # s of video in which a crop is looked for
DIGEST = 32  # bytes of SHA-256

_PACKET = np.dtype([("checksum", ">u4"), ("time", "<f8"), ("layout", "<u4")])
_PLAYBACK = struct.Struct("<dII")  # the settled packets' last time, their layout; all packets


def fingerprint(path: Path) -> bytes:
    """`sampled`, and then the SHA-256 of all the file's bytes.

    A file is read once. Its digest is kept in the cache folder, and holds for as long as the
    file's samples, its time of modification and its time of change stay. On Unix no program
    can set the last. On Windows, FAT and exFAT, an edit between the samples goes unnoticed if it
    keeps the size and puts the time back.
    """
    with _opened(path) as file:
        now, status, samples = time.time(), os.fstat(file.fileno()), _sampled(file)
        times = status.st_mtime_ns, status.st_ctime_ns
        key = hashlib.sha256(ascii((str(path.resolve()), times, samples)).encode()).digest()
        known = platformdirs.user_cache_path("facetrail") / "digests" / key[:1].hex()
        _, found, rest = _content(known).rpartition(key)
        if found and len(rest) >= DIGEST:
            return samples + rest[:DIGEST]
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256").digest()
    if all(abs(now - each / 1e9) > CLOCK_STEP for each in times):
        _append(known, key + digest)
    return samples + digest


def sampled(path: Path) -> bytes:
    """Of the size and three samples. It tells most files apart at once, but proves no two equal."""
    with _opened(path) as file:
        return _sampled(file)


def check_unchanged(path: Path, before: bytes) -> None:
    """`before` is the `fingerprint` that the file had when it was analysed."""
    if fingerprint(path) != before:
        raise SourceError(f"{path} has changed since it was analysed, so nothing is saved for it")


def packet_checksums(path: Path) -> bytes:
    """Of the video's packets, as far as they can be read, each with when and how it is shown."""
    packets, layout = bytearray(), None
    with open_container(path) as container, contextlib.suppress(av.FFmpegError):
        if stream := video_stream(container):
            start, tick = stream.start_time or 0, float(stream.time_base or 0)
            for packet in container.demux(stream):
                if packet.size:
                    when = 0.0 if packet.pts is None else (packet.pts - start) * tick
                    packets += np.array((zlib.crc32(packet), when, 0), _PACKET).tobytes()
                if layout is None:
                    with contextlib.suppress(av.FFmpegError):
                        layout = next((_layout(stream, p) for p in stream.decode(packet)), None)
    np.frombuffer(packets, _PACKET)["layout"] = layout or 0
    return bytes(packets)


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


class PacketDigest(NamedTuple):
    """Recognises a video that has grown. Its bytes cannot: recorders rewrite the file's header."""

    first: bytes
    packets: int
    """How many were settled."""
    digest: bytes
    """Of those. Then, except from version 0.3, their `_PLAYBACK` and the unsettled checksums."""

    @classmethod
    def of(cls, checksums: bytes) -> Self:
        packets = np.frombuffer(checksums, _PACKET)
        count = max(len(packets) - UNSETTLED, (len(packets) + 1) // 2)
        settled, rest = packets[:count], packets[count:-1]
        playback = settled["time"].max(initial=0), settled["layout"].max(initial=0), len(packets)
        digest = hashlib.sha256(settled["checksum"].tobytes()).digest()
        digest += _PLAYBACK.pack(*playback) + rest["checksum"].tobytes()
        return cls(packets["checksum"][:1].tobytes(), count, digest)

    def begins(self, checksums: bytes) -> bool:
        """Whether the video with these `packet_checksums` starts with this footage.

        An editor can turn, stretch, trim or retime a video by its header alone. It then does not.
        """
        packets = np.frombuffer(checksums, _PACKET)
        start, more = packets[: self.packets], self.digest[DIGEST:]
        digest = hashlib.sha256(start["checksum"].tobytes()).digest()
        if not len(start) or digest != self.digest[:DIGEST]:
            return False
        if not more:
            return True
        end, layout, count = _PLAYBACK.unpack_from(more)
        rest = packets["checksum"][self.packets : -1].tobytes()
        return bool(
            abs(start["time"].max(initial=0) - end) <= SAME_TIMING
            and start["layout"][0] == layout
            and (len(packets) != count or rest == more[_PLAYBACK.size :])
        )

    def may_be_edited_into(self, later: Self) -> bool:
        """Version 0.3 kept no `_PLAYBACK`, so a change that is no growth may be any edit."""
        return len(self.digest) == DIGEST and later.packets <= self.packets


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[io.BufferedReader]:
    check_path(path, SourceError)
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise SourceError(f"{path} cannot be read: {error.strerror}") from error


def _sampled(file: io.BufferedReader) -> bytes:
    size = os.fstat(file.fileno()).st_size
    digest = hashlib.sha256(str(size).encode())
    for start in (0, size // 2, max(size - SAMPLE, 0)):
        file.seek(start)
        digest.update(file.read(SAMPLE))
    return digest.digest()


def _content(path: Path) -> bytes:
    with contextlib.suppress(OSError):
        return path.read_bytes()
    return b""


def _append(path: Path, entry: bytes) -> None:
    """Of two processes that do so at once, one may lose its entry and read its file again."""
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with replacing(path) as scratch:
            scratch.write_bytes((_content(path) + entry)[-REMEMBERED * len(entry) :])
    except (OSError, OutputError) as error:
        log.info("A file will be read again next time: %s", error)


def _layout(stream: av.VideoStream, picture: av.VideoFrame) -> int:
    """A checksum of the picture's size, its pixels' shape, and the way that it is turned."""
    matrix = bytes(cast(bytes, picture.side_data.get("DISPLAYMATRIX") or b""))
    width = round(picture.width * (stream.sample_aspect_ratio or 1))
    return zlib.crc32(struct.pack("<2I", width, picture.height) + matrix)
