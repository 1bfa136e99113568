"""The sightings that have no name: which visitor each belongs to."""

import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from facetrail.core.decisions import Verb
from facetrail.storage.database import Database, among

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

    def unnamed(self) -> list[int]:
        """The ids of all. They come as one row, since each row waits for Python's lock."""
        query = "SELECT json_group_array(id) FROM sightings WHERE person_id IS NULL"
        with self._database.reading() as db:
            return list(json.loads(db.execute(query).fetchone()[0]))

    def said_of(self, verb: Verb, person: int) -> list[int]:
        """The sightings of which this stands about the person, the latest decision's first."""
        query = """
            SELECT json_group_array(sighting_id) FROM (
                SELECT sighting_id FROM people JOIN targets ON targets.person_id = people.id
                JOIN decisions ON decisions.id = decision_id
                JOIN target_sightings ON target_id = targets.id
                JOIN sightings ON sightings.id = sighting_id
                WHERE same_as = :person AND verb = :verb AND NOT undone
                AND (sightings.person_id IS :person) = (verb = 'name') ORDER BY targets.id DESC)
        """
        with self._database.reading() as db:
            (ids,) = db.execute(query, {"person": person, "verb": verb}).fetchone()
        return list(json.loads(ids))

    def could_be(self, person: int, ids: Iterable[int]) -> list[int]:
        """Those of these that the user has left open, and that were not seen beside the person."""
        query = """
            SELECT json_group_array(this.id) FROM json_each(:ids)
            CROSS JOIN sightings AS this ON this.id = value
            WHERE person_id IS NULL AND NOT decided AND NOT ifnull(iif(recording_id,
                EXISTS (SELECT 1 FROM sightings INDEXED BY sightings_by_time
                    WHERE recording_id = this.recording_id AND person_id = :person
                    AND started < this.ended AND ended > this.started),
                (SELECT ended > this.started FROM sightings
                    INDEXED BY sightings_by_source_and_person WHERE recording_id IS NULL
                    AND source = this.source AND person_id = :person AND started < this.ended
                    ORDER BY started DESC LIMIT 1)), 0)
        """
        with self._database.reading() as db:
            (found,) = db.execute(query, {"person": person, "ids": among(ids)}).fetchone()
        return list(json.loads(found))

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
