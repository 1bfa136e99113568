"""The small CNN that checks a Viola-Jones window and finds the box and landmarks in it."""

import torch
from torch import Tensor, nn

OUTPUTS = 15


class LandmarkNet(nn.Module):
    """Takes n × 1 × 48 × 48 grey levels. `facetrail.detection.landmarks` reads its 15 outputs."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        inputs = 1
        for outputs, kernel, stride in ((16, 5, 2), (32, 3, 2), (32, 3, 1), (64, 3, 2), (96, 3, 2)):
            convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
            layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
            inputs = outputs
        layers += [nn.Flatten(), nn.Linear(inputs * 9, 160), nn.BatchNorm1d(160), nn.ReLU()]
        self.body = nn.Sequential(*layers)
        self.head = nn.Linear(160, OUTPUTS)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, grey: Tensor) -> Tensor:
        # The root lifts shadows. Standardising removes exposure and the range of video's luma.
        root = torch.sqrt(grey + 1)
        centred = root - root.mean((2, 3), keepdim=True)
        features = self.body(centred / (centred.abs().mean((2, 3), keepdim=True) + 0.1))
        with torch.autocast(grey.device.type, enabled=False):  # bfloat16 is too coarse for places
            return torch.as_tensor(self.head(features.float()))
