"""What the user has taught, a step at a time, with all that is needed to take a step back."""

import time
import uuid
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from facetrail.core.errors import InputError
from facetrail.storage.gallery import Gallery, drop_if_unused, person_id
from facetrail.storage.timelines import edit_sighting


class LessonKind(StrEnum):
    NAMING = "naming"
    CORRECTION = "correction"


class Lesson(NamedTuple):
    id: str
    time: float
    kind: LessonKind
    name: str
    """That a face was given, or in a correction without a new name that it lost."""


class NoLessonError(InputError, LookupError):
    """It has been undone, or its person has been forgotten."""


class Lessons:
    """Any thread may call. A lesson's calls belong in one `Database.writing` block."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery, self._database = gallery, gallery.database

    def latest(self, limit: int) -> list[Lesson]:
        return self._select("ORDER BY lessons.rowid DESC LIMIT ?", limit)

    def get(self, lesson_id: str) -> Lesson:
        for lesson in self._select("WHERE lessons.id = ?", lesson_id):
            return lesson
        raise NoLessonError("that can no longer be undone")

    def begin(self, kind: LessonKind, name: str) -> str:
        with self._database.writing() as db:
            values = uuid.uuid4().hex, time.time(), kind, person_id(db, name)
            db.execute("INSERT INTO lessons VALUES (?, ?, ?, ?)", values)
        return values[0]

    def add_photo(self, lesson: str, photo: int, sighting: int | None = None) -> None:
        """A photo or counter-example is this lesson's, and is the picture of this sighting."""
        with self._database.writing() as db:
            db.execute(
                """
                UPDATE photos SET lesson_id = ?1, sighting_id = ?3, (recording_id, anchor) = (
                    SELECT recording_id, portrait FROM sightings JOIN sighting_boxes AS boxes
                    ON boxes.sighting_id = id WHERE id = ?3 AND portrait NOT NULL)
                WHERE id = ?2
                """,
                (lesson, photo, sighting),
            )

    def anchor_photo(self, photo: int, recording: int, anchor: bytes) -> None:
        """It was cut from this box of a recording."""
        with self._database.writing() as db:
            query = "UPDATE photos SET recording_id = ?, anchor = ? WHERE id = ?"
            db.execute(query, (recording, anchor, photo))

    def withdraw_photos(self, lesson: str, photos: Iterable[int]) -> list[int]:
        """Make them counter-examples. Gives the sightings whose hand-given names fall with them.

        Those are the photos' own, and all of a lesson that has no photo left.
        """
        with self._gallery.changing() as db:
            db.executemany(
                "UPDATE photos SET counter_example = 1, withdrawn_by = ? WHERE id = ?",
                [(lesson, photo) for photo in photos],
            )
            rows = db.execute(
                """
                SELECT DISTINCT sightings.id FROM photos
                JOIN lesson_sightings AS named USING (lesson_id)
                JOIN sightings ON sightings.id = named.sighting_id
                WHERE withdrawn_by = ? AND sightings.person_id = photos.person_id
                AND (sightings.id = photos.sighting_id OR NOT EXISTS (SELECT 1 FROM photos AS others
                    WHERE others.lesson_id = photos.lesson_id AND NOT others.counter_example))
                """,
                (lesson,),
            )
            return [sighting for (sighting,) in rows]

    def decide(
        self,
        lesson: str,
        sighting: int,
        name: str | None,
        *,
        refused: str | None,
        firm: bool = True,
    ) -> None:
        """Give a sighting this name, or none. Unless `firm`, it may be recognised as another's."""
        with self._database.writing() as db:
            db.execute(
                "INSERT OR IGNORE INTO lesson_sightings "
                "SELECT ?, id, person_id, score, corrected FROM sightings WHERE id = ?",
                (lesson, sighting),
            )
            db.execute(
                "UPDATE sightings SET person_id = ?, score = NULL, corrected = ? WHERE id = ?",
                (person_id(db, name), firm, sighting),
            )
            for table in "former_names", "visitors":
                db.execute(f"DELETE FROM sighting_{table} WHERE sighting_id = ?", (sighting,))
            kind = "name" if name else "not this person"
            edit_sighting(db, sighting, kind, person_id(db, name or refused), lesson)

    def recordings(self, lesson: str) -> list[int]:
        """Those whose timelines it has edited."""
        with self._database.reading() as db:
            query = "SELECT DISTINCT recording_id FROM edits WHERE lesson_id = ?"
            return [recording for (recording,) in db.execute(query, (lesson,))]

    def photos(self, lesson: str) -> list[tuple[int, str, bool]]:
        """Those that it has added or withdrawn: each id, person, and if it counts against them."""
        with self._database.reading() as db:
            return db.execute(
                "SELECT photos.id, name, counter_example FROM photos "
                "JOIN people ON people.id = person_id WHERE lesson_id = ?1 OR withdrawn_by = ?1",
                (lesson,),
            ).fetchall()

    def undo(self, lesson: str) -> None:
        """A sighting that a later lesson has decided on stays as it is."""
        with self._gallery.changing() as db:
            for statement in (
                "DELETE FROM photos WHERE lesson_id = :id",
                "UPDATE photos SET counter_example = 0, shown_person_id = NULL "
                "WHERE withdrawn_by = :id",
                "DELETE FROM edits WHERE lesson_id = :id",
                # That later lesson then goes back to what was before this one.
                """
                UPDATE lesson_sightings AS later
                SET (person_id, score, corrected) = (this.person_id, this.score, this.corrected)
                FROM lesson_sightings AS this WHERE this.lesson_id = :id AND later.rowid = (
                    SELECT min(rowid) FROM lesson_sightings
                    WHERE sighting_id = this.sighting_id AND rowid > this.rowid)
                """,
                """
                UPDATE sightings
                SET (person_id, score, corrected) = (this.person_id, this.score, this.corrected)
                FROM lesson_sightings AS this WHERE lesson_id = :id AND id = sighting_id
                AND NOT EXISTS (SELECT 1 FROM lesson_sightings
                    WHERE sighting_id = this.sighting_id AND rowid > this.rowid)
                """,
                "DELETE FROM lessons WHERE id = :id",
            ):
                db.execute(statement, {"id": lesson})

    def drop_if_unused(self, name: str) -> None:
        with self._database.writing() as db:
            drop_if_unused(db, name)

    def _select(self, clause: str, value: str | int) -> list[Lesson]:
        query = (
            "SELECT lessons.id, time, kind, name FROM lessons JOIN people ON people.id = person_id"
        )
        with self._database.reading() as db:
            rows = db.execute(f"{query} {clause}", (value,)).fetchall()
        return [Lesson(key, when, LessonKind(kind), name) for key, when, kind, name in rows]
