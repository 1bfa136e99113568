"""Names in a crowd, across recordings and through swaps, beside the loop."""

import contextlib
import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

import facetrail
import footage
from common import (
    People,
    Table,
    chosen,
    data_folder,
    frames_in,
    gallery_of,
    models_of,
    photos_in,
    run_part,
    unpacked,
    video_of,
)
from facetrail.core.faces import FaceView
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.core.results import FaceState, TrackedFace
from facetrail.detection.factory import make_detector
from facetrail.evaluation.naming import FaceOutcome
from facetrail.evaluation.scorer import Finding, Scorer, Scores
from facetrail.evaluation.truth import Truth, read_truth
from facetrail.media.photos import read_photo
from facetrail.recognition.quality import view_quality
from facetrail.timelines.analysis import TrackletRecorder
from facetrail.timelines.timeline import Timeline
from facetrail_models.arrays import Image
from facetrail_models.sets import ModelSet
from scene_scores import Seen

SINGER = "Lin-Manuel Miranda"
LOOP_COSINE, LOOP_SCORE = 0.363, 0.6  # OpenCV's published threshold for SFace, and its demo's
NO_IDS = "–"
SWAPS = 100
GRACE = {"cut": 0.3, "dissolve": 1.0}  # s after a swap by which, live, name and id must have gone

Found = tuple[int, float, list[tuple[Box, np.ndarray]]]
"""A frame's number and time, and its faces' boxes and embeddings."""
Watch = Callable[[Iterable[Frame]], Seen]


@dataclass(frozen=True)
class Ours:
    models: ModelSet
    hindsight: bool = False

    @contextlib.contextmanager
    def knowing(self, people: People) -> Iterator[Watch]:
        with (
            gallery_of(self.models, people) as gallery,
            facetrail.Recogniser(self.models, gallery) as recogniser,
        ):
            yield functools.partial(self._watch, recogniser)

    def _watch(self, recogniser: facetrail.Recogniser, frames: Iterable[Frame]) -> Seen:
        recorder = TrackletRecorder()
        for result in map(facetrail.Pipeline(recogniser).process, frames):
            if self.hindsight:
                recorder.add(result)
            else:
                yield result.frame.number, result.frame.time, result.faces
        yield from Timeline.of(recorder.analysis(), recogniser.identifier).frames()


class Loop:
    """Detects at full size and names every face of every frame by its nearest photo."""

    def __init__(self) -> None:
        folder = data_folder() / "models"
        self._detector = cv2.FaceDetectorYN.create(
            str(folder / "detector.onnx"), "", (320, 320), LOOP_SCORE
        )
        self._embedder = cv2.FaceRecognizerSF.create(str(folder / "embedder.onnx"), "")

    @contextlib.contextmanager
    def knowing(self, people: People) -> Iterator[Watch]:
        known = self._known(people)
        yield lambda frames: self._named(known, self.found(frames))

    def found(self, frames: Iterable[Frame]) -> Iterator[Found]:
        return ((frame.number, frame.time, self._faces(frame.bgr())) for frame in frames)

    def named(self, people: People, found: Iterable[Found]) -> Seen:
        return self._named(self._known(people), found)

    def _known(self, people: People) -> list[tuple[str, np.ndarray]]:
        return [
            (name, max(faces, key=lambda face: face[0].area)[1])
            for name, sources in people.items()
            for source in sources
            if (faces := self._faces(_picture(source)))
        ]

    def _named(self, known: list[tuple[str, np.ndarray]], found: Iterable[Found]) -> Seen:
        def named(id: int, box: Box, vector: np.ndarray) -> TrackedFace:
            cosine, nearest = max(((vector @ v, name) for name, v in known), default=(0, None))
            name = nearest if cosine > LOOP_COSINE else None
            return TrackedFace(id, box, FaceState.DETECTED, name)

        for number, time, faces in found:
            yield number, time, [named(id, *face) for id, face in enumerate(faces)]

    def _faces(self, picture: Image) -> list[tuple[Box, np.ndarray]]:
        self._detector.setInputSize(picture.shape[1::-1])
        found, faces = self._detector.detect(picture)[1], []
        for face in [] if found is None else found:
            vector = self._embedder.feature(self._embedder.alignCrop(picture, face)).ravel()
            faces.append((Box(*face[:4].tolist()), vector / np.linalg.norm(vector)))
        return faces


def _picture(source: Path | FaceView) -> Image:
    if isinstance(source, FaceView):
        return source.crop
    if source.suffix == ".mp4":
        with facetrail.VideoFile(source) as video:
            return next(iter(video)).bgr()
    picture = read_photo(source).bgr()
    zoom = min(1.0, 640 / max(picture.shape))
    return cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)


Contender = Ours | Loop
Rows = Iterator[tuple[str, str]]


def sofa(contender: Contender, models: ModelSet) -> Rows:
    folder = data_folder() / "scenes" / "sofa"
    truth, people = read_truth(folder / "gt.txt"), photos_in(folder / "people")
    scores, _ = _score(contender, people, folder / "video.mp4", truth)
    yield "`sofa`: boxes named; wrongly", _named(scores)
    yield "`sofa`: boxes on no face", f"{1 - scores.tracking.precision:.1%}"
    label, result = "`sofa`, nobody enrolled: boxes under their main id; under another's", NO_IDS
    if isinstance(contender, Ours):
        _, findings = _score(contender, {}, folder / "video.mp4", truth)
        result = "{:.1%}; {:.1%}".format(*main_ids(findings))
    yield label, result


def main_ids(findings: Sequence[Finding]) -> tuple[float, float]:
    """The shares of true boxes under their person's commonest id, and under another person's."""
    pairs = Counter((f.truth.id, f.face.id) for f in findings if f.truth and f.face)
    main, owner = {}, {}
    for (person, id), _ in pairs.most_common():
        main.setdefault(person, id)
        owner.setdefault(id, person)
    total = sum(bool(finding.truth) for finding in findings)
    own = sum(n for (person, id), n in pairs.items() if (main[person], owner[id]) == (id, person))
    return own / total, sum(n for (person, id), n in pairs.items() if owner[id] != person) / total


def chokepoint(contender: Contender, models: ModelSet) -> Rows:
    """Every second person is enrolled, and then the others, each from their best frame."""
    truth, views = passers_by(models)
    for label, half in ("first", list(views)[::2]), ("other", list(views)[1::2]):
        scores, _ = _score(contender, {n: [views[n]] for n in half}, video_of("chokepoint"), truth)
        switches = scores.tracking.switches if isinstance(contender, Ours) else NO_IDS
        yield (
            f"`chokepoint`, {label} half: named; wrong boxes; id switches",
            f"{_named(scores)}; {switches}",
        )


def passers_by(models: ModelSet) -> tuple[Truth, dict[str, FaceView]]:
    """The truth of `chokepoint` with names, and each person's best view in every fifth frame."""
    truth = read_truth(video_of("chokepoint").with_name("gt.txt"))
    detector, views = make_detector(models), {}
    with facetrail.VideoFile(video_of("chokepoint")) as video:
        for frame in itertools.islice(video, 0, None, 5):
            for box in truth.frames.get(frame.number, ()):
                if (face := detector.examine(frame, box.box)) and face.box.iou(box.box) > 0.5:
                    views.setdefault(box.id, []).append(FaceView.of(frame, face))
    names = {id: f"person {id}" for id in sorted(views)}
    best = {name: max(views[id], key=view_quality) for id, name in names.items()}
    return replace(truth, names=names), best


def one_enrolled(contender: Contender, models: ModelSet) -> Rows:
    """Each of `chokepoint`'s people in turn, which gives the most strangers for the fewest runs."""
    (truth, views), named = passers_by(models), 0
    for name, view in views.items():
        _, findings = _score(contender, {name: [view]}, video_of("chokepoint"), truth)
        named += len({f.truth.id for f in findings if f.outcome is FaceOutcome.WRONG_NAME})
    strangers = len(views) * (len(views) - 1)
    yield "`chokepoint`, one enrolled: strangers who were ever named", f"{named} of {strangers}"


def stage(contender: Contender, models: ModelSet) -> Rows:
    """It has no truth, but wherever the singer is seen his is the largest face."""
    boxes, video = Counter(), video_of("stage")
    with contender.knowing(photos_in(video.with_name("people"))) as watch:
        for *_, faces in watch(frames_in(video)):
            largest = max(faces, key=lambda face: face.box.area, default=None)
            boxes.update(face.name == SINGER and face is largest for face in faces if face.name)
    yield "`stage`: the singer's frames named; other names", f"{boxes[True]}; {boxes[False]}"


def takes(contender: Contender, models: ModelSet) -> Rows:
    """Half of the people are enrolled from their first clip, and then the other half."""
    clips = {p.name: sorted(p.iterdir()) for p in unpacked("takes")}
    named, frames, wrong = [], Counter(), []
    for half in list(clips)[::2], list(clips)[1::2]:
        with contender.knowing({name: clips[name][:1] for name in half}) as watch:
            for person, some in clips.items():
                for clip in some[person in half :]:
                    names = [{face.name for face in faces} for *_, faces in watch(frames_in(clip))]
                    wrong.append(bool(set().union(*names) - {None, person}))
                    if person in half:
                        frames.update(person in each for each in names)
                        named.append(any(person in each for each in names))
    share = frames[True] / frames.total()
    yield "`takes`: clips named; their frames", f"{sum(named)}/{len(named)}; {share:.1%}"
    yield "`takes`: clips named wrongly", f"{sum(wrong)}/{len(wrong)}"


def swaps(contender: Contender, models: ModelSet) -> Rows:
    """Synthetic. An enrolled face gives way to a stranger's; dissolves last 0.2 to 2 s."""
    actors = footage.cast(models, fitting=False)
    for kind in "cut", "dissolve":
        random, counts = np.random.default_rng(0), Counter()
        grace = 0.0 if isinstance(contender, Ours) and contender.hindsight else GRACE[kind]
        for number, owner in enumerate(actors):
            others = [actor for actor in actors if actor is not owner]
            with contender.knowing({owner.name: [owner.portrait]}) as watch:
                for _ in range(number, SWAPS, len(actors)):
                    length = random.integers(5, 2 * footage.RATE) if kind == "dissolve" else 0
                    shot = footage.swap(owner, random.choice(others), length, random)
                    counts.update(_kept(watch, list(shot), owner.name, grace))
        ids = counts["id"] if isinstance(contender, Ours) else NO_IDS
        yield (
            f"{SWAPS} synthetic {kind}s: named before; name kept; id kept",
            f"{counts['named']}; {counts['name']}; {ids}",
        )


def _kept(
    watch: Watch, shot: list[tuple[Frame, dict[str, Box]]], owner: str, grace: float
) -> set[str]:
    gone = min(frame.time for frame, truth in shot if owner not in truth)
    before, after = [], []
    for (_, time, faces), (_, truth) in zip(watch(frame for frame, _ in shot), shot, strict=True):
        if set(truth) == {owner}:
            before += faces
        elif time >= gone + grace:
            after += faces
    outcomes = {
        "named": any(face.name for face in before),
        "name": any(face.name for face in after),
        "id": {face.id for face in before} & {face.id for face in after},
    }
    return {outcome for outcome, happened in outcomes.items() if happened}


def crowds(contender: Contender, models: ModelSet) -> Rows:
    """Synthetic doorways, pavements and rooms, with every second person enrolled."""
    actors = footage.cast(models, fitting=False)
    ids, totals = {actor.name: id for id, actor in enumerate(actors)}, []
    people = {actor.name: [actor.portrait] for actor in actors[::2]}
    with contender.knowing(people) as watch:
        for scene in map(list, footage.scenes(actors, 12, first=100)):
            scorer = Scorer(footage.truth_of(scene, ids), people)
            for seen in watch(frame for frame, _ in scene):
                scorer.add_faces(*seen)
            totals.append(scorer.scores())
    yield "Synthetic crowds: boxes named; wrongly", _named(Scores.total(totals))


def _score(
    contender: Contender, people: People, video: Path, truth: Truth
) -> tuple[Scores, list[Finding]]:
    scorer = Scorer(truth, people)
    with contender.knowing(people) as watch:
        findings = [each for seen in watch(frames_in(video)) for each in scorer.add_faces(*seen)]
    return scorer.scores(), findings


def _named(scores: Scores) -> str:
    names = scores.naming
    return f"{names.right / (names.right + names.missed):.1%}; {names.wrong}"


TESTS = {
    test.__name__: test for test in (sofa, chokepoint, one_enrolled, stage, takes, swaps, crowds)
}


def names(only: str = "chokepoint|takes|swaps", models: str = "test", loop: bool = True) -> Table:
    """--only chooses among sofa, chokepoint, one_enrolled, stage, takes, swaps and crowds."""
    loaded = models_of(models)
    contenders = {"Hindsight": Ours(loaded, hindsight=True), "Live": Ours(loaded)}
    contenders |= {"Loop": Loop()} if loop else {}
    yield "Test", *contenders
    for name in chosen(TESTS, only):
        for cells in zip(*(TESTS[name](each, loaded) for each in contenders.values()), strict=True):
            yield cells[0][0], *(result for _, result in cells)


if __name__ == "__main__":
    run_part(__doc__, names)
