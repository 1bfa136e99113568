"""Decides whom the crop is on through one shot, and where that puts it.

Places along the crop's axis are in lengths of the crop, and times are the camera's samples.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from facetrail.reframing.camera import NEAR, RATE, TICK, Aim, pan_time
from facetrail_models.arrays import Floats

# Whom. The most prominent face is worth 1 a second.
SWITCH = 2.0  # the cost of turning to other people; a slightly larger face does not earn it soon
CHOSEN = 100.0  # what a chosen face is worth besides, so that it is followed however briefly
CHOSEN_TOO = 3.0  # the same for each further one; more would make the crop dart between groups
PATIENCE = 3.0  # s before and after a chosen face in which the crop turns to nobody else
MEMORY = 3.0  # s for which a face that is about to come, or has gone, still dwarfs small ones
RIVALS = 4  # of the most prominent faces at a time are considered
PEER = 0.5  # of a face's prominence; a face beside it with less is background
FIT = 0.92  # of the crop may be filled by faces that are held together
MISFIT = 0.5  # the cost a second of holding on to people who do not fit
RESTLESS = 3.0  # the cost of each length that one who is held too moves against the first

# Where.
EYES = 0.4  # of a face's box lies above the eyes
EYE_LINE = 1 / 3  # of the crop lies above them
HAIR = 0.4  # face heights of headroom above its box
MARGIN = 0.15  # face sizes that are kept beside its box, for ears and chin
CONSPICUOUS = 0.1  # lengths; the crop's edge may run through a smaller face unnoticed
PLAY = 0.01  # lengths that a face may always move; one that just fits would shake the crop


@dataclass(frozen=True, eq=False)
class Presence:
    """One face, through samples that follow each other."""

    id: int
    chosen: bool
    start: int
    near: Floats
    far: Floats
    """Its box's edges."""
    prominence: Floats

    @property
    def end(self) -> int:
        return self.start + len(self.near)


class _Placed(NamedTuple):
    prominence: float
    near: float
    far: float
    speed: float
    """Lengths a second."""


_Group = tuple[Presence, ...]
"""Who is held together. The first stays whole, should they not fit."""


class _Turn(NamedTuple):
    """To a group. Each leads back to the one before."""

    tick: int
    group: _Group
    before: "_Turn | None"


def aim_at(presences: Sequence[Presence], count: int, *, vertical: bool) -> Aim:
    """For a shot of `count` samples. Chosen faces come first, and otherwise prominent ones."""
    aim = Aim(*np.full((3, count), np.nan))
    seen = _seen_at_ticks(presences, count)
    turns, spans = _turns(seen), list[tuple[int, int]]()
    untils = [*(turn.tick for turn in turns[1:]), len(seen) + 1]
    for (since, group, _), until in zip(turns, untils, strict=True):
        own = enumerate(seen[since:until], since)
        if group and (ticks := [tick for tick, faces in own if group[0] in faces]):
            start = max((ticks[0] - 1) * TICK + 1, group[0].start)
            end = min((ticks[-1] + 1) * TICK, (until - 1) * TICK + 1, group[0].end)
            for whole, part in zip(aim, _framed(group, start, end, vertical), strict=True):
                whole[start:end] = part
            spans.append((start, end))
    # No crop can leap from one person to another, so between them it is given time.
    for (first, end), (start, last) in itertools.pairwise(spans):
        if aim.least[start] > aim.most[end - 1] or aim.most[start] < aim.least[end - 1]:
            needed = RATE * pan_time(aim.best[start] - aim.best[end - 1])
            half = round((needed - (start - end)) / 2)
            since = max(end - half, (first + end) // 2)
            until = min(start + half, (start + last) // 2)
            for whole in aim:
                whole[since:until] = np.nan
    return aim


def conspicuous(presences: Sequence[Presence]) -> Floats:
    """Rows of a sample and a face's two edges, in order of time: it would show if it were cut."""
    tables = (np.column_stack([range(e.start, e.end), e.near, e.far])[::TICK] for e in presences)
    rows = np.concatenate([np.empty((0, 3)), *tables])
    rows = rows[rows[:, 2] - rows[:, 1] >= CONSPICUOUS]
    return np.asfortranarray(rows[rows[:, 0].argsort()])


def _seen_at_ticks(presences: Sequence[Presence], count: int) -> list[dict[Presence, _Placed]]:
    """Those who may be followed, with their prominence as a share of the greatest near then."""
    ticks = np.arange(0, count, TICK)
    reserved = np.zeros(len(ticks), bool)
    for each in (each for each in presences if each.chosen):
        first, end = ticks.searchsorted([each.start - RATE * PATIENCE, each.end + RATE * PATIENCE])
        reserved[first:end] = True
    rows, greatest = [], np.zeros(len(ticks))
    for each in presences:
        own = np.arange(*ticks.searchsorted([each.start, each.end]))
        own = own if each.chosen else own[~reserved[own]]
        at = ticks[own] - each.start
        speed = np.diff(each.near[at] + each.far[at], append=np.nan) / 2 * RATE / TICK
        rows.append((own, each.prominence[at], each.near[at], each.far[at], np.nan_to_num(speed)))
        greatest[own] = np.maximum(greatest[own], each.prominence[at])
    greatest = maximum_filter1d(greatest, 2 * round(MEMORY * RATE / TICK) + 1)
    seen: list[dict[Presence, _Placed]] = [{} for _ in ticks]
    for each, (own, prominence, *rest) in zip(presences, rows, strict=True):
        values = np.column_stack([prominence / greatest[own], *rest]).tolist()
        for tick, value in zip(own.tolist(), values, strict=True):
            seen[tick][each] = _Placed(*value)
    return seen


def _turns(seen: Sequence[dict[Presence, _Placed]]) -> list[_Turn]:
    """The sequence of groups that is worth most, by Viterbi's algorithm."""
    ways: dict[_Group, tuple[float, _Turn]] = {(): (0.0, _Turn(0, (), None))}
    for tick, faces in enumerate(seen):
        ranked = sorted(ways.items(), key=lambda way: way[1][0])
        best, last = ranked[-1][1]
        ways = {
            (*group[:1], *(each for each in group[1:] if each.end > tick * TICK)): way
            for group, way in ranked
            if way[0] >= best - SWITCH
        }
        for group in _groups(faces):
            if best > SWITCH:
                ways.setdefault(group, (best - SWITCH, _Turn(tick, group, last)))
            elif group not in ways or ways[group][0] < 0:  # it waits for them from the start
                ways[group] = 0.0, _Turn(0, group, None)
        for group, (worth, turn) in ways.items():
            ways[group] = worth + _worth(group, faces) * TICK / RATE, turn
    turns = [max(ways.values(), key=lambda way: way[0])[1]]
    while turns[-1].before:
        turns.append(turns[-1].before)
    return turns[::-1]


def _groups(faces: dict[Presence, _Placed]) -> Iterator[_Group]:
    """Each of the foremost faces: alone, and with more and more of those that fit beside it."""
    rivals = sorted(faces, key=lambda each: -faces[each].prominence)[:RIVALS]
    for lead in rivals:
        group: _Group = (lead,)
        yield group
        for other in rivals:
            peer = other.chosen or PEER <= faces[other].prominence / faces[lead].prominence <= 1
            if other is not lead and peer and _fit([faces[each] for each in (*group, other)]):
                yield (group := (*group, other))


def _fit(faces: Sequence[_Placed]) -> bool:
    return max(face.far for face in faces) - min(face.near for face in faces) <= FIT


def _worth(group: _Group, faces: dict[Presence, _Placed]) -> float:
    if not group or group[0] not in faces:
        return 0.0
    present, extra = [faces[each] for each in group if each in faces], CHOSEN * group[0].chosen
    lead, *others = present
    if others and not _fit(present):
        return extra + lead.prominence - MISFIT
    worth = sum(face.prominence for face in present)
    if extra:
        return worth + extra + CHOSEN_TOO * len(others)
    return worth - RESTLESS * sum(abs(face.speed - lead.speed) for face in others)


def _framed(group: _Group, start: int, end: int, vertical: bool) -> Aim:
    nears, fars = np.full((2, len(group), end - start), np.nan)
    for row, each in enumerate(group):
        shared = np.arange(max(start, each.start), min(end, each.end))
        nears[row, shared - start] = each.near[shared - each.start]
        fars[row, shared - start] = each.far[shared - each.start]
    near, far, size = np.nanmin(nears, axis=0), np.nanmax(fars, axis=0), fars[0] - nears[0]
    best = near + EYES * size - EYE_LINE if vertical else (near + far - 1) / 2
    fit = far - near <= 1 - 2 * PLAY
    near, far = np.where(fit, near, nears[0]), np.where(fit, far, fars[0])
    # Margins take half of the room that is left at most. The rest lets the crop stay still.
    room, before, after = 1 - (far - near), (HAIR if vertical else MARGIN) * size, MARGIN * size
    share = (room / 2 / (before + after)).clip(0, 1)
    least, most = far + share * after - 1, near - share * before
    middle = (least + most) / 2
    slack = np.maximum(abs(most - least) / 2, np.where(room < 0, NEAR, PLAY))
    return Aim(best.clip(middle - slack, middle + slack), middle - slack, middle + slack)
