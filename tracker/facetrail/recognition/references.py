"""The enrolled people as arrays, and how well a face matches each of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from facetrail.core.faces import GalleryEntry
from facetrail.recognition.fusion import CNN, QUALITY, stretched, view_weight
from facetrail.recognition.scoring import Faces, MatchScorer, MatchScores, nearness
from facetrail_models.arrays import Floats

EXHAUSTIVE = 32  # people; up to here every photo is compared with every face
SHORTLIST = 12  # people whose photos are compared in a larger gallery
SAMPLED = 150  # people who are compared with each other
LOOK_ALIKE = 0.01  # a false-match rate that is rare, and yet common enough to count in a gallery
POOLED_SHARE = 0.8  # of a person's false-match rate, spent on their pooled photos, which match best
# A stranger at the camera that took a photo may stand in its very light and pose. That adds as many
# false matches as a gallery of this size does, and the two seldom add up.
ONE_CAMERA_TRIES = 12.0


class _Group(NamedTuple):
    """Some people's photos, person after person, and then a pooled row for each."""

    people: Floats
    faces: Faces
    starts: Floats
    counts: Floats


class References:
    """Everyone who has a photo, numbered from 0. It never changes, so threads may share it."""

    def __init__(
        self, entries: Sequence[GalleryEntry], values: Floats, scorer: MatchScorer
    ) -> None:
        """`values` has a row per entry."""
        self._scorer = scorer
        counter = np.array([entry.counter_example for entry in entries], bool)
        ids = np.array([entry.person_id for entry in entries], int)
        order = np.flatnonzero(~counter)[np.argsort(ids[~counter], kind="stable")]
        people, self._starts, self._counts = np.unique(ids[order], True, return_counts=True)
        self.names = [entries[index].name for index in order[self._starts]]
        self._photos, self._ids = values[order], [entries[index].photo_id for index in order]
        weights = view_weight(self._photos[:, QUALITY, None])
        sums = np.add.reduceat(self._photos * weights, self._starts)
        self._pooled = stretched(sums / np.add.reduceat(weights, self._starts))
        self._index = np.ascontiguousarray(self._pooled[:, CNN])
        self._corrections = {
            int(np.searchsorted(people, person)): values[counter & (ids == person)]
            for person in np.intersect1d(ids[counter], people)
        }
        few = len(people) <= EXHAUSTIVE
        self._everyone = self._group(np.arange(len(people))) if few else None
        self._tries = self._effective_size()

    def match(self, probe: Faces) -> tuple[Floats, MatchScores]:
        """For one face: everyone, or the closest of very many, and an item of the scores for each.

        The false-match rate is that of a stranger against anyone in the gallery.
        """
        group = self._everyone or self._group(self._shortlist(probe.values[0]))
        scores = self._scorer.compare(probe, group.faces)
        (similarity,), (cnn,), (rate,), (ratio,) = scores
        (near,) = nearness(probe.values, group.faces.values)
        rate *= np.maximum(self._tries, ONE_CAMERA_TRIES**near)
        split = len(rate) - len(group.people)
        nearest = np.minimum.reduceat(rate[:split], group.starts) * group.counts
        pooled = rate[split:] / np.where(group.counts > 1, POOLED_SHARE, 1)  # one photo, one try
        rate = np.minimum(pooled, nearest / (1 - POOLED_SHARE))
        ratio[:split] -= np.repeat(np.log(group.counts), group.counts)
        similarity, cnn, ratio = (
            np.maximum(np.maximum.reduceat(row[:split], group.starts), row[split:])
            for row in (similarity, cnn, ratio)
        )
        return group.people, MatchScores(similarity, cnn, rate, ratio)

    def pooled(self, name: str | None) -> Floats | None:
        return self._pooled[self.names.index(name)] if name in self.names else None

    def nearest(self, faces: Floats, count: int, but: str) -> Floats:
        """The pooled photos of the people who are most like any of these rows of values."""
        order = np.argsort(-(self._index @ faces[:, CNN].T).max(axis=1))[: count + 1]
        return self._pooled[[person for person in order if self.names[person] != but][:count]]

    def closest_photo(self, probe: Floats, person: int) -> int:
        start = int(self._starts[person])
        own = self._photos[start : start + self._counts[person], CNN]
        return int(self._ids[start + int((own @ probe[CNN]).argmax())])

    def ruled_out(self, probe: Floats, person: int) -> bool:
        """Whether the face is more like one of the person's counter-examples than like them."""
        if person not in self._corrections:
            return False
        against, towards = (
            self._scorer.calibration.compare(probe[None], rows).z.max()
            for rows in (self._corrections[person], self._group(np.array([person])).faces.values)
        )
        return bool(against >= towards)

    def labelled_photos(self, people: Floats) -> tuple[Floats, Floats]:
        """These people's photos, and the person of each."""
        group = self._group(people)
        return group.faces.values[: -len(people)], np.repeat(people, group.counts)

    def _shortlist(self, probe: Floats) -> Floats:
        return np.argpartition(self._index @ probe[CNN], -SHORTLIST)[-SHORTLIST:]

    def _group(self, people: Floats) -> _Group:
        counts = self._counts[people]
        starts = np.cumsum(counts) - counts
        shifts = np.repeat(self._starts[people] - starts, counts)
        rows = np.concatenate([self._photos[shifts + np.arange(len(shifts))], self._pooled[people]])
        return _Group(people, self._scorer.faces(rows), starts, counts)

    def _effective_size(self) -> float:
        """How many tries at a false match the gallery gives a stranger.

        One for each person if they are as alike as the model expects of one group. Enrolled people
        are impostors to each other, so their look-alikes show whether they are more or less so.
        """
        size = len(self.names)
        sample = self._scorer.faces(self._pooled[:: size // SAMPLED + 1])
        rates = self._scorer.compare(sample, sample).false_match_rate
        pairs = rates[np.triu_indices(len(rates), 1)]
        alike = (np.sum(pairs < LOOK_ALIKE) + 2) / (len(pairs) * LOOK_ALIKE + 2)
        return float(1 + (size - 1) * alike)
