"""Finds and embeds the faces of the photos and videos that people are enrolled from."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from facetrail.core.errors import InputError, SourceError
from facetrail.core.faces import Detection, FaceView
from facetrail.core.frame import Frame
from facetrail.core.picture import Photo, Picture
from facetrail.core.settings import Settings
from facetrail.detection.factory import make_detector
from facetrail.library.enrolment.candidates import Candidate, EmbeddedView, Source
from facetrail.library.enrolment.report import Note, Place, Reason
from facetrail.library.enrolment.video import subjects_in_video
from facetrail.media.folders import is_video
from facetrail.media.photos import AnyPicture, read_photo, read_picture
from facetrail.recognition.identifier import Identifier
from facetrail_models.sets import ModelSet

ReadFile = tuple[Source | None, Note | None]


def to_read(given: Iterable[AnyPicture]) -> Iterator[Path | tuple[str, Picture]]:
    """As a worker can be sent them: paths, and labelled pictures."""
    for number, each in enumerate(given, 1):
        if isinstance(each, str | os.PathLike):
            yield Path(each)
        else:
            yield f"picture {number}", Photo(read_picture(each).bgr())


class SourceReader:
    """What it reads does not depend on who is enrolled, so a worker needs no gallery."""

    def __init__(
        self, models: ModelSet, settings: Settings, identifier: Identifier | None = None
    ) -> None:
        self._models, self._settings = models, settings
        self.detector = make_detector(models, settings.detector)
        self._identifier = identifier or Identifier(models, None, settings)

    def __reduce__(self) -> tuple[object, ...]:
        return SourceReader, (self._models, self._settings)

    def file(self, path: Path | tuple[str, Picture]) -> ReadFile:
        if isinstance(path, tuple):
            return self.picture(*path), None
        try:
            if not is_video(path):
                return self.picture(str(path), read_photo(path)), None
            subjects, problem = subjects_in_video(
                path, self._models, self._settings, self.detector, self._identifier
            )
        except (InputError, SourceError) as error:
            return None, Note(str(path), Reason.UNREADABLE, str(error))
        note = Note(str(path), Reason.PARTLY_USED, problem) if problem else None
        return Source(str(path), subjects), note

    def picture(self, label: str, picture: Picture) -> Source:
        check_whole(picture, label)
        faces = self.detector.find_all(picture)
        return Source(label, tuple(self._subject(picture, face) for face in faces))

    def view(self, view: FaceView) -> EmbeddedView:
        return EmbeddedView(view, self._identifier.embed(view))

    def _subject(self, picture: Picture, face: Detection) -> Candidate:
        place = Place(face.box, picture.number if isinstance(picture, Frame) else None)
        area = face.box.intersection(picture.bounds).area
        return Candidate((self.view(FaceView.of(picture, face)),), area, place)


def check_whole(picture: Picture, label: str) -> None:
    if isinstance(picture, Frame) and picture.damaged:
        raise InputError(f"{label} is damaged; choose another frame")
