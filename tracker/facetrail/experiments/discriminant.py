"""Fits a network's last layer in closed form: PCA, then linear discriminant analysis.

With a few thousand photos, this knows strangers far better than a layer learnt by gradients.
"""

import numpy as np
import scipy.linalg
import torch
from torch import Tensor, nn

from facetrail_models.arrays import Floats

COMPONENTS = 600  # principal components that the discriminants are chosen from
DISCRIMINANTS = 256  # more only add noise; a wider layer's other outputs stay 0
SHRINKAGE = 0.3  # of the mean variance within a person, added in every direction


def fit_layer(layer: nn.Linear, inputs: Tensor, people: Floats, evenness: float = 0.0) -> None:
    """`inputs` has a row for each face, and `people` says whose it is.

    At an `evenness` of 0 one person varies alike in all outputs, and at 0.5 all people do.
    """
    mean = inputs.mean(0)
    centred = inputs - mean
    torch.manual_seed(0)
    basis = torch.svd_lowrank(centred, min(COMPONENTS, *centred.shape), niter=1)[2]
    ratios, directions = _discriminants((centred @ basis).double().numpy(), people)
    directions *= ratios.clip(1e-3 * ratios[0]) ** -evenness
    kept = min(DISCRIMINANTS, layer.out_features, len(directions))
    weight = torch.zeros(layer.weight.shape)
    weight[:kept] = (basis @ torch.tensor(directions[:, :kept], dtype=torch.float32)).T
    layer.load_state_dict({"weight": weight, "bias": -weight @ mean})


def _discriminants(rows: Floats, people: Floats) -> tuple[Floats, Floats]:
    """Falling ratios of all variance to that within a person, and a column for each."""
    _, owners, counts = np.unique(people, return_inverse=True, return_counts=True)
    sums = np.zeros((len(counts), rows.shape[1]))
    np.add.at(sums, owners, rows)
    weights = counts[owners, None] ** -0.25  # so a person counts by the root of their photos
    total, within = rows * weights, (rows - (sums / counts[:, None])[owners]) * weights
    scatter = within.T @ within / ((counts - 1) / np.sqrt(counts)).sum()
    scatter += (SHRINKAGE * scatter.diagonal().mean() + 1e-9) * np.eye(len(scatter))
    ratios, directions = scipy.linalg.eigh(total.T @ total, scatter)
    return ratios[::-1], np.array(directions[:, ::-1])
