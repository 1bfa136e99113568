"""Real windows, off screen. Without Qt, each module that needs it is skipped with the reason."""

import os
import threading

import pytest

from facetrail_ui.display import DisplayError, check_qt

os.environ["QT_QPA_PLATFORM"] = "offscreen"
# Nothing is played aloud. The tests of sound run a window in a process and on a server of its own.
os.environ |= {"QT_AUDIO_BACKEND": "pulseaudio", "PULSE_SERVER": f"unix:{os.devnull}"}


class ModuleThatNeedsQt(pytest.Module):
    def collect(self):
        try:
            check_qt()
        except DisplayError as error:
            pytest.skip(str(error), allow_module_level=True)
        return super().collect()


def pytest_pycollect_makemodule(module_path, parent):
    if module_path.name.startswith("test_window"):
        return ModuleThatNeedsQt.from_parent(parent, path=module_path)
    return None


@pytest.fixture
def launch(qtbot, builtin_models, tmp_path_factory):
    """Open a window, as the command does. Afterwards it is closed, and no thread may be left."""
    from PyQt6.QtCore import QSettings

    from ui.driver import Driver

    # Qt's file dialog keeps its own history.
    scratch = str(tmp_path_factory.mktemp("qt"))
    QSettings.setPath(QSettings.Format.NativeFormat, QSettings.Scope.UserScope, scratch)
    before, drivers = set(threading.enumerate()), []

    def start(*sources, models=builtin_models, webcams=(), load=None):
        """With no `models`, the window chooses them."""
        drivers.append(Driver(qtbot, sources, load or (models and (lambda: models)), webcams))
        if load is None:
            drivers[-1].wait(lambda: drivers[-1].session.recogniser)
        return drivers[-1]

    yield start
    for driver in drivers:
        driver.close()
    qtbot.waitUntil(lambda: set(threading.enumerate()) <= before, timeout=30_000)


@pytest.fixture
def doorbell(samples):
    """4 s. From 2.5 s on, ORL 8 is on the left and a stranger on the right."""
    return samples / "doorbell" / "video.mp4"


@pytest.fixture
def enrolled(samples, builtin_models):
    """The sample people, put into the data folder as another program would."""
    from facetrail import Gallery
    from facetrail.library.enroller import Enroller

    with Gallery() as gallery:
        Enroller(builtin_models, gallery).enrol_folder(samples / "people")
