"""Erases sightings, photos and people for good. All of it runs in the caller's transaction."""

import contextlib
import sqlite3
from collections.abc import Callable, Sequence

from facetrail.core.decisions import Verb
from facetrail.core.errors import StoreError
from facetrail.storage import names
from facetrail.storage.database import AMONG, ERASED_AT_ONCE, among
from facetrail.storage.decisions import prune
from facetrail.storage.photos import digest_of
from facetrail.storage.views import unpack_view

_THEM = "(SELECT id FROM people WHERE same_as = :person)"
# A visit that had their name for a while, and has been nobody's since, may well show them.
_THEIR_SIGHTINGS = f"""
    SELECT id FROM sightings WHERE person_id = :person
    UNION ALL SELECT sightings.id FROM photos JOIN matches ON photo_id = photos.id
    JOIN sightings ON sightings.id = matches.sighting_id
    WHERE photos.person_id IN {_THEM} AND matches.source = 'former' AND sightings.person_id IS NULL
    AND NOT EXISTS (SELECT 1 FROM target_sightings WHERE sighting_id = sightings.id)
"""
_THEIR_VISITS = f"""
    SELECT visit FROM sightings WHERE id IN ({_THEIR_SIGHTINGS})
    UNION SELECT visit FROM open_visits WHERE person_id IN {_THEM} AND NOT EXISTS (
        SELECT 1 FROM sightings WHERE visit = open_visits.visit AND decided)
"""


def erase_sightings(db: sqlite3.Connection, ids: Sequence[int], verb: Verb = Verb.ERASE) -> None:
    """Neither the rest of a visit nor a new analysis of its file brings one back."""
    boxed = "FROM sightings JOIN sighting_boxes ON sighting_id = id WHERE id = :id"
    for statement in (
        "DELETE FROM open_visits WHERE NOT forgotten "
        "AND visit = (SELECT visit FROM sightings WHERE id = :id)",
        f"INSERT OR IGNORE INTO decisions (id, time) SELECT visit, strftime('%s', 'now') {boxed}",
        "INSERT INTO targets (decision_id, verb, person_id, recording_id, boxes) "
        f"SELECT visit, :verb, iif(:verb = 'erase', person_id, NULL), recording_id, boxes {boxed}",
        "DELETE FROM tracklet_faces WHERE tracklet_id IN "
        "(SELECT tracklet_id FROM sighting_tracklets WHERE sighting_id = :id)",
        "DELETE FROM sightings WHERE id = :id",
    ):
        db.executemany(statement, [{"id": key, "verb": verb} for key in ids])


def erase_photos(db: sqlite3.Connection, ids: Sequence[int], *, keep_people: bool) -> list[int]:
    """Gives the sightings that lose their names with them."""
    query = f"SELECT DISTINCT person_id FROM gallery WHERE id {AMONG}"
    owners = [person for (person,) in db.execute(query, [among(ids)])]
    db.execute(f"DELETE FROM photos WHERE id {AMONG}", [among(ids)])
    lost = names.derive(db, names.concerning(db, owners))
    if keep_people:
        query = f"UPDATE people SET kept = 1 WHERE id {AMONG} AND id NOT IN"
        db.execute(f"{query} (SELECT id FROM enrolled WHERE id {AMONG})", [among(owners)] * 2)
    prune(db)
    return lost


def cut_from(
    db: sqlite3.Connection, sighting: int, is_under: Callable[[bytes | None, bytes | None], bool]
) -> list[int]:
    """The photos that are pictures of a sighting, also those that do not count just now."""
    query = """
        SELECT photos.id, photos.sighting_id, anchor, boxes FROM sightings
        LEFT JOIN sighting_boxes AS own ON own.sighting_id = sightings.id JOIN photos
        ON photos.sighting_id = sightings.id OR photos.recording_id = sightings.recording_id
        WHERE sightings.id = ?
    """
    rows = db.execute(query, (sighting,))
    return [photo for photo, source, *place in rows if source == sighting or is_under(*place)]


def corrections_of_others(db: sqlite3.Connection, person: int) -> dict[int, bool]:
    """Other people's photos that have been objected to, and whether each surely shows this person.

    It does if the user said so, or if it is the very picture of their photo or named sighting.
    """
    query = "SELECT digest FROM gallery WHERE person_id = ? AND NOT counter_example"
    theirs = {digest for (digest,) in db.execute(query, (person,))}
    query = "SELECT view FROM sightings JOIN sighting_views ON sighting_id = id "
    for (packed,) in db.execute(f"{query} WHERE person_id = ? AND decided", (person,)):
        with contextlib.suppress(StoreError):
            theirs.add(digest_of(unpack_view(packed)))
    query = f"""
        SELECT photos.id, digest, max(shown_person_id IN {_THEM}), count(shown_person_id)
        FROM photos LEFT JOIN standing_objections ON photo_id = photos.id
        WHERE person_id NOT IN {_THEM} AND (counter_example OR photo_id) GROUP BY photos.id
    """
    return {
        photo: bool(said or digest in theirs)
        for photo, digest, said, attributed in db.execute(query, {"person": person})
        if said or digest in theirs or not attributed
    }


def forget_some(db: sqlite3.Connection, person: int, of_others: Sequence[int]) -> bool:
    """One batch of what is the person's, and with the last the person. Says if that was it."""
    values, room = {"person": person, "of_others": among(of_others)}, ERASED_AT_ONCE
    query = "UPDATE open_visits SET forgotten = 1, person_id = NULL"
    db.execute(f"{query} WHERE visit IN ({_THEIR_VISITS})", values)
    for table, condition in (
        (
            "outbox",
            f"person_id IN {_THEM} OR previous_person_id IN {_THEM} OR json_extract(payload, "
            f"'$.visit') IN ({_THEIR_VISITS} UNION SELECT visit FROM open_visits WHERE forgotten)",
        ),
        (
            "photos",
            "id IN (SELECT value FROM json_each(:of_others)) OR (person_id NOT IN "
            f"{_THEM} AND sighting_id IN (SELECT id FROM sightings WHERE person_id = :person))",
        ),
        ("sightings", f"id IN ({_THEIR_SIGHTINGS})"),
        ("photos", f"person_id IN {_THEM}"),
    ):
        query = f"SELECT id FROM {table} WHERE {condition} LIMIT {room}"
        ids = [key for (key,) in db.execute(query, values).fetchall()]
        if table == "sightings":
            erase_sightings(db, ids, Verb.FORGET)
        elif table == "photos":
            query = f"INSERT OR IGNORE INTO forgotten_photos SELECT id FROM photos WHERE id {AMONG}"
            db.execute(
                f"{query} AND person_id IN {_THEM.replace(':person', '?')}", (among(ids), person)
            )
            # A face that was more like them than like someone else does not become that person.
            query = f"SELECT id FROM gallery WHERE id {AMONG} AND counter_example"
            db.execute(f"DELETE FROM matches WHERE counter_example_id IN ({query})", [among(ids)])
            resting = names.resting_on(db, ids)
            db.execute(f"DELETE FROM photos WHERE id {AMONG}", [among(ids)])
            names.derive(db, resting)
        else:
            db.execute(f"DELETE FROM outbox WHERE id {AMONG}", [among(ids)])
        if not (room := room - len(ids)):
            return False
    others = names.concerning(db, [person])
    for statement in (
        # A name that they had before it was corrected is most likely theirs, misspelt.
        f"""
        DELETE FROM targets AS this WHERE verb = 'name' AND EXISTS (
            SELECT 1 FROM targets WHERE person_id IN {_THEM} AND verb = 'name' AND id >= this.id
            AND recording_id = this.recording_id AND boxes = this.boxes)
        """,
        f"DELETE FROM targets WHERE person_id IN {_THEM} AND verb = 'name'",
        # That a face is not theirs still parts it from those that are.
        f"UPDATE targets SET person_id = NULL WHERE person_id IN {_THEM}",
        f"UPDATE open_visits SET person_id = NULL WHERE person_id IN {_THEM}",
        f"UPDATE decisions SET person_id = NULL, kind = NULL WHERE person_id IN {_THEM}",
        f"DELETE FROM people WHERE id IN {_THEM}",
    ):
        db.execute(statement, values)
    prune(db)
    names.derive(db, others)
    return True
