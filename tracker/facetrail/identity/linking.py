"""Which identity each tracklet continues: one assignment over appearance and motion."""

import functools
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from facetrail.identity.motion import crowd, motion_odds
from facetrail.identity.tracklets import Appearance, Identity, Position, Tracklet
from facetrail.recognition.template import Template
from facetrail_models.arrays import Floats

REMEMBERED = 24  # absent faces that a tracklet is compared with, the latest
RETURN_ODDS = 0.05  # that a face, wherever it turns up, is one of the absent ones and no newcomer
LEEWAY = 8.0  # how far below 0 the ratio of one still face may fall, in the poorest views
NEW_LIGHT = 1 / 3  # the share of a ratio against it that counts, for a face that travels
SWING = 1.5  # log-odds by which one more view typically moves a decision
SUPPORT = 2.0  # a log-likelihood ratio that speaks for one face, so that place may do the rest

_CERTAIN = 1e3  # outweighs any ratio, and still lets ratios decide between two such claims

Mask = NDArray[np.bool_]
Scorer = Callable[[Sequence[Template], Sequence[Template]], Floats]
"""The log-likelihood ratio of one face against two, with a row for each of the first."""


@dataclass(frozen=True, eq=False)
class Link:
    identity: Identity
    """Whose id the tracklet takes."""
    sure: tuple[Identity, ...] = ()
    """All whom appearance confirms. Only they lend their template, their views and their name."""

    @property
    def members(self) -> set[Identity]:
        return {self.identity, *self.sure}

    @functools.cached_property
    def appearance(self) -> Appearance:
        return functools.reduce(Appearance.merged, [i.appearance for i in self.sure], Appearance())


def link(
    tracklets: Sequence[Tracklet],
    absent: Sequence[Identity],
    scorer: Scorer,
    rate: float,
    shown_as_new: Collection[int] = (),
) -> list[tuple[Link | None, float]]:
    """For each tracklet a link, or None for someone new, and the log-odds of its best candidate.

    No two get the same identity. `rate` is the share of strangers whose link may be sure, and so
    pass a name on. `shown_as_new` holds the numbers of tracklets that have an id of their own.
    """
    links: list[Link | None] = [None] * len(tracklets)
    if not tracklets or not absent:
        return [(None, -math.inf)] * len(tracklets)
    ratios = log_ratios([t.appearance for t in tracklets], [i.appearance for i in absent], scorer)
    motion = np.array([_motion(t.first, absent) for t in tracklets])
    # One view may be spoilt by a hand or a blink, so it takes a second to cancel the place.
    least = np.array(
        [
            [least_ratio(t.first, t.appearance.poorness if t.appearance.count > 1 else 1.0)]
            for t in tracklets
        ]
    )
    odds = link_odds(ratios, motion, np.array([i.last.still for i in absent]), least, len(absent))
    earlier = np.array([[i.end < t.first.time for i in absent] for t in tracklets])
    odds = np.where(earlier, odds, -np.inf)
    sure = (ratios >= SUPPORT) & (odds >= sure_odds(rate))
    # A gain of 0 stands for "someone new", which is open to every tracklet.
    # An id that has been shown changes only for odds that the next view is unlikely to overturn.
    gains = odds - [[SWING * (t.number in shown_as_new)] for t in tracklets]
    pairs = linear_sum_assignment(np.maximum(gains, 0), maximize=True)
    chosen = {row: column for row, column in zip(*pairs, strict=True) if gains[row, column] > 0}
    free = set(range(len(absent))) - set(chosen.values())
    for row, column in chosen.items():
        # A face may have had two ids, until a tracklet that is like both shows that it is one.
        joined = [column]
        for other in sorted(free, key=lambda other: -odds[row, other]):
            if sure[row, other] and not any(_differ(absent[other], absent[j]) for j in joined):
                joined.append(other)
                free.remove(other)
        confirmed = tuple(absent[j] for j in joined if sure[row, j])
        links[row] = Link(min(confirmed or [absent[column]], key=lambda i: i.id), confirmed)
    return list(zip(links, odds.max(axis=1).tolist(), strict=True))


def link_odds(ratios: Floats, motion: Floats, still: Mask, least: Floats, absent: int) -> Floats:
    """The log-odds of one face: it has come back from anywhere, or gone on from where it was.

    A face that travels passes into other light, so unlike views say less against it. Where
    one stays, an edit may put another in its place, so its place counts from the `least` ratio on.
    """
    tempered = np.where(still, ratios, np.maximum(ratios, ratios * NEW_LIGHT))
    gone_on = np.where(still & (ratios < least), -np.inf, tempered + np.log(motion + 1e-300))
    return np.asarray(np.logaddexp(ratios + math.log(RETURN_ODDS / absent), gone_on))


def least_ratio(first: Position, poor: float) -> float:
    """What a tracklet that begins here needs, to have the id of a still face that it follows.

    Good views must not speak against it, or after a contradiction must meet its burden. They are
    given leeway as far as they are `poor`, unless the pixels have jumped too.
    """
    return 0.0 if first.abrupt else first.burden * (1 - poor) - LEEWAY * poor


def sure_odds(rate: float) -> float:
    """Log-odds that at most this share of strangers reach, by appearance alone, with anyone.

    Of two different faces, at most one in r has a likelihood ratio of r (Markov's inequality).
    """
    return math.log(RETURN_ODDS / rate)


def log_ratios(a: Sequence[Appearance], b: Sequence[Appearance], scorer: Scorer) -> Floats:
    """By the templates, and by the gallery: whoever matches a person matches those so named."""
    ratios = np.zeros((len(a), len(b)))
    rows, columns = ({n: x.template for n, x in enumerate(side) if x.template} for side in (a, b))
    if rows and columns:
        ratios[np.ix_(list(rows), list(columns))] = scorer([*rows.values()], [*columns.values()])
    for column, theirs in enumerate(each.verdict for each in b):
        for row, ours in enumerate(each.verdict for each in a):
            if ours.name and theirs.name:
                ratios[row, column] += _CERTAIN if ours.name == theirs.name else -_CERTAIN
            elif (ours.name or theirs.name) and ours.closest == theirs.closest:
                through = min(ours.log_ratio, theirs.log_ratio)
                if through >= SUPPORT:
                    ratios[row, column] = max(ratios[row, column], through)
    return ratios


def absorb(tracklet: Tracklet, link: Link | None, own_id: int | None) -> Identity:
    """The identity that a tracklet leaves when it ends. `own_id` is its id without the link."""
    members = link.members if link else set()
    appearance = tracklet.appearance
    if link and link.sure:
        appearance = appearance.merged(link.appearance)
    elif link:  # place alone may be wrong, so the two are not mixed
        appearance = max(link.identity.appearance, appearance, key=lambda each: each.strength)
    spans = [(tracklet.first.time, tracklet.end), *(span for i in members for span in i.spans)]
    id = link.identity.id if link else own_id
    assert id is not None
    return Identity(id, tuple(sorted(spans)), tracklet.last, appearance, former_ids(link, own_id))


def former_ids(link: Link | None, own_id: int | None) -> tuple[int, ...]:
    """The latest ids that a link replaces."""
    if link is None:
        return ()
    ids = {id for each in link.members for id in (each.id, *each.former_ids, own_id) if id}
    return tuple(sorted(ids - {link.identity.id}))[-REMEMBERED:]


def _motion(first: Position, absent: Sequence[Identity]) -> list[float]:
    lasts = [identity.last for identity in absent]
    count = crowd(lasts, first)
    return [motion_odds(last, first, count) for last in lasts]


def _differ(one: Identity, other: Identity) -> bool:
    names = {one.appearance.verdict.name, other.appearance.verdict.name} - {None}
    return len(names) > 1 or one.overlaps(other)
