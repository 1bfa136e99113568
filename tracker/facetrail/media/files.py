"""Reads a video file."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

import av
from av.container import InputContainer
from av.format import Flags

from facetrail.core.closing import Closing
from facetrail.core.errors import SourceError
from facetrail.core.frame import Frame
from facetrail.media.address import without_login
from facetrail.media.animations import open_animation
from facetrail.media.clock import FrameClock, has_flags, timed_packets
from facetrail.media.decoding import Decoder, Held, declared_length, video_stream
from facetrail.media.photos import is_animation
from facetrail.media.store_files import check_path
from facetrail.media.timecode import Timecode

END_SLACK = 0.5  # s; a whole video may end this much before its declared length
SAMPLE = 16 << 20  # bytes of a transport stream whose bit rate is held against its length
PLAUSIBLE = 1.25  # times; two estimates of a length that are closer than this agree
# In these formats, and in AVI, a seek does not tell where it landed.
_NO_INDEX = Flags.ts_discont | Flags.no_timestamps

MakeDecoder = Callable[[InputContainer, av.VideoStream, FrameClock], Decoder]


def open_container(path: Path) -> InputContainer:
    """Open a local file. The prefix keeps FFmpeg from reading a name as a network address."""
    check_path(path, SourceError)
    if path.is_dir():
        raise SourceError(f"{path} is a folder, not a video")
    if not path.exists():
        raise SourceError(f"{without_login(str(path))} does not exist")
    if path.is_file() and not path.stat().st_size:
        raise SourceError(f"{path} is empty")
    try:
        if is_animation(path):
            return open_animation(path)
        return av.open(f"file:{path}", metadata_errors="replace")
    except PermissionError as error:
        raise SourceError(f"{path} cannot be read: {error.strerror}") from error
    except av.FFmpegError as error:
        raise SourceError(f"{path} is not a video, or is cut off before its index") from error


class Damage(NamedTuple):
    frames: int = 0
    """That the decoder had to guess at."""
    cut_at: float | None = None
    """Seconds, if the video ends before it should."""

    @classmethod
    def of(cls, stretches: Iterable[Self]) -> Self:
        frames, cuts = zip(*stretches, strict=True)
        return cls(sum(frames), min((at for at in cuts if at is not None), default=None))

    def problem(self, path: Path) -> str | None:
        if self.cut_at is not None:
            return f"{path} is cut short: only its first {self.cut_at:.1f} s were read"
        if self.frames:
            return f"{path} is damaged: nobody was named from {self.frames} of its frames"
        return None


class VideoFile(Closing):
    """Iterate over it for its frames. Close it, or use it in a `with` block."""

    def __init__(self, path: str | Path, threads: int = 1) -> None:
        self.path = Path(path)
        self.damage = Damage()
        """In what the last iteration has read."""
        self._container = open_container(self.path)
        self._clock = FrameClock()
        self._skip_to = 0.0
        self._seeking = False
        stream, kind = video_stream(self._container), self._container.format.name
        # FFmpeg also offers text files and photos as video.
        photo = kind == "image2" or kind.endswith("_pipe")
        if stream is None or stream.codec_context is None or kind == "tty" or photo:
            self.close()
            raise SourceError(f"{path} is {'a photo, ' if photo else ''}not a video")
        self._stream, self.format = stream, kind
        stream.thread_count = threads
        stream.thread_type = "AUTO"
        self.rate = float(stream.average_rate or stream.guessed_rate or 25)
        """Frames a second, on average. Use each frame's own time for anything exact."""
        self.codec = stream.codec_context.codec.canonical_name
        self.timecode = Timecode.of_stream(stream)
        self._start = float((stream.start_time or 0) * (stream.time_base or 0))
        in_order = kind == "avi" or is_animation(self.path)
        self.seekable = not has_flags(self._container, _NO_INDEX) and not in_order
        """If not, `seek` has to decode from the start."""
        self.delay = max(0.0, self._start - (self._container.start_time or 0) / av.time_base)
        """Seconds for which a player plays sound before the first frame."""
        self._declared = declared_length(stream)
        self._may_jump = has_flags(self._container, Flags.ts_discont)

    @property
    def problem(self) -> str | None:
        """After the last frame: why some of the video could not be read, if so."""
        return self.damage.problem(self.path)

    @property
    def at_start(self) -> bool:
        return not self._skip_to and not self._clock.number

    @property
    def start(self) -> float:
        """The first frame's timestamp in the file, in seconds."""
        return self._start if self._clock.offset is None else -self._clock.offset

    @functools.cached_property
    def duration(self) -> float | None:
        """Seconds, or None if the file does not say."""
        if not (self._may_jump and self._declared and self.path.is_file()):
            return self._declared
        # Such a format declares its last timestamp minus its first, whatever lies between.
        size, length, sampled = self.path.stat().st_size, 0.0, False
        with VideoFile(self.path) as video, contextlib.suppress(av.FFmpegError):
            for packet in timed_packets(video._container, video._stream):
                if packet.stream_index == video._stream.index and packet.pts is not None:
                    end = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                    length = max(length, end - self._start)
                if not sampled and packet.pos and packet.pos > SAMPLE:
                    sampled = True
                    if 1 / PLAUSIBLE < length * size / packet.pos / self._declared < PLAUSIBLE:
                        return self._declared
        return length or self._declared

    def __iter__(self) -> Iterator[Frame]:
        return self.frames(Decoder)

    def frames(self, decoder: MakeDecoder) -> Iterator[Frame]:
        """Those that this kind of decoder gives."""
        last, end, self.damage = None, 0.0, Damage()
        try:
            for frame in decoder(self._container, self._stream, self._clock):
                end = frame.time
                if isinstance(frame, Held):
                    continue
                last = frame
                if self._seeking:
                    last.number = self._clock.number = round(last.time * self.rate) + 1
                    self._seeking = False
                if last.time >= self._skip_to:
                    if frame.damaged:
                        self.damage = Damage(self.damage.frames + 1)
                    yield last
            broken = False
        except av.FFmpegError:
            broken = True
        if last is None:
            if not self._skip_to:
                raise SourceError(f"{self.path} has no frame that can be decoded")
        elif broken or self._ends_early(end + max(last.duration, 1 / self.rate)):
            self.damage = Damage(self.damage.frames, end)

    def entered(self, start: float) -> Self:
        """At this time, or where it is if that is 0."""
        try:
            if start:
                self.seek(start)
        except av.FFmpegError as error:
            raise SourceError(f"{self.path} cannot be read from {start:.0f} s on") from error
        return self

    def seek(self, seconds: float) -> None:
        """Make the next iteration start at this time. Frame numbers are estimates from then on."""
        self._clock = FrameClock()
        self._skip_to = max(0.0, seconds - 0.5 / self.rate)
        if not self.seekable or seconds <= 0:
            fresh = VideoFile(self.path, self._stream.thread_count)
            self.close()
            self._container, self._stream = fresh._container, fresh._stream
        else:
            stamp = round((self._start + seconds) / (self._stream.time_base or 1))
            self._container.seek(stamp, stream=self._stream)
            self._clock.offset = -self._start
            self._seeking = True

    def close(self) -> None:
        self._container.close()

    def _ends_early(self, end: float) -> bool:
        if self._declared is None or self._clock.offset is None or self._may_jump:
            return False
        return end + self.start - self._start + END_SLACK < self._declared
