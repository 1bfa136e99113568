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
SAME_CHANCE = (
    1e-3  # a face that stayed in place is the same one if strangers are this rarely as alike
)
REJOIN_CHANCE = 1e-4  # one that turns up elsewhere needs more, shared among all who it might be
NEARBY_CHANCE = 0.02  # enough for its id, not its name, where it reappears as it vanished
OTHER_CHANCE = 0.1  # good views that strangers equal this often show someone else


@dataclass(frozen=True)
class Record:
    """All that is known of one face."""

    evidence: Evidence = field(default_factory=Evidence)
    ranked_views: tuple[tuple[float, FaceView], ...] = ()
    """The best views with their quality, best first."""

    @property
    def quality(self) -> float:
        return self.ranked_views[0][0] if self.ranked_views else 0.0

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
    record: Record
    nearby: bool
    """It vanished a moment ago, about where the face in question is."""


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
    return Answer(record, identifier.judge(record.evidence, look.held), same, rejoins)


def _recall(
    identifier: Identifier, look: Look, record: Record
) -> tuple[Record, bool | None, int | None]:
    """Compare with earlier faces. Their views count towards a name only if the match is sure."""

    def chance(other: Record) -> float:
        return identifier.likeness(record.evidence.descriptions, other.evidence.descriptions)

    own = chance(look.claimed) if look.claimed else 1.0
    if look.claimed and own <= SAME_CHANCE:
        return look.claimed.then(record), True, None
    ranked = sorted(((chance(other.record), other) for other in look.absent), key=itemgetter(0))
    if ranked and ranked[0][0] * len(ranked) <= REJOIN_CHANCE:
        return ranked[0][1].record.then(record), True, ranked[0][1].id
    nearby = [(value, other) for value, other in ranked if other.nearby]
    if nearby and nearby[0][0] * len(nearby) <= min(NEARBY_CHANCE, own * NEARBY_CHANCE):
        return record, None, nearby[0][1].id
    if look.claimed and own >= OTHER_CHANCE and len(record.evidence.descriptions) > 1:
        clear = min(record.quality, look.claimed.quality) >= GOOD_QUALITY
        return record, False if clear else None, None
    return record, None, None
