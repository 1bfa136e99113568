"""Right, wrong and missed names, and the time to a name."""

import statistics
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from facetrail.core.names import name_key


class FaceOutcome(StrEnum):
    """What became of one face in one frame."""

    RIGHT_NAME = "right name"
    WRONG_NAME = "wrong name"
    MISSED_NAME = "no name"
    """An enrolled person has a box, but no name."""
    TRACKED = "tracked"
    """A face has a box, and no name is due."""
    MISSED_FACE = "missed face"
    FALSE_BOX = "false box"


@dataclass(frozen=True)
class NamingScores:
    """Counts are of boxes: a face counts once in each frame."""

    right: int
    wrong: int
    """Someone else's name, on an enrolled person or a stranger."""
    missed: int
    """An enrolled person without a name, or without a box."""
    stray: int
    """A name on a box where the truth has no face."""
    waits: tuple[float, ...]
    """Seconds from each enrolled person's first truth box to their right name."""
    never_named: int
    """Enrolled people in the truth who never got their name."""

    @classmethod
    def total(cls, clips: Sequence[Self]) -> Self:
        return cls(
            sum(clip.right for clip in clips),
            sum(clip.wrong for clip in clips),
            sum(clip.missed for clip in clips),
            sum(clip.stray for clip in clips),
            tuple(wait for clip in clips for wait in clip.waits),
            sum(clip.never_named for clip in clips),
        )

    @property
    def time_to_name(self) -> float | None:
        """The median wait in seconds, among those who were named."""
        return statistics.median(self.waits) if self.waits else None


class NamingTally:
    """Takes each face of each frame. Someone who is not enrolled is due no name."""

    def __init__(self, names: Mapping[int, str], enrolled: Collection[str] | None) -> None:
        known = {name_key(name) for name in (names.values() if enrolled is None else enrolled)}
        self._due = {id: name_key(name) for id, name in names.items() if name_key(name) in known}
        self._counts: Counter[FaceOutcome] = Counter()
        self._first_seen: dict[int, float] = {}
        self._waits: dict[int, float] = {}

    def add(self, truth_id: int, given: str | None, time: float) -> FaceOutcome:
        due = self._due.get(truth_id)
        if due:
            self._first_seen.setdefault(truth_id, time)
        if given is None:
            outcome = FaceOutcome.MISSED_NAME if due else FaceOutcome.TRACKED
        elif name_key(given) == due:
            outcome = FaceOutcome.RIGHT_NAME
            self._waits.setdefault(truth_id, time - self._first_seen[truth_id])
        else:
            outcome = FaceOutcome.WRONG_NAME
        self._counts[outcome] += 1
        return outcome

    def add_stray(self) -> None:
        self._counts[FaceOutcome.FALSE_BOX] += 1

    def scores(self) -> NamingScores:
        return NamingScores(
            self._counts[FaceOutcome.RIGHT_NAME],
            self._counts[FaceOutcome.WRONG_NAME],
            self._counts[FaceOutcome.MISSED_NAME],
            self._counts[FaceOutcome.FALSE_BOX],
            tuple(self._waits.values()),
            len(self._first_seen) - len(self._waits),
        )
