"""The controls under a video file: play, step, speed, seek, and the timeline."""

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QAction, QMouseEvent
from PyQt6.QtWidgets import QFrame, QScrollArea, QScrollBar, QSlider, QStyle, QToolButton, QWidget

from facetrail_ui.core.lanes import Zoom
from facetrail_ui.core.playback import SPEEDS, FileFeed
from facetrail_ui.core.session import Session
from facetrail_ui.core.wording import clock
from facetrail_ui.widgets import parts
from facetrail_ui.widgets.commands import Commands
from facetrail_ui.widgets.parts import STRETCH, column, row, watch
from facetrail_ui.widgets.timeline import GUTTER, INSET, LANE, Lanes, Ruler

ZOOM_STEP = 2.0  # times, for a key or a button
PLAYED_ON = 1.0  # s; a longer step between two pictures is a seek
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

    def __init__(self, session: Session, commands: Commands) -> None:
        super().__init__()
        self.setObjectName("transport")
        self._session = session
        self._feed: FileFeed | None = None
        self._resume = False
        self._commands, self._position = commands, 0.0
        zoom = self.zoom = Zoom()
        self.bar, self.ruler, self.timeline = SeekBar(), Ruler(zoom), Lanes(session.roster, zoom)
        self.scroller = QScrollBar(Qt.Orientation.Horizontal)
        self.scroller.setAccessibleName("Part of the video that the lanes show")
        self.time = parts.label(role="muted")
        self.time.setMinimumWidth(80)
        self.speed = parts.Options("Speed", (f"{speed:g}×" for speed in SPEEDS))
        self.speed.setToolTip("Speed")
        self.speed.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.speed.setStyleSheet("QComboBox { padding: 3px 8px; }")
        controls, scan = (commands.back, commands.play, commands.forward), commands.scan
        scanner = _button(scan)
        parts.show_text(scanner)
        scan.enabledChanged.connect(scanner.setVisible)
        scanner.setVisible(scan.isEnabled())
        self.mute = _button(commands.mute)
        commands.mute.enabledChanged.connect(self.mute.setVisible)
        left = [*map(_button, controls), self.time]
        right = [scanner, *map(_button, commands.edits), self.mute]
        buttons = row(*left, STRETCH, *right, self.speed, spacing=4)
        buttons.insertSpacing(len(controls), 10)
        zooming = [*map(_button, (commands.zoom_out, commands.zoom_in, commands.zoom_all))]
        for button in zooming:
            button.setStyleSheet("QToolButton { padding: 0 2px; }")
        gutter = QWidget()
        gutter.setLayout(row(*zooming, STRETCH, margin=(5, 0, 0, 0), spacing=2))
        gutter.setFixedWidth(GUTTER)
        seeking = row(gutter, self.bar, margin=(0, 0, SCROLL_BAR, 0), spacing=0)
        lanes = self.lanes = QScrollArea()
        lanes.setMinimumHeight(LANE)
        lanes.setWidget(self.timeline)
        self.timeline.setAutoFillBackground(False)
        lanes.setWidgetResizable(True)
        lanes.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        lanes.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        lanes.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        ruler = row(self.ruler, margin=(0, 0, SCROLL_BAR, 0))
        scroller = row(self.scroller, margin=(GUTTER, 0, SCROLL_BAR, 0))
        items = buttons, seeking, ruler, lanes, scroller
        self.setLayout(column(*items, margin=(10, 6, 10, 0), spacing=0, grow=[lanes]))

        self.speed.activated.connect(self._choose_speed)
        self.bar.sliderPressed.connect(self._begin_drag)
        self.bar.sliderReleased.connect(self._end_drag)
        self.bar.actionTriggered.connect(self._seek)
        self.scroller.actionTriggered.connect(
            lambda: zoom.scroll_to(self.scroller.sliderPosition() / 1000)
        )
        commands.zoom_in.triggered.connect(lambda: zoom.scale(ZOOM_STEP, self._position))
        commands.zoom_out.triggered.connect(lambda: zoom.scale(1 / ZOOM_STEP, self._position))
        commands.zoom_all.triggered.connect(lambda: zoom.show_all())
        commands.trim_start.triggered.connect(lambda: self.timeline.trim_here(0))
        commands.trim_end.triggered.connect(lambda: self.timeline.trim_here(1))
        watch(self, zoom.changed, self._show_zoom)
        watch(self, session.feeds_changed, self._follow)
        watch(self, session.ticked, self._refresh)
        self._follow()
        self._show_zoom()

    def _follow(self) -> None:
        if self._feed:
            self._feed.shot_ready.disconnect(self._show_position)
        if self._feed is not self._session.file:
            self.zoom.show_all()
        self._feed = self._session.file
        if self._feed:
            self._feed.shot_ready.connect(self._show_position)
        self.setVisible(self._feed is not None)
        self._refresh()

    def _refresh(self) -> None:
        if feed := self._feed:
            self.setEnabled(feed.shot is not None)
            self.speed.setCurrentIndex(SPEEDS.index(feed.speed))
            self.zoom.set_length(feed.length)
            self.ruler.refresh(feed)
            self.timeline.refresh(feed, feed.review.lanes)
            for action in (self._commands.trim_start, self._commands.trim_end):
                action.setEnabled(bool(self.timeline.trims))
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
            # The view goes with the playhead, unless the user has scrolled away while it plays.
            jumped = abs(position - self._position) > PLAYED_ON * feed.speed
            followed = self.zoom.start <= self._position <= self.zoom.end
            if position != self._position and (followed or jumped or not feed.playing):
                self.zoom.reveal(position)
            self._position = position
            self.timeline.move_playhead()

    def _show_zoom(self) -> None:
        zoom, scroller = self.zoom, self.scroller
        scroller.setEnabled(not zoom.whole)
        scroller.setMaximum(round((zoom.length - zoom.seconds) * 1000))
        scroller.setPageStep(round(zoom.seconds * 1000))
        scroller.setSingleStep(round(zoom.seconds * 100))
        scroller.setValue(round(zoom.start * 1000))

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
