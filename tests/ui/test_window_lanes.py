"""The lanes under a file: their height, zooming and scrolling, and trimming."""

from dataclasses import replace

import pytest
from PyQt6.QtCore import QPoint, QPointF, Qt
from PyQt6.QtGui import QContextMenuEvent, QWheelEvent
from PyQt6.QtWidgets import QApplication, QMenu

from facetrail_ui.core.lanes import TrimLane
from facetrail_ui.widgets.timeline import LANE
from ui.driver import LEFT, Key

pytestmark = pytest.mark.slow

Held = Qt.KeyboardModifier


@pytest.fixture
def app(launch, doorbell):
    app = launch(doorbell)
    app.pause_at(3.0, faces=2)
    app.session.ticked.emit()
    return app


def spot(lanes, index, seconds):
    return QPoint(round(lanes.x_of(seconds)), index * LANE + LANE // 2)


def drag(app, lanes, index, start, end):
    app.qtbot.mousePress(lanes, LEFT, pos=spot(lanes, index, start))
    app.qtbot.mouseMove(lanes, spot(lanes, index, end))
    app.qtbot.mouseRelease(lanes, LEFT, pos=spot(lanes, index, end))


def turn_wheel(widget, at, notches, held):
    at, turn = QPointF(at), QPoint(0, 120 * notches)
    rest = Qt.MouseButton.NoButton, held, Qt.ScrollPhase.NoScrollPhase, False
    QApplication.sendEvent(widget, QWheelEvent(at, widget.mapToGlobal(at), QPoint(), turn, *rest))


def test_the_wheel_zooms_about_the_pointer_and_scrolls_and_clicks_still_land(app):
    transport = app.window.stage.transport
    lanes, zoom = transport.timeline, transport.zoom
    at = spot(lanes, 0, 2.0)
    turn_wheel(lanes, at, 4, Held.ControlModifier)
    assert zoom.seconds == pytest.approx(4 / 1.25**4) and transport.scroller.isEnabled()
    assert lanes.x_of(2.0) == pytest.approx(at.x(), abs=2)
    before = zoom.start
    turn_wheel(lanes, at, 2, Held.ShiftModifier)
    app.session.ticked.emit()
    assert zoom.start < before and transport.scroller.value() == round(zoom.start * 1000)
    app.click(lanes, spot(lanes, 0, 1.58))  # between frames, so that no rounding picks another
    app.wait(lambda: app.is_at(1.6))
    app.click(transport.ruler, QPoint(round(lanes.x_of(2.18)), 5))
    app.wait(lambda: app.is_at(2.2))


def test_keys_zoom_about_the_playhead_and_the_view_follows_a_seek(app):
    zoom = app.window.stage.transport.zoom
    for _ in range(2):
        app.press(app.tile, Key.Key_Plus)
    assert zoom.seconds == pytest.approx(1.0) and zoom.start < 3.0 < zoom.end
    app.feed.seek(1.0)
    app.wait(lambda: zoom.start < 1.0 < zoom.end)
    app.feed.play()
    app.wait(lambda: app.feed.ended and zoom.end == pytest.approx(4.0))
    app.press(app.tile, Key.Key_0)
    assert zoom.whole


def test_dragging_their_edge_gives_the_lanes_room_and_is_remembered(app, launch, doorbell):
    stage = app.window.stage
    before, handle = stage.transport.lanes.height(), stage.splitter.handle(1)
    start = handle.rect().center()
    app.qtbot.mousePress(handle, LEFT, pos=start)
    app.qtbot.mouseMove(handle, start - QPoint(0, 100))
    app.qtbot.mouseRelease(handle, LEFT, pos=start)
    app.wait(lambda: app.session.preferences.transport_height)
    after = stage.transport.lanes.height()
    assert after == pytest.approx(before + 100, abs=3)
    app.close()
    app = launch(doorbell)
    app.wait(lambda: app.window.stage.transport.lanes.height() == after)


def test_a_lane_is_trimmed_by_dragging_by_key_and_from_its_menu(app, monkeypatch):
    lanes, trims = app.window.stage.transport.timeline, []

    def trim(span):
        trims[0] = replace(trims[0], span=span)

    trims.append(TrimLane("Cover 1", (1.0, 3.0), (0.5, 3.5), trim, trims.clear))
    monkeypatch.setattr(lanes, "refresh", lambda feed, *_: type(lanes).refresh(lanes, feed, trims))
    app.session.ticked.emit()
    drag(app, lanes, 0, 3.0, 2.0)
    assert trims[0].span == pytest.approx((1.0, 2.0), abs=0.02)
    app.wait(lambda: abs(app.feed.position - 2.0) < 0.05)
    drag(app, lanes, 0, 1.0, 0.0)
    assert trims[0].span[0] == 0.5
    app.click(lanes, spot(lanes, 0, 1.38))
    app.wait(lambda: app.is_at(1.4))
    app.press(app.tile, Key.Key_I)
    assert trims[0].span == pytest.approx((1.4, 2.0), abs=0.02)

    app.click(lanes, QPoint(40, 2 * LANE + 5))  # the people's lanes have moved down
    app.wait(lambda: app.is_at(lanes.rows[1].spans[0][0]))
    at = spot(lanes, 0, 1.0)
    QApplication.sendEvent(lanes, QContextMenuEvent(QContextMenuEvent.Reason.Mouse, at, at))
    menu = lanes.findChild(QMenu)
    app.click(menu, menu.actionGeometry(menu.actions()[-1]).center())
    app.wait(lambda: not lanes.trims and not app.commands.trim_start.isEnabled())
