"""Pages of the cameras' history, each by one short query however long the history is."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from facetrail.storage.database import Database, among
from facetrail.storage.sightings import Sighting, SightingFilter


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
    FROM ({}) AS page LEFT JOIN people ON people.id = person_id
"""


class Browser:
    """Any thread may call."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def page(
        self, wanted: SightingFilter, limit: int, before: tuple[float, int] = (math.inf, 0)
    ) -> list[Listed]:
        """The latest to begin first. `before` is as for `SightingFilter.query`."""
        found = self._listed(*wanted.query(limit, before))
        return sorted(found, key=lambda each: (-each.sighting.started, -each.sighting.id))

    def these(self, ids: Sequence[int]) -> list[Listed]:
        """Those that are still there, in this order."""
        query = "SELECT * FROM sightings WHERE id IN (SELECT value FROM json_each(:ids))"
        found = {each.sighting.id: each for each in self._listed(query, {"ids": among(ids)})}
        return [found[key] for key in ids if key in found]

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
        return found
