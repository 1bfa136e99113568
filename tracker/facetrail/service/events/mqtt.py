"""Publishes events to an MQTT broker, and keeps its retained topics true."""

import contextlib
import json
import logging
import math
import socket
import time
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence

from facetrail.library.gallery import Gallery
from facetrail.service.cameras.snapshots import shrunk
from facetrail.service.config import MqttConfig
from facetrail.service.events.delivery import Delivery, DeliveryError
from facetrail.service.events.mqtt_session import TOO_LARGE, BrokerSession, DisconnectedError
from facetrail.service.events.topics import Topics, is_discovery
from facetrail.service.tls import client_context
from facetrail.storage.browsing import Browser
from facetrail.storage.open_visits import present
from facetrail.storage.outbox import Letter
from facetrail.storage.sightings import SightingFilter
from facetrail.storage.snapshots import Kind, Snapshots
from facetrail.timelines.visits import EventKind

log = logging.getLogger(__name__)

DESTINATION = "mqtt"
BATCH = 20  # events
ASK_AGAIN = 10.0  # s after which retained topics that were refused are published again
FRESH = 60.0  # s; an older event must not open a door, so Home Assistant's entity does not get it

Payload = str | tuple[int, int]
"""Text, or a scene as `latest_scene` names it."""


class _RefusedError(DeliveryError):
    """The broker has said no to an event. The connection is sound."""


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
        self._session: BrokerSession | None = None
        self._published: dict[str, Payload] = {}
        self._revision: tuple[int, list[str]] | None = None
        """Of the gallery, with the cameras' names."""
        self._footage, self._history = Snapshots(gallery.database), Browser(gallery.database)
        self._people: dict[int, str] = {}
        self._here: set[int] = set()
        self._assistant_restarted = False
        self._refused: dict[str, str] = {}
        """Why, by topic. Events do not wait for these."""
        self._asked_at = -math.inf
        self._picture_room = math.inf
        """Bytes, for a broker that states no limit and hangs up on more."""
        self._events_first = False
        """A picture has cost the connection, so the next waits until the events are out."""

    @property
    def shortfall(self) -> str | None:
        if not (refused := list(self._refused.items())):
            return None
        more = f" and {len(refused) - 1} more" if refused[1:] else ""
        return f"{self.label} refuses the topic {refused[0][0]}{more} ({refused[0][1]})"

    def _deliver(self) -> bool:
        try:
            self._session = self._session or self._connect()
            self._session.poll()
            self._sync(self._session)
            delivered = super()._deliver()
            self._events_first &= delivered
            return delivered
        except _RefusedError:
            self._events_first = False
            raise
        except DeliveryError:
            if self._session:
                self._session.close()
            else:
                self._picture_room = math.inf  # it was an outage, and no picture's fault
            self._session = None
            raise

    def _hang_up(self) -> None:
        if self._session:
            with contextlib.suppress(DeliveryError):
                self._session.publish([(self._topics.status, "offline")], retain=True)
            self._session.close()

    def _connect(self) -> BrokerSession:
        # With the same id, the broker ends a dead connection, and sends its will, before this one.
        place = f"{socket.gethostname()} {self._gallery.database.path}"
        client_id = f"facetrail{zlib.crc32(ascii(place).encode()):08x}"
        session = BrokerSession(self._config, client_id, self._topics.status, self._tls)
        if self._config.discovery:
            session.listen(self._config.birth_topic, self._on_assistant)
        self._published, self._revision = {}, None
        return session

    def _on_assistant(self, status: bytes) -> None:
        self._assistant_restarted |= status == self._config.birth_payload.encode()

    def _sync(self, session: BrokerSession) -> None:
        """Bring the retained topics up to date: all of them if people or cameras have changed."""
        if self._assistant_restarted:
            self._assistant_restarted, self._published, self._revision = False, {}, None
        if self._refused and time.monotonic() - self._asked_at > ASK_AGAIN:
            self._published = {k: v for k, v in self._published.items() if k not in self._refused}
            self._revision = None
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
            topic = self._topics.camera(camera)
            seen = self._history.page(SightingFilter(camera=camera), 1)
            topics[f"{topic}/last_seen"] = self._topics.last_seen(
                seen[0].sighting if seen else None
            )
            topics[f"{topic}/picture"] = self._footage.latest_scene(camera) or ""
        return topics

    def _replace_all(self, session: BrokerSession, wanted: dict[str, Payload]) -> None:
        # The port is left out, so that a move to TLS still clears what was sent without it.
        broker = self._config.host
        known = self._outbox.retained(broker)
        stale = known - wanted.keys()
        self._outbox.note_retained(broker, wanted.keys() - known)
        # An entity whose state is cleared first would have its template run on an empty payload.
        cleared = sorted(stale, key=lambda topic: (not is_discovery(topic), topic))
        self._retain(session, {**dict.fromkeys(cleared, ""), **wanted})
        # An entity that never got there need not be cleared once discovery is turned off.
        never = filter(is_discovery, self._refused.keys() - known)
        self._outbox.note_cleared(broker, [*(stale - self._refused.keys()), *never])
        self._published = {k: v for k, v in self._published.items() if k in wanted}
        self._asked_at = time.monotonic()
        current = {*stale, *wanted, *(f"{topic}/event" for topic in wanted)}
        self._refused = {k: v for k, v in self._refused.items() if k in current}

    def _retain(self, session: BrokerSession, topics: Mapping[str, Payload]) -> None:
        changed = {k: v for k, v in topics.items() if v != self._published.get(k)}
        texts = [(topic, text) for topic, text in changed.items() if isinstance(text, str)]
        self._note_refusals(texts, session.publish(texts, retain=True))
        self._published.update(texts)
        for topic, scene in changed.items():
            if not isinstance(scene, str) and not self._events_first:
                self._retain_picture(session, topic, self._footage.get(scene[1], Kind.SCENE) or b"")
                self._published[topic] = scene

    def _retain_picture(self, session: BrokerSession, topic: str, scene: bytes) -> None:
        """If none fits, the topic is cleared, or the last visitor would stand for this one."""
        messages = [(topic, picture := shrunk(scene, min(session.room(topic), self._picture_room)))]
        try:
            refusals = session.publish(messages, retain=True)
        except DisconnectedError:
            self._picture_room, self._events_first = len(picture) / 2, True
            log.warning("A picture of %d bytes may be too large for %s.", len(picture), self.label)
            raise
        self._note_refusals(messages, [TOO_LARGE] if scene and not picture else refusals)

    def _note_refusals(
        self, messages: Sequence[tuple[str, object]], refusals: Sequence[str | None]
    ) -> None:
        before = self.shortfall
        for (topic, _), refusal in zip(messages, refusals, strict=True):
            if refusal:
                self._refused[topic] = refusal
            else:
                self._refused.pop(topic, None)
        if self.shortfall and not before:
            log.warning("Not all is published: %s.", self.shortfall)

    def _send(self, letters: Sequence[Letter]) -> None:
        assert self._session
        self._sync(self._session)  # an automation finds the picture and the state of its event
        messages = [(self._topics.events, json.dumps(letter.event)) for letter in letters]
        refusals, copies = self._session.publish(messages, retain=False), []
        if cause := next((each for each in refusals if each not in (None, TOO_LARGE)), None):
            raise _RefusedError(f"it refuses the topic {self._topics.events} ({cause})")
        for letter, refusal in zip(letters, refusals, strict=True):
            event = letter.event
            if refusal:  # kept, it would hold up all later ones for ever
                log.warning("Event %s is dropped: it is too large for %s.", event["id"], self.label)
            elif self._config.discovery and abs(time.time() - letter.time) < FRESH:
                topic = f"{self._topics.camera(event['camera'])}/event"
                copies.append((topic, json.dumps({"event_type": event["event"], **event})))
        self._note_refusals(copies, self._session.publish(copies, retain=False))
