"""Finds a face among all sightings, at a false-match rate that holds for the whole history."""

import contextlib
import functools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from facetrail.core.errors import NotEnrolledError, StoreError
from facetrail.recognition.fusion import CNN, QUALITY, Embedding, pool
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.quality import MIN_QUALITY
from facetrail.storage.database import Database
from facetrail.storage.photos import PhotoStore
from facetrail.storage.vectors import SightingVectors
from facetrail.storage.views import unpack_view
from facetrail_models.arrays import Floats
from facetrail_models.sets import ModelSet

LEVELS = 127  # a unit vector in signed bytes; its cosines are then off by about 0.002
SHORTLIST = 1024  # sightings that are compared in full at a time, the closest first
EMBEDDED_AT_ONCE = 100  # sightings; about a second of work, which is all that a kill loses
# Dark and blurred views all look somewhat alike, far more often than the calibration expects.
FAIR_QUALITY = 0.3
MAY_SHOW = 0.01  # a false-match rate at which two pictures may well show one face
CONSIDERED_VIEWS = 200  # of the sightings that are named at once; the best are enrolled
COMPARED_PHOTOS = 20  # a person's latest; more change their mean very little

Progress = Callable[[float], object]
"""Is told what share of the history is ready, while a change of models is caught up with."""


@dataclass(frozen=True)
class SightingMatch:
    id: int
    """The sighting's."""
    score: float
    """The fused similarity."""
    embedding: Embedding


class Scan(NamedTuple):
    """How close each sighting is to a face, by the CNN alone."""

    probe: Embedding
    ids: Floats
    closeness: Floats

    def closest(self, count: int) -> list[int]:
        """The ids of those that are most like it, whether they match or not."""
        places = np.argpartition(-self.closeness, min(count, len(self.ids)) - 1)
        return [*self.ids[places[:count]].tolist()]


class History:
    """The sightings that show enough of a face to be compared. Any thread may call.

    Those that have no vector of these models yet are embedded on the way.
    """

    def __init__(
        self, database: Database, identifier: Identifier, progress: Progress = lambda _: None
    ) -> None:
        self._vectors = SightingVectors(database, identifier.tag)
        self._identifier, self._progress = identifier, progress
        dimensions = identifier.embedder.length - CNN.start
        self._row = np.dtype([("id", "<i8"), ("cnn", "i1", dimensions)])

    @property
    def is_empty(self) -> bool:
        return not self._vectors.block_numbers()

    def scan(self, face: Sequence[Embedding]) -> Scan:
        probe = pool(face)
        return Scan(probe, *self.scored(lambda vectors: vectors @ probe.cnn))

    def scored(self, score: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
        """All ids, and the score of each. `score` gets the rows of `blocks`."""
        blocks = [(ids, score(vectors)) for ids, vectors in self.blocks()]
        ids, scores = zip((np.empty(0, int), np.empty(0, np.float32)), *blocks, strict=True)
        return np.concatenate(ids), np.concatenate(scores)

    def matches(self, face: Sequence[Embedding] | Scan, rate: float) -> list[SightingMatch]:
        """The sightings of the face in these views, the surest first.

        For a face that was never seen, the chance of any match at all is at most `rate`.
        """
        probe, ids, closeness = face if isinstance(face, Scan) else self.scan(face)
        if not len(ids):
            return []
        rates: dict[int, float] = {}
        found: dict[int, SightingMatch] = {}
        for shortlist in _closest_first(closeness):
            batch = self.embeddings(ids[shortlist].tolist())
            views = list(batch.values())
            (batch_rates,) = self._identifier.false_match_rates([probe], views).tolist()
            (scores,) = self._identifier.similarities([probe], views).tolist()
            limit = rate * (len(rates) + len(batch)) / len(ids)
            for key, own, score in zip(batch, batch_rates, scores, strict=True):
                if max(probe.quality, batch[key].quality) >= FAIR_QUALITY:
                    rates[key], found[key] = own, SightingMatch(key, score, batch[key])
            if min(batch_rates, default=1.0) > limit:
                break
        ranked = sorted(rates, key=rates.__getitem__)
        count = discoveries([rates[key] for key in ranked], len(ids), rate)
        return [found[key] for key in ranked[:count]]

    def embeddings(self, ids: Iterable[int]) -> dict[int, Embedding]:
        """Of those of these sightings that are still there."""
        return {key: Embedding.from_bytes(data) for key, data in self._vectors.of(ids).items()}

    def embedded(self, ids: Sequence[int]) -> dict[int, Embedding]:
        """Like `embeddings`, but first embeds those that these models have not seen."""
        known = self._vectors.of(ids)
        self._embed([key for key in ids if key not in known])
        return self.embeddings(ids)

    def best_first(self, ids: Sequence[int]) -> list[int]:
        """The first `CONSIDERED_VIEWS` by their quality, and then the rest."""
        faces = self.embedded(ids[:CONSIDERED_VIEWS])
        return sorted(ids, key=lambda key: -faces[key].quality if key in faces else 0)

    def blocks(self) -> Iterator[tuple[Floats, Floats]]:
        """Rising ids, and a row with the CNN's vector for each, to about two decimals."""
        numbers = self._vectors.block_numbers()
        for done, number in enumerate(numbers):
            packed = self._vectors.block(number)
            if packed is None:
                self._progress(done / len(numbers))
                self._embed(self._vectors.unembedded(number))
                packed = self._vectors.rebuild(number, self._pack)
            rows = np.frombuffer(packed, self._row)
            if len(rows):
                yield rows["id"].copy(), np.multiply(rows["cnn"], 1 / LEVELS, dtype=np.float32)

    def _embed(self, ids: list[int]) -> None:
        embed = functools.partial(vector_of, self._identifier)
        for start in range(0, len(ids), EMBEDDED_AT_ONCE):
            self._vectors.embed(ids[start : start + EMBEDDED_AT_ONCE], embed)

    def _pack(self, vectors: dict[int, bytes]) -> bytes:
        ids = sorted(vectors)
        joined = Embedding.from_bytes(b"".join(vectors[key] for key in ids))
        values = joined.values.reshape(-1, self._identifier.embedder.length)
        rows = np.empty(len(ids), self._row)
        rows["id"], rows["cnn"] = ids, np.rint(values[:, CNN] * LEVELS)
        return rows[values[:, QUALITY] >= MIN_QUALITY].tobytes()


def embedded_photos(
    gallery: PhotoStore, photos: Collection[int], identifier: Identifier
) -> dict[int, Embedding]:
    """Of those of these photos and counter-examples that are there and undamaged."""
    cached, found = gallery.vectors(identifier.tag, photos), {}
    for photo in photos:
        with contextlib.suppress(NotEnrolledError, StoreError):
            found[photo] = (
                Embedding.from_bytes(cached[photo])
                if photo in cached
                else identifier.embed(gallery.view(photo))
            )
    return found


def photos_of(gallery: PhotoStore, name: str, identifier: Identifier) -> list[Embedding]:
    latest = gallery.photo_ids(name)[-COMPARED_PHOTOS:]
    return [*embedded_photos(gallery, latest, identifier).values()]


def photos_showing(
    gallery: PhotoStore, name: str, photos: Collection[int], models: ModelSet
) -> list[int]:
    """Those of these that may show the person, by the person's own photos."""
    identifier = Identifier(models)
    own, faces = photos_of(gallery, name, identifier), embedded_photos(gallery, photos, identifier)
    if not own or not faces:
        return []
    rates = identifier.false_match_rates([*faces.values()], [*own, pool(own)])
    rates[:, :-1] *= len(own)
    return [photo for photo, rate in zip(faces, rates.min(axis=1), strict=True) if rate <= MAY_SHOW]


def vector_of(identifier: Identifier, views: Sequence[bytes]) -> bytes:
    """A sighting's packed views, pooled: any one of them may have a hand or a blink in it."""
    embeddings = []
    for view in views:
        with contextlib.suppress(StoreError):
            embeddings.append(identifier.embed(unpack_view(view)))
    return pool(embeddings).to_bytes() if embeddings else b""


def discoveries(rates: Sequence[float], compared: int, rate: float) -> int:
    """How many of these rising false-match rates to accept, by Benjamini and Hochberg's rule.

    The first alone must beat `rate / compared`. Each further match eases that by as much again, so
    a face that is often there is found in poorer views too, and `rate` of the matches are false.
    """
    passing = (k for k, own in enumerate(rates, 1) if own * compared <= rate * k)
    return max(passing, default=0)


def _closest_first(closeness: Floats) -> Iterator[Floats]:
    """Batches of indices. Most searches stop after the first, so only that is picked at once."""
    order = np.argpartition(-closeness, min(SHORTLIST, len(closeness) - 1))
    yield order[:SHORTLIST]
    rest = order[SHORTLIST:]
    rest = rest[np.argsort(-closeness[rest])]
    for start in range(0, len(rest), SHORTLIST):
        yield rest[start : start + SHORTLIST]
