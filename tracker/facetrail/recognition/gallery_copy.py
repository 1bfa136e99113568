"""The gallery's names and vectors, for a process that must not open the store."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from facetrail.core.errors import NotEnrolledError
from facetrail.core.faces import FaceView, GalleryEntry
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.loading import PhotoSource
from facetrail_models.errors import ModelError
from facetrail_models.sets import ModelSet


@dataclass
class GalleryCopy:
    """It holds no picture, and can stand in for the gallery wherever faces are only named."""

    number: int
    """The gallery's revision."""
    tag: str
    embedded: Mapping[GalleryEntry, bytes]

    @classmethod
    def of(cls, gallery: PhotoSource, models: ModelSet) -> Self:
        number = gallery.revision()
        tag = Identifier(models, gallery).tag  # making one embeds the photos that lack a vector
        entries = {entry.photo_id: entry for entry in gallery.entries()}
        vectors = gallery.vectors(tag, entries)
        return cls(number, tag, {entries[key]: vectors[key] for key in entries if key in vectors})

    def update(self, newer: Self) -> None:
        """The number comes last, so a thread that sees it also sees the entries."""
        self.embedded = newer.embedded
        self.number = newer.number

    def revision(self) -> int:
        return self.number

    def entries(self) -> list[GalleryEntry]:
        return list(self.embedded)

    def vectors(self, tag: str, photo_ids: Iterable[int]) -> dict[int, bytes]:
        if tag != self.tag:
            raise ModelError("a worker embeds faces otherwise: it has another facetrail version")
        return {entry.photo_id: vector for entry, vector in self.embedded.items()}

    def view(self, photo_id: int) -> FaceView:
        raise NotEnrolledError(f"there is no photo {photo_id}")

    def store_vectors(self, tag: str, vectors: Mapping[int, bytes]) -> None:
        """Never has any to store, since there is no picture to embed."""
