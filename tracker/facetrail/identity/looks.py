"""One look at a face: the question that a pipeline asks, and the recogniser thread's answer.

Both are immutable, so the two threads share nothing else.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from facetrail.core.faces import FaceView
from facetrail.recognition.evidence import Evidence
from facetrail.recognition.fusion import Embedding, pool
from facetrail.recognition.identifier import Identifier, Verdict
from facetrail.recognition.quality import GOOD_QUALITY

KEPT_VIEWS = 5

# Each limit is on the chance that two different people look as alike as the two faces do.
SAME_CHANCE = 1e-3  # a face that stayed in place is surely the same one
UNBROKEN_CHANCE = 0.01  # ...or this will do where it kept its name, as flow never lost it
PROBABLE_CHANCE = 0.1  # ...or probably, which is enough for its id but not for its name
OTHER_CHANCE = 0.6  # from here on, good views show someone else
REJOIN_CHANCE = 1e-4  # a face is surely one that had gone; shared among all who have gone
FAMILIAR_CHANCE = 0.01  # ...or worth another look soon
LEAD = 0.03  # another face must be this much less of a chance than the claimed one to replace it

TELLING = 8.0  # how much more two perfect views of one face tell than two useless ones
HOPEFUL = 0.15  # odds by place alone, from which a poor view may settle whether a face is back
LOOK_ALIKES = 0.03  # of strangers on one camera look as alike as one face does


@dataclass(frozen=True)
class Record:
    """All that is known of one face."""

    evidence: Evidence = field(default_factory=Evidence)
    ranked_views: tuple[tuple[float, FaceView], ...] = ()
    """The best views with their quality, best first."""

    @property
    def quality(self) -> float:
        return max((view.quality for view in self.evidence.embeddings), default=0.0)

    @functools.cached_property
    def pooled(self) -> Embedding:
        return pool(self.evidence.embeddings)

    def with_views(self, *views: tuple[float, FaceView]) -> "Record":
        ranked = sorted([*self.ranked_views, *views], key=lambda pair: -pair[0])
        return replace(self, ranked_views=tuple(ranked[:KEPT_VIEWS]))

    def then(self, later: "Record") -> "Record":
        evidence = self.evidence
        for embedding, time in zip(later.evidence.embeddings, later.evidence.times, strict=True):
            evidence = evidence.plus(embedding, time)
        return replace(self, evidence=evidence).with_views(*later.ranked_views)


@dataclass(frozen=True)
class Absent:
    """A face that has an id and is not in view."""

    id: int
    name: str | None
    record: Record
    odds: float
    """That the face in question is this one and no newcomer, by place and time alone."""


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
    familiar: bool = False
    """It is nearly alike enough to rejoin an absent face."""
    embedded: tuple[Absent, ...] = ()
    """Absent faces that were described for the first time, for this comparison."""


def answer(identifier: Identifier, look: Look) -> Answer:
    record, same, rejoins, familiar = look.record, None, None, False
    embedded: tuple[Absent, ...] = ()
    if look.view is not None:
        embedding = identifier.embed(look.view)
        record = replace(record, evidence=record.evidence.plus(embedding, look.time))
        record = record.with_views((embedding.quality, look.view))
        known = [other for other in look.absent if other.record.evidence.embeddings]
        embedded = tuple(
            _embedded(identifier, other)
            for other in look.absent
            if other.odds >= HOPEFUL and not other.record.evidence.embeddings
        )
        absent = [*known, *embedded]
        chances = _chances(identifier, record, absent)
        familiar = min(chances, default=1) * max(len(absent), 1) <= FAMILIAR_CHANCE
        record, same, rejoins = _recall(identifier, look, record, absent, chances)
    held = look.held if not rejoins and (same or not look.claimed) else None
    verdict = identifier.judge(record.evidence, held)
    if verdict.name and not same:
        namesake = next((other.id for other in look.absent if other.name == verdict.name), None)
        if namesake:
            same, rejoins = True, namesake
    return Answer(record, verdict, same, rejoins, familiar, embedded)


def _chances(identifier: Identifier, record: Record, absent: Sequence[Absent]) -> list[float]:
    others = [other.record.pooled for other in absent]
    return identifier.false_match_rates([record.pooled], others)[0].tolist() if others else []


def _recall(
    identifier: Identifier,
    look: Look,
    record: Record,
    absent: Sequence[Absent],
    chances: Sequence[float],
) -> tuple[Record, bool | None, int | None]:
    """Compare the views since a doubt, or of a new track, with earlier faces."""

    own, views = 1.0, record.evidence.embeddings
    if look.claimed:
        own = identifier.likeness(views, look.claimed.evidence.embeddings)
    if absent:
        likest = absent[chances.index(min(chances))]
        if min(chances) * len(absent) <= min(REJOIN_CHANCE, own * LEAD):
            return likest.record.then(record), True, likest.id
        odds = [
            other.odds * _support(chance, record.quality * other.record.quality)
            for other, chance in zip(absent, chances, strict=True)
        ]
        staying = _support(own, record.quality * look.claimed.quality) / LEAD if look.claimed else 1
        if 2 * max(odds) > sum(odds) + staying:
            return record, None, absent[odds.index(max(odds))].id
    if look.claimed is None:
        return record, None, None
    if own <= (UNBROKEN_CHANCE if look.held else SAME_CHANCE):
        return look.claimed.then(record), True, None
    if own <= PROBABLE_CHANCE:
        # On so little, earlier views must not lend a name, nor be offered for enrolment.
        name = identifier.judge(look.claimed.evidence).name
        if name is None or name == identifier.judge(record.evidence, look.held).name:
            return Record(look.claimed.evidence).then(record), True, None
    if record.quality < GOOD_QUALITY or len(views) < 2:
        return record, None, None
    if look.claimed.quality >= GOOD_QUALITY:
        return record, False if own >= OTHER_CHANCE else None, None
    # No look can refute views that poor. The id stays, and they are dropped.
    return record, None if identifier.judge(look.claimed.evidence).name else True, None


def _support(chance: float, quality: float) -> float:
    """How much likelier a likeness is for one face than for two. `quality` is both views' product.

    For two faces the chance is uniform. For one, its density is a·chance^(a − 1), and the better
    the views, the smaller is a.
    """
    a = 1 / (1 + TELLING * quality)
    density = a * max(chance, 1e-12) ** (a - 1)
    return float(density / (1 - LOOK_ALIKES + LOOK_ALIKES * density))


def _embedded(identifier: Identifier, absent: Absent) -> Absent:
    """A face that was only ever seen poorly is described when it is first asked about."""
    record = absent.record
    evidence = record.evidence.plus(identifier.embed(record.ranked_views[0][1]), 0.0)
    return replace(absent, record=replace(record, evidence=evidence))
