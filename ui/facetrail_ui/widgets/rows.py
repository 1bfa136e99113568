"""The list of faces that every tab of the sidebar uses."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from PyQt6.QtCore import (
    QAbstractListModel,
    QItemSelection,
    QModelIndex,
    QRectF,
    QSize,
    Qt,
    pyqtSignal,
)
from PyQt6.QtGui import QColor, QFontMetrics, QPainter
from PyQt6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from facetrail.storage.photos import Person
from facetrail_models.arrays import Image
from facetrail_ui.core.roster import Roster
from facetrail_ui.core.wording import counted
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
            return f"{row.title}, {row.detail}"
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
        self._model, self._blank = _RowModel(self), blank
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

    def set_rows(self, rows: Sequence[ListRow]) -> None:
        """What was selected stays so, and the list does not scroll."""
        if self._blank:
            self._blank.setVisible(not rows)
            self.setVisible(bool(rows))
        if self.isWrapping():
            self.setFixedHeight((THUMBNAIL + 8) * (1 if len(rows) <= 4 else 2) + 2)
        if [row.key for row in rows] == [row.key for row in self.rows]:
            self._model.rows = rows
            self._repaint_rows()
            return
        chosen = self.chosen()
        self.blockSignals(True)
        self.setAutoScroll(False)
        self._model.beginResetModel()
        self._model.rows = rows
        self._model.endResetModel()
        self.choose(chosen)
        self.setAutoScroll(True)
        self.blockSignals(False)
        if self.chosen() != chosen:
            self.selection_changed.emit()

    def _repaint_rows(self) -> None:
        if viewport := self.viewport():
            viewport.update()
