"""A file's sound, as a real PulseAudio server gets it."""

import json
import os
import subprocess
import sys

import pytest

from servers import ffmpeg, program, wait_for
from ui import listening

pytestmark = pytest.mark.slow

WITHIN = 0.25  # s between sound and picture, with the recorder's own delay on a busy machine
NO_LIBRARY = "import sys; sys.modules['PyQt6.QtMultimedia'] = None"


def sweep(path, seconds):
    """A rising tone under a grey picture that begins later."""
    phase = f"2*PI*({listening.LOWEST}*t+{listening.RISE / 2}*t*t)"
    grey = f"color=gray:160x120:25:d={seconds}"
    picture = "-itsoffset", listening.PICTURE_FROM, "-f", "lavfi", "-i", grey
    sound = "-f", "lavfi", "-i", f"aevalsrc=0.5*sin({phase}):d={seconds}:s=48000"
    ffmpeg(*picture, *sound, "-g", "25", "-fps_mode", "passthrough", "-c:a", "aac", path)
    return path


def run_window(video, prelude="", **environment):
    start = f"{prelude}\nimport runpy; runpy.run_path({listening.__file__!r}, run_name='__main__')"
    command = sys.executable, "-c", start, video, str(WITHIN)
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    said = [line for line in done.stderr.splitlines() if "propagateSizeHints" not in line]
    return json.loads(done.stdout), said


@pytest.fixture
def sound_server(tmp_path_factory):
    """Its address. What it is sent goes nowhere, but can be recorded."""
    folder = tmp_path_factory.mktemp("pulse")
    program("parec")
    command = [program("pulseaudio"), "-n", "--exit-idle-time=-1", "--use-pid-file=no"]
    command += ["-L", "module-null-sink sink_name=room"]
    command += ["-L", f"module-native-protocol-unix socket={folder}/socket auth-anonymous=1"]
    environment = {"HOME": str(folder), "XDG_RUNTIME_DIR": str(folder)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for((folder / "socket").exists)
            yield f"unix:{folder}/socket"
        finally:
            server.kill()


def test_sound_keeps_step_through_pause_seek_speed_and_mute(sound_server, tmp_path):
    outcome, said = run_window(sweep(tmp_path / "a 100% #1.mp4", 60), PULSE_SERVER=sound_server)
    print(outcome["leads"])
    assert len(outcome["leads"]) == 8 and max(map(abs, outcome["leads"].values())) < WITHIN
    assert not outcome["notices"] and not said


@pytest.mark.parametrize("prelude", ["", NO_LIBRARY], ids=["no output", "no library"])
def test_where_nothing_can_be_heard_the_picture_plays_and_nothing_is_said(prelude, tmp_path):
    outcome, said = run_window(sweep(tmp_path / "a.mp4", 2), prelude)
    assert outcome == {"leads": None, "notices": []} and not said
