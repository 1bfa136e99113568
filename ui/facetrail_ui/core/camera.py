"""A feed from a webcam or a network camera."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from facetrail.cameras.live import LiveSource, State
from facetrail.cameras.webcams import Webcam, list_webcams
from facetrail.core.results import FrameResult
from facetrail.media.address import Address
from facetrail.media.exports import json_line, mot_rows
from facetrail.timelines.visits import Visits
from facetrail_ui.core.feed import IDLE_WAIT, Feed, FeedOwner, Trouble
from facetrail_ui.core.seen import VisitLog
from facetrail_ui.core.wording import sentence

KEPT_BOXES = 50_000  # for export; half an hour of one face, in about 25 MB


def attached_webcams() -> list[Webcam]:
    """It can take a second. A webcam goes by its name where it can, which outlasts a replug."""
    webcams = list_webcams()
    if not webcams and Path("/dev/video0").exists():
        return [Webcam()]  # one that this user may not open is not listed; opening it says so
    names = [webcam.name for webcam in webcams]
    return [replace(one, device=None) if names.count(one.name) == 1 else one for one in webcams]


@dataclass(frozen=True, slots=True)
class TrackLines:
    """One frame with faces, in both formats of export."""

    jsonl: str
    mot: str
    photos: tuple[int | None, ...]
    """For each face, the one that its name rests on."""


class CameraFeed(Feed):
    live = True

    def __init__(self, host: FeedOwner, source: Address | Webcam) -> None:
        super().__init__(host, source, str(source))
        self.observer: Callable[[FrameResult], None] | None = None
        """Gets every result, on the feed's thread."""
        self._log, self._visits = VisitLog(host.post), Visits()
        self._epoch = time.time() - time.monotonic()  # visits need a clock that never runs back
        self._lines: deque[TrackLines] = deque()
        self._boxes = 0
        self._lines_lock = threading.Lock()

    @property
    def seen(self) -> VisitLog:
        return self._log

    def tracks(self) -> list[TrackLines]:
        """The latest frames that had faces, but for those that show someone since forgotten.

        Any thread may call, but not the interface's.
        """
        with self._lines_lock:
            photos = {photo for lines in self._lines for photo in lines.photos if photo}
        if (gallery := self._host.roster.gallery) and (gone := gallery.forgotten(photos)):
            with self._lines_lock:
                self._lines = deque(lines for lines in self._lines if gone.isdisjoint(lines.photos))
                self._boxes = sum(len(lines.photos) for lines in self._lines)
        with self._lines_lock:
            return list(self._lines)

    def _run(self) -> None:
        wake = self._wake.set
        with LiveSource(self.source, wake, lambda _: wake(), self._host.threads) as camera:
            while not self._stopped:
                status = camera.status
                offline = status.state is State.OFFLINE
                self._report(Trouble(sentence(status.message), status.fault) if offline else None)
                if frame := camera.take():
                    self._handle(self._analyse(frame))
                else:
                    self._log.add(self._visits.expire(self._epoch + time.monotonic()))
                    self._refit()
                    self._sleep(IDLE_WAIT)

    def _handle(self, result: FrameResult) -> None:
        self._publish(result)
        self._log.add(self._visits.update(result, self._epoch + time.monotonic()))
        if observer := self.observer:
            observer(result)
        if result.faces:
            photos = tuple(face.photo for face in result.faces)
            with self._lines_lock:
                self._lines.append(TrackLines(json_line(result), mot_rows(result), photos))
                self._boxes += len(photos)
                while self._boxes > KEPT_BOXES:
                    self._boxes -= len(self._lines.popleft().photos)
