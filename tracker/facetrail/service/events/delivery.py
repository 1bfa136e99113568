"""A thread that delivers the outbox to one destination, in order, and tries again for ever."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence, Set

from facetrail.core.errors import FacetrailError, StoreError
from facetrail.core.threads import Thread
from facetrail.service.config import DestinationConfig
from facetrail.storage.database import Database
from facetrail.storage.outbox import Letter, Outbox
from facetrail.timelines.visits import EventKind

log = logging.getLogger(__name__)

FIRST_RETRY = 0.5  # s, doubled after each failure
LONGEST_RETRY = 10.0  # s
IDLE_CHECK = 1.0  # s; other processes change people without telling us
CONNECT_TIMEOUT = 10.0  # s
ANSWER_TIMEOUT = 120.0  # s; whoever has an event may be acting on it, and a repeat would do harm
SLOW = 10.0  # s without an answer, from which the status mentions it


class DeliveryError(FacetrailError, OSError):
    """The message holds no address and no secret. `pause` is the least time until the next try."""

    def __init__(self, message: str, pause: float = 0.0) -> None:
        super().__init__(message)
        self.pause = pause


class Delivery(ABC):
    """Start its `thread`. Any thread may wake it, stop it and read its `problem`."""

    batch = 1
    """How many events `_send` gets at most."""

    def __init__(
        self,
        database: Database,
        config: DestinationConfig,
        destination: str,
        label: str,
        kinds: Set[EventKind],
    ) -> None:
        self.destination = destination
        """The outbox's key for it."""
        self.label = label
        """For logs and metrics."""
        self.kinds, self.cooldown = kinds, config.cooldown
        self.thread = Thread("delivery", self._work)
        self._outbox = Outbox(database)
        self._wake, self._closing = threading.Event(), threading.Event()
        self._failure: str | None = None
        self._sent_at: float | None = None
        self._taken: list[Letter] = []

    @property
    def problem(self) -> str | None:
        """Why events wait, if they do."""
        sent_at = self._sent_at
        slow = sent_at is not None and time.monotonic() - sent_at > SLOW
        return self._failure or ("it is slow to answer" if slow else None)

    @property
    def shortfall(self) -> str | None:
        """What the destination does not take, though no event waits for that."""
        return None

    def wake(self) -> None:
        self._wake.set()

    def stop(self) -> None:
        """Deliver what is waiting, if that can be done, and end."""
        self._closing.set()
        self._wake.set()

    @abstractmethod
    def _send(self, letters: Sequence[Letter]) -> None:
        """Return once the destination has taken them, or raise `DeliveryError`."""

    @abstractmethod
    def _hang_up(self) -> None:
        """After the last delivery."""

    def _deliver(self) -> bool:
        """Send the next of what is waiting, and return whether there was any."""
        # If the store cannot note a delivery, only the noting is tried again.
        if not self._taken:
            if not (letters := self._outbox.oldest(self.destination, self.batch)):
                return False
            self._sent_at = time.monotonic()
            try:
                self._send(letters)
            finally:
                self._sent_at = None
            self._taken = letters
        self._outbox.remove(self._taken)
        self._taken = []
        return True

    def _work(self) -> None:
        delay, last_round = FIRST_RETRY, False
        while not last_round:
            self._wake.clear()
            last_round = self._closing.is_set()
            try:
                while self._deliver():
                    self._note(None)
                    delay = FIRST_RETRY
            except (DeliveryError, StoreError) as error:
                self._note(str(error))
                self._closing.wait(max(delay, getattr(error, "pause", 0.0)))
                delay = min(2 * delay, LONGEST_RETRY)
            else:
                self._note(None)
                self._wake.wait(0 if last_round else IDLE_CHECK)
        self._hang_up()

    def _note(self, failure: str | None) -> None:
        if failure and failure != self._failure:
            log.warning("Events for %s wait on disk: %s. Trying again.", self.label, failure)
        elif self._failure and not failure:
            log.info("Events reach %s again.", self.label)
        self._failure = failure
