"""A recording's timeline as rows: tracklets, ids, decisions, and sightings made of them.

`library.packing` reads and writes the blobs. All of it runs in the caller's transaction.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from facetrail.storage import names
from facetrail.storage.database import AMONG, among


class StoredTracklet(NamedTuple):
    part: int
    track: bytes
    face: bytes | None
    """None once it has been erased."""
    subject: int
    """0 until it has been given an id."""


class Membership(NamedTuple):
    """Of one tracklet: its id in the timeline, and its cluster with what that was recognised by."""

    subject: int
    cluster: int
    photo_id: int | None
    score: float | None
    name: str | None = None
    """Whose the photo is. It is read, and not stored."""


class StoredTarget(NamedTuple):
    id: int
    decision_id: str
    undone: bool
    verb: str
    name: str | None
    subject: int
    boxes: bytes


class OldSighting(NamedTuple):
    id: int
    started: float
    ended: float
    name: str | None
    decided: bool
    boxes: bytes | None
    """None if it was stored in format 1."""
    vector: bytes | None


@dataclass(frozen=True)
class NewSighting:
    """One visit of one of a timeline's subjects."""

    started: float
    ended: float
    score: float | None
    photo_id: int | None
    """By which it was recognised."""
    target_id: int | None
    """The user's word that settles it."""
    boxes: bytes
    tracklets: Sequence[int]
    """Their rows' ids."""
    views: Sequence[bytes]
    """The best first, as `views.pack_view` gives them."""
    portrait: bytes | None
    """The box that the best view was cut from."""
    vector: bytes | None
    """None leaves it to be made of the views."""


class TimelineRows:
    """Those of one recording."""

    def __init__(self, db: sqlite3.Connection, recording_id: int) -> None:
        self._db, self._id = db, recording_id

    def frames(self) -> dict[int, bytes]:
        query = "SELECT number, frames FROM recording_parts WHERE recording_id = ?"
        return dict(self._all(f"{query} AND frames NOT NULL"))

    def tracklets(self) -> Iterator[StoredTracklet]:
        query = """
            SELECT part, track, face, ifnull(subject, 0) FROM tracklets
            LEFT JOIN tracklet_faces AS faces ON faces.tracklet_id = id
            LEFT JOIN tracklet_identities AS given ON given.tracklet_id = id
            WHERE recording_id = ? ORDER BY part, id
        """
        return map(StoredTracklet._make, self._db.execute(query, (self._id,)))

    def tracklet_ids(self) -> list[int]:
        """In the order of `tracklets`."""
        query = "SELECT id FROM tracklets WHERE recording_id = ? ORDER BY part, id"
        return [key for (key,) in self._all(query)]

    def add_part(
        self,
        number: int,
        problem: str | None,
        frames: bytes,
        tracklets: Iterable[tuple[bytes, ...]],
    ) -> None:
        """Each tracklet is its track and its face."""
        self._all("INSERT INTO recording_parts VALUES (?, ?, ?, ?)", number, problem, frames)
        for track, face in tracklets:
            query = "INSERT INTO tracklets VALUES (NULL, ?, ?, ?) RETURNING id"
            ((key,),) = self._all(query, number, track)
            self._db.execute("INSERT INTO tracklet_faces VALUES (?, ?)", (key, face))
        self.note_shown(None, None)

    def erase_faces(self, tracklets: Iterable[int]) -> bool:
        """Says whether any was still there."""
        query = f"DELETE FROM tracklet_faces WHERE tracklet_id {AMONG}"
        return bool(self._db.execute(query, [among(tracklets)]).rowcount)

    def count_faces(self) -> int:
        query = "SELECT count(*) FROM tracklets JOIN tracklet_faces ON tracklet_id = id"
        return int(self._all(f"{query} WHERE recording_id = ?")[0][0])

    def memberships(self) -> dict[int, Membership]:
        """By the ids of the tracklets that have one."""
        rows = self._all(
            """
            SELECT tracklet_id, subject, cluster, photo_id, score, (SELECT name FROM gallery
                JOIN people ON people.id = person_id
                WHERE gallery.id = photo_id AND NOT counter_example)
            FROM tracklets JOIN tracklet_identities ON tracklet_id = id WHERE recording_id = ?
            """
        )
        return {row[0]: Membership(*row[1:]) for row in rows}

    def put_memberships(self, rows: Mapping[int, Membership]) -> None:
        self._db.executemany(
            "INSERT OR REPLACE INTO tracklet_identities "
            "VALUES (?, ?, ?, (SELECT id FROM photos WHERE id = ?), ?)",
            [(key, *membership[:4]) for key, membership in rows.items()],
        )

    def note_shown(self, analysis: bytes | None, named_by: str | None, stale: bool = False) -> None:
        query = "UPDATE recordings SET analysis = ?2, named_by = ?3, stale = ?4 WHERE id = ?1"
        self._all(query, analysis, named_by, stale)

    def targets(self) -> list[StoredTarget]:
        rows = self._all(
            """
            SELECT targets.id, decision_id, undone, verb, name, subject, boxes FROM targets
            JOIN decisions ON decisions.id = decision_id
            LEFT JOIN aliases ON alias = targets.person_id
            WHERE recording_id = ? ORDER BY targets.id
            """
        )
        return [StoredTarget(*row) for row in rows]

    def unanchored(self) -> dict[int, str]:
        """Each sighting without boxes that the user has decided on, with the last decision."""
        rows = self._all(
            """
            SELECT sightings.id, decision_id, max(targets.id) FROM sightings
            JOIN target_sightings AS own ON own.sighting_id = sightings.id
            JOIN targets ON targets.id = target_id AND targets.recording_id IS NULL
            WHERE sightings.recording_id = ? AND decided
            AND sightings.id NOT IN (SELECT sighting_id FROM sighting_boxes) GROUP BY sightings.id
            """
        )
        return {sighting: decision for sighting, decision, _ in rows}

    def anchor(self, sighting: int, boxes: bytes) -> None:
        """Give boxes to a sighting of format 1."""
        self._db.execute("INSERT INTO sighting_boxes VALUES (?, ?, NULL)", (sighting, boxes))

    def sightings(self, tag: str) -> list[OldSighting]:
        rows = self._all(
            """
            SELECT sightings.id, started, ended, name, decided, boxes,
                (SELECT vector FROM sighting_vectors WHERE sighting_id = sightings.id AND tag = ?2)
            FROM sightings LEFT JOIN people ON people.id = person_id
            LEFT JOIN sighting_boxes ON sighting_id = sightings.id WHERE recording_id = ?1
            """,
            tag,
        )
        return [OldSighting(*row) for row in rows]

    def put_sighting(
        self, old: OldSighting | None, new: NewSighting, tag: str, *, judged: bool
    ) -> None:
        """Add it, or put it in an old one's place, which keeps its id.

        Unless it has been `judged` just now, what other models have found of it stays.
        """
        db, values, columns = self._db, (new.started, new.ended, new.score), "started, ended, score"
        if old:
            key = old.id
            query = f"UPDATE sightings SET ({columns}) = (?, ?, ?) WHERE id = ?"
            db.execute(query, (*values, key))
        else:
            ((key,),) = self._all(
                f"""
                INSERT INTO sightings (recording_id, source, visit, {columns})
                SELECT id, path, lower(hex(randomblob(16))), ?2, ?3, ?4
                FROM recordings WHERE id = ?1 RETURNING id
                """,
                *values,
            )
        query = "INSERT OR IGNORE INTO sighting_tracklets VALUES (?, ?)"
        if (
            not old
            or old.boxes != new.boxes
            or (new.views and new.vector not in (None, old.vector))
        ):
            for table in "tracklets", "boxes", "views", "other_views", "vectors", "visitors":
                db.execute(f"DELETE FROM sighting_{table} WHERE sighting_id = ?", (key,))
            db.execute(
                "INSERT INTO sighting_boxes VALUES (?, ?, ?)", (key, new.boxes, new.portrait)
            )
            views = [(key, view) for view in new.views]
            db.executemany("INSERT INTO sighting_views VALUES (?, ?)", views[:1])
            db.executemany("INSERT INTO sighting_other_views VALUES (?, ?)", views[1:])
            if views and new.vector:
                db.execute("INSERT INTO sighting_vectors VALUES (?, ?, ?)", (key, tag, new.vector))
        db.executemany(query, [(key, tracklet) for tracklet in new.tracklets])
        db.execute("DELETE FROM target_sightings WHERE sighting_id = ?", (key,))
        if new.target_id:
            db.execute("INSERT INTO target_sightings VALUES (?, ?)", (key, new.target_id))
        if judged:
            db.execute("DELETE FROM matches WHERE sighting_id = ?", (key,))
        elif not new.photo_id:  # the timeline withholds a name, as from one who has a double
            db.execute(
                """
                DELETE FROM matches WHERE sighting_id = ?1 AND photo_id IN (
                    SELECT photo_id FROM sighting_tracklets AS own JOIN tracklet_identities
                    USING (tracklet_id) JOIN gallery ON gallery.id = photo_id
                    WHERE own.sighting_id = ?1 AND NOT counter_example)
                """,
                (key,),
            )
        if new.photo_id:
            match = names.PhotoMatch(new.photo_id, new.score)
            names.put_matches(db, {key: match}, names.Evidence.TRACK)
        names.derive(db, [key])

    def drop_sightings(self, ids: Iterable[int]) -> None:
        self._db.executemany("DELETE FROM sightings WHERE id = ?", [(key,) for key in ids])

    def _all(self, query: str, *values: object) -> list[Any]:
        return self._db.execute(query, (self._id, *values)).fetchall()
