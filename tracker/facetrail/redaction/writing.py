"""Writes a video with its covers painted on."""

from collections.abc import Callable
from pathlib import Path

from facetrail.core.errors import SourceError
from facetrail.core.frame import Frame
from facetrail.core.look import Look, Style
from facetrail.media import animations, fingerprints, writer
from facetrail.media.files import VideoFile
from facetrail.media.outputs import check_suffix
from facetrail.redaction.painting import Painter
from facetrail.redaction.plan import Redaction

CRF = 16  # x264's quality; at this, one more generation of coding does not show
OUTPUTS = *writer.FORMATS, *animations.FORMATS


def write_video(
    out: Path,
    source: VideoFile,
    redaction: Redaction,
    look: Look | Style = Style.BLUR,
    threads: int = 1,
    watch: Callable[[Frame], object] = lambda frame: None,
) -> None:
    """The suffix of `out` says whether it is an animation. `watch` gets each written frame."""
    check_suffix(out, OUTPUTS)
    painter = Painter(look)
    source.seek(0)
    deep = next(iter(source)).is_deep
    source.seek(0)
    with (
        animations.AnimationWriter(out)
        if out.suffix.lower() in animations.FORMATS
        else writer.VideoWriter(out, source, threads, crf=CRF, deep=deep, quick=True)
    ) as file:
        # A file that is still being recorded has frames by now that nobody has looked at.
        for frame, _ in zip(source, redaction.detected.times, strict=False):
            covers = redaction.covers_at(frame.time)
            if isinstance(file, writer.VideoWriter):
                planes = painter.planes(frame, frame.planes(deep=deep), covers)
                file.write_planes(frame, planes)
            else:
                file.write(painter.frame(frame, covers), frame.duration)
            watch(frame)
        if searched := redaction.detected.packets:
            now = fingerprints.packet_checksums(source.path)
            if not fingerprints.PacketDigest.of(searched).begins(now):
                raise SourceError(f"{source.path} has changed since it was searched for faces")
