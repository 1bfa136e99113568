"""Follows a gallery, and embeds the photos that have no vector of the present models yet."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from facetrail.core.errors import NotEnrolledError, StoreError
from facetrail.core.faces import FaceView, GalleryEntry
from facetrail.recognition.fusion import Embedding, FusedEmbedder
from facetrail.recognition.references import References
from facetrail.recognition.scoring import MatchScorer

log = logging.getLogger(__name__)

STORE_EVERY = 200  # photos; what an interrupted start-up has to embed again
PUBLISH_SHARE = 0.1  # a backlog is published in steps of this share of the gallery


class PhotoSource(Protocol):
    """What recognition needs of a `Gallery`."""

    def revision(self) -> int: ...

    def entries(self) -> list[GalleryEntry]: ...

    def vectors(self, tag: str, photo_ids: Iterable[int]) -> dict[int, bytes]: ...

    def view(self, photo_id: int) -> FaceView: ...

    def store_vectors(self, tag: str, vectors: Mapping[int, bytes]) -> None: ...


class ReferenceLoader:
    """One thread at a time may call it."""

    def __init__(self, gallery: PhotoSource, embedder: FusedEmbedder, scorer: MatchScorer) -> None:
        self._gallery, self._embedder, self._scorer = gallery, embedder, scorer
        self._revision: int | None = None
        self._entries: list[GalleryEntry] = []
        self._vectors: dict[int, bytes] = {}
        self._damaged: set[int] = set()
        self._waiting: list[int] = []
        self._unpublished = 0

    def load(self, most: int | None = None) -> References | None:
        """Embed at most `most` photos, newest first; return references if they have changed."""
        revision = self._gallery.revision()
        changed = revision != self._revision
        if changed:
            self._read_entries()
        elif not self._waiting:
            return None
        batch = self._waiting[:most]
        if len(batch) > STORE_EVERY:
            log.warning("Embedding %d enrolled photos for these models, once.", len(batch))
        for start in range(0, len(batch), STORE_EVERY):
            self._embed(batch[start : start + STORE_EVERY])
        del self._waiting[:most]
        self._revision = revision
        self._unpublished += len(batch)
        if not changed and self._waiting and self._unpublished < PUBLISH_SHARE * len(self._entries):
            return None
        self._unpublished = 0
        return self._references()

    def _read_entries(self) -> None:
        """A photo never changes, so its vector is read once."""
        self._entries, size = self._gallery.entries(), 2 * self._embedder.length
        ids = {entry.photo_id for entry in self._entries}
        known = self._vectors | self._gallery.vectors(
            self._embedder.tag, ids - self._vectors.keys()
        )
        self._vectors = {key: known[key] for key in ids & known.keys() if len(known[key]) == size}
        self._waiting = [
            entry.photo_id
            for entry in reversed(self._entries)
            if entry.photo_id not in self._vectors and entry.photo_id not in self._damaged
        ]

    def _embed(self, photo_ids: Sequence[int]) -> None:
        fresh = {}
        for photo_id in photo_ids:
            try:
                fresh[photo_id] = self._embedder.embed(self._gallery.view(photo_id)).to_bytes()
            except NotEnrolledError:
                continue
            except StoreError as error:
                log.warning("Enrolled photo %d is left out: %s", photo_id, error)
                self._damaged.add(photo_id)
        self._vectors |= fresh
        try:
            self._gallery.store_vectors(self._embedder.tag, fresh)
        except StoreError as error:
            log.info("Photos will be embedded again at the next start: %s", error)

    def _references(self) -> References:
        # Someone whose correction is still waiting could be given to the very face it rules out.
        waiting = set(self._waiting)
        unsafe = {e.person_id for e in self._entries if e.counter_example and e.photo_id in waiting}
        ready = [
            entry
            for entry in self._entries
            if entry.photo_id in self._vectors and entry.person_id not in unsafe
        ]
        joined = Embedding.from_bytes(b"".join(self._vectors[entry.photo_id] for entry in ready))
        values = joined.values.reshape(-1, self._embedder.length)
        return References(ready, values, self._scorer)
