"""Learns where a camera sees a face that never moves, such as a poster's, and hides it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TypeVar

from facetrail.core.geometry import Box
from facetrail.core.results import FrameResult
from facetrail.history.visits import ABSENCE

STILL = 0.7  # IoU of two boxes of a face that has not moved; a detector's jitter stays above it
GONE = 0.2  # IoU with its first box, below which a face has surely moved
LEARN_AFTER = 30.0  # s in view, over any number of visits, without ever having come from elsewhere
MAX_SPOTS = 20  # for one camera, and as many again that are being learnt

Result = TypeVar("Result", bound=FrameResult)


@dataclass
class _Stay:
    first: Box
    seen_at: float
    hidden: bool
    moved: bool = False


class StillFaces:
    """A face is hidden if it turns up on a learnt spot, for as long as it stays there.

    People walk in, so they never are. One who sat still from the start is reported as soon as they
    move, and their spot is unlearnt when they leave it. Boxes are in shares of the picture.
    """

    def __init__(self, spots: Iterable[Box] = ()) -> None:
        self.spots = tuple(spots)
        self._learning: dict[Box, float] = {}
        self._stays: dict[int, _Stay] = {}

    def without(self, result: Result, now: float) -> Result:
        frame, shown = result.frame, []
        self._stays = {id: s for id, s in self._stays.items() if now - s.seen_at <= ABSENCE}
        for face in result.faces:
            left, top, width, height = map(float, face.box)
            box = Box(
                left / frame.width, top / frame.height, width / frame.width, height / frame.height
            )
            new = _Stay(box, now, hidden=_near(box, self.spots) is not None)
            stay = self._stays.setdefault(face.id, new)
            overlap, seconds, stay.seen_at = box.iou(stay.first), min(now - stay.seen_at, 1.0), now
            stay.moved |= overlap < STILL
            stay.hidden &= overlap >= (STILL + GONE) / 2
            if not stay.moved:
                self._learn(stay.first, seconds)
            elif overlap < GONE:
                self._learning.pop(_near(stay.first, self._learning) or box, None)
                self.spots = tuple(spot for spot in self.spots if spot.iou(stay.first) < STILL)
            if not stay.hidden:
                shown.append(face)
        return result if len(shown) == len(result.faces) else replace(result, faces=tuple(shown))

    def _learn(self, box: Box, seconds: float) -> None:
        if _near(box, self.spots):
            return
        spot = _near(box, self._learning) or box
        self._learning[spot] = self._learning.get(spot, 0.0) + seconds
        if self._learning[spot] >= LEARN_AFTER:
            self.spots = (*self.spots, spot)[-MAX_SPOTS:]
            del self._learning[spot]
        elif len(self._learning) > MAX_SPOTS:
            others = self._learning.keys() - {spot}
            del self._learning[min(others, key=self._learning.__getitem__)]


def _near(box: Box, spots: Iterable[Box]) -> Box | None:
    return next((spot for spot in spots if spot.iou(box) >= STILL), None)
