"""Keeps a live source's latest packets, and copies stretches of them into MP4 without encoding."""

import contextlib
import io
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import av

from facetrail.media.parameter_sets import START_CODE, SYNTAX, ParameterSets

MAX_BYTES = 24_000_000  # of one clip; twice this is held
CODECS = ("h264", "hevc", "av1", "vp9", "mpeg4", "mjpeg")  # that MP4 takes
_TICKS = 90_000  # a second
_LEAST = 90  # ticks between two frames


class Excerpt(NamedTuple):
    started: float
    ended: float
    mp4: bytes


@dataclass(frozen=True, eq=False)
class _Format:
    """Packets of one format can follow each other in a clip, also across a reconnect."""

    parameters: tuple[object, ...]
    holder: av.container.OutputContainer | None
    """It keeps a copy of the stream's description for after the connection has closed."""


class _Packet(NamedTuple):
    arrived: float
    format: _Format
    key: bool
    time: float | None
    """When it is shown, in the camera's seconds, which run on across a reconnect."""
    content: bytes
    sets: tuple[bytes, ...]
    """The parameter sets in force, if the stream is H.264 or H.265 in Annex B."""
    own_sets: tuple[bytes, ...]
    """Those in `content`."""


class PacketBuffer:
    """One thread adds, and any other cuts. Times are of arrival, on the monotonic clock."""

    def __init__(self) -> None:
        self.size = 0
        """Bytes held."""
        self.refused: str | None = None
        """The source's codec, if MP4 cannot hold it."""
        self._groups: deque[list[_Packet]] = deque()
        """Each begins with a key frame."""
        self._format: _Format | None = None
        self._stream: av.VideoStream | None = None
        self._sets: tuple[av.VideoStream, ParameterSets | None] | None = None
        self._offset: float | None = None
        self._latest = 0.0, 0.0
        """The greatest time so far, and when its packet arrived."""
        self._lock = threading.Lock()

    def add(self, packet: "av.Packet[Any]", stream: av.VideoStream) -> None:
        """Call it after decoding the packet, from when on the picture's size is known."""
        sets, own_sets = self._read_sets(packet, stream)
        if stream is not self._stream:
            if not (packet.is_keyframe and stream.width):
                return
            decoder, self._stream, self._offset = stream.codec_context, stream, None
            parameters = decoder.name, decoder.width, decoder.height, decoder.extradata
            if self._format is None or self._format.parameters != parameters:
                self._format = _Format(parameters, self._hold(stream))
        if self._format and self._format.holder:
            now, shown = time.monotonic(), None
            if packet.pts is not None:
                stamp = float(packet.pts * (stream.time_base or 0))
                if self._offset is None:
                    self._offset = self._latest[0] + now - self._latest[1] - stamp
                shown = stamp + self._offset
                self._latest = max(self._latest, (shown, now))
            kept = _Packet(
                now, self._format, packet.is_keyframe, shown, bytes(packet), sets, own_sets
            )
            with self._lock:
                if kept.key:
                    self._groups.append([])
                if self._groups:
                    self._groups[-1].append(kept)
                    self.size += len(kept.content)
                while self.size > 2 * MAX_BYTES:
                    self._drop_oldest()

    def keep_from(self, start: float) -> None:
        """Drop what no clip that starts then or later needs."""
        with self._lock:
            while len(self._groups) > 1 and self._groups[1][0].arrived <= start:
                self._drop_oldest()

    def cut(self, start: float, moment: float, end: float) -> Excerpt | None:
        """From the key frame before `start`, as far as the format of `moment` reaches."""
        with self._lock:
            groups = [list(group) for group in self._groups]
        begun = [group for group in groups if group[0].arrived <= moment] or groups[:1]
        if not begun:
            return None
        groups = [group for group in groups if group[0].format is begun[-1][0].format]
        first = max((n for n, group in enumerate(groups) if group[0].arrived <= start), default=0)
        packets, size = list[_Packet](), 0
        for packet in (packet for group in groups[first:] for packet in group):
            if packet.arrived > end or (size := size + len(packet.content)) > MAX_BYTES:
                break
            packets.append(packet)
        return Excerpt(packets[0].arrived, packets[-1].arrived, _mp4(packets)) if packets else None

    def _read_sets(
        self, packet: "av.Packet[Any]", stream: av.VideoStream
    ) -> tuple[tuple[bytes, ...], tuple[bytes, ...]]:
        """Every packet counts: a camera may send its sets once, before any that is kept."""
        if self._sets is None or self._sets[0] is not stream:
            codec, extradata = _codec(stream), stream.codec_context.extradata or b""
            self._sets = stream, ParameterSets(codec, extradata) if codec in SYNTAX else None
        if (sets := self._sets[1]) is None:
            return (), ()
        own = sets.read(bytes(packet))
        return sets.current if sets.annex_b else (), own

    def _drop_oldest(self) -> None:
        self.size -= sum(len(packet.content) for packet in self._groups.popleft())

    def _hold(self, stream: av.VideoStream) -> av.container.OutputContainer | None:
        decoder = stream.codec_context
        self.refused = None if _codec(stream) in CODECS else decoder.name
        if self.refused:
            return None
        holder = av.open(io.BytesIO(), "w", "mp4")
        copy = holder.add_stream_from_template(stream, opaque=True)
        # The stream was opened without probing, so only its decoder knows these.
        copy.width, copy.height = decoder.width, decoder.height
        return holder


def _codec(stream: av.VideoStream) -> str:
    return stream.codec_context.codec.canonical_name


@contextlib.contextmanager
def _description(key: _Packet) -> Iterator[av.VideoStream]:
    """Of a stream that begins with this key frame. A camera's own may be stale, or lack a set."""
    assert key.format.holder
    announced = key.format.holder.streams.video[0]
    if not key.sets:
        yield announced
        return
    codec, sets = _codec(announced), b"".join(START_CODE + unit for unit in key.sets)
    alone = io.BytesIO(sets + ParameterSets(codec, b"").picture_of(key.content))
    with av.open(alone, "r", codec) as container:
        yield container.streams.video[0]


def _mp4(packets: list[_Packet]) -> bytes:
    output, shown = io.BytesIO(), _ticks(packets)
    # Frames are decoded in the order in which they came, and each no later than it is shown.
    lead = max(due - tick for due, tick in zip(sorted(shown), shown, strict=True))
    with _description(packets[0]) as template, av.open(output, "w", "mp4") as file:
        stream = file.add_stream_from_template(template, opaque=True)
        stream.width, stream.height = template.width, template.height
        stream.time_base = Fraction(1, _TICKS)
        if _codec(template) == "hevc":
            # Safari plays only hvc1. But that has no sets besides the header's: FFmpeg drops them.
            header = template.codec_context.extradata or b""
            changes = any(unit not in header for kept in packets for unit in kept.own_sets)
            stream.codec_tag = "hev1" if changes else "hvc1"
        for kept, tick, due in zip(packets, shown, sorted(shown), strict=True):
            packet: av.Packet[Any] = av.Packet(kept.content)
            packet.stream, packet.is_keyframe = stream, kept.key
            packet.time_base = Fraction(1, _TICKS)
            packet.pts, packet.dts = tick, due - lead
            file.mux(packet)
    return output.getvalue()


def _ticks(packets: list[_Packet]) -> list[int]:
    """When to show each: by the camera's clock if that keeps pace with ours, and else by ours."""
    arrived = [packet.arrived for packet in packets]
    times, lag = [], next((p.time - p.arrived for p in packets if p.time is not None), 0.0)
    for packet in packets:  # RTSP has no time for a connection's first
        times.append(packet.arrived + lag if packet.time is None else packet.time)
        lag = times[-1] - packet.arrived
    length, stamped = arrived[-1] - arrived[0], max(times) - min(times)
    pace = length / stamped if stamped and abs(stamped - length) > 1 + length / 4 else 1.0
    ticks, last, start = [0] * len(times), -_LEAST, min(times)
    for place in sorted(range(len(times)), key=times.__getitem__):
        last = ticks[place] = max(round((times[place] - start) * pace * _TICKS), last + _LEAST)
    return ticks
