"""The list of faces that every tab of the sidebar uses."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from PyQt6.QtCore import (
    QAbstractListModel,
    QItemSelection,
    QModelIndex,
    QPointF,
    QRectF,
    QSize,
    Qt,
    pyqtSignal,
)
from PyQt6.QtGui import QColor, QFontMetrics, QKeyEvent, QMouseEvent, QPainter
from PyQt6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from facetrail.core.wording import counted
from facetrail.storage.photos import Person
from facetrail_models.arrays import Image
from facetrail_ui.core.roster import Roster
from facetrail_ui.widgets.painting import WHITE, paint_pill, pill_size
from facetrail_ui.widgets.parts import LEFT, Blank, paint_portrait, scaled_font, tooltip, watch
from facetrail_ui.widgets.theme import colours, person_colour

ROW_HEIGHT = 58  # points
THUMBNAIL = 62  # points


@dataclass(frozen=True)
class ListRow:
    key: Hashable
    title: str
    detail: str
    portrait: Callable[[], Image | None]
    """Asked only when the row is on screen."""
    ring: QColor | None = None
    badge: str = ""


def person_row(roster: Roster, person: Person) -> ListRow:
    """Its key is the person's id."""
    detail = counted(person.photos, "photo") if person.photos else "No photos, so never named"
    if person.corrections:
        detail += f", {counted(person.corrections, 'correction')}"
    portrait = partial(roster.portrait, person)
    return ListRow(person.id, person.name, detail, portrait, person_colour(roster, person.name))


class _RowModel(QAbstractListModel):
    rows: Sequence[ListRow] = ()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return 0 if parent and parent.isValid() else len(self.rows)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        row = self.rows[index.row()]
        if role == Qt.ItemDataRole.AccessibleTextRole:
            return ", ".join(filter(None, [row.title, row.detail, row.badge]))
        if role == Qt.ItemDataRole.ToolTipRole:
            return tooltip(f"{row.title}\n{row.detail}")
        return row.title if role == Qt.ItemDataRole.DisplayRole else None


class _Delegate(QStyledItemDelegate):
    def __init__(self, view: "RowList") -> None:
        super().__init__(view)
        self._view = view

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex) -> QSize:
        if self._view.isWrapping():
            return QSize(THUMBNAIL + 8, THUMBNAIL + 8)
        return QSize(100, max(ROW_HEIGHT, 2 * option.fontMetrics.height() + 18))

    def paint(
        self, painter: QPainter | None, option: QStyleOptionViewItem, index: QModelIndex
    ) -> None:
        assert painter
        row, look, area = self._view.rows[index.row()], colours(), QRectF(option.rect)
        chosen = bool(option.state & QStyle.StateFlag.State_Selected)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if self._view.isWrapping():
            struck = chosen and self._view.strikes_out
            ring = QColor(look.danger if struck else look.accent) if chosen else row.ring
            painter.setOpacity(0.45 if struck else 1.0)
            paint_portrait(painter, area.adjusted(3, 3, -3, -3), row.portrait(), ring)
        else:
            if chosen or option.state & QStyle.StateFlag.State_MouseOver:
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(look.chosen if chosen else look.raised))
                painter.drawRoundedRect(area.adjusted(0, 1, 0, -1), 9, 9)
            _paint_row(painter, option, row)
        painter.restore()


def _paint_row(painter: QPainter, option: QStyleOptionViewItem, row: ListRow) -> None:
    look, area, side = colours(), QRectF(option.rect), ROW_HEIGHT - 10
    square = QRectF(area.left() + 5, area.center().y() - side / 2, side, side)
    paint_portrait(painter, square, row.portrait(), row.ring)
    left, line = square.right() + 10, option.fontMetrics.height() + 2
    if row.badge:
        painter.setFont(scaled_font(option.font, 0.88, bold=True))
        pill = pill_size(painter, row.badge)
        pill.moveCenter(QPointF(area.right() - 8 - pill.width() / 2, area.center().y()))
        paint_pill(painter, pill, row.badge, QColor(look.accent), WHITE)
        area.setRight(pill.left())
    for text, top, colour, font in [
        (row.title, area.center().y() - line, look.text, scaled_font(option.font, bold=True)),
        (row.detail, area.center().y(), look.muted, scaled_font(option.font, 0.94)),
    ]:
        room = QRectF(left, top, area.right() - left - 6, line)
        painter.setFont(font)
        painter.setPen(QColor(colour))
        shown = QFontMetrics(font).elidedText(text, Qt.TextElideMode.ElideRight, int(room.width()))
        painter.drawText(room, LEFT, shown)


class RowList(QListView):
    """With `thumbnails`, a grid of the pictures alone. `blank` stands in while it is empty."""

    selection_changed = pyqtSignal()
    stepped = pyqtSignal()
    """A key has moved the cursor."""

    def __init__(
        self,
        name: str,
        roster: Roster,
        *,
        blank: Blank | None = None,
        thumbnails: bool = False,
        several: bool = False,
    ) -> None:
        super().__init__()
        self.strikes_out = False
        """Whether selecting a thumbnail means leaving it out."""
        self.keys: Mapping[Qt.Key, Callable[[], object]] = {}
        """What these do instead, when pressed alone. One that is held down acts once."""
        self._model, self._blank, self._thumbnails = _RowModel(self), blank, thumbnails
        self._ahead: list[Hashable] = []
        """The rows that followed the cursor when its place was held."""
        self.setModel(self._model)
        self.setItemDelegate(_Delegate(self))
        self.setObjectName("rows")
        self.setAccessibleName(name)
        self.setUniformItemSizes(True)
        self.setMouseTracking(True)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        if thumbnails:
            self.setFlow(QListView.Flow.LeftToRight)
            self.setWrapping(True)
        if several:
            self.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        selection = self.selectionModel()
        assert selection
        self._selection = selection
        selection.selectionChanged.connect(self.selection_changed)
        watch(self, roster.thumbnails.arrived, self._repaint_rows)

    @property
    def rows(self) -> Sequence[ListRow]:
        return self._model.rows

    def chosen(self) -> list[Hashable]:
        """The keys of the selected rows, in the list's order."""
        return [self.rows[at].key for at in sorted(index.row() for index in self.selectedIndexes())]

    def choose(self, keys: Sequence[Hashable]) -> None:
        wanted, selection = set(keys), QItemSelection()
        for found, run in groupby(range(len(self.rows)), lambda at: self.rows[at].key in wanted):
            if found:
                places = list(run)
                selection.select(self._model.index(places[0]), self._model.index(places[-1]))
        flags = self._selection.SelectionFlag
        if not selection.isEmpty():
            self._selection.setCurrentIndex(QModelIndex(selection[0].topLeft()), flags.NoUpdate)
        self._selection.select(selection, flags.ClearAndSelect)

    def hold_place(self) -> None:
        """Down goes on to the row that is next now, wherever an edit takes the current one."""
        self._ahead = [row.key for row in self.rows[self.currentIndex().row() + 1 :]]

    def set_rows(self, rows: Sequence[ListRow]) -> None:
        """What was selected stays so, the keyboard keeps its place, and the list does not scroll.

        If the current row has gone, the cursor waits on the next, which is not selected for that.
        """
        if self._blank:
            self._blank.setVisible(not rows)
            self.setVisible(bool(rows))
        if self._thumbnails:
            self.setFixedHeight((THUMBNAIL + 8) * (1 if len(rows) <= 4 else 2) + 2)
        before, places = [row.key for row in self.rows], {r.key: n for n, r in enumerate(rows)}
        if [*places] == before:
            self._model.rows = rows
            self._repaint_rows()
            return
        chosen, at = self.chosen(), self.currentIndex().row()
        onward = [*before[at:], *reversed(before[:at])] if at >= 0 else []
        self.blockSignals(True)
        self.setAutoScroll(False)
        self._model.beginResetModel()
        self._model.rows = rows
        self._model.endResetModel()
        self.choose(chosen)
        if (place := next((places[key] for key in onward if key in places), None)) is not None:
            stay = self._selection.SelectionFlag.NoUpdate
            self._selection.setCurrentIndex(self._model.index(place), stay)
        self.setAutoScroll(True)
        self.blockSignals(False)
        if self.chosen() != chosen:
            self.selection_changed.emit()

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        assert event
        place, before = None, (self.currentIndex().row(), self.chosen())
        alone = not event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
        if alone and (act := next((a for k, a in self.keys.items() if k == event.key()), None)):
            if not event.isAutoRepeat():
                act()
            return
        if alone and event.key() == Qt.Key.Key_Down and not self.isWrapping():
            places = {row.key: place for place, row in enumerate(self.rows)}
            waiting = None if self.selectedIndexes() else max(self.currentIndex().row(), 0)
            place = next((places[key] for key in self._ahead if key in places), waiting)
        self._ahead = []
        if place is None or not self.rows:
            super().keyPressEvent(event)
        else:
            self.choose([self.rows[place].key])
            self.scrollTo(self.currentIndex())
        if before != (self.currentIndex().row(), self.chosen()):
            self.stepped.emit()

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        self._ahead = []
        super().mousePressEvent(event)

    def _repaint_rows(self) -> None:
        if viewport := self.viewport():
            viewport.update()
