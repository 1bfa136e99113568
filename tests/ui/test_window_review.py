"""Reviewing the blur: what is on screen is what is written, by the window and by the command."""

import shutil
import threading

import numpy as np
import pytest
from PyQt6.QtCore import Qt
from PyQt6.QtGui import QColor

from facetrail import Gallery, VideoFile
from facetrail.core.geometry import Box
from facetrail.library.repository import saved_decisions
from facetrail.redaction import Doubt, Look
from facetrail_ui.core.preferences import read_preferences
from servers import encode
from ui.driver import LEFT
from ui.test_window_lanes import drag

pytestmark = pytest.mark.slow

MOMENT = 3.0


@pytest.fixture
def app(launch, doorbell, cnn_models):
    app = launch(doorbell, models=cnn_models)
    app.pause_at(MOMENT, faces=2)
    app.commands.review.trigger()
    app.wait(lambda: app.feed.review.ready)
    return app


def picture(path):
    with VideoFile(path) as video:
        return next(frame for frame in video if frame.time > MOMENT - 0.01)


@pytest.fixture
def changed(doorbell):
    """Whether the middle of each box differs from the source's by far more than coding does."""
    source = picture(doorbell)

    def changed(frame, boxes):
        parts = [source.snap(box.grown(0.6)) for box in boxes]
        return [
            np.abs(frame.grey(part) - source.grey(part).astype(int)).mean() > 6 for part in parts
        ]

    return changed


def on_screen(app):
    return app.feed.shot.result.frame


def spot(app, x, y):
    return app.tile.placement(app.feed.shot).point(x, y).toPoint()


def test_a_person_is_switched_and_both_exports_are_what_was_shown(
    app, changed, facetrail, doorbell, shared, tmp_path
):
    faces = [mark.box for mark in app.marks()]
    app.wait(lambda: changed(on_screen(app), faces) == [True, True])
    app.click(app.tile.layer, spot(app, *faces[0].centre))
    app.wait_for_notice("is now shown")
    app.wait(lambda: changed(on_screen(app), faces) == [False, True])
    seen = app.show_tab(app.window.seen)
    app.wait(lambda: [row.detail.split()[0] for row in seen.list.rows] == ["Shown", "Hidden"])

    app.settle()
    app.wait(lambda: app.feed.review.ready)
    app.choose_file(app.commands.reviewing[-1], tmp_path / "window.mp4")
    app.wait_for_notice("Saved the blurred video")
    done = facetrail("blur", doorbell, "--out", "command.mp4", "--models", shared / "models")
    assert done.returncode == 0, done.stderr
    for name in "window.mp4", "command.mp4":
        assert changed(picture(tmp_path / name), faces) == [False, True]

    seen.list.setCurrentIndex(seen.list.model().index(0))
    app.click(seen.switch)
    app.wait(lambda: changed(on_screen(app), faces) == [True, True])
    app.click(app.window.stage.review.done)
    app.wait(lambda: changed(on_screen(app), faces) == [False, False])


def test_a_cover_is_drawn_follows_and_is_removed_and_all_of_it_is_undone(app):
    def covers(moment=MOMENT):
        return len(app.feed.review.redaction.covers_at(moment))

    before, layer, box = covers(), app.tile.layer, Box(10, 250, 70, 70)
    app.qtbot.mousePress(layer, LEFT, pos=spot(app, box.left, box.top))
    app.qtbot.mouseRelease(layer, LEFT, pos=spot(app, box.right, box.bottom))
    app.wait(lambda: covers() == covers(MOMENT + 0.5) == before + 1)
    app.click(layer, spot(app, *box.centre))
    app.wait(lambda: covers() == before)
    face = spot(app, *app.marks()[1].box.centre)
    app.qtbot.mouseClick(layer, Qt.MouseButton.RightButton, pos=face)
    app.wait(lambda: covers() == before - 1)
    for expected in before, before + 1, before:
        app.commands.undo.trigger()
        app.wait(lambda expected=expected: covers() == expected)


def test_doubts_are_stepped_through_also_within_one_frame(app):
    app.settle()
    app.wait(lambda: app.feed.review.ready)
    review, bar = app.feed.review, app.window.stage.review
    review.doubts = [Doubt(time, Box(9, 9, 9, 9), str(n)) for n, time in enumerate([1, 3.4, 3.4])]
    for button, reason in (
        (bar.later, "1"),
        (bar.later, "2"),
        (bar.earlier, "1"),
        (bar.earlier, "0"),
    ):
        app.click(button)
        assert review.doubt.reason == reason
        app.wait(lambda: app.is_at(review.doubt.time))
    assert "1 of 3 doubts" in app.texts()
    app.click(bar.earlier)
    app.wait_for_notice("no earlier doubt")


def test_the_look_changes_the_picture_and_the_export_and_is_remembered(app, tmp_path):
    face, controls = app.marks()[0].box, app.window.stage.review.look
    middle, corner = face.grown(0.6), Box(*face.grown(1.8)[:2], 4, 4)

    def is_red(frame, box):
        return abs(frame.bgr(frame.snap(box)) - np.array([0, 0, 255])).max() < 20

    assert not controls.colour.isVisible()
    controls.styles.activated.emit(1)
    app.wait(lambda: np.ptp(on_screen(app).grey(on_screen(app).snap(middle))) == 0)
    app.click(controls.colour)
    app.dialog().setCurrentColor(QColor("red"))
    app.dialog().accept()
    app.wait(lambda: is_red(on_screen(app), middle))
    assert not is_red(on_screen(app), corner)
    controls.shapes.activated.emit(1)
    controls.sizes.activated.emit(controls.sizes.findText("150%"))
    app.wait(lambda: is_red(on_screen(app), corner))
    app.choose_file(app.commands.reviewing[-1], tmp_path / "out.mp4")
    app.wait_for_notice("Saved the blurred video")
    assert is_red(picture(tmp_path / "out.mp4"), corner)
    app.close()
    assert read_preferences(app.session.folder).look == Look("solid", 1.5, "rectangle", "#ff0000")


def test_a_drawn_cover_is_trimmed_lengthened_and_removed_on_its_lane(app):
    def lasts(start, end):
        spans = [lane.span for lane in lanes.trims]
        return app.feed.review.ready and spans == [pytest.approx((start, end), abs=0.05)]

    layer, lanes = app.tile.layer, app.window.stage.transport.timeline
    app.qtbot.mousePress(layer, LEFT, pos=spot(app, 10, 250))
    app.qtbot.mouseRelease(layer, LEFT, pos=spot(app, 80, 320))
    app.wait(lambda: lasts(MOMENT, 3.96))
    for old, new, span in (3.96, 3.4, (MOMENT, 3.4)), (MOMENT, 1.0, (1.0, 3.4)):
        app.notices.clear()
        drag(app, lanes, 0, old, new)
        app.wait_for_notice("Cover 1 now lasts")
        app.wait(lambda span=span: lasts(*span))
    covers = map(app.feed.review.redaction.covers_at, (0.8, 1.2, 3.3, 3.6))
    assert [any(c.contains(45, 285) for c in each) for each in covers] == [False, True, True, False]
    app.commands.undo.trigger()
    app.wait(lambda: lasts(MOMENT, 3.4))
    lanes.trims[0].remove()
    app.wait(lambda: not lanes.trims)


def test_models_that_cannot_find_every_face_are_refused(launch, doorbell, monkeypatch):
    """The review closes before its job has ended, and still says why."""
    app = launch(doorbell)
    app.pause_at(MOMENT, faces=2)
    post = app.session.post

    def post_and_wait(call):
        done = threading.Event()
        post(lambda: (call(), done.set()))
        if threading.current_thread().name == "job":
            done.wait(60)

    monkeypatch.setattr(app.session, "post", post_and_wait)
    app.commands.review.trigger()
    app.wait(lambda: not app.session.jobs.running)
    assert any(each.problem and "needs the CNN detector" in each.text for each in app.notices)
    assert not app.commands.review.isChecked() and not app.window.stage.review.isVisible()


def test_a_file_that_is_replaced_while_it_is_open_gets_none_of_the_old_one_s_edits(
    launch, doorbell, cnn_models, tmp_path
):
    path = shutil.copy(doorbell, tmp_path / "door.mp4")
    app = launch(path, models=cnn_models)
    app.pause_at(MOMENT, faces=2)
    cast, old = app.feed.cast, app.feed.cast.timeline
    encode(doorbell, tmp_path / "new.mp4", "-vf", "hflip", "-t", "2").replace(path)
    cast.edit(old, lambda timeline: timeline.named(1, "Ann"), "")
    app.wait(lambda: cast.settled and cast.timeline.end < 2.5)
    assert not cast.timeline.decisions
    with Gallery() as gallery:
        assert not saved_decisions(gallery, path)
