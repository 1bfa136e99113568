"""Turns trails into what must be covered: each face, its way in and out, and its gaps."""

import bisect
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

from facetrail.core.geometry import Box
from facetrail.redaction.trails import CONFIRMING_WEIGHT, Stretch, Trail

WIDER, TALLER = 1.5, 1.4  # times the face's box, for ears, hairline and the detector's own error
LEAD = 0.4  # s of cover before a face is first found and after it is last; it is half seen then
PACE_TIME = 0.2  # s at a stretch's end from which its speed is taken
STEADY_FRAMES = 2  # on each side; their boxes count too, since one frame's may be part of a face

IsKept = Callable[[Stretch, float], bool]
"""Whether the face of a stretch is surely one to keep, at a time."""


class Cover(Protocol):
    @property
    def start(self) -> float: ...

    @property
    def end(self) -> float: ...

    def at(self, time: float) -> Box | None: ...


@dataclass(frozen=True)
class Along:
    """Covers a stretch, except while it is kept."""

    stretch: Stretch
    kept: IsKept

    @property
    def start(self) -> float:
        return self.stretch.times[0]

    @property
    def end(self) -> float:
        return self.stretch.times[-1]

    def at(self, time: float) -> Box | None:
        if self.kept(self.stretch, time):
            return None
        index = bisect.bisect_left(self.stretch.times, time)
        last = min(index + STEADY_FRAMES, len(self.stretch.times) - 1)
        near = [self.stretch.box(i) for i in range(max(index - STEADY_FRAMES, 0), last + 1)]
        width, height = max(box.width for box in near), max(box.height for box in near)
        return Box.around(*self.stretch.box(index).centre, width, height)


@dataclass(frozen=True, slots=True)
class Glide:
    """A box that moves evenly from one place to another."""

    start: float
    end: float
    first: Box
    last: Box

    def at(self, time: float) -> Box:
        share = (time - self.start) / (self.end - self.start)
        return Box(*(a + (b - a) * share for a, b in zip(self.first, self.last, strict=True)))


def covers_of(trail: Trail, kept: IsKept) -> Iterator[Cover]:
    for stretch in trail.stretches:
        yield Along(stretch, kept)
    solid = _solid(trail)
    for before, after in itertools.pairwise([None, *trail.stretches, None]):
        leaving = before is not None and not kept(before, before.times[-1])
        coming = after is not None and not kept(after, after.times[0])
        if after and after.joined and leaving and coming:
            continue
        if before and after and (leaving or coming):
            yield Glide(before.times[-1], after.times[0], before.box(-1), after.box(0))
        if before and leaving and before in solid:
            yield _lead_out(before)
        if after and coming and after in solid:
            yield _lead_in(after)


def _solid(trail: Trail) -> set[Stretch]:
    """The stretches that would count as a face even if the trail ended at the gaps around them."""
    runs: list[list[Stretch]] = []
    for stretch in trail.stretches:
        if not stretch.joined:
            runs.append([])
        runs[-1].append(stretch)
    return {s for run in runs if sum(s.weight for s in run) >= CONFIRMING_WEIGHT for s in run}


def _lead_in(stretch: Stretch) -> Glide:
    start = stretch.times[0]
    inner = bisect.bisect_right(stretch.times, start + PACE_TIME) - 1
    return Glide(start - LEAD, start, _beyond(stretch, 0, inner), stretch.box(0))


def _lead_out(stretch: Stretch) -> Glide:
    end = stretch.times[-1]
    inner = bisect.bisect_left(stretch.times, end - PACE_TIME)
    return Glide(end, end + LEAD, stretch.box(-1), _beyond(stretch, -1, inner))


def _beyond(stretch: Stretch, edge: int, inner: int) -> Box:
    """All the ground between a face that stops at the stretch's edge and one that goes on."""
    box, earlier = stretch.box(edge), stretch.box(inner)
    x, y = ((a - b) * LEAD / PACE_TIME for a, b in zip(box.centre, earlier.centre, strict=True))
    return Box(box.left + min(x, 0), box.top + min(y, 0), box.width + abs(x), box.height + abs(y))


class Plan:
    """The boxes to cover at each time. Ask for times in rising order."""

    def __init__(self, covers: Iterable[Cover]) -> None:
        self._waiting = sorted(covers, key=lambda cover: -cover.start)
        self._current: list[Cover] = []

    def at(self, time: float) -> list[Box]:
        while self._waiting and self._waiting[-1].start <= time:
            self._current.append(self._waiting.pop())
        self._current = [cover for cover in self._current if cover.end >= time]
        boxes = filter(None, (cover.at(time) for cover in self._current))
        return [Box.around(*box.centre, box.width * WIDER, box.height * TALLER) for box in boxes]
