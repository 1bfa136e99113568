"""Fits the linker on the real scenes, and writes `identity/fit.json`.

    PYTHONPATH=benchmarks python scripts/fit_identity.py

One fit serves the test models and the built-in set. `chokepoint`, and synthetic footage of half of
the people in `benchmarks/footage.py`, add what the scenes hardly have: crowds at one camera, and
faces that change places.
"""

import argparse
import itertools
import json
import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import footage
import variations
from common import data_folder, frames_in, models_of
from facetrail.core.threads import limit_threads
from facetrail.identity.cues import motion_terms
from facetrail.identity.fit import FIT, FIT_FILE, Fit, LinkModel
from facetrail.identity.linking import Linker, link
from facetrail.identity.naming import Namer
from facetrail.identity.sampling import resemblance
from facetrail.identity.tracklets import Appearance, Identity, seen_together
from facetrail.recognition.identifier import Identifier
from facetrail.tracking import flow
from facetrail_models.sets import ModelSet
from recorded import Clips, Recording, recordings
from scene_scores import Scene, all_scenes, identifier_of
from synthetic import frame_of, wall

THRESHOLDS = "sure", "named"
CROWD = "chokepoint", "chokepoint reversed", "chokepoint 10fps"
CROWDS, SWAPS = 24, 60
SYNTHETIC_WEIGHT = 0.25  # of one such clip, against a scene with as many pairs
NEIGHBOUR_WEIGHT = 3  # of a pair that place and time bring together; there are few
RATIO, LOOKS, MOTION, NEAR = 0, 5, -13, -11  # places among the cues
HIDDEN, STARTS = 8, 4  # units of one network, and how many networks are averaged
RIDGE, HIDDEN_RIDGE = 0.005, 0.003
EASY_PAIRS = 700  # of a clip's pairs that are plainly two people; the rest add only time
# The share of pairs of different people whose pixels may pass for one face's: without a check by
# the embedder, and without the end of a tracklet.
MISSED = 0.003, 0.1
FAINTEST = 0.3  # the false-match rate of a claim that is worth learning from
OVERWHELMING = 15.0  # of the two logarithms; a face against its own frame teaches nothing more


class Examples(NamedTuple):
    cues: np.ndarray
    same: np.ndarray
    weights: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Teacher(Linker):
    """Links as the truth allows, in a plausible order, and notes each pair that it is asked about.

    So the fit sees fragments and whole identities in the mix that a linker meets, and no scene's
    pairs depend on a fit to any other.
    """

    def __init__(self, identifier: Identifier, fit: Fit, recording: Recording) -> None:
        super().__init__(identifier, fit._replace(sure=0.0))
        self._people, self._random = recording.people, np.random.default_rng(0)
        self.asked: list[Examples] = []
        self._noted = set()

    def weigh(self, cues, identities, together):
        person, boxes = np.array([self._person(each) for each in identities]).T
        same, known = person[:, None] == person, (person[:, None] > 0) & (person > 0)
        keys = [(*each.spans["number"].tolist(), each.weight) for each in identities]
        fresh = np.array([key not in self._noted for key in keys])
        self._noted.update(keys)
        asked = np.tril(known & ~together & (fresh[:, None] | fresh), -1)
        at_stake = np.sqrt(np.minimum(boxes[:, None], boxes).clip(max=150))
        self.asked.append(Examples(cues[asked], same[asked], at_stake[asked]))
        noise = self._random.normal(0, 1.5, same.shape)
        return np.where(same & known, plausibility(cues) + (noise + noise.T) / 2, -99.0)

    def _person(self, identity: Identity) -> tuple[int, int]:
        votes = Counter()
        for number in identity.spans["number"].tolist():
            votes.update(self._people.get(number, ()))
        return max(votes.items(), key=lambda pair: pair[1], default=(0, 0))


def plausibility(cues: np.ndarray) -> np.ndarray:
    """A rough guess at the odds by faces, looks and motion, which only sets an order."""
    return np.nan_to_num(cues[..., [RATIO, LOOKS, MOTION]]) @ (1, 1.5, 0.7) - 1


def pairs_of(recording: Recording, identifier: Identifier, fit: Fit) -> Examples | None:
    """From hindsight, from live, and from hindsight without context, as 0.3 stored tracklets."""
    tracklets, parts = recording.tracklets, []
    faces_only = [replace(t, appearance=Appearance(t.appearance.template)) for t in tracklets]
    for share, some in (1.0, tracklets), (0.2, faces_only), (1.0, None):
        teacher = Teacher(identifier, fit, recording)
        if some is None:
            list(recording.live(teacher))
        elif some:
            identities = list(map(Identity.of, some))
            link(identities, teacher.odds(identities), -4.0)
        if teacher.asked:
            cues, same, weights = Examples.joined(teacher.asked)
            # A crowd has many more pairs than a dialogue, and counts only somewhat more.
            weights = weights * share * (len(same) + 30) ** -0.6
            weights *= np.where(cues[:, NEAR] > 0, NEIGHBOUR_WEIGHT, 1)
            easy = ~same & (plausibility(cues) < -2)
            chance = np.where(easy, min(EASY_PAIRS / max(easy.sum(), 1), 1), 1)
            kept = np.random.default_rng(0).random(len(same)) < chance
            parts.append(Examples(cues[kept], same[kept], (weights / chance)[kept]))
    return Examples.joined(parts) if parts else None


def fit_network(pairs: Examples) -> LinkModel:
    means, spreads = np.nanmean(pairs.cues, axis=0), np.nanstd(pairs.cues, axis=0) + 1e-6
    cues, count = np.nan_to_num((pairs.cues - means) / spreads), len(means)
    weights, same = np.float32(pairs.weights / pairs.weights.sum()), np.float32(pairs.same)
    sizes = count, count * HIDDEN, HIDDEN, HIDDEN, 1
    ridge = np.repeat((RIDGE, HIDDEN_RIDGE, 0, HIDDEN_RIDGE, 0), sizes)

    def unpacked(values: np.ndarray) -> list[np.ndarray]:
        direct, hidden, *rest = np.split(np.float32(values), np.cumsum(sizes)[:-1])
        return [direct, hidden.reshape(count, HIDDEN), *rest]

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        direct, hidden, biases, output, bias = unpacked(values)
        inner = np.tanh(cues @ hidden + biases)
        odds = cues @ direct + inner @ output + bias
        error = weights * (expit(odds) - same)
        back = error[:, None] * output * (1 - inner * inner)
        slopes = error @ cues, (cues.T @ back).ravel(), back.sum(0), error @ inner, [error.sum()]
        misfit = weights @ (np.logaddexp(0, odds) - same * odds)
        return misfit + ridge @ values**2 / 2, np.concatenate(slopes) + ridge * values

    starts = np.random.default_rng(0).normal(0, 0.1, (STARTS, sum(sizes)))
    fits = (minimize(loss, x, jac=True, method="L-BFGS-B", options={"maxiter": 80}) for x in starts)
    direct, hidden, biases, output, bias = zip(*(unpacked(each.x) for each in fits), strict=True)
    return LinkModel(
        means,
        np.mean(direct, axis=0) / spreads,
        np.hstack(hidden) / spreads[:, None],
        np.hstack(biases),
        np.hstack(output) / STARTS,
        np.mean(bias),
    )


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


def fit_motion(clips: Sequence[Recording]) -> np.ndarray:
    """The odds, by place alone, that a tracklet is the next one of an earlier tracklet's face."""
    terms, follows = [], []
    for clip in clips:
        some = [each for each in clip.tracklets if each.number in clip.people]
        who = np.array([clip.people[each.number].most_common(1)[0][0] for each in some])
        starts, ends = np.array([(each.first.time, each.end) for each in some]).T
        later, same = ends[:, None] < starts, who[:, None] == who
        asked = later & (starts <= np.where(later & same, starts, np.inf).min(axis=1)[:, None])
        terms.append(motion_terms(some)[:, asked].T)
        follows.append(same[asked])
    regression = LogisticRegression(C=10, fit_intercept=False, max_iter=1000)
    return np.float32(regression.fit(np.concatenate(terms), np.concatenate(follows)).coef_[0])


def fit_resemblance(actors: Sequence[footage.Actor]) -> list[float]:
    """From each two people's pixels, at one place and size."""
    patches = []
    for actor in actors:
        pixels = wall(footage.WIDTH, footage.HEIGHT)
        box = actor.head(len(actor.heads) // 2).draw(pixels, 200, 150, 80)
        patches.append(flow.seed(frame_of(pixels, 1, 0).luma, box))
    pairs = [resemblance(a, b) for a, b in itertools.permutations(patches, 2)]
    return np.quantile(pairs, 1 - np.array(MISSED)).round(2).tolist()


def scene_recordings(models: ModelSet) -> dict[str, Recording]:
    def clips() -> Clips:
        return ((scene.name, frames_in(scene.video), scene.truth) for scene in all_scenes())

    return recordings("scenes", clips, models)


def _crowd() -> Clips:
    for name in CROWD:
        with variations.opened(data_folder(), name) as clip:
            yield name, *clip


def _synthetic() -> Clips:
    actors = footage.cast(models_of(), fitting=True)
    ids, random = {a.name: id for id, a in enumerate(actors, 1)}, np.random.default_rng(1)
    shots = {f"crowd {n}": shot for n, shot in enumerate(footage.scenes(actors, CROWDS))}
    for number in range(SWAPS):
        one, other = random.choice(actors, 2, replace=False)
        length = number % 2 * random.integers(5, 2 * footage.RATE)
        shots[f"swap {number}"] = footage.swap(one, other, length, random)
    for name, shot in shots.items():
        shot = list(shot)
        yield name, (frame for frame, _ in shot), footage.truth_of(shot, ids)


class TrainingSet:
    """The pairs of every clip, from which a fit to any choice of scenes is made."""

    def __init__(self, model_sets: Sequence[ModelSet]) -> None:
        synthetic = {models: recordings("synthetic", _synthetic, models) for models in model_sets}
        crowds = [r for name, r in synthetic[model_sets[0]].items() if name.startswith("crowd")]
        self._fit, self._pairs = FIT._replace(motion=fit_motion(crowds)), []
        self._claims = []
        for models in model_sets:
            identifier, real = Identifier(models), scene_recordings(models)
            self._claims += [(s.name, claims_of(s, real[s.name], models)) for s in all_scenes()]
            for name, recording in (
                real | recordings("crowd", _crowd, models) | synthetic[models]
            ).items():
                if pairs := pairs_of(recording, identifier, self._fit):
                    share = SYNTHETIC_WEIGHT if name in synthetic[models] else 1.0
                    self._pairs.append((name, pairs._replace(weights=pairs.weights * share)))

    def fit(self, without: Collection[str] = ()) -> Fit:
        pairs, claims = (
            Examples.joined([each for name, each in some if name not in without])
            for some in (self._pairs, self._claims)
        )
        weights, means = fit_naming(claims)
        return self._fit._replace(network=fit_network(pairs), naming=weights, naming_means=means)


def write(fit: Fit) -> None:
    def plain(values: object) -> object:
        return np.asarray(values, float).round(5).tolist()

    fields = fit._asdict() | {"network": fit.network._asdict()}
    FIT_FILE.write_text(json.dumps(fields, default=plain) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for threshold in THRESHOLDS:
        default = getattr(FIT, threshold)
        parser.add_argument(
            f"--{threshold}", type=float, default=default, help="see the benchmark `scenes`"
        )
    thresholds = vars(parser.parse_args())
    logging.basicConfig(level=logging.ERROR)
    limit_threads(1)
    bars = fit_resemblance(footage.cast(models_of(), fitting=True))
    if bars != [FIT.resemblance, FIT.jump]:
        write(FIT._replace(resemblance=bars[0], jump=bars[1]))
        parser.exit(1, "Tracklets are now cut at other places. Run this once more.\n")
    write(TrainingSet([models_of(), models_of("builtin")]).fit()._replace(**thresholds))


if __name__ == "__main__":
    main()
