"""When a tracklet is worth another embedding. One costs as much as a second of following it."""

import math
from collections import deque

from facetrail.identity.fitted import RESEMBLANCE
from facetrail.recognition.quality import GOOD_QUALITY, MIN_QUALITY
from facetrail.tracking.flow import Patch

BUDGET = 40.0  # embeddings a second for one source; a tenth of a second's may be spent at once
PAUSE = 0.16  # s between two embeddings of one tracklet, at least
LONGEST_PAUSE = 5.0  # s; ...and at most, as a check
DISSOLVE = 2.0  # s that one face may take to fade into another
STEP = 0.5  # of novelty; a face that keeps changing is checked again after this much more
_KEPT = round(DISSOLVE / PAUSE)  # patches; as many as a dissolve can add


class Schedule:
    """When a tracklet was last embedded, and how its pixels looked at those times.

    Flow holds through a dissolve, so only the pixels show that one is under way. A tracklet may
    also begin in the middle of one, so at first it goes by the patches of the one `before` it.
    """

    def __init__(self, time: float = 0.0, before: "Schedule | None" = None) -> None:
        self._asked_at = -math.inf
        self._first = before._known(time) if before else []
        self._patches: deque[tuple[float, Patch]] = deque(maxlen=_KEPT)
        self._checked = 0.0
        """The least novelty since the last embedding."""

    def urgency(
        self, time: float, patch: Patch | None, quality: float, weight: float, *, undecided: bool
    ) -> float:
        """An embedding is due from 1 on, and the most urgent come first.

        `quality` is what this frame's view promises, and `weight` what the template holds.
        """
        waited = time - self._asked_at
        if quality < MIN_QUALITY or waited < PAUSE:
            return 0.0
        if not weight:
            return 1 + 2 * quality
        # A view tells more the better it is than those before, and the longer ago they were.
        gain = quality**2 / weight * waited / PAUSE if undecided else 0.0
        change = 0.0
        if patch and quality >= GOOD_QUALITY:  # a poor view could not contradict
            novelty = self._novelty(patch, time)
            self._checked = min(self._checked, novelty)
            change = novelty / max(1.0, self._checked + STEP)
        return max(gain, change, waited / LONGEST_PAUSE)

    def embedded(self, time: float, patch: Patch | None) -> None:
        self._asked_at = time
        if patch:
            self._first = self._first or [patch]
            self._checked = self._novelty(patch, time)
            if self._checked >= 1 or not self._patches:
                self._patches.append((time, patch))

    def _known(self, time: float) -> list[Patch]:
        """A recent patch does not count, as it may itself be halfway to another face."""
        return [patch for when, patch in self._patches if time - when >= DISSOLVE] or self._first

    def _novelty(self, patch: Patch, time: float) -> float:
        """How unlike the face's known patches this is. From 1 on, it may be another's."""
        least = math.inf
        for known in reversed(self._known(time)):
            if least >= 1:
                least = min(least, (1 - known.likeness(patch)) / (1 - RESEMBLANCE))
        return least
