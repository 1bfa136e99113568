"""Which video files have been indexed, how far and how well."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from facetrail.media.fingerprints import (
    DIGEST,
    PacketDigest,
    fingerprint,
    packet_checksums,
    sampled,
)
from facetrail.storage.database import AMONG, ERASED_AT_ONCE, Database, among
from facetrail.storage.decisions import prune

_SAME_SAMPLES = "fingerprint BETWEEN ? AND ?"


@dataclass(frozen=True)
class Recording:
    id: int
    path: Path
    fingerprint: bytes
    """Versions up to 0.3 kept only its start, `fingerprints.sampled`."""
    parts: int
    replaced: bool
    """Its path holds another recording by now."""
    footage: PacketDigest | None
    """None if it was indexed in format 1."""
    grade: int
    """Of the models that it is indexed with: -1 before any have begun."""
    recipe: str | None
    """Their tag, and the settings. None if it was indexed in format 1, which kept no timeline."""
    analysis: bytes | None
    named_by: str | None
    """With `analysis`: what its stored clusters and sightings were made of."""
    stale: bool
    """Those lag behind its decisions or the gallery."""
    done: dict[int, str | None]
    """The numbers of the parts that are indexed, each with its problem if it had one."""

    @property
    def tag(self) -> str:
        return (self.recipe or "").partition(" ")[0]

    def is_in(self, path: Path) -> bool:
        """Whether the file is this very recording, as far as what was kept of it can tell."""
        if len(self.fingerprint) > DIGEST:
            return self.fingerprint == fingerprint(path)
        if self.fingerprint != sampled(path):
            return False
        return self.footage is None or self.footage.begins(packet_checksums(path))


class Recordings:
    """Any thread may call, and several processes may index into one store."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, recording_id: int) -> Recording | None:
        return next(iter(self._select("id = ?", recording_id)), None)

    def at(self, path: Path) -> Recording | None:
        """The latest that this path has held."""
        return next(iter(self._select("path = ? AND NOT replaced", str(path))), None)

    def holding(self, path: Path) -> Recording | None:
        """That of this file's very bytes: the one at its path, or else at any."""
        condition = f"{_SAME_SAMPLES} ORDER BY path != ?, replaced"
        found = self._select(condition, *_starting(sampled(path)), str(path))
        return next((each for each in found if each.is_in(path)), None)

    def like(self, path: Path, first_packet: bytes) -> list[Recording]:
        """Those that the file may be, or may have grown from."""
        condition = f"{_SAME_SAMPLES} OR first_packet = ?"
        return self._select(condition, *_starting(sampled(path)), first_packet)

    def paths(self) -> list[Path]:
        """The one that was added last first."""
        with self._database.reading() as db:
            query = "SELECT path FROM recordings WHERE NOT replaced ORDER BY id DESC"
            return [Path(path) for (path,) in db.execute(query)]

    def cast(self, recording_id: int) -> list[tuple[str | None, int]]:
        """Each name with its longest sighting, the longest on screen first, and then None."""
        query = """
            SELECT name, sighting FROM (
                SELECT person_id, id AS sighting, max(ended - started),
                    total(ended - started) AS sum
                FROM sightings WHERE recording_id = ? GROUP BY +person_id)
            LEFT JOIN people ON people.id = person_id ORDER BY name IS NULL, sum DESC
        """
        with self._database.reading() as db:
            return db.execute(query, (recording_id,)).fetchall()

    def progress(self) -> object:
        """Changes when a file, a part of one or a sighting is added, and when a file is redone."""
        query = """
            SELECT count(*), max(id), total(stale), (SELECT count(*) FROM recording_parts),
                (SELECT max(id) FROM sightings) FROM recordings
        """
        with self._database.reading() as db:
            return db.execute(query).fetchone()

    def count_below(self, grade: int) -> int:
        """How many files were last indexed by weaker models."""
        return self._count("recordings WHERE grade BETWEEN 0 AND ? - 1 AND NOT replaced", grade)

    def count_sightings(self, recording_id: int) -> int:
        return self._count("sightings WHERE recording_id = ?", recording_id)

    def any_edited(self) -> bool:
        return bool(self._count("(SELECT 1 FROM targets WHERE recording_id LIMIT 1)"))

    def stale(self) -> list[Recording]:
        return self._select("stale AND analysis NOT NULL")

    def analysed(self, sightings: Iterable[int], tag: str) -> dict[int, int]:
        """The recording of each of these sightings that is in a timeline with this tag."""
        query = f"""
            SELECT sightings.id, recording_id FROM sightings JOIN recordings
            ON recordings.id = recording_id WHERE sightings.id {AMONG}
            AND recipe LIKE ? || ' %' AND analysis NOT NULL
        """
        with self._database.reading() as db:
            return dict(db.execute(query, (among(sightings), tag)))

    def judge_again(self, recordings: Collection[int]) -> None:
        if recordings:
            with self._database.writing() as db:
                db.execute(f"UPDATE recordings SET stale = 1 WHERE id {AMONG}", [among(recordings)])

    def begin(
        self,
        path: Path,
        fingerprint: bytes,
        parts: int,
        footage: PacketDigest,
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
                if fingerprint.startswith(earlier.fingerprint):
                    parts = earlier.parts
                elif earlier.footage and earlier.footage.may_be_edited_into(footage):
                    self._drop_parts(earlier.id, first=0)
                else:  # the last part has no end, so its end has moved
                    self._drop_parts(earlier.id, first=min(earlier.parts, parts) - 1)
                query = "UPDATE sightings SET source = ?1 WHERE recording_id = ?2 AND source != ?1"
                db.execute(query, (str(path), earlier.id))
                query = """
                    UPDATE recordings SET (path, fingerprint, parts, replaced, first_packet,
                        packets, packets_digest) = (?, ?, ?, 0, ?, ?, ?) WHERE id = ?
                """
                db.execute(query, (str(path), fingerprint, parts, *footage, earlier.id))
            else:
                query = """
                    INSERT INTO recordings (path, fingerprint, parts, first_packet, packets,
                        packets_digest) VALUES (?, ?, ?, ?, ?, ?)
                """
                db.execute(query, (str(path), fingerprint, parts, *footage))
            return self._select("path = ? AND NOT replaced", str(path))[0]

    def restart(self, recording_id: int, parts: int, grade: int, recipe: str) -> Recording:
        """Drop its analysis. Its edits stay, and so do its sightings until there is a new one."""
        with self._database.writing() as db:
            self._drop_parts(recording_id, first=0)
            query = "UPDATE recordings SET parts = ?, grade = ?, recipe = ? WHERE id = ?"
            db.execute(query, (parts, grade, recipe, recording_id))
            return self._select("id = ?", recording_id)[0]

    def remove(self, paths: Sequence[Path]) -> int:
        """Erase the recordings at or under these paths from the store's files, and count them."""
        with self._database.reading() as db:
            rows = db.execute("SELECT id, path FROM recordings").fetchall()
        gone = [key for key, path in rows if any(map(Path(path).is_relative_to, paths))]
        for transaction in self._database.erasing() if gone else ():
            with transaction as db:
                # The parts go first: if this is interrupted, the files do not count as indexed.
                values = [among(gone)]
                db.execute(f"DELETE FROM recording_parts WHERE recording_id {AMONG}", values)
                room = ERASED_AT_ONCE
                for table in "sightings", "tracklets":
                    batch = f"SELECT id FROM {table} WHERE recording_id {AMONG} LIMIT {room}"
                    room -= db.execute(
                        f"DELETE FROM {table} WHERE id IN ({batch})", values
                    ).rowcount
                if room:
                    db.execute(f"DELETE FROM recordings WHERE id {AMONG}", values)
                    prune(db)
                    db.execute("UPDATE revision SET number = number + 1")
                    break
        if gone:
            self._database.scrub()
        return len(gone)

    def _drop_parts(self, recording_id: int, first: int) -> None:
        """Also those with erased faces: only these tell who is not to be stored in the new ones."""
        with self._database.writing() as db:
            for statement in (
                """
                DELETE FROM recording_parts WHERE recording_id = :id AND (number >= :first
                    OR number IN (SELECT part FROM tracklets WHERE recording_id = :id
                        AND id NOT IN (SELECT tracklet_id FROM tracklet_faces)))
                """,
                "DELETE FROM tracklets WHERE recording_id = :id AND part NOT IN "
                "(SELECT number FROM recording_parts WHERE recording_id = :id)",
                "UPDATE recordings SET analysis = NULL, named_by = NULL WHERE id = :id",
            ):
                db.execute(statement, {"id": recording_id, "first": first})

    def _count(self, rows: str, *values: int) -> int:
        with self._database.reading() as db:
            return int(db.execute(f"SELECT count(*) FROM {rows}", values).fetchone()[0])

    def _select(self, condition: str, *values: str | bytes | int) -> list[Recording]:
        parts = "SELECT number, problem FROM recording_parts WHERE recording_id = ?"
        found = []
        with self._database.reading() as db:
            for row in db.execute(f"SELECT * FROM recordings WHERE {condition}", values).fetchall():
                key, path, fingerprint, count, replaced, first, packets, digest, *rest = row
                footage = None if first is None else PacketDigest(first, packets, digest)
                file = key, Path(path), fingerprint, count, bool(replaced), footage
                grade, recipe, analysis, named_by, stale = rest
                done = dict(db.execute(parts, (key,)))
                found.append(Recording(*file, grade, recipe, analysis, named_by, stale, done))
        return found


def _starting(samples: bytes) -> tuple[bytes, bytes]:
    """The first and the last fingerprint that start so."""
    return samples, samples + b"\xff" * DIGEST
