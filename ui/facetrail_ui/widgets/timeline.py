"""A lane for each person in a file, and for each span that can be trimmed, under a ruler."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from PyQt6.QtCore import QEvent, QPointF, QRect, QRectF, Qt
from PyQt6.QtGui import (
    QColor,
    QContextMenuEvent,
    QMouseEvent,
    QNativeGestureEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QWheelEvent,
)
from PyQt6.QtWidgets import QMenu, QWidget

from facetrail.timelines.subjects import Span
from facetrail_ui.core.lanes import TrimLane, Zoom
from facetrail_ui.core.playback import FileFeed
from facetrail_ui.core.roster import Roster
from facetrail_ui.core.seen import Seen
from facetrail_ui.core.wording import clock
from facetrail_ui.widgets.icons import glyph
from facetrail_ui.widgets.parts import (
    CENTRE,
    LEFT,
    paint_portrait,
    scaled_font,
    smooth_painter,
    watch,
)
from facetrail_ui.widgets.theme import colours, person_colour

LANE = 22  # points
RULER = 16  # points
GUTTER = 150  # points for names; the seek bar starts there too
INSET = 7  # points; half of the seek bar's handle, whose middle marks the time
SNAP = 8  # points; a click this near a span goes to its start, or takes hold of its end
THINNEST = 3  # points of a bar, so that a glimpse in a long file shows
TICK_ROOM = 80  # points at least between the ruler's times
NOTCH = 120  # of Qt's angle, for one step of a mouse wheel
NOTCH_ZOOM = 1.25  # times
NOTCH_SCROLL = 0.1  # of the view


class TimeAxis(QWidget):
    """Time runs from the gutter to the right edge. The wheel and a pinch zoom and scroll it."""

    def __init__(self, zoom: Zoom) -> None:
        super().__init__()
        self.zoom = zoom
        self._feed: FileFeed | None = None
        self.setObjectName("clear")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        watch(self, zoom.changed, self.update)

    def x_of(self, seconds: float) -> float:
        return GUTTER + INSET + (seconds - self.zoom.start) / self.zoom.seconds * self._room()

    def time_at(self, x: float) -> float:
        return self.zoom.start + (x - GUTTER - INSET) / self._room() * self.zoom.seconds

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        assert event
        turn, held = event.angleDelta(), event.modifiers()
        notches = (turn.x() if abs(turn.x()) > abs(turn.y()) else turn.y()) / NOTCH
        if held & Qt.KeyboardModifier.ControlModifier:
            self.zoom.scale(NOTCH_ZOOM**notches, self.time_at(event.position().x()))
        elif held & Qt.KeyboardModifier.ShiftModifier or abs(turn.x()) > abs(turn.y()):
            self.zoom.scroll_to(self.zoom.start - notches * NOTCH_SCROLL * self.zoom.seconds)
        else:
            event.ignore()

    def event(self, event: QEvent | None) -> bool:
        pinch = Qt.NativeGestureType.ZoomNativeGesture
        if isinstance(event, QNativeGestureEvent) and event.gestureType() == pinch:
            self.zoom.scale(max(1 + event.value(), 0.5), self.time_at(event.position().x()))
            return True
        return super().event(event)

    def _room(self) -> int:
        return max(self.width() - GUTTER - 2 * INSET, 1)


class Ruler(TimeAxis):
    def __init__(self, zoom: Zoom) -> None:
        super().__init__(zoom)
        self.setFixedHeight(RULER)
        self.setFont(scaled_font(self.font(), 0.85))

    def refresh(self, feed: FileFeed) -> None:
        self._feed = feed

    def paintEvent(self, event: QPaintEvent | None) -> None:
        look, opened = colours(), self.isEnabled()
        ticks = self.zoom.ticks(self._room() // TICK_ROOM) if opened else []
        tenths = any(round(tick, 1) % 1 for tick in ticks)
        with QPainter(self) as painter:
            for tick in ticks:
                x = round(self.x_of(tick))
                text = clock(tick) + (f".{round(tick * 10) % 10}" if tenths else "")
                painter.setPen(QColor(look.border))
                painter.drawLine(x, 3, x, RULER)
                if x + 4 + self.fontMetrics().horizontalAdvance(text) <= self.width():
                    painter.setPen(QColor(look.muted))
                    painter.drawText(QRect(x + 4, 0, TICK_ROOM, RULER), LEFT, text)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        if event and self._feed and event.position().x() >= GUTTER:
            self._feed.seek(min(self.time_at(event.position().x()), self.zoom.end))


class Lanes(TimeAxis):
    """A click goes to that moment, or on a name to their next appearance."""

    def __init__(self, roster: Roster, zoom: Zoom) -> None:
        super().__init__(zoom)
        self._roster = roster
        self.rows: list[Seen] = []
        self.trims: list[TrimLane] = []
        """They lie above the people's."""
        self._version = -1
        self._playhead = 0
        self._chosen = 0
        """Of `trims`."""
        self._held: tuple[int, Span] | None = None
        """Which end of the chosen lane is being dragged, and its span by now."""
        self.setAccessibleName("Timeline of who appears when")
        self.setAccessibleDescription("The Seen list has the same, and works by keyboard.")
        self.setMouseTracking(True)
        watch(self, roster.thumbnails.arrived, self.update)
        watch(self, roster.changed, self.update)

    def refresh(self, feed: FileFeed, trims: Sequence[TrimLane] = ()) -> None:
        state = feed, feed.seen.version, list(trims)
        if state != (self._feed, self._version, self.trims):
            if len(trims) != len(self.trims):
                self._chosen, self._held = len(trims) - 1, None
            self.rows = feed.seen.rows()
            self.setMinimumHeight((len(trims) + len(self.rows)) * LANE)
            self.update()
        self._feed, self._version, self.trims = state

    def move_playhead(self) -> None:
        before, self._playhead = self._playhead, round(self.x_of(self._position()))
        if before != self._playhead:
            for x in (before, self._playhead):
                self.update(QRect(x - 2, 0, 4, self.height()))

    def trim_here(self, side: int) -> None:
        """Move the start (0) or the end (1) of the lane that was chosen last to the playhead."""
        if self.trims:
            self._trim(self.trims[self._chosen].moved(side, self._position()))

    def paintEvent(self, event: QPaintEvent | None) -> None:
        assert event
        look, dirty, count = colours(), event.rect(), len(self.trims) + len(self.rows)
        with smooth_painter(self) as painter:
            if not count:
                done = self._feed and self._feed.cast.timeline
                advice = "No face was found." if done else "Each face gets a lane here."
                painter.setPen(QColor(look.muted))
                painter.drawText(self.rect(), CENTRE, advice)
                return
            visible = range(dirty.top() // LANE, min(dirty.bottom() // LANE + 1, count))
            if dirty.left() < GUTTER:
                for index in visible:
                    self._paint_name(painter, index)
            painter.setClipRect(QRect(GUTTER, 0, self.width(), self.height()))
            for index in visible:
                self._paint_lane(painter, index, dirty)
            self._playhead = round(self.x_of(self._position()))
            painter.setPen(QPen(QColor(look.text), 1.5))
            painter.drawLine(self._playhead, 0, self._playhead, count * LANE)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        assert event
        point, index = event.position(), int(event.position().y() // LANE)
        if index < len(self.trims):
            self._chosen = index
            self.update()
        if not self._feed or event.button() != Qt.MouseButton.LeftButton:
            return
        if (side := self._end_at(point)) is not None:
            self._held = side, self.trims[index].span
            self._feed.play(False)
        elif (target := self._target(index, point.x())) is not None:
            self._feed.seek(target)

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        assert event
        if self._held and self._feed:
            side = self._held[0]
            span = self.trims[self._chosen].moved(side, self.time_at(event.position().x()))
            self._held = side, span
            self._feed.seek(span[side], rough=True)
            self.update()
        else:
            shapes, grip = Qt.CursorShape, self._end_at(event.position()) is not None
            self.setCursor(shapes.SizeHorCursor if grip else shapes.PointingHandCursor)

    def mouseReleaseEvent(self, event: QMouseEvent | None) -> None:
        if held := self._held:
            self._held = None
            self._trim(held[1])

    def contextMenuEvent(self, event: QContextMenuEvent | None) -> None:
        if event and 0 <= (index := event.pos().y() // LANE) < len(self.trims):
            self._chosen, menu = index, QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            menu.addAction("Start here", partial(self.trim_here, 0))
            menu.addAction("End here", partial(self.trim_here, 1))
            if remove := self.trims[index].remove:
                menu.addAction("Remove", lambda: remove())
            menu.popup(event.globalPos())

    def _trim(self, span: Span) -> None:
        lane = self.trims[self._chosen]
        if span != lane.span:
            self.trims[self._chosen] = replace(lane, span=span)  # until its owner has caught up
            self.update()
            lane.trim(span)

    def _end_at(self, point: QPointF) -> int | None:
        index = int(point.y() // LANE)
        if not 0 <= index < len(self.trims) or point.x() < GUTTER:
            return None
        start, end = map(self.x_of, self.trims[index].span)
        side = int(point.x() > (start + end) / 2)
        return side if abs(point.x() - (start, end)[side]) <= SNAP else None

    def _target(self, index: int, x: float) -> float | None:
        moment, reach = self.time_at(x), SNAP * self.zoom.seconds / self._room()
        if index < len(self.trims):
            return self.trims[index].span[0] if x < GUTTER else moment
        if index >= len(self.trims) + len(self.rows):
            return None
        seen = self.rows[index - len(self.trims)]
        if x < GUTTER:
            return seen.next_start(self._position())
        if any(start <= moment < end for start, end in seen.spans):
            return moment
        near = (start for start, end in seen.spans if max(start - moment, moment - end) < reach)
        return next(near, moment)

    def _paint_name(self, painter: QPainter, index: int) -> None:
        look, top = colours(), index * LANE
        square = QRectF(4, top + 2, LANE - 4, LANE - 4)
        if index < len(self.trims):
            label, plain = self.trims[index].label, index == self._chosen
            sign = glyph("blur", look.muted, round(square.width() * self.devicePixelRatioF()))
            painter.drawPixmap(square.toRect(), sign)
        else:
            seen = self.rows[index - len(self.trims)]
            label, plain = seen.label, seen.name is not None
            paint_portrait(painter, square, self._roster.thumbnails.of_packed(seen.pictures))
        room = QRectF(LANE + 8, top, GUTTER - LANE - 10, LANE)
        text = self.fontMetrics().elidedText(label, Qt.TextElideMode.ElideRight, int(room.width()))
        painter.setPen(QColor(look.text if plain else look.muted))
        painter.drawText(room, LEFT, text)

    def _paint_lane(self, painter: QPainter, index: int, dirty: QRect) -> None:
        assert self._feed
        look, middle = colours(), (index + 0.5) * LANE
        painter.setPen(QPen(QColor(look.border), 1, Qt.PenStyle.DotLine))
        left, right = self.x_of(self.zoom.start), self.x_of(self.zoom.end)
        painter.drawLine(QPointF(left, middle), QPointF(right, middle))
        painter.setPen(Qt.PenStyle.NoPen)

        def paint(spans: Sequence[Span], colour: QColor) -> None:
            painter.setBrush(colour)
            for left, right in self._bars(spans, dirty):
                painter.drawRoundedRect(QRectF(left, middle - 5, right - left, 10), 4, 4)

        if index < len(self.trims):
            lane = self.trims[index]
            span = self._held[1] if self._held and index == self._chosen else lane.span
            paint([lane.limits], QColor(look.raised))
            paint([span], QColor(look.accent))
            painter.setBrush(QColor(look.text))
            for x in map(self.x_of, span):
                painter.drawRoundedRect(QRectF(x - 2, middle - 8, 4, 16), 2, 2)
        else:
            seen, shown = self.rows[index - len(self.trims)], self._feed.cast.shown
            own = person_colour(self._roster, seen.name) if seen.name else QColor(look.faint)
            paint([(0.0, shown.end if shown else 0.0)], QColor(look.raised))
            paint(seen.spans, own)

    def _bars(self, spans: Sequence[Span], dirty: QRect) -> Iterator[tuple[float, float]]:
        """Left and right of those in an area. Spans too close to tell apart are one bar."""
        low, high = dirty.left() - SNAP, dirty.right() + SNAP
        first = bisect_left(spans, self.time_at(low), key=lambda span: span[1])
        last = bisect_left(spans, self.time_at(high), key=lambda span: span[0])
        bar = None
        for start, end in spans[first:last]:
            left = self.x_of(start)
            right = min(max(self.x_of(min(end, self.zoom.length)), left + THINNEST), high + SNAP)
            if bar and left >= bar[1]:
                yield bar
            bar = bar[0] if bar and left < bar[1] else max(left, low - SNAP), right
        if bar:
            yield bar

    def _position(self) -> float:
        return self._feed.position if self._feed else 0.0
