"""The card that opens beside a face, to name it or to say that its name is wrong."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial

from PyQt6.QtCore import QPoint, QRect, QSize, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QKeyEvent
from PyQt6.QtWidgets import QCheckBox, QFrame, QGraphicsDropShadowEffect, QPushButton, QWidget

from facetrail_ui.core.roster import Roster
from facetrail_ui.core.targets import Act, CardTarget
from facetrail_ui.widgets import parts
from facetrail_ui.widgets.dialogs import NameField
from facetrail_ui.widgets.parts import STRETCH, column, row, watch
from facetrail_ui.widgets.video_view import VideoView

WIDTH = 300  # points; it fits the sidebar
GAP, EDGE = 12, 6  # points from the face, and from the window's edge


class NameCard(QFrame):
    """It is no popup but a part of the window, where input methods work on every system."""

    closed = pyqtSignal()

    def __init__(self, window: QWidget, roster: Roster, target: CardTarget) -> None:
        super().__init__(window)
        self._whole, name = target, target.name
        self._beside = QRect()
        self.setObjectName("card")
        self.setAccessibleName("Name this face")
        self.field = NameField(roster)
        self.save = self._button("Save", lambda it: partial(it.give, self.field.text()), "primary")
        self.title = parts.heading(name or "Who is this?")
        advice = "Is this someone else?" if name else "Type a name, and press Enter."
        words = column(
            self.title, parts.label(target.detail or advice, "muted", wrap=True), spacing=2
        )
        words.setAlignment(Qt.AlignmentFlag.AlignVCenter)
        close = parts.icon_button("close", "Cancel", self.dismiss)
        self._portrait = parts.PortraitView(56)
        top = row(self._portrait, words, column(close, STRETCH), spacing=10, grow=[words])
        self.only = QCheckBox("Only this appearance")
        self.only.setToolTip("Leave the other times that this face is on screen as they are")
        self.only.toggled.connect(self._check)
        self.wrong = self._button("Wrong name", lambda it: it.deny, "danger")
        self.wrong.setToolTip(parts.tooltip(f"Remember that this face is not {name}"))
        self.right = self._button("Right, keep this view", lambda it: partial(it.give, name or ""))
        self.right.setToolTip(parts.tooltip(f"Add this view to the photos of {name}"))
        closest = target.closest or ""
        self.guess = self._button("", lambda it: partial(it.give, closest))
        self.guess.setText(parts.short_text(self, "It is {}", closest))
        self.guess.setToolTip(parts.tooltip(f"This face is closest to {closest}"))
        self.no_face = self._button("Not a face", lambda it: it.hide)
        self.split = self._button("Split here", lambda it: it.split)
        self.split.setToolTip("From this frame on, it is someone else")
        if name:
            self.field.setPlaceholderText("The right name")
        naming = row(self.field, self.save), self.field.hint, row(self.only)
        others = row(self.wrong, self.right, self.guess), row(self.no_face, self.split)
        self.setLayout(column(top, *naming, *others, margin=14, spacing=10))
        shadow = QGraphicsDropShadowEffect(self)
        shadow.setBlurRadius(24)
        shadow.setOffset(0, 4)
        shadow.setColor(QColor(0, 0, 0, 110))
        self.setGraphicsEffect(shadow)
        self.field.textChanged.connect(self._check)
        watch(self, roster.thumbnails.arrived, self._show_portrait)
        self._show_portrait()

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
        target = self._target()
        self.only.setVisible(self._whole.appearance is not None)
        self.wrong.setVisible(bool(target.name))
        self.right.setVisible(bool(target.name) and not target.confirmed)
        self.guess.setVisible(bool(target.closest))
        self.no_face.setVisible(target.hide is not None)
        self.split.setVisible(target.split is not None)
        self.save.setEnabled(self.field.valid)
        self.field.hint.setVisible(bool(self.field.hint.text()))
        layout, window, face = self.layout(), self.window(), self._beside
        assert layout and window
        parts.fit_card(self, max(WIDTH, layout.totalMinimumSize().width()))
        views = [view for view in window.findChildren(VideoView) if view.isVisible()]
        pictures = [QRect(view.mapTo(window, QPoint()), view.size()) for view in views]
        listed = not any(picture.intersects(face) for picture in pictures)
        self.move(place_beside(face, self.size(), window.rect(), pictures if listed else []))

    def _target(self) -> CardTarget:
        return (self.only.isChecked() and self._whole.appearance) or self._whole

    def _button(
        self, text: str, choose: Callable[[CardTarget], Act | None], role: str = ""
    ) -> QPushButton:
        def clicked() -> None:
            if act := choose(self._target()):
                act()
            self.dismiss()

        return parts.button(text, clicked, role)

    def _show_portrait(self) -> None:
        self._portrait.pixels = self._whole.picture()
        self._portrait.update()


def place_beside(face: QRect, size: QSize, room: QRect, spared: Sequence[QRect]) -> QPoint:
    """The corner for a card: on the first side where it covers neither the face nor `spared`.

    Where there is none, it covers as little as it can, of the face above all.
    """
    width, height = size.width(), size.height()
    cards = [
        QRect(
            max(min(left, room.width() - width - EDGE), EDGE),
            max(min(top, room.height() - height - EDGE), EDGE),
            *(width, height),
        )
        for left, top in [
            (face.right() + GAP, face.top()),
            (face.left(), face.bottom() + GAP),
            (face.left() - GAP - width, face.top()),
            (face.left(), face.top() - GAP - height),
            *itertools.product([room.width(), 0], [room.height(), 0]),
        ]
    ]

    def covered(card: QRect, rects: Sequence[QRect]) -> int:
        return sum((card & each).width() * (card & each).height() for each in rects)

    return min(cards, key=lambda card: (covered(card, [face]), covered(card, spared))).topLeft()
