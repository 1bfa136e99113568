"""Writes what cameras report to the store: sightings, open visits, and events for the outbox."""

import sqlite3
import time
import uuid
from collections.abc import Mapping, Sequence, Set

from facetrail.cameras.live import State, Status
from facetrail.core.faces import FaceView
from facetrail.core.times import iso_time
from facetrail.service.cameras.group import CameraReport
from facetrail.storage import names
from facetrail.storage.database import Database
from facetrail.storage.open_visits import OpenVisit, is_forgotten, put_open_visit, take_open_visits
from facetrail.storage.outbox import Event, post, recall
from facetrail.storage.people import name_of
from facetrail.storage.sightings import STORE_STRANGERS, drop_sighting, put_sighting, sighting_of
from facetrail.storage.snapshots import Snapshots
from facetrail.timelines.visits import EventKind, VisitChange

_NAMING = (EventKind.IDENTIFIED, EventKind.NAME_CHANGED)
_ALERTS = (EventKind.IDENTIFIED, EventKind.STRANGER, EventKind.SPOOF)


class EventStore:
    """One thread at a time may write.

    `routes` says which kinds of event each destination wants, and `cooldowns` for how many seconds
    after an alert it wants no other like it.
    """

    def __init__(
        self,
        database: Database,
        routes: Mapping[str, Set[EventKind]],
        store_strangers: bool,
        cooldowns: Mapping[str, float] | None = None,
    ) -> None:
        self._database, self._routes, self._store_strangers = database, routes, store_strangers
        self._cooldowns, self._snapshots = cooldowns or {}, Snapshots(database)
        self._quiet_until: dict[tuple[object, ...], float] = {}
        """By destination, kind, camera and face, on the monotonic clock."""
        self._newly_quiet: dict[tuple[object, ...], float] = {}
        """The same, for a write that may yet fail."""
        self._best_views: dict[str, FaceView] = {}
        """By open visit, for a sighting that is stored only once named, or anew after a restore."""

    def write(self, reports: Sequence[CameraReport]) -> list[Event]:
        """All of the reports or none. The events that it returns are on disk."""
        views, now = dict(self._best_views), time.monotonic()
        self._newly_quiet = {}
        with self._database.writing() as db:
            events = [
                self._status(db, report, report.news)
                if isinstance(report.news, Status)
                else self._visit(db, report, report.news, views)
                for report in reports
            ]
        self._best_views = views
        quiet = self._quiet_until | self._newly_quiet
        self._quiet_until = {alert: end for alert, end in quiet.items() if end > now}
        return [event for event in events if event]

    def start(self) -> list[Event]:
        """Give their `left` to the visits that a crash cut short."""
        self._database.sweep()
        with self._database.writing() as db:
            self._database.set_setting(STORE_STRANGERS, self._store_strangers)
            events = []
            for visit in take_open_visits(db):
                fields = _fields(db, EventKind.LEFT, visit)
                events.append(
                    self._post(db, EventKind.LEFT, visit.camera, time.time(), fields, visit)
                )
            return events

    def _status(self, db: sqlite3.Connection, report: CameraReport, status: Status) -> Event:
        if status.state is State.LIVE:
            return self._post(db, EventKind.CAMERA_ONLINE, report.camera, report.time, {})
        fields = {
            "reason": (status.fault or status.state).value,
            "message": status.message or "the file has played to its end",
        }
        return self._post(db, EventKind.CAMERA_OFFLINE, report.camera, report.time, fields)

    def _visit(
        self,
        db: sqlite3.Connection,
        report: CameraReport,
        change: VisitChange,
        views: dict[str, FaceView],
    ) -> Event | None:
        kind, visit, known = change.kind, change.visit, change.visit.known_as
        was = next(iter(take_open_visits(db, visit.id)), None)
        previous, photo = was and was.person_id, known and known.photo
        owner, stored = names.owner_of(db, photo), sighting_of(db, visit.id)
        ruling = names.rulings(db, [stored or 0])[stored or 0]
        person = ruling.resolve([owner] if visit.name else [])
        forgotten = bool(was and was.forgotten) or is_forgotten(db, visit.follows, photo)
        span = visit.started + report.epoch, visit.ended + report.epoch
        now = OpenVisit(visit.id, report.camera, *span, person, forgotten and not owner)
        earlier = views.pop(visit.id, None)
        if (best := change.view or earlier) and kind is not EventKind.LEFT:
            views[visit.id] = best
        # Erasing a sighting takes its open visit, and the rest of that must not bring it back.
        if was or kind is EventKind.APPEARED or (kind in _NAMING and person) or now.forgotten:
            if kind is not EventKind.LEFT:
                put_open_visit(db, now if kind in _NAMING else now._replace(person_id=previous))
            if not now.forgotten and (owner or ruling.given or self._store_strangers):
                view = change.view if stored else best
                stored = put_sighting(db, *now[:2], span, visit.score, view, change.others)
                match = names.PhotoMatch(photo, known.score) if known and photo else None
                names.put_track_match(db, stored, match)
                for each in report.footage:
                    self._snapshots.put(visit.id, each, report.epoch)
            else:
                drop_sighting(db, visit.id)
        if now.forgotten and was and not was.forgotten:  # a moment before the camera named them
            recall(db, visit.id)
        if now.forgotten:  # those who listen just now are told that the name and the visit end
            told = was and (kind is EventKind.LEFT or (kind in _NAMING and not visit.name))
        else:
            told = not (
                person == previous if kind in _NAMING else kind is EventKind.STRANGER and person
            )
        if kind is None or not told:
            return None
        score = None if visit.score is None else round(visit.score, 3)
        fields = _fields(db, kind, now) | {"score": score, "box": visit.box.rounded()}
        if kind is EventKind.NAME_CHANGED:
            fields["previous_name"] = name_of(db, previous)
        return self._post(
            db, kind, report.camera, report.time, fields, now, previous, report.stranger
        )

    def _post(
        self,
        db: sqlite3.Connection,
        kind: EventKind,
        camera: str,
        when: float,
        fields: Event,
        visit: OpenVisit | None = None,
        previous: int | None = None,
        stranger: str | None = None,
    ) -> Event:
        event = {"event": kind.value, "camera": camera, "time": iso_time(when)}
        event |= {"id": uuid.uuid4().hex, **fields}
        destinations = [name for name, kinds in self._routes.items() if kind in kinds]
        person = visit and visit.person_id
        if kind in _ALERTS:
            alert = kind, camera, person or stranger or fields["visit"]
            destinations = [name for name in destinations if self._is_due(name, alert)]
        if not (visit and visit.forgotten):
            post(db, destinations, event, when, person, previous)
        return event

    def _is_due(self, destination: str, alert: tuple[object, ...]) -> bool:
        """If so, its cooldown begins."""
        key, now = (destination, *alert), time.monotonic()
        if self._newly_quiet.get(key, self._quiet_until.get(key, now)) > now:
            return False
        self._newly_quiet[key] = now + self._cooldowns.get(destination, 0.0)
        return True


def _fields(db: sqlite3.Connection, kind: EventKind, visit: OpenVisit) -> Event:
    fields = {
        "visit": visit.visit,
        "name": name_of(db, visit.person_id),
        "score": None,
        "box": None,
    }
    duration = {"duration": round(visit.ended - visit.started, 3)} if kind is EventKind.LEFT else {}
    return {**fields, "sighting": sighting_of(db, visit.visit), **duration}
