"""Real servers on loopback, for tests and benchmarks.

A test module gets the fixtures with `pytest_plugins = ["servers"]`. PYTEST_DONT_REWRITE
"""

import getpass
import json
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

USER, PASSWORD = "cam", "s3cr@t#pa:ss"
RTSP_PASSWORD = "s3cr@t#pa"  # mediamtx splits a login at every colon; see RtspCamera


def program(name):
    """Debian keeps mosquitto in /usr/sbin, which is not on every user's PATH."""
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if not found:
        pytest.skip(f"{name} is not on PATH")
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=90):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(0.05)
    return value


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def shows_password(text):
    """Whether any recognisable part of the test password is in it, raw or encoded."""
    return any(part in text for part in ("s3cr", "t#pa", "t%23pa", "pa:ss", "pa%3Ass", "czNjc"))


class Server:
    """A process that listens on `port`, and can be killed, frozen and started again."""

    def __init__(self, command, port, folder):
        self.command, self.port, self.folder = command, port, folder
        self.process = None

    def start(self):
        with (self.folder / "log.txt").open("a") as log:
            self.process = subprocess.Popen(self.command, cwd=self.folder, stdout=log, stderr=log)
        wait_for(lambda: listening(self.port) or self.process.poll() is not None)
        assert self.process.poll() is None, (self.folder / "log.txt").read_text()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)


class RtspServer(Server):
    """mediamtx. Watching needs USER and RTSP_PASSWORD, and ffmpeg feeds it clips in a loop."""

    def __init__(self, folder):
        port = free_port()
        settings = {
            "rtspAddress": f"127.0.0.1:{port}",
            "rtspTransports": ["tcp"],
            **dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False),
            "authInternalUsers": [
                {"user": "feed", "pass": "feed", "permissions": [{"action": "publish"}]},
                {"user": USER, "pass": RTSP_PASSWORD, "permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": {}},
        }
        (folder / "mediamtx.yml").write_text(json.dumps(settings))
        super().__init__([program("mediamtx"), "mediamtx.yml"], port, folder)
        self.feeds = {}

    def url(self, path="door", password=RTSP_PASSWORD):
        return f"rtsp://{USER}:{password}@127.0.0.1:{self.port}/{path}"

    def publish(self, clip, path="door", options=()):
        """The clip is sent as it is, so it should have a key frame every second or two."""
        self.unpublish(path)
        target = f"rtsp://feed:feed@127.0.0.1:{self.port}/{path}"
        reading = ["-nostdin", "-v", "quiet", "-re", "-stream_loop", "-1", "-i", clip]
        sending = ["-an", "-c", "copy", *options, "-f", "rtsp", "-rtsp_transport", "tcp", target]
        self.feeds[path] = subprocess.Popen([program("ffmpeg"), *reading, *sending])

    def unpublish(self, path="door"):
        if feed := self.feeds.pop(path, None):
            feed.kill()
            feed.wait()

    def kill(self):
        super().kill()
        for path in list(self.feeds):
            self.unpublish(path)


class RtspCamera(Server):
    """GStreamer's server, which takes USER and PASSWORD by "basic" or "digest" authentication."""

    def __init__(self, folder, method):
        python, port = program("/usr/bin/python3"), free_port()
        bindings = "import gi; gi.require_version('GstRtspServer', '1.0')"
        if subprocess.run([python, "-c", bindings], capture_output=True).returncode:
            pytest.skip("GStreamer's RTSP server is not installed")
        script = Path(__file__).with_name("rtsp_camera.py")
        super().__init__([python, "-P", script, str(port), USER, PASSWORD, method], port, folder)


class Broker(Server):
    """mosquitto. It needs USER and PASSWORD, and keeps sessions and retained topics on disk."""

    def __init__(self, folder, extra=()):
        port = free_port()
        subprocess.run(
            [program("mosquitto_passwd"), "-b", "-c", folder / "users", USER, PASSWORD], check=True
        )
        lines = [
            f"user {getpass.getuser()}",
            f"password_file {folder / 'users'}",
            "persistence true",
            f"persistence_location {folder}/",
            f"listener {port} 127.0.0.1",
            *extra,
        ]
        (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        super().__init__([program("mosquitto"), "-c", "mosquitto.conf"], port, folder)

    def stop(self):
        self.process.terminate()
        self.process.wait()


def ffmpeg(*arguments):
    command = [program("ffmpeg"), "-nostdin", "-v", "error", *map(str, arguments)]
    subprocess.run(command, check=True)


def coming_into_focus(source, target):
    """Its faces can be found from the start, but not named."""
    ffmpeg("-i", source, "-vf", "gblur=sigma=3:enable='lt(t,0.6)'", "-crf", "18", "-an", target)
    return target


def encode(source, target, *options):
    """Make a clip as a camera would send it: no B-frames, and a key frame every 15 frames."""
    reading = ["-i", source] if Path(source).exists() else ["-f", "lavfi", "-i", source]
    writing = ["-an", "-pix_fmt", "yuv420p", "-preset", "ultrafast", "-g", "15", "-bf", "0"]
    ffmpeg(*reading, *writing, *options, target)
    return target


@pytest.fixture
def rtsp_server(tmp_path_factory):
    server = RtspServer(tmp_path_factory.mktemp("mediamtx"))
    server.start()
    yield server
    server.kill()


@pytest.fixture
def broker(tmp_path_factory):
    server = Broker(tmp_path_factory.mktemp("mosquitto"))
    server.start()
    yield server
    server.kill()
