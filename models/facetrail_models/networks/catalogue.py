"""The embedders that can be trained, each with its input and what training it needs."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import nn

from facetrail_models.embedder import EmbedderSpec
from facetrail_models.networks import fusion_cnn


@dataclass(frozen=True)
class Recipe:
    build: Callable[[], nn.Module]
    spec: EmbedderSpec
    dimensions: int
    batch: int
    rate: float
    """AdamW's peak learning rate."""


FUSION = Recipe(
    fusion_cnn.FusionEmbedder, EmbedderSpec(size=64, colour="grey", margin=-0.06), 120, 128, 4e-3
)
