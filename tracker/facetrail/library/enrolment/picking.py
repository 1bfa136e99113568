"""Finds the frame and the face that a user points at."""

from collections.abc import Sequence
from pathlib import Path

from facetrail.core.errors import InputError
from facetrail.core.faces import Detection
from facetrail.core.geometry import Box
from facetrail.core.picture import Picture
from facetrail.detection.detector import Detector
from facetrail.library.enrolment.report import Place
from facetrail.media.files import VideoFile
from facetrail.media.folders import is_video
from facetrail.media.photos import read_photo

FITTING_OVERLAP = 0.5  # IoU; a box that fits one face this well means that one among several
FAINT_SCORE = 0.5  # enough where the user vouches that there is a face
SHOWN_CHOICES = 8  # faces whose boxes a message lists; `identify` lists them all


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


def only_face(faces: Sequence[Detection], label: str) -> Detection:
    """The one face that was found. Of several, the user has to pick."""
    if not faces:
        raise InputError(f"no face was found in {label}")
    if len(faces) > 1:
        picks = choices([Place(face.box) for face in faces])
        raise InputError(f"{label} shows {len(faces)} faces. Pick one with {picks}")
    return faces[0]


def choices(places: Sequence[Place]) -> str:
    """The options that pick each of these faces."""
    picks = [
        f"{f'--frame {place.frame} ' if place.frame else ''}--box {spelled(place.box)}"
        for place in places[:SHOWN_CHOICES]
    ]
    return " or ".join(picks + ["another box"] * (len(places) > SHOWN_CHOICES))


def spelled(box: Box) -> str:
    """As a user types it."""
    return ",".join(str(round(value)) for value in box)
