"""What the user teaches the service: photos of people, and who a sighting really shows."""

import functools
import threading
from collections.abc import Collection

from facetrail.core.errors import InputError
from facetrail.core.names import clean_name
from facetrail.library.enroller import Enroller
from facetrail.library.enrolment.report import Report
from facetrail.library.repository import TimelineRepository
from facetrail.library.suggestions import Suggestions
from facetrail.library.visitors import Visitors
from facetrail.media.photos import read_photo
from facetrail.pipeline.photos import PhotoIdentifier
from facetrail.service.api.common import Json
from facetrail.service.core import Service


class _Tools:
    """What works with one model set."""

    def __init__(self, service: Service) -> None:
        self.recogniser = recogniser = service.recogniser
        self._gallery, self._settings = gallery, settings = service.gallery, service.config.settings
        self.enroller = Enroller(recogniser.models, gallery, settings, recogniser.identifier)
        self.visitors = Visitors(self.enroller, settings)
        self.suggestions = Suggestions(self.enroller)

    @functools.cached_property
    def photos(self) -> PhotoIdentifier:
        return PhotoIdentifier(self.recogniser.models, self._gallery, self._settings)


class Teacher:
    """Any thread may call. One call runs at a time, which bounds the memory that photos take."""

    def __init__(self, service: Service) -> None:
        self._service, self._made = service, _Tools(service)
        self._lock, self._making = threading.Lock(), threading.Lock()

    @property
    def visitors(self) -> Visitors:
        return self._tools.visitors

    @property
    def suggestions(self) -> Suggestions:
        return self._tools.suggestions

    @property
    def timelines(self) -> TimelineRepository:
        return self._tools.enroller.timelines

    def close(self) -> None:
        self._made.visitors.close()

    def identify(self, photo: bytes) -> Json:
        with self._lock:
            return {"faces": [face.to_json() for face in self._tools.photos.identify(photo)]}

    def enrol(self, name: str, photo: bytes, label: str) -> Json:
        name = clean_name(name)
        with self._lock:
            report = self._tools.enroller.enrol_photos(name, {label: read_photo(photo)})
        if not report.enrolled:
            raise InputError("; ".join(note.text for note in report.notes))
        return {"name": report.name, "added": len(report.added), **_outcome(report)}

    def name_sighting(self, sighting_id: int, name: str | None) -> Json:
        """Its view joins the right person, and counts against the wrong one."""
        with self._lock:
            return _outcome(self._tools.enroller.name_sighting(sighting_id, name))

    def name_visitor(
        self, number: int, name: str, without: Collection[int], shown: Collection[int] | None
    ) -> Json:
        with self._lock:
            return _outcome(self.visitors.name(number, name, without, shown))

    def answer(self, name: str, sightings: Collection[int], same: bool) -> Json:
        with self._lock:
            return _outcome(self.suggestions.answer(name, sightings, same))

    def remove_photo(self, photo_id: int) -> None:
        with self._lock:
            self._tools.enroller.remove_photos([photo_id])

    def undo(self, lesson: str) -> None:
        with self._lock:
            self._tools.enroller.undo(lesson)

    @property
    def _tools(self) -> _Tools:
        """Made anew once the service has changed its models."""
        with self._making:
            if self._made.recogniser is not self._service.recogniser:
                self.close()
                self._made = _Tools(self._service)
            return self._made


def _outcome(report: Report) -> Json:
    """What the user should hear, as sentences, and the id by which it is undone."""
    notes = [f"{n.text[:1].upper()}{n.text[1:]}." for n in report.notes]
    if report.named_sightings:
        notes.append(f"Sightings named by this face: {report.named_sightings}.")
    obstacles = [{"photo": photo.id, "name": photo.name} for photo in report.obstacles]
    return {"notes": notes, "lesson": report.lesson, "obstacles": obstacles}
