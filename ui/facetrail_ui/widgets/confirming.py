"""The grid of faces to confirm: those that are likeliest to be one person, the likeliest first."""

from collections.abc import Sequence
from functools import partial

from PyQt6 import sip
from PyQt6.QtCore import (
    QEvent,
    QItemSelectionModel,
    QModelIndex,
    QPointF,
    QRect,
    QRectF,
    QSize,
    Qt,
    pyqtSignal,
)
from PyQt6.QtGui import QColor, QFontMetrics, QKeyEvent, QMouseEvent, QPainter, QPen, QResizeEvent
from PyQt6.QtWidgets import (
    QApplication,
    QFrame,
    QPushButton,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from facetrail.core.wording import counted
from facetrail.library.ranking import LIKELY
from facetrail_ui.core.feed import Feed
from facetrail_ui.core.playback import FileFeed
from facetrail_ui.core.roster import Roster
from facetrail_ui.core.seen import Seen
from facetrail_ui.core.session import Session
from facetrail_ui.core.wording import length, time_of_day
from facetrail_ui.widgets import parts
from facetrail_ui.widgets.painting import SHADE, WHITE, paint_pill, pill_size
from facetrail_ui.widgets.parts import STRETCH, column, row, watch
from facetrail_ui.widgets.rows import ListRow, RowList
from facetrail_ui.widgets.theme import colours

TILE = 100  # points, at least; tiles grow to fill their row
WIDTH = 4 * TILE + 36  # points
TICK = 36  # points, the corner of a tile in which a click ticks it
SCROLL_BAR = 12  # points

_Flag = QItemSelectionModel.SelectionFlag


class _TileDelegate(QStyledItemDelegate):
    def __init__(self, grid: "FaceGrid") -> None:
        super().__init__(grid)
        self._grid = grid

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex) -> QSize:
        return self._grid.gridSize()

    def paint(
        self, painter: QPainter | None, option: QStyleOptionViewItem, index: QModelIndex
    ) -> None:
        assert painter
        face, look, cell = self._grid.rows[index.row()], colours(), QRectF(option.rect)
        chosen, focused, hovered = (
            bool(option.state & getattr(QStyle.StateFlag, f"State_{state}"))
            for state in ("Selected", "HasFocus", "MouseOver")
        )
        area = QRectF(cell.left(), cell.top(), cell.width(), cell.width()).adjusted(3, 3, -3, -3)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if chosen or focused:
            painter.setPen(QPen(QColor(look.text), 1.5) if not chosen else Qt.PenStyle.NoPen)
            painter.setBrush(QColor(look.accent) if chosen else Qt.BrushStyle.NoBrush)
            painter.drawRoundedRect(area.adjusted(-2, -2, 2, 2), 13, 13)
        inner = area.adjusted(2, 2, -2, -2) if chosen else area
        parts.paint_portrait(painter, inner, face.portrait(), rounding=0.11)
        if chosen or hovered or self._grid.ticking:
            _paint_tick(painter, area.topLeft() + QPointF(16, 16), chosen)
        painter.setFont(parts.scaled_font(option.font, 0.8, bold=True))
        pill = pill_size(painter, face.badge).adjusted(0, 0, -1, -3)
        pill.moveBottomRight(area.bottomRight() - QPointF(6, 6))
        paint_pill(painter, pill, face.badge, SHADE, WHITE)
        painter.setFont(font := parts.scaled_font(option.font, 0.86))
        painter.setPen(QColor(look.good if face.key in self._grid.likely else look.muted))
        line = QRectF(cell.left(), area.bottom() + 3, cell.width(), option.fontMetrics.height())
        room, elide = int(line.width()) - 4, Qt.TextElideMode.ElideRight
        painter.drawText(
            line, parts.CENTRE, QFontMetrics(font).elidedText(face.detail, elide, room)
        )
        painter.restore()


def _paint_tick(painter: QPainter, centre: QPointF, ticked: bool) -> None:
    painter.setPen(QPen(WHITE, 1.7, cap=Qt.PenCapStyle.RoundCap))
    painter.setBrush(QColor(colours().accent) if ticked else QColor(0, 0, 0, 70))
    painter.drawEllipse(centre, 9, 9)
    if ticked:
        painter.drawPolyline(*(centre + QPointF(*xy) for xy in [(-4, 0.3), (-1, 3.3), (4, -3)]))


class FaceGrid(RowList):
    """Selects as any list does. From Space or a tile's circle on, clicks and Space tick tiles."""

    ticking = False
    likely: Sequence[int] = ()
    """The keys of the faces that are more likely the person than not."""

    def __init__(self, roster: Roster, blank: parts.Blank) -> None:
        super().__init__("Faces to confirm", roster, blank=blank, several=True)
        self.setItemDelegate(_TileDelegate(self))
        self.setFlow(RowList.Flow.LeftToRight)
        self.setWrapping(True)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        room = self.width() - SCROLL_BAR
        side = room // max(room // TILE, 1)
        self.setGridSize(QSize(side, side + self.fontMetrics().height() + 8))
        super().resizeEvent(event)

    def keyboardSearch(self, search: str | None) -> None:
        """A slip beside Y or N must not select another face."""

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        assert event
        if event.key() == Qt.Key.Key_Space:
            self._tick(self.currentIndex())
        else:
            super().keyPressEvent(event)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        assert event
        index = self.indexAt(event.pos())
        circle = QRect(self.visualRect(index).topLeft(), QSize(TICK, TICK))
        plain = not event.modifiers() and event.button() == Qt.MouseButton.LeftButton
        if index.isValid() and plain and (self.ticking or circle.contains(event.pos())):
            self._tick(index)
        else:
            super().mousePressEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent | None) -> None:
        self.mousePressEvent(event)

    def selectionCommand(self, index: QModelIndex, event: QEvent | None = None) -> _Flag:
        command = super().selectionCommand(index, event)
        plain = isinstance(event, QKeyEvent | QMouseEvent) and not event.modifiers()
        return _Flag.NoUpdate if self.ticking and plain else command

    def _tick(self, index: QModelIndex) -> None:
        command, self.ticking = _Flag.Toggle if self.ticking else _Flag.ClearAndSelect, True
        self._selection.setCurrentIndex(index, command)
        self._repaint_rows()
        self.stepped.emit()


class ConfirmPane(QFrame):
    left = pyqtSignal()
    """It has closed, and has given the keyboard back."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("panel")
        self.setAccessibleName("Confirm faces")
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self._session, self._labelling = session, session.labelling
        self._shown: object = None
        self._opener: QWidget | None = None
        self._faces: dict[object, Seen] = {}
        self._portrait = parts.PortraitView(52)
        self.title, self._count = parts.heading(), parts.label(role="muted", wrap=True)
        self.blank = parts.Blank("done", "All done", "No other unknown face is like them.")
        self.grid = FaceGrid(session.roster, self.blank)
        self.yes = parts.button("", partial(self._answer, accepted=True), "primary")
        self.no = parts.button("", partial(self._answer, accepted=False))
        self.likely = parts.button("", self._choose_likely)
        self.next = parts.button("", self._go_on)
        close = parts.icon_button("close", "Close (Esc)", self._leave)
        keys = parts.label(
            "Y accepts · N rejects · Space ticks · P next person", "muted", wrap=True
        )
        keys.setAlignment(parts.CENTRE)
        words = column(STRETCH, self.title, self._count, STRETCH, spacing=1)
        top = row(self._portrait, words, column(close, STRETCH), spacing=10, grow=[words])
        tools, answers = row(self.likely, STRETCH, self.next), row(self.no, self.yes)
        lists = self.grid, self.blank
        self.setLayout(column(top, tools, *lists, answers, keys, margin=12, grow=lists))
        self.grid.keys = {
            **dict.fromkeys([Qt.Key.Key_Y, *parts.ENTER], partial(self._answer, accepted=True)),
            **dict.fromkeys(
                [Qt.Key.Key_N, Qt.Key.Key_Delete], partial(self._answer, accepted=False)
            ),
            Qt.Key.Key_L: self.likely.click,
            Qt.Key.Key_P: self.next.click,
        }
        for button in self.yes, self.no, self.likely, self.next:
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.grid.selection_changed.connect(self._enable)
        self.grid.stepped.connect(self._point)
        self.grid.clicked.connect(self._point)
        watch(self, self._labelling.changed, self._show)
        watch(self, session.roster.thumbnails.arrived, self._show_portrait)
        self.setMinimumWidth(3 * TILE + 40)
        self.hide()

    def sizeHint(self) -> QSize:
        return QSize(WIDTH, super().sizeHint().height())

    def open(self, feed: Feed | None, person: str, first: Sequence[Seen] = ()) -> None:
        """It takes the keyboard, and selects `first` if on offer. No feed means the history."""
        if (focused := QApplication.focusWidget()) and not self.isAncestorOf(focused):
            self._opener = focused
        self._labelling.open(feed, person)
        self.grid.choose([each.number for each in first])
        self._continue_at(max(self.grid.currentIndex().row(), 0) if self.grid.chosen() else 0)

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        """It has the keyboard itself while the grid is empty."""
        assert event
        if event.key() == Qt.Key.Key_Escape and self.grid.ticking:
            self.grid.choose([])
            self._continue_at(self.grid.currentIndex().row())
        elif event.key() == Qt.Key.Key_Escape:
            self._leave()
        elif event.key() == Qt.Key.Key_P:
            self.next.click()
        elif event.key() in parts.ENTER and isinstance(button := self.focusWidget(), QPushButton):
            button.click()

    def _show(self) -> None:
        labelling, grid = self._labelling, self.grid
        feed, person = labelling.feed, labelling.person
        focused = grid.hasFocus() or self.hasFocus()
        self.setVisible(person is not None)
        self._faces = {seen.number: seen for seen, _ in labelling.faces}
        grid.set_rows([self._tile(*each) for each in labelling.faces])
        if (feed, person) != self._shown and (grid.rows or not labelling.looking):
            self._shown, grid.ticking = (feed, person), False
            grid.choose([*self._faces][:1])
            grid.scrollToTop()
        if focused and person:
            (grid if grid.rows else self).setFocus()
        elif focused:
            self._give_back()
        self.blank.title.setText("Looking…" if labelling.looking else "All done")
        self.blank.advice.setVisible(not labelling.looking)
        grid.likely = [seen.number for seen, odds in labelling.faces if odds > LIKELY]
        likely = len(grid.likely)
        self.title.setText(f"Is this {person}?")
        count = counted(len(grid.rows), "unknown face" if feed else "stored sighting")
        self._count.setText(f"{count}, best first" if grid.rows[1:] else count)
        self.likely.setText(f"Select {likely} likely" if likely else "None is likely")
        self.likely.setEnabled(bool(likely))
        self.next.setText(parts.short_text(self, "Next: {}", self._next_person() or ""))
        self.next.setVisible(self._next_person() is not None)
        self._show_portrait()
        self._enable()

    def _tile(self, seen: Seen, odds: float) -> ListRow:
        feed, person = self._labelling.feed, self._labelling.person
        detail = time_of_day(seen.spans[-1][0]) if feed and feed.live else length(seen.seconds)
        if seen.where:
            detail = seen.where
        elif odds > LIKELY:
            detail = f"Likely · {detail}"
        elif seen.closest not in (None, person):
            detail = f"Like {seen.closest}"
        picture = partial(self._labelling.picture, seen)
        return ListRow(seen.number, seen.label, detail, picture, badge=str(seen.number))

    def _show_portrait(self) -> None:
        feed, name, roster = self._labelling.feed, self._labelling.person, self._session.roster
        seen = (
            next((each for each in feed.seen.rows() if each.name == name), None) if feed else None
        )
        if seen:
            self._portrait.pixels = roster.thumbnails.of_packed(seen.pictures)
        else:
            person = roster.find(name or "")
            self._portrait.pixels = roster.portrait(person) if person else None
        self._portrait.update()

    def _chosen(self) -> list[Seen]:
        return [self._faces[key] for key in self.grid.chosen()]

    def _next_person(self) -> str | None:
        people, person = self._labelling.people(), self._labelling.person
        at = people.index(person) if person in people else 0
        return next(iter(people[at + 1 :] + people[:at]), None)

    def _enable(self) -> None:
        count = len(self.grid.chosen())
        self.yes.setText(f"Yes, all {count}" if count > 1 else "Yes")
        self.no.setText(f"No, none of {count}" if count > 1 else "No")
        for button in self.yes, self.no:
            button.setEnabled(bool(count))

    def _answer(self, *, accepted: bool) -> None:
        """If the selected face has gone by itself, the key only selects the next."""
        chosen = self._chosen()
        place = [*self._faces].index(chosen[0].number) if chosen else self.grid.currentIndex().row()
        if not chosen or self._labelling.answer(chosen, accepted=accepted):
            self._continue_at(place)

    def _continue_at(self, place: int) -> None:
        grid = self.grid
        grid.ticking = False
        if grid.rows and not grid.chosen():
            grid.choose([grid.rows[min(max(place, 0), len(grid.rows) - 1)].key])
        grid.scrollTo(grid.currentIndex())
        (grid if grid.rows else self).setFocus()
        self._point()

    def _choose_likely(self) -> None:
        self.grid.choose(self.grid.likely)
        self._continue_at(0)
        self.grid.ticking = True

    def _go_on(self) -> None:
        if person := self._next_person():
            self.open(self._labelling.feed, person)

    def _point(self) -> None:
        """The video shows the face under the cursor, with its hair, clothes and company."""
        feed, at = self._labelling.feed, self.grid.currentIndex().row()
        current = [self._faces[self.grid.rows[at].key]] if at >= 0 else []
        self._labelling.mark([(feed, seen) for seen in current] if feed else [])
        if current and isinstance(feed, FileFeed):
            feed.play(False)
            feed.seek(current[0].best_moment)

    def _leave(self) -> None:
        self._labelling.close()
        self._give_back()

    def _give_back(self) -> None:
        if self._opener and not sip.isdeleted(self._opener):
            self._opener.setFocus()
        self.left.emit()
