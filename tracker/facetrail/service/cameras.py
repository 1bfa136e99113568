"""One camera of the service: its source, its pipeline and its visits."""

import collections
import logging
import re
import time
import unicodedata
import zlib
from collections.abc import Callable
from dataclasses import dataclass

from facetrail.core.frame import Frame
from facetrail.core.picture import resize
from facetrail.core.results import FrameResult
from facetrail.core.settings import Settings
from facetrail.history.visits import VisitChange, Visits
from facetrail.identity.recogniser import Recogniser
from facetrail.media.drawing import annotate
from facetrail.media.live import LiveSource, State, Status
from facetrail.pipeline.driver import Driver
from facetrail.service.config import CameraConfig
from facetrail.service.scheduler import Scheduler
from facetrail.service.zones import Zones
from facetrail_models.arrays import Image

log = logging.getLogger(__name__)

RATE_WINDOW = 10.0  # s over which frame rates are measured
OVERLOADED = 0.75  # analysing a smaller share of the frames is overload
RECOVERED = 0.9  # and this share ends it
PATIENCE = 0.12  # s that a frame may wait, so that several cameras' sweeps at once cost no frames
FAILURE_PAUSE = 60.0  # s between reports of a pipeline that keeps failing


@dataclass(frozen=True)
class Report:
    """Something that a camera has to tell."""

    camera: str
    news: VisitChange | Status
    time: float
    """Seconds since 1970."""
    epoch: float
    """Add it to a visit's times, which are on the monotonic clock."""


def ascii_id(name: str) -> str:
    """For topics and addresses. A checksum keeps apart the names that ASCII would make alike."""
    plain = unicodedata.normalize("NFKD", name.lower()).encode("ascii", "ignore").decode()
    slug = "_".join(re.findall("[a-z0-9]+", plain))
    return (
        slug
        if slug.replace("_", " ") == name.lower()
        else f"{slug}-{zlib.crc32(name.encode()):08x}"
    )


def log_status(camera: str, status: Status) -> None:
    if status.state is State.OFFLINE:
        log.warning("Camera %s is offline: %s. Trying again.", camera, status.message)
    else:
        word = "is online" if status.state is State.LIVE else "has played to its end"
        log.info("Camera %s %s.", camera, word)


class Camera:
    """Its work runs on the scheduler's threads. Any thread may read its attributes."""

    def __init__(
        self,
        name: str,
        config: CameraConfig,
        recogniser: Recogniser,
        scheduler: Scheduler,
        report: Callable[[Report], None],
        on_result: Callable[["Camera", FrameResult], None],
    ) -> None:
        self.name, self.id, self.source = name, ascii_id(name), config.source
        self.status = Status(State.CONNECTING)
        self._result: FrameResult | None = None
        self.analysed = 0
        self.outages = 0
        self.received_rate = self.analysed_rate = 0.0
        self.overloaded = False
        self._scheduler = scheduler
        self._report, self._on_result = report, on_result
        zones = Zones(config.watch, config.ignore) if config.watch or config.ignore else None
        settings = Settings(min_face=config.min_face)
        self._driver = Driver(recogniser, settings, live=True, zones=zones)
        self._visits = Visits()
        self._statuses: collections.deque[Status] = collections.deque()
        self._counts: collections.deque[tuple[float, int, int]] = collections.deque()
        self._failed_at = -FAILURE_PAUSE
        self._live: LiveSource | None = None

    @property
    def received(self) -> int:
        return self._live.received if self._live else 0

    def picture(self, width: int) -> Image | None:
        result = self._result
        if result is None:
            return None
        frame, zoom = result.frame, min(1.0, width / result.frame.width)
        return resize(
            annotate(result), (round(frame.width * zoom), max(1, round(frame.height * zoom)))
        )

    def start(self, threads: int) -> None:
        self._live = LiveSource(self.source, self._wake, self._note_status, threads, PATIENCE)

    def tick(self) -> None:
        """Call it about twice a second, from one thread: visits end also when no frames come."""
        self._wake()
        now = time.monotonic()
        self._counts.append((now, self.received, self.analysed))
        while now - self._counts[0][0] > RATE_WINDOW:
            self._counts.popleft()
        since, received, analysed = self._counts[0]
        if now > since:
            self.received_rate = (self.received - received) / (now - since)
            self.analysed_rate = (self.analysed - analysed) / (now - since)
        if now - since > RATE_WINDOW / 2:
            enough = (RECOVERED if self.overloaded else OVERLOADED) * self.received_rate
            self.overloaded = self.received_rate > 1 and self.analysed_rate < enough

    def stop(self) -> None:
        if self._live:
            self._live.stop()

    def end_visits(self) -> None:
        """Call it once the scheduler is closed."""
        self._tell(*self._visits.close(time.monotonic()))

    def close(self) -> None:
        if self._live:
            self._live.close()

    def _wake(self) -> None:
        self._scheduler.request(self._step)

    def _note_status(self, status: Status) -> None:
        self._statuses.append(status)
        self._wake()

    def _step(self) -> None:
        while self._statuses:
            self._change_status(self._statuses.popleft())
        if frame := self._live and self._live.take():
            self._analyse(frame)
            if self._live and (self._live.waiting or self.status.state is State.ENDED):
                self._wake()
        elif self.status.state is State.ENDED:
            self._tell(*self._visits.close(time.monotonic()))
        else:
            self._tell(*self._visits.expire(time.monotonic()))

    def _analyse(self, frame: Frame) -> None:
        try:
            self._result = result = self._driver.step(frame)
            self.analysed += 1
            self._on_result(self, result)
            self._tell(*self._visits.update(result, frame.decoded_at))
        except Exception:  # one camera's odd frame must not end the watch of all
            if frame.decoded_at - self._failed_at > FAILURE_PAUSE:
                self._failed_at = frame.decoded_at
                log.exception("Camera %s: a frame could not be analysed.", self.name)
            self._tell(*self._visits.close(frame.decoded_at))

    def _change_status(self, status: Status) -> None:
        before, self.status = self.status.state, status
        log_status(self.name, status)
        if status.state is not before:
            self.outages += status.state is State.OFFLINE
            self._tell(status)

    def _tell(self, *news: VisitChange | Status) -> None:
        for item in news:
            now = time.time()
            epoch = now - time.monotonic()
            when = item.time + epoch if isinstance(item, VisitChange) else now
            self._report(Report(self.name, item, when, epoch))
