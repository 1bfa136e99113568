"""A tracklet that is on screen: when it ends, when it asks for an embedding, and what it learns."""

import math
from concurrent.futures import Future
from dataclasses import replace

from facetrail.core.faces import FaceView
from facetrail.core.frame import Frame
from facetrail.core.settings import Settings
from facetrail.detection.detector import LEVEL, Detector
from facetrail.identity.fitted import MOVING_RESEMBLANCE, RESEMBLANCE
from facetrail.identity.linking import SUPPORT, Link
from facetrail.identity.scheduler import DISSOLVE, Schedule, doubt, resemblance
from facetrail.identity.tracklets import Appearance, Position, Tracklet
from facetrail.identity.verdicts import MARGIN, Answer, Question
from facetrail.recognition.identifier import Verdict
from facetrail.recognition.quality import GOOD_QUALITY, MIN_QUALITY, promise
from facetrail.tracking.track import TOUCHING_IOU, Track

EXACT_SIZE = 48  # px of face that a detector must have seen for its landmarks to align it
UNSETTLED = 1 / 3  # a stake at which the next view comes after about half a second

_AT_ONCE = 2.0  # an urgency that is surely due
_NOBODY = Appearance()


class OpenTracklet:
    """Its link stays open to revision until it ends.

    `origin` is the number of the track's first tracklet, and `before` the one that has just ended.
    """

    def __init__(
        self,
        number: int,
        frame: Frame,
        track: Track,
        shot: int,
        origin: int,
        before: "OpenTracklet | None",
    ) -> None:
        self.number, self.track, self._shot = number, track, shot
        self._track_number = origin
        self._schedule: Schedule = before._schedule if before else Schedule(frame.time)
        self._schedule.restart()
        self.last = self._position(frame)
        abrupt = before is not None and before._resemblance(frame) < MOVING_RESEMBLANCE
        self.first = replace(self.last, abrupt=abrupt, burden=before._burden if before else 0.0)
        self.appearance = Appearance()
        self.link: Link | None = None
        self.own_id: int | None = None
        """Given once it is shown as someone new."""
        self.pending: Future[Answer] | None = None
        self.stale = False
        """Its verdicts are due again, since the link, the gallery or the settings have changed."""
        self._pooled, self._link_odds = Verdict(), -math.inf
        self._asked_patch, self._shaken = track.patch, False
        self._breaks = track.breaks
        self._burden: float = 0.0
        self.follow(frame)

    @property
    def tracklet(self) -> Tracklet:
        return Tracklet(self.number, self.first, self.last, self.end, self.appearance)

    @property
    def linked(self) -> Appearance:
        return self.link.appearance if self.link else _NOBODY

    @property
    def verdict(self) -> Verdict:
        """Its own, or that on it together with the identities that it is surely linked to."""
        own = self.appearance.verdict
        return self._pooled if self.link and self.link.sure and not own.name else own

    @property
    def claimed_name(self) -> str | None:
        """That of the identity whose id it carries, be it by place alone."""
        return self.link.identity.appearance.verdict.name if self.link else None

    @property
    def in_doubt(self) -> bool:
        return bool(self.link and not self.link.sure)

    @property
    def is_stranger(self) -> bool:
        """One view is never enough: a hand or a blur can make anyone look like nobody."""
        sure = self.verdict.stranger and self.appearance.count > 1
        return sure and self.track.clear and not self.claimed_name

    def goes_on(self, frame: Frame, shot: int) -> bool:
        """Whether the track has kept its face since the frame before."""
        track = self.track
        if shot != self._shot or (self._touching and track.overlap <= TOUCHING_IOU):
            return False
        if track.breaks == self._breaks:
            return True
        # Flow has failed, but the pixels may vouch. A newcomer would seldom match a course as well.
        bar = RESEMBLANCE if self.last.still or track.leapt else MOVING_RESEMBLANCE
        return self._resemblance(frame) >= bar

    def follow(self, frame: Frame) -> None:
        track = self.track
        self._shaken |= track.breaks != self._breaks
        self.end, self._touching = frame.time, track.overlap > TOUCHING_IOU
        self._breaks, self._patch = track.breaks, track.patch
        self._schedule.follow(
            frame.time, track.box, track.patch, self.appearance, named=bool(self.verdict.name)
        )
        if track.detection:
            self.last = self._position(frame)

    def urgency(self, rate: float) -> float:
        """Of an embedding in this frame, which is due from 1 on. `rate` is the false-name rate."""
        track, verdict = self.track, self.verdict
        quality = promise(track.last_detection)
        if self.pending or quality < MIN_QUALITY:
            return 0.0
        fresh = self.first.time == self.end and not self.appearance.template
        if fresh and (self.claimed_name or self._took_spot):
            return _AT_ONCE
        patch = track.patch if quality >= GOOD_QUALITY and self._guarded else None
        shaken = self._shaken and (patch or (verdict.name and self.last.still))
        if shaken or (patch and self._schedule.looks_new(self.end, patch)):
            return _AT_ONCE
        if self.appearance.count == 1 and self.in_doubt and self._took_spot:
            return self._schedule.urgency(self.end, quality, math.inf)  # to settle the id
        rates = [verdict.false_match_rate]
        if self.link and not verdict.name:
            rates.append(self.link.identity.appearance.verdict.false_match_rate)
        margin = math.log(rate / max(min(rates), 1e-30))
        stake = max(
            doubt(margin if verdict.name else min(margin + math.log(MARGIN), 0)),
            doubt(self._link_odds),
        )
        if self._is_unsettled():
            stake = max(stake, UNSETTLED)
        # A detection brings the landmarks, which otherwise cost half an embedding more.
        return self._schedule.urgency(self.end, quality, stake if track.detection else stake / 1.5)

    def take_view(self, frame: Frame, detector: Detector) -> FaceView | None:
        track, face = self.track, self.track.detection
        if track.close_look and abs(track.roll - track.close_look.roll) < LEVEL:
            face = track.close_look
        self._schedule.asked(frame.time, promise(track.last_detection), track.box)
        self._asked_patch, self._shaken = track.patch, False
        if not face or face.grain > max(1.0, face.box.size / EXACT_SIZE):
            face = detector.examine(frame, track.box, track.roll)
        return FaceView.of(frame, face) if face else None

    def question(self, view: FaceView | None, settings: Settings | None) -> Question:
        self.stale, reference = False, None
        if self.link and self._took_spot and (self.link.sure or not self.appearance.template):
            reference = self.link.identity.appearance.template
        elif self._guarded:
            reference = self._schedule.before_dissolve(self.end).template
        linked = replace(self.linked, verdict=self._pooled) if self.link else self.linked
        return Question(view, self.appearance, linked, reference, self.last.still, settings)

    def learn(self, answer: Answer) -> None:
        if answer.own.template is not self.appearance.template:
            self._schedule.checked(self.end, self._asked_patch, answer.own, answer.support)
        self.appearance = answer.own
        if not self.stale:
            self._pooled = answer.verdict

    def roll_back(self, strength: float) -> None:
        """Drop the views that may have had some of the face that has just contradicted it.

        To keep the id, later views must support the old face. A weak embedder often fails to do
        that for one face, so its views need only not speak against it as strongly.
        """
        self._burden = SUPPORT * (2 * strength - 1)
        if self.link and self.link.sure and self._took_spot:
            self.appearance = Appearance(views=tuple((0.0, v) for _, v in self.appearance.views))
        elif self._guarded and (clean := self._schedule.before_dissolve(self.end)).template:
            self.appearance = clean

    def relink(self, link: Link | None, odds: float) -> None:
        old, self._link_odds = self.link, odds
        if (old and (old.identity, old.sure)) != (link and (link.identity, link.sure)):
            self.link = link
            self._pooled = self.linked.verdict
            self.stale |= bool(link and link.sure)

    def forget_verdicts(self) -> None:
        self.pending, self.stale, self.appearance = None, True, self.appearance.unjudged()
        self._schedule.restart()

    def _is_unsettled(self) -> bool:
        """Whether one more view may well overturn what the scores now make look certain."""
        verdict = self.verdict
        nameable = verdict.closest and not verdict.name
        if self.appearance.count == 1 and (nameable or verdict.stranger):
            return True  # the one view may have been of a face half faded in, or half covered
        # Other light may name a face that resembles someone. Any other needs a far better view.
        promising = (
            self._schedule.has_moved_on if verdict.log_ratio > 0 else self._schedule.is_nearer
        )
        return bool(nameable and promising(self.track.box))

    @property
    def _guarded(self) -> bool:
        return self.last.still or bool(self.verdict.name)

    @property
    def _took_spot(self) -> bool:
        """It has lately begun where a still face ended, so perhaps in the middle of a dissolve."""
        last = self.link.identity.last if self.link else None
        return bool(last and last.still and self.last.still and self.end - last.time < DISSOLVE)

    def _resemblance(self, frame: Frame) -> float:
        """Of the track's pixels now to those of its last frame. NaN if either is missing.

        A new detection may frame the face at another size, so the old framing is tried too.
        """
        before, now = self._patch, self.track.patch
        if not (before and now):
            return math.nan
        as_before = before.retaken(frame.luma, self.track.predicted.centre)
        return max(resemblance(before, now), resemblance(before, as_before))

    def _position(self, frame: Frame) -> Position:
        track, still = self.track, self._schedule.still
        at_edge = not frame.bounds.holds(track.box.grown(2))
        return Position(
            track.box, frame.time, track.course, self._shot, at_edge, still, self._track_number
        )
