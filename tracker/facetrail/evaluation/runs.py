"""Replays a clip, and measures its scores and its cost."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from facetrail.core.frame import Frame
from facetrail.core.home import data_folder
from facetrail.core.settings import Settings
from facetrail.evaluation.clips import LabelledClip
from facetrail.evaluation.scorer import Finding, Scorer, Scores
from facetrail.identity.recogniser import Recogniser
from facetrail.library.enroller import Enroller
from facetrail.library.gallery import Gallery
from facetrail.media.outputs import scratch_folder
from facetrail.pipeline.driver import Driver
from facetrail.storage.folder import make_folder
from facetrail.timelines.analysis import TrackletRecorder
from facetrail.timelines.timeline import Timeline
from facetrail_models.sets import ModelSet

log = logging.getLogger(__name__)

Watcher = Callable[[Frame, Sequence[Finding]], None]


@dataclass(frozen=True)
class Run:
    scores: Scores
    frames: int
    cpu_seconds: float
    """Of all threads, decoding included; without start-up and without the scoring itself."""
    final: "Run | None" = None
    """The same for the timeline, whose cost includes the live answer's."""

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

    def run(
        self,
        clip: LabelledClip,
        settings: Settings,
        watch: Watcher | None = None,
        seconds: float | None = None,
        *,
        final: bool = False,
    ) -> Run:
        """Score the clip, or its first `seconds`. `watch` sees each frame with its findings.

        With `final`, the timeline is scored too, without any edit of the user's.
        """
        gallery = self._gallery(clip)
        enrolled = [person.name for person in gallery.people()] if gallery else []
        if absent := clip.truth.not_among(enrolled):
            self._warn(f"{clip.name}: not enrolled, so scored as strangers: {', '.join(absent)}")

        scorer, recorder = Scorer(clip.truth, enrolled), TrackletRecorder()
        frames, started, scoring, hindsight = 0, 0.0, 0.0, 0.0
        with (
            clip.open(self._threads) as video,
            Recogniser(self.models, gallery, settings) as recogniser,
        ):
            for result in Driver(recogniser, settings).run(video):
                if seconds is not None and frames and result.frame.time >= seconds:
                    break
                frames += 1
                started = started or time.process_time()  # the first frame compiles the networks
                before = time.thread_time()
                if final:
                    recorder.add(result)
                    hindsight += time.thread_time() - before
                findings = scorer.add(result)
                if watch:
                    watch(result.frame, findings)
                scoring += time.thread_time() - before
            spent = max(0.0, time.process_time() - started - scoring)
        if video.problem:
            self._warn(video.problem)
        scores = scorer.scores(partial=seconds is not None)
        live = Run(scores, frames, spent * frames / max(1, frames - 1))
        if not final:
            return live
        before = time.process_time()
        timeline = Timeline.of(recorder.analysis(), recogniser.identifier, settings)
        cost = live.cpu_seconds + hindsight + time.process_time() - before
        return replace(live, final=Run(scorer.final(timeline), frames, cost))

    def _gallery(self, clip: LabelledClip) -> Gallery | None:
        if not clip.people and clip.truth.names is None:
            return None
        key = clip.people and clip.people.resolve()
        if key not in self._galleries:
            folder = self.enter_context(_scratch_store()) if key else None
            gallery = self._galleries[key] = self.enter_context(Gallery(folder))
            for report in (
                Enroller(self.models, gallery).enrol_folder(clip.people) if clip.people else ()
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
