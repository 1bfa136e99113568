"""Threads whose failure reaches their owner, and caps on the numerical libraries' own."""

import contextlib
import logging
import math
import os
import socket
import threading
import time
from collections.abc import Callable
from pathlib import Path

import cv2
from threadpoolctl import threadpool_limits

from facetrail.core.errors import FacetrailError

log = logging.getLogger(__name__)


class ThreadError(FacetrailError, RuntimeError):
    """A thread has died of an error that nothing expected."""


class Thread(threading.Thread):
    """A daemon that keeps what it died of. Its owner must call `check` from time to time."""

    def __init__(self, name: str, work: Callable[[], object]) -> None:
        super().__init__(target=work, name=name, daemon=True)
        self._failure: BaseException | None = None

    def run(self) -> None:
        try:
            super().run()
        except BaseException as error:
            if not isinstance(error, FacetrailError):  # which one line explains
                log.exception("The %s thread has failed.", self.name)
            self._failure = error

    def check(self) -> None:
        """Raise a `FacetrailError` if the thread has failed. Any thread may call."""
        if error := self._failure:
            cause = error if isinstance(error, FacetrailError) else type(error).__name__
            raise ThreadError(f"the {self.name} thread has failed: {cause}") from error

    def join_by(self, deadline: float) -> None:
        """Wait for its end, if it has started, but not past a time on the monotonic clock."""
        if self.is_alive():
            self.join(max(0.0, deadline - time.monotonic()))


class Bell:
    """Wakes one waiting thread. Unlike an `Event`, a signal handler may ring it.

    Its timeout is also relative, so it holds under `faketime`, where a lock's or `sleep`'s fails.
    """

    def __init__(self) -> None:
        self._ear, self._clapper = socket.socketpair()
        self._clapper.setblocking(False)

    def ring(self) -> None:
        with contextlib.suppress(OSError):  # it is ringing already, or closed
            self._clapper.send(b"!")

    def wait(self, seconds: float) -> bool:
        """Whether it has rung since the last call."""
        self._ear.settimeout(seconds)
        try:
            return bool(self._ear.recv(4096))
        except TimeoutError:
            return False

    def close(self) -> None:
        self._ear.close()
        self._clapper.close()


def limit_threads(threads: int) -> None:
    """Apply to the whole process. BLAS gets one thread: its idle workers spin."""
    cv2.setNumThreads(threads)
    threadpool_limits(1, "blas")


def cores() -> int:
    """How many this process may keep busy. A container may see more than its quota allows."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with contextlib.suppress(OSError, ValueError):  # without a quota, the file says "max"
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        count = min(count or 1, math.ceil(quota / period))
    return count or 1
