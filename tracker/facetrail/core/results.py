"""What the pipeline reports about each frame."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from facetrail.core.faces import FaceView
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail_models.arrays import Floats


class FaceState(StrEnum):
    DETECTED = "detected"
    FOLLOWED = "followed"
    """Carried by optical flow since the last detection."""


@dataclass(frozen=True, eq=False)
class TrackedFace:
    id: int
    """Stays with the face while it is tracked, and returns with it after occlusion or a cut."""
    box: Box
    state: FaceState
    name: str | None = None
    score: float | None = None
    """The fused similarity to the closest enrolled person. It is not a percentage."""
    stranger: bool = False
    """It is surely nobody enrolled. A near miss or a poor view is only unknown."""
    views: tuple[FaceView, ...] = ()
    """The track's best views so far, best first: what to show, store or enrol."""
    predicted: Box | None = None
    """Where the Kalman filter expected the face before it saw this frame."""
    points: Floats | None = None
    """n × 2: the corners that flow carried into this frame."""
    former_ids: tuple[int, ...] = ()
    """Ids under which the face was shown before it was linked to this one."""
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
    frame: Frame
    faces: tuple[TrackedFace, ...]
    searched: tuple[Box, ...] = ()
    """The regions that were searched for new faces in this frame."""
    liveness: bool = field(default=False, kw_only=True)
    """Whether it was asked for."""

    def to_json(self) -> dict[str, Any]:
        """One line of `replay --jsonl`."""
        faces = [
            {
                "id": face.id,
                "box": face.box.rounded(),
                "state": face.state.value,
                "name": face.name,
                "score": None if face.score is None else round(face.score, 3),
                **({"live": face.live} if self.liveness else {}),
            }
            for face in self.faces
        ]
        return {"frame": self.frame.number, "time": round(self.frame.time, 3), "faces": faces}
