"""Names and ids in 24 real scenes, cross-validated, beside the loop."""

import pickle
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import mean

import cv2
import numpy as np
from fit_identity import TrainingSet, scene_recordings

from common import Table, frames_in, models_of, run_part
from facetrail.evaluation.scorer import Scorer
from facetrail.identity.clustering import cluster
from facetrail.identity.fit import FIT, Fit
from facetrail.identity.linking import Linker
from facetrail.recognition.identifier import Identifier
from facetrail.timelines.timeline import Timeline
from facetrail_models.cache import cached
from facetrail_models.sets import ModelSet
from naming_video import Loop
from recorded import replayed
from scene_scores import (
    Scene,
    Score,
    Seen,
    all_scenes,
    identifier_of,
    matched,
    score_ids,
    score_names,
    summary,
)

ONE_CAST = {"sofa", "sitcom", "fountain", "titles"}
FOLDS = 6
TILE, COLUMNS, MOST_MISSES = 128, 12, 48


def folds(scenes: Sequence[Scene]) -> list[set[str]]:
    others = [scene.name for scene in scenes if scene.name not in ONE_CAST]
    return [ONE_CAST, *(set(others[start :: FOLDS - 1]) for start in range(FOLDS - 1))]


def cross_validated(model_sets: Sequence[ModelSet]) -> dict[str, Fit]:
    """For each scene, a fit that has not seen its fold."""
    training = TrainingSet(model_sets)
    fits = [(fold, training.fit(without=fold)) for fold in folds(all_scenes())]
    return {name: fit for fold, fit in fits for name in fold}


class Trial:
    """One model set on all scenes."""

    def __init__(self, models: ModelSet, fits: Mapping[str, Fit], *, every_frame: bool) -> None:
        self._models, self._fits, self._recordings = models, fits, scene_recordings(models)
        live = {name: recording.analysis for name, recording in self._recordings.items()}
        self._analyses = live if every_frame else replayed(models)

    def named(self, *, live: bool) -> Iterator[tuple[Scene, dict, Seen]]:
        for scene in all_scenes():
            for people in filter(None, map(scene.half, (0, 1))):
                linker = Linker(identifier_of(self._models, people), self._fits[scene.name])
                recording = self._recordings[scene.name]
                seen = recording.live(linker) if live else self._timeline(scene, linker).frames()
                yield scene, people, seen

    def ids(self) -> tuple[dict[str, Score], dict[str, float]]:
        """With nobody enrolled, each scene's score and its IDF1."""
        nobody, scores, idf1 = Identifier(self._models), {}, {}
        for scene in all_scenes():
            timeline = self._timeline(scene, Linker(nobody, self._fits[scene.name]))
            scores[scene.name] = score_ids(scene, timeline.frames())
            idf1[scene.name] = Scorer(scene.truth).final(timeline).tracking.idf1
        return scores, idf1

    def _timeline(self, scene: Scene, linker: Linker) -> Timeline:
        analysis = self._analyses[scene.name]
        return Timeline(analysis, cluster([t.tracklet for t in analysis.trajectories], linker))


def name_scores(runs: Iterator[tuple[Scene, dict, Seen]]) -> dict[str, Score]:
    scores = defaultdict(lambda: Score(0, 0, 0))
    for scene, people, seen in runs:
        scores[scene.name] += score_names(scene, people, seen)
    return scores


def by_the_loop() -> Iterator[tuple[Scene, dict, Seen]]:
    loop = Loop()

    def make() -> bytes:
        videos = {scene.name: frames_in(scene.video) for scene in all_scenes()}
        return pickle.dumps({name: list(loop.found(frames)) for name, frames in videos.items()})

    found = pickle.loads(cached(make, "loop", cv2.__version__, folder="tracklets"))
    for scene in all_scenes():
        for people in filter(None, map(scene.half, (0, 1))):
            yield scene, people, loop.named(people, found[scene.name])


def draw_errors(runs: Iterator[tuple[Scene, dict, Seen]], folder: Path, label: str) -> None:
    """A sheet of every wrong name and one of the largest misses, a face for each id."""
    wrong, missed = defaultdict(list), defaultdict(list)
    for scene, people, seen in runs:
        for number, true, face in matched(scene.truth, seen):
            name = scene.truth.names.get(true.id)
            if face.name != name and (face.name or name in people):
                errors = wrong if face.name else missed
                errors[scene, name or true.id, face.name, face.id].append((number, true.box))
    folder.mkdir(parents=True, exist_ok=True)
    for kind, errors, most in ("wrong", wrong, None), ("missed", missed, MOST_MISSES):
        ranked = sorted(errors.items(), key=lambda pair: -len(pair[1]))[:most]
        tiles = [_tile(*key[:3], boxes) for key, boxes in ranked]
        tiles += [np.zeros((TILE, TILE, 3), np.uint8)] * (-len(tiles) % COLUMNS)
        rows = [np.hstack(tiles[at : at + COLUMNS]) for at in range(0, len(tiles), COLUMNS)]
        if rows:
            cv2.imwrite(str(folder / f"{label}-{kind}.png"), np.vstack(rows))


def _tile(scene: Scene, person: object, given: str | None, boxes: list) -> np.ndarray:
    number, box = boxes[len(boxes) // 2]
    frame = next(each for each in frames_in(scene.video) if each.number == number)
    tile = frame.bgr(frame.snap(box.grown(2.5)), (TILE, TILE))
    lines = f"{scene.name} {number}", f"{person}{f' as {given}' if given else ''}: {len(boxes)}"
    for y, text in zip((12, TILE - 4), lines, strict=True):
        cv2.putText(tile, text, (2, y), cv2.FONT_HERSHEY_PLAIN, 0.9, (0, 255, 255))
    return tile


def names(
    shipped: bool = False,
    every_frame: bool = False,
    sure: float = FIT.sure,
    named: float = FIT.named,
    each: bool = False,
    loop: bool = True,
    pictures: Path | None = None,
) -> Table:
    """Every second person is enrolled, and then the others.

    --shipped takes the fit that has seen all scenes. --every-frame makes the timeline from the
    live pass, to show what `replay` loses by leaving frames out. --sure and --named try other
    log-odds than those of `identity/fit.py`. --each adds a row for each scene. --pictures is a
    folder for sheets of the errors.
    """
    yield "Models", "`replay`: named (wrongly)", "Live", "Under one id (mixed)", "IDF1"
    model_sets, scenes = {"Test": models_of(), "Built-in": models_of("builtin")}, all_scenes()
    fitted = defaultdict(lambda: FIT) if shipped else cross_validated([*model_sets.values()])
    fits = {s.name: fitted[s.name]._replace(sure=sure, named=named) for s in scenes}
    groups = {f", `{s.name}`": [s.name] for s in scenes if each} | {"": [*fits]}
    for label, models in model_sets.items():
        trial = Trial(models, fits, every_frame=every_frame)
        final, live = (name_scores(trial.named(live=live)) for live in (False, True))
        ids, idf1 = trial.ids()
        for group, some in groups.items():
            cells = (_cell(scores, some) for scores in (final, live, ids))
            yield label + group, *cells, f"{mean(map(idf1.get, some)):.1%}"
        for way in ("replay", "live") if pictures else ():
            draw_errors(trial.named(live=way == "live"), pictures, f"{label.lower()}-{way}")
    if loop:
        live = name_scores(by_the_loop())
        yield from (
            (f"Loop{group}", "", _cell(live, some), "", "") for group, some in groups.items()
        )


def _cell(scores: Mapping[str, Score], scenes: Sequence[str]) -> str:
    return "{:.1%} ({:.2%})".format(*summary([scores[name] for name in scenes]))


if __name__ == "__main__":
    run_part(__doc__, names)
