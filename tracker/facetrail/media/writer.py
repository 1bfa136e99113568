"""Writes annotated video that keeps its source's timing and sound."""

import contextlib
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from types import TracebackType
from typing import Self

import av
import cv2
import numpy as np

from facetrail.core.errors import OutputError
from facetrail.core.frame import Frame, plane_pixels
from facetrail.core.results import FrameResult
from facetrail.media.drawing import Palette, colour_of, marks, paste
from facetrail.media.files import VideoFile
from facetrail.media.outputs import check_suffix, replacing
from facetrail.media.sound import Sound
from facetrail_models.arrays import Image

FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}
TICK = Fraction(1, 90_000)  # s; MPEG's clock, in which all common frame rates are nearly exact


class VideoWriter:
    """H.264, upright and at the first frame's size. Use it in a `with` block.

    The file appears once the block ends without an error. With a `source`, its sound is copied:
    all of it, or for an `excerpt` only that of the frames written.
    """

    def __init__(
        self,
        path: str | Path,
        source: VideoFile | None = None,
        threads: int = 1,
        *,
        excerpt: bool = False,
        palette: Palette = colour_of,
    ) -> None:
        path = Path(path)
        check_suffix(path, FORMATS)
        kind = FORMATS[path.suffix.lower()]
        self._path, self._excerpt, self._palette = path, excerpt, palette
        with self._reporting(), contextlib.ExitStack() as stack:
            scratch = stack.enter_context(replacing(path))
            self._container = stack.enter_context(av.open(f"file:{scratch}", "w", kind))
            rate = Fraction(source.rate if source else 30).limit_denominator(1001)
            options = {"preset": "veryfast", "crf": "20"}
            self._stream = self._container.add_stream("libx264", rate, options)
            self._stream.time_base = self._stream.codec_context.time_base = TICK
            self._stream.thread_count = threads
            self._sound = stack.enter_context(Sound(source, self._container)) if source else None
            self._cleanup = stack.pop_all()
        self._first_time: float | None = None
        self._time = 0.0
        self._step = float(1 / rate)

    def write(self, result: FrameResult) -> None:
        """Draw the faces on a copy of the frame and append it."""
        frame = result.frame
        planes = [plane.copy() for plane in (frame.luma, *frame.chroma)]
        to_yuv = np.linalg.inv(np.vstack([frame.to_bgr, (0, 0, 0, 1)]))[:3]
        for x, y, pixels in marks(result, self._palette):
            if pixels.size:
                yuv = cv2.transform(pixels, to_yuv)
                half = cv2.resize(yuv, None, fx=0.5, fy=0.5)
                paste(planes[0], x, y, yuv[..., 0])
                paste(planes[1], x // 2, y // 2, half[..., 1])
                paste(planes[2], x // 2, y // 2, half[..., 2])
        self.write_planes(frame, planes)

    def write_planes(self, frame: Frame, planes: list[Image]) -> None:
        """Append Y, U and V planes in the place of this frame's own."""
        if self._first_time is None:
            self._first_time = frame.time
            self._embed(frame)
            if self._sound and self._excerpt:
                self._sound.skip(frame.time)
        self._time = frame.time - self._first_time
        picture = av.VideoFrame(self._stream.width, self._stream.height, "yuv420p")
        for index, plane in enumerate(planes):
            target = plane_pixels(picture, index)
            same = plane.shape == target.shape
            target[...] = plane if same else cv2.resize(plane, target.shape[::-1])
        picture.pts, picture.time_base = round(self._time / TICK), TICK
        self._step = frame.duration or self._step
        with self._reporting():
            self._mux(picture)
            if self._sound:
                self._sound.copy_until(self._time)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        if error:
            with contextlib.suppress(av.FFmpegError):
                self._cleanup.__exit__(kind, error, trace)
            return
        with self._reporting(), self._cleanup:
            if self._first_time is None:
                raise OutputError(f"cannot write {self._path}: there was no frame")
            self._mux(None)
            if self._sound and not self._excerpt:
                self._sound.finish()

    def _embed(self, frame: Frame) -> None:
        codec, planar = self._stream.codec_context, frame.planar
        codec.width, codec.height = (side + side % 2 for side in (frame.width, frame.height))
        codec.pix_fmt = "yuv420p"
        codec.color_range, codec.colorspace = planar.color_range, planar.colorspace
        codec.color_primaries, codec.color_trc = planar.color_primaries, planar.color_trc

    def _mux(self, picture: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(picture):
            packet.duration = round(self._step / TICK)
            self._container.mux(packet)

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            raise OutputError(f"cannot write {self._path}: {error.strerror}") from error
