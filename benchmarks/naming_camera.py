"""The naming benchmark's hardest tests: strangers at the camera that took the enrolled photos."""

import functools
import random
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from facetrail.recognition.evidence import Evidence
from facetrail.recognition.fusion import Embedding
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.quality import GOOD_QUALITY, MIN_QUALITY
from naming_photos import Results, ever_named, rates
from naming_sets import STRIDE, Bench, People

PAUSE = STRIDE / 30  # s between views of `chokepoint`
CROPS_EACH = 8
LOOKS_BEFORE, LOOKS_AFTER = 4, 5  # a swap

Tracks = dict[int, list[Embedding]]


def one_chair(bench: Bench) -> Results:
    """Pointing'04: one person enrolled from a frontal photo, and 14 strangers in the same chair."""
    folders = bench.folders("pointing04")
    people = bench.people(folders)
    frontal = [
        (folder.name, photo)
        for folder in folders
        for path, photo in zip(sorted(folder.iterdir()), people[folder.name], strict=True)
        if path.stem.endswith("+0+0")
    ]
    yield "Pointing'04, 1 enrolled, all angles", _each_alone(bench, frontal, people)


def tight_crops(bench: Bench) -> Results:
    """Grey crops of one alignment, in any light. Each person is enrolled from the first drawn."""
    for name, label in ("yaleb", "Yale B"), ("pie", "PIE"):
        chance, folders = random.Random(0), bench.folders(name)
        paths = [path for f in folders for path in chance.sample(sorted(f.iterdir()), CROPS_EACH)]
        photos = bench.embed(paths, cropped=True)
        people = {f.name: photos[n * CROPS_EACH :][:CROPS_EACH] for n, f in enumerate(folders)}
        first = [(name, some[0]) for name, some in people.items()]
        yield f"{label}, 1 enrolled", _each_alone(bench, first, people)


def one_door(bench: Bench) -> Results:
    """People of `chokepoint` enrolled from their best frames, against the others' true tracks."""
    for size in 1, 12:
        named = defaultdict(list)
        for tracks in _true_tracks(bench):
            ids, step = sorted(tracks), len(tracks) // size
            for enrolled in (ids[first::step] for first in range(step)):
                identifier = _knowing(bench, {str(id): [_best(tracks[id])] for id in enrolled})
                for views in (tracks[id] for id in ids if id not in enrolled):
                    named["tracks"].append(ever_named(identifier, views, PAUSE))
                    named["tracks, reversed"].append(ever_named(identifier, views[::-1], PAUSE))
                    named["frames"] += [bool(identifier.identify(view).name) for view in views]
        for kind, trials in named.items():
            result = f"{sum(trials)} of {len(trials):,} named, {np.mean(trials):.2%}"
            yield f"`chokepoint`, {size} enrolled, strangers' {kind}", result


def swaps(bench: Bench) -> Results:
    """A track that has earned a name goes on with the good views of each other person."""
    tracks = _true_tracks(bench)[0].values()
    walkers = [
        (views[: views.index(_best(views)) + 1], [v for v in views if v.quality >= GOOD_QUALITY])
        for views in tracks
    ]
    yield "`chokepoint`, unnoticed swaps", _swapped(bench, walkers)
    sitters, folders = [], bench.folders("pointing04")
    for folder, photos in zip(folders, bench.people(folders).values(), strict=True):
        paths = zip(sorted(folder.iterdir()), photos, strict=True)
        ahead = [p for path, p in paths if p and abs(int(path.stem.partition("+0")[2])) <= 30]
        sitters.append((ahead[: len(ahead) // 2], ahead[len(ahead) // 2 :]))
    yield "Pointing'04, unnoticed swaps", _swapped(bench, sitters)


def _swapped(bench: Bench, people: list[tuple[list[Embedding], list[Embedding]]]) -> str:
    """Each person has views as the track's owner, and views as a newcomer."""
    wrong_looks = []
    for owner, _ in people:
        identifier, before = _knowing(bench, {"Owner": [_best(owner)]}), owner[-LOOKS_BEFORE:]
        for newcomer in (views for other, views in people if other is not owner):
            names = _names(identifier, [*before, *newcomer[-LOOKS_AFTER:]])
            if names[len(before) - 1]:
                wrong_looks.append(sum(map(bool, names[len(before) :])))
    return f"{np.mean(np.greater(wrong_looks, 0)):.1%} of {len(wrong_looks)} keep the name"


def _names(identifier: Identifier, views: Sequence[Embedding]) -> list[str | None]:
    evidence, names = Evidence(), [None]
    for look, view in enumerate(views):
        evidence = evidence.plus(view, look * PAUSE)
        names.append(identifier.judge(evidence, names[-1]).name)
    return names[1:]


def _each_alone(bench: Bench, enrolled: list[tuple[str, Embedding]], people: People) -> str:
    right, wrong = [], []
    for someone, photo in enrolled:
        identifier = _knowing(bench, {someone: [photo]})
        for name, photos in people.items():
            named = [bool(identifier.identify(p).name) for p in photos if p and p is not photo]
            (right if name == someone else wrong).extend(named)
    return rates(wrong, right)


@functools.lru_cache(maxsize=1)
def _true_tracks(bench: Bench) -> list[Tracks]:
    """From each possible start, since a pipeline may look at any frame."""
    return [
        {
            id: [d for d in map(bench.identifier.embed, views) if d.quality >= MIN_QUALITY]
            for id, views in bench.passers_by(start).items()
        }
        for start in range(STRIDE)
    ]


def _knowing(bench: Bench, people: People) -> Identifier:
    return Identifier(bench.models, bench.gallery(people))


def _best(views: Sequence[Embedding]) -> Embedding:
    return max(views, key=lambda view: view.quality)
