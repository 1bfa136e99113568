"""The Seen tab: who has appeared in the open sources and when."""

from collections import Counter
from collections.abc import Hashable
from functools import partial

from PyQt6.QtCore import QPoint, QRect, Qt, pyqtSignal
from PyQt6.QtGui import QHideEvent, QShowEvent
from PyQt6.QtWidgets import QWidget

from facetrail.core.geometry import Box
from facetrail.core.wording import counted
from facetrail_ui.core.feed import Feed
from facetrail_ui.core.playback import FileFeed
from facetrail_ui.core.seen import Seen
from facetrail_ui.core.session import Session
from facetrail_ui.core.wording import length, screen_time, time_of_day
from facetrail_ui.widgets import parts
from facetrail_ui.widgets.confirming import ConfirmPane
from facetrail_ui.widgets.parts import column, row, watch
from facetrail_ui.widgets.rows import ListRow, RowList
from facetrail_ui.widgets.theme import person_colour


class SeenPanel(QWidget):
    naming_wanted = pyqtSignal(object, object, QRect)
    """A feed, some of its rows, and the place of the current row in this panel."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._labelling = session, session.labelling
        self._entries: dict[Hashable, tuple[Feed, Seen]] = {}
        self._alike = Counter[tuple[Feed, str | None]]()
        """For each person, the unknown faces that are closest to them."""
        self._state: object = None
        self.pane = ConfirmPane(session)
        """The window gives it its place."""
        self.blank = parts.Blank("seen", "Nobody seen yet", "Faces are listed here as they appear.")
        self.list = RowList("Faces seen", session.roster, blank=self.blank, several=True)
        self.more = parts.button("", self._find_more, "primary")
        self.more.setToolTip("Confirm the unknown faces that are likeliest to be them (Right)")
        self.go = parts.button("Go to next", self._go)
        self.go.setToolTip("Go to their next appearance in the video")
        self.name = parts.button("Name…", self._name)
        self.merge = parts.button("Merge", self._merge)
        self.merge.setToolTip("Select faces that are one person (M)")
        self.switch = parts.button("Show", self._switch)
        buttons, lists = row(self.go, self.merge, self.switch, self.name), (self.list, self.blank)
        self.setLayout(column(*lists, self.more, buttons, margin=10, grow=lists))
        self.list.clicked.connect(self._go)
        self.list.stepped.connect(self._bring_into_view)
        self.list.selection_changed.connect(self._take_selection)
        self.list.keys = {
            **dict.fromkeys(parts.ENTER, self._name),
            Qt.Key.Key_Right: self.more.click,
            Qt.Key.Key_M: self.merge.click,
        }
        self.list.doubleClicked.connect(self._name)
        self.pane.left.connect(self._mark)
        for signal in (session.ticked, session.feeds_changed):
            watch(self, signal, self._refresh)
        self._show()

    def showEvent(self, event: QShowEvent | None) -> None:
        self._refresh()
        self._mark()

    def hideEvent(self, event: QHideEvent | None) -> None:
        self._labelling.mark([])

    def _refresh(self) -> None:
        session = self._session
        versions = [(feed, feed.seen.version) for feed in session.feeds]
        review = session.file and session.file.review.showing
        state = versions, session.file, session.roster.people, review
        if state != self._state and self.isVisible():
            self._state = state
            self._show()

    def _show(self) -> None:
        chosen, before = [self._entries[key] for key in self.list.chosen()], self._entries
        self._entries = {
            (id(feed), seen.key): (feed, seen)
            for feed in self._session.feeds
            for seen in feed.seen.rows()
        }
        self._alike = Counter((feed, seen.closest) for feed, seen in self._entries.values())
        self.list.set_rows([self._row(key, *entry) for key, entry in self._entries.items()])
        if chosen and not self.list.chosen():  # it has got a name, or lost one
            own = {(feed, seen.number) for feed, seen in chosen}
            new = {key: entry for key, entry in self._entries.items() if key not in before}
            self.list.choose([key for key, (feed, s) in new.items() if (feed, s.number) in own])
        self._enable()

    def _row(self, key: Hashable, feed: Feed, seen: Seen) -> ListRow:
        roster = self._session.roster
        details = [_visit_times(seen) if feed.live else screen_time(seen.spans)]
        if isinstance(feed, FileFeed) and feed.covering:
            details.insert(0, "Hidden" if seen.number in feed.review.hidden else "Shown")
        elif seen.closest:
            when = _visit_times(seen) if feed.live else length(seen.seconds)
            details = [f"Closest to {seen.closest}", when]
        if len(self._session.feeds) > 1:
            details.append(feed.title)
        alike = 0 if feed.covering or not seen.name else self._alike[feed, seen.name]
        return ListRow(
            *(key, seen.label, " · ".join(details)),
            partial(roster.thumbnails.of_packed, seen.pictures),
            person_colour(roster, seen.name) if seen.name else None,
            f"+{alike}" if alike else "",
        )

    def _chosen(self) -> tuple[Feed | None, list[Seen]]:
        """The selected rows, if they are of one source."""
        self._refresh()
        entries = [self._entries[key] for key in self.list.chosen()]
        if not entries or entries[0][0] is not entries[-1][0]:
            return None, []
        return entries[0][0], [seen for _, seen in entries]

    def _person(self) -> tuple[Feed, str] | None:
        """Whom to find more of: by the selected row, or else whoever most faces are closest to."""
        feed, chosen = self._chosen()
        if feed and (name := chosen[0].name or chosen[0].closest):
            return (feed, name) if _is_ready(feed) else None
        alike = (pair for pair, _ in self._alike.most_common())
        return next(((feed, name) for feed, name in alike if name and _is_ready(feed)), None)

    def _take_selection(self) -> None:
        self._enable()
        if not self.pane.grid.hasFocus():
            self._mark()
            feed, chosen = self._chosen()
            name = chosen[0].name if len(chosen) == 1 else None
            if (
                feed
                and name
                and self._labelling.feed
                and self._labelling.person != name
                and _is_ready(feed)
            ):
                self._labelling.open(feed, name)

    def _mark(self) -> None:
        keys = self.list.chosen() if self.isVisible() else []
        self._labelling.mark([self._entries[key] for key in keys])

    def _enable(self) -> None:
        (feed, chosen), person = self._chosen(), self._person()
        file, one = self._session.file if self._entries else None, len(chosen) == 1
        self.go.setVisible(file is not None)
        self.go.setEnabled(one and isinstance(feed, FileFeed))
        self.merge.setVisible(bool(self._entries) and not (file and file.covering))
        self.merge.setEnabled(bool(feed and _is_ready(feed) and not one))
        self.switch.setVisible(bool(file and file.covering))
        self.switch.setEnabled(bool(feed and feed.covering and one))
        shown = file and chosen and chosen[0].number not in file.review.hidden
        self.switch.setText("Hide" if shown else "Show")
        self.name.setVisible(bool(self._entries))
        self.name.setEnabled(bool(feed and (one or _is_ready(feed))))
        self.name.setText("Correct…" if one and chosen[0].name else "Name…")
        self.more.setVisible(person is not None)
        self.more.setEnabled(person is not None)
        self.more.setText(parts.short_text(self, "Find more of {}", person[1] if person else ""))

    def _go(self) -> None:
        feed, chosen = self._chosen()
        if feed and len(chosen) == 1:
            self._session.select(feed)
            if isinstance(feed, FileFeed):
                feed.seek(chosen[0].next_start(feed.position))

    def _bring_into_view(self) -> None:
        feed, chosen = self._chosen()
        if isinstance(feed, FileFeed) and len(chosen) == 1 and not chosen[0].is_at(feed.position):
            feed.seek(chosen[0].best_moment)

    def _name(self) -> None:
        if not self.list.chosen() and self.list.rows:
            self.list.choose([self.list.rows[max(self.list.currentIndex().row(), 0)].key])
        feed, chosen = self._chosen()
        if feed and self.name.isEnabled():
            spot = self.list.visualRect(self.list.currentIndex())
            self.list.hold_place()
            self.naming_wanted.emit(feed, chosen, spot.translated(self.list.mapTo(self, QPoint())))

    def _merge(self) -> None:
        feed, chosen = self._chosen()
        if feed:
            self._labelling.merge(feed, chosen)

    def _find_more(self) -> None:
        if person := self._person():
            self.list.setFocus()  # to which the keyboard returns
            self.pane.open(*person, first=[seen for seen in self._chosen()[1] if not seen.name])

    def _switch(self) -> None:
        feed, chosen = self._chosen()
        if isinstance(feed, FileFeed) and feed.cast.shown:
            first = feed.cast.shown.subject(chosen[0].number).boxes[0]
            feed.review.switch_person(float(first["time"]), Box(*first["box"].tolist()))


def _is_ready(feed: Feed) -> bool:
    """For a decision on several rows."""
    return not feed.covering and not (isinstance(feed, FileFeed) and feed.cast.timeline is None)


def _visit_times(seen: Seen) -> str:
    start, end = seen.spans[-1]
    latest = f"Here since {time_of_day(start)}" if seen.here else f"Left at {time_of_day(end)}"
    return f"{latest} · {counted(len(seen.spans), 'time')}" if len(seen.spans) > 1 else latest
