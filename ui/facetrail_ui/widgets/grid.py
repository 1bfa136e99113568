"""Lays the open sources out as large as they fit."""

import math

from PyQt6.QtCore import pyqtSignal
from PyQt6.QtGui import QResizeEvent
from PyQt6.QtWidgets import QWidget

from facetrail_ui.core.feed import Feed
from facetrail_ui.core.session import Session
from facetrail_ui.widgets.parts import watch
from facetrail_ui.widgets.tile import CameraTile

GAP = 3  # points
SHAPE = 16 / 9  # most sources' pictures


class Grid(QWidget):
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
