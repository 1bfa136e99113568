"""Keeps all of a service's cameras running. The rest of the service does not know where they do."""

import functools
import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from facetrail.cameras.live import State, Status
from facetrail.cameras.sources import NEEDS_USER, Fault
from facetrail.core.threads import Thread
from facetrail.service.cameras.group import CameraReport, Figures, News, Orders, ascii_id
from facetrail.service.cameras.hosts import Host, HostLostError
from facetrail.service.cameras.static_faces import Spot
from facetrail.service.config import CameraConfig
from facetrail.timelines.visits import EventKind, VisitChange

log = logging.getLogger(__name__)

FIRST_RESTART = 1.0  # s after a host is lost, doubled each time that it is lost again
# Each new host logs in to its cameras at once, and they lock an account that fails too often.
LONGEST_RESTART = 300.0  # s
STEADY = 60.0  # s; a host that lasted this long starts the back-off afresh
STOP_WAIT = 3.0  # s for the hosts' last reports


class Camera:
    """What the service knows of a camera. Its host's relay changes it, and any thread may read."""

    def __init__(
        self, name: str, config: CameraConfig, report: Callable[[CameraReport], None]
    ) -> None:
        self.name, self.id, self.config = name, ascii_id(name), config
        self.status = Status(State.CONNECTING)
        self.figures = Figures()
        self.received = self.analysed = self.outages = 0
        """They go on rising when another host takes over."""
        self.static_faces: tuple[Spot, ...] = ()
        """The posters that it sees."""
        self._report = report
        self._host: Host | None = None
        self._open: dict[str, tuple[CameraReport, VisitChange]] = {}

    def picture(self, width: int) -> bytes | None:
        """The latest frame that was analysed, with its faces drawn, as a JPEG at most this wide."""
        host = None if self.status.state is State.OFFLINE else self._host
        return host.picture(self.name, width) if host else None

    def update(self, figures: Figures, host: Host) -> None:
        before = self.figures if figures.received >= self.figures.received else Figures()
        self.received += figures.received - before.received
        self.analysed += max(figures.analysed - before.analysed, 0)
        if figures.static_faces is not None and before.static_faces not in (
            None,
            figures.static_faces,
        ):
            self.static_faces = figures.static_faces
        small = figures.substream
        if small and small != self.figures.substream and small.state is State.OFFLINE:
            log.warning("Camera %s: its substream is offline: %s.", self.name, small.message)
        self.figures, self._host = figures, host

    def relay(self, report: CameraReport) -> None:
        news = report.news
        if isinstance(news, Status):
            if not self._change_status(news):
                return
        elif news.kind is EventKind.LEFT:
            self._open.pop(news.visit.id, None)
        else:
            self._open[news.visit.id] = replace(report, footage=()), replace(news, view=None)
        self._report(report)

    def lose_host(self, why: str | None) -> None:
        """End the visits that the host no longer can. With a cause, the camera goes offline."""
        self.figures, self._host = Figures(), None
        for report, change in list(self._open.values()):
            self.relay(replace(report, news=replace(change, kind=EventKind.LEFT), time=time.time()))
        if why and self.status.state is not State.ENDED:
            self.relay(
                CameraReport(self.name, Status(State.OFFLINE, Fault.DROPPED, why), time.time(), 0)
            )

    def _change_status(self, status: Status) -> bool:
        """Whether it makes an event. Within one outage, only a cause that needs the user does."""
        before, self.status = self.status, status
        if status.state is State.OFFLINE:
            log.warning("Camera %s is offline: %s. Trying again.", self.name, status.message)
            self.outages += before.state is not State.OFFLINE
        else:
            word = "is online" if status.state is State.LIVE else "has played to its end"
            log.info("Camera %s %s.", self.name, word)
        return status.state is not before.state or (
            status.fault in NEEDS_USER and status.fault is not before.fault
        )


class Supervisor:
    """Deals the cameras out among the hosts, and has a thread relay each host's news.

    A host that is lost is started again. An error that a host raises ends its relay, and `check`
    raises it. `report` and `on_delay` must never wait.
    """

    def __init__(
        self,
        hosts: Sequence[Host],
        report: Callable[[CameraReport], None],
        on_delay: Callable[[str, float], None],
    ) -> None:
        self.cameras: list[Camera] = []
        self._hosts, self._report, self._on_delay = hosts, report, on_delay
        self._groups: list[dict[str, Camera]] = [{} for _ in hosts]
        """Each host's cameras. A change replaces the dictionary, by which its relay notices."""
        self._stopping = threading.Event()
        self._relays: list[Thread] = []
        self._dealing = threading.RLock()

    def watch(self, cameras: Mapping[str, CameraConfig]) -> None:
        """These, from now on. A new one goes to the host that has fewest. Any thread may call."""
        with self._dealing:
            known = {camera.name: camera for camera in self.cameras}
            groups = [{n: c for n, c in group.items() if n in cameras} for group in self._groups]
            for name, config in cameras.items():
                camera = known.setdefault(name, Camera(name, config, self._report))
                camera.config = config
                if not any(name in group for group in groups):
                    min(groups, key=len)[name] = camera
            self.cameras, self._groups = [known[name] for name in cameras], groups

    def start(self, orders: Orders) -> None:
        """`orders` hold what all hosts share. Their cameras and workers are filled in."""
        self._orders, self._stopping = orders, threading.Event()
        self._relays = [
            Thread("camera relay", functools.partial(self._keep, number, orders, self._stopping))
            for number in range(len(self._hosts))
        ]
        for relay in self._relays:
            relay.start()

    def move_to(self, hosts: Sequence[Host]) -> None:
        """End every visit, and go on with the same cameras on these hosts."""
        self.stop()
        with self._dealing:
            self._hosts, self._groups = hosts, [{} for _ in hosts]
            self.watch({camera.name: camera.config for camera in self.cameras})
        self.start(self._orders)

    def check(self) -> None:
        for relay in self._relays:
            relay.check()

    def stop(self) -> None:
        """Stop analysing, and end every visit."""
        self._stopping.set()
        self._join(STOP_WAIT)
        for host in self._hosts:
            host.close()
        self._join(STOP_WAIT / 3)
        for camera in self.cameras:
            camera.lose_host(None)

    def _join(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for relay in self._relays:
            relay.join_by(deadline)

    def _keep(self, number: int, shared: Orders, stopping: threading.Event) -> None:
        host, pause = self._hosts[number], FIRST_RESTART
        cameras: dict[str, Camera] = {}
        """All that the host has had, since one that is removed still has visits to end."""

        def orders(group: Mapping[str, Camera]) -> Orders:
            cameras.update(group)
            configs = {n: c.config for n, c in group.items() if c not in ended}
            spots = {name: camera.static_faces for name, camera in group.items()}
            return replace(shared, cameras=configs, workers=host.workers, static_faces=spots)

        while True:
            began, group = time.monotonic(), self._groups[number]
            ended = [camera for camera in group.values() if camera.status.state is State.ENDED]
            try:
                host.start(orders(group))
                while not stopping.is_set():
                    if group is not self._groups[number]:
                        host.obey(orders(group := self._groups[number]))
                    self._take(host.news(), host, cameras)
                self._take(host.stop(), host, cameras)
            except HostLostError as error:
                for name, camera in cameras.items():
                    told = name in group and not stopping.is_set()
                    camera.lose_host(str(error) if told else None)
            finally:
                host.close()  # also one that is only out of reach, so no camera is watched twice
            if time.monotonic() - began > STEADY:
                pause = FIRST_RESTART
            if stopping.wait(pause):
                return
            pause = min(2 * pause, LONGEST_RESTART)

    def _take(self, news: News, host: Host, cameras: Mapping[str, Camera]) -> None:
        for name, figures in news.figures.items():
            cameras[name].update(figures, host)
        for report in news.reports:
            cameras[report.camera].relay(report)
        for delay in news.delays:
            self._on_delay(*delay)
