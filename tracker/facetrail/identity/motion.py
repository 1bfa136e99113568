"""The motion prior: how far place and time alone say that a tracklet continues an identity."""

import math
from collections.abc import Iterable

from facetrail.identity.fitted import MOTION_WEIGHTS
from facetrail.identity.tracklets import Position


def crowd(lasts: Iterable[Position], first: Position) -> float:
    """How many faces have lately gone, each by how lately. Where many go, many new ones come."""
    return sum(1 / (1 + first.time - last.time) for last in lasts if last.time < first.time)


def motion_features(last: Position, first: Position, crowd: float) -> tuple[float, ...]:
    """Distances are in face sizes."""
    gap = max(first.time - last.time, 0.0)
    size = math.sqrt(last.box.size * first.box.size)
    moved = complex(*first.box.centre) - complex(*last.box.centre)
    # A hidden face keeps to its course for a while, and strays further the longer it is hidden.
    expected, spread = last.velocity * math.log1p(gap), size * (1 + gap)
    return (
        1.0,
        float(last.track == first.track),
        math.log1p(gap),
        math.log1p(abs(moved - expected) / spread),
        abs(math.log(first.box.size / last.box.size)) / (1 + gap),
        float(last.at_edge),
        float(first.at_edge),
        math.log1p(crowd),
    )


def motion_odds(last: Position, first: Position, crowd: float) -> float:
    """The odds that the face at `first` is the one from `last` and no newcomer. 0 across a cut."""
    if last.shot != first.shot or last.time > first.time:
        return 0.0
    features = motion_features(last, first, crowd)
    return math.exp(sum(w * x for w, x in zip(MOTION_WEIGHTS, features, strict=True)))
