"""The Visitors tab: strangers who keep returning, each named in one step."""

from functools import partial

from PyQt6.QtGui import QShowEvent
from PyQt6.QtWidgets import QFrame, QWidget

from facetrail.core.wording import counted
from facetrail.library.visitors import Visitor
from facetrail.library.wording import short_source, span
from facetrail.storage.sightings import Sighting
from facetrail_ui.core.session import Session
from facetrail_ui.core.visitors import VisitorList, typical_sighting
from facetrail_ui.widgets import parts
from facetrail_ui.widgets.dialogs import NameField
from facetrail_ui.widgets.parts import column, row, watch
from facetrail_ui.widgets.rows import ListRow, RowList

_WHENCE = (
    "Unknown faces that come back in what “facetrail serve” and “facetrail index” have stored "
    "are listed here."
)


class VisitorsPanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._model = model = VisitorList(session)
        self._visitors: dict[object, Visitor] = {}
        self.blank, roster = parts.Blank("people", "", _WHENCE), session.roster
        self.list = RowList("Returning strangers", roster, blank=self.blank)
        self.title = parts.heading(scale=1.05)
        self.sightings = RowList("Sightings of this visitor", roster, thumbnails=True, several=True)
        self.sightings.setSelectionMode(RowList.SelectionMode.MultiSelection)
        self.sightings.strikes_out = True
        self.caption = parts.label(role="muted", wrap=True)
        self.field = NameField(roster)
        self.save = parts.button("Name all", self._name, "primary")
        self.detail = QFrame()
        self.detail.setObjectName("detail")
        naming = row(self.field, self.save)
        self.detail.setLayout(
            column(self.title, self.sightings, self.caption, naming, self.field.hint, margin=10)
        )
        above = column(self.list, self.blank, margin=10)
        self.setLayout(column(above, self.detail, spacing=0, grow=[above]))
        self.list.selection_changed.connect(self._show_detail)
        self.sightings.selection_changed.connect(self._enable)
        self.field.textChanged.connect(self._enable)
        self.field.returnPressed.connect(self.save.click)
        watch(self, model.changed, self._list)
        for signal in (session.engine_changed, roster.changed):
            watch(self, signal, self._refresh)
        self._list()

    def showEvent(self, event: QShowEvent | None) -> None:
        self._refresh()

    def _refresh(self) -> None:
        if self.isVisible():
            self._model.refresh()

    def _list(self) -> None:
        visitors = self._model.visitors
        self._visitors = {visitor.number: visitor for visitor in visitors or []}
        self.list.set_rows([*map(self._row, self._visitors.values())])
        self.blank.title.setText("Looking…" if visitors is None else "No returning strangers")
        self._show_detail()

    def _row(self, visitor: Visitor) -> ListRow:
        places = dict.fromkeys(map(short_source, visitor.sightings))
        detail = f"{counted(len(visitor.sightings), 'sighting')} · {', '.join(places)}"
        picture = partial(self._model.portrait, typical_sighting(visitor))
        return ListRow(visitor.number, f"Visitor {visitor.number}", detail, picture)

    def _chosen(self) -> Visitor | None:
        return next((self._visitors[key] for key in self.list.chosen()), None)

    def _left_out(self) -> list[Sighting]:
        return [key for key in self.sightings.chosen() if isinstance(key, Sighting)]

    def _show_detail(self) -> None:
        visitor = self._chosen()
        self.detail.setVisible(visitor is not None)
        self.title.setText(f"Who is visitor {visitor.number}?" if visitor else "")
        self.sightings.set_rows(
            [
                ListRow(one, short_source(one), span(one)[0], partial(self._model.portrait, one))
                for one in (visitor.sightings if visitor else ())
            ]
        )
        self._enable()

    def _enable(self) -> None:
        left_out = len(self._left_out())
        self.caption.setText(
            f"{counted(left_out, 'sighting')} will stay unknown."
            if left_out
            else "Click any that shows someone else."
        )
        self.save.setText("Name the rest" if left_out else "Name all")
        self.save.setEnabled(self.field.valid and left_out < len(self.sightings.rows))

    def _name(self) -> None:
        if visitor := self._chosen():
            self._model.name(visitor, self.field.text(), self._left_out())
            self.field.clear()
