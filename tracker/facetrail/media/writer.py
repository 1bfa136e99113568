"""Writes annotated video that keeps its source's timing and sound."""

import contextlib
import struct
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from types import TracebackType
from typing import Self, cast

import av
import cv2
import numpy as np

from facetrail.core.errors import OutputError
from facetrail.core.frame import DEEP, Frame, plane_pixels
from facetrail.core.results import FrameResult
from facetrail.media.drawing import Palette, colour_of, marks, paste
from facetrail.media.files import VideoFile
from facetrail.media.images import Video
from facetrail.media.outputs import check_suffix, replacing
from facetrail.media.sound import Sound
from facetrail_models.arrays import Floats, Image

FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}
TICK = Fraction(1, 90_000)  # s; MPEG's clock, in which all common frame rates are nearly exact
# At a low CRF this takes 40% less time than veryfast, for the same PSNR and 12% more bytes.
QUICK = {"preset": "superfast", "x264-params": "mbtree=1:rc-lookahead=10"}
RGB, BT601 = 0, 6  # FFmpeg's AVColorSpace; it converts RGB by BT.601, but leaves the tag


class VideoWriter:
    """H.264, upright and at the first frame's size. Use it in a `with` block.

    The file appears once the block ends without an error. With a `source`, its sound comes
    along, in step: all of it, or for an `excerpt` only that of the frames written.

    A `deep` one takes 10-bit planes and writes H.265, since few players take them in H.264.
    """

    def __init__(
        self,
        path: str | Path,
        source: Video | None = None,
        threads: int = 1,
        *,
        excerpt: bool = False,
        palette: Palette = colour_of,
        crf: int = 20,
        deep: bool = False,
        quick: bool = False,
    ) -> None:
        path = Path(path)
        check_suffix(path, FORMATS)
        kind = FORMATS[path.suffix.lower()]
        self._path, self._palette, self._deep = path, palette, deep
        with self._reporting(), contextlib.ExitStack() as stack:
            scratch = stack.enter_context(replacing(path))
            self._container = stack.enter_context(av.open(f"file:{scratch}", "w", kind))
            rate = Fraction(source.rate if source else 30).limit_denominator(1001)
            options = {"preset": "veryfast", "crf": str(crf)}
            if deep:
                options["x265-params"] = f"log-level=none:pools={threads}"
                self._stream = self._container.add_stream("libx265", rate, options)
                if kind != "matroska":
                    self._stream.codec_context.codec_tag = "hvc1"  # Apple's players take no other
            else:
                options |= QUICK if quick else {}
                self._stream = self._container.add_stream("libx264", rate, options)
            self._stream.time_base = self._stream.codec_context.time_base = TICK
            self._stream.thread_count, self._stream.thread_type = threads, "FRAME"
            self._sound = None
            if isinstance(source, VideoFile) and source.path.is_file():  # no pipe is read twice
                sound = Sound(source, self._container, excerpt)
                self._sound = stack.enter_context(contextlib.closing(sound))
            self._cleanup = stack.pop_all()
        self._zero: float | None = None
        """The frames' time at which the output starts."""
        self._time = 0.0
        self._step = float(1 / rate)

    def write(self, result: FrameResult) -> None:
        """Draw the faces on a copy of the frame and append it."""
        frame = result.frame
        planes = [plane.copy() for plane in (frame.luma, *frame.chroma)]
        to_yuv = np.linalg.inv(_square(frame.to_bgr))[:3]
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
        if self._zero is None:
            self._zero = self._sound.begin(frame.time) if self._sound else frame.time
            self._set_format(frame)
        self._time = frame.time - self._zero
        # As in recordings that were joined. Deep planes come in one range.
        if not self._deep and not np.array_equal(frame.to_bgr, self._to_bgr):
            planes = _recoded(planes, _square(frame.to_bgr), _square(self._to_bgr))
        picture = av.VideoFrame(self._stream.width, self._stream.height, self._format)
        for index, plane in enumerate(planes):
            target = plane_pixels(picture, index)
            target[...] = _fitted(plane, target.shape)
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
            if self._zero is None:
                raise OutputError(f"cannot write {self._path}: there was no frame")
            self._mux(None)
            if self._sound:
                self._sound.finish(self._time + self._step)

    def _set_format(self, frame: Frame) -> None:
        codec, planar = self._stream.codec_context, frame.planar
        codec.width, codec.height = (side + side % 2 for side in (frame.width, frame.height))
        codec.pix_fmt = self._format = DEEP if self._deep else "yuv420p"
        if self._deep:
            codec.options["x265-params"] += _mastering(planar)
        codec.color_range, self._to_bgr = planar.color_range, frame.to_bgr
        codec.colorspace = BT601 if planar.colorspace == RGB else planar.colorspace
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


def _fitted(plane: Image, shape: tuple[int, ...]) -> Image:
    """An odd side is repeated once. Scaling by a pixel would soften the whole picture."""
    rows, columns = shape[0] - plane.shape[0], shape[1] - plane.shape[1]
    if {rows, columns} <= {0, 1}:
        return np.pad(plane, ((0, rows), (0, columns)), "edge") if rows or columns else plane
    return cv2.resize(plane, shape[::-1])


def _mastering(picture: av.VideoFrame) -> str:
    """HDR10's description of the display and the content, as parameters of x265."""
    found = ""
    if display := picture.side_data.get("MASTERING_DISPLAY_METADATA"):
        # Ten fractions: x and y of red, green, blue and white; least and most cd/m². Two flags.
        *parts, has_primaries, has_luminance = struct.unpack_from("22i", cast(bytes, display))
        if has_primaries and has_luminance:
            values = np.divide(parts[::2], parts[1::2]) * ([50_000] * 8 + [10_000] * 2)
            form = ":master-display=G({2},{3})B({4},{5})R({0},{1})WP({6},{7})L({9},{8})"
            found += form.format(*map(round, values))
    if light := picture.side_data.get("CONTENT_LIGHT_LEVEL"):
        found += ":max-cll={},{}".format(*struct.unpack_from("2I", cast(bytes, light)))
    return found


def _square(to_bgr: Floats) -> Floats:
    return np.vstack([to_bgr, (0, 0, 0, 1)])


def _recoded(planes: list[Image], source: Floats, target: Floats) -> list[Image]:
    """Full-size planes of the same colours under another range or matrix."""
    yuv = cv2.merge([cv2.resize(plane, planes[0].shape[::-1]) for plane in planes])
    return list(cv2.split(cv2.transform(yuv, (np.linalg.inv(target) @ source)[:3])))
