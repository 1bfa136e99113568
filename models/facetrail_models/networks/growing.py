"""Trains a Lightened CNN from nothing at a fraction of its cost: narrow first, then widened.

Widening copies each channel and leaves the function as it is (Net2Net; Chen et al. 2016).
"""

from collections import OrderedDict
from collections.abc import Callable

import torch
from torch import Tensor, nn

from facetrail_models.networks.lightened import MaxFeatureMap

DROPOUT = 0.3
NOISE = 0.3  # of the weights' own deviation; sets the copies of a channel on different paths


def draft(build: Callable[[], nn.Sequential], narrower: int) -> nn.Sequential:
    """The network with so many times fewer channels, and with batch normalisation."""
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    for name, layer in build().named_children():
        if isinstance(layer, nn.Conv2d):
            sides, padding = layer.kernel_size[0], int(layer.padding[0])
            inputs, outputs = max(1, layer.in_channels // narrower), layer.out_channels // narrower
            layer = nn.Conv2d(inputs, outputs, sides, padding=padding, bias=False)
        elif isinstance(layer, MaxFeatureMap):
            layers[f"norm{name}"] = nn.BatchNorm2d(outputs, affine=False)
        elif isinstance(layer, nn.Linear):
            layers["dropout"] = nn.Dropout(DROPOUT)
            layer = nn.Linear(layer.in_features // narrower, layer.out_features)
        layers[name] = layer
    return nn.Sequential(layers)


def widened(narrow: nn.Module, wide: nn.Sequential) -> nn.Sequential:
    """Fill one `draft` from a narrower one."""
    known, channels = narrow.cpu().state_dict(), 1
    for name, target in wide.state_dict().items():
        values = known[name]
        if values.ndim > 1:
            values = _shared_out(values.reshape(len(values), channels, -1), target[0].numel())
            channels = len(values) // 2
        if values.ndim:
            values = values.repeat_interleave(len(target) // len(values), 0)
        target.copy_(values.reshape(target.shape))
    return wide


def _shared_out(weights: Tensor, size: int) -> Tensor:
    """Divide the weights of each input channel unevenly among its copies."""
    outputs, channels, rest = weights.shape
    copies = size // (channels * rest)
    noise = NOISE * weights.std() * torch.randn(outputs, channels, copies, rest)
    return weights[:, :, None] / copies + (noise - noise.mean(2, keepdim=True)) / copies


def finished(trained: nn.Module, build: Callable[[], nn.Sequential]) -> nn.Sequential:
    """The authors' network, from a `draft` of full width. Pooling commutes with the scaling."""
    network = build()
    for name, layer in trained.cpu().eval().named_children():
        if isinstance(layer, nn.Conv2d):
            last = name, layer
        elif isinstance(layer, nn.BatchNorm2d):
            setattr(network, last[0], nn.utils.fuse_conv_bn_eval(last[1], layer))
        elif isinstance(layer, nn.Linear):
            setattr(network, name, layer)
    return network.eval()
