import itertools
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest

from facetrail import Gallery
from facetrail.library.enroller import Enroller
from facetrail.storage.sightings import Sightings
from media.cameras import Camera, certificate
from servers import RTSP_PASSWORD, encode, shows_password, wait_for

pytest_plugins = ["servers"]
pytestmark = pytest.mark.slow


def stored(folder):
    """Everything about each sighting but the ids."""
    with Gallery(folder) as gallery:
        history = Sightings(gallery.database)
        return sorted(
            (s.source, s.started, s.ended, s.name or "", s.score, history.view(s.id).crop.tobytes())
            for s in history.recorded()
        )


def test_index_equals_one_machine_s_though_a_node_is_killed(
    cluster, facetrail, samples, shared, cnn_models, home, tmp_path, monkeypatch
):
    videos, alone = tmp_path / "videos", tmp_path / "alone"
    videos.mkdir()
    for number, clip in enumerate(["gallery", "cut", "doorbell", "cut"]):
        shutil.copy(samples / clip / "video.mp4", videos / f"{number}.mp4")
    # Its index is whole, so only a worker finds that its pictures are gone.
    whole = encode("smptebars=64x64:5:1", tmp_path / "whole.mp4", "-movflags", "faststart")
    header, mark, pictures = whole.read_bytes().partition(b"mdat")
    (videos / "9.mp4").write_bytes(header + mark + bytes(len(pictures)))
    with Gallery() as gallery:
        Enroller(cnn_models, gallery).enrol_folder(samples / "people")
    shutil.copytree(home, alone)
    monkeypatch.setenv("FACETRAIL_MODELS", str(shared / "models"))
    node = cluster.second_node()

    command = [sys.executable, "-m", "facetrail", "index", videos, "--ray", cluster.address]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as index:
        wait_for(lambda: node.runs("ray::_track") or index.poll() is not None, 240)
        assert index.poll() is None, index.stderr.read()
        node.kill()
        output, errors = index.communicate()
    assert index.returncode == 1 and b"Traceback" not in errors, errors
    assert b"9.mp4 has no frame that can be decoded" in errors
    assert len(output.splitlines()) == 5, output

    monkeypatch.setenv("FACETRAIL_HOME", str(alone))
    assert facetrail("index", videos, "--workers", 1).returncode == 1
    assert stored(home) == stored(alone)
    assert {"Grace Hopper", "ORL 8", ""} <= {sighting[3] for sighting in stored(home)}
    assert not (cluster.folder / "no store").exists()


def test_a_wrong_token_is_refused_in_one_line(cluster, facetrail, samples, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "wrong")
    done = facetrail("index", samples / "cut", "--ray", cluster.address)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith("facetrail: cannot join the Ray cluster")


def test_the_head_remembers_the_certificate_of_a_camera_that_is_added(cluster, home, tmp_path):
    serving = pytest.importorskip("serving", reason="the serve extra is not installed")
    first, second = (itertools.repeat(certificate(tmp_path, name)) for name in "ab")
    served = serving.Served("--ray", cluster.address)
    try:
        with Camera(certificates=first) as camera, served.connect() as client:
            door = {"name": "door", "source": camera.url("https")}
            client.post("/api/cameras", json=door).raise_for_status()
            served.event("camera_online")
            camera.certificates, logins = second, len(camera.logins)
            client.patch("/api/cameras/door", json={"clips": True})  # which makes it reconnect
            served.event("camera_offline", reason="certificate")
            assert "facetrail trust" in client.get("/api/status").text
            assert len(camera.logins) == logins
        assert served.end() == 0, served.log
    finally:
        served.end("kill")
    assert (home / "certificates.json").exists() and not (cluster.folder / "no store").exists()


def test_a_lost_node_s_camera_resumes_on_the_other(
    cluster, rtsp_server, samples, shared, cnn_models, tmp_path
):
    serving = pytest.importorskip("serving", reason="the serve extra is not installed")
    small = "-r", "6", "-g", "6", "-ss", "2"
    rtsp_server.publish(encode(samples / "doorbell/video.mp4", tmp_path / "door.mp4", *small))
    config = tmp_path / "cameras.toml"
    config.write_text(f"[[cameras]]\nname = 'a'\nsource = '{rtsp_server.url()}'\n")
    node = cluster.second_node()
    served = serving.Served(
        *(rtsp_server.url(), "--config", config),
        *("--ray", cluster.address, "--models", shared / "models"),
    )
    try:
        with served.connect() as client, Gallery() as gallery:
            names = [camera["name"] for camera in client.get("/api/cameras").json()]
            for name in names:
                served.event("appeared", camera=name)
            assert node.runs("ray::CameraHost") and cluster.head.runs("ray::CameraHost")
            photos = sorted((samples / "people/ORL 8").iterdir())
            Enroller(cnn_models, gallery).enrol_files("ORL 8", photos)
            for name in names:
                served.event("identified", camera=name, name="ORL 8")

            before = len(served.events)
            node.kill()
            lost = served.event("camera_offline", before)
            after = served.events.index(lost)
            served.event("camera_online", after, camera=lost["camera"])
            served.event("identified", after, camera=lost["camera"], name="ORL 8")
            for camera in client.get("/api/cameras").json():
                jpeg = client.get(f"/api/cameras/{camera['id']}/picture?width=320").content
                assert cv2.imdecode(np.frombuffer(jpeg, np.uint8), 1).shape == (180, 320, 3)
        assert served.end() == 0, served.log
    finally:
        served.end("kill")

    kinds = [(event["event"], event.get("visit")) for event in served.events]
    assert sum(kind == "camera_offline" for kind, _ in kinds) == 1
    appeared = sorted(visit for kind, visit in kinds if kind == "appeared")
    assert appeared == sorted(visit for kind, visit in kinds if kind == "left")
    logs = [path for path in cluster.folder.rglob("*") if path.is_file() and "logs" in path.parts]
    assert shows_password(RTSP_PASSWORD) and len(logs) > 5
    assert not [path for path in logs if shows_password(path.read_text("latin-1"))]
    assert not shows_password(served.log)
