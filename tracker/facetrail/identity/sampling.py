"""A tracklet that is on screen: when it is worth an embedding, and when it has changed faces."""

from collections import deque
from concurrent.futures import Future
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from facetrail.core.faces import FaceView
from facetrail.core.frame import Frame
from facetrail.detection.cuts import Cut
from facetrail.detection.detector import LEVEL, Detector
from facetrail.identity.fit import FIT
from facetrail.identity.tracklets import Appearance, Position, Tracklet
from facetrail.recognition.context import context_of
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.quality import GOOD_QUALITY, MIN_QUALITY, expected_quality
from facetrail.recognition.template import Template
from facetrail.tracking.flow import Patch
from facetrail.tracking.track import TOUCHING_IOU, Track

PAUSE = 0.22  # s from a face's first embedding to its second; each later one waits longer
CHECK = 4.0  # s between two embeddings of a perfect view, at most
RECHECK = 0.8  # s between checks of a face whose pixels look new; a swap is then undone in 1 s
DISSOLVE = 2.0  # s that one face may take to fade into another
SAME_SPOT = 0.3  # IoU of the boxes before and after that long, if the head only sways
EXACT_SIZE = 48  # px of face that a detector must have seen for its landmarks to align it
SUPPORT = 2.0  # the log-likelihood ratio that two good views of one face in one light reach
CONTRADICTION = -4.0  # and one that even poor views of one face stay above


def resemblance(one: Patch | None, other: Patch | None) -> float:
    """Their correlation, with room for the fifth of a face by which two boxes may differ."""
    return one.likeness(other, 6) if one and other else np.nan


class Answer(NamedTuple):
    seen: Appearance
    """Of the one view."""
    ratio: float
    """Its least log-likelihood ratio with the references."""
    contradicts: bool
    """It may show another face."""


def examine(
    identifier: Identifier, view: FaceView, references: list[Template], *, still: bool
) -> Answer:
    """The recogniser thread's work. Where the light has stayed, a good view must be a match."""
    embedding = identifier.embed(view)
    template = Template.of(embedding)
    strict = still and embedding.quality >= GOOD_QUALITY
    good = [strict and each.embedding.quality >= GOOD_QUALITY for each in references]
    ratios = identifier.log_ratios([template], references)[0]
    seen = Appearance(template, (template,), views=((embedding.quality, view),))
    contradicts = any(ratios < np.where(good, SUPPORT, CONTRADICTION))
    return Answer(seen, min(ratios, default=np.inf), contradicts)


class _Moment(NamedTuple):
    position: Position
    patch: Patch | None


class _Sample(NamedTuple):
    time: float
    patch: Patch | None
    appearance: Appearance


class OpenTracklet:
    """`origin` is the number of the track's first tracklet, and `before` the one just ended."""

    def __init__(
        self,
        number: int,
        track: Track,
        origin: int,
        before: "OpenTracklet | None",
        hindsight: bool = False,
    ) -> None:
        """In `hindsight` a swap may be found at a later view or at the end, and is dated back."""
        self.number, self.track, self._origin, self._hindsight = number, track, origin, hindsight
        self.appearance = Appearance()
        self.pending: Future[Answer] | None = None
        self._path: deque[_Moment] = before._path if before else deque(maxlen=500)
        self._earlier: deque[_Moment] = deque(maxlen=500 * hindsight)
        """What has left the path, for a swap that is noticed late."""
        self._abrupt = before is not None
        self._asked: _Sample | None = None
        self._samples: deque[_Sample] = deque(maxlen=round(2 * DISSOLVE / PAUSE))
        """Each with all that was known by then."""
        self._breaks, self._touching = track.breaks, False
        self._broken = self.shaken = False
        """Since the last view, flow has failed; and it has in a way that calls for a check."""
        self._compare_at, self._promised = -np.inf, MIN_QUALITY**2
        """The second sums the squared quality that its views promised."""
        self._first: Position | None = None

    @property
    def tracklet(self) -> Tracklet:
        assert self._first
        return Tracklet(self.number, self._first, self._last, self.end, self.appearance)

    def goes_on(self, frame: Frame, cut: Cut | None) -> bool:
        """Whether the track has kept its face since the frame before, as far as pixels tell."""
        track, (position, before) = self.track, self._path[-1]
        if cut is Cut.SHOT:
            return False
        self.shaken |= self._touching and track.overlap <= TOUCHING_IOU
        self._broken |= self.shaken or track.breaks != self._breaks
        if track.breaks == self._breaks:
            return True
        # A new detection may frame the face at another size, so the old framing is tried too.
        as_before = before and before.retaken(frame.luma, track.predicted.centre)
        alike = max(resemblance(before, track.patch), resemblance(before, as_before))
        self.shaken |= position.still and not alike >= FIT.resemblance
        return alike >= (FIT.resemblance if track.leapt else FIT.jump)

    def follow(self, frame: Frame, shot: int) -> None:
        track, path = self.track, self._path
        while len(path) > 1 and frame.time - path[0].position.time > DISSOLVE:
            self._earlier.append(path.popleft())
        still = not path or track.box.iou(path[0].position.box) >= SAME_SPOT
        at_edge = not frame.bounds.holds(track.box.grown(2))
        position = Position(track.box, frame.time, track.course, shot, at_edge, still, self._origin)
        path.append(_Moment(position, track.patch))
        if track.detection or not self._first:
            self._last = position
        self._first = self._first or replace(position, abrupt=self._abrupt)
        self.end, self._breaks, self._latest = frame.time, track.breaks, (frame, track.roll)
        self._touching = track.overlap > TOUCHING_IOU

    def urgency(self) -> float:
        """A view is due from 1 on: the sooner, the more it would add to the earlier ones."""
        if self.pending:
            return 0.0
        if not self._asked:
            return np.inf
        recheck = CHECK if self._hindsight else RECHECK
        waited, quality = self.end - self._asked.time, expected_quality(self.track.last_detection)
        if quality < MIN_QUALITY:  # only its context can be had
            return waited / RECHECK
        if waited >= PAUSE / 2 and (self.shaken or not self.appearance.template):
            return np.inf
        if quality >= GOOD_QUALITY and waited >= recheck and self.end >= self._compare_at:
            self._compare_at = self.end + PAUSE / 2
            if self._looks_new(self.track.patch):
                return np.inf
        # A detection brings the landmarks, which otherwise cost half an embedding more.
        gain = quality**2 / self._promised / (1 if self.track.detection else 1.5)
        return waited * max(min(gain, 1) / PAUSE, quality / CHECK)

    def last_view(self, detector: Detector) -> FaceView | None:
        """Of a tracklet that has just ended, if it may have changed faces since its last view."""
        (frame, roll), (position, patch) = self._latest, self._path[-1]
        late = self._asked and self.end - self._asked.time > PAUSE and not self.pending
        if not late or frame.damaged or not self._looks_new(patch):
            return None
        if not (face := detector.examine(frame, position.box, roll)):
            return None
        self._asked = _Sample(self.end, patch, Appearance())
        return FaceView.of(frame, face) if expected_quality(face) >= GOOD_QUALITY else None

    def sample(self, frame: Frame, detector: Detector, *, leapt: bool) -> FaceView | None:
        """Take in the context, and give a view of the face if it is worth embedding."""
        track, face = self.track, self.track.detection
        seen = Appearance(context=context_of(frame, track.box, track.last_detection, leapt=leapt))
        self._asked, self.shaken = _Sample(frame.time, track.patch, seen), False
        if track.close_look and abs(track.roll - track.close_look.roll) < LEVEL:
            face = track.close_look
        if expected_quality(track.last_detection) < MIN_QUALITY:
            face = None
        elif not face or face.grain > max(1.0, face.box.size / EXACT_SIZE):
            face = track.close_look = detector.examine(frame, track.box, track.roll)
        if face:
            self._promised += expected_quality(track.last_detection) ** 2
            return FaceView.of(frame, face)
        if track.detection and not self.appearance.views:  # a sighting needs a picture
            seen = replace(seen, views=((0.0, FaceView.of(frame, track.detection)),))
        self.appearance = self.appearance.merged(seen)
        return None

    @property
    def references(self) -> list[Template]:
        """What a new view must match: also what no dissolve now under way has touched.

        A face that travels passes into other light, and is in no dissolve. So while flow holds it
        nothing is asked, and otherwise only that it match all its views together. Someone who
        passes in front of a small face can therefore take over its track, and its name, unnoticed.
        """
        if not self.appearance.template or not (self._last.still or self._broken):
            return []
        clean = self._before(self.end - DISSOLVE * self._last.still).appearance.template
        return list(dict.fromkeys(each for each in (clean, self.appearance.template) if each))

    @property
    def is_still(self) -> bool:
        return self._last.still

    def learn(self, answer: Answer) -> None:
        assert self._asked
        if answer.ratio >= SUPPORT or not self._samples:
            self._vouched = self._asked
        self.appearance = self.appearance.merged(answer.seen.merged(self._asked.appearance))
        self._samples.append(self._asked._replace(appearance=self.appearance))
        self._broken = self.shaken

    def split(self, number: int) -> "OpenTracklet":
        """End it between the last view that matched and the one that did not, and give the rest.

        The place is where its pixels came to be more like the second's.
        """
        assert self._asked and self._first
        (start, old, _), (asked, new, _) = self._vouched, self._asked
        path = [
            each for each in (*self._earlier, *self._path) if start <= each.position.time <= asked
        ]
        path = path if len(path) > 1 else list(self._path)  # the answer was seconds late
        rest = OpenTracklet(number, self.track, self._origin, self, self._hindsight)
        rest._asked, rest._last, rest.end = self._asked, self._last, self.end
        rest._latest = self._latest
        rest._promised += expected_quality(self.track.last_detection) ** 2
        gains = [resemblance(old, each.patch) - resemblance(new, each.patch) for each in path[:-1]]
        last = int(np.nancumsum(gains).argmax())
        self._last, rest._first = path[last].position, path[last + 1].position
        self.end = self._last.time
        rest._last = max(rest._last, rest._first, key=lambda each: each.time)
        # A face fades into another only at one spot. Otherwise its last views are pure.
        fading = DISSOLVE / 2 * rest._last.still
        self.appearance = self._before(self.end - fading).appearance
        return rest

    def _before(self, time: float) -> _Sample:
        return next((s for s in reversed(self._samples) if s.time <= time), self._samples[0])

    def _looks_new(self, patch: Patch | None) -> bool:
        """Flow holds through a dissolve, so a face that stays at one spot may be another by now."""
        if not self._samples or not self._last.still:
            return False
        trusted = [each for each in self._samples if self.end - each.time >= DISSOLVE]
        known = reversed(trusted or [self._samples[0]])
        return not any(resemblance(each.patch, patch) >= FIT.resemblance for each in known)
