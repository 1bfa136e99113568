"""The real service with its cameras spread over two processes."""

import contextlib
import os

import cv2
import numpy as np
import psutil
import pytest

from facetrail import Recogniser
from facetrail.library.enroller import Enroller
from facetrail.library.gallery import Gallery
from facetrail.service.cameras import hosts
from facetrail.service.cameras.group import CameraGroup, Orders
from facetrail.service.cameras.hosts import HostLostError, ProcessHost, ThreadHost, local_hosts
from facetrail.service.config_file import make_config
from servers import wait_for
from serving import visits


@pytest.fixture
def served(serve, doorbell, tmp_path):
    config = tmp_path / "facetrail.toml"
    camera = "[[cameras]]\nname = '{}'\nsource = '{}'\nloop = true\n"
    config.write_text("processes = 2\n" + "".join(camera.format(n, doorbell) for n in ("a", "b")))
    served = serve("--config", config)
    served.event("identified", camera="b", name="ORL 8")
    return served


def child_of(pid, others=frozenset()):
    children = set(psutil.Process(pid).children()) - others
    (child,) = (each for each in children if "spawn_main" in " ".join(each.cmdline()))
    return child


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_a_child_shows_its_camera_follows_the_gallery_and_stops_cleanly(
    served, cnn_models, samples
):
    with served.connect() as client:
        cameras = client.get("/api/cameras").json()
        assert [camera["name"] for camera in cameras] == ["a", "b"]
        jpeg = client.get("/api/cameras/b/picture").raise_for_status().content
    assert cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR).shape[1] > 100
    with Gallery() as gallery:
        gallery.forget("ORL 8")
        photos = sorted((samples / "people/ORL 8").iterdir())
        Enroller(cnn_models, gallery).enrol_files("Neighbour", photos)
    with served.connect() as client:  # a change reaches the child, and ends its visits
        seen = len(served.events)
        client.patch("/api/cameras/b", json={"min_face": 30}).raise_for_status()
        served.event("left", seen, camera="b")
    wait_for(lambda: any((e["camera"], e.get("name")) == ("b", "Neighbour") for e in served.events))

    child = child_of(served.process.pid)
    child.terminate()  # as systemd does, to every process of the unit
    assert served.end() == 0
    wait_for(lambda: is_gone(child))
    assert visits(served.events, "appeared") == visits(served.events, "left")
    assert not [event for event in served.events if event["event"] == "camera_offline"]
    assert "Traceback" not in served.log


@pytest.mark.slow
def test_a_child_that_crashes_is_replaced_and_none_outlives_the_service(served):
    seen = len(served.events)
    child_of(served.process.pid).kill()
    served.event("camera_offline", seen, camera="b", reason="dropped")
    served.event("camera_online", seen, camera="b")
    offline = [event["camera"] for event in served.events if event["event"] == "camera_offline"]
    assert offline == ["b"]
    child = child_of(served.process.pid)
    served.end("kill")
    wait_for(lambda: is_gone(child))


@pytest.mark.slow
def test_a_child_that_hangs_is_ended(gallery, cnn_models, hall, monkeypatch):
    config = make_config({"cameras": [{"source": str(hall)}]})
    before = set(psutil.Process().children())
    with contextlib.closing(ProcessHost(1, cnn_models, gallery, CameraGroup)) as host:
        host.start(Orders(config.named_cameras(), config.settings, 1, 1))
        child = child_of(os.getpid(), before)
        child.suspend()
        monkeypatch.setattr(hosts, "NEWS_WAIT", 0.5)
        with pytest.raises(HostLostError, match="hung"):
            host.news()
        wait_for(lambda: is_gone(child))


def test_a_few_cameras_stay_in_one_process(gallery, cnn_models):
    def kinds(cameras, **more):
        config = make_config({"cameras": [{"source": "door.mp4"}] * cameras, **more})
        return [type(host) for host in local_hosts(config, gallery, recogniser)]

    with Recogniser(cnn_models) as recogniser:
        assert kinds(4) == kinds(8, processes=1) == kinds(1, processes=2) == [ThreadHost]
        assert kinds(8, workers=1) == [ThreadHost]
        assert kinds(2, processes=2) == kinds(5, workers=2) == [ThreadHost, ProcessHost]
