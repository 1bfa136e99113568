"""The main window: puts the parts together, and takes drops."""

from functools import partial
from pathlib import Path

from PyQt6.QtCore import QByteArray, QRect, Qt, QTimer
from PyQt6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QIcon
from PyQt6.QtWidgets import QApplication, QMainWindow, QSplitter, QTabWidget, QWidget

from facetrail_ui.core.feed import Feed
from facetrail_ui.core.models import ModelChoice
from facetrail_ui.core.playback import FileFeed
from facetrail_ui.core.seen import Seen
from facetrail_ui.core.session import Session
from facetrail_ui.core.signals import Notice
from facetrail_ui.core.targets import CardTarget, seen_target
from facetrail_ui.widgets.commands import Commands
from facetrail_ui.widgets.flows import Flows
from facetrail_ui.widgets.grid import CameraTile
from facetrail_ui.widgets.icons import recolour_icons
from facetrail_ui.widgets.library_panel import LibraryPanel
from facetrail_ui.widgets.name_card import NameCard
from facetrail_ui.widgets.parts import column, watch
from facetrail_ui.widgets.people_panel import PeoplePanel
from facetrail_ui.widgets.reframing import ReframeBar
from facetrail_ui.widgets.review import ReviewBar
from facetrail_ui.widgets.seen_panel import SeenPanel
from facetrail_ui.widgets.settings_panel import SettingsPanel
from facetrail_ui.widgets.speaker import Speaker
from facetrail_ui.widgets.stage import Stage
from facetrail_ui.widgets.status_bar import StatusBar
from facetrail_ui.widgets.theme import ART, apply_theme
from facetrail_ui.widgets.transport import Transport
from facetrail_ui.widgets.visitors_panel import VisitorsPanel
from facetrail_ui.widgets.welcome import Welcome

TICK = 250  # ms between refreshes of figures and lists
WEBCAM_SEARCH = 3000  # ms between searches, while the welcome page shows
SIZE = 1280, 820  # points
LIBRARY = 280  # points
SIDEBAR = 320  # points


class MainWindow(QMainWindow):
    """Closing it closes the session."""

    def __init__(self, session: Session, models: ModelChoice) -> None:
        apply_theme(session.preferences.theme)
        super().__init__()
        self.session = session
        self.card: NameCard | None = None
        self._introduced: FileFeed | None = None
        self.flows = flows = Flows(self, session)
        self.commands = commands = Commands(self, session, flows)
        welcome = Welcome(session, commands)
        transport = Transport(session, commands)
        bars = ReviewBar(session, *commands.reviewing), ReframeBar(session, flows)
        self.stage = Stage(session, welcome, transport, *bars)
        self.stage.grid.addActions([*commands.playback, *commands.zooming, *commands.trimming])
        self.stage.grid.addAction(commands.mute)
        self.speaker = speaker = Speaker(self, session)
        commands.mute.setEnabled(False)
        watch(self, speaker.changed, lambda: commands.mute.setEnabled(speaker.audible))
        self.people, self.seen = PeoplePanel(session.roster), SeenPanel(session)
        self.settings, self.status = SettingsPanel(session, models), StatusBar(session)
        self.visitors, self.library = VisitorsPanel(session), LibraryPanel(session)
        self._assemble()

        self.stage.grid.tile_added.connect(self._adopt)
        self.people.photos_wanted.connect(flows.add_from_photos)
        self.people.poses_wanted.connect(flows.add_from_camera)
        self.people.more_wanted.connect(partial(self.seen.pane.open, None))
        self.seen.naming_wanted.connect(self._name_seen)
        commands.find.triggered.connect(lambda: self._reveal(self.people, self.people.search))
        commands.places.triggered.connect(self._show_places)
        self.people.list.doubleClicked.connect(self._show_places)
        commands.settings.triggered.connect(lambda: self._reveal(self.settings, self.tabs))
        if hints := QApplication.styleHints():
            hints.colorSchemeChanged.connect(self._apply_preferences)
        watch(self, session.preferences_changed, self._apply_preferences)
        watch(self, session.engine_changed, partial(self._mention_fallback, models))
        watch(self, session.feeds_changed, self._show_title)
        watch(self, session.feeds_changed, self._show_cast)
        for interval, act in [(TICK, session.ticked.emit), (WEBCAM_SEARCH, self._look_again)]:
            timer = QTimer(self)
            timer.timeout.connect(act)
            timer.start(interval)
        self._apply_preferences()
        self._show_title()

    def dragEnterEvent(self, event: QDragEnterEvent | None) -> None:
        if event and _dropped_paths(event):
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dropEvent(self, event: QDropEvent | None) -> None:
        if event and (paths := _dropped_paths(event)):
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()
            self.flows.take_paths(paths)

    def closeEvent(self, event: QCloseEvent | None) -> None:
        if not self.session.closed:
            self.session.prefer(geometry=self.saveGeometry().data().hex())
            self.hide()
            for timer in self.findChildren(QTimer):
                timer.stop()
            self.speaker.close()
            self.session.close()

    def _assemble(self) -> None:
        self.tabs = QTabWidget()
        self.tabs.setAccessibleName("Sidebar")
        self.tabs.setDocumentMode(True)
        self.tabs.setUsesScrollButtons(False)
        panels = self.people, self.seen, self.visitors, self.settings
        for panel, title in zip(panels, ["People", "Seen", "Visitors", "Settings"], strict=True):
            self.tabs.addTab(panel, title)
        if bar := self.tabs.tabBar():
            bar.setExpanding(True)
            bar.setDrawBase(False)
        self.sidebar = QWidget()
        self.sidebar.setObjectName("panel")
        self.sidebar.setLayout(column(self.tabs))
        self.sidebar.setMinimumWidth(SIDEBAR - 20)
        splitter = QSplitter()
        splitter.setHandleWidth(1)
        splitter.setChildrenCollapsible(False)
        self.library.setMinimumWidth(LIBRARY - 40)
        splitter.addWidget(self.library)
        splitter.addWidget(self.stage)
        splitter.addWidget(self.seen.pane)
        splitter.addWidget(self.sidebar)
        splitter.setStretchFactor(1, 1)
        pane = self.seen.pane.sizeHint().width()
        splitter.setSizes([LIBRARY, SIZE[0] - SIDEBAR - LIBRARY, pane, SIDEBAR])
        self.setCentralWidget(splitter)
        self.setStatusBar(self.status)
        self.setWindowIcon(QIcon(str(ART / "logo.svg")))
        self.setAcceptDrops(True)
        saved = QByteArray.fromHex(self.session.preferences.geometry.encode())
        if not self.restoreGeometry(saved) and (screen := self.screen()):
            room = screen.availableSize() * 0.94
            self.resize(min(SIZE[0], room.width()), min(SIZE[1], room.height()))

    def _adopt(self, tile: CameraTile) -> None:
        tile.pressed.connect(self._dismiss_card)
        tile.face_chosen.connect(partial(self._name_face, tile))
        tile.login_wanted.connect(partial(self.flows.open_address, tile.feed))
        tile.setFocus()

    def _name_face(self, tile: CameraTile, target: CardTarget, spot: QRect) -> None:
        """A file waits while the card is open. The face is that of the moment of the click."""
        card = self._open_card(tile, spot, target)
        card.closed.connect(tile.setFocus)
        if isinstance(file := tile.feed, FileFeed) and file.playing:
            file.play(False)
            card.closed.connect(lambda: file.play(not file.ended))

    def _name_seen(self, feed: Feed, rows: list[Seen], spot: QRect) -> None:
        card = self._open_card(self.seen, spot, seen_target(self.session, feed, rows))
        card.closed.connect(self.seen.list.setFocus)

    def _show_cast(self) -> None:
        """With nobody enrolled, a file's people are the place to start."""
        session, file = self.session, self.session.file
        if file and file.seen.rows() and file is not self._introduced:
            self._introduced = file
            if not session.roster.people and self.tabs.currentWidget() is self.people:
                self.tabs.setCurrentWidget(self.seen)

    def _open_card(self, origin: QWidget, spot: QRect, target: CardTarget) -> NameCard:
        self._dismiss_card()
        card = self.card = NameCard(self, self.session.roster, target)
        card.closed.connect(lambda: setattr(self, "card", None))
        card.open_beside(QRect(origin.mapTo(self, spot.topLeft()), spot.size()))
        return card

    def _dismiss_card(self) -> None:
        if self.card:
            self.card.dismiss()

    def _reveal(self, panel: QWidget, focus: QWidget) -> None:
        self.session.prefer(sidebar=True)
        self.tabs.setCurrentWidget(panel)
        focus.setFocus()

    def _show_places(self) -> None:
        """Of the person who is selected in the sidebar, or else of the first."""
        people, chosen = self.session.roster.people, self.people.list.chosen()
        if people:
            self.session.prefer(library=True)
            self.library.show_person(max(people, key=lambda person: person.id in chosen).name)
            self.library.who.setFocus()

    def _mention_fallback(self, models: ModelChoice) -> None:
        if self.session.recogniser and models.fallen_back:
            models.fallen_back = False
            text = "Using the built-in models. Settings can download better ones."
            self.session.notices.emit(Notice(text))

    def _look_again(self) -> None:
        if not self.session.feeds:
            self.session.look_for_webcams()

    def _apply_preferences(self) -> None:
        apply_theme(self.session.preferences.theme)
        recolour_icons(self)
        self.sidebar.setVisible(self.session.preferences.sidebar)
        self.library.setVisible(self.session.preferences.library)

    def _show_title(self) -> None:
        feed = self.session.selected
        self.setWindowTitle(f"{feed.title} – facetrail" if feed else "facetrail")


def _dropped_paths(event: QDropEvent) -> list[Path]:
    data = event.mimeData()
    return [Path(url.toLocalFile()) for url in (data.urls() if data else []) if url.isLocalFile()]
