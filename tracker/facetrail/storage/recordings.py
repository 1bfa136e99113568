"""Which video files have been indexed, and how far."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from facetrail.core.errors import StoreError
from facetrail.storage.database import Database


@dataclass(frozen=True)
class Recording:
    id: int
    path: Path
    fingerprint: bytes
    parts: int
    done: dict[int, str | None]
    """The numbers of the parts that are indexed, each with its problem if it had one."""


@dataclass(frozen=True)
class FoundSighting:
    """A visit in a recording, ready to be stored."""

    visit: str
    started: float
    ended: float
    person_id: int | None
    score: float | None
    views: tuple[bytes, ...]
    """The best first, as `views.pack_view` gives them."""
    vector: bytes


class Recordings:
    """Any thread may call, and several processes may index into one store."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def at(self, path: Path) -> Recording | None:
        with self._database.reading() as db:
            return next(iter(_select(db, "path = ?", str(path))), None)

    def with_fingerprint(self, fingerprint: bytes) -> list[Recording]:
        with self._database.reading() as db:
            return _select(db, "fingerprint = ?", fingerprint)

    def begin(self, path: Path, fingerprint: bytes, parts: int) -> Recording:
        """Start on a file. If it had other contents before, their sightings are dropped."""
        with self._database.writing() as db:
            query = "DELETE FROM recordings WHERE path = ? AND fingerprint != ?"
            db.execute(query, (str(path), fingerprint))
            query = "INSERT OR IGNORE INTO recordings (path, fingerprint, parts) VALUES (?, ?, ?)"
            db.execute(query, (str(path), fingerprint, parts))
            return _select(db, "path = ?", str(path))[0]

    def add_part(
        self,
        recording_id: int,
        number: int,
        sightings: Sequence[FoundSighting],
        tag: str,
        problem: str | None,
    ) -> bool:
        """Store a part whole, unless it is there already. Says whether it was new."""
        with self._database.writing() as db:
            if not _select(db, "id = ?", recording_id):
                raise StoreError(
                    "a restore or 'index --remove' took a file out of the store while it was "
                    "being indexed; run index again"
                )
            query = "INSERT OR IGNORE INTO recording_parts VALUES (?, ?, ?)"
            new = db.execute(query, (recording_id, number, problem)).rowcount
            for sighting in sightings if new else ():
                _insert(db, recording_id, sighting, tag)
            return bool(new)

    def move(self, recording_id: int, path: Path) -> None:
        with self._database.writing() as db:
            values = str(path), recording_id
            db.execute("DELETE FROM recordings WHERE path = ? AND id != ?", values)
            db.execute("UPDATE recordings SET path = ? WHERE id = ?", values)
            db.execute("UPDATE sightings SET source = ? WHERE recording_id = ?", values)

    def remove(self, path: Path) -> int:
        """Drop the recording at this path, or all under it, with their sightings. Counts them."""
        with self._database.writing() as db:
            rows = db.execute("SELECT id, path FROM recordings").fetchall()
            gone = [(row[0],) for row in rows if Path(row[1]).is_relative_to(path)]
            db.executemany("DELETE FROM recordings WHERE id = ?", gone)
            return len(gone)


def _select(db: sqlite3.Connection, condition: str, value: str | bytes | int) -> list[Recording]:
    rows = db.execute(
        f"SELECT id, path, fingerprint, parts FROM recordings WHERE {condition}", (value,)
    ).fetchall()
    done = "SELECT number, problem FROM recording_parts WHERE recording_id = ?"
    return [
        Recording(number, Path(path), fingerprint, parts, dict(db.execute(done, (number,))))
        for number, path, fingerprint, parts in rows
    ]


def _insert(db: sqlite3.Connection, recording_id: int, found: FoundSighting, tag: str) -> None:
    sighting = db.execute(
        """
        INSERT INTO sightings (visit, recording_id, source, started, ended, person_id, score)
        SELECT ?, id, path, ?, ?, (SELECT id FROM people WHERE id = ?), ?
        FROM recordings WHERE id = ?
        """,
        (found.visit, found.started, found.ended, found.person_id, found.score, recording_id),
    ).lastrowid
    if found.views:
        best, *others = ((sighting, view) for view in found.views)
        db.execute("INSERT INTO sighting_views VALUES (?, ?)", best)
        db.executemany("INSERT INTO sighting_other_views VALUES (?, ?)", others)
        db.execute("INSERT INTO sighting_vectors VALUES (?, ?, ?)", (sighting, tag, found.vector))
