"""Shares a few threads among many cameras, so that each gets the same time when time is short."""

import threading
import time
from collections.abc import Callable

from facetrail.core.threads import Thread

CREDIT = 0.25  # s of work that a quiet camera may save up for the moment a crowd arrives
CLOSE_WAIT = 30.0  # s; a job that takes longer hangs

Job = Callable[[], None]


class Scheduler:
    """Runs the waiting job that has had the least time. One job never runs twice at once."""

    def __init__(self, workers: int) -> None:
        self._changed = threading.Condition()
        self._spent: dict[Job, float] = {}
        self._waiting: set[Job] = set()
        self._running: set[Job] = set()
        self._clock = 0.0
        self._closed = False
        self._threads = [Thread("analysis", self._work) for _ in range(workers)]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def check(self) -> None:
        """Raise if a job has."""
        for thread in self._threads:
            thread.check()

    def request(self, job: Job) -> None:
        """Run the job soon: once, however often this is called meanwhile."""
        with self._changed:
            if job not in self._waiting:
                self._spent[job] = max(self._spent.get(job, 0.0), self._clock - CREDIT)
                self._waiting.add(job)
                if job not in self._running:
                    self._changed.notify()

    def close(self) -> None:
        """Wait for the jobs that are running, and drop the others."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        deadline = time.monotonic() + CLOSE_WAIT
        for thread in self._threads:
            thread.join_by(deadline)

    def _work(self) -> None:
        while job := self._next():
            started = time.thread_time()
            job()
            with self._changed:
                self._spent[job] += time.thread_time() - started
                self._running.remove(job)

    def _next(self) -> Job | None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._waiting - self._running)
            if self._closed:
                return None
            ready = self._waiting - self._running
            job = min(ready, key=self._spent.__getitem__)
            self._clock = max(self._clock, self._spent[job])
            self._waiting.remove(job)
            self._running.add(job)
            if len(ready) > 1:
                self._changed.notify()
            return job
