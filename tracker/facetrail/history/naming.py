"""Gives a person who has just been enrolled the sightings that were stored before."""

from facetrail.core.settings import Settings
from facetrail.history.matching import History, Match
from facetrail.recognition.fusion import Embedding
from facetrail.recognition.identifier import Identifier
from facetrail.storage.gallery import Gallery
from facetrail.storage.strangers import Strangers
from facetrail_models.sets import ModelSet

COMPARED_PHOTOS = 20  # a person's latest; more change their mean very little


class EarlierSightings:
    """Any thread may call. `identifier` only describes and compares, so it needs no gallery."""

    def __init__(
        self,
        models: ModelSet,
        gallery: Gallery,
        identifier: Identifier,
        settings: Settings | None = None,
        history: History | None = None,
    ) -> None:
        self._models, self._gallery, self._identifier = models, gallery, identifier
        self._settings = settings or Settings()
        self._history = history or History(gallery.database, identifier)
        self._strangers = Strangers(gallery.database)

    def name(self, name: str) -> int:
        """Name the person's unknown sightings, and count them."""
        person = self._gallery.person(name)
        if person is None or not self._strangers.exist():
            return 0
        scores = {match.id: match.score for match in self.unnamed(name)}
        return self._strangers.recognise(person.id, scores) if scores else 0

    def unnamed(self, name: str) -> list[Match]:
        """The unknown sightings that a search for the person finds, and the recogniser accepts.

        It also knows who else is enrolled, and what the user has corrected.
        """
        name, photos = self._gallery.enrolled(name).name, self.photos_of(name)
        matches = self._history.matches(photos, self._settings.false_name_rate) if photos else []
        nameable = self._strangers.nameable(match.id for match in matches)
        if not nameable:
            return []
        # Not the caller's: if this refreshed a running recogniser's, it would miss the change.
        identify = Identifier(self._models, self._gallery, self._settings).identify
        return [m for m in matches if m.id in nameable and identify(m.embedding).name == name]

    def photos_of(self, name: str) -> list[Embedding]:
        photos = self._gallery.photo_ids(name)[-COMPARED_PHOTOS:]
        return [self._identifier.embed(self._gallery.view(photo)) for photo in photos]
