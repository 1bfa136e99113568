"""Carries a file's sound over into a video that is being written."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any, Self

import av
from av.container import OutputContainer

from facetrail.media.files import VideoFile, open_container

COPIED = {"aac", "mp3", "ac3", "eac3"}  # every container that we write holds these as they are
AAC_RATE = 48_000


class Sound:
    """Copies every sound stream, shifted as the picture is, and converts to AAC where it must."""

    def __init__(self, source: VideoFile, output: OutputContainer) -> None:
        self._input = open_container(source.path)
        self._output = output
        self._start, self._seekable = source.start, source.seekable
        self._skipped = False
        self._streams: dict[int, av.AudioStream] = {}
        for stream in self._input.streams.audio:
            if stream.codec_context is None:  # such as a phone's spatial sound, beside its AAC
                continue
            if stream.codec.canonical_name in COPIED:
                self._streams[stream.index] = output.add_stream_from_template(stream)
            else:
                layout = "mono" if stream.channels == 1 else "stereo"
                self._streams[stream.index] = output.add_stream("aac", AAC_RATE, layout=layout)
        self._packets = self._read()
        self._time = -math.inf
        self._last_dts: dict[int, int] = {}

    def skip(self, seconds: float) -> None:
        """Leave out the sound before this time. Call it before any is copied."""
        self._start += seconds
        self._skipped = True
        if self._seekable and seconds:
            self._input.seek(round(self._start * av.time_base))

    def copy_until(self, time: float) -> None:
        """Keep pace with the picture, so that the container need not hold either in memory."""
        while self._time <= time and (packet := next(self._packets, None)):
            assert packet.dts is not None
            self._time = float(packet.dts * packet.time_base)
            if packet.dts > self._last_dts.get(packet.stream_index, -(2**63)):
                self._last_dts[packet.stream_index] = packet.dts
                self._output.mux(packet)

    def finish(self) -> None:
        self.copy_until(math.inf)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._input.close()

    def _read(self) -> Iterator["av.Packet[Any]"]:
        if not self._streams:
            return
        sources = [stream for stream in self._input.streams.audio if stream.index in self._streams]
        # A file that is cut short or damaged gives the sound that it has.
        with contextlib.suppress(av.InvalidDataError):
            for packet in self._input.demux(*sources):
                if packet.pts is None or packet.dts is None:
                    continue
                target = self._streams[packet.stream.index]
                shift = round(self._start / packet.time_base)
                packet.pts, packet.dts = packet.pts - shift, packet.dts - shift
                if self._skipped and packet.pts < 0:
                    continue
                if packet.stream.codec.canonical_name in COPIED:
                    packet.stream = target
                    yield packet
                else:
                    with contextlib.suppress(av.InvalidDataError):
                        for samples in packet.decode():
                            assert isinstance(samples, av.AudioFrame)
                            yield from target.encode(samples)
        for source in sources:
            if source.codec.canonical_name not in COPIED:
                yield from self._streams[source.index].encode(None)
