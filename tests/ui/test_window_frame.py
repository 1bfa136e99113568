"""The window as a whole: starting, settings, looks, accessibility, threads and closing."""

import os
import signal
import sqlite3
import subprocess
import sys
import threading

import pytest
from PyQt6.QtGui import QAction
from PyQt6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSlider,
    QComboBox,
    QLineEdit,
    QScrollBar,
)

from facetrail.cli.gui import gui
from facetrail.core.frame import Frame
from facetrail.core.settings import Settings
from facetrail.storage.database import Database
from facetrail_models.errors import ModelError
from facetrail_models.runtime import Network
from facetrail_ui.core.preferences import Theme
from servers import shows_password, wait_for
from ui.driver import Key, webcam_playing

pytestmark = pytest.mark.slow


def choose(app, key, text):
    box = app.window.settings.controls[key]
    box.setCurrentIndex(box.findText(text))
    box.activated.emit(box.currentIndex())


def test_settings_apply_at_once_and_are_remembered(launch, doorbell):
    app = launch(doorbell)
    app.pause_at(3.0, faces=2)
    app.show_tab(app.window.settings)
    light = app.window.grab().toImage().pixelColor(600, 45)
    choose(app, "theme", "Dark")
    assert app.window.grab().toImage().pixelColor(600, 45).lightness() < 60 < light.lightness()
    choose(app, "detect_every", "In every frame")
    app.commands.switches["inspect"].trigger()
    for _ in range(3):
        before = app.feed.position
        app.press(app.tile, Key.Key_Period)
        app.wait(lambda before=before: app.feed.position > before)
        assert app.feed.shot.result.searched
    app.window.resize(790, 640)
    app.close()

    app = launch()
    settings = app.show_tab(app.window.settings)
    assert settings.controls["detect_every"].currentText() == "In every frame"
    assert app.session.preferences.theme is Theme.DARK and app.window.height() == 640
    settings.reset.click()
    assert app.session.preferences.tracking == Settings()
    assert settings.controls["theme"].currentText() == "Like the system"


@pytest.mark.parametrize("switch", ["trails", "landmarks", "inspect"])
def test_a_switch_changes_what_is_drawn(launch, doorbell, switch):
    app = launch(doorbell)
    app.pause_at(2.6, faces=2)
    plain = app.tile.grab().toImage()
    app.commands.switches[switch].trigger()
    assert app.tile.grab().toImage() != plain
    assert app.window.settings.controls[switch].isChecked()
    app.commands.switches[switch].trigger()
    assert app.tile.grab().toImage() == plain


def test_enrolment_follows_the_settings(launch, cnn_models):
    app = launch(models=cnn_models)
    usual = type(app.session.roster.ready.selector.detector)
    choose(app, "detector", "Viola-Jones (classic)")
    app.wait(lambda: type(app.session.roster.ready.selector.detector) is not usual)


def fail(*_):
    raise SystemExit  # the one way for a thread to die without even a traceback


@pytest.mark.parametrize("thread", ["worker", "poll", "job", "recording", "feed"])
def test_a_threads_failure_shows(launch, doorbell, tmp_path, monkeypatch, thread):
    app = launch(doorbell)
    app.pause_at(0.4, faces=0)
    if thread == "worker":
        app.session.worker.run(fail)
    elif thread == "poll":
        app.session.worker.polls.append(fail)
    elif thread == "job":
        app.session.jobs.start("Failing", fail)
    elif thread == "recording":
        monkeypatch.setattr("facetrail.media.writer.VideoWriter.write", fail)
        app.feed.record(tmp_path / "out.mp4")
    else:
        monkeypatch.setattr("facetrail.timelines.timeline.Timeline.result", fail)
    app.feed.step()
    app.wait(lambda: "Something went wrong (SystemExit)" in app.texts())
    assert app.session.worker.thread.is_alive()


def test_a_dead_recogniser_shows_while_nothing_plays_and_can_be_replaced(launch, monkeypatch):
    app = launch()
    dead = app.session.recogniser
    monkeypatch.setattr(dead.identifier, "refresh", fail)
    app.wait(lambda: "The recogniser thread has failed" in app.texts())
    app.click(app.window.stage.banner.button)
    app.wait(lambda: app.session.recogniser not in (None, dead))


def test_a_failure_to_load_or_to_list_webcams_shows(launch):
    class Broken:
        __iter__ = fail

    app = launch(load=fail, webcams=Broken())
    assert app.wait_for_notice("Webcams cannot be listed").problem
    app.wait(lambda: "Faces cannot be found or named" in app.texts())


def test_the_command_takes_a_cameras_login_from_the_environment(qapp, monkeypatch):
    opened = []
    monkeypatch.setattr("facetrail_ui.display.start_qt", lambda: qapp)
    monkeypatch.setattr("facetrail_ui.app.run", lambda _, sources, *__: opened.extend(sources))
    monkeypatch.setenv("FACETRAIL_CAMERA_USERNAME", "cam")
    monkeypatch.setenv("FACETRAIL_CAMERA_PASSWORD", "p#1")
    gui([f"rtsp://{login}127.0.0.1/a" for login in ("", "me@", "me:mine@")])
    logins = "cam:p%231", "me:p%231", "me:mine"
    assert [one.secret_url for one in opened] == [f"rtsp://{one}@127.0.0.1/a" for one in logins]


def test_models_that_fail_to_load_can_be_tried_again(launch, doorbell, builtin_models):
    outcomes = [builtin_models]

    def load():
        if len(outcomes) == 1:
            outcomes.append(None)
            raise ModelError("the folder has no embedder.onnx")
        return builtin_models

    app = launch(doorbell, load=load)
    app.wait(lambda: "The folder has no embedder.onnx." in app.texts() and app.feed.shot)
    assert not app.commands.from_photos.isEnabled()
    app.click(app.window.stage.banner.button)
    app.wait(app.marks)


def test_a_camera_shows_while_the_models_are_still_loading(launch, doorbell, builtin_models):
    downloaded = threading.Event()
    app = launch(webcam_playing(doorbell), load=lambda: downloaded.wait(90) and builtin_models)
    app.wait(lambda: app.feed.shot and "Getting the models ready" in app.texts())
    downloaded.set()
    app.wait(app.marks)


def test_a_data_folder_that_cannot_be_used_is_explained(launch, home, builtin_models):
    home.write_text("a file")
    app = launch(load=lambda: builtin_models)
    app.wait(lambda: "it is not a folder" in app.texts())


def test_the_window_goes_on_while_another_program_holds_the_store(launch, doorbell, home):
    app = launch(doorbell)
    app.pause_at(3.0, faces=2)
    other = sqlite3.connect(home / "facetrail.db")
    other.execute("BEGIN IMMEDIATE")
    app.name_face(0, "Ann")
    app.pause_at(1.0, faces=1, saved=False)
    assert not app.people
    other.close()
    app.wait(lambda: app.people)


def test_the_interface_thread_never_decodes_infers_or_reads_the_store(
    launch, doorbell, enrolled, monkeypatch
):
    callers = {}

    def spy_on(owner, method):
        real = getattr(owner, method)

        def spy(*arguments, **options):
            callers.setdefault(method, set()).add(threading.current_thread())
            return real(*arguments, **options)

        monkeypatch.setattr(owner, method, spy)

    spy_on(Frame, "__init__")
    spy_on(Frame, "bgr")
    spy_on(Network, "__call__")
    spy_on(Database, "reading")
    spy_on(Database, "writing")
    app = launch(doorbell)
    app.pause_at(3.0, faces=2)
    app.name_face(1, "Bob")
    app.click_row(app.window.people.list, "Bob")
    app.wait(lambda: app.window.people.photos.rows and app.names()[1] == "Bob")
    for tab in (app.window.seen, app.window.visitors, app.window.people):
        app.show_tab(tab)
        app.window.grab()
    app.close()
    assert len(callers) == 5
    assert threading.main_thread() not in set().union(*callers.values())


def test_every_control_has_a_name_and_no_shortcut_is_used_twice(launch, doorbell, enrolled):
    app = launch(doorbell)
    app.pause_at(3.0, faces=2)
    app.click_row(app.window.people.list, "ORL 5")
    app.click_face(0)
    app.commands.open_address.trigger()
    kinds = QAbstractButton, QAbstractItemView, QAbstractSlider, QComboBox, QLineEdit
    nameless = [
        widget
        for tab in range(app.window.tabs.count())
        if not app.window.tabs.setCurrentIndex(tab)
        for widget in app.window.findChildren(kinds)
        if widget.isVisible()
        and not isinstance(widget, QScrollBar)
        and not isinstance(widget.parent(), QLineEdit)
        and not widget.accessibleName()
        and not (isinstance(widget, QAbstractButton) and widget.text())
    ]
    assert nameless == []
    actions = [action for action in app.window.findChildren(QAction) if action.text()]
    keys = [key.toString() for action in actions for key in action.shortcuts()]
    assert len(keys) == len(set(keys)) > 20


def test_closing_ends_every_thread_while_all_are_busy(launch, samples, doorbell, tmp_path):
    before = set(threading.enumerate())
    app = launch(webcam_playing(doorbell), samples / "gallery" / "video.mp4")
    app.wait(lambda: all(feed.shot for feed in app.session.feeds))
    app.session.feeds[0].record(tmp_path / "take.mp4")
    app.session.feeds[1].cast.analyse()
    names = {thread.name for thread in set(threading.enumerate()) - before}
    assert {"feed", "decode", "recogniser", "worker", "recording", "job"} <= names
    app.close()
    wait_for(lambda: set(threading.enumerate()) <= before, 20)


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({}, "there is no display for the window: run it on a desktop"),
        ({"DISPLAY": "no display"}, "does not answer|needs the system library"),
        ({"QT_QPA_PLATFORM": "nonesuch"}, "QT_QPA_PLATFORM=nonesuch: unset it"),
    ],
)
@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_without_a_display_the_command_says_what_to_do(facetrail, tmp_path, changes, advice):
    unset = "DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM", "XDG_SESSION_TYPE"
    env = {key: value for key, value in os.environ.items() if key not in unset}
    finished = facetrail("gui", env=env | {"XDG_RUNTIME_DIR": str(tmp_path)} | changes)
    (line,) = finished.stderr.splitlines()
    assert finished.returncode == 1 and any(part in line for part in advice.split("|"))


def test_a_mistyped_source_is_one_line_without_its_password(facetrail):
    finished = facetrail("gui", "rtsp:/cam:s3cr@t@camera/door")
    assert finished.returncode == 1 and len(finished.stderr.splitlines()) == 1
    assert not shows_password(finished.stderr)


def test_the_command_opens_the_window_and_ctrl_c_closes_it(doorbell, home):
    command = [sys.executable, "-m", "facetrail", "gui", doorbell]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_for(lambda: (home / "facetrail.db").exists() or process.poll() is not None)
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=90)
        finally:
            process.kill()
    assert process.returncode == 0 and "Traceback" not in errors
    assert "geometry" in (home / "window.json").read_text()
