"""Paints a feed's pictures with their faces, and tells which face the user points at."""

from PyQt6.QtCore import QEvent, QPointF, QRect, QRectF, Qt, pyqtSignal
from PyQt6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PyQt6.QtWidgets import QWidget

from facetrail.media.drawing import numbered_caption
from facetrail_ui.core.feed import Feed
from facetrail_ui.core.overlay import Mark, Shot
from facetrail_ui.core.session import Session
from facetrail_ui.core.targets import CardTarget, face_target
from facetrail_ui.widgets import painting
from facetrail_ui.widgets.painting import Placement
from facetrail_ui.widgets.parts import ENTER, image_of, scaled_font, watch
from facetrail_ui.widgets.theme import STAGE

SMALL = 520  # points; a narrower picture gets smaller names


class VideoView(QWidget):
    pressed = pyqtSignal()
    face_chosen = pyqtSignal(CardTarget, QRect)
    """A face, and where it is in this view."""

    def __init__(self, session: Session, feed: Feed) -> None:
        super().__init__()
        self.feed, self._session = feed, session
        self._painted: Shot | None = None
        self._labels: dict[Mark, QRectF] = {}
        self._pointer: QPointF | None = None
        self._awaited: int | None = None
        self._keyed: int | None = None
        """The id of the face that was reached by keyboard."""
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName(f"Video from {feed.title}")
        watch(self, feed.shot_ready, self._take_shot)
        watch(self, session.preferences_changed, self.update)
        watch(self, session.roster.changed, self.update)
        watch(self, session.labelling.marks_changed, self.update)

    def placement(self, shot: Shot) -> Placement:
        """A picture that was made for this size goes pixel for pixel onto the screen."""
        frame, ratio = shot.result.frame, self.devicePixelRatioF()
        fitted = Placement.fitting(QRectF(self.rect()), frame.width, frame.height, shot.mirrored)
        height, width = shot.pixels.shape[:2]
        if abs(fitted.area.width() * ratio - width) > 2:
            return fitted
        left, top = round(fitted.area.left() * ratio), round(fitted.area.top() * ratio)
        area = QRectF(left / ratio, top / ratio, width / ratio, height / ratio)
        return Placement(area, frame.width, shot.mirrored)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        shot = self.feed.shot
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), STAGE)
            if shot:
                self._paint_shot(painter, shot)
        if shot and shot is not self._painted and shot.fresh:
            self._measure(shot)
        self._painted = shot

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        assert event
        self._point_at(event.position())

    def leaveEvent(self, event: QEvent | None) -> None:
        self._point_at(None)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        assert event
        self.pressed.emit()
        if event.button() == Qt.MouseButton.LeftButton:
            self._choose(self._mark_at(event.position()))

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        """Up and Down go through the faces from left to right, and Enter chooses one."""
        assert event
        shot = self._painted
        marks = sorted(shot.marks, key=lambda m: m.box.left, reverse=shot.mirrored) if shot else []
        ids = [mark.face.id for mark in marks]
        at = ids.index(self._keyed) if self._keyed in ids else None
        if marks and event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            step = 1 if event.key() == Qt.Key.Key_Down else -1
            self._keyed = ids[min(step, 0) if at is None else (at + step) % len(ids)]
            self._describe()
            self.update()
        elif marks and event.key() in ENTER:
            self._choose(marks[at or 0])
        else:
            super().keyPressEvent(event)

    def _measure(self, shot: Shot) -> None:
        self.feed.meter.note(shot.result.frame.decoded_at)

    def _paint_shot(self, painter: QPainter, shot: Shot) -> None:
        placement, preferences = self.placement(shot), self._session.preferences
        roster = self._session.roster
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(placement.area, image_of(shot.pixels))
        if self.feed.trouble:
            painter.fillRect(placement.area, painting.SHADE)
            return
        if self.feed.covering:
            self._labels = {}
            return
        painter.setClipRect(placement.area)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if preferences.trails:
            painting.paint_trails(painter, placement, roster, shot.marks)
        if preferences.landmarks:
            painting.paint_landmarks(painter, placement, roster, shot.result.faces)
        if preferences.inspect:
            painting.paint_inspection(painter, placement, shot)
            painter.setFont(scaled_font(self.font(), 0.9))
            painting.paint_history(painter, placement.area, shot.efforts)
        painter.setFont(
            scaled_font(self.font(), 0.9 if placement.area.width() < SMALL else 1.05, bold=True)
        )
        hovered = self._mark_at(self._pointer)
        pointed = hovered.face.id if hovered else self._keyed if self.hasFocus() else None
        numbers, is_marked = self._numbers(shot), self._session.labelling.is_marked
        marked = [m for m, number in numbers.items() if is_marked(self.feed, m.face, number)]
        self._labels = painting.paint_marks(painter, placement, roster, numbers, pointed, marked)

    def _numbers(self, shot: Shot) -> dict[Mark, int | None]:
        numbers = self._session.labelling.numbers(self.feed, shot.result)
        return {mark: numbers.get(mark.face.id) for mark in shot.marks}

    def _mark_at(self, point: QPointF | None) -> Mark | None:
        """Among the faces as they were last painted, which is what the user aimed at."""
        shot = self._painted
        if point is None or shot is None or self.feed.trouble:
            return None
        face = painting.face_at(point, [self.placement(shot).rect(m.box) for m in shot.marks])
        if face is not None:
            return shot.marks[face]
        return next((mark for mark, spot in self._labels.items() if spot.contains(point)), None)

    def _point_at(self, point: QPointF | None) -> None:
        before, self._pointer = self._mark_at(self._pointer), point
        mark = self._mark_at(point)
        self.setCursor(Qt.CursorShape.PointingHandCursor if mark else Qt.CursorShape.ArrowCursor)
        if mark is not before:
            self.update()

    def _choose(self, mark: Mark | None) -> None:
        """A face that has only just appeared is chosen as soon as it has a view."""
        shot, target = self._painted, None
        if mark and shot:
            target = face_target(self._session, self.feed, shot.result.frame.time, mark.face)
        self._awaited = mark.face.id if mark and not target else None
        if mark and shot and target:
            self.face_chosen.emit(target, self.placement(shot).rect(mark.box).toRect())

    def _take_shot(self) -> None:
        if self._awaited is not None and (shot := self.feed.shot):
            self._choose(next((m for m in shot.marks if m.face.id == self._awaited), None))
        self._describe()
        self.update()

    def _describe(self) -> None:
        """For a screen reader."""
        names = [
            numbered_caption(mark.face, number) + " (chosen)" * (mark.face.id == self._keyed)
            for mark, number in (self._numbers(self.feed.shot) if self.feed.shot else {}).items()
        ]
        text = f"In view: {', '.join(names)}" if names else "No face in view"
        if text != self.accessibleDescription():
            self.setAccessibleDescription(text)
