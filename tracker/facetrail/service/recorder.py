"""The thread that stands between cameras and the disk, so that no camera waits for it."""

import collections
import functools
import logging
import math
import threading
import time
from collections.abc import Callable

from facetrail.core.errors import StoreError
from facetrail.core.times import DAY
from facetrail.history.matching import vector_of
from facetrail.history.visits import EventKind, VisitChange
from facetrail.recognition.identifier import Identifier
from facetrail.service.cameras import Report
from facetrail.service.journal import Journal
from facetrail.storage.database import Database
from facetrail.storage.outbox import Event, Outbox
from facetrail.storage.sightings import Sightings
from facetrail.storage.vectors import SightingVectors

log = logging.getLogger(__name__)

MAX_UNSAVED = 1000  # reports held in memory while the store cannot be written; most hold a view
RETRY = 2.0  # s between tries to write
SPARE = 2.0  # s without a late frame, after which there is time to describe sightings
MAX_UNEMBEDDED = 1000  # older ones are left to the next search
TIDY_INTERVAL = 60.0  # s between purges of expired sightings and surplus events


class Recorder:
    """An event is announced only once it is on disk, so none that was announced can be lost.

    Without `keep_days`, the store's own period applies.
    """

    def __init__(
        self,
        journal: Journal,
        database: Database,
        identifier: Identifier,
        announce: Callable[[Event], None],
        keep_days: float | None,
    ) -> None:
        self.problem: str | None = None
        """Why the store cannot be written just now."""
        self.dropped = 0
        """Reports and waiting events given up because of a limit."""
        self._journal, self._vectors = journal, SightingVectors(database, identifier.tag)
        self._sightings, self._outbox = Sightings(database), Outbox(database)
        self._identifier, self._announce = identifier, announce
        self._reports: collections.deque[Report] = collections.deque()
        self._open_visits: set[str] = set()
        self._wake, self._closing = threading.Event(), threading.Event()
        self._keep_days = keep_days
        self._stated_days: float | None = None
        self._tidy_at = self._spare_at = 0.0
        self._unembedded: collections.deque[int] = collections.deque(maxlen=MAX_UNEMBEDDED)
        self._thread = threading.Thread(target=self._work, name="recorder", daemon=True)

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def start(self) -> None:
        self._state_retention(self._sightings.keep_days(self._keep_days))
        for event in self._journal.end_interrupted_visits():
            self._announce(event)
        self._thread.start()

    def add(self, report: Report) -> None:
        """Any thread may call it, and it never waits."""
        room = len(self._reports) < MAX_UNSAVED
        if isinstance(change := report.news, VisitChange):
            if change.kind is EventKind.LEFT:
                # Without it, a visit that has been taken in would count as going on for ever.
                room |= change.visit.id in self._open_visits
                self._open_visits.discard(change.visit.id)
            elif room:
                self._open_visits.add(change.visit.id)
        if room:
            self._reports.append(report)
            self._wake.set()
        else:
            self.dropped += 1

    def hold_off(self) -> None:
        """The cameras are short of time, so what can wait does. Any thread may call it."""
        self._spare_at = time.monotonic() + SPARE

    def close(self, timeout: float) -> None:
        """Write what is left. Raises `StoreError` if that fails."""
        self._closing.set()
        self._wake.set()
        self._thread.join(timeout)
        if self._reports:
            cause = self.problem or "the store or standard output does not respond"
            raise StoreError(f"the last events were not saved: {cause}")

    def _work(self) -> None:
        while True:
            self._wake.clear()
            last_round = self._closing.is_set()
            try:
                self._write()
                if not last_round and time.monotonic() >= self._tidy_at:
                    self._tidy()
                if not last_round and self._unembedded and time.monotonic() >= self._spare_at:
                    self._embed_one()
            except StoreError as error:
                if self.problem != str(error):
                    log.error("Events are held back: %s. Trying again.", error)
                self.problem = str(error)
                self._closing.wait(RETRY)
                self._wake.set()
            if last_round:
                return
            due = min(self._tidy_at, self._spare_at) if self._unembedded else self._tidy_at
            self._wake.wait(max(0.0, due - time.monotonic()))

    def _write(self) -> None:
        reports = [self._reports[index] for index in range(len(self._reports))]
        if not reports:
            return
        events = self._journal.write(reports)
        for _ in reports:
            self._reports.popleft()
        if self.problem:
            log.info("The store can be written again.")
            self.problem = None
        for event in events:
            self._announce(event)
        ended = (event["visit"] for event in events if event["event"] == EventKind.LEFT)
        self._unembedded += self._sightings.ids_of(ended)

    def _embed_one(self) -> None:
        """Describing a visit once it has ended spares a later search the work."""
        embed = functools.partial(vector_of, self._identifier)
        self._vectors.embed([self._unembedded.popleft()], embed)

    def _state_retention(self, days: float) -> None:
        """Again only if a restore has brought another period."""
        if days != self._stated_days:
            kept = "for ever" if days == math.inf else f"for {days:g} day{'s' * (days != 1)}"
            log.info("Sightings are kept %s, enrolled people until you forget them.", kept)
        self._stated_days = days

    def _tidy(self) -> None:
        now = time.time()
        more = self._sightings.purge(now, self._keep_days)
        days = self._keep_days or self._sightings.keep_days()
        self._state_retention(days)
        if not more and (dropped := self._outbox.trim(now - days * DAY)):
            self.dropped += dropped
            log.warning("%d undelivered events were too old or too many, and are dropped.", dropped)
        self._tidy_at = time.monotonic() + (0.0 if more else TIDY_INTERVAL)
        if not self._reports:
            self.problem = None
