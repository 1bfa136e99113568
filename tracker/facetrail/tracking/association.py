"""Optimal assignment of detections to tracks."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from facetrail.core.geometry import Box, iou_matrix


def assign(tracks: Sequence[Box], faces: Sequence[Box], min_iou: float) -> list[tuple[int, int]]:
    """The pairs of indices with the greatest total overlap, each overlapping by `min_iou`."""
    if not tracks or not faces:
        return []
    overlap = iou_matrix(tracks, faces)
    overlap[overlap < min_iou] = 0
    rows, columns = linear_sum_assignment(overlap, maximize=True)
    kept = np.nonzero(overlap[rows, columns])
    return list(zip(rows[kept].tolist(), columns[kept].tolist(), strict=True))
