"""The card that opens beside a face, to name it or to say that its name is wrong."""

from collections.abc import Callable, Sequence

from PyQt6.QtCore import QPoint, QRect, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QKeyEvent
from PyQt6.QtWidgets import QFrame, QGraphicsDropShadowEffect, QPushButton, QWidget

from facetrail.core.faces import FaceView
from facetrail_models.arrays import Image
from facetrail_ui.core.roster import Roster
from facetrail_ui.widgets import parts
from facetrail_ui.widgets.dialogs import NameField
from facetrail_ui.widgets.parts import STRETCH, column, row

WIDTH = 336  # points
GAP = 12  # points from the face, and from the window's edge


class NameCard(QFrame):
    """It is no popup but a part of the window, where input methods work on every system."""

    closed = pyqtSignal()

    def __init__(
        self,
        window: QWidget,
        roster: Roster,
        picture: Image | None,
        name: str | None,
        with_views: Callable[[Callable[[Sequence[FaceView]], object]], object],
    ) -> None:
        """`with_views` hands the face's views to a function, now or once they are unpacked."""
        super().__init__(window)
        self._roster, self._name, self._with_views = roster, name, with_views
        self._beside = QRect()
        self.setObjectName("card")
        self.setAccessibleName("Name this face")
        self.field = NameField(roster)
        self.save = parts.button("Save", self._save, "primary")
        self.wrong: QPushButton | None = None
        self.title = parts.heading(name or "Who is this?")
        advice = "Is this someone else?" if name else "Type a name, and press Enter."
        words = column(self.title, parts.label(advice, "muted", wrap=True), spacing=2)
        words.setAlignment(Qt.AlignmentFlag.AlignVCenter)
        close = parts.icon_button("close", "Cancel", self.dismiss)
        top = row(parts.Portrait(56, picture), words, column(close, STRETCH), spacing=10)
        top.setStretch(1, 1)
        layout = column(top, row(self.field, self.save), self.field.hint, margin=14, spacing=10)
        if name:
            self.field.setPlaceholderText("The right name")
            self.wrong = parts.button("Wrong name", self._deny, "danger")
            self.wrong.setToolTip(parts.tooltip(f"Remember that this face is not {name}"))
            self.right = parts.button("Right, keep this view", lambda: self._teach(name))
            self.right.setToolTip(parts.tooltip(f"Add this view to the photos of {name}"))
            layout.addLayout(row(self.wrong, self.right))
        self.setLayout(layout)
        shadow = QGraphicsDropShadowEffect(self)
        shadow.setBlurRadius(24)
        shadow.setOffset(0, 4)
        shadow.setColor(QColor(0, 0, 0, 110))
        self.setGraphicsEffect(shadow)
        self.field.textChanged.connect(self._check)

    def open_beside(self, face: QRect) -> None:
        """`face` is in the window's coordinates."""
        self._beside = face
        self._check()
        self.show()
        self.raise_()
        self.field.setFocus()

    def dismiss(self) -> None:
        if not self.isHidden():
            self.hide()
            self.closed.emit()
            self.deleteLater()

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        assert event
        if event.key() == Qt.Key.Key_Escape:
            self.dismiss()
        elif event.key() in parts.ENTER:
            focused = self.focusWidget()
            (focused if isinstance(focused, QPushButton) else self.save).click()

    def _check(self) -> None:
        self.save.setEnabled(self.field.valid)
        self.field.hint.setVisible(bool(self.field.hint.text()))
        layout, window, face = self.layout(), self.window(), self._beside
        assert layout and window
        parts.fit_card(self, max(WIDTH, layout.totalMinimumSize().width()))
        left = face.right() + GAP
        if left + self.width() > window.width() - GAP:
            left = face.left() - GAP - self.width()
        top = min(face.top(), window.height() - self.height() - GAP)
        self.move(QPoint(max(left, GAP), max(top, GAP)))

    def _save(self) -> None:
        self._teach(self.field.text())

    def _teach(self, typed: str) -> None:
        roster, before = self._roster, self._name
        self._with_views(lambda views: roster.teach(typed, views, instead_of=before))
        self.dismiss()

    def _deny(self) -> None:
        roster, name = self._roster, self._name
        assert name
        self._with_views(lambda views: roster.correct(name, views))
        self.dismiss()
