"""Spreads many cameras over a few processes, each of which shares its models among its cameras.

One process can keep only about one core busy with analysis: its threads wait for Python's lock.
"""

import functools
import logging
import math
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from pathlib import Path

from facetrail.core.children import Children
from facetrail.core.settings import Settings
from facetrail.core.threads import cores
from facetrail.identity.recogniser import Recogniser
from facetrail.media.live import State
from facetrail.service.config import CameraConfig, Config
from facetrail.service.fleet import Assignment, LocalFleet, MakeFleet, Watched
from facetrail.service.heap import share_one_heap
from facetrail.service.host import Host, News
from facetrail.service.remote_camera import PICTURE_WAIT, RemoteCamera, pass_on
from facetrail.storage.gallery import Gallery
from facetrail_models.devices import Device
from facetrail_models.sets import load_models

CAMERAS_PER_PROCESS = 4  # about as many crowded ones as one core follows at their full rate
POLL = 0.1  # s between a child's reports
RESTART_PAUSE = 2.0  # s after a child has crashed
STOP_WAIT = 3.0  # s for a child's last reports


def fleet_for(config: Config, folder: Path, local: MakeFleet = LocalFleet) -> MakeFleet:
    """`local` runs the cameras within each process, and `folder` holds the gallery."""
    usual = min(config.workers or cores(), math.ceil(len(config.cameras) / CAMERAS_PER_PROCESS))
    count = min(config.processes or usual, len(config.cameras))
    if count <= 1:
        return local
    settings = Settings(false_name_rate=config.false_name_rate)
    return functools.partial(SpreadFleet, count, folder, settings, local)


@dataclass(frozen=True)
class _Orders:
    """What a child needs to begin. It travels by a pipe, since it holds passwords."""

    models: str
    device: Device
    folder: Path
    settings: Settings
    local: MakeFleet
    workers: int
    decoder_threads: int = 1


class SpreadFleet:
    """The cameras are dealt out among this process and its children."""

    def __init__(
        self,
        count: int,
        folder: Path,
        settings: Settings,
        local: MakeFleet,
        assignment: Assignment,
        recogniser: Recogniser,
    ) -> None:
        names, models = list(assignment.cameras), recogniser.models
        own, *others = ({n: assignment.cameras[n] for n in names[i::count]} for i in range(count))
        workers = max((assignment.workers or cores()) // count, 1)
        self._orders = _Orders(models.name, models.device, folder, settings, local, workers)
        self._own = local(replace(assignment, cameras=own, workers=workers), recogniser)
        self._children, self._stopping = Children(), threading.Event()
        self._relays = [_Relay(each, assignment, self._children, self._stopping) for each in others]
        cameras: list[Watched] = [*self._own.cameras]
        cameras += [camera for relay in self._relays for camera in relay.cameras.values()]
        self.cameras: Sequence[Watched] = sorted(cameras, key=lambda c: names.index(c.name))

    def start(self, decoder_threads: int) -> None:
        for relay in self._relays:
            relay.start(replace(self._orders, decoder_threads=decoder_threads))
        self._own.start(decoder_threads)

    def tick(self) -> None:
        for relay in self._relays:
            if relay.failure:
                raise relay.failure
        self._own.tick()

    def stop(self) -> None:
        self._stopping.set()
        self._own.stop()
        for relay in self._relays:
            relay.join(STOP_WAIT)
        self._children.close()
        for relay in self._relays:
            relay.join(STOP_WAIT)

    def close(self, deadline: float) -> None:
        self._own.close(deadline)


class _Relay:
    """The thread that keeps one child running, and passes on what its cameras report."""

    def __init__(
        self,
        cameras: Mapping[str, CameraConfig],
        assignment: Assignment,
        children: Children,
        stopping: threading.Event,
    ) -> None:
        self.cameras = {n: RemoteCamera(n, c, assignment.report) for n, c in cameras.items()}
        self.failure: Exception | None = None
        self._on_delay, self._children, self._stopping = assignment.on_delay, children, stopping
        self._thread = threading.Thread(target=self._work, name="relay", daemon=True)

    def start(self, orders: _Orders) -> None:
        self._orders = orders
        self._thread.start()

    def join(self, timeout: float) -> None:
        if self._thread.is_alive():
            self._thread.join(timeout)

    def _work(self) -> None:
        while True:
            try:
                self._watch()
            except BrokenProcessPool:
                if not self._stopping.is_set():
                    for camera in self.cameras.values():
                        camera.lose_host("the process that read it crashed")
            except Exception as error:  # raised again by `tick`, which ends the service
                self.failure = error
            for camera in self.cameras.values():
                camera.end_visits()
            if self.failure or self._stopping.wait(RESTART_PAUSE):
                return

    def _watch(self) -> None:
        cameras = {n: c.config for n, c in self.cameras.items() if c.status.state != State.ENDED}
        if not cameras:
            return
        child = self._children.start(share_one_heap)

        def picture(name: str, width: int) -> bytes | None:
            try:
                return child.submit(_picture, name, width).result(PICTURE_WAIT)
            except (RuntimeError, TimeoutError):  # it has crashed, was stopped, or is too busy
                return None

        take = functools.partial(pass_on, self.cameras, picture, self._on_delay)
        try:
            take(child.submit(_start, cameras, self._orders).result())
            while not self._stopping.wait(POLL):
                take(child.submit(_news).result())
            take(child.submit(_stop).result())
        finally:
            child.shutdown(wait=False)


# The rest runs in a child.
_host: Host


def _start(cameras: Mapping[str, CameraConfig], orders: _Orders) -> News:
    global _host
    logging.getLogger("facetrail.service.cameras").setLevel(logging.ERROR)  # the parent tells
    models = load_models(orders.models, orders.device)
    recogniser = Recogniser(models, Gallery(orders.folder), orders.settings)
    _host = Host(cameras, recogniser, orders.decoder_threads, orders.workers, orders.local)
    return _news()


def _news() -> News:
    return _host.news(0.0)


def _picture(name: str, width: int) -> bytes | None:
    return _host.picture(name, width)


def _stop() -> News:
    return _host.stop()
