"""The thread that stands between cameras and the disk, so that no camera waits for it."""

import collections
import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import replace

from facetrail.core.errors import StoreError
from facetrail.core.threads import Thread
from facetrail.library.gallery import Gallery
from facetrail.library.naming import judge_ended
from facetrail.recognition.identifier import Identifier
from facetrail.service.cameras.group import CameraReport
from facetrail.service.events.store import EventStore
from facetrail.storage.outbox import Event
from facetrail.storage.retention import Retention
from facetrail.timelines.visits import EventKind, VisitChange

log = logging.getLogger(__name__)

MAX_UNSAVED = 1000  # reports held in memory while the store cannot be written; most hold a view
MAX_UNSAVED_BYTES = 100_000_000  # of their scenes and clips
RETRY = 2.0  # s between tries to write
SPARE = 2.0  # s without a late frame, after which there is time to embed sightings
MAX_UNEMBEDDED = 1000  # older ones are left to the next search
STALLED = 30.0  # s; a write or an announcement that takes this long is a failure
_NO_ANSWER = "the store or standard output does not respond"


class EventWriter:
    """An event is announced only once it is on disk, so none that was announced can be lost."""

    def __init__(
        self,
        journal: EventStore,
        retention: Retention,
        gallery: Gallery,
        identifier: Identifier,
        announce: Callable[[Event], None],
    ) -> None:
        self.dropped = 0
        """Reports given up because too many were waiting."""
        self.thread = Thread("recorder", self._work)
        self.identifier = identifier
        """It embeds the sightings. Any thread may replace it."""
        self._journal, self._gallery, self._announce = journal, gallery, announce
        self._retention = retention
        self._reports: collections.deque[CameraReport] = collections.deque()
        self._open_visits: set[str] = set()
        self._wake, self._closing = threading.Event(), threading.Event()
        self._failures: dict[Callable[[], None], str] = {}
        """By the step that fails."""
        self._busy_since: float | None = None
        self._recovered = False
        self._spare_at = 0.0
        self._unembedded: collections.deque[int] = collections.deque(maxlen=MAX_UNEMBEDDED)

    @property
    def problem(self) -> str | None:
        """Why events cannot be stored just now."""
        since = self._busy_since
        stalled = since is not None and time.monotonic() - since > STALLED
        return next(iter(self._failures.copy().values()), _NO_ANSWER if stalled else None)

    def add(self, report: CameraReport) -> None:
        """Any thread may call it, and it never waits."""
        room = len(self._reports) < MAX_UNSAVED
        if isinstance(change := report.news, VisitChange):
            if change.kind is EventKind.LEFT:
                # Without it, a visit that has been taken in would count as going on for ever.
                room |= change.visit.id in self._open_visits
                self._open_visits.discard(change.visit.id)
            elif room:
                self._open_visits.add(change.visit.id)
        if report.footage and _bytes([*self._reports.copy(), report]) > MAX_UNSAVED_BYTES:
            report = replace(report, footage=())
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
        self.thread.join(timeout)
        if self._reports and (self.problem or self.thread.is_alive()):  # else it has died, loudly
            raise StoreError(f"the last events were not saved: {self.problem or _NO_ANSWER}")

    def _work(self) -> None:
        while not self._closing.is_set():
            # Expiry goes first, and on whatever else fails: on a full disk, it makes the room.
            if time.monotonic() >= self._retention.due:
                self._attempt(self._retention.purge)
            self._attempt(self._write)
            if self._failures:
                self._closing.wait(RETRY)
            else:
                due = min(self._retention.due, self._spare_at if self._unembedded else math.inf)
                self._wake.wait(max(0.0, due - time.monotonic()))
                self._wake.clear()
        self._unembedded.clear()
        self._attempt(self._write)

    def _attempt(self, step: Callable[[], None]) -> None:
        self._busy_since = time.monotonic()
        try:
            step()
        except StoreError as error:
            if str(error) not in self._failures.values():
                log.error("Events are held back: %s. Trying again.", error)
            self._failures[step] = str(error)
        else:
            if self._failures.pop(step, None) and not self._failures:
                log.info("The store can be written again.")
        self._busy_since = None

    def _write(self) -> None:
        if not self._recovered:
            self._publish(self._journal.start())
            self._recovered = True
        if reports := [self._reports[index] for index in range(len(self._reports))]:
            try:
                events = self._journal.write(reports)
            except StoreError as error:
                if self._gallery.database.disk_is_short():
                    self._retention.make_room()
                if not _bytes(reports):
                    raise
                events = self._journal.write([replace(each, footage=()) for each in reports])
                self._gallery.database.sweep()
                self._retention.warn_of_footage(f"some could not be stored, as {error}")
            for _ in reports:
                self._reports.popleft()
            self._publish(events)
            if _bytes(reports):
                self._retention.make_room()
        elif self._unembedded and time.monotonic() >= self._spare_at:
            judge_ended(self._gallery, self._unembedded.popleft(), self.identifier)

    def _publish(self, events: list[Event]) -> None:
        for event in events:
            self._announce(event)
        ended = (event["sighting"] for event in events if event["event"] == EventKind.LEFT)
        self._unembedded += filter(None, ended)


def _bytes(reports: list[CameraReport]) -> int:
    return sum(len(each.content) for report in reports for each in report.footage)
