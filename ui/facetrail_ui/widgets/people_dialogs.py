"""The questions asked before a person is changed."""

from collections.abc import Sequence
from functools import partial

from PyQt6.QtWidgets import QLineEdit, QWidget

from facetrail.storage.gallery import Person
from facetrail_ui.core.roster import Roster, StoredPhoto, who
from facetrail_ui.core.wording import counted
from facetrail_ui.widgets import parts
from facetrail_ui.widgets.dialogs import Dialog, NameField, confirm
from facetrail_ui.widgets.rows import RowList, person_row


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

    dialog, search, others = Dialog(parent, "Merge"), QLineEdit(), RowList("Merge into")
    search.setPlaceholderText("Search")
    search.setAccessibleName("Search people")
    others.setMinimumHeight(240)
    button = dialog.add_button("Merge…", proceed, "primary")
    button.setEnabled(False)
    search.textChanged.connect(fill)
    others.selection_changed.connect(lambda: button.setEnabled(bool(others.chosen())))
    parts.watch(dialog, roster.changed, fill)
    parts.watch(dialog, roster.thumbnails.arrived, others.repaint_rows)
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
    consequence = (
        f"The photos and sightings of {person.name} pass to {other.name}. It cannot be undone."
    )
    join = partial(roster.rename, person, other.name, merge=True)
    confirm(parent, f"Merge {person.name} into {other.name}?", consequence, "Merge", join)
