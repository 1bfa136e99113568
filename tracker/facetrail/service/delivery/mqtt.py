"""Publishes events to an MQTT broker, and keeps its retained topics true."""

import contextlib
import json
import socket
import time
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence

from facetrail.history.visits import EventKind
from facetrail.service.config import MqttConfig
from facetrail.service.delivery.base import Delivery, DeliveryError
from facetrail.service.delivery.mqtt_session import Session
from facetrail.service.delivery.topics import Topics, is_discovery
from facetrail.service.journal import present
from facetrail.service.tls import client_context
from facetrail.storage.browsing import Browser
from facetrail.storage.footage import FootageStore, Kind
from facetrail.storage.gallery import Gallery
from facetrail.storage.outbox import Letter

DESTINATION = "mqtt"
BATCH = 20  # messages; as many as paho sends before it waits for an answer
FRESH = 60.0  # s; an older event must not open a door, so Home Assistant's entity does not get it

Payload = str | tuple[int, int]
"""Text, or a scene as `latest_scene` names it."""


class Mqtt(Delivery):
    """`cameras` says of each camera whether it is online."""

    batch = BATCH

    def __init__(
        self,
        config: MqttConfig,
        gallery: Gallery,
        cameras: Callable[[], dict[str, bool]],
    ) -> None:
        label = f"the MQTT broker ({config.host})"
        super().__init__(gallery.database, config, DESTINATION, label, frozenset(EventKind))
        self._config, self._gallery, self._cameras = config, gallery, cameras
        self._topics = Topics(config)
        self._tls = None
        if config.encrypted:
            self._tls = client_context("mqtt", config.ca_file, config.certificate, config.key)
        self._session: Session | None = None
        self._published: dict[str, Payload] = {}
        self._revision: tuple[int, list[str]] | None = None
        """Of the gallery, with the cameras' names."""
        self._footage, self._history = FootageStore(gallery.database), Browser(gallery.database)
        self._people: dict[int, str] = {}
        self._here: set[int] = set()
        self._assistant_restarted = False

    def _deliver(self) -> bool:
        try:
            self._session = self._session or self._connect()
            self._session.poll()
            self._sync(self._session)
            return super()._deliver()
        except DeliveryError:
            if self._session:
                self._session.close()
            self._session = None
            raise

    def _hang_up(self) -> None:
        if self._session:
            with contextlib.suppress(DeliveryError):
                self._session.publish([(self._topics.status, "offline")], retain=True)
            self._session.close()

    def _connect(self) -> Session:
        # With the same id, the broker ends a dead connection, and sends its will, before this one.
        place = f"{socket.gethostname()} {self._gallery.database.path}"
        client_id = f"facetrail{zlib.crc32(ascii(place).encode()):08x}"
        session = Session(self._config, client_id, self._topics.status, self._tls)
        if self._config.discovery:
            session.listen(self._config.birth_topic, self._on_assistant)
        self._published, self._revision = {}, None
        return session

    def _on_assistant(self, status: bytes) -> None:
        self._assistant_restarted |= status == self._config.birth_payload.encode()

    def _sync(self, session: Session) -> None:
        """Bring the retained topics up to date: all of them if people or cameras have changed."""
        if self._assistant_restarted:
            self._assistant_restarted, self._published, self._revision = False, {}, None
        cameras, visits = self._cameras(), present(self._gallery.database)
        revision = self._gallery.revision(), list(cameras)
        latest = self._latest(cameras) if self._config.pictures else {}
        here = {visit.person_id for visit in visits if visit.person_id}
        if revision == self._revision:
            moved = {key: self._people[key] for key in here | self._here if key in self._people}
            self._retain(session, self._topics.states(cameras, moved, visits) | latest)
        else:
            self._people = {person.id: person.name for person in self._gallery.people()}
            wanted: dict[str, Payload] = {**self._topics.discovery(list(cameras), self._people)}
            wanted |= self._topics.states(cameras, self._people, visits) | latest
            self._replace_all(session, wanted | {self._topics.status: "online"})
        self._revision, self._here = revision, here

    def _latest(self, cameras: Iterable[str]) -> dict[str, Payload]:
        """As the store has them, so what is forgotten or has expired leaves the broker too."""
        topics: dict[str, Payload] = {}
        for camera in cameras:
            topic, seen = self._topics.camera(camera), self._history.page(1, camera=camera)
            topics[f"{topic}/last_seen"] = self._topics.last_seen(
                seen[0].sighting if seen else None
            )
            topics[f"{topic}/picture"] = self._footage.latest_scene(camera) or ""
        return topics

    def _content(self, payload: Payload) -> str | bytes:
        return (
            payload if isinstance(payload, str) else self._footage.get(payload[1], Kind.SCENE) or ""
        )

    def _replace_all(self, session: Session, wanted: dict[str, Payload]) -> None:
        # The port is left out, so that a move to TLS still clears what was sent without it.
        broker = self._config.host
        known = self._outbox.retained(broker)
        stale = known - wanted.keys()
        self._outbox.note_retained(broker, wanted.keys() - known)
        # An entity whose state is cleared first would have its template run on an empty payload.
        cleared = sorted(stale, key=lambda topic: (not is_discovery(topic), topic))
        self._retain(session, {**dict.fromkeys(cleared, ""), **wanted})
        self._outbox.note_cleared(broker, stale)
        self._published = wanted

    def _retain(self, session: Session, topics: Mapping[str, Payload]) -> None:
        changed = [item for item in topics.items() if item[1] != self._published.get(item[0])]
        for start in range(0, len(changed), BATCH):
            batch = changed[start : start + BATCH]
            session.publish([(topic, self._content(each)) for topic, each in batch], retain=True)
        self._published.update(changed)

    def _send(self, letters: Sequence[Letter]) -> None:
        assert self._session
        self._sync(self._session)  # an automation finds the picture and the state of its event
        messages = []
        for letter in letters:
            event = letter.event
            messages.append((self._topics.events, json.dumps(event)))
            if self._config.discovery and abs(time.time() - letter.time) < FRESH:
                topic = f"{self._topics.camera(event['camera'])}/event"
                messages.append((topic, json.dumps({"event_type": event["event"], **event})))
        self._session.publish(messages, retain=False)
