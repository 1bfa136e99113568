"""Reframing in the window: the bright part is what is written, as the command would."""

from types import SimpleNamespace

import cv2
import pytest

from facetrail import VideoFile
from ui.driver import Key

pytestmark = pytest.mark.slow

MOMENT = 3.0


@pytest.fixture
def app(launch, doorbell):
    app = launch(doorbell)
    app.pause_at(MOMENT, faces=2)
    app.commands.reframe.trigger()
    app.wait(lambda: app.feed.reframer.ready)
    return app


def held(app):
    app.wait(lambda: app.feed.reframer.ready)
    crop = app.feed.reframer.crops.at(MOMENT)
    return [crop.holds(mark.box) for mark in app.marks()]


def spot(app, index):
    return app.tile.placement(app.feed.shot).point(*app.marks()[index].box.centre).toPoint()


def brightness(app, index):
    return app.tile.grab().toImage().pixelColor(spot(app, index)).value()


def picture(path):
    with VideoFile(path) as video:
        return next(frame for frame in video if frame.time > MOMENT - 0.01).bgr()


def test_a_click_follows_a_face_and_the_export_is_the_command_s(app, facetrail, doorbell, tmp_path):
    bar, other = app.window.stage.reframe, held(app).index(False)
    dimmed = brightness(app, other)
    app.click(app.tile.crop, spot(app, other))
    assert held(app) == [index == other for index in (0, 1)]
    assert brightness(app, other) > 2 * dimmed
    id = app.marks()[other].face.id
    assert bar.follow.text() == f"Follow Unknown {id}" and "202×360" in bar.text.text()

    app.choose_file(SimpleNamespace(trigger=bar.export.click), tmp_path / "window.mp4")
    app.wait_for_notice("Saved the reframed video")
    done = facetrail("reframe", doorbell, "--out", "command.mp4", "--follow", id)
    assert done.returncode == 0, done.stderr
    assert (
        cv2.absdiff(*map(picture, [tmp_path / "window.mp4", tmp_path / "command.mp4"])).mean() < 2
    )


def test_the_shape_and_the_people_are_chosen_in_the_bar(app):
    bar = app.window.stage.reframe
    for _ in "4:5", "1:1", "4:3":
        app.press(bar.aspects, Key.Key_Down)
    for index in 1, 2:
        bar.people.aboutToShow.emit()
        bar.people.actions()[index].trigger()
    assert held(app) == [True, True]
    assert bar.follow.text() == "Follow 2 people" and "480×360" in bar.text.text()
    bar.people.aboutToShow.emit()
    assert [action.isChecked() for action in bar.people.actions()] == [False, True, True]
    bar.people.actions()[0].trigger()
    assert bar.follow.text() == "Follow the most prominent"

    app.click(bar.done)
    assert not (bar.isVisible() or app.tile.crop.isVisible() or app.commands.reframe.isChecked())


def test_it_gives_way_to_a_review_whose_covers_it_would_not_write(launch, doorbell, cnn_models):
    app = launch(doorbell, models=cnn_models)
    app.wait(app.commands.reframe.isEnabled)
    app.commands.reframe.trigger()
    assert app.window.stage.reframe.isVisible()
    app.commands.review.trigger()
    assert not app.window.stage.reframe.isVisible() and not app.commands.reframe.isEnabled()
