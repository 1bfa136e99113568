"""Identity in hindsight: all of a video's tracklets are linked, and then named."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from facetrail.core.settings import Settings
from facetrail.identity.cues import Mask
from facetrail.identity.linking import Linker, link
from facetrail.identity.naming import Namer, named_apart
from facetrail.identity.tracklets import Identity, Tracklet, pairs_together, seen_together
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


def cluster(
    tracklets: Sequence[Tracklet], linker: Linker, settings: Settings | None = None
) -> tuple[Cluster, ...]:
    """In the order in which they appear. No two have one name, and none is in two places."""
    if not tracklets:
        return ()
    namer = Namer(linker.identifier, settings, linker.fit)
    ordered = sorted(tracklets, key=lambda tracklet: (tracklet.first.time, tracklet.number))
    linked, done = list[Identity](), list[Identity]()
    for start in range(0, len(ordered), BATCH):
        linked.sort(key=lambda each: -each.end)
        earlier = sorted(linked[RECENT:], key=lambda each: -each.weight)
        done += earlier[LEADS:]
        known = [each.condensed() for each in linked[:RECENT] + earlier[:LEADS]]
        linked = _linked([*known, *map(Identity.of, ordered[start : start + BATCH])], linker, namer)
    by_number = {each.number: each for each in ordered}
    whole = [
        replace(each, tracklets=tuple(by_number[number] for number in each.spans["number"]))
        for each in done + linked
    ]
    rivals = defaultdict(list)
    for one, other in np.unique(pairs_together(whole), axis=0).tolist():
        rivals[one].append(whole[other])
    verdicts = {each: namer.judge(each, rivals[place]) for place, each in enumerate(whole)}
    named: dict[str, tuple[Identity, float | None]] = {}
    people: list[tuple[Identity, str | None, float | None]] = []
    # A face joins whoever has a better claim to its name, or loses it if the two are not one.
    for identity, verdict in sorted(verdicts.items(), key=lambda pair: pair[1].false_match_rate):
        name = verdict.name
        if name and name not in named:
            named[name] = identity, verdict.score
        elif name and _may_be_one(named[name][0], identity, linker, namer.margin(verdict)):
            named[name] = Identity.joined([named[name][0], identity]), named[name][1]
        else:
            people.append((identity, None, verdict.score))
    people += [(identity, name, score) for name, (identity, score) in named.items()]
    people.sort(key=lambda each: (each[0].start, each[0].spans["number"].min()))
    return tuple(
        Cluster(tuple(np.sort(each.spans, order="start")["number"].tolist()), name, score)
        for each, name, score in people
    )


def _may_be_one(one: Identity, other: Identity, linker: Linker, margin: float) -> bool:
    pair = one.condensed(), other.condensed()
    together = seen_together(pair)
    return not together.any() and linker.odds(pair)(pair, together)[0, 1] + margin >= 0


def _linked(identities: Sequence[Identity], linker: Linker, namer: Namer) -> list[Identity]:
    by_cues = linker.odds(identities)

    def odds(some: Sequence[Identity], together: Mask) -> Floats:
        names = [
            namer.judge(each, compress(some, row)).name
            for each, row in zip(some, together, strict=True)
        ]
        apart = named_apart(names)
        return np.where(apart, -np.inf, by_cues(some, together))

    return link(identities, odds, linker.threshold(namer.settings.false_name_rate))
