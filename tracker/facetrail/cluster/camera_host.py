"""The Ray actor that watches a few cameras on one node, and keeps their news for the head."""

import collections
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import cv2

from facetrail.cluster.shipping import ModelFiles
from facetrail.recognition.recogniser import Recogniser
from facetrail.recordings.snapshot import Snapshot
from facetrail.service.cameras import Report
from facetrail.service.config import CameraConfig
from facetrail.service.core import TICK
from facetrail.service.fleet import Assignment, LocalFleet, Watched
from facetrail.service.heap import release_freed_memory, share_one_heap
from facetrail.settings import Settings

MAX_UNFETCHED = 1000  # reports, and delays, held while the head does not ask; the oldest go first
RELEASE_INTERVAL = 15.0  # s; seldom, since memory that is used again must be mapped again


@dataclass(frozen=True)
class Figures:
    """One camera's, since this actor started."""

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


class CameraHost:
    """The cameras come with `start`, since Ray's head keeps a constructor's arguments."""

    def __init__(self) -> None:
        share_one_heap()
        self._reports: collections.deque[Report] = collections.deque(maxlen=MAX_UNFETCHED)
        self._delays: collections.deque[tuple[str, float]] = collections.deque(maxlen=MAX_UNFETCHED)
        self._reported = threading.Event()
        self._ticked_at = self._released_at = 0.0

    def start(
        self,
        cameras: Mapping[str, CameraConfig],
        models: ModelFiles,
        gallery: Snapshot,
        settings: Settings,
        decoder_threads: int,
    ) -> News:
        self._gallery = gallery
        recogniser = Recogniser(models.load(), gallery, settings)
        self._fleet = LocalFleet(Assignment(cameras, 1, self._report, self._note_delay), recogniser)
        self._fleet.start(decoder_threads)
        return self._news()

    def exchange(self, gallery: Snapshot | None) -> News:
        """Take the gallery if it has changed. Answers once there is a report, or after a tick."""
        if gallery:
            self._gallery.update(gallery)
        if time.monotonic() - self._ticked_at >= TICK:
            self._ticked_at = time.monotonic()
            self._fleet.tick()
        if time.monotonic() - self._released_at >= RELEASE_INTERVAL:
            self._released_at = time.monotonic()
            release_freed_memory()
        self._reported.wait(TICK)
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
