"""The naming benchmark's tests on photos. Each yields a test's name and its result."""

import random
from collections.abc import Iterable, Iterator

import numpy as np

from facetrail.core.settings import MatcherKind, Settings
from facetrail.experiments.samples import GALLERY, Selection, read_samples
from facetrail.recognition.evidence import Evidence
from facetrail.recognition.fusion import Embedding
from facetrail.recognition.identifier import Identifier
from naming_sets import ENROLLED_FROM, MOST_PHOTOS, Bench, People

Results = Iterator[tuple[str, str]]

GALLERIES = {1: 150, 10: 40, 100: 8, 500: 3}  # people enrolled: how many such galleries are drawn
STRANGER_TRIALS = 40_000  # at most, for each size; 40 false names are expected at the default rate


def galleries(bench: Bench) -> Results:
    for size in 1, 10, 100:
        yield f"LFW, {size} enrolled", _open_set(bench, bench.unseen, size)


def large_gallery(bench: Bench) -> Results:
    """LFW's unseen half has too few people with four photos, so the other half lends some."""
    seen = [f for f in bench.folders("lfw")[::2] if len(list(f.iterdir())) > ENROLLED_FROM]
    yield "LFW, 500 enrolled", _open_set(bench, bench.unseen | bench.people(seen, MOST_PHOTOS), 500)


def matchers(bench: Bench) -> Results:
    for kind in MatcherKind.SVM, MatcherKind.KNN:
        result = _open_set(bench, bench.unseen, 10, Settings(matcher=kind), trials=6000)
        yield f"LFW, 10 enrolled, {kind.name}", result


def tracks(bench: Bench) -> Results:
    """A stranger's photos, judged after each as one track: each look differs as much as it can."""
    named = []
    for enrolled, identifier in _drawn(bench, bench.unseen, 10, Settings(), GALLERIES[10]):
        for name, photos in bench.unseen.items():
            if name not in enrolled and len(photos) > ENROLLED_FROM:
                named.append(ever_named(identifier, filter(None, photos), 1.0))
    yield "LFW, 10 enrolled, 4 to 8 photos as a track", f"{np.mean(named):.2%} strangers"


def pairs(bench: Bench, *, unseen_only: bool) -> Results:
    """LFW's ten folds: each is scored at the best threshold of the other nine."""
    folders = bench.folders("lfw")
    root, wanted = folders[0].parent, set(folders[1::2] if unseen_only else folders)
    trials = []
    for place, line in enumerate((root / "pairs.txt").read_text().splitlines()[1:]):
        words = line.split()
        sides = (words[:2], words[2:]) if len(words) == 4 else (words[:2], words[::2])
        if all(root / name in wanted for name, _ in sides):
            photos = [sorted((root / name).iterdir())[int(number) - 1] for name, number in sides]
            trials.append((place // 600, len(words) == 3, photos))
    known = {
        path: embedding
        for folder in folders[1::2]
        for path, embedding in zip(
            sorted(folder.iterdir()), bench.unseen[folder.name], strict=False
        )
    }
    rest = sorted({path for *_, photos in trials for path in photos} - set(known))
    known |= zip(rest, bench.embed(rest), strict=True)
    folds, same = (np.array([trial[column] for trial in trials]) for column in (0, 1))
    embedded = ([known[path] for path in photos] for *_, photos in trials)
    scores = np.array(
        [bench.identifier.similarities([a], [b]).item() if a and b else -1 for a, b in embedded]
    )
    right = (scores >= np.unique(scores)[:, None]) == same  # thresholds × pairs

    def balanced(chosen: np.ndarray) -> np.ndarray:
        return (right[:, chosen & same].mean(axis=1) + right[:, chosen & ~same].mean(axis=1)) / 2

    accuracy = np.mean([balanced(folds == k)[balanced(folds != k).argmax()] for k in range(10)])
    yield "LFW pairs", f"{accuracy:.2%} of {len(trials):,}"


def hard_light(bench: Bench) -> Results:
    samples = read_samples(bench.folders("yaleb")[0].parent, Selection(), 2)
    samples = [s for s in samples if s.condition in (GALLERY, "subset 4", "subset 5")]
    embedded = list(zip(samples, bench.embed([s.path for s in samples], cropped=True), strict=True))
    enrolled: People = {}
    for sample, embedding in embedded:
        if sample.condition == GALLERY:
            enrolled.setdefault(sample.person, []).append(embedding)
    identifier = Identifier(bench.models, bench.gallery(enrolled, None))
    for subset in "subset 4", "subset 5":
        right = [
            identifier.identify(d).closest == s.person for s, d in embedded if s.condition == subset
        ]
        yield f"Yale B, {subset}, rank-1", f"{np.mean(right):.1%}"


def ever_named(identifier: Identifier, views: Iterable[Embedding], pause: float) -> bool:
    evidence = Evidence()
    for look, view in enumerate(views):
        evidence = evidence.plus(view, look * pause)
        if identifier.judge(evidence).name:
            return True
    return False


def _open_set(
    bench: Bench,
    people: People,
    size: int,
    settings: Settings | None = None,
    trials: int = STRANGER_TRIALS,
) -> str:
    right, wrong, chance = [], [], random.Random(1)
    for enrolled, identifier in _drawn(
        bench, people, size, settings or Settings(), GALLERIES[size]
    ):
        for name, photos in enrolled.items():
            right += [
                bool(p) and identifier.identify(p).name == name for p in photos[ENROLLED_FROM:]
            ]
        others = [
            p for name, ps in bench.unseen.items() if name not in enrolled for p in ps[:2] if p
        ]
        some = chance.sample(others, min(len(others), trials // GALLERIES[size]))
        wrong += [bool(identifier.identify(photo).name) for photo in some]
    return rates(wrong, right)


def _drawn(
    bench: Bench, people: People, size: int, settings: Settings, count: int
) -> Iterator[tuple[People, Identifier]]:
    chance = random.Random(0)
    eligible = [name for name, photos in people.items() if len(photos) > ENROLLED_FROM]
    for _ in range(count):
        enrolled = {name: people[name] for name in chance.sample(eligible, size)}
        yield enrolled, Identifier(bench.models, bench.gallery(enrolled), settings)


def rates(wrong: list[bool], right: list[bool]) -> str:
    return f"{np.mean(wrong):.2%} strangers, {np.mean(right):.1%} enrolled"
