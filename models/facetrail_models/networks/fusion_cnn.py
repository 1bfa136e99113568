"""The fusion paper's CNN: three 3 × 3 convolutions of 8, 16 and 32 filters, then 250 and 120."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

SIZE = 64
FEATURES = 120

BLACK = 4.0  # grey levels added before the logarithm, so that noise in shadows stays small
NEIGHBOURHOOD = 2.5  # px, a Gaussian's sigma: about the width of an eye
FLAT = 0.04  # log contrast; a region flatter than this is not amplified any further


class FusionCnn(nn.Sequential):
    """Takes n × 1 × 64 × 64 and gives the 120 values of the last hidden layer, before its ReLU.

    `batch_norm` is our addition. It folds into the weights, and leaves the paper's network.
    """

    def __init__(self, *, batch_norm: bool = False) -> None:
        layers: list[nn.Module] = []
        for inputs, outputs in itertools.pairwise((1, 8, 16, 32)):
            # Pooling before the ReLU gives the same values from a quarter of the work.
            layers += [nn.Conv2d(inputs, outputs, 3), nn.MaxPool2d(2)]
            layers += [nn.BatchNorm2d(outputs)] * batch_norm + [nn.ReLU()]
        layers += [nn.Flatten(), nn.Linear(6 * 6 * 32, 250)]
        layers += [nn.BatchNorm1d(250)] * batch_norm + [nn.ReLU(), nn.Linear(250, FEATURES)]
        super().__init__(*layers)


class LocalContrast(nn.Module):
    """Keeps texture and drops lighting: the logarithm, less its local mean, over its deviation."""

    blur: Tensor

    def __init__(self) -> None:
        super().__init__()
        steps = torch.arange(SIZE, dtype=torch.float32)
        weights = torch.exp(-0.5 * ((steps[:, None] - steps) / NEIGHBOURHOOD) ** 2)
        weights[weights < 1e-4] = 0
        self.register_buffer("blur", weights / weights.sum(1, keepdim=True))

    def forward(self, grey: Tensor) -> Tensor:
        with torch.autocast(grey.device.type, enabled=False):
            light = torch.log((grey + BLACK) / 64)
            detail = light - self.blur @ light @ self.blur.T
            return detail / (self.blur @ detail.abs() @ self.blur.T + FLAT)


class FusionEmbedder(nn.Module):
    """The paper's CNN as an embedder, on grey levels of 0 to 255.

    Once trained, it adds the vectors of the face and of its mirror image.
    """

    def __init__(self) -> None:
        super().__init__()
        self.contrast = LocalContrast()
        self.cnn = nn.Sequential(
            *FusionCnn(batch_norm=True), nn.BatchNorm1d(FEATURES, affine=False)
        )

    def forward(self, grey: Tensor) -> Tensor:
        face = self.contrast(grey)
        if self.training:
            return torch.as_tensor(self.cnn(face))
        both = functional.normalize(self.cnn(torch.cat([face, face.flip(3)])))
        return both[: grey.shape[0]] + both[grey.shape[0] :]
