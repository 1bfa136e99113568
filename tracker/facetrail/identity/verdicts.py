"""What the recogniser thread does for a tracklet: embed a view, pool it, and judge the name.

Questions and answers are immutable, so the two threads share nothing else.
"""

from dataclasses import dataclass, replace

import numpy as np

from facetrail.core.faces import FaceView
from facetrail.core.settings import Settings
from facetrail.identity.linking import SUPPORT
from facetrail.identity.tracklets import Appearance
from facetrail.recognition.identifier import Identifier, Verdict
from facetrail.recognition.quality import GOOD_QUALITY
from facetrail.recognition.template import Template

CONTRADICTION = -4.0  # a log-likelihood ratio that ends any tracklet, however poor the views

MARGIN = 10  # times the false-name rate: a near miss, and as far as a given name is kept


@dataclass(frozen=True)
class Question:
    view: FaceView | None
    """None asks only for fresh verdicts."""
    own: Appearance
    """The tracklet's."""
    linked: Appearance
    """Of the identities that it is surely linked to."""
    reference: Template | None
    """A second template to check the view against, since the own one may be mixed already."""
    still: bool
    """The light and the distance have stayed, so a good view must support the reference."""
    settings: Settings | None


@dataclass(frozen=True)
class Answer:
    own: Appearance
    verdict: Verdict
    """On the tracklet and the linked identities together."""
    support: float | None = None
    """The view's log-likelihood ratio with the reference, or else with the tracklet."""
    contradicts: bool = False
    """The view may show another face. `own` then holds it alone, for a new tracklet."""


def answer(identifier: Identifier, question: Question) -> Answer:
    own, linked, support, contradicts = question.own, question.linked, None, False
    if question.view:
        embedding = identifier.embed(question.view)
        template = Template.of(embedding)
        seen = Appearance(template, views=((embedding.quality, question.view),))
        if references := [each for each in (question.reference, own.template) if each]:
            ratios = identifier.log_ratios([template], references)[0]
            strict = question.still and embedding.quality >= GOOD_QUALITY
            good = [strict and each.embedding.quality >= GOOD_QUALITY for each in references]
            contradicts = bool(
                own.template and any(ratios < np.where(good, SUPPORT, CONTRADICTION))
            )
            support = float(ratios[0])
        if contradicts:
            own, linked = seen, Appearance()
        else:
            own = replace(own.merged(seen), verdict=own.verdict)
    own = replace(own, verdict=judge(identifier, own, question.settings))
    verdict = own.verdict
    if linked.template and not verdict.name:
        verdict = judge(identifier, own.merged(linked), question.settings)
    return Answer(own, verdict, support, contradicts)


def judge(identifier: Identifier, appearance: Appearance, settings: Settings | None) -> Verdict:
    """Poor views hardly move a template, so a name outlasts them. Better ones can take it away."""
    if not appearance.template:
        return Verdict()
    verdict, held = identifier.identify(appearance.template, settings), appearance.verdict.name
    rate = (settings or identifier.settings).false_name_rate
    if held and verdict.closest == held and verdict.false_match_rate <= rate * MARGIN:
        return replace(verdict, name=held, stranger=False)
    # The score of one poor view is noisy, so short of an overwhelming match it waits for the next.
    noisy = appearance.count == 1 and appearance.template.embedding.quality < GOOD_QUALITY
    if noisy and verdict.false_match_rate > rate / MARGIN**2:
        return replace(verdict, name=None)
    return verdict
