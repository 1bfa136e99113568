"""One look at a face: the question that a pipeline asks, and the recogniser thread's answer.

Both are immutable, so the two threads share nothing else.
"""

from dataclasses import dataclass, field, replace
from operator import itemgetter

from facetrail.faces import FaceView
from facetrail.recognition.evidence import Evidence
from facetrail.recognition.identifier import Identifier, Verdict
from facetrail.recognition.quality import GOOD_QUALITY

KEPT_VIEWS = 5

# Each limit is on the chance that two different people look as alike as the two faces do.
SAME_CHANCE = 1e-3  # a face that stayed in place is surely the same one
UNBROKEN_CHANCE = 0.01  # ...or this will do where it kept its name, as flow never lost it
PROBABLE_CHANCE = 0.1  # ...or probably, which is enough for its id but not for its name
OTHER_CHANCE = 0.6  # from here on, good views show someone else
REJOIN_CHANCE = 1e-4  # a face is surely one that had gone; shared among all who have gone
NEARBY_CHANCE = 0.3  # ...or probably, where it turns up about where that one vanished
LEAD = 0.03  # another face must be this much less of a chance than the claimed one to replace it


@dataclass(frozen=True)
class Record:
    """All that is known of one face."""

    evidence: Evidence = field(default_factory=Evidence)
    ranked_views: tuple[tuple[float, FaceView], ...] = ()
    """The best views with their quality, best first."""

    @property
    def quality(self) -> float:
        return max((view.quality for view in self.evidence.descriptions), default=0.0)

    def with_views(self, *views: tuple[float, FaceView]) -> "Record":
        ranked = sorted([*self.ranked_views, *views], key=lambda pair: -pair[0])
        return replace(self, ranked_views=tuple(ranked[:KEPT_VIEWS]))

    def then(self, later: "Record") -> "Record":
        evidence = self.evidence
        for description, time in zip(
            later.evidence.descriptions, later.evidence.times, strict=True
        ):
            evidence = evidence.plus(description, time)
        return replace(self, evidence=evidence).with_views(*later.ranked_views)


@dataclass(frozen=True)
class Absent:
    """A face that has an id and is not in view."""

    id: int
    name: str | None
    record: Record
    nearness: float
    """0 to 1: how well the face in question fits the place and time at which this one vanished."""

    def allowance(self, quality: float) -> float:
        """The share of NEARBY_CHANCE that applies to a view of this quality.

        A face that was never seen well cannot match well, while two clear views must.
        """
        seen = self.record.quality
        return self.nearness * (1 - 0.8 * seen) ** 2 * (1 - 0.9 * (seen * quality) ** 2)


@dataclass(frozen=True)
class Look:
    view: FaceView | None
    """None asks only for a fresh verdict on the record."""
    time: float
    record: Record
    """Of the views that flow vouches to be of this face."""
    held: str | None
    """The name that the track has now."""
    claimed: Record | None
    """Of the face whose id the track carries, if it is in doubt that this is still that face."""
    absent: tuple[Absent, ...]


@dataclass(frozen=True)
class Answer:
    record: Record
    verdict: Verdict
    same: bool | None = None
    """Whether it is the claimed or rejoined face. None if that is still open."""
    rejoins: int | None = None
    """The id of the absent face that it is."""


def answer(identifier: Identifier, look: Look) -> Answer:
    record, same, rejoins = look.record, None, None
    if look.view is not None:
        description = identifier.describe(look.view)
        record = replace(record, evidence=record.evidence.plus(description, look.time))
        record = record.with_views((description.quality, look.view))
        record, same, rejoins = _recall(identifier, look, record)
    held = look.held if not rejoins and (same or not look.claimed) else None
    verdict = identifier.judge(record.evidence, held)
    if verdict.name and not same:
        namesake = next((other.id for other in look.absent if other.name == verdict.name), None)
        if namesake:
            same, rejoins = True, namesake
    return Answer(record, verdict, same, rejoins)


def _recall(
    identifier: Identifier, look: Look, record: Record
) -> tuple[Record, bool | None, int | None]:
    """Compare the views since a doubt, or of a new track, with earlier faces."""

    def chance(other: Record) -> float:
        return identifier.likeness(record.evidence.descriptions, other.evidence.descriptions)

    own = chance(look.claimed) if look.claimed else 1.0
    ranked = sorted(((chance(other.record), other) for other in look.absent), key=itemgetter(0))
    if ranked and ranked[0][0] * len(ranked) <= min(REJOIN_CHANCE, own * LEAD):
        return ranked[0][1].record.then(record), True, ranked[0][1].id
    nearby = [
        (value / other.allowance(record.quality), other.id)
        for value, other in ranked
        if other.nearness
    ]
    if nearby and min(nearby)[0] <= min(NEARBY_CHANCE, own * LEAD if look.claimed else 1):
        return record, None, min(nearby)[1]
    if look.claimed is None:
        return record, None, None
    if own <= (UNBROKEN_CHANCE if look.held else SAME_CHANCE):
        return look.claimed.then(record), True, None
    if own <= PROBABLE_CHANCE:
        # On so little, earlier views must not lend a name, nor be offered for enrolment.
        name = identifier.judge(look.claimed.evidence).name
        if name is None or name == identifier.judge(record.evidence, look.held).name:
            return Record(look.claimed.evidence).then(record), True, None
    clear = min(record.quality, look.claimed.quality) >= GOOD_QUALITY
    other = own >= OTHER_CHANCE and clear and len(record.evidence.descriptions) > 1
    return record, False if other else None, None
