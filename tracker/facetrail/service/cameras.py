"""Cameras at work: their sources, pipelines and visits, in whichever process hosts them."""

import collections
import logging
import math
import re
import time
import unicodedata
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import cv2

from facetrail.core.frame import Frame
from facetrail.core.picture import resize
from facetrail.core.results import FrameResult
from facetrail.core.settings import Settings
from facetrail.core.threads import Bell
from facetrail.history.visits import VisitChange, Visits
from facetrail.identity.recogniser import Recogniser
from facetrail.media.drawing import annotate
from facetrail.media.live import LiveSource, State, Status
from facetrail.pipeline.driver import Driver
from facetrail.service.config import CameraConfig
from facetrail.service.heap import release_freed_memory
from facetrail.service.scheduler import Scheduler
from facetrail.service.zones import Zones
from facetrail_models.arrays import Image

log = logging.getLogger(__name__)

TICK = 0.5  # s between looks at a camera that sends nothing, whose visits must end all the same
RATE_WINDOW = 10.0  # s over which frame rates are measured
OVERLOADED = 0.75  # analysing a smaller share of the frames is overload
RECOVERED = 0.9  # and this share ends it
PATIENCE = 0.12  # s that a frame may wait, so that several cameras' detections at once cost none
FAILURE_WINDOW = 60.0  # s; a camera is failing if its work hangs for this long,
FAILURES = 3  # or raises this often within it
MAX_UNFETCHED = 1000  # reports, and delays, held while nobody asks; the oldest go first
CLOSE_WAIT = 1.0  # s for all sources together; each frozen one takes its time


@dataclass(frozen=True)
class Report:
    """Something that a camera has to tell."""

    camera: str
    news: VisitChange | Status
    time: float
    """Seconds since 1970."""
    epoch: float
    """Add it to a visit's times, which are on the monotonic clock."""


@dataclass(frozen=True)
class Figures:
    """One camera's. The counts are of frames, since its group started."""

    received: int = 0
    analysed: int = 0
    received_rate: float = 0.0
    analysed_rate: float = 0.0
    overloaded: bool = False
    failing: bool = False


@dataclass(frozen=True)
class News:
    reports: list[Report]
    delays: list[tuple[str, float]]
    """For each frame analysed: its camera, and the seconds from decoding to the result."""
    figures: dict[str, Figures]


@dataclass(frozen=True)
class Orders:
    """What a group is to do. They hold passwords, so they go in no log and no command line."""

    cameras: Mapping[str, CameraConfig]
    settings: Settings
    workers: int
    decoder_threads: int


def ascii_id(name: str) -> str:
    """For topics and addresses. A checksum keeps apart the names that ASCII would make alike."""
    plain = unicodedata.normalize("NFKD", name.lower()).encode("ascii", "ignore").decode()
    slug = "_".join(re.findall("[a-z0-9]+", plain))
    return (
        slug
        if slug.replace("_", " ") == name.lower()
        else f"{slug}-{zlib.crc32(name.encode()):08x}"
    )


def to_jpeg(picture: Image) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


class CameraGroup:
    """Cameras that share a recogniser and a few worker threads. They start at once.

    One thread asks for `news` without pause, and at last calls `stop`. Any may ask for a picture.
    """

    def __init__(self, orders: Orders, recogniser: Recogniser) -> None:
        self._reports: collections.deque[Report] = collections.deque(maxlen=MAX_UNFETCHED)
        self._delays: collections.deque[tuple[str, float]] = collections.deque(maxlen=MAX_UNFETCHED)
        self._reported = Bell()
        self._ticked_at = -math.inf
        self._recogniser = recogniser
        self._scheduler = Scheduler(min(orders.workers, len(orders.cameras)))
        self._cameras = {
            name: _Camera(name, orders, recogniser, self._scheduler, self._report, self.on_result)
            for name in orders.cameras
        }
        self._scheduler.start()

    def news(self, wait: float) -> News:
        """Answers once there is a report, or after `wait` seconds. Raises if a thread has died."""
        self._recogniser.check()
        self._scheduler.check()
        if time.monotonic() - self._ticked_at >= TICK:
            self._ticked_at = time.monotonic()
            for camera in self._cameras.values():
                camera.tick()
            release_freed_memory()
        self._reported.wait(wait)
        return self._news()

    def picture(self, name: str, width: int) -> bytes | None:
        """The latest frame that was analysed, with its faces drawn, as a JPEG at most this wide."""
        if (result := self._cameras[name].result) is None:
            return None
        frame, zoom = result.frame, min(1.0, width / result.frame.width)
        size = round(frame.width * zoom), max(1, round(frame.height * zoom))
        return to_jpeg(resize(annotate(result), size))

    def stop(self) -> News:
        """The last news, in which every visit ends."""
        for camera in self._cameras.values():
            camera.source.stop()
        self._scheduler.close()
        deadline = time.monotonic() + CLOSE_WAIT
        for camera in self._cameras.values():
            camera.end_visits()
            if time.monotonic() < deadline:
                camera.source.close()
        self._reported.close()
        return self._news()

    def on_result(self, camera: str, result: FrameResult) -> None:
        """Called on a worker's thread, for every frame that is analysed."""
        self._delays.append((camera, time.monotonic() - result.frame.decoded_at))

    def _report(self, report: Report) -> None:
        self._reports.append(report)
        self._reported.ring()

    def _news(self) -> News:
        return News(
            [self._reports.popleft() for _ in range(len(self._reports))],
            [self._delays.popleft() for _ in range(len(self._delays))],
            {name: camera.figures for name, camera in self._cameras.items()},
        )


class _Camera:
    """Its work runs on the scheduler's threads."""

    def __init__(
        self,
        name: str,
        orders: Orders,
        recogniser: Recogniser,
        scheduler: Scheduler,
        report: Callable[[Report], None],
        on_result: Callable[[str, FrameResult], None],
    ) -> None:
        self.result: FrameResult | None = None
        self.figures = Figures()
        self._name, self._scheduler = name, scheduler
        self._report, self._on_result = report, on_result
        config = orders.cameras[name]
        zones = Zones(config.watch, config.ignore) if config.watch or config.ignore else None
        settings = replace(orders.settings, min_face=config.min_face)
        self._driver = Driver(recogniser, settings, live=True, zones=zones)
        self._visits = Visits()
        self._ended, self._analysed, self._stepped_at = False, 0, time.monotonic()
        self._statuses: collections.deque[Status] = collections.deque()
        self._counts: collections.deque[tuple[float, int, int]] = collections.deque()
        self._failures = collections.deque([-math.inf] * FAILURES, maxlen=FAILURES)
        self.source = LiveSource(
            config.source, self._wake, self._note_status, orders.decoder_threads, PATIENCE
        )

    def tick(self) -> None:
        self._wake()
        now, received, analysed = time.monotonic(), self.source.received, self._analysed
        self._counts.append((now, received, analysed))
        while now - self._counts[0][0] > RATE_WINDOW:
            self._counts.popleft()
        since, received_then, analysed_then = self._counts[0]
        span, overloaded = max(now - since, TICK), self.figures.overloaded
        rate_in, rate_out = (received - received_then) / span, (analysed - analysed_then) / span
        if span > RATE_WINDOW / 2:
            enough = (RECOVERED if overloaded else OVERLOADED) * rate_in
            overloaded = rate_in > 1 and rate_out < enough
        failing = (
            self._stepped_at < now - FAILURE_WINDOW or self._failures[0] > now - FAILURE_WINDOW
        )
        self.figures = Figures(received, analysed, rate_in, rate_out, overloaded, failing)

    def end_visits(self) -> None:
        self._tell(*self._visits.close(time.monotonic()))

    def _wake(self) -> None:
        self._scheduler.request(self._step)

    def _note_status(self, status: Status) -> None:
        self._statuses.append(status)
        self._wake()

    def _step(self) -> None:
        self._stepped_at = time.monotonic()
        while self._statuses:
            self._tell(status := self._statuses.popleft())
            self._ended = status.state is State.ENDED
        if frame := self.source.take():
            self._analyse(frame)
            if self.source.waiting or self._ended:
                self._wake()
        elif self._ended:
            self.end_visits()
        else:
            self._tell(*self._visits.expire(time.monotonic()))

    def _analyse(self, frame: Frame) -> None:
        try:
            self.result = result = self._driver.step(frame)
            self._analysed += 1
            self._on_result(self._name, result)
            self._tell(*self._visits.update(result, frame.decoded_at))
        except Exception:  # one camera's odd frame must not end the watch of all
            if frame.decoded_at - self._failures[-1] > FAILURE_WINDOW:
                log.exception("Camera %s: a frame could not be analysed.", self._name)
            self._failures.append(frame.decoded_at)
            self.end_visits()

    def _tell(self, *news: VisitChange | Status) -> None:
        for item in news:
            now = time.time()
            epoch = now - time.monotonic()
            when = item.time + epoch if isinstance(item, VisitChange) else now
            self._report(Report(self._name, item, when, epoch))
