"""The middle of the window: the welcome page or the grid, a banner above, controls below."""

from collections.abc import Callable

from PyQt6.QtCore import Qt, QTimer
from PyQt6.QtGui import QResizeEvent
from PyQt6.QtWidgets import QFrame, QScrollArea, QSplitter, QStackedWidget, QWidget

from facetrail_ui.core.session import Session
from facetrail_ui.widgets import parts
from facetrail_ui.widgets.grid import Grid
from facetrail_ui.widgets.parts import watch
from facetrail_ui.widgets.reframing import ReframeBar
from facetrail_ui.widgets.review import ReviewBar
from facetrail_ui.widgets.toast import Toast
from facetrail_ui.widgets.transport import Transport
from facetrail_ui.widgets.welcome import Welcome

TRANSPORT_SHARE = 0.28  # of the stage's height, until the user drags its edge
DRAG_ENDED = 400  # ms after the edge last moved, when its place is saved


class Banner(QFrame):
    """Says what to do next, or why nothing can be named. It goes once that is no longer so."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("banner")
        self._session = session
        self._action: Callable[[], object] = session.start_engine
        self._sign = parts.Glyph("problem", 20, "danger")
        self.text = parts.label(wrap=True)
        self.button = parts.button("", lambda: self._action(), "primary")
        items = self._sign, self.text, self.button
        self.setLayout(parts.row(*items, margin=parts.BANNER_MARGIN, spacing=10, grow=[self.text]))
        self.setMinimumHeight(46)
        changes = session.engine_changed, session.feeds_changed, session.roster.changed
        for signal in (*changes, session.jobs.changed):
            watch(self, signal, self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        session, text, verb = self._session, "", ""
        if session.failure:
            text, verb = f"Faces cannot be found or named. {session.failure}", "Try again"
            self._action = session.start_engine
        elif session.feeds and not session.recogniser:
            text = "Getting the models ready. The first time, that may include a download."
        elif (session.file and session.file.review.active) or any(f.hiding for f in session.feeds):
            pass  # its own bar says what to do
        elif session.file and session.file.reframer.active:
            pass
        elif session.sample_people_missing:
            text = "Click a face to name it, or add this clip’s four people to your own."
            verb, self._action = "Add the sample people", session.add_sample_people
        elif not session.roster.people and any(feed.shot for feed in session.feeds):
            text = "Click a face to name it. facetrail knows it from then on."
        self.text.setText(text)
        self.button.setText(verb)
        self.button.setVisible(bool(verb))
        self.button.setEnabled(not session.jobs.running)
        self._sign.setVisible(bool(session.failure))
        self.setVisible(bool(text))


class Stage(QWidget):
    def __init__(
        self,
        session: Session,
        welcome: Welcome,
        transport: Transport,
        review: ReviewBar,
        reframe: ReframeBar,
    ) -> None:
        super().__init__()
        self.welcome, self.transport, self.review = welcome, transport, review
        self.reframe = reframe
        self.banner, self.grid, pages = Banner(session), Grid(session), QStackedWidget()
        self._idle = QScrollArea()
        self._idle.setWidgetResizable(True)
        self._idle.setWidget(welcome)
        self._idle.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        pages.addWidget(self._idle)
        pages.addWidget(self.grid)
        self.toast = Toast(pages)
        self._session = session
        splitter = self.splitter = QSplitter(Qt.Orientation.Vertical)
        splitter.setHandleWidth(1)
        splitter.setChildrenCollapsible(False)
        splitter.addWidget(pages)
        splitter.addWidget(transport)
        splitter.setStretchFactor(0, 1)
        self._dragged = QTimer(self)
        self._dragged.setSingleShot(True)
        self._dragged.timeout.connect(self._remember_height)
        splitter.splitterMoved.connect(lambda: self._dragged.start(DRAG_ENDED))
        bars = self.banner, review, reframe
        self.setLayout(parts.column(*bars, splitter, spacing=0, grow=[splitter]))
        watch(self, session.notices, self.toast.announce)
        watch(self, session.feeds_changed, lambda: self._turn(pages, bool(session.feeds)))

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        """The room for lanes is not fitted to them, so that a new face never moves the video."""
        chosen = self._session.preferences.transport_height
        height = chosen or round(self.height() * TRANSPORT_SHARE)
        self.splitter.setSizes([max(self.splitter.height() - height - 1, 1), height])

    def _remember_height(self) -> None:
        self._session.prefer(transport_height=self.transport.height())

    def _turn(self, pages: QStackedWidget, watching: bool) -> None:
        pages.setCurrentWidget(self.grid if watching else self._idle)
        self.toast.raise_()
