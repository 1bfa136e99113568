"""The real scenes, and how their names and ids are scored.

Every second person is enrolled and the scene replayed, and then the same with the others. A
reported box belongs to the true box that it overlaps most.
"""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from common import People, data_folder, gallery_of
from facetrail.core.geometry import Box
from facetrail.core.results import TrackedFace
from facetrail.evaluation.truth import Truth, TruthBox, read_truth
from facetrail.recognition.identifier import Identifier
from facetrail_models.sets import ModelSet

LEAST_IOU = 0.3

Seen = Iterable[tuple[int, float, Sequence[TrackedFace]]]
"""Each frame's number, time and faces."""


@dataclass(frozen=True)
class Scene:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def video(self) -> Path:
        return next(self.folder.glob("video.*"))

    @functools.cached_property
    def truth(self) -> Truth:
        return read_truth(self.folder / "gt.txt")

    @functools.cached_property
    def boxes(self) -> Counter[int]:
        """How many true boxes each person has."""
        return Counter(b.id for boxes in self.truth.frames.values() for b in boxes if b.counts)

    def half(self, which: int) -> dict[str, list[Path]]:
        """The photos of every second person, from the first or from the second on."""
        names = list(self.truth.names.values())[which::2]
        return {name: sorted((self.folder / "people" / name).iterdir()) for name in names}


def all_scenes() -> list[Scene]:
    return [Scene(path.parent) for path in sorted(data_folder().glob("scenes/*/gt.txt"))]


def identifier_of(models: ModelSet, people: People) -> Identifier:
    with gallery_of(models, people) as gallery:
        return Identifier(models, gallery)


def true_box(truth: Truth, number: int, box: Box) -> TruthBox | None:
    best = max(truth.frames.get(number, ()), key=lambda each: each.box.iou(box), default=None)
    return best if best and best.counts and best.box.iou(box) >= LEAST_IOU else None


def matched(truth: Truth, seen: Seen) -> Iterator[tuple[int, TruthBox, TrackedFace]]:
    for number, _, faces in seen:
        for face in faces:
            if true := true_box(truth, number, face.box):
                yield number, true, face


class Score(NamedTuple):
    """Counts of boxes in one scene: named rightly and wrongly, or under one id and mixed."""

    right: int
    wrong: int
    due: int

    def __add__(self, other: "Score") -> "Score":
        return Score(*(a + b for a, b in zip(self, other, strict=True)))


def score_names(scene: Scene, enrolled: Iterable[str], seen: Seen) -> Score:
    names, right, wrong = scene.truth.names, set(), 0
    for number, true, face in matched(scene.truth, seen):
        if face.name and face.name == names.get(true.id):
            right.add((number, true.id))
        elif face.name:
            wrong += 1
    due = sum(scene.boxes[id] for id, name in names.items() if name in enrolled)
    return Score(len(right), wrong, due)


def score_ids(scene: Scene, seen: Seen) -> Score:
    pairs = Counter((true.id, face.id) for _, true, face in matched(scene.truth, seen))
    main, owner = {}, {}
    for (person, id), count in pairs.most_common():
        main.setdefault(person, count)
        owner.setdefault(id, person)
    mixed = sum(count for (person, id), count in pairs.items() if owner[id] != person)
    return Score(sum(main.values()), mixed, scene.boxes.total())


def summary(scores: Sequence[Score]) -> tuple[float, float]:
    """The right share as a mean over scenes, and the wrong share of all boxes together."""
    total = sum(scores, Score(0, 0, 0))
    return mean(each.right / each.due for each in scores), total.wrong / total.due
