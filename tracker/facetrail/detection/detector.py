"""What both detectors offer. Each finds upright faces; this turns the picture for the others."""

import cmath
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

from facetrail.core.faces import Detection
from facetrail.core.geometry import Box
from facetrail.core.picture import Corrected, Picture, corrected
from facetrail.detection.landmarks import LandmarkFinder, window_of
from facetrail.detection.merging import (
    CLEAR_SCORE,
    SAME_FACE_IOU,
    SURE_SCORE,
    distinct,
    same_face,
    surest_first,
)
from facetrail.detection.squeeze import AT_ONCE, RECORDER_SIZES, Squeeze

QUARTER_TURNS = (0, 90, 180, 270)
SLANTS = (45, 315, 135, 225)
TURNS = QUARTER_TURNS + SLANTS  # a search finds the faces within about 25° of its own
ROLL_STEP = 30  # degrees; crops are turned in such steps or to a slant: half a step costs no score
LEVEL = 10  # degrees; a face that tilts less is aligned well enough by level landmarks
UPRIGHT_SCORE = 0.91  # no face that is the wrong way up scores as much
LEGIBLE_SCORE = 0.86  # from here on, the landmark network reads a face's roll
TIGHT_SCORE = 0.5  # enough for a face that fills a photo: it lacks the outline of a head
SLANT_FACE, SLANT_SHARE = 28, 1 / 30  # px, and of a photo: the least face that gives a slant away

Crop = tuple[Picture, Box]


class Detector(ABC):
    """Boxes and landmarks are in the picture's own pixels, however the face is turned.

    A roll is in degrees clockwise from upright. Any thread may call a detector.
    """

    def __init__(self) -> None:
        self._landmarks = LandmarkFinder()

    @abstractmethod
    def prepare(self, picture: Picture, min_face: float) -> None:
        """Do ahead of time whatever would hold up later calls on pictures of this size."""

    def detect(
        self, picture: Picture, regions: Sequence[Box], min_face: float, turn: int = 0
    ) -> list[Detection]:
        """Search regions cheaply for candidates of `min_face` pixels or more, near this roll."""
        view = corrected(picture, turn)
        regions = [*map(view.region_in_view, regions)] if view else regions
        faces = self._detect(view or picture, regions, min_face)
        return [_from_view(view, face) for face in faces]

    def redetect(
        self, picture: Picture, boxes: Sequence[Box], rolls: Sequence[float]
    ) -> list[Detection]:
        """Search a small crop around each box for faces of about its size, however faint."""
        steps = [round(roll / ROLL_STEP) * ROLL_STEP % 360 for roll in rolls]
        return distinct(surest_first(self._look(picture, boxes, steps)))

    def examine(self, picture: Picture, box: Box, roll: float | None = None) -> Detection | None:
        """The face at this box, with landmarks good enough to align it by.

        Without a `roll` to expect, the face may be any way up, which can take seven more crops.
        """
        face = self.close_look(picture, box, roll or 0)
        if roll is None and not (face and face.score >= UPRIGHT_SCORE):
            rough = self.other_turn(picture, box, 0)
            turned = rough and self._closely(picture, rough.box, rough.roll)
            if turned and turned.score >= max(CLEAR_SCORE, face.score if face else 0):
                face = turned
        if face is None:
            return None
        # YuNet puts the eyes level on any face, so a tilted one is looked at again, stood up.
        measured = self.measure_roll(picture, face.box, face.roll)
        if measured is None or abs(measured - face.roll) < LEVEL:
            return face
        level = self._closely(picture, face.box, measured)
        return level if level and level.score > face.score - 0.01 else face

    def close_look(self, picture: Picture, box: Box, roll: float) -> Detection | None:
        """The face at this box in a larger crop. It is a second opinion: non-faces score less."""
        return self._closely(picture, box, in_steps(roll))

    def rough_look(self, picture: Picture, box: Box, roll: float) -> Detection:
        """By the landmark network alone, which sees tilt well. Where no face is, it scores 0."""
        view = corrected(picture, roll)
        face = self._landmarks.refine(view or picture, window_of(_box_in(view, box)))
        return _from_view(view, face)

    def other_turn(
        self, picture: Picture, box: Box, roll: float, turns: Sequence[int] = TURNS
    ) -> Detection | None:
        """The surest face at this box at any of the turns but this roll, by a quick look."""
        turns = [turn for turn in turns if apart(turn, roll) >= ROLL_STEP]
        found = surest_first(self._look(picture, [box] * len(turns), turns))
        there = (face for face in found if face.box.iou(box) > SAME_FACE_IOU)
        return next((face for face in there if face.score >= SURE_SCORE), None)

    def measure_roll(self, picture: Picture, box: Box, expected: float) -> float | None:
        """The roll of a face that is within 45° of the expected one. None for a poor view."""
        roll: float = in_steps(expected)
        for _ in range(2):  # the network falls short of a large angle
            view = corrected(picture, roll)
            face = self._landmarks.refine(view or picture, window_of(_box_in(view, box)))
            if face.score < LEGIBLE_SCORE:
                return None
            left, right, _nose, corner, other_corner = face.landmarks @ (1, 1j)
            across = (right - left) + (corner + other_corner - left - right) / 2j
            roll += (step := math.degrees(cmath.phase(across)))
            if not in_steps(step):
                break
        return roll

    def find_all(self, picture: Picture) -> list[Detection]:
        """Search a still picture with care for faces of any size and any way up, largest first.

        The picture is searched again at another turn only if no clear face is upright in it, or
        if a face has been found at that turn.

        Photos are cropped to any shape, so only one of a recorder's size may be found squeezed.
        """
        faces = self._find_at(picture, 0)
        if (picture.width, picture.height) in RECORDER_SIZES and picture.stretch == 1:
            squeeze = Squeeze(self.close_look, picture)
            squeeze.try_on(picture, surest_first(faces)[:AT_ONCE])
            picture.stretch = squeeze.stretch
            faces = faces if picture.stretch == 1 else self._find_at(picture, 0)
        upright = any(face.score >= CLEAR_SCORE and not face.turn for face in faces)
        for turn in TURNS[1:]:
            near = any(face.turn and apart(face.roll, turn) <= 45 for face in faces)
            if near or not upright:
                faces += self._find_more(picture, turn, faces)
        believed = {0, *(face.turn for face in faces if face.score >= CLEAR_SCORE)}
        faces = distinct(surest_first(face for face in faces if face.turn in believed))
        return sorted(faces, key=lambda face: -face.box.area)

    def _find_more(
        self, picture: Picture, turn: int, known: Sequence[Detection]
    ) -> list[Detection]:
        """A slant costs twice as much as a quarter turn, so a quick search has to show the need."""
        if turn not in SLANTS:
            return self._find_at(picture, turn)
        size = max(SLANT_FACE, max(picture.width, picture.height) * SLANT_SHARE)
        for face in self.detect(picture, [picture.bounds], size, turn):
            if face.score >= SURE_SCORE and not any(same_face(face.box, f.box) for f in known):
                faces = self._find_at(picture, turn)
                return faces if any(face.score >= CLEAR_SCORE for face in faces) else []
        return []

    def _find_at(self, picture: Picture, turn: int) -> list[Detection]:
        view, faces = corrected(picture, turn), []
        for candidate in self._candidates(view or picture):
            box = _from_view(view, candidate).box
            face = self.examine(picture, box, turn or None)
            if face and _is_face(face, candidate, tight=box.area > picture.bounds.area / 2):
                faces.append(face)
        return faces

    def _closely(self, picture: Picture, box: Box, roll: float) -> Detection | None:
        found = self._look(picture, [box], [roll], close=True)
        best = max(found, key=lambda face: face.box.iou(box), default=None)
        return best if best and best.box.iou(box) > SAME_FACE_IOU else None

    def _look(
        self, picture: Picture, boxes: Sequence[Box], rolls: Sequence[float], *, close: bool = False
    ) -> list[Detection]:
        views = [corrected(picture, roll) for roll in rolls]
        crops = [
            (view or picture, _box_in(view, box)) for view, box in zip(views, boxes, strict=True)
        ]
        return [
            _from_view(views[index], face) for index, face in self._in_crops(crops, close=close)
        ]

    @abstractmethod
    def _detect(self, picture: Picture, regions: Sequence[Box], min_face: float) -> list[Detection]:
        """`detect`, for upright faces."""

    @abstractmethod
    def _in_crops(self, crops: Sequence[Crop], *, close: bool) -> list[tuple[int, Detection]]:
        """The upright faces around the boxes, each with the index of its crop."""

    @abstractmethod
    def _candidates(self, picture: Picture) -> list[Detection]:
        """Whatever may be an upright face of any size in a still picture."""


def in_steps(roll: float) -> int:
    """The roll, from 0 to 330, at which a face with this one is looked at closely."""
    step = ROLL_STEP if abs(roll % 90 - 45) > ROLL_STEP / 4 else 45
    return round(roll / step) * step % 360


def apart(roll: float, other: float) -> float:
    """Degrees, from 0 to 180."""
    return abs((roll - other + 180) % 360 - 180)


def slant_cost(picture: Picture, roll: float) -> float:
    """How many times as much it costs to search the picture at this roll as upright."""
    return Corrected(picture, roll).bounds.area / Corrected(picture).bounds.area


def _is_face(close: Detection, candidate: Detection, *, tight: bool) -> bool:
    score = max(close.score, candidate.score - 0.1)
    return score >= (TIGHT_SCORE if tight else SURE_SCORE)


def _box_in(view: Corrected | None, box: Box) -> Box:
    return view.box_in_view(box) if view else box


def _from_view(view: Corrected | None, face: Detection) -> Detection:
    if not view:
        return face
    box, points = view.box_in_picture(face.box), view.points_in_picture(face.landmarks)
    return replace(face, box=box, landmarks=points, roll=view.degrees)
