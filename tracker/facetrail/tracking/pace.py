"""Tells when a video's frames are too far apart for a face to be followed from one to the next."""

import math
from collections.abc import Callable, Sequence

from facetrail.tracking.track import LEAP

MEMORY = 0.92  # of the counts of faces, from one frame that has faces to the next
PRIOR = 1.0  # faces that count as held before any is seen
MOSTLY_LOST = 0.45  # of the faces; in ordinary video flow loses 3%, and 15% in a dance
ALL_LOST = 0.78  # enough by itself, where too little of the picture moves for it to look choppy
SOME_LOST = 0.25  # with fewer, a picture is choppy for some other reason
DOUBTS, DOUBT_INTERVAL = 6, 60.0  # frames in a row that one sign may count for; s to earn one more


class Pace:
    """A slow camera is known by its timestamps, and a time-lapse by how flow loses its faces."""

    def __init__(self) -> None:
        self.leaps = False
        """The last frame came long after the one before."""
        self.may_leap = False
        """It leaps, or one of the two signs of that is there."""
        self._time = math.inf
        self._lost = self._faces = 0.0
        self._doubts = float(DOUBTS)

    def update(self, time: float, lost: Sequence[bool], is_choppy: Callable[[], bool]) -> None:
        """Call once for every frame, with whether flow has lost each face of the one before."""
        seconds, self._time = time - self._time, time
        if lost and 0 < seconds <= LEAP:
            self._lost = MEMORY * self._lost + sum(lost)
            self._faces = MEMORY * self._faces + len(lost)
        choppy = self._lost >= SOME_LOST * self._faces and is_choppy()
        share = self._lost / (self._faces + PRIOR)
        self.leaps = seconds > LEAP or (
            seconds > 0 and share > (MOSTLY_LOST if choppy else ALL_LOST)
        )
        self._doubts = min(self._doubts + max(seconds, 0) / DOUBT_INTERVAL, DOUBTS)
        doubt = self._doubts >= 1 and (choppy or (bool(lost) and share > MOSTLY_LOST))
        # Each face that flow loses is one more reason to look.
        self._doubts += (any(lost) and share > SOME_LOST) - (doubt and not self.leaps)
        self.may_leap = self.leaps or doubt
