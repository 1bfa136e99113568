"""Shows notices over the bottom of the video."""

from collections import deque

from PyQt6.QtCore import QEvent, QObject, QTimer
from PyQt6.QtWidgets import QFrame, QWidget

from facetrail_ui.core.signals import Notice
from facetrail_ui.widgets import parts
from facetrail_ui.widgets.dialogs import show_lines

SHOWN = 5000  # ms
PROBLEM_SHOWN = 15_000  # ms
WIDEST = 560  # points


class Toast(QFrame):
    """A new notice takes the place of the last, except that problems wait for each other."""

    def __init__(self, over: QWidget) -> None:
        super().__init__(over)
        self.setObjectName("card")
        self.setAccessibleName("Notice")
        self.notice: Notice | None = None
        self._over = over
        self._waiting: deque[Notice] = deque(maxlen=3)
        self._good = parts.Glyph("done", 20, "good")
        self._bad = parts.Glyph("problem", 20, "danger")
        self.text = parts.label(wrap=True)
        self.details = parts.button("Details", self._show_details)
        close = parts.icon_button("close", "Dismiss", self._next)
        items = self._good, self._bad, self.text, self.details, close
        self.setLayout(parts.row(*items, margin=(14, 7, 7, 7), grow=[self.text]))
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._next)
        over.installEventFilter(self)
        self.hide()

    def announce(self, notice: Notice) -> None:
        if not (self.notice and self.notice.problem and notice.problem):
            self._waiting.appendleft(notice)
            self._next()
        elif notice != self.notice and notice not in self._waiting:
            self._waiting.append(notice)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if event and event.type() == QEvent.Type.Resize and self.notice:
            self._place()
        return False

    def _next(self) -> None:
        notice = self.notice = self._waiting.popleft() if self._waiting else None
        self.setVisible(notice is not None)
        if notice:
            self.text.setText(notice.text)
            self._good.setVisible(not notice.problem)
            self._bad.setVisible(notice.problem)
            self.details.setVisible(bool(notice.details))
            self._timer.start(PROBLEM_SHOWN if notice.problem or notice.details else SHOWN)
            self._place()
            self.raise_()

    def _place(self) -> None:
        extras = 100 + self.details.isVisible() * (self.details.sizeHint().width() + 8)
        wanted = self.text.fontMetrics().horizontalAdvance(self.text.text()) + extras
        parts.fit_card(self, min(wanted, WIDEST, self._over.width() - 24))
        self.move(
            (self._over.width() - self.width()) // 2, self._over.height() - self.height() - 14
        )

    def _show_details(self) -> None:
        if self.notice:
            show_lines(self, self.notice.text, self.notice.details)
