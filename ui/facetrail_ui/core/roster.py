"""The enrolled people, and every change that the window can make to them."""

import time
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from facetrail.core.decisions import Verb
from facetrail.core.errors import InputError
from facetrail.core.faces import FaceView
from facetrail.core.names import clean_name, name_key, spelling
from facetrail.core.wording import counted
from facetrail.library.enroller import Enroller
from facetrail.library.enrolment.report import Report
from facetrail.library.gallery import Gallery
from facetrail.media.drawing import Colour, palette_of
from facetrail.storage.decisions import LogEntry, kind_of
from facetrail.storage.photos import Person
from facetrail_models.arrays import Image
from facetrail_ui.core.pixels import Thumbnails
from facetrail_ui.core.signals import Notice, Signal
from facetrail_ui.core.wording import sentence
from facetrail_ui.core.workers import Worker

Views = Callable[[], Sequence[FaceView]]
"""Called on the worker's thread, as they may have to be unpacked."""


@dataclass(frozen=True)
class StoredPhoto:
    id: int
    correction: bool
    """It shows someone who is not this person."""


class Roster:
    """Follows the store, so changes made by other programs show as well."""

    def __init__(self, worker: Worker, reader: Worker, notices: Signal[Notice]) -> None:
        """`reader` reads thumbnails, which should not wait for a change to be stored."""
        self.people: list[Person] = []
        self.revision: int | None = None
        """The store's, when these were read."""
        self.recent: LogEntry | None = None
        """The latest decision that has been made since the window opened."""
        self.changed = Signal[()]()
        self.thumbnails = Thumbnails(reader)
        self.gallery: Gallery | None = None
        self.enroller: Enroller | None = None
        """None until the models are loaded."""
        self._worker, self._notices = worker, notices
        self._revision: int | None = None
        self._opened = time.time()
        self._by_key: dict[str, list[Person]] = {}
        self._palette = palette_of([])
        worker.polls.append(self._poll)

    def find(self, typed: str) -> Person | None:
        """Of two people with one key, which an old store may hold, the one spelled like this."""
        alike = [] if name_problem(typed) else self._by_key.get(name_key(typed), [])
        return max(alike, key=lambda one: spelling(one.name) == spelling(typed), default=None)

    def colour_of(self, name: str | None) -> Colour:
        """A palette that follows the gallery. Any thread may call."""
        return self._palette(name)

    def search(self, typed: str) -> list[Person]:
        """Those with every typed word in their name, whatever its case and accents."""
        words = _folded(typed).split()
        return [p for p in self.people if all(word in _folded(p.name) for word in words)]

    def suggest(self, typed: str) -> list[Person]:
        """Those with a word that begins as each typed one does. First names count most."""
        words = _folded(typed).split()
        own = {person: _folded(person.name).split() for person in self.search(typed)}
        found = [p for p in own if all(any(e.startswith(w) for e in own[p]) for w in words)]
        return sorted(found, key=lambda p: not own[p][0].startswith(words[0])) if words else []

    def portrait(self, person: Person) -> Image | None:
        def read() -> FaceView | None:
            photos = self._store.photo_ids(person.name)
            return self._store.view(photos[0]) if photos else None

        return self.thumbnails.get((person.id, person.photos), read)

    def photo(self, photo: StoredPhoto) -> Image | None:
        return self.thumbnails.get(photo.id, lambda: self._store.view(photo.id))

    def sighting(self, id: int) -> Image | None:
        return self.thumbnails.get(("sighting", id), lambda: self._store.sightings.view(id))

    def list_photos(self, person: Person, done: Callable[[list[StoredPhoto]], object]) -> None:
        def read() -> list[StoredPhoto]:
            return [
                StoredPhoto(photo, correction)
                for correction in (False, True)
                for photo in self._store.photo_ids(person.name, counter_examples=correction)
            ]

        self._worker.run(read, done, lambda _: done([]))

    def teach(
        self,
        name: str,
        views: Views,
        instead_of: str | None = None,
        then: Callable[[Report], object] = lambda _: None,
    ) -> None:
        """Enrol views of a face that had the name `instead_of`."""

        def enrol() -> Report:
            if not instead_of or name_key(instead_of) == name_key(name):
                return self.ready.enrol_views(name, views())
            return self.ready.correct_to(instead_of, name, views())

        def done(report: Report) -> None:
            notice = summarise([report])
            if instead_of and instead_of != report.name:
                text = f"This face is now {report.name}, and not {instead_of}."
                notice = Notice(text, details=tuple(note.text for note in report.notes))
            self._notices.emit(notice)
            if report.enrolled:
                then(report)

        self._worker.run(enrol, done)

    def correct(self, name: str, views: Views, then: Callable[[Report], object]) -> None:
        def done(report: Report) -> None:
            hints = (sentence(note.text) for note in report.notes)
            self._notices.emit(Notice(" ".join([f"Noted: this face is not {name}.", *hints])))
            then(report)

        self._worker.run(lambda: self.ready.correct(name, views()), done)

    def note(self, verb: Verb, name: str) -> str:
        """On the worker's thread: log a word on a face that is not stored, and give its id."""
        with self._store.changing():
            return self._store.decisions.append(kind_of(verb), self._store.enrolled(name).name)

    def latest(self) -> LogEntry | None:
        """On the worker's thread: what `recent` is about to be."""
        return next(iter(self._store.decisions.latest(1, self._opened)), None)

    def undo_recent(self) -> str | None:
        """On the worker's thread: take back `recent`, if there is one, and say so."""
        latest = self.latest()
        return f"Undid {self.ready.undo(latest.id)}." if latest else None

    def rename(self, person: Person, typed: str, *, merge: bool = False) -> None:
        name = other.name if merge and (other := self.find(typed)) else clean_name(typed)

        def change() -> str:
            timelines = self.enroller.timelines if self.enroller else None
            self._store.rename(person.name, name, merge, timelines)
            return ("Merged {} into {}." if merge else "Renamed {} to {}.").format(
                person.name, name
            )

        self._worker.change(change)

    def remove_photos(self, photos: Sequence[StoredPhoto]) -> None:
        def remove() -> str:
            self.ready.remove_photos([photo.id for photo in photos])
            return f"Removed {counted(len(photos), 'photo')}."

        self._worker.change(remove)

    def forget(self, people: Sequence[Person]) -> None:
        def erase() -> str:
            for person in people:
                self._store.forget(person.name, self.enroller.models if self.enroller else None)
            return f"Forgot {who(people)}."

        self._worker.change(erase)

    @property
    def ready(self) -> Enroller:
        """Any thread may call."""
        if self.enroller is None:
            raise InputError("the models are not loaded yet")
        return self.enroller

    @property
    def _store(self) -> Gallery:
        assert self.gallery, "there is no person to act on until the store is open"
        return self.gallery

    def _poll(self) -> None:
        if self.gallery and (revision := self.gallery.revision()) != self._revision:
            people = self.gallery.people()
            by_key: dict[str, list[Person]] = {}
            for person in people:
                by_key.setdefault(name_key(person.name), []).append(person)
            self._revision, recent = revision, self.latest()
            self._worker.post(lambda: self._take(people, by_key, revision, recent))

    def _take(
        self,
        people: list[Person],
        by_key: dict[str, list[Person]],
        revision: int,
        recent: LogEntry | None,
    ) -> None:
        if {person.id for person in self.people} - {person.id for person in people}:
            self.thumbnails.clear()
        self.people, self._by_key, self.revision, self.recent = people, by_key, revision, recent
        self._palette = palette_of(people)
        self.changed.emit()


def name_problem(typed: str) -> str | None:
    """Why this cannot be a name, if so."""
    try:
        clean_name(typed)
    except InputError as error:
        return sentence(str(error))
    return None


def who(people: Sequence[Person]) -> str:
    return people[0].name if len(people) == 1 else counted(len(people), "person", "people")


def summarise(reports: Sequence[Report], left_out: Sequence[str] = ()) -> Notice:
    """One line on what was enrolled, with a detail for each source that has a note."""
    details = (*left_out, *(note.text for report in reports for note in report.notes))
    names = list(dict.fromkeys(report.name for report in reports if report.enrolled))
    added = sum(len(report.added) for report in reports)
    whom = names[0] if len(names) == 1 else counted(len(names), "person", "people")
    if not names:
        text = "Nothing was added"
    elif added:
        text = f"Added {counted(added, 'photo')} of {whom}"
    else:
        text = f"Nothing new: these views of {whom} are already known"
    if earlier := sum(report.named_sightings for report in reports):
        text += f", and named {counted(earlier, 'stored sighting')}"
    if len(details) == 1:
        return Notice(f"{text}. {sentence(details[0])}", problem=not names)
    return Notice(f"{text}.", problem=not names, details=details)


def _folded(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
