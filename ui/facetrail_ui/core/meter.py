"""The frame rate and delay of what has really been painted."""

import statistics
import time
from collections import deque

SPAN = 2.0  # s; long enough for steady figures


class Meter:
    def __init__(self) -> None:
        self._paints: deque[tuple[float, float]] = deque()

    def note(self, decoded_at: float) -> None:
        """A frame that was decoded at this time, on the monotonic clock, has just been painted."""
        now = time.monotonic()
        self._paints.append((now, now - decoded_at))
        self._expire(now)

    def reading(self) -> tuple[float, float] | None:
        """Frames a second, and the median seconds from decoding to paint. None when idle."""
        self._expire(time.monotonic())
        paints = self._paints
        if len(paints) < 2 or paints[-1][0] == paints[0][0]:
            return None
        rate = (len(paints) - 1) / (paints[-1][0] - paints[0][0])
        return rate, statistics.median(delay for _, delay in paints)

    def _expire(self, now: float) -> None:
        while self._paints and now - self._paints[0][0] > SPAN:
            self._paints.popleft()
