"""Moves a crop through one shot as a camera operator would: it holds, or else it pans smoothly.

The crop slides along one axis. Places are those of its near edge, in lengths of the crop, and
they are sampled `RATE` times a second. Both steps take time in proportion to the shot's length.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import solveh_banded

from facetrail_models.arrays import Floats

RATE = 30  # samples a second
TICK = 6  # samples from one decision to the next

# The choice between holding and panning. A second of panning costs 1.
NEAR = 0.1  # lengths by which a face may be off its place at no cost; twice that costs 1 a second
START = 3.0  # the cost of beginning a pan; so a face may lean away for a few seconds
CUT_OFF = 500.0  # a second and a length of face outside; a sliver for a moment is worth a pan
PLACES = 100  # to a length, among which a hold is chosen
ASIDE = 0.15  # lengths by which a hold may give way, to keep a bystander wholly in or out
LEAST_HOLD = 0.5  # s; a shorter stop between two pans looks like a stumble

# The shape of a pan.
INERTIA = 0.3  # s; motion that is quicker than this is not followed while the face stays inside
EASING = 0.2  # s; the same for changes of acceleration, which rounds a pan's ends
DRAG = 0.1  # s; the same for speed, so that the crop comes to rest where it has no aim
FIRMNESS = 20_000.0  # times as much as its place, it matters that a face stays inside
ROUNDS = 30  # of finding where that is at stake, at most; a few are usual
FIXED = 1e10  # the weight of a hold


class Aim(NamedTuple):
    """For each sample. All are NaN where there is nobody to frame."""

    best: Floats
    least: Floats
    most: Floats
    """Between these two, the faces are whole."""


class _Hold(NamedTuple):
    start: int
    end: int
    place: float


def pan_time(distance: float) -> float:
    """Seconds for a pan that looks neither hurried nor slow: 1 for a nudge, 2 across a picture."""
    return 0.6 + math.sqrt(abs(distance))


def camera_path(
    aim: Aim, faces: Floats, travel: float, step: float, before: float | None = None
) -> Floats:
    """The crop's place at each sample, from 0 to `travel`. It holds at multiples of `step`.

    Its edges rather not run through `faces`, which are rows of a sample and two places, and it
    rather starts at `before`. With nobody in view it stays in the middle.
    """
    if np.isnan(aim.best).all():
        return np.full(len(aim.best), round(travel / 2 / step) * step)
    aim = Aim(*(each.clip(0, travel) for each in aim))
    held = np.full(len(aim.best), np.nan)
    for start, end, place in _with_time_to_ease(_holds(aim, faces, travel, before), aim):
        held[start:end] = round(place / step) * step
    return _panned(aim, held, travel) if np.isnan(held).any() else held


def _holds(aim: Aim, faces: Floats, travel: float, before: float | None) -> list[_Hold]:
    """The cheapest sequence, by Viterbi's algorithm: a state for each place, and one for a pan."""
    ticks, seconds = np.arange(0, len(aim.best), TICK), TICK / RATE
    least, most = np.fmax.reduceat(aim.least, ticks), np.fmin.reduceat(aim.most, ticks)
    best = (np.fmax.reduceat(aim.best, ticks) + np.fmin.reduceat(aim.best, ticks)) / 2
    places = np.linspace(0, travel, math.ceil(travel * PLACES) + 1)
    holding, since, panning = np.zeros(len(places)), np.zeros(len(places), int), START
    if before is not None:
        kept = abs(places - before).argmin()
        places[kept], holding[kept] = before, -START / 2
    ended: list[tuple[int, int] | None] = []
    """For each tick: if a pan best begins there, the place and the start of the hold before."""
    for tick in range(len(ticks)):
        cheapest = int(holding.argmin())
        leaving, arriving = holding[cheapest] + START, panning
        ended.append((cheapest, int(since[cheapest])) if tick and leaving <= panning else None)
        panning = (min(leaving, panning) if tick else panning) + seconds
        since[arriving <= holding + 1e-9] = tick  # of equals the latest, to stay where they left
        np.minimum(holding, arriving, out=holding)
        if not math.isnan(best[tick]):
            off = np.maximum(abs(places - best[tick]) / NEAR - 1, 0)
            outside = np.maximum(np.maximum(least[tick] - places, places - most[tick]), 0)
            holding += seconds * (off**2 + CUT_OFF * outside)
    cheapest = int(holding.argmin())
    ended.append((cheapest, int(since[cheapest])) if holding[cheapest] <= panning else None)

    holds, tick = [], len(ticks)
    while tick > 0:
        if hold := ended[tick]:
            place, own = places[hold[0]], slice(hold[1] * TICK, tick * TICK)
            if place != before:
                edges = faces[slice(*faces[:, 0].searchsorted([own.start, own.stop])), 1:]
                place = _composed(place, Aim(*(each[own] for each in aim)), edges)
            holds.append(_Hold(own.start, min(own.stop, len(aim.best)), place))
            tick = hold[1]
        tick -= 1
    return holds[::-1]


def _composed(place: float, aim: Aim, edges: Floats) -> float:
    """Many places may cost the same. Take the best on average, unless that cuts through a face."""
    if np.isnan(aim.best).all():
        return place
    least, most = min(place, np.nanmax(aim.least)), max(place, np.nanmin(aim.most))
    best = np.nanmean(aim.best)
    places = np.clip(best + np.linspace(-ASIDE, ASIDE, 31), least, most)
    (near, far), column = edges.T, places[:, None]
    shown = ((np.minimum(far, column + 1) - np.maximum(near, column)) / (far - near)).clip(0, 1)
    cut = (2 * np.sqrt(shown * (1 - shown))).sum(axis=1) * TICK / len(aim.best)
    return float(places[np.argmin(cut + ((places - best) / ASIDE) ** 2 / 2)])


def _with_time_to_ease(holds: list[_Hold], aim: Aim) -> list[_Hold]:
    """A pan starts before it is needed, and settles after. Towards an entrance it is all before."""
    count, kept = len(aim.best), []
    places = [*(hold.place for hold in holds[:1]), *(hold.place for hold in holds + holds[-1:])]
    halves = [round(RATE * pan_time(b - a) / 2) for a, b in itertools.pairwise(places)]
    for (start, end, place), settle, lead in zip(holds, halves, halves[1:], strict=False):
        early = 2 if np.isnan(aim.best[end - 1]) else 1
        start, end = start + settle * (start > 0), end - early * lead * (end < count)
        if end - start >= (1 if start == 0 or end == count else LEAST_HOLD * RATE):
            kept.append(_Hold(start, end, place))
    return kept


def _panned(aim: Aim, held: Floats, travel: float) -> Floats:
    """Between the holds, a smoothing spline through the best places that keeps the faces whole."""
    count, free = len(held), np.isnan(held)
    bands = np.zeros((4, count))
    for order, seconds in enumerate((DRAG, INERTIA, EASING), 1):
        taps = np.diff(np.eye(order + 1), order)[:, 0] * (seconds * RATE) ** order
        for i, j in itertools.combinations_with_replacement(range(order + 1), 2):
            bands[j - i, i : max(count - order, 0) + i] += taps[i] * taps[j]
    weights = np.where(free, ~np.isnan(aim.best), FIXED)
    pulls = weights * np.nan_to_num(np.where(free, aim.best, held))
    least, most = np.nan_to_num(aim.least), np.nan_to_num(aim.most, nan=travel)
    low = high = np.zeros(count, bool)
    smoothness = bands[0].copy()
    for _ in range(ROUNDS):
        bands[0] = smoothness + weights + FIRMNESS * (low | high)
        pushes = FIRMNESS * (low * least + high * most)
        path = solveh_banded(bands[:count], pulls + pushes, lower=True)
        if np.array_equal(low, path < least) and np.array_equal(high, path > most):
            break
        low, high = path < least, path > most
    return np.where(free, path.clip(0, travel), held)
