"""Identity as the frames come: each tracklet on screen is linked to the faces that have gone."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from facetrail.core.faces import FaceView
from facetrail.identity.cues import AT_ONCE
from facetrail.identity.linking import Linker, assign
from facetrail.identity.naming import MARGIN, Namer, named_apart
from facetrail.identity.tracklets import Identity, Tracklet, Views, best_views, seen_together
from facetrail.recognition.identifier import Verdict

MEMORY = 4 * 3600.0  # s for which a face that has gone, with its hair and clothes, is remembered
FLEETING = 5.0  # s for one that has lost its name, as they may have been forgotten: a visit's end
REMEMBERED = 24  # such faces: the latest half, and of the rest the named and the best seen
VIEWS_KEPT = 60.0  # s; after that its pictures are of another visit
GROWTH = 1.8  # times its evidence, at which a tracklet is linked again
SWING = 1.5  # log-odds by which one more view typically moves a decision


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
    linked_at: float = -1.0
    """Its `evidence` then."""
    linked: list[_Absent] = field(default_factory=list)
    is_sure: bool = False
    """Only then do those linked lend it their template, their views and their name."""
    own_id: int | None = None
    own: Verdict = field(default_factory=Verdict)
    """By its own views."""
    is_look_alike: bool = False
    """Someone else has been seen who has a better claim to that name."""
    label: Label | None = None
    name: str | None = None
    """As it was last given, with those linked."""

    @property
    def sure(self) -> list[_Absent]:
        return self.linked if self.is_sure else []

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
    """A tracklet's link stays open to revision until it ends."""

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
            self._were_named |= {entry.label.id} if entry.label and entry.name else set()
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
            self._changed |= self._judge(entry) or entry.evidence > GROWTH * entry.linked_at
        if ended or time >= self._forget_at:
            self._forget(time)
        if self._changed and shown:
            self._link()
        for number, entry in self._present.items():
            if entry.linked or entry.own_id or not (number in waiting and self._absent):
                entry.label = entry.label or self._label(entry)
        labels = {number: entry.label for number, entry in self._present.items() if entry.label}
        for number, label in labels.items():
            if label.verdict.name and (number in waiting or self._is_outbid(self._present[number])):
                labels[number] = replace(label, verdict=replace(label.verdict, name=None))
        return labels

    def _judge(self, entry: _Present) -> bool:
        """By its own views. Says whether that may change its link."""
        held, alone = entry.own.name, Identity.of(entry.tracklet)
        entry.own, entry.label = self.namer.judge(alone, self._rivals(entry, alone), held), None
        return entry.own.name != held or entry.is_look_alike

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
        if label := entry.label:
            identity = entry.identity.condensed()
            identity = replace(identity, spans=np.sort(identity.spans, order="end")[-REMEMBERED:])
            verdict = Verdict() if self._is_outbid(entry) else label.verdict
            gone = _Absent(label.id, identity, verdict, entry.views, label.former_ids)
            self._absent = [*(each for each in self._absent if each not in entry.sure), gone]
        del self._present[tracklet.number]

    def _forget(self, time: float) -> None:
        def worth(gone: _Absent) -> tuple[bool, float]:
            return bool(gone.verdict.name), gone.identity.weight / (1 + time - gone.identity.end)

        needed = {gone for entry in self._present.values() for gone in entry.linked}
        unnamed = self._were_named - {gone.id for gone in self._absent if gone.verdict.name}
        kept = [
            g
            for g in self._absent
            if g not in needed and time - g.identity.end < (FLEETING if g.id in unnamed else MEMORY)
        ]
        half = REMEMBERED // 2
        needed |= {*kept[-half:], *sorted(kept[:-half], key=worth)[-half:]}
        self._absent, self._forget_at = [g for g in self._absent if g in needed], time + 1
        for gone in self._absent:
            gone.views = gone.views if time - gone.identity.end < VIEWS_KEPT else ()

    def _link(self) -> None:
        entries, absent, self._changed = list(self._present.values()), self._absent, False
        if not absent:
            return
        count, sure = len(absent), self._linker.threshold(self.namer.settings.false_name_rate)
        some = [*(each.identity for each in absent), *(Identity.of(e.tracklet) for e in entries)]
        verdicts = [*(each.verdict for each in absent), *(each.own for each in entries)]
        together, apart = seen_together(some), named_apart([each.name for each in verdicts])
        odds = self._linker.odds(some)(some, together)
        margins = np.array([self.namer.margin(v) if v.name else np.nan for v in verdicts])
        agreed = np.where(apart | together, np.nan, odds + np.minimum(margins[:, None], margins))
        odds = np.where(agreed >= 0, np.maximum(odds, 0) + sure + SWING, odds)
        odds[together | apart] = -np.inf
        look_alikes = ((agreed < 0) & (margins[:, None] > margins))[:count].sum(axis=0)
        offers = np.full_like(odds, -np.inf)
        # An id that has been shown changes only for odds that the next view will not overturn.
        shown = [[_preference(each, entry, sure) for entry in entries] for each in absent]
        offers[:count, count:] = odds[:count, count:] + shown
        groups, taken = assign(offers, odds < -sure, 0.0), {entry.own_id for entry in entries}
        for column in dict.fromkeys([*groups, *range(count, len(some))]):
            entry, to = entries[column - count], odds[:, column]
            rows = [r for r in groups.get(column, []) if absent[r].id not in taken - {entry.own_id}]
            # Each new view is another try, so a link becomes sure only some way past the threshold.
            bars = (sure + (SWING / 2 if absent[row] in entry.sure else SWING) for row in rows)
            confirmed = [absent[row] for row, bar in zip(rows, bars, strict=True) if to[row] >= bar]
            linked = confirmed or [absent[row] for row in rows[:1]]
            now = linked, bool(confirmed), bool(look_alikes[column])
            if now != (entry.linked, entry.is_sure, entry.is_look_alike):
                (entry.linked, entry.is_sure, entry.is_look_alike), entry.label = now, None
            taken |= {each.id for each in linked}
            entry.linked_at = entry.evidence

    def _label(self, entry: _Present) -> Label:
        if not entry.linked:
            entry.own_id = entry.own_id or next(self._ids)
        id = min([each.id for each in entry.linked] or [entry.own_id or 0])
        ids = {i for each in entry.linked for i in (each.id, *each.former_ids, entry.own_id) if i}
        # A name that was only just earned is not passed on: the whole identity must earn it anew.
        firm = self.namer.settings.false_name_rate / MARGIN
        earned = [e.verdict for e in entry.sure if e.verdict.false_match_rate <= firm]
        own = replace(entry.own, name=None) if entry.is_look_alike else entry.own
        named = [verdict for verdict in (own, *earned) if verdict.name]
        verdict = min(named, key=lambda each: each.false_match_rate, default=own)
        if entry.sure and not (named or entry.is_look_alike):
            identity = entry.identity
            verdict = self.namer.judge(identity, self._rivals(entry, identity), entry.name)
        entry.name = verdict.name
        claimed = any(e.id == id and e.verdict.name and e not in entry.sure for e in self._absent)
        # One view is never enough: a hand or a blur can make anyone look like nobody.
        stranger = verdict.stranger and len(entry.tracklet.appearance.singles) > 1 and not claimed
        return Label(
            id,
            replace(verdict, stranger=stranger),
            tuple(view for _, view in entry.views),
            tuple(sorted(ids - {id}))[-REMEMBERED:],
            claimed or bool(entry.linked and not entry.is_sure),
        )

    def _is_outbid(self, entry: _Present) -> bool:
        """Whether a face that has been on screen beside it has a better claim to its name."""
        assert entry.label
        own, first = entry.label.verdict, entry.tracklet.first.time
        rivals = [(other.label.verdict, n) for n, other in self._present.items() if other.label]
        rivals += [(gone.verdict, 0) for gone in self._absent if gone.identity.end >= first]
        claim = own.false_match_rate, entry.tracklet.number
        return bool(own.name) and any(
            verdict.name == own.name and (verdict.false_match_rate, number) < claim
            for verdict, number in rivals
        )


def _preference(gone: _Absent, entry: _Present, sure: float) -> float:
    """Log-odds in favour of keeping the id that a track has been shown under."""
    if gone in entry.linked:
        return SWING
    first = entry.tracklet.first
    goes_on = any(each.last.track == first.track for each in gone.identity.tracklets)
    if entry.linked or entry.own_id:
        return -SWING if goes_on else -SWING - sure
    was_hidden = first.time - gone.identity.end > AT_ONCE  # its first view may be half covered
    return SWING * (1 + was_hidden) if goes_on else -SWING / 2
