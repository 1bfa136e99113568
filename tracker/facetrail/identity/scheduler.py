"""When a track is worth another embedding. One costs as much as a second of following it."""

import math
from collections import deque
from dataclasses import dataclass

from facetrail.core.geometry import Box
from facetrail.identity.fitted import RESEMBLANCE
from facetrail.identity.linking import SWING
from facetrail.identity.tracklets import Appearance
from facetrail.recognition.quality import GOOD_QUALITY, MIN_QUALITY
from facetrail.tracking.flow import Patch

BUDGET = 40.0  # embeddings a second for one source; a tenth of a second's may be spent at once
PAUSE = 0.16  # s between two embeddings of one face, at least
CHECK = 4.0  # s between checks of a perfect view; a poorer one could refute less, and waits longer
RECHECK = 0.23  # s between checks of a face that keeps changing; a swap is then undone in 0.3 s
DISSOLVE = 2.0  # s that one face may take to fade into another
SAME_SPOT = 0.3  # IoU of the boxes before and after that long, if the head only sways
STEP = 0.5  # of distance; a face that keeps changing is checked again after this much more
BEYOND_DOUBT = 12.0  # a log-likelihood ratio that a view with much of another face in it misses


def doubt(log_odds: float) -> float:
    """1 for a decision that hangs in the balance, and less the further it is from that."""
    return math.exp(-abs(log_odds) / SWING)


def resemblance(one: Patch, other: Patch) -> float:
    """Their correlation, with room for the fifth of a face by which two boxes may differ."""
    return one.likeness(other, 6)


@dataclass(frozen=True)
class _Checkpoint:
    time: float
    patch: Patch
    appearance: Appearance
    """The tracklet's at that time."""
    reach: float
    """The `_distance` up to which it vouches for other patches while it is recent."""
    novelty: float
    """Its own distance from the checkpoints that were trusted then."""


def _distance(one: Patch, other: Patch) -> float:
    """From 1 on, the two may show different faces."""
    return (1 - resemblance(one, other)) / (1 - RESEMBLANCE)


class Schedule:
    """When one track was embedded, how well, and how its pixels looked at those times.

    An edit can put another face in the place of one that stays at one spot, and flow holds
    through a dissolve. So such a face, and any that has a name, is embedded whenever its pixels
    look new.
    """

    def __init__(self, time: float) -> None:
        self._asked_at = self._compared_at = time
        self._weight = 0.0
        self._asked_box: Box | None = None
        self.still, self._path = True, deque[tuple[float, Box]]()
        self._checkpoints: deque[_Checkpoint] = deque(maxlen=round(2 * DISSOLVE / PAUSE))

    def follow(
        self, time: float, box: Box, patch: Patch | None, appearance: Appearance, *, named: bool
    ) -> None:
        self._path.append((time, box))
        while time - self._path[0][0] > DISSOLVE:
            self._path.popleft()
        _, before = self._path[0]
        self.still = box.iou(before) >= SAME_SPOT
        if not (self.still or named):
            self._checkpoints.clear()
        elif not self._checkpoints:
            self.checked(time, patch, appearance, None)

    def urgency(self, time: float, quality: float, stake: float) -> float:
        """An embedding is due from 1 on, and the most urgent come first.

        `quality` is what this frame's view promises. `stake` is the `doubt` about the face's name
        or its id.
        """
        waited = time - self._asked_at
        if quality < MIN_QUALITY:
            return 0.0
        if not self._weight:  # a poor first view is put off for a while, in the hope of a better
            return (quality / GOOD_QUALITY) ** 2 * (1 + waited / PAUSE)
        # A view tells more the better it is than those before, and the longer ago they were.
        gain = 2 * stake * quality**2 / math.sqrt(self._weight) * waited / PAUSE
        return max(gain, quality * waited / CHECK) if waited >= PAUSE else 0.0

    def looks_new(self, time: float, patch: Patch) -> bool:
        too_soon = time - self._asked_at < RECHECK or time - self._compared_at < RECHECK / 3
        if too_soon or not self._checkpoints:
            return False
        self._compared_at = time
        novelty = self._novelty(time, patch)
        # A recent checkpoint may be halfway to another face, so it excuses no further change.
        return novelty >= 1 and not any(
            novelty < each.novelty + STEP and _distance(each.patch, patch) < each.reach
            for each in reversed(self._checkpoints)
            if time - each.time < DISSOLVE
        )

    def before_dissolve(self, time: float) -> Appearance:
        """What was known long enough ago that no dissolve now under way has touched it."""
        old = [each for each in self._checkpoints if time - each.time >= DISSOLVE]
        return next((each.appearance for each in (*old[-1:], *self._checkpoints)), Appearance())

    def has_moved_on(self, box: Box) -> bool:
        """Whether the face has left the spot, and so the light, of its last embedding."""
        return bool(self._asked_box and box.iou(self._asked_box) < SAME_SPOT)

    def is_nearer(self, box: Box) -> bool:
        """Whether the face has more than doubled its pixels since its last embedding."""
        return bool(self._asked_box and box.area > 2 * self._asked_box.area)

    def asked(self, time: float, quality: float, box: Box) -> None:
        self._asked_at, self._asked_box, self._weight = time, box, self._weight + quality

    def checked(
        self, time: float, patch: Patch | None, appearance: Appearance, support: float | None
    ) -> None:
        if patch and appearance.template:
            reach = 1.0 if support is None else min(max(support / BEYOND_DOUBT, STEP / 2), 1.0)
            novelty = self._novelty(time, patch) if self._checkpoints else 0.0
            self._checkpoints.append(_Checkpoint(time, patch, appearance, reach, novelty))

    def restart(self) -> None:
        """A new tracklet begins on the track. It most likely shows the same face."""
        self._checkpoints.clear()
        self._weight = min(self._weight, 1.0)

    def _novelty(self, time: float, patch: Patch) -> float:
        """The distance from the nearest trusted checkpoint, or from any that is within 1."""
        first, least = self._checkpoints[0], math.inf
        for each in reversed(self._checkpoints):
            if least >= 1 and time - each.time >= DISSOLVE:
                least = min(least, _distance(each.patch, patch))
        return _distance(first.patch, patch) / first.reach if least == math.inf else least
