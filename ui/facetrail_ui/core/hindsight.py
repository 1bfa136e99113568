"""Judges earlier appearances again when the gallery changes, so that they gain or lose names."""

import functools
import time
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from facetrail.identity.recogniser import Recogniser
from facetrail.recognition.template import Template
from facetrail_ui.core.feed import Feed
from facetrail_ui.core.roster import Roster
from facetrail_ui.core.sampling import Views
from facetrail_ui.core.seen import Appearance, SeenLog
from facetrail_ui.core.workers import Worker

SETTLED = 0.5  # s without a further change, by when the faces in view have their new names


class Hindsight:
    """`feeds` is the session's own list, which changes."""

    def __init__(
        self, worker: Worker, recogniser: Recogniser, roster: Roster, feeds: Sequence[Feed]
    ) -> None:
        self._worker, self._recogniser, self._feeds = worker, recogniser, feeds
        self._roster = roster
        self._forgotten: set[str] = set()
        self._generation = recogniser.generation
        self._changed_at: float | None = None
        self._waiting: list[tuple[SeenLog, Appearance]] = []
        self._busy = False
        self._templates: WeakKeyDictionary[Views, Template] = WeakKeyDictionary()
        worker.polls.append(self._poll)
        roster.renamed.connect(self._rename)
        roster.forgotten.connect(self._forget)

    def _rename(self, old: str, new: str) -> None:
        for feed in self._feeds:
            feed.seen.rename(old, new)

    def _forget(self, name: str) -> None:
        self._forgotten.add(name)
        for feed in self._feeds:
            feed.forget(name)

    def _poll(self) -> None:
        if self._recogniser.generation != self._generation:
            self._generation, self._changed_at = self._recogniser.generation, time.monotonic()
        elif self._changed_at and time.monotonic() - self._changed_at >= SETTLED:
            self._changed_at = None
            self._worker.post(self._begin)

    def _begin(self) -> None:
        # A face in view keeps a forgotten name for a moment, and so brings it back.
        for name in [name for name in self._forgotten if not self._roster.find(name)]:
            self._forget(name)
            self._forgotten.remove(name)
        self._waiting = [(feed.seen, one) for feed in self._feeds for one in feed.seen.appearances]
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
        if views not in self._templates:
            templates = (Template.of(identifier.embed(view)) for view in views.unpack())
            self._templates[views] = functools.reduce(Template.merged, templates)
        verdict = identifier.identify(self._templates[views])
        return verdict.name or (held if verdict.closest == held and verdict.log_ratio > 0 else None)
