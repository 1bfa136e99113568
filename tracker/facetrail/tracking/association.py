"""Optimal assignment of detections to tracks."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from facetrail.core.geometry import Box, iou_matrix
from facetrail_models.arrays import Floats

SLIP = 0.5  # face sizes by which a box may be off, beyond what the Kalman filter knows of
SIZE_ERROR = 0.25  # the standard deviation of the logarithm of a lost face's growth
MOST_DEVIATION = 0.7  # face sizes; the filter allows for a sprint, but hidden faces stay near
NEWCOMER = 0.02  # the density of new faces, per square face size, that a lost face has to beat


def assign(tracks: Sequence[Box], faces: Sequence[Box], min_iou: float) -> list[tuple[int, int]]:
    """The pairs of indices with the greatest total overlap, each overlapping by `min_iou`."""
    if not tracks or not faces:
        return []
    overlap = iou_matrix(tracks, faces)
    return _best_pairs(overlap * (overlap >= min_iou))


def assign_lost(tracks: Sequence[tuple[Box, float]], faces: Sequence[Box]) -> list[tuple[int, int]]:
    """The likeliest pairs for tracks that flow has lost, each given with its standard deviation.

    A pair is made only if the track explains the detection better than a newcomer would. The
    reach so grows with the deviation, from 1.3 to 1.9 face sizes.
    """
    if not tracks or not faces:
        return []
    return _best_pairs(np.array([[_log_odds(*track, face) for face in faces] for track in tracks]))


def _log_odds(expected: Box, deviation: float, face: Box) -> float:
    variance = min(deviation, MOST_DEVIATION) ** 2 + SLIP**2
    distance = math.dist(expected.centre, face.centre) / expected.size
    growth = math.log(face.size / expected.size) / SIZE_ERROR
    return -(distance**2 / variance + growth**2) / 2 - math.log(math.tau * variance * NEWCOMER)


def _best_pairs(gains: Floats) -> list[tuple[int, int]]:
    """The assignment with the greatest total gain. A pair that gains nothing is not made."""
    (rows,) = (gains.max(axis=1) > 0).nonzero()
    columns = gains[rows].argmax(axis=1)
    if len(set(columns.tolist())) < len(rows):  # not every track can have its first choice
        rows, columns = solver()(np.maximum(gains, 0), maximize=True)
    kept = gains[rows, columns] > 0
    return list(zip(rows[kept].tolist(), columns[kept].tolist(), strict=True))


def solver() -> Callable[..., tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """It takes a fifth of a second to load, and most videos never need it."""
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment  # type: ignore[no-any-return]
