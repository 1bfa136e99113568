"""Where a face that has vanished is expected back, against where newcomers turn up."""

import math
from collections import deque
from dataclasses import dataclass

from facetrail.core.geometry import Box

NEARBY_TIME = 5.0  # s; about as long as someone turns away or passes behind another
PERSISTENCE = 1.5  # s for which a hidden face keeps to its course
PLACE_ERROR, WANDER = 0.5, 0.7  # face sizes, and sizes/s; how far it strays from that course
COURSE_ERROR = 0.35  # of the way that it has gone
SIZE_ERROR, GROWTH = 0.2, 0.35  # of the size's logarithm, and the same a second
TAIL = 3  # degrees of freedom; few, since people also stop, turn round and jump
LEAVING = 0.3  # s; a face that was this close to the picture's edge has left by it
ARRIVALS_TIME = 10.0  # s over which newcomers are counted
FEWEST_ARRIVALS = 1.5  # in that time; even a quiet place has visitors
NEWCOMER = 0.008  # the density of a newcomer's face, per arrival a second, against `density`
ENTRANCE = 6.0  # newcomers are this much denser at an entrance
REACH = 2.5  # a box that is grown this much and meets an entrance is at it
SAME_PLACE = 0.15  # IoU of two such boxes
PLACES = 12  # the latest arrivals, which show where entrances are
NEGLIGIBLE = 0.05  # odds that no likeness would make up for


@dataclass(frozen=True)
class Whereabouts:
    """Where and when a face was last detected."""

    box: Box
    course: complex
    """Pixels a second, with x as the real part and y as the imaginary."""
    time: float

    def is_leaving(self, bounds: Box) -> bool:
        step = self.course * LEAVING
        ahead = Box(self.box.left + step.real, self.box.top + step.imag, *self.box[2:])
        return not (bounds.holds(self.box.grown(1.1)) and bounds.holds(ahead.grown(0.5)))

    def density(self, box: Box, time: float) -> float:
        """Student's t over place and size, scaled to 1 for the same box at the same time."""
        gap = max(time - self.time, 0.0)
        if gap > NEARBY_TIME:
            return 0.0
        size = math.sqrt(box.size * self.box.size)
        way = self.course * PERSISTENCE * -math.expm1(-gap / PERSISTENCE) / size
        miss = (complex(*box.centre) - complex(*self.box.centre)) / size - way
        spread = PLACE_ERROR + WANDER * gap + COURSE_ERROR * abs(way)
        growth = math.log(box.size / self.box.size) / (SIZE_ERROR + GROWTH * gap)
        surprise = abs(miss / spread) ** 2 + growth**2
        return (PLACE_ERROR / spread) ** 2 * math.pow(1 + surprise / TAIL, -(TAIL + 3) / 2)


class Arrivals:
    """In a quiet place, a face that turns up is more likely one that has just vanished."""

    def __init__(self) -> None:
        self._count = self._time = 0.0
        self._places: deque[Box] = deque(maxlen=PLACES)

    def add(self, box: Box, time: float) -> None:
        self._places.append(box.grown(REACH))
        self._count, self._time = self._recent(time) + 1, time

    def odds(self, last: Whereabouts | None, box: Box, time: float, bounds: Box) -> float:
        """That a face at this box is the one last seen there and no newcomer, by place alone."""
        rate = max(self._recent(time), FEWEST_ARRIVALS) / ARRIVALS_TIME
        odds = last.density(box, time) / (NEWCOMER * rate) if last else 0.0
        if odds > NEGLIGIBLE and self._is_entrance(box.grown(REACH), bounds):
            odds /= ENTRANCE
        return odds if odds > NEGLIGIBLE else 0.0

    def _is_entrance(self, around: Box, bounds: Box) -> bool:
        """The picture's edge, or a place such as a door, where several faces have turned up."""
        return not bounds.holds(around) or sum(around.iou(p) > SAME_PLACE for p in self._places) > 1

    def _recent(self, time: float) -> float:
        return self._count * math.exp(-max(time - self._time, 0.0) / ARRIVALS_TIME)
