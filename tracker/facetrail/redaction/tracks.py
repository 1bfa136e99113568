"""What the thorough search saw of each track, and the judgement in hindsight of which are faces."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facetrail.core.geometry import Box
from facetrail.detection.merging import CLEAR_SCORE
from facetrail.timelines.analysis import Rows
from facetrail_models.arrays import Floats

BEST = 3  # detections; a track is judged by these and by its median one
MISSING_SCORE = 0.55  # what stands in for the best that a track is too short to have
LUCK = 0.1  # the best score of a hand or a cushion seldom exceeds what a face needs by more
SIZES, NEEDED = (16, 48), (0.57, 0.75)  # px, and the score needed: a real small face scores less
NEEDED_AT_EDGE = 0.66  # ...and so does one that the picture's edge cuts
TURNED_ODDS = 20  # clear turned faces to each upright one, from which a shot counts as turned
FAIR = 0.8  # of the score needed; a fainter detection does not show that a face is still there
LINGER = 0.5  # s for which a track is believed before and after a fair detection
FAINT = 0.4  # the score of a dull picture's face that keeps it believed for `MAX_GAP`
MAX_GAP = 2.0  # s for which a face may be missing and still be covered all along its way
GUESSED = -1.0  # in place of a score

Mask = NDArray[np.bool_]


class Observation(NamedTuple):
    """One track in one frame."""

    track: int
    frame: int
    """Counted from 0."""
    box: Box
    roll: float
    score: float
    """Of its last detection. 0 where it was looked for in vain, and `GUESSED` where only a side of
    the face was followed."""
    breaks: int = 0
    at_edge: bool = False
    dull: bool = False
    """The picture's contrast had to be stretched."""
    carried: bool = False
    """It was not detected in this frame, so its score is no new evidence."""
    sampled: bool = False
    """It is embedded, if people are to be told apart."""

    @property
    def is_sure(self) -> bool:
        """It scores what a face of its size and place must."""
        return bool(self.score >= _needed(self.box.size, self.at_edge))


_KINDS = "<i4", "<i4", "4<f4", "<f4", "<f4", "<i4", "?", "?", "?", "?"
OBSERVATION = np.dtype(list(zip(Observation._fields, _KINDS, strict=True)))


def is_sure(observations: Rows) -> Mask:
    return np.asarray(
        observations["score"] >= _needed(_sizes(observations), observations["at_edge"])
    )


def margin(track: Rows) -> float:
    """By how much its best detections exceed what a face of their size must score."""
    found = track[~track["carried"]]
    if not len(found):
        return -math.inf
    found = found[np.argsort(-found["score"])]
    scores, surest = found["score"], found[:BEST]
    best = np.append(scores[:BEST], [MISSING_SCORE] * BEST)[:BEST].mean()
    # A face that is clear once may turn away for the rest, and a dim one never be clear.
    score = max(scores[0] - LUCK, (best + np.median(scores)) / 2)
    return float(score - _needed(_sizes(surest), surest["at_edge"]).min())


def margins(tracks: Sequence[Rows], shots: NDArray[np.intp]) -> Iterator[float]:
    """`shots` numbers the shot of each frame.

    In one that is sideways or upside down, the upright search takes bodies for faces. So there a
    large upright face must be clear once.
    """
    detections = [track[track["score"] > 0] for track in tracks]
    uprights = [np.cos(np.radians(found["roll"])) > 0.5**0.5 for found in detections]
    clear = np.zeros((shots.max(initial=0) + 1, 2))  # for each shot: turned, and upright
    for found, upright in zip(detections, uprights, strict=True):
        np.add.at(clear, (shots[found["frame"]], upright * 1), found["score"] >= CLEAR_SCORE)
    turned = clear[:, 0] > TURNED_ODDS * (clear[:, 1] + 1)
    for found, upright in zip(detections, uprights, strict=True):
        large = np.median(_sizes(found)) > SIZES[-1]
        suspect = large and turned[shots[found["frame"]]].all() and upright.mean() > 0.5
        yield min(margin(found), found["score"].max() - CLEAR_SCORE if suspect else np.inf)


def tracklets(track: Rows, times: Floats) -> list[Rows]:
    """Its stretches on a face, without the long times in which it stuck to what was left there."""
    if track["score"].max() < CLEAR_SCORE:  # it may be a sleeve, whose sides last for long
        when = times[track["frame"]]
        soon = _near(when, np.sort(when[track["score"] > 0]), LINGER)
        track = track[(track["score"] != GUESSED) | soon & track["at_edge"]]
    guessed = track["frame"][track["score"] == GUESSED]
    track = track[np.lexsort((-track["score"], track["frame"]))]
    track = track[np.diff(track["frame"], prepend=-1) > 0]  # the surest of each frame
    when, scores = times[track["frame"]], track["score"]
    fair = when[scores >= np.minimum(FAIR * _needed(_sizes(track), track["at_edge"]), scores.max())]
    near = _near(when, fair, LINGER)
    # In a dim or flat picture, a face that looks down scores little for long.
    near |= _near(when, fair, MAX_GAP) & (scores >= FAINT) & track["dull"]
    near &= scores != GUESSED
    # Through a short gap, the straight way between two detections is the better guess.
    gaps = np.diff(when[near], prepend=-np.inf, append=np.inf)[when[near].searchsorted(when)]
    near |= np.isin(track["frame"], guessed) & (gaps > MAX_GAP)
    return np.split(track[near], np.flatnonzero(np.diff(when[near]) > MAX_GAP) + 1)


def _near(times: Floats, others: Floats, reach: float) -> Mask:
    """Whether each time is within this of one of the others, which are in order."""
    return others.searchsorted(times + reach, "right") > others.searchsorted(times - reach)


def _sizes(track: Rows) -> Floats:
    return np.asarray(np.sqrt(track["box"][:, 2:].prod(axis=1)))


def _needed(sizes: Floats | float, at_edge: Mask | bool) -> Floats:
    return np.asarray(
        np.minimum(np.interp(sizes, SIZES, NEEDED), np.where(at_edge, NEEDED_AT_EDGE, 1))
    )
