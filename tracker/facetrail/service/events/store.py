"""Writes what cameras report to the store: sightings, open visits, and events for the outbox."""

import sqlite3
import time
import uuid
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from facetrail.cameras.live import State, Status
from facetrail.core.faces import FaceView
from facetrail.core.times import iso_time
from facetrail.service.cameras.group import CameraReport
from facetrail.storage import snapshots
from facetrail.storage.database import Database
from facetrail.storage.gallery import person_id
from facetrail.storage.outbox import Event, post
from facetrail.storage.sightings import (
    drop_sighting,
    is_stored,
    put_other_views,
    put_sighting,
    stored_person,
)
from facetrail.timelines.visits import EventKind, VisitChange

_NAMING = (EventKind.IDENTIFIED, EventKind.NAME_CHANGED)
_ALERTS = (EventKind.IDENTIFIED, EventKind.STRANGER, EventKind.SPOOF)


@dataclass(frozen=True)
class Presence:
    """A visit that is going on."""

    visit: str
    camera: str
    person_id: int | None


def present(database: Database) -> list[Presence]:
    with database.reading() as db:
        rows = db.execute("SELECT visit, camera, person_id FROM open_visits ORDER BY visit")
        return [Presence(*row) for row in rows]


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
        self._cooldowns = cooldowns or {}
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

    def end_interrupted_visits(self) -> list[Event]:
        """Give their `left` to the visits that a crash cut short."""
        with self._database.writing() as db:
            query = "DELETE FROM open_visits RETURNING visit, camera, started, ended, person_id"
            events = []
            for visit, camera, started, ended, person in db.execute(query).fetchall():
                fields = {"visit": visit, "name": _name(db, person), "score": None, "box": None}
                fields |= {"sighting": _sighting(db, visit), "duration": round(ended - started, 3)}
                events.append(self._post(db, EventKind.LEFT, camera, time.time(), fields, person))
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
        kind, visit = change.kind, change.visit
        span = visit.started + report.epoch, visit.ended + report.epoch
        query = "DELETE FROM open_visits WHERE visit = ? RETURNING person_id"
        row = db.execute(query, (visit.id,)).fetchone()
        previous = row[0] if row else None
        # A name that is no longer enrolled has just been changed, or forgotten.
        person = person_id(db, visit.name) if kind in _NAMING else previous
        earlier = views.pop(visit.id, None)
        best = change.view or earlier
        if best and kind is not EventKind.LEFT:
            views[visit.id] = best
        if kind in _NAMING and visit.name and person is None:
            drop_sighting(db, visit.id)
            return None
        # `forget` takes the open visit with it, and the rest of that visit must not bring it back.
        if row or person or kind is EventKind.APPEARED:
            if kind is not EventKind.LEFT:
                query = "INSERT INTO open_visits VALUES (?, ?, ?, ?, ?)"
                db.execute(query, (visit.id, report.camera, *span, person))
            known, score = person, visit.score
            if visit.known_as and not visit.name:
                known, score = stored_person(db, visit.id), visit.known_as[1]
            if known or self._store_strangers:
                view = change.view if is_stored(db, visit.id) else best
                put_sighting(db, visit.id, report.camera, span, known, score, view)
                put_other_views(db, visit.id, change.others)
                for each in report.footage:
                    snapshots.put(db, visit.id, each, report.epoch)
            else:
                drop_sighting(db, visit.id)
        if kind is None or (kind in _NAMING and person and person == previous):
            return None
        fields: Event = {
            "visit": visit.id,
            "name": _name(db, person),
            "score": None if visit.score is None else round(visit.score, 3),
            "box": visit.box.rounded(),
            "sighting": _sighting(db, visit.id),
        }
        if kind is EventKind.NAME_CHANGED:
            fields["previous_name"] = _name(db, previous)
        if kind is EventKind.LEFT:
            fields["duration"] = round(visit.ended - visit.started, 3)
        return self._post(
            db, kind, report.camera, report.time, fields, person, previous, report.stranger
        )

    def _post(
        self,
        db: sqlite3.Connection,
        kind: EventKind,
        camera: str,
        when: float,
        fields: Event,
        person: int | None = None,
        previous: int | None = None,
        stranger: str | None = None,
    ) -> Event:
        event = {"event": kind.value, "camera": camera, "time": iso_time(when)}
        event |= {"id": uuid.uuid4().hex, **fields}
        destinations = [name for name, kinds in self._routes.items() if kind in kinds]
        if kind in _ALERTS:
            alert = kind, camera, person or stranger or fields["visit"]
            destinations = [name for name in destinations if self._is_due(name, alert)]
        post(db, destinations, event, when, person, previous)
        return event

    def _is_due(self, destination: str, alert: tuple[object, ...]) -> bool:
        """If so, its cooldown begins."""
        key, now = (destination, *alert), time.monotonic()
        if self._newly_quiet.get(key, self._quiet_until.get(key, now)) > now:
            return False
        self._newly_quiet[key] = now + self._cooldowns.get(destination, 0.0)
        return True


def _sighting(db: sqlite3.Connection, visit: str) -> int | None:
    row = db.execute("SELECT id FROM sightings WHERE visit = ?", (visit,)).fetchone()
    return int(row[0]) if row else None


def _name(db: sqlite3.Connection, person: int | None) -> str | None:
    row = db.execute("SELECT name FROM people WHERE id = ?", (person,)).fetchone()
    return str(row[0]) if row else None
