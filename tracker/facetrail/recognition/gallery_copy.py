"""The gallery's names and vectors, for a process that must not open the store."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from facetrail.core.faces import FaceView
from facetrail.recognition.identifier import Identifier
from facetrail.storage.gallery import Entry, Gallery, NotEnrolledError
from facetrail_models.errors import ModelError
from facetrail_models.sets import ModelSet


@dataclass
class GalleryCopy:
    """It holds no picture, and can stand in for the gallery wherever faces are only named."""

    number: int
    """The gallery's revision."""
    tag: str
    embedded: tuple[Entry, ...]

    @classmethod
    def of(cls, gallery: Gallery, models: ModelSet) -> Self:
        number = gallery.revision()
        tag = Identifier(models, gallery).tag  # making one embeds the photos that lack a vector
        return cls(number, tag, tuple(entry for entry in gallery.entries(tag) if entry.vector))

    def update(self, newer: Self) -> None:
        """The number comes last, so a thread that sees it also sees the entries."""
        self.embedded = newer.embedded
        self.number = newer.number

    def revision(self) -> int:
        return self.number

    def entries(self, tag: str, after: int = 0) -> list[Entry]:
        if tag != self.tag:
            raise ModelError("a worker embeds faces otherwise: it has another facetrail version")
        return list(self.embedded)

    def view(self, photo_id: int) -> FaceView:
        raise NotEnrolledError(f"there is no photo {photo_id}")

    def store_vectors(self, tag: str, vectors: Mapping[int, bytes]) -> None:
        """Never has any to store, since there is no picture to embed."""
