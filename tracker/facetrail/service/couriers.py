"""A thread that carries the outbox to one destination, in order, and tries again for ever."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Set

from facetrail.core.errors import FacetrailError, StoreError
from facetrail.history.visits import EventKind
from facetrail.storage.outbox import Outbox

log = logging.getLogger(__name__)

FIRST_RETRY = 0.5  # s, doubled after each failure
LONGEST_RETRY = 10.0  # s
IDLE_CHECK = 1.0  # s; other processes change people without telling us
TIMEOUT = 10.0  # s that a destination has to answer


class DeliveryError(FacetrailError, OSError):
    """The message holds no address and no secret."""


class Courier(ABC):
    def __init__(self, outbox: Outbox, destination: str, label: str, kinds: Set[EventKind]) -> None:
        self.destination = destination
        """The outbox's key for it."""
        self.label = label
        """For logs and metrics."""
        self.kinds = kinds
        self.problem: str | None = None
        self._outbox = outbox
        self._wake, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._work, name="courier", daemon=True)

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._wake.set()

    def stop(self) -> None:
        """Deliver what is waiting, if that can be done, and end."""
        self._closing.set()
        self._wake.set()

    def join(self, deadline: float) -> None:
        self._thread.join(max(0.0, deadline - time.monotonic()))

    @abstractmethod
    def _deliver(self) -> bool:
        """Send the next of what is waiting, and return whether there was any."""

    @abstractmethod
    def _hang_up(self) -> None:
        """After the last delivery."""

    def _work(self) -> None:
        delay = FIRST_RETRY
        while True:
            self._wake.clear()
            last_round = self._closing.is_set()
            try:
                while self._deliver():
                    self._note(None)
                    delay = FIRST_RETRY
            except (DeliveryError, StoreError) as error:
                self._note(str(error))
                # If a delivery cannot be noted, every new try repeats it.
                delay = LONGEST_RETRY if isinstance(error, StoreError) else delay
                self._closing.wait(delay)
                delay = min(2 * delay, LONGEST_RETRY)
            else:
                self._note(None)
                self._wake.wait(0 if last_round else IDLE_CHECK)
            if last_round:
                self._hang_up()
                return

    def _note(self, problem: str | None) -> None:
        if problem and problem != self.problem:
            log.warning("Events for %s wait on disk: %s. Trying again.", self.label, problem)
        elif self.problem and not problem:
            log.info("Events reach %s again.", self.label)
        self.problem = problem
