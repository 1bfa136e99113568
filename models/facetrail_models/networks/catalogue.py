"""The embedders that can be trained, each with its input and what training it needs."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from torch import nn

from facetrail_models.embedder import EmbedderSpec
from facetrail_models.hub import HubFile
from facetrail_models.networks import NetworkKind, fusion_cnn, lightened, mobilenet, vgg_face
from facetrail_models.networks.caffe import load_caffe_weights


def _unchanged(network: nn.Module) -> nn.Module:
    return network


@dataclass(frozen=True)
class TrainingStage:
    rate: float
    """AdamW's peak learning rate."""
    share: float = 1.0
    """Of the epochs."""
    prepare: Callable[[nn.Module], nn.Module] = _unchanged
    """Makes this stage's network from the one before."""


@dataclass(frozen=True)
class Recipe:
    build: Callable[[], nn.Module]
    spec: EmbedderSpec
    dimensions: int
    batch: int
    epochs: int
    stages: tuple[TrainingStage, ...]
    finish: Callable[[nn.Module], nn.Module] = _unchanged
    load: Callable[[nn.Module, Path], None] | None = None
    """Reads published weights."""
    start: HubFile | None = None
    """The weights to start from if none are given. They are not yet an embedder's."""
    fitted_first: bool = False
    fitted_last: bool = False
    """Whether the layer `fc1` is fitted in closed form before training, and after it."""
    bits: Literal[8, 16, 32] = 32
    """In which the file holds its largest layers."""


_MOBILENET_INPUT = EmbedderSpec(
    size=mobilenet.SIZE, mean=(123.675, 116.28, 103.53), scale=0.0174, margin=-0.05
)
_FUSION_INPUT = EmbedderSpec(size=fusion_cnn.SIZE, colour="grey", margin=-0.06)
# Its authors put the eyes 40 px from the top, and the mouth 48 px below them.
_LIGHTENED_INPUT = EmbedderSpec(size=128, colour="grey", scale=1 / 256, margin=-0.015, drop=0.143)
# It was trained on loose crops of the whole head, less the mean colour of those photos.
_VGG_INPUT = EmbedderSpec(
    size=224, colour="bgr", mean=(93.594, 104.7624, 129.1863), alignment="eyes", margin=0.15
)


def _lightened(build: Callable[[], nn.Sequential]) -> Recipe:
    stages = (TrainingStage(3e-4),)
    return Recipe(
        build, _LIGHTENED_INPUT, lightened.FEATURES, 32, 30, stages, load=load_caffe_weights
    )


def _grown(build: Callable[[], nn.Sequential]) -> Recipe:
    def widen(narrower: int) -> Callable[[nn.Module], nn.Module]:
        return lambda last: lightened.widened(last, lightened.draft(build, narrower))

    # An epoch at half width costs about 4 times one at a quarter, and at full width 13 times.
    stages = (
        TrainingStage(2e-3, 0.925),
        TrainingStage(4e-4, 0.06, widen(2)),
        TrainingStage(1e-4, 0.015, widen(1)),
    )
    return replace(
        _lightened(build),
        build=functools.partial(lightened.draft, build, 4),
        stages=stages,
        finish=functools.partial(lightened.finished, build=build),
        load=None,
        fitted_last=True,
    )


def _vgg_face(*, fc7: bool) -> Recipe:
    build, stages = functools.partial(vgg_face.vgg_face, fc7=fc7), (TrainingStage(3e-5),)
    return Recipe(build, _VGG_INPUT, vgg_face.FEATURES, 8, 30, stages, load=load_caffe_weights)


RECIPES = {
    NetworkKind.FUSION_CNN: Recipe(
        fusion_cnn.FusionEmbedder,
        _FUSION_INPUT,
        fusion_cnn.FEATURES,
        128,
        120,
        (TrainingStage(4e-3),),
    ),
    NetworkKind.MOBILENET: Recipe(
        mobilenet.MobileEmbedder,
        _MOBILENET_INPUT,
        mobilenet.FEATURES,
        32,
        45,
        (TrainingStage(3e-3),),
        finish=mobilenet.finished,
        load=mobilenet.load_timm_weights,
        start=mobilenet.IMAGENET,
        fitted_first=True,
        fitted_last=True,
        bits=8,
    ),
    NetworkKind.LIGHTENED_A: _lightened(lightened.lightened_a),
    NetworkKind.LIGHTENED_B: _lightened(lightened.lightened_b),
    NetworkKind.VGG_FACE_FC6: _vgg_face(fc7=False),
    NetworkKind.VGG_FACE_FC7: _vgg_face(fc7=True),
}

FROM_NOTHING = RECIPES | {
    NetworkKind.LIGHTENED_A: _grown(lightened.lightened_a),
    NetworkKind.LIGHTENED_B: _grown(lightened.lightened_b),
}
"""The recipes for when no weights are given."""
