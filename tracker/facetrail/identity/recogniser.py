"""The recogniser thread, which any number of pipelines share."""

import gc
import logging
import queue
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from facetrail.core.closing import Closing
from facetrail.core.errors import FacetrailError
from facetrail.core.settings import Settings
from facetrail.core.threads import Thread
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.loading import PhotoSource
from facetrail_models.sets import ModelSet

log = logging.getLogger(__name__)

QUEUE_LENGTH = 32  # jobs, from which live pipelines hold theirs back
POLL = 0.25  # s between checks of the gallery for changes, and of the thread by those who wait

T = TypeVar("T")


class Recogniser(Closing):
    """Close it, or use it in a `with` block. Without a gallery, every face is unknown."""

    def __init__(
        self, models: ModelSet, gallery: PhotoSource | None = None, settings: Settings | None = None
    ) -> None:
        self.models = models
        self.identifier = Identifier(models, gallery, settings or Settings())
        self.generation = 0
        """Rises whenever verdicts given so far may have gone out of date."""
        self._queue = queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]()
        self._closed = False
        self._thread = Thread("recogniser", self._work)
        # Loading the libraries leaves a full collection due, which would stall a frame for 0.1 s.
        gc.collect()
        self._thread.start()

    @property
    def busy(self) -> bool:
        return self._queue.qsize() >= QUEUE_LENGTH

    def submit(self, job: Callable[[], T]) -> Future[T]:
        if self._closed:
            raise RuntimeError("the recogniser is closed")
        future: Future[T] = Future()
        self._queue.put((job, future))
        return future

    def result(self, future: Future[T]) -> T:
        """Wait for an answer, but not for one that will never come."""
        while not wait([future], POLL).done:
            self.check()
            if not self._thread.is_alive() and not future.done():
                raise RuntimeError("the recogniser is closed")
        return future.result()

    def check(self) -> None:
        """Raise a `FacetrailError` if the thread has failed. Any thread may call."""
        self._thread.check()

    def configure(self, settings: Settings) -> None:
        self.identifier.configure(settings)
        self.generation += 1

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._queue.put(None)
            self._thread.join()

    def _work(self) -> None:
        refreshed_at = time.monotonic()
        while True:
            if time.monotonic() - refreshed_at >= POLL:
                self._refresh()
                refreshed_at = time.monotonic()
            try:
                item = self._queue.get(timeout=POLL)
            except queue.Empty:
                continue
            if item is None:
                return
            job, future = item
            try:
                future.set_result(job())
            except Exception as error:  # raised again in the pipeline that asked
                future.set_exception(error)

    def _refresh(self) -> None:
        try:
            self.generation += self.identifier.refresh()
        except FacetrailError as error:
            log.warning("The gallery could not be read again: %s", error)


class InlineRecogniser:
    """Does each job at once, on the caller's thread. It knows nobody."""

    busy = False

    def __init__(self, models: ModelSet, settings: Settings) -> None:
        self.identifier = Identifier(models, None, settings)

    def submit(self, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        future.set_result(job())
        return future

    def result(self, future: Future[T]) -> T:
        return future.result()

    def check(self) -> None:
        """It has no thread that could fail."""
