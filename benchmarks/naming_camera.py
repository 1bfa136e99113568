"""The naming benchmark's tests on templates, pooled along true tracks, with no tracker."""

import contextlib
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np

import facetrail
from common import video_of
from facetrail.recognition.cohort import CALIBRATION_SET_FILE, load_sheet
from facetrail.recognition.fusion import CNN, TEXTURE, Embedding
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.template import Template
from naming_photos import Results, names_given
from naming_sets import ENROLLED_FROM, STRIDE, Bench

CROWD, CROWD_ROUNDS = 10_000, 5


def one_door(bench: Bench) -> Results:
    """People of `chokepoint` enrolled from their best frames, from each possible first frame."""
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


def links(bench: Bench) -> Results:
    """The tracks of `chokepoint`, cut into pieces of three views, and all compared with all."""
    pieces = [
        (name, reduce(Template.merged, map(Template.of, views[start : start + 3])))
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


def crowd(bench: Bench) -> Results:
    """Ten thousand people with three random vectors each, against ten, on disk."""
    yield "Test", "Cost"
    with _gallery() as few, _gallery() as many:
        for gallery, size in (few, 10), (many, CROWD):
            _fill(bench, gallery, size)
        starts = [_seconds(lambda g=g: Identifier(bench.models, g)) for g in (few, many)]
        yield "10,000 enrolled, start-up", f"{starts[1] - starts[0]:+.2f} s"
        for clip in "chokepoint", "closeup":
            rounds = [
                [_replay_seconds(bench, clip, g) for g in (few, many)] for _ in range(CROWD_ROUNDS)
            ]
            slower = np.median([large / small for small, large in rounds]) - 1
            yield f"10,000 enrolled, replay of `{clip}`", f"{slower:+.0%}"


@contextlib.contextmanager
def _gallery() -> Iterator[facetrail.Gallery]:
    with tempfile.TemporaryDirectory() as folder, facetrail.Gallery(folder) as gallery:
        yield gallery


def _fill(bench: Bench, gallery: facetrail.Gallery, size: int) -> None:
    random, views = np.random.default_rng(0), load_sheet(CALIBRATION_SET_FILE)[0][:ENROLLED_FROM]
    specks = [replace(view, crop=view.crop[::16, ::16].copy()) for view in views]
    real = [photo for photos in bench.unseen.values() for photo in photos if photo]
    for person in range(size):
        vectors = []
        for index in random.integers(len(real), size=len(specks)):
            values = real[index].values.copy()
            for part in values[CNN], values[TEXTURE]:
                random.shuffle(part)
            vectors.append(Embedding(values).to_bytes())
        gallery.add(f"person {person}", specks, {bench.identifier.tag: vectors})


def _replay_seconds(bench: Bench, clip: str, gallery: facetrail.Gallery) -> float:
    results = facetrail.replay(video_of(clip), bench.models, gallery)
    next(results)
    return _seconds(lambda: sum(1 for _ in results))


def _seconds(work) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start
