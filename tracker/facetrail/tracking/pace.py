"""Tells when a video's frames are too far apart for a face to be followed from one to the next."""

import math
from collections.abc import Callable, Sequence

from facetrail.tracking.track import LEAP

MEMORY = 0.92  # of the counts of faces, from one frame that has faces to the next
PRIOR = 1.0  # faces that count as held before any is seen
MOSTLY_LOST = 0.45  # of the faces; in ordinary video flow loses 3%, and 15% in a dance
ALL_LOST = 0.85  # enough by itself, where too little of the picture moves for it to look choppy
OPENING = 0.25  # s; a time-lapse has shown much by then, so each of those frames is judged
INTERVAL = 0.25  # s between looks at whether the picture is choppy, while no face has told


class Pace:
    """A slow camera is known by its timestamps, and a time-lapse by how flow loses its faces."""

    def __init__(self) -> None:
        self.leaps = False
        """The last frame came long after the one before."""
        self.may_leap = False
        """It leaps, or the picture is choppy and no face has yet shown whether it does."""
        self._start: float | None = None
        self._time, self._looked_at = math.inf, -math.inf
        self._lost = self._faces = 0.0

    def update(self, time: float, lost: Sequence[bool], is_choppy: Callable[[], bool]) -> None:
        """Call once for every frame, with whether flow has lost each face of the one before."""
        seconds, self._time = time - self._time, time
        self._start = time if self._start is None else self._start
        if lost and 0 < seconds <= LEAP:
            self._lost = MEMORY * self._lost + sum(lost)
            self._faces = MEMORY * self._faces + len(lost)
        share = self._lost / (self._faces + PRIOR)
        lapse = share > ALL_LOST or (share > MOSTLY_LOST and is_choppy())
        self.leaps = seconds > LEAP or (seconds > 0 and lapse)
        if self.leaps or self._faces:
            self.may_leap = self.leaps
        elif self.may_leap or time - self._start < OPENING or time - self._looked_at > INTERVAL:
            self.may_leap, self._looked_at = is_choppy(), time
