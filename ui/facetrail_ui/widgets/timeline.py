"""A lane for each person in a file. A click goes to that moment, or to their next appearance."""

from bisect import bisect_left

from PyQt6.QtCore import QPointF, QRect, QRectF, Qt
from PyQt6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from PyQt6.QtWidgets import QWidget

from facetrail.timelines.subjects import Span
from facetrail_ui.core.playback import FileFeed
from facetrail_ui.core.roster import Roster
from facetrail_ui.core.seen import Seen
from facetrail_ui.widgets.parts import CENTRE, LEFT, paint_portrait, smooth_painter, watch
from facetrail_ui.widgets.theme import colours, person_colour

LANE = 22  # points
GUTTER = 150  # points for names; the seek bar starts there too
INSET = 7  # points; half of the seek bar's handle, whose middle marks the time
SNAP = 8  # points; a click this near a span goes to its start


class Lanes(QWidget):
    def __init__(self, roster: Roster) -> None:
        super().__init__()
        self._roster = roster
        self.rows: list[Seen] = []
        self._feed: FileFeed | None = None
        self._version = -1
        self._playhead = 0
        self.setObjectName("clear")
        self.setAccessibleName("Timeline of who appears when")
        self.setAccessibleDescription("The Seen list has the same, and works by keyboard.")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        watch(self, roster.thumbnails.arrived, self.update)
        watch(self, roster.changed, self.update)

    def refresh(self, feed: FileFeed) -> None:
        if feed is not self._feed or feed.seen.version != self._version:
            self._feed, self._version, self.rows = feed, feed.seen.version, feed.seen.rows()
            self.setMinimumHeight(len(self.rows) * LANE)
            self.update()

    def move_playhead(self) -> None:
        before, self._playhead = self._playhead, round(self.x_of(self._position()))
        if before != self._playhead:
            for x in (before, self._playhead):
                self.update(QRect(x - 2, 0, 4, self.height()))

    def x_of(self, seconds: float) -> float:
        return GUTTER + INSET + seconds / self._length() * self._span()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        assert event
        look, dirty = colours(), event.rect()
        with smooth_painter(self) as painter:
            if not self.rows:
                done = self._feed and self._feed.cast.timeline
                advice = "No face was found." if done else "Each face gets a lane here."
                painter.setPen(QColor(look.muted))
                painter.drawText(self.rect(), CENTRE, advice)
                return
            for index in range(
                dirty.top() // LANE, min(dirty.bottom() // LANE + 1, len(self.rows))
            ):
                if dirty.left() < GUTTER:
                    self._paint_name(painter, self.rows[index], index * LANE)
                self._paint_lane(painter, self.rows[index], index * LANE, dirty)
            self._playhead = round(self.x_of(self._position()))
            painter.setPen(QPen(QColor(look.text), 1.5))
            painter.drawLine(self._playhead, 0, self._playhead, len(self.rows) * LANE)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        assert event
        if self._feed and (target := self._target(event.position())) is not None:
            self._feed.seek(target)

    def _target(self, point: QPointF) -> float | None:
        lane = int(point.y() // LANE)
        if not 0 <= lane < len(self.rows):
            return None
        seen = self.rows[lane]
        if point.x() < GUTTER:
            return seen.next_start(self._position())
        per_point = self._length() / self._span()
        moment, reach = (point.x() - GUTTER - INSET) * per_point, SNAP * per_point
        if any(start <= moment < end for start, end in seen.spans):
            return moment
        near = (start for start, end in seen.spans if max(start - moment, moment - end) < reach)
        return next(near, moment)

    def _paint_name(self, painter: QPainter, seen: Seen, top: int) -> None:
        picture = self._roster.thumbnails.of_packed(seen.pictures)
        paint_portrait(painter, QRectF(4, top + 2, LANE - 4, LANE - 4), picture)
        room = QRectF(LANE + 8, top, GUTTER - LANE - 10, LANE)
        elide = Qt.TextElideMode.ElideRight
        painter.setPen(QColor(colours().text if seen.name else colours().muted))
        text = self.fontMetrics().elidedText(seen.label, elide, int(room.width()))
        painter.drawText(room, LEFT, text)

    def _paint_lane(self, painter: QPainter, seen: Seen, top: int, dirty: QRect) -> None:
        assert self._feed
        look, middle = colours(), top + LANE / 2
        painter.setPen(QPen(QColor(look.border), 1, Qt.PenStyle.DotLine))
        painter.drawLine(QPointF(self.x_of(0), middle), QPointF(self.x_of(self._length()), middle))
        painter.setPen(Qt.PenStyle.NoPen)
        left, right = float(dirty.left() - SNAP), float(dirty.right() + SNAP)
        own = person_colour(self._roster, seen.name) if seen.name else QColor(look.faint)
        shown = self._feed.cast.shown
        covered = ((0.0, shown.end if shown else 0.0),)
        for spans, colour in ((covered, QColor(look.raised)), (seen.spans, own)):
            painter.setBrush(colour)
            first = bisect_left(spans, left, key=lambda span: self.x_of(span[1]))
            last = bisect_left(spans, right, key=lambda span: self.x_of(span[0]))
            for span in spans[first:last]:
                painter.drawRoundedRect(self._bar(span, middle), 4, 4)

    def _bar(self, span: Span, middle: float) -> QRectF:
        left, right = self.x_of(span[0]), self.x_of(min(span[1], self._length()))
        return QRectF(left, middle - 5, max(right - left, 3), 10)

    def _position(self) -> float:
        return self._feed.position if self._feed else 0.0

    def _length(self) -> float:
        return self._feed.length if self._feed else 1.0

    def _span(self) -> int:
        return self.width() - GUTTER - 2 * INSET
