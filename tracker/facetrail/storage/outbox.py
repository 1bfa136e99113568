"""Events that wait on disk for a broker or a webhook, and the topics that a broker retains."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from facetrail.storage.database import Database

MAX_WAITING = 100_000  # events for one destination, about 30 MB; beyond it the oldest go

Event = dict[str, Any]
"""As it is printed and sent."""


@dataclass(frozen=True)
class Letter:
    id: int
    time: float
    event: Event


def post(
    db: sqlite3.Connection,
    destinations: Iterable[str],
    event: Event,
    time: float,
    person: int | None = None,
    previous_person: int | None = None,
) -> None:
    """Queue an event in the caller's transaction. People go by id, so that `forget` finds it."""
    payload = json.dumps(_with_names(event, None, None))
    db.executemany(
        "INSERT INTO outbox VALUES (NULL, ?, ?, ?, ?, ?)",
        [(destination, time, person, previous_person, payload) for destination in destinations],
    )


def recall(db: sqlite3.Connection, visit: str) -> None:
    """Take a visit's events out of the queue."""
    db.execute("DELETE FROM outbox WHERE json_extract(payload, '$.visit') = ?", (visit,))


def _with_names(event: Event, name: str | None, previous: str | None) -> Event:
    names = {"name": name, "previous_name": previous}
    return {key: names.get(key, value) for key, value in event.items()}


def _waiting(db: sqlite3.Connection) -> dict[str, int]:
    return dict(db.execute("SELECT destination, count(*) FROM outbox GROUP BY destination"))


class Outbox:
    """Any thread may call."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def oldest(self, destination: str, count: int) -> list[Letter]:
        with self._database.reading() as db:
            rows = db.execute(
                """
                SELECT id, time, payload,
                    (SELECT name FROM aliases WHERE alias = person_id),
                    (SELECT name FROM aliases WHERE alias = previous_person_id)
                FROM outbox WHERE destination = ? ORDER BY id LIMIT ?
                """,
                (destination, count),
            ).fetchall()
        return [Letter(row[0], row[1], _with_names(json.loads(row[2]), *row[3:])) for row in rows]

    def remove(self, letters: Iterable[Letter]) -> None:
        with self._database.writing() as db:
            db.executemany("DELETE FROM outbox WHERE id = ?", [(letter.id,) for letter in letters])

    def waiting(self) -> dict[str, int]:
        """How many, by destination."""
        with self._database.reading() as db:
            return _waiting(db)

    def trim(self, before: float, most: int = MAX_WAITING) -> int:
        """Drop what is older than `before` or beyond the limit, and return how many that was."""
        with self._database.writing() as db:
            dropped = 0
            for destination, count in _waiting(db).items():
                dropped += db.execute(
                    "DELETE FROM outbox WHERE id IN "
                    "(SELECT id FROM outbox WHERE destination = ? ORDER BY id LIMIT ?)",
                    (destination, max(0, count - most)),
                ).rowcount
            return dropped + db.execute("DELETE FROM outbox WHERE time < ?", (before,)).rowcount

    def retained(self, broker: str) -> set[str]:
        with self._database.reading() as db:
            rows = db.execute("SELECT topic FROM retained_topics WHERE broker = ?", (broker,))
            return {topic for (topic,) in rows}

    def note_retained(self, broker: str, topics: Iterable[str]) -> None:
        """Call it before the topics are published, so that no crash can hide one."""
        with self._database.writing() as db:
            query = "INSERT OR IGNORE INTO retained_topics VALUES (?, ?)"
            db.executemany(query, [(broker, topic) for topic in topics])

    def note_cleared(self, broker: str, topics: Iterable[str]) -> None:
        with self._database.writing() as db:
            query = "DELETE FROM retained_topics WHERE broker = ? AND topic = ?"
            db.executemany(query, [(broker, topic) for topic in topics])
