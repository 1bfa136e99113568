"""One face's path through consecutive frames, known by position alone."""

import math
from collections.abc import Callable
from enum import Enum, auto
from functools import partial

from facetrail.core.faces import Detection
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.core.picture import Picture
from facetrail.core.settings import Settings
from facetrail.detection.detector import Detector
from facetrail.detection.merging import CLEAR_SCORE, FACE_SCORE
from facetrail.tracking import flow
from facetrail.tracking.kalman import BoxFilter
from facetrail.tracking.landmarks import Anchor, LandmarkFilter, Whereabouts

# A hand or an ornament that scores 0.8 again and again passes, as a face in profile must.
PROOF = 0.1  # the `evidence` that confirms a track; as much against it marks a thing
LEAST_SCORE = 0.65  # a lower score counts as this, so that one covered view cannot undo many
HUMAN_SCORE = 0.9  # animals reach 0.88, and a person seen well 0.92
MOST_EVIDENCE = 0.4  # either way, so that a track can always be judged anew within a second or two
SETTLING_HITS = 2  # sure detections after which a face's course is known
TENTATIVE_LIFE = 0.25  # s that an unconfirmed track may go without a sure detection
THING_LIFE = 1.0  # s; the same for a thing, which is remembered so that it gets no fresh start
REDETECT_INTERVAL = (
    0.31  # s between detections while flow holds; a full-frame one often comes sooner
)
MOVING = 1.0  # face widths a second; about a walk across the picture
CALM_INTERVAL = 0.55  # s between detections of a slower face, on which flow hardly drifts
TOUCHING_IOU = 0.1  # enough overlap for another face to hold some of a track's corners
TOUCHING_INTERVAL = 0.16  # s between detections then
URGENT_INTERVAL = 0.095  # s between attempts while a face is unsure or hidden
UNSEEN_LIMIT = 1.5  # s that flow alone may carry a box
UNSEEN_SHARE = 0.5  # ...and at most this share of the time for which the face has been seen
UNSEEN_LIKENESS = 0.7  # correlation with the last detected look below which flow is not believed
STILL = 3.0  # grey levels of change in a face that are only noise
NEARLY_STILL, FLOW_INTERVAL = 9.0, 0.05  # this much change may wait until flow is this many s old
JUMP = 6.0  # grey levels above a face's usual change from frame to frame
LEAP = 0.45  # s between two frames, in which another face may have come to the same place
LEAP_LIKENESS = 0.9  # correlation at which a face is still the same one after that
FAINT_LIMIT = 4.0  # s that a track may live on faint detections alone
HIDDEN_LIFE = 1.5  # s for which a hidden face is expected back near its path
COURSE_TIME = 0.4  # s over which a face's course is averaged
COURSE_DOUBT = 0.05  # s of standing still that a new face is credited with, against jitter
INSIDE = 0.5  # share of a box that must lie in the picture


class TrackState(Enum):
    TENTATIVE = auto()
    """Detected, but not shown: its detections do not add up to a face, or not yet."""
    VISIBLE = auto()
    HIDDEN = auto()
    """Covered or turned away. It has no box, and is looked for along its path."""
    ENDED = auto()


class Track:
    def __init__(
        self, frame: Frame, detection: Detection, settings: Settings, sure_score: float
    ) -> None:
        self._sure_score = sure_score
        self.state = TrackState.TENTATIVE
        self.box = self.predicted = detection.box
        self.detection: Detection | None = None
        """This frame's, if there is one."""
        self.close_look: Detection | None = None
        """This frame's, if one was taken. It has exact landmarks."""
        self.patch: flow.Patch | None = None
        self.breaks = 0
        """Counts the times that flow could not vouch that this is still the same face."""
        self.leapt = False
        """The frame before was long ago, as in a time-lapse or where only key frames are read."""
        self.overlap = 0.0
        """Its greatest IoU with another visible track."""
        self.roll = detection.roll
        """Degrees clockwise from upright. Flow carries it from one detection to the next."""
        self.roll_measured_at = -math.inf
        self.evidence = 0.0
        """The sum of what its scores exceed `FACE_SCORE` by: a sequential test of face or thing."""
        self.proven = False
        """It has scored what things hardly ever do, and counts as a face from then on."""
        self.clear = False
        """It has scored more than a dog that looks into the camera: safe to raise an alarm for."""
        self.settings = settings
        self._landmarks, self._anchor = LandmarkFilter(), Anchor.of(detection.box)
        self._filter = BoxFilter(detection.box)
        self._detected_patch: flow.Patch | None = None
        self._time = self._born_at = self._sought_at = self.detected_at = frame.time
        self._sure_at = self._flowed_at = frame.time
        self._sure_box, self.course = detection.box, 0j
        """Pixels a second between sure detections: x is the real part, y the imaginary."""
        self._hits, self._seconds = 0, 0.0
        self._usual_mismatch = JUMP
        self._carried = True
        self._unsure = False
        self.see(frame, detection)

    @property
    def dueness(self) -> float:
        """The share of its wait for a detection that has passed: due at 1."""
        waited = self._time - self._sought_at
        if self.state is TrackState.HIDDEN:
            return waited / (URGENT_INTERVAL + (self._time - self.detected_at) / 3)
        if self.is_thing:
            return 0.0
        fresh = self.state is TrackState.TENTATIVE and self._sought_at == self._sure_at
        if fresh or self.leapt or (self.settings.flow and not self._carried):
            return 1.0
        if self._unsure or self.state is TrackState.TENTATIVE:
            return waited / URGENT_INTERVAL
        if self.overlap > TOUCHING_IOU:
            return waited / TOUCHING_INTERVAL
        calm = self.settings.flow and not self.moving and self.settled
        return waited / (CALM_INTERVAL if calm else REDETECT_INTERVAL)

    @property
    def settled(self) -> bool:
        return self._hits > SETTLING_HITS

    @property
    def is_thing(self) -> bool:
        return not self.proven and self.evidence <= -PROOF

    @property
    def deviation(self) -> float:
        """How far from its box the face may be, as a standard deviation in face sizes."""
        return self._filter.deviation

    @property
    def moving(self) -> bool:
        return abs(self.course) >= MOVING * min(self.box[2:])

    def locator(self, detector: Detector) -> Callable[[Picture], Detection]:
        """Gives the face's landmarks in the latest frame, whenever it is called with that."""
        anchor = self._anchor if self.patch else Anchor.of(self.box)
        looks = self.detection, self.close_look
        now = Whereabouts(self.box, anchor, self._time, *looks, self.roll, self.breaks)
        return partial(self._landmarks.locate, detector, now)

    def predict(self, frame: Frame) -> flow.Move | None:
        """Move to a new frame by the Kalman filter, and say what flow should measure there."""
        self._seconds, self._time = max(frame.time - self._time, 0.001), frame.time
        self.detection = self.close_look = None
        before, self.leapt = self.box, self._seconds > LEAP
        if self.settings.kalman:
            self._filter.predict(self._seconds)
            self.box = self._filter.box
        self.predicted, self._carried = self.box, False
        if self.state is TrackState.HIDDEN:
            self._filter.coast(self._seconds)
        still = NEARLY_STILL if frame.time - self._flowed_at < FLOW_INTERVAL else STILL
        still /= frame.levels.gain
        return flow.Move(self.patch, before, self.predicted, still) if self.patch else None

    def carry(self, move: flow.Move, carried: flow.Carried) -> None:
        """Take in what flow made of the move."""
        self._carried = bool(carried)
        self.patch, moved = carried or (None, None)
        if self.patch and moved:
            self._anchor = self._anchor.carried(move, self.patch, moved)
        if self.patch and moved and moved is not self.predicted:
            self._flowed_at = self._time
            self._check_look(self.patch.mismatch)
            self.breaks += self.leapt
            self.roll += self.patch.spin
            if self.settings.kalman:
                self._filter.correct_motion(move.box, moved, self._seconds)
            self.box = self._filter.box if self.settings.kalman else moved

    def leap(self, before: flow.Patch | None) -> None:
        """Long after the frame before, only the face's own pixels can say that it is still it."""
        if before and self.patch and before.likeness(self.patch, 6) >= LEAP_LIKENESS:
            self.leapt, self.course = True, 0j
            self._filter = BoxFilter(self.box)
        else:
            self.state = TrackState.ENDED

    def pause(self) -> None:
        """Stay as it is through a frame that shows nothing."""
        self.detection = self.close_look = None

    def see(self, frame: Frame, detection: Detection) -> None:
        """Take in this frame's detection of the face."""
        sure = detection.score >= self._sure_score
        broken = self.state is TrackState.HIDDEN or (self.settings.flow and not self._carried)
        self.breaks += broken
        if broken or not self.settings.flow:
            self.roll_measured_at = -math.inf
        if self.settings.kalman:
            self._filter.correct_position(detection.box, 1.0 if sure else 2.0)
            self.box = self._filter.box
        else:
            self.box = detection.box
        if not self.patch:
            self._anchor = Anchor.of(self.box)
        self.detection = self.last_detection = detection
        self._unsure = broken and not sure
        self._sought_at = self.detected_at = frame.time
        if sure:
            if seconds := frame.time - self._sure_at:
                velocity = (complex(*self.box.centre) - complex(*self._sure_box.centre)) / seconds
                span = min(COURSE_TIME, frame.time - self._born_at + COURSE_DOUBT)
                self.course += (velocity - self.course) * min(1.0, seconds / span)
            self._sure_box = self.box
            self._sure_at = frame.time
            self._hits += 1
        if self.settings.flow:
            self.patch = self._detected_patch = flow.seed(frame.luma, self.box)
        if self.state is TrackState.HIDDEN:
            self.state = TrackState.VISIBLE

    def weigh(self, *scores: float, last: bool = False) -> None:
        """Judge by all the scores so far whether this is a face. With `last`, no more will come."""
        self.clear |= max(scores) >= HUMAN_SCORE
        self.proven |= sum(scores) >= CLEAR_SCORE * len(scores)
        evidence = self.evidence + sum(max(score, LEAST_SCORE) - FACE_SCORE for score in scores)
        self.evidence = min(max(evidence, -MOST_EVIDENCE), MOST_EVIDENCE)
        if self.proven or self.evidence >= (0 if last else PROOF):
            self.state = TrackState.VISIBLE
        elif self.is_thing:
            self.state = TrackState.TENTATIVE

    def miss(self, frame: Frame) -> None:
        """The face was looked for in this frame and not found."""
        self._sought_at, self._unsure = frame.time, True
        if self.state is not TrackState.VISIBLE:
            return
        unseen, seen = frame.time - self.detected_at, self.detected_at - self._born_at
        if self.patch and self._detected_patch and unseen <= min(UNSEEN_LIMIT, UNSEEN_SHARE * seen):
            self.patch = flow.seed(frame.luma, self.box)
            if self._detected_patch.likeness(self.patch) >= UNSEEN_LIKENESS:
                return
        self.hide()

    def hide(self) -> None:
        """Flow has lately followed whatever came in front, so go back to the face's own course."""
        if self.state is TrackState.VISIBLE and self.settings.kalman:
            self._filter = BoxFilter(self._sure_box, self.course)
            self._filter.predict(self._time - self._sure_at)
            self.box = self._filter.box
        self.patch = None
        self.state = TrackState.HIDDEN if self.state is TrackState.VISIBLE else TrackState.ENDED

    def expire(self, frame: Frame) -> None:
        """End the track if its time has run out or it has left the picture."""
        unsure = frame.time - self._sure_at
        inside = self.box.shared(frame.bounds) / self.box.area
        if self.state is TrackState.HIDDEN:
            if frame.time - self.detected_at > HIDDEN_LIFE or inside == 0:
                self.state = TrackState.ENDED
        elif self.state is TrackState.TENTATIVE:
            if inside < INSIDE or unsure > (THING_LIFE if self.is_thing else TENTATIVE_LIFE):
                self.state = TrackState.ENDED
        elif inside < INSIDE or unsure > FAINT_LIMIT:
            self.hide()

    def rescale(self, x: float, y: float) -> None:
        """Carry on in a picture of another size."""
        left, top, width, height = self.box
        self.box = self._sure_box = Box(left * x, top * y, width * x, height * y)
        self._filter = BoxFilter(self.box)
        self.patch = None

    def _check_look(self, mismatch: float) -> None:
        """Flow also holds when another face takes this one's place, but its look then jumps."""
        self.breaks += mismatch > self._usual_mismatch + JUMP
        self._usual_mismatch += 0.3 * (mismatch - self._usual_mismatch)
