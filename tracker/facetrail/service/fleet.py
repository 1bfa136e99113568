"""All of a service's cameras. The rest of the service does not know where they run."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from facetrail.core.results import FrameResult
from facetrail.core.threads import cores
from facetrail.identity.recogniser import Recogniser
from facetrail.media.live import Status
from facetrail.media.sources import Source
from facetrail.service.cameras import Camera, Report
from facetrail.service.config import CameraConfig
from facetrail.service.scheduler import Scheduler
from facetrail_models.arrays import Image


class Watched(Protocol):
    """What the page, the metrics and MQTT read of a camera, from any thread."""

    name: str
    id: str
    source: Source
    status: Status
    analysed: int
    outages: int
    received_rate: float
    analysed_rate: float
    overloaded: bool

    @property
    def received(self) -> int: ...

    def picture(self, width: int) -> Image | None:
        """The latest frame that was analysed, with its faces drawn, at most this wide."""


class Fleet(Protocol):
    @property
    def cameras(self) -> Sequence[Watched]: ...

    def start(self, decoder_threads: int) -> None: ...

    def tick(self) -> None:
        """Called about twice a second."""

    def stop(self) -> None:
        """Stop analysing, and end every visit."""

    def close(self, deadline: float) -> None:
        """Wait for connections to end, but not past this time on the monotonic clock."""


@dataclass(frozen=True)
class Assignment:
    """The cameras to watch, and whom to tell. The callbacks never wait."""

    cameras: Mapping[str, CameraConfig]
    workers: int | None
    report: Callable[[Report], None]
    on_delay: Callable[[str, float], None]
    """A camera's name, and the seconds from a decoded frame to its result."""


class LocalFleet:
    """The cameras on this machine. They share the recogniser and a few worker threads."""

    def __init__(self, assignment: Assignment, recogniser: Recogniser) -> None:
        self._on_delay = assignment.on_delay
        self._scheduler = Scheduler(min(assignment.workers or cores(), len(assignment.cameras)))
        self.cameras = [
            Camera(name, config, recogniser, self._scheduler, assignment.report, self.on_result)
            for name, config in assignment.cameras.items()
        ]

    def on_result(self, camera: Camera, result: FrameResult) -> None:
        """Called on a worker's thread, for every frame that is analysed."""
        self._on_delay(camera.name, time.monotonic() - result.frame.decoded_at)

    def start(self, decoder_threads: int) -> None:
        self._scheduler.start()
        for camera in self.cameras:
            camera.start(decoder_threads)

    def tick(self) -> None:
        for camera in self.cameras:
            camera.tick()

    def stop(self) -> None:
        for camera in self.cameras:
            camera.stop()
        self._scheduler.close()
        for camera in self.cameras:
            camera.end_visits()

    def close(self, deadline: float) -> None:
        for camera in self.cameras:
            if time.monotonic() < deadline:  # each frozen camera takes its time
                camera.close()


MakeFleet = Callable[[Assignment, Recogniser], Fleet]
