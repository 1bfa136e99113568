"""Guided enrolment: collects one good view of each pose from a camera."""

import math
from dataclasses import dataclass
from enum import Enum

from facetrail.core.faces import Detection, FaceView
from facetrail.core.pose import nose_offset
from facetrail.core.results import FrameResult, TrackedFace
from facetrail.library.enroller import Enroller
from facetrail.library.enrolment.candidates import DOMINANCE
from facetrail.recognition.fusion import Embedding
from facetrail.recognition.quality import GOOD_QUALITY, view_quality
from facetrail_models.arrays import Image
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
    return None


class PoseGuide:
    """Watches a feed from when it is made until `stop`. Nothing is stored."""

    def __init__(self, feed: CameraFeed, enroller: Enroller, post: Post) -> None:
        self.captures: dict[Pose, Capture] = {}
        self.advice = Pose.FRONT.instruction
        self.changed = Signal[()]()
        self._feed, self._enroller, self._post = feed, enroller, post
        self._taken: dict[Pose, Capture] = {}
        self._told: tuple[str, int] | None = None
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

    def stop(self) -> None:
        if self._feed.observer == self._observe:
            self._feed.observer = None

    # The rest runs on the feed's thread.

    def _observe(self, result: FrameResult) -> None:
        if result.frame.damaged or result.frame.time - self._viewed_at < VIEW_INTERVAL:
            return
        self._viewed_at = result.frame.time
        hindrance = self._consider(result) if len(self._taken) < len(Pose) else None
        wanted = (pose.instruction for pose in Pose if pose not in self._taken)
        advice, taken = hindrance or next(wanted, "That is every pose"), dict(self._taken)

        def announce() -> None:
            self.advice, self.captures = advice, taken
            self.changed.emit()

        if self._told != (advice, len(taken)):
            self._told = advice, len(taken)
            self._post(announce)

    def _consider(self, result: FrameResult) -> str | None:
        """Take a view if it is of a missing pose, or say what keeps any from being taken."""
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
        front = self._taken.get(Pose.FRONT)
        pose = pose_of(found, front.view.face if front else None)
        if pose is None or pose in self._taken:
            return None
        quality = view_quality(view)
        if quality < (SIDE_QUALITY if front else GOOD_QUALITY):
            return None if front else "Hold still, with more light on your face"
        self._held = [*(entry for entry in held if entry[0] is pose), (pose, quality, view)]
        if len(self._held) >= HOLD:
            *_, best = max(self._held, key=lambda entry: entry[1])
            embedding = self._enroller.identifier.embed(best)
            self._taken[pose] = Capture(best, portrait(best), embedding)
        return None

    def _is_same_person(self, face: TrackedFace, view: FaceView) -> bool:
        """A tracklet vouches for its face. After any break in it, only appearance does."""
        if face.tracklet != self._tracklet:
            identifier = self._enroller.identifier
            known = [capture.embedding for capture in self._taken.values()]
            if known and identifier.likeness([identifier.embed(view)], known) > SAME_RATE:
                return False
        self._tracklet = face.tracklet
        return True
