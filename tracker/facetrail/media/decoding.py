"""Finds a container's moving picture, and decodes it into numbered frames."""

import contextlib
import itertools
from collections import deque
from collections.abc import Iterable, Iterator

import av
from av.container import InputContainer
from av.stream import Disposition

from facetrail.core.errors import SourceError
from facetrail.core.frame import Frame
from facetrail.media.clips import PacketBuffer
from facetrail.media.clock import FrameClock, timed_packets

MAX_PIXELS = 8192 * 4352  # 8K, the largest picture that H.264 and H.265 define
STILLS = 1 / 3  # a track with a smaller share of another's frames holds stills or thumbnails
BURST = 16  # frames
SMALL_PICTURE = 600_000  # px; a burst of larger frames would push itself out of the cache


def video_stream(container: InputContainer) -> av.VideoStream | None:
    """The moving picture: never cover art, nor a phone's second track of large stills."""
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if len(streams) > 1:
        counts = [
            s.frames or (declared_length(s) or 1) * float(s.average_rate or s.guessed_rate or 0)
            for s in streams
        ]
        streams = [s for s, n in zip(streams, counts, strict=True) if n >= STILLS * max(counts)]
    best = container.streams.best("video")
    return next((s for s in streams if s is best), streams[0] if streams else None)


def declared_length(stream: av.VideoStream) -> float | None:
    """Seconds, as the file's header has them."""
    container, tick = stream.container, stream.time_base or 0
    assert isinstance(container, InputContainer)
    if container.format.name == "avi":  # FFmpeg shortens its duration to fit the file
        return float(stream.frames * tick) or None
    if stream.duration and tick:
        return float(stream.duration * tick)
    # Matroska gives a stream's own end in a tag; the container's may be that of the sound.
    with contextlib.suppress(KeyError, ValueError):
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
        return hours * 3600 + minutes * 60 + seconds - float((stream.start_time or 0) * tick)
    return container.duration / av.time_base if container.duration else None


def decode_frames(
    container: InputContainer,
    stream: av.VideoStream,
    clock: FrameClock,
    packets_to: PacketBuffer | None = None,
) -> Iterator[Frame]:
    """Decode past broken packets; frames from there to the next key frame are `damaged`.

    Errors of the container itself, such as a lost connection, are the caller's.
    """
    _check_size(stream.width, stream.height)
    if stream.guessed_rate and 1 <= stream.guessed_rate <= 240:
        clock.step = float(1 / stream.guessed_rate)
    # AVI stores no display times: what FFmpeg calls pts there is in the order of decoding.
    by_dts = container.format.name == "avi"
    tick = float(stream.time_base or 0)
    aspect = float(stream.sample_aspect_ratio or 1)
    damaged = False
    packets = (p for p in timed_packets(container, stream) if p.stream_index == stream.index)
    for packet in itertools.chain(packets, [None]):
        try:
            pictures = stream.decode(packet)
        except (av.InvalidDataError, av.ArgumentError):  # the second is a raw frame cut short
            damaged = True
            continue
        if packets_to and packet:
            packets_to.add(packet, stream)
        for picture in pictures:
            _check_size(round(picture.width * aspect), picture.height)
            picture.time_base = stream.time_base
            stamp = picture.dts if by_dts else picture.pts
            time = clock.advance(None if stamp is None else stamp * tick)
            damaged = picture.is_corrupt or (damaged and not picture.key_frame)
            yield Frame(picture, clock.number, time, aspect, damaged=damaged)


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
