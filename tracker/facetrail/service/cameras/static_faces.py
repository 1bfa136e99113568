"""Learns where a camera sees a poster, and hides it.

A poster is one face that is always there and never changes. That is judged by the pixels at its
place, so it does not matter how often the detector finds it, or which ids it gets.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import cv2
import numpy as np
from pydantic import TypeAdapter

from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.core.results import FrameResult
from facetrail.core.times import DAY
from facetrail.timelines.visits import ABSENCE
from facetrail_models.arrays import Floats

STILL = 0.7  # IoU of two boxes of a face that has not moved; a detector's jitter stays above it
NEAR = 0.45  # IoU with a poster's box, which a face that is half covered still has
LEARN_AFTER = 30.0  # s for which a face's pixels must not change
MAX_SPOTS = 20  # for one camera, and as many again that are being learnt
LOOK_EVERY = 0.2  # s; about a blink
SIDE = 12  # px of a pattern: coarse enough to average noise away, and to show nobody's face
SHADING = 2.0  # px of a pattern; smoother differences come from the light
UNCHANGED = 0.98  # correlation that noise and changing light stay above, and living faces do not
SAME = 0.94  # and this knows a poster again; two people's faces, aligned, stay below 0.9
ADAPT = 60.0  # s in which a poster's pattern follows the daylight
GRACE = 1.0  # s for which a face at a poster's place is held back while something passes before it
MISSED = ABSENCE - 1  # s; whoever is away for long enough to end a visit was no poster
SETTLED = 600.0  # s without a change, which no person manages. Such a poster may be out of sight
LONGEST_MISSED = 3 * DAY  # for this many seconds, as over a weekend without light
SAVE_EVERY = 600.0  # s
BODY = 3.0  # face widths

Result = TypeVar("Result", bound=FrameResult)


@dataclass(frozen=True)
class Spot:
    """What is kept of a poster across restarts."""

    box: Box
    """In shares of the picture."""
    pattern: tuple[float, ...]
    settled: bool = False


SAVED_SPOTS = TypeAdapter(dict[str, tuple[Spot, ...]])
"""By camera, as JSON."""


@dataclass(eq=False)
class _Poster:
    """A poster, or a face that may turn out to be one."""

    box: Box
    pattern: Floats
    age: float = 0.0
    """Seconds for which it has been seen as it is."""
    missed: float = 0.0
    seen_at: float = -math.inf


@dataclass
class _Dwell:
    first: Box
    began: float
    seen_at: float
    hidden: bool = True
    moved: bool = False
    taught: bool = False
    """A poster was learnt from it. Its visit has been announced, and goes on."""


class StaticFaces:
    """A face is hidden only while a poster's own pixels are at its place."""

    def __init__(self, spots: Iterable[Spot] = ()) -> None:
        self.spots = tuple(spots)
        """Any thread may read them. They are replaced when there is something new to save."""
        self._posters = [
            _Poster(spot.box, np.array(spot.pattern, np.float32), SETTLED * spot.settled)
            for spot in self.spots
        ]
        self._candidates: list[_Poster] = []
        self._stays: dict[int, _Dwell] = {}
        self._looked_at: float | None = None
        self._saved_at = -math.inf

    def without(self, result: Result, now: float) -> Result:
        frame = result.frame
        self._stays = {id: s for id, s in self._stays.items() if now - s.seen_at <= ABSENCE}
        faces = []
        for face in result.faces:
            box = _scaled(face.box, 1 / frame.width, 1 / frame.height)
            stay = self._stays.setdefault(face.id, _Dwell(box, now, now))
            stay.seen_at, stay.moved = now, stay.moved or box.iou(stay.first) < STILL
            faces.append((box, stay))
        before = self._looked_at
        if not frame.damaged and (before is None or now - before >= LOOK_EVERY):
            # Time in which the camera was offline proves nothing either way.
            seconds, self._looked_at = 0.0 if before is None else min(now - before, MISSED), now
            self._check_posters(frame, faces, seconds, now)
            self._learn(frame, faces, seconds, now)
            self._save(now)
        shown = tuple(
            face
            for face, (box, stay) in zip(result.faces, faces, strict=True)
            if not self._hides(box, stay, now)
        )
        return result if len(shown) == len(result.faces) else replace(result, faces=shown)

    def _hides(self, box: Box, stay: _Dwell, now: float) -> bool:
        seen = [poster.seen_at for poster in self._posters if poster.box.iou(box) >= NEAR]
        if stay.taught or not seen:
            stay.hidden = False
        elif stay.hidden:
            stay.hidden = now - max(stay.began, *seen) < GRACE
        else:
            stay.hidden = self._looked_at in seen
        return stay.hidden

    def _check_posters(
        self, frame: Frame, faces: Sequence[tuple[Box, _Dwell]], seconds: float, now: float
    ) -> None:
        others = [box for box, stay in faces if not stay.hidden and not stay.taught]
        for poster in list(self._posters):
            pattern = _pattern(frame, poster.box)
            if pattern @ poster.pattern >= SAME:
                poster.age, poster.missed, poster.seen_at = poster.age + seconds, 0.0, now
                poster.pattern = _unit(poster.pattern + pattern * (seconds / ADAPT))
            elif not any(_stands_before(box, poster.box) for box in others):
                poster.missed += seconds
                if poster.missed > (LONGEST_MISSED if poster.age >= SETTLED else MISSED):
                    self._posters.remove(poster)

    def _learn(
        self, frame: Frame, faces: Sequence[tuple[Box, _Dwell]], seconds: float, now: float
    ) -> None:
        """Any change starts the count afresh, and someone who has walked in starts none."""
        self._candidates = [
            replace(each, age=each.age + seconds)
            for each in self._candidates
            if _pattern(frame, each.box) @ each.pattern >= UNCHANGED
        ]
        known = [poster.box for poster in self._posters if poster.seen_at == now]
        for box, stay in faces:
            if stay.moved or any(box.iou(other) >= NEAR for other in known):
                continue
            place = next((each for each in self._candidates if each.box.iou(box) >= STILL), None)
            if place is None:
                new = _Poster(box, _pattern(frame, box))
                self._candidates = [*self._candidates, new][:MAX_SPOTS]
            elif place.age >= LEARN_AFTER:
                self._candidates.remove(place)
                self._posters = [*self._posters, replace(place, seen_at=now)][-MAX_SPOTS:]
                stay.taught = not stay.hidden

    def _save(self, now: float) -> None:
        state = [(poster.box, poster.age >= SETTLED) for poster in self._posters]
        saved = [(spot.box, spot.settled) for spot in self.spots]
        if state != saved or now - self._saved_at > SAVE_EVERY:
            self._saved_at = now
            self.spots = tuple(
                Spot(each.box, tuple(round(float(v), 3) for v in each.pattern), each.age >= SETTLED)
                for each in self._posters
            )


def _pattern(frame: Frame, box: Box) -> Floats:
    """The light and dark inside a box, as a unit vector that the lighting hardly changes."""
    pixels = frame.grey(frame.snap(_scaled(box, frame.width, frame.height))).astype(np.float32)
    small = cv2.resize(pixels, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    detail = np.ravel(small - cv2.GaussianBlur(small, (0, 0), SHADING))
    return _unit(detail - detail.mean())


def _unit(vector: Floats) -> Floats:
    """A flat patch gives next to nothing, and so matches nothing."""
    return np.asarray(vector / max(float(np.linalg.norm(vector)), 0.1))


def _scaled(box: Box, x: float, y: float) -> Box:
    left, top, width, height = map(float, box)
    return Box(left * x, top * y, width * x, height * y)


def _stands_before(face: Box, poster: Box) -> bool:
    """Whether this face's head or body covers a poster. One right at its place has replaced it."""
    head = face.grown(BODY)
    return face.iou(poster) < STILL and head._replace(height=1 - head.top).shared(poster) > 0
