"""Fixtures for every test: a scratch data folder, the model sets, and the research data."""

import contextlib
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import hypothesis
import pytest

from facetrail.core.errors import FacetrailError
from facetrail.core.threads import limit_threads
from facetrail_models.sets import load_models
from facetrail_ui.display import check_qt

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
hypothesis.settings.load_profile("seeded")
limit_threads(1)
# bfloat16 moves detections enough to change a clip's ids. Capped at AVX2, OpenVINO computes in 32
# bits, so the bounds on real video mean the same on every x86 processor.
os.environ.setdefault("ONEDNN_MAX_CPU_ISA", "AVX2")

# pytest-qt stops the whole run where Qt cannot load, so it is switched on only where it can.
pytest_plugins = []
with contextlib.suppress(FacetrailError):
    check_qt()
    pytest_plugins.append("pytestqt.plugin")


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """One scratch cache for the whole run, so each embedder calibrates once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test touches the user's own data folder or reaches for the hub."""
    folder = tmp_path_factory.mktemp("home") / "facetrail"
    monkeypatch.setenv("FACETRAIL_HOME", str(folder))
    monkeypatch.setenv("FACETRAIL_MODELS", "builtin")
    return folder


@pytest.fixture(scope="session")
def shared():
    """The folder of real video, face sets and test models."""
    if not os.environ.get("FACETRAIL_TEST_DATA"):
        pytest.skip("FACETRAIL_TEST_DATA does not name the folder of research data")
    return Path(os.environ["FACETRAIL_TEST_DATA"])


@pytest.fixture(scope="session")
def samples():
    return Path(__file__).parents[1] / "sample_videos"


@pytest.fixture(scope="session")
def cnn_models(shared):
    """The test models: YuNet and MobileFaceNet."""
    return load_models(shared / "models")


@pytest.fixture(scope="session")
def builtin_models():
    return load_models("builtin")


@pytest.fixture(scope="session")
def face_set(shared, tmp_path_factory):
    """`face_set("orl")` unpacks that archive, once, and returns its folder of people."""
    root = tmp_path_factory.mktemp("faces")

    def unpack(name):
        if not (root / name).exists():
            with zipfile.ZipFile(shared / "faces" / f"{name}.zip") as archive:
                archive.extractall(root)
        return root / name

    return unpack


@pytest.fixture
def facetrail(tmp_path):
    """Run the real command in a scratch folder, and return the finished process."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "facetrail", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, **options)

    return run


def pytest_addoption(parser):
    parser.addoption(
        "--tier",
        choices=("quick", "slow", "all"),
        default="quick",
        help="quick (the default) leaves out the tests marked slow; slow runs only those",
    )


def pytest_collection_modifyitems(config, items):
    tier = config.getoption("--tier")
    left_out = {
        item
        for item in items
        if tier != "all" and bool(item.get_closest_marker("slow")) != (tier == "slow")
    }
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


def pytest_sessionfinish(session):
    """Where everything is installed, a skipped test is a test that nobody runs."""
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("FACETRAIL_NO_SKIPS"):
        print(f"\n{len(skipped)} tests were skipped, which FACETRAIL_NO_SKIPS forbids")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
