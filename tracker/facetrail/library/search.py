"""Answers "where and when was this face seen?", over recordings and cameras' history."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from facetrail.core.errors import InputError
from facetrail.core.faces import Detection, FaceView
from facetrail.core.geometry import Box
from facetrail.core.picture import Picture
from facetrail.core.settings import Settings
from facetrail.detection.factory import make_detector
from facetrail.library.enrolment.candidates import DOMINANCE
from facetrail.library.enrolment.picking import face_at, only_face
from facetrail.library.gallery import Gallery
from facetrail.library.matching import History, Progress, SightingMatch
from facetrail.library.naming import Rematcher
from facetrail.library.repository import TimelineRepository
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.quality import MIN_QUALITY
from facetrail.storage.sightings import NoSightingError, Sighting
from facetrail_models.sets import ModelSet


@dataclass(frozen=True)
class Hit:
    sighting: Sighting
    score: float | None
    """The fused similarity to the face sought. None where the user gave the name."""

    def to_json(self) -> dict[str, Any]:
        score = None if self.score is None else round(self.score, 3)
        return self.sighting.to_json() | {"score": score}


class Search:
    """Hits come best first. The settings' false-name rate holds for a whole search."""

    def __init__(
        self,
        models: ModelSet,
        gallery: Gallery,
        settings: Settings | None = None,
        progress: Progress = lambda _: None,
    ) -> None:
        self._models, self._gallery, self._settings = models, gallery, settings or Settings()
        self._identifier = Identifier(models)
        self._history = History(gallery.database, self._identifier, progress)
        self._sightings = gallery.sightings

    def by_photo(
        self, picture: Picture, box: Box | None = None, label: str = "the photo"
    ) -> list[Hit]:
        """For the face in the box, or else the only one that is not background."""
        detector = make_detector(self._models, self._settings.detector)
        face = face_at(picture, box, detector) if box else _main(detector.find_all(picture), label)
        embedding = self._identifier.embed(FaceView.of(picture, face))
        if embedding.quality < MIN_QUALITY:
            raise InputError(f"the face in {label} is too small, dark or blurred to search for")
        return _ranked(
            self._hits(self._history.matches([embedding], self._settings.false_name_rate))
        )

    def by_name(self, name: str) -> list[Hit]:
        """The sightings that have this name, and the unknown ones that match its photos."""
        timelines = TimelineRepository(
            self._models, self._gallery, self._settings, self._identifier
        )
        unnamed = self._hits(Rematcher(self._gallery, timelines, self._history).unnamed(name))
        named = [*self._sightings.find(person=name), *self._sightings.recorded(person=name)]
        return _ranked([*(Hit(sighting, sighting.score) for sighting in named), *unnamed])

    def _hits(self, matches: Iterable[SightingMatch]) -> list[Hit]:
        hits = []
        for match in matches:
            with contextlib.suppress(NoSightingError):
                hits.append(Hit(self._sightings.get(match.id), match.score))
        return hits


def _ranked(hits: Iterable[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda hit: -1.0 if hit.score is None else -hit.score)


def _main(faces: list[Detection], label: str) -> Detection:
    """`faces` come largest first."""
    dominant = len(faces) > 1 and faces[0].box.area >= DOMINANCE * faces[1].box.area
    return faces[0] if dominant else only_face(faces, label)
