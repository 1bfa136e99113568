"""Which unknown faces are likeliest to be a person. It only suggests, and names nobody.

Scores are log-odds, so 0 is as likely as not. `rank_faces` compares faces of any days and cameras.
Within one video, `CastRanking` asks the linker, which also goes by hair, clothes and place.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from facetrail.core.names import name_key
from facetrail.identity.cues import Mask
from facetrail.identity.linking import Linker
from facetrail.identity.tracklets import Identity, Tracklet, pairs_together, seen_together
from facetrail.recognition.fusion import Embedding, pool, stack
from facetrail.recognition.identifier import Identifier, Verdict
from facetrail.timelines.subjects import Subject
from facetrail.timelines.timeline import Timeline
from facetrail_models.arrays import Floats

LIKELY, UNLIKELY = 0.0, -3.0  # below the second, about one face in a hundred is the person
CAST_PRIOR = 4.0  # times the named share of a video: a face that is left is then one of them
PLAUSIBLE = 0.1  # the share of strangers who are said to be closest to someone's photos
OFFERED = 96  # faces for one person at a time; more move up as these are answered
# The linker's time grows with the square of the tracklets that it is given.
RIVALS = 12  # named people, and refused faces, that faces are weighed against at once
EXEMPLARS = 72  # tracklets that stand for the named people together
LEAST_EXEMPLARS = 2  # and for any other face


def rank_faces(
    identifier: Identifier,
    candidates: Sequence[Embedding],
    own: Sequence[Embedding],
    others: Sequence[Embedding] = (),
) -> Floats:
    """For each candidate, the log-odds that it shows the person whose faces are `own`.

    `others` are known not to be them.
    """
    if not candidates or not own:
        return np.full(len(candidates), -np.inf)
    scorer, references = identifier.scorer, [pool(own), *own, *others]
    ratios = scorer.compare(*(scorer.faces(stack(s)) for s in (candidates, references))).log_ratio
    pooled, singles, rivals = np.split(ratios, [1, 1 + len(own)], axis=1)
    # Pooling finds what the views share, and a single one a pose that the others lack.
    return against(np.maximum(pooled[:, 0], singles.max(axis=1) - math.log(len(own))), rivals)


def against(odds: Floats, rivals: Floats) -> Floats:
    """Each face's log-odds, given that it may as well be anyone in its row of `rivals`."""
    return np.asarray(odds - np.logaddexp(0, rivals.max(axis=1, initial=-np.inf)))


def closest_enrolled(verdict: Verdict) -> str | None:
    """Whom a face is most like, unless a stranger would often be as like them."""
    return verdict.closest if verdict.false_match_rate <= PLAUSIBLE else None


class Confirmation(NamedTuple):
    """What the user has said of some subjects, which their timeline does not hold yet."""

    name: str
    subjects: Sequence[Subject]
    accepted: bool


class CastRanking:
    """A timeline's unknown subjects, against its named ones and whoever else is enrolled.

    Making one takes time in proportion to the video's length. `faces_like` takes a bounded time.
    """

    def __init__(self, timeline: Timeline, identifier: Identifier) -> None:
        self._linker = Linker(identifier)
        self._people = {each.name: each for each in timeline.cast if each.name}
        self._unknown = [each for each in timeline.subjects if not (each.name or each.erased)]
        named = sum(len(each.boxes) for each in self._people.values())
        self._prior = CAST_PRIOR * named / max(sum(len(e.boxes) for e in timeline.subjects), 1)
        by_photos = self._by_photos() if identifier.enrolled else {}
        self._names = [*dict.fromkeys([*self._people, *(name for name, _ in by_photos.values())])]
        self._odds = odds = np.full((len(self._unknown), len(self._names)), -np.inf)
        for row, (name, ratio) in by_photos.items():
            odds[row, self._names.index(name)] = ratio - math.log(identifier.enrolled + 1)
        if self._people and self._unknown:
            self._weigh_against_cast()
        columns = {name_key(name): column for column, name in enumerate(self._names)}
        self.closest: dict[int, str] = {}
        """By the id of each unknown subject that may well be someone."""
        for subject, own in zip(self._unknown, odds, strict=True):
            own[[columns[key] for key in subject.refused if key in columns]] = -np.inf
            if own.max(initial=-np.inf) > UNLIKELY:
                self.closest[subject.id] = self._names[own.argmax()]

    def faces_like(
        self, name: str, answers: Sequence[Confirmation] = ()
    ) -> list[tuple[Subject, float]]:
        """Those that can be this person, with their log-odds, the likeliest first."""
        if name not in self._names:
            return []
        said = [(subject, each) for each in answers for subject in each.subjects]
        yes = [subject for subject, each in said if each.name == name and each.accepted]
        no = [subject for subject, each in said if each.name == name and not each.accepted]
        gone = {subject.id for subject, each in said if each.name == name or each.accepted}
        column = self._names.index(name)
        own, rivals = self._odds[:, column], np.delete(self._odds, column, axis=1)
        rows = [
            row
            for row in np.argsort(-against(own, rivals), kind="stable").tolist()
            if own[row] > -np.inf and self._unknown[row].id not in gone
        ][:OFFERED]
        if not rows:
            return []
        faces, own, rivals = [self._unknown[row] for row in rows], own[rows], rivals[rows]
        if parts := [*yes[::-1], *filter(None, [self._people.get(name)])]:
            key = name_key(name)
            refused = [each for each in self._unknown if key in each.refused]
            refused.sort(key=lambda each: -each.identity.weight)
            others = [*no[::-1], *refused][:RIVALS]
            cast = [each for each in self._on_screen_with(faces) if each.name != name]
            odds = self._link(faces, [_standing_for(parts, EXEMPLARS), *map(_brief, others + cast)])
            own = np.where(_meetings(faces, parts).any(axis=1), -np.inf, odds[:, 0])
            alike = np.where(_meetings(faces, others), -np.inf, odds[:, 1 : 1 + len(others)])
            rivals = np.hstack([rivals, alike])
        # Of two faces that are on screen together, one at most is the person.
        odds = against(own, rivals)
        beside = np.where(_meetings(faces, faces) & ~np.eye(len(faces), dtype=bool), odds, -np.inf)
        ranked = zip(faces, against(odds, beside).tolist(), strict=True)
        return sorted((each for each in ranked if each[1] > -np.inf), key=lambda each: -each[1])

    def _by_photos(self) -> dict[int, tuple[str, float]]:
        """By row: who is closest, if they are not in the video, and the log-likelihood ratio."""
        identify = self._linker.identifier.identify
        verdicts = {row: identify(e.template) for row, e in enumerate(self._unknown) if e.template}
        return {
            row: (name, each.log_ratio)
            for row, each in verdicts.items()
            if (name := closest_enrolled(each)) and name not in self._people
        }

    def _weigh_against_cast(self) -> None:
        """Stretch by stretch of the video: by all cues for those who are in it, or else by face."""
        people, odds = [*self._people.values()], self._odds[:, : len(self._people)]
        odds[:] = -math.log(len(people) + 1)
        rows, columns = (
            {place: each.template for place, each in enumerate(side) if each.template}
            for side in (self._unknown, people)
        )
        ratios = self._linker.identifier.log_ratios([*rows.values()], [*columns.values()])
        odds[np.ix_([*rows], [*columns])] += ratios
        for start in range(0, len(odds), OFFERED):
            faces = self._unknown[start : start + OFFERED]
            cast = self._on_screen_with(faces)
            linked = self._link(faces, [_standing_for([s], EXEMPLARS // len(cast)) for s in cast])
            odds[start : start + OFFERED, [*map(people.index, cast)]] = linked
        odds[_meetings(self._unknown, people)] = -np.inf

    def _on_screen_with(self, faces: Sequence[Subject]) -> list[Subject]:
        """The named people who appear most often between the first and the last of these."""
        start, end = min(e.spans[0][0] for e in faces), max(e.spans[0][1] for e in faces)

        def appearances(person: Subject) -> int:
            spans = person.identity.spans
            return int(np.count_nonzero((spans["start"] <= end) & (spans["end"] >= start)))

        return sorted(self._people.values(), key=appearances, reverse=True)[:RIVALS]

    def _link(self, faces: Sequence[Subject], people: Sequence[Identity]) -> Floats:
        """Faces × people."""
        everyone = [*people, *map(_brief, faces)]
        odds = self._linker.odds(everyone)(everyone, seen_together(everyone))
        return odds[len(people) :, : len(people)] + self._prior


def _brief(subject: Subject) -> Identity:
    return _standing_for([subject], LEAST_EXEMPLARS)


def _standing_for(parts: Sequence[Subject], most: int) -> Identity:
    """With the best tracklet of each id first: what the linker had left apart looks different."""
    firsts: dict[int, Tracklet] = {}
    rest = []
    for part in parts:
        for each in sorted(part.trajectories, key=lambda each: -each.tracklet.appearance.weight):
            if firsts.setdefault(each.id, each.tracklet) is not each.tracklet:
                rest.append(each.tracklet)
    whole = Identity.joined([each.identity for each in parts])
    return replace(whole, tracklets=(*firsts.values(), *rest)[:most])


def _meetings(faces: Sequence[Subject], others: Iterable[Subject]) -> Mask:
    """Faces × others: whether the two are on screen together."""
    everyone = [*faces, *others]
    met = np.zeros((len(faces), len(everyone) - len(faces)), bool)
    for one, other in np.unique(pairs_together([e.identity for e in everyone]), axis=0).tolist():
        if one < len(faces) <= other:
            met[one, other - len(faces)] = everyone[one].meets(everyone[other]) is not None
    return met
