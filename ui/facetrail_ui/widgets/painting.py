"""Draws boxes, names, trails and the inspection marks over a picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from PyQt6.QtCore import QPointF, QRectF, Qt
from PyQt6.QtGui import QColor, QFontMetricsF, QPainter, QPen, QPolygonF

from facetrail.geometry import Box
from facetrail.results import FaceState
from facetrail_ui.core.overlay import HISTORY, Effort, Mark, Shot
from facetrail_ui.core.roster import Roster
from facetrail_ui.widgets.parts import CENTRE, LEFT
from facetrail_ui.widgets.theme import ON_LABEL, person_colour

SHADE = QColor(10, 12, 16, 190)
WHITE = QColor("white")
LONGEST_LABEL = 220  # points; more would cover the faces nearby

_HALO = QColor(0, 0, 0, 70)
_PREDICTED = WHITE
_EFFORTS = {
    Effort.SWEPT: (QColor("#ffc24b"), "searched", 1.0),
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


def place_label(size: QRectF, face: QRectF, room: QRectF, taken: Sequence[QRectF]) -> QRectF:
    """Above the face, or below it if the picture ends there or another label is in the way."""
    left = min(face.center().x() - size.width() / 2, room.right() - size.width() - 2)
    size = size.translated(max(left, room.left() + 2), 0)
    above = size.translated(0, face.top() - size.height() - 5)
    below = size.translated(0, face.bottom() + 5)
    higher = above.translated(0, -size.height() - 2)
    inside = [
        s for s in (above, below, higher) if room.top() <= s.top() <= room.bottom() - s.height()
    ]
    free = [spot for spot in inside if not any(map(spot.intersects, taken))]
    return (free or inside or [size.translated(0, room.top() + 4)])[0]


def paint_marks(
    painter: QPainter,
    placement: Placement,
    roster: Roster,
    marks: Sequence[Mark],
    pointed: int | None,
) -> list[QRectF]:
    """Draw boxes and names, and return where each name went. `pointed` is a face's id."""
    for mark in marks:
        colour = person_colour(roster, mark.face.name)
        paint_box(painter, placement.rect(mark.box), colour, strong=mark.face.id == pointed)
    taken: list[QRectF] = []
    for mark in marks:
        name = mark.face.name
        text = name or ("Click to name" if mark.face.id == pointed else "unknown")
        spot = place_label(
            pill_size(painter, text), placement.rect(mark.box), placement.area, taken
        )
        fill, ink = (person_colour(roster, name), ON_LABEL) if name else (SHADE, WHITE)
        paint_pill(painter, spot, text, fill, ink)
        taken.append(spot)
    return taken


def paint_trails(
    painter: QPainter, placement: Placement, roster: Roster, marks: Sequence[Mark]
) -> None:
    """Each trail thins and fades towards its old end."""
    for mark in marks:
        points = [placement.point(x, y) for x, y in mark.trail.tolist()]
        colour = person_colour(roster, mark.face.name)
        for index, (start, end) in enumerate(pairwise(points), 1):
            share = index / len(points)
            colour.setAlphaF(0.15 + 0.8 * share)
            painter.setPen(QPen(colour, 1 + 3 * share, cap=Qt.PenCapStyle.FlatCap))
            painter.drawLine(start, end)


def paint_inspection(painter: QPainter, placement: Placement, shot: Shot) -> None:
    """Searched regions, Kalman predictions, flow points, and a dot on faces detected just now."""
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.setPen(QPen(_EFFORTS[Effort.SWEPT][0], 1.5))
    for region in shot.result.swept:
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
