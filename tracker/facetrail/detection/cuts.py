"""Notices where one shot of a video gives way to another."""

from enum import Enum, auto

import cv2

from facetrail.core.frame import Frame
from facetrail_models.arrays import Image

GLIMPSE = (24, 16)  # scattered pixels: enough to see a cut, at next to no cost
CUT_DIFFERENCE = 12.0  # grey levels of mean change; less is never a cut
CUT_RISE = 2.5  # times the recent mean change; a pan or a shake builds up more slowly
SAME_VIEW = 0.5  # correlation that two shots seldom reach, and that a jump within one keeps


class Cut(Enum):
    JUMP = auto()
    """The same view, after lost frames, a jolt or a change of light."""
    SHOT = auto()
    """Another view."""


class Cuts:
    def __init__(self) -> None:
        self._previous: Image | None = None
        self._recent_difference = 0.0

    def before(self, frame: Frame) -> Cut | None:
        """Call once for every frame."""
        previous = self._previous
        self._previous = cv2.resize(frame.luma, GLIMPSE, interpolation=cv2.INTER_NEAREST)
        if previous is None:
            return None
        difference = cv2.norm(self._previous, previous, cv2.NORM_L1) / previous.size
        cut = difference > max(CUT_DIFFERENCE, CUT_RISE * self._recent_difference)
        self._recent_difference += 0.5 * (difference - self._recent_difference)
        if not cut:
            return None
        likeness = cv2.matchTemplate(self._previous, previous, cv2.TM_CCOEFF_NORMED).item()
        return Cut.JUMP if likeness > SAME_VIEW else Cut.SHOT
