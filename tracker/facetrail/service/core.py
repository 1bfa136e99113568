"""The service without its HTTP side: starts and stops cameras, the recorder and couriers."""

import contextlib
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator

import filelock

from facetrail.core.errors import InputError
from facetrail.identity.recogniser import Recogniser
from facetrail.media.live import State
from facetrail.pipeline.loop import LATE
from facetrail.service.config import Config
from facetrail.service.couriers import Courier
from facetrail.service.fleet import Assignment, LocalFleet, MakeFleet
from facetrail.service.journal import Journal
from facetrail.service.mqtt import Mqtt
from facetrail.service.recorder import Recorder
from facetrail.service.webhooks import Webhook
from facetrail.storage.gallery import Gallery
from facetrail.storage.outbox import Event, Outbox
from facetrail.storage.sightings import Sightings

log = logging.getLogger(__name__)

TICK = 0.5  # s between calls of `Service.tick`
STOP_WAIT = 3.0  # s each for saving and for delivering; Docker kills after 10
OVERLOAD_PAUSE = 600.0  # s between warnings, for a load that comes and goes


@contextlib.contextmanager
def only_service(gallery: Gallery) -> Iterator[None]:
    """Two services on one store would end each other's visits and send each other's events."""
    lock = filelock.FileLock(gallery.folder / "serve.lock", mode=0o600)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"another facetrail serve is using {gallery.folder}: give all cameras to one service, "
            "or set FACETRAIL_HOME to another folder"
        ) from None
    try:
        yield
    finally:
        lock.release()


class Service:
    """Add listeners, enter `running`, and call `tick` every `TICK` seconds."""

    def __init__(
        self,
        config: Config,
        gallery: Gallery,
        recogniser: Recogniser,
        make_fleet: MakeFleet = LocalFleet,
    ) -> None:
        self.config, self.gallery, self.recogniser = config, gallery, recogniser
        self.event_listeners: list[Callable[[Event], None]] = []
        """Called on the recorder's thread, once the event is on disk."""
        self.delay_listeners: list[Callable[[str, float], None]] = []
        """Called with a camera's name and a frame's delay, for every frame that is analysed."""
        self.sightings, self.outbox = Sightings(gallery.database), Outbox(gallery.database)
        self.couriers: list[Courier] = [
            Webhook(self.outbox, webhook, number)
            for number, webhook in enumerate(config.webhooks, 1)
        ]
        if config.mqtt:
            self.couriers.append(Mqtt(config.mqtt, gallery, self._online))
        routes = {courier.destination: courier.kinds for courier in self.couriers}
        journal = Journal(gallery.database, routes, config.store_strangers)
        self.recorder = Recorder(
            journal, gallery.database, recogniser.identifier, self._announce, config.keep_days
        )
        self.event_counts: Counter[tuple[str, str]] = Counter()
        cameras = config.named_cameras()
        assignment = Assignment(cameras, config.workers, self.recorder.add, self._on_delay)
        self.fleet = make_fleet(assignment, recogniser)
        self.cameras = self.fleet.cameras
        self._overload_told = False
        self._overload_told_at = -OVERLOAD_PAUSE

    @contextlib.contextmanager
    def running(self, decoder_threads: int = 1) -> Iterator[None]:
        """On leaving, every visit gets its `left`, and what can be delivered soon is delivered."""
        with contextlib.ExitStack() as stack:
            stack.callback(self._stop_couriers)
            self.recorder.start()
            stack.callback(self.recorder.close, STOP_WAIT)
            if not self.config.store_strangers:
                log.info("Strangers are not stored.")
            for courier in self.couriers:
                courier.start()
            for camera in self.cameras:
                log.info("Camera %s reads %s.", camera.name, camera.source)
            stack.callback(self.fleet.stop)
            self.fleet.start(decoder_threads)
            yield

    def tick(self) -> None:
        """Raises if a thread has died, so that a supervisor restarts the whole service."""
        if not self.recorder.alive or not all(courier.alive for courier in self.couriers):
            raise RuntimeError("a thread of the service has failed; see the error above")
        self.fleet.tick()
        slow = [camera for camera in self.cameras if camera.overloaded]
        now = time.monotonic()
        if slow and not self._overload_told and now - self._overload_told_at > OVERLOAD_PAUSE:
            self._overload_told, self._overload_told_at = True, now
            rates = (f"{c.name} {c.analysed_rate:.0f} of {c.received_rate:.0f}" for c in slow)
            log.warning(
                "Overloaded, so fewer frames a second are analysed: %s. "
                "A larger min_face or a smaller stream costs less.",
                ", ".join(rates),
            )
        elif self._overload_told and not slow:
            self._overload_told = False
            log.info("The overload is over.")

    def _online(self) -> dict[str, bool]:
        return {camera.name: camera.status.state is State.LIVE for camera in self.cameras}

    def _on_delay(self, camera: str, seconds: float) -> None:
        if seconds > LATE:
            self.recorder.hold_off()
        for listener in self.delay_listeners:
            listener(camera, seconds)

    def _announce(self, event: Event) -> None:
        self.event_counts[event["camera"], event["event"]] += 1
        for courier in self.couriers:
            courier.wake()
        for listener in self.event_listeners:
            listener(event)

    def _stop_couriers(self) -> None:
        deadline = time.monotonic() + STOP_WAIT
        for courier in self.couriers:
            courier.stop()
        self.fleet.close(deadline - STOP_WAIT / 2)
        for courier in self.couriers:
            if courier.alive:
                courier.join(deadline)
