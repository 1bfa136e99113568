"""A recording's timeline as rows: tracklets, cached clusters, edits, and sightings made of them.

`history.packing` reads and writes the blobs. All of it runs in the caller's transaction.
"""

import sqlite3
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


class StoredTracklet(NamedTuple):
    part: int
    track: bytes
    face: bytes | None
    """None once it has been erased."""


class Membership(NamedTuple):
    """Of one tracklet in a cluster."""

    cluster: int
    name: str | None
    score: float | None


class StoredEdit(NamedTuple):
    id: str
    undone: bool
    kind: str
    anchors: bytes
    name: str | None


class OldSighting(NamedTuple):
    id: int
    started: float
    ended: float
    name: str | None
    corrected: bool
    boxes: bytes | None
    """None if it was stored in format 1."""
    vector: bytes | None


@dataclass(frozen=True)
class NewSighting:
    """One visit of one of a timeline's subjects."""

    started: float
    ended: float
    person_id: int | None
    score: float | None
    corrected: bool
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
        query = "SELECT part, track, face FROM tracklets LEFT JOIN tracklet_faces"
        query += " ON tracklet_id = id WHERE recording_id = ? ORDER BY part, id"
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

    def erase_faces(self, tracklets: Iterable[int]) -> None:
        query = "DELETE FROM tracklet_faces WHERE tracklet_id = ?"
        self._db.executemany(query, [(key,) for key in tracklets])

    def memberships(self) -> list[Membership]:
        """In the order of `tracklets`. One whose person has been forgotten is on its own."""
        rows = self._all(
            """
            SELECT ifnull(cluster, -tracklets.id), name, score FROM tracklets
            LEFT JOIN tracklet_clusters ON tracklet_id = tracklets.id
            LEFT JOIN people ON people.id = person_id
            WHERE recording_id = ? ORDER BY part, tracklets.id
            """
        )
        return [Membership(*row) for row in rows]

    def put_clusters(self, rows: Iterable[tuple[int, int, int | None, float | None]]) -> None:
        """Each is a tracklet's id, its cluster, and that one's person and score."""
        self._db.executemany("INSERT OR REPLACE INTO tracklet_clusters VALUES (?, ?, ?, ?)", rows)

    def note_shown(self, analysis: bytes | None, named_by: str | None) -> None:
        query = "UPDATE recordings SET analysis = ?2, named_by = ?3 WHERE id = ?1"
        self._all(query, analysis, named_by)

    def edits(self) -> list[StoredEdit]:
        rows = self._all(
            """
            SELECT edits.id, undone, kind, anchors, ifnull(people.name, edits.name)
            FROM edits LEFT JOIN people ON people.id = person_id
            WHERE recording_id = ? ORDER BY position
            """
        )
        return [StoredEdit(*row) for row in rows]

    def add_edit(self, edit: StoredEdit, person: int | None, lesson: str | None = None) -> None:
        """After all others. Without a person, its name is kept as text."""
        self._all(
            """
            INSERT INTO edits SELECT ?2, ?1, ifnull(max(position), 0) + 1, ?3, ?4, ?5,
                iif(?7 IS NULL, ?6, NULL), ?7, ?8 FROM edits WHERE recording_id = ?1
            """,
            *(*edit, person, lesson),
        )

    def remove_edit(self, edit_id: str) -> str | None:
        """Gives the lesson that it was part of."""
        query = "DELETE FROM edits WHERE recording_id = ? AND id = ? RETURNING lesson_id"
        return next((lesson for (lesson,) in self._all(query, edit_id)), None)

    def erased_boxes(self) -> list[bytes]:
        return [b for (b,) in self._all("SELECT boxes FROM erased_boxes WHERE recording_id = ?")]

    def taught_photos(self) -> list[tuple[int, str, bytes]]:
        """Those that were enrolled from this video: the id, the person's name and the box."""
        return self._all(
            "SELECT photos.id, name, anchor FROM photos JOIN people ON people.id = person_id "
            "WHERE recording_id = ? AND NOT counter_example"
        )

    def sightings(self, tag: str) -> list[OldSighting]:
        rows = self._all(
            """
            SELECT sightings.id, started, ended, name, corrected, boxes,
                (SELECT vector FROM sighting_vectors WHERE sighting_id = sightings.id AND tag = ?2)
            FROM sightings LEFT JOIN people ON people.id = person_id
            LEFT JOIN sighting_boxes ON sighting_id = sightings.id WHERE recording_id = ?1
            """,
            tag,
        )
        return [OldSighting(*row) for row in rows]

    def put_sighting(self, old: OldSighting | None, new: NewSighting, tag: str) -> None:
        """Add it, or put it in an old one's place, which keeps its id."""
        db, values = self._db, (new.started, new.ended, new.person_id, new.score, new.corrected)
        columns = "started, ended, person_id, score, corrected"
        if old:
            key = old.id
            query = f"UPDATE sightings SET ({columns}) = (?, ?, ?, ?, ?) WHERE id = ?"
            db.execute(query, (*values, key))
        else:
            ((key,),) = self._all(
                f"""
                INSERT INTO sightings (recording_id, source, visit, {columns})
                SELECT id, path, lower(hex(randomblob(16))), ?2, ?3, ?4, ?5, ?6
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

    def drop_sightings(self, ids: Iterable[int]) -> None:
        self._db.executemany("DELETE FROM sightings WHERE id = ?", [(key,) for key in ids])

    def _all(self, query: str, *values: object) -> list[Any]:
        return self._db.execute(query, (self._id, *values)).fetchall()


def edit_sighting(
    db: sqlite3.Connection, sighting: int, kind: str, person: int | None, lesson: str | None
) -> None:
    """The user's word on a recording's sighting is an edit of its timeline."""
    query = "SELECT recording_id, boxes FROM sightings JOIN sighting_boxes ON sighting_id = id"
    for recording, boxes in db.execute(f"{query} WHERE id = ?", (sighting,)).fetchall():
        edit = StoredEdit(uuid.uuid4().hex, False, kind, boxes, None)
        TimelineRows(db, recording).add_edit(edit, person, lesson)


def erase_sightings(db: sqlite3.Connection, ids: Sequence[int]) -> None:
    """For good: neither the rest of a visit nor a new analysis of its file brings one back."""
    for statement in (
        "DELETE FROM open_visits WHERE visit = (SELECT visit FROM sightings WHERE id = ?)",
        "INSERT INTO erased_boxes SELECT recording_id, boxes FROM sightings "
        "JOIN sighting_boxes ON sighting_id = id WHERE id = ?",
        "DELETE FROM tracklet_faces WHERE tracklet_id IN "
        "(SELECT tracklet_id FROM sighting_tracklets WHERE sighting_id = ?)",
        "DELETE FROM sightings WHERE id = ?",
    ):
        db.executemany(statement, [(key,) for key in ids])
