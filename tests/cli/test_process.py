"""What holds for every command: no password is printed, and a signal leaves nothing behind."""

import signal
import subprocess
import sys
import tomllib
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from facetrail import FacetrailError, VideoFile, VideoWriter
from facetrail.evaluation.truth import read_truth
from facetrail.media.address import without_login
from facetrail.media.folders import find_files
from facetrail.media.photos import read_photo
from servers import PASSWORD, shows_password, wait_for

ADDRESS = f"rtsp://cam:{PASSWORD}@127.0.0.1:9/door"
ADDRESSES = [
    ADDRESS,
    f"RTSPS://cam:{quote(PASSWORD, safe='')}@127.0.0.1:9/door",
    f"http://127.0.0.1:9/video.mp4?user=cam&pwd={PASSWORD}",
    f"rtsp://cam:ü'\\ s3cr//{PASSWORD}@127.0.0.1:9/door/",
    f"rtps://cam:{PASSWORD}@127.0.0.1:9/door",
    f"cam:{PASSWORD}@127.0.0.1:9/door",
]
EVERY_FORM = ["identify --json {}", "doctor {}", "replay a.mp4 --threads={}"]
ONE_FORM = [
    "index {}",
    "blur {} --out a.mp4",
    "replay {}",
    "enroll --name Ada {}",
    "enroll {}",
    "evaluate {}",
    "restore {}",
    "search --photo {}",
    "serve --config {}",
    "{}",
]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "address"),
    [(command, address) for command in EVERY_FORM for address in ADDRESSES]
    + [(command, ADDRESS) for command in ONE_FORM],
)
def test_no_command_prints_the_password_of_an_address(facetrail, command, address):
    done = facetrail(*(word.format(address) for word in command.split()))
    assert done.returncode in (1, 2)
    assert not shows_password(done.stdout + done.stderr)
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("address", ADDRESSES[:4])
@pytest.mark.parametrize(
    "use", [VideoFile, VideoWriter, read_photo, read_truth, lambda path: find_files([path])]
)
def test_no_error_in_python_holds_it(use, address):
    with pytest.raises(FacetrailError, match="is a network address") as caught:
        use(Path(address))
    assert not shows_password(repr(caught.value))
    assert caught.value.__context__ is None


@given(st.text("@#:/?&=%\\ ü", max_size=4), st.sampled_from([str, Path]))
def test_no_password_shows_whatever_it_holds(odd, kind):
    assert "s3cr" not in without_login(str(kind(f"rtsp://cam:s3cr{odd}s3cr@camera/door")))


@pytest.mark.parametrize("name", ["door.mp4", "12:30/me.mp4", r"C:\clips\me@home.mp4", "me@2x.png"])
def test_an_ordinary_name_is_shown_as_it_is(name):
    assert without_login(name) == name


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_the_earlier_result_and_nothing_else(samples, tmp_path, number):
    (tmp_path / "out.mp4").write_text("earlier")
    outputs = "--out", "out.mp4", "--mot", "a.txt", "--jsonl", "a.jsonl"
    command = [sys.executable, "-m", "facetrail", "replay", samples / "gallery/video.mp4", *outputs]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),  # the tests may run under nohup
    ) as process:
        wait_for(lambda: any(tmp_path.glob(".*/*.mp4")))
        process.send_signal(number)
        assert (process.stderr.read(), process.wait()) == (b"", 128 + number)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [
        ("out.mp4", "earlier")
    ]


def test_the_version_is_the_projects(facetrail):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    assert facetrail("--version").stdout == f"facetrail {project['project']['version']}\n"
