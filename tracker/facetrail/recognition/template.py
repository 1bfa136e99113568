"""The embeddings of one face, pooled by quality."""

import functools
import struct
from dataclasses import dataclass
from typing import Self

from facetrail.recognition.fusion import Embedding, stretched, view_weight
from facetrail_models.arrays import Floats

_HEADER = struct.Struct("<ddI")


@dataclass(frozen=True, eq=False)
class Template:
    """A poor view adds little. It takes the same room however many views it holds."""

    mean: Floats
    """The weighted mean of the embeddings' values."""
    mass: float
    """The sum of the weights in that mean."""
    weight: float
    """The quality that the views add up to."""
    count: int

    @classmethod
    def of(cls, embedding: Embedding) -> Self:
        return cls(embedding.values, view_weight(embedding.quality), embedding.quality, 1)

    def plus(self, embedding: Embedding) -> Self:
        return self.merged(Template.of(embedding))

    def merged(self, other: "Template") -> Self:
        mass = self.mass + other.mass
        mean = self.mean + (other.mean - self.mean) * (other.mass / mass)
        return type(self)(mean, mass, self.weight + other.weight, self.count + other.count)

    def to_bytes(self) -> bytes:
        """Like an embedding's, they hold only under the tag of the embedder that made them."""
        return _HEADER.pack(self.mass, self.weight, self.count) + Embedding(self.mean).to_bytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(Embedding.from_bytes(data[_HEADER.size :]).values, *_HEADER.unpack_from(data))

    @functools.cached_property
    def embedding(self) -> Embedding:
        """What the views have in common."""
        return Embedding(stretched(self.mean.copy()))
