"""Pages of the cameras' history, each by one short query however long the history is."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass

from facetrail.storage.database import Database
from facetrail.storage.sightings import Sighting


@dataclass(frozen=True)
class Listed:
    sighting: Sighting
    person_id: int | None
    present: bool
    """The visit is going on."""
    kept: frozenset[str]
    """Which of `picture`, `scene` and `clip` it has."""


# One row for the whole page: each row that is fetched waits for Python's lock, which the cameras'
# threads hold much of the time. JSON would round a time to 15 digits, and `quote` does not.
_PAGE = """
    SELECT json_group_array(json_array(
        page.id, visit, source, quote(started), quote(ended), name, iif(decided, NULL, score),
        recording_id, person_id,
        visit IN (SELECT visit FROM open_visits),
        page.id IN (SELECT sighting_id FROM sighting_views WHERE sighting_id = page.id),
        (SELECT group_concat(kind, ' ') FROM snapshots WHERE sighting_id = page.id)))
    FROM (SELECT * FROM sightings {} ORDER BY started DESC, id DESC LIMIT :limit) AS page
    LEFT JOIN people ON people.id = person_id
"""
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


class Browser:
    """Any thread may call."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def page(
        self,
        limit: int,
        *,
        person: int | None = None,
        unknown: bool = False,
        camera: str | None = None,
        since: float = -math.inf,
        before: tuple[float, int] = (math.inf, 0),
    ) -> list[Listed]:
        """Those that ended at `since` or later, the latest to begin first.

        `before` is a start and an id: the last page's last, or any time and 0.
        """
        # Without statistics, SQLite may well prefer a wider index.
        index = _INDEXES[camera is not None, person is not None or unknown]
        conditions = ["recording_id IS NULL", "(started, id) < (:started, :id)"]
        conditions += ["ended >= :since", f"started >= :since - 1 - ({_LONGEST})"]
        conditions += ["person_id = :person"] * (person is not None)
        conditions += ["person_id IS NULL"] * unknown + ["source = :camera"] * (camera is not None)
        values = {"person": person, "camera": camera, "since": since, "limit": limit}
        selection = f"INDEXED BY sightings_by_{index} WHERE {' AND '.join(conditions)}"
        return self._listed(selection, values | {"started": before[0], "id": before[1]})

    def one(self, sighting_id: int) -> Listed | None:
        return next(iter(self._listed("WHERE id = :id", {"id": sighting_id, "limit": 1})), None)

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

    def last_seen(self) -> dict[int, tuple[int, str, float]]:
        """By person: the id, the camera and the end of their latest sighting."""
        query = """
            SELECT json_group_array(json_array(people.id, seen.id, source, ended))
            FROM people JOIN sightings AS seen ON seen.id = (
                SELECT id FROM sightings WHERE person_id = people.id AND +recording_id IS NULL
                ORDER BY started DESC LIMIT 1)
        """
        with self._database.reading() as db:
            return {row[0]: tuple(row[1:]) for row in json.loads(db.execute(query).fetchone()[0])}

    def portraits(self) -> dict[int, int]:
        """By person: the id of their first photo."""
        query = """
            SELECT json_group_array(json_array(person_id, first)) FROM (SELECT person_id,
                min(id) AS first FROM gallery WHERE NOT counter_example GROUP BY person_id)
        """
        with self._database.reading() as db:
            return dict(json.loads(db.execute(query).fetchone()[0]))

    def _listed(self, selection: str, values: Mapping[str, object]) -> list[Listed]:
        with self._database.reading() as db:
            (rows,) = db.execute(_PAGE.format(selection), values).fetchone()
        found = []
        for id, visit, source, started, ended, *rest, person, present, view, kinds in json.loads(
            rows
        ):
            sighting = Sighting(id, visit, source, float(started), float(ended), *rest)
            kept = frozenset((kinds or "").split() + ["picture"] * view)
            found.append(Listed(sighting, person, bool(present), kept))
        return sorted(found, key=lambda each: (-each.sighting.started, -each.sighting.id))
