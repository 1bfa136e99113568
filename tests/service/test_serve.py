"""The whole service as a process, through outages, a crash and a full disk."""

import contextlib
import resource
import socket
import sqlite3
import ssl
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import pytest

from facetrail.library.gallery import Gallery
from facetrail.service.api.guard import stored_token
from facetrail.storage.folder import OWN_FILES
from facetrail.storage.sightings import Sightings
from servers import PASSWORD, RTSP_PASSWORD, USER, encode, shows_password, wait_for
from serving import visits

pytest_plugins = ["servers"]
pytestmark = pytest.mark.slow


def assert_whole(home):
    with contextlib.closing(sqlite3.connect(home / "facetrail.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []


def test_tracking_survives_the_camera_and_no_password_shows(
    serve, rtsp_server, doorbell, home, tmp_path, monkeypatch
):
    monkeypatch.setenv("FACETRAIL_CAMERA_USERNAME", USER)
    monkeypatch.setenv("FACETRAIL_CAMERA_PASSWORD", RTSP_PASSWORD)
    door = {"camera": "127.0.0.1"}
    wrong = [rtsp_server.url(f"yard?pwd={p}", p) for p in (PASSWORD, quote(PASSWORD, safe=""))]
    served = serve(f"rtsp://127.0.0.1:{rtsp_server.port}/door", *wrong)
    served.event("camera_offline", reason="missing", **door)
    served.event("camera_offline", reason="wrong_password", camera="127.0.0.1 2")
    rtsp_server.publish(doorbell)
    served.event("identified", name="ORL 8", **door)

    rtsp_server.freeze()
    served.event("camera_offline", reason="frozen", **door)
    with served.connect() as client:
        wait_for(lambda: not any(each["present"] for each in client.get("/api/sightings").json()))
    rtsp_server.kill()
    seen = len(served.events)
    rtsp_server.start()
    rtsp_server.publish(encode(doorbell, tmp_path / "smaller.mp4", "-s", "512x288"))
    served.event("camera_online", seen, **door)
    served.event("identified", seen, name="ORL 8", **door)

    with served.connect() as client:
        paths = ["/", "/metrics", "/api/cameras", "/api/status", "/api/sightings"]
        pages = "".join(client.get(path).raise_for_status().text for path in paths)
    assert 'facetrail_camera_online{camera="127.0.0.1 2"} 0.0' in pages
    assert 'facetrail_camera_outages_total{camera="127.0.0.1"} 2.0' in pages
    assert served.end() == 0
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file()).decode(
        "latin-1"
    )
    assert not shows_password(served.log + str(served.events) + pages + stored)
    assert served.token not in served.log
    assert "Traceback" not in served.log
    assert "kept for 30 days" in served.log
    assert visits(served.events, "appeared") == visits(served.events, "left")


def test_every_printed_event_arrives_after_outages_and_a_crash(
    serve, broker, subscriber, receiver, doorbell, home, tmp_path
):
    config = tmp_path / "facetrail.toml"
    config.write_text(
        f"[[cameras]]\nsource = '{doorbell}'\nloop = true\n"
        f"[mqtt]\nhost = '127.0.0.1'\nport = {broker.port}\n"
        f"username = '{USER}'\npassword = '{PASSWORD}'\n"
        f"[[webhooks]]\nurl = '{receiver.url}'\n"
    )
    receiver.stop()
    broker.stop()
    first = serve("--config", config, "--keep-days", "90")
    first.event("identified")
    wait_for(lambda: first.log.count("wait on disk: cannot connect") == 2)
    first.end("kill")
    assert_whole(home)

    receiver.start()
    broker.start()
    second = serve("--config", config)
    second.event("camera_online")
    printed = first.events + list(second.events)
    for arrived in (lambda: receiver.events, subscriber.events):
        wait_for(lambda arrived=arrived: all(event in arrived() for event in printed))
    assert visits(first.events, "left") < visits(first.events, "appeared")
    assert visits(first.events, "appeared") <= visits(receiver.events, "left")
    assert "kept for 90 days" in second.log
    assert not shows_password(first.log + second.log)

    assert subscriber.latest("facetrail/status") == "online"
    second.end("kill")
    wait_for(lambda: subscriber.latest("facetrail/status") == "offline")


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_a_full_disk_holds_events_back_and_damages_nothing(serve, doorbell, home):
    served = serve(doorbell, "--loop")
    served.event("camera_online")
    unlimited = resource.RLIM_INFINITY
    resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (1, unlimited))
    wait_for(lambda: "the disk is full" in served.log)
    with served.connect() as client:
        assert client.get("/health").status_code == 503
        resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        served.event("identified", name="ORL 8")
        wait_for(lambda: client.get("/health").status_code == 200)
    resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (1, unlimited))
    assert served.end() == 1
    assert "facetrail: the last events were not saved" in served.log
    assert "Traceback" not in served.log
    assert_whole(home)
    with Gallery(home) as gallery:
        assert "ORL 8" in [sighting.name for sighting in Sightings(gallery.database).find()]


def test_on_a_full_disk_clips_give_way_to_sightings(serve, doorbell, home, tmp_path):
    """The file system is mounted in the service's own namespace, so it goes with the process."""
    mount = 'cp -r "$0" "$0.copy" && mount -t tmpfs -o size=24m small "$0" && cp "$0.copy"/* "$0"'
    wrapper = "unshare", "--map-root-user", "--mount", "sh", "-c", f'{mount} && exec "$@"', home
    noisy = "-vf", "noise=alls=6:allf=t,tpad=stop_duration=5.5", "-b:v", "1M"
    clip = encode(doorbell, tmp_path / "door.mp4", *noisy)
    stored_token(home)
    served = serve(clip, "--loop", "--clips", wrapper=wrapper)
    first = served.event("left")
    inside = Path(f"/proc/{served.process.pid}/root{home}")
    with served.connect() as client:
        assert client.get(f"/api/sightings/{first['sighting']}/clip").status_code == 200
        with contextlib.suppress(OSError), (inside / "filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))
        seen = len(served.events)
        served.event("identified", seen)
        served.event("left", len(served.events), name="ORL 8")
        assert "oldest clips" in served.log
        assert client.get(f"/api/sightings/{first['sighting']}/clip").status_code == 404
        assert client.get(f"/api/sightings/{first['sighting']}/picture").status_code == 200
        assert client.delete("/api/people/1").status_code == 204
        assert {path.name for path in inside.iterdir()} <= {
            *OWN_FILES,
            ".snapshots",
            "filler",
            "serve.lock",
        }
    assert served.end() == 0 and "Traceback" not in served.log


def test_zones_https_and_one_service_to_a_folder(serve, facetrail, doorbell, certificate, tmp_path):
    config = tmp_path / "facetrail.toml"
    config.write_text(
        f"[http]\ncertificate = '{certificate[0]}'\nkey = '{certificate[1]}'\n"
        f"[[cameras]]\nsource = '{doorbell}'\nignore = [0.5, 0, 0.5, 1]\n"
    )
    served = serve("--config", config)
    served.event("left", name="ORL 8")
    with served.connect(verify=ssl.create_default_context(cafile=certificate[0])) as client:
        assert [sighting["name"] for sighting in client.get("/api/sightings").json()] == ["ORL 8"]
    assert all(event["box"][0] < 320 for event in served.events if "box" in event)
    second = facetrail("serve", doorbell, "--port", "0")
    assert (second.returncode, "another facetrail serve" in second.stderr) == (1, True)


def test_mistakes_on_the_command_line_take_one_line(facetrail, doorbell):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, cause in [
            (["missing.mp4"], "missing.mp4 does not exist"),
            ([f"rtsp:/{USER}:{PASSWORD}@cam"], "not a file, nor an address"),
            ([doorbell, "--port", taken.getsockname()[1]], "address already in use"),
        ]:
            done = facetrail("serve", *arguments)
            assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
            assert cause in done.stderr
            assert not shows_password(done.stderr)


def test_without_the_extra_it_says_what_to_install():
    script = (
        "import sys; sys.modules['fastapi'] = None; from facetrail.cli.main import main; main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "serve", "0"], capture_output=True, text=True
    )
    assert done.stderr == "facetrail: the service needs fastapi: pip install 'facetrail[serve]'\n"
