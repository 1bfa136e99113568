"""With models in place, no command reaches for the network, whatever library it would come from.

strace notes every address that any thread or child asks for, from the first import on. All of it
runs in a network namespace that has only loopback, so even a failure sends nothing.
"""

import contextlib
import hashlib
import os
import re
import shutil
import signal
import socket
from pathlib import Path

import pytest
import typer

from cluster.nodes import loopback_only
from facetrail.cli.main import make_app
from facetrail_models import hub
from facetrail_ui.display import DisplayError, check_qt
from hardening.launcher import Launcher
from servers import program, wait_for

# A user has none of these. Libraries take some for a reason to keep quiet.
QUIETENING = re.compile(r"^(CI$|HF_|XDG_|FACETRAIL_MODELS)|TELEMETRY|DO_NOT_TRACK|_PROXY$", re.I)
CALLS = "connect,sendto,sendmsg,sendmmsg"
pytestmark = pytest.mark.slow


class Watched:
    def __init__(self, folder, shared):
        self.home, self._trace, self._read = folder / "user", folder / "trace.txt", 0
        models = self.home / ".cache/huggingface/assets/facetrail"
        models.mkdir(parents=True)
        shutil.copy(shared / "models/detector.onnx", models / hub.YUNET.name)
        embedder = Path(shutil.copy(shared / "models/embedder.onnx", models / hub.SFACE.name))
        # The default set is in its cache, with the test embedder in SFace's place.
        digest = hashlib.sha256(embedder.read_bytes()).hexdigest()
        self._first = (
            "from facetrail_models import hub;"
            f"hub.SFACE = hub.HubFile('', {hub.SFACE.name!r}, {digest!r});"
        )
        environment = {k: v for k, v in os.environ.items() if not QUIETENING.search(k)}
        environment |= {"HOME": str(self.home), "QT_QPA_PLATFORM": "offscreen"}
        environment["HF_ENDPOINT"] = "http://127.0.0.1:1"  # in the namespace, where none listens
        strace = program("strace"), "-fqq", "--seccomp-bpf", f"--trace={CALLS}", "-o", self._trace
        self.launcher = Launcher(folder, environment, strace)

    def start(self, *command, first="", **environment):
        self.launcher.start(*command, first=self._first + first, **environment)

    def addresses(self):
        """Those asked for since the last call. A name look-up shows as the resolver's."""
        lines = self._trace.read_text().splitlines()
        new, self._read = lines[self._read :], len(lines)
        return [line for line in new if "sa_family=AF_INET" in line]

    def check(self, *command, until=None, **environment):
        self.start(*command, **environment)
        if until:
            wait_for(lambda: until() or "facetrail:" in self.launcher.errors)
        done = self.launcher.finish(until and signal.SIGTERM)
        assert (self.addresses(), done.code) == ([], 0), (command, done.errors)
        # Telemetry that uploads later, such as ONNX Runtime's, first makes an id and a queue here.
        places = [self.home, self.home / ".cache", self.home / ".config"]
        made = {path.name for place in places for path in place.glob("*")}
        assert made <= {".cache", ".config", "facetrail", "fontconfig", "huggingface", "matplotlib"}
        return done


@pytest.fixture(scope="module")
def watched(shared, tmp_path_factory):
    pytest.importorskip("uvicorn", reason="needs the serve extra")
    with loopback_only():
        watched = Watched(tmp_path_factory.mktemp("watched"), shared)
        with contextlib.closing(watched.launcher):
            yield watched


@pytest.fixture
def port(watched):
    """Ours, in the namespace. It refuses every connection."""
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        yield deaf.getsockname()[1]


def test_the_check_sees_a_connection_made_by_ffmpeg(watched, port):
    watched.start("serve", f"rtsp://127.0.0.1:{port}/door", "--port", 0, "--models", "builtin")
    wait_for(lambda: "camera_offline" in watched.launcher.output)
    watched.launcher.finish(signal.SIGTERM)
    asked = watched.addresses()
    assert asked and all(f"htons({port})" in line for line in asked)


def test_the_check_sees_a_download(watched, samples):
    other = "hub.SFACE = hub.HubFile('a/b', 'absent.onnx', '')"
    watched.start("identify", samples / "people/ORL 5/1.jpg", first=other)
    assert "Using the built-in models" in watched.launcher.finish().errors
    assert watched.addresses()


def test_a_playlist_that_is_given_as_a_video_fetches_nothing(watched, port, tmp_path):
    (tmp_path / "list.m3u8").write_text(
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n"
        f"http://127.0.0.1:{port}/1.ts\n#EXT-X-ENDLIST\n"
    )
    watched.start("replay", tmp_path / "list.m3u8")
    assert "is not a video" in watched.launcher.finish().errors
    assert watched.addresses() == []


def test_every_command(watched, samples, shared, moment):
    photo, door = samples / "people/ORL 5/1.jpg", samples / "doorbell"
    folder = "--models", shared / "models"  # for new processes, which know the true SFace
    commands = [
        ("demo",),
        ("enroll", samples / "people"),
        ("people",),
        ("identify", photo, "--models", "builtin"),
        ("compare", photo, photo),
        ("replay", moment, "--out", "out.mp4"),
        ("index", moment, *folder),
        ("search", photo, "--sheet", "sheet.png"),
        ("visitors",),
        ("undo", "--list"),
        ("trust", "rtsps://127.0.0.1", "0" * 64),
        ("sightings",),
        ("blur", moment, "--out", "blurred.mp4"),
        ("reframe", moment, "--out", "tall.mp4"),
        ("evaluate", door, "--report", "report.html"),
        ("sweep", door, "--seconds", 0.2, "--detect-every", 8, "--detector", "cnn"),
        ("backup", "backup.zip"),
        ("rename", "ORL 5", "Five"),
        ("forget", "Five"),
        ("restore", "backup.zip", "--replace"),
        ("doctor", *folder),
    ]
    below = {"serve", "gui", "train", "experiment"}
    assert {command[0] for command in commands} | below == set(
        typer.main.get_command(make_app()).commands
    )
    for command in commands:
        assert "Using the built-in models" not in watched.check(*command).errors
    watched.check("serve", moment, "--port", 0, until=lambda: "offline" in watched.launcher.output)


def test_the_window(watched, moment):
    try:
        check_qt()
    except DisplayError as error:
        pytest.skip(str(error))
    tell = "from hardening.tampering import *; say_when_faces_are_tracked()"
    watched.check("gui", moment, first=tell, until=lambda: watched.launcher.output)


def test_training_and_the_studies(watched, face_set):
    pytest.importorskip("torch", reason="needs the train extra")
    few = face_set("orl"), "--people", 2, "--photos", 2
    watched.check("train", *few, "--epochs", 1, "--out", "model")
    watched.check("experiment", "fusion", *few, "--splits", 1, "--out", "fusion")
    watched.check("experiment", "robustness", *few, "--out", "robustness")
