"""Who was seen, where and when, with their best view."""

import math
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from facetrail.core.errors import InputError
from facetrail.core.faces import FaceView
from facetrail.core.names import name_key
from facetrail.core.times import DAY, iso_time
from facetrail.storage import snapshots
from facetrail.storage.database import ERASED_AT_ONCE, Database
from facetrail.storage.gallery import person_id
from facetrail.storage.timelines import edit_sighting, erase_sightings
from facetrail.storage.views import pack_view, unpack_view

DEFAULT_KEEP_DAYS = 30.0
BATCH = 500  # rows read in one transaction, so that none is held for long


class NoSightingError(InputError, LookupError):
    """It has expired, or its person has been forgotten."""


@dataclass(frozen=True)
class Sighting:
    id: int
    visit: str
    source: str
    """A camera's name, or a recording's path."""
    started: float
    """Seconds since 1970, or into the recording."""
    ended: float
    name: str | None
    score: float | None
    recording_id: int | None

    def to_json(self) -> dict[str, Any]:
        recorded, span = self.recording_id is not None, (self.started, self.ended)
        start, end = (round(time, 3) if recorded else iso_time(time) for time in span)
        return {
            "id": self.id,
            "visit": self.visit,
            "camera": None if recorded else self.source,
            "file": self.source if recorded else None,
            "start": start,
            "end": end,
            "name": self.name,
            "score": None if self.score is None else round(self.score, 3),
        }


_SELECT = """
    SELECT sightings.id, visit, source, started, ended, name, score, recording_id
    FROM sightings LEFT JOIN people ON people.id = person_id
"""


class Sightings:
    """Any thread may call."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def find(
        self,
        *,
        person: str | None = None,
        unknown: bool = False,
        camera: str | None = None,
        since: float | None = None,
        until: float | None = None,
    ) -> Iterator[Sighting]:
        """Cameras' sightings that overlap the period, the latest to begin first."""
        # The + keeps SQLite from preferring the index by time to a narrower one.
        narrow = person is not None or camera is not None
        conditions = [f"{'+' * narrow}recording_id IS NULL", "ended >= :since"]
        conditions += ["person_id = :person"] * (person is not None)
        conditions += ["person_id IS NULL"] * unknown
        conditions += ["source = :camera"] * (camera is not None)
        query = f"""
            {_SELECT} WHERE {" AND ".join(conditions)} AND (started, sightings.id) < (:until, :id)
            ORDER BY started DESC, sightings.id DESC LIMIT {BATCH}
        """
        values = {
            "person": self._person_id(person),
            "camera": camera,
            "since": -math.inf if since is None else since,
            "until": math.inf if until is None else until,
            "id": 0,
        }
        while True:
            with self._database.reading() as db:
                found = [Sighting(*row) for row in db.execute(query, values)]
            yield from found
            if len(found) < BATCH:
                return
            values |= {"until": found[-1].started, "id": found[-1].id}

    def recorded(self, *, person: str | None = None, unknown: bool = False) -> Iterator[Sighting]:
        """Those in indexed recordings, by file and time."""
        with self._database.reading() as db:
            recordings = db.execute("SELECT id FROM recordings ORDER BY path, id").fetchall()
        for (recording,) in recordings:
            with self._database.reading() as db:
                rows = db.execute(
                    f"{_SELECT} WHERE recording_id = ? AND (?2 IS NULL OR person_id = ?2) "
                    "AND (NOT ?3 OR person_id IS NULL) ORDER BY started",
                    (recording, person and (self._person_id(person) or 0), unknown),
                ).fetchall()
            yield from (Sighting(*row) for row in rows)

    def of_visitor(self, visitor: int) -> list[Sighting]:
        """Those that are still unknown, the one stored last first."""
        with self._database.reading() as db:
            rows = db.execute(
                f"{_SELECT} WHERE +person_id IS NULL AND sightings.id IN (SELECT sighting_id "
                "FROM sighting_visitors WHERE visitor = ?) ORDER BY sightings.id DESC",
                (visitor,),
            )
            return [Sighting(*row) for row in rows]

    def camera_named(self, typed: str) -> str:
        """A camera's name as history spells it."""
        with self._database.reading() as db:
            query = "SELECT DISTINCT source FROM sightings WHERE recording_id IS NULL"
            cameras = [str(camera) for (camera,) in db.execute(query)]
        alike = [camera for camera in cameras if name_key(camera) == name_key(typed)]
        return alike[0] if alike and typed not in alike else typed

    def get(self, sighting_id: int) -> Sighting:
        with self._database.reading() as db:
            row = db.execute(f"{_SELECT} WHERE sightings.id = ?", (sighting_id,)).fetchone()
        if row is None:
            raise NoSightingError(f"there is no sighting {sighting_id}")
        return Sighting(*row)

    def view(self, sighting_id: int) -> FaceView:
        with self._database.reading() as db:
            query = "SELECT view FROM sighting_views WHERE sighting_id = ?"
            row = db.execute(query, (sighting_id,)).fetchone()
        if row is None:
            raise NoSightingError(f"there is no picture of sighting {sighting_id}")
        return unpack_view(row[0])

    def ids_of(self, visits: Iterable[str]) -> list[int]:
        """Of those of these visits that are stored."""
        with self._database.reading() as db:
            query = "SELECT id FROM sightings WHERE visit = ?"
            return [key for visit in visits for (key,) in db.execute(query, (visit,))]

    def correct(self, sighting_id: int, name: str | None) -> None:
        """Take the user's word on who it was. A visit that goes on cannot undo it."""
        with self._database.writing() as db:
            before = self.get(sighting_id).name
            db.execute(
                "UPDATE sightings SET person_id = ?, score = NULL, corrected = 1 WHERE id = ?",
                (person_id(db, name), sighting_id),
            )
            kind = "name" if name else "not this person"
            edit_sighting(db, sighting_id, kind, person_id(db, name or before), None)

    def count(self, name: str) -> int:
        with self._database.reading() as db:
            query = "SELECT count(*) FROM sightings WHERE person_id = ?"
            return int(db.execute(query, (person_id(db, name),)).fetchone()[0])

    def recognised(self, person: int) -> list[int]:
        """The person's sightings that the user has not named."""
        with self._database.reading() as db:
            query = "SELECT id FROM sightings WHERE person_id = ? AND NOT corrected"
            return [key for (key,) in db.execute(query, (person,))]

    def unname(self, ids: Sequence[int], *, erase: bool = False) -> None:
        """Make them unknown again, or erase them. Those that the user has named stay."""
        change = "DELETE FROM sightings" if erase else "UPDATE sightings SET person_id = NULL"
        for start in range(0, len(ids), ERASED_AT_ONCE):
            with self._database.writing() as db:
                batch = [(key,) for key in ids[start : start + ERASED_AT_ONCE]]
                db.executemany(f"{change} WHERE id = ? AND NOT corrected", batch)

    def remove(self, sighting_id: int) -> None:
        """If its visit is still going on, the rest of that is not stored either."""
        with self._database.writing(erasing=True) as db:
            erase_sightings(db, [self.get(sighting_id).id])

    def keep_days(self, changed: float | None = None) -> float:
        """How long sightings are kept. A changed period holds for later runs too."""
        if changed is not None:
            self._database.set_setting("keep_days", changed)
        return changed or float(self._database.setting("keep_days") or DEFAULT_KEEP_DAYS)

    def purge(self, now: float, keep_days: float | None = None, after: float = math.inf) -> bool:
        """Erase one batch of expired sightings, and return whether there may be more.

        `keep_days` is set in the same transaction, so no period that a restore brings can apply.
        Sightings that began later than `after` go too: a clock that was far ahead has dated them.
        """

        def expired(db: sqlite3.Connection) -> list[tuple[int]]:
            cutoff = now - (keep_days or self.keep_days()) * DAY
            cameras = "SELECT id FROM sightings WHERE recording_id IS NULL"
            return db.execute(
                f"{cameras} AND started < ?1 AND ended < ?1 "
                f"UNION ALL {cameras} AND started > ?2 LIMIT {ERASED_AT_ONCE}",
                (cutoff, after),
            ).fetchall()

        with self._database.reading() as db:
            due = bool(expired(db))
        if not due:
            self.keep_days(keep_days)
            return False
        with self._database.writing(erasing=True) as db:
            self.keep_days(keep_days)
            if snapshots.erase_some(db, [key for (key,) in expired(db)]):
                return True
            erased = db.executemany("DELETE FROM sightings WHERE id = ?", expired(db))
            return erased.rowcount == ERASED_AT_ONCE

    def _person_id(self, name: str | None) -> int | None:
        with self._database.reading() as db:
            return person_id(db, name)


def put_sighting(
    db: sqlite3.Connection,
    visit: str,
    camera: str,
    span: tuple[float, float],
    person: int | None,
    score: float | None,
    view: FaceView | None,
) -> None:
    """Add or update, in the caller's transaction. Without a view, the last one stays."""
    db.execute(
        "INSERT OR IGNORE INTO sighting_former_names SELECT id, person_id FROM sightings "
        "WHERE visit = ? AND person_id NOT NULL AND person_id IS NOT ? AND NOT corrected",
        (visit, person),
    )
    values = (*span, person, score, visit)
    # An upsert would use up an id at every update, and search packs sightings by their ids.
    row = db.execute(
        """
        UPDATE sightings SET started = ?, ended = ?,
            person_id = iif(corrected, person_id, ?), score = iif(corrected, score, ?)
        WHERE visit = ? RETURNING id, corrected
        """,
        values,
    ).fetchone()
    insert = """
        INSERT INTO sightings (started, ended, person_id, score, visit, source)
        VALUES (?, ?, ?, ?, ?, ?) RETURNING id, corrected
    """
    sighting, corrected = row or db.execute(insert, (*values, camera)).fetchone()
    if view is not None and not corrected:  # the user's word is about the view that they saw
        packed = pack_view(view, exact=False)
        db.execute("INSERT OR REPLACE INTO sighting_views VALUES (?, ?)", (sighting, packed))


def stored_person(db: sqlite3.Connection, visit: str) -> int | None:
    row = db.execute("SELECT person_id FROM sightings WHERE visit = ?", (visit,)).fetchone()
    return row[0] if row else None


def is_stored(db: sqlite3.Connection, visit: str) -> bool:
    return bool(db.execute("SELECT 1 FROM sightings WHERE visit = ?", (visit,)).fetchone())


def put_other_views(db: sqlite3.Connection, visit: str, views: Iterable[FaceView]) -> None:
    db.executemany(
        "INSERT INTO sighting_other_views "
        "SELECT id, ? FROM sightings WHERE visit = ? AND NOT corrected",
        [(pack_view(view, exact=False), visit) for view in views],
    )


def drop_sighting(db: sqlite3.Connection, visit: str) -> None:
    db.execute("DELETE FROM sightings WHERE visit = ? AND NOT corrected", (visit,))
