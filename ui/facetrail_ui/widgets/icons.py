"""Line icons on a grid of 24, which take the colours of the theme."""

import functools

from PyQt6.QtCore import QObject, Qt
from PyQt6.QtGui import QAction, QIcon, QPainter, QPixmap
from PyQt6.QtSvg import QSvgRenderer
from PyQt6.QtWidgets import QAbstractButton

from facetrail_ui.widgets.theme import colours


def _ring(x: float, y: float, r: float) -> str:
    return f"M{x - r} {y}a{r} {r} 0 1 0 {2 * r} 0a{r} {r} 0 1 0 {-2 * r} 0"


def _frame(x: float, y: float, width: float, height: float) -> str:
    across, down = width - 4, height - 4
    return (
        f"M{x + 2} {y}h{across}a2 2 0 0 1 2 2v{down}a2 2 0 0 1-2 2"
        f"h{-across}a2 2 0 0 1-2-2v{-down}a2 2 0 0 1 2-2z"
    )


_CORNERS = (
    "M4 8V6a2 2 0 0 1 2-2h2M16 4h2a2 2 0 0 1 2 2v2M20 16v2a2 2 0 0 1-2 2h-2M8 20H6a2 2 0 0 1-2-2v-2"
)
_SPEAKER = "M3.5 9.5H7l5-4v13l-5-4H3.5z"
_OUTLINES = {
    "add": "M12 5v14M5 12h14",
    "bin": "M4.5 7h15M9.5 7V4.5h5V7M6.5 7l1 13h9l1-13M10.3 11v5M13.7 11v5",
    "blur": _CORNERS + _ring(12, 12, 4.5) + "M8.5 14.5l6-6M10.5 16l5.5-5.5",
    "close": "M6.5 6.5l11 11M17.5 6.5l-11 11",
    "done": _ring(12, 12, 9) + "M8 12.5l3 3 5-6.5",
    "export": "M12 15V4M8 7.5L12 4l4 3.5M5 13v5a2 2 0 0 0 2 2h10a2 2 0 0 0 2-2v-5",
    "face": _CORNERS + "M9.5 9.5v1M14.5 9.5v1M9 14.5q3 2.6 6 0",
    "file": _frame(3, 5, 18, 14)
    + "M7.5 5v14M16.5 5v14M3 9.7h4.5M3 14.3h4.5M16.5 9.7H21M16.5 14.3H21",
    "inspect": _CORNERS + _ring(12, 12, 2.5),
    "library": _frame(3, 9, 18, 11) + "M5.5 6h13M8 3h8M10.5 12.2l4 2.3-4 2.3z",
    "muted": _SPEAKER + "M16 9.5l5 5M21 9.5l-5 5",
    "network": "M3 9l14-4 2 7-14 4zM19.5 7l1.8-.5M11 14.5l1 5H4M4 17.5v4",
    "people": _ring(9, 8.5, 3.5)
    + "M3 20q0-5.5 6-5.5t6 5.5M15.5 5.3a3.4 3.4 0 0 1 0 6.4M18 15q3 1.2 3 5",
    "photo": _frame(3, 4.5, 18, 15) + _ring(8.5, 9.5, 1.5) + "M4 18l5-4 3 2 4-5 5 5",
    "problem": "M12 4l9 16H3zM12 10.5v4M12 17.2v.1",
    "redo": "M15.5 5l4 4-4 4M19 9H9.5a5 5 0 0 0 0 10H14",
    "sample": _ring(12, 12, 9) + "M10.2 8.6l5 3.4-5 3.4z",
    "scan": "M4 6.5l7 5.5-7 5.5zM13 6.5l7 5.5-7 5.5z",
    "search": _ring(10.5, 10.5, 6) + "M15 15l5 5",
    "seen": "M2.5 12q3.7-6.5 9.5-6.5t9.5 6.5q-3.7 6.5-9.5 6.5T2.5 12z" + _ring(12, 12, 2.7),
    "sidebar": _frame(3, 4.5, 18, 15) + "M15 4.5v15",
    "snapshot": "M5 7.5h2.5L9 5h6l1.5 2.5H19a2 2 0 0 1 2 2V17a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V9.5"
    "a2 2 0 0 1 2-2z" + _ring(12, 13, 3.2),
    "sound": _SPEAKER + "M15.5 9.5q2 2.5 0 5M18.2 7q4 5 0 10",
    "trails": _ring(17.5, 7, 3) + "M3.5 19.5q6 .5 6.5-4.5t4.7-6.7",
    "undo": "M8.5 5l-4 4 4 4M5 9h9.5a5 5 0 0 1 0 10H10",
    "webcam": _ring(12, 10, 6.5) + _ring(12, 10, 2.3) + "M12 16.5v4M8 20.5h8",
    "whole": "M3.5 6v12M20.5 6v12M7 12h10M9.5 9.5L7 12l2.5 2.5M14.5 9.5L17 12l-2.5 2.5",
    "zoom_in": _ring(10.5, 10.5, 6.5) + "M15.5 15.5L20 20M8 10.5h5M10.5 8v5",
    "zoom_out": _ring(10.5, 10.5, 6.5) + "M15.5 15.5L20 20M8 10.5h5",
}
_SOLIDS = {
    "back": "M17.5 6.5v11L9.5 12zM6.5 6.5v11",
    "forward": "M6.5 6.5v11l8-5.5zM17.5 6.5v11",
    "pause": "M7.5 5.5h2v13h-2zM14.5 5.5h2v13h-2z",
    "play": "M8 5.5v13L18.5 12z",
    "record": _ring(12, 12, 5.5),
    "stop": "M7 7h10v10H7z",
}
_SIDES = (18, 27, 36, 54)  # px; a button's icon at the usual screen scales


@functools.lru_cache(256)
def glyph(name: str, colour: str, side: int) -> QPixmap:
    shape, fill = (_SOLIDS[name], colour) if name in _SOLIDS else (_OUTLINES[name], "none")
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24"><path d="{shape}" '
        f'fill="{fill}" stroke="{colour}" stroke-width="1.7" stroke-linecap="round" '
        'stroke-linejoin="round"/></svg>'
    )
    pixmap = QPixmap(side, side)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        QSvgRenderer(svg.encode()).render(painter)
    return pixmap


def set_icon(target: QAction | QAbstractButton, name: str, colour: str = "text") -> None:
    """`colour` names one of the theme's, or is a fixed one."""
    look, icon = colours(), QIcon()
    for side in _SIDES:
        icon.addPixmap(glyph(name, getattr(look, colour, colour), side))
        icon.addPixmap(glyph(name, look.faint, side), QIcon.Mode.Disabled)
    target.setProperty("glyph", f"{name} {colour}")
    target.setIcon(icon)


def recolour_icons(root: QObject) -> None:
    """Call after the theme has changed."""
    for target in root.findChildren(QObject):
        remembered = target.property("glyph")
        if remembered and isinstance(target, QAction | QAbstractButton):
            set_icon(target, *remembered.split())
