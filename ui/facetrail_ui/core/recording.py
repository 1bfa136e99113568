"""Encodes annotated frames on a thread of its own, while a feed plays."""

import copy
import logging
import queue
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from facetrail.core.results import FrameResult
from facetrail.media.drawing import Palette
from facetrail.media.writer import VideoWriter
from facetrail_ui.core.signals import Notice
from facetrail_ui.core.wording import describe_error

log = logging.getLogger(__name__)

BACKLOG = 4  # frames; few, so that stopping is quick
CUT_STEP = 1 / 30  # s that stand for a jump in a file


class LiveRecorder:
    """Starts at once. `ended` is called on its thread when the file is whole, or has failed."""

    def __init__(
        self, path: Path, palette: Palette, ended: Callable[["LiveRecorder", Notice], None]
    ) -> None:
        self.path, self._palette = path, palette
        self.started = time.monotonic()
        self._results: queue.Queue[FrameResult] = queue.Queue(BACKLOG)
        self._stopped = threading.Event()
        self._time = 0.0
        self._last: float | None = None
        self.thread = threading.Thread(target=self._run, args=(ended,), name="recording")
        self.thread.start()

    def add(self, result: FrameResult, *, wait: bool) -> None:
        """On the feed's thread. If encoding lags, either wait or leave this frame out."""
        frame = copy.copy(result.frame)
        self._time += CUT_STEP if self._last is None else frame.time - self._last
        self._last, frame.time = frame.time, self._time
        while not self._stopped.is_set():
            try:
                return self._results.put(replace(result, frame=frame), wait, timeout=0.05)
            except queue.Full:
                if not wait:
                    break
        return None

    def cut(self) -> None:
        """On the feed's thread: the next frame follows on, wherever in the file it is from."""
        self._last = None

    def stop(self) -> None:
        self._stopped.set()

    def _run(self, ended: Callable[["LiveRecorder", Notice], None]) -> None:
        try:
            with VideoWriter(self.path, palette=self._palette) as writer:
                while not (self._stopped.is_set() and self._results.empty()):
                    try:
                        writer.write(self._results.get(timeout=0.05))
                    except queue.Empty:
                        continue
            outcome = Notice(f"Saved the recording as {self.path.name}.")
        except BaseException as error:
            outcome = Notice(describe_error(error), problem=True)
            log.error("%s was not saved. %s", self.path, outcome.text)  # the window may be gone
        self._stopped.set()
        ended(self, outcome)
