"""The Seen tab: who has appeared in the open sources, and when."""

import time
from functools import partial

from PyQt6.QtCore import QPoint, QRect, pyqtSignal
from PyQt6.QtGui import QShowEvent
from PyQt6.QtWidgets import QWidget

from facetrail_ui.core.feed import Feed
from facetrail_ui.core.playback import FileFeed
from facetrail_ui.core.seen import Seen
from facetrail_ui.core.session import Session
from facetrail_ui.core.wording import clock, counted, time_of_day
from facetrail_ui.widgets import parts
from facetrail_ui.widgets.parts import column, row, watch
from facetrail_ui.widgets.rows import Row, RowList
from facetrail_ui.widgets.theme import person_colour

STILL_HERE = 1.0  # s since a face was last sampled
LISTED_SPANS = 4


class SeenPanel(QWidget):
    naming_wanted = pyqtSignal(Seen, QRect)
    """With the place of its row, in this panel."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._entries: dict[object, tuple[Feed, Seen]] = {}
        self._state: object = None
        self.list = RowList("Faces seen")
        advice = "Faces are listed here as they appear. The list is not saved."
        self.blank = parts.Blank("seen", "Nobody seen yet", advice)
        self.go = parts.button("Go to next", self._go)
        self.go.setToolTip("Go to their next appearance in the video")
        self.name = parts.button("Name…", self._name)
        self.setLayout(column(self.list, self.blank, row(self.go, self.name), margin=10))
        self.list.clicked.connect(self._go)
        self.list.activated.connect(self._name)
        self.list.selection_changed.connect(self._enable)
        watch(self, session.ticked, self._refresh)
        self._enable()

    def showEvent(self, event: QShowEvent | None) -> None:
        self._refresh()

    def _refresh(self) -> None:
        feeds = self._session.feeds
        now = int(time.time()) if any(feed.live for feed in feeds) else 0
        state = now, [(id(feed), feed.seen.version) for feed in feeds]
        if state == self._state or not self.isVisible():
            return
        self._state = state
        self._entries = {
            (id(feed), seen.name or seen.number): (feed, seen)
            for feed in feeds
            for seen in feed.seen.rows()
        }
        self.list.set_rows([self._row(key, *entry) for key, entry in self._entries.items()])
        self.list.setVisible(bool(self._entries))
        self.blank.setVisible(not self._entries)
        self._enable()

    def _row(self, key: object, feed: Feed, seen: Seen) -> Row:
        when = _live_times(seen) if feed.live else _file_times(seen)
        detail = f"{when} · {feed.title}" if len(self._session.feeds) > 1 else when
        ring = person_colour(self._session.roster, seen.name) if seen.name else None
        return Row(key, seen.label, detail, partial(getattr, seen.views, "portrait", None), ring)

    def _chosen(self) -> tuple[Feed, Seen] | tuple[None, None]:
        return next((self._entries[key] for key in self.list.chosen()), (None, None))

    def _enable(self) -> None:
        feed, seen = self._chosen()
        self.go.setVisible(bool(self._entries) and any(not f.live for f in self._session.feeds))
        self.go.setEnabled(isinstance(feed, FileFeed))
        self.name.setVisible(bool(self._entries))
        self.name.setEnabled(bool(seen and seen.views))
        self.name.setText("Wrong name?" if seen and seen.name else "Name…")

    def _go(self) -> None:
        feed, seen = self._chosen()
        if seen and feed in self._session.feeds:
            self._session.select(feed)
            if isinstance(feed, FileFeed):
                feed.seek(seen.next_start(feed.position))

    def _name(self) -> None:
        _, seen = self._chosen()
        if seen and seen.views:
            spot = self.list.visualRect(self.list.currentIndex())
            self.naming_wanted.emit(seen, spot.translated(self.list.mapTo(self, QPoint())))


def _file_times(seen: Seen) -> str:
    spans = ["–".join(dict.fromkeys(map(clock, span))) for span in seen.spans[:LISTED_SPANS]]
    return ", ".join(spans + ["…"] * (len(seen.spans) > LISTED_SPANS))


def _live_times(seen: Seen) -> str:
    start, end = seen.spans[-1]
    here = time.time() - end < STILL_HERE
    latest = f"Here since {time_of_day(start)}" if here else f"Left at {time_of_day(end)}"
    return f"{latest} · {counted(len(seen.spans), 'time')}" if len(seen.spans) > 1 else latest
