"""The embeddings of one face, pooled by quality."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from facetrail.recognition.fusion import Embedding, stretched, view_weight
from facetrail_models.arrays import Floats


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

    @staticmethod
    def joined(templates: Iterable["Template"]) -> "Template":
        """Of all their views. There must be at least one."""
        return functools.reduce(Template.merged, templates)

    def plus(self, embedding: Embedding) -> Self:
        return self.merged(Template.of(embedding))

    def merged(self, other: "Template") -> Self:
        mass = self.mass + other.mass
        mean = self.mean + (other.mean - self.mean) * (other.mass / mass)
        return type(self)(mean, mass, self.weight + other.weight, self.count + other.count)

    @functools.cached_property
    def embedding(self) -> Embedding:
        """What the views have in common."""
        return Embedding(stretched(self.mean.copy()))
