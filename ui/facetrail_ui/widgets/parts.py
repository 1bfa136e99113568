"""Small parts that all widgets share. Text given to them is shown as it is, never as markup."""

import html
from collections.abc import Callable, Collection, Iterable
from typing import TypeVar, TypeVarTuple

from PyQt6 import sip
from PyQt6.QtCore import QObject, QRectF, QSize, Qt
from PyQt6.QtGui import (
    QBrush,
    QColor,
    QFont,
    QImage,
    QPainter,
    QPaintEvent,
    QPen,
    QTransform,
    QWheelEvent,
)
from PyQt6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QSizePolicy,
    QStyledItemDelegate,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from facetrail_models.arrays import Image
from facetrail_ui.core.signals import Signal
from facetrail_ui.widgets.icons import glyph, set_icon
from facetrail_ui.widgets.theme import colours

Values = TypeVarTuple("Values")
Layout = TypeVar("Layout", bound=QBoxLayout)
Item = QWidget | QLayout
Margin = int | tuple[int, int, int, int]

ICON = QSize(18, 18)
CENTRE = Qt.AlignmentFlag.AlignCenter
LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
ENTER = Qt.Key.Key_Return, Qt.Key.Key_Enter
BANNER_MARGIN = 14, 7, 10, 7
LONGEST_NAME = 140  # points, on a button
STRETCH = None
"""In a row or a column: take up the free space."""


def watch(owner: QObject, signal: Signal[*Values], slot: Callable[[*Values], object]) -> None:
    """Follow a model's signal for as long as `owner` exists.

    Qt's `destroyed` will not do: it can come from the garbage collector, with the model half gone.
    """

    def forward(*values: *Values) -> None:
        if sip.isdeleted(owner):
            signal.disconnect(forward)
        else:
            slot(*values)

    signal.connect(forward)


def scaled_font(font: QFont, scale: float = 1.0, *, bold: bool = False) -> QFont:
    font = QFont(font)
    font.setPointSizeF(font.pointSizeF() * scale)
    font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    return font


def label(text: str = "", role: str = "", *, wrap: bool = False, centre: bool = False) -> QLabel:
    """`role` is "muted" or "problem"."""
    made = QLabel()
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setText(text)
    made.setProperty("role", role)
    made.setWordWrap(wrap)
    if wrap:  # a long word, such as a path, must not widen the window
        made.setMinimumWidth(1)
    if centre:
        made.setAlignment(CENTRE)
    return made


def heading(text: str = "", scale: float = 1.15, *, centre: bool = False) -> QLabel:
    made = label(text, wrap=True, centre=centre)
    made.setFont(scaled_font(made.font(), scale, bold=True))
    return made


def literal(text: str) -> str:
    """For a button or a menu, which would take `&` for a shortcut."""
    return text.replace("&", "&&")


def short_text(widget: QWidget, pattern: str, name: str) -> str:
    """A button's text with a name in it, which must not widen the window."""
    short = widget.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, LONGEST_NAME)
    return literal(pattern.format(short))


def tooltip(text: str) -> str:
    return f"<p style='white-space:pre'>{html.escape(text)}</p>"


def button(text: str, clicked: Callable[[], object], role: str = "") -> QPushButton:
    """`role` is "primary" or "danger"."""
    made = QPushButton(literal(text))
    made.setProperty("role", role)
    made.setAutoDefault(False)
    made.setCursor(Qt.CursorShape.PointingHandCursor)
    made.clicked.connect(lambda: clicked())
    return made


def icon_button(
    icon: str, name: str, clicked: Callable[[], object], colour: str = "muted"
) -> QToolButton:
    made = QToolButton()
    set_icon(made, icon, colour)
    made.setIconSize(ICON)
    made.setAccessibleName(name)
    made.setToolTip(name)
    made.clicked.connect(lambda: clicked())
    return made


def show_text(made: QToolButton) -> None:
    """Put the text of the button's action beside its icon."""
    if action := made.defaultAction():
        action.setIconText(f" {action.iconText()}")  # Qt has no setting for the gap
    made.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)


def row(
    *items: Item | None, margin: Margin = 0, spacing: int = 8, grow: Collection[Item] = ()
) -> QHBoxLayout:
    """The items in `grow` share the free space. One number for a margin holds on all sides."""
    return _filled(QHBoxLayout(), items, margin, spacing, grow)


def column(
    *items: Item | None, margin: Margin = 0, spacing: int = 8, grow: Collection[Item] = ()
) -> QVBoxLayout:
    return _filled(QVBoxLayout(), items, margin, spacing, grow)


def _filled(
    layout: Layout,
    items: Iterable[Item | None],
    margin: Margin,
    spacing: int,
    grow: Collection[Item],
) -> Layout:
    layout.setContentsMargins(*(margin,) * 4 if isinstance(margin, int) else margin)
    layout.setSpacing(spacing)
    for item in items:
        if item is STRETCH:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item, item in grow)
        else:
            layout.addWidget(item, item in grow)
    return layout


def image_of(pixels: Image) -> QImage:
    """Shares the array's memory, so use it at once."""
    height, width = pixels.shape[:2]
    return QImage(pixels.data, width, height, pixels.strides[0], QImage.Format.Format_RGB32)  # type: ignore[call-overload,no-any-return]


def smooth_painter(widget: QWidget) -> QPainter:
    painter = QPainter(widget)
    painter.setRenderHints(
        QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
    )
    return painter


def paint_portrait(
    painter: QPainter,
    area: QRectF,
    pixels: Image | None,
    ring: QColor | None = None,
    rounding: float = 0.22,
) -> None:
    """A rounded thumbnail, or a blank while there is none."""
    radius = area.width() * rounding
    if ring:
        painter.setPen(QPen(ring, 2))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawRoundedRect(area.adjusted(1, 1, -1, -1), radius, radius)
        area, radius = area.adjusted(3.5, 3.5, -3.5, -3.5), radius - 2.5
    brush = QBrush(QColor(colours().raised))
    if pixels is not None:
        device = painter.device()
        side = round(area.width() * (device.devicePixelRatioF() if device else 1))
        smooth = Qt.TransformationMode.SmoothTransformation
        brush = QBrush(image_of(pixels).scaledToWidth(side, smooth).copy())
        zoom = area.width() / side
        brush.setTransform(QTransform(zoom, 0, 0, zoom, area.left(), area.top()))
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(brush)
    painter.drawRoundedRect(area, radius, radius)


class Options(QComboBox):
    def __init__(self, name: str, texts: Iterable[str]) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setItemDelegate(QStyledItemDelegate(self))  # Qt's own ignores the style sheet
        self.addItems(texts)

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        """Scrolling past it must not change it."""
        assert event
        event.ignore()


class PortraitView(QWidget):
    def __init__(self, side: int, pixels: Image | None = None) -> None:
        super().__init__()
        self.pixels = pixels
        self.setFixedSize(side, side)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        with smooth_painter(self) as painter:
            paint_portrait(painter, QRectF(self.rect()), self.pixels)


class Glyph(QWidget):
    """An icon by itself, in the middle of its room."""

    def __init__(self, name: str, side: int, colour: str = "muted") -> None:
        super().__init__()
        self._name, self._side, self._colour = name, side, colour
        self.setMinimumSize(side, side)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)

    def sizeHint(self) -> QSize:
        return self.minimumSize()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        colour = getattr(colours(), self._colour, self._colour)
        pixmap = glyph(self._name, colour, round(self._side * self.devicePixelRatioF()))
        left, top = (self.width() - self._side) // 2, (self.height() - self._side) // 2
        with smooth_painter(self) as painter:
            painter.drawPixmap(left, top, self._side, self._side, pixmap)


class Blank(QWidget):
    """Stands in for a list that is empty, and says how to fill it."""

    def __init__(self, icon: str, title: str, advice: str) -> None:
        super().__init__()
        self.title = heading(title, 1.05, centre=True)
        self.advice = label(advice, "muted", wrap=True, centre=True)
        mark = Glyph(icon, 40, "faint")
        self.setLayout(column(STRETCH, mark, self.title, self.advice, STRETCH, margin=24))


def fit_card(card: QWidget, width: int) -> None:
    """Size a floating widget, which no layout manages, to its wrapped text."""
    layout = card.layout()
    assert layout
    layout.setSizeConstraint(QLayout.SizeConstraint.SetNoConstraint)
    layout.invalidate()
    card.resize(width, layout.totalHeightForWidth(width))
