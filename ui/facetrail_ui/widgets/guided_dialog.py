"""Enrolment from a camera, pose by pose."""

from PyQt6.QtCore import QRectF, Qt
from PyQt6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PyQt6.QtWidgets import QAbstractButton, QSizePolicy, QWidget

from facetrail_ui.core.camera import CameraFeed
from facetrail_ui.core.overlay import Shot
from facetrail_ui.core.poses import Pose, PoseGuide
from facetrail_ui.core.session import Session
from facetrail_ui.widgets import parts
from facetrail_ui.widgets.dialogs import Dialog, NameField
from facetrail_ui.widgets.parts import CENTRE, STRETCH, row, watch
from facetrail_ui.widgets.theme import colours
from facetrail_ui.widgets.video_view import VideoView

SIDE = 76  # points

_TURNS = {
    Pose.LEFT: -1.0,
    Pose.HALF_LEFT: -0.5,
    Pose.FRONT: 0.0,
    Pose.HALF_RIGHT: 0.5,
    Pose.RIGHT: 1.0,
}


class PosePreview(VideoView):
    def _measure(self, shot: Shot) -> None:
        """The window's own view of this feed does the measuring."""


class Slot(QAbstractButton):
    """A pose's photo, which a click takes again. While it is missing, a sketch of the pose."""

    def __init__(self, guide: PoseGuide, pose: Pose) -> None:
        super().__init__()
        self._guide, self._pose = guide, pose
        self.setFixedSize(SIDE + 12, SIDE + self.fontMetrics().height() + 6)
        self.setAccessibleName(pose.title)
        self.setToolTip("Take this one again")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.clicked.connect(lambda: guide.retake(pose))

    def paintEvent(self, event: QPaintEvent | None) -> None:
        look, square = colours(), QRectF(6, 0, SIDE, SIDE)
        capture, wanted = self._guide.captures.get(self._pose), self._guide.missing[:1]
        colour = QColor(
            look.good if capture else look.accent if self._pose in wanted else look.faint
        )
        colour = QColor(look.text) if self.hasFocus() else colour
        with parts.smooth_painter(self) as painter:
            parts.paint_portrait(painter, square, capture.portrait if capture else None, colour)
            if not capture:
                _sketch_head(painter, square, _TURNS[self._pose], colour)
            painter.setPen(QColor(look.text if capture or self._pose in wanted else look.muted))
            caption = QRectF(0, SIDE + 3, self.width(), self.height() - SIDE - 3)
            painter.drawText(caption, CENTRE, self._pose.title)


def _sketch_head(painter: QPainter, square: QRectF, turn: float, colour: QColor) -> None:
    """As in a mirror: a turn to one's own left moves the features to the left."""
    painter.save()
    painter.translate(square.center())
    painter.setPen(QPen(colour, 2, cap=Qt.PenCapStyle.RoundCap))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.drawEllipse(QRectF(-17, -21, 34, 42))
    painter.translate(7 * turn, 0)
    apart = 7 - 2 * abs(turn)
    for x in (-apart, apart):
        painter.drawLine(QRectF(x, -7, 0, 3).topLeft(), QRectF(x, -7, 0, 3).bottomLeft())
    painter.drawArc(QRectF(-apart, 2, 2 * apart, 9), 200 * 16, 140 * 16)
    painter.restore()


class GuidedDialog(Dialog):
    def __init__(self, parent: QWidget, session: Session, feed: CameraFeed, name: str = "") -> None:
        super().__init__(parent, "Add a person from the camera")
        self._session, self._feed = session, feed
        self.guide = PoseGuide(feed, session.roster.ready, session.post)
        self.advice = parts.heading(scale=1.35, centre=True)
        self.progress = parts.label(role="muted", wrap=True, centre=True)
        self.field = NameField(session.roster, name)
        self.field.show_hint()
        preview = PosePreview(session, feed)
        preview.setMinimumHeight(240)
        preview.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        preview.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.slots = {pose: Slot(self.guide, pose) for pose in _TURNS}
        self.save = self.add_button("Save", self._save, "primary")
        slots = row(STRETCH, *self.slots.values(), STRETCH, spacing=6)
        self.assemble(
            self.advice, preview, slots, self.progress, self.field, self.field.hint, width=600
        )
        preview.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.resize(600, 640)
        self.field.setFocus()
        self.field.textChanged.connect(self._show)
        self.finished.connect(self.guide.stop)
        watch(self, self.guide.changed, self._show)
        watch(self, feed.changed, self._show)
        self._show()

    def _show(self) -> None:
        guide, trouble = self.guide, self._feed.trouble
        self.advice.setText(trouble.message if trouble else guide.advice)
        missing = ", ".join(pose.title.lower() for pose in guide.missing)
        enough = " You can save already." if guide.captures else ""
        state = f"Still missing: {missing}.{enough}" if missing else "Type a name and save."
        self.progress.setText(f"{state}\nBetter views replace these. Click one to take it again.")
        for pose, slot in self.slots.items():
            slot.setAccessibleDescription("taken" if pose in guide.captures else "missing")
            slot.setEnabled(pose in guide.captures)
            slot.update()
        self.save.setEnabled(bool(guide.captures) and self.field.valid)

    def _save(self) -> None:
        views = self.guide.views
        self._session.roster.teach(self.field.text(), lambda: views)
