"""Runs the pipeline over a video file."""

from collections.abc import Generator
from contextlib import nullcontext
from pathlib import Path

from facetrail.core.results import FrameResult
from facetrail.core.settings import Settings
from facetrail.identity.recogniser import Recogniser
from facetrail.media.decoding import in_bursts
from facetrail.media.files import VideoFile
from facetrail.pipeline.loop import Pipeline
from facetrail.storage.gallery import Gallery
from facetrail_models.sets import ModelSet


def replay(
    video: str | Path | VideoFile,
    models: ModelSet,
    gallery: Gallery | None = None,
    settings: Settings | None = None,
) -> Generator[FrameResult, None, None]:
    """Track and name the faces in every frame. One machine gives the same results on every run."""
    opened = nullcontext(video) if isinstance(video, VideoFile) else VideoFile(video)
    with opened as frames, Recogniser(models, gallery, settings) as recogniser:
        yield from map(Pipeline(recogniser, settings).process, in_bursts(frames))
