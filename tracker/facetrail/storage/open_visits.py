"""The visits that have had no `left` event yet. After a crash, the next start sends it."""

import sqlite3
from typing import NamedTuple

from facetrail.storage.database import Database


class OpenVisit(NamedTuple):
    visit: str
    camera: str
    started: float
    ended: float
    person_id: int | None
    """As it was last announced."""
    forgotten: bool = False
    """Its person has been, so nothing more of it is stored or sent."""


_SELECT = """
    SELECT visit, camera, started, ended, id, forgotten FROM open_visits
    LEFT JOIN aliases ON alias = person_id
"""


def present(database: Database) -> list[OpenVisit]:
    with database.reading() as db:
        rows = db.execute(f"{_SELECT} WHERE NOT forgotten ORDER BY visit")
        return [OpenVisit(*row) for row in rows]


def take_open_visits(db: sqlite3.Connection, visit: str | None = None) -> list[OpenVisit]:
    """Take one out of the store, or all."""
    condition = "WHERE ?1 IS NULL OR visit = ?1"
    found = [OpenVisit(*row) for row in db.execute(f"{_SELECT} {condition}", (visit,))]
    db.execute(f"DELETE FROM open_visits {condition}", (visit,))
    return found


def put_open_visit(db: sqlite3.Connection, visit: OpenVisit) -> None:
    db.execute("INSERT INTO open_visits VALUES (?, ?, ?, ?, ?, ?)", visit)


def is_forgotten(db: sqlite3.Connection, visit: str | None, photo: int | None) -> bool:
    """Whether the person of this open visit, or of this photo, has been."""
    query = """
        SELECT 1 FROM open_visits WHERE visit = ? AND forgotten
        UNION ALL SELECT 1 FROM forgotten_photos WHERE id = ?
    """
    return bool(db.execute(query, (visit, photo)).fetchone())
