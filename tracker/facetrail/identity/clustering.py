"""Identity in hindsight: the same scores as live, over all of a video's tracklets at once.

Live, a link is decided when a tracklet begins. Here the surest links are made first, wherever in
the video they lie, so the weaker ones are judged on pooled templates.
"""

import bisect
import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from facetrail.core.settings import Settings
from facetrail.identity.linking import (
    REMEMBERED,
    RETURN_ODDS,
    least_ratio,
    link_odds,
    log_ratios,
    sure_odds,
)
from facetrail.identity.motion import crowd, motion_odds
from facetrail.identity.scheduler import DISSOLVE
from facetrail.identity.tracklets import Appearance, Tracklet
from facetrail.identity.verdicts import judge
from facetrail.recognition.identifier import Identifier, Verdict

CONFIDENT = 2.0  # log-odds from which neighbours in time and place are pooled and share a name
LEADS = 200  # clusters, the best seen, with which all are compared; so time grows linearly

_Edge = tuple[int, int, float, bool]
"""An earlier and a later tracklet, the odds by motion, and whether the earlier stood still."""


@dataclass(frozen=True)
class Cluster:
    """One face through a whole video."""

    numbers: tuple[int, ...]
    """Of its tracklets."""
    name: str | None
    score: float | None


@dataclass(eq=False)
class _Group:
    members: set[int]
    appearance: Appearance
    beside: set[int] = field(default_factory=set)
    """The tracklets that were on screen together with one of its own."""

    @property
    def name(self) -> str | None:
        return self.appearance.verdict.name


def cluster(
    tracklets: Sequence[Tracklet], identifier: Identifier, settings: Settings | None = None
) -> tuple[Cluster, ...]:
    """In the order in which they appear. No two have one name, and none is in two places."""
    ordered = sorted(tracklets, key=lambda tracklet: (tracklet.first.time, tracklet.number))
    groups = _Groups(ordered, identifier, settings)
    sure = sure_odds((settings or identifier.settings).false_name_rate)
    groups.link_neighbours(CONFIDENT, nameless=False)
    groups.link_returns(sure, nameless=False)
    groups.link_neighbours(CONFIDENT, nameless=False)
    # What is only probable may give a face one id, but no name.
    groups.link_neighbours(0.0, nameless=True)
    groups.link_returns(0.0, nameless=True)
    return tuple(
        Cluster(
            tuple(ordered[index].number for index in sorted(group.members)),
            group.name,
            group.appearance.verdict.score,
        )
        for group in groups.all()
    )


def _edges(ordered: Sequence[Tracklet]) -> Iterator[_Edge]:
    """Each earlier and later tracklet that place and time bring together."""
    by_end = sorted(range(len(ordered)), key=lambda index: ordered[index].end)
    for later, tracklet in enumerate(ordered):
        stop = bisect.bisect_left(by_end, tracklet.first.time, key=lambda n: ordered[n].end)
        recent = by_end[max(stop - REMEMBERED, 0) : stop]
        count = crowd((ordered[index].last for index in recent), tracklet.first)
        for earlier in recent:
            odds = motion_odds(ordered[earlier].last, tracklet.first, count)
            if odds > RETURN_ODDS:
                yield earlier, later, odds, ordered[earlier].last.still


class _Groups:
    """A partition of the tracklets, which only ever grows coarser."""

    def __init__(
        self, ordered: Sequence[Tracklet], identifier: Identifier, settings: Settings | None
    ) -> None:
        self._ordered, self._identifier, self._settings = ordered, identifier, settings
        self._of = [
            _Group({index}, self._judged(each.appearance.unjudged()))
            for index, each in enumerate(ordered)
        ]
        on_screen: list[int] = []
        for index, tracklet in enumerate(ordered):
            on_screen = [other for other in on_screen if ordered[other].end >= tracklet.first.time]
            for other in on_screen:
                self._of[index].beside.add(other)
                self._of[other].beside.add(index)
            on_screen.append(index)
        self._edges = list(_edges(ordered))
        self._edges_of: list[list[_Edge]] = [[] for _ in ordered]
        for edge in self._edges:
            self._edges_of[edge[0]].append(edge)
            self._edges_of[edge[1]].append(edge)
        self._named: dict[str | None, int] = {}
        self._next, self._previous = [len(ordered)] * len(ordered), [-1] * len(ordered)
        """For each tracklet, the nearest one that it has been linked to by place."""
        for group in sorted(self._of, key=lambda group: -group.appearance.verdict.log_ratio):
            self._claim_name(group)

    def all(self) -> list[_Group]:
        return list(dict.fromkeys(self._of))

    def link_neighbours(self, bar: float, *, nameless: bool) -> None:
        queue = [(-math.inf, *edge) for edge in self._edges]
        heapq.heapify(queue)
        while queue:
            expected, earlier, later, motion, still = heapq.heappop(queue)
            one, other = self._of[earlier], self._of[later]
            if not self._is_open(earlier, later):
                continue
            odds = math.log(motion)
            if one is not other:
                if not self._may_join(one, other, nameless=nameless):
                    continue
                odds = self._odds((earlier, later, motion, still))
            if bar <= odds < -expected:  # its turn comes later, and it is judged again then
                heapq.heappush(queue, (-odds, earlier, later, motion, still))
            elif odds >= bar and self._join(one, other, judged=not nameless):
                self._next[earlier], self._previous[later] = later, earlier

    def link_returns(self, bar: float, *, nameless: bool) -> None:
        """By appearance alone, across any cut or gap."""
        leads: list[int] = []
        seen = [group for group in self.all() if group.appearance.template]
        for group in sorted(seen, key=lambda group: group.appearance.strength, reverse=True):
            member = next(iter(group.members))
            group = self._of[member]
            others = [
                other
                for other in dict.fromkeys(self._of[lead] for lead in leads)
                if other is not group and self._may_join(group, other, nameless=nameless)
            ]
            ratios = self._ratios(group, others)
            likely = others and max(ratios) + math.log(RETURN_ODDS / len(others)) >= bar
            if likely and self._join(group, others[ratios.index(max(ratios))], judged=not nameless):
                continue
            if len(leads) < LEADS:
                leads.append(member)

    def _odds(self, edge: _Edge) -> float:
        """The log-odds that the groups at an edge's two ends are one face."""
        earlier, later, motion, still = edge
        one, other, ends = self._of[earlier], self._of[later], self._ordered
        back = max(self._motion_back(other, one), 1.0)
        poor = min(one.appearance.poorness, other.appearance.poorness)
        if back > 1 and min(ends[n].end - ends[n].first.time for n in edge[:2]) < DISSOLVE:
            poor = 1.0  # too short for a dissolve there and back: more likely a blurred moment
        given = (
            self._ratios(one, [other]),
            motion * back,
            still,
            least_ratio(ends[later].first, poor),
        )
        ratios, both_ways, stays, least = map(np.array, given)
        return float(link_odds(ratios, both_ways, stays, least, REMEMBERED).item())

    def _is_open(self, earlier: int, later: int) -> bool:
        """Where a face was says nothing more once it has been seen again."""
        return later < self._next[earlier] and self._previous[later] < earlier

    def _motion_back(self, source: _Group, target: _Group) -> float:
        """A face that fills a gap in another's path is tied to it at both ends."""
        smaller = min(source.members, target.members, key=len)
        if len(smaller) > REMEMBERED:  # no mere gap, and too costly to search at every edge
            return 0.0
        return max(
            (
                motion
                for member in smaller
                for earlier, later, motion, _ in self._edges_of[member]
                if earlier in source.members and later in target.members
                if self._is_open(earlier, later)
            ),
            default=0.0,
        )

    def _may_join(self, one: _Group, other: _Group, *, nameless: bool) -> bool:
        names = bool(one.name) + bool(other.name)
        return names <= (not nameless) and one.members.isdisjoint(other.beside)

    def _ratios(self, group: _Group, others: Sequence[_Group]) -> list[float]:
        theirs = [other.appearance for other in others]
        return list(log_ratios([group.appearance], theirs, self._identifier.log_ratios)[0])

    def _join(self, one: _Group, other: _Group, *, judged: bool) -> bool:
        """They stay apart if one's views would wash out the other's name without refuting it."""
        if one is other:
            return True
        kept, gone = sorted((one, other), key=lambda group: -len(group.members))
        both = kept.appearance.merged(gone.appearance)
        if judged:
            name, both = both.verdict.name, self._judged(both)
            pooled = both.verdict
            if name and not pooled.name and pooled.closest == name and pooled.log_ratio > 0:
                return False
        for index in gone.members:
            self._of[index] = kept
        kept.members |= gone.members
        kept.beside |= gone.beside
        kept.appearance = both
        if judged:
            self._named.pop(name, None)
            self._claim_name(kept)
        return True

    def _claim_name(self, group: _Group) -> None:
        """A group joins whoever has its name, or loses the name if the two are seen together."""
        if group.name:
            holder = self._of[self._named.setdefault(group.name, next(iter(group.members)))]
            if holder is group or holder.members.isdisjoint(group.beside):
                self._join(holder, group, judged=False)
            else:
                verdict = Verdict(score=group.appearance.verdict.score)
                group.appearance = replace(group.appearance, verdict=verdict)

    def _judged(self, appearance: Appearance) -> Appearance:
        return replace(appearance, verdict=judge(self._identifier, appearance, self._settings))
