"""From a video to its timeline in one call, and from there into the store."""

import logging
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from facetrail.core.errors import InputError
from facetrail.core.settings import Settings
from facetrail.identity.recogniser import Recogniser
from facetrail.identity.tracklets import TrackedFrame
from facetrail.library.enroller import Enroller
from facetrail.library.gallery import Gallery
from facetrail.library.repository import TimelineRepository, saved_decisions
from facetrail.media.files import VideoFile
from facetrail.pipeline.driver import Driver
from facetrail.pipeline.hindsight import Reading
from facetrail.pipeline.inputs import Input, camera_of, open_input
from facetrail.timelines.analyser import analyse, analyse_live
from facetrail.timelines.timeline import Timeline
from facetrail_models.sets import ModelSet

log = logging.getLogger(__name__)


def timeline(
    video: Input,
    models: ModelSet,
    gallery: Gallery | None = None,
    settings: Settings | None = None,
    *,
    watch: Callable[[TrackedFrame], object] | None = None,
    reuse: bool = True,
    skim: bool = True,
    landmarks: bool = False,
    threads: int | None = None,
    progress: Callable[[float], object] = lambda seconds: None,
) -> Timeline:
    """Who is on screen when, judged on the whole video and with the user's saved edits.

    It stores nothing. An analysis that the gallery's store holds is used again, if `reuse` allows.
    Otherwise the video is analysed now, on `threads` cores or all, and `progress` is told how far.
    Without `skim` that takes every frame. So it does with `watch`, which gets each live answer.
    With `landmarks`, faces have those and a pose. None are stored, so the video is always read.
    """
    if camera_of(video):
        raise InputError("a camera has no end, and so no timeline; use replay, or record it first")
    with open_input(video) as frames, Recogniser(models, gallery, settings) as recogniser:
        identifier = recogniser.identifier
        saved = found = None
        if gallery and isinstance(frames, VideoFile) and frames.path.is_file():
            saved, path = TimelineRepository(models, gallery, settings, identifier), frames.path
            if reuse and (found := saved.open(path)) and not landmarks:
                return found
        if watch:
            analysis = analyse_live(frames, Driver(recogniser, settings), watch, threads, landmarks)
        else:
            analysis = analyse(
                frames,
                models,
                settings,
                reading=Reading.ACTIVE if skim else Reading.ALL,
                threads=threads,
                progress=lambda seconds, _: progress(seconds),
                landmarks=landmarks,
            )
    if found:
        return replace(found, analysis=replace(found.analysis, landmarks=analysis.landmarks))
    log = saved_decisions(gallery, path) if saved and gallery else ()
    return Timeline.of(analysis, identifier, settings, log)


def save_timeline(
    timeline: Timeline,
    video: str | Path,
    models: ModelSet,
    gallery: Gallery,
    settings: Settings | None = None,
    *,
    enrol: bool = False,
) -> Timeline:
    """Keep a video file's timeline and edits in the gallery's store. Go on with the one returned.

    With `enrol`, faces that were named by hand are also enrolled, and so named in other videos.
    """
    check_savable(video)
    enroller = Enroller(models, gallery, settings)
    saved = enroller.save(video, timeline, enrol=enrol)
    stored = enroller.timelines.recordings.at(Path(video).resolve())
    if stored and stored.grade > enroller.timelines.rank:
        log.warning("%s keeps the timeline that better models saved, with any new edits.", video)
    return saved


def check_savable(video: str | Path) -> None:
    if not os.path.isfile(video):  # noqa: PTH113 (it may be no valid path)
        raise InputError("only a video file's timeline can be saved, not a folder's or a pipe's")
