"""What is reported about each frame, and about each face of a frame or a photo."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Protocol

from facetrail.core.errors import InputError
from facetrail.core.faces import Detection, FaceView
from facetrail.core.geometry import Box
from facetrail.core.pose import HeadPose, pose_of
from facetrail_models.arrays import Floats, Image

if TYPE_CHECKING:  # it loads FFmpeg, which photos do without
    from facetrail.core.frame import Frame


class FaceState(StrEnum):
    DETECTED = "detected"
    FOLLOWED = "followed"
    """Carried by optical flow since the last detection."""


class Details(Protocol):
    """`recognition.closeup.Closeup`, as this layer knows it."""

    @property
    def face(self) -> Detection: ...
    @property
    def quality(self) -> float: ...
    @property
    def embedding(self) -> Floats | None: ...
    def crop(self, size: int) -> Image: ...
    def hold(self) -> None: ...


@dataclass(frozen=True, eq=False)
class Face:
    """A face in one frame or photo. What is not read of it costs nothing."""

    details: Details | None = field(default=None, kw_only=True, repr=False)

    @property
    def landmarks(self) -> Floats:
        """5 × 2, in the picture's pixels: two eyes, the nose tip, two corners of the mouth.

        Of each pair, the one on the picture's left comes first if the face is upright.
        """
        return self._details.face.landmarks

    @property
    def pose(self) -> HeadPose:
        return pose_of(self._details.face)

    @property
    def quality(self) -> float:
        """0 to 1: how much this view tells of who it is, by size, pose, sharpness and light."""
        return self._details.quality

    @property
    def embedding(self) -> Floats | None:
        """A unit vector, for `compare`. A tracked face's pools its views since its last break."""
        return self.details.embedding if self.details else None

    def crop(self, size: int = 112) -> Image:
        """A BGR square, with the landmarks where ArcFace and SFace expect them."""
        return self._details.crop(size)

    def landmarks_json(self) -> dict[str, Any]:
        if not self.details:
            return {"landmarks": None, "pose": None}
        yaw, pitch, roll = self.pose
        pose = {"yaw": round(yaw, 1), "pitch": round(pitch, 1), "roll": round(roll, 1)}
        return {"landmarks": self.landmarks.round(1).tolist(), "pose": pose}

    @property
    def _details(self) -> Details:
        if not self.details:
            raise InputError("this face has only a box: ask its timeline for landmarks=True")
        return self.details


@dataclass(frozen=True, eq=False)
class TrackedFace(Face):
    id: int
    """Stays with the face while it is tracked, and returns with it after occlusion or a cut."""
    box: Box
    state: FaceState
    name: str | None = None
    score: float | None = None
    """The fused similarity to the closest enrolled person. It is not a percentage."""
    stranger: bool = False
    """It is surely nobody enrolled. A near miss or a poor view is only unknown."""
    views: tuple[FaceView, ...] = field(default=(), repr=False)
    """The track's best views so far, best first: what to show, store or enrol."""
    predicted: Box | None = None
    """Where the Kalman filter expected the face before it saw this frame."""
    points: Floats | None = field(default=None, repr=False)
    """n × 2: the corners that flow carried into this frame."""
    former_ids: tuple[int, ...] = ()
    """Other ids that the face has had. A track keeps its id if it is recognised only later."""
    in_doubt: bool = False
    """Only its place says that it is the face that had this id. Name and views are its own."""
    tracklet: int = 0
    """The number of the unbroken stretch that this box belongs to."""
    live: bool | None = None
    """With `Settings.liveness`: False for a print, and None until it is known."""
    photo: int | None = None
    """The id of the enrolled photo that its name rests on."""


@dataclass(frozen=True, eq=False)
class FrameResult:
    frame: "Frame"
    faces: tuple[TrackedFace, ...]
    searched: tuple[Box, ...] = ()
    """The regions that were searched for new faces in this frame."""
    liveness: bool = field(default=False, kw_only=True)
    """Whether it was asked for."""
    with_landmarks: bool = field(default=False, kw_only=True)
    """Whatever writes or draws it includes them."""

    def to_json(self, *, landmarks: bool = False) -> dict[str, Any]:
        """One line of `replay --jsonl`."""
        faces = [
            {
                "id": face.id,
                "box": face.box.rounded(),
                "state": face.state.value,
                "name": face.name,
                "score": None if face.score is None else round(face.score, 3),
                **({"live": face.live} if self.liveness else {}),
                **(face.landmarks_json() if landmarks or self.with_landmarks else {}),
            }
            for face in self.faces
        ]
        return {"frame": self.frame.number, "time": round(self.frame.time, 3), "faces": faces}
