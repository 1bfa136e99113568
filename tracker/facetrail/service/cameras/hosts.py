"""Where a group of cameras runs: on this process's threads, or in a child process.

One process can keep only about one core busy with analysis, as its threads wait for Python's lock.
`cluster.cameras` has the third kind of host, a Ray actor.
"""

import math
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Protocol, TypeVar

from facetrail.core.children import Children
from facetrail.core.threads import cores
from facetrail.identity.recogniser import Recogniser
from facetrail.library.gallery import Gallery
from facetrail.service.cameras.group import TICK, CameraGroup, News, Orders
from facetrail.service.config import Config
from facetrail.service.heap import share_one_heap
from facetrail_models.devices import Device
from facetrail_models.sets import ModelSet, load_models

CAMERAS_PER_PROCESS = 4  # about as many crowded ones as one core follows at their full rate
POLL = 0.1  # s that a child waits for news, while its pictures queue behind the call
PICTURE_WAIT = 3.0  # s
NEWS_WAIT = 60.0  # s; a host that is silent for longer hangs, and counts as lost

Result = TypeVar("Result")
MakeGroup = Callable[[Orders, Recogniser], CameraGroup]


class HostLostError(Exception):
    """The host has died, through no error that it could raise. The message says how."""


class Host(Protocol):
    """Runs one `CameraGroup` at a time. All calls of its relay may raise `HostLostError`."""

    workers: int
    """The threads that should analyse frames there."""

    def start(self, orders: Orders) -> None:
        """It may be called again after `close`."""

    def obey(self, orders: Orders) -> None:
        """Take other cameras, or changed ones."""

    def news(self) -> News: ...

    def picture(self, name: str, width: int) -> bytes | None:
        """From any thread, after `start`. None if there is none, or the host does not answer."""

    def stop(self) -> News: ...

    def close(self) -> None:
        """End it by force, from any thread and in any state. Calls that wait for it raise."""


MakeHosts = Callable[[Config, Gallery, Recogniser], Sequence[Host]]


def local_hosts(
    config: Config, gallery: Gallery, recogniser: Recogniser, make_group: MakeGroup = CameraGroup
) -> list[Host]:
    """This process, and children too if the cameras are many."""
    cameras, workers = len(config.cameras), config.workers or cores()
    usual = min(workers, math.ceil(cameras / CAMERAS_PER_PROCESS))
    count = max(min(config.processes or usual, cameras), 1)
    each = max(workers // count, 1)
    return [
        ThreadHost(each, recogniser, make_group),
        *(ProcessHost(each, recogniser.models, gallery, make_group) for _ in range(count - 1)),
    ]


class ThreadHost:
    """It shares this process's models, and is never lost."""

    def __init__(self, workers: int, recogniser: Recogniser, make_group: MakeGroup) -> None:
        self.workers, self._recogniser, self._make_group = workers, recogniser, make_group
        self._running, self._stopping = False, threading.Lock()

    def start(self, orders: Orders) -> None:
        self._group, self._running = self._make_group(orders, self._recogniser), True

    def obey(self, orders: Orders) -> None:
        self._group.obey(orders)

    def news(self) -> News:
        return self._group.news(TICK)

    def picture(self, name: str, width: int) -> bytes | None:
        return self._group.picture(name, width)

    def stop(self) -> News:
        with self._stopping:
            running, self._running = self._running, False
            return self._group.stop() if running else News([], [], {})

    def close(self) -> None:
        self.stop()  # threads cannot be forced


class ProcessHost:
    """The child loads its own models, and reads the gallery from the data folder."""

    def __init__(
        self, workers: int, models: ModelSet, gallery: Gallery, make_group: MakeGroup
    ) -> None:
        self.workers = workers
        self._set_up = models.name, models.device, gallery.folder, make_group
        self._children: Children | None = None
        self._child: ProcessPoolExecutor

    def start(self, orders: Orders) -> None:
        children = Children()
        self._child, self._children = children.start(share_one_heap), children
        self._pid = self._call(_start, orders, *self._set_up)

    def obey(self, orders: Orders) -> None:
        self._call(_obey, orders)

    def news(self) -> News:
        try:
            return self._call(_news, timeout=NEWS_WAIT)
        except TimeoutError as error:
            # A child ignores SIGTERM, but on Windows, which has no other, that ends it outright.
            os.kill(self._pid, getattr(signal, "SIGKILL", signal.SIGTERM))
            raise HostLostError("the process that read it hung") from error

    def picture(self, name: str, width: int) -> bytes | None:
        try:
            return self._child.submit(_picture, name, width).result(PICTURE_WAIT)
        except (RuntimeError, TimeoutError):  # it is gone, or too busy
            return None

    def stop(self) -> News:
        return self._call(_stop)

    def close(self) -> None:
        children, self._children = self._children, None
        if children:
            children.close()

    def _call(
        self, function: Callable[..., Result], *arguments: object, timeout: float | None = None
    ) -> Result:
        try:
            return self._child.submit(function, *arguments).result(timeout)
        except BrokenProcessPool as error:
            raise HostLostError("the process that read it crashed") from error


# The rest runs in a child.
_group: CameraGroup


def _start(orders: Orders, models: str, device: Device, folder: Path, make: MakeGroup) -> int:
    global _group
    _group = make(orders, Recogniser(load_models(models, device), Gallery(folder), orders.settings))
    return os.getpid()


def _obey(orders: Orders) -> None:
    _group.obey(orders)


def _news() -> News:
    return _group.news(POLL)


def _picture(name: str, width: int) -> bytes | None:
    return _group.picture(name, width)


def _stop() -> News:
    return _group.stop()
