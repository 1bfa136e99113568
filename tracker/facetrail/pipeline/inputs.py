"""Frames from whatever a program has: a file, a folder of images, a camera or arrays."""

import contextlib
import logging
import math
import os
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path

import numpy as np

from facetrail.cameras.live import LiveSource, State, Status
from facetrail.cameras.sources import NEEDS_USER, Clip, Source, parse_source
from facetrail.core.errors import InputError, SourceError
from facetrail.core.frame import Frame
from facetrail.media.files import VideoFile
from facetrail.media.images import ImageFolder, open_video
from facetrail.media.photos import AnyPicture, read_picture

log = logging.getLogger(__name__)

USUAL_RATE = 30  # frames a second, of pictures that come without a time

Input = str | Path | int | Iterable[Frame] | Iterable[tuple[AnyPicture, float]]
"""A path, a camera as `serve` takes it, frames, or pairs of a picture and its time in seconds."""


def camera_of(given: Input) -> Source | None:
    """The webcam or network camera that is meant, if one is. A file of that name comes first."""
    if isinstance(given, str) and os.path.lexists(given) and not given.startswith("/dev/"):
        return None
    source = parse_source(str(given)) if isinstance(given, str | int) else None
    return None if isinstance(source, Clip) else source


@contextlib.contextmanager
def open_input(given: Input) -> Iterator[Iterable[Frame]]:
    """What was open before stays open."""
    if isinstance(given, VideoFile | ImageFolder):
        yield given
    elif camera := camera_of(given):
        with contextlib.closing(_newest_frames(camera)) as frames:
            yield frames
    elif isinstance(given, str | int | os.PathLike):
        with open_video(str(given)) as video:
            yield video
    else:
        yield _as_frames(given)


def _newest_frames(camera: Source) -> Generator[Frame, None, None]:
    """It rides out outages, but fails if it never gets a picture, or if only the user can help."""

    seen = False

    def report(status: Status) -> None:
        if status.state is State.OFFLINE and seen:
            log.warning("%s is offline: %s", camera, status.message)

    with LiveSource(camera, on_status=report) as source:
        while True:
            frame, status = source.take(0.1), source.status
            if frame:
                seen = True
                yield frame
            elif status.fault and (status.fault in NEEDS_USER or not source.received):
                raise SourceError(f"{camera}: {status.message}")


def frame_after(last: tuple[int, float] | None, picture: AnyPicture, time: float | None) -> Frame:
    """The frame that follows the one with the `last` number and time."""
    number, before = last or (0, -math.inf)
    if time is None:
        time = before + 1 / USUAL_RATE if last else 0.0
    pixels = picture if isinstance(picture, np.ndarray) else read_picture(picture).bgr()
    frame = Frame.from_array(pixels, number + 1, time)
    if frame.time <= before:
        raise InputError(f"frame {frame.number} is at {time:g} s, no later than the one before")
    return frame


def _as_frames(items: Iterable[Frame | tuple[AnyPicture, float]]) -> Iterator[Frame]:
    last = None
    for item in items:
        if not isinstance(item, Frame):
            if not isinstance(item, tuple | list) or len(item) != 2 or item[1] is None:
                raise InputError("give each frame as a pair of its pixels and its time in seconds")
            item = frame_after(last, *item)
        last = item.number, item.time
        yield item
