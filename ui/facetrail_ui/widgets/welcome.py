"""What shows while no source is open."""

from collections.abc import Callable
from functools import partial

from PyQt6.QtCore import Qt
from PyQt6.QtSvgWidgets import QSvgWidget
from PyQt6.QtWidgets import QPushButton, QWidget

from facetrail_ui.core.session import Session
from facetrail_ui.widgets import parts
from facetrail_ui.widgets.commands import Commands
from facetrail_ui.widgets.parts import STRETCH, column, row, watch
from facetrail_ui.widgets.theme import ART

WIDTH = 440  # points
LISTED_WEBCAMS = 2  # the others are in the File menu


class SourceButton(QPushButton):
    def __init__(self, icon: str, title: str, detail: str, chosen: Callable[[], object]) -> None:
        super().__init__()
        self.setObjectName("choice")
        self.setAccessibleName(title)
        self.setAccessibleDescription(detail)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        sign = parts.Glyph(icon, 28, "accent")
        sign.setFixedWidth(40)
        words = column(parts.heading(title, 1.05), parts.label(detail, "muted"), spacing=1)
        layout = row(sign, words, margin=11, spacing=10)
        self.setLayout(layout)
        self.setFixedHeight(layout.totalHeightForWidth(WIDTH))
        self.clicked.connect(lambda: chosen())


class Welcome(QWidget):
    def __init__(self, session: Session, commands: Commands) -> None:
        super().__init__()
        self._session = session
        logo = QSvgWidget(str(ART / "logo.svg"))
        logo.setFixedSize(60, 60)
        self.lead = parts.label(role="muted", wrap=True, centre=True)
        self._webcams = column()
        self.sample = SourceButton(
            "sample",
            "Play the sample clip",
            "See it work without a camera",
            commands.open_sample.trigger,
        )
        ask_file, ask_address = commands.open_file.trigger, commands.open_address.trigger
        content = column(
            row(STRETCH, logo, STRETCH),
            parts.heading("See who is there", 1.7, centre=True),
            self.lead,
            self._webcams,
            self.sample,
            SourceButton("file", "Open a video", "Or drop one anywhere on this window", ask_file),
            SourceButton(
                "network", "Connect a network camera", "By its rtsp:// address", ask_address
            ),
            parts.label("Faces and names stay on this computer.", "muted", centre=True),
        )
        content.insertSpacing(3, 10)
        content.insertSpacing(content.count() - 1, 8)
        middle = QWidget()
        middle.setLayout(content)
        middle.setFixedWidth(WIDTH)
        self.setLayout(column(STRETCH, row(STRETCH, middle, STRETCH), STRETCH, margin=12))
        watch(self, session.webcams_changed, self._list_webcams)
        self._list_webcams()

    def _list_webcams(self) -> None:
        while (item := self._webcams.takeAt(0)) and (old := item.widget()):
            old.hide()
            old.deleteLater()
        webcams = self._session.webcams
        for webcam in (webcams or [])[:LISTED_WEBCAMS]:
            start = partial(self._session.open, webcam)
            self._webcams.addWidget(SourceButton("webcam", str(webcam), "Start this webcam", start))
        if webcams is None:
            self.lead.setText("Looking for a webcam…")
        elif webcams:
            self.lead.setText("Choose what to watch, then click a face to name it.")
        else:
            self.lead.setText("No webcam was found. Plug one in, or start with a video.")
