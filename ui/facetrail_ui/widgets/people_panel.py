"""The People tab: search, photos, and the questions asked before a person is changed."""

from collections.abc import Sequence
from functools import partial

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtGui import QAction, QColor, QKeySequence
from PyQt6.QtWidgets import QFrame, QLineEdit, QMenu, QWidget

from facetrail.core.wording import counted
from facetrail.storage.photos import Person
from facetrail_ui.core.roster import Roster, StoredPhoto, who
from facetrail_ui.widgets import parts
from facetrail_ui.widgets.dialogs import Dialog, NameField, confirm
from facetrail_ui.widgets.icons import set_icon
from facetrail_ui.widgets.parts import STRETCH, column, row, watch
from facetrail_ui.widgets.rows import ListRow, RowList, person_row
from facetrail_ui.widgets.theme import colours


class PeoplePanel(QWidget):
    photos_wanted = pyqtSignal(str)
    poses_wanted = pyqtSignal(str)
    """Both carry the name of the person to add to."""
    more_wanted = pyqtSignal(str)
    """That of the person whose stored sightings are to be confirmed."""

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
        self.blank = parts.Blank("people", "", "")
        self.list = RowList("People", roster, blank=self.blank, several=True)
        self.detail = self._make_detail()
        above = column(self.search, self.list, self.blank, margin=10)
        self.setLayout(column(above, self.detail, spacing=0, grow=[above]))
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
        self._list()

    def _make_detail(self) -> QFrame:
        roster = self._roster
        self.title = parts.heading(scale=1.05)
        self.photos = RowList("Photos of this person", roster, thumbnails=True, several=True)
        self.caption = parts.label(role="muted", wrap=True)
        self.remove = parts.button("Remove photo", self._remove_photos, "danger")
        self.rename = parts.button("Rename", lambda: rename(self, roster, self._chosen()[0]))
        self.merge = parts.button("Merge", lambda: merge(self, roster, self._chosen()[0]))
        self.forget = parts.button("Forget", lambda: forget(self, roster, self._chosen()), "danger")
        self.confirm = parts.button(
            "Find more in the history", lambda: self.more_wanted.emit(self._chosen()[0].name)
        )
        self.confirm.setToolTip("Confirm the stored sightings that are likeliest to be them")
        self.more = parts.icon_button("add", "Add photos of this person", lambda: None, "text")
        menu = QMenu(self.more)
        for text, wanted in [
            ("From the camera…", self.poses_wanted),
            ("From photos…", self.photos_wanted),
        ]:
            menu.addAction(text, lambda wanted=wanted: wanted.emit(self._chosen()[0].name))
        self.more.setMenu(menu)
        self.more.setPopupMode(self.more.ToolButtonPopupMode.InstantPopup)
        top = row(self.title, self.more, grow=[self.title])
        removal = row(self.caption, self.remove, grow=[self.caption])
        detail = QFrame()
        detail.setObjectName("detail")
        actions = row(self.rename, self.merge, STRETCH, self.forget, spacing=6)
        detail.setLayout(
            column(top, self.photos, removal, self.confirm, actions, margin=10, spacing=6)
        )
        return detail

    def _chosen(self) -> list[Person]:
        return [self._people[key] for key in self.list.chosen()]

    def _list(self) -> None:
        roster = self._roster
        found = roster.search(self.search.text())
        self._people = {person.id: person for person in roster.people}
        self.list.set_rows([person_row(roster, person) for person in found])
        self.search.setVisible(bool(roster.people))
        self.blank.title.setText("Nobody by that name" if roster.people else "Nobody yet")
        advice = "Click a face in the video to name it, or drop photos on this window."
        self.blank.advice.setText("" if roster.people else advice)
        self._show_detail()

    def _show_detail(self) -> None:
        chosen = self._chosen()
        person = chosen[0] if len(chosen) == 1 else None
        self.detail.setVisible(bool(chosen))
        self.title.setText(who(chosen))
        for part in (self.photos, self.caption, self.more, self.confirm):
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
        def photo_row(number: int, photo: StoredPhoto) -> ListRow:
            title = f"Not {person.name}" if photo.correction else f"Photo {number}"
            ring = QColor(colours().danger) if photo.correction else None
            return ListRow(photo, title, person.name, partial(self._roster.photo, photo), ring)

        if person == self._shown:
            self.photos.set_rows([photo_row(*each) for each in enumerate(photos, 1)])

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
        remove_photos(self, self._roster, self._chosen()[0], photos)


def rename(parent: QWidget, roster: Roster, person: Person) -> None:
    """A name that is taken leads to the question of a merge."""

    def save() -> None:
        other = roster.find(field.text())
        if other and other.id != person.id:
            _confirm_merge(parent, roster, person, other)
        else:
            roster.rename(person, field.text())

    dialog, field = Dialog(parent, "Rename"), NameField(roster, person.name, suggest=False)
    field.explain = lambda known: "" if known.id == person.id else "Someone else has this name."
    button = dialog.add_button("Rename", save, "primary")
    field.textChanged.connect(lambda: button.setEnabled(field.valid))
    dialog.assemble(parts.heading(f"Rename {person.name}"), field, field.hint)
    field.selectAll()
    field.setFocus()
    dialog.open()


def merge(parent: QWidget, roster: Roster, person: Person) -> None:
    def fill() -> None:
        found = roster.search(search.text())
        others.set_rows([person_row(roster, other) for other in found if other.id != person.id])

    def proceed() -> None:
        (other,) = (other for other in roster.people if other.id in others.chosen())
        _confirm_merge(parent, roster, person, other)

    dialog, search, others = Dialog(parent, "Merge"), QLineEdit(), RowList("Merge into", roster)
    search.setPlaceholderText("Search")
    search.setAccessibleName("Search people")
    others.setMinimumHeight(240)
    button = dialog.add_button("Merge…", proceed, "primary")
    button.setEnabled(False)
    search.textChanged.connect(fill)
    others.selection_changed.connect(lambda: button.setEnabled(bool(others.chosen())))
    parts.watch(dialog, roster.changed, fill)
    dialog.assemble(parts.heading(f"Who is {person.name} the same person as?"), search, others)
    fill()
    search.setFocus()
    dialog.open()


def forget(parent: QWidget, roster: Roster, people: Sequence[Person]) -> None:
    if people:
        photos = counted(sum(person.photos for person in people), "photo")
        erased = f"This erases their {photos} and every sighting of them. It cannot be undone."
        confirm(parent, f"Forget {who(people)}?", erased, "Forget", lambda: roster.forget(people))


def remove_photos(
    parent: QWidget, roster: Roster, person: Person, photos: Sequence[StoredPhoto]
) -> None:
    last = sum(not photo.correction for photo in photos) == person.photos > 0
    consequence = f"With no photo left, {person.name} is no longer named. " if last else ""
    question = f"Remove {counted(len(photos), 'photo')} from {person.name}?"
    remove = partial(roster.remove_photos, photos)
    confirm(parent, question, f"{consequence}It cannot be undone.", "Remove", remove)


def _confirm_merge(parent: QWidget, roster: Roster, person: Person, other: Person) -> None:
    consequence = f"The photos and sightings of {person.name} pass to {other.name}."
    join = partial(roster.rename, person, other.name, merge=True)
    confirm(parent, f"Merge {person.name} into {other.name}?", consequence, "Merge", join)
