"""The download, against a hub on loopback."""

import hashlib
import http.server
import os
import socket
import subprocess
import sys
import threading

import pytest
from huggingface_hub import constants

from facetrail_models import hub
from facetrail_models.errors import DownloadError
from facetrail_models.sets import load_models

CONTENT = bytes(range(256)) * 1000
FILE = hub.HubFile("maker/model", "model.onnx", hashlib.sha256(CONTENT).hexdigest())


class Handler(http.server.BaseHTTPRequestHandler):
    """Like the hub, it redirects to a file server, which then behaves as the test says."""

    def do_GET(self):
        server = self.server
        server.requests.append((self.path, self.headers))
        name = self.path.rsplit("/", 1)[1]
        if server.behaviour == "refuse":
            self.send_error(403)
        elif server.behaviour == "silent":
            server.ended.wait()
        elif "/resolve/" in self.path:
            self.send_response(302)
            self.send_header("Location", f"/files/{name}")
            self.end_headers()
        elif server.behaviour == "silent file server":
            server.ended.wait()
        else:
            self.send_file(server.files[name])

    def send_file(self, content):
        behaviour = self.server.behaviour
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:1000] if behaviour in ("cut", "stall") else content)
        if behaviour == "stall":
            self.server.ended.wait()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.behaviour, server.files = "serve", {FILE.name: CONTENT}
        server.requests, server.ended = [], threading.Event()
        server.cache = tmp_path / "assets" / "facetrail"
        point_at(server.server_port, tmp_path, monkeypatch)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.ended.set()
        server.shutdown()


def point_at(port, folder, monkeypatch):
    """The library has read its variables already; a child process reads them afresh."""
    endpoint = f"http://127.0.0.1:{port}"
    for name in ("HF_ASSETS_CACHE", "HF_HUB_CACHE", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_ENDPOINT", endpoint)
    monkeypatch.setenv("HF_HOME", str(folder))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(folder / "assets"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(folder / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)


def test_downloads_once(server, capfd):
    assert hub.fetch(FILE).read_bytes() == CONTENT
    asked = ["/maker/model/resolve/main/model.onnx", "/files/model.onnx"]
    assert [path for path, _ in server.requests] == asked
    assert capfd.readouterr() == ("", "Downloading model.onnx, once\n")
    assert hub.fetch(FILE).read_bytes() == CONTENT
    assert len(server.requests) == 2


def test_sends_no_token_and_nothing_about_the_machine(server, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_example")
    hub.fetch(FILE)
    ordinary = {"host", "accept", "accept-encoding", "connection", "user-agent", "x-amzn-trace-id"}
    for _, headers in server.requests:
        assert {name.lower() for name in headers} <= ordinary
        assert ";" not in headers["user-agent"]


def test_a_damaged_copy_is_replaced_and_never_used(server):
    hub.fetch(FILE).write_bytes(CONTENT[:-1])
    server.behaviour = "refuse"
    with pytest.raises(DownloadError):
        hub.fetch(FILE)
    server.behaviour = "serve"
    assert hub.fetch(FILE).read_bytes() == CONTENT


@pytest.mark.parametrize(("content", "requests"), [(CONTENT, 0), (b"damaged", 2)], ids=[0, 1])
def test_takes_a_sound_copy_from_the_hubs_own_cache(server, tmp_path, content, requests):
    repository = tmp_path / "hub" / "models--maker--model"
    snapshot = repository / "snapshots" / ("a" * 40)
    snapshot.mkdir(parents=True)
    (snapshot / FILE.name).write_bytes(content)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(snapshot.name)
    assert hub.fetch(FILE).read_bytes() == CONTENT
    assert len(server.requests) == requests


@pytest.mark.parametrize(
    ("behaviour", "deadline", "cause"),
    [
        ("refuse", None, "refused model.onnx with HTTP 403"),
        ("silent", "ANSWER_TIMEOUT", "did not answer"),
        ("silent file server", "ANSWER_TIMEOUT", "did not answer"),
        ("cut", None, "broke off"),
        ("stall", "STALL_TIMEOUT", "broke off"),
    ],
)
def test_a_failure_is_one_short_line_and_leaves_nothing(
    server, monkeypatch, behaviour, deadline, cause
):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 100_000)
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 100_000)
    if deadline:
        monkeypatch.setattr(hub, deadline, 1.5)
    server.behaviour = behaviour
    with pytest.raises(DownloadError, match=cause) as caught:
        hub.fetch(FILE)
    assert len(str(caught.value)) < 60
    assert not list(server.cache.iterdir())


def test_other_content_is_refused(server):
    server.files[FILE.name] = b"<html>Please sign in to this network</html>"
    with pytest.raises(DownloadError, match="wrong SHA-256"):
        hub.fetch(FILE)
    assert not list(server.cache.iterdir())


def test_an_oversized_answer_is_cut_short(server, monkeypatch):
    monkeypatch.setattr(hub, "MAX_SIZE", 1000)
    with pytest.raises(DownloadError, match="far more"):
        hub.fetch(FILE)


def test_a_refused_connection(tmp_path, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        point_at(deaf.getsockname()[1], tmp_path, monkeypatch)
        with pytest.raises(DownloadError, match="hub"):
            hub.fetch(FILE)


def test_offline_mode_asks_nothing(server, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(DownloadError, match="HF_HUB_OFFLINE"):
        hub.fetch(FILE)
    assert not server.requests


def test_a_cache_that_cannot_be_written(server, tmp_path):
    (tmp_path / "assets").write_text("a file in the folder's place")
    with pytest.raises(DownloadError, match="cannot save a model in"):
        hub.fetch(FILE)


def test_the_default_set_is_downloaded(server, shared, monkeypatch):
    """The detector is the hub's own file. The test embedder stands in for SFace."""
    embedder = (shared / "models" / "embedder.onnx").read_bytes()
    sface = hub.HubFile(hub.SFACE.repository, hub.SFACE.name, hashlib.sha256(embedder).hexdigest())
    monkeypatch.setattr(hub, "SFACE", sface)
    server.files[hub.YUNET.name] = (shared / "models" / "detector.onnx").read_bytes()
    server.files[sface.name] = embedder
    assert load_models().name == "pretrained"
    server.behaviour = "refuse"
    assert load_models().name == "pretrained"


def test_a_set_that_was_asked_for_never_falls_back(server):
    server.behaviour = "refuse"
    with pytest.raises(DownloadError):
        load_models("pretrained")


def test_the_default_falls_back_with_one_line_when_the_hub_is_silent(server):
    server.behaviour = "silent"
    patient = {"HF_HUB_ETAG_TIMEOUT": "100000", "HF_HUB_DOWNLOAD_TIMEOUT": "100000"}
    script = "from facetrail_models.sets import load_models; print(load_models().name)"
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | patient, capture_output=True, text=True
    )
    assert done.stdout == "builtin\n"
    (line,) = done.stderr.splitlines()
    assert "did not answer" in line
    assert "--models pretrained" in line
