"""Reads animated GIF, WebP, PNG and AVIF as video, and writes the first three.

FFmpeg cannot decode an animated WebP. So Pillow decodes them all, as it does photos, and they reach
the other code as a stream of lossless video.
"""

import contextlib
import functools
import itertools
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import numpy as np
from av.container import InputContainer
from PIL import Image as Pillow
from PIL import ImageOps

from facetrail.core.errors import OutputError, SourceError
from facetrail.core.frame import Frame
from facetrail.media.chunks import ChunkFile
from facetrail.media.outputs import check_suffix, replacing
from facetrail.media.photos import ANIMATED_FORMATS, MAX_PIXELS, as_rgb

FORMATS = {".gif": "GIF", ".webp": "WEBP", ".png": "PNG", ".apng": "PNG"}
TICK = Fraction(1, 1000)  # s
TOO_BRIEF, USUAL = 10, 100  # ms; browsers show a frame that asks for no more than 10 for 100
MOST_WRITTEN = 500_000_000  # px in all frames, which Pillow holds at once: 2 GB
QUALITY = 90  # of WebP


def open_animation(path: Path) -> InputContainer:
    """It can be read only from its start. Transparent parts are white."""
    status = path.stat()
    count, seconds = _extent(path, status.st_mtime_ns, status.st_ctime_ns)
    return av.open(ChunkFile(_as_matroska(path, count, seconds)), "r", "matroska")


class AnimationWriter:
    """It loops for ever. Use it in a `with` block; the file appears if that ends without error."""

    def __init__(self, path: Path) -> None:
        check_suffix(path, FORMATS)
        self._path, self._pictures = path, list[Pillow.Image]()
        self._times, self._end = list[float](), 0.0

    def write(self, frame: Frame, seconds: float) -> None:
        """`seconds` is how long it stays, if it is the last."""
        if (len(self._pictures) + 1) * frame.bounds.area > MOST_WRITTEN:
            raise OutputError(
                f"cannot write {self._path}: an animation holds at most "
                f"{MOST_WRITTEN // 10**6} megapixels in all its frames; write an .mp4"
            )
        self._pictures.append(Pillow.fromarray(frame.bgr()[..., ::-1]))
        self._times.append(frame.time)
        self._end = frame.time + (seconds or USUAL / 1000)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if error:
            return
        if not self._pictures:
            raise OutputError(f"cannot write {self._path}: there was no frame")
        form, (first, *rest) = FORMATS[self._path.suffix.lower()], self._pictures
        step = 10 if form == "GIF" else 1  # ms; rounding each length would add up
        stamps = np.round(np.array([*self._times, self._end]) * 1000 / step).astype(int) * step
        options = {"duration": np.diff(stamps).tolist(), "loop": 0, "quality": QUALITY}
        rest = [each if each.size == first.size else each.resize(first.size) for each in rest]
        with replacing(self._path) as scratch:
            first.save(scratch, form, save_all=True, append_images=rest, **options)


class _Sink:
    def __init__(self) -> None:
        self.chunks: list[bytes] = []

    def write(self, data: bytes, /) -> int:
        self.chunks.append(bytes(data))
        return len(data)


def _as_matroska(path: Path, count: int, seconds: float) -> Iterator[bytes]:
    sink, time = _Sink(), 0
    with av.open(sink, "w", "matroska") as container:
        container.metadata["DURATION"] = f"{seconds:.3f}"
        stream = container.add_stream("ffv1", Fraction(count / seconds).limit_denominator(1001))
        stream.time_base = stream.codec_context.time_base = TICK
        for image, duration in _frames(path):
            with contextlib.suppress(Exception):  # as for a photo, a faulty tag does no harm
                image = ImageOps.exif_transpose(image)
            picture = av.VideoFrame.from_ndarray(np.asarray(as_rgb(image)), "rgb24")
            if not time:
                stream.width, stream.height, stream.pix_fmt = *image.size, "yuv444p"
            picture.pts, picture.time_base = time, TICK
            for packet in stream.encode(picture):
                packet.duration = duration
                container.mux(packet)
            time += duration
            yield from sink.chunks
            sink.chunks.clear()
    yield from sink.chunks


@functools.lru_cache(maxsize=16)
def _extent(path: Path, *_version: int) -> tuple[int, float]:
    """The frames that the file says it has, and their seconds. A damaged one ends sooner."""
    if not (durations := [duration for _, duration in _frames(path)]):
        raise SourceError(f"{path} has no frame that can be decoded")
    count = len(durations)
    with contextlib.suppress(Exception), Pillow.open(path, formats=ANIMATED_FORMATS) as image:
        count = max(count, getattr(image, "n_frames", 0) - _posters(image))
    return count, sum(durations) * count / len(durations) / 1000


def _frames(path: Path) -> Iterator[tuple[Pillow.Image, int]]:
    """Each with its milliseconds, up to the end or to damage, on which Pillow raises anything."""
    with contextlib.suppress(Exception), Pillow.open(path, formats=ANIMATED_FORMATS) as image:
        for number in itertools.count(_posters(image)):
            image.seek(number)
            if image.width * image.height > MAX_PIXELS:
                return
            image.load()
            duration = round(image.info.get("duration", 0))
            yield image, duration if duration > TOO_BRIEF else USUAL


def _posters(image: Pillow.Image) -> int:
    """A PNG may start with a picture for viewers that cannot play it."""
    return int(bool(image.info.get("default_image")))
