"""Who each sighting shows, from the photos that it matches and the decisions on it.

`sightings.person_id` is a cache, and only `derive` writes it. So a program that has not yet heard
of a change can add nothing but a match with a photo, which counts only while that photo does.
All of it runs in the caller's transaction.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import NamedTuple

from facetrail.core.decisions import Ruling, Verb
from facetrail.storage.database import AMONG, among


class Evidence(StrEnum):
    TRACK = "track"
    """The face was recognised while it was followed, which its few stored views may not equal."""
    SEARCH = "search"
    """Its stored views were recognised later."""
    FORMER = "former"
    """A camera took it for this person, and then thought better. It gives no name."""


class PhotoMatch(NamedTuple):
    photo_id: int
    score: float | None


_RECOGNISED = f"""
    SELECT matches.sighting_id, person_id, score FROM matches JOIN gallery ON gallery.id = photo_id
    WHERE matches.sighting_id {AMONG} AND source != 'former' AND NOT counter_example
    AND NOT EXISTS (SELECT 1 FROM decisions WHERE id = matches.decision_id AND undone)
    AND NOT EXISTS (SELECT 1 FROM gallery WHERE id = counter_example_id AND counter_example)
    ORDER BY source != 'track', matches.id
"""


def rulings(db: sqlite3.Connection, sightings: Iterable[int]) -> defaultdict[int, Ruling[int]]:
    query = f"""
        SELECT sighting_id, verb, same_as FROM target_sightings
        JOIN targets ON targets.id = target_id JOIN decisions ON decisions.id = decision_id
        LEFT JOIN people ON people.id = targets.person_id
        WHERE sighting_id {AMONG} AND NOT undone ORDER BY targets.id
    """
    found = defaultdict[int, Ruling[int]](Ruling)
    for sighting, verb, person in db.execute(query, [among(sightings)]):
        found[sighting] = Ruling.after([found[sighting]], Verb(verb), person)
    return found


def recognised(db: sqlite3.Connection, sightings: Iterable[int]) -> dict[int, dict[int, float]]:
    """For those that have a match which counts: its person and score, the surest first."""
    found: dict[int, dict[int, float]] = {}
    for sighting, person, score in db.execute(_RECOGNISED, [among(sightings)]):
        found.setdefault(sighting, {})[person] = score
    return found


def derive(db: sqlite3.Connection, sightings: Iterable[int]) -> list[int]:
    """Bring their names up to date, and give those that have lost theirs."""
    query = f"SELECT id, person_id, score, decided FROM sightings WHERE id {AMONG}"
    cached = {row[0]: row[1:] for row in db.execute(query, [among(sightings)])}
    ruled, matched, lost = rulings(db, cached), recognised(db, cached), []
    for sighting, before in cached.items():
        scores = matched.get(sighting, {})
        person = ruled[sighting].resolve(scores)
        if (
            now := (person, scores.get(person or 0, before[1]), ruled[sighting].is_final)
        ) != before:
            query = "UPDATE sightings SET (person_id, score, decided) = (?, ?, ?) WHERE id = ?"
            db.execute(query, (*now, sighting))
        if person != before[0]:
            query = "UPDATE recordings SET stale = 1 WHERE NOT stale AND id ="
            db.execute(f"{query} (SELECT recording_id FROM sightings WHERE id = ?)", (sighting,))
            lost += [sighting] * (person is None)
    return lost


def concerning(db: sqlite3.Connection, people: Iterable[int]) -> list[int]:
    """The sightings whose names may change with these people's photos and decisions."""
    query = f"""
        WITH them (id) AS (SELECT id FROM people WHERE same_as IN (
            SELECT same_as FROM people WHERE id {AMONG}))
        SELECT id FROM sightings WHERE person_id IN them
        UNION SELECT matches.sighting_id FROM matches JOIN photos ON photos.id = photo_id
            WHERE person_id IN them
        UNION SELECT sighting_id FROM target_sightings JOIN targets ON id = target_id
            WHERE person_id IN them
    """
    return [sighting for (sighting,) in db.execute(query, [among(people)])]


def owner_of(db: sqlite3.Connection, photo: int | None) -> int | None:
    """None if the photo stands for nobody any more."""
    query = "SELECT person_id FROM gallery WHERE id = ? AND NOT counter_example"
    return next((int(person) for (person,) in db.execute(query, (photo,))), None)


def put_track_match(db: sqlite3.Connection, sighting: int, match: PhotoMatch | None) -> None:
    """A camera's latest word on a visit, which replaces what it has said of other people."""
    db.execute(
        "UPDATE matches SET source = 'former' WHERE sighting_id = ? AND source = 'track' AND ? "
        "IS NOT (SELECT same_as FROM photos JOIN people ON people.id = person_id "
        "WHERE photos.id = photo_id)",
        (sighting, owner_of(db, match and match.photo_id)),
    )
    put_matches(db, {sighting: match} if match else {}, Evidence.TRACK)
    derive(db, [sighting])


def put_matches(
    db: sqlite3.Connection,
    matches: Mapping[int, PhotoMatch],
    source: Evidence,
    decision: str | None = None,
) -> None:
    """Those whose sighting, photo or decision has gone meanwhile are dropped."""
    db.executemany(
        """
        INSERT INTO matches (sighting_id, photo_id, score, source, decision_id)
        SELECT sightings.id, photos.id, ?3, ?4, ?5 FROM sightings, photos
        WHERE sightings.id = ?1 AND photos.id = ?2
        AND (?5 IS NULL OR EXISTS (SELECT 1 FROM decisions WHERE id = ?5))
        ON CONFLICT DO UPDATE SET (score, source, decision_id) = (?3, ?4, ?5)
        """,
        [(sighting, *match, source, decision) for sighting, match in matches.items()],
    )


def recognise(
    db: sqlite3.Connection, matches: Mapping[int, PhotoMatch], decision: str | None
) -> None:
    """Add what a search has found, in this order, but nobody beside themselves."""
    beside = """
        SELECT 1 FROM sightings AS this WHERE id = ?1 AND started <= (
            SELECT ended FROM sightings WHERE person_id = ?2 AND source = this.source
            AND started <= this.ended AND +recording_id IS this.recording_id AND id != this.id
            ORDER BY started DESC LIMIT 1)
    """
    for sighting, match in matches.items():
        if not db.execute(beside, (sighting, owner_of(db, match.photo_id))).fetchone():
            put_matches(db, {sighting: match}, Evidence.SEARCH, decision)
            derive(db, [sighting])


def resting_on(db: sqlite3.Connection, photos: Iterable[int], unless: str = "") -> list[int]:
    """The sightings that match these photos, `unless` it was this decision that found them."""
    query = f"SELECT DISTINCT sighting_id FROM matches WHERE photo_id {AMONG}"
    rows = db.execute(
        f"{query} AND source != 'former' AND decision_id IS NOT ?", [among(photos), unless]
    )
    return [sighting for (sighting,) in rows]


def rule_out(db: sqlite3.Connection, counter_examples: Mapping[int, int]) -> None:
    """Each sighting is more like this counter-example than like its person's photos."""
    db.executemany(
        """
        UPDATE matches SET counter_example_id = against.id FROM gallery AS against
        WHERE matches.sighting_id = ? AND against.id = ?
        AND against.person_id = (SELECT person_id FROM gallery WHERE id = photo_id)
        """,
        counter_examples.items(),
    )
