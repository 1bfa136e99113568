"""Tells which stored sightings a part that is tracked again has found again."""

from collections import defaultdict
from collections.abc import Sequence

from facetrail.history.matching import History
from facetrail.recognition.fusion import Embedding
from facetrail.recognition.identifier import Identifier
from facetrail.storage.recordings import FoundSighting, IndexedPart, StoredSighting

SAME_FACE = 0.01  # false-match rate; lax, since only the few faces of one moment compete
SAME_START = 0.001  # s; the same models begin a visit at the same frame, however poor its views


def pair(
    part: IndexedPart, stored: Sequence[StoredSighting], history: History, identifier: Identifier
) -> dict[str, int]:
    """By visit, the id of a stored sighting that overlaps it and shows the same face."""
    faces = history.embedded([old.id for old in stored])
    candidates = []
    for place, new in enumerate(part.sightings):
        for old in [old for old in stored if _overlap(old, new)]:
            rate = 1.0
            if new.vector and old.id in faces:
                face = Embedding.from_bytes(new.vector)
                rate = identifier.false_match_rates_by_setting([face], [faces[old.id]]).item()
            repeat = old.grade == part.grade and abs(old.started - new.started) < SAME_START
            if repeat or rate <= SAME_FACE:
                candidates.append((not repeat, rate, place, old))
    same: dict[str, int] = {}
    taken: dict[int, list[FoundSighting]] = defaultdict(list)
    for *_, place, old in sorted(candidates):
        new, rivals = part.sightings[place], taken[old.id]
        # One that stays may cover several visits. One that is redone becomes a single visit.
        stays = old.corrected or old.grade >= part.grade
        if new.visit not in same and all(stays and not _overlap(new, rival) for rival in rivals):
            same[new.visit] = old.id
            rivals.append(new)
    return same


def _overlap(a: StoredSighting | FoundSighting, b: FoundSighting) -> bool:
    return a.started <= b.ended and b.started <= a.ended
