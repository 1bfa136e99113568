import contextlib
import os
import shutil
import sys

import pytest

from facetrail import Gallery
from facetrail.library.enroller import Enroller
from hardening.launcher import Launcher
from servers import encode


@pytest.fixture(scope="session")
def launcher(tmp_path_factory, cache):
    if sys.platform != "linux":
        pytest.skip("commands are only forked on Linux")
    pytest.importorskip("uvicorn", reason="needs the serve extra")
    environment = os.environ | {"FACETRAIL_MODELS": "builtin", "QT_QPA_PLATFORM": "offscreen"}
    with contextlib.closing(Launcher(tmp_path_factory.mktemp("run"), environment)) as launcher:
        yield launcher


@pytest.fixture(scope="session")
def moment(samples, tmp_path_factory):
    """0.4 s in which the four sample people and a stranger stand side by side."""
    target = tmp_path_factory.mktemp("clips") / "moment.mp4"
    cut = "-vf", "trim=6:6.4,setpts=PTS-STARTPTS,scale=640:360"
    return encode(samples / "gallery" / "video.mp4", target, *cut)


@pytest.fixture(scope="session")
def enrolled_folder(samples, builtin_models, tmp_path_factory, cache):
    folder = tmp_path_factory.mktemp("enrolled")
    with Gallery(folder) as gallery:
        Enroller(builtin_models, gallery).enrol_folder(samples / "people")
    return folder


@pytest.fixture
def enrolled(enrolled_folder, home):
    """The sample people are in the data folder."""
    shutil.copytree(enrolled_folder, home)
