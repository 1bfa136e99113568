"""Synthetic footage with exact truth: real heads that walk, turn, cross and change places.

The heads come from `takes` (clips), Pointing'04 (turns) and LFW (photos). Every second person of
each set is for fitting, and the others are for checking.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from common import unpacked
from facetrail import VideoFile
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.detection.factory import make_detector
from facetrail.evaluation.truth import Truth, TruthBox
from facetrail_models.arrays import Image
from facetrail_models.sets import ModelSet
from synthetic import Head, frame_of, wall

WIDTH, HEIGHT, RATE = 512, 288, 25
PHOTOGRAPHED = 30  # people of LFW in each half
NOISE = 2  # grey levels
COVERED = 0.5  # share of a face behind something, from which the truth has no box

Shot = Iterator[tuple[Frame, dict[str, Box]]]
"""Frames, each with the box of everyone whose face can be seen."""


@dataclass(frozen=True)
class Actor:
    name: str
    heads: Sequence[Head]
    """One for each frame, played forwards and backwards."""
    portrait: Path
    """Another recording or photo, to enrol from."""

    def head(self, index: int) -> Head:
        turn = max(len(self.heads) - 1, 1)
        return self.heads[min(abs((index + turn) % (2 * turn) - turn), len(self.heads) - 1)]


def cast(models: ModelSet, *, fitting: bool) -> list[Actor]:
    half = slice(not fitting, None, 2)
    actors = []
    for person in unpacked("takes")[half]:
        portrait, clip, *_ = sorted(person.iterdir())
        actors.append(Actor(person.name, _filmed(clip, models), portrait))
    for person in unpacked("pointing04")[half]:
        photos = sorted(person.iterdir())
        turns = [Head.of(photo, models) for photo in photos[14:25]]
        actors.append(Actor(person.name, _turning(turns), photos[6]))
    albums = (sorted(person.iterdir()) for person in unpacked("lfw")[half])
    for portrait, photo, *_ in itertools.islice((a for a in albums if len(a) > 1), PHOTOGRAPHED):
        actors.append(Actor(portrait.parent.name, [Head.of(photo, models)], portrait))
    return actors


def swap(first: Actor, second: Actor, frames: int, random: np.random.Generator) -> Shot:
    """A second and a half of one face, a cut or a dissolve of so many frames, and the other face.

    The place, the size and the background stay, which is the hardest case.
    """
    background, width = wall(WIDTH, HEIGHT, random.integers(99)), random.uniform(50, 120)
    start = round(1.5 * RATE) + random.integers(RATE // 2)
    for index in range(start + frames + RATE):
        share = min(max((index - start + 1) / (frames + 1), 0), 1)
        layers, truth = [background.copy(), background.copy()], {}
        for actor, layer, part in zip((first, second), layers, (1 - share, share), strict=True):
            if part:
                truth[actor.name] = actor.head(index).draw(layer, WIDTH / 2, HEIGHT / 2, width)
        yield _filming(cv2.addWeighted(layers[0], 1 - share, layers[1], share, 0), index), truth


Path2D = Callable[[float], tuple[float, float, float] | None]
"""A face's centre and width at a time, or None while it is away or turned away."""


def doorway(actors: Sequence[Actor], random: np.random.Generator) -> Shot:
    """People come through one door, towards the camera and past it."""
    door = complex(random.uniform(0.2, 0.8) * WIDTH, random.uniform(0.2, 0.4) * HEIGHT)

    def walk(start: float) -> Path2D:
        seconds, size = random.uniform(2.5, 5), random.uniform(20, 30)
        begin = door + complex(*random.normal(0, 10, 2))
        way = complex(random.uniform(-1, 1) * WIDTH * 0.7, HEIGHT * random.uniform(0.5, 1))

        def at(time: float) -> tuple[float, float, float] | None:
            share = (time - start) / seconds
            if not 0 <= share <= 1.2:
                return None
            zoom = 1 / (1 - 0.68 * share)
            place = begin + way * (zoom - 1) / 2 + 1.5j * zoom * math.sin(11 * time + start)
            return place.real, place.imag, size * zoom

        return at

    starts = np.cumsum(random.exponential(random.uniform(0.6, 2.5), len(actors)))
    return _play(actors, [walk(start) for start in starts], [], random)


def pavement(actors: Sequence[Actor], random: np.random.Generator) -> Shot:
    """People cross the picture both ways, behind posts and each other. Some stop or turn back."""

    def walk(start: float) -> Path2D:
        size, side = random.uniform(26, 70), random.choice([-1, 1])
        speed, y = size * random.uniform(1.5, 5), HEIGHT * random.uniform(0.3, 0.6)
        turn, after = random.exponential(6), random.choice([-1, 0.2, 1.5])

        def at(time: float) -> tuple[float, float, float] | None:
            walked = speed * (min(time - start, turn) + after * max(time - start - turn, 0))
            x = WIDTH / 2 + side * (WIDTH / 2 + size - walked)
            return x, y + size / 25 * math.sin(11 * time + start), size

        return at

    starts = np.cumsum(random.exponential(random.uniform(0.8, 3), len(actors)))
    posts = [Box(random.uniform(0, WIDTH), 0, random.uniform(20, 90), HEIGHT) for _ in range(2)]
    return _play(actors, [walk(start) for start in starts], posts, random)


def room(actors: Sequence[Actor], random: np.random.Generator) -> Shot:
    """A few people sit or move about and turn away at times. Now and then a seat changes hands."""
    seats = random.integers(1, 4)

    def sit(seat: int, start: float, end: float) -> Path2D:
        size, reach = random.uniform(28, 80), random.exponential(0.6)
        pace, phase = random.uniform(0.3, 2.5, 3), random.uniform(0, 7, 3)
        away = np.cumsum(random.exponential([2.0, 1.0] * 12))
        # While turned away, they lean or shift by an amount that is mostly small and at times not.
        shifts = random.standard_t(3, (len(away) + 1, 3)) * random.exponential(0.5)

        def at(time: float) -> tuple[float, float, float] | None:
            turns = np.searchsorted(away, time)
            if not start <= time < end or turns % 2:
                return None
            x, y, z = np.sin(pace * time + phase) * reach + shifts[turns].clip(-3, 3)
            x, y = (seat + 0.5) / seats * WIDTH + x * size, HEIGHT / 2 + y * size / 3
            return x, y, size * math.exp(z / 5)

        return at

    paths = []
    for seat in range(seats):
        change = random.exponential(25)
        paths += [sit(seat, 0, change), sit(seat, change + random.choice([0, 1, 3]), math.inf)]
    return _play(actors, paths, [], random)


def scenes(actors: Sequence[Actor], count: int, first: int = 0) -> Iterator[Shot]:
    for seed, scene in zip(range(first, first + count), itertools.cycle([doorway, pavement, room])):
        random = np.random.default_rng(seed)
        yield scene([actors[index] for index in random.permutation(len(actors))[:16]], random)


def truth_of(shot: Sequence[tuple[Frame, dict[str, Box]]], ids: dict[str, int]) -> Truth:
    frames = {
        frame.number: [TruthBox(ids[name], box) for name, box in boxes.items()]
        for frame, boxes in shot
    }
    return Truth(frames, {id: name for name, id in ids.items()})


def _play(
    actors: Sequence[Actor], paths: list[Path2D], posts: list[Box], random: np.random.Generator
) -> Shot:
    background, bounds = wall(WIDTH, HEIGHT, random.integers(99)), Box(0, 0, WIDTH, HEIGHT)
    for index in range(12 * RATE):
        pixels, boxes = background.copy(), {}
        places = [
            (a, at) for a, path in zip(actors, paths, strict=False) if (at := path(index / RATE))
        ]
        for actor, place in sorted(places, key=lambda pair: pair[1][2]):
            if Box.around(*place[:2], place[2], place[2]).shared(bounds):
                box = actor.head(index).draw(pixels, *place)
                boxes = _uncovered(boxes, box.grown(1.5)) | {actor.name: box}
        for post in posts:
            pixels[:, round(post.left) : round(post.right)] = 70
            boxes = _uncovered(boxes, post)
        yield _filming(pixels, index), boxes


def _uncovered(boxes: dict[str, Box], front: Box) -> dict[str, Box]:
    return {name: box for name, box in boxes.items() if box.shared(front) < COVERED * box.area}


_GRAIN = np.random.default_rng(0).normal(0, NOISE, (2 * HEIGHT, WIDTH, 3)).round().astype(np.int16)


def _filming(pixels: Image, index: int) -> Frame:
    grain = _GRAIN[index * 37 % HEIGHT :][:HEIGHT]
    return frame_of(cv2.add(pixels, grain, dtype=cv2.CV_8U), index + 1, index / RATE)


def _filmed(clip: Path, models: ModelSet) -> list[Head]:
    """The cut-out stands still, so the head moves in it as it did."""
    with VideoFile(clip) as video:
        frames = list(itertools.islice(video, 2 * RATE))
    face = make_detector(models).find_all(frames[len(frames) // 2])[0].box
    return [Head.around(frame, face) for frame in frames]


def _turning(heads: list[Head]) -> list[Head]:
    """Photos 15° apart, blended into a turn."""
    size, between = heads[len(heads) // 2].pixels.shape[1::-1], []
    for one, other in itertools.pairwise(cv2.resize(head.pixels, size) for head in heads):
        between += [cv2.addWeighted(one, 1 - t / 5, other, t / 5, 0) for t in range(5)]
    return [Head(pixels, heads[len(heads) // 2].face) for pixels in between]
