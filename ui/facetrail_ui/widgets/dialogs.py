"""Small dialogs. None of them blocks: each calls back once the user has decided."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PyQt6.QtCore import QStringListModel, Qt
from PyQt6.QtGui import QKeyEvent
from PyQt6.QtWidgets import (
    QApplication,
    QCompleter,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QLayout,
    QLineEdit,
    QPlainTextEdit,
    QPushButton,
    QStyledItemDelegate,
    QWidget,
)

from facetrail.storage.photos import Person
from facetrail_ui.core.roster import Roster, name_problem
from facetrail_ui.widgets import parts
from facetrail_ui.widgets.parts import ENTER, column

WIDTH = 420  # points
SUGGESTED = 6  # names at a time


class NameField(QLineEdit):
    """Suggests the people who are enrolled. `hint` is a label that says what a name will do.

    Enter takes the marked suggestion. A new name that begins like someone's is the last of them.
    """

    def __init__(self, roster: Roster, text: str = "", *, suggest: bool = True) -> None:
        super().__init__(text)
        self._roster = roster
        self.hint = parts.label(role="muted", wrap=True)
        self.explain: Callable[[Person], str] = lambda known: f"Adds to {known.name}."
        self.setAccessibleName("Name")
        self.setPlaceholderText("Name")
        self._names: list[str] = []
        self._lines = QStringListModel(self)
        self._completer = QCompleter(self._lines, self)
        self._completer.setCompletionMode(QCompleter.CompletionMode.UnfilteredPopupCompletion)
        self._completer.setMaxVisibleItems(SUGGESTED + 1)
        self._completer.setWidget(self)
        popup = self._completer.popup()
        assert popup
        self.suggestions = popup
        popup.setObjectName("suggestions")
        popup.setItemDelegate(QStyledItemDelegate(popup))  # Qt's own ignores the style sheet
        popup.clicked.connect(lambda index: self.setText(self._names[index.row()]))
        if suggest:
            self.textEdited.connect(self._suggest)
        self.textChanged.connect(self.show_hint)

    @property
    def valid(self) -> bool:
        return name_problem(self.text()) is None

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        """While suggestions show, Qt would spend Enter on closing them."""
        assert event
        key, popup = event.key(), self.suggestions
        if popup.isVisible() and key in (*ENTER, Qt.Key.Key_Tab, Qt.Key.Key_Escape):
            if key != Qt.Key.Key_Escape and popup.currentIndex().isValid():
                self.setText(self._names[popup.currentIndex().row()])
            popup.hide()
            if key in ENTER:
                QApplication.sendEvent(self, event)
            event.accept()
        else:
            super().keyPressEvent(event)

    def _suggest(self, typed: str) -> None:
        known = self._roster.find(typed)
        names = [each.name for each in self._roster.suggest(typed) if each != known][:SUGGESTED]
        self._names = [known.name, *names] if known else [*names, typed]
        self._lines.setStringList(self._names if known else [*names, f"New: {typed.strip()}"])
        if names and self.valid:
            self._completer.complete()
            self._completer.setCurrentRow(0)
            self.suggestions.setCurrentIndex(self._completer.currentIndex())
        else:
            self.suggestions.hide()

    def show_hint(self) -> None:
        known = self._roster.find(self.text())
        problem = name_problem(self.text()) if self.text().strip() else None
        self.hint.setText(problem or (self.explain(known) if known else ""))


class Dialog(QDialog):
    """A heading, content and buttons. It deletes itself when closed."""

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent.window())
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(title)
        self.buttons = QDialogButtonBox()
        self.main_button: QPushButton | None = None

    def add_button(self, text: str, clicked: Callable[[], object], role: str = "") -> QPushButton:
        """The dialog closes after `clicked`. Enter presses the primary button, and no other."""
        made = parts.button(text, clicked, role)
        made.clicked.connect(self.accept)
        self.buttons.addButton(made, QDialogButtonBox.ButtonRole.AcceptRole)
        if role == "primary":
            self.main_button = made
        return made

    def assemble(
        self, *content: QWidget | QLayout | None, width: int = WIDTH, dismiss: str = "Cancel"
    ) -> None:
        focused = self.buttons.focusWidget()  # it would lose the focus on joining the dialog
        self.cancel_button = parts.button(dismiss, self.reject)
        self.buttons.addButton(self.cancel_button, QDialogButtonBox.ButtonRole.RejectRole)
        layout = column(*content, self.buttons, margin=20, spacing=10)
        layout.insertSpacing(layout.count() - 1, 6)
        self.setLayout(layout)
        if focused:
            focused.setFocus()
        self.setMinimumWidth(min(width, WIDTH))
        wrapped = layout.totalHeightForWidth(width) if layout.hasHeightForWidth() else 0
        self.resize(width, wrapped or layout.totalSizeHint().height())

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        if event and event.key() in ENTER:
            focused = self.focusWidget()
            target = focused if isinstance(focused, QPushButton) else self.main_button
            if target:
                target.click()
        else:
            super().keyPressEvent(event)


def confirm(
    parent: QWidget, question: str, consequence: str, verb: str, then: Callable[[], object]
) -> None:
    """For what is hard to take back, so Enter cancels."""
    dialog = Dialog(parent, verb)
    dialog.add_button(verb, then, "danger")
    dialog.assemble(parts.heading(question), parts.label(consequence, "muted", wrap=True))
    dialog.cancel_button.setFocus()
    dialog.open()


def show_lines(parent: QWidget, title: str, lines: Sequence[str]) -> None:
    dialog = Dialog(parent, "Details")
    text = QPlainTextEdit()
    text.setPlainText("\n".join(lines))
    text.setReadOnly(True)
    text.setAccessibleName("Details")
    dialog.assemble(parts.heading(title), text, width=620, dismiss="Close")
    dialog.open()


def ask_files(
    parent: QWidget, title: str, kinds: Sequence[str], then: Callable[[list[Path]], object]
) -> None:
    dialog = _file_dialog(parent, title, kinds)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFiles)
    dialog.filesSelected.connect(lambda files: then([*map(Path, files)]))
    dialog.open()


def ask_folder(parent: QWidget, title: str, then: Callable[[Path], object]) -> None:
    dialog = _file_dialog(parent, title, [])
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.filesSelected.connect(lambda folders: then(Path(folders[0])))
    dialog.open()


def ask_target(
    parent: QWidget, title: str, start: Path, kinds: Sequence[str], then: Callable[[Path], object]
) -> None:
    """Each kind ends as "(*.suffix)". A name typed without one gets the chosen kind's."""
    dialog = _file_dialog(parent, title, kinds)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDirectory(str(start.parent))
    dialog.selectFile(start.name)
    dialog.setDefaultSuffix(start.suffix)
    dialog.filterSelected.connect(
        lambda kind: dialog.setDefaultSuffix(kind.rpartition("*.")[2].rstrip(")"))
    )
    dialog.fileSelected.connect(lambda file: then(Path(file)))
    dialog.open()


def file_kinds(title: str, suffixes: frozenset[str]) -> list[str]:
    patterns = (
        f"*{case(suffix)}" for suffix in sorted(suffixes) for case in (str.lower, str.upper)
    )
    return [f"{title} ({' '.join(patterns)})", "All files (*)"]


def _file_dialog(parent: QWidget, title: str, kinds: Sequence[str]) -> QFileDialog:
    dialog = QFileDialog(parent.window(), title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setNameFilters(kinds)
    return dialog
