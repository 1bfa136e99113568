"""Names and ids on the real scenes, cross-validated, beside the every-frame loop."""

import argparse
import functools
import itertools
import logging
import pickle
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from common import data_folder, frames_in, print_markdown
from facetrail.identity.fit import FIT, Fit
from facetrail.identity.linking import Linker
from facetrail.recognition.identifier import Identifier
from facetrail_models.cache import cached
from facetrail_models.sets import ModelSet
from fit_identity import THRESHOLDS, TrainingSet, both_sets, scene_recordings
from fit_naming import identifier_of
from naming_video import Loop
from scene_scores import Scene, Score, Seen, all_scenes, matched, score_ids, score_names, summary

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

    def __init__(self, models: ModelSet) -> None:
        self._recordings, self._nobody = scene_recordings(models), Identifier(models)
        self._halves = {
            scene: [(half, identifier_of(models, half)) for half in map(scene.half, (0, 1)) if half]
            for scene in all_scenes()
        }

    def named(self, fits: Mapping[str, Fit], *, live: bool) -> Iterator[tuple[Scene, dict, Seen]]:
        for scene, halves in self._halves.items():
            recording = self._recordings[scene.name]
            for people, identifier in halves:
                linker = Linker(identifier, fits[scene.name])
                yield scene, people, (recording.live if live else recording.in_hindsight)(linker)

    def ids(self, fits: Mapping[str, Fit]) -> dict[str, Score]:
        return {
            scene.name: score_ids(
                scene,
                self._recordings[scene.name].in_hindsight(Linker(self._nobody, fits[scene.name])),
            )
            for scene in self._halves
        }


def names(runs: Iterator[tuple[Scene, dict, Seen]]) -> dict[str, Score]:
    scores = defaultdict(lambda: Score(0, 0, 0))
    for scene, people, seen in runs:
        scores[scene.name] += score_names(scene, people, seen)
    return scores


def by_the_loop() -> Iterator[tuple[Scene, dict, Seen]]:
    loop = Loop(data_folder() / "models")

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


def _cell(*scores: Score) -> str:
    return "{:.1%}; {:.2%}".format(*summary(scores))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shipped", action="store_true", help="the fit that has seen all scenes")
    for threshold in THRESHOLDS:
        default, text = [getattr(FIT, threshold)], "log-odds to try; see `identity/fit.py`"
        parser.add_argument(f"--{threshold}", type=float, nargs="+", default=default, help=text)
    parser.add_argument("--each", action="store_true", help="also a row for each scene")
    parser.add_argument("--no-loop", action="store_true", help="its first run takes ten minutes")
    parser.add_argument("--pictures", type=Path, help="a folder for sheets of the errors")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.ERROR)
    model_sets, columns = both_sets(), {}
    fitted = defaultdict(lambda: FIT) if arguments.shipped else cross_validated(model_sets)
    for label, trial in zip(("test", "built-in"), map(Trial, model_sets), strict=True):
        for sure, named in itertools.product(arguments.sure, arguments.named):
            fits = {s.name: fitted[s.name]._replace(sure=sure, named=named) for s in all_scenes()}
            run = functools.partial(trial.named, fits)
            row = f"The {label} models, links from {sure} and names from {named}"
            columns[row] = names(run(live=False)), names(run(live=True)), trial.ids(fits)
            for live in (False, True) if arguments.pictures else ():
                sheet = f"{label}-{'live' if live else 'hindsight'}"
                draw_errors(run(live=live), arguments.pictures, sheet)
    if not arguments.no_loop:
        columns["The every-frame loop"] = {}, names(by_the_loop()), {}
    headings = ["Named in hindsight; wrong", "Named live; wrong", "Under one id; mixed"]
    for row, results in columns.items() if arguments.each else ():
        rows = ([s.name, *(_cell(r[s.name]) if r else "" for r in results)] for s in all_scenes())
        print_markdown([row, *headings], rows)
    rows = (
        [row, *(_cell(*r.values()) if r else "" for r in results)]
        for row, results in columns.items()
    )
    print_markdown(["", *headings], rows)


if __name__ == "__main__":
    main()
