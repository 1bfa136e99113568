"""One open source: a thread that runs the pipeline and prepares pictures for the screen."""

import statistics
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

from facetrail.cameras.sources import Fault, Source
from facetrail.cameras.webcams import Webcam
from facetrail.core.frame import Frame
from facetrail.core.results import FrameResult
from facetrail.core.threads import Thread
from facetrail.identity.recogniser import Recogniser
from facetrail.pipeline.driver import Driver
from facetrail_ui.core.hiding import CoveredResult, Hider, veiled
from facetrail_ui.core.overlay import Overlay, Shot
from facetrail_ui.core.pixels import fitted
from facetrail_ui.core.preferences import Preferences
from facetrail_ui.core.recording import LiveRecorder
from facetrail_ui.core.roster import Roster
from facetrail_ui.core.seen import Seen
from facetrail_ui.core.signals import Notice, Post, Signal
from facetrail_ui.core.wording import describe_error
from facetrail_ui.core.workers import Jobs, Worker

METER_SPAN = 2.0  # s; long enough for steady figures

IDLE_WAIT = 0.1  # s between looks at names and settings while no frame comes


class Meter:
    """The frame rate and delay of what has really been painted."""

    def __init__(self) -> None:
        self._paints: deque[tuple[float, float]] = deque()

    def note(self, decoded_at: float) -> None:
        """A frame that was decoded at this time, on the monotonic clock, has just been painted."""
        now = time.monotonic()
        self._paints.append((now, now - decoded_at))
        self._expire(now)

    def reading(self) -> tuple[float, float] | None:
        """Frames a second, and the median seconds from decoding to paint. None when idle."""
        self._expire(time.monotonic())
        paints = self._paints
        if len(paints) < 2 or paints[-1][0] == paints[0][0]:
            return None
        rate = (len(paints) - 1) / (paints[-1][0] - paints[0][0])
        return rate, statistics.median(delay for _, delay in paints)

    def _expire(self, now: float) -> None:
        while self._paints and now - self._paints[0][0] > METER_SPAN:
            self._paints.popleft()


class FeedOwner(Protocol):
    """What a feed needs of the session. Its thread reads these as they change."""

    post: Post
    notices: Signal[Notice]
    threads: int
    """For decoding what is shown."""
    cores: int
    """For a job on a whole file."""
    preferences: Preferences
    recogniser: Recogniser | None
    roster: Roster
    worker: Worker
    jobs: Jobs


class SeenList(Protocol):
    version: int
    """Rises with every change."""

    def rows(self) -> list[Seen]: ...


@dataclass(frozen=True)
class Trouble:
    message: str
    fault: Fault | None = None
    """None if it is the program that failed, and not the source. Then nothing is retried."""


class Feed(ABC):
    live: bool

    def __init__(self, host: FeedOwner, source: Source, title: str) -> None:
        self.source, self.title = source, title
        self.trouble: Trouble | None = None
        self.recording: LiveRecorder | None = None
        self.meter = Meter()
        self.shot_ready = Signal[()]()
        self.changed = Signal[()]()
        """Anything but the picture has."""
        self.thread = Thread("feed", self._guard)
        self.encoders: list[threading.Thread] = []
        """Of recordings, which may still be finishing their files."""
        self._host = host
        self._room = 640, 360
        self._wake = threading.Event()
        self._stopped = False
        self._newest: Shot | None = None
        self._delivered: Shot | None = None
        self._hider: Hider | None = None
        self._undelivered = threading.Event()
        self._reported: Trouble | None = None
        self._shown_as: tuple[tuple[int, int], bool, bool] | None = None
        self._start_afresh()

    @property
    @abstractmethod
    def seen(self) -> SeenList:
        """Who has appeared in it."""

    @property
    def shot(self) -> Shot | None:
        """The picture on show. A bare one is gone the moment that hiding is switched on."""
        shot = self._delivered
        return None if shot and self._is_withheld(shot.result) else shot

    @property
    def hiding(self) -> bool:
        """It is a camera, and their faces are to be hidden. Any thread may call."""
        return self.live and self._host.preferences.hide_faces

    @property
    def hiding_problem(self) -> str:
        """Why faces cannot be found, so that the whole picture is covered."""
        hider = self._hider
        return hider.problem if hider else ""

    @property
    def covering(self) -> bool:
        """Its pictures come with their faces covered."""
        return self.hiding

    @property
    def running(self) -> bool:
        return any(thread.is_alive() for thread in (self.thread, *self.encoders))

    def fit(self, width: int, height: int) -> None:
        """Make pictures for a view of this many device pixels."""
        self._room = max(width, 2), max(height, 2)
        self._wake.set()

    def record(self, path: Path) -> None:
        def ended(recording: LiveRecorder, outcome: Notice) -> None:
            if self.recording is recording:
                self.stop_recording()
            self._host.notices.emit(outcome)

        host = self._host
        self.recording = LiveRecorder(
            path, host.roster.colour_of, lambda *end: host.post(partial(ended, *end))
        )
        self.encoders = [*filter(threading.Thread.is_alive, self.encoders), self.recording.thread]
        self.changed.emit()

    def stop_recording(self) -> None:
        if self.recording:
            self.recording.stop()
            self.recording = None
            self.changed.emit()

    def stop(self) -> None:
        """Begin to close, without waiting."""
        self._stopped = True
        self.stop_recording()
        self._wake.set()

    def _is_withheld(self, result: FrameResult) -> bool:
        return self.hiding and not isinstance(result, CoveredResult)

    # The rest runs on the feed's thread.

    @abstractmethod
    def _run(self) -> None:
        """Show frames until the feed is stopped."""

    def _guard(self) -> None:
        try:
            self._run()
        except BaseException as error:
            if not self._stopped:  # closing may have taken the recogniser from under it
                self._report(Trouble(describe_error(error)))

    def _start_afresh(self) -> None:
        """No track outlasts a jump."""
        self._driver: Driver | None = None
        self._recogniser: Recogniser | None = None
        self._overlay = Overlay()

    def _analyse(self, frame: Frame) -> FrameResult:
        """Until the models are loaded, frames pass through without faces."""
        recogniser, settings = self._host.recogniser, self._host.preferences.tracking
        if recogniser is None:
            return FrameResult(frame, ())
        if recogniser is not self._recogniser:  # it is new, or takes the place of one that failed
            self._start_afresh()
        driver = self._driver = self._driver or Driver(recogniser, live=self.live)
        self._recogniser, driver.settings = recogniser, settings
        result = driver.step(frame)
        self._overlay.add(result)
        return result

    def _publish(self, result: FrameResult) -> None:
        """Show and record a camera's frame or, while its faces are hidden, those that are due."""
        recording = self.recording  # first, so that one begun after hiding gets no bare frame
        preferences, recogniser = self._host.preferences, self._host.recogniser
        due: Sequence[FrameResult] = [result]
        if preferences.hide_faces:
            made_of = recogniser.models if recogniser else None, preferences.tracking.min_face
            if not self._hider or self._hider.made_of != made_of:
                self._hider = Hider(*made_of)
            due = self._hider.update(result.frame, preferences.look)
        else:
            self._hider = None
        if due:
            self._show(due[-1], fresh=True)
        elif not self._newest or self._is_withheld(self._newest.result):
            self._show(veiled(result.frame, preferences.look), fresh=False)
        if recording:
            for each in due:
                recording.add(each, wait=False)

    def _layout(self) -> tuple[tuple[int, int], bool, bool]:
        mirror = isinstance(self.source, Webcam) and self._host.preferences.mirror
        return self._room, mirror, self.hiding

    def _show(self, result: FrameResult, *, fresh: bool) -> None:
        room, mirror, _ = self._shown_as = self._layout()
        if self._is_withheld(result):
            result = veiled(result.frame, self._host.preferences.look)
        pixels, overlay = fitted(result.frame, room, mirror=mirror), self._overlay
        marks = () if isinstance(result, CoveredResult) else overlay.marks
        self._newest = Shot(result, pixels, marks, tuple(overlay.efforts), mirror, fresh)
        # However far the interface falls behind, only one picture waits for it.
        if not self._undelivered.is_set():
            self._undelivered.set()
            self._host.post(self._deliver)

    def _refit(self) -> None:
        """Make the picture that stands still again, if its view has changed."""
        if self._newest and self._shown_as != self._layout():
            self._show(self._newest.result, fresh=False)

    def _sleep(self, seconds: float) -> None:
        """Ends early if there is something to do."""
        self._wake.wait(seconds)
        self._wake.clear()

    def _report(self, trouble: Trouble | None) -> None:
        def announce() -> None:
            self.trouble = trouble
            self.changed.emit()

        if trouble != self._reported:
            self._reported = trouble
            self._host.post(announce)

    def _deliver(self) -> None:
        """On the interface thread."""
        self._undelivered.clear()
        if self._delivered is not self._newest:
            first, self._delivered = self.shot is None, self._newest
            self.shot_ready.emit()
            if first:
                self.changed.emit()
