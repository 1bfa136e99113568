"""The part of `fit_identity.py` that weighs a face's claim to a name."""

import contextlib
import itertools
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

import facetrail
from facetrail.identity.naming import Namer
from facetrail.identity.tracklets import Identity, seen_together
from facetrail.recognition.identifier import Identifier
from facetrail_models.sets import ModelSet
from recorded import Recording
from scene_scores import Scene

FAINTEST = 0.3  # the false-match rate of a claim that is worth learning from
OVERWHELMING = 15.0  # of the two logarithms; a face against its own frame teaches nothing more


class Examples(NamedTuple):
    cues: np.ndarray
    same: np.ndarray
    weights: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def identifier_of(models: ModelSet, people: Mapping[str, Sequence[Path]]) -> Identifier:
    """Whoever has no usable photo is not enrolled, and all their boxes count as missed."""
    with tempfile.TemporaryDirectory() as folder, facetrail.Gallery(folder) as gallery:
        enroller = facetrail.Enroller(models, gallery)
        for name, photos in people.items():
            with contextlib.suppress(facetrail.FacetrailError):
                enroller.enrol_files(name, photos)
        return Identifier(models, gallery)


def claims_of(scene: Scene, recording: Recording, models: ModelSet) -> Examples:
    """Against each half of the scene's people, and against each of them alone."""
    halves = [half for half in map(scene.half, (0, 1)) if half]
    alone = [{name: half[name]} for half in halves if len(half) > 1 for name in half]
    stages, rows = list(_stages(recording)), []
    for people in halves + alone:
        namer = Namer(identifier_of(models, people))
        for identity, rivals, person, boxes in stages:
            claim = namer.claim(identity)
            if claim.false_match_rate < FAINTEST:
                right = claim.closest == scene.truth.names.get(person)
                weight = (boxes / scene.boxes.total() * 1000) ** 0.5 / (
                    3 if people in halves else 6
                )
                rows.append((*namer.terms(claim, rivals), right, weight))
    table = np.array(rows).reshape(-1, 7)
    table[:, :2] = table[:, :2].clip(max=OVERWHELMING)
    return Examples(table[:, :-2], table[:, -2] > 0, table[:, -1])


def fit_naming(claims: Examples) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and the means that they are applied around."""
    means, spreads = np.nanmean(claims.cues, axis=0), np.nanstd(claims.cues, axis=0)
    cues = np.nan_to_num((claims.cues - means) / spreads)
    regression = LogisticRegression(C=0.2).fit(cues, claims.same, claims.weights)
    weights = regression.coef_[0] / spreads
    means[0] -= regression.intercept_[0] / weights[0]  # a term that is never missing
    return weights, means


def _stages(recording: Recording) -> Iterator[tuple[Identity, list[Identity], int, float]]:
    """Each tracklet as it grew and each whole person, with their rivals and their true boxes."""
    final = {each.number: Identity.of(each) for each in recording.tracklets}
    who = {n: votes.most_common(1)[0][0] for n, votes in recording.people.items()}
    lasted, first, of_person = Counter(), {}, defaultdict(list)
    for *_, tracklets in recording.steps:
        for each in tracklets:
            first.setdefault(each.appearance, each)
            lasted[each.appearance] += 1
    for number, identity in final.items():
        of_person[who.get(number, -number)].append(identity)
    grown = [
        (Identity.of(t), who[t.number], lasted[a]) for a, t in first.items() if t.number in who
    ]
    people = {person: Identity.joined(parts) for person, parts in of_person.items()}
    whole = [
        (people[person], person, sum(recording.people[n][person] for n in who if who[n] == person))
        for person in set(who.values())
    ]
    for some, others in (
        (grown, {n: (who.get(n, -n), i) for n, i in final.items()}.values()),
        (whole, people.items()),
    ):
        for identity, person, boxes in some:
            theirs = [other for whose, other in others if whose != person]
            beside = seen_together([identity, *theirs])[0, 1:]
            yield identity, list(itertools.compress(theirs, beside)), person, boxes
