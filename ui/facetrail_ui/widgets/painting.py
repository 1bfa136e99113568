"""Draws boxes, names, trails, landmarks and the inspection marks over a picture."""

import cmath
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from PyQt6.QtCore import QPointF, QRectF, Qt
from PyQt6.QtGui import QColor, QFontMetricsF, QPainter, QPen, QPolygonF

from facetrail.core.geometry import Box
from facetrail.core.results import FaceState, TrackedFace
from facetrail.media.drawing import caption, numbered_caption
from facetrail_ui.core.overlay import HISTORY, Effort, Mark, Shot
from facetrail_ui.core.roster import Roster
from facetrail_ui.widgets.parts import CENTRE, LEFT, scaled_font
from facetrail_ui.widgets.theme import ON_LABEL, colours, person_colour

SHADE = QColor(10, 12, 16, 190)
WHITE = QColor("white")
REACH = 8  # points around a box that still count as on it; faces move while one aims
LONGEST_LABEL = 220  # points; more would cover the faces nearby

_HALO = QColor(0, 0, 0, 70)
_PREDICTED = WHITE
_EFFORTS = {
    Effort.SEARCHED: (QColor("#ffc24b"), "searched", 1.0),
    Effort.DETECTED: (QColor("#58b7ff"), "detected", 0.7),
    Effort.FOLLOWED: (QColor("#5be39a"), "followed by flow", 0.4),
    Effort.NOTHING: (QColor("#666e7d"), "", 0.12),
}


@dataclass(frozen=True)
class Placement:
    """Where a picture lies in a widget."""

    area: QRectF
    width: int
    """Of the picture, in its own pixels."""
    mirrored: bool = False

    @classmethod
    def fitting(cls, room: QRectF, width: int, height: int, mirrored: bool = False) -> "Placement":
        zoom = min(room.width() / width, room.height() / height)
        area = QRectF(0, 0, width * zoom, height * zoom)
        area.moveCenter(room.center())
        return cls(area, width, mirrored)

    def point(self, x: float, y: float) -> QPointF:
        zoom = self.area.width() / self.width
        x = self.width - x if self.mirrored else x
        return QPointF(self.area.left() + x * zoom, self.area.top() + y * zoom)

    def rect(self, box: Box) -> QRectF:
        return QRectF(self.point(box.left, box.top), self.point(box.right, box.bottom)).normalized()


def face_at(point: QPointF, faces: Sequence[QRectF]) -> int | None:
    """The index of the face under a point. Where boxes overlap, the nearest one's."""
    hits = [
        ((face.center() - point).manhattanLength(), index)
        for index, face in enumerate(faces)
        if face.adjusted(-REACH, -REACH, REACH, REACH).contains(point)
    ]
    return min(hits)[1] if hits else None


def paint_box(painter: QPainter, rect: QRectF, colour: QColor, *, strong: bool = False) -> None:
    radius, width = min(10.0, rect.width() / 7), 3.5 if strong else 2.0
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for pen in (QPen(_HALO, width + 2), QPen(colour, width)):
        painter.setPen(pen)
        painter.drawRoundedRect(rect, radius, radius)


def pill_size(painter: QPainter, text: str, longest: float = LONGEST_LABEL) -> QRectF:
    metrics = QFontMetricsF(painter.font())
    return QRectF(0, 0, min(metrics.horizontalAdvance(text), longest) + 16, metrics.height() + 6)


def paint_pill(painter: QPainter, rect: QRectF, text: str, fill: QColor, ink: QColor) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(fill)
    painter.drawRoundedRect(rect, 6, 6)
    painter.setPen(ink)
    metrics = QFontMetricsF(painter.font())
    shown = metrics.elidedText(text, Qt.TextElideMode.ElideRight, rect.width() - 14)
    painter.drawText(rect, CENTRE, shown)


def label_spots(size: QRectF, face: QRectF, room: QRectF) -> list[QRectF]:
    """Where a face's label may go, best first: above it, below it, or else at the top."""
    left = min(face.center().x() - size.width() / 2, room.right() - size.width() - 2)
    size = size.translated(max(left, room.left() + 2), 0)
    tops = face.top() - size.height() - 5, face.bottom() + 5
    inside = [top for top in tops if room.top() <= top <= room.bottom() - size.height()]
    return [size.translated(0, top) for top in inside or [room.top() + 4]]


def free_spot(spots: Sequence[QRectF], taken: Sequence[QRectF]) -> QRectF | None:
    return next((spot for spot in spots if not any(map(spot.intersects, taken))), None)


def paint_marks(
    painter: QPainter,
    placement: Placement,
    roster: Roster,
    numbers: Mapping[Mark, int | None],
    pointed: int | None,
    marked: Collection[Mark],
) -> dict[Mark, QRectF]:
    """Draw boxes with their names or numbers, and return where each of those went.

    `pointed` is a face's id. In a crowd names come first, and "Unknown 7" shrinks to "7".
    """
    boxes, accent = {mark: placement.rect(mark.box) for mark in numbers}, QColor(colours().accent)
    for mark, box in boxes.items():
        colour = WHITE if mark in marked else person_colour(roster, mark.face.name)
        if mark in marked:
            paint_box(painter, box.adjusted(-2.5, -2.5, 2.5, 2.5), accent, strong=True)
        paint_box(painter, box, colour, strong=mark.face.id == pointed)
    labels: dict[Mark, QRectF] = {}
    strong, quiet = painter.font(), scaled_font(painter.font(), 0.85)
    for mark in sorted(numbers, key=lambda mark: (mark not in marked, mark.face.name is None)):
        name, number, box = mark.face.name, numbers[mark], boxes[mark]
        needed = caption(mark.face) or mark in marked or mark.face.id == pointed
        text, names = numbered_caption(mark.face, number), [*labels.values()]
        if mark.face.id == pointed and not name:
            text += " · Click to name"
        painter.setFont(strong if needed else quiet)
        spots = label_spots(pill_size(painter, text), box, placement.area)
        spot = free_spot(spots, names + [other for other in boxes.values() if other is not box])
        if spot is None and not needed and number is not None:
            spots = label_spots(pill_size(painter, text := str(number)), box, placement.area)
        if spot is None and (needed or number is not None):
            spot = free_spot(spots, names) or spots[0]
        if spot is not None:
            fill, ink = (person_colour(roster, name), ON_LABEL) if name else (SHADE, WHITE)
            paint_pill(painter, spot, text, *((accent, WHITE) if mark in marked else (fill, ink)))
            labels[mark] = spot
    return labels


def paint_trails(
    painter: QPainter, placement: Placement, roster: Roster, marks: Sequence[Mark]
) -> None:
    """Each trail thins and fades towards its old end, and passes behind its own face."""
    for mark in marks:
        points = [placement.point(x, y) for x, y in mark.trail.tolist()]
        colour = person_colour(roster, mark.face.name)
        face = placement.rect(mark.box).adjusted(3, 3, -3, -3)
        for index, (start, end) in enumerate(pairwise(points), 1):
            if face.contains(start):
                continue
            share = index / len(points)
            colour.setAlphaF(0.15 + 0.8 * share)
            painter.setPen(QPen(colour, 1 + 3 * share, cap=Qt.PenCapStyle.FlatCap))
            painter.drawLine(start, end)


def paint_landmarks(
    painter: QPainter, placement: Placement, roster: Roster, faces: Sequence[TrackedFace]
) -> None:
    """Five dots, and from the nose a line the way the head points."""
    for face in (face for face in faces if face.details):
        points, colour = face.landmarks.tolist(), person_colour(roster, face.name)
        yaw, pitch, roll = map(math.radians, face.pose)
        ahead = complex(math.sin(yaw), -math.sin(pitch)) * cmath.rect(face.box.size / 2, roll)
        tip = placement.point(points[2][0] + ahead.real, points[2][1] + ahead.imag)
        dots = [placement.point(x, y) for x, y in points]
        size = min(max(placement.rect(face.box).width() / 20, 2.5), 6)
        for ink, more in (_HALO, 2), (colour, 0):
            painter.setPen(QPen(ink, size / 3 + more, cap=Qt.PenCapStyle.RoundCap))
            painter.drawLine(dots[2], tip)
            painter.setPen(QPen(ink, size + more, cap=Qt.PenCapStyle.RoundCap))
            painter.drawPoints(QPolygonF(dots))


def paint_inspection(painter: QPainter, placement: Placement, shot: Shot) -> None:
    """Searched regions, Kalman predictions, flow points, and a dot on faces detected just now."""
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.setPen(QPen(_EFFORTS[Effort.SEARCHED][0], 1.5))
    for region in shot.result.searched:
        painter.drawRect(placement.rect(region).adjusted(1, 1, -1, -1))
    for face in shot.result.faces:
        if face.predicted:
            painter.setPen(QPen(_PREDICTED, 1.5, Qt.PenStyle.DashLine))
            painter.drawRect(placement.rect(face.predicted))
        if face.points is not None:
            painter.setPen(QPen(_EFFORTS[Effort.FOLLOWED][0], 3.5, cap=Qt.PenCapStyle.RoundCap))
            painter.drawPoints(QPolygonF([placement.point(*xy) for xy in face.points.tolist()]))
        if face.state is FaceState.DETECTED:
            painter.setPen(QPen(_EFFORTS[Effort.DETECTED][0], 11, cap=Qt.PenCapStyle.RoundCap))
            painter.drawPoint(placement.rect(face.box).bottomRight())


def paint_history(painter: QPainter, room: QRectF, efforts: Sequence[Effort]) -> None:
    """A bar for each of the latest frames, taller for more work, above a key to the colours."""
    metrics = QFontMetricsF(painter.font())
    key = [(colour, text) for colour, text, _ in _EFFORTS.values() if text]
    key.append((_PREDICTED, "Kalman prediction"))
    widths = [metrics.horizontalAdvance(text) + 24 for _, text in key]
    keyed = sum(widths) + 32 <= room.width()
    width = sum(widths) + 8 if keyed else room.width() - 20
    height = 34 + keyed * (metrics.height() + 4)
    panel = QRectF(room.left() + 10, room.bottom() - height - 10, width, height)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(SHADE)
    painter.drawRoundedRect(panel, 8, 8)
    step, base = (width - 20) / HISTORY, panel.top() + 26
    for index, effort in enumerate(efforts, HISTORY - len(efforts)):
        colour, _, share = _EFFORTS[effort]
        left = panel.left() + 10 + index * step
        painter.fillRect(QRectF(left, base - 18 * share, step * 0.7, 18 * share), colour)
    left = panel.left() + 10
    for (colour, text), span in zip(key * keyed, widths, strict=False):
        line = QRectF(left, base + 5, span, metrics.height())
        painter.fillRect(QRectF(left, line.center().y() - 4, 8, 8), colour)
        painter.setPen(WHITE)
        painter.drawText(line.adjusted(13, 0, 0, 0), LEFT, text)
        left += span
