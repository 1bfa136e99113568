"""The head's stand-in for a camera that runs on some node."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import ray
from ray.exceptions import RayError

from facetrail.cluster.camera_host import Figures
from facetrail.service.cameras import Report, ascii_id, log_status
from facetrail.service.config import CameraConfig
from facetrail.service.visits import EventKind, VisitChange
from facetrail.video.live import State, Status
from facetrail.video.sources import Fault
from facetrail_models.arrays import Image

PICTURE_WAIT = 3.0  # s
_LOST = Status(State.OFFLINE, Fault.DROPPED, "its Ray worker was lost")


class RemoteCamera:
    """The relay's thread changes it. Any thread may read it, and ask for its picture."""

    def __init__(self, name: str, config: CameraConfig, report: Callable[[Report], None]) -> None:
        self.name, self.id, self.source, self.config = name, ascii_id(name), config.source, config
        self.status = Status(State.CONNECTING)
        self.received = self.analysed = self.outages = 0
        self.received_rate = self.analysed_rate = 0.0
        self.overloaded = False
        self._report = report
        self._host: Any = None
        self._figures = Figures()
        self._open: dict[str, tuple[Report, VisitChange]] = {}

    def picture(self, width: int) -> Image | None:
        host = self._host
        try:
            jpeg = host and ray.get(host.picture.remote(self.name, width), timeout=PICTURE_WAIT)
        except RayError:
            return None
        return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR) if jpeg else None

    def update(self, figures: Figures, host: Any) -> None:
        """The counts go on rising when another actor takes over."""
        self.received += figures.received - self._figures.received
        self.analysed += figures.analysed - self._figures.analysed
        self.received_rate, self.analysed_rate = figures.received_rate, figures.analysed_rate
        self.overloaded, self._figures, self._host = figures.overloaded, figures, host

    def relay(self, report: Report) -> None:
        news = report.news
        if isinstance(news, Status):
            before, self.status = self.status.state, news
            log_status(self.name, news)
            if news.state is before:
                return
            self.outages += news.state is State.OFFLINE
        elif news.kind is EventKind.LEFT:
            self._open.pop(news.visit.id, None)
        else:
            self._open[news.visit.id] = report, replace(news, view=None)
        self._report(report)

    def lose_host(self) -> None:
        self.update(Figures(self._figures.received, self._figures.analysed), None)
        self._figures = Figures()
        self.end_visits()
        if self.status.state is not State.ENDED:
            self.relay(Report(self.name, _LOST, time.time(), 0.0))

    def end_visits(self) -> None:
        """Give their `left` to the visits whose actor no longer can."""
        for report, change in list(self._open.values()):
            self.relay(replace(report, news=replace(change, kind=EventKind.LEFT), time=time.time()))
