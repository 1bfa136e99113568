"""The log of what the user has decided. It is only appended to, and undoing sets a flag."""

import json
import sqlite3
import time
import uuid
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from facetrail.core.decisions import Verb
from facetrail.core.errors import InputError
from facetrail.storage import names, people
from facetrail.storage.database import AMONG, Database, among

NAMING, CORRECTION = "naming", "correction"
SHOWN = 3  # pictures of a decision

_EFFECTS = f"""
    WITH this AS (SELECT * FROM decisions WHERE id = ?1),
    said (id) AS (SELECT DISTINCT sighting_id FROM targets JOIN target_sightings ON target_id = id
        WHERE decision_id = ?1
        AND (verb != '{Verb.NOT_THIS_PERSON}' OR (SELECT kind FROM this) = '{CORRECTION}'))
    SELECT (SELECT count(*) FROM said),
        (SELECT count(DISTINCT sighting_id) FROM matches
            JOIN sightings ON sightings.id = sighting_id
            WHERE decision_id = ?1 AND NOT decided AND kind = '{NAMING}'
            AND sightings.person_id = (SELECT id FROM aliases WHERE alias = this.person_id)),
        (SELECT count(*) FROM photos WHERE decision_id = ?1 AND NOT counter_example),
        ifnull((SELECT name FROM people WHERE id = merged_person_id),
            (SELECT name FROM objections JOIN photos ON photos.id = photo_id
                JOIN aliases ON alias = photos.person_id
                WHERE objections.decision_id = ?1 AND against AND kind = '{NAMING}')),
        (SELECT path FROM targets JOIN recordings ON recordings.id = recording_id
            WHERE decision_id = ?1),
        (SELECT json_group_array(id) FROM (SELECT id FROM said
            JOIN sighting_views ON sighting_id = id LIMIT {SHOWN})),
        (SELECT json_group_array(id) FROM (SELECT id FROM gallery WHERE decision_id = ?1
            UNION ALL SELECT min(photos.id) FROM photos JOIN gallery USING (id)
                WHERE this.merged_person_id AND NOT gallery.counter_example
                AND photos.person_id IN (this.person_id, this.merged_person_id)
                GROUP BY photos.person_id
            LIMIT {SHOWN}))
    FROM this
"""


class Target(NamedTuple):
    """What a decision says of some boxes of a recording, or of some sightings."""

    verb: Verb
    name: str | None
    sightings: Sequence[int] = ()
    recording_id: int | None = None
    boxes: bytes | None = None
    subject: int = 0


class LogEntry(NamedTuple):
    id: str
    time: float
    kind: str
    """`naming`, `correction`, or a verb."""
    name: str | None
    """That a face was given or has lost, or that two people were merged under."""

    def __str__(self) -> str:
        plain = self.kind in (NAMING, CORRECTION, Verb.MERGE, Verb.SPLIT)
        what = f"the {self.kind}" if plain else f"'{self.kind}'"
        return f"{what} of {self.name}" if self.name else what


class Effects(NamedTuple):
    """What a decision has changed."""

    sightings: int
    """How many it speaks of."""
    recognised: int
    """How many more have their name by its photos."""
    photos: int
    """How many it has enrolled."""
    former: str | None
    """The name that it has replaced, or of a merge, the name that is gone."""
    file: str | None
    """The video that it is about."""
    shown_sightings: list[int]
    shown_photos: list[int]
    """A few of each, whose pictures show whom it is about."""


class NoDecisionError(InputError, LookupError):
    """It has been undone, or its person has been forgotten."""


def kind_of(verb: Verb) -> str:
    kinds = {Verb.NAME: NAMING, Verb.NOT_THIS_PERSON: CORRECTION, Verb.UNKNOWN: CORRECTION}
    return kinds.get(verb, verb.value)


class DecisionLog:
    """Any thread may call. A change belongs in one `PhotoStore.changing` block, with `settle`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def latest(self, limit: int, since: float = 0) -> list[LogEntry]:
        """Those that can be undone, the latest first."""
        return self._select("time >= ? ORDER BY number DESC LIMIT ?", since, limit)

    def standing(self, keys: Iterable[str]) -> list[LogEntry]:
        """Those of these that can be undone, in their order."""
        return self._select(f"decisions.id {AMONG} ORDER BY number", among(keys))

    def effects(self, key: str) -> Effects | None:
        """None if it has been erased."""
        with self._database.reading() as db:
            for *plain, sightings, photos in db.execute(_EFFECTS, (key,)).fetchall():
                return Effects._make([*plain, json.loads(sightings), json.loads(photos)])
        return None

    def append(
        self,
        kind: str | None,
        name: str | None,
        targets: Iterable[Target] = (),
        key: str | None = None,
        merged: int | None = None,
    ) -> str:
        """Without a kind it cannot be undone. `merged` is a person who joins the one of `name`.

        If the log has the `key`, that decision only gains these targets.
        """
        key = key or uuid.uuid4().hex
        with self._database.writing() as db:
            values = key, time.time(), kind, name and people.add_person(db, name), merged
            db.execute("INSERT OR IGNORE INTO decisions VALUES (NULL, ?, ?, ?, ?, ?, 0)", values)
            for verb, who, sightings, recording, boxes, subject in targets:
                said = key, verb, who and people.add_person(db, who), recording, subject, boxes
                row = db.execute("INSERT INTO targets VALUES (NULL, ?, ?, ?, ?, ?, ?)", said)
                query = f"INSERT INTO target_sightings SELECT id, ? FROM sightings WHERE id {AMONG}"
                db.execute(query, (row.lastrowid, among(sightings)))
        return key

    def on_sightings(self, verb: Verb, name: str | None, ids: Sequence[int]) -> list[Target]:
        """The word on a recording's sighting is on its boxes, so that it outlives the analysis."""
        query = f"""
            SELECT id, recording_id, boxes FROM sightings JOIN sighting_boxes ON sighting_id = id
            WHERE id {AMONG}
        """
        with self._database.reading() as db:
            boxed = {row[0]: row[1:] for row in db.execute(query, [among(ids)])}
        targets = [Target(verb, name, [key], *place) for key, place in boxed.items()]
        others = [key for key in ids if key not in boxed]
        return targets + [Target(verb, name, others)] * bool(others)

    def set_undone(self, key: str, undone: bool) -> None:
        with self._database.writing() as db:
            db.execute("UPDATE decisions SET undone = ? WHERE id = ?", (undone, key))

    def photos(self, key: str) -> list[int]:
        """Those that it has made."""
        return self._column("SELECT id FROM photos WHERE decision_id = ?", key)

    def corrected(self, key: str) -> list[int]:
        """The people whose photos or counter-examples it objects to, or whom it merges away."""
        query = """
            SELECT person_id FROM objections JOIN photos ON id = photo_id
            WHERE objections.decision_id = ?1
            UNION SELECT merged_person_id FROM decisions WHERE id = ?1 AND merged_person_id
        """
        return self._column(query, key)

    def without_ground(self, photos: Iterable[int], unless_in: int | None) -> list[int]:
        """The sightings that were named by hand with these photos, which have been withdrawn.

        Those are the photos' own, and all of a decision that has no photo left.
        """
        query = f"""
            SELECT DISTINCT sightings.id FROM photos JOIN targets USING (decision_id)
            JOIN target_sightings AS named ON target_id = targets.id
            JOIN sightings ON sightings.id = named.sighting_id
            WHERE photos.id {AMONG} AND ifnull(sightings.recording_id, 0) != ?
            AND sightings.person_id = (SELECT id FROM aliases WHERE alias = photos.person_id)
            AND (sightings.id = photos.sighting_id OR NOT EXISTS (SELECT 1 FROM gallery
                WHERE decision_id = photos.decision_id AND NOT counter_example))
        """
        return self._column(query, among(photos), unless_in or -1)

    def settle(self, key: str) -> list[int]:
        """Derive all names that a decision bears on. Gives the sightings that lose theirs."""
        concerned = """
            SELECT person_id FROM decisions WHERE id = ?1
            UNION SELECT person_id FROM photos WHERE decision_id = ?1
        """
        own = "SELECT sighting_id FROM target_sightings JOIN targets ON id = target_id"
        with self._database.writing() as db:
            people.follow_merges(db)
            sightings = names.concerning(db, [*self._column(concerned, key), *self.corrected(key)])
            sightings += self._column(f"{own} WHERE decision_id = ?", key)
            # A merge, made or undone, also changes which faces of a video compete for one name.
            query = f"""
                SELECT recording_id FROM targets WHERE decision_id = ?1
                UNION SELECT recording_id FROM decisions JOIN sightings
                WHERE decisions.id = ?1 AND merged_person_id AND sightings.id {AMONG}
            """
            values = key, among(sightings)
            db.execute(f"UPDATE recordings SET stale = 1 WHERE id IN ({query})", values)
            return names.derive(db, sightings)

    def _column(self, query: str, *values: object) -> list[int]:
        with self._database.reading() as db:
            return [value for (value,) in db.execute(query, values)]

    def _select(self, clause: str, *values: object) -> list[LogEntry]:
        query = """
            SELECT decisions.id, time, kind, name FROM decisions
            LEFT JOIN aliases ON alias = person_id WHERE kind NOT NULL AND NOT undone
        """
        with self._database.reading() as db:
            return [LogEntry(*row) for row in db.execute(f"{query} AND {clause}", values)]


def prune(db: sqlite3.Connection) -> None:
    """Erase the decisions that can never count again, with their photos and their unused names.

    Only a video's decisions can be redone, and only until the next one on that video.
    """
    own = "SELECT 1 FROM {} WHERE decision_id = decisions.id"
    for statement in (
        "DELETE FROM targets WHERE recording_id IS NULL "
        "AND NOT EXISTS (SELECT 1 FROM target_sightings WHERE target_id = targets.id)",
        f"""
        DELETE FROM decisions WHERE undone AND NOT EXISTS (
            {own.format("targets")} AND recording_id AND NOT EXISTS (
                SELECT 1 FROM targets AS later JOIN decisions AS next ON next.id = later.decision_id
                WHERE later.recording_id = targets.recording_id AND later.id > targets.id
                AND NOT next.undone))
        """,
        f"""
        DELETE FROM decisions WHERE NOT EXISTS ({own.format("targets")})
        AND NOT EXISTS ({own.format("photos")}) AND NOT EXISTS ({own.format("objections")})
        AND NOT EXISTS (SELECT 1 FROM enrolled
            WHERE id = (SELECT same_as FROM people WHERE id = decisions.person_id))
        """,
    ):
        db.execute(statement)
    people.drop_unused(db)
