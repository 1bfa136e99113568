"""The naming benchmark's tests on video, through enrolment and the whole pipeline."""

import contextlib
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

import numpy as np

import facetrail
from common import video_of
from facetrail.enrolment import enrol_folder
from facetrail.evaluation.scorer import Scorer
from facetrail.evaluation.truth import read_truth
from facetrail.recognition.fusion import CNN, TEXTURE, Embedding
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.quality import view_quality
from facetrail.recognition.strangers import load_strangers
from naming_photos import Results
from naming_sets import ENROLLED_FROM, Bench

SINGER = "Lin-Manuel Miranda"
CROWD, CROWD_ROUNDS = 10_000, 5


def chokepoint(bench: Bench) -> Results:
    """Every second person is enrolled, and then the others, each from their best frame."""
    video = video_of("chokepoint")
    truth = read_truth(video.with_name("gt.txt"))
    ids = sorted({box.id for boxes in truth.frames.values() for box in boxes})
    truth = replace(truth, names={id: f"person {id}" for id in ids})
    views = {id: max(some, key=view_quality) for id, some in bench.passers_by(0).items()}
    for label, half in ("first", ids[::2]), ("other", ids[1::2]):
        with _gallery() as gallery:
            enroller = facetrail.Enroller(bench.models, gallery)
            for id in half & views.keys():
                enroller.enrol_views(truth.names[id], [views[id]])
            scorer = Scorer(truth, [truth.names[id] for id in half])
            for result in facetrail.replay(video, bench.models, gallery):
                scorer.add(result)
        names = scorer.scores().naming
        share = names.right / (names.right + names.missed)
        result = f"{len(names.waits)} named, on {share:.0%} of their boxes; {names.wrong} wrong"
        yield f"`chokepoint`, {label} 12 enrolled", result


def nobody(bench: Bench) -> Results:
    people = [item for item in bench.unseen.items() if len(item[1]) >= ENROLLED_FROM][:100]
    for clip in "chokepoint", "street":
        results = facetrail.replay(video_of(clip), bench.models, bench.gallery(dict(people)))
        named = {face.id for result in results for face in result.faces if face.name}
        yield f"`{clip}`, 100 of LFW enrolled", f"{len(named)} named"


def first_second(bench: Bench) -> Results:
    for clip in "webcam", "closeup":
        with _gallery() as gallery:
            with contextlib.closing(facetrail.replay(video_of(clip), bench.models)) as results:
                *_, last = takewhile(lambda result: result.frame.time < 1, results)
            views = max(last.faces, key=lambda face: face.box.area).views
            facetrail.Enroller(bench.models, gallery).enrol_views("Someone", views)
            seen = [
                (result.frame.time, any(face.name for face in result.faces))
                for result in facetrail.replay(video_of(clip), bench.models, gallery)
            ]
        share = np.mean([named for when, named in seen if when >= 1])
        first = min((when for when, named in seen if named), default=np.inf)
        yield f"`{clip}`, enrolled from its first second", f"{share:.1%}, first at {first:.2f} s"


def stage(bench: Bench) -> Results:
    """It has no truth, but wherever the singer is seen his is the largest face."""
    boxes, waits, first_seen = Counter(), {}, {}
    with _gallery() as gallery:
        enrol_folder(video_of("stage").with_name("people"), bench.models, gallery)
        for result in facetrail.replay(video_of("stage"), bench.models, gallery):
            largest = max(result.faces, key=lambda face: face.box.area, default=None)
            for face in result.faces:
                since = result.frame.time - first_seen.setdefault(face.id, result.frame.time)
                if face.name:
                    boxes[face.name == SINGER and face is largest] += 1
                    waits.setdefault(face.id, since)
    wait = f", first after {next(iter(waits.values())):.2f} s" if waits else ""
    yield "`stage`", f"singer on {boxes[True]} frames{wait}; {boxes[False]} other names"


def crowd(bench: Bench) -> Results:
    """Ten thousand people with three random vectors each, against ten, on disk."""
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
    random, views = np.random.default_rng(0), load_strangers()[0][:ENROLLED_FROM]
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
