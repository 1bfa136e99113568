"""Fit the model that turns similarity, quality and cohort scores into rates and ratios.

    PYTHONPATH=benchmarks python scripts/fit_scores.py [STRONG_MODELS]

It reads the research data that FACETRAIL_TEST_DATA names, and of each set every second person;
of FG-NET and of the profiles, everyone. One model is fitted for the built-in set and one
for a strong embedder, which is kept if none is given. The recogniser takes what lies between them.
"""

import json
import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from common import unpacked
from facetrail.cli.options import open_models
from facetrail.recognition.calibration import Calibration, calibration_for
from facetrail.recognition.cohort import shadowed
from facetrail.recognition.fusion import FusedEmbedder, pool, stack
from facetrail.recognition.scoring import (
    MODEL_FILE,
    RATES,
    WEAK_TERMS,
    Faces,
    faces_of,
    margin,
    ratio_terms,
    threshold_terms,
)
from facetrail_models.arrays import Floats
from naming_sets import FITTED, Bench, People, colourless, far_away

TEMPLATES, MOST_PAIRS = 500, 20_000  # drawn from each set
MOST_STRANGER_PAIRS = 60_000
THRESHOLD_RATE = 1e-3
SOFTNESS = 0.2  # z-scores; impostors just under the threshold count too, since so few lie above it
MISS_SOFTNESS = 0.7  # z-scores; naming asks for rates on both sides of the threshold's
MISS_PRICE, HEIGHT_PRICE = (
    6.0,
    0.2,
)  # of a genuine pair under the threshold, and of a z-score of threshold
RIDGE, WEAK_RIDGE = 0.03, 0.01  # keep a trait that few sets show from explaining their chance
CAUTION = 1.6  # other people pass the threshold more often than those whom it was fitted on
ROUNDS = 5  # of weighting up the sets whose impostors still pass the threshold too often

# For the built-in embedder. These were chosen on people whom its training held out.
LEARNT = 0.7  # one person's z-score, as a share of what it is for the people of LFW whom it learnt
PLAIN_WEIGHT = 30  # it can name few faces in hard sets, which must not cost the names in plain ones
# Its rare false matches thin out more slowly than its common ones. The held-out people asked for
# 1.6, at which 0.29% of strangers were named with 100 of LFW's odd half enrolled.
WEAK_TAIL = 2.4
WEAK_CAUTION = 2.5  # at `CAUTION`, it named 0.4% of FG-NET's adults and 0.3% of Pointing'04


class Pairs(NamedTuple):
    """An item for each pair of templates of one set."""

    label: str
    one_camera: bool
    a: Faces
    b: Faces
    z: Floats
    genuine: Floats
    impostor: Floats


def sets(bench: Bench) -> Iterator[tuple[str, bool, People, People]]:
    """A label, whether one camera took all, and the same people as references and as probes."""
    for label, people in bench.groups(FITTED):
        yield label, label.startswith(("Yale", "PIE", "Pointing")), people, people
    studio = bench.people(unpacked("orl")[FITTED])
    yield "ORL", True, studio, studio
    press = bench.press(FITTED, count=200)
    yield "LFW", False, press, press
    for change in far_away, shadowed, colourless:
        changed = bench.press(FITTED, change)
        yield f"LFW, plain and {change.__name__}", False, bench.press(FITTED), changed
        yield f"LFW, {change.__name__}", change is far_away, changed, changed
    walkers = dict(list(bench.tracks(0).items())[FITTED])
    yield from [("chokepoint", True, walkers, walkers)] * 2  # the only real surveillance video
    folders = unpacked("pointing04")[FITTED]
    chair = bench.people(folders), bench.people(folders, change=far_away)
    near, far = (
        dict(list(takes.items())[FITTED]) for takes in (bench.takes(), bench.takes(far_away))
    )
    clip = [{name: clips[0] for name, clips in takes.items()} for takes in (near, far)]
    for label, (close, distant) in ("Pointing'04", chair), ("one take", clip):
        yield label, True, close, close
        yield f"{label}, near and far", True, close, distant
        yield f"{label}, far", True, distant, distant
    for label, takes in ("other takes", near), ("other takes, far", far):
        others = {
            name: [face for clip in clips[1:] for face in clip] for name, clips in takes.items()
        }
        yield label, False, clip[0], others


def passers_by(bench: Bench) -> Iterator[tuple[str, bool, People, People]]:
    """People of LFW with one photo, whom the built-in embedder has hardly learnt to tell apart."""
    lone = [f for f in unpacked("lfw")[FITTED] if len(list(f.iterdir())) == 1]
    strangers, press = bench.people(lone[::2]), bench.press(FITTED, count=200)
    for label, people in ("strangers", strangers), ("strangers and others", press):
        names = dict.fromkeys([*press, *strangers], ())
        yield f"LFW, {label}", False, names | people, names | strangers


def paired(
    label: str,
    one_camera: bool,
    a: People,
    b: People,
    calibration: Calibration,
    most: int = MOST_PAIRS,
) -> Pairs:
    """Templates of one to ten neighbouring photos, all against all that share no photo."""
    random, sides = np.random.default_rng(0), []
    for people in a, b:
        photos = [[photo for photo in each if photo] for each in people.values()]
        spans = set()
        for person in random.choice(np.flatnonzero(list(map(len, photos))), TEMPLATES):
            count = min(random.choice((1, 1, 1, 2, 3, 3, 5, 10)), len(photos[person]))
            start = random.integers(len(photos[person]) - count + 1)
            spans.add((person, start, start + count))
        rows = stack([pool(photos[person][start:stop]) for person, start, stop in sorted(spans)])
        sides.append((faces_of(rows, calibration), *np.array(sorted(spans)).T))
    (first, person, start, stop), (second, other, other_start, other_stop) = sides
    same = person[:, None] == other
    apart = (start[:, None] >= other_stop) | (stop[:, None] <= other_start)
    z = calibration.compare(first.values, second.values).z
    kinds = (random.permutation(np.flatnonzero(k))[:most] for k in (same & apart, ~same))
    return Pairs(label, one_camera, first, second, z, *kinds)


def fit_threshold(everything: list[Pairs], *, weak: bool) -> tuple[Floats, Floats]:
    """The threshold that the most genuine pairs clear, while few impostors of any set do.

    Also gives how far impostors reach beyond it, at each of `RATES`.
    """
    terms = [threshold_terms(p.a, p.b) for p in everything]
    if not weak:
        for each in terms:
            each[..., -WEAK_TERMS:] = 0
    shares = np.sqrt([len(p.impostor) for p in everything])
    shares /= shares.sum()

    def rows(kind: str) -> tuple[Floats, Floats, Floats, Floats]:
        chosen = [getattr(p, kind) for p in everything]
        z = [p.z.ravel()[pairs] for p, pairs in zip(everything, chosen, strict=True)]
        owner = np.repeat(np.arange(len(z)), list(map(len, z)))
        x = np.vstack(list(map(_rows, terms, chosen)))
        return x, np.concatenate(z), owner, shares[owner] / np.bincount(owner)[owner]

    (x, z, owner, weights), (own_x, own_z, own, own_weights) = rows("impostor"), rows("genuine")
    if weak:
        own_weights *= np.where([p.label == "LFW" for p in everything], PLAIN_WEIGHT, 1)[own]
    mean, varying = weights @ x, x.std(axis=0) > 0
    ridge = (WEAK_RIDGE if weak else RIDGE) * x.var(axis=0).clip(0.1) * varying

    def loss(threshold: Floats, prices: Floats) -> tuple[float, Floats]:
        over = (z - x @ threshold) / SOFTNESS
        near = over > -9
        missed = expit((own_x @ threshold - own_z) / MISS_SOFTNESS + 1)
        value = prices[near] @ np.logaddexp(0, over[near]) * SOFTNESS
        value += (
            MISS_PRICE * own_weights @ missed
            + HEIGHT_PRICE * mean @ threshold
            + ridge @ threshold**2 / 2
        )
        slope = MISS_PRICE * (own_weights * missed * (1 - missed)) @ own_x / MISS_SOFTNESS
        slope += (
            HEIGHT_PRICE * mean + ridge * threshold - (prices[near] * expit(over[near])) @ x[near]
        )
        return value, slope

    threshold = np.eye(x.shape[1])[0] * 4
    for _ in range(ROUNDS):
        threshold = minimize(loss, threshold, (weights / THRESHOLD_RATE,), jac=True, tol=1e-3).x
        passing = np.bincount(owner, expit((z - x @ threshold) / SOFTNESS)) / np.bincount(owner)
        weights *= np.clip(passing / max(THRESHOLD_RATE, shares @ passing), 1, 4)[owner] ** 0.5
    reached = margin(z, x @ threshold)
    rates = RATES[:-1] / np.where(
        RATES[:-1] <= THRESHOLD_RATE, WEAK_CAUTION if weak else CAUTION, 1
    )
    margins = np.quantile(reached, 1 - rates, weights=weights, method="inverted_cdf")
    # The last decade alone rests on few pairs.
    slope = (margins[-1] - margins[-3]) / np.log(RATES[-4] / RATES[-2])
    slope *= WEAK_TAIL if weak else 1
    return threshold, np.append(margins, margins[-1] + slope * np.log(RATES[-2] / RATES[-1]))


def fit_ratio(everything: list[Pairs], threshold: Floats) -> Floats:
    """Logistic regression at even odds, with each set counting alike."""
    rows = []
    for p in everything:
        terms = ratio_terms(p.a, p.b, p.z, threshold_terms(p.a, p.b) @ threshold)
        rows += [_rows(terms, p.genuine), -_rows(terms, p.impostor)] if len(p.genuine) else []
    x, sizes = np.vstack(rows), list(map(len, rows))
    weights = np.repeat(np.divide(1 / len(rows), sizes), sizes)

    def loss(ratio: Floats) -> tuple[float, Floats]:
        return weights @ np.logaddexp(0, -x @ ratio), -(weights * expit(-x @ ratio)) @ x

    return minimize(loss, np.zeros(x.shape[1]), jac=True, tol=1e-6).x


def fit(models: str) -> dict[str, object]:
    bench = Bench(open_models(models, threads=1))
    calibration = calibration_for(FusedEmbedder(bench.models))
    everything = [paired(*each, calibration) for each in sets(bench)]
    if weak := models == "builtin":
        for p in everything:
            if p.label.startswith("LFW") and "glasses" not in p.label:  # those hide what it learnt
                p.z.flat[p.genuine] *= LEARNT
        everything += [paired(*s, calibration, MOST_STRANGER_PAIRS) for s in passers_by(bench)]
    threshold, margins = fit_threshold(everything, weak=weak)
    model = {"separation": calibration.separation, "threshold": threshold, "margins": margins}
    for key, wanted in ("any_camera", False), ("one_camera", True):
        model[key] = fit_ratio([p for p in everything if p.one_camera == wanted], threshold)
    return {key: np.round(np.asarray(value, float), 3).tolist() for key, value in model.items()}


def _rows(terms: Floats, pairs: Floats) -> Floats:
    return terms.reshape(-1, terms.shape[-1])[pairs].astype(float)


if __name__ == "__main__":
    strong = fit(sys.argv[1]) if sys.argv[1:] else json.loads(MODEL_FILE.read_bytes())[1]
    fitted = fit("builtin"), strong
    MODEL_FILE.write_text("[\n" + ",\n".join(map(json.dumps, fitted)) + "\n]\n")
