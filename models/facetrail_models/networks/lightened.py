"""Lightened CNN A and B (Wu, He and Sun, 2015), with the layer names of their Caffe definitions.

Both take n × 1 × 128 × 128 and give the 512 values of FC1.
"""

from collections import OrderedDict

import torch
from torch import Tensor, nn

FEATURES = 512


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
