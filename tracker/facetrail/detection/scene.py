"""Decides when and where to sweep, from how a thumbnail of the picture changes."""

from dataclasses import dataclass

import cv2
import numpy as np

from facetrail.detection.base import Detector
from facetrail.geometry import Box
from facetrail.settings import Settings
from facetrail.video.frame import Frame
from facetrail_models.arrays import Image

SAMPLES_PER_FACE = 4  # thumbnail pixels across the smallest face
CHANGE = 12  # grey levels; above a camera's noise, below a face against any background
WHOLE_SWEEP_INTERVAL = 2.0  # s; finds a still face that earlier sweeps missed
CUT_DIFFERENCE = 12.0  # grey levels of mean change; less is never a cut
CUT_RISE = 2.5  # times the recent mean change; a pan or a shake builds up more slowly
ROUNDING = 0.005  # s; keeps rounded timestamps from moving a sweep by a whole frame

_SPECK = np.ones((2, 2), np.uint8)
_MARGIN = np.ones((SAMPLES_PER_FACE + 1,) * 2, np.uint8)


@dataclass(frozen=True)
class SweepPlan:
    min_face: float
    regions: tuple[Box, ...] = ()
    cut: bool = False


def default_min_face(frame: Frame) -> float:
    """24 px, and in a larger picture the share of its height that 40 px is of 1080."""
    return max(24.0, min(frame.width, frame.height) * 40 / 1080)


class Scene:
    def __init__(self, settings: Settings, detector: Detector) -> None:
        self._settings = settings
        self._detector = detector
        self._bounds: Box | None = None
        self._frames_since_sweep = 0
        self._swept_at = self._wholly_swept_at = 0.0

    def plan(self, frame: Frame) -> SweepPlan:
        """Call once for every frame."""
        if frame.bounds != self._bounds:
            return self._start(frame)
        cut = self._is_cut(frame)
        self._frames_since_sweep += 1
        if self._settings.detect_every:
            due = whole = self._frames_since_sweep >= self._settings.detect_every
        else:
            due = frame.time - self._swept_at > self._detector.sweep_interval + ROUNDING
            whole = frame.time - self._wholly_swept_at >= WHOLE_SWEEP_INTERVAL
        if cut or (due and whole):
            return self._sweep_all(frame, cut=cut)
        if not due:
            return SweepPlan(self._min_face)
        self._swept_at = frame.time
        return SweepPlan(self._min_face, self._take_changes(frame))

    def _start(self, frame: Frame) -> SweepPlan:
        self._bounds = frame.bounds
        self._min_face = self._settings.min_face or default_min_face(frame)
        self._detector.prepare(frame, self._min_face)
        self._previous = _glimpse(frame)
        self._recent_difference = 0.0
        return self._sweep_all(frame, cut=False)

    def _sweep_all(self, frame: Frame, *, cut: bool) -> SweepPlan:
        self._swept = self._thumbnail(frame)
        self._swept_at = self._wholly_swept_at = frame.time
        if cut:  # a still picture would otherwise get only this one chance
            self._wholly_swept_at -= WHOLE_SWEEP_INTERVAL
        self._frames_since_sweep = 0
        return SweepPlan(self._min_face, (frame.bounds,), cut=cut)

    def _thumbnail(self, frame: Frame) -> Image:
        step = self._min_face / SAMPLES_PER_FACE
        size = max(2, round(frame.width / step)), max(2, round(frame.height / step))
        return cv2.resize(frame.luma, size)

    def _is_cut(self, frame: Frame) -> bool:
        previous, self._previous = self._previous, _glimpse(frame)
        difference = cv2.norm(self._previous, previous, cv2.NORM_L1) / previous.size
        cut = difference > max(CUT_DIFFERENCE, CUT_RISE * self._recent_difference)
        self._recent_difference += 0.5 * (difference - self._recent_difference)
        return bool(cut)

    def _take_changes(self, frame: Frame) -> tuple[Box, ...]:
        """The regions that differ from when they were last swept, so slow change adds up too."""
        thumbnail = self._thumbnail(frame)
        _, changed = cv2.threshold(
            cv2.absdiff(thumbnail, self._swept), CHANGE, 1, cv2.THRESH_BINARY
        )
        changed = cv2.erode(changed, _SPECK, borderValue=0)
        if not cv2.hasNonZero(changed):
            return ()
        outlines, _ = cv2.findContours(
            cv2.dilate(changed, _MARGIN, iterations=2), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        x, y = frame.width / thumbnail.shape[1], frame.height / thumbnail.shape[0]
        regions = []
        for left, top, width, height in map(cv2.boundingRect, outlines):
            part = np.s_[top : top + height, left : left + width]
            self._swept[part] = thumbnail[part]
            regions.append(Box(left * x, top * y, width * x, height * y))
        return tuple(regions)


def _glimpse(frame: Frame) -> Image:
    """A few hundred scattered pixels: enough to see a cut, at next to no cost."""
    return cv2.resize(frame.luma, (24, 16), interpolation=cv2.INTER_NEAREST)
