"""How often strangers and enrolled people are named in photos, beside the loop."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, combinations
from pathlib import Path

import numpy as np

import facetrail
from common import Table, chosen, models_of, run_part, unpacked
from embedders import model_folder
from facetrail.core.settings import MatcherKind, Settings
from facetrail.experiments.samples import GALLERY, Subset, read_samples
from facetrail.library.enrolment.choosing import belonging
from facetrail.media.photos import read_photo
from facetrail.recognition.fusion import CNN, Embedding, stack
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.quality import MIN_QUALITY
from facetrail.recognition.template import Template
from naming_sets import ENROLLED_FROM, EVERYONE, MOST_PHOTOS, STRIDE, UNSEEN, Bench, People
from naming_video import LOOP_COSINE

GALLERIES = {1: 150, 10: 40, 100: 8, 500: 3}  # people enrolled: how many such galleries are drawn
STRANGER_TRIALS = 20_000  # at most, for each size; 20 false names are expected at the default rate
GROUP_GALLERIES, GROUP_TRIALS = 60, 6000
COMPARED_PEOPLE, COMPARED_PHOTOS = 150, 3  # of a set, and of each person
ALBUMS = {"lfw": 70, "orl": 20, "pointing04": 15, "fgnet": 20}  # people of each set, to enrol
ALBUM_PHOTOS, ALBUM_TRIALS = 6, 300
ALBUM_RATES = 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5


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

    def shares(self, loop: bool = False) -> tuple[float, float]:
        """Of strangers who were named, and of enrolled people; NaN if there was none to name."""
        return tuple(
            np.mean(trials, axis=0)[int(loop)] if trials else math.nan
            for trials in (self.wrong, self.right)
        )

    def cell(self, loop: bool = False) -> str:
        wrong, right = self.shares(loop)
        return f"{_percent(right)} ({wrong:.2%})"


def _percent(share: float) -> str:
    return "–" if math.isnan(share) else f"{share:.1%}"


def _bench(models: str) -> Bench:
    return Bench(models_of(model_folder(models)))


def galleries(
    models: str = "test,builtin",
    sizes: str = "1,10,100",
    matcher: MatcherKind | None = None,
    alarms: bool = False,
) -> Table:
    """Galleries of 1, 10, 100 or 500 people of LFW, each enrolled from three photos.

    The loop has the first models. --alarms adds the shares of strangers and of enrolled people
    who are called `stranger`.
    """
    benches = {name: _bench(name) for name in models.split(",")}
    labels = [{"test": "Test models", "builtin": "Built-in"}.get(name, name) for name in benches]
    yield "Enrolled", *labels, "Loop", *(f"{label}: `stranger`" for label in labels if alarms)
    settings = matcher and Settings(matcher=matcher)
    for size in map(int, sizes.split(",")):
        runs = [open_set(bench, size, settings) for bench in benches.values()]
        called = (f"{np.mean(r.strangers):.1%}; {np.mean(r.alarms):.1%}" for r in runs if alarms)
        yield size, *(run.cell() for run in runs), runs[0].cell(loop=True), *called


def groups(only: str = "", models: str = "test", unseen: bool = False, each: bool = False) -> Table:
    """One or five people of a group are enrolled, and the rest of the group are the strangers.

    It gives the mean share named and the worst share of strangers, or with --each every case.
    --unseen leaves out everyone whom the scores were fitted on.
    """
    bench, rows = _bench(models), defaultdict(list)
    if each:
        yield "Group", "People", "Enrolled", "Photos each", "Named (strangers)", "Loop"
    else:
        yield "Group", "Named, three photos", "One photo", "Strangers named", "Loop's"
    people_of = dict(bench.groups(UNSEEN if unseen else EVERYONE))
    for label in chosen(people_of, only):
        people = people_of[label]
        for photos in (n for n in (ENROLLED_FROM, 1) if n <= max(map(len, people.values()))):
            for size in 1, 5:
                trials = within(bench, people, size, photos)
                row = "FairFace, by age, sex" if label.startswith("FairFace") else label
                rows[row].append((photos, *trials.shares(), trials.shares(loop=True)[0]))
                if each:
                    yield label, len(people), size, photos, trials.cell(), trials.cell(loop=True)
    for label, cases in () if each else rows.items():
        photos, wrong, right, loop = np.array(cases).T
        named = (right[photos == n].mean() if n in photos else math.nan for n in (ENROLLED_FROM, 1))
        yield label, *map(_percent, named), f"{np.nanmax(wrong):.2%}", f"{np.nanmax(loop):.1%}"


def within(bench: Bench, people: People, size: int, photos: int) -> Trials:
    """Each is enrolled from that many photos, or from fewer where none would be left to name."""
    chance, trials = random.Random(0), Trials()
    for _ in range(GROUP_GALLERIES):
        enrolled, probes = {}, {}
        for name in chance.sample(list(people), size):
            faces = sorted(chance.sample(people[name], len(people[name])), key=lambda f: f is None)
            kept = max(min(photos, len(faces) - 1), 1)
            enrolled[name], probes[name] = faces[:kept], faces[kept:]
        others = [f for name, faces in people.items() if name not in enrolled for f in faces if f]
        some = chance.sample(others, min(len(others), GROUP_TRIALS // GROUP_GALLERIES))
        trials.run(bench, enrolled, probes, some)
    return trials


def open_set(bench: Bench, size: int, settings: Settings | None) -> Trials:
    chance, trials, people = random.Random(0), Trials(), bench.unseen
    if size > 100:  # the unseen half has too few people with four photos, so the other lends some
        seen = [f for f in unpacked("lfw")[::2] if len(list(f.iterdir())) > ENROLLED_FROM]
        people = people | bench.people(seen, MOST_PHOTOS)
    eligible = [name for name, photos in people.items() if len(photos) > ENROLLED_FROM]
    each = STRANGER_TRIALS // GALLERIES[size] // (4 if settings else 1)
    for _ in range(GALLERIES[size]):
        names = set(chance.sample(eligible, size))
        enrolled = {name: people[name][:ENROLLED_FROM] for name in sorted(names)}
        probes = {name: people[name][ENROLLED_FROM:] for name in enrolled}
        others = [p for name, ps in bench.unseen.items() if name not in names for p in ps[:2] if p]
        trials.run(bench, enrolled, probes, chance.sample(others, min(len(others), each)), settings)
    return trials


def pairs(models: str = "test") -> Table:
    """LFW's ten folds: each is scored at the best threshold of the other nine."""
    bench = _bench(models)
    yield "Test", "Balanced accuracy"
    folders = unpacked("lfw")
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


def light(models: str = "test") -> Table:
    """Subset 1 of Yale B is enrolled. It is cropped already, so no detector runs."""
    bench = _bench(models)
    yield "Test", "Result"
    samples = read_samples(unpacked("yaleb")[0].parent, Subset(), 2)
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


def door(models: str = "test") -> Table:
    """People of `chokepoint` enrolled from their best frames, from each possible first frame."""
    bench = _bench(models)
    yield "`chokepoint`", "Strangers' tracks named", "Own tracks named"
    starts = [bench.tracks(start) for start in range(STRIDE)]
    for size in 1, 12:
        named = defaultdict(list)
        for tracks in starts:
            names, step = list(tracks), len(tracks) // size
            for enrolled in (names[first::step] for first in range(step)):
                best = {name: [max(tracks[name], key=lambda v: v.quality)] for name in enrolled}
                identifier = Identifier(bench.models, bench.gallery(best))
                for name, views in tracks.items():
                    for order in views, views[::-1]:
                        given = names_given(identifier, order)
                        named[name in best].append(given == {name} if name in best else bool(given))
        yield f"{size} enrolled", *(f"{sum(t)} of {len(t):,}" for t in (named[False], named[True]))


def links(models: str = "test") -> Table:
    """The tracks of `chokepoint`, cut into pieces of three views, and all compared with all."""
    bench = _bench(models)
    pieces = [
        (name, Template.joined(map(Template.of, views[start : start + 3])))
        for name, views in bench.tracks(0).items()
        for start in range(0, len(views), 3)
    ]
    names, templates = zip(*pieces, strict=True)
    upper = np.triu_indices(len(names), 1)
    ratios = bench.identifier.log_ratios(templates, templates)[upper]
    same = np.equal.outer(names, names)[upper]
    yield "Log-likelihood ratio", "Pairs of one person", "Pairs of two people"
    for low, high in (-np.inf, -3), (-3, 0), (0, 3), (3, 6), (6, np.inf):
        inside = (low <= ratios) & (ratios < high)
        yield f"{low} to {high}", f"{inside[same].mean():.1%}", f"{inside[~same].mean():.2%}"


def compare(models: str = "test") -> Table:
    """What `facetrail compare` says of pairs of photos."""
    photos = facetrail.PhotoIdentifier(models_of(model_folder(models)))

    def embeddings(paths: list[Path]) -> Iterator[np.ndarray]:
        for photo in map(read_photo, paths):
            if faces := photos.identify(photo):
                middle = photo.bounds.centre
                yield min(faces, key=lambda face: math.dist(face.box.centre, middle)).embedding

    lfw, lives, turns = (
        [sorted(person.iterdir()) for person in unpacked(name)]
        for name in ("lfw", "fgnet", "pointing04")
    )
    most = COMPARED_PHOTOS
    albums = {
        "LFW": [each[:most] for each in lfw[UNSEEN] if len(each) >= most][:COMPARED_PEOPLE],
        "FG-NET, years apart": [each[:: math.ceil(len(each) / most)] for each in lives],
        "Pointing'04, 0° to 90°": [[each[i] for i in (6, 16, 25)] for each in turns],
    }
    yield "Pairs of", "Count", "Same", "Cannot tell", "Different"
    for label, people in albums.items():
        known = [list(embeddings(paths)) for paths in people]
        same = [pair for own in known for pair in combinations(own, 2)]
        different = [(a[0], b[-1]) for a, b in combinations(filter(None, known), 2)]
        for kind, some in ("one person", same), ("two people", different):
            answers = Counter(photos.compare(*pair).same for pair in some)
            shares = (f"{answers[answer] / len(some):.2%}" for answer in (True, None, False))
            yield f"{label}: {kind}", f"{len(some):,}", *shares


def enrolling(models: str = "test") -> Table:
    """How often enrolment doubts one person's photos, and lets different people's pass.

    The rates in `library/enrolment/selection.py` were chosen on LFW; the other sets check them.
    """
    bench, chance = _bench(models), random.Random(0)
    own = "True photos doubted", "True sets of six", "True pairs"
    yield "Set", "Rate", *own, "Two strangers pass", "Six strangers: some pass", "All six pass"
    for name, count in ALBUMS.items():
        folders = unpacked(name)[UNSEEN if name == "lfw" else EVERYONE]
        albums = [paths for f in folders if len(paths := sorted(f.iterdir())) >= ALBUM_PHOTOS]
        faces = (bench.embed(chance.sample(paths, ALBUM_PHOTOS)) for paths in albums[:count])
        good = ([face for face in some if face and face.quality >= MIN_QUALITY] for some in faces)
        people = [some for some in good if len(some) > 2]
        for rate in ALBUM_RATES:
            yield name, rate, *_doubts(people, bench.identifier, rate, chance)


def _doubts(
    people: list[list[Embedding]], identifier: Identifier, rate: float, chance: random.Random
) -> list[str]:
    def fit(faces: list[Embedding]) -> list[bool]:
        return belonging([[face] for face in faces], [], identifier, rate)

    def strangers(count: int) -> list[list[Embedding]]:
        return [[*map(chance.choice, chance.sample(people, count))] for _ in range(ALBUM_TRIALS)]

    own = [*map(fit, people)]
    columns = (
        [not one for fits in own for one in fits],
        [not any(fits) for fits in own],
        [not all(fit(chance.sample(chance.choice(people), 2))) for _ in range(ALBUM_TRIALS)],
        [all(fit(faces)) for faces in strangers(2)],
        [any(fit(faces)) for faces in strangers(6)],
        [all(fit(faces)) for faces in strangers(6)],
    )
    return [f"{np.mean(column):.1%}" for column in columns]


if __name__ == "__main__":
    run_part(__doc__, galleries, groups, door, links, light, pairs, compare, enrolling)
