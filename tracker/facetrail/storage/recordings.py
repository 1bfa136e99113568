"""Which video files have been indexed, how far and how well, and their sightings."""

import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from facetrail.core.errors import StoreError
from facetrail.media.fingerprints import Footage
from facetrail.storage.database import ERASED_AT_ONCE, Database


class DonePart(NamedTuple):
    grade: int
    problem: str | None
    """Why some of it could not be read, if so."""


@dataclass(frozen=True)
class Recording:
    id: int
    path: Path
    fingerprint: bytes
    parts: int
    replaced: bool
    """Its path holds another recording by now."""
    footage: Footage | None
    """None if it was indexed in format 1."""
    done: dict[int, DonePart]
    """By the parts' numbers."""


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
    former_person_ids: tuple[int, ...] = ()


@dataclass(frozen=True)
class IndexedPart:
    number: int
    start: float
    end: float
    sightings: Sequence[FoundSighting]
    tag: str
    grade: int
    problem: str | None = None


class StoredSighting(NamedTuple):
    id: int
    started: float
    ended: float
    grade: int
    corrected: bool


class Recordings:
    """Any thread may call, and several processes may index into one store."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, recording_id: int) -> Recording | None:
        return next(iter(self._select("id = ?", recording_id)), None)

    def at(self, path: Path) -> Recording | None:
        """The latest that this path has held."""
        return next(iter(self._select("path = ? AND NOT replaced", str(path))), None)

    def like(self, fingerprint: bytes, footage: Footage) -> list[Recording]:
        """Those of these very bytes, or whose video starts alike."""
        return self._select("fingerprint = ? OR first_packet = ?", fingerprint, footage.first)

    def count_below(self, grade: int) -> int:
        """How many files were last indexed by weaker models."""
        with self._database.reading() as db:
            query = "SELECT count(DISTINCT id) FROM recordings JOIN recording_parts "
            query += "ON recording_id = id WHERE grade < ? AND NOT replaced"
            return int(db.execute(query, (grade,)).fetchone()[0])

    def begin(
        self,
        path: Path,
        fingerprint: bytes,
        parts: int,
        footage: Footage,
        continues: Recording | None = None,
    ) -> Recording:
        """Say what the path holds now. What it held before stays, as a deleted file does.

        A recording that the file `continues` has moved here, or grown, or both.
        """
        with self._database.writing() as db:
            if (known := self.at(path)) and known.fingerprint == fingerprint:
                return known
            db.execute("UPDATE recordings SET replaced = 1 WHERE path = ?", (str(path),))
            if continues and (earlier := self.get(continues.id)):
                if earlier.fingerprint == fingerprint:
                    parts = earlier.parts
                else:  # the last part has no end, so its end has moved
                    query = "DELETE FROM recording_parts WHERE recording_id = ? AND number >= ?"
                    db.execute(query, (earlier.id, min(earlier.parts, parts) - 1))
                query = "UPDATE sightings SET source = ?1 WHERE recording_id = ?2 AND source != ?1"
                db.execute(query, (str(path), earlier.id))
                query = """
                    UPDATE recordings SET (path, fingerprint, parts, replaced, first_packet,
                        packets, packets_digest) = (?, ?, ?, 0, ?, ?, ?) WHERE id = ?
                """
                db.execute(query, (str(path), fingerprint, parts, *footage, earlier.id))
            else:
                query = "INSERT INTO recordings VALUES (NULL, ?, ?, ?, 0, ?, ?, ?)"
                db.execute(query, (str(path), fingerprint, parts, *footage))
            return self._select("path = ? AND NOT replaced", str(path))[0]

    def sightings_in(self, recording_id: int, start: float, end: float) -> list[StoredSighting]:
        with self._database.reading() as db:
            rows = db.execute(
                "SELECT id, started, ended, grade, corrected FROM sightings "
                "WHERE recording_id = ? AND ended >= ? AND started < ? ORDER BY started",
                (recording_id, start, end),
            )
            return [StoredSighting(*row) for row in rows]

    def add_part(
        self, recording: Recording, part: IndexedPart, same: Mapping[str, int]
    ) -> int | None:
        """Store a part whole, and count its new or redone sightings. None if it is there already.

        `same` gives, by visit, the stored sighting that shows the same face at the same time.
        Those keep their ids. Of the others, what weaker models found goes, unless the user has
        corrected it.
        """
        with self._database.writing() as db:
            if (now := self.get(recording.id)) is None:
                raise StoreError(
                    "a restore or 'index --remove' took a file out of the store while it was "
                    "being indexed; run index again"
                )
            done = now.done.get(part.number)
            if now.fingerprint != recording.fingerprint or (done and done.grade >= part.grade):
                return None
            db.execute(
                "INSERT OR REPLACE INTO recording_parts VALUES (?, ?, ?, ?)",
                (now.id, part.number, part.problem, part.grade),
            )
            count = sum(
                _update(db, same[found.visit], found, part)
                if found.visit in same
                else _insert(db, now, found, part)
                for found in part.sightings
            )
            db.execute(
                "DELETE FROM sightings WHERE recording_id = ? AND started >= ? AND started < ? "
                "AND grade < ? AND NOT corrected",
                (now.id, part.start, part.end, part.grade),
            )
            return count

    def remove(self, paths: Sequence[Path]) -> int:
        """Erase the recordings at or under these paths from the store's files, and count them."""
        with self._database.reading() as db:
            rows = db.execute("SELECT id, path FROM recordings").fetchall()
        gone = [key for key, path in rows if any(map(Path(path).is_relative_to, paths))]
        theirs = "IN (SELECT value FROM json_each(?))"
        for transaction in self._database.erasing() if gone else ():
            with transaction as db:
                # The parts go first: if this is interrupted, the files do not count as indexed.
                values = [json.dumps(gone)]
                db.execute(f"DELETE FROM recording_parts WHERE recording_id {theirs}", values)
                batch = f"SELECT id FROM sightings WHERE recording_id {theirs} LIMIT ?"
                query = f"DELETE FROM sightings WHERE id IN ({batch})"
                if db.execute(query, (*values, ERASED_AT_ONCE)).rowcount < ERASED_AT_ONCE:
                    db.execute(f"DELETE FROM recordings WHERE id {theirs}", values)
                    break
        if gone:
            self._database.scrub()
        return len(gone)

    def _select(self, condition: str, *values: str | bytes | int) -> list[Recording]:
        parts = "SELECT number, grade, problem FROM recording_parts WHERE recording_id = ?"
        with self._database.reading() as db:
            rows = db.execute(f"SELECT * FROM recordings WHERE {condition}", values).fetchall()
            return [
                Recording(
                    *(key, Path(path), fingerprint, count, bool(replaced)),
                    footage=Footage(*footage) if footage[0] is not None else None,
                    done={n: DonePart(*rest) for n, *rest in db.execute(parts, (key,))},
                )
                for key, path, fingerprint, count, replaced, *footage in rows
            ]


def erase_sightings(db: sqlite3.Connection, ids: Iterable[int]) -> None:
    """For good: neither the rest of a visit nor indexing its file again brings one back."""
    for sighting in ids:
        query = "DELETE FROM sightings WHERE id = ? RETURNING visit, recording_id, started, ended"
        for visit, recording, *span in db.execute(query, (sighting,)).fetchall():
            if recording is None:
                db.execute("DELETE FROM open_visits WHERE visit = ?", (visit,))
            else:
                db.execute("INSERT INTO erased_spans VALUES (?, ?, ?)", (recording, *span))


def _insert(
    db: sqlite3.Connection, recording: Recording, found: FoundSighting, part: IndexedPart
) -> bool:
    """Unless it has no name and lies mostly where a sighting was erased."""
    values = vars(found) | {"recording": recording.id, "path": str(recording.path)}
    inserted = db.execute(
        """
        INSERT INTO sightings (visit, recording_id, source, started, ended, person_id, score, grade)
        SELECT :visit, :recording, :path, :started, :ended, :person_id, :score, :grade
        WHERE :person_id NOT NULL OR 0.5 * (:ended - :started) >= (
            SELECT total(min(ended, :ended) - max(started, :started)) FROM erased_spans
            WHERE recording_id = :recording AND started < :ended AND ended > :started)
        RETURNING id
        """,
        values | {"grade": part.grade},
    ).fetchall()
    for (sighting,) in inserted:
        _put_face(db, sighting, found, part.tag)
    return bool(inserted)


def _update(db: sqlite3.Connection, sighting: int, found: FoundSighting, part: IndexedPart) -> bool:
    """True if weaker models had made it. Otherwise it can only grow longer, or gain a name."""
    values = vars(found) | {"id": sighting, "grade": part.grade}
    redone = db.execute(
        """
        UPDATE sightings SET started = :started, ended = :ended, person_id = :person_id,
            score = :score, grade = :grade WHERE id = :id AND grade < :grade AND NOT corrected
        """,
        values,
    ).rowcount
    db.execute(
        "UPDATE sightings SET started = min(started, :started), ended = max(ended, :ended) "
        "WHERE id = :id",
        values,
    )
    ours = db.execute(
        """
        UPDATE sightings SET person_id = ifnull(person_id, :person_id),
            score = iif(person_id IS NULL, :score, score)
        WHERE id = :id AND grade = :grade AND NOT corrected
        """,
        values,
    ).rowcount
    if redone:
        db.execute("DELETE FROM sighting_visitors WHERE sighting_id = ?", (sighting,))
        db.execute("DELETE FROM sighting_former_names WHERE sighting_id = ?", (sighting,))
    if ours:
        _put_face(db, sighting, found, part.tag)
    return bool(redone)


def _put_face(db: sqlite3.Connection, sighting: int, found: FoundSighting, tag: str) -> None:
    db.executemany(
        "INSERT OR IGNORE INTO sighting_former_names VALUES (?, ?)",
        [(sighting, person) for person in found.former_person_ids],
    )
    if found.views:
        best, *others = ((sighting, view) for view in found.views)
        db.execute("DELETE FROM sighting_other_views WHERE sighting_id = ?", (sighting,))
        db.execute("INSERT OR REPLACE INTO sighting_views VALUES (?, ?)", best)
        db.executemany("INSERT INTO sighting_other_views VALUES (?, ?)", others)
        db.execute("INSERT INTO sighting_vectors VALUES (?, ?, ?)", (sighting, tag, found.vector))
