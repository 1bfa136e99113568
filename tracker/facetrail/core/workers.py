"""Does one function's work on many items side by side: in this process and in child processes.

The caller works too, and a child gets an item only once it is ready for it, so little work never
waits for one to start. A child is a fresh interpreter. It does not run the user's script again, as
`multiprocessing` would, and it ends with its parent however that ends.
"""

import contextlib
import gc
import itertools
import logging
import operator
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import IO, Any, Generic, Self, TypeVar, cast

from threadpoolctl import threadpool_limits

from facetrail.core.errors import FacetrailError
from facetrail.core.threads import Thread, cores, limit_threads
from facetrail_models import skip_model_converter

log = logging.getLogger(__name__)

START = 0.6  # s that a child takes to be ready; for less waiting work than that, none is started
AHEAD = 8  # items for each worker that are taken on before their results are wanted
POLL = 0.05  # s between two reports of progress, and two looks at the waiting work
PARTING = 5.0  # s that the end waits for the threads whose children it has killed

Item = TypeVar("Item")
Result = TypeVar("Result")

_reporter = ContextVar[Callable[[float], object]]("reporter", default=lambda share: None)


def report(share: float) -> None:
    """The work may say what share of its item is done, as often as it likes."""
    _reporter.get()(share)


class WorkerCrashError(FacetrailError):
    """A child has died: of a fault in a library, or killed for want of memory."""


@dataclass(eq=False)
class Errand(Generic[Item, Result]):
    item: Item
    share: float = 0.0
    outcome: tuple[Result | None, Exception | None] | None = None

    def result(self) -> Result:
        """Raises what the work raised."""
        assert self.outcome
        result, error = self.outcome
        if error:
            raise error
        return cast(Result, result)


class Workers(Generic[Item, Result]):
    """Use it in a `with` block, whose end abandons what is under way. One thread may call.

    `work`, the items and the results are pickled. `work` goes to each child once, so give it what
    all items share, such as a `ModelSet`, with `functools.partial`. `count` is the most that work
    at once: by default one for each core. If `isolated`, all of them are children, so that a crash
    fails only its own item.
    """

    def __init__(
        self, work: Callable[[Item], Result], count: int | None = None, *, isolated: bool = False
    ) -> None:
        self._work, self._count, self._isolated = work, count or cores(), isolated
        self._changed = threading.Condition()
        self._waiting: deque[Errand[Item, Result]] = deque()
        self._children: list[_Child] = []
        self._tenders: list[Thread] = []
        self._closed = False
        self._began, self._taken, self._untouched = 0.0, 0, 0
        """When the run began; how many of its items have been started, and how many not seen."""

    def map(
        self,
        items: Iterable[Item],
        progress: Callable[[float], object] = lambda done: None,
        weight: Callable[[Item], float] = lambda item: 1.0,
    ) -> Iterator[Result]:
        """The results, in the items' order. `progress` is told how much of their weight is done."""
        return (job.result() for job in self.jobs(items, progress, weight))

    def jobs(
        self,
        items: Iterable[Item],
        progress: Callable[[float], object] = lambda done: None,
        weight: Callable[[Item], float] = lambda item: 1.0,
    ) -> Generator[Errand[Item, Result], None, None]:
        """The same, whether they end well or not. `items` and the callbacks run on this thread."""
        items, jobs, done = iter(items), deque[Errand[Item, Result]](), 0.0
        self._began, self._taken = time.monotonic(), 0

        def tell() -> None:
            progress(done + sum(job.share * weight(job.item) for job in jobs))

        while True:
            for item in itertools.islice(items, AHEAD * self._count - len(jobs)):
                jobs.append(Errand(item))
                self._offer(jobs[-1], operator.length_hint(items))
                if len(self._tenders) < min(self._count, len(jobs)) - (not self._isolated):
                    self._tenders.append(Thread("worker", self._tend))
                    self._tenders[-1].start()
            if not jobs:
                return
            with self._changed:
                ended = jobs[0].outcome
                own = None if ended or self._isolated else self._take()
                if not ended and not own:
                    self._changed.wait(POLL)
            if own:
                self._do(own, tell)
            for tender in self._tenders:
                tender.check()
            tell()
            if ended:
                done += weight(jobs[0].item)
                yield jobs.popleft()

    def __enter__(self) -> Self:
        # As in the children: its idle threads spin, and its sums depend on how many there are.
        self._blas = threadpool_limits(1, "blas")
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            for child in self._children:
                child.kill()
        # Ctrl-C can fall between the taking of the lock and its block, and so leave it taken.
        deadline = time.monotonic() + PARTING
        for tender in self._tenders:
            tender.join_by(deadline)
        self._blas.restore_original_limits()

    def _offer(self, job: Errand[Item, Result], untouched: int) -> None:
        with self._changed:
            self._waiting.append(job)
            self._untouched = untouched
            self._changed.notify_all()

    def _take(self) -> Errand[Item, Result] | None:
        self._taken += bool(self._waiting)
        return self._waiting.popleft() if self._waiting else None

    def _do(self, job: Errand[Item, Result], tell: Callable[[], None]) -> None:
        def note(share: float) -> None:
            job.share = share
            try:
                tell()
            except Exception as error:  # the caller's way to stop, and no failure of the item
                raise _StopError from error

        try:
            job.outcome, job.share = _outcome(self._work, job.item, note), 1.0
        except _StopError as stop:
            raise cast(Exception, stop.__cause__) from None

    def _is_worth_a_child(self) -> bool:
        spent, left = time.monotonic() - self._began, len(self._waiting) + self._untouched
        return bool(self._waiting) and max(spent, spent / max(self._taken, 1) * left) >= START

    def _tend(self) -> None:
        """Keep one child busy, and replace it if it crashes."""
        while True:
            with self._changed:
                while not self._closed and not (
                    self._waiting if self._isolated else self._is_worth_a_child()
                ):
                    self._changed.wait(POLL)
                if self._closed:
                    return
                job = self._take() if self._isolated else None
                self._children.append(child := _Child())
            try:
                with contextlib.closing(child):
                    child.ask(self._work, Errand(None))
                    while job := job or self._next():
                        self._end(job, child.ask(job.item, job))
                        job = None
            except WorkerCrashError as error:
                if job:
                    self._end(job, (None, error))
                elif not self._closed:
                    log.warning("A worker could not start, so the work will take longer.")
                    return

    def _next(self) -> Errand[Item, Result] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            return None if self._closed else self._take()

    def _end(self, job: Errand[Item, Result], outcome: tuple[Any, Exception | None]) -> None:
        with self._changed:
            job.outcome, job.share = outcome, 1.0
            self._changed.notify_all()


class _StopError(BaseException):
    pass


class _Child:
    def __init__(self) -> None:
        threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as workers; workers.serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | threads | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            # A terminal's Ctrl-C then reaches only the parent, on POSIX and on Windows.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self.kill = self._process.kill

    def ask(self, request: object, job: Errand[Any, Any]) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            _send(self._process.stdin, pickle.dumps(request))
            while isinstance(answer := pickle.load(self._process.stdout), float):
                job.share = answer
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise WorkerCrashError("the process that worked on it crashed") from error
        return answer

    def close(self) -> None:
        with contextlib.suppress(OSError), self._process:
            self.kill()


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _outcome(
    work: Callable[[Item], Result], item: Item, note: Callable[[float], object]
) -> tuple[Result | None, Exception | None]:
    due = 0.0

    def now_and_then(share: float) -> None:
        nonlocal due
        if time.monotonic() >= due:
            note(float(share))
            due = time.monotonic() + POLL

    token = _reporter.set(now_and_then)
    try:
        return work(item), None
    except Exception as error:
        return None, error
    finally:
        _reporter.reset(token)


def serve() -> None:
    """A child's life: it gets the work, and then answers item after item."""
    answers, requests = os.fdopen(os.dup(1), "wb"), queue.SimpleQueue[bytes]()
    os.dup2(2, 1)  # what a library prints is no answer

    def listen() -> None:
        with contextlib.suppress(EOFError, pickle.UnpicklingError), os.fdopen(0, "rb") as pipe:
            while True:
                requests.put(pickle.load(pipe))
        os._exit(0)

    def answer(message: object) -> None:
        try:
            _send(answers, message)
        except OSError:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    skip_model_converter()
    gc.disable()  # what is loaded now stays, so the collector need never look at it
    work = pickle.loads(requests.get())
    limit_threads(1)
    gc.freeze()
    gc.enable()
    answer(None)
    while True:
        result, error = _outcome(work, pickle.loads(requests.get()), answer)
        if error and not isinstance(error, FacetrailError):
            error.add_note("In a worker:\n" + "".join(traceback.format_exception(error)))
        answer((result, error))
