"""Threads for whatever would hold up the interface."""

import queue
import threading
from collections.abc import Callable
from typing import TypeVar

from facetrail.core.threads import Thread
from facetrail_ui.core.signals import Notice, Post, Signal
from facetrail_ui.core.wording import describe_error

Result = TypeVar("Result")

POLL_INTERVAL = 0.3  # s between looks at what other programs have changed in the store


class Worker:
    """Does short tasks in order on one thread, and polls in between."""

    def __init__(self, post: Post, notices: Signal[Notice]) -> None:
        self.post = post
        self.polls: list[Callable[[], None]] = []
        """Called on the worker's thread, after each task and every so often."""
        self._notices = notices
        self._tasks: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._poll_failure = ""
        self.thread = Thread("worker", self._work)
        self.thread.start()

    def run(
        self,
        task: Callable[[], Result],
        done: Callable[[Result], object] | None = None,
        failed: Callable[[str], object] | None = None,
    ) -> None:
        """`done` or `failed` follows on the interface thread. By default a failure is a notice."""

        def attempt() -> None:
            try:
                result = task()
            except BaseException as error:
                message = describe_error(error)
                self.post(lambda: (failed or self._complain)(message))
            else:
                if done:
                    self.post(lambda: done(result))

        self._tasks.put(attempt)

    def change(self, task: Callable[[], str]) -> None:
        """Run a task that returns what to tell the user."""
        self.run(task, lambda text: self._notices.emit(Notice(text)))

    def stop(self) -> None:
        """End the thread once the tasks given so far are done."""
        self._tasks.put(None)

    def _work(self) -> None:
        while True:
            try:
                task = self._tasks.get(timeout=POLL_INTERVAL)
            except queue.Empty:
                pass
            else:
                if task is None:
                    return
                task()
            if self._tasks.empty():
                self._poll()

    def _poll(self) -> None:
        try:
            for poll in self.polls:
                poll()
            self._poll_failure = ""
        except BaseException as error:
            if repr(error) != self._poll_failure:
                self._poll_failure, message = repr(error), describe_error(error)
                self.post(lambda: self._complain(message))

    def _complain(self, message: str) -> None:
        self._notices.emit(Notice(message, problem=True))


class Cancelled(Exception):
    """Unwinds a job, so that a file that it was writing is not kept."""


class Job:
    """A long task on its own thread, with progress, that the user can cancel."""

    def __init__(
        self, title: str, work: Callable[["Job"], Notice | None], ended: Callable[["Job"], None]
    ) -> None:
        self.title = title
        self.progress: float | None = None
        """0 to 1, or None if there is no telling."""
        self.outcome: Notice | None = None
        self._cancelled = threading.Event()
        self.thread = Thread("job", lambda: self._run(work, ended))

    def step(self, done: float, total: float | None) -> None:
        """The work calls this often, on the job's thread. It raises once the job is cancelled."""
        if self._cancelled.is_set():
            raise Cancelled
        self.progress = min(done / total, 1.0) if total else None

    def cancel(self) -> None:
        self._cancelled.set()

    def _run(self, work: Callable[["Job"], Notice | None], ended: Callable[["Job"], None]) -> None:
        try:
            self.outcome = work(self)
        except BaseException as error:
            if not self._cancelled.is_set():
                self.outcome = Notice(describe_error(error), problem=True)
        ended(self)


class Jobs:
    def __init__(self, post: Post, notices: Signal[Notice]) -> None:
        self.running: list[Job] = []
        self.changed = Signal[()]()
        self._post, self._notices = post, notices

    def start(self, title: str, work: Callable[[Job], Notice | None]) -> Job:
        job = Job(title, work, lambda job: self._post(lambda: self._end(job)))
        self.running.append(job)
        job.thread.start()
        self.changed.emit()
        return job

    def _end(self, job: Job) -> None:
        self.running.remove(job)
        self.changed.emit()
        if job.outcome:
            self._notices.emit(job.outcome)
