"""The MQTT topics, what the retained ones hold, and how Home Assistant discovers them."""

import functools
import json
from collections.abc import Mapping, Sequence

from facetrail.core.times import iso_time
from facetrail.service.cameras.group import ascii_id
from facetrail.service.config import MqttConfig
from facetrail.storage.open_visits import OpenVisit
from facetrail.storage.sightings import Sighting
from facetrail.timelines.visits import EventKind

_WHO = "{{ value_json.name or ('Unknown face' if value_json.sighting else 'Nobody') }}"


class Topics:
    """Names are only ever in payloads. A topic has a person's number or a camera's ASCII id."""

    def __init__(self, config: MqttConfig) -> None:
        self._config = config
        self.node = ascii_id(config.prefix)
        self.status = f"{config.prefix}/status"
        self.events = f"{config.prefix}/events"

    def camera(self, name: str) -> str:
        return f"{self._config.prefix}/cameras/{ascii_id(name)}"

    def person(self, person_id: int) -> str:
        return f"{self._config.prefix}/people/{person_id}"

    def states(
        self, cameras: dict[str, bool], people: dict[int, str], present: Sequence[OpenVisit]
    ) -> dict[str, str]:
        """`cameras` says of each whether it is online."""
        states = {}
        for name, online in cameras.items():
            here = [visit.person_id for visit in present if visit.camera == name]
            names = sorted({people[person] for person in here if person in people})
            state = {"camera": name, "online": online, "faces": len(here), "people": names}
            states[self.camera(name)] = json.dumps(state)
        places: dict[int | None, set[str]] = {}
        for visit in present:
            places.setdefault(visit.person_id, set()).add(visit.camera)
        for person, name in people.items():
            where = sorted(places.get(person, ()))
            state = {"name": name, "present": bool(where), "cameras": where}
            states[self.person(person)] = json.dumps(state)
        return states

    def last_seen(self, sighting: Sighting | None) -> str:
        if sighting is None:
            return json.dumps({"name": None, "time": None, "sighting": None})
        time = iso_time(sighting.started)
        return json.dumps({"name": sighting.name, "time": time, "sighting": sighting.id})

    def discovery(self, cameras: Sequence[str], people: dict[int, str]) -> dict[str, str]:
        if not self._config.discovery:
            return {}
        entities = []
        for name in cameras:
            device, topic = f"camera_{ascii_id(name)}", self.camera(name)
            entity = functools.partial(self._entity, device, name)
            faces = _sensor("{{ value_json.faces }}", topic) | {"state_class": "measurement"}
            entities += [
                entity("binary_sensor", "online", "Online", topic, _flag("online", "connectivity")),
                entity("sensor", "faces", "Faces", topic, faces),
                entity("event", "event", "Visit", f"{topic}/event", {"event_types": [*EventKind]}),
            ]
            if self._config.pictures:
                picture, seen = f"{topic}/picture", f"{topic}/last_seen"
                entities += [
                    entity("image", "picture", "Picture", picture, {"content_type": "image/jpeg"}),
                    entity("sensor", "last_seen", "Last seen", seen, _sensor(_WHO, seen)),
                ]
        entity = functools.partial(self._entity, "people", "People")
        for person, name in people.items():
            topic = self.person(person)
            options = _flag("present", "occupancy") | {"json_attributes_topic": topic}
            entities.append(entity("binary_sensor", str(person), name, topic, options))
        return dict(entities)

    def _entity(
        self,
        device: str,
        device_name: str,
        component: str,
        key: str,
        name: str,
        topic: str,
        options: Mapping[str, object],
    ) -> tuple[str, str]:
        unique_id = f"{self.node}_{device}_{key}"
        entity = {
            "name": name,
            "unique_id": unique_id,
            "image_topic" if component == "image" else "state_topic": topic,
            "availability_topic": self.status,
            "device": {
                "identifiers": [f"{self.node}_{device}"],
                "name": device_name,
                "manufacturer": "facetrail",
            },
            "origin": {"name": "facetrail"},
            **options,
        }
        return f"{self._config.discovery_prefix}/{component}/{unique_id}/config", json.dumps(entity)


def is_discovery(topic: str) -> bool:
    """Under any prefix, since a topic may date from another configuration."""
    return topic.endswith("/config")


def _flag(field: str, device_class: str) -> dict[str, str]:
    template = f"{{{{ 'ON' if value_json.{field} else 'OFF' }}}}"
    return {"value_template": template, "device_class": device_class}


def _sensor(template: str, topic: str) -> dict[str, str]:
    return {"value_template": template, "json_attributes_topic": topic}
