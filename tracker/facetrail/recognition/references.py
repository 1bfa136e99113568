"""The gallery's descriptions as arrays, and how they are kept up to date."""

import logging
from collections.abc import Sequence

import numpy as np

from facetrail.errors import StoreError
from facetrail.recognition.fusion import CNN, Describer, Description, normalised, view_weight
from facetrail.storage.gallery import Entry, Gallery, NotEnrolledError
from facetrail_models.arrays import Floats

log = logging.getLogger(__name__)

EXHAUSTIVE = 64  # people; up to here every photo is compared with every view
SHORTLIST = 16  # people whose photos are compared in a larger gallery
STORE_EVERY = 200  # photos; what an interrupted start-up has to describe again


class References:
    """Everyone who has a photo, numbered from 0. It never changes, so threads may share it."""

    def __init__(self, entries: Sequence[Entry], values: Floats) -> None:
        """`values` has a description per entry."""
        counter = np.array([entry.counter_example for entry in entries], bool)
        ids = np.array([entry.person_id for entry in entries], int)
        order = np.flatnonzero(~counter)[np.argsort(ids[~counter], kind="stable")]
        people, starts, counts = np.unique(ids[order], return_index=True, return_counts=True)
        self.names = [entries[index].name for index in order[starts]]
        self.photos = values[order]
        """Person after person."""
        self.counts = counts
        self._starts = starts
        self.means = _means(self.photos, starts)
        """Each person's photos, pooled."""
        self._index = np.ascontiguousarray(self.means[:, CNN])
        self.corrections = {
            int(np.searchsorted(people, person)): values[counter & (ids == person)]
            for person in np.intersect1d(ids[counter], people)
        }
        """By person, the views that the user said are someone else."""

    def shortlist(self, probe: Description) -> Floats:
        """The people worth a closer look, in rising order."""
        if len(self.names) <= EXHAUSTIVE:
            return np.arange(len(self.names))
        return np.sort(np.argpartition(self._index @ probe.cnn, -SHORTLIST)[-SHORTLIST:])

    def photos_of(self, people: Floats) -> Floats:
        """These people's photos, person after person."""
        if len(people) == len(self.names):
            return self.photos
        counts = self.counts[people]
        shift = np.repeat(self._starts[people] - (np.cumsum(counts) - counts), counts)
        return np.asarray(self.photos[shift + np.arange(len(shift))])


class ReferenceLoader:
    """Follows a gallery, and describes the photos that have no vector of these models yet."""

    def __init__(self, gallery: Gallery, describer: Describer) -> None:
        self._gallery, self._describer = gallery, describer
        self._revision: int | None = None
        self._vectors: dict[int, bytes] = {}
        self._damaged: set[int] = set()
        self._entries: list[Entry] = []
        self._waiting: list[int] = []

    def load(self, most: int | None = None) -> References | None:
        """New references if anything changed, after describing at most `most` photos."""
        revision = self._gallery.revision()
        changed = revision != self._revision
        if changed:
            self._read_entries()
            self._revision = revision
        elif not self._waiting:
            return None
        batch = self._waiting[:most]
        if len(batch) > STORE_EVERY:
            log.warning("Describing %d enrolled photos for these models, once.", len(batch))
        for start in range(0, len(batch), STORE_EVERY):
            self._describe(batch[start : start + STORE_EVERY])
        del self._waiting[:most]
        return self._references() if changed or not self._waiting else None

    def _read_entries(self) -> None:
        held = max(self._vectors, default=0)
        self._entries = self._gallery.entries(self._describer.tag, after=held)
        size = 2 * self._describer.length
        self._vectors = {
            entry.photo_id: vector
            for entry in self._entries
            if len(vector := entry.vector or self._vectors.get(entry.photo_id, b"")) == size
        }
        self._waiting = [
            entry.photo_id
            for entry in reversed(self._entries)
            if entry.photo_id not in self._vectors and entry.photo_id not in self._damaged
        ]

    def _describe(self, photo_ids: Sequence[int]) -> None:
        fresh = {}
        for photo_id in photo_ids:
            try:
                view = self._gallery.view(photo_id)
            except NotEnrolledError:
                continue
            except StoreError as error:
                log.warning("Enrolled photo %d is left out: %s", photo_id, error)
                self._damaged.add(photo_id)
                continue
            fresh[photo_id] = self._describer.describe(view).to_bytes()
        self._vectors |= fresh
        self._gallery.store_vectors(self._describer.tag, fresh)

    def _references(self) -> References:
        # Someone whose correction is still waiting could be given to the very face it rules out.
        waiting = set(self._waiting)
        unsafe = {e.person_id for e in self._entries if e.counter_example and e.photo_id in waiting}
        ready = [
            entry
            for entry in self._entries
            if entry.photo_id in self._vectors and entry.person_id not in unsafe
        ]
        joined = Description.from_bytes(b"".join(self._vectors[entry.photo_id] for entry in ready))
        return References(ready, joined.values.reshape(-1, self._describer.length))


def _means(photos: Floats, starts: Floats) -> Floats:
    weights = view_weight(photos[:, :1])
    return normalised(np.add.reduceat(photos * weights, starts) / np.add.reduceat(weights, starts))
