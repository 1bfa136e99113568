"""Guided enrolment: keeps the best view of each pose that a camera has given."""

import math
import queue
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np

from facetrail.core.faces import Detection, FaceView
from facetrail.core.pose import nose_offset
from facetrail.core.results import FrameResult, TrackedFace
from facetrail.library.enroller import Enroller
from facetrail.library.enrolment.candidates import DOMINANCE
from facetrail.recognition.fusion import Embedding
from facetrail.recognition.quality import GOOD_QUALITY, view_quality
from facetrail_models.arrays import Floats, Image
from facetrail_ui.core.camera import CameraFeed
from facetrail_ui.core.pixels import portrait
from facetrail_ui.core.signals import Post, Signal

VIEW_INTERVAL = 0.1  # s of video between views
HOLD = 3  # views in a row in one pose; the head has then come to rest
MIN_FACE = 56.0  # px; a smaller face gives poor photos
STRAIGHT = 0.16  # eye distances that the nose may be off centre
HALF_TURN, FULL_TURN = 0.09, 0.21  # eye distances from the straight view; about 12° and 27°
SIDE_QUALITY = 0.25  # a turned face scores lower by its pose alone
SAME_RATE = 1e-3  # false-match rate below which a face that returns is the same one
SHORTLISTED = 24  # views; so few that a hand which stays long counts no more than one that passes
BETTER = 1.03  # times a view's merit that its successor needs, so that the pictures do not flicker


class Pose(Enum):
    """Left and right are the person's own."""

    FRONT = "Straight", "Look straight at the camera"
    HALF_LEFT = "Half left", "Turn your head a little to your left"
    LEFT = "Left", "Turn further to your left"
    HALF_RIGHT = "Half right", "Turn your head a little to your right"
    RIGHT = "Right", "Turn further to your right"

    def __init__(self, title: str, instruction: str) -> None:
        self.title, self.instruction = title, instruction


@dataclass(frozen=True, eq=False)
class Capture:
    view: FaceView
    portrait: Image
    embedding: Embedding


def pose_of(face: Detection, front: Detection | None) -> Pose | None:
    """Faces differ, so turns are measured from the person's own straight view."""
    if front is None:
        return Pose.FRONT if abs(nose_offset(face)) <= STRAIGHT else None
    turn = nose_offset(face) - nose_offset(front)
    if abs(turn) >= FULL_TURN:
        return Pose.LEFT if turn > 0 else Pose.RIGHT
    if abs(turn) >= HALF_TURN:
        return Pose.HALF_LEFT if turn > 0 else Pose.HALF_RIGHT
    return Pose.FRONT


class PoseChoice:
    """A short list of unlike views of one face, and the best of them for each pose.

    A face with a hand over it is as sharp as a bare one, and a detector is nearly as sure of it.
    But it is less like the other views, since each of those hides another part or none. So a view's
    merit is its quality and its detector's score, times its mean similarity to the others.
    """

    def __init__(
        self, similarities: Callable[[Sequence[Embedding], Sequence[Embedding]], Floats]
    ) -> None:
        self.taken: dict[Pose, Capture] = {}
        self.shortlist: list[Capture] = []
        self._similarities = similarities

    def pose_of(self, face: Detection) -> Pose | None:
        front = self.taken.get(Pose.FRONT)
        return pose_of(face, front.view.face if front else None)

    def offer(self, capture: Capture) -> None:
        views = self.shortlist = [*self.shortlist, capture]
        embeddings = [view.embedding for view in views]
        alike = self._similarities(embeddings, embeddings) * (1 - np.eye(len(views)))
        qualities = [view.embedding.quality * view.view.face.score for view in views]
        merits = alike.mean(1).clip(1e-3) * qualities
        merit = dict(zip(views, merits, strict=True))
        before, self.taken = self.taken, {}
        for pose in Pose:  # the straight view first, as it decides the others' poses
            held = before.get(pose)
            fitting = [view for view in views if self._fits(view, pose, held)]
            if fitting:
                self.taken[pose] = max(fitting, key=lambda v: merit[v] * BETTER ** (v is held))
        if len(views) > SHORTLISTED:
            spare = [at for at, view in enumerate(views) if view not in self.taken.values()]
            del views[max(spare, key=lambda at: (alike[at].max(), -merits[at]))]

    def discard(self, pose: Pose) -> None:
        """Every view in that pose so far. Without a straight one, the others wait for the next."""
        self.shortlist = [view for view in self.shortlist if self.pose_of(view.view.face) != pose]
        self.taken = {p: view for p, view in self.taken.items() if Pose.FRONT != pose != p}

    def _fits(self, capture: Capture, pose: Pose, held: Capture | None) -> bool:
        face = capture.view.face
        if pose is not Pose.FRONT:
            return Pose.FRONT in self.taken and self.pose_of(face) is pose
        # A straight view gives way only to one as straight, or it would creep round with the head.
        most = max(abs(nose_offset(held.view.face)), HALF_TURN / 2) if held else STRAIGHT
        return abs(nose_offset(face)) <= most and capture.embedding.quality >= GOOD_QUALITY


class PoseGuide:
    """Watches a feed from when it is made until `stop`. Nothing is stored."""

    def __init__(self, feed: CameraFeed, enroller: Enroller, post: Post) -> None:
        self.captures: dict[Pose, Capture] = {}
        self.advice = Pose.FRONT.instruction
        self.changed = Signal[()]()
        self._feed, self._enroller, self._post = feed, enroller, post
        self._choice = PoseChoice(enroller.identifier.similarities)
        self._discarded: queue.SimpleQueue[Pose] = queue.SimpleQueue()
        self._told: object = None
        self._viewed_at = -math.inf
        self._tracklet: int | None = None
        self._held: list[tuple[Pose, float, FaceView]] = []
        feed.observer = self._observe

    @property
    def missing(self) -> list[Pose]:
        return [pose for pose in Pose if pose not in self.captures]

    @property
    def views(self) -> list[FaceView]:
        return [capture.view for capture in self.captures.values()]

    def retake(self, pose: Pose) -> None:
        self.captures = {p: capture for p, capture in self.captures.items() if p is not pose}
        self._discarded.put(pose)
        self.changed.emit()

    def stop(self) -> None:
        if self._feed.observer == self._observe:
            self._feed.observer = None

    # The rest runs on the feed's thread.

    def _observe(self, result: FrameResult) -> None:
        if result.frame.damaged or result.frame.time - self._viewed_at < VIEW_INTERVAL:
            return
        self._viewed_at = result.frame.time
        while not self._discarded.empty():
            self._choice.discard(self._discarded.get())
            self._held = []
        hindrance, taken = self._consider(result), self._choice.taken
        wanted = [pose.instruction for pose in Pose if pose not in taken]
        advice = hindrance or wanted[0] if wanted else "That is every pose"

        def announce() -> None:
            self.advice, self.captures = advice, taken
            self.changed.emit()

        if self._told != (advice, taken):
            self._told = advice, taken
            self._post(announce)

    def _consider(self, result: FrameResult) -> str | None:
        """Offer a view once the head has rested in a pose, or say what keeps it from that."""
        held, self._held = self._held, []
        if not result.faces:
            return "Move into the picture"
        face, *others = sorted(result.faces, key=lambda face: -face.box.area)
        if others and face.box.area < DOMINANCE * others[0].box.area:
            return "One face at a time, please"
        if face.box.size < MIN_FACE:
            return "Come a little closer"
        found = self._enroller.selector.detector.examine(result.frame, face.box)
        if found is None:
            return None
        view = FaceView.of(result.frame, found)
        if not self._is_same_person(face, view):
            return "Only the person who began, please: look straight at the camera"
        front, pose = Pose.FRONT in self._choice.taken, self._choice.pose_of(found)
        if pose is None:
            return None
        quality = view_quality(view)
        if quality < (SIDE_QUALITY if front else GOOD_QUALITY):
            return None if front else "Hold still, with more light on your face"
        self._held = [*(entry for entry in held if entry[0] is pose), (pose, quality, view)]
        if len(self._held) >= HOLD:
            *_, best = max(self._held, key=lambda entry: entry[1])
            embedding = self._enroller.identifier.embed(best)
            self._choice.offer(Capture(best, portrait(best), embedding))
            self._held = []
        return None

    def _is_same_person(self, face: TrackedFace, view: FaceView) -> bool:
        """A tracklet vouches for its face. After any break in it, only appearance does."""
        if face.tracklet != self._tracklet:
            identifier = self._enroller.identifier
            known = [capture.embedding for capture in self._choice.shortlist]
            if known and identifier.likeness([identifier.embed(view)], known) > SAME_RATE:
                return False
        self._tracklet = face.tracklet
        return True
