"""Decides when and where to search for new faces, from how a thumbnail of the picture changes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from facetrail.core.changes import differences, without_specks
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.core.picture import interpolate
from facetrail.core.settings import Settings
from facetrail.detection.cuts import Cut
from facetrail.detection.detector import Detector
from facetrail_models.arrays import Image

SAMPLES_PER_FACE = 4  # thumbnail pixels across the smallest face
CHANGE = 12  # grey levels; above a camera's noise, below a face against any background
FAINT_CHANGE = 6  # the same in a picture with little contrast
INTERVAL = 0.24  # s; with a frame to reach it and one to confirm, a new face waits 0.3 s
BUSY_INTERVAL = 0.2  # s, where new faces come often
FACE_ROOM = 1.4  # of a face's box; a detector needs the outline of the head
SECOND_CHANCE = 2.0  # s; a face that was missed and then kept still is looked for again this soon
FULL_FRAME_INTERVAL = 10.0  # s; ...and after that this often
EMPTY_INTERVAL = 60.0  # s; the same, while a picture has had no face and not half of that change
ROUNDING = 0.005  # s; keeps rounded timestamps from moving a search by a whole frame

_MARGIN = np.ones((SAMPLES_PER_FACE + 1,) * 2, np.uint8)


@dataclass(frozen=True)
class DetectionPlan:
    min_face: float
    regions: tuple[Box, ...] = ()
    cut: Cut | None = None
    changed: bool = True
    """False if the regions look as they did when they were last searched."""


def default_min_face(frame: Frame) -> float:
    """24 px, and in a larger picture the share of its height that 40 px is of 1080."""
    return max(24.0, min(frame.width, frame.height) * 40 / 1080)


class Scene:
    def __init__(self, settings: Settings, detector: Detector, patience: float = 1.0) -> None:
        """`patience` is how many times as long a new face may wait, while the picture changes."""
        self._settings, self._patience = settings, patience
        self._detector = detector
        self._bounds: Box | None = None
        self._frames_waited, self._changing = 0, False
        self._searched_at = self._full_frame_at = self._repeat_at = 0.0
        self._lately: Box | None = None
        self._after_pause: tuple[Box, ...] | None = None
        """From when an idle stream wakes until it comes to rest: the regions that changed last."""
        self._empty: tuple[float, Image] | None = None
        """The time and the thumbnail of the last routine search, if no face has been seen since."""

    def plan(
        self,
        frame: Frame,
        faces: Sequence[Box],
        cut: Cut | None = None,
        *,
        busy: bool = False,
        eager: bool = False,
    ) -> DetectionPlan:
        """Call once for every frame, with the faces that were in the one before.

        If `eager`, what has changed is searched now, however lately it last was.
        """
        if frame.bounds != self._bounds:
            return self._start(frame)
        self._frames_waited += 1
        if faces or cut:
            self._empty = self._after_pause = None
        elif frame.time - self._searched_at > SECOND_CHANCE:
            self._after_pause = ()
        if self._settings.detect_every:
            due = whole = self._frames_waited >= self._settings.detect_every
        else:
            interval = BUSY_INTERVAL if busy else INTERVAL
            interval *= self._patience if self._changing else 1
            due = eager or frame.time - self._searched_at > interval + ROUNDING
            whole = due and self._is_routine_due(frame)
        if cut or whole:
            changes = () if cut else self._take_changes(frame)
            self._once_more(changes)
            return replace(self._full_frame(frame, cut), changed=bool(cut or changes))
        if not due:
            return DetectionPlan(self._min_face)
        self._searched_at = frame.time
        changes = tuple(_with_faces(region, faces, frame) for region in self._take_changes(frame))
        repeats, self._changing = self._once_more(changes), bool(changes)
        if self._lately and frame.time >= self._repeat_at:
            repeats, self._lately = (*repeats, self._lately), None
        for region in changes:
            self._owe(region, frame.time + SECOND_CHANCE)
        return DetectionPlan(self._min_face, changes + repeats, changed=bool(changes))

    def _once_more(self, changes: tuple[Box, ...]) -> tuple[Box, ...]:
        """A stream wakes at a visit's first frame, which is often its worst coded."""
        before = self._after_pause
        if before is None or not (before or changes):
            return ()
        self._after_pause = changes or None
        return () if changes else before

    def _is_routine_due(self, frame: Frame) -> bool:
        if frame.time - self._full_frame_at < FULL_FRAME_INTERVAL:
            return False
        self._full_frame_at, thumbnail = frame.time, self._thumbnail(frame)
        if self._empty:
            since, before = self._empty
            same = not cv2.hasNonZero(without_specks(differences(thumbnail, before, FAINT_CHANGE)))
            if same and frame.time - since < EMPTY_INTERVAL:
                return False
        self._empty = frame.time, thumbnail
        return True

    def _owe(self, region: Box, time: float) -> None:
        """Search the region once more by that time."""
        self._repeat_at = min(self._repeat_at, time) if self._lately else time
        self._lately = region.union(self._lately or region)

    def _start(self, frame: Frame) -> DetectionPlan:
        self._bounds = frame.bounds
        self._min_face = self._settings.min_face or default_min_face(frame)
        self._detector.prepare(frame, self._min_face)
        self._lately = self._empty = None
        self._owe(frame.bounds, frame.time + SECOND_CHANCE)
        return self._full_frame(frame, None)

    def _full_frame(self, frame: Frame, cut: Cut | None) -> DetectionPlan:
        self._reference = self._thumbnail(frame)
        self._searched_at = self._full_frame_at = frame.time
        if cut:  # its first frame is often the worst coded
            self._owe(frame.bounds, frame.time)
        self._frames_waited = 0
        return DetectionPlan(self._min_face, (frame.bounds,), cut)

    def _thumbnail(self, frame: Frame) -> Image:
        step = self._min_face / SAMPLES_PER_FACE
        size = max(2, round(frame.width / step)), max(2, round(frame.height / step))
        return interpolate(frame.luma, size)

    def _take_changes(self, frame: Frame) -> tuple[Box, ...]:
        """The regions that differ from when they were last searched, so slow change adds up too."""
        thumbnail = self._thumbnail(frame)
        change = max(round(CHANGE / frame.levels.gain), FAINT_CHANGE)
        changed = without_specks(differences(thumbnail, self._reference, change))
        x, y = frame.width / thumbnail.shape[1], frame.height / thumbnail.shape[0]
        regions = []
        for left, top, width, height in regions_of(changed):
            part = np.s_[top : top + height, left : left + width]
            self._reference[part] = thumbnail[part]
            regions.append(Box(left * x, top * y, width * x, height * y))
        return tuple(regions)


def regions_of(changed: Image) -> list[Sequence[int]]:
    """The boxes around a thumbnail's changes, with room for a face on each side."""
    if not cv2.hasNonZero(changed):
        return []
    grown = cv2.dilate(changed, _MARGIN, iterations=2)
    outlines, _ = cv2.findContours(grown, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [cv2.boundingRect(each) for each in outlines]


def _with_faces(region: Box, faces: Sequence[Box], frame: Frame) -> Box:
    """A region that cut a known face in two would cost a crop to find that face again."""
    for face in faces:
        if region.shared(face) > 0.5 * face.area:
            region = region.union(face.grown(FACE_ROOM).intersection(frame.bounds))
    return region
