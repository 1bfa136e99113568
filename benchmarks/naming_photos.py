"""The naming benchmark's tests on photos. Each yields the rows of a table, its headings first."""

import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

import numpy as np

from facetrail.core.settings import MatcherKind, Settings
from facetrail.experiments.samples import GALLERY, Subset, read_samples
from facetrail.recognition.fusion import CNN, Embedding, stack
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.template import Template
from naming_sets import ENROLLED_FROM, EVERYONE, MOST_PHOTOS, UNSEEN, Bench, People
from naming_video import LOOP_COSINE

Results = Iterator[Sequence[str]]

GALLERIES = {1: 150, 10: 40, 100: 8, 500: 3}  # people enrolled: how many such galleries are drawn
STRANGER_TRIALS = 20_000  # at most, for each size; 20 false names are expected at the default rate
GROUP_GALLERIES, GROUP_TRIALS = 60, 6000


class Trials:
    """Whether each photo got its right name, or any: from us, and from the every-frame loop."""

    def __init__(self) -> None:
        self.right: list[tuple[bool, bool]] = []
        self.wrong: list[tuple[bool, bool]] = []
        self.alarms: list[bool] = []
        self.strangers: list[bool] = []

    def run(
        self,
        bench: Bench,
        enrolled: People,
        probes: People,
        strangers: Sequence[Embedding],
        settings: Settings | None = None,
    ) -> None:
        identifier = Identifier(bench.models, bench.gallery(enrolled, None), settings)
        known = [(name, photo) for name, photos in enrolled.items() for photo in photos if photo]
        if not known:  # no face was found to enrol, so nothing can be tried
            self.right += [(False, False)] * sum(map(len, probes.values()))
            return
        vectors = stack([photo for _, photo in known])[:, CNN]

        def loop(face: Embedding) -> str | None:
            cosines = vectors @ face.cnn
            return known[cosines.argmax()][0] if cosines.max() >= LOOP_COSINE else None

        for name, face in ((name, face) for name, faces in probes.items() for face in faces):
            verdict = face and identifier.identify(face)
            self.right.append(
                (verdict.name == name, loop(face) == name) if face else (False, False)
            )
            self.alarms.append(bool(face) and verdict.stranger)
        for face in strangers:
            verdict = identifier.identify(face)
            self.wrong.append((bool(verdict.name), bool(loop(face))))
            self.strangers.append(verdict.stranger)

    def cells(self) -> tuple[str, str]:
        """Strangers named, and enrolled people, with the loop's figures in brackets."""
        return tuple(
            "{:.{n}%} ({:.{n}%})".format(*np.mean(trials, axis=0), n=digits) if trials else "–"
            for trials, digits in ((self.wrong, 2), (self.right, 1))
        )


def groups(bench: Bench, half: slice = EVERYONE) -> Results:
    """One or five people of a group are enrolled, and the rest of the group are the strangers."""
    cases = [(size, photos) for photos in (ENROLLED_FROM, 1) for size in (1, 5)]
    yield "Group", "People", *(f"{size} enrolled from {photos}" for size, photos in cases)
    for label, people in bench.groups(half):
        most = max(map(len, people.values()))
        cells = (
            "; ".join(within(bench, people, size, photos).cells()) if photos <= most else "–"
            for size, photos in cases
        )
        yield label, str(len(people)), *cells


def unseen_groups(bench: Bench) -> Results:
    return groups(bench, UNSEEN)


def within(
    bench: Bench, people: People, size: int, photos: int, count: int = GROUP_GALLERIES
) -> Trials:
    """Each is enrolled from that many photos, or from fewer where none would be left to name."""
    chance, trials = random.Random(0), Trials()
    for _ in range(count):
        enrolled, probes = {}, {}
        for name in chance.sample(list(people), size):
            faces = sorted(chance.sample(people[name], len(people[name])), key=lambda f: f is None)
            kept = max(min(photos, len(faces) - 1), 1)
            enrolled[name], probes[name] = faces[:kept], faces[kept:]
        others = [f for name, faces in people.items() if name not in enrolled for f in faces if f]
        some = chance.sample(others, min(len(others), GROUP_TRIALS // GROUP_GALLERIES))
        trials.run(bench, enrolled, probes, some)
    return trials


def galleries(bench: Bench) -> Results:
    yield "LFW", "Strangers named", "Enrolled named", "Strangers `stranger`", "Enrolled `stranger`"
    cases = [(f"{size} enrolled", bench.unseen, size, None) for size in (1, 10, 100)]
    for kind in MatcherKind.SVM, MatcherKind.KNN:
        cases.append((f"10 enrolled, {kind.name}", bench.unseen, 10, Settings(matcher=kind)))
    for label, *case in cases:
        trials = open_set(bench, *case)
        yield (
            label,
            *trials.cells(),
            *(f"{np.mean(t):.1%}" for t in (trials.strangers, trials.alarms)),
        )


def large_gallery(bench: Bench) -> Results:
    """LFW's unseen half has too few people with four photos, so the other half lends some."""
    seen = [f for f in bench.folders("lfw")[::2] if len(list(f.iterdir())) > ENROLLED_FROM]
    yield "LFW", "Strangers named", "Enrolled named"
    yield (
        "500 enrolled",
        *open_set(bench, bench.unseen | bench.people(seen, MOST_PHOTOS), 500).cells(),
    )


def open_set(bench: Bench, people: People, size: int, settings: Settings | None = None) -> Trials:
    chance, trials = random.Random(0), Trials()
    eligible = [name for name, photos in people.items() if len(photos) > ENROLLED_FROM]
    each = STRANGER_TRIALS // GALLERIES[size] // (4 if settings else 1)
    for _ in range(GALLERIES[size]):
        names = set(chance.sample(eligible, size))
        enrolled = {name: people[name][:ENROLLED_FROM] for name in sorted(names)}
        probes = {name: people[name][ENROLLED_FROM:] for name in enrolled}
        others = [p for name, ps in bench.unseen.items() if name not in names for p in ps[:2] if p]
        trials.run(bench, enrolled, probes, chance.sample(others, min(len(others), each)), settings)
    return trials


def pairs(bench: Bench) -> Results:
    """LFW's ten folds: each is scored at the best threshold of the other nine."""
    yield "Test", "Balanced accuracy"
    folders = bench.folders("lfw")
    unseen_only = bench.models.yunet is None  # our own networks, which learnt the other half
    root, wanted = folders[0].parent, set(folders[1::2] if unseen_only else folders)
    trials = []
    for place, line in enumerate((root / "pairs.txt").read_text().splitlines()[1:]):
        words = line.split()
        sides = (words[:2], words[2:]) if len(words) == 4 else (words[:2], words[::2])
        if all(root / name in wanted for name, _ in sides):
            photos = [sorted((root / name).iterdir())[int(number) - 1] for name, number in sides]
            trials.append((place // 600, len(words) == 3, photos))
    paths = sorted({path for *_, photos in trials for path in photos})
    known = dict(zip(paths, bench.embed(paths), strict=True))
    folds, same = (np.array([trial[column] for trial in trials]) for column in (0, 1))
    embedded = [[known[path] for path in photos] for *_, photos in trials]
    measures = {
        "LFW pairs": lambda a, b: bench.identifier.similarities([a], [b]).item(),
        "LFW pairs, CNN alone": lambda a, b: a.cnn @ b.cnn,
    }
    for label, measure in measures.items():
        scores = np.array([measure(a, b) if a and b else -1 for a, b in embedded])
        yield label, f"{_ten_folds(scores, same, folds):.2%} of {len(trials):,}"


def _ten_folds(scores: np.ndarray, same: np.ndarray, folds: np.ndarray) -> float:
    right = (scores >= np.unique(scores)[:, None]) == same  # thresholds × pairs

    def balanced(chosen: np.ndarray) -> np.ndarray:
        return (right[:, chosen & same].mean(axis=1) + right[:, chosen & ~same].mean(axis=1)) / 2

    return np.mean([balanced(folds == k)[balanced(folds != k).argmax()] for k in range(10)])


def hard_light(bench: Bench) -> Results:
    yield "Test", "Result"
    samples = read_samples(bench.folders("yaleb")[0].parent, Subset(), 2)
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


def names_given(identifier: Identifier, views: Iterable[Embedding]) -> set[str]:
    """At any time, while the views are pooled one by one."""
    templates = accumulate(map(Template.of, views), Template.merged)
    return {name for template in templates if (name := identifier.identify(template).name)}
