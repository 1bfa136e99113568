"""HOTA, IDF1 and CLEAR MOT, equal to TrackEval's.

The measures are by Luiten et al. (2021), Ristani et al. (2016), and Bernardin and Stiefelhagen
(2008). Pairs of ids are counted sparsely, so cost follows the boxes and not ids × ids.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from facetrail_models.arrays import Floats

MATCH_IOU = 0.5
HOTA_IOUS = np.arange(0.05, 0.99, 0.05)
_EPSILON = float(np.finfo(float).eps)
_CONTINUITY = 1000  # outweighs any overlap, so a pair from the frame before stays a pair


@dataclass(frozen=True)
class TrackingScores:
    """Counts, and the scores that follow from them as shares from 0 to 1."""

    truth_boxes: int
    boxes: int
    hits: int
    switches: int
    fragmentations: int
    identity_hits: int
    hota_hits: tuple[int, ...]
    """For each of `HOTA_IOUS`."""
    hota_association: tuple[float, ...]
    """For each of `HOTA_IOUS`, summed over the hits: how well a hit's two tracks agree."""

    @classmethod
    def total(cls, clips: Sequence[Self]) -> Self:
        """Several clips as one, so that each box weighs the same."""
        return cls(
            sum(clip.truth_boxes for clip in clips),
            sum(clip.boxes for clip in clips),
            sum(clip.hits for clip in clips),
            sum(clip.switches for clip in clips),
            sum(clip.fragmentations for clip in clips),
            sum(clip.identity_hits for clip in clips),
            tuple(np.sum([clip.hota_hits for clip in clips], axis=0).tolist()),
            tuple(np.sum([clip.hota_association for clip in clips], axis=0).tolist()),
        )

    @property
    def recall(self) -> float:
        return self.hits / max(1, self.truth_boxes)

    @property
    def precision(self) -> float:
        return self.hits / max(1, self.boxes)

    @property
    def mota(self) -> float:
        """Below 0 when there are more mistakes than faces."""
        false_boxes = self.boxes - self.hits
        gain = self.hits - false_boxes - self.switches
        return gain / self.truth_boxes if self.truth_boxes else 0.0

    @property
    def idf1(self) -> float:
        return 2 * self.identity_hits / max(1, self.truth_boxes + self.boxes)

    @property
    def hota(self) -> float:
        # √(DetA · AssA), where DetA = hits / union and AssA = association / hits.
        union = np.maximum(1, self.truth_boxes + self.boxes - np.array(self.hota_hits))
        return float(np.sqrt(np.array(self.hota_association) / union).mean())


@dataclass(frozen=True, slots=True)
class Match:
    """A truth box and the tracker's box on it, by their places in the frame's lists."""

    truth: int
    track: int
    switched_from: int | None
    """The id that last followed this face, if it was another."""


class TrackingTally:
    """Takes the overlaps of one frame after another."""

    def __init__(self) -> None:
        self._frames: list[tuple[Sequence[int], Sequence[int], Floats]] = []
        """The ids of both sides, and a row, column and overlap for each pair that touches."""
        self._truth_lengths: Counter[int] = Counter()
        self._track_lengths: Counter[int] = Counter()
        self._overlapping: Counter[tuple[int, int]] = Counter()
        self._shared: defaultdict[tuple[int, int], float] = defaultdict(float)
        self._last_track: dict[int, int] = {}
        self._current: dict[int, int] = {}
        self._hits = self._switches = self._fragmentations = 0

    def add(self, truth_ids: Sequence[int], track_ids: Sequence[int], iou: Floats) -> list[Match]:
        """Count a frame, and return the matches that CLEAR MOT makes in it."""
        self._truth_lengths.update(truth_ids)
        self._track_lengths.update(track_ids)
        if not iou.size:
            return []  # as in TrackEval, a frame with one side empty breaks no track
        touching = iou > _EPSILON
        places = np.argwhere(touching)
        self._frames.append((truth_ids, track_ids, np.column_stack([places, iou[touching]])))
        rivals = iou.sum(axis=0) + iou.sum(axis=1, keepdims=True) - iou
        merit = np.where(iou >= MATCH_IOU - _EPSILON, iou, 0)
        for row, column in places.tolist():
            pair = truth_ids[row], track_ids[column]
            self._shared[pair] += iou[row, column] / rivals[row, column]
            if iou[row, column] >= MATCH_IOU:
                self._overlapping[pair] += 1
            if merit[row, column] and self._current.get(pair[0]) == pair[1]:
                merit[row, column] += _CONTINUITY

        matches, current = [], {}
        for row, column in best_pairs(merit):
            face, track = truth_ids[row], track_ids[column]
            before = self._last_track.get(face, track)
            self._switches += before != track
            self._fragmentations += face in self._last_track and face not in self._current
            self._last_track[face] = current[face] = track
            matches.append(Match(row, column, None if before == track else before))
        self._current = current
        self._hits += len(matches)
        return matches

    def scores(self) -> TrackingScores:
        return TrackingScores(
            self._truth_lengths.total(),
            self._track_lengths.total(),
            self._hits,
            self._switches,
            self._fragmentations,
            self._identity_hits(),
            *self._hota(),
        )

    def _identity_hits(self) -> int:
        """The most boxes that a one-to-one pairing of whole tracks can explain."""
        if not self._overlapping:
            return 0
        pairs = np.array(list(self._overlapping))
        rows, columns = (np.unique(ids, return_inverse=True)[1] for ids in pairs.T)
        faces = np.arange(rows.max() + 1)
        # Each face also gets a partner of its own, so that all can be matched. An edge cannot
        # weigh 0, so each weighs one more than its count.
        weights = np.r_[np.array(list(self._overlapping.values())) + 1, np.ones(len(faces))]
        graph = csr_array(
            (weights, (np.r_[rows, faces], np.r_[columns, columns.max() + 1 + faces]))
        )
        chosen = min_weight_full_bipartite_matching(graph, maximize=True)
        return int(graph[chosen].sum()) - len(faces)

    def _hota(self) -> tuple[tuple[int, ...], tuple[float, ...]]:
        lengths = {
            pair: self._truth_lengths[pair[0]] + self._track_lengths[pair[1]]
            for pair in self._shared
        }
        agreement = {pair: part / (lengths[pair] - part) for pair, part in self._shared.items()}
        overlaps = defaultdict(list)
        for truth_ids, track_ids, touching in self._frames:
            iou = {(int(row), int(column)): value for row, column, value in touching.tolist()}
            merit = np.zeros((len(truth_ids), len(track_ids)))
            for (row, column), value in iou.items():
                merit[row, column] = agreement[truth_ids[row], track_ids[column]] * value
            for row, column in best_pairs(merit):
                overlaps[truth_ids[row], track_ids[column]].append(iou[row, column])

        hits, association = np.zeros(len(HOTA_IOUS), int), np.zeros(len(HOTA_IOUS))
        for pair, values in overlaps.items():
            together = (np.array(values)[:, None] >= HOTA_IOUS - _EPSILON).sum(axis=0)
            hits += together
            association += together**2 / (lengths[pair] - together)
        return tuple(hits.tolist()), tuple(association.tolist())


def best_pairs(merit: Floats) -> list[tuple[int, int]]:
    """The rows and columns of the assignment with the most merit, without pairs that have none."""
    rows, columns = linear_sum_assignment(-merit)
    return [pair for pair in zip(rows.tolist(), columns.tolist(), strict=True) if merit[pair] > 0]


def overlapping_pairs(iou: Floats) -> list[tuple[int, int]]:
    """The best assignment among boxes that overlap enough to match, whatever came before."""
    return best_pairs(np.where(iou >= MATCH_IOU - _EPSILON, iou, 0))
