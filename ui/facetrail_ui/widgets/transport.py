"""The controls under a video file: play, step, speed, seek, and the timeline."""

from collections.abc import Sequence

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QAction, QMouseEvent
from PyQt6.QtWidgets import QFrame, QScrollArea, QSlider, QStyle, QToolButton

from facetrail_ui.core.playback import SPEEDS, FileFeed
from facetrail_ui.core.session import Session
from facetrail_ui.core.wording import clock
from facetrail_ui.widgets import parts
from facetrail_ui.widgets.parts import STRETCH, column, row, watch
from facetrail_ui.widgets.timeline import GUTTER, INSET, LANE, Lanes

LANES_SHARE = 0.16  # of the stage's height
SCROLL_BAR = 10  # points, as in the style sheet


class SeekBar(QSlider):
    """In milliseconds. A click goes straight to that time, where Qt's own slider takes a step."""

    def __init__(self) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setAccessibleName("Position in the video")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSingleStep(1000)
        self.setPageStep(10_000)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        self.setSliderDown(True)
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        if event and self.isSliderDown():
            x, span = round(event.position().x()) - INSET, self.width() - 2 * INSET
            self.setSliderPosition(QStyle.sliderValueFromPosition(0, self.maximum(), x, span))

    def mouseReleaseEvent(self, event: QMouseEvent | None) -> None:
        self.setSliderDown(False)


class Transport(QFrame):
    """Follows the file that was selected last."""

    def __init__(
        self, session: Session, controls: Sequence[QAction], edits: Sequence[QAction], scan: QAction
    ) -> None:
        super().__init__()
        self.setObjectName("transport")
        self._session = session
        self._feed: FileFeed | None = None
        self._resume = False
        self.bar, self.timeline = SeekBar(), Lanes(session.roster)
        self.time = parts.label(role="muted")
        self.time.setMinimumWidth(80)
        self.speed = parts.Options("Speed", (f"{speed:g}×" for speed in SPEEDS))
        self.speed.setToolTip("Speed")
        self.speed.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.speed.setStyleSheet("QComboBox { padding: 3px 8px; }")
        scanner = _button(scan)
        parts.show_text(scanner)
        scan.enabledChanged.connect(scanner.setVisible)
        scanner.setVisible(scan.isEnabled())
        left, right = [*map(_button, controls), self.time], [scanner, *map(_button, edits)]
        buttons = row(*left, STRETCH, *right, self.speed, spacing=4)
        buttons.insertSpacing(len(controls), 10)
        seeking = row(self.bar, margin=(GUTTER, 0, SCROLL_BAR, 0))
        lanes = self._lanes = QScrollArea()
        lanes.setWidget(self.timeline)
        self.timeline.setAutoFillBackground(False)
        lanes.setWidgetResizable(True)
        lanes.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        lanes.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setLayout(column(buttons, seeking, lanes, margin=(10, 6, 10, 8), spacing=2))

        self.speed.activated.connect(self._choose_speed)
        self.bar.sliderPressed.connect(self._begin_drag)
        self.bar.sliderReleased.connect(self._end_drag)
        self.bar.actionTriggered.connect(self._seek)
        watch(self, session.feeds_changed, self._follow)
        watch(self, session.ticked, self._refresh)
        self._follow()

    def fit(self, height: int) -> None:
        """The room for lanes follows the stage alone, so that a new face never moves the video."""
        self._lanes.setFixedHeight(max(2, int(height * LANES_SHARE / LANE)) * LANE)

    def _follow(self) -> None:
        if self._feed:
            self._feed.shot_ready.disconnect(self._show_position)
        self._feed = self._session.file
        if self._feed:
            self._feed.shot_ready.connect(self._show_position)
        self.setVisible(self._feed is not None)
        self._refresh()

    def _refresh(self) -> None:
        if feed := self._feed:
            self.setEnabled(feed.shot is not None)
            self.speed.setCurrentIndex(SPEEDS.index(feed.speed))
            self.timeline.refresh(feed)
            self._show_position()

    def _show_position(self) -> None:
        if feed := self._feed:
            position = feed.length if feed.ended else feed.position
            if not self.bar.isSliderDown():
                self.bar.setMaximum(round(feed.length * 1000))
                self.bar.setValue(round(position * 1000))
            total = f" / {clock(feed.duration)}" if feed.duration else ""
            title = f"  ·  {feed.title}" if len(self._session.feeds) > 1 else ""
            self.time.setText(clock(position) + total + title)
            self.timeline.move_playhead()

    def _choose_speed(self, index: int) -> None:
        if self._feed:
            self._feed.set_speed(SPEEDS[index])

    def _begin_drag(self) -> None:
        if self._feed:
            self._resume = self._feed.playing
            self._feed.play(False)

    def _end_drag(self) -> None:
        self._seek()
        if self._feed:
            self._feed.play(self._resume)

    def _seek(self) -> None:
        if self._feed:
            self._feed.seek(self.bar.sliderPosition() / 1000, rough=self.bar.isSliderDown())


def _button(action: QAction) -> QToolButton:
    made = QToolButton()
    made.setDefaultAction(action)
    made.setIconSize(parts.ICON)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return made
