"""The People tab: search, photos, rename, merge and forget."""

from collections.abc import Sequence
from functools import partial

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtGui import QAction, QColor, QKeySequence
from PyQt6.QtWidgets import QFrame, QLineEdit, QMenu, QWidget

from facetrail.storage.gallery import Person
from facetrail_ui.core.roster import Roster, StoredPhoto, who
from facetrail_ui.core.wording import counted
from facetrail_ui.widgets import parts, people_dialogs
from facetrail_ui.widgets.icons import set_icon
from facetrail_ui.widgets.parts import STRETCH, column, row, watch
from facetrail_ui.widgets.rows import ListRow, RowList, person_row
from facetrail_ui.widgets.theme import colours


class PeoplePanel(QWidget):
    photos_wanted = pyqtSignal(str)
    poses_wanted = pyqtSignal(str)
    """Both carry the name of the person to add to."""

    def __init__(self, roster: Roster) -> None:
        super().__init__()
        self._roster = roster
        self._people: dict[object, Person] = {}
        self._shown: Person | None = None
        self.search = QLineEdit()
        self.search.setPlaceholderText("Search")
        self.search.setAccessibleName("Search people")
        self.search.setClearButtonEnabled(True)
        glass = QAction(self.search)
        set_icon(glass, "search", "muted")
        self.search.addAction(glass, QLineEdit.ActionPosition.LeadingPosition)
        self.list = RowList("People", several=True)
        self.blank = parts.Blank("people", "", "")
        self.detail = self._make_detail()
        above = column(self.search, self.list, self.blank, margin=10)
        layout = column(above, self.detail, spacing=0)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        for view, keys, act in [
            (self.list, QKeySequence(QKeySequence.StandardKey.Delete), self.forget),
            (self.list, QKeySequence("F2"), self.rename),
            (self.photos, QKeySequence(QKeySequence.StandardKey.Delete), self.remove),
        ]:
            action = QAction(view)
            action.setShortcut(keys)
            action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
            action.triggered.connect(act.click)
            view.addAction(action)
        self.search.textChanged.connect(self._list)
        self.list.selection_changed.connect(self._show_detail)
        self.photos.selection_changed.connect(self._show_removal)
        watch(self, roster.changed, self._list)
        watch(self, roster.thumbnails.arrived, self.list.repaint_rows)
        watch(self, roster.thumbnails.arrived, self.photos.repaint_rows)
        self._list()

    def _make_detail(self) -> QFrame:
        roster = self._roster
        self.title = parts.heading(scale=1.05)
        self.photos = RowList("Photos of this person", thumbnails=True, several=True)
        self.caption = parts.label(role="muted", wrap=True)
        self.remove = parts.button("Remove photo", self._remove_photos, "danger")
        self.rename = parts.button(
            "Rename", lambda: people_dialogs.rename(self, roster, self._chosen()[0])
        )
        self.merge = parts.button(
            "Merge", lambda: people_dialogs.merge(self, roster, self._chosen()[0])
        )
        self.forget = parts.button(
            "Forget", lambda: people_dialogs.forget(self, roster, self._chosen()), "danger"
        )
        self.more = parts.icon_button("add", "Add photos of this person", lambda: None, "text")
        menu = QMenu(self.more)
        for text, wanted in [
            ("From the camera…", self.poses_wanted),
            ("From photos…", self.photos_wanted),
        ]:
            menu.addAction(text, lambda wanted=wanted: wanted.emit(self._chosen()[0].name))
        self.more.setMenu(menu)
        self.more.setPopupMode(self.more.ToolButtonPopupMode.InstantPopup)
        top = row(self.title, self.more)
        top.setStretch(0, 1)
        removal = row(self.caption, self.remove)
        removal.setStretch(0, 1)
        detail = QFrame()
        detail.setObjectName("detail")
        actions = row(self.rename, self.merge, STRETCH, self.forget, spacing=6)
        detail.setLayout(column(top, self.photos, removal, actions, margin=10, spacing=6))
        return detail

    def _chosen(self) -> list[Person]:
        return [self._people[key] for key in self.list.chosen()]

    def _list(self) -> None:
        roster = self._roster
        found = roster.search(self.search.text())
        self._people = {person.id: person for person in roster.people}
        self.list.set_rows([person_row(roster, person) for person in found])
        self.search.setVisible(bool(roster.people))
        self.list.setVisible(bool(found))
        self.blank.setVisible(not found)
        self.blank.title.setText("Nobody by that name" if roster.people else "Nobody yet")
        advice = "Click a face in the video to name it, or drop photos on this window."
        self.blank.advice.setText("" if roster.people else advice)
        self._show_detail()

    def _show_detail(self) -> None:
        chosen = self._chosen()
        person = chosen[0] if len(chosen) == 1 else None
        self.detail.setVisible(bool(chosen))
        self.title.setText(who(chosen))
        for part in (self.photos, self.caption, self.more):
            part.setVisible(person is not None)
        self.rename.setEnabled(person is not None)
        self.merge.setEnabled(person is not None and len(self._people) > 1)
        if person != self._shown:
            if not person or not self._shown or person.id != self._shown.id:
                self.photos.set_rows([])
            self._shown = person
            if person:
                self._roster.list_photos(person, partial(self._show_photos, person))
        self._show_removal()

    def _show_photos(self, person: Person, photos: Sequence[StoredPhoto]) -> None:
        if person == self._shown:
            wrong = QColor(colours().danger)
            self.photos.set_rows(
                [
                    ListRow(
                        photo,
                        f"Not {person.name}" if photo.correction else f"Photo {number}",
                        person.name,
                        partial(self._roster.photo, photo),
                        wrong if photo.correction else None,
                    )
                    for number, photo in enumerate(photos, 1)
                ]
            )

    def _show_removal(self) -> None:
        count = len(self.photos.chosen())
        self.remove.setVisible(self._shown is not None)
        self.remove.setEnabled(bool(count))
        if count:
            self.caption.setText(f"{counted(count, 'photo')} selected")
        elif self._shown and self._shown.corrections:
            self.caption.setText("Red ones show someone else.")
        else:
            self.caption.setText("")

    def _remove_photos(self) -> None:
        photos = [photo for photo in self.photos.chosen() if isinstance(photo, StoredPhoto)]
        people_dialogs.remove_photos(self, self._roster, self._chosen()[0], photos)
