"""Enrols people, and names the sightings that were stored before they had a name."""

from collections.abc import Iterable
from dataclasses import replace

from facetrail.enrolment import GalleryEnroller, Note, Report
from facetrail.enrolment.subjects import Source
from facetrail.history.naming import EarlierSightings


class Enroller(GalleryEnroller):
    """Each enrolment also gives the person those unknown sightings that match them."""

    def _enrol(self, name: str, sources: Iterable[Source], notes: list[Note]) -> Report:
        report = super()._enrol(name, sources, notes)
        if not report.enrolled:
            return report
        earlier = EarlierSightings(self._models, self.gallery, self.identifier, self._settings)
        return replace(report, named_sightings=earlier.name(report.name))
