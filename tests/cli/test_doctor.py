import functools
import os
import sys

import pytest

from facetrail.cli import checkup
from facetrail.cli.checkup import Health, check_window
from facetrail.library.gallery import Gallery
from facetrail.storage.folder import STORE_FILE
from facetrail.storage.formats import FORMAT_VERSION
from facetrail_models import hub
from facetrail_models.devices import Device
from facetrail_ui.display import DisplayError, check_qt
from storage.inspection import alter, files
from storage.made_up import view


@pytest.mark.slow
def test_a_sound_install_passes_and_gets_no_data_folder(facetrail, home):
    try:
        check_qt()
    except DisplayError as error:
        pytest.skip(f"this install is not sound: {error}")
    done = facetrail("doctor", env=os.environ | {"QT_QPA_PLATFORM": "offscreen"})
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert "Models: builtin" in done.stdout and "no store yet" in done.stdout
    assert not home.exists()


@pytest.mark.slow
def test_every_check_is_made_though_cv2_is_broken(facetrail, tmp_path):
    (tmp_path / "cv2.py").write_text("raise ImportError('libGL.so.1: cannot open')")
    done = facetrail("doctor")
    assert (done.returncode, done.stderr) == (1, "")
    assert "problem  OpenCV: cv2 cannot be loaded (ImportError: libGL.so.1" in done.stdout
    assert "Fix: pip install --force-reinstall" in done.stdout
    assert "ok       Data folder" in done.stdout


@pytest.mark.slow
def test_a_crash_is_a_finding_and_the_next_check_is_made():
    checks = {"first": functools.partial(os._exit, 139), "next": checkup.check_data_folder}
    assert [found.state for _, found in checkup.run_checks(checks)] == [Health.PROBLEM, Health.OK]


def test_a_second_opencv_wheel(tmp_path, monkeypatch):
    (tmp_path / "opencv_python-5.0.dist-info").mkdir()
    (tmp_path / "opencv_python-5.0.dist-info" / "METADATA").write_text("Name: opencv-python")
    monkeypatch.syspath_prepend(tmp_path)
    assert checkup.check_opencv().fix.startswith("pip uninstall -y opencv-python && pip install")


def test_what_a_second_wheel_leaves_behind(monkeypatch):
    monkeypatch.delattr("cv2.HOGDescriptor")
    assert "no Haar cascades or HOG" in checkup.check_opencv().text


def test_a_missing_library(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    assert checkup.check_libraries().fix == "pip install --force-reinstall pillow-heif"


def test_models_are_never_downloaded(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", tmp_path)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", tmp_path)
    monkeypatch.setattr(hub, "fetch", pytest.fail)
    assert checkup.check_models(None, Device.CPU).state is Health.NOTE
    assert checkup.check_models("pretrained", Device.CPU).state is Health.PROBLEM
    (tmp_path / "embedder.onnx").write_text("a page that says 404")
    assert "is damaged" in checkup.check_models(str(tmp_path), Device.CPU).text


@pytest.mark.slow
def test_a_display_that_qt_cannot_use(monkeypatch):
    try:
        check_qt()
    except DisplayError as error:
        pytest.skip(str(error))
    monkeypatch.setenv("QT_QPA_PLATFORM", "mistyped")
    assert check_window().text == "Qt cannot start with QT_QPA_PLATFORM=mistyped: unset it"


def test_what_the_user_may_not_open(tmp_path, monkeypatch):
    (tmp_path / "video0").touch()
    monkeypatch.setattr(checkup, "DEVICES", tmp_path)
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may open anything
    assert "usermod -aG video" in checkup.check_cameras().fix
    assert "you may not write" in checkup.check_data_folder().text


def test_the_data_folder(home, monkeypatch):
    home.touch()
    assert "is not a folder" in checkup.check_data_folder().text
    home.unlink()
    with Gallery() as gallery:
        gallery.add("Ann", [view(1)])
    assert checkup.check_data_folder().text == f"{home} holds 1 person, 1 photo"
    for change, cause in [
        ("DELETE FROM people", "restore a backup"),
        (f"PRAGMA user_version = {FORMAT_VERSION + 1}", "upgrade facetrail"),
    ]:
        alter(home / STORE_FILE, change)
        before = files(home)
        found = checkup.check_data_folder()
        assert found.state is Health.PROBLEM and cause in found.text
        assert files(home) == before
    monkeypatch.setattr(checkup, "LITTLE_ROOM", 10**18)
    assert "make room" in checkup.check_data_folder().fix
