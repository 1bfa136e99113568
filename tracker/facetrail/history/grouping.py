"""Clusters unknown sightings into visitors, a batch at a time, leaving earlier groups intact."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.cluster import AgglomerativeClustering
from sklearn.neighbors import NearestNeighbors

from facetrail.history.matching import FAIR_QUALITY, History
from facetrail.recognition.fusion import Embedding, pool
from facetrail.recognition.identifier import Identifier
from facetrail.storage.strangers import Strangers, Unknown
from facetrail_models.arrays import Floats

MAX_GROUPED = 100_000  # the latest unknown sightings; finding neighbours grows with its square
BATCH = 200  # new sightings that are clustered at once, with the visitors closest to them
NEIGHBOURS = 6  # closest sightings whose visitors a new one is compared with, itself included
POOLED = 8  # sightings, spread over its history, that stand for a visitor
LEAST_RATE = 1e-30
APART = 1e12  # a distance that no average over a batch can bring under the threshold


def regroup(
    strangers: Strangers, history: History, identifier: Identifier, rate: float, grade: int
) -> Iterator[None]:
    """Give each new unknown sighting a visitor. At most `rate` of them join the wrong one.

    Groups that models below this `grade` have made are made anew. It yields after each batch
    has been stored.
    """
    strangers.ungroup(below=grade)
    rows, vectors = _comparable(strangers.latest(MAX_GROUPED), history)
    new = [index for index, row in enumerate(rows) if row.visitor is None]
    if not new:
        return
    # A visitor's number is the id of its first sighting, so it is never given twice.
    numbers = [row.visitor or row.id for row in rows]
    members = defaultdict(list)
    for index, number in enumerate(numbers):
        members[number].append(index)
    finder = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(rows))).fit(vectors)
    for start in range(0, len(new), BATCH):
        batch = new[start : start + BATCH]
        near = finder.kneighbors(vectors[batch], return_distance=False).ravel().tolist()
        earlier = [index for index in near if index <= batch[-1] or rows[index].visitor]
        visitors = sorted({numbers[index] for index in (*batch, *earlier)})
        groups = [[rows[index] for index in members[visitor]] for visitor in visitors]
        merged = {}
        for first, *others in _clusters(groups, history, identifier, rate / len(members)):
            for other in others:
                merged[visitors[other]] = visitors[first]
                for index in members.pop(visitors[other]):
                    numbers[index] = visitors[first]
                    members[visitors[first]].append(index)
        strangers.group({rows[index].id: numbers[index] for index in batch}, merged, grade)
        yield


def _comparable(rows: list[Unknown], history: History) -> tuple[list[Unknown], Floats]:
    """The sightings whose views are good enough to compare, and their vectors."""
    by_id = {row.id: row for row in rows}
    wanted, ids, vectors = np.array(list(by_id)), [], []
    for block_ids, block in history.blocks() if any(not row.visitor for row in rows) else ():
        kept = np.isin(block_ids, wanted[slice(*wanted.searchsorted(block_ids[[0, -1]] + (0, 1)))])
        ids += block_ids[kept].tolist()
        vectors.append(block[kept])
    return [by_id[key] for key in ids], np.concatenate(vectors) if ids else np.empty(0)


def _clusters(
    groups: Sequence[Sequence[Unknown]], history: History, identifier: Identifier, limit: float
) -> list[list[int]]:
    """The places of the groups that are one person, at a false-match rate of `limit`."""
    faces = _faces(groups, history)
    if len(faces) < 2:
        return []
    rates = identifier.false_match_rates([*faces.values()], [*faces.values()])
    distances = np.log(np.maximum(rates, LEAST_RATE) / LEAST_RATE)
    distances[seen_together([groups[place] for place in faces])] = APART
    labels = AgglomerativeClustering(
        None,
        metric="precomputed",
        linkage="average",
        distance_threshold=np.log(limit / LEAST_RATE),
    ).fit_predict(distances)
    clusters = defaultdict(list)
    for place, label in zip(faces, labels, strict=True):
        clusters[label].append(place)
    return list(clusters.values())


def _faces(groups: Sequence[Sequence[Unknown]], history: History) -> dict[int, Embedding]:
    """By the groups' places, but for those whose views are too poor or have just been erased."""
    samples = [[row.id for row in group[:: -(-len(group) // POOLED)]] for group in groups]
    embedded = history.embeddings(key for sample in samples for key in sample)
    fair = {key: view for key, view in embedded.items() if view.quality >= FAIR_QUALITY}
    views = ([fair[key] for key in sample if key in fair] for sample in samples)
    return {place: pool(own) for place, own in enumerate(views) if own}


def seen_together(groups: Sequence[Sequence[Unknown]]) -> Floats:
    """For each pair of groups, whether one camera or file showed both at the same time."""
    together = np.zeros((len(groups), len(groups)), bool)
    spans = sorted(
        (row.source, row.started, row.ended, place)
        for place, group in enumerate(groups)
        for row in group
    )
    present: list[tuple[str, float, int]] = []
    for source, started, ended, place in spans:
        present = [other for other in present if other[0] == source and other[1] >= started]
        for *_, other in present:
            together[place, other] = together[other, place] = place != other
        present.append((source, ended, place))
    return together
