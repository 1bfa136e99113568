"""A file's timeline in the window: analysed once, edited by the user, and kept in the store."""

import functools
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from facetrail.core.geometry import Box
from facetrail.core.samples import CLIP
from facetrail.core.settings import Settings
from facetrail.identity.recogniser import Recogniser
from facetrail.library.saved import SavedTimelines
from facetrail.media.files import VideoFile
from facetrail.media.fingerprints import check_unchanged, fingerprint
from facetrail.pipeline.driver import Driver
from facetrail.storage.gallery import Gallery
from facetrail.timelines.analysis import Analysis, TrackletRecorder
from facetrail.timelines.decisions import SAME_BOX
from facetrail.timelines.subjects import Subject
from facetrail.timelines.timeline import Timeline
from facetrail_ui.core.feed import FeedOwner
from facetrail_ui.core.seen import Seen
from facetrail_ui.core.signals import Notice, Signal
from facetrail_ui.core.wording import file_problem
from facetrail_ui.core.workers import Job

PREVIEW_PAUSE = 1.0  # s at least between previews of an analysis that is under way
PREVIEW_SHARE = 0.05  # of the analysis' time at most goes into them
PICTURES = 3  # of a subject's, which a name that is given during the analysis enrols

Change = Callable[[Timeline], Timeline]


@dataclass(frozen=True)
class _Engine:
    recogniser: Recogniser
    settings: Settings
    gallery: Gallery

    @functools.cached_property
    def saved(self) -> SavedTimelines:
        """Not for the interface thread."""
        recogniser = self.recogniser
        return SavedTimelines(recogniser.models, self.gallery, recogniser.identifier, self.settings)

    def timeline(self, analysis: Analysis) -> Timeline:
        return Timeline.of(analysis, self.recogniser.identifier, self.settings)


def subject_at(timeline: Timeline, moment: float, box: Box) -> Subject | None:
    """The one whose face is in this box at this time."""
    face = max(timeline.faces_at(moment), key=lambda face: face.box.iou(box), default=None)
    return timeline.subject(face.id) if face and face.box.iou(box) >= SAME_BOX else None


class Cast:
    """Its attributes change on the interface thread. The worker makes and stores every change."""

    def __init__(self, host: FeedOwner, path: Path) -> None:
        self.shown: Timeline | None = None
        """What `rows` come from. During the analysis it covers only the start of the file."""
        self.timeline: Timeline | None = None
        """None until the whole file has been analysed. Any thread may read it."""
        self.merges: list[tuple[Seen, Seen]] = []
        """Pairs that are likely to be one person, the likeliest first."""
        self.version = 0
        self.changed = Signal[()]()
        self._host, self._path = host, path
        self._rows: list[Seen] = []
        self._job: Job | None = None
        self._last_engine: _Engine | None = None
        self._recipe: object = None
        self._judge: object = None
        self._tasks = 0
        self._early: list[Change] = []
        # The worker's own.
        self._current: Timeline | None = None
        self._contents = b""
        """The fingerprint of the file that `_current` was made of."""
        self._unsaved = False

    def rows(self) -> list[Seen]:
        """The longest on screen first."""
        return self._rows

    @property
    def busy(self) -> bool:
        return self._job in self._host.jobs.running or bool(self._tasks)

    @property
    def settled(self) -> bool:
        """The timeline is whole, and has taken in every edit and every change of the gallery."""
        return bool(self.timeline) and not self._tasks and self._judge == self._judge_now()

    def follow(self, version: object) -> None:
        """Catch up with the settings, the gallery and this version of the file. Call it often."""
        host = self._host
        naming = {"false_name_rate": Settings.false_name_rate, "matcher": Settings.matcher}
        recipe = host.recogniser, replace(host.preferences.tracking, **naming), version  # type: ignore[arg-type]
        if host.recogniser and recipe != self._recipe:
            self._recipe = recipe
            self.analyse()
        elif self.timeline and not self._tasks and self._judge != self._judge_now():
            self._judge = self._judge_now()
            self._work(self._judge_again)

    def analyse(self) -> None:
        """Open the saved timeline, or else go through the file."""
        self.stop()
        self.timeline, self._judge = None, self._judge_now()
        if engine := self._engine():
            title = f"Analysing {self._path.name}"
            self._job = self._host.jobs.start(title, partial(self._analyse, engine))
        self.changed.emit()

    def stop(self) -> None:
        if self._job:
            self._job.cancel()

    def edit(self, shown: Timeline, change: Change, outcome: str) -> None:
        """Make an edit of the timeline that the user was shown, whose ids may be out of date."""

        def onto(current: Timeline) -> Timeline:
            edit = change(shown).edits[-1]
            return replace(current, edits=(*current.edits, edit), undone_edits=())

        self._work(partial(self._change, onto, outcome))

    def name_later(self, moment: float, box: Box, name: str | None) -> None:
        """Name the face in a box, or take its name away, once the analysis has ended."""

        def change(timeline: Timeline) -> Timeline:
            subject = subject_at(timeline, moment, box)
            if subject is None or not (name or subject.name):
                return timeline
            if name:
                return timeline.named(subject.id, name)
            return timeline.not_this_person(subject.id)

        if self.timeline:
            self._work(partial(self._change, change, ""))
        else:
            self._early.append(change)

    def merge(self, one: Seen, other: Seen) -> None:
        if shown := self.timeline:
            outcome = f"{one.label} and {other.label} are now one person."
            self.edit(shown, lambda timeline: timeline.merged(one.number, other.number), outcome)

    def undo(self) -> None:
        self._work(partial(self._change, Timeline.undone, "Undid the last edit."))

    def redo(self) -> None:
        self._work(partial(self._change, Timeline.redone, "Made the edit again."))

    def _judge_now(self) -> object:
        recogniser = self._host.recogniser
        return recogniser and recogniser.generation, self._host.roster.people

    def _engine(self) -> _Engine | None:
        recogniser, gallery = self._host.recogniser, self._host.roster.gallery
        if not recogniser or not gallery:
            return None
        engine = _Engine(recogniser, self._host.preferences.tracking, gallery)
        if engine != self._last_engine:  # the last one has the gallery loaded
            self._last_engine = engine
        return self._last_engine

    def _work(self, task: Callable[[_Engine], str]) -> None:
        """Have the worker do a task, which returns what to tell the user."""

        def done(text: str, *, problem: bool = False) -> None:
            self._tasks -= 1
            if text:
                self._host.notices.emit(Notice(text, problem))

        if engine := self._engine():
            self._tasks += 1
            self._host.worker.run(partial(task, engine), done, partial(done, problem=True))

    def _adopt(self, job: Job, timeline: Timeline, contents: bytes) -> None:
        def adopt(engine: _Engine) -> str:
            self._unsaved &= contents == self._contents
            self._contents = contents
            self._current = self._with_unsaved(timeline)
            self._publish(engine, self._current)
            if self._path != CLIP or timeline.edits:  # the sample leaves no trace unless edited
                self._save(engine)
            return ""

        if job is self._job:
            self._work(adopt)
            while self._early:
                self._work(partial(self._change, self._early.pop(0), ""))

    # The rest runs on the job's thread or the worker's.

    def _analyse(self, engine: _Engine, job: Job) -> Notice | None:
        contents = fingerprint(self._path)
        timeline, problem = engine.saved.open(self._path), None
        if timeline is None:
            recorder, due = TrackletRecorder(), time.monotonic() + PREVIEW_PAUSE
            with VideoFile(self._path, self._host.threads) as video:
                for result in Driver(engine.recogniser, engine.settings).run(video):
                    job.step(result.frame.time, video.duration)
                    recorder.add(result)
                    if (start := time.monotonic()) >= due:
                        self._publish(engine, engine.timeline(recorder.analysis()), whole=False)
                        took = time.monotonic() - start
                        due = start + max(PREVIEW_PAUSE, took / PREVIEW_SHARE)
            timeline = engine.saved.with_edits(self._path, engine.timeline(recorder.analysis()))
            problem = video.problem
        self._host.post(partial(self._adopt, job, timeline, contents))
        return file_problem(self._path, problem) if problem else None

    def _change(self, change: Change, outcome: str, engine: _Engine) -> str:
        assert self._current
        self._current, self._unsaved = change(self._current), True
        self._publish(engine, self._current)  # at once, and also if it cannot be saved
        self._save(engine)
        return outcome

    def _save(self, engine: _Engine) -> None:
        assert self._current
        check_unchanged(self._path, self._contents)
        self._current = engine.saved.save(self._path, self._current, enrol=self._unsaved)
        self._unsaved = False
        self._publish(engine, self._current)

    def _judge_again(self, engine: _Engine) -> str:
        """The store may have changed its edits too, by a rename, a restore or `forget`."""
        assert self._current
        timeline = engine.saved.open(self._path)
        if timeline is None:  # it is not saved, or the store holds an analysis by better models
            timeline = engine.saved.with_edits(self._path, engine.timeline(self._current.analysis))
        self._current = self._with_unsaved(timeline)
        self._publish(engine, self._current)
        return ""

    def _with_unsaved(self, timeline: Timeline) -> Timeline:
        if not self._unsaved or not self._current:
            return timeline
        return replace(timeline, edits=self._current.edits, undone_edits=self._current.undone_edits)

    def _publish(self, engine: _Engine, timeline: Timeline, *, whole: bool = True) -> None:
        rows = {subject.id: _row(subject) for subject in timeline.cast}
        pairs = timeline.likely_merges(engine.recogniser.identifier) if whole else []

        def take() -> None:
            if whole or self.timeline is None:
                self.shown, self.timeline = timeline, timeline if whole else None
                self._rows = list(rows.values())
                self.merges = [(rows[one.id], rows[other.id]) for one, other in pairs]
                self.version += 1
                self.changed.emit()

        self._host.post(take)


def _row(subject: Subject) -> Seen:
    pictures = tuple(portrait.packed for portrait in subject.portraits[:PICTURES])
    origin = subject.boxes[0].tobytes()
    return Seen(subject.id, subject.name, subject.spans, pictures, origin=origin)
