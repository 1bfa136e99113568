"""Finds the frame and the face that a user points at."""

from pathlib import Path

from facetrail.detection.base import Detector
from facetrail.errors import InputError
from facetrail.faces import Detection
from facetrail.geometry import Box
from facetrail.photos import is_video, read_photo
from facetrail.picture import Picture
from facetrail.video.files import VideoFile

FITTING_OVERLAP = 0.5  # IoU; a box that fits one face this well means that one among several
FAINT_SCORE = 0.5  # enough where the user vouches that there is a face


def picture_in(path: Path, frame: int | None) -> Picture:
    """A photo, or that frame of a video, counted from 1."""
    if frame is None:
        if is_video(path):
            raise InputError(f"{path} is a video, so a frame has to be chosen")
        return read_photo(path)
    with VideoFile(path) as video:
        number = 0
        # Seeking would be faster, but gives only an estimate of a frame's number.
        for picture in video:
            number = picture.number
            if number == frame:
                return picture
    raise InputError(f"{path} has frames 1 to {number}, and no frame {frame}")


def face_at(picture: Picture, box: Box, detector: Detector) -> Detection:
    """The face in a box that was drawn loosely around it, or as a small mark on it."""
    if not box.intersection(picture.bounds).area:
        raise InputError(
            f"the box {spelled(box)} lies outside the picture of {picture.width}×{picture.height}"
        )
    faces = [
        face
        for face in detector.find_all(picture)
        if box.contains(*face.box.centre) or face.box.intersection(box).area > 0.9 * box.area
    ]
    if len(faces) > 1:
        faces = [face for face in faces if face.box.iou(box) >= FITTING_OVERLAP]
        if len(faces) != 1:
            raise InputError(f"the box {spelled(box)} holds more than one face")
    if faces:
        return faces[0]
    faint = detector.examine(picture, box)
    if faint is None or faint.score < FAINT_SCORE or not box.contains(*faint.box.centre):
        raise InputError(f"there is no face in the box {spelled(box)} (left, top, width, height)")
    return faint


def spelled(box: Box) -> str:
    """As a user types it."""
    return ",".join(str(round(value)) for value in box)
