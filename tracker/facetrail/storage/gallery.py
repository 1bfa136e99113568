"""The enrolled people: their photos, the user's corrections, and cached vectors."""

import contextlib
import hashlib
import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from facetrail.core.errors import InputError, StoreError
from facetrail.core.faces import FaceView
from facetrail.core.home import data_folder
from facetrail.core.names import clean_name, name_key, spelling
from facetrail.storage import snapshots
from facetrail.storage.database import ERASED_AT_ONCE, Database
from facetrail.storage.formats import columns_referring_to
from facetrail.storage.timelines import erase_sightings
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


class GalleryPhoto(NamedTuple):
    id: int
    name: str
    counter_example: bool
    origin: str | None
    """A file's name, or such as "sighting 12". Like `added`, it is None from format 1."""
    added: float | None
    """Seconds since 1970."""
    sighting_id: int | None
    taught: bool
    """The user pointed at the face, and did not give it as a file of this person."""


class Entry(NamedTuple):
    """One stored view, as the recogniser needs it."""

    photo_id: int
    person_id: int
    name: str
    counter_example: bool
    vector: bytes | None


_PEOPLE = """
    SELECT people.id, name, total(NOT counter_example), total(counter_example)
    FROM people LEFT JOIN photos ON person_id = people.id {} GROUP BY key ORDER BY folded, key
"""
_THEIR_SIGHTINGS = """
    SELECT id FROM sightings WHERE person_id = :person
    UNION ALL SELECT id FROM sighting_former_names AS former JOIN sightings ON id = sighting_id
    WHERE former.person_id = :person AND NOT corrected
"""


class Gallery:
    """The people in a data folder: by default `FACETRAIL_HOME`, or the platform's.

    Any thread may call. Close it, or use it in a `with` block. Names are matched whatever their
    letter case, Unicode form, spaces, and kind of apostrophe or hyphen.
    """

    def __init__(self, folder: str | Path | None = None) -> None:
        self.folder = data_folder() if folder is None else Path(folder)
        self.database = Database(self.folder)

    def add(
        self,
        name: str,
        views: Sequence[FaceView],
        vectors: Mapping[str, Sequence[bytes]] | None = None,
        origins: Sequence[str] = (),
    ) -> list[int]:
        """Add views to a person, who may be new, and return the ids of those not there before.

        `vectors` gives, for a tag, one vector per view. `origins` says where each came from.
        """
        name = clean_name(name)
        if not views:
            return []
        packed = [pack_view(view) for view in views]
        with self.changing() as db:
            person, added = add_person(db, name), []
            for index, view in enumerate(views):
                photo, new = _put(db, person, view, packed[index], counter_example=False)
                for tag, cached in (vectors or {}).items():
                    _put_vectors(db, tag, {photo: cached[index]})
                if new:
                    added.append(photo)
                    origin = origins[index].encode(errors="replace").decode() if origins else None
                    db.execute("UPDATE photos SET origin = ? WHERE id = ?", (origin, photo))
            return added

    def add_counter_example(
        self, name: str, view: FaceView, vectors: Mapping[str, bytes] | None = None
    ) -> int:
        """Record that a view is not this person. If it was one of their photos, it no longer is."""
        packed = pack_view(view)
        with self.changing() as db:
            photo, _ = _put(db, _enrolled_id(db, name), view, packed, counter_example=True)
            for tag, vector in (vectors or {}).items():
                _put_vectors(db, tag, {photo: vector})
            return photo

    def unattributed(self) -> list[int]:
        """The counter-examples of which it is not known whom they show."""
        with self.database.reading() as db:
            query = "SELECT id FROM photos WHERE counter_example AND shown_person_id IS NULL"
            return [photo for (photo,) in db.execute(query)]

    def attribute(self, counter_examples: Iterable[int], name: str) -> None:
        """Record whom they really show, so that they are erased with that person."""
        with self.database.writing() as db:
            person = person_id(db, name)
            db.executemany(
                "UPDATE photos SET shown_person_id = ?1 "
                "WHERE id = ?2 AND counter_example AND person_id != ?1",
                [(person, photo) for photo in counter_examples],
            )

    def people(self) -> list[Person]:
        """Everyone, in order of name."""
        return self._people("")

    def person(self, name: str) -> Person | None:
        with self.database.reading() as db:
            person = person_id(db, name)
        return next(iter(self._people("WHERE people.id = ?", person)), None)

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

    def photos(self, name: str) -> list[GalleryPhoto]:
        """A person's, oldest first, with where each came from."""
        return self._photos("person_id = ? AND NOT counter_example", self.enrolled(name).id)

    def photo(self, photo_id: int) -> GalleryPhoto:
        for photo in self._photos("photos.id = ?", photo_id):
            return photo
        raise NotEnrolledError(f"there is no photo {photo_id}")

    def vectors(self, tag: str, photo_ids: Iterable[int]) -> dict[int, bytes]:
        """Those that are cached."""
        with self.database.reading() as db:
            query = "SELECT photo_id, vector FROM json_each(?) CROSS JOIN photo_vectors"
            values = json.dumps([*photo_ids]), tag
            return dict(db.execute(f"{query} ON photo_id = value AND tag = ?", values))

    def view(self, photo_id: int) -> FaceView:
        with self.database.reading() as db:
            query = "SELECT view FROM photo_views WHERE photo_id = ?"
            for (packed,) in db.execute(query, (photo_id,)).fetchall():
                return unpack_view(packed)
        raise NotEnrolledError(f"there is no photo {photo_id}")

    def remove_photo(self, photo_id: int) -> None:
        """Remove a photo or a counter-example. The person stays, even without photos."""
        with self.changing(self.database.writing(erasing=True)) as db:
            if not db.execute("DELETE FROM photos WHERE id = ?", (photo_id,)).rowcount:
                raise NotEnrolledError(f"there is no photo {photo_id}")

    def rename(self, old: str, new: str, merge: bool = False) -> None:
        """Give a person another name. If someone has it, `merge` makes the two one person."""
        new = clean_name(new)
        with self.changing() as db:
            person, other = _enrolled_id(db, old), person_id(db, new)
            if other is None or other == person:
                query = "UPDATE people SET name = ?, key = ?, folded = ? WHERE id = ?"
                db.execute(query, (new, spelling(new), name_key(new), person))
            elif merge:
                _merge(db, person, other)
            else:
                raise NameTakenError(f"'{self.enrolled(new).name}' is already enrolled")

    def forget(self, name: str) -> None:
        """Erase a person from the files: photos, vectors, corrections, sightings and events.

        Their name goes last, so if it is interrupted it can be run again.
        """
        with self.database.reading() as db:
            person = _enrolled_id(db, name)
            of_others = _corrections_showing(db, person)
        for transaction in self.database.erasing():
            with self.changing(transaction) as db:
                if _erase_some(db, person, of_others):
                    break
        try:
            self.database.scrub()
        except OSError as error:
            raise StoreError(
                f"'{clean_name(name)}' is forgotten, but traces may stay in the files until "
                f"facetrail next opens them ({error})"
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

    def _people(self, condition: str, *values: int | None) -> list[Person]:
        with self.database.reading() as db:
            rows = db.execute(_PEOPLE.format(condition), values)
            return [Person(row[0], row[1], int(row[2]), int(row[3])) for row in rows]

    def _photos(self, condition: str, value: int) -> list[GalleryPhoto]:
        with self.database.reading() as db:
            rows = db.execute(
                "SELECT photos.id, name, counter_example, origin, added, sighting_id, "
                "lesson_id NOT NULL OR anchor NOT NULL FROM photos "
                f"JOIN people ON people.id = person_id WHERE {condition} ORDER BY photos.id",
                (value,),
            )
            return [GalleryPhoto(*row) for row in rows]

    @contextlib.contextmanager
    def changing(
        self, transaction: contextlib.AbstractContextManager[sqlite3.Connection] | None = None
    ) -> Iterator[sqlite3.Connection]:
        """A transaction that running recognisers are told of."""
        with transaction or self.database.writing() as db:
            before = db.total_changes
            yield db
            if db.total_changes > before:
                db.execute("UPDATE revision SET number = number + 1")


def person_id(db: sqlite3.Connection, name: str | None) -> int | None:
    if name is None:
        return None
    query = "SELECT id, name, key FROM people WHERE folded = ?"
    alike = db.execute(query, (name_key(name),)).fetchall()
    meant = [row for row in alike if row[2] == spelling(name)] or alike
    if len(meant) > 1:
        names = " or ".join(row[1] for row in meant)
        raise InputError(f"{clean_name(name)} could be {names}; spell it as one of them")
    return int(meant[0][0]) if meant else None


def add_person(db: sqlite3.Connection, name: str) -> int:
    """Unless there is one of this name. Gives the id."""
    if person_id(db, name) is None:
        query = "INSERT INTO people (name, key, folded) VALUES (?, ?, ?)"
        person = db.execute(query, (name, spelling(name), name_key(name))).lastrowid
        query = "UPDATE edits SET name = NULL, person_id = ? WHERE id = ?"
        db.executemany(query, [(person, edit) for edit in _edits_naming(db, name_key(name))])
        db.execute("UPDATE revision SET number = number + 1")
    return _enrolled_id(db, name)


def drop_if_unused(db: sqlite3.Connection, name: str) -> None:
    """A name that was given and then taken back, perhaps misspelt, leaves no empty person."""
    values = {"person": person_id(db, name), "name": name}
    uses = "photos", "sightings", "open_visits", "outbox"
    query = " UNION ALL ".join(f"SELECT 1 FROM {rows} WHERE person_id = :person" for rows in uses)
    if values["person"] and not db.execute(f"{query} LIMIT 1", values).fetchone():
        db.execute(
            "UPDATE edits SET name = :name, person_id = NULL WHERE person_id = :person", values
        )
        db.execute("DELETE FROM people WHERE id = :person", values)
        db.execute("UPDATE revision SET number = number + 1")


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
    digest = _digest(view)
    query = "SELECT id, counter_example FROM photos WHERE person_id = ? AND digest = ?"
    if known := db.execute(query, (person, digest)).fetchone():
        if known[1] == counter_example:
            return known[0], False
        db.execute("DELETE FROM photos WHERE id = ?", (known[0],))
    query = "INSERT INTO photos (person_id, counter_example, digest, added) VALUES (?, ?, ?, ?)"
    photo = db.execute(query, (person, counter_example, digest, time.time())).lastrowid
    assert photo is not None
    db.execute("INSERT INTO photo_views VALUES (?, ?)", (photo, packed))
    return photo, True


def _edits_naming(db: sqlite3.Connection, key: str) -> list[str]:
    """Those that hold the name as text, because nobody had it."""
    rows = db.execute("SELECT id, name FROM edits WHERE name NOT NULL").fetchall()
    return [edit for edit, name in rows if name_key(name) == key]


def _digest(view: FaceView) -> bytes:
    return hashlib.sha256(view.crop.tobytes()).digest()


def _corrections_showing(db: sqlite3.Connection, person: int) -> list[int]:
    """Counter-examples that are the very picture of a photo of theirs, or of a named sighting."""
    query = "SELECT digest FROM photos WHERE person_id = ? AND NOT counter_example"
    theirs = {digest for (digest,) in db.execute(query, (person,))}
    query = "SELECT view FROM sightings JOIN sighting_views ON sighting_id = id "
    for (packed,) in db.execute(f"{query} WHERE person_id = ? AND corrected", (person,)):
        with contextlib.suppress(StoreError):
            theirs.add(_digest(unpack_view(packed)))
    rows = db.execute("SELECT id, digest FROM photos WHERE counter_example")
    return [photo for photo, digest in rows if digest in theirs]


def _erase_some(db: sqlite3.Connection, person: int, of_others: list[int]) -> bool:
    """One batch of what is the person's, and with the last the person. Says if that was it."""
    values, room = {"person": person, "of_others": json.dumps(of_others)}, ERASED_AT_ONCE
    for table, condition in (
        ("photos", "id IN (SELECT value FROM json_each(:of_others)) OR shown_person_id = :person"),
        ("outbox", "person_id = :person OR previous_person_id = :person"),
        ("sightings", f"id IN ({_THEIR_SIGHTINGS})"),
        ("photos", "person_id = :person"),
    ):
        ids = db.execute(
            f"SELECT id FROM {table} WHERE {condition} LIMIT {room}", values
        ).fetchall()
        if table == "sightings":
            if snapshots.erase_some(db, [key for (key,) in ids]):
                return False
            erase_sightings(db, [key for (key,) in ids])
        else:
            db.executemany(f"DELETE FROM {table} WHERE id = ?", ids)
        if not (room := room - len(ids)):
            return False
    # That a face is not theirs still parts it from those that are.
    db.execute(
        "UPDATE edits SET person_id = NULL WHERE person_id = ? AND kind != 'name'", (person,)
    )
    query = "DELETE FROM people WHERE id = ? RETURNING folded"
    for (key,) in db.execute(query, (person,)).fetchall():
        db.executemany("DELETE FROM edits WHERE id = ?", zip(_edits_naming(db, key)))
    return True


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
    db.execute("DELETE FROM photos WHERE person_id = ?1 AND shown_person_id = ?1", (target,))
