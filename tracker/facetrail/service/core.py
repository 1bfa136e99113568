"""The service without its HTTP side: starts and stops cameras, recorder and deliveries."""

import contextlib
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import filelock

from facetrail.cameras.live import State
from facetrail.cameras.sources import NEEDS_USER
from facetrail.core.errors import FacetrailError, InputError, StoreError
from facetrail.core.threads import Thread
from facetrail.identity.recogniser import Recogniser
from facetrail.library.gallery import Gallery
from facetrail.pipeline.loop import LATE
from facetrail.service.cameras.group import Orders
from facetrail.service.cameras.hosts import Host, MakeHosts, local_hosts
from facetrail.service.cameras.listing import CameraList, NoCameraError
from facetrail.service.cameras.static_faces import SAVED_SPOTS
from facetrail.service.cameras.supervisor import Camera, Supervisor
from facetrail.service.config import Config
from facetrail.service.events.delivery import Delivery
from facetrail.service.events.mqtt import Mqtt
from facetrail.service.events.store import EventStore
from facetrail.service.events.webhook import Webhook
from facetrail.service.events.writer import EventWriter
from facetrail.service.heap import release_freed_memory
from facetrail.service.upgrade import Upgrade
from facetrail.storage.cameras import POSTERS
from facetrail.storage.outbox import Event, Outbox
from facetrail.storage.retention import Retention

log = logging.getLogger(__name__)

STOP_WAIT = 3.0  # s each for saving and for delivering; Docker kills after 10
OVERLOAD_PAUSE = 600.0  # s between warnings, for a load that comes and goes
_NO_POSTERS = "{}"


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
    """Add listeners, enter `running`, and call `tick` about twice a second."""

    def __init__(
        self,
        config: Config,
        gallery: Gallery,
        recogniser: Recogniser,
        make_hosts: MakeHosts = local_hosts,
        upgrade: Upgrade | None = None,
    ) -> None:
        self._make_hosts, self._upgrade = make_hosts, upgrade
        self.config, self.gallery, self.recogniser = config, gallery, recogniser
        if config.liveness:
            _ = recogniser.models.liveness  # a missing model stops the start, and not each frame
        self.event_listeners: list[Callable[[Event], None]] = []
        """Called on the recorder's thread, once the event is on disk."""
        self.delay_listeners: list[Callable[[str, float], None]] = []
        """Called with a camera's name and a frame's delay, for every frame that is analysed."""
        self.sightings, self.outbox = gallery.sightings, Outbox(gallery.database)
        self.deliveries: list[Delivery] = [
            Webhook(gallery.database, webhook, number)
            for number, webhook in enumerate(config.webhooks, 1)
        ]
        if config.mqtt:
            self.deliveries.append(Mqtt(config.mqtt, gallery, self._online))
        routes = {delivery.destination: delivery.kinds for delivery in self.deliveries}
        cooldowns = {delivery.destination: delivery.cooldown for delivery in self.deliveries}
        event_store = EventStore(gallery.database, routes, config.store_strangers, cooldowns)
        self.retention = Retention(gallery.database, config.keep_days, config.max_footage_mb)
        self.recorder = EventWriter(
            event_store, self.retention, gallery, recogniser.identifier, self._announce
        )
        self.threads: list[Thread] = [self.recorder.thread, *(d.thread for d in self.deliveries)]
        """Those whose death ends the service, beside the cameras' own."""
        self.event_counts: Counter[tuple[str, str]] = Counter()
        self.camera_list = CameraList(config, gallery.folder)
        self._supervisor = Supervisor(self._hosts(recogniser), self.recorder.add, self._on_delay)
        self._supervisor.watch(self.camera_list.cameras)
        self.camera_list.on_change = self._supervisor.watch
        self._still = self._tried = gallery.database.setting(POSTERS) or _NO_POSTERS
        """The posters that the store has, and those that it was last given."""
        spots = SAVED_SPOTS.validate_json(self._still)
        for camera in self.cameras:
            camera.static_faces = spots.get(camera.name, ())
        self._overload_told = False
        self._overload_told_at = -OVERLOAD_PAUSE

    @property
    def cameras(self) -> list[Camera]:
        return self._supervisor.cameras

    def camera(self, typed: str) -> Camera:
        """By its id or its name."""
        name = self.camera_list.named(typed)
        for camera in self.cameras:
            if camera.name == name:
                return camera
        raise NoCameraError("this camera has just been removed")

    @contextlib.contextmanager
    def running(self, decoder_threads: int = 1) -> Iterator[None]:
        """On leaving, every visit gets its `left`, and what can be delivered soon is delivered."""
        with contextlib.ExitStack() as stack:
            stack.callback(self._stop_deliveries)
            self.recorder.thread.start()
            stack.callback(self.recorder.close, STOP_WAIT)
            if not self.config.store_strangers:
                log.info("Strangers are not stored.")
            for delivery in self.deliveries:
                delivery.thread.start()
            for camera in self.cameras:
                log.info("Camera %s reads %s.", camera.name, camera.config.source)
                if camera.config.substream:
                    log.info("Camera %s watches %s.", camera.name, camera.config.substream)
            if not self.cameras:
                log.warning("There is no camera yet. Add one on the page, or see --help.")
            stack.callback(self._supervisor.stop)
            config = self.config
            self._supervisor.start(
                Orders({}, config.settings, 0, decoder_threads, config.store_strangers)
            )
            yield

    def failures(self) -> list[str]:
        """Why faces go unnamed or unrecorded just now, in words. Any thread may call."""
        found = [
            f"frames of {c.name} cannot be analysed" for c in self.cameras if c.figures.failing
        ]
        if problem := self.recorder.problem:
            found.append(f"events are held back: {problem}")
        try:
            self._check()
        except FacetrailError as error:
            found.append(str(error))
        return found

    def problems(self) -> list[str]:
        """The failures, and what else the user should see to."""
        found = self.failures()
        if upgrade := self._upgrade:
            found.append(upgrade.problem)
        found += [f"events for {d.label} wait: {d.problem}" for d in self.deliveries if d.problem]
        found += filter(None, (delivery.shortfall for delivery in self.deliveries))
        found += [
            f"{camera.name} is offline: {camera.status.message}"
            for camera in self.cameras
            if camera.status.fault in NEEDS_USER
        ]
        found += [
            f"the substream of {camera.name} is offline: {small.message}"
            for camera in self.cameras
            if (small := camera.figures.substream) and small.state is State.OFFLINE
            if camera.status.state is State.LIVE
        ]
        if any(camera.figures.overloaded for camera in self.cameras):
            found.append("the machine is overloaded, so fewer frames are analysed")
        return [*found, *filter(None, (self.retention.problem, self.retention.footage_problem))]

    def tick(self) -> None:
        """Raises if a thread has died, so that systemd or Docker restarts the whole service."""
        self._check()
        release_freed_memory()
        self.camera_list.refresh()
        if self._upgrade and (better := self._upgrade.ready):
            self._change_models(better)
        self._keep_posters()
        slow = {c.name: c.figures for c in self.cameras if c.figures.overloaded}
        now = time.monotonic()
        if slow and not self._overload_told and now - self._overload_told_at > OVERLOAD_PAUSE:
            self._overload_told, self._overload_told_at = True, now
            rates = (f"{n} {f.analysed_rate:.0f} of {f.received_rate:.0f}" for n, f in slow.items())
            log.warning(
                "Overloaded, so fewer frames a second are analysed: %s. "
                "A larger min_face or a smaller stream costs less.",
                ", ".join(rates),
            )
        elif self._overload_told and not slow:
            self._overload_told = False
            log.info("The overload is over.")

    def _keep_posters(self) -> None:
        """Store those that are new, and unlearn all once `forget` has erased them."""
        database = self.gallery.database

        def forgotten() -> bool:
            return self._still != _NO_POSTERS and database.setting(POSTERS) is None

        with contextlib.suppress(StoreError):  # they would only have to be learnt again
            if forgotten():
                for camera in self.cameras:
                    camera.static_faces = ()
                self._still = _NO_POSTERS
                self._supervisor.watch(self.camera_list.cameras)
            learnt = {c.name: c.static_faces for c in self.cameras if c.static_faces}
            still = SAVED_SPOTS.dump_json(learnt).decode()
            if still != self._tried and not self.recorder.problem:
                self._tried = still
                with database.writing():
                    if not forgotten():
                        database.set_setting(POSTERS, still)
                        self._still = still

    def _hosts(self, recogniser: Recogniser) -> Sequence[Host]:
        named = self.camera_list.cameras.items()
        cameras = [camera.model_copy(update={"name": name}) for name, camera in named]
        config = self.config.model_copy(update={"cameras": cameras})
        return self._make_hosts(config, self.gallery, recogniser)

    def _change_models(self, recogniser: Recogniser) -> None:
        self._supervisor.move_to(self._hosts(recogniser))
        self.recorder.identifier = recogniser.identifier
        before, self.recogniser, self._upgrade = self.recogniser, recogniser, None
        before.close()
        log.info("The %s models have been downloaded, and are in use.", recogniser.models.name)

    def _check(self) -> None:
        self._supervisor.check()
        for thread in self.threads:
            thread.check()

    def _online(self) -> dict[str, bool]:
        return {camera.name: camera.status.state is State.LIVE for camera in self.cameras}

    def _on_delay(self, camera: str, seconds: float) -> None:
        if seconds > LATE:
            self.recorder.hold_off()
        for listener in self.delay_listeners:
            listener(camera, seconds)

    def _announce(self, event: Event) -> None:
        self.event_counts[event["camera"], event["event"]] += 1
        for delivery in self.deliveries:
            delivery.wake()
        for listener in self.event_listeners:
            listener(event)

    def _stop_deliveries(self) -> None:
        deadline = time.monotonic() + STOP_WAIT
        for delivery in self.deliveries:
            delivery.stop()
        for delivery in self.deliveries:
            delivery.thread.join_by(deadline)
