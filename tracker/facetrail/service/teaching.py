"""What the user teaches the service: photos of people, and who a sighting really shows."""

import threading
from collections.abc import Collection

from facetrail.core.errors import InputError
from facetrail.core.names import clean_name
from facetrail.enrolment import Report
from facetrail.history.enroller import Enroller
from facetrail.history.visitors import Visitors
from facetrail.media.photos import read_photo
from facetrail.service.core import Service


class Teacher:
    """Any thread may call. One lesson runs at a time, which bounds the memory that photos take."""

    def __init__(self, service: Service) -> None:
        self._store_strangers = service.config.store_strangers
        recogniser, settings = service.recogniser, service.config.settings
        self._enroller = Enroller(
            recogniser.models, service.gallery, settings, recogniser.identifier
        )
        self.visitors = Visitors(self._enroller, settings)
        self._lock = threading.Lock()

    def enrol(self, name: str, photo: bytes) -> Report:
        name = clean_name(name)
        with self._lock:
            report = self._enroller.enrol_photos(name, {"the photo": read_photo(photo)})
        if not report.enrolled:
            raise InputError("; ".join(note.text for note in report.notes))
        return report

    def name_sighting(self, sighting_id: int, name: str | None) -> list[str]:
        """Its view joins the right person, and counts against the wrong one. Returns remarks."""
        with self._lock:
            keep = self._store_strangers
            report = self._enroller.name_sighting(sighting_id, name, keep_unknown=keep)
        return remarks(report)

    def name_visitor(self, number: int, name: str, without: Collection[int]) -> list[str]:
        with self._lock:
            return remarks(self.visitors.name(number, name, without))


def remarks(report: Report) -> list[str]:
    """What the user should hear about an enrolment, as sentences."""
    notes = [f"{note.text[:1].upper()}{note.text[1:]}." for note in report.notes]
    if report.named_sightings:
        notes.append(f"Sightings named by this face: {report.named_sightings}.")
    return notes
