"""What the recogniser thread does for a tracklet: embed a view, pool it, and judge the name.

Questions and answers are immutable, so the two threads share nothing else.
"""

from dataclasses import dataclass, replace

from facetrail.core.faces import FaceView
from facetrail.core.settings import Settings
from facetrail.identity.linking import SUPPORT
from facetrail.identity.tracklets import Appearance
from facetrail.recognition.identifier import Identifier, Verdict
from facetrail.recognition.quality import GOOD_QUALITY
from facetrail.recognition.template import Template


@dataclass(frozen=True)
class Question:
    view: FaceView | None
    """None asks only for fresh verdicts."""
    own: Appearance
    """The tracklet's."""
    linked: Appearance
    """Of the identities that it is surely linked to."""
    young: bool
    """The tracklet may have begun in a dissolve, so its own template is no sure reference."""
    settings: Settings | None


@dataclass(frozen=True)
class Answer:
    own: Appearance
    verdict: Verdict
    """On the tracklet and the linked identities together."""
    contradicts: bool = False
    """The view may show another face. `own` then holds it alone, for a new tracklet."""


def answer(identifier: Identifier, question: Question) -> Answer:
    own, linked, contradicts = question.own, question.linked, False
    if question.view:
        embedding = identifier.embed(question.view)
        seen = Appearance(Template.of(embedding), views=((embedding.quality, question.view),))
        if own.template and seen.template and embedding.quality >= GOOD_QUALITY:
            reference = (question.young and linked.template) or own.template
            contradicts = identifier.log_ratios([seen.template], [reference]).item() < SUPPORT
        if contradicts:
            own, linked = seen, Appearance()
        else:
            own = replace(own.merged(seen), verdict=own.verdict)
    own = replace(own, verdict=judge(identifier, own, question.settings))
    verdict = own.verdict
    if linked.template and not verdict.name:
        verdict = judge(identifier, own.merged(linked), question.settings)
    return Answer(own, verdict, contradicts)


def judge(identifier: Identifier, appearance: Appearance, settings: Settings | None) -> Verdict:
    """A name that was given stays for as long as the template speaks for it."""
    if not appearance.template:
        return Verdict()
    verdict, held = identifier.identify(appearance.template, settings), appearance.verdict.name
    if held and verdict.closest == held and verdict.log_ratio >= SUPPORT:
        return replace(verdict, name=held, stranger=False)
    return verdict
