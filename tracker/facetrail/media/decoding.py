"""Finds a container's moving picture, and decodes it into numbered frames."""

import contextlib
import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, NamedTuple

import av
from av.container import InputContainer
from av.stream import Disposition

from facetrail.core.errors import SourceError
from facetrail.core.frame import Frame, is_whole, plane_pixels
from facetrail.core.interlacing import Combs, Fields
from facetrail.media.clock import FrameClock, timed_packets
from facetrail.media.packet_buffer import PacketBuffer

MAX_PIXELS = 8192 * 4352  # 8K, the largest picture that H.264 and H.265 define
STILLS = 1 / 3  # a track with a smaller share of another's frames holds stills or thumbnails
BURST = 16  # frames
AHEAD = 6  # frames that are decoded while as many are worked on
SMALL_PICTURE = 600_000  # px; a burst of larger frames would push itself out of the cache

_PLANAR = {f"yuv{j}{chroma}p" for j in ("", "j") for chroma in (411, 420, 422, 444)}

if TYPE_CHECKING:
    Packet = av.Packet[Any]
else:  # it is generic only in the stubs
    Packet = av.Packet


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


class Held(NamedTuple):
    """In place of a frame: its packet has come, and is not decoded, or not yet."""

    time: float


class Decoder:
    """Iterate over it. It decodes past broken packets, and up to the next key frame the frames
    are then `damaged`. Errors of the container itself, such as a lost connection, are the caller's.
    """

    def __init__(
        self,
        container: InputContainer,
        stream: av.VideoStream,
        clock: FrameClock,
        packets_to: PacketBuffer | None = None,
    ) -> None:
        _check_size(stream.width, stream.height)
        if stream.guessed_rate and 1 <= stream.guessed_rate <= 240:
            clock.step = float(1 / stream.guessed_rate)
        self.packets = 0
        """Of the picture, so far."""
        self.late = False
        """The frame that was given last had to wait, and `decoded_at` is when its packet came."""
        self._container, self._stream, self._clock = container, stream, clock
        self._packets_to = packets_to
        # AVI stores no display times: what FFmpeg calls pts there is in the order of decoding.
        self._by_dts = container.format.name == "avi"
        self._tick = float(stream.time_base or 0)
        self._aspect = float(stream.sample_aspect_ratio or 1)
        self._damaged = False
        self._broken: Packet | None = None
        self._combs = Combs()
        self._last: tuple[int, av.VideoFrame] | None = None
        """The number and the picture of the last interlaced frame."""

    def __iter__(self) -> Iterator[Frame | Held]:
        for packet in timed_packets(self._container, self._stream):
            if packet.stream_index == self._stream.index:
                self.packets += 1
                frames = self._feed(packet)
                if self._packets_to and packet is not self._broken:
                    self._packets_to.add(packet, self._stream)
                yield from frames
        yield from self._feed(None)

    def _feed(self, packet: Packet | None) -> Iterable[Frame | Held]:
        """None ends the stream."""
        return map(self._frame, self._decode(packet))

    def _decode(self, packet: Packet | None) -> list[av.VideoFrame]:
        try:
            return self._stream.decode(packet)
        except (av.InvalidDataError, av.ArgumentError):  # the second is a raw frame cut short
            self._damaged, self._broken = True, packet
            return []

    def _decode_alone(self, key: Packet) -> tuple[av.VideoFrame | None, bool]:
        """A key frame's picture, if it is whole, and whether the decoder can go on from it."""
        decoder = self._stream.codec_context
        decoder.flush_buffers()
        pictures = self._decode(key)
        if not (goes_on := bool(pictures)):  # it keeps pictures back, to put them in order
            pictures = self._decode(None)
            decoder.flush_buffers()
        return pictures[0] if len(pictures) == 1 and is_whole(pictures[0]) else None, goes_on

    def _frame(self, picture: av.VideoFrame) -> Frame:
        _check_size(round(picture.width * self._aspect), picture.height)
        picture.time_base = self._stream.time_base
        stamp = picture.dts if self._by_dts else picture.pts
        time = self._clock.advance(None if stamp is None else stamp * self._tick)
        self._damaged = picture.is_corrupt or (self._damaged and not picture.key_frame)
        number, fields = self._clock.number, self._fields(picture, time)
        return Frame(picture, number, time, self._aspect, damaged=self._damaged, fields=fields)

    def _fields(self, picture: av.VideoFrame, time: float) -> Fields | None:
        tagged, combs = picture.interlaced_frame, self._combs
        if not tagged and combs.is_due(time) and picture.format.name in _PLANAR:
            combs.look(plane_pixels(picture, 0), time)
        if not (order := "auto" if tagged else combs.order_at(time)):
            return None
        last, self._last = self._last, (self._clock.number, picture)
        return Fields(order, last[1] if last and last[0] + 1 == self._clock.number else None)

    def _time_of(self, packet: Packet) -> float:
        """About that of the frame which decoding it would give."""
        stamp, offset = packet.pts if packet.dts is None else packet.dts, self._clock.offset
        return self._clock.time if stamp is None or offset is None else stamp * self._tick + offset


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
            while burst:
                yield burst.popleft()
            length = BURST if pixels <= SMALL_PICTURE else 1
    yield from burst


def read_ahead(
    frames: Iterable[Frame], wanted: Callable[[], bool] = lambda: True, *, overlap: bool
) -> Generator[Frame, None, None]:
    """While frames are `wanted`, decode a few ahead: with `overlap`, on a thread of its own.

    That is asked only while the decoder rests, and at the same frames with or without a thread.
    FFmpeg's own threads would hide damage differently from run to run. Close it before the video.
    """
    frames, ready = iter(frames), list[Frame]()

    def take(count: int) -> list[Frame]:
        return list(itertools.islice(frames, count))

    with ThreadPoolExecutor(1, "decoder") as thread:
        while True:
            if wanted() and ready:
                coming = thread.submit(take, AHEAD) if overlap else None
                yield from ready
                ready = coming.result() if coming else take(AHEAD)
            elif ready:
                yield from ready
                ready = []
            elif not (ready := take(1)):
                return


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise SourceError(f"the picture is {width}×{height}; the limit is 8192×4352 pixels")
