"""Notices where one frame of a video does not simply go on from the one before."""

from collections import deque
from enum import Enum, auto

import cv2
import numpy as np

from facetrail.core.frame import Frame
from facetrail_models.arrays import Image

CUT_DIFFERENCE = 12.0  # grey levels of mean change; less is never a cut
CUT_RISE = 2.5  # times the recent mean change; a pan or a shake builds up more slowly
MOST_GAIN = 4.0  # by which the changes in a picture with little contrast count more
SAME_VIEW = 0.5  # correlation that two shots seldom reach, and that a jump within one keeps
FLASH_TIME = 0.21  # s after the last ordinary frame; what lasts longer is a change of light
FLASH_SHADE = 0.1  # of the light that a flash adds; what moved may have become this much darker
FLASH_VIEW = 0.6  # correlation along rows with the picture before; it is stricter than SAME_VIEW
WHITEOUT, WHITE = 0.95, 225  # a frame with this share above this grey level shows no view at all
NOISE = 8  # grey levels of change that are not counted as motion
RECENT = 6  # frames by which the pace is judged
STILL = 2.0  # grey levels of mean change, below which the pace is not worth judging
CALM = 60.0  # grey levels of motion in a whole glimpse; the pace of less cannot be told
CHOPPY = 0.72  # change over two frames against that of both steps: 1 if smooth, 1/2 if unrelated


class Cut(Enum):
    FLASH = auto()
    """The same view, washed out for a moment. The next frame is held against the one before."""
    JUMP = auto()
    """The same view, after lost frames, a jolt or a change of light."""
    LEAP = auto()
    """The same view, so much later that a place says nothing of who is there: a time-lapse, or a
    slow camera. It takes faces to tell, so only the tracker reports it."""
    SHOT = auto()
    """Another view."""


class Cuts:
    def __init__(self) -> None:
        self._glimpses: deque[Image] = deque(maxlen=RECENT)
        self._time = self._recent_difference = 0.0

    def before(self, frame: Frame) -> Cut | None:
        """Call once for every frame."""
        glimpse, cut = frame.glimpse, None
        if self._glimpses:
            previous, gain = self._glimpses[-1], min(frame.levels.gain, MOST_GAIN)
            difference = cv2.norm(glimpse, previous, cv2.NORM_L1) / previous.size
            if difference > max(CUT_DIFFERENCE / gain, CUT_RISE * self._recent_difference):
                if frame.time - self._time <= FLASH_TIME and _is_flash(previous, glimpse):
                    return Cut.FLASH
                likeness = cv2.matchTemplate(glimpse, previous, cv2.TM_CCOEFF_NORMED).item()
                cut = Cut.JUMP if likeness > SAME_VIEW else Cut.SHOT
            self._recent_difference += 0.5 * (difference - self._recent_difference)
        self._glimpses.append(glimpse)
        self._time = frame.time
        return cut

    def is_choppy(self) -> bool:
        """Whether things have lately moved so far that a frame is hardly more like the next than
        like the one after. So it is in a time-lapse, whatever its timestamps say, and in a dance.
        """
        if len(self._glimpses) < 3 or self._recent_difference < STILL:
            return False
        recent = np.reshape(self._glimpses, (len(self._glimpses), -1))
        steps, strides = (_motion(recent[gap:], recent[:-gap]) for gap in (1, 2))
        return bool(strides + CALM < CHOPPY * (2 * steps + CALM))


def _motion(one: Image, other: Image) -> float:
    """The mean over rows of the change in each."""
    change = cv2.subtract(cv2.absdiff(one, other), np.full_like(one, NOISE))
    return cv2.sumElems(change)[0] / len(one)


def _is_flash(before: Image, now: Image) -> bool:
    """It only adds light, and along each row the darker parts stay the darker ones.

    Rows are held apart because a rolling shutter catches a flash in some of them only.
    """
    if cv2.subtract(before, now).sum() > FLASH_SHADE * cv2.subtract(now, before).sum():
        return False
    if (now > WHITE).mean() >= WHITEOUT:
        return True
    expected = np.take_along_axis(np.sort(now), before.argsort().argsort(), axis=1)
    a, b = (rows - rows.mean(axis=1, keepdims=True) for rows in (expected, now))
    return bool((a * b).sum() > FLASH_VIEW * (b * b).sum())
