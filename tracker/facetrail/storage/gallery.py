"""The enrolled people: their photos, the user's corrections, and cached vectors."""

import contextlib
import hashlib
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from facetrail.core.errors import InputError, StoreError
from facetrail.core.faces import FaceView
from facetrail.core.names import clean_name, name_key
from facetrail.storage.database import Database, columns_referring_to
from facetrail.storage.folder import data_folder
from facetrail.storage.views import pack_view, unpack_view


class NotEnrolledError(InputError, LookupError):
    """There is no such person or photo. Another process may just have removed it."""


class NameTakenError(InputError):
    """A rename would make two people one."""


@dataclass(frozen=True)
class Person:
    id: int
    name: str
    photos: int
    corrections: int = 0


class Entry(NamedTuple):
    """One stored view, as the recogniser needs it."""

    photo_id: int
    person_id: int
    name: str
    counter_example: bool
    vector: bytes | None


_PEOPLE = """
    SELECT people.id, name, total(NOT counter_example), total(counter_example)
    FROM people LEFT JOIN photos ON person_id = people.id {} GROUP BY key ORDER BY key
"""


class Gallery:
    """The people in a data folder: by default `FACETRAIL_HOME`, or the platform's.

    Any thread may call. Close it, or use it in a `with` block. Names are matched whatever their
    letter case, Unicode form and surrounding spaces.
    """

    def __init__(self, folder: str | Path | None = None) -> None:
        self.folder = data_folder() if folder is None else Path(folder)
        self.database = Database(self.folder)

    def add(
        self,
        name: str,
        views: Sequence[FaceView],
        vectors: Mapping[str, Sequence[bytes]] | None = None,
    ) -> list[int]:
        """Add views to a person, who may be new, and return the ids of those not there before.

        `vectors` gives, for a tag, one vector per view.
        """
        name = clean_name(name)
        if not views:
            return []
        packed = [pack_view(view) for view in views]
        with self._changing() as db:
            db.execute(
                "INSERT OR IGNORE INTO people (name, key) VALUES (?, ?)", (name, name_key(name))
            )
            person, added = _enrolled_id(db, name), []
            for index, view in enumerate(views):
                photo, new = _put(db, person, view, packed[index], counter_example=False)
                for tag, cached in (vectors or {}).items():
                    _put_vectors(db, tag, {photo: cached[index]})
                if new:
                    added.append(photo)
            return added

    def add_counter_example(
        self, name: str, view: FaceView, vectors: Mapping[str, bytes] | None = None
    ) -> int:
        """Record that a view is not this person. If it was one of their photos, it no longer is."""
        packed = pack_view(view)
        with self._changing() as db:
            photo, _ = _put(db, _enrolled_id(db, name), view, packed, counter_example=True)
            for tag, vector in (vectors or {}).items():
                _put_vectors(db, tag, {photo: vector})
            return photo

    def people(self) -> list[Person]:
        """Everyone, in order of name."""
        return self._people("")

    def person(self, name: str) -> Person | None:
        return next(iter(self._people("WHERE key = ?", name_key(name))), None)

    def enrolled(self, name: str) -> Person:
        """Like `person`, where it is the user's mistake if there is none."""
        person = self.person(name)
        if person is None:
            raise _nobody(name)
        return person

    def photo_ids(self, name: str, *, counter_examples: bool = False) -> list[int]:
        """A person's photos, or else their counter-examples, oldest first."""
        with self.database.reading() as db:
            rows = db.execute(
                "SELECT id FROM photos WHERE person_id = ? AND counter_example = ? ORDER BY id",
                (_enrolled_id(db, name), counter_examples),
            )
            return [photo for (photo,) in rows]

    def view(self, photo_id: int) -> FaceView:
        with self.database.reading() as db:
            query = "SELECT view FROM photo_views WHERE photo_id = ?"
            row = db.execute(query, (photo_id,)).fetchone()
        if row is None:
            raise NotEnrolledError(f"there is no photo {photo_id}")
        return unpack_view(row[0])

    def remove_photo(self, photo_id: int) -> None:
        """Remove a photo or a counter-example. The person stays, even without photos."""
        with self._changing() as db:
            if not db.execute("DELETE FROM photos WHERE id = ?", (photo_id,)).rowcount:
                raise NotEnrolledError(f"there is no photo {photo_id}")

    def rename(self, old: str, new: str, merge: bool = False) -> None:
        """Give a person another name. If someone has it, `merge` makes the two one person."""
        new = clean_name(new)
        with self._changing() as db:
            person = _enrolled_id(db, old)
            query = "SELECT id, name FROM people WHERE key = ? AND id != ?"
            other = db.execute(query, (name_key(new), person)).fetchone()
            if other is None:
                query = "UPDATE people SET name = ?, key = ? WHERE id = ?"
                db.execute(query, (new, name_key(new), person))
            elif merge:
                _merge(db, person, other[0])
            else:
                raise NameTakenError(f"'{other[1]}' is already enrolled")

    def forget(self, name: str) -> None:
        """Erase a person from the files: photos, vectors, corrections, sightings and events."""
        with self._changing() as db:
            db.execute("DELETE FROM people WHERE id = ?", (_enrolled_id(db, name),))
        try:
            self.database.scrub()
        except StoreError as error:
            raise StoreError(
                f"'{clean_name(name)}' is forgotten, but traces may stay in the files until the "
                f"next person is ({error})"
            ) from error

    def revision(self) -> int:
        """A number that rises whenever any process changes people or photos."""
        with self.database.reading() as db:
            return int(db.execute("SELECT number FROM revision").fetchone()[0])

    def entries(self, tag: str, after: int = 0) -> list[Entry]:
        """Every photo and counter-example by rising id, with its vector under `tag` if cached.

        Ids only rise and a photo never changes, so a caller that holds the vectors up to the id
        `after` is spared reading them again: their entries come without.
        """
        with self.database.reading() as db:
            rows = db.execute(
                """
                SELECT photos.id, person_id, name, counter_example, CASE WHEN photos.id > ? THEN
                    (SELECT vector FROM photo_vectors WHERE photo_id = photos.id AND tag = ?) END
                FROM photos JOIN people ON people.id = person_id ORDER BY photos.id
                """,
                (after, tag),
            )
            return [Entry(row[0], row[1], row[2], bool(row[3]), row[4]) for row in rows]

    def store_vectors(self, tag: str, vectors: Mapping[int, bytes]) -> None:
        """Cache vectors by photo id. Those of photos that are gone by now are dropped."""
        if vectors:
            with self.database.writing() as db:
                _put_vectors(db, tag, vectors)

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _people(self, condition: str, *values: str) -> list[Person]:
        with self.database.reading() as db:
            rows = db.execute(_PEOPLE.format(condition), values)
            return [Person(row[0], row[1], int(row[2]), int(row[3])) for row in rows]

    @contextlib.contextmanager
    def _changing(self) -> Iterator[sqlite3.Connection]:
        with self.database.writing() as db:
            before = db.total_changes
            yield db
            if db.total_changes > before:
                db.execute("UPDATE revision SET number = number + 1")


def person_id(db: sqlite3.Connection, name: str | None) -> int | None:
    row = name and db.execute("SELECT id FROM people WHERE key = ?", (name_key(name),)).fetchone()
    return int(row[0]) if row else None


def _enrolled_id(db: sqlite3.Connection, name: str) -> int:
    if (person := person_id(db, name)) is None:
        raise _nobody(name)
    return person


def _nobody(name: str) -> NotEnrolledError:
    return NotEnrolledError(f"nobody named '{clean_name(name)}' is enrolled")


def _put(
    db: sqlite3.Connection, person: int, view: FaceView, packed: bytes, *, counter_example: bool
) -> tuple[int, bool]:
    """The view's id, and whether it is new. The user's latest word on a view stands."""
    digest = hashlib.sha256(view.crop.tobytes()).digest()
    query = "SELECT id, counter_example FROM photos WHERE person_id = ? AND digest = ?"
    if known := db.execute(query, (person, digest)).fetchone():
        if known[1] == counter_example:
            return known[0], False
        db.execute("DELETE FROM photos WHERE id = ?", (known[0],))
    query = "INSERT INTO photos (person_id, counter_example, digest) VALUES (?, ?, ?)"
    photo = db.execute(query, (person, counter_example, digest)).lastrowid
    assert photo is not None
    db.execute("INSERT INTO photo_views VALUES (?, ?)", (photo, packed))
    return photo, True


def _put_vectors(db: sqlite3.Connection, tag: str, vectors: Mapping[int, bytes]) -> None:
    db.executemany(
        "INSERT OR REPLACE INTO photo_vectors SELECT id, ?, ? FROM photos WHERE id = ?",
        [(tag, vector, photo) for photo, vector in vectors.items()],
    )


def _merge(db: sqlite3.Connection, source: int, target: int) -> None:
    # A view that was "not A" but B is a photo of the one person that they now are.
    db.execute(
        """
        DELETE FROM photos WHERE person_id IN (:a, :b) AND counter_example AND digest IN
            (SELECT digest FROM photos WHERE person_id IN (:a, :b) AND NOT counter_example)
        """,
        {"a": source, "b": target},
    )
    for table, column in columns_referring_to(db, "people"):
        query = f'UPDATE OR IGNORE "{table}" SET "{column}" = ? WHERE "{column}" = ?'
        db.execute(query, (target, source))
    db.execute("DELETE FROM people WHERE id = ?", (source,))
