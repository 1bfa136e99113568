"""Clusters unknown sightings into visitors, a batch at a time, leaving earlier groups intact."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.neighbors import NearestNeighbors

from facetrail.identity.linking import by_faces, link
from facetrail.identity.tracklets import SPAN, Identity
from facetrail.library.matching import FAIR_QUALITY, History
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.template import Template
from facetrail.storage.strangers import Strangers, Unknown
from facetrail_models.arrays import Floats

MAX_GROUPED = 100_000  # the latest unknown sightings; finding neighbours grows with its square
BATCH = 200  # new sightings that are clustered at once, with the visitors closest to them
NEIGHBOURS = 6  # closest sightings whose visitors a new one is compared with, itself included
POOLED = 8  # sightings, spread over its history, that stand for a visitor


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
    sources: dict[str, int] = defaultdict(lambda: len(sources))
    identities = [
        Identity(
            np.array([(sources[r.source], place, r.started, r.ended) for r in groups[place]], SPAN),
            template,
        )
        for place, template in _faces(groups, history).items()
    ]
    linked = link(identities, by_faces(identifier), -math.log(limit))
    return [np.unique(each.spans["number"]).tolist() for each in linked]


def _faces(groups: Sequence[Sequence[Unknown]], history: History) -> dict[int, Template]:
    """By the groups' places, but for those whose views are too poor or have just been erased."""
    samples = [[row.id for row in group[:: -(-len(group) // POOLED)]] for group in groups]
    embedded = history.embeddings(key for sample in samples for key in sample)
    fair = {key: Template.of(e) for key, e in embedded.items() if e.quality >= FAIR_QUALITY}
    views = ([fair[key] for key in sample if key in fair] for sample in samples)
    return {place: Template.joined(own) for place, own in enumerate(views) if own}
