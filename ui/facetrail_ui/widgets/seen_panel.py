"""The Seen tab: who has appeared in the open sources and when, and who may be one person."""

from functools import partial

from PyQt6.QtCore import QPoint, QRect, pyqtSignal
from PyQt6.QtGui import QShowEvent
from PyQt6.QtWidgets import QWidget

from facetrail.core.geometry import Box
from facetrail_ui.core.feed import Feed
from facetrail_ui.core.playback import FileFeed
from facetrail_ui.core.seen import Seen
from facetrail_ui.core.session import Session
from facetrail_ui.core.wording import counted, screen_time, time_of_day
from facetrail_ui.widgets import parts
from facetrail_ui.widgets.parts import column, row, watch
from facetrail_ui.widgets.rows import ListRow, RowList
from facetrail_ui.widgets.theme import person_colour

OFFERED = 2  # likely merges at a time; the next moves up as one is settled


class MergeOffer(QWidget):
    """Two faces of a file that are likely to be one person."""

    declined = pyqtSignal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.pair: tuple[FileFeed, Seen, Seen] | None = None
        self._thumbnails = session.roster.thumbnails
        self._portraits = parts.PortraitView(44), parts.PortraitView(44)
        self.text = parts.label(role="muted", wrap=True)
        self.merge = parts.button("Merge", self._merge)
        self.decline = parts.icon_button("close", "They are two people", self.declined.emit)
        items = *self._portraits, self.text, self.merge, self.decline
        self.setLayout(row(*items, spacing=4, grow=[self.text]))
        watch(self, self._thumbnails.arrived, lambda: self.offer(self.pair))

    def offer(self, pair: tuple[FileFeed, Seen, Seen] | None) -> None:
        self.pair = pair
        self.setVisible(pair is not None)
        if pair:
            self.text.setText(f"{pair[1].label}\n{pair[2].label}")
            for portrait, seen in zip(self._portraits, pair[1:], strict=True):
                portrait.pixels = self._thumbnails.of_packed(seen.pictures)
                portrait.update()

    def _merge(self) -> None:
        if self.pair:
            file, one, other = self.pair
            self.offer(None)  # a double click must not take the next offer unseen
            file.cast.merge(one, other)


class SeenPanel(QWidget):
    naming_wanted = pyqtSignal(object, Seen, QRect)
    """A feed, one of its rows, and the place of that row in this panel."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._entries: dict[object, tuple[Feed, Seen]] = {}
        self._declined: set[object] = set()
        self._state: object = None
        self.blank = parts.Blank("seen", "Nobody seen yet", "Faces are listed here as they appear.")
        self.list = RowList("Faces seen", session.roster, blank=self.blank, several=True)
        self.go = parts.button("Go to next", self._go)
        self.go.setToolTip("Go to their next appearance in the video")
        self.name = parts.button("Name…", self._name)
        self.merge = parts.button("Merge", self._merge)
        self.merge.setToolTip("Select two faces that are one person")
        self.switch = parts.button("Show", self._switch)
        self._question = parts.heading("The same person?", 1.0)
        self.offers = [MergeOffer(session) for _ in range(OFFERED)]
        offers = column(self._question, *self.offers, spacing=4)
        buttons, lists = row(self.go, self.merge, self.switch, self.name), (self.list, self.blank)
        self.setLayout(column(*lists, buttons, offers, margin=10, grow=lists))
        self.list.clicked.connect(self._go)
        self.list.activated.connect(self._name)
        self.list.selection_changed.connect(self._enable)
        for offer in self.offers:
            offer.declined.connect(partial(self._decline, offer))
        for signal in (session.ticked, session.feeds_changed):
            watch(self, signal, self._refresh)
        self._show()

    def showEvent(self, event: QShowEvent | None) -> None:
        self._refresh()

    def _refresh(self) -> None:
        session = self._session
        versions = [(feed, feed.seen.version) for feed in session.feeds]
        review = session.file and session.file.review.showing
        state = versions, session.file, session.roster.people, review
        if state != self._state and self.isVisible():
            self._state = state
            self._show()

    def _show(self) -> None:
        session, file = self._session, self._session.file
        self._entries = {
            (id(feed), seen.key): (feed, seen)
            for feed in session.feeds
            for seen in feed.seen.rows()
        }
        self.list.set_rows([self._row(key, *entry) for key, entry in self._entries.items()])
        pairs = [(file, *pair) for pair in file.cast.merges] if file else []
        pairs = [pair for pair in pairs if _identity(*pair) not in self._declined]
        for index, offer in enumerate(self.offers):
            offer.offer(pairs[index] if index < len(pairs) else None)
        self._question.setVisible(bool(pairs))
        self._enable()

    def _row(self, key: object, feed: Feed, seen: Seen) -> ListRow:
        roster = self._session.roster
        when = _visit_times(seen) if feed.live else screen_time(seen.spans)
        if isinstance(feed, FileFeed) and feed.covering:
            when = f"{'Hidden' if seen.number in feed.review.hidden else 'Shown'} · {when}"
        detail = f"{when} · {feed.title}" if len(self._session.feeds) > 1 else when
        ring = person_colour(roster, seen.name) if seen.name else None
        return ListRow(
            key, seen.label, detail, partial(roster.thumbnails.of_packed, seen.pictures), ring
        )

    def _chosen(self, count: int = 1) -> tuple[Feed | None, list[Seen]]:
        """The selected rows, if there are this many and they are of one source."""
        self._refresh()
        entries = [self._entries[key] for key in self.list.chosen()]
        if len(entries) != count or entries[0][0] is not entries[-1][0]:
            return None, []
        return entries[0][0], [seen for _, seen in entries]

    def _enable(self) -> None:
        (feed, chosen), (both, _) = self._chosen(), self._chosen(2)
        file = self._session.file if self._entries else None
        self.go.setVisible(file is not None)
        self.merge.setVisible(bool(file and not file.covering))
        self.switch.setVisible(bool(file and file.covering))
        self.switch.setEnabled(bool(feed and feed.covering))
        shown = file and chosen and chosen[0].number not in file.review.hidden
        self.switch.setText("Hide" if shown else "Show")
        self.go.setEnabled(isinstance(feed, FileFeed))
        self.merge.setEnabled(isinstance(both, FileFeed) and bool(both.cast.timeline))
        self.name.setVisible(bool(self._entries))
        self.name.setEnabled(bool(chosen))
        self.name.setText("Correct…" if chosen and chosen[0].name else "Name…")

    def _go(self) -> None:
        feed, chosen = self._chosen()
        if feed:
            self._session.select(feed)
            if isinstance(feed, FileFeed):
                feed.seek(chosen[0].next_start(feed.position))

    def _name(self) -> None:
        feed, chosen = self._chosen()
        if feed:
            spot = self.list.visualRect(self.list.currentIndex())
            self.naming_wanted.emit(feed, *chosen, spot.translated(self.list.mapTo(self, QPoint())))

    def _merge(self) -> None:
        feed, chosen = self._chosen(2)
        if isinstance(feed, FileFeed):
            feed.cast.merge(*chosen)

    def _switch(self) -> None:
        feed, chosen = self._chosen()
        if isinstance(feed, FileFeed) and feed.cast.shown:
            first = feed.cast.shown.subject(chosen[0].number).boxes[0]
            feed.review.switch_person(float(first["time"]), Box(*first["box"].tolist()))

    def _decline(self, offer: MergeOffer) -> None:
        if offer.pair:
            self._declined.add(_identity(*offer.pair))
        self._show()


def _identity(file: FileFeed, one: Seen, other: Seen) -> object:
    return file.path, frozenset([one.number, other.number])


def _visit_times(seen: Seen) -> str:
    start, end = seen.spans[-1]
    latest = f"Here since {time_of_day(start)}" if seen.here else f"Left at {time_of_day(end)}"
    return f"{latest} · {counted(len(seen.spans), 'time')}" if len(seen.spans) > 1 else latest
