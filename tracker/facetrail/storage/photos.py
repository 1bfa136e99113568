"""The enrolled people's photos and counter-examples, and their cached vectors."""

import contextlib
import hashlib
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from facetrail.core.closing import Closing
from facetrail.core.errors import NotEnrolledError
from facetrail.core.faces import FaceView, GalleryEntry
from facetrail.core.home import data_folder
from facetrail.core.names import clean_name
from facetrail.storage import names
from facetrail.storage.database import AMONG, Database, among
from facetrail.storage.people import add_person, existing_id, person_id
from facetrail.storage.views import pack_view, unpack_view


@dataclass(frozen=True)
class Person:
    id: int
    name: str
    photos: int
    corrections: int = 0


class Origin(NamedTuple):
    """Where a photo came from."""

    label: str | None = None
    """A file's name, or such as "sighting 12"."""
    sighting_id: int | None = None
    recording_id: int | None = None
    anchor: bytes | None = None
    """The box of the recording."""


class GalleryPhoto(NamedTuple):
    id: int
    name: str
    counter_example: bool
    origin: str | None
    """Like `added`, it is None from format 1."""
    added: float | None
    """Seconds since 1970."""
    decision_id: str | None
    """None if the user gave it as a file of this person, and did not point at the face."""
    sighting_id: int | None
    anchor: bytes | None


class PhotoStore(Closing):
    """Any thread may call. Names are matched as `core.names.name_key` has it."""

    def __init__(self, folder: str | Path | None = None) -> None:
        self.folder = data_folder() if folder is None else Path(folder)
        self.database = Database(self.folder)

    def add(
        self,
        name: str,
        views: Sequence[FaceView],
        vectors: Mapping[str, Sequence[bytes]] | None = None,
        origins: Sequence[Origin] = (),
        *,
        decision: str | None = None,
        counter_examples: bool = False,
    ) -> list[int]:
        """Add views to a person, who may be new, and return the ids of those not there before.

        `vectors` gives, for a tag, one vector per view. The user's latest word on a view stands.
        """
        name, packed, added = clean_name(name), [pack_view(view) for view in views], list[int]()
        if not views:
            return added
        with self.changing() as db:
            person = add_person(db, name)
            if not decision:
                db.execute("UPDATE people SET kept = 1 WHERE id = ? AND NOT kept", (person,))
            for index, view in enumerate(views):
                query = "SELECT id, counter_example FROM gallery WHERE person_id = ? AND digest = ?"
                known = dict(db.execute(query, (person, digest := digest_of(view))))
                opposite = [key for key, role in known.items() if role != counter_examples]
                if decision:
                    self.object_to(opposite, decision, against=False)
                elif opposite:
                    db.execute(f"DELETE FROM photos WHERE id {AMONG}", [among(opposite)])
                    names.derive(db, names.concerning(db, [person]))
                if not (photo := next((key for key in known if key not in opposite), None)):
                    label, *place = origins[index] if origins else Origin()
                    label = label and label.encode(errors="replace").decode()
                    values = person, counter_examples, digest, label, time.time(), decision, *place
                    query = "INSERT INTO photos VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
                    added.append(photo := db.execute(query, values).lastrowid or 0)
                    db.execute("INSERT INTO photo_views VALUES (?, ?)", (photo, packed[index]))
                for tag, cached in (vectors or {}).items():
                    self.store_vectors(tag, {photo: cached[index]})
        return added

    def object_to(
        self,
        photos: Iterable[int],
        decision: str,
        *,
        against: bool,
        shown: str | None = None,
    ) -> None:
        """While the decision stands they count `against` their people, or else for nothing."""
        with self.changing() as db:
            rest = decision, against, person_id(db, shown)
            db.executemany(
                "INSERT INTO objections VALUES (?, ?, ?, ?)", [(p, *rest) for p in photos]
            )

    def drop_twins(self, person: int, merge: str) -> None:
        """Of a picture that two merged people both had, one counts: a photo, if either is."""
        query = """
            SELECT twin.id, min(kept.id) FROM gallery AS twin JOIN gallery AS kept
            USING (person_id, digest) WHERE person_id = ?
            AND (kept.counter_example, kept.id) < (twin.counter_example, twin.id) GROUP BY twin.id
        """
        with self.changing() as db:
            twins = dict(db.execute(query, (person,)))
            db.executemany(
                "INSERT OR IGNORE INTO matches SELECT NULL, sighting_id, ?2, score, source, ?3, "
                "counter_example_id FROM matches WHERE photo_id = ?1",
                [(*pair, merge) for pair in twins.items()],
            )
            self.object_to(twins, merge, against=False)

    def people(self) -> list[Person]:
        """Everyone, in order of name."""
        return self._people("")

    def person(self, name: str) -> Person | None:
        with self.database.reading() as db:
            return next(iter(self._people("WHERE id = ?", person_id(db, name))), None)

    def enrolled(self, name: str) -> Person:
        """Like `person`, where it is the user's mistake if there is none."""
        with self.database.reading() as db:
            return self._people("WHERE id = ?", existing_id(db, name))[0]

    def photo_ids(self, name: str, *, counter_examples: bool = False) -> list[int]:
        return [photo.id for photo in self.photos(name, counter_examples=counter_examples)]

    def photos(self, name: str, *, counter_examples: bool = False) -> list[GalleryPhoto]:
        """A person's, or else their counter-examples, oldest first."""
        with self.database.reading() as db:
            values = existing_id(db, name, "people"), counter_examples
            return self._photos("person_id = ? AND counter_example = ?", *values)

    def photo(self, photo_id: int) -> GalleryPhoto:
        for photo in self.photos_among([photo_id]):
            return photo
        raise NotEnrolledError(f"there is no photo {photo_id}")

    def photos_among(self, ids: Iterable[int]) -> list[GalleryPhoto]:
        """Those that still count."""
        return self._photos(f"gallery.id {AMONG}", among(ids))

    def photos_from(self, sightings: Iterable[int], recording: int | None) -> list[GalleryPhoto]:
        """Those that were cut from these sightings, or from anywhere in a recording."""
        return self._photos(f"sighting_id {AMONG} OR recording_id = ?", among(sightings), recording)

    def forgotten(self, photos: Iterable[int]) -> set[int]:
        """Those of these that went with their person."""
        with self.database.reading() as db:
            rows = db.execute(f"SELECT id FROM forgotten_photos WHERE id {AMONG}", [among(photos)])
            return {photo for (photo,) in rows}

    def view(self, photo_id: int) -> FaceView:
        with self.database.reading() as db:
            query = "SELECT view FROM photo_views WHERE photo_id = ?"
            for (packed,) in db.execute(query, (photo_id,)).fetchall():
                return unpack_view(packed)
        raise NotEnrolledError(f"there is no photo {photo_id}")

    def revision(self) -> int:
        """A number that rises whenever any process changes people, photos or decisions."""
        with self.database.reading() as db:
            return int(db.execute("SELECT number FROM revision").fetchone()[0])

    def entries(self) -> list[GalleryEntry]:
        """Every photo and counter-example, by rising id."""
        query = "SELECT gallery.id, person_id, name, counter_example FROM gallery JOIN people"
        with self.database.reading() as db:
            rows = db.execute(f"{query} ON people.id = person_id ORDER BY gallery.id")
            return [GalleryEntry(*row) for row in rows]

    def vectors(self, tag: str, photo_ids: Iterable[int]) -> dict[int, bytes]:
        """Those that are cached."""
        query = f"SELECT photo_id, vector FROM photo_vectors WHERE photo_id {AMONG} AND tag = ?"
        with self.database.reading() as db:
            return dict(db.execute(query, (among(photo_ids), tag)))

    def store_vectors(self, tag: str, vectors: Mapping[int, bytes]) -> None:
        """Cache vectors by photo id. Those of photos that are gone by now are dropped."""
        if vectors:
            with self.database.writing() as db:
                db.executemany(
                    "INSERT OR REPLACE INTO photo_vectors SELECT id, ?, ? FROM photos WHERE id = ?",
                    [(tag, vector, photo) for photo, vector in vectors.items()],
                )

    @contextlib.contextmanager
    def changing(
        self, transaction: contextlib.AbstractContextManager[sqlite3.Connection] | None = None
    ) -> Iterator[sqlite3.Connection]:
        """A transaction that running programs are told of."""
        with transaction or self.database.writing() as db:
            before = db.total_changes
            yield db
            if db.total_changes > before:
                self.note_change()

    def note_change(self) -> None:
        with self.database.writing() as db:
            db.execute("UPDATE revision SET number = number + 1")

    def close(self) -> None:
        self.database.close()

    def __reduce__(self) -> tuple[object, ...]:
        """A worker opens the same store, and so follows its changes."""
        return PhotoStore, (self.database.path.parent,)

    def _people(self, condition: str, *values: int | None) -> list[Person]:
        count = "SELECT count(*) FROM gallery WHERE person_id = enrolled.id AND counter_example ="
        query = f"SELECT id, name, ({count} 0), ({count} 1) FROM enrolled {condition}"
        with self.database.reading() as db:
            return [Person(*row) for row in db.execute(f"{query} ORDER BY folded, key", values)]

    def _photos(self, condition: str, *values: object) -> list[GalleryPhoto]:
        query = f"""
            SELECT gallery.id, name, counter_example, origin, added, decision_id, sighting_id,
                anchor
            FROM gallery JOIN people ON people.id = person_id WHERE {condition} ORDER BY gallery.id
        """
        with self.database.reading() as db:
            return [GalleryPhoto(r[0], r[1], bool(r[2]), *r[3:]) for r in db.execute(query, values)]


def digest_of(view: FaceView) -> bytes:
    return hashlib.sha256(view.crop.tobytes()).digest()
