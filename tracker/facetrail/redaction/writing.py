"""Writes a video with its covers painted on, or only the matte of where they lie."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange
from PIL import Image

from facetrail.core.errors import SourceError
from facetrail.core.frame import Frame, plane_pixels
from facetrail.core.look import Look, Style
from facetrail.media import animations, fingerprints, writer
from facetrail.media.files import VideoFile
from facetrail.media.outputs import check_suffix
from facetrail.media.photos import read_photo
from facetrail.redaction import photos
from facetrail.redaction.covers import Cover
from facetrail.redaction.painting import Painter, matte
from facetrail.redaction.photos import PhotoRedactor
from facetrail.redaction.plan import Redaction

CRF = 16  # x264's quality; at this, one more generation of coding does not show
BLACK, WHITE, NEUTRAL = 16, 235, 128  # of 8-bit video: in luma, and no colour in chroma
OUTPUTS = *writer.FORMATS, *animations.FORMATS


def write_video(
    out: Path,
    source: VideoFile,
    redaction: Redaction,
    look: Look | Style = Style.BLUR,
    threads: int = 1,
    watch: Callable[[Frame], object] = lambda frame: None,
    *,
    only_matte: bool = False,
) -> None:
    """The suffix of `out` says whether it is an animation. `watch` gets each written frame.

    With `only_matte` the covers are white, all else is black, and there is no sound.
    """
    check_target(out, source)
    painter = Painter(look)
    source.seek(0)
    with (
        animations.AnimationWriter(out)
        if out.suffix.lower() in animations.FORMATS
        else writer.VideoWriter(
            out, source, threads, crf=CRF, deep=not only_matte, quick=True, silent=only_matte
        )
    ) as file:
        # A file that is still being recorded has frames by now that nobody has looked at.
        for frame, _ in zip(source, redaction.detected.times, strict=False):
            shown, covers = frame, redaction.covers_at(frame.time)
            if only_matte:
                shown, covers = _matte_of(frame, covers, look), []
            if isinstance(file, writer.VideoWriter):
                file.write_planes(shown, painter.planes(shown, file.planes(shown), covers))
            else:
                file.write(painter.frame(shown, covers), frame.duration)
            watch(frame)
        if searched := redaction.detected.packets:
            now = fingerprints.packet_checksums(source.path)
            if not fingerprints.PacketDigest.of(searched).begins(now):
                raise SourceError(f"{source.path} has changed since it was searched for faces")


def check_target(out: Path, source: VideoFile) -> None:
    check_suffix(out, OUTPUTS)
    if out.suffix.lower() not in animations.FORMATS:
        writer.check_target(out, source)


def photo_matte(redactor: PhotoRedactor, files: tuple[Path, Path], look: Look) -> bytes:
    """Of the first file, in the format that the second's name asks for."""
    source, out = files
    check_suffix(out, photos.FORMATS)
    photo, kind, file = read_photo(source), photos.FORMATS[out.suffix.lower()], io.BytesIO()
    grey = 255 * matte((photo.width, photo.height), redactor.covers(photo), look)
    Image.fromarray(np.rint(grey).astype(np.uint8)).save(file, kind, **photos.OPTIONS.get(kind, {}))
    return file.getvalue()


def _matte_of(frame: Frame, covers: Sequence[Cover], look: Look | Style) -> Frame:
    """In limited range and without the frame's colour tags, which would bend its greys."""
    picture = av.VideoFrame(frame.width, frame.height, "yuv420p")
    picture.color_range = ColorRange.MPEG
    picture.duration, picture.time_base = frame.decoded.duration, frame.decoded.time_base
    share = matte((frame.width, frame.height), covers, look)
    for index, levels in enumerate([np.rint(BLACK + (WHITE - BLACK) * share), NEUTRAL, NEUTRAL]):
        plane_pixels(picture, index)[...] = levels
    return Frame(picture, frame.number, frame.time)
