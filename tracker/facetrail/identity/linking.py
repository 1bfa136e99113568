"""The one linker: which identities are one person, the surest first."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from facetrail.core.settings import Settings
from facetrail.identity.cues import Cues, Mask
from facetrail.identity.fit import FIT, Fit
from facetrail.identity.tracklets import Identity, seen_together
from facetrail.recognition.identifier import Identifier
from facetrail_models.arrays import Floats

# The fit has seen no larger cast and no longer absence. Past them, a return is ever less likely.
FITTED_CAST, FITTED_ABSENCE = 40, 60.0

Odds = Callable[[Sequence[Identity], Mask], Floats]
"""For each pair, given which were seen together: the log-odds that it is one person."""


class Linker:
    """Weighs the cues of one video or camera. Any thread may call it."""

    def __init__(self, identifier: Identifier, fit: Fit = FIT) -> None:
        self.identifier, self.fit = identifier, fit

    def threshold(self, rate: float) -> float:
        """The log-odds from which a link passes a name on, at this false-name rate."""
        return max(self.fit.sure + math.log(Settings.false_name_rate / rate) / 2, 0.0)

    def odds(self, identities: Sequence[Identity]) -> Odds:
        """For these identities, and any that are joined from them."""
        tracklets = [tracklet for each in identities for tracklet in each.tracklets]
        cues = Cues(tracklets, self.identifier, self.fit.motion)

        def odds(some: Sequence[Identity], together: Mask) -> Floats:
            starts, ends = np.array([(each.start, each.end) for each in some]).T
            absence = np.maximum(starts - ends[:, None], starts[:, None] - ends) / FITTED_ABSENCE
            rarity = np.sqrt(np.maximum(absence, 1) * max(len(some) / FITTED_CAST, 1))
            return np.asarray(self.weigh(cues.of(some, together), some, together) - np.log(rarity))

        return odds

    def weigh(self, cues: Floats, identities: Sequence[Identity], together: Mask) -> Floats:
        """The fit's own linker learns from what passes here."""
        return self.fit.network.log_odds(cues)


def by_faces(identifier: Identifier) -> Odds:
    """For identities of different days or cameras, whose clothes and places say nothing.

    The threshold for a false-match rate is minus its logarithm.
    """

    def odds(some: Sequence[Identity], together: Mask) -> Floats:
        faces = [each.template.embedding for each in some if each.template]
        return np.asarray(-np.log(identifier.false_match_rates(faces, faces).clip(1e-30)))

    return odds


def link(identities: Sequence[Identity], odds: Odds, threshold: float) -> list[Identity]:
    """Join them until no pair reaches the threshold. Weak links are so judged on pooled views."""
    while len(identities) > 1:
        identities = sorted(identities, key=lambda each: -each.weight)
        together = seen_together(identities)
        now = np.where(together, -np.inf, odds(identities, together))
        # Each may join one that is better seen, so a poor view never bridges two people.
        offers = np.where(np.tri(len(now), k=-1, dtype=bool), now, -np.inf)
        ahead = min(max(offers.max() - threshold - 1, 0) / 2, 4)
        if not (groups := assign(offers, now < -threshold, threshold + ahead)):
            break
        gone = {member for members in groups.values() for member in members}
        identities = [
            Identity.joined([each, *(identities[member] for member in groups.get(place, ()))])
            for place, each in enumerate(identities)
            if place not in gone
        ]
    return list(identities)


def assign(offers: Floats, apart: Mask, threshold: float) -> dict[int, list[int]]:
    """For each column, the rows that join it, the surest first. No two of them are `apart`."""
    groups: dict[int, list[int]] = {}
    gone, pairs = set(), np.argwhere(offers >= threshold)
    for row, column in pairs[np.argsort(-offers[*pairs.T], kind="stable")].tolist():
        if row in gone or row in groups:
            continue
        if column in gone:
            gone.add(row)  # it waits for the next round, and does not settle for less
        elif not apart[row, groups.get(column, [])].any():
            groups.setdefault(column, []).append(row)
            gone.add(row)
    return groups


def contested(odds: Floats) -> Floats:
    """The odds of some candidates, by rows, lowered where another could as well be the column.

    That counts only as far as the two are different people. They are also the first columns.
    """
    apart = np.where(np.eye(len(odds), dtype=bool), -np.inf, -odds[:, : len(odds)])
    return np.asarray(odds - np.logaddexp(0, np.minimum(odds, apart[..., None]).max(axis=1)))
