"""Finds out how the faces of a video are turned and squeezed, and searches its frames that way.

Upright is always searched. So is every quarter turn at which a clear face was lately seen, and a
slant between them for as long as it finds faces that those miss. Other rolls come to light in two
ways, both rationed, so that an upright camera pays very little:

- A *hint*. YuNet gives a turned face a middling score, so such a candidate is tried at other turns.
- A *probe*. What has changed is searched at one more turn: while no face is in view, or at any time
  if most faces lean, as under a ceiling camera.

A `thorough` search, which must miss nobody, follows hints and probes whoever else is in view.
"""

import itertools
import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

from facetrail.core.faces import Detection
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.core.picture import Corrected
from facetrail.detection.detector import (
    QUARTER_TURNS,
    ROLL_STEP,
    SLANTS,
    TURNS,
    Detector,
    apart,
    in_steps,
    slant_cost,
)
from facetrail.detection.merging import (
    CLEAR_SCORE,
    PLAIN_SCORE,
    SURE_SCORE,
    distinct,
    same_face,
    surest_first,
)
from facetrail.detection.squeeze import Squeeze

MEMORY = 60  # clear detections; a turn is searched for as long as one of the latest was at it
SLANT_MEMORY = 2.0  # s for which a slant is searched after it was of use
ASKEW_MEMORY = 60.0  # s; the same, where faces are at many angles
HINT_SCORE = 0.45  # a candidate that scores less is seldom a face at any turn
LIKELY_SCORE = 0.82  # enough for a slant to be searched for a while; a profile is never clear
HINT_INTERVAL = 2.0  # s between hints once a clear face has been seen; before, there is no pause
HINT_TURNS = 4  # at which a hint is then tried; the others follow if it is still there
TRIED = 12  # places of the latest hints, which are not tried again: clutter stays where it is
SAME_PLACE = 0.5  # IoU; a face that has come nearer is worth another try
PROBES = 6.0  # whole pictures; the allowance for probes at the start, and at most
LEAST_PROBE = 0.15  # of a picture; the cost of a call on however small a region
FIRST_SLANTS = 0.4  # of a picture; what each slant may cost in the first frame
PROBE_SHARE = 1 / 16  # of the area that is searched upright; what it adds to the allowance
SETTLED_PROBE_SHARE = 1 / 50  # the same, once a clear face has been seen
ASKEW_PROBE_SHARE = 1.0  # the same, where faces are at many angles
ASKEW = 1 / 3  # of the latest faces; if so many are far from the commonest quarter turn, they are
LEAN_PAUSES = 0.2, 6.0  # s between probes at the slant of most faces: at first, and if all fail
THOROUGH_PROBES, THOROUGH_THRIFT = 2, 0.4  # turns at each search, and the share of it each costs

_HINTED_TURNS = 180, 90, 270, 45, 315, 135, 225


class Orientation:
    """One for each video. Every frame goes to `prepare` first."""

    def __init__(self, detector: Detector, *, thorough: bool = False) -> None:
        self._detector, self._thorough = detector, thorough
        self._likely = PLAIN_SCORE if thorough else LIKELY_SCORE  # it tries far more candidates
        self._seen: deque[int] = deque(maxlen=MEMORY)
        """The rolls of the latest clear faces, in steps."""
        self._slants: dict[int, float] = {}
        """When each last found a face that the other turns had missed."""
        self._tried: deque[tuple[Box, Sequence[int]]] = deque(maxlen=TRIED)
        self._next_probe = itertools.chain(() if thorough else TURNS[1:], _probes())
        self._allowance, self._lean_pause = PROBES, LEAN_PAUSES[0]
        self._hinted_at = self._leant_at = self._time = -math.inf
        self._known: Sequence[Box] = ()
        self._bounds: Box | None = None
        self._fresh = True

    @property
    def turns(self) -> list[int]:
        """The rolls that are being searched, quarter turns first."""
        seen, slants = set(self._seen), []
        if self._slants or not seen <= {0}:
            memory = ASKEW_MEMORY if self._is_askew() else SLANT_MEMORY
            slants = [s for s, time in self._slants.items() if self._time - time < memory]
            # A camera that hangs at a slant is searched so for good. Upright copes with one step.
            usual = max(seen, key=self._seen.count, default=0)
            settled = usual in self._slants and self._seen.count(usual) > MEMORY / 2
            if usual % 90 and (settled or apart(usual, 0) > ROLL_STEP):
                slants = [usual, *(slant for slant in slants if slant != usual)]
        quarters = [turn for turn in QUARTER_TURNS[1:] if turn in seen]
        return [0, *quarters, *(slant for slant in slants if slant not in quarters)]

    def prepare(self, frame: Frame) -> None:
        """Give the frame the `stretch` that those before it have shown."""
        if frame.bounds != self._bounds:
            self._bounds, self._squeeze = frame.bounds, Squeeze(self._detector.close_look, frame)
            self._next_stretch = itertools.cycle(self._squeeze.stretches[1:3])
        frame.stretch, self._time = self._squeeze.stretch, frame.time

    def detect(
        self,
        frame: Frame,
        regions: Sequence[Box],
        min_face: float,
        known: Sequence[Box] = (),
        *,
        changed: bool = True,
        cut: bool = False,
    ) -> list[Detection]:
        """Like `Detector.detect`, for faces any way up.

        `known` are the faces that are being followed. Regions that have not `changed` since they
        were last searched are not probed. After a `cut`, a thorough search probes every turn.
        """
        searched, self._known = self.turns, known
        self._fresh |= cut and self._thorough
        faces = self._search(frame, regions, min_face, searched)
        if self._squeeze.learn(frame, faces, frame.time):
            faces = self._search(frame, regions := [frame.bounds], min_face, searched)
        stretch = frame.stretch
        if changed or not self._thorough:
            self._follow_hint(frame, faces)
        self._probe_lean(frame, min_face, faces)
        for turn, thrift in self._due_probes(frame, regions, faces, changed=changed):
            if turn == TURNS[1]:
                self._probe_stretch(frame, regions, min_face)
            self._probe(frame, regions, min_face / thrift**0.5, turn, faces)
        self._fresh = False
        if frame.stretch != stretch:
            faces, searched = [], []
        new = [turn for turn in self.turns if turn not in searched]
        return self._search(frame, [frame.bounds], min_face, new, faces) if new else faces

    def note(self, face: Detection) -> None:
        """Learn from a face that was found in a crop, such as one that lay down while followed."""
        if _is_clear(face):
            self._seen.append(in_steps(face.roll))

    def _search(
        self,
        frame: Frame,
        regions: Sequence[Box],
        min_face: float,
        turns: Sequence[int],
        faces: Sequence[Detection] = (),
    ) -> list[Detection]:
        for turn in turns:
            found = self._detector.detect(frame, regions, min_face, turn)
            new = (f.score >= self._likely and self._is_new(f, faces) for f in found)
            if self._is_on_trial(turn) and any(new):
                self._slants[turn] = frame.time
            faces = [*faces, *found]
        return distinct(surest_first(faces))

    def _examine(
        self, frame: Frame, box: Box, roll: float | None, faces: Sequence[Detection]
    ) -> None:
        """Learn from what may be a face that the search, which found `faces`, had the wrong way."""
        if (face := self._detector.examine(frame, box, roll)) and face.score >= self._likely:
            self.note(face)
            if self._is_on_trial(turn := in_steps(face.roll)) and self._is_new(face, faces):
                self._slants[turn], self._lean_pause = frame.time, LEAN_PAUSES[0]

    def _is_on_trial(self, turn: int) -> bool:
        """Whether it is searched for as long as it finds new faces, even if none is clear."""
        return bool(turn if self._thorough else turn % 90)

    def _follow_hint(self, frame: Frame, faces: Sequence[Detection]) -> None:
        if self._seen and frame.time - self._hinted_at < HINT_INTERVAL and not self._thorough:
            return
        for face in faces:
            explained = any(same_face(face.box, box) for box in self._known)
            if explained or face.score < HINT_SCORE or (self._seen and _is_clear(face)):
                continue
            tried = {
                t for box, turns in self._tried if face.box.iou(box) > SAME_PLACE for t in turns
            }
            if turns := [turn for turn in _HINTED_TURNS if turn not in tried]:
                turns = turns[:HINT_TURNS] if self._seen or _is_clear(face) else turns
                self._hinted_at = frame.time
                self._tried.append((face.box, turns))
                turned = self._detector.other_turn(frame, face.box, face.roll, turns)
                if turned and turned.score > face.score:
                    self._examine(frame, face.box, None, faces)
                return

    def _is_new(self, face: Detection, faces: Sequence[Detection]) -> bool:
        """It is not followed, and none of the others, found near its roll, would start a track."""
        near = (
            f.box for f in faces if f.score >= SURE_SCORE and apart(f.roll, face.roll) <= ROLL_STEP
        )
        return not any(same_face(face.box, box) for box in (*self._known, *near))

    def _leans(self) -> bool:
        """Most faces are at a slant."""
        return 2 * sum(roll % 90 > 0 for roll in self._seen) > len(self._seen)

    def _is_askew(self) -> bool:
        """Faces are at many angles."""
        if all(apart(roll, 0) <= ROLL_STEP for roll in set(self._seen)):
            return False
        near = (sum(apart(r, turn) <= ROLL_STEP for r in self._seen) for turn in QUARTER_TURNS)
        return max(near) < (1 - ASKEW) * len(self._seen)

    def _probe_lean(self, frame: Frame, min_face: float, faces: Sequence[Detection]) -> None:
        """Where one face has been found at a slant by luck, the others lean as it does."""
        slant = self._seen[-1] if self._seen else 0
        if slant % 90 and frame.time - self._leant_at >= self._lean_pause and self._leans():
            self._leant_at, self._lean_pause = frame.time, min(2 * self._lean_pause, LEAN_PAUSES[1])
            self._probe(frame, [frame.bounds], min_face, slant, faces)

    def _due_probes(
        self,
        frame: Frame,
        regions: Sequence[Box],
        faces: Sequence[Detection],
        *,
        changed: bool,
    ) -> Iterator[tuple[int, float]]:
        """The turns that the allowance pays for, each with the share of a search it may cost."""
        askew = self._is_askew()
        if self._thorough:
            some = itertools.islice(self._next_probe, THOROUGH_PROBES)
            turns = TURNS[1:] if self._fresh or askew else some
            yield from ((turn, THOROUGH_THRIFT) for turn in (turns if changed else ()))
            return
        rate = ASKEW_PROBE_SHARE if askew else SETTLED_PROBE_SHARE if self._seen else PROBE_SHARE
        share = min(1.0, sum(region.area for region in regions) / frame.bounds.area)
        self._allowance = min(PROBES, self._allowance + share * rate)
        cost = max(share, LEAST_PROBE)
        if askew or not (self._known or any(map(_is_clear, faces))):
            for _ in range(len(TURNS) - 1 if self._fresh or askew else changed):
                if self._allowance >= cost:
                    turn = next(self._next_probe)
                    thrift = FIRST_SLANTS if self._fresh and turn % 90 else 1.0
                    self._allowance -= cost * thrift
                    yield turn, thrift

    def _probe(
        self,
        frame: Frame,
        regions: Sequence[Box],
        min_face: float,
        turn: int,
        faces: Sequence[Detection],
    ) -> None:
        if all(apart(turn, other) >= ROLL_STEP for other in self.turns):
            size = min_face * slant_cost(frame, turn) ** 0.5  # a slant's canvas is larger
            found = self._detector.detect(frame, regions, size, turn)
            new = (
                f for f in found if all(f.score > g.score for g in faces if same_face(f.box, g.box))
            )
            for face in itertools.islice(new, None if self._thorough else 1):
                if face.score >= SURE_SCORE:
                    self._examine(frame, face.box, turn if turn % 90 else None, faces)

    def _probe_stretch(self, frame: Frame, regions: Sequence[Box], min_face: float) -> None:
        """A picture of an odd shape may be so squeezed that no face is found in it as it is."""
        if self._squeeze.is_odd and not self._seen:
            view = Corrected(frame, 0, next(self._next_stretch))
            found = self._detector.detect(view, [*map(view.region_in_view, regions)], min_face)
            self._squeeze.try_on(
                frame, [replace(f, box=view.box_in_picture(f.box)) for f in found[:1]]
            )


def _probes() -> Iterator[int]:
    """After each turn has had one, the quarter turns come oftener: most cameras hang at those."""
    for slant in itertools.cycle(SLANTS):
        yield from (*QUARTER_TURNS[1:], slant)


def _is_clear(face: Detection) -> bool:
    return face.score >= CLEAR_SCORE
