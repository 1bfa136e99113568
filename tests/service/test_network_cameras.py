"""The real service on a snapshot camera, and on cameras whose path is their secret."""

import pytest

from media.cameras import KEY, Camera, snapshots
from servers import PASSWORD, USER, free_port, wait_for
from serving import Subscriber

pytest_plugins = ["servers"]
pytestmark = pytest.mark.slow


def test_a_snapshot_camera_stays_online_and_its_callers_are_named(serve, doorbell):
    with Camera(http=snapshots(doorbell), offers=["SHA-256"]) as camera:
        served = serve(camera.url("http", path="snapshot.jpg"))
        served.event("identified", name="ORL 8")
        asked = len(camera.requests)
        wait_for(lambda: len(camera.requests) > asked + 15)
        assert "camera_offline" not in {event["event"] for event in served.events}


def test_a_secret_path_shows_nowhere(serve, rtsp_server, broker, doorbell, tmp_path):
    rtsp_server.publish(doorbell, KEY)
    dead = f"rtsps://127.0.0.1:{free_port()}/{KEY}?enableSrtp"
    (config := tmp_path / "facetrail.toml").write_text(
        f"[[cameras]]\nsource = '{rtsp_server.url(KEY)}'\n"
        f"[[cameras]]\nsource = '{dead}'\nsubstream = '{dead}2'\n"
        f"[mqtt]\nhost = '127.0.0.1'\nport = {broker.port}\n"
        f"username = '{USER}'\npassword = '{PASSWORD}'\n"
    )
    listener, served = Subscriber(broker.port), serve("--config", config)
    served.event("identified", name="ORL 8")
    served.event("camera_offline", reason="refused")
    with served.connect() as client:
        answers = [
            client.post("/api/cameras/test", json={"source": dead}),
            client.post("/api/cameras", json={"source": dead, "name": "Yard"}),
            client.post("/api/cameras", json={"source": dead.replace("rtsps", "rtspx")}),
            client.post("/api/cameras", json={"source": dead, "min_face": "large"}),
            *map(client.get, ["/metrics", "/api/cameras", "/api/status", "/api/sightings"]),
        ]
    assert [answer.is_success for answer in answers] == [False, True, False, False, *[True] * 4]
    wait_for(listener.events)
    listener.close()
    served.end()
    shown = [served.log, served.events, *(answer.text for answer in answers)]
    shown += [(message.topic, message.payload) for message in listener.messages]
    assert f"127.0.0.1:{rtsp_server.port}/…" in served.log and KEY not in str(shown)
