"""Whose an identity is. Only faces count here, and all of its views are judged together."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from facetrail.core.settings import Settings
from facetrail.identity.cues import Mask
from facetrail.identity.fit import FIT, Fit
from facetrail.identity.tracklets import Identity
from facetrail.recognition.identifier import Identifier, Verdict
from facetrail.recognition.quality import poorness
from facetrail.recognition.references import ONE_CAMERA_TRIES
from facetrail.recognition.template import Template
from facetrail_models.arrays import Floats

MARGIN = 10  # times the false-name rate: a near miss, and as far as a given name is kept
LEEWAY = MARGIN**2  # the most by which the fit may lower the rate that a photo would be given
USUAL_RIVAL = 2.0  # the z-score that one stranger in forty reaches; a lower one is only luck


class Namer:
    """It keeps its verdicts, so make a new one when the gallery or the settings change."""

    def __init__(
        self, identifier: Identifier, settings: Settings | None = None, fit: Fit = FIT
    ) -> None:
        self.settings = settings or identifier.settings
        self._identifier, self._fit = identifier, fit
        self._verdicts = WeakKeyDictionary[Template, Verdict]()
        self._claims = WeakKeyDictionary[Template, Verdict]()

    def identify(self, template: Template) -> Verdict:
        """Any thread may call."""
        if (verdict := self._verdicts.get(template)) is None:
            verdict = self._verdicts[template] = self._identifier.identify(template, self.settings)
        return verdict

    def judge(
        self, identity: Identity, rivals: Iterable[Identity] = (), held: str | None = None
    ) -> Verdict:
        """`rivals` were on screen with it. A name that it has `held` is given some margin."""
        claim, dial, fit = self.claim(identity), self.settings.false_name_rate, self._fit
        if claim.false_match_rate >= min(dial * LEEWAY * MARGIN, 1):
            return claim
        odds = np.nansum((self.terms(claim, rivals) - fit.naming_means) * fit.naming) - fit.named
        # A likelihood ratio rises as its false-match rate falls, so both weights make the slope.
        rate = Settings.false_name_rate * math.exp(-odds / fit.naming[:2].sum())
        # Photos are calibrated with much caution for a weak embedder, which good views of a video
        # do not need. Otherwise the fit can only be stricter than they are.
        good = 1 - 2 * poorness(identity.template.embedding.quality) if identity.template else 0.0
        leeway = LEEWAY ** (max(good, 0) * (1 - self._identifier.scorer.strength))
        rate = min(max(rate, claim.false_match_rate / leeway), 1.0)
        named = rate <= dial * (MARGIN if claim.closest == held else 1)
        stranger = claim.stranger and rate > dial * MARGIN
        name = claim.closest if named else None
        return replace(claim, name=name, false_match_rate=rate, stranger=stranger)

    def margin(self, verdict: Verdict) -> float:
        """Two who have one name are one person, unless the linker's log-odds against that exceed
        this of the weaker claim. That one is then taken for a look-alike.
        """
        return math.log(self.settings.false_name_rate / max(verdict.false_match_rate, 1e-30))

    def terms(self, claim: Verdict, rivals: Iterable[Identity]) -> Floats:
        """Rivals show how well sure strangers match the person's photos, in this very light."""
        identifier, faces = self._identifier, [each.template for each in rivals if each.template]
        quality, scores = identifier.against(claim.closest, faces)
        tries = math.log(max(identifier.enrolled / ONE_CAMERA_TRIES, 1))
        return np.array(
            [
                -math.log(claim.false_match_rate),
                claim.log_ratio - tries,
                max(USUAL_RIVAL, *scores) if len(scores) else np.nan,
                quality,
                identifier.scorer.strength,
            ]
        )

    def claim(self, identity: Identity) -> Verdict:
        """Whom it is closest to, and how closely. It gives no name."""
        if not (template := identity.template):
            return Verdict()
        if (claim := self._claims.get(template)) is None:
            singles = [single for each in identity.tracklets for single in each.appearance.singles]
            claim = self._claims[template] = self._combined(template, singles or [template])
        return claim

    def _combined(self, template: Template, singles: Sequence[Template]) -> Verdict:
        """Pooling finds what many views share, and a single view the one pose that a photo has.

        Their false-match rates are combined by a weighted harmonic mean, so the more views a
        stranger has, the less each one counts.
        """
        pooled, mass = self.identify(template), sum(each.mass for each in singles)
        tries = defaultdict[str | None, list[tuple[float, Verdict]]](list)
        for share, each in (mass, template), *((each.mass, each) for each in singles):
            if (verdict := self.identify(each)).closest not in (None, *pooled.ruled_out):
                evidence = share / (2 * mass) / max(verdict.false_match_rate, 1e-30)
                tries[verdict.closest].append((evidence, verdict))
        if not tries:
            return replace(pooled, name=None)
        evidences, verdicts = zip(
            *max(tries.values(), key=lambda t: sum(e for e, _ in t)), strict=True
        )
        best: Verdict = max(verdicts, key=lambda each: each.log_ratio)
        rate = min(1 / sum(evidences), 1.0)
        return replace(best, name=None, false_match_rate=rate, stranger=pooled.stranger)


def named_apart(names: Sequence[str | None]) -> Mask:
    """For each pair, whether the two have different names."""
    numbers: dict[str | None, int] = {None: 0}
    column = np.array([[numbers.setdefault(name, len(numbers))] for name in names])
    return np.asarray((column != column.T) & (column * column.T > 0))
