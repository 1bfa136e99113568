"""The embedders that can be trained, each with its input and what training it needs."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from torch import nn

from facetrail_models.embedder_spec import EmbedderSpec
from facetrail_models.networks import fusion_cnn, lightened, vgg_face
from facetrail_models.networks.kinds import NetworkKind


@dataclass(frozen=True)
class Recipe:
    build: Callable[[], nn.Module]
    spec: EmbedderSpec
    dimensions: int
    batch: int
    rate: float
    """AdamW's peak learning rate."""
    epochs: int
    published: bool
    """Its authors publish Caffe weights."""


_FUSION_INPUT = EmbedderSpec(size=fusion_cnn.SIZE, colour="grey", margin=-0.06)
# Its authors put the eyes 40 px from the top, and the mouth 48 px below them.
_LIGHTENED_INPUT = EmbedderSpec(size=128, colour="grey", scale=1 / 256, margin=-0.015, drop=0.143)
# It was trained on loose crops of the whole head, less the mean colour of those photos.
_VGG_INPUT = EmbedderSpec(
    size=224, colour="bgr", mean=(93.594, 104.7624, 129.1863), alignment="eyes", margin=0.15
)


def _lightened(build: Callable[[], nn.Module]) -> Recipe:
    return Recipe(build, _LIGHTENED_INPUT, lightened.FEATURES, 32, 3e-4, 30, published=True)


def _vgg_face(*, fc7: bool) -> Recipe:
    build = functools.partial(vgg_face.vgg_face, fc7=fc7)
    return Recipe(build, _VGG_INPUT, vgg_face.FEATURES, 8, 3e-5, 30, published=True)


RECIPES = {
    NetworkKind.FUSION_CNN: Recipe(
        fusion_cnn.FusionEmbedder,
        _FUSION_INPUT,
        fusion_cnn.FEATURES,
        128,
        4e-3,
        120,
        published=False,
    ),
    NetworkKind.LIGHTENED_A: _lightened(lightened.lightened_a),
    NetworkKind.LIGHTENED_B: _lightened(lightened.lightened_b),
    NetworkKind.VGG_FACE_FC6: _vgg_face(fc7=False),
    NetworkKind.VGG_FACE_FC7: _vgg_face(fc7=True),
}
