"""Judges earlier appearances again when the gallery changes, so that they gain or lose names."""

import time
from collections.abc import Callable
from weakref import WeakKeyDictionary

from facetrail.recognition.evidence import Evidence
from facetrail.recognition.recogniser import Recogniser
from facetrail_ui.core.sampling import Views
from facetrail_ui.core.seen import Appearance, SeenLog
from facetrail_ui.core.workers import Worker

SETTLED = 0.5  # s without a further change, by when the faces in view have their new names


class Hindsight:
    def __init__(
        self, worker: Worker, recogniser: Recogniser, logs: Callable[[], list[SeenLog]]
    ) -> None:
        self._worker, self._recogniser, self._logs = worker, recogniser, logs
        self._generation = recogniser.generation
        self._changed_at: float | None = None
        self._waiting: list[tuple[SeenLog, Appearance]] = []
        self._busy = False
        self._evidence: WeakKeyDictionary[Views, Evidence] = WeakKeyDictionary()
        worker.polls.append(self._poll)

    def _poll(self) -> None:
        if self._recogniser.generation != self._generation:
            self._generation, self._changed_at = self._recogniser.generation, time.monotonic()
        elif self._changed_at and time.monotonic() - self._changed_at >= SETTLED:
            self._changed_at = None
            self._worker.post(self._begin)

    def _begin(self) -> None:
        self._waiting = [(log, one) for log in self._logs() for one in log.appearances]
        if not self._busy:
            self._next()

    def _next(self) -> None:
        """One at a time and the newest first, so that the user's own tasks never queue for long."""
        self._busy = False
        while self._waiting and not self._busy:
            log, appearance = self._waiting.pop()
            if appearance.views:
                self._busy = True
                self._ask(log, appearance, appearance.views, appearance.name)

    def _ask(self, log: SeenLog, appearance: Appearance, views: Views, held: str | None) -> None:
        def done(name: str | None) -> None:
            if appearance.name == held != name:
                log.relabel(appearance, name)
            self._next()

        self._worker.run(lambda: self._judge(views, held), done, lambda _: self._next())

    def _judge(self, views: Views, held: str | None) -> str | None:
        identifier = self._recogniser.identifier
        if views not in self._evidence:
            evidence = Evidence()
            for view in views.unpack():
                evidence = evidence.plus(identifier.describe(view), 0.0)
            self._evidence[views] = evidence
        return identifier.judge(self._evidence[views], held).name
