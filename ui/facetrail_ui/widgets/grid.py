"""The open sources side by side, each with its video, its title, and what is wrong with it."""

import math
import time

from PyQt6.QtCore import QEvent, QRectF, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QPainter, QPaintEvent, QPen, QResizeEvent
from PyQt6.QtWidgets import QFrame, QWidget

from facetrail.cameras.sources import Fault
from facetrail.media.address import Address
from facetrail_ui.core.feed import Feed
from facetrail_ui.core.playback import FileFeed
from facetrail_ui.core.session import Session
from facetrail_ui.core.wording import clock
from facetrail_ui.widgets import painting, parts
from facetrail_ui.widgets.parts import STRETCH, column, row, watch
from facetrail_ui.widgets.reframing import ReframeLayer
from facetrail_ui.widgets.review import ReviewLayer
from facetrail_ui.widgets.theme import colours
from facetrail_ui.widgets.video_view import VideoView

CARD_WIDTH = 380  # points
ROOMY = 260  # points of height below which the card drops its icon and its advice

_RECORDING = QColor("#d92d2d")
_REFITS = (QEvent.Type.Resize, QEvent.Type.DevicePixelRatioChange)

GAP = 3  # points
SHAPE = 16 / 9  # most sources' pictures


class CameraTile(VideoView):
    login_wanted = pyqtSignal()

    def __init__(self, session: Session, feed: Feed) -> None:
        super().__init__(session, feed)
        self.setMinimumSize(120, 80)
        self.layer = ReviewLayer(self, feed) if isinstance(feed, FileFeed) else None
        self.crop = ReframeLayer(self, feed) if isinstance(feed, FileFeed) else None
        self._close = parts.icon_button(
            "close", "Close this source", lambda: session.close_feed(feed), "white"
        )
        self._close.setParent(self)
        self._close.setStyleSheet(
            "* { background: rgba(10, 12, 16, 150); padding: 3px; } *:hover { background: black; }"
        )
        self._sign = parts.Glyph("problem", 32, "danger")
        self.message = parts.heading(scale=1.05, centre=True)
        self._advice = parts.label(role="muted", wrap=True, centre=True)
        self.login = parts.button("Enter the password…", self.login_wanted.emit, "primary")
        self.trust = parts.button("Accept the new certificate", self._trust)
        self.card = QFrame(self)
        self.card.setObjectName("card")
        login = row(STRETCH, self.login, self.trust, STRETCH)
        self.card.setLayout(column(self._sign, self.message, self._advice, login, margin=16))
        self.pressed.connect(lambda: session.select(feed))
        watch(self, feed.changed, self._show_state)
        watch(self, session.feeds_changed, self.update)
        self._show_state()

    def event(self, event: QEvent | None) -> bool:
        if event and event.type() in _REFITS:
            ratio = self.devicePixelRatioF()
            self.feed.fit(int(self.width() * ratio), int(self.height() * ratio))
            self._show_state()
        elif event and event.type() == QEvent.Type.FocusIn and self.feed in self._session.feeds:
            self._session.select(self.feed)
        return super().event(event)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        super().paintEvent(event)
        several = len(self._session.feeds) > 1
        pills = [(self.feed.title, painting.SHADE)] if several else []
        if recording := self.feed.recording:
            pills.append((f"Recording {clock(time.monotonic() - recording.started)}", _RECORDING))
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            left = 8.0
            for text, fill in pills:
                spot = painting.pill_size(painter, text, self.width() * 0.6).translated(left, 8)
                painting.paint_pill(painter, spot, text, fill, painting.WHITE)
                left = spot.right() + 6
            if several and self._session.selected is self.feed:
                painter.setPen(QPen(QColor(colours().accent), 2))
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawRect(QRectF(self.rect()).adjusted(1, 1, -1, -1))

    def _trust(self) -> None:
        if isinstance(self.feed.source, Address):
            self._session.trust(self.feed.source)

    def _show_state(self) -> None:
        feed, trouble, roomy = self.feed, self.feed.trouble, self.height() >= ROOMY
        if trouble:
            self.message.setText(trouble.message)
            retried = "The picture comes as soon as that is put right."
            self._advice.setText(
                retried if trouble.fault else "Close this source and open it again."
            )
        else:
            self.message.setText(f"{'Connecting to' if feed.live else 'Opening'} {feed.title}…")
        self._sign.setVisible(bool(trouble) and roomy)
        refused = bool(trouble and trouble.fault is Fault.WRONG_PASSWORD)
        self._advice.setVisible(bool(trouble) and roomy and not refused)
        self.login.setVisible(refused)
        self.trust.setVisible(bool(trouble and trouble.fault is Fault.CERTIFICATE))
        self.card.setVisible(bool(trouble) or feed.shot is None)
        parts.fit_card(self.card, min(CARD_WIDTH, self.width() - 16))
        self.card.move(self.rect().center() - self.card.rect().center())
        for layer in filter(None, (self.layer, self.crop)):
            layer.setGeometry(self.rect())
        self._close.adjustSize()
        self._close.move(self.width() - self._close.width() - 8, 8)
        self.update()


class Grid(QWidget):
    """Lays the open sources out as large as they fit."""

    tile_added = pyqtSignal(CameraTile)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.tiles: dict[Feed, CameraTile] = {}
        self.setMinimumSize(480, 200)
        watch(self, session.feeds_changed, self._follow)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        self._arrange()

    def _follow(self) -> None:
        for feed in [feed for feed in self.tiles if feed not in self._session.feeds]:
            tile = self.tiles.pop(feed)
            tile.hide()
            tile.deleteLater()
        added = [
            CameraTile(self._session, feed)
            for feed in self._session.feeds
            if feed not in self.tiles
        ]
        for tile in added:
            tile.setParent(self)
            self.tiles[tile.feed] = tile
        self._arrange()
        for tile in added:
            tile.show()
            self.tile_added.emit(tile)

    def _arrange(self) -> None:
        count = len(self.tiles)
        if not count:
            return
        columns = max(
            range(1, count + 1),
            key=lambda n: min(self.width() / n, self.height() / math.ceil(count / n) * SHAPE),
        )
        width = (self.width() + GAP) / columns
        height = (self.height() + GAP) / math.ceil(count / columns)
        for index, tile in enumerate(self.tiles.values()):
            line, place = divmod(index, columns)
            left = (place + max((line + 1) * columns - count, 0) / 2) * width
            top = line * height
            tile.setGeometry(round(left), round(top), round(width) - GAP, round(height) - GAP)
