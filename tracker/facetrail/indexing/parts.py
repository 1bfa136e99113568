"""The unit of indexing: some minutes of one file, tracked by one worker and stored at once."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facetrail.core.errors import SourceError
from facetrail.core.settings import Settings
from facetrail.identity.recogniser import Recogniser
from facetrail.media.files import VideoFile
from facetrail.media.fingerprints import fingerprint
from facetrail.pipeline.driver import Driver
from facetrail.recognition.gallery_copy import GalleryCopy
from facetrail.timelines.analysis import FRAME, Analysis, TrackletRecorder
from facetrail_models.sets import ModelSet

PART_LENGTH = 300.0  # s; a minute or two of work, which is the most that a kill loses
LEAST_PART_SIZE = 4096  # bytes; keeps a damaged header from declaring millions of parts


class Reading(StrEnum):
    """Which of a video's frames are analysed."""

    ALL = "all"
    ACTIVE = "active"
    """All but those in which nothing happens, which gives the same sightings."""
    KEY = "key"


@dataclass(frozen=True)
class Part:
    path: Path
    fingerprint: bytes
    number: int
    count: int
    """Of the file's parts. The last runs to the end, wherever that is."""
    reading: Reading = Reading.ACTIVE

    @property
    def span(self) -> tuple[float, float]:
        start = self.number * PART_LENGTH
        return start, start + PART_LENGTH if self.number + 1 < self.count else math.inf


class PartResult(NamedTuple):
    analysis: Analysis
    problem: str | None
    """Why some of the part could not be read, if so."""


def count_parts(path: Path) -> int:
    """A file that cannot be entered midway, such as a transport stream, is one part."""
    with VideoFile(path) as video:
        wanted = round((video.duration or 0) / PART_LENGTH) if video.seekable else 1
    return max(min(wanted, path.stat().st_size // LEAST_PART_SIZE), 1)


def track_part(
    part: Part,
    models: ModelSet,
    gallery: GalleryCopy,
    settings: Settings,
    progress: Callable[[float], object] = lambda _: None,
) -> PartResult:
    """Gives the same analysis on every run. `progress` is told what share is done."""
    if fingerprint(part.path) != part.fingerprint:
        raise SourceError(f"{part.path} is still being written, or differs from node to node")
    (start, end), recorder = part.span, TrackletRecorder()
    with VideoFile(part.path) as video, Recogniser(models, gallery, settings) as recogniser:
        length = max(min(end, video.duration or math.inf) - start, 1.0)
        driver, skipped = Driver(recogniser, settings), list[tuple[int, float]]()
        if part.reading is Reading.ACTIVE:
            results = driver.skim(video, start, end, lambda *frame: skipped.append(frame))
        elif part.reading is Reading.KEY:
            results = driver.run_key_frames(video, start, end)
        else:
            results = driver.run(video, start, end)
        for result in results:
            recorder.add(result)
            progress(min((result.frame.time - start) / length, 1.0))
    # The timeline knows every frame, so that the window and the exports can use it.
    analysis = recorder.analysis()
    frames = np.sort(np.concatenate([analysis.frames, np.array(skipped, FRAME)]), order="number")
    return PartResult(replace(analysis, frames=frames), video.problem)
