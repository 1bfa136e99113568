"""Identity in hindsight: all of a video's tracklets are linked, and then named."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from facetrail.core.settings import Settings
from facetrail.identity.cues import Mask
from facetrail.identity.linking import Linker, Odds, link
from facetrail.identity.naming import Namer, named_apart
from facetrail.identity.tracklets import Identity, Tracklet, pairs_together, seen_together
from facetrail.recognition.identifier import Verdict
from facetrail_models.arrays import Floats

BATCH = 150  # tracklets that are linked at once, so that time grows linearly with a video's length
RECENT, LEADS = 30, 100  # earlier identities that each batch meets: the latest, and the best seen


@dataclass(frozen=True)
class Cluster:
    """One face through a whole video."""

    numbers: tuple[int, ...]
    """Of its tracklets."""
    name: str | None
    score: float | None
    photo: int | None = None
    """The id of the one that its name rests on."""


def give_ids(
    tracklets: Sequence[Tracklet], linker: Linker, given: Mapping[int, int]
) -> dict[int, int]:
    """By tracklet's number, counted in order of appearance. Those `given` before stay as they are.

    No name has a part in it, so enrolling someone changes no id.
    """
    ids, new = dict(given), [each for each in tracklets if each.number not in given]
    if new:
        fresh = itertools.count(max(ids.values(), default=0) + 1)
        earlier = _by_id([each for each in tracklets if each.number in given], given)
        for identity in _linked([*earlier, *map(Identity.of, new)], linker):
            numbers = identity.spans["number"].tolist()
            id = min((given[n] for n in numbers if n in given), default=None) or next(fresh)
            ids |= {number: id for number in numbers if number not in given}
    return ids


def cluster(
    tracklets: Sequence[Tracklet],
    linker: Linker,
    settings: Settings | None = None,
    ids: Mapping[int, int] | None = None,
) -> tuple[Cluster, ...]:
    """In the order in which they appear. No two have one name, and none is in two places."""
    if not tracklets:
        return ()
    namer = Namer(linker.identifier, settings, linker.fit)
    whole = _by_id(tracklets, ids or give_ids(tracklets, linker, {}))
    names = ({namer.judge(Identity.of(t)).name for t in each.tracklets} - {None} for each in whole)
    if namer.settings.false_name_rate != Settings.false_name_rate or max(map(len, names)) > 1:
        linked = _linked([*map(Identity.of, tracklets)], linker, namer)
        places = {n: place for place, each in enumerate(linked) for n in each.spans["number"]}
        whole = _by_id(tracklets, places)
    rivals = defaultdict(list)
    for one, other in np.unique(pairs_together(whole), axis=0).tolist():
        rivals[one].append(whole[other])
    verdicts = {each: namer.judge(each, rivals[place]) for place, each in enumerate(whole)}
    named: dict[str, tuple[Identity, Verdict]] = {}
    people: list[tuple[Identity, Verdict]] = []
    # A face joins whoever has a better claim to its name, or loses it if the two are not one.
    for identity, verdict in sorted(verdicts.items(), key=lambda pair: pair[1].false_match_rate):
        name = verdict.name
        if name and name not in named:
            named[name] = identity, verdict
        elif name and _may_be_one(named[name][0], identity, linker, namer.margin(verdict)):
            named[name] = Identity.joined([named[name][0], identity]), named[name][1]
        else:
            people.append((identity, replace(verdict, name=None)))
    return tuple(
        Cluster(
            tuple(np.sort(each.spans, order="start")["number"].tolist()),
            *(verdict.name, verdict.score, verdict.photo if verdict.name else None),
        )
        for each, verdict in sorted([*people, *named.values()], key=lambda pair: _entrance(pair[0]))
    )


def _entrance(identity: Identity) -> tuple[float, int]:
    return identity.start, identity.spans["number"].min()


def _by_id(tracklets: Sequence[Tracklet], ids: Mapping[int, int]) -> list[Identity]:
    groups = defaultdict(list)
    for each in sorted(map(Identity.of, tracklets), key=_entrance):
        groups[ids[each.tracklets[0].number]].append(each)
    return [*map(Identity.joined, groups.values())]


def _may_be_one(one: Identity, other: Identity, linker: Linker, margin: float) -> bool:
    pair = one.condensed(), other.condensed()
    together = seen_together(pair)
    return not together.any() and linker.odds(pair)(pair, together)[0, 1] + margin >= 0


def _linked(
    identities: Sequence[Identity], linker: Linker, namer: Namer | None = None
) -> list[Identity]:
    """In order of appearance. With a namer: at its rate, and no two of different names."""
    ordered, linked, done = sorted(identities, key=_entrance), list[Identity](), list[Identity]()
    threshold = linker.threshold((namer.settings if namer else Settings).false_name_rate)
    for start in range(0, len(ordered), BATCH):
        linked.sort(key=lambda each: -each.end)
        earlier = sorted(linked[RECENT:], key=lambda each: -each.weight)
        done += earlier[LEADS:]
        batch = [*linked[:RECENT], *earlier[:LEADS], *ordered[start : start + BATCH]]
        batch = [each.condensed() for each in batch]
        odds = linker.odds(batch)
        linked = link(batch, _by_name_too(odds, namer) if namer else odds, threshold)
    return sorted(done + linked, key=_entrance)


def _by_name_too(by_cues: Odds, namer: Namer) -> Odds:
    def odds(some: Sequence[Identity], together: Mask) -> Floats:
        names = [
            namer.judge(each, itertools.compress(some, row)).name
            for each, row in zip(some, together, strict=True)
        ]
        return np.where(named_apart(names), -np.inf, by_cues(some, together))

    return odds
