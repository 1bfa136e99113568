"""Cameras that sleep while nothing happens, on a real RTSP server. The video is synthetic."""

import time
import zlib
from dataclasses import replace

import av
import pytest
from benchmarks.idle_scenes import Call, Camera, encode, pictures, scenery
from benchmarks.synthetic import Head

from facetrail.cameras import live
from facetrail.cameras.idle import decoder, packets
from facetrail.cameras.idle.decoder import Gate
from facetrail.cameras.idle.motion import PacketSizes
from facetrail.cameras.idle.substream import Substream
from facetrail.cameras.live import LiveSource
from facetrail.cameras.sources import Clip, parse_source
from facetrail.core.errors import InputError
from facetrail.media.files import VideoFile
from facetrail.pipeline.driver import Driver
from facetrail.service.cameras import static_faces
from facetrail.service.config_file import describe_config, make_config
from servers import RTSP_PASSWORD, USER, shows_password, wait_for

pytest_plugins = ["servers"]
CAMERA = Camera(size=(384, 216), rate=15, noise=1.0, quality=26, key_interval=1.0)
BETWEEN_KEYS = Call(9.1, 0.8, 0, 80, (0.5, 0.5), "cut")
B_FRAMES = "bframes=2:b-adapt=0:rc-lookahead=3"


@pytest.fixture
def film(samples, cnn_models, tmp_path):
    head = Head.of(samples / "people/ORL 8/1.jpg", cnn_models)

    def make(name, calls=(BETWEEN_KEYS,), seconds=12, **camera):
        scene, camera = scenery(CAMERA.size, 0), replace(CAMERA, **camera)
        return encode(tmp_path / name, camera, pictures(camera, scene, seconds, calls, [head]))

    return make


def wait_until(site, **wanted):
    def described():
        camera = site.client.get("/api/cameras/door").json()
        return wanted.items() <= camera.items() and camera

    return wait_for(described)


@pytest.mark.slow
def test_a_sleeping_camera_names_a_visitor_shows_its_picture_and_is_missed_when_it_freezes(
    run_service, rtsp_server, film, tmp_path, monkeypatch
):
    monkeypatch.setattr(live, "FROZEN_AFTER", 2.0)
    rtsp_server.publish(film("door.mp4", seconds=18))
    site = run_service(cameras=[{"name": "door", "source": rtsp_server.url(), "clips": True}])
    camera = wait_until(site, asleep=True, dozing=False)
    assert (camera["state"], camera["overloaded"]) == ("live", False)
    visit = site.event("identified", len(site.events), name="ORL 8")
    site.event("left", visit=visit["visit"])
    assert site.client.get(f"/api/sightings/{visit['sighting']}/scene").status_code == 200
    clip = site.client.get(f"/api/sightings/{visit['sighting']}/clip").raise_for_status()
    (tmp_path / "clip.mp4").write_bytes(clip.content)
    with av.open(tmp_path / "clip.mp4") as video:
        assert sum(1 for _ in video.decode()) > 4 * CAMERA.rate

    wait_until(site, asleep=True, dozing=False)
    wait_for(lambda: 'facetrail_camera_asleep{camera="door"} 1' in site.client.get("/metrics").text)
    (door,) = site.service.cameras
    assert door.analysed < door.received
    wait_for(lambda: door.picture(320) and not door.figures.asleep)

    wait_until(site, asleep=True, dozing=False)
    rtsp_server.freeze()
    wait_until(site, state="offline", reason="frozen", asleep=False)


@pytest.mark.slow
@pytest.mark.parametrize(
    "camera", [{"kbits": 500}, {"kbits": 500, "tuning": B_FRAMES}, {"codec": "mjpeg"}], ids=str
)
def test_a_dozing_camera_names_a_visitor_and_analyses_only_exact_frames(
    run_service, rtsp_server, film, monkeypatch, camera
):
    analysed, step = [], Driver.step

    def checksum(frame):
        return zlib.crc32(frame.luma.copy())

    monkeypatch.setattr(Driver, "step", lambda d, f: analysed.append(checksum(f)) or step(d, f))
    monkeypatch.setattr(decoder, "PREVIEW_AFTER", 0)
    video = film("door.mp4", [replace(BETWEEN_KEYS, start=6.1)], 8, **camera)
    rtsp_server.publish(video)
    site = run_service(cameras=[{"name": "door", "source": rtsp_server.url()}])
    assert not wait_until(site, asleep=True, dozing=True)["overloaded"]
    site.event("identified", len(site.events), name="ORL 8")
    with VideoFile(video) as frames:
        assert set(analysed) <= set(map(checksum, frames))
    assert len(analysed) < site.service.cameras[0].received


@pytest.mark.slow
def test_a_small_stream_lets_a_constant_bit_rate_sleep_until_it_drops(
    run_service, rtsp_server, film
):
    calls = [replace(BETWEEN_KEYS, start=4.1)]
    large, small = film("large.mp4", calls, kbits=500), film("small.mp4", calls, size=(192, 108))
    rtsp_server.publish(large)
    rtsp_server.publish(small, "small")
    site = run_service()
    substream = f"rtsp://127.0.0.1:{rtsp_server.port}/small"  # it takes the login of the other
    door = {"name": "door", "source": rtsp_server.url(), "substream": substream}
    wait_for(lambda: site.client.post("/api/cameras/test", json=door).is_success)
    wrong = site.client.post("/api/cameras/test", json=door | {"substream": f"{substream}er"})
    assert wrong.json()["detail"] == "substream: the camera has no stream at this path"
    assert site.client.post("/api/cameras", json=door).json()["substream"] == substream
    wait_until(site, asleep=True, dozing=False)
    visit = site.event("identified", len(site.events), name="ORL 8")
    assert visit["box"][2] > 60  # pixels of the large stream

    rtsp_server.unpublish("small")
    wait_for(lambda: "the substream of door is offline" in str(site.service.problems()))
    wait_until(site, state="live", dozing=True)
    rtsp_server.publish(small, "small")
    wait_until(site, asleep=True, dozing=False)
    wait_for(lambda: "substream" not in str(site.service.problems()))

    rtsp_server.unpublish()
    wait_until(site, state="offline", asleep=False)
    assert not shows_password(site.client.get("/api/cameras").text + str(site.events))


@pytest.mark.slow
def test_one_who_sits_still_keeps_it_awake_and_a_learnt_poster_does_not(
    run_service, film, monkeypatch
):
    monkeypatch.setattr(static_faces, "LEARN_AFTER", 0.5)
    video = film("poster.mp4", [replace(BETWEEN_KEYS, start=0, seconds=99)], 30)
    camera = {"name": "door", "source": str(video), "loop": True}
    site = run_service(cameras=[camera])
    site.event("identified")
    wait_for(
        lambda: site.service.cameras[0].figures.asleep or site.service.cameras[0].received > 120
    )
    assert not site.service.cameras[0].figures.asleep
    site.service.tick()

    site = run_service(cameras=[camera])
    wait_until(site, asleep=True, dozing=False)
    assert "appeared" not in [event["event"] for event in site.events]


@pytest.mark.slow
def test_frames_that_are_caught_up_with_all_come_and_are_dated_by_their_arrival(
    rtsp_server, film, monkeypatch
):
    monkeypatch.setattr(PacketSizes, "departs", lambda *_: False)
    monkeypatch.setattr(live, "TAKE_WAIT", 60)
    rtsp_server.publish(film("door.mp4", [replace(BETWEEN_KEYS, start=4.1, seconds=1.5)], 6))
    gate, late = Gate(lambda _: 40), []
    gate.stirring = lambda: False
    with LiveSource(parse_source(rtsp_server.url()), gate=gate) as source:
        wait_for(lambda: source.take(0.1) and gate.asleep and not gate.dozing)
        while not late or late[-1].time - late[0].time < 0.7:
            frame = wait_for(lambda: source.take(1))
            if late or time.monotonic() - frame.decoded_at > 0.5:
                late.append(frame)
                time.sleep(0.05)
    assert [frame.number for frame in late] == list(range(late[0].number, late[-1].number + 1))
    assert sorted(late, key=lambda frame: frame.decoded_at) == late


@pytest.mark.slow
def test_a_long_wait_for_a_key_frame_is_no_stall_and_owes_little(film, monkeypatch):
    monkeypatch.setattr(live, "FROZEN_AFTER", 2.0)
    gate, states = Gate(lambda _: 40), []
    gate.stirring = lambda: False
    video = Clip(film("long.mp4", [], 7, key_interval=60))
    with LiveSource(video, on_status=lambda s: states.append(s.state), gate=gate) as source:
        wait_for(lambda: len(states) > 1)
    assert states == ["live", "ended"]
    assert source.received < source.arrived == 7 * CAMERA.rate


@pytest.mark.slow
def test_motion_in_the_small_stream_ends_the_large_ones_nap(rtsp_server, film, monkeypatch):
    monkeypatch.setattr(packets, "NAP", 3600)
    monkeypatch.setattr(live, "FROZEN_AFTER", 3600)
    rtsp_server.publish(film("large.mp4", [], 6))
    small = Clip(film("small.mp4", [replace(BETWEEN_KEYS, start=0.5)], 2), loop=True)
    gate = Gate(lambda _: 40)
    gate.stirring = lambda: False
    with LiveSource(parse_source(rtsp_server.url()), gate=gate) as source:
        wait_for(lambda: gate.asleep)
        time.sleep(1)
        arrived = source.arrived
        time.sleep(0.5)
        assert source.arrived == arrived
        with Substream(small, gate, None).source:
            wait_for(lambda: source.arrived > arrived and not gate.asleep)


def camera_with(substream, source="rtsp://10.0.0.2/main", **keys):
    return make_config({"cameras": [{"source": source, "substream": substream, **keys}]})


@pytest.mark.parametrize(
    ("substream", "has_login"),
    [
        ("rtsp://10.0.0.2/small", True),
        (" RTSP://10.0.0.2/small ", True),
        ("rtsp://10.0.0.3/small", False),
        ("rtsp://10.0.0.2:8554/small", False),
        ("http://10.0.0.2/small", False),
        ("rtsp://guest:other@10.0.0.2/small", False),
    ],
)
def test_the_login_in_an_address_goes_only_to_the_same_server(substream, has_login):
    config = camera_with(substream, f"rtsp://{USER}:{RTSP_PASSWORD}@10.0.0.2/main")
    assert shows_password(config.cameras[0].substream.secret_url) is has_login
    assert not shows_password(describe_config(config) + repr(config))


def test_the_login_keys_serve_both_streams(monkeypatch):
    monkeypatch.setenv("SMALL", "rtsp://10.0.0.2/small?pwd=s3cr")
    table = {"source": "rtsp://10.0.0.2/main", "substream_env": "SMALL", "password": "pw"}
    config = make_config({"cameras": [table | {"username": USER}]})
    assert config.cameras[0].substream.secret_url == "rtsp://cam:pw@10.0.0.2/small?pwd=s3cr"
    assert not shows_password(describe_config(config))


@pytest.mark.parametrize(
    ("substream", "keys", "complaint"),
    [
        ("small.mp4", {}, "an address starts with rtsp://"),
        ("rtsp:/cam:s3cr@10.0.0.2/small", {}, "an address starts with rtsp://"),
        (2, {}, "give the address"),
        ("rtsp://10.0.0.2/main", {}, "the same as source"),
        ("rtsp://10.0.0.2/small", {"source": "webcam"}, "whose source is an address"),
        ("rtsp://10.0.0.2/small", {"skim": False}, "only to skim"),
    ],
)
def test_a_wrong_substream_is_refused_with_its_key(substream, keys, complaint):
    with pytest.raises(InputError, match=rf"cameras\[1\].substream: .*{complaint}") as caught:
        camera_with(substream, **keys)
    assert not shows_password(str(caught.value))
