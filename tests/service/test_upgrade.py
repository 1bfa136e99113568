"""A service that starts while the hub is down, against a hub on loopback."""

import hashlib
import http.server
import os
import sys
import threading

import pytest

from facetrail_models import hub
from servers import wait_for

pytestmark = pytest.mark.slow

# The test embedder stands in for SFace, so the service has to expect its checksum.
SITE = """
import dataclasses
from facetrail_models import hub
hub.SFACE = dataclasses.replace(hub.SFACE, sha256="{}")
"""


class Hub(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        if not self.server.up:
            self.send_error(403)
            return
        content = self.server.files[self.path.rsplit("/", 1)[1]]
        self.send_response(200)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def down_hub(serve, shared, tmp_path):
    detector, embedder = (shared / "models" / f"{n}.onnx" for n in ("detector", "embedder"))
    digest = hashlib.sha256(embedder.read_bytes()).hexdigest()
    (tmp_path / "sitecustomize.py").write_text(SITE.format(digest))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.up, server.requests = False, 0
        server.files = {
            hub.YUNET.name: detector.read_bytes(),
            hub.SFACE.name: embedder.read_bytes(),
        }
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", "FACETRAIL_MOD"))}
        server.environment = kept | {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "hub"),
            "NO_PROXY": "127.0.0.1",
            "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path]),
        }
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


def test_it_changes_over_once_the_download_works(serve, down_hub, doorbell, samples, tmp_path):
    """One camera is in a child process."""
    cameras = (f"[[cameras]]\nname = '{n}'\nsource = '{doorbell}'\nloop = true\n" for n in "ab")
    (config := tmp_path / "serve.toml").write_text("processes = 2\n" + "".join(cameras))
    served = serve("--config", config, environment=down_hub.environment)
    photo = min((samples / "people/ORL 8").iterdir()).read_bytes()
    with served.connect() as client:

        def status():
            return client.get("/api/status").json()

        wait_for(lambda: "403" in str(status()["problems"]))
        assert status()["models"] == "builtin" and client.get("/health").is_success
        before = client.post("/api/identify", content=photo).json()
        served.event("appeared", camera="b")
        down_hub.up = True
        wait_for(lambda: status()["models"] == "pretrained")
        after = len(served.events)
        for camera in "ab":
            served.event("identified", after, camera=camera, name="ORL 8")
        assert "built-in" not in str(status()["problems"])
        now = client.post("/api/identify", content=photo).json()
        assert now != before and now["faces"][0]["name"] == "ORL 8"
        assert client.get("/api/visitors").is_success
    assert served.end() == 0 and "Traceback" not in served.log
    kinds = [event["event"] for event in served.events]
    assert kinds.count("appeared") == kinds.count("left")
    assert (kinds.count("camera_online"), kinds.count("camera_offline")) == (2, 0)


def test_a_set_that_was_chosen_stays(serve, down_hub):
    served = serve("--models", "builtin", environment=down_hub.environment)
    with served.connect() as client:
        assert client.get("/api/status").json()["problems"] == []
    assert served.end() == 0 and not down_hub.requests
