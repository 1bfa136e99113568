"""The service's stand-in for a camera that a `Host` watches."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace

import cv2
import numpy as np

from facetrail.history.visits import EventKind, VisitChange
from facetrail.media.live import State, Status
from facetrail.media.sources import Fault
from facetrail.service.cameras import Report, ascii_id, log_status
from facetrail.service.config import CameraConfig
from facetrail.service.host import Figures, News
from facetrail_models.arrays import Image

PICTURE_WAIT = 3.0  # s

FetchPicture = Callable[[str, int], bytes | None]
"""A camera's name and a width give a JPEG, or nothing if the host does not answer."""


class RemoteCamera:
    """The relay's thread changes it. Any thread may read it, and ask for its picture."""

    def __init__(self, name: str, config: CameraConfig, report: Callable[[Report], None]) -> None:
        self.name, self.id, self.source, self.config = name, ascii_id(name), config.source, config
        self.status = Status(State.CONNECTING)
        self.received = self.analysed = self.outages = 0
        self.received_rate = self.analysed_rate = 0.0
        self.overloaded = False
        self._report = report
        self._fetch: FetchPicture | None = None
        self._figures = Figures()
        self._open: dict[str, tuple[Report, VisitChange]] = {}

    def picture(self, width: int) -> Image | None:
        fetch = self._fetch
        jpeg = fetch and fetch(self.name, width)
        return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR) if jpeg else None

    def update(self, figures: Figures, fetch: FetchPicture | None) -> None:
        """The counts go on rising when another host takes over."""
        self.received += figures.received - self._figures.received
        self.analysed += figures.analysed - self._figures.analysed
        self.received_rate, self.analysed_rate = figures.received_rate, figures.analysed_rate
        self.overloaded, self._figures, self._fetch = figures.overloaded, figures, fetch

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

    def lose_host(self, why: str) -> None:
        self.update(Figures(self._figures.received, self._figures.analysed), None)
        self._figures = Figures()
        self.end_visits()
        if self.status.state is not State.ENDED:
            lost = Status(State.OFFLINE, Fault.DROPPED, why)
            self.relay(Report(self.name, lost, time.time(), 0.0))

    def end_visits(self) -> None:
        """Give their `left` to the visits whose host no longer can."""
        for report, change in list(self._open.values()):
            self.relay(replace(report, news=replace(change, kind=EventKind.LEFT), time=time.time()))


def pass_on(
    cameras: Mapping[str, RemoteCamera],
    fetch: FetchPicture,
    on_delay: Callable[[str, float], None],
    news: News,
) -> None:
    for name, figures in news.figures.items():
        cameras[name].update(figures, fetch)
    for report in news.reports:
        cameras[report.camera].relay(report)
    for delay in news.delays:
        on_delay(*delay)
