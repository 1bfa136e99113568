"""Stores the user's decisions, with the photos and counter-examples that each one makes."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from facetrail.core.decisions import Verb
from facetrail.core.faces import FaceView
from facetrail.core.names import name_key
from facetrail.library.corrections import blame
from facetrail.library.enrolment.report import Note, Reason, Report
from facetrail.library.enrolment.selection import Selection, Selector
from facetrail.library.gallery import Gallery
from facetrail.library.naming import Change, Rematcher
from facetrail.library.packing import is_under
from facetrail.storage import erasing, names, people
from facetrail.storage.decisions import Target, prune
from facetrail.storage.photos import GalleryPhoto, Origin

Views = Mapping[FaceView, Origin]

_DENYING = Verb.NOT_THIS_PERSON, Verb.UNKNOWN


class Writer:
    """Its calls are one transaction. Get it from `writing`."""

    def __init__(self, gallery: Gallery, selector: Selector) -> None:
        self.change, self.has_decided = Change(), False
        self._gallery, self._log, self._selector = gallery, gallery.decisions, selector

    def add_photos(self, selection: Selection, views: Views, key: str | None = None) -> Report:
        """`views` say where those of the selection were cut from, if not from its sources."""
        report, fresh = selection
        added = self._gallery.add(
            report.name,
            [each.view for each in fresh],
            {self._selector.identifier.tag: [each.embedding.to_bytes() for each in fresh]},
            [views.get(each.view, Origin(label)) for each, label in fresh.items()],
            decision=key,
        )
        report = replace(report, added=tuple(added), known=report.known - len(added), lesson=key)
        if report.enrolled:
            self.change.gained[report.name] = key
        return report

    def withdraw_contradicted(self, key: str, target: Target, *, against: bool) -> None:
        """Photos that were cut from a face, and say otherwise of it than the user now does."""
        verb, name = target.verb, target.name
        for photo in self._cut_from(target):
            theirs = name is not None and name_key(photo.name) == name_key(name)
            if photo.counter_example:
                if verb is Verb.NAME and theirs:
                    self._gallery.object_to([photo.id], key, against=False)
            elif verb is Verb.NAME and not theirs:
                self._withdraw(key, photo.name, [photo.id], target, against, name)
            elif verb in (Verb.UNKNOWN, Verb.SPLIT, Verb.NOT_A_FACE) or (
                verb in _DENYING and theirs
            ):
                self._withdraw(key, photo.name, [photo.id], target, verb in _DENYING)

    def rule_out(self, key: str, wrong: str, views: Views, target: Target) -> Report:
        """Count a face against a person. The report has the photos that may name it even so."""
        right = target.name if target.verb is Verb.NAME else None
        if not self._gallery.person(wrong) or (right and name_key(wrong) == name_key(right)):
            return Report(wrong, lesson=key)
        identifier, samples = self._selector.identifier, self._selector.varied(views)
        faces = [each.embedding for each in samples]
        misplaced, matching = blame(self._gallery, wrong, faces, identifier, right is not None)
        self._withdraw(key, wrong, misplaced, target, True, right)
        added = self._gallery.add(
            wrong,
            [each.view for each in samples],
            {identifier.tag: [face.to_bytes() for face in faces]},
            [views[each.view] for each in samples],
            decision=key,
            counter_examples=True,
        )
        self._gallery.object_to(added, key, against=True, shown=right)
        self.change.contested.add(wrong)
        obstacles = tuple(matching[:1])
        return Report(
            wrong, notes=tuple(map(_in_the_way, obstacles)), lesson=key, obstacles=obstacles
        )

    def settle(self, key: str) -> None:
        self.change.lost += self._log.settle(key)
        self.has_decided = True

    def set_undone(self, key: str, undone: bool) -> None:
        """Undo or redo. What the decision has named by its photos goes and comes with them."""
        photos = self._gallery.photos_among(self._log.photos(key))
        self._doubt([each for each in photos if not each.counter_example], unless=key)
        self._log.set_undone(key, undone)
        self.settle(key)
        with self._gallery.database.reading() as db:
            corrected = {people.name_of(db, each) or "" for each in self._log.corrected(key)}
        if undone:
            self.change.gained |= dict.fromkeys(corrected)
        else:
            self.change.contested |= corrected
            self.change.gained |= {e.name: key for e in self._log.standing([key]) if e.name}

    def remove_photos(self, ids: Sequence[int]) -> None:
        photos = [*map(self._gallery.photo, ids)]
        self._doubt([each for each in photos if not each.counter_example])
        self.change.gained |= dict.fromkeys(each.name for each in photos if each.counter_example)
        with self._gallery.database.writing() as db:
            self.change.lost += erasing.erase_photos(db, ids, keep_people=True)

    def _cut_from(self, target: Target) -> list[GalleryPhoto]:
        near = self._gallery.photos_from(target.sightings, target.recording_id)
        return [
            p for p in near if p.sighting_id in target.sightings or is_under(p.anchor, target.boxes)
        ]

    def _withdraw(
        self,
        key: str,
        name: str,
        photos: list[int],
        target: Target,
        against: bool,
        shown: str | None = None,
    ) -> None:
        """Names that were given by hand with them fall too, except in the video being edited."""
        self._doubt(self._gallery.photos_among(photos))
        self._gallery.object_to(photos, key, against=against, shown=shown)
        fallen = {*self._log.without_ground(photos, target.recording_id)} - {*target.sightings}
        targets = self._log.on_sightings(Verb.NOT_THIS_PERSON, name, sorted(fallen))
        self._log.append(None, None, targets, key)

    def _doubt(self, photos: Sequence[GalleryPhoto], unless: str = "") -> None:
        with self._gallery.database.reading() as db:
            for photo in photos:
                self.change.doubted[photo.name] += names.resting_on(db, [photo.id], unless)


@contextlib.contextmanager
def writing(
    gallery: Gallery, selector: Selector, rematcher: Rematcher, *, erasing: bool = False
) -> Iterator[Writer]:
    """Following a change up may take minutes, so that is left until other writers can go on."""
    writer = Writer(gallery, selector)
    with gallery.changing(gallery.database.writing(erasing=erasing)) as db:
        yield writer
        if writer.has_decided:
            prune(db)
    rematcher.follow_up(writer.change)


def _in_the_way(photo: GalleryPhoto) -> Note:
    label = f"photo {photo.id} of {photo.name}" + (
        f", from {photo.origin}," if photo.origin else ""
    )
    text = f"{label} is very like this face, so the name may come back. Remove it if it is wrong"
    return Note(label, Reason.IN_THE_WAY, text)
