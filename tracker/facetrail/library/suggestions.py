"""Asks the user about the stored sightings that have no name, the likeliest faces first."""

import math
import threading
from collections.abc import Collection, Sequence

import numpy as np

from facetrail.core.decisions import Verb
from facetrail.library.enroller import Enroller
from facetrail.library.enrolment.report import Report
from facetrail.library.matching import COMPARED_PHOTOS, History, photos_of
from facetrail.library.ranking import OFFERED, UNLIKELY, rank_faces
from facetrail.recognition.fusion import CNN, Embedding, pool, stack
from facetrail.storage import names
from facetrail.storage.browsing import Browser
from facetrail.storage.photos import Person
from facetrail.storage.sightings import NoSightingError
from facetrail.storage.strangers import Strangers
from facetrail_models.arrays import Floats

RANKED = 3 * OFFERED  # sightings, the closest by the CNN alone; the full score reorders them little


class Suggestions:
    """Any thread may call, but not a UI's: after a change of models, all is embedded anew."""

    def __init__(self, enroller: Enroller) -> None:
        self._enroller, self._identifier = enroller, enroller.identifier
        self._gallery, database = enroller.gallery, enroller.gallery.database
        self._history, self._strangers = History(database, self._identifier), Strangers(database)
        self._browser, self._scanning = Browser(database), threading.Lock()

    def likely(self, name: str) -> list[tuple[int, float]]:
        """The ids of the unknown sightings that may be the person, and their log-odds, best first.

        Faces like those that the user has confirmed rise, and faces like the refused ones sink.
        """
        person = self._gallery.enrolled(name)
        confirmed = self._strangers.said_of(Verb.NAME, person.id)
        refused = self._strangers.said_of(Verb.NOT_THIS_PERSON, person.id)
        own = photos_of(self._gallery, name, self._identifier) + self._varied(confirmed)
        if not own:
            return []
        others = self._varied(refused)
        closest = self._closest([pool(own), *own], others, refused)
        faces = self._history.embeddings(self._strangers.could_be(person.id, closest)[:RANKED])
        candidates = [*faces.values()]
        others += self._identifier.rivals(person.name, candidates, COMPARED_PHOTOS)
        odds = rank_faces(self._identifier, candidates, own, others).tolist()
        ranked = sorted(zip(faces, odds, strict=True), key=lambda each: -each[1])
        return [each for each in ranked[:OFFERED] if each[1] > UNLIKELY]

    def closest(self, ids: Sequence[int]) -> dict[int, tuple[Person, float]]:
        """For those of these unknown sightings that may well be someone: who, and the log-odds."""
        with self._gallery.database.reading() as db:
            rulings = names.rulings(db, ids)
        prior, found = -math.log(self._identifier.enrolled + 1), {}
        for key, face in self._history.embedded(ids).items():
            verdict, ruling = self._identifier.identify(face), rulings[key]
            if verdict.closest and verdict.photo and (odds := prior + verdict.log_ratio) > UNLIKELY:
                person = self._gallery.person(verdict.closest)
                if person and person.id not in ruling.refused and not ruling.is_final:
                    found[key] = person, odds
        return found

    def answer(self, name: str, ids: Collection[int], same: bool) -> Report:
        """One decision: these sightings are the person, or are not.

        Those that have been erased, or named as someone else, since they were offered are left out.
        """
        name, found = self._gallery.enrolled(name).name, self._browser.these(sorted(ids))
        sightings = [each.sighting.id for each in found if each.sighting.name in (None, name)]
        if not sightings:
            raise NoSightingError("these faces have been named or erased meanwhile")
        if not same:
            return self._enroller.refuse_sightings(name, sightings)
        best_first = self._history.best_first(sightings)
        return self._enroller.name_sightings(name, best_first, (), "the selection")

    def _closest(self, own: list[Embedding], others: list[Embedding], but: list[int]) -> list[int]:
        """Twice as many unknown sightings as are ranked, since some cannot be the person."""
        probes = np.ascontiguousarray(stack([*own, *others])[:, CNN])

        def score(vectors: Floats) -> Floats:
            # Or else a look-alike who often comes would fill the list, however often refused.
            theirs, rivals = np.split(probes @ vectors.T, [len(own)])
            best = theirs.max(axis=0)
            return np.asarray(best - np.maximum(rivals.max(axis=0, initial=-1) - best, 0))

        with self._scanning:  # so that what has no vector yet is embedded once
            ids, scores = self._history.scored(score)
        open_ = np.isin(ids, self._strangers.unnamed()) & ~np.isin(ids, but)
        return [*ids[open_][np.argsort(-scores[open_])[: 2 * RANKED]].tolist()]

    def _varied(self, ids: Sequence[int]) -> list[Embedding]:
        """The faces that stand for these sightings: the first, and those least like the chosen."""
        faces = [*self._history.embedded(ids[:RANKED]).values()]
        if len(faces) <= COMPARED_PHOTOS:
            return faces
        vectors, chosen = stack(faces)[:, CNN], [0]
        while len(chosen) < COMPARED_PHOTOS:
            chosen.append(int((vectors[chosen] @ vectors.T).max(axis=0).argmin()))
        return [faces[place] for place in dict.fromkeys(chosen)]
