"""Lightened CNN A and B (Wu, He and Sun, 2015), with the layer names of their Caffe definitions.

Those are `DeepFace_set003.prototxt` and `LightenedCNN_B_deploy.prototxt`. Both networks take
n × 1 × 128 × 128 and give the 512 values of FC1.

From nothing they are trained at a fraction of the cost: a narrow `draft` first, then `widened`.
That copies each channel and leaves the function as it is (Net2Net; Chen et al. 2016).
"""

from collections import OrderedDict
from collections.abc import Callable

import torch
from torch import Tensor, nn

FEATURES = 512

DROPOUT = 0.3
NOISE = 0.3  # of the weights' own deviation; sets the copies of a channel on different paths


class MaxFeatureMap(nn.Module):
    """The larger of each channel in the first half and its partner in the second."""

    def forward(self, maps: Tensor) -> Tensor:
        first, second = maps.chunk(2, dim=1)
        if self.training:  # the same, with a gradient that takes a fraction of the time
            return first + (second - first).relu_()
        return torch.maximum(first, second)


def lightened_a() -> nn.Sequential:
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    inputs = 1
    for number, (filters, kernel) in enumerate(((96, 9), (192, 5), (256, 5), (384, 4)), 1):
        layers[f"conv{number}"] = _convolution(inputs, filters, kernel, padding=0)
        layers[f"pool{number}"] = nn.MaxPool2d(2, ceil_mode=True)  # Caffe rounds 9 / 2 up
        layers[f"max{number}"] = MaxFeatureMap()
        inputs = filters // 2
    layers.update(flatten=nn.Flatten(), fc1=nn.Linear(inputs * 5 * 5, FEATURES))
    return nn.Sequential(layers)


def lightened_b() -> nn.Sequential:
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    inputs = 1
    for number, filters in enumerate((96, 192, 384, 256, 256), 1):
        if number > 1:
            layers[f"conv{number}a"] = _convolution(inputs, 2 * inputs, 1, padding=0)
            layers[f"max{number}a"] = MaxFeatureMap()
        kernel = 5 if number == 1 else 3
        layers[f"conv{number}"] = _convolution(inputs, filters, kernel, padding=kernel // 2)
        if number != 4:
            # The authors pool second. Two maxima commute, and this order is the faster.
            layers[f"pool{number}"] = nn.MaxPool2d(2)
        layers[f"max{number}"] = MaxFeatureMap()
        inputs = filters // 2
    layers.update(flatten=nn.Flatten(), fc1=nn.Linear(inputs * 8 * 8, FEATURES))
    return nn.Sequential(layers)


def _convolution(inputs: int, filters: int, kernel: int, padding: int) -> nn.Conv2d:
    convolution = nn.Conv2d(inputs, filters, kernel, padding=padding)
    nn.init.kaiming_normal_(convolution.weight, nonlinearity="linear")  # Caffe's "xavier"
    return convolution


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
