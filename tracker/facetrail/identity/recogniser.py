"""The recogniser thread, which any number of pipelines share."""

import gc
import logging
import queue
import threading
import time
from concurrent.futures import Future
from typing import Self

from facetrail.core.errors import FacetrailError
from facetrail.core.settings import Settings
from facetrail.identity.looks import Answer, Look, answer
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.loading import PhotoSource
from facetrail_models.sets import ModelSet

log = logging.getLogger(__name__)

QUEUE_LENGTH = 32  # looks; about a tenth of a second of work
REFRESH_INTERVAL = 0.25  # s between checks of the gallery for changes


class Recogniser:
    """Close it, or use it in a `with` block. Without a gallery, every face is unknown."""

    def __init__(
        self, models: ModelSet, gallery: PhotoSource | None = None, settings: Settings | None = None
    ) -> None:
        self.models = models
        self.identifier = Identifier(models, gallery, settings or Settings())
        self.generation = 0
        """Rises whenever verdicts given so far may have gone out of date."""
        self._queue: queue.Queue[tuple[Look, Future[Answer]] | None] = queue.Queue(QUEUE_LENGTH)
        self._closed = False
        self._thread = threading.Thread(target=self._work, name="recogniser", daemon=True)
        # Loading the libraries leaves a full collection due, which would stall a frame for 0.1 s.
        gc.collect()
        self._thread.start()

    def submit(self, look: Look, *, wait: bool) -> Future[Answer] | None:
        """Queue a look. If the queue is full, either wait or give None."""
        if self._closed:
            raise RuntimeError("the recogniser is closed")
        future: Future[Answer] = Future()
        try:
            self._queue.put((look, future), block=wait)
        except queue.Full:
            return None
        return future

    def configure(self, settings: Settings) -> None:
        self.identifier.configure(settings)
        self.generation += 1

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._queue.put(None)
            self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _work(self) -> None:
        refreshed_at = time.monotonic()
        while True:
            if time.monotonic() - refreshed_at >= REFRESH_INTERVAL:
                self._refresh()
                refreshed_at = time.monotonic()
            try:
                job = self._queue.get(timeout=REFRESH_INTERVAL)
            except queue.Empty:
                continue
            if job is None:
                return
            look, future = job
            try:
                future.set_result(answer(self.identifier, look))
            except Exception as error:  # raised again in the pipeline that asked
                future.set_exception(error)

    def _refresh(self) -> None:
        try:
            self.generation += self.identifier.refresh()
        except FacetrailError as error:
            log.warning("The gallery could not be read again: %s", error)
