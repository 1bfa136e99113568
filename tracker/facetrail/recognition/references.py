"""The enrolled people as arrays, and how well a face matches each of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from facetrail.recognition.calibration import Calibration
from facetrail.recognition.chances import Crowd, nearness
from facetrail.recognition.fusion import CNN, QUALITY, stretched, view_weight
from facetrail.storage.gallery import Entry
from facetrail_models.arrays import Floats

EXHAUSTIVE = 32  # people; up to here every photo is compared with every face
SHORTLIST = 12  # people whose photos are compared in a larger gallery
CROWD_PEOPLE, CROWD_PHOTOS = 150, 600  # enough to measure a spread to a few percent
POOLED_SHARE = 0.8  # of a person's chances, spent on their pooled photos, which match best


class Matches(NamedTuple):
    """An item for each person who was compared."""

    people: Floats
    chance: Floats
    """That a stranger matches anyone so well."""
    score: Floats
    cnn: Floats


class _Group(NamedTuple):
    """Some people's photos, person after person, and then a pooled row for each."""

    people: Floats
    rows: Floats
    starts: Floats
    counts: Floats

    @property
    def photos(self) -> Floats:
        return self.rows[: -len(self.people)]


class References:
    """Everyone who has a photo, numbered from 0. It never changes, so threads may share it."""

    def __init__(self, entries: Sequence[Entry], values: Floats, calibration: Calibration) -> None:
        """`values` has a row per entry."""
        self._calibration = calibration
        counter = np.array([entry.counter_example for entry in entries], bool)
        ids = np.array([entry.person_id for entry in entries], int)
        order = np.flatnonzero(~counter)[np.argsort(ids[~counter], kind="stable")]
        people, self._starts, self._counts = np.unique(ids[order], True, return_counts=True)
        self.names = [entries[index].name for index in order[self._starts]]
        self.numbers = {name: person for person, name in enumerate(self.names)}
        self._photos = values[order]
        weights = view_weight(self._photos[:, QUALITY, None])
        sums = np.add.reduceat(self._photos * weights, self._starts)
        self.pooled = stretched(sums / np.add.reduceat(weights, self._starts))
        self._index = np.ascontiguousarray(self.pooled[:, CNN])
        self._corrections = {
            int(np.searchsorted(people, person)): values[counter & (ids == person)]
            for person in np.intersect1d(ids[counter], people)
        }
        few = 0 < len(people) <= EXHAUSTIVE
        self._everyone = self._group(np.arange(len(people))) if few else None
        self._crowd = self._measure_crowd() if len(people) > 1 else Crowd(calibration.separation)

    def match(self, probe: Floats, *, track: bool) -> Matches:
        """Compare a description's values with everyone, or with the closest of very many."""
        group = self._everyone or self._group(self._shortlist(probe))
        fused, excess, cnn = (row for (row,) in self._calibration.compare(probe[None], group.rows))
        chance = self._crowd.chance(excess, _nearness(probe[None], group)[0], track=track)
        split = len(group.photos)
        nearest = np.minimum.reduceat(chance[:split], group.starts) * group.counts
        # One photo is its own pool, and so one chance.
        pooled = chance[split:] / np.where(group.counts > 1, POOLED_SHARE, 1)
        score, cnn = (
            np.maximum(np.maximum.reduceat(row[:split], group.starts), row[split:])
            for row in (fused, cnn)
        )
        return Matches(group.people, np.minimum(pooled, nearest / (1 - POOLED_SHARE)), score, cnn)

    def ruled_out(self, probe: Floats, person: int) -> bool:
        """Whether the face is more like one of the person's counter-examples than like them."""
        if person not in self._corrections:
            return False
        against, towards = (
            self._calibration.compare(probe[None], rows).excess.max()
            for rows in (self._corrections[person], self._group(np.array([person])).rows)
        )
        return bool(against >= towards)

    def labelled_photos(self, people: Floats) -> tuple[Floats, Floats]:
        """These people's photos, and the person of each."""
        group = self._group(people)
        return group.photos, np.repeat(people, group.counts)

    def _shortlist(self, probe: Floats) -> Floats:
        return np.argpartition(self._index @ probe[CNN], -SHORTLIST)[-SHORTLIST:]

    def _group(self, people: Floats, most_photos: int | None = None) -> _Group:
        counts = self._counts[people]
        if most_photos:
            counts = np.minimum(counts, most_photos)
        starts = np.cumsum(counts) - counts
        shifts = np.repeat(self._starts[people] - starts, counts)
        photos = self._photos[shifts + np.arange(len(shifts))]
        return _Group(people, np.concatenate([photos, self.pooled[people]]), starts, counts)

    def _measure_crowd(self) -> Crowd:
        """Compare people's photos with the other people's pools."""
        count = min(len(self.names), CROWD_PEOPLE)
        group = self._group(np.arange(count) * len(self.names) // count, CROWD_PHOTOS // count)
        excess = self._calibration.compare(group.photos, self.pooled[group.people]).excess
        owner = np.repeat(np.arange(count), group.counts)[:, None]
        pairs = (owner != np.arange(count)) / group.counts[owner] / 2
        near = _nearness(group.photos, group)[:, -count:]
        return Crowd.measured(self._calibration.separation, len(self.names), excess, near, pairs)


def _nearness(probes: Floats, group: _Group) -> Floats:
    """How far each probe may share a camera with each of the group's rows."""
    near = nearness(probes, group.photos)
    # Colours also agree by luck, so a pool of several is near only where most of its photos are.
    share = np.add.reduceat(near, group.starts, axis=1) / group.counts
    return np.concatenate([near, share ** np.minimum(group.counts, 2)], axis=1)
