"""Reduces overlapping detections to one per face."""

from collections.abc import Iterable

from facetrail.faces import Detection
from facetrail.geometry import Box

MAX_FACES = 200  # in one picture; past it, the least sure ones are left out
SAME_FACE_IOU = 0.35  # two real faces rarely overlap more while both can still be detected
SURE_SCORE = 0.7  # hands, ears and patterns on clothes seldom score more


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


def surest_first(faces: Iterable[Detection]) -> list[Detection]:
    return sorted(faces, key=lambda face: -face.score)
