"""Enrols people and takes the user's corrections, and brings the history into line with both."""

import contextlib
import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import replace

from facetrail.core.errors import InputError, StoreError
from facetrail.core.faces import FaceView
from facetrail.core.names import clean_name
from facetrail.enrolment import GalleryEnroller, Note, Report
from facetrail.enrolment.subjects import Source
from facetrail.history.grades import grade
from facetrail.history.naming import EarlierSightings
from facetrail.storage.gallery import NotEnrolledError
from facetrail.storage.sightings import NoSightingError, Sightings
from facetrail.storage.strangers import Strangers

SHOWS = 0.001  # false-match rate at which a correction is taken for a new person's face

_in_one_change = ContextVar("in_one_change", default=False)


class Enroller(GalleryEnroller):
    """Each enrolment also gives the person those unknown sightings that match them.

    Each call is one change: if it is refused or fails, nothing of it is stored.
    """

    @property
    def grade(self) -> int:
        return grade(self._models)

    def correct(self, name: str, views: FaceView | Sequence[FaceView]) -> list[int]:
        with self.gallery.database.writing():
            ids = super().correct(name, views)
            for photo in ids:
                shown = self.identifier.identify(self.identifier.embed(self.gallery.view(photo)))
                if shown.name:
                    self.gallery.attribute([photo], shown.name)
        return ids

    def correct_to(
        self, wrong: str, name: str, views: Sequence[FaceView], label: str = "the picture"
    ) -> Report:
        """The face is not `wrong`'s but `name`'s. Refused if no view is good enough to enrol."""
        with self._one_change():
            report = self.enrol_views(name, views, label)
            if not report.enrolled:
                raise InputError(f"{report.notes[0].text}, so nothing was changed")
            self._rule_out(wrong, views, name)
        return self._looked_back(report)

    def name_sighting(
        self, sighting_id: int, name: str | None, *, keep_unknown: bool = True
    ) -> Report | None:
        """Its view joins the right person, and counts against the wrong one."""
        sightings, views = Sightings(self.gallery.database), []
        name = None if name is None else clean_name(name)
        with self._one_change():
            wrong = sightings.get(sighting_id).name
            with contextlib.suppress(NoSightingError):
                views = [sightings.view(sighting_id)]
            report = self._enrol_picked(name, views, "the picture") if name else None
            if wrong:
                self._rule_out(wrong, views, name)
            if name or keep_unknown:
                sightings.correct(sighting_id, name)
            else:
                sightings.remove(sighting_id)
        return report and self._looked_back(report)

    def name_group(
        self,
        name: str,
        views: Sequence[FaceView],
        ids: Sequence[int],
        without: Collection[int],
        label: str,
    ) -> Report:
        """Enrol the views, name the sightings `ids`, and store those `without` as corrections."""
        sightings = Sightings(self.gallery.database)
        with self._one_change():
            report = self._enrol_picked(name, views, label)
            person = self.gallery.enrolled(name)
            named = Strangers(self.gallery.database).declare(person.id, ids)
            self.correct(name, [sightings.view(sighting) for sighting in without])
            for sighting in without:
                sightings.correct(sighting, None)
        return self._looked_back(replace(report, named_sightings=named))

    def _enrol(self, name: str, sources: Iterable[Source], notes: list[Note]) -> Report:
        report = super()._enrol(name, sources, notes)
        return report if _in_one_change.get() else self._looked_back(report)

    @contextlib.contextmanager
    def _one_change(self) -> Iterator[None]:
        """Looking back may take minutes, so it is left until other writers can go on."""
        token = _in_one_change.set(True)
        try:
            with self.gallery.database.writing():
                yield
        finally:
            _in_one_change.reset(token)

    def _enrol_picked(self, name: str, views: Sequence[FaceView], label: str) -> Report:
        report = self.enrol_views(name, views, label)
        if self.gallery.person(name) is None:
            raise InputError(f"{report.notes[0].text}; enrol {report.name} from a better one first")
        return report

    def _rule_out(self, wrong: str, views: Sequence[FaceView], name: str | None) -> None:
        if name is None:
            self.correct(wrong, views)
        elif self.gallery.enrolled(wrong).id != self.gallery.enrolled(name).id:
            self.gallery.attribute(self.correct(wrong, views), name)

    def _looked_back(self, report: Report) -> Report:
        """Give the person the sightings, and the others' corrections, that show their face."""
        if not report.enrolled:
            return report
        earlier = EarlierSightings(self._models, self.gallery, self.identifier, self._settings)
        faces = {}
        for photo in self.gallery.unattributed():
            with contextlib.suppress(NotEnrolledError, StoreError):  # gone, or damaged
                faces[photo] = self.identifier.embed(self.gallery.view(photo))
        if faces:
            photos = earlier.photos_of(report.name)
            rates = self.identifier.false_match_rates_by_setting([*faces.values()], photos)
            theirs = rates.min(axis=1) * len(photos) <= SHOWS
            self.gallery.attribute(itertools.compress(faces, theirs), report.name)
        return replace(report, named_sightings=report.named_sightings + earlier.name(report.name))
