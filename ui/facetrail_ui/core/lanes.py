"""The part of a file that the lanes show, and a lane whose ends the user can move."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from facetrail.timelines.subjects import Span
from facetrail_ui.core.signals import Signal

CLOSEST = 1.0  # s across the lanes at the closest zoom, where single frames are easy to hit
SHORTEST = 0.04  # s to which a lane can be trimmed: about a frame, so that it stays in reach
LEAD_IN = 0.1  # of the view lies before the playhead after the view has turned to it

_TICK_STEPS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)  # s


@dataclass(frozen=True)
class TrimLane:
    label: str
    span: Span
    limits: Span
    """How far its ends may be moved."""
    trim: Callable[[Span], object] = field(compare=False)
    remove: Callable[[], object] | None = field(default=None, compare=False)

    def moved(self, side: int, moment: float) -> Span:
        """Its span with the start (0) or the end (1) as near to this time as it may be."""
        start, end = self.span
        if side:
            return start, min(max(moment, start + SHORTEST), self.limits[1])
        return max(min(moment, end - SHORTEST), self.limits[0]), end


class Zoom:
    """The seconds from `start` to `end` are on show. It never reaches outside the file."""

    def __init__(self) -> None:
        self.start, self.end, self.length = 0.0, 1.0, 1.0
        self.changed = Signal[()]()

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def whole(self) -> bool:
        return self.start == 0 and self.end == self.length

    def set_length(self, length: float) -> None:
        if length != self.length:
            seconds = length if self.whole else self.seconds
            self.length = length
            self._show(self.start, seconds)

    def scale(self, factor: float, about: float) -> None:
        """Above 1 is closer. That time keeps its place; if it is out of view, the middle does."""
        share = (about - self.start) / self.seconds if self.start <= about <= self.end else 0.5
        seconds = max(self.seconds / factor, CLOSEST)
        self._show(self.start + share * (self.seconds - seconds), seconds)

    def show_all(self) -> None:
        self._show(0.0, self.length)

    def scroll_to(self, start: float) -> None:
        self._show(start, self.seconds)

    def reveal(self, moment: float) -> None:
        if not self.start <= moment <= self.end:
            self.scroll_to(moment - LEAD_IN * self.seconds)

    def ticks(self, most: int) -> list[float]:
        """Round times in view, at most this many and one."""
        least = self.seconds / max(most, 1)
        step = next((each for each in _TICK_STEPS if each >= least), math.ceil(least / 3600) * 3600)
        return [n * step for n in range(math.ceil(self.start / step), int(self.end / step) + 1)]

    def _show(self, start: float, seconds: float) -> None:
        if seconds >= self.length:
            self.start, self.end = 0.0, self.length
        else:
            self.start = min(max(start, 0.0), self.length - seconds)
            self.end = min(self.start + seconds, self.length)
        self.changed.emit()
