"""Reduces overlapping detections to one per face."""

from collections.abc import Iterable

import numpy as np

from facetrail.core.faces import Detection
from facetrail.core.geometry import Box, iou_matrix
from facetrail_models.arrays import Floats

MAX_FACES = 200  # in one picture; past it, the least sure ones are left out
SAME_FACE_IOU = 0.35  # two real faces rarely overlap more while both can still be detected
VOTING_IOU, VOTING_POWER = 0.6, 8  # cells that overlap this much vote, by this power of their score
SURE_SCORE = 0.7  # enough to start a track on; hands, ears and patterns seldom score more
FACE_SCORE = 0.77  # parts the mean scores of faces from false tracks': scripts/fit_face_score.py
PLAIN_SCORE = 0.85  # of a face that no other crop or turn would show better
CLEAR_SCORE = 0.88  # non-faces, and faces that are the wrong way up, hardly ever score it


def distinct(faces: Iterable[Detection]) -> list[Detection]:
    """Of detections that show one face, keep the first."""
    kept: list[Detection] = []
    for face in faces:
        if not any(same_face(face.box, other.box) for other in kept):
            kept.append(face)
            if len(kept) == MAX_FACES:
                break
    return kept


def same_face(a: Box, b: Box) -> bool:
    """The boxes mostly overlap, or one is a part of the other."""
    shared = a.shared(b)
    return shared > 0 and shared > min(
        SAME_FACE_IOU * (a.area + b.area - shared), 0.8 * min(a.area, b.area)
    )


def voted(best: Floats, rows: Floats) -> Floats:
    """For each of YuNet's `best` rows, the mean of the rows that show the same face."""
    votes = (iou_matrix(best[:, :4], rows[:, :4]) > VOTING_IOU) * rows[:, 4] ** VOTING_POWER
    return np.asarray(votes @ rows / votes.sum(axis=1, keepdims=True))


def surest_first(faces: Iterable[Detection]) -> list[Detection]:
    return sorted(faces, key=lambda face: -face.score)
