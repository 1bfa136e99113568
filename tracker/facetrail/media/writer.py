"""Writes annotated video that keeps its source's timing and sound."""

import contextlib
import logging
import struct
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from types import TracebackType
from typing import Self, cast

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange

from facetrail.core.errors import OutputError, SourceError
from facetrail.core.frame import DEEP, Frame, plane_pixels
from facetrail.core.results import FrameResult
from facetrail.media.drawing import Palette, colour_of, marks, paste
from facetrail.media.files import VideoFile
from facetrail.media.images import Video
from facetrail.media.masters import CONTAINERS, Master
from facetrail.media.outputs import check_suffix, replacing
from facetrail.media.sound import Sound
from facetrail.media.timecode import STANDARD_RATES
from facetrail_models.arrays import Floats, Image

log = logging.getLogger(__name__)

FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".mxf": "mxf"}
TICK = Fraction(1, 120_000)  # s; a frame at any standard rate lasts a whole number of these
ROUNDING = 0.001  # s by which Matroska's timestamps may miss a frame's time
# At a low CRF this takes 40% less time than veryfast, for the same PSNR and 12% more bytes.
QUICK = {"preset": "superfast", "x264-params": "mbtree=1:rc-lookahead=10"}
RGB, BT601 = 0, 6  # FFmpeg's AVColorSpace; it converts RGB by BT.601, but leaves the tag


class VideoWriter:
    """H.264, upright and at the first frame's size. Use it in a `with` block.

    The file appears once the block ends without an error. With a `source`, its sound comes
    along, in step, unless it is `silent`: all of it and the timecode, or for an `excerpt` only the
    sound of the frames written.

    A ProRes or DNx source gives the same with PCM sound, if the path's container can hold that. It
    stays interlaced, unless it is to be `progressive`. Another source of more than 8 bits gives 10
    if `deep`: in H.265, since few players take them in H.264.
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
        progressive: bool = False,
        silent: bool = False,
    ) -> None:
        path = Path(path)
        check_target(path, source)
        kind = FORMATS[path.suffix.lower()]
        # No pipe is read twice.
        file = source if isinstance(source, VideoFile) and source.path.is_file() else None
        master = Master.of(file) if file and not excerpt else None
        if master and path.suffix.lower() not in CONTAINERS:
            log.warning("%s cannot hold %s. For a master, end its name in .mov.", path, master.name)
            master = None
        self._master = master = master.progressive() if master and progressive else master
        self._path, self._palette = path, palette
        self._deep = bool(deep and file and not master and _is_deep(file))
        self._format = master.planes if master else DEEP if self._deep else "yuv420p"
        self.bits = av.VideoFormat(self._format).components[0].bits
        """Of each sample in `planes`."""
        rate = Fraction(source.rate if source else 30).limit_denominator(1001)
        timecode = file.timecode if file and not excerpt else None
        self._rate = rate = timecode.rate if timecode and (master or timecode.stated) else rate
        self._tick = 1 / rate if kind == "mxf" else TICK
        with self._reporting(), contextlib.ExitStack() as stack:
            scratch = stack.enter_context(replacing(path))
            self._container = stack.enter_context(av.open(f"file:{scratch}", "w", kind))
            options = {"preset": "veryfast", "crf": str(crf)}
            if master:
                self._stream = cast(
                    av.VideoStream, self._container.add_stream(master.encoder, rate)
                )
            elif self._deep:
                options["x265-params"] = f"log-level=none:pools={threads}"
                self._stream = self._container.add_stream("libx265", rate, options)
                if kind != "matroska":
                    self._stream.codec_context.codec_tag = "hvc1"  # Apple's players take no other
            else:
                options |= QUICK if quick else {}
                self._stream = self._container.add_stream("libx264", rate, options)
            self._stream.time_base = self._stream.codec_context.time_base = self._tick
            self._stream.thread_count, self._stream.thread_type = threads, "FRAME"
            if timecode and timecode.stated:
                self._container.metadata["timecode"] = timecode.label(timecode.start)
            self._sound = None
            if file and not silent:
                sound = Sound(file, self._container, excerpt, pcm=bool(master))
                self._sound = stack.enter_context(contextlib.closing(sound))
            self._cleanup = stack.pop_all()
        self._zero: float | None = None
        """The frames' time at which the output starts."""
        self._time = 0.0
        self._step = float(1 / rate)
        self._written = 0

    def planes(self, frame: Frame) -> list[Image]:
        """The frame's Y, U, V and perhaps alpha, in the output's depth and subsampling.

        They may be the frame's own, so paint on copies.
        """
        if self._master:
            return frame.planes_as(self._format, woven=bool(self._master.field_order))
        return frame.planes(deep=self._deep)

    def write(self, result: FrameResult) -> None:
        """Draw the faces on a copy of the frame and append it."""
        frame = result.frame
        planes = [plane.copy() for plane in self.planes(frame)]
        to_yuv = np.linalg.inv(_square(frame.to_bgr))[:3]
        steps = [np.rint(np.divide(planes[0].shape, plane.shape)).astype(int) for plane in planes]
        for x, y, pixels in marks(result, self._palette):
            if pixels.size:
                yuv = cv2.transform(pixels, to_yuv).astype(planes[0].dtype) << (self.bits - 8)
                layers = *cv2.split(yuv), np.full_like(yuv[..., 0], 2**self.bits - 1)
                for plane, layer, (down, across) in zip(planes, layers, steps, strict=False):
                    small = cv2.resize(layer, None, fx=1 / across, fy=1 / down)
                    paste(plane, x // across, y // down, small)
        self.write_planes(frame, planes)

    def write_planes(self, frame: Frame, planes: list[Image]) -> None:
        """Append these in the place of the frame's own `planes`. The first ones set the size."""
        if self._zero is None:
            self._zero = self._sound.begin(frame.time) if self._sound else frame.time
            self._set_format(frame, planes[0].shape)
        self._time = frame.time - self._zero
        # As in recordings that were joined.
        if self._format == "yuv420p" and not np.array_equal(frame.to_bgr, self._to_bgr):
            planes = _recoded(planes, _square(frame.to_bgr), _square(self._to_bgr))
        if self._master and self._squeezes:
            planes = self._squeezed(frame, planes, self._master)
        picture = av.VideoFrame(self._stream.width, self._stream.height, self._format)
        for index, plane in enumerate(planes):
            target = plane_pixels(picture, index)
            target[...] = _fitted(plane, target.shape)
        self._step = frame.duration or self._step
        with self._reporting():
            for stamp in self._stamps():
                picture.pts, picture.time_base = stamp, self._tick
                self._mux(self._as_master(picture, self._master) if self._master else picture)
                self._written += 1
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

    def _set_format(self, frame: Frame, shape: tuple[int, ...]) -> None:
        codec, master = self._stream.codec_context, self._master
        tagged = frame.decoded if master else frame.planar
        codec.height, codec.width = (side + side % 2 for side in shape)
        codec.pix_fmt, self._to_bgr = self._format, frame.to_bgr
        whole = shape == (frame.height, frame.width)
        self._squeezes = bool(master and master.aspect != 1 and whole)
        if master and self._squeezes:
            codec.width, codec.sample_aspect_ratio = master.size[0], master.aspect
        if master:
            master.set_up(codec, self._path)
        if self._deep:
            codec.options["x265-params"] += _mastering(tagged)
        codec.color_range = tagged.color_range
        codec.colorspace = BT601 if tagged.colorspace == RGB else tagged.colorspace
        codec.color_primaries, codec.color_trc = tagged.color_primaries, tagged.color_trc

    def _stamps(self) -> Iterable[int]:
        """Editing programs want a master's frames evenly spaced. In MXF, a frame fills a gap."""
        count = round(self._time * self._rate)
        if self._tick != TICK:
            return range(self._written, count + 1)
        near = self._master and abs(count / self._rate - self._time) <= ROUNDING
        return [round((count / self._rate if near else self._time) / TICK)]

    def _squeezed(self, frame: Frame, planes: list[Image], master: Master) -> list[Image]:
        """Back to the stored width. Only what was painted is resampled."""
        stored = frame.planes_as(self._format, woven=bool(master.field_order), width=master.size[0])
        squeezed = []
        for new, old, own in zip(planes, self.planes(frame), stored, strict=False):
            changed = cv2.resize((new != old).astype(np.float32), own.shape[::-1])
            squeezed.append(np.where(changed > 0, cv2.resize(new, own.shape[::-1]), own))
        return squeezed

    def _as_master(self, picture: av.VideoFrame, master: Master) -> av.VideoFrame:
        """These codecs take their tags from each picture."""
        codec = self._stream.codec_context
        picture.colorspace, picture.color_range = codec.colorspace, codec.color_range
        picture.color_primaries, picture.color_trc = codec.color_primaries, codec.color_trc
        if master.pixel_format != master.planes:
            picture = picture.reformat(format=master.pixel_format, src_color_range=ColorRange.MPEG)
        return master.marked(picture)

    def _mux(self, picture: av.VideoFrame | None) -> None:
        step = 1 / self._rate if self._master else self._step
        for packet in self._stream.encode(picture):
            packet.duration = round(step / self._tick)
            self._container.mux(packet)

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            raise OutputError(f"cannot write {self._path}: {error.strerror}") from error


def check_target(path: Path, source: Video | None) -> None:
    """Refuse a name under which this source cannot be written."""
    check_suffix(path, FORMATS)
    if path.suffix.lower() == ".mxf":
        if not (isinstance(source, VideoFile) and Master.of(source)):
            raise OutputError(f"cannot write {path}: MXF is written only from ProRes or DNx")
        if source.timecode.rate not in STANDARD_RATES:
            raise OutputError(f"cannot write {path}: MXF has no rate of {source.rate:.5g} frames/s")


def target_for(source: Path, place: Path) -> Path:
    """The place itself, or with one more suffix if it would not hold that video as it is."""
    suffix, master = place.suffix.lower(), None
    with contextlib.suppress(SourceError), VideoFile(source) as video:  # writing it will say why
        master = Master.of(video)
    if suffix in (CONTAINERS if master else FORMATS.keys() - {".mxf"}):
        return place
    return place.with_name(place.name + (".mov" if master else ".mp4"))


def _is_deep(video: VideoFile) -> bool:
    with VideoFile(video.path) as copy:
        return next(iter(copy)).is_deep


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
