"""Divides a video file: into parts that are stored at once, and those into pieces of work.

The places depend on the file alone, so that its analysis is the same on any number of cores.
"""

import contextlib
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av

from facetrail.cameras.idle.decoder import KeyFrames
from facetrail.cameras.idle.motion import KEY_RATIO
from facetrail.core.errors import SourceError
from facetrail.media.clock import LEAST_STEP, timed_packets
from facetrail.media.decoding import video_stream
from facetrail.media.files import VideoFile, open_container
from facetrail.pipeline.hindsight import Reading

PART_LENGTH = 300.0  # s; it is part of the store's format, and about the most that a kill loses
LEAST_PART_SIZE = 4096  # bytes; keeps a damaged header from declaring millions of parts
PIECE_LENGTH = 15.0  # s; each joint costs a full search, first embeddings, and at times a track
MOST_PIECES = 64  # of one file, besides its parts; more would keep no more cores busy
IDLE_PACKET = 700  # bytes; a stream of smaller ones may be skimmed, which each piece learns anew


@dataclass(frozen=True)
class Piece:
    path: Path
    part: int
    start: float
    end: float
    """The start of the next. The last runs to the end of the file, wherever that is."""
    ends_part: bool
    seconds: float
    """About how long it is."""


def count_parts(path: Path) -> int:
    with VideoFile(path) as video:
        return parts_in(video)


def parts_in(video: VideoFile) -> int:
    """A file that cannot be entered midway, such as a transport stream, is one part."""
    wanted = round((video.duration or 0) / PART_LENGTH) if video.seekable else 1
    return max(min(wanted, video.path.stat().st_size // LEAST_PART_SIZE), 1)


def is_one_piece(video: VideoFile) -> bool:
    """Where that shows without reading it."""
    short = (video.duration or 0) < 1.5 * min(PIECE_LENGTH, PART_LENGTH)
    return short or not video.seekable


def pieces_of(path: Path, part: int, parts: int, reading: Reading) -> list[Piece]:
    start = part * PART_LENGTH
    end = start + PART_LENGTH if part + 1 < parts else math.inf
    times, duration = [start], 0.0
    # Whatever is wrong with the file, the work on the last piece will say.
    with contextlib.suppress(av.FFmpegError, SourceError), VideoFile(path) as video:
        duration = video.duration or 0.0
        length, until = max(PIECE_LENGTH, duration / MOST_PIECES), min(end, duration)
        if video.seekable and until - start >= 1.5 * length and reading is not Reading.KEY:
            times.extend(_joints(video, start, until, length))
    return [
        Piece(path, part, a, b, b == end, max(min(b, duration) - a, LEAST_STEP))
        for a, b in itertools.pairwise([*times, end])
    ]


def _joints(video: VideoFile, start: float, end: float, length: float) -> Iterator[float]:
    """Key frames at which decoding can start, each after about `length` seconds of activity."""
    zero = video.start
    if next(iter(video), None) is None or abs(video.start - zero) > LEAST_STEP / 2:
        return  # times count from the first frame, and after a seek from what the file declares
    active, before = 0.0, start
    for time, idle in _key_frames(video.path, zero, start, end - length / 2):
        group, before = time - before, time
        active += group * (not idle)
        if not idle and active + min(group, length) / 2 >= length:
            video.seek(time + LEAST_STEP / 4)
            first = next(video.frames(KeyFrames), None)
            if first and first.is_key and abs(first.time - time) < LEAST_STEP / 4:
                active = 0.0
                yield time


def _key_frames(path: Path, zero: float, start: float, end: float) -> Iterator[tuple[float, bool]]:
    """The time of each between `start` and `end`, and whether the packets before it look idle."""
    with open_container(path) as container:
        stream, sizes = video_stream(container), list[int]()
        assert stream and stream.time_base
        if start:
            container.seek(round((zero + start) / stream.time_base), stream=stream)
        for packet in timed_packets(container, stream):
            if packet.stream_index != stream.index or packet.pts is None:
                continue
            if (time := float(packet.pts * stream.time_base) - zero) >= end:
                return
            if not packet.is_keyframe:
                sizes.append(packet.size)
                continue
            if time > start:
                yield time, sum(sizes) < len(sizes) * min(IDLE_PACKET, packet.size / KEY_RATIO)
            sizes = []
