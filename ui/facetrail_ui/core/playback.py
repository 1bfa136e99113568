"""A feed from a video file, which can be paused, stepped and sought."""

import queue
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from facetrail.cameras.sources import Clip, Fault
from facetrail.core.errors import SourceError
from facetrail.core.frame import Frame
from facetrail.core.results import FrameResult
from facetrail.core.samples import CLIP
from facetrail.detection.factory import make_detector
from facetrail.media.files import VideoFile, open_container
from facetrail.timelines.timeline import Timeline
from facetrail_ui.core.cast import Cast
from facetrail_ui.core.feed import IDLE_WAIT, Feed, FeedOwner, Trouble
from facetrail_ui.core.overlay import TimelineLandmarks
from facetrail_ui.core.reframer import Reframer
from facetrail_ui.core.review import Review
from facetrail_ui.core.seen import ROUNDING
from facetrail_ui.core.signals import Notice
from facetrail_ui.core.wording import file_problem, sentence

SPEEDS = (0.25, 0.5, 1.0, 1.5, 2.0, 4.0)
RUN_UP = 0.6  # s played unseen before a seek's target, so that faces arrive with their names
MAX_LAG = 0.25  # s; playback that falls further behind goes on from there, and does not rush
STEADY = 1.0  # s without falling behind, after which sound may go along again
RETRY = 0.5  # s between checks of whether a missing or broken file has changed
LEFT_ALONE = 3.0  # s after its last change at which an open file is opened again
PAUSED_PASSES = 3  # passes over a paused frame: to confirm a face, to ask, and to take the answer


@dataclass(frozen=True)
class _Seek:
    time: float
    rough: bool = False
    """Show the picture at once, without faces if they would have to be tracked."""
    before: bool = False
    """Stop at the last frame before the time, and not the first one from it on."""


@dataclass(frozen=True)
class PlaybackClock:
    """A time in the file, when it was due on the monotonic clock, and the speed since."""

    time: float
    due: float
    speed: float
    late: bool = False
    """It was set because playback had fallen behind."""

    def time_at(self, now: float) -> float:
        return self.time + (now - self.due) * self.speed

    def is_steady(self, now: float) -> bool:
        return not self.late or now - self.due > STEADY


class FileFeed(Feed):
    """It shows the file's timeline.

    Until that is whole, and to inspect the tracking, it tracks every frame as it comes. Where that
    takes too long, the video plays slower.
    """

    live = False

    def __init__(self, host: FeedOwner, source: Clip) -> None:
        super().__init__(host, source, "Sample clip" if source.path == CLIP else source.path.name)
        self.path = source.path
        self.duration: float | None = None
        self.playing = True
        self.ended = False
        self.speed = 1.0
        self.cast = Cast(host, source.path)
        self.review = Review(host, self.cast, source.path)
        self.reframer = Reframer(host, self.cast, self.review, source.path)
        for changed in (self.cast.changed, self.review.changed, self.reframer.changed):
            changed.connect(self._wake.set)
            changed.connect(self.changed.emit)
        self.opened_as: tuple[int, ...] = ()
        """The version of the file that is playing."""
        self.clock: PlaybackClock | None = None
        """None while the picture stands. The feed's thread sets it."""
        self.sound_delay: float | None = None
        """Seconds of sound before the first frame. None if the file has no sound."""
        self._heading: float | None = None
        self._commands: queue.SimpleQueue[_Seek | int] = queue.SimpleQueue()
        """A number is a step, forwards or back."""
        self._frames: Iterator[Frame] = iter(())
        self._ahead: Frame | None = None
        self._result: FrameResult | None = None
        self._at_end = False
        self._landmarks: TimelineLandmarks | None = None
        self._judged_by: object = None

    @property
    def seen(self) -> Cast:
        return self.cast

    @property
    def covering(self) -> bool:
        return self.review.showing is not None

    @property
    def position(self) -> float:
        return self.shot.result.frame.time if self.shot else 0.0

    @property
    def length(self) -> float:
        """The duration or, where the file does not say, as far as it has been seen."""
        reached = self.cast.shown.end if self.cast.shown else 0.0
        return self.duration or max(self.position, reached, 1.0)

    @property
    def unsaved(self) -> str:
        """What of the user's work would be lost if it were closed now, as a sentence."""
        timeline, gallery = self.cast.timeline, self._host.roster.gallery
        if timeline and gallery and timeline.unsaved(gallery.database.path):
            return "Its latest edits could not be saved, and would be lost."
        if self.cast.names_waiting:
            return "It is still being analysed, and the names that you gave are not in it yet."
        return ""

    def play(self, playing: bool = True) -> None:
        if playing and self.ended:
            self.seek(0.0)
        self.playing = playing
        self._wake.set()
        self.changed.emit()

    def set_speed(self, speed: float) -> None:
        self.speed = speed
        self._wake.set()
        self.changed.emit()

    def seek(self, seconds: float, *, rough: bool = False) -> None:
        """`rough` is for dragging: it is quick, as it tracks no faces."""
        self._heading = max(seconds, 0.0)
        self._command(_Seek(self._heading, rough))

    def skip(self, seconds: float) -> None:
        """Skips in quick succession add up, though the earlier ones have not been shown yet."""
        start = self.position if self._heading is None else self._heading
        self.seek(min(start + seconds, self.length))

    def step(self, *, back: bool = False) -> None:
        self.playing, self._heading = False, None
        self._command(-1 if back else 1)

    def go_to_doubt(self, *, back: bool = False) -> None:
        """Pause at the next moment at which the blur is least sure."""
        here = self.position if self._heading is None else self._heading
        if doubt := self.review.step(here, back=back):
            self.play(False)
            self.seek(doubt.time)
        else:
            self._host.notices.emit(Notice(f"There is no {'earlier' if back else 'later'} doubt."))

    def _command(self, command: _Seek | int) -> None:
        self.ended = False
        self._commands.put(command)
        self._wake.set()
        self.changed.emit()

    def stop(self) -> None:
        super().stop()
        self.cast.stop()
        self.review.stop()
        self.reframer.stop()

    # The rest runs on the feed's thread.

    def _run(self) -> None:
        while not self._stopped:
            tried = _version(self.path)
            try:
                with VideoFile(self.path, self._host.threads) as video:
                    self._play(video)
            except SourceError as error:
                fault = Fault.UNREADABLE if _version(self.path) else Fault.MISSING
                message = str(error).replace(str(self.path), "this file")
                self._report(Trouble(sentence(message), fault))
                while not self._stopped and _version(self.path) == tried:
                    self._sleep(RETRY)

    def _play(self, video: VideoFile) -> None:
        self._jump(video, _Seek(0.0))
        version = _version(self.path)
        delay = video.delay if _has_sound(self.path) else None

        def opened() -> None:
            self.sound_delay = delay
            self.duration, self.opened_as = video.duration, version
            self.review.reset()
            self.reframer.reset()

        self._update(opened)
        self._report(None)
        while not self._stopped and not _is_rewritten(self.path, version):
            if not self._commands.empty():
                self._obey(video)
            elif self.playing and self._host.recogniser and not self._at_end:
                self._advance(video, paced=True)
            else:
                self.clock = None
                self._reconsider()
                self._refit()
                self._sleep(IDLE_WAIT)

    def _timeline(self) -> Timeline | None:
        return None if self._host.preferences.inspect else self.cast.timeline

    def _analyse(self, frame: Frame) -> FrameResult:
        timeline = self._timeline()
        if timeline is None:
            return super()._analyse(frame)
        self._driver, result = None, timeline.result(frame)
        if recogniser := self._host.recogniser:
            self._landmarks = self._landmarks or TimelineLandmarks(make_detector(recogniser.models))
            result = self._landmarks.added(result)
        self._overlay.add(result)
        return result

    def _obey(self, video: VideoFile) -> None:
        """Of the seeks that have piled up only the last counts, and steps back add up."""
        command = self._commands.get()
        back = int(command == -1)
        while not self._commands.empty() and command != 1:
            command = self._commands.get()
            back += command == -1
        if isinstance(command, _Seek):
            self._jump(video, command)
        elif command == 1:
            self._advance(video, paced=False)
        elif self._result:
            target = self._result.frame.time - (back - 1) / video.rate
            self._jump(video, _Seek(max(target, 0.0), before=True))

    def _advance(self, video: VideoFile, *, paced: bool) -> None:
        # Decoding waits until the frame is nearly due, so that it is fresh when it is painted.
        if paced and self._ahead is None and self._result:
            last = self._result.frame
            if not self._await(last.time + min(last.duration or 1.0, 1 / video.rate)):
                return
        frame = self._ahead = self._ahead or next(self._frames, None)
        if frame is None:
            self._finish(video)
        elif not paced or self._await(frame.time):
            self._ahead = None
            result = self._analyse(frame)
            self._present(result, fresh=paced)
            if not all(face.views for face in result.faces):
                self._judged_by = None

    def _await(self, moment: float) -> bool:
        """Wait until a time in the file is due. False if something else came up meanwhile."""
        now, speed = time.monotonic(), self.speed
        if self.clock is None or self.clock.speed != speed:
            self.clock = PlaybackClock(
                self._result.frame.time if self._result else moment, now, speed
            )
        early = (moment - self.clock.time_at(now)) / speed
        if early < -MAX_LAG:
            self.clock = PlaybackClock(moment, now, speed, late=True)
        if early > ROUNDING and self._wake.wait(early):
            self._wake.clear()
            return False
        return True

    def _jump(self, video: VideoFile, seek: _Seek) -> None:
        self._start_afresh()
        self.clock, self._ahead, self._at_end = None, None, False
        if recording := self.recording:
            recording.cut()
        target = min(seek.time, video.duration or seek.time)
        result, run_up = None, 2 / video.rate if seek.rough or self._timeline() else RUN_UP
        while result is None and not self._stopped:
            start = max(target - run_up, 0.0)
            video.seek(start)
            self._frames = iter(video)
            result = self._run_up(seek, target, first=start == 0)
            run_up *= 4  # no frame was found there: the file has a gap, or ends early
        if result:
            self._present(result, fresh=False)
            self._judged_by = self._judge() if seek.rough else None
            self._host.post(partial(self._arrive, seek))

    def _arrive(self, seek: _Seek) -> None:
        """On the interface thread."""
        if self._heading == seek.time:
            self._heading = None

    def _run_up(self, seek: _Seek, target: float, *, first: bool) -> FrameResult | None:
        result = None
        for frame in self._frames:
            arrived = frame.time >= target - ROUNDING
            if arrived and seek.before and (result or not first):
                self._ahead = frame if result else None
                break
            bare = seek.rough and not self._timeline()
            result = FrameResult(frame, ()) if bare else self._analyse(frame)
            if arrived or self._stopped:
                break
        return result

    def _present(self, result: FrameResult, *, fresh: bool) -> None:
        self._result = result
        result = self._covered(result)
        if recording := self.recording:  # first, so that stopping never loses a frame on show
            recording.add(result, wait=True)
        self._show(result, fresh=fresh)

    def _covered(self, result: FrameResult) -> FrameResult:
        """What is snapped or recorded during a review has its covers, and no names."""
        frame = self.review.cover(result.frame)
        return result if frame is result.frame else FrameResult(frame, ())

    def _judge(self) -> object:
        """Changes whenever the frame on show might get other names or boxes."""
        recogniser = self._host.recogniser
        live = recogniser and recogniser.generation, self._host.preferences.tracking
        return self._timeline() or live, self.review.showing, self._host.preferences.look

    def _reconsider(self) -> None:
        """Pass a paused frame through again, so that a name shows as soon as it is taught."""
        if self._result and (judge := self._judge()) != self._judged_by:
            self._judged_by = judge
            for _ in range(PAUSED_PASSES):
                self._result = self._analyse(self._result.frame)
            self._show(self._covered(self._result), fresh=False)

    def _finish(self, video: VideoFile) -> None:
        problem, reached = video.problem, self._result.frame.time if self._result else 0.0

        def end() -> None:
            if self._commands.empty():
                self.playing, self.ended = False, True
            self.duration = self.duration or reached
            if problem:
                self._host.notices.emit(file_problem(self.path, problem))

        self._at_end = True
        self._update(end)

    def _update(self, change: Callable[[], None]) -> None:
        def apply() -> None:
            change()
            self.changed.emit()

        self._host.post(apply)


def _has_sound(path: Path) -> bool:
    """A pipe cannot be read twice, and so has none."""
    if not path.is_file():
        return False
    with open_container(path) as container:
        return bool(container.streams.audio)


def _is_rewritten(path: Path, version: tuple[int, ...]) -> bool:
    """It has changed, and then been left alone. One that is still being recorded plays on."""
    now = _version(path)
    return now not in ((), version) and abs(time.time() - now[-1] / 1e9) > LEFT_ALONE


def _version(path: Path) -> tuple[int, ...]:
    """Changes with the file's content or permissions. Empty if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
