"""Reviewing a file's blur: the covers as they will be written, and the user's edits of them."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.identity.recogniser import Recogniser
from facetrail.media.files import VideoFile
from facetrail.redaction import DetectedFaces, Doubt, Look, Painter, Redaction, survey, write_video
from facetrail.timelines.subjects import Span
from facetrail.timelines.timeline import Timeline
from facetrail_ui.core.cast import Cast, subject_at
from facetrail_ui.core.feed import FeedOwner
from facetrail_ui.core.lanes import TrimLane
from facetrail_ui.core.seen import ROUNDING
from facetrail_ui.core.signals import Notice, Signal
from facetrail_ui.core.workers import Job

REMOVED = "Removed the cover."


class Review:
    """Everyone is hidden until shown. Edits join the timeline's, so `blur` uses them too."""

    def __init__(self, host: FeedOwner, cast: Cast, path: Path) -> None:
        self.active = False
        self.redaction: Redaction | None = None
        """None until the whole file has been searched for faces."""
        self.hidden = frozenset[int]()
        """The ids of the subjects that are covered."""
        self.doubts: list[Doubt] = []
        self.doubt: Doubt | None = None
        """The one that the user has stepped to."""
        self.changed = Signal[()]()
        self._host, self._cast, self._path = host, cast, path
        self._detected: DetectedFaces | None = None
        self._jobs: list[Job] = []
        self._planning = False
        self._painter = Painter()
        cast.changed.connect(self._plan)

    @property
    def showing(self) -> Redaction | None:
        """What the picture is covered by. Any thread may call."""
        return self.redaction if self.active else None

    @property
    def busy(self) -> bool:
        return self._planning or any(job in self._host.jobs.running for job in self._jobs)

    @property
    def ready(self) -> bool:
        """The covers on show have taken in every edit."""
        showing = self.showing
        return bool(showing and showing.timeline is self._cast.timeline and not self.busy)

    @property
    def lanes(self) -> list[TrimLane]:
        """One for each drawn cover."""
        if not (redaction := self.showing):
            return []
        return [
            TrimLane(
                f"Cover {number + 1}",
                (float(boxes["time"][0]), float(boxes["time"][-1])),
                (0.0, float(redaction.detected.times[-1])),
                partial(self._trim, redaction, number),
                partial(self._edit, partial(redaction.without_drawn, number), REMOVED),
            )
            for number, boxes in enumerate(redaction.drawn)
        ]

    def switch(self, active: bool) -> None:
        self.active = active
        if not active:
            self.stop()
        elif self._detected is None and (recogniser := self._host.recogniser):
            self._start("Finding every face", partial(self._detect, recogniser))
        self._plan()
        self.changed.emit()

    def stop(self) -> None:
        for job in self._jobs:
            job.cancel()

    def reset(self) -> None:
        """The file has changed, so nothing that was found in it holds."""
        self._detected = self.redaction = None
        self.switch(False)

    def cover(self, frame: Frame) -> Frame:
        """The frame as it is to be shown. On the feed's thread."""
        if redaction := self.showing:
            self._painter.look = self._host.preferences.look
            return self._painter.frame(frame, redaction.covers_at(frame.time))
        return frame

    def switch_person(self, moment: float, box: Box) -> None:
        """Show the person in this box throughout the file if they are hidden, or else hide them."""
        if (redaction := self.redaction) and (who := subject_at(redaction.timeline, moment, box)):
            hide, label = who.id not in self.hidden, who.name or f"Unknown {who.id}"
            outcome = f"{label} is now {'hidden' if hide else 'shown'} throughout."
            self._edit(partial(redaction.with_person, who.id, hidden=hide), outcome)

    def remove(self, moment: float, x: float, y: float) -> None:
        if redaction := self.redaction:
            self._edit(partial(redaction.without_cover, moment, x, y), REMOVED)

    def draw(self, moment: float, box: Box) -> None:
        """Cover a box from this time on, following what is under it."""

        def follow(redaction: Redaction, job: Job) -> None:
            with VideoFile(self._path, self._host.threads) as video:
                video.seek(moment)
                frames = (frame for frame in video if frame.time >= moment - ROUNDING)
                timeline = redaction.with_cover(_stepping(frames, job), box)
            seconds = timeline.decisions[-1].anchors["time"][-1] - moment
            outcome = f"The new cover follows for {seconds:.1f} s. Trim it on its lane."
            self._host.post(partial(self._edit, lambda: timeline, outcome))

        if self.redaction:
            self._start("Following the cover", partial(follow, self.redaction))

    def step(self, moment: float, *, back: bool = False) -> Doubt | None:
        """Go on to the next doubt from a time, or to the one before. None at either end."""
        doubts = self.doubts[::-1] if back else self.doubts
        if self.doubt in doubts and abs(self.doubt.time - moment) <= ROUNDING:
            ahead = doubts[doubts.index(self.doubt) + 1 :]
        else:
            ahead = [each for each in doubts if (each.time - moment) * (-1) ** back >= -ROUNDING]
        self.doubt = ahead[0] if ahead else self.doubt
        self.changed.emit()
        return ahead[0] if ahead else None

    def export(self, redaction: Redaction, look: Look, path: Path, job: Job) -> Notice:
        """A job's work."""
        with VideoFile(self._path, self._host.threads) as video:
            threads, duration = self._host.cores, video.duration
            write_video(path, video, redaction, look, threads, lambda f: job.step(f.time, duration))
        return Notice(f"Saved the blurred video as {path.name}.")

    def _trim(self, redaction: Redaction, number: int, span: Span) -> None:
        def follow(job: Job) -> None:
            with VideoFile(self._path, self._host.threads) as video:
                timeline = redaction.with_span(
                    number, *span, video, lambda f: job.step(f.time, None)
                )
            start, end = timeline.decisions[-1].anchors["time"][[0, -1]]
            outcome = f"Cover {number + 1} now lasts {end - start:.1f} s."
            self._host.post(partial(self._edit, lambda: timeline, outcome))

        self._start("Following the cover", follow)

    def _edit(self, change: Callable[[], Timeline], outcome: str) -> None:
        if self._cast.timeline:
            self._cast.edit(self._cast.timeline, lambda _: change(), outcome)

    def _start(self, title: str, work: Callable[[Job], None]) -> None:
        running = [job for job in self._jobs if job in self._host.jobs.running]
        self._jobs = [*running, self._host.jobs.start(title, work)]
        self.changed.emit()

    def _detect(self, recogniser: Recogniser, job: Job) -> None:
        """On a job's thread. Without its result there is nothing to review."""

        def take() -> None:
            self._detected = detected
            self._plan()

        def give_up() -> None:
            if job in self._jobs[-1:]:  # and not one that was cancelled before another began
                self._jobs.pop()  # it is not cancelled now, so that its error is told
                self.switch(False)

        try:
            with VideoFile(self._path, self._host.threads) as video:
                progress = partial(job.step, total=video.duration)
                detected = survey(
                    video,
                    recogniser.models,
                    embed=True,
                    threads=self._host.cores,
                    progress=progress,
                )
        except BaseException:
            self._host.post(give_up)
            raise
        self._host.post(take)

    def _plan(self) -> None:
        """Have the worker lay the covers over the timeline as it is now."""
        detected, timeline, recogniser = self._detected, self._cast.timeline, self._host.recogniser
        if not (self.active and detected and timeline and recogniser) or self._planning:
            return
        if self.redaction and self.redaction.timeline is timeline:
            return

        def plan() -> tuple[Redaction, frozenset[int], list[Doubt]]:
            redaction = Redaction(detected, timeline, recogniser.identifier)
            hidden = (each.id for each in timeline.subjects if redaction.is_hidden(each.id))
            return redaction, frozenset(hidden), redaction.doubts()

        def take(planned: tuple[Redaction, frozenset[int], list[Doubt]]) -> None:
            self._planning = False
            if detected is self._detected:
                self.redaction, self.hidden, self.doubts = planned
            self._plan()
            self.changed.emit()

        def failed(message: str) -> None:
            self._planning = False
            self.switch(False)
            self._host.notices.emit(Notice(message, problem=True))

        self._planning = True
        self._host.worker.run(plan, take, failed)


def _stepping(frames: Iterable[Frame], job: Job) -> Iterator[Frame]:
    for frame in frames:
        job.step(frame.time, None)
        yield frame
