"""Turns a container's packets into numbered frames on a clock that never runs backwards."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import cast

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition

from facetrail.core.errors import SourceError
from facetrail.core.frame import Frame

MAX_PIXELS = 8192 * 4352  # 8K, the largest picture that H.264 and H.265 define
MAX_JUMP = 10.0  # s; like FFmpeg, take a longer step in a broadcast format for a clock change
REORDERING = 0.5  # s; a shorter step back is frames stamped out of order, not a clock change
BURST = 16  # frames
SMALL_PICTURE = 600_000  # px; a burst of larger frames would push itself out of the cache


class Timeline:
    """Numbers frames and gives each a later time than the last, starting from 0."""

    def __init__(self) -> None:
        self.number = 0
        self.time = 0.0
        self.step = 1 / 25
        """Seconds that a frame without a usable timestamp is taken to last."""
        self.offset: float | None = None
        """Added to timestamps. None until the first one is seen."""

    def advance(self, stamp: float | None, may_jump: bool) -> float:
        expected = self.time + self.step if self.number else 0.0
        time = expected
        if stamp is not None:
            step = None if self.offset is None else stamp + self.offset - self.time
            if step is None or step < -REORDERING or (may_jump and step > MAX_JUMP):
                self.offset = expected - stamp
            else:
                time = self.time + max(step, 0.001)
        self.number += 1
        self.time = time
        return time


def video_stream(container: InputContainer) -> av.VideoStream | None:
    """The moving picture, never cover art."""
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    best = container.streams.best("video")
    return next((s for s in streams if s is best), streams[0] if streams else None)


def has_flags(container: InputContainer, flags: Flags) -> bool:
    """Whether the container's format has any of these."""
    return bool(container.format.flags & cast(int, flags.value))


def decode_frames(
    container: InputContainer, stream: av.VideoStream, timeline: Timeline
) -> Iterator[Frame]:
    """Decode past broken packets; frames from there to the next key frame are `damaged`.

    Errors of the container itself, such as a lost connection, are the caller's.
    """
    _check_size(stream.width, stream.height)
    if stream.guessed_rate and 1 <= stream.guessed_rate <= 240:
        timeline.step = float(1 / stream.guessed_rate)
    may_jump = has_flags(container, Flags.ts_discont)
    # AVI stores no display times: what FFmpeg calls pts there is in the order of decoding.
    by_dts = container.format.name == "avi"
    tick = float(stream.time_base or 0)
    aspect = float(stream.sample_aspect_ratio or 1)
    damaged = False
    for packet in container.demux(stream):
        try:
            pictures = packet.decode()
        except av.InvalidDataError:
            damaged = True
            continue
        for picture in pictures:
            assert isinstance(picture, av.VideoFrame)
            _check_size(round(picture.width * aspect), picture.height)
            stamp = picture.dts if by_dts else picture.pts
            time = timeline.advance(None if stamp is None else stamp * tick, may_jump)
            damaged = picture.is_corrupt or (damaged and not picture.key_frame)
            yield Frame(picture, timeline.number, time, aspect, damaged=damaged)


def in_bursts(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Decode several frames, then hand them over, where nobody waits for each one.

    The decoder and the pipeline then evict each other from the processor's caches less often.
    """
    burst: deque[Frame] = deque()
    length = 1  # the first result comes at once
    for frame in frames:
        burst.append(frame)
        if len(burst) >= length:
            pixels = frame.width * frame.height
            length = BURST if pixels <= SMALL_PICTURE else 1
            while burst:
                yield burst.popleft()
    yield from burst


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise SourceError(f"the picture is {width}×{height}; the limit is 8192×4352 pixels")
