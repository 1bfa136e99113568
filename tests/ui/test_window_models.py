"""Choosing the model set in Settings, with a hub on loopback."""

import hashlib
from types import SimpleNamespace

import pytest

from facetrail_models import hub
from facetrail_ui.core.preferences import read_preferences
from models.test_hub import server  # noqa: F401
from ui.driver import webcam_playing

pytestmark = pytest.mark.slow


@pytest.fixture
def stocked(server, shared, monkeypatch):  # noqa: F811
    """The test embedder stands in for SFace. At first the hub refuses."""
    embedder = (shared / "models" / "embedder.onnx").read_bytes()
    sface = hub.HubFile(hub.SFACE.repository, hub.SFACE.name, hashlib.sha256(embedder).hexdigest())
    monkeypatch.setattr(hub, "SFACE", sface)
    monkeypatch.setattr("tqdm.tqdm.monitor_interval", 0)  # its thread would outlast the window
    server.files[hub.YUNET.name] = (shared / "models" / "detector.onnx").read_bytes()
    server.files[sface.name], server.behaviour = embedder, "refuse"
    return server


def in_use(app):
    return app.session.recogniser and app.session.recogniser.models.name


def pick(options, text):
    options.box.activated.emit(options.box.findText(text))


def test_the_better_set_is_downloaded_and_takes_over_what_is_open(
    launch, stocked, doorbell, enrolled
):
    app = launch(webcam_playing(doorbell), doorbell, models=None)
    notice = app.wait_for_notice("Using the built-in models")
    assert len(notice.text) <= 80 and len(app.notices) == 1
    app.pause_at(3.0, faces=2)
    app.name_face(1, "Bob")
    app.wait(lambda: app.names() == ["ORL 8", "Bob"])
    app.settle()
    options = app.show_tab(app.window.settings).models
    app.click(options.download)
    assert app.wait_for_notice("Cannot download").problem
    app.wait(lambda: options.box.isEnabled() and options.box.currentText() == "Built-in")
    assert in_use(app) == "builtin" and not app.session.preferences.models

    stocked.behaviour = "serve"
    app.click(options.download)
    app.wait(lambda: in_use(app) == "pretrained" and "Pretrained models" in app.texts())
    app.settle()
    app.wait(lambda: app.is_at(3.0) and app.names() == ["ORL 8", "Bob"])
    camera, file = app.session.feeds
    app.wait(lambda: camera.shot and "ORL 8" in [mark.face.name for mark in camera.shot.marks])
    assert not (file.playing or file.trouble or camera.trouble or options.download.isVisible())
    assert sum(notice.problem for notice in app.notices) == 1


def test_a_choice_is_remembered_and_the_built_in_set_asks_the_hub_nothing(launch, stocked):
    stocked.behaviour = "serve"
    app = launch(models=None)
    assert in_use(app) == "pretrained"
    pick(app.window.settings.models, "Built-in")
    app.wait(lambda: in_use(app) == "builtin")
    app.close()
    stocked.requests.clear()
    for file in stocked.cache.glob("*.onnx"):
        file.unlink()
    app = launch(models=None)
    assert in_use(app) == "builtin" and not stocked.requests and not app.notices


def test_a_folder_is_used_only_if_it_holds_models(launch, shared, tmp_path, home):
    app = launch()
    options = app.show_tab(app.window.settings).models
    another = SimpleNamespace(trigger=lambda: pick(options, "Another folder…"))
    app.choose_file(another, tmp_path)
    assert app.wait_for_notice("has no embedder.onnx").problem
    app.wait(lambda: options.box.currentText() == "Built-in")
    app.choose_file(another, shared / "models")
    app.wait(lambda: options.box.currentText() == "Folder “models”" and options.box.isEnabled())
    assert in_use(app) == str(shared / "models")
    app.close()
    assert read_preferences(home).models == str(shared / "models")


def test_a_recording_is_not_cut_short_for_new_models(launch, stocked, doorbell, tmp_path):
    stocked.behaviour = "serve"
    app = launch(webcam_playing(doorbell))
    app.wait(lambda: app.feed.shot)
    app.choose_file(app.commands.record, tmp_path / "take.mp4")
    app.click(app.show_tab(app.window.settings).models.download)
    app.wait_for_notice("Choose them again")
    assert app.feed.recording and in_use(app) == "builtin"
