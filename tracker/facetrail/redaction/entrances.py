"""Follows a face on its way in and out, while too little of it shows to be detected.

A detector needs over half of a face, and a viewer only an eye. So from each end of a run of
detections, the face's four sides are followed by their pixels until the last has gone: past the
picture's edge, a black bar or a door.
"""

import functools
import math
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.core.picture import resize
from facetrail.detection.merging import same_face
from facetrail.redaction.tracks import GUESSED, OBSERVATION, Observation, margin
from facetrail_models.arrays import Image

PICTURE_SIDE = 640  # px; recent frames are kept at this size
LONGEST, MOST_FRAMES = 10.0, 300  # s and frames for which a face is followed: 70 MB of pictures
SIDE, STRIP, REACH = 32, 8, 5  # px: a face as it is compared, a side of it, and its step in a frame
INNER = 0.9  # of a face's box; its corners show the background
ALIKE = 0.75  # correlation with its detected look, below which a side has gone
CONTRAST = 0.4  # of a side's own; a wall can correlate with a cheek, but only faintly
MOVED = 3  # px of `SIDE`; once one side has gone this far, those that stay are background
STANDING = 2.0  # s after which sides that have not moved are background, except at the edge
RUN_OUT = 2.0  # s at most for the last side to go out of sight, once it no longer matches
PACE_TIME = 0.6  # s of detections that give a face's speed, in case its sides are lost at once
HASTE = 2.0  # a face's speed over that of its box's centre, while the edge cuts the box
SLOW = 1.0  # of its cut box a second
SLIVER = 0.1  # of a face's box; no eye lies so near its side

_STRIPS = (
    (0, 0, STRIP, SIDE),
    (SIDE - STRIP, 0, STRIP, SIDE),
    (0, 0, SIDE, STRIP),
    (0, SIDE - STRIP, SIDE, STRIP),
)


class _Thumbnail(NamedTuple):
    frame: int
    """Counted from 0."""
    time: float
    luma: Image
    bounds: Box
    faces: Mapping[int, Observation]
    """Those that were detected well."""
    tracks: Mapping[int, Observation] | None
    """None if the frame was not searched."""


class Entrances:
    """Give it every frame in order. It adds what it has followed to the tracks."""

    def __init__(self, tracks: dict[int, bytearray]) -> None:
        """Each has an `OBSERVATION` for each frame so far."""
        self._tracks = tracks
        self._recent = deque[_Thumbnail](maxlen=MOST_FRAMES)
        self._entered = deque[tuple[int, _Thumbnail]]()
        self._leaving: dict[int, _Passage] = {}

    @property
    def is_following(self) -> bool:
        return bool(self._leaving)

    def add(
        self, index: int, frame: Frame, faces: Mapping[int, Observation] | None, *, cut: bool
    ) -> None:
        if cut:
            self.finish()
        zoom = min(PICTURE_SIDE / max(frame.width, frame.height), 1)
        size = max(round(frame.width * zoom), 1), max(round(frame.height * zoom), 1)
        sure = {track: seen for track, seen in (faces or {}).items() if seen.is_sure}
        now = _Thumbnail(
            index, frame.time, resize(frame.luma, size).copy(), frame.bounds, sure, faces
        )
        last = self._recent[-1] if self._recent else now
        searched = faces is not None and last.tracks is not None
        for track in (track for track in last.faces if searched and track not in sure):
            self._leaving[track] = _Passage(track, last, self._recent, self._is_face)
        for track, passage in list(self._leaving.items()):
            if not passage.step(now):
                self._keep(self._leaving.pop(track))
        self._entered += [(track, now) for track in sure if searched and track not in last.faces]
        self._recent.append(now)
        self._look_back(now.time - PACE_TIME)

    def finish(self) -> None:
        """At the end of a shot."""
        self._look_back(math.inf)
        for passage in self._leaving.values():
            self._keep(passage)
        self._leaving.clear()
        self._recent.clear()

    def _look_back(self, until: float) -> None:
        while self._entered and self._entered[0][1].time <= until:
            track, start = self._entered.popleft()
            passage = _Passage(track, start, reversed(self._recent), self._is_face)
            all(passage.step(each) for each in reversed(self._recent) if each.frame < start.frame)
            self._keep(passage)

    def _keep(self, passage: "_Passage") -> None:
        if passage.is_real:
            self._tracks[passage.track] += np.array(passage.found, OBSERVATION).tobytes()

    def _is_face(self, track: int) -> bool:
        return margin(np.frombuffer(bytes(self._tracks[track]), OBSERVATION)) >= 0


@dataclass
class _Side:
    corner: complex
    pixels: Image
    contrast: float
    shift: complex = 0j
    likeness: float = 1.0


class _Passage:
    """From one detection, forwards or backwards in time. Shifts are in pixels of `SIDE`."""

    def __init__(
        self,
        track: int,
        start: _Thumbnail,
        others: Iterable[_Thumbnail],
        is_face: Callable[[int], bool],
    ) -> None:
        """`others` lead up to the start, from the side on which the face was detected."""
        self.track, self._start, self._seen = track, start.time, start.faces[track]
        self._is_face = is_face
        self._box = self._seen.box.grown(INNER).intersection(start.bounds)
        face = self._cut(start, 0j, SIDE, SIDE)
        parts = [(complex(x, y), face[y : y + h, x : x + w]) for x, y, w, h in _STRIPS]
        self._sides = [_Side(at, pixels, pixels.std()) for at, pixels in parts if pixels.std() > 1]
        self._way = [(0.0, 0j)]
        """The seconds from the start and the shift, for as long as a side has matched."""
        self._pace, self._bounds = 0j, start.bounds
        self.found: list[Observation] = []
        self._moved = False
        lately = [
            p for p in others if track in p.faces and 0 < abs(p.time - start.time) <= PACE_TIME
        ]
        boxes = [each.faces[track].box for each in lately]
        self._whole = functools.reduce(Box.union, boxes, self._seen.box)
        if lately:
            way = np.subtract(boxes[0].centre, self._seen.box.centre) * SIDE / self._box[2:]
            self._way.insert(0, (-abs(lately[0].time - start.time), complex(*way)))
            self._pace = self._way[0][1] / self._way[0][0]

    def step(self, picture: _Thumbnail) -> bool:
        """Whether the face may still show."""
        seconds = abs(picture.time - self._start)
        if self.track in picture.faces or seconds > (LONGEST if self.is_real else STANDING):
            return False
        self._sides = [side for side in self._sides if self._find(side, picture)]
        if any(abs(side.shift) >= MOVED for side in self._sides):
            self._moved = True
            self._sides = [side for side in self._sides if abs(side.shift) >= MOVED / 2]
        if self._sides:
            shifts = [max(self._sides, key=lambda side: side.likeness).shift]
            # A thin side can slip, so the cover leaves the picture no faster than the face did.
            if self._seen.at_edge and self._inside(self._pace * STANDING) < self._inside(0j):
                shifts.append(self._pace * seconds * HASTE)
            self._way.append((seconds, max(shifts, key=self._inside)))
        elif not self._runs_out(seconds):
            return False
        seen = self._at(picture.frame, self._shift(seconds))
        others = (
            track
            for track, other in (picture.tracks or {}).items()
            if same_face(seen.box, other.box)
        )
        if any(track != self.track and self._is_face(track) for track in others):
            return False  # that one's cover takes over
        self.found.append(seen)
        return True

    @property
    def is_real(self) -> bool:
        return self._moved or self._seen.at_edge

    def _shift(self, seconds: float) -> complex:
        """Past the last match, the face goes on as it lately did."""
        then, there = self._way[-1]
        earlier, before = next(
            (w for w in self._way[::-1] if then - w[0] >= PACE_TIME), self._way[0]
        )
        return there + (there - before) * ((seconds - then) / (then - earlier or math.inf))

    def _runs_out(self, seconds: float) -> bool:
        """Whether a face that no side matches any more is still on its way out of sight."""
        (then, there), shift = self._way[-1], self._shift(seconds)
        if seconds - then > RUN_OUT:
            return False
        before, now = self._inside(there), self._inside(shift)
        if self._seen.at_edge and now < before - 1:
            return now > SLIVER * self._box.area
        return self._moved and 0 < abs(shift - there) <= STRIP

    def _inside(self, shift: complex) -> float:
        return self._moved_by(shift).shared(self._bounds)

    def _moved_by(self, shift: complex) -> Box:
        x, y = shift.real * self._box.width / SIDE, shift.imag * self._box.height / SIDE
        box = self._seen.box
        return box._replace(left=box.left + x, top=box.top + y)

    def _at(self, frame: int, shift: complex) -> Observation:
        start, box = self._seen.box, self._moved_by(shift)
        # Along the edge, a side can slip, and the box of half a face is often too short.
        if self._seen.at_edge and abs(self._pace) < SLOW * SIDE:
            both, (_, _, width, height) = box.union(self._whole), self._bounds
            if min(start.left, width - start.right) < min(start.top, height - start.bottom):
                box = box._replace(top=both.top, height=both.height)
            else:
                box = box._replace(left=both.left, width=both.width)
        return self._seen._replace(frame=frame, box=box, score=GUESSED, carried=True)

    def _find(self, side: _Side, picture: _Thumbnail) -> bool:
        rows, columns = side.pixels.shape
        corner = side.corner + side.shift - complex(REACH, REACH)
        around = self._cut(picture, corner, columns + 2 * REACH, rows + 2 * REACH)
        scores = cv2.matchTemplate(around, side.pixels, cv2.TM_CCOEFF_NORMED)
        _, side.likeness, _, (x, y) = cv2.minMaxLoc(scores)
        side.shift += complex(x - REACH, y - REACH)
        contrast = around[y : y + rows, x : x + columns].std()
        middle = (side.corner + side.shift + complex(columns, rows) / 2) / SIDE
        left, top, width, height = self._box
        inside = picture.bounds.contains(left + middle.real * width, top + middle.imag * height)
        return bool(inside and side.likeness >= ALIKE and contrast >= CONTRAST * side.contrast)

    def _cut(self, picture: _Thumbnail, corner: complex, width: int, height: int) -> Image:
        """Observationd at twice the size and averaged, since a large face would alias."""
        zoom, fine = picture.luma.shape[1] / picture.bounds.width, 2
        left, top, across, down = (value * zoom for value in self._box)
        x, y = across / SIDE / fine, down / SIDE / fine
        left, top = left + x * (fine * corner.real + 0.5), top + y * (fine * corner.imag + 0.5)
        where = np.array([[x, 0, left - 0.5], [0, y, top - 0.5]])
        size, flags = (width * fine, height * fine), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return resize(
            cv2.warpAffine(picture.luma, where, size, None, flags, cv2.BORDER_REPLICATE),
            (width, height),
        )
