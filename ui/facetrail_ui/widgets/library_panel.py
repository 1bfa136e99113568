"""The library, beside the video: videos, or the places where one person appears."""

from functools import partial
from pathlib import Path

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QAction, QColor, QHideEvent, QKeyEvent, QShowEvent
from PyQt6.QtWidgets import QLineEdit, QScrollBar, QWidget

from facetrail_ui.core.library import Library, LibraryEntry
from facetrail_ui.core.session import Session
from facetrail_ui.core.signals import Notice
from facetrail_ui.widgets import parts
from facetrail_ui.widgets.dialogs import Dialog, confirm
from facetrail_ui.widgets.icons import set_icon
from facetrail_ui.widgets.opening import ask_videos, open_videos
from facetrail_ui.widgets.parts import ENTER, STRETCH, column, row, watch
from facetrail_ui.widgets.rows import ListRow, RowList
from facetrail_ui.widgets.theme import colours

_ALL = "All videos"
_NO_VIDEOS = "Videos that you open, keep or index are listed here."
_NO_PLACES = "They are in no video that was kept or indexed, and no camera has seen them."


class LibraryPanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self.library = session, Library(session)
        self._names: list[str | None] = [None]
        self.setObjectName("panel")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.who = parts.Options("Show all videos, or where a person appears", [_ALL])
        self.who.setSizeAdjustPolicy(
            self.who.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.search = QLineEdit()
        self.search.setPlaceholderText("File, folder or camera")
        self.search.setAccessibleName("Search the library")
        self.search.setClearButtonEnabled(True)
        glass = QAction(self.search)
        set_icon(glass, "search", "muted")
        self.search.addAction(glass, QLineEdit.ActionPosition.LeadingPosition)
        self.blank = parts.Blank("library", "", "")
        self.list = RowList("Library", session.roster, blank=self.blank)
        self.folder = parts.label(role="muted", wrap=True)
        self.open = parts.button("Open", self._open)
        self.beside = parts.button("Open beside", partial(self._open, beside=True))
        self.remove = parts.icon_button("bin", "Remove from the library", self._remove)
        close = parts.icon_button(
            "close", "Hide the library", lambda: session.prefer(library=False)
        )
        title = parts.heading("Library", 1.05)
        top = row(title, close, grow=[title])
        actions = row(self.open, self.beside, STRETCH, self.remove, spacing=6)
        items = top, self.who, self.search, self.list, self.blank, self.folder, actions
        self.setLayout(column(*items, margin=(10, 4, 10, 10), grow=[self.list, self.blank]))

        self.who.activated.connect(self._ask)
        self.search.textChanged.connect(self._ask)
        self.list.selection_changed.connect(self._show_chosen)
        # One click is enough for a place, so that a person's can be gone through quickly.
        self.list.clicked.connect(lambda: self._open() if self.library.person else None)
        self.list.doubleClicked.connect(lambda: None if self.library.person else self._open())
        if bar := self.list.verticalScrollBar():
            bar.valueChanged.connect(partial(self._read_on, bar))
        watch(self, session.feeds_changed, self._show_chosen)
        watch(self, session.roster.changed, self._list_people)
        watch(self, self.library.changed, self._list)
        self._list()

    def show_person(self, name: str | None) -> None:
        self.who.setCurrentIndex(self._names.index(name) if name in self._names else 0)
        self.search.clear()
        self._ask()

    def showEvent(self, event: QShowEvent | None) -> None:
        self.library.activate(True)

    def hideEvent(self, event: QHideEvent | None) -> None:
        self.library.activate(False)

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        if event and event.key() in ENTER and self.focusWidget() is self.list:
            self._open()
        else:
            super().keyPressEvent(event)

    def _ask(self) -> None:
        self.list.scrollToTop()
        self.library.show(self._names[self.who.currentIndex()], self.search.text())

    def _list_people(self) -> None:
        names = [None, *(person.name for person in self._session.roster.people)]
        if names != self._names:
            self._names, person = names, self.library.person
            self.who.clear()
            self.who.addItems(name or _ALL for name in names)
            if person in names:
                self.who.setCurrentIndex(names.index(person))
            else:
                self._ask()

    def _list(self) -> None:
        library = self.library

        def listed(entry: LibraryEntry) -> ListRow:
            ring = QColor(colours().danger) if entry.problem else None
            detail = f"{entry.problem}  ·  {entry.detail}" if entry.problem else entry.detail
            return ListRow(entry.key, entry.title, detail, partial(library.picture, entry), ring)

        self.list.set_rows([*map(listed, library.entries)])
        title, advice = (
            ("Not seen yet", _NO_PLACES) if library.person else ("No videos yet", _NO_VIDEOS)
        )
        self.blank.title.setText("Nothing by that name" if library.typed else title)
        self.blank.advice.setText("" if library.typed else advice)
        self._show_chosen()

    def _chosen(self) -> LibraryEntry | None:
        keys = self.list.chosen()
        return next((entry for entry in self.library.entries if entry.key in keys), None)

    def _show_chosen(self) -> None:
        entry = self._chosen()
        self.folder.setText(f"In {entry.path.parent}" if entry and entry.path else "")
        self.folder.setVisible(bool(entry and entry.path))
        self.open.setText("Find it…" if entry and entry.problem else "Open")
        self.open.setEnabled(entry is not None)
        self.beside.setEnabled(bool(entry and not entry.problem and self._session.feeds))
        self.remove.setVisible(self.library.person is None)
        self.remove.setEnabled(entry is not None)

    def _read_on(self, bar: QScrollBar, value: int) -> None:
        if value >= bar.maximum() - bar.pageStep():
            self.library.load_more()

    def _open(self, *, beside: bool = False) -> None:
        session, entry = self._session, self._chosen()

        def found(path: Path | None, problem: str) -> None:
            assert entry
            if path:
                open_videos(self, session, [path], beside=beside, at=entry.moment)
                if problem:
                    text = f"{path.name} has changed since it was kept, so times may be off."
                    session.notices.emit(Notice(text, problem=True))
            elif entry.path:
                self.library.reload()
                self._offer_search(entry)
            else:
                session.notices.emit(Notice(f"No clip was kept of this visit to {entry.title}."))

        if entry:
            self.library.find_file(entry, found)

    def _offer_search(self, entry: LibraryEntry) -> None:
        def relink(paths: list[Path]) -> None:
            show = partial(open_videos, self, self._session, paths[:1], at=entry.moment)
            self.library.relink(entry, paths[0], show)

        assert entry.path
        text = f"It is no longer in {entry.path.parent}."
        if entry.recording:
            text += " Its faces and edits are kept, and go with it once you find it."
        dialog = Dialog(self, "Missing video")
        dialog.add_button(
            "Find it…", partial(ask_videos, self, "Find the video", relink), "primary"
        )
        heading = parts.heading(f"{entry.title} was moved or deleted")
        dialog.assemble(heading, parts.label(text, "muted", wrap=True))
        dialog.open()

    def _remove(self) -> None:
        if (entry := self._chosen()) and entry.recording:
            erased = "This erases its stored faces and your edits of it. The file itself stays."
            remove = partial(self.library.remove, entry)
            confirm(self, f"Remove {entry.title} from the library?", erased, "Remove", remove)
        elif entry:
            self.library.remove(entry)
