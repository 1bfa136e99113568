"""The download, against a hub on loopback."""

import dataclasses
import hashlib
import http.server
import json
import os
import socket
import subprocess
import sys
import threading
import time
import types

import pytest
from huggingface_hub import constants, file_download

from facetrail_models import hub
from facetrail_models.errors import DownloadError
from facetrail_models.sets import load_models

CONTENT = bytes(range(256)) * 1000
FILE = hub.HubFile("maker/model", "model.onnx", hashlib.sha256(CONTENT).hexdigest())


class Handler(http.server.BaseHTTPRequestHandler):
    """Like the hub, it redirects to a file server, which then behaves as the test says."""

    def do_GET(self):
        server = self.server
        server.requests.append((f"{self.command} {self.path}", self.headers))
        name = self.path.rsplit("/", 1)[1]
        revision = self.path.split("/")[-2]
        if server.behaviour == "refuse":
            self.send_error(403)
        elif server.behaviour == "silent":
            server.ended.wait()
        elif server.answers:
            self.send_empty(*server.answers.pop(0))
        elif self.headers["authorization"] == "Bearer hf_stale":
            self.send_empty(401, {"X-Error-Message": "Invalid credentials in Authorization header"})
        elif "/api/" in self.path:
            self.send_history(name)
        elif "/resolve/" in self.path and revision != "main" and revision not in server.commits:
            self.send_empty(404, {"X-Error-Code": "RevisionNotFound"})
        elif "/resolve/" in self.path and revision != "main":
            server.files[revision] = server.commits[revision]
            self.redirect(revision)
        elif "/resolve/" in self.path and name not in server.files:
            self.send_empty(404, {"X-Error-Code": "EntryNotFound"})
        elif "/resolve/" in self.path:
            self.redirect(name)
        elif server.behaviour == "silent file server":
            server.ended.wait()
        else:
            self.send_file(server.files[name])

    do_HEAD = do_POST = do_GET

    def send_empty(self, status, headers):
        self.send_response(status)
        for header in headers.items():
            self.send_header(*map(str, header))
        self.end_headers()

    def redirect(self, name):
        content = self.server.files[name]
        headers = {"Location": f"/files/{name}", "X-Repo-Commit": "a" * 40}
        digest = hashlib.sha256(content).hexdigest()
        self.send_empty(302, headers | {"X-Linked-Etag": digest, "X-Linked-Size": len(content)})

    def send_history(self, revision):
        commits = self.server.commits
        if "/commits/" in self.path:
            told = {"authors": [], "date": "2026-01-01T00:00:00.000Z", "title": "", "message": ""}
            rows = [told | {"id": commit} for commit in commits]
        else:
            self.rfile.read(int(self.headers["Content-Length"]))
            digest = hashlib.sha256(commits[revision]).hexdigest()
            lfs = {"oid": digest, "size": 1, "pointerSize": 1}
            rows = [{"type": "file", "path": FILE.name, "size": 1, "oid": "", "lfs": lfs}]
        self.send_file(json.dumps(rows).encode())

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
        server.answers, server.commits = [], {}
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
    monkeypatch.delenv("FACETRAIL_MODELS")
    monkeypatch.setenv("HF_ENDPOINT", endpoint)
    monkeypatch.setenv("HF_HOME", str(folder))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(folder / "assets"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(folder / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)


def kept(server):
    return [path for path in server.cache.rglob("*") if path.suffix in (".onnx", ".incomplete")]


def test_downloads_once(server, capfd):
    assert hub.fetch(FILE).read_bytes() == CONTENT
    asked = ["HEAD /maker/model/resolve/main/model.onnx", "GET /files/model.onnx"]
    assert [path for path, _ in server.requests] == asked
    assert capfd.readouterr().out == ""
    assert hub.fetch(FILE) == server.cache / FILE.name
    assert len(server.requests) == 2


def test_sends_nothing_about_the_machine(server, monkeypatch):
    """Also if the program imported the library first, and so with its telemetry on."""
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
    monkeypatch.setattr("huggingface_hub.utils._headers.detect_agent", lambda: "an editor")
    hub.fetch(FILE)
    ordinary = {"host", "accept", "accept-encoding", "connection", "user-agent", "x-amzn-trace-id"}
    ordinary.add(constants.X_HF_DOWNLOAD_COUNTER.lower())
    for _, headers in server.requests:
        assert {name.lower() for name in headers} <= ordinary
        assert headers["user-agent"] == "facetrail"


def test_the_users_token_reaches_the_hub(server, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_example")
    hub.fetch(FILE)
    assert server.requests[0][1]["authorization"] == "Bearer hf_example"


@pytest.mark.parametrize("place", ["variable", "file"])
def test_a_stale_token_is_left_out(server, monkeypatch, tmp_path, place):
    if place == "variable":
        monkeypatch.setenv("HF_TOKEN", "hf_stale")
    else:
        (tmp_path / "token").write_text("hf_stale")
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "token"))
    assert hub.fetch(FILE).read_bytes() == CONTENT
    sent = [headers["authorization"] for _, headers in server.requests]
    assert sent == ["Bearer hf_stale", None, None]


def test_a_mirror_that_wants_a_login_is_said_to(server, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_stale")
    server.answers = [(401, {})] * 2
    with pytest.raises(DownloadError, match="valid token in HF_TOKEN"):
        hub.fetch(FILE)


@pytest.fixture
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(hub, "time", types.SimpleNamespace(sleep=waits.append))
    return waits


@pytest.mark.parametrize(
    ("status", "headers", "seconds"),
    [
        (429, {"Retry-After": 7}, 7),
        (503, {"Retry-After": 2}, 2),
        (429, {"RateLimit": '"resolvers";r=0;t=9'}, 9),
        (429, {"Retry-After": "soon"}, hub.USUAL_WAIT),
    ],
)
def test_a_busy_hub_is_waited_for(server, waits, status, headers, seconds):
    server.answers = [(status, headers)] * 2
    assert hub.fetch(FILE).read_bytes() == CONTENT
    assert waits == [seconds] * 2


@pytest.mark.parametrize(("seconds", "tries"), [(0, 4), (25, 2), (300, 0)])
def test_but_not_for_long(server, waits, seconds, tries):
    server.answers = [(429, {"Retry-After": seconds})] * 9
    with pytest.raises(DownloadError, match=f"limits requests, and asks to wait {seconds} s$"):
        hub.fetch(FILE)
    assert waits == [seconds] * tries


@pytest.mark.parametrize("pin", ["b" * 40, "d" * 40, None], ids=["pinned", "pin gone", "no pin"])
@pytest.mark.parametrize("upload", [{FILE.name: b"a newer model"}, {}], ids=["changed", "removed"])
def test_a_new_upload_breaks_nothing(server, pin, upload):
    server.files, server.commits = dict(upload), {"c" * 40: b"a newer model", "b" * 40: CONTENT}
    assert hub.fetch(dataclasses.replace(FILE, revision=pin)).read_bytes() == CONTENT
    assert (len(server.requests) == 2) == (pin in server.commits)
    assert {headers["user-agent"] for _, headers in server.requests} == {"facetrail"}


def test_a_mirror_that_has_only_the_newest_revision_serves(server):
    assert hub.fetch(dataclasses.replace(FILE, revision="b" * 40)).read_bytes() == CONTENT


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
    ("behaviour", "cause", "requests"),
    [
        ("refuse", "403 Forbidden", 1),
        ("silent", "timed out", 1),
        ("cut", "without sending complete", None),
        pytest.param("silent file server", "timed out", None, marks=pytest.mark.slow),
        pytest.param("stall", "timed out", None, marks=pytest.mark.slow),
    ],
)
def test_a_failure_is_one_line_and_leaves_nothing(server, monkeypatch, behaviour, cause, requests):
    """The time-outs are the library's, as the user sets them."""
    if cause == "timed out":
        setting = "HF_HUB_ETAG_TIMEOUT" if behaviour == "silent" else "HF_HUB_DOWNLOAD_TIMEOUT"
        monkeypatch.setattr(constants, setting, 0.5)
    hurried = types.SimpleNamespace(**vars(time) | {"sleep": lambda _: None})
    monkeypatch.setattr(file_download, "time", hurried)
    server.behaviour = behaviour
    with pytest.raises(DownloadError, match=f"^cannot download model.onnx: .*{cause}.*$"):
        hub.fetch(FILE)
    assert requests is None or len(server.requests) <= requests
    assert not kept(server)


def test_other_content_is_refused(server):
    server.files[FILE.name] = b"<html>Please sign in to this network</html>"
    with pytest.raises(DownloadError, match="wrong SHA-256"):
        hub.fetch(FILE)
    assert not kept(server)


def test_a_refused_connection(tmp_path, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        point_at(deaf.getsockname()[1], tmp_path, monkeypatch)
        with pytest.raises(DownloadError, match="refused"):
            hub.fetch(FILE)


def test_offline_mode_asks_nothing(server, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(DownloadError, match="HF_HUB_OFFLINE"):
        hub.fetch(FILE)
    assert not server.requests


def test_a_cache_that_cannot_be_written(server, tmp_path):
    (tmp_path / "assets").write_text("a file in the folder's place")
    with pytest.raises(DownloadError, match="Not a directory"):
        hub.fetch(FILE)


def test_the_default_set_is_downloaded(server, shared, monkeypatch):
    """The detector is the hub's own file. The test embedder stands in for SFace."""
    embedder = (shared / "models" / "embedder.onnx").read_bytes()
    sface = hub.HubFile(hub.SFACE.repository, hub.SFACE.name, hashlib.sha256(embedder).hexdigest())
    monkeypatch.setattr(hub, "SFACE", sface)
    server.files[hub.YUNET.name] = (shared / "models" / "detector.onnx").read_bytes()
    server.files[sface.name] = embedder
    models = load_models()
    assert models.name == "pretrained"
    assert models.embedder.spec == load_models(shared / "models").embedder.spec  # no floor
    server.behaviour = "refuse"
    assert load_models().name == "pretrained"


def test_a_set_that_was_asked_for_never_falls_back(server, monkeypatch):
    server.behaviour = "refuse"
    with pytest.raises(DownloadError):
        load_models("pretrained")
    monkeypatch.setenv("FACETRAIL_MODELS", "pretrained")
    with pytest.raises(DownloadError):
        load_models()


def test_the_variable_chooses_the_set_unless_the_caller_does(server, shared, monkeypatch):
    monkeypatch.setenv("FACETRAIL_MODELS", str(shared / "models"))
    assert load_models().embedder.path == shared / "models" / "embedder.onnx"
    assert load_models("builtin").name == "builtin"
    assert not server.requests


@pytest.mark.slow
def test_the_default_falls_back_with_one_line_when_the_hub_is_silent(server):
    server.behaviour = "silent"
    hasty = {"HF_HUB_ETAG_TIMEOUT": "1"}
    script = "from facetrail_models.sets import load_models; print(load_models().name)"
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | hasty, capture_output=True, text=True
    )
    assert done.stdout == "builtin\n"
    (line,) = done.stderr.splitlines()
    assert "timed out" in line
    assert "--models pretrained" in line and len(line) <= 100
