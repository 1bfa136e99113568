"""The evidence on whether two identities are one person, as numbers for the model to weigh."""

from collections.abc import Sequence
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from facetrail.core.geometry import iou_matrix
from facetrail.identity.tracklets import Identity, Position, Tracklet
from facetrail.recognition.context import similarities
from facetrail.recognition.identifier import Identifier
from facetrail_models.arrays import Floats

Mask = NDArray[np.bool_]

FAR = -6.0  # the log-odds by motion from which on place says nothing
AT_ONCE = 0.11  # s; a frame at ten a second


def motion_terms(tracklets: Sequence[Tracklet]) -> Floats:
    """Terms × earlier × later, of the way from one's end to the other's start, in face sizes."""
    lasts = _columns([each.last for each in tracklets])[..., None]
    time, size, at_edge, track, x, y, right, down = lasts
    start, new_size, enters, new_track, new_x, new_y, *_ = _columns([t.first for t in tracklets])
    gap = np.maximum(start - time, 0)
    # A hidden face keeps to its course for a while, and strays further the longer it is hidden.
    carried = np.log1p(gap)
    miss = np.hypot(new_x - x - right * carried, new_y - y - down * carried)
    crowd = np.sum((gap > 0) / (1 + gap), axis=0)  # where many have lately gone, many new ones come
    terms = (
        1.0,
        track == new_track,
        carried,
        np.log1p(miss / np.sqrt(size * new_size) / (1 + gap)),
        abs(np.log(new_size / size)) / (1 + gap),
        at_edge,
        enters,
        np.log1p(crowd),
    )
    return np.array(np.broadcast_arrays(*terms), np.float32)


class Cues:
    """Compares some tracklets once, and then any identities that are made of them."""

    def __init__(
        self, tracklets: Sequence[Tracklet], identifier: Identifier, motion: Floats
    ) -> None:
        self._identifier = identifier
        self._places = {tracklet: place for place, tracklet in enumerate(tracklets)}
        read = attrgetter(
            "first.time", "end", "first.shot", "last.shot", "first.abrupt", "last.still"
        )
        self._starts, self._ends, shots, last_shots, abrupt, still = np.array(
            [*map(read, tracklets)]
        ).T
        weights = np.array([each.appearance.weight for each in tracklets])
        self._weights = np.sqrt(0.3 + weights, dtype=np.float32)
        same_shot, boxes = last_shots[:, None] == shots, [each.last.box for each in tracklets]
        *parts, scene, skin = similarities([each.appearance.context for each in tracklets])
        looks = np.nan_to_num(parts, nan=1.2).mean(axis=0) + 0 * skin
        shot_returns = ~(same_shot | same_shot.T) * np.fmax(scene - 1, 0) * iou_matrix(boxes, boxes)
        self._alike = np.array([looks, *parts, shot_returns, same_shot], np.float32)
        self._averaged = np.array([looks, skin], np.float32)
        terms = motion_terms(tracklets)
        way = np.maximum(np.tensordot(motion, terms, 1) - FAR, 0)
        # An edit can put another face in the place of a still one, from one frame to the next.
        at_once = terms[1] * (self._starts - self._ends[:, None] < AT_ONCE)
        self._ways = same_shot * np.array(
            [way, terms[1], at_once * abrupt, at_once * still[:, None]]
        )

    def of(self, identities: Sequence[Identity], together: Mask) -> Floats:
        """Identities × identities × cues. NaN is a cue that cannot be had."""
        counts = np.array([len(each.tracklets) for each in identities])
        order = np.array([self._places[t] for each in identities for t in each.tracklets])
        owners, grid = np.repeat(np.arange(len(counts)), counts), (order[:, None], order)

        ratio, z, margin = self._pooled(identities)
        looks, *parts = _most(self._alike[:, *grid], counts)
        shares = (owners == np.arange(len(counts))[:, None]) * self._weights[order]
        mean_looks, skin = _mean(self._averaged[:, *grid], shares)

        # Whoever was on screen with one side is a sure impostor, in this very light and camera.
        compared = np.array([z, looks, mean_looks])
        rivals = np.full_like(compared, np.nan)
        for one in np.flatnonzero(together.any(axis=1)):
            rivals[:, one] = np.fmax.reduce(compared[:, together[one]], axis=1)
        closest, other = (pick(rivals, rivals.swapaxes(1, 2)) for pick in (np.fmax, np.fmin))
        impostors = mean_looks[together & ~np.isnan(mean_looks)]

        motion, *track = _most(self._ways[:, *grid] * self._are_neighbours(order, owners), counts)
        there, back = np.maximum(motion, motion.T), np.minimum(motion, motion.T)
        sides = np.array(
            [
                [each.template.embedding.quality if each.template else 0 for each in identities],
                np.log1p([each.weight for each in identities]),
                np.log1p(together.sum(axis=1).clip(max=10)),
            ]
        )
        least, most = (pick(sides[:, None], sides[..., None]) for pick in (np.minimum, np.maximum))
        cues = (
            *(4 * np.arcsinh(ratio / 4), np.fmax(ratio, 0), z, margin, (z - 3) * least[0]),
            *(looks, mean_looks, *parts, skin, np.isnan(z), np.isnan(parts[2])),
            *(*closest, *other, *np.fmax(closest - compared, 0)),
            impostors.mean() if len(impostors) else np.nan,
            *(there, back, np.maximum(there + FAR + 2, 0)),
            *(np.maximum(each, each.T) for each in track),
            *(*least, *most, self._identifier.scorer.strength),
        )
        stacked = np.empty((len(cues), *together.shape), np.float32)
        for place, cue in enumerate(cues):
            stacked[place] = cue
        return np.moveaxis(stacked, 0, -1)

    def _pooled(self, identities: Sequence[Identity]) -> Floats:
        evidence = np.full((3, len(identities), len(identities)), np.nan, np.float32)
        if known := {n: each.template for n, each in enumerate(identities) if each.template}:
            places = np.array([*known])
            evidence[:, places[:, None], places] = self._identifier.evidence([*known.values()])
        return evidence

    def _are_neighbours(self, order: NDArray[np.intp], owners: NDArray[np.intp]) -> Mask:
        """Earlier × later. Where a face was says nothing more once it has been seen again."""
        starts, ends = self._starts[order], self._ends[order, None]
        follows = ends < starts
        own = follows & (owners[:, None] == owners)
        until = np.where(own, starts, np.inf).min(axis=1, keepdims=True)
        since = np.where(own, ends, -np.inf).max(axis=0)
        return np.asarray(follows & (starts < until) & (ends > since))


def _columns(positions: Sequence[Position]) -> Floats:
    return np.array(
        [
            (
                p.time,
                p.box.size,
                p.at_edge,
                p.track,
                *p.box.centre,
                p.velocity.real,
                p.velocity.imag,
            )
            for p in positions
        ]
    ).T


def _most(pairs: Floats, counts: NDArray[np.intp]) -> Floats:
    """The greatest in each block of so many rows and columns."""
    firsts = counts.cumsum() - counts
    return np.asarray(np.fmax.reduceat(np.fmax.reduceat(pairs, firsts, -1), firsts, -2))


def _mean(pairs: Floats, shares: Floats) -> Floats:
    known = ~np.isnan(pairs)
    total = shares @ known @ shares.T
    return np.asarray(
        shares @ np.where(known, pairs, 0) @ shares.T / np.where(total, total, np.nan)
    )
