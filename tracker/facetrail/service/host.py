"""Watches a few cameras in another process than the service's, and keeps their news for it."""

import collections
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import cv2

from facetrail.identity.recogniser import Recogniser
from facetrail.service.cameras import Report
from facetrail.service.config import CameraConfig
from facetrail.service.core import TICK
from facetrail.service.fleet import Assignment, LocalFleet, MakeFleet, Watched
from facetrail.service.heap import RELEASE_INTERVAL, release_freed_memory

MAX_UNFETCHED = 1000  # reports, and delays, held while nobody asks; the oldest go first


@dataclass(frozen=True)
class Figures:
    """One camera's, since its host started."""

    received: int = 0
    analysed: int = 0
    received_rate: float = 0.0
    analysed_rate: float = 0.0
    overloaded: bool = False

    @classmethod
    def of(cls, camera: Watched) -> Self:
        rates = camera.received_rate, camera.analysed_rate
        return cls(camera.received, camera.analysed, *rates, camera.overloaded)


@dataclass(frozen=True)
class News:
    reports: list[Report]
    delays: list[tuple[str, float]]
    """For each frame analysed: its camera, and the seconds from decoding to the result."""
    figures: dict[str, Figures]


class Host:
    """Starts at once. Ask for its news at least every tick."""

    def __init__(
        self,
        cameras: Mapping[str, CameraConfig],
        recogniser: Recogniser,
        decoder_threads: int,
        workers: int = 1,
        make_fleet: MakeFleet = LocalFleet,
    ) -> None:
        self._reports: collections.deque[Report] = collections.deque(maxlen=MAX_UNFETCHED)
        self._delays: collections.deque[tuple[str, float]] = collections.deque(maxlen=MAX_UNFETCHED)
        self._reported = threading.Event()
        self._ticked_at = self._released_at = 0.0
        assignment = Assignment(cameras, workers, self._report, self._note_delay)
        self._fleet = make_fleet(assignment, recogniser)
        self._fleet.start(decoder_threads)

    def news(self, wait: float) -> News:
        """Answers once there is a report, or after `wait` seconds."""
        if time.monotonic() - self._ticked_at >= TICK:
            self._ticked_at = time.monotonic()
            self._fleet.tick()
        if time.monotonic() - self._released_at >= RELEASE_INTERVAL:
            self._released_at = time.monotonic()
            release_freed_memory()
        self._reported.wait(wait)
        return self._news()

    def picture(self, name: str, width: int) -> bytes | None:
        picture = next(each for each in self._fleet.cameras if each.name == name).picture(width)
        return None if picture is None else cv2.imencode(".jpg", picture)[1].tobytes()

    def stop(self) -> News:
        self._fleet.stop()
        return self._news()

    def _report(self, report: Report) -> None:
        self._reports.append(report)
        self._reported.set()

    def _note_delay(self, camera: str, seconds: float) -> None:
        self._delays.append((camera, seconds))

    def _news(self) -> News:
        self._reported.clear()
        return News(
            [self._reports.popleft() for _ in range(len(self._reports))],
            [self._delays.popleft() for _ in range(len(self._delays))],
            {camera.name: Figures.of(camera) for camera in self._fleet.cameras},
        )
