"""The sightings that have no name: which visitor each belongs to."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from facetrail.storage.database import Database

_FINISHED = "visit NOT IN (SELECT visit FROM open_visits)"


class Unknown(NamedTuple):
    id: int
    source: str
    """The same for sightings that share a clock: a camera's, or one recording's."""
    started: float
    ended: float
    visitor: int | None


class Strangers:
    """Any thread may call."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def exist(self) -> bool:
        with self._database.reading() as db:
            return bool(db.execute("SELECT 1 FROM sightings WHERE person_id IS NULL").fetchone())

    def latest(self, limit: int) -> list[Unknown]:
        """Those stored last whose visits are over, by rising id."""
        with self._database.reading() as db:
            rows = db.execute(
                f"""
                SELECT id, ifnull('#' || recording_id, ':' || source), started, ended, visitor
                FROM sightings LEFT JOIN sighting_visitors ON sighting_id = id
                WHERE +person_id IS NULL AND {_FINISHED} ORDER BY id DESC LIMIT ?
                """,
                (limit,),
            ).fetchall()
        return [Unknown(*row) for row in reversed(rows)]

    def group(self, visitors: Mapping[int, int], merged: Mapping[int, int], grade: int) -> None:
        """Give sightings their visitors' numbers, and old visitors the numbers that they join.

        A group is only as good as the weakest models that have had a hand in it.
        """
        with self._database.writing() as db:
            db.executemany(
                "UPDATE sighting_visitors SET visitor = ?2 WHERE visitor = ?1", merged.items()
            )
            db.executemany(
                "INSERT OR IGNORE INTO sighting_visitors SELECT id, ?2, ?3, 0 FROM sightings "
                "WHERE id = ?1",
                [(sighting, visitor, grade) for sighting, visitor in visitors.items()],
            )
            db.executemany(
                "UPDATE sighting_visitors SET grade = ?2 WHERE visitor = ?1 AND grade > ?2",
                [(visitor, grade) for visitor in {*visitors.values(), *merged.values()}],
            )

    def ungroup(self, below: int) -> None:
        """Dissolve the groups that models of a lower grade have made."""
        weaker = "FROM sighting_visitors WHERE grade < ?"
        with self._database.reading() as db:
            if not db.execute(f"SELECT 1 {weaker} LIMIT 1", (below,)).fetchone():
                return
        with self._database.writing() as db:
            db.execute(f"DELETE {weaker}", (below,))

    def visitors(self, min_sightings: int) -> list[int]:
        """Their numbers: the most often seen first, and among those the latest."""
        with self._database.reading() as db:
            rows = db.execute(
                """
                SELECT visitor FROM sighting_visitors JOIN sightings ON id = sighting_id
                WHERE person_id IS NULL GROUP BY visitor HAVING count(*) >= ?
                ORDER BY count(*) DESC, max(id) DESC
                """,
                (min_sightings,),
            )
            return [visitor for (visitor,) in rows]

    def note_shown(self, ids: Iterable[int]) -> None:
        """For a command, which cannot remember by itself what it has listed."""
        with self._database.writing() as db:
            query = "UPDATE sighting_visitors SET shown = 1 WHERE sighting_id = ? AND NOT shown"
            db.executemany(query, [(key,) for key in ids])

    def shown(self, visitor: int) -> list[int]:
        with self._database.reading() as db:
            query = "SELECT sighting_id FROM sighting_visitors WHERE visitor = ? AND shown"
            return [sighting for (sighting,) in db.execute(query, (visitor,))]
