"""Which face each track shows, by appearance: the source of the ids that users see."""

import itertools
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field

from facetrail.core.faces import FaceView
from facetrail.core.geometry import Box
from facetrail.identity.attention import FIRST_PAUSE, Attention
from facetrail.identity.looks import Answer, Record
from facetrail.identity.whereabouts import Arrivals, Whereabouts
from facetrail.recognition.evidence import Evidence
from facetrail.recognition.identifier import Verdict
from facetrail.tracking.flow import Patch

REJOIN_WINDOW = 30.0  # s for which a face that has gone can get its id back
LIVELY, LIVELY_PAUSE = 3, 0.5  # after this many false alarms in a row, s between further ones
FAMILIAR_LOOKS = 6  # a face that still only resembles an absent one is a look-alike
ESTABLISHED = 0.6  # s; a face that was seen for less may have been a detector's slip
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
    whereabouts: Whereabouts | None = None
    """None once it has left the picture."""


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
    alarms: int = 0
    """Looks in a row at which it no longer resembled them."""
    pending: Future[Answer] | None = None
    awaits_id: bool = False
    """The pending answer may give it an earlier face's id."""
    awaits_name: bool = False
    """The pending answer may give back a name that a doubt took away."""
    familiar: bool = False
    overlapping: bool = False
    visible: bool = True

    def heeds_change(self, time: float) -> bool:
        """Someone who sings or laughs keeps changing, and is not checked at every change."""
        lively = self.alarms >= LIVELY and time - self.attention.looked_at < LIVELY_PAUSE
        return not (self.pending or lively)

    def keep(self, view: FaceView, quality: float) -> None:
        """Keep a view that is not worth describing now, for a sighting or a later comparison."""
        self.record = self.record.with_views((quality, view))
        if not self.in_doubt:
            self.identity.record = self.record

    def doubt(self) -> None:
        """Set aside what was known until a new look shows that this is still the same face."""
        self.pending = None
        self.in_doubt = bool(self.identity.record.evidence.embeddings)
        self.record = Record(Evidence(looks=self.record.evidence.looks))


class Identities:
    def __init__(self) -> None:
        self._ids = itertools.count(1)
        self._gone: list[Identity] = []
        self._arrivals = Arrivals()

    def show(self, identity: Identity, whereabouts: Whereabouts) -> int:
        identity.whereabouts, identity.last_seen = whereabouts, whereabouts.time
        if identity.id is None:
            identity.id = next(self._ids)
            self._arrivals.add(whereabouts.box, whereabouts.time)
        return identity.id

    def release(self, identity: Identity) -> None:
        """Remember a face that no track shows any more."""
        if identity.id and identity.record.ranked_views:
            self._gone = [*self._gone[1 - REMEMBERED :], identity]

    def forget_old(self, time: float) -> None:
        if self._gone and time - self._gone[0].last_seen > REJOIN_WINDOW:
            del self._gone[0]

    def forget_places(self, subjects: Iterable[Subject]) -> None:
        """After a cut, where a face was says nothing of where it will be."""
        for identity in [*self._gone, *(subject.identity for subject in subjects)]:
            identity.whereabouts = None

    def candidates(self, subject: Subject, others: list[Subject]) -> list[Identity]:
        """Who else the subject might be. Two faces that were shown at once are never one."""
        absent = [*self._gone, *(other.identity for other in others if not other.visible)]
        if subject.in_doubt:
            doubted = [o.identity for o in others if o.visible and o.in_doubt and o is not subject]
            absent += doubted
        else:
            absent = [other for other in absent if other.last_seen < subject.identity.first_seen]
        return [other for other in absent if other.id and other.record.ranked_views]

    def odds(self, absent: Identity, subject: Subject, bounds: Box) -> float:
        """That the subject is that face and no newcomer, by place and time alone."""
        real = min((absent.last_seen - absent.first_seen + 0.1) / ESTABLISHED, 1.0)
        return real * self._arrivals.odds(absent.whereabouts, *subject.arrival, bounds)

    def apply(self, subject: Subject, answer: Answer, others: list[Subject], time: float) -> None:
        candidates = {other.id: other for other in self.candidates(subject, others)}
        for absent in answer.embedded:
            if absent.id in candidates and not candidates[absent.id].record.evidence.embeddings:
                candidates[absent.id].record = absent.record
        if answer.rejoins is not None:
            if answer.rejoins not in candidates:  # it has turned up elsewhere in the meantime
                subject.attention.reopen(0.0)
                return
            self._exchange(subject, candidates[answer.rejoins], others, time)
        elif answer.same is False:
            self.release(subject.identity)
            subject.identity = Identity(time, time)
        if answer.same is not None or answer.rejoins is not None:
            subject.in_doubt = answer.same is None
        subject.record, subject.verdict = answer.record, answer.verdict
        young = answer.record.evidence.looks < FAMILIAR_LOOKS
        subject.familiar = answer.familiar and answer.rejoins is None and young
        if subject.familiar:
            subject.attention.reopen(FIRST_PAUSE)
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
