"""Hiding faces: a bar above the video, and a layer on a file that takes clicks and drags."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from PyQt6.QtCore import QEvent, QPointF, QRectF, Qt
from PyQt6.QtGui import QAction, QColor, QIcon, QMouseEvent, QPaintEvent, QPixmap
from PyQt6.QtWidgets import QColorDialog, QFrame, QPushButton, QWidget

from facetrail.core.geometry import Box
from facetrail.core.look import LEAST_SIZE, MOST_SIZE, Shape, Style
from facetrail.core.wording import counted
from facetrail.redaction.live import DELAY
from facetrail_ui.core.playback import FileFeed
from facetrail_ui.core.seen import ROUNDING
from facetrail_ui.core.session import Session
from facetrail_ui.widgets import painting, parts
from facetrail_ui.widgets.parts import STRETCH, column, row, smooth_painter, watch
from facetrail_ui.widgets.video_view import VideoView

DRAG = 8  # points on each side, from which a press is a drag and no click

_SIZES = LEAST_SIZE, 0.85, 1.0, 1.25, 1.5, 2.0, MOST_SIZE
_DOUBT = QColor("#ffc24b")


class LookControls(QWidget):
    """The covers' style, shape, size and colour, which are preferences."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("clear")
        self._session = session
        self.styles = parts.Options("Style of the covers", (each.title() for each in Style))
        self.shapes = parts.Options("Shape of the covers", (each.title() for each in Shape))
        self.sizes = parts.Options("Size of the covers", (f"{each:.0%}" for each in _SIZES))
        self.colour = parts.button("", self._ask_colour)
        self.colour.setAccessibleName("Colour of the covers")
        self.styles.activated.connect(lambda index: self._choose(style=[*Style][index]))
        self.shapes.activated.connect(lambda index: self._choose(shape=[*Shape][index]))
        self.sizes.activated.connect(lambda index: self._choose(size=_SIZES[index]))
        for control in self.styles, self.shapes, self.sizes, self.colour:
            control.setToolTip(control.accessibleName())
        self.setLayout(row(self.colour, self.styles, self.shapes, self.sizes))
        watch(self, session.preferences_changed, self._refresh)
        self._refresh()

    def _choose(self, **changes: Any) -> None:
        self._session.prefer(look=replace(self._session.preferences.look, **changes))

    def _ask_colour(self) -> None:
        dialog = QColorDialog(QColor(*self._session.preferences.look.rgb), self)
        dialog.setWindowTitle("Colour of the covers")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.colorSelected.connect(lambda colour: self._choose(colour=colour.name()))
        dialog.open()

    def _refresh(self) -> None:
        look, swatch = self._session.preferences.look, QPixmap(parts.ICON)
        self.styles.setCurrentIndex([*Style].index(look.style))
        self.shapes.setCurrentIndex([*Shape].index(look.shape))
        self.sizes.setCurrentIndex(_SIZES.index(min(_SIZES, key=lambda s: abs(s - look.size))))
        swatch.fill(QColor(*look.rgb))
        self.colour.setIcon(QIcon(swatch))
        self.colour.setVisible(look.style is Style.SOLID)


class ReviewBar(QFrame):
    """Follows the selected camera while faces are hidden, or else the file selected last."""

    def __init__(self, session: Session, earlier: QAction, later: QAction, export: QAction) -> None:
        super().__init__()
        self.setObjectName("banner")
        self._session = session
        self.text, self._count = parts.label(wrap=True), parts.label(role="muted")
        self.look = LookControls(session)
        self.earlier, self.later = _button("Previous", earlier), _button("Next doubt", later)
        self.export = _button("Export…", export, "primary")
        self.done = parts.button("Done", self._finish)
        self.unhide = parts.button("Show faces", lambda: session.prefer(hide_faces=False))
        doubts, ends = (self.earlier, self.later, self._count), (self.export, self.done)
        self._for_files = *doubts, *ends
        words = row(self.text, *ends, self.unhide, grow=[self.text])
        self.setLayout(column(words, row(*doubts, STRETCH, self.look), margin=parts.BANNER_MARGIN))
        for signal in (session.feeds_changed, session.preferences_changed, session.ticked):
            watch(self, signal, self._refresh)
        self._refresh()

    def _finish(self) -> None:
        if file := self._session.file:
            file.review.switch(False)

    def _refresh(self) -> None:
        feed, file = self._session.selected, self._session.file
        camera = feed if feed and feed.hiding else None
        for widget in self._for_files:
            widget.setVisible(not camera)
        self.unhide.setVisible(bool(camera))
        self.setVisible(bool(camera or (file and file.review.active)))
        if camera:
            text = (
                f"Faces are hidden in the picture, which is {DELAY:g} s behind, and in recordings "
                "and snapshots. The sidebar still shows them."
            )
            if problem := camera.hiding_problem:
                text = f"The whole picture is covered. {problem}"
            self.text.setText(text)
        elif file and file.review.active:
            review, count = file.review, counted(len(file.review.doubts), "doubt")
            text = "Click a face to show or hide that person, or drag to draw a cover."
            if not review.showing:
                text = "Nothing is covered yet: the whole video is being searched for faces."
                count = ""
            elif review.doubt in review.doubts:
                count = f"{review.doubts.index(review.doubt) + 1} of {count}"
            self.text.setText(text)
            self._count.setText(count)


class ReviewLayer(QWidget):
    """Lies over a file's view while its covers show."""

    def __init__(self, view: VideoView, file: FileFeed) -> None:
        super().__init__(view)
        self._view, self._file = view, file
        self._pointer: QPointF | None = None
        self._pressed_at: QPointF | None = None
        self.setObjectName("clear")
        self.setMouseTracking(True)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setVisible(False)
        watch(self, file.changed, lambda: self.setVisible(file.covering))

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        """The video waits, so that what is drawn lies on the frame that the user aimed at."""
        assert event
        self._view.setFocus()
        self._view.pressed.emit()
        self._file.play(False)
        self._pressed_at = self._pointer = event.position()

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        assert event
        self._pointer = event.position()
        self.update()

    def leaveEvent(self, event: QEvent | None) -> None:
        self._pointer = None
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent | None) -> None:
        assert event
        self._pointer = event.position()
        shot, dragged, review = self._file.shot, self._dragged(), self._file.review
        if shot and dragged:
            (left, top), (right, bottom) = map(
                self._pixel, (dragged.topLeft(), dragged.bottomRight())
            )
            box = Box(left, top, right - left, bottom - top).intersection(shot.result.frame.bounds)
            review.draw(shot.result.frame.time, box)
        elif offer := self._offer(covers_only=event.button() == Qt.MouseButton.RightButton):
            offer[2]()
        self._pressed_at = None
        self.update()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        shot, doubt = self._file.shot, self._file.review.doubt
        if shot is None:
            return
        placement, boxes = self._view.placement(shot), []
        if doubt in self._file.review.doubts and abs(doubt.time - self._file.position) <= ROUNDING:
            boxes.append((placement.rect(doubt.box), doubt.reason.capitalize(), _DOUBT))
        if dragged := self._dragged():
            boxes.append((dragged, "Cover this", painting.WHITE))
        elif offer := self._offer():
            boxes.append((placement.rect(offer[0]), offer[1], painting.WHITE))
        with smooth_painter(self) as painter:
            for index, (rect, text, colour) in enumerate(boxes):
                painting.paint_box(painter, rect, colour)
                size = painting.pill_size(painter, text, placement.area.width() - 24)
                spot = painting.label_spots(size, rect, placement.area)[-index]
                painting.paint_pill(painter, spot, text, painting.SHADE, colour)

    def _dragged(self) -> QRectF | None:
        if self._pressed_at is None or self._pointer is None:
            return None
        rect = QRectF(self._pressed_at, self._pointer).normalized()
        return rect if min(rect.width(), rect.height()) >= DRAG else None

    def _pixel(self, point: QPointF) -> tuple[float, float]:
        assert self._file.shot
        placement = self._view.placement(self._file.shot)
        offset = (point - placement.area.topLeft()) * placement.width / placement.area.width()
        return offset.x(), offset.y()

    def _offer(self, *, covers_only: bool = False) -> tuple[Box, str, Callable[[], object]] | None:
        """What a click at the pointer would act on, in words, and the act."""
        shot, review = self._file.shot, self._file.review
        if shot is None or self._pointer is None or review.redaction is None:
            return None
        moment, (x, y) = shot.result.frame.time, self._pixel(self._pointer)
        faces = [f for f in review.redaction.timeline.faces_at(moment) if f.box.contains(x, y)]
        if faces and not covers_only:
            face = min(faces, key=lambda face: face.box.area)
            verb = "show" if face.id in review.hidden else "hide"
            text = f"Click to {verb} {face.name or f'Unknown {face.id}'}"
            return face.box, text, partial(review.switch_person, moment, face.box)
        covers = [cover for cover in review.redaction.covers_at(moment) if cover.contains(x, y)]
        if cover := min(covers, key=lambda cover: cover.width, default=None):
            box = Box.around(cover.x, cover.y, cover.width, cover.height)
            return box, "Click to remove this cover", partial(review.remove, moment, x, y)
        return None


def _button(text: str, action: QAction, role: str = "") -> QPushButton:
    made = parts.button(text, action.trigger, role)
    made.setToolTip(action.toolTip())
    made.setEnabled(action.isEnabled())
    action.enabledChanged.connect(made.setEnabled)
    return made
