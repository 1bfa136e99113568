"""Keeps the names of stored sightings true to the gallery, as photos come and go."""

import contextlib
from collections.abc import Collection, Iterable, Sequence

from facetrail.core.errors import StoreError
from facetrail.core.settings import Settings
from facetrail.library.archive import Archive
from facetrail.library.matching import SHORTLIST, History, SightingMatch
from facetrail.recognition.fusion import Embedding
from facetrail.recognition.identifier import Identifier
from facetrail.storage.gallery import Gallery, NotEnrolledError
from facetrail.storage.sightings import Sightings
from facetrail.storage.strangers import Strangers
from facetrail_models.sets import ModelSet

COMPARED_PHOTOS = 20  # a person's latest; more change their mean very little
CLOSEST = 100  # sightings whose recordings are judged again even if a search would not find them


class StoredNames:
    """Any thread may call. `identifier` only embeds and compares, so it needs no gallery.

    A recording's sightings are named by its timeline, if these models can judge that.
    """

    def __init__(
        self,
        models: ModelSet,
        gallery: Gallery,
        identifier: Identifier,
        settings: Settings | None = None,
        history: History | None = None,
    ) -> None:
        self._gallery, self._identifier = gallery, identifier
        self._settings = settings or Settings()
        self._history = history or History(gallery.database, identifier)
        self._strangers, self._sightings = Strangers(gallery.database), Sightings(gallery.database)
        self._archive = Archive(models, gallery, settings)

    def spread(self, name: str) -> None:
        """Name the unknown sightings that show the person."""
        person = self._gallery.person(name)
        if person is None or not person.photos or not self._strangers.exist():
            return
        scores = {match.id: match.score for match in self.unnamed(name)}
        close = self._strangers.nameable(self._history.closest(self.photos_of(name), CLOSEST))
        timelines = self._timelines([*scores, *close])
        faces = self._history.embeddings(timelines)
        self.refresh({timelines[k] for k, face in faces.items() if self._is(person.name, face)})
        self._strangers.recognise(
            person.id, {k: v for k, v in scores.items() if k not in timelines}
        )

    def withdraw(self, name: str, gone: Sequence[Embedding], *, keep_unknown: bool = True) -> None:
        """Judge again the names that rested on these faces, which stand for the person no more.

        A name rests on the photo that its sighting is most like. The others are left alone: a whole
        track gave them, which the few views that are stored may not equal.
        """
        if not gone or (person := self._gallery.person(name)) is None:
            return
        photos = [*self.embeddings(self._gallery.photo_ids(name)).values()]
        ids, doubted = self._sightings.recognised(person.id), dict[int, Embedding]()
        for start in range(0, len(ids), SHORTLIST):
            if faces := self._history.embedded(ids[start : start + SHORTLIST]):
                best = self._identifier.similarities([*faces.values()], [*gone, *photos]).argmax(1)
                doubted |= {
                    k: faces[k] for k, at in zip(faces, best, strict=True) if at < len(gone)
                }
        timelines = self._timelines(doubted)
        self.refresh(set(timelines.values()))
        lost = [
            k for k, f in doubted.items() if k not in timelines and not self._is(person.name, f)
        ]
        self._sightings.unname(lost, erase=not keep_unknown)

    def refresh(self, recordings: Iterable[int]) -> None:
        for recording in recordings:
            self._archive.refresh(recording)

    def unnamed(self, name: str) -> list[SightingMatch]:
        """The unknown sightings that a search for the person finds, and the recogniser accepts.

        It also knows who else is enrolled, and what the user has corrected.
        """
        name, photos = self._gallery.enrolled(name).name, self.photos_of(name)
        matches = self._history.matches(photos, self._settings.false_name_rate) if photos else []
        nameable = self._strangers.nameable(match.id for match in matches)
        return [each for each in matches if each.id in nameable and self._is(name, each.embedding)]

    def photos_of(self, name: str) -> list[Embedding]:
        return [*self.embeddings(self._gallery.photo_ids(name)[-COMPARED_PHOTOS:]).values()]

    def embeddings(self, photos: Collection[int]) -> dict[int, Embedding]:
        """Of those of these photos and counter-examples that are there and undamaged."""
        cached, found = self._gallery.vectors(self._identifier.tag, photos), {}
        for photo in photos:
            with contextlib.suppress(NotEnrolledError, StoreError):
                found[photo] = (
                    Embedding.from_bytes(cached[photo])
                    if photo in cached
                    else self._identifier.embed(self._gallery.view(photo))
                )
        return found

    def _is(self, name: str, face: Embedding) -> bool:
        return self._archive.identifier().identify(face).name == name

    def _timelines(self, sightings: Iterable[int]) -> dict[int, int]:
        return self._archive.recordings.analysed(sightings, self._identifier.tag)
