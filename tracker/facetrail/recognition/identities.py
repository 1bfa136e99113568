"""Which face each track shows, by appearance: the source of the ids that users see."""

import itertools
import math
from concurrent.futures import Future
from dataclasses import dataclass, field

from facetrail.geometry import Box
from facetrail.recognition.attention import Attention
from facetrail.recognition.evidence import Evidence
from facetrail.recognition.identifier import Verdict
from facetrail.recognition.looks import Answer, Record
from facetrail.tracking.flow import Patch

REJOIN_WINDOW = 30.0  # s for which a face that has gone can get its id back
NEARBY_TIME = 5.0  # s; about as long as someone turns away or passes behind another
NEARBY_DISTANCE = 1.7  # face sizes from where a face vanished, at which it is half as expected
NEARBY_GROWTH = 3.0  # how much its size can change meanwhile
REMEMBERED = 24  # faces that have gone; each one adds a chance of a wrong rejoin


@dataclass(eq=False)
class Identity:
    """One face across all the tracks that have shown it."""

    first_seen: float
    last_seen: float
    id: int | None = None
    """Given when it is first shown."""
    record: Record = field(default_factory=Record)
    name: str | None = None
    former_ids: tuple[int, ...] = ()
    box: Box | None = None
    """Where it was last detected, unless it has left the picture."""

    def nearness(self, box: Box, time: float) -> float:
        """1 for a face that turns up just where this one vanished; 0 if it cannot be this one."""
        if self.box is None or time - self.last_seen > NEARBY_TIME:
            return 0.0
        small, large = sorted((box.size, self.box.size))
        distance = math.dist(box.centre, self.box.centre) / large
        if large > NEARBY_GROWTH * small or distance > 2 * NEARBY_DISTANCE:
            return 0.0
        gap = max(time - self.last_seen, 0)
        return 1 / (1 + (distance / NEARBY_DISTANCE) ** 2 + (2 * gap / NEARBY_TIME) ** 2)


@dataclass(eq=False)
class Subject:
    """What is known and being asked about one track."""

    identity: Identity
    breaks: int
    arrival: tuple[Box, float]
    """Where and when the track began, or last fell into doubt."""
    record: Record = field(default_factory=Record)
    in_doubt: bool = False
    """If so, `record` holds only the views since the doubt arose."""
    verdict: Verdict = field(default_factory=Verdict)
    generation: int = 0
    attention: Attention = field(default_factory=Attention)
    patch: Patch | None = None
    """Its pixels at the last look."""
    changing: bool = False
    pending: Future[Answer] | None = None
    awaits_id: bool = False
    """The pending answer may give it an earlier face's id."""
    awaits_name: bool = False
    """The pending answer may give back a name that a doubt took away."""
    overlapping: bool = False
    visible: bool = True

    def doubt(self) -> None:
        """Set aside what was known until a new look shows that this is still the same face."""
        self.pending = None
        self.in_doubt = bool(self.identity.record.evidence.descriptions)
        self.record = Record(Evidence(looks=self.record.evidence.looks))


class Identities:
    def __init__(self) -> None:
        self._ids = itertools.count(1)
        self._gone: list[Identity] = []

    def show(self, identity: Identity, box: Box, time: float) -> int:
        identity.box, identity.last_seen = box, time
        identity.id = identity.id or next(self._ids)
        return identity.id

    def release(self, identity: Identity) -> None:
        """Remember a face that no track shows any more."""
        if identity.id and identity.record.evidence.descriptions:
            self._gone = [*self._gone[1 - REMEMBERED :], identity]

    def forget_old(self, time: float) -> None:
        if self._gone and time - self._gone[0].last_seen > REJOIN_WINDOW:
            del self._gone[0]

    def candidates(self, subject: Subject, others: list[Subject]) -> list[Identity]:
        """Who else the subject might be. Two faces that were shown at once are never one."""
        absent = [*self._gone, *(other.identity for other in others if not other.visible)]
        if subject.in_doubt:
            doubted = [o.identity for o in others if o.visible and o.in_doubt and o is not subject]
            absent += doubted
        else:
            absent = [other for other in absent if other.last_seen < subject.identity.first_seen]
        return [other for other in absent if other.id and other.record.evidence.descriptions]

    def apply(self, subject: Subject, answer: Answer, others: list[Subject], time: float) -> None:
        if answer.rejoins is not None:
            found = [c for c in self.candidates(subject, others) if c.id == answer.rejoins]
            if not found:  # it has turned up elsewhere since the question was asked
                subject.attention.reopen(0.0)
                return
            self._exchange(subject, found[0], others, time)
        elif answer.same is False:
            self.release(subject.identity)
            subject.identity = Identity(time, time)
        if answer.same is not None or answer.rejoins is not None:
            subject.in_doubt = answer.same is None
        subject.record, subject.verdict = answer.record, answer.verdict
        if not subject.in_doubt:
            subject.identity.record, subject.identity.name = answer.record, answer.verdict.name

    def _exchange(
        self, subject: Subject, identity: Identity, others: list[Subject], time: float
    ) -> None:
        """Give the identity to the subject. If two tracks had swapped faces, this undoes it."""
        former = subject.identity if subject.in_doubt else Identity(time, time)
        if subject.identity.id and not subject.in_doubt:
            ids = (*identity.former_ids, *subject.identity.former_ids, subject.identity.id)
            identity.former_ids = ids[-REMEMBERED:]
        holder = next((other for other in others if other.identity is identity), None)
        subject.identity = identity
        if holder:
            holder.identity, holder.verdict = former, Verdict()
            holder.doubt()
            holder.attention.reopen(0.0)
        else:
            self._gone.remove(identity)
            self.release(former)
