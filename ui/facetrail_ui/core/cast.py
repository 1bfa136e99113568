"""A file's timeline in the window: analysed once, and stored once the user edits or keeps it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from facetrail.core.decisions import Verb
from facetrail.core.geometry import Box
from facetrail.core.results import TrackedFace
from facetrail.core.settings import Settings
from facetrail.identity.recogniser import Recogniser
from facetrail.library.enroller import Enroller
from facetrail.library.enrolment.report import Note, Report
from facetrail.library.ranking import CastRanking, Confirmation
from facetrail.media.files import VideoFile
from facetrail.media.fingerprints import check_unchanged, fingerprint
from facetrail.timelines.analyser import analyse
from facetrail.timelines.analysis import Analysis
from facetrail.timelines.decisions import SAME_BOX, Decision
from facetrail.timelines.subjects import Subject
from facetrail.timelines.timeline import Timeline
from facetrail_ui.core.feed import FeedOwner
from facetrail_ui.core.seen import Seen
from facetrail_ui.core.signals import Notice, Signal
from facetrail_ui.core.wording import file_problem, sentence
from facetrail_ui.core.workers import Job

PREVIEW_PAUSE = 1.0  # s at least between previews of an analysis that is under way
PREVIEW_SHARE = 0.05  # of the analysis' time at most goes into them
PICTURES = 3  # of a subject's, which a name that is given during the analysis enrols

Change = Callable[[Timeline], Timeline]


def same_face(faces: Sequence[TrackedFace], box: Box) -> TrackedFace | None:
    face = max(faces, key=lambda face: face.box.iou(box), default=None)
    return face if face and face.box.iou(box) >= SAME_BOX else None


def subject_at(timeline: Timeline, moment: float, box: Box) -> Subject | None:
    """The one whose face is in this box at this time."""
    face = same_face(timeline.faces_at(moment), box)
    return timeline.subject(face.id) if face else None


class Cast:
    """Its attributes change on the interface thread. The worker makes and stores every change."""

    def __init__(self, host: FeedOwner, path: Path) -> None:
        self.shown: Timeline | None = None
        """What `rows` come from. During the analysis it covers only the start of the file."""
        self.timeline: Timeline | None = None
        """None until the whole file has been analysed. Any thread may read it."""
        self.version = 0
        self.changed = Signal[()]()
        self._host, self._path = host, path
        self._rows: list[Seen] = []
        self._job: Job | None = None
        self._recipe: object = None
        self._judge: object = None
        self._tasks = 0
        self._early: list[Change] = []
        self._ranking: CastRanking | None = None
        self._edits = 0
        self._said: dict[int, Confirmation] = {}
        """By the edit's number, until the timeline has taken it in."""
        # The worker's own.
        self._current: Timeline | None = None
        self._contents = b""
        """The fingerprint of the file that `_current` was made of."""
        self._applied = 0
        """The number of the last edit that it has taken in."""

    def rows(self) -> list[Seen]:
        """The longest on screen first."""
        return self._rows

    def faces_like(self, name: str) -> list[tuple[Seen, float]]:
        """With their log-odds, the likeliest first. Edits count from the moment they are made."""
        found = self._ranking.faces_like(name, [*self._said.values()]) if self._ranking else []
        rows = {row.number: row for row in self._rows}
        return [(rows[subject.id], odds) for subject, odds in found]

    @property
    def busy(self) -> bool:
        return self._job in self._host.jobs.running or bool(self._tasks)

    @property
    def names_waiting(self) -> bool:
        """Names were given during the analysis, and join the timeline only at its end."""
        return bool(self._early)

    @property
    def settled(self) -> bool:
        """The timeline is whole, and has taken in every edit and every change of the gallery."""
        return bool(self.timeline) and not self._tasks and self._judge == self._judge_now()

    def follow(self, version: object) -> None:
        """Catch up with the settings, the gallery and this version of the file. Call it often."""
        host = self._host
        naming = {"false_name_rate": Settings.false_name_rate, "matcher": Settings.matcher}
        settings = host.roster.enroller.timelines.settings if host.roster.enroller else Settings()
        recipe = host.recogniser, replace(settings, **naming), version  # type: ignore[arg-type]
        if host.recogniser and recipe != self._recipe:
            self._recipe = recipe
            self.analyse()
        elif self.timeline and not self._tasks and self._judge != self._judge_now():
            self._judge = self._judge_now()
            self._work(self._judge_again)

    def analyse(self) -> None:
        """Open the saved timeline, or else go through the file."""
        self.stop()
        self.timeline, self._ranking, self._judge = None, None, self._judge_now()
        if (recogniser := self._host.recogniser) and (enroller := self._host.roster.enroller):
            title = f"Analysing {self._path.name}"
            self._job = self._host.jobs.start(title, partial(self._analyse, recogniser, enroller))
        self.changed.emit()

    def stop(self) -> None:
        if self._job:
            self._job.cancel()

    def edit(
        self, shown: Timeline, change: Change, outcome: str, said: Confirmation | None = None
    ) -> None:
        """Decide on the timeline that the user was shown, which may be out of date by now."""

        def onto(current: Timeline) -> Timeline:
            return current.with_decisions(change(shown).log[len(shown.log) :])

        self._edits += 1
        self._said |= {self._edits: said} if said else {}
        self._work(partial(self._edit, self._edits, onto, outcome))

    def name_later(self, moment: float, box: Box, report: Report) -> None:
        """Once the analysis has ended, extend a decision on the face in a box to its subject."""

        def change(timeline: Timeline) -> Timeline:
            subject, gallery = subject_at(timeline, moment, box), self._host.roster.ready.gallery
            if not subject or not gallery.decisions.standing([key := report.lesson or ""]):
                return timeline
            verb = Verb.NAME if report.enrolled else Verb.NOT_THIS_PERSON
            had = None if report.enrolled else report.name
            said = timeline.decided(verb, subject.boxes, report.name, had, subject.id).log[-1]
            return timeline.with_decisions([replace(said, key=key)])

        if self.timeline:
            self._work(partial(self._change, change, ""))
        else:
            self._early.append(change)

    def keep(self) -> None:
        """Store it as `index` would. Until then, or the first edit, nothing of it is stored."""
        outcome = f"{self._path.name} is kept, so that its faces can be searched."
        self._work(partial(self._change, lambda timeline: timeline, outcome))

    def undo(self) -> None:
        def undo(enroller: Enroller) -> str:
            latest = None if self._unsaved(enroller) else self._host.roster.latest()
            own = self._current.undoable if self._current else None
            if own and (not latest or latest.id == own.key):
                return self._change(
                    Timeline.undone, f"Undid {latest or 'the last edit'}.", enroller
                )
            if latest and (outcome := self._host.roster.undo_recent()):
                self._judge_again(enroller)
                return outcome
            return "There is nothing to undo."

        self._work(undo)

    def redo(self) -> None:
        self._work(partial(self._change, Timeline.redone, "Made the edit again."))

    def _judge_now(self) -> object:
        return self._host.roster.enroller, self._host.roster.revision

    def _work(self, task: Callable[[Enroller], str]) -> None:
        """Have the worker do a task, which returns what to tell the user."""

        def done(text: str, *, problem: bool = False) -> None:
            self._tasks -= 1
            if text:
                self._host.notices.emit(Notice(text, problem))

        if enroller := self._host.roster.enroller:
            self._tasks += 1
            self._host.worker.run(partial(task, enroller), done, partial(done, problem=True))

    def _adopt(self, job: Job, timeline: Timeline, contents: bytes) -> None:
        def adopt(enroller: Enroller) -> str:
            unsaved = self._unsaved(enroller) if contents == self._contents else []
            self._contents = contents
            self._take(enroller, timeline.with_decisions(unsaved))
            return ""

        if job is self._job:
            self._work(adopt)
            while self._early:
                self._work(partial(self._change, self._early.pop(0), ""))

    # The rest runs on the job's thread or the worker's.

    def _analyse(self, recogniser: Recogniser, enroller: Enroller, job: Job) -> Notice | None:
        contents, saved = fingerprint(self._path), enroller.timelines
        timeline, problem = saved.open(self._path), None
        if timeline is None:
            due = time.monotonic() + PREVIEW_PAUSE

            def step(seconds: float, so_far: Callable[[], Analysis]) -> None:
                nonlocal due
                job.step(seconds, video.duration)
                if (start := time.monotonic()) >= due:
                    preview = Timeline.of(so_far(), enroller.identifier, saved.settings)
                    self._publish(enroller, preview, whole=False)
                    due = start + max(PREVIEW_PAUSE, (time.monotonic() - start) / PREVIEW_SHARE)

            models, cores = recogniser.models, self._host.cores
            with VideoFile(self._path) as video:
                analysis = analyse(video, models, saved.settings, threads=cores, progress=step)
            timeline, problem = saved.of(self._path, analysis), video.problem
        self._host.post(partial(self._adopt, job, timeline, contents))
        return file_problem(self._path, problem) if problem else None

    def _edit(self, number: int, change: Change, outcome: str, enroller: Enroller) -> str:
        """Saving a long video takes seconds, so it is left to the last of the edits that wait."""
        assert self._current
        self._applied = number
        try:
            self._current = change(self._current)
        finally:
            if number == self._edits and self._unsaved(enroller):
                outcome = self._change(lambda timeline: timeline, outcome, enroller)
            elif number == self._edits:
                self._publish(enroller, self._current)
        return outcome

    def _change(self, change: Change, outcome: str, enroller: Enroller) -> str:
        assert self._current
        self._take(enroller, change(self._current))  # at once, and also if it cannot be saved
        check_unchanged(self._path, self._contents)
        notes: list[Note] = []
        self._take(enroller, enroller.save(self._path, self._current, enrol=True, notes=notes))
        return " ".join([outcome, *(sentence(note.text) for note in notes)]).strip()

    def _judge_again(self, enroller: Enroller) -> str:
        assert self._current
        timeline = enroller.timelines.current(self._path, self._current)
        self._take(enroller, timeline.with_decisions(self._unsaved(enroller)))
        return ""

    def _unsaved(self, enroller: Enroller) -> list[Decision]:
        return self._current.unsaved(enroller.gallery.database.path) if self._current else []

    def _take(self, enroller: Enroller, timeline: Timeline) -> None:
        self._current = timeline
        self._publish(enroller, timeline)

    def _publish(self, enroller: Enroller, timeline: Timeline, *, whole: bool = True) -> None:
        ranking = CastRanking(timeline, enroller.identifier) if whole else None
        closest, applied = ranking.closest if ranking else {}, self._applied
        rows = [_row(subject, closest.get(subject.id)) for subject in timeline.cast]

        def take() -> None:
            if whole or self.timeline is None:
                self.shown, self.timeline = timeline, timeline if whole else None
                self._rows, self._ranking = rows, ranking
                self._said = {number: e for number, e in self._said.items() if number > applied}
                self.version += 1
                self.changed.emit()

        self._host.post(take)


def _row(subject: Subject, closest: str | None) -> Seen:
    best = subject.portraits[:PICTURES]
    pictures, moment = tuple(each.packed for each in best), best[0].time if best else None
    return Seen(subject.id, subject.name, subject.spans, pictures, closest=closest, moment=moment)
