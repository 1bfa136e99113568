"""Replays a clip, and measures its scores and its cost."""

import contextlib
import functools
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from facetrail.core.home import data_folder
from facetrail.core.settings import Settings
from facetrail.core.workers import Workers
from facetrail.evaluation.clips import LabelledClip
from facetrail.evaluation.review import MistakeLog
from facetrail.evaluation.scorer import Scorer, Scores
from facetrail.identity.recogniser import Recogniser
from facetrail.library.enroller import Enroller
from facetrail.library.gallery import Gallery
from facetrail.media.outputs import scratch_folder
from facetrail.pipeline.driver import Driver
from facetrail.recognition.gallery_copy import GalleryCopy
from facetrail.recognition.identifier import Identifier
from facetrail.storage.folder import make_folder
from facetrail.timelines.analyser import analyse
from facetrail.timelines.timeline import Timeline
from facetrail_models.sets import ModelSet

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    scores: Scores
    frames: int
    cpu_seconds: float
    """Of all threads, decoding included; without start-up and without the scoring itself."""
    final: "Run | None" = None
    """The same for the timeline, as `replay` makes it."""

    @classmethod
    def total(cls, runs: Sequence[Self]) -> Self:
        scores = Scores.total([run.scores for run in runs])
        finals = [run.final for run in runs if run.final]
        frames, cost = sum(run.frames for run in runs), sum(run.cpu_seconds for run in runs)
        return cls(scores, frames, cost, Run.total(finals) if finals else None)

    @property
    def cpu_ms_per_frame(self) -> float:
        return 1000 * self.cpu_seconds / self.frames

    def to_json(self) -> dict[str, Any]:
        cost = round(self.cpu_ms_per_frame, 3)
        final = {"final": self.final.to_json()} if self.final else {}
        return {**self.scores.to_json(), "frames": self.frames, "cpu_ms_per_frame": cost, **final}


class _Trial(NamedTuple):
    clip: LabelledClip
    settings: Settings
    gallery: GalleryCopy | None
    enrolled: list[str]
    pictures: int | None = None
    final: bool = False


class _Tried(NamedTuple):
    run: Run
    problem: str | None = None
    mistakes: MistakeLog | None = None


def _tried(models: ModelSet, trial: _Trial) -> _Tried:
    return _in_hindsight(models, trial) if trial.final else _live(models, trial)


def _live(
    models: ModelSet, trial: _Trial, seconds: float | None = None, threads: int = 1
) -> _Tried:
    scorer = Scorer(trial.clip.truth, trial.enrolled)
    mistakes = None if trial.pictures is None else MistakeLog(trial.pictures)
    frames, started, scoring = 0, 0.0, 0.0
    with (
        trial.clip.open(threads) as video,
        Recogniser(models, trial.gallery, trial.settings) as recogniser,
    ):
        for result in Driver(recogniser, trial.settings).run(video):
            if seconds is not None and frames and result.frame.time >= seconds:
                break
            frames += 1
            started = started or time.process_time()  # the first frame compiles the networks
            before = time.thread_time()
            findings = scorer.add(result)
            if mistakes:
                mistakes.add(result.frame, findings)
            scoring += time.thread_time() - before
        spent = max(0.0, time.process_time() - started - scoring)
    if mistakes:
        mistakes.finish()
    scores = scorer.scores(partial=seconds is not None)
    return _Tried(Run(scores, frames, spent * frames / max(1, frames - 1)), video.problem, mistakes)


def _in_hindsight(models: ModelSet, trial: _Trial) -> _Tried:
    identifier, started = Identifier(models, trial.gallery, trial.settings), 0.0

    def start_clock(*_: object) -> None:
        nonlocal started
        started = started or time.process_time()

    with trial.clip.open() as video:
        analysis = analyse(video, models, trial.settings, threads=1, progress=start_clock)
    timeline = Timeline.of(analysis, identifier, trial.settings)
    spent = time.process_time() - started
    scores = Scorer(trial.clip.truth, trial.enrolled).final(timeline)
    return _Tried(Run(scores, len(analysis.frames), spent))


class Bench(contextlib.ExitStack):
    """Runs clips with one model set. Use it in a `with` block, which removes its galleries.

    A clip with photos is named from a scratch gallery of those. Otherwise, one whose truth has
    names is named from the user's own gallery.
    """

    def __init__(self, models: ModelSet, threads: int = 1) -> None:
        super().__init__()
        self.models = models
        self._threads = threads
        self._galleries: dict[Path | None, Gallery] = {}
        self._warnings: set[str] = set()

    def run(self, clip: LabelledClip, settings: Settings, seconds: float | None = None) -> Run:
        """Score the live answer for the clip, or for its first `seconds`."""
        trial = self._trial(clip, settings)
        return self._told(_live(self.models, trial, seconds, self._threads)).run

    def evaluate(
        self,
        clips: Sequence[LabelledClip],
        settings: Settings,
        pictures: int | None = None,
        cores: int | None = None,
        progress: Callable[[float], object] = lambda clips: None,
    ) -> Iterator[tuple[Run, MistakeLog | None]]:
        """Each clip live and in hindsight, side by side. The user's edits play no part.

        With a number of `pictures`, the live answer's mistakes are logged.
        """
        trials = (self._trial(clip, settings)._replace(pictures=pictures) for clip in clips)
        both = (trial._replace(final=final) for trial in trials for final in (False, True))
        with Workers(functools.partial(_tried, self.models), cores) as workers:
            results = map(self._told, workers.map(both, progress, lambda _: 0.5))
            for live, final in zip(results, results, strict=True):
                yield replace(live.run, final=final.run), live.mistakes

    def _trial(self, clip: LabelledClip, settings: Settings) -> _Trial:
        gallery = self._gallery(clip)
        enrolled = [person.name for person in gallery.people()] if gallery else []
        if absent := clip.truth.not_among(enrolled):
            self._warn(f"{clip.name}: not enrolled, so scored as strangers: {', '.join(absent)}")
        copy = GalleryCopy.of(gallery, self.models) if gallery else None
        return _Trial(clip, settings, copy, enrolled)

    def _told(self, tried: _Tried) -> _Tried:
        if tried.problem:
            self._warn(tried.problem)
        return tried

    def _gallery(self, clip: LabelledClip) -> Gallery | None:
        if not clip.people and clip.truth.names is None:
            return None
        key = clip.people and clip.people.resolve()
        if key not in self._galleries:
            folder = self.enter_context(_scratch_store()) if key else None
            gallery = self._galleries[key] = self.enter_context(Gallery(folder))
            for report in (
                Enroller(self.models, gallery).enrol_folder(clip.people, 1) if clip.people else ()
            ):
                for note in report.notes:
                    self._warn(f"Enrolling {report.name}: {note.text}")
        return self._galleries[key]

    def _warn(self, line: str) -> None:
        """Once, however often the clip is run."""
        if line not in self._warnings:
            self._warnings.add(line)
            log.warning("%s", line)


@contextlib.contextmanager
def _scratch_store() -> Iterator[Path]:
    """Faces are written only in the data folder, which goes again if it was made for this."""
    home = data_folder()
    existed = home.exists()
    make_folder(home)
    try:
        with scratch_folder(home) as folder:
            yield folder
    finally:
        if not existed:
            with contextlib.suppress(OSError):
                home.rmdir()
