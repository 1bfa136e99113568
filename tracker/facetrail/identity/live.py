"""Identity as the frames come: each tracklet on screen is linked to the faces that have gone."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from facetrail.core.faces import FaceView
from facetrail.identity.linking import Linker, assign, contested
from facetrail.identity.naming import Namer, named_apart
from facetrail.identity.tracklets import Identity, Tracklet, Views, best_views, seen_together
from facetrail.recognition.identifier import Verdict

MEMORY = 4 * 3600.0  # s for which a face that has gone, with its hair and clothes, is remembered
FLEETING = 5.0  # s for one that has lost its name, as they may have been forgotten: a visit's end
REMEMBERED = 24  # such faces: the latest half, and of the rest the named and the best seen
VIEWS_KEPT = 60.0  # s; after that its pictures are of another visit
GROWTH = 1.8  # times its evidence, at which a tracklet is linked again
SWING = 1.5  # log-odds by which one more view may move a link


@dataclass(frozen=True, eq=False)
class Label:
    """What is said of a tracklet on screen."""

    id: int
    verdict: Verdict
    views: tuple[FaceView, ...]
    former_ids: tuple[int, ...]
    in_doubt: bool


@dataclass(eq=False)
class _Absent:
    id: int
    """Several may share one, where a link was probable but not sure."""
    identity: Identity
    verdict: Verdict
    views: Views
    former_ids: tuple[int, ...]


@dataclass(eq=False)
class _Present:
    tracklet: Tracklet
    id: int = 0
    own: Verdict = field(default_factory=Verdict)
    """By its own views."""
    linked: dict[_Absent, float] = field(default_factory=dict)
    """With their log-odds, the likeliest first."""
    sure: list[_Absent] = field(default_factory=list)
    """Those of them that lend it their template, their views and their name."""
    linked_at: float = -1.0
    """Its `evidence` then."""
    label: Label | None = None
    name: str | None = None
    """As it was last given, with those linked."""

    @property
    def identity(self) -> Identity:
        return Identity.joined([Identity.of(self.tracklet), *(e.identity for e in self.sure)])

    @property
    def views(self) -> Views:
        return best_views(self.tracklet.appearance.views, *(each.views for each in self.sure))

    @property
    def evidence(self) -> float:
        """Its embeddings' quality, and a little for each look at its context."""
        known = self.tracklet.appearance
        return known.weight + (0 if known.context is None else float(known.context[-1]) / 10)


class LiveIdentities:
    """A tracklet is given its id once. Its links, and so its name, stay open until it ends."""

    def __init__(self, linker: Linker, namer: Namer) -> None:
        self._linker, self.namer = linker, namer
        self._present: dict[int, _Present] = {}
        self._absent: list[_Absent] = []
        self._ids, self._changed = itertools.count(1), False
        self._forget_at = 0.0
        self._were_named: set[int] = set()
        """Ids that had a name before the gallery changed."""

    def rename(self, namer: Namer) -> None:
        """No name outlasts the gallery or the settings that it was given by."""
        self.namer, self._changed = namer, True
        for gone in self._absent:
            had, gone.verdict = (
                gone.verdict.name,
                namer.judge(gone.identity, self._rivals(gone, gone.identity)),
            )
            self._were_named |= {gone.id} if had else set()
        for entry in self._present.values():
            self._were_named |= {entry.id} if entry.name else set()
            entry.own, entry.name = Verdict(), None
            self._judge(entry)

    def update(
        self,
        time: float,
        shown: Sequence[Tracklet],
        ended: Sequence[Tracklet],
        waiting: Collection[int] = (),
    ) -> dict[int, Label]:
        """By the tracklets' numbers. Those `waiting` for their first embedding may get none yet."""
        for tracklet in ended:
            self._end(tracklet)
        news = []
        for tracklet in shown:
            entry = self._present.get(tracklet.number)
            if not entry or tracklet.appearance is not entry.tracklet.appearance:
                news.append(entry := self._present.setdefault(tracklet.number, _Present(tracklet)))
            entry.tracklet = tracklet
        for entry in news:
            self._judge(entry)
        if ended or time >= self._forget_at:
            self._forget(time)
        if self._changed and shown:
            self._link()
        for number, entry in self._present.items():
            if entry.linked or entry.id or not (number in waiting and self._absent):
                entry.label = entry.label or self._label(entry)
        labels = {number: entry.label for number, entry in self._present.items() if entry.label}
        for number, label in labels.items():
            if label.verdict.name and (number in waiting or self._is_outbid(self._present[number])):
                labels[number] = replace(label, verdict=replace(label.verdict, name=None))
        return labels

    def _judge(self, entry: _Present) -> None:
        """By its own views. A new claim to a name, or a contested one, may change its links."""
        held, alone = entry.own.name, Identity.of(entry.tracklet)
        self._changed |= entry.evidence > GROWTH * entry.linked_at or self._is_outbid(entry)
        entry.own, entry.label = self.namer.judge(alone, self._rivals(entry, alone), held), None
        self._changed |= entry.own.name != held

    def _rivals(self, own: _Present | _Absent, identity: Identity) -> Iterator[Identity]:
        everyone: list[_Present | _Absent] = [*self._absent, *self._present.values()]
        others = [each.identity for each in everyone if each is not own]
        yield from itertools.compress(others, seen_together([identity, *others])[0, 1:])

    def _end(self, tracklet: Tracklet) -> None:
        if not (entry := self._present.get(tracklet.number)):  # a late answer
            for gone in self._absent:
                if gone.identity.spans["number"].tolist() == [tracklet.number]:
                    gone.identity = Identity.of(tracklet)
            return
        entry.tracklet = tracklet
        if entry.id:
            # No more views will come, so the threshold is that of hindsight.
            entry.sure = [gone for gone, odds in entry.linked.items() if odds >= self._sure]
            label = entry.label = self._label(entry)
            identity = entry.identity.condensed()
            identity = replace(identity, spans=np.sort(identity.spans, order="end")[-REMEMBERED:])
            verdict = Verdict() if self._is_outbid(entry) else label.verdict
            gone = _Absent(label.id, identity, verdict, entry.views, label.former_ids)
            self._absent = [*(each for each in self._absent if each not in entry.sure), gone]
        del self._present[tracklet.number]

    def _forget(self, time: float) -> None:
        def worth(gone: _Absent) -> tuple[bool, float]:
            return bool(gone.verdict.name), gone.identity.weight / (1 + time - gone.identity.end)

        def memory(gone: _Absent) -> float:
            lost = not gone.verdict.name and unnamed & {gone.id, *gone.former_ids}
            return FLEETING if lost else MEMORY

        needed = {gone for entry in self._present.values() for gone in entry.linked}
        unnamed = self._were_named - {gone.id for gone in self._absent if gone.verdict.name}
        kept = [g for g in self._absent if g not in needed and time - g.identity.end < memory(g)]
        half = REMEMBERED // 2
        needed |= {*kept[-half:], *sorted(kept[:-half], key=worth)[-half:]}
        self._absent, self._forget_at = [g for g in self._absent if g in needed], time + 1
        for gone in self._absent:
            gone.views = gone.views if time - gone.identity.end < VIEWS_KEPT else ()

    @property
    def _sure(self) -> float:
        return self._linker.threshold(self.namer.settings.false_name_rate)

    def _link(self) -> None:
        entries, absent, self._changed = list(self._present.values()), self._absent, False
        if not absent:
            return
        count, sure = len(absent), self._sure
        some = [*(each.identity for each in absent), *(Identity.of(e.tracklet) for e in entries)]
        verdicts = [*(each.verdict for each in absent), *(each.own for each in entries)]
        together, apart = seen_together(some), named_apart([each.name for each in verdicts])
        odds = np.where(together | apart, -np.inf, self._linker.odds(some)(some, together))
        margins = np.array([self.namer.margin(v) if v.name else np.nan for v in verdicts])
        namesakes = odds + np.minimum(margins[:, None], margins) >= 0
        sureness = np.where(namesakes[:count], np.inf, contested(odds[:count]))
        odds = np.where(namesakes, np.maximum(odds, 0) + sure + SWING, odds)
        offers = np.full_like(odds, -np.inf)
        thresholds = [[_threshold(gone, entry, sure) for entry in entries] for gone in absent]
        offers[:count, count:] = odds[:count, count:] - thresholds
        groups = assign(offers, odds < -sure, 0.0)
        for column, entry in enumerate(entries, count):
            linked = {absent[row]: sureness[row, column] for row in groups.get(column, [])}
            # Each new view is another try, so a link becomes sure only some way past the threshold.
            firm = [g for g, o in linked.items() if o >= sure + SWING * (g not in entry.sure)]
            if (linked.keys(), firm) != (entry.linked.keys(), entry.sure):
                entry.label = None
            entry.linked, entry.sure, entry.linked_at = linked, firm, entry.evidence

    def _label(self, entry: _Present) -> Label:
        lenders = {gone for gone in self._absent if gone.id == entry.id}
        if not entry.id or (lenders and lenders.isdisjoint(entry.linked)):  # it was another's
            taken = {each.id for each in self._present.values()}
            entry.id = next((g.id for g in entry.linked if g.id not in taken), 0) or next(self._ids)
        # A name that was only being held is not passed on: the whole identity must earn it anew.
        earned = [gone.verdict for gone in entry.sure if self.namer.margin(gone.verdict) >= 0]
        named = [verdict for verdict in (entry.own, *earned) if verdict.name]
        verdict = min(named, key=lambda each: each.false_match_rate, default=entry.own)
        if entry.sure and not named:
            identity = entry.identity
            verdict = self.namer.judge(identity, self._rivals(entry, identity), entry.name)
        entry.name = verdict.name
        unsure = [gone for gone in self._absent if gone.id == entry.id and gone not in entry.sure]
        claimed = any(gone.verdict.name for gone in unsure)
        # One view is never enough: a hand or a blur can make anyone look like nobody.
        stranger = verdict.stranger and len(entry.tracklet.appearance.singles) > 1 and not claimed
        ids = {id for gone in entry.sure for id in (gone.id, *gone.former_ids)}
        return Label(
            entry.id,
            replace(verdict, stranger=stranger),
            tuple(view for _, view in entry.views),
            tuple(sorted(ids - {entry.id}))[-REMEMBERED:],
            claimed or bool(unsure and not entry.sure),
        )

    def _is_outbid(self, entry: _Present) -> bool:
        """Whether a face that it is not linked to has a better claim to its name."""
        if not entry.label or not (own := entry.label.verdict).name:
            return False
        rivals = [(other.label.verdict, n) for n, other in self._present.items() if other.label]
        rivals += [(gone.verdict, 0) for gone in self._absent if gone not in entry.sure]
        claim = own.false_match_rate, entry.tracklet.number
        return any(v.name == own.name and (v.false_match_rate, n) < claim for v, n in rivals)


def _threshold(gone: _Absent, entry: _Present, sure: float) -> float:
    """The log-odds from which a tracklet is linked to a face that has gone, if only for its id."""
    first, last = entry.tracklet.first, max(gone.identity.tracklets, key=lambda t: t.end).last
    if gone.id != entry.id and (entry.id or last.shot != first.shot):
        return sure
    goes_on = last.track == first.track
    if goes_on and not last.still:  # a walker passes into other light, where less of them matches
        return -2 * SWING
    return -SWING if entry.id or (goes_on and not first.abrupt) else 0.0
