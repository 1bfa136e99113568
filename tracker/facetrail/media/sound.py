"""Carries a file's sound over into a video that is being written, on the picture's clock."""

import contextlib
import itertools
import logging
import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, cast

import av
import numpy as np
from av.container import InputContainer, OutputContainer

from facetrail.media.clock import timed_packets
from facetrail.media.decoding import video_stream
from facetrail.media.files import VideoFile, open_container
from facetrail_models.arrays import Floats

log = logging.getLogger(__name__)

COPIED = {"aac", "mp3", "ac3", "eac3"}  # every container that we write holds these as they are
FIXED_FORMAT = ("mov", "matroska")  # containers in which a stream cannot change its format
PRIMING = 3  # packets that an AAC encoder puts before the sound, for players to skip
RATE = 48_000  # Hz
PCM = {f"pcm_{kind}{end}" for kind in ("s16", "s24", "s32", "f32") for end in ("le", "be")}
SAMPLES = "dbl"  # doubles, channel after channel, in which any PCM passes unchanged
IN_STEP = 0.04  # s; viewers notice no smaller offset, and timestamps are seldom more exact
INTERLEAVING = 2.0  # s by which one stream may lie ahead of another in a file
LONGEST_SILENCE = 600  # s; a longer gap stays a gap


class Sound:
    """Copies each sound stream, or where a copy would be wrong converts it to AAC or to `pcm`."""

    def __init__(
        self, source: VideoFile, output: OutputContainer, excerpt: bool, *, pcm: bool = False
    ) -> None:
        self._source, self._excerpt = source, excerpt
        self._input = open_container(source.path)
        self._is_mxf = output.format.name == "mxf"
        """It holds only PCM, which starts with the picture."""
        may_copy = not excerpt and not self._is_mxf and source.format.startswith(FIXED_FORMAT)
        self._tracks = {
            stream.index: _Copy(stream, output)
            if may_copy and _is_whole(stream)
            else _Conversion(stream, output, pcm)
            for stream in self._input.streams.audio
            if stream.codec_context  # not a phone's spatial sound, beside its AAC
        }
        self._zero = 0.0
        """The timestamp at which the output starts."""
        self._packets = self._read(self._input)
        self._next: av.Packet[Any] | None = None

    def begin(self, first_frame: float) -> float:
        """Take the first frame's time, and return the one, no later, at which the output starts."""
        start = self._source.start
        self._zero = start + first_frame
        if not self._excerpt:
            with open_container(self._source.path) as container:
                opening = itertools.islice(self._read(container), 1000)
                earliest = min((_time(p) for p in opening if not p.is_discard), default=math.inf)
            if earliest < self._zero - IN_STEP and not self._is_mxf:
                self._zero = earliest
        elif self._source.seekable and first_frame > INTERLEAVING:
            self._input.seek(round((self._zero - INTERLEAVING) * av.time_base))
        self._next = next(self._packets, None)
        return self._zero - start

    def copy_until(self, time: float, end: float = math.inf) -> None:
        """Keep pace with the picture, so that the container need not hold either in memory."""
        while self._next is not None and _time(self._next) - self._zero < time:
            self._tracks[self._next.stream_index].add(self._next, self._zero, end)
            self._next = next(self._packets, None)

    def finish(self, picture_end: float) -> None:
        end = picture_end if self._excerpt else math.inf
        self.copy_until(end + INTERLEAVING, end)
        for track in self._tracks.values():
            track.finish(self._zero, end)
        if any(track.damaged for track in self._tracks.values()):
            log.warning("Some sound of %s cannot be decoded, and is left out.", self._source.path)

    def close(self) -> None:
        self._input.close()

    def _read(self, container: InputContainer) -> Iterator["av.Packet[Any]"]:
        picture = video_stream(container)
        # A file that is cut short or damaged gives the sound that it has.
        with contextlib.suppress(av.FFmpegError):
            for packet in timed_packets(container, picture) if picture and self._tracks else ():
                if packet.stream_index in self._tracks and packet.pts is not None:
                    yield packet


def _time(packet: "av.Packet[Any]") -> float:
    return float((packet.pts or 0) * packet.time_base)


def _is_whole(stream: av.AudioStream) -> bool:
    """An edit list hides sound from players, but a copy would still hold it."""
    return stream.codec.canonical_name in COPIED and not _is_cut(stream)


def _is_cut(stream: av.AudioStream) -> bool:
    if not stream.container.format.name.startswith("mov"):
        return False
    entries = stream.index_entries
    played = sum(not entry.is_discard for entry in entries)
    return max(stream.frames, len(entries)) - played > PRIMING


def _pcm_for(stream: av.AudioStream, output: OutputContainer) -> tuple[str, int]:
    """The codec and the rate: the stream's own, where the container has them."""
    codec = stream.codec.canonical_name
    if output.format.name == "mxf":
        return "pcm_s16le" if codec.startswith("pcm_s16") else "pcm_s24le", RATE
    return codec if codec in PCM else "pcm_s24le", stream.rate


class _Copy:
    damaged = False

    def __init__(self, source: av.AudioStream, output: OutputContainer) -> None:
        self._output, self._stream = output, output.add_stream_from_template(source)
        self._last = -math.inf

    def add(self, packet: "av.Packet[Any]", zero: float, end: float) -> None:
        stamp = packet.pts = packet.dts = (packet.pts or 0) - round(zero / packet.time_base)
        if stamp > self._last:
            self._last, packet.stream = stamp, self._stream
            self._output.mux(packet)

    def finish(self, zero: float, end: float) -> None:
        pass


class _Conversion:
    """Lays samples end to end, and cuts or adds silence where they would fall out of step."""

    def __init__(self, source: av.AudioStream, output: OutputContainer, pcm: bool) -> None:
        self.damaged = False
        self._source, self._output = source, output
        codec, self._rate = _pcm_for(source, output) if pcm else ("aac", RATE)
        self._layout = (
            source.layout
            if pcm
            else av.AudioLayout({1: "mono", 6: "5.1"}.get(source.channels, "stereo"))
        )
        self._stream = cast(
            av.AudioStream, output.add_stream(codec, self._rate, layout=self._layout)
        )
        self._format: tuple[object, ...] = ()
        self._resampler = av.AudioResampler()
        self._written = 0
        self._cut = math.inf
        """The timestamp at which an edit list ends the sound."""
        if _is_cut(source) and source.duration and source.time_base:
            self._cut = float(((source.start_time or 0) + source.duration) * source.time_base)

    def add(self, packet: "av.Packet[Any] | None", zero: float, end: float) -> None:
        try:
            chunks = self._source.decode(packet)
        except av.FFmpegError:
            self.damaged = True
            return
        # A packet with no place of its own in the file has a timestamp that FFmpeg made up, from
        # a sample rate that may have changed since.
        stamped = not self._written or (packet is not None and packet.pos is not None)
        for chunk in chunks:
            if (form := (chunk.format.name, chunk.layout.name, chunk.rate)) != self._format:
                self._format, self._resampler = (
                    form,
                    av.AudioResampler(SAMPLES, self._layout, self._rate),
                )
            pts = chunk.pts if stamped else None
            time = None if pts is None else float(pts * (self._source.time_base or 0))
            chunk.pts = None
            for converted in self._resampler.resample(chunk):
                at = self._written if time is None else round((time - zero) * self._rate)
                samples = converted.to_ndarray().reshape(converted.samples, -1)
                self._place(samples, at, min(end, self._cut - zero) * self._rate)
                time = None

    def finish(self, zero: float, end: float) -> None:
        self.add(None, zero, end)
        self._output.mux(self._stream.encode(None))

    def _place(self, samples: Floats, at: int, end: float) -> None:
        if self._written and abs(at - self._written) <= IN_STEP * self._rate:
            at = self._written
        if at >= end:
            return
        if at - self._written > LONGEST_SILENCE * self._rate:
            self._written = at
        while self._written < at:
            self._encode(np.zeros((min(at - self._written, self._rate), samples.shape[1])))
        samples = samples[self._written - at : round(min(len(samples), end - at))]
        if samples.size:
            self._encode(samples)

    def _encode(self, samples: Floats) -> None:
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), SAMPLES, self._layout)
        frame.rate, frame.pts, frame.time_base = self._rate, self._written, Fraction(1, self._rate)
        self._written += frame.samples
        self._output.mux(self._stream.encode(frame))
