"""The built-in embedder: most of MobileNetV2 (Sandler et al. 2018), and a linear layer."""

from pathlib import Path
from typing import Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from facetrail_models.errors import ModelError
from facetrail_models.hub import HubFile

SIZE = 96  # px; 64 loses a point on held-out pairs, and 128 gains none
FEATURES = 256  # while it trains
KEPT_FEATURES = 128  # the other discriminants add nothing on held-out pairs, and tell rooms apart
IMAGENET = HubFile(
    "timm/mobilenetv2_100.ra_in1k",
    "model.safetensors",
    "55ea4fb3a96010b933710ebf44fc965b070d5cd054d3f35e44f2d1320b4a714e",
)

_STAGES = ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1))  # channels, blocks, stride
_FROZEN = 2  # stages that stay ImageNet's. They see only edges, and would take half of the time
_MAPS = 32 * (SIZE // 8) ** 2 + (64 + 96) * (SIZE // 16) ** 2
REGION_DROPOUT = 0.25  # of 3 × 3 regions, so that each part of a face must tell people apart
DROPOUT = 0.2


class _Block(nn.Module):
    """An inverted residual, whose layers have the names that timm gives them."""

    def __init__(self, inputs: int, outputs: int, stride: int, *, frozen: bool) -> None:
        super().__init__()
        first = outputs < inputs  # the first block has no expansion
        wide = inputs if first else 6 * inputs
        depthwise = nn.Conv2d(wide, wide, 3, stride, 1, groups=wide, bias=False)
        narrow = nn.Conv2d(wide, outputs, 1, bias=False)
        layers = {"conv_dw": depthwise, "conv_pw" if first else "conv_pwl": narrow}
        if not first:
            layers = {"conv_pw": nn.Conv2d(inputs, wide, 1, bias=False)} | layers
        for number, (name, layer) in enumerate(layers.items(), 1):
            self.add_module(name, layer)
            self.add_module(f"bn{number}", nn.BatchNorm2d(layer.out_channels))
            if layer is not narrow:  # a plain ReLU trains a tenth faster
                self.add_module(f"act{number}", nn.ReLU6(True) if frozen else nn.ReLU(True))
        self.residual = inputs == outputs

    def forward(self, maps: Tensor) -> Tensor:
        result = maps
        for layer in self.children():
            result = layer(result)
        return result + maps if self.residual else result


class MobileEmbedder(nn.Module):
    """Takes n × 3 × 96 × 96. Once trained, it averages a face and its mirror image.

    The last layer reads the maps of three stages: with few people to learn from, the early ones
    know strangers as well as the last.
    """

    def __init__(self) -> None:
        super().__init__()
        self.conv_stem, self.bn1 = nn.Conv2d(3, 32, 3, 2, 1, bias=False), nn.BatchNorm2d(32)
        self.blocks, inputs = nn.ModuleList(), 32
        for number, (outputs, count, stride) in enumerate(_STAGES):
            frozen = number < _FROZEN
            rest = (_Block(outputs, outputs, 1, frozen=frozen) for _ in range(count - 1))
            self.blocks.append(nn.Sequential(_Block(inputs, outputs, stride, frozen=frozen), *rest))
            inputs = outputs
        self.norms = nn.ModuleList(nn.BatchNorm2d(s[0], affine=False) for s in _STAGES[_FROZEN:])
        self.fc1 = nn.Linear(_MAPS, FEATURES)
        for part in *self._early(), self.fc1:
            part.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for part in self._early():
            part.eval()
        return self

    def forward(self, faces: Tensor) -> Tensor:
        if self.training:
            maps = functional.dropout(self._maps(faces), DROPOUT)
        else:
            both = self._maps(torch.cat([faces, faces.flip(3)]))
            maps = (both[: faces.shape[0]] + both[faces.shape[0] :]) / 2
        return torch.as_tensor(self.fc1(maps))

    def _early(self) -> list[nn.Module]:
        return [self.conv_stem, self.bn1, *self.blocks[:_FROZEN]]

    def _maps(self, faces: Tensor) -> Tensor:
        maps = functional.relu6(self.bn1(self.conv_stem(faces)), inplace=True)
        stages = []
        for stage in self.blocks:
            maps = stage(maps)
            stages.append(maps)
        read = [norm(maps) for norm, maps in zip(self.norms, stages[_FROZEN:], strict=True)]
        if self.training:
            kept = functional.dropout(faces.new_ones(len(faces), 1, 3, 3), REGION_DROPOUT)
            read = [maps * functional.interpolate(kept, maps.shape[2:]) for maps in read]
        return torch.cat([maps.flatten(1) for maps in read], 1)


def finished(network: nn.Module) -> nn.Module:
    """With a last layer of its final width, which is yet to be fitted."""
    network.fc1 = nn.Linear(_MAPS, KEPT_FEATURES)
    return network


def load_timm_weights(network: nn.Module, path: Path) -> None:
    """Fill the convolutions from a `.safetensors` file of timm's `mobilenetv2_100`."""
    try:
        tensors = load_file(path)
    except (OSError, SafetensorError) as error:
        raise ModelError(f"cannot read {path} as a .safetensors file: {error}") from error
    for name, values in network.state_dict().items():
        if not name.startswith(("norms.", "fc1.")):
            if name not in tensors or tensors[name].shape != values.shape:
                raise ModelError(f"{path} has no {name} of MobileNetV2; is it for another network?")
            values.copy_(tensors[name])
