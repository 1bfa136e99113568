"""Enrols people and takes the user's corrections, and brings the history into line with both."""

import contextlib
import functools
import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace

import numpy as np

from facetrail.core.errors import InputError, StoreError
from facetrail.core.faces import FaceView
from facetrail.core.geometry import Box
from facetrail.core.names import clean_name
from facetrail.core.picture import Picture
from facetrail.library.enrolment import GalleryEnroller, Note, Report
from facetrail.library.enrolment.candidates import Source
from facetrail.library.model_rank import grade
from facetrail.library.naming import StoredNames
from facetrail.recognition.fusion import Embedding
from facetrail.storage.gallery import NotEnrolledError
from facetrail.storage.lessons import Lesson, LessonKind, Lessons, NoLessonError
from facetrail.storage.recordings import Recording
from facetrail.storage.sightings import NoSightingError, Sightings
from facetrail.storage.views import unpack_view
from facetrail.timelines.subjects import Subject

ENROLLED_VIEWS = 5  # a face's best; the user vouches for the face, not for each poor view
SAME_PICTURE = 0.95  # cosine; a picture that was cut out or saved again is above it
# False-match rates at which two pictures may, do, and do beyond doubt show one face.
MAY_SHOW, SHOWS, SURELY_SHOWS = 0.01, 0.001, 0.00001

_in_one_change = ContextVar("in_one_change", default=False)


class Enroller(GalleryEnroller):
    """Each enrolment also gives the person those unknown sightings that match them.

    A face that the user points at and names or corrects is a lesson. It is stored whole or not at
    all, and `undo` takes it back with the names that it has spread.
    """

    @property
    def grade(self) -> int:
        return grade(self._models)

    def enrol_face(
        self, name: str, picture: Picture, box: Box, label: str = "the picture"
    ) -> Report:
        view = FaceView.of(picture, self.picked_face(picture, box, label))
        return self.enrol_views(name, [view], label)

    def enrol_views(
        self, name: str, views: Sequence[FaceView], label: str = "the picture"
    ) -> Report:
        with self._one_change():
            report = self._teach(name, dict.fromkeys(views), label)
        return self._followed_up(report)

    def enrol_subject(self, subject: Subject, recording: Recording) -> None:
        """From a timeline's face that has a name. The photos remember their boxes."""
        portraits = [each for each in subject.portraits[:ENROLLED_VIEWS] if each.quality]
        times = {unpack_view(each.packed): each.time for each in portraits}
        with self._one_change():
            report = super().enrol_views(subject.name or "", [*times], recording.path.name)
            for photo, view in self._added(report, times):
                anchor = subject.boxes[subject.boxes["time"] == times[view]].tobytes()
                self._lessons.anchor_photo(photo, recording.id, anchor)
        self._followed_up(report)

    def correct(self, name: str, views: FaceView | Sequence[FaceView]) -> list[int]:
        """It also withdraws the person's photos that show this face, and the names they spread."""
        with self._one_change():
            lesson = self._lessons.begin(LessonKind.CORRECTION, self.gallery.enrolled(name).name)
            ids = self._rule_out(lesson, name, [views] if isinstance(views, FaceView) else views)
        self._followed_up(Report(name, lesson=lesson))
        return ids

    def correct_to(
        self, wrong: str, name: str, views: Sequence[FaceView], label: str = "the picture"
    ) -> Report:
        """The face is not `wrong`'s but `name`'s. Refused if no view is good enough to enrol."""
        with self._one_change():
            report = self._teach(name, dict.fromkeys(views), label)
            if not report.enrolled or not report.lesson:
                raise InputError(f"{report.notes[0].text}, so nothing was changed")
            self._rule_out(report.lesson, wrong, views, name)
        return self._followed_up(report)

    def name_sighting(
        self, sighting_id: int, name: str | None, *, keep_unknown: bool = True
    ) -> Report:
        """Its view joins the right person, and counts against the wrong one.

        Unless `keep_unknown`, sightings that are left without a name are erased.
        """
        with self._one_change():
            wrong, views = self._sightings.get(sighting_id).name, self._views([sighting_id])
            if name is not None:
                report = self._teach_or_refuse(name, views, f"sighting {sighting_id}")
            else:
                begun = wrong and self._lessons.begin(LessonKind.CORRECTION, wrong)
                report = Report(wrong or "", lesson=begun)
            if lesson := report.lesson:
                if wrong:
                    self._rule_out(lesson, wrong, [*views], name, sighting_id)
                self._lessons.decide(lesson, sighting_id, name, refused=wrong)
            else:
                self._sightings.correct(sighting_id, None)
            if name is None and not keep_unknown:
                self._sightings.remove(sighting_id)
        return self._followed_up(report, keep_unknown)

    def name_sightings(
        self, name: str, ids: Sequence[int], without: Collection[int], label: str
    ) -> Report:
        """Name them, and enrol the first few. Those `without` only stay unknown.

        They do not count against the person: one may be a true picture that the user was unsure of.
        """
        with self._one_change():
            report = self._teach_or_refuse(name, self._views(ids[:ENROLLED_VIEWS]), label)
            assert report.lesson
            for sighting in ids:
                self._lessons.decide(report.lesson, sighting, name, refused=None)
            for sighting in without:
                self._lessons.decide(report.lesson, sighting, None, refused=name)
        return self._followed_up(replace(report, named_sightings=len(ids)))

    def remove_photos(self, ids: Collection[int]) -> None:
        """Photos or counter-examples, and with them the names that rest on them."""
        with self._one_change():
            owners = {photo: self.gallery.photo(photo) for photo in ids}
            gone = self._faces((p.id, p.name) for p in owners.values() if not p.counter_example)
            for photo in ids:
                self.gallery.remove_photo(photo)
        for name, faces in gone.items():
            self._names.withdraw(name, faces)
        for name in {photo.name for photo in owners.values() if photo.counter_example}:
            self._names.spread(name)

    def lessons(self, limit: int = 20) -> list[Lesson]:
        """The latest first."""
        return self._lessons.latest(limit)

    def undo(self, lesson_id: str | None = None) -> Lesson:
        """Take back a `Report.lesson`, or the latest, with all that has followed from it."""
        with self._one_change():
            found = [self._lessons.get(lesson_id)] if lesson_id else self.lessons(1)
            if not found:
                raise NoLessonError("there is nothing to undo")
            lesson, photos = found[0], self._lessons.photos(found[0].id)
            gone = self._faces((photo, name) for photo, name, against in photos if not against)
            edited = self._lessons.recordings(lesson.id)
            self._lessons.undo(lesson.id)
        for name, faces in gone.items():
            self._names.withdraw(name, faces)
        self._names.refresh(edited)
        for name in {name for _, name, against in photos if against}:
            self._names.spread(name)
        self._lessons.drop_if_unused(lesson.name)
        return lesson

    @functools.cached_property
    def _lessons(self) -> Lessons:
        return Lessons(self.gallery)

    @functools.cached_property
    def _sightings(self) -> Sightings:
        return Sightings(self.gallery.database)

    @functools.cached_property
    def _names(self) -> StoredNames:
        return StoredNames(self._models, self.gallery, self.identifier, self._settings)

    def _enrol(self, name: str, sources: Iterable[Source], notes: list[Note]) -> Report:
        report = super()._enrol(name, sources, notes)
        return report if _in_one_change.get() else self._followed_up(report)

    @contextlib.contextmanager
    def _one_change(self) -> Iterator[None]:
        """Following it up may take minutes, so that is left until other writers can go on."""
        token = _in_one_change.set(True)
        try:
            with self.gallery.database.writing():
                yield
        finally:
            _in_one_change.reset(token)

    def _teach(self, name: str, views: Mapping[FaceView, int | None], label: str) -> Report:
        """Each view comes with its sighting, if any. There is a lesson if the person exists."""
        report = super().enrol_views(name, [*views], label)
        if self.gallery.person(name) is None:
            return report
        lesson = self._lessons.begin(LessonKind.NAMING, name)
        for photo, view in self._added(report, views):
            self._lessons.add_photo(lesson, photo, views[view])
        return replace(report, lesson=lesson)

    def _teach_or_refuse(self, name: str, views: Mapping[FaceView, int], label: str) -> Report:
        report = self._teach(clean_name(name), views, label)
        if not report.lesson:
            raise InputError(f"{report.notes[0].text}; enrol {report.name} from a better one first")
        return report

    def _added(self, report: Report, views: Collection[FaceView]) -> Iterator[tuple[int, FaceView]]:
        for photo in report.added:
            crop = self.gallery.view(photo).crop
            yield photo, next(view for view in views if np.array_equal(view.crop, crop))

    def _views(self, sightings: Iterable[int]) -> dict[FaceView, int]:
        views = {}
        for sighting in sightings:
            with contextlib.suppress(NoSightingError):
                views[self._sightings.view(sighting)] = sighting
        return views

    def _faces(self, photos: Iterable[tuple[int, str]]) -> dict[str, list[Embedding]]:
        """The embeddings of photos, under their people's names."""
        faces: dict[str, list[Embedding]] = {}
        for photo, name in photos:
            faces.setdefault(name, []).extend(self._names.embeddings([photo]).values())
        return faces

    def _rule_out(
        self,
        lesson: str,
        wrong: str,
        views: Sequence[FaceView],
        name: str | None = None,
        sighting: int | None = None,
    ) -> list[int]:
        """Store the counter-examples, and give their ids. `name` is whose face it really is."""
        gallery = self.gallery
        if name and gallery.enrolled(name).id == gallery.enrolled(wrong).id:
            return []
        faces = [self.identifier.embed(view) for view in views]
        withdrawn = self._misplaced(wrong, faces, sighting, renamed=name is not None)
        for fallen in self._lessons.withdraw_photos(lesson, withdrawn):
            self._lessons.decide(lesson, fallen, None, refused=wrong, firm=False)
        before = set(gallery.photo_ids(wrong, counter_examples=True))
        ids = super().correct(wrong, views)
        for photo in set(ids) - before:
            self._lessons.add_photo(lesson, photo)
        recognised = (self.identifier.identify(face).name for face in faces)
        if shown := name or next((each for each in recognised if each not in (None, wrong)), None):
            gallery.attribute([*ids, *withdrawn], shown)
        return ids

    def _misplaced(
        self, name: str, faces: Sequence[Embedding], sighting: int | None, *, renamed: bool
    ) -> list[int]:
        """The person's photos that show this face, which is not theirs.

        To match it is not enough: a look-alike matches true photos, which is why it was named.
        """
        photos = {photo.id: photo for photo in self.gallery.photos(name)}
        known = self._names.embeddings(photos)
        if not known or not faces:
            return []
        rates = self.identifier.false_match_rates
        to_face = rates(faces, [*known.values()]).min(axis=0)
        # The person is who their first photo shows.
        is_them = rates([*known.values()][:1], [*known.values()])[0] <= MAY_SHOW
        is_them[0] = True
        foreign = ~is_them & (to_face <= SHOWS) & (to_face[0] > MAY_SHOW)
        misplaced = []
        for place, (key, embedding) in enumerate(known.items()):
            photo = photos[key]
            itself = sighting is not None and photo.sighting_id == sighting
            itself |= any(face.cnn @ embedding.cnn >= SAME_PICTURE for face in faces)
            # A sighting's photo can be taken back by correcting that sighting.
            slip = photo.taught and (renamed or photo.sighting_id is None)
            if itself or foreign[place] or (slip and to_face[place] <= SURELY_SHOWS):
                misplaced.append(key)
        return misplaced

    def _followed_up(self, report: Report, keep_unknown: bool = True) -> Report:
        """Withdraw the names that have lost their ground, and spread the new one."""
        names, before = self._names, 0
        if report.enrolled:
            self._attribute_corrections(report.name)
            before = self._sightings.count(report.name)
        if report.lesson:
            photos = self._lessons.photos(report.lesson)
            for name, faces in self._faces(photo[:2] for photo in photos if photo[2]).items():
                names.withdraw(name, faces, keep_unknown=keep_unknown)
            names.refresh(self._lessons.recordings(report.lesson))
        if not report.enrolled:
            return report
        names.spread(report.name)
        named = max(self._sightings.count(report.name) - before, 0)
        return replace(report, named_sightings=report.named_sightings + named)

    def _attribute_corrections(self, name: str) -> None:
        """Others' counter-examples that show this person are to be erased with them."""
        with contextlib.suppress(NotEnrolledError, StoreError):
            faces = self._names.embeddings(self.gallery.unattributed())
            if faces and (photos := self._names.photos_of(name)):
                rates = self.identifier.false_match_rates([*faces.values()], photos)
                theirs = rates.min(axis=1) * len(photos) <= SHOWS
                self.gallery.attribute(itertools.compress(faces, theirs), name)
