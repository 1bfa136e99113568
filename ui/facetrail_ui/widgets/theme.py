"""The light and the dark look."""

from dataclasses import asdict, dataclass
from pathlib import Path
from string import Template

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QColor, QFontDatabase, QPalette
from PyQt6.QtWidgets import QApplication

from facetrail.media.drawing import TEXT_COLOUR
from facetrail.media.text import FONT_FILE
from facetrail_ui.core.preferences import Theme
from facetrail_ui.core.roster import Roster

ART = Path(__file__).with_name("art")
STAGE = QColor("#0d0f13")
"""Around video, in both looks."""
ON_LABEL = QColor(*TEXT_COLOUR)


@dataclass(frozen=True)
class Colours:
    window: str
    panel: str
    field: str
    raised: str
    border: str
    chosen: str
    text: str
    muted: str
    faint: str
    danger: str
    good: str
    accent: str = "#2f6fed"


LIGHT = Colours(
    window="#f3f4f7",
    panel="#ffffff",
    field="#ffffff",
    raised="#eef0f4",
    border="#d8dce4",
    chosen="#e3ecfe",
    text="#191c22",
    muted="#5a6271",
    faint="#9ba2af",
    danger="#c32b2b",
    good="#17854b",
)
DARK = Colours(
    window="#15171c",
    panel="#1d2027",
    field="#15171c",
    raised="#292d36",
    border="#363b47",
    chosen="#233352",
    text="#e9ebef",
    muted="#9fa6b3",
    faint="#666e7d",
    danger="#ff8080",
    good="#4cd08a",
)


def colours() -> Colours:
    """Those in use now."""
    return DARK if QApplication.palette().window().color().lightness() < 128 else LIGHT


def person_colour(roster: Roster, name: str | None) -> QColor:
    return QColor(*roster.colour_of(name))


def apply_theme(theme: Theme) -> None:
    app, hints = QApplication.instance(), QApplication.styleHints()
    assert isinstance(app, QApplication) and hints
    system_dark = hints.colorScheme() == Qt.ColorScheme.Dark
    look = DARK if theme is Theme.DARK or (theme is Theme.SYSTEM and system_dark) else LIGHT
    sheet = Template((ART / "style.qss").read_text()).substitute(asdict(look), art=ART.as_posix())
    if sheet != app.styleSheet():
        if not app.styleSheet():
            app.setStyle("Fusion")
            QFontDatabase.addApplicationFont(str(FONT_FILE))  # for scripts that the system lacks
        app.setPalette(_palette(look))
        app.setStyleSheet(sheet)


def _palette(look: Colours) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(look.raised), QColor(look.window))
    for colour, roles in [
        (look.text, [role.WindowText, role.Text, role.ButtonText, role.ToolTipText]),
        (look.panel, [role.Base, role.ToolTipBase]),
        (look.raised, [role.AlternateBase]),
        (look.accent, [role.Highlight, role.Link, role.Accent]),
        (look.muted, [role.PlaceholderText]),
        ("white", [role.HighlightedText]),
    ]:
        for part in roles:
            palette.setColor(part, QColor(colour))
    for part in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, part, QColor(look.faint))
    return palette
