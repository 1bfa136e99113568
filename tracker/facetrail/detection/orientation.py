"""Finds out which way up the faces of a video are, and searches its frames that way too.

Upright is always searched, and so is every quarter turn at which a clear face was lately seen.
Other turns come to light in two ways, both rationed, so that an upright camera pays very little:

- A *hint*. YuNet gives a turned face a middling score, so such a candidate is tried at every turn.
- A *probe*. While no face is in view, what has changed is searched at one more turn.
"""

import itertools
import math
from collections import deque
from collections.abc import Sequence

from facetrail.core.faces import Detection
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.detection.detector import TURNS, Detector
from facetrail.detection.merging import CLEAR_SCORE, SURE_SCORE, distinct, same_face, surest_first

MEMORY = 60  # clear detections; a turn is searched for as long as one of the latest was at it
HINT_SCORE = 0.45  # a candidate that scores less is seldom a face at any turn
HINT_INTERVAL = 2.0  # s between hints once a clear face has been seen; before, there is no pause
TRIED = 8  # places of the latest hints, which are not tried again: clutter stays where it is
PROBES = 6.0  # whole pictures; the allowance for probes at the start, and at most
LEAST_PROBE = 0.15  # of a picture; the cost of a call on however small a region
PROBE_SHARE = 1 / 16  # of the area that is searched upright; what it adds to the allowance
SETTLED_PROBE_SHARE = 1 / 50  # the same, once a clear face has been seen


class Orientation:
    """One for each video."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._seen: deque[int] = deque(maxlen=MEMORY)
        self._tried: deque[Box] = deque(maxlen=TRIED)
        self._next_probe = itertools.cycle(TURNS[1:])
        self._allowance = PROBES
        self._hinted_at = -math.inf
        self._fresh = True

    @property
    def turns(self) -> list[int]:
        """The quarter turns that are being searched."""
        return sorted({0, *self._seen})

    def detect(
        self,
        frame: Frame,
        regions: Sequence[Box],
        min_face: float,
        known: Sequence[Box] = (),
        *,
        changed: bool = True,
    ) -> list[Detection]:
        """Like `Detector.detect`, for faces any way up.

        `known` are the faces that are being followed. Regions that have not `changed` since they
        were last searched are not probed.
        """
        searched = self.turns
        faces = self._search(frame, regions, min_face, searched)
        self._follow_hint(frame, faces, known)
        share = min(1.0, sum(region.area for region in regions) / frame.bounds.area)
        earned = share * (SETTLED_PROBE_SHARE if self._seen else PROBE_SHARE)
        self._allowance = min(PROBES, self._allowance + earned)
        cost = max(share, LEAST_PROBE)
        for _ in range(len(TURNS) - 1 if self._fresh else changed):
            if not known and self._allowance >= cost and not any(map(_is_clear, faces)):
                self._allowance -= cost
                self._probe(frame, regions, min_face)
        self._fresh = False
        if new := [turn for turn in self.turns if turn not in searched]:
            faces += self._search(frame, [frame.bounds], min_face, new)
            faces = distinct(surest_first(faces))
        return faces

    def note(self, face: Detection | None) -> None:
        """Learn from a face that was found in a crop, such as one that lay down while followed."""
        if face and _is_clear(face):
            self._seen.append(face.turn)

    def _search(
        self, frame: Frame, regions: Sequence[Box], min_face: float, turns: Sequence[int]
    ) -> list[Detection]:
        found = (self._detector.detect(frame, regions, min_face, turn) for turn in turns)
        return distinct(surest_first(itertools.chain.from_iterable(found)))

    def _follow_hint(self, frame: Frame, faces: Sequence[Detection], known: Sequence[Box]) -> None:
        if self._seen and frame.time - self._hinted_at < HINT_INTERVAL:
            return
        for face in faces:
            explained = any(same_face(face.box, box) for box in (*known, *self._tried))
            if not explained and face.score >= HINT_SCORE and not (self._seen and _is_clear(face)):
                self._hinted_at = frame.time
                self._tried.append(face.box)
                turned = self._detector.other_turn(frame, face.box, face.turn)
                if turned and turned.score > face.score:
                    self.note(self._detector.examine(frame, face.box))
                return

    def _probe(self, frame: Frame, regions: Sequence[Box], min_face: float) -> None:
        if (turn := next(self._next_probe)) not in self._seen:
            faces = self._detector.detect(frame, regions, min_face, turn)
            if faces and faces[0].score >= SURE_SCORE:
                self.note(self._detector.examine(frame, faces[0].box))


def _is_clear(face: Detection) -> bool:
    return face.score >= CLEAR_SCORE
