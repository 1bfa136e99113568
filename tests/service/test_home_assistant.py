"""The real Home Assistant, in a network that has only loopback: it looks for devices at start."""

import base64
import contextlib
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from cluster.nodes import loopback_only
from facetrail import Gallery, PhotoIdentifier
from servers import PASSWORD, USER, Broker, encode, wait_for

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PYTHON = Path(os.environ.get("FACETRAIL_TEST_HASS", ROOT / ".ci/home-assistant/bin/python"))


@contextlib.contextmanager
def home_assistant(folder, port):
    """With the manual's automation. It gives a function that asks for all states."""
    automation = re.search("```yaml\n(.*?)```", (ROOT / "docs/alerts.md").read_text("utf-8"), re.S)[
        1
    ]
    broker = {"broker": "127.0.0.1", "port": port, "username": USER, "password": PASSWORD}
    settings = {"folder": str(folder), "broker": broker, "automation": automation}
    command = [PYTHON, "-I", Path(__file__).with_name("home_assistant.py"), json.dumps(settings)]
    (folder / "configuration.yaml").touch()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with (
        (folder / "errors.txt").open("w") as log,
        subprocess.Popen(command, stderr=log, **pipes) as process,
    ):

        def ask():
            print(file=process.stdin)
            line = process.stdout.readline()
            assert line, (folder / "errors.txt").read_text()
            return json.loads(line)

        try:
            yield ask
        finally:
            process.kill()


def test_entities_appear_an_automation_fires_and_a_forgotten_person_goes(
    serve, doorbell, cnn_models, tmp_path
):
    if not PYTHON.exists():
        pytest.skip("Home Assistant is not installed; see .ci/run")
    clip = encode(doorbell, tmp_path / "door.mp4", "-vf", "tpad=start_duration=6")
    with loopback_only(), contextlib.ExitStack() as stack:
        broker = Broker(tmp_path)
        broker.start()
        stack.callback(broker.kill)
        ask = stack.enter_context(home_assistant(tmp_path, broker.port))
        ask()
        (tmp_path / "serve.toml").write_text(
            f"[[cameras]]\nname = 'Front door'\nsource = '{clip}'\nloop = true\n"
            f"[mqtt]\nhost = '127.0.0.1'\nport = {broker.port}\npictures = true\n"
            f"username = '{USER}'\npassword = '{PASSWORD}'\n"
        )
        served = serve("--config", tmp_path / "serve.toml")

        def until(entity, holds):
            wait_for(lambda: holds(ask()["states"].get(entity)))

        until("binary_sensor.front_door_online", lambda state: state == "on")
        until("binary_sensor.people_orl_8", lambda state: state == "on")
        until("sensor.front_door_last_seen", lambda state: state in ("ORL 8", "Unknown face"))
        until("sensor.front_door_faces", lambda state: state == "2")
        until("event.front_door_visit", lambda state: state.startswith("20"))
        wait_for(lambda: len({message for message, _ in ask()["notified"]}) == 2)
        notified = dict(ask()["notified"])
        assert notified.keys() == {f"{who} is at the front door" for who in ("ORL 8", "A stranger")}
        with Gallery() as gallery:
            picture = base64.b64decode(notified["A stranger is at the front door"])
            assert PhotoIdentifier(cnn_models, gallery).identify(picture)
            gallery.forget("ORL 8")
        wait_for(lambda: "orl" not in json.dumps(ask()["states"]).lower())
        assert served.end() == 0
        until("binary_sensor.front_door_online", lambda state: state == "unavailable")
    assert not re.findall(
        "(?:WARNING|ERROR):homeassistant.*(?:mqtt|template).*",
        (tmp_path / "errors.txt").read_text(),
    )
