"""Who was seen, where and when, with their best view."""

import json
import math
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from facetrail.core.errors import InputError
from facetrail.core.faces import FaceView
from facetrail.core.names import name_key
from facetrail.core.times import DAY, iso_time
from facetrail.storage.database import AMONG, ERASED_AT_ONCE, Database, among
from facetrail.storage.erasing import erase_sightings
from facetrail.storage.people import person_id
from facetrail.storage.photos import Origin
from facetrail.storage.views import pack_view, unpack_view

DEFAULT_KEEP_DAYS = 30.0
STORE_STRANGERS = "store_strangers"  # a setting: what the service was last told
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


_SELECT_FROM = """
    SELECT sightings.id, visit, source, started, ended, name, iif(decided, NULL, score),
        recording_id
    FROM {} AS sightings LEFT JOIN people ON people.id = person_id
"""
_SELECT = _SELECT_FROM.format("sightings")
_INDEXES = {
    (False, False): "time",
    (False, True): "person",
    (True, False): "source",
    (True, True): "source_and_person",
}
_LONGEST = """
    SELECT ifnull(max(ended - started), 0) FROM sightings INDEXED BY sightings_by_length
    WHERE recording_id IS NULL
"""


@dataclass(frozen=True)
class SightingFilter:
    """Picks cameras' sightings that ended at `since` or later."""

    person: int | None = None
    unknown: bool = False
    camera: str | None = None
    since: float = -math.inf

    def query(self, limit: int, before: tuple[float, int]) -> tuple[str, dict[str, object]]:
        """For their rows, the latest to begin first, and its values.

        `before` is a start and an id: the last page's last, or any time and 0.
        """
        by_person, by_camera = self.person is not None, self.camera is not None
        # Without statistics, SQLite may well prefer a wider index.
        index = _INDEXES[by_camera, by_person or self.unknown]
        conditions = ["recording_id IS NULL", "(started, id) < (:started, :id)"]
        conditions += ["ended >= :since", f"started >= :since - 1 - ({_LONGEST})"]
        conditions += ["person_id = :person"] * by_person + ["source = :camera"] * by_camera
        conditions += ["person_id IS NULL"] * self.unknown
        query = f"""
            SELECT * FROM sightings INDEXED BY sightings_by_{index} WHERE {" AND ".join(conditions)}
            ORDER BY started DESC, id DESC LIMIT :limit
        """
        return query, vars(self) | {"limit": limit, "started": before[0], "id": before[1]}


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
        someone = None if person is None else self._person_id(person) or 0
        wanted = SightingFilter(someone, unknown, camera, -math.inf if since is None else since)
        before = math.inf if until is None else until, 0
        while True:
            batch, values = wanted.query(BATCH, before)
            query = f"{_SELECT_FROM.format(f'({batch})')} ORDER BY started DESC, sightings.id DESC"
            with self._database.reading() as db:
                found = [Sighting(*row) for row in db.execute(query, values)]
            yield from found
            if len(found) < BATCH:
                return
            before = found[-1].started, found[-1].id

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

    def cameras(self) -> list[str]:
        """All that have a sighting, also those that are no longer watched."""
        query = """
            WITH RECURSIVE found (name) AS (
                SELECT min(source) FROM sightings
                UNION ALL SELECT (SELECT min(source) FROM sightings WHERE source > name)
                FROM found WHERE name NOT NULL)
            SELECT json_group_array(name) FROM found
            WHERE (SELECT recording_id IS NULL FROM sightings WHERE source = name LIMIT 1)
        """
        with self._database.reading() as db:
            return list(json.loads(db.execute(query).fetchone()[0]))

    def camera_named(self, typed: str) -> str:
        """A camera's name as history spells it."""
        alike = [camera for camera in self.cameras() if name_key(camera) == name_key(typed)]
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

    def origin(self, sighting_id: int) -> Origin:
        """Of a photo that is made of its view."""
        query = (
            "SELECT recording_id, portrait FROM sightings JOIN sighting_boxes ON sighting_id = id"
        )
        with self._database.reading() as db:
            place = db.execute(f"{query} WHERE id = ? AND portrait NOT NULL", (sighting_id,))
            return Origin(f"sighting {sighting_id}", sighting_id, *(place.fetchone() or ()))

    def count(self, name: str) -> int:
        with self._database.reading() as db:
            query = "SELECT count(*) FROM sightings WHERE person_id = ?"
            return int(db.execute(query, (person_id(db, name),)).fetchone()[0])

    def recognised(self, name: str) -> list[int]:
        """The person's sightings that the user has not named."""
        with self._database.reading() as db:
            query = "SELECT id FROM sightings WHERE person_id = ? AND NOT decided"
            return [key for (key,) in db.execute(query, (person_id(db, name),))]

    def drop_strangers(self, ids: Sequence[int]) -> None:
        """If cameras are to store none: erase those of these that have no name."""
        query = (
            f"SELECT id FROM sightings WHERE id {AMONG} AND ifnull(person_id, recording_id) IS NULL"
        )
        if ids and self._database.setting(STORE_STRANGERS) == 0:
            with self._database.writing(erasing=True) as db:
                erase_sightings(db, [key for (key,) in db.execute(query, [among(ids)]).fetchall()])

    def any_before(self, time: float) -> bool:
        """Whether a camera's sighting began before this."""
        with self._database.reading() as db:
            query = "SELECT 1 FROM sightings WHERE recording_id IS NULL AND started < ?"
            return bool(db.execute(query, (time,)).fetchone())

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
    score: float | None = None,
    view: FaceView | None = None,
    others: Iterable[FaceView] = (),
) -> int:
    """Add or update a camera's, in the caller's transaction. Without a view, the last one stays."""
    # An upsert would use up an id at every update, and search packs sightings by their ids.
    update = "UPDATE sightings SET (started, ended, score) = (?, ?, ?) WHERE visit = ?"
    insert = "INSERT INTO sightings (started, ended, score, visit, source) VALUES (?, ?, ?, ?, ?)"
    sighting, decided = (
        db.execute(f"{update} RETURNING id, decided", (*span, score, visit)).fetchone()
        or db.execute(f"{insert} RETURNING id, decided", (*span, score, visit, camera)).fetchone()
    )
    if not decided:  # the user's word is about the view that they saw
        for table, views in ("views", [view] if view else []), ("other_views", others):
            packed = [(sighting, pack_view(each, exact=False)) for each in views]
            db.executemany(f"INSERT OR REPLACE INTO sighting_{table} VALUES (?, ?)", packed)
    return int(sighting)


def sighting_of(db: sqlite3.Connection, visit: str) -> int | None:
    row = db.execute("SELECT id FROM sightings WHERE visit = ?", (visit,)).fetchone()
    return int(row[0]) if row else None


def drop_sighting(db: sqlite3.Connection, visit: str) -> None:
    db.execute("DELETE FROM sightings WHERE visit = ? AND NOT decided", (visit,))
