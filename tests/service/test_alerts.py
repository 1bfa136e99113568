"""Alerts that show who: pictures, clips and cooldowns."""

import base64
import io
import json
import time
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest

from facetrail import Enroller, PhotoIdentifier, VideoFile
from facetrail.core.geometry import Box
from facetrail.service.events import store
from facetrail.service.events.store import EventStore
from facetrail.storage.outbox import Outbox
from facetrail.timelines.visits import EventKind
from servers import PASSWORD, USER, encode, ffmpeg, wait_for
from serving import made_up_view, report, retained

pytest_plugins = ["servers"]


def decoded(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)


def fetch(site, event, what):
    return site.client.get(f"/api/sightings/{event['sighting']}/{what}")


@pytest.fixture(scope="module")
def late_doorbell(doorbell, tmp_path_factory):
    """Four seconds of the empty porch come first."""
    target = tmp_path_factory.mktemp("clips") / "door.mp4"
    return encode(doorbell, target, "-vf", "tpad=start_duration=4", "-g", "6")


@pytest.mark.slow
@pytest.mark.parametrize(("refusals", "left"), [(1, {"face"}), (2, set())])
def test_an_event_that_is_too_large_for_a_webhook_comes_with_fewer_pictures(
    run_service, late_doorbell, receiver, refusals, left
):
    receiver.statuses += [413] * refusals
    hook = {"url": receiver.url, "pictures": True, "events": ["left"]}
    run_service(cameras=[{"source": str(late_doorbell)}], webhooks=[hook])
    wait_for(lambda: len(receiver.events) == 2)
    first, second = ({k for k, jpeg in e["pictures"].items() if jpeg} for e in receiver.events)
    assert (first, second) == (left, {"face", "scene"})


def test_pictures_are_there_with_the_event_and_go_only_where_asked_for(
    run_service, late_doorbell, receiver, broker, subscriber
):
    login = {"host": "127.0.0.1", "port": broker.port, "username": USER, "password": PASSWORD}
    hooks = [{"url": receiver.url, "pictures": True}, {"url": f"{receiver.url}/plain"}]
    cameras = [{"source": str(late_doorbell), "clips": True}]
    site, at_once = (
        run_service(cameras=cameras, webhooks=hooks, mqtt=login | {"pictures": True}),
        [],
    )
    site.service.event_listeners.append(
        lambda e: "visit" in e and at_once.extend(fetch(site, e, k) for k in ("picture", "scene"))
    )
    known, stranger = site.event("left", name="ORL 8"), site.event("left", name=None)
    wait_for(lambda: not site.service.outbox.waiting())
    wait_for(lambda: len(at_once) == 12)
    assert {answer.status_code for answer in at_once} == {200}
    assert decoded(fetch(site, known, "scene").content).shape == (360, 640, 3)

    sent = [event for event in receiver.events if "visit" in event]
    pictures = [event["pictures"] for event in sent if "pictures" in event]
    assert len(sent) == 2 * len(pictures) == 12
    assert all(decoded(base64.b64decode(each["scene"])).shape[1] == 640 for each in pictures)
    assert all(decoded(base64.b64decode(each["face"])).shape[1] < 400 for each in pictures)

    with av.open(io.BytesIO(fetch(site, known, "clip").content)) as clip:
        frames = [(frame.time, frame.to_ndarray(format="gray").max()) for frame in clip.decode()]
    empty = [at for at, brightest in frames if brightest < 20]
    assert 1 < empty[-1] < 3.7 and frames[-1][0] - empty[-1] > known["duration"]

    topics = retained(broker.port)
    assert (
        json.loads(topics["facetrail/cameras/door/last_seen"])["sighting"] == stranger["sighting"]
    )
    assert "JFIF" in topics["facetrail/cameras/door/picture"]
    site.gallery.forget("ORL 8")  # who is in the stranger's scene and clip too
    assert [fetch(site, stranger, k).status_code for k in ("picture", "scene", "clip")] == [
        200,
        404,
        404,
    ]
    wait_for(lambda: "facetrail/cameras/door/picture" not in retained(broker.port))


@pytest.mark.slow
def test_a_face_under_the_smallest_size_makes_no_event_and_is_hidden_like_any_stranger(
    run_service, samples, cnn_models, tmp_path
):
    known, other = (min((samples / "people" / name).iterdir()) for name in ("ORL 8", "ORL 5"))
    layout = "[0]scale=-2:260,pad=640:360:40:50[a];[1]scale=-2:150[b];[a][b]overlay=420:100"
    inputs = [part for photo in (known, other) for part in ("-loop", 1, "-r", 8, "-i", photo)]
    ffmpeg(*inputs, "-filter_complex", layout, "-t", 3, "-g", 4, pair := tmp_path / "pair.mp4")
    cameras = [
        {"name": "near", "source": str(pair), "min_face": 150, "clips": True},
        {"name": "all", "source": str(pair)},
    ]
    site = run_service(cameras=cameras, store_strangers=False)
    left = site.event("left", camera="near", name="ORL 8")
    site.event("left", camera="all", name=None)
    boxes = [event["box"] for event in site.events if event["camera"] == "near" and "box" in event]
    assert min(Box(*box).size for box in boxes) >= 150
    faces = PhotoIdentifier(cnn_models, site.gallery).identify(fetch(site, left, "scene").content)
    assert ([face.name for face in faces], fetch(site, left, "clip").status_code) == (
        ["ORL 8"],
        404,
    )


@pytest.mark.slow
def test_without_strangers_a_scene_hides_them_and_their_clip_is_not_kept(
    run_service, doorbell, cnn_models, tmp_path
):
    pair = encode(
        doorbell, tmp_path / "pair.mp4", "-ss", "2.6", "-vf", "tpad=stop=25:stop_mode=clone"
    )
    site = run_service(cameras=[{"source": str(pair), "clips": True}], store_strangers=False)
    known, stranger = site.event("left", name="ORL 8"), site.event("left", name=None)
    faces = PhotoIdentifier(cnn_models, site.gallery).identify(fetch(site, known, "scene").content)
    assert [face.name for face in faces] == ["ORL 8"]
    assert (stranger["sighting"], fetch(site, known, "clip").status_code) == (None, 404)


def test_a_cooldown_holds_for_one_person_camera_and_destination(gallery, monkeypatch):
    def arrive(seconds, name, camera="door", stranger=None):
        clock.monotonic = lambda: seconds
        where = {"visit": f"{seconds}", "camera": camera, "stranger": stranger}
        alert = report("identified", name=name, **where) if name else report("stranger", **where)
        writer.write([report("appeared", **where), alert, report("left", name=name, **where)])

    for seed, name in enumerate(["Ann", "Bo"]):
        gallery.add(name, [made_up_view(seed)])
    monkeypatch.setattr(store, "time", clock := SimpleNamespace(time=time.time))
    alerts = {EventKind.IDENTIFIED, EventKind.STRANGER}
    writer = EventStore(gallery.database, {"phone": alerts, "log": alerts}, True, {"phone": 60})
    for arrival in (
        *[(0, "Ann"), (1, "Ann"), (2, "Bo"), (3, "Ann", "yard"), (59, "Ann"), (61, "Ann")],
        *[(70, None, "door", "x"), (71, None, "door", "y"), (72, None, "door", "x")],
    ):
        arrive(*arrival)
    outbox = Outbox(gallery.database)
    assert [int(e.event["visit"]) for e in outbox.oldest("phone", 99)] == [0, 2, 3, 61, 70, 71]
    assert outbox.waiting()["log"] == 9


@pytest.mark.slow
def test_a_stranger_who_comes_and_goes_rings_once(run_service, doorbell, receiver, tmp_path):
    clip = encode(doorbell, tmp_path / "door.mp4", "-vf", "tpad=stop_duration=6")
    hook = {"url": receiver.url, "events": ["identified", "stranger"], "cooldown": 600}
    site = run_service(cameras=[{"source": str(clip), "loop": True}], webhooks=[hook])
    wait_for(lambda: [event["event"] for event in site.events].count("stranger") == 2)
    wait_for(lambda: not site.service.outbox.waiting())
    assert sorted(event["event"] for event in receiver.events) == ["identified", "stranger"]


@pytest.mark.slow
def test_a_print_of_someone_enrolled_is_a_spoof(run_service, face_set, cnn_models):
    live, printed = (face_set("nuaa") / "0007" / f"{kind}-3.mp4" for kind in ("live", "print"))
    cameras = [{"source": str(clip), "liveness": True, "loop": True} for clip in (live, printed)]
    site = run_service(
        cameras=[*cameras, {"name": "trusting", "source": str(printed), "loop": True}]
    )
    with VideoFile(live) as living, VideoFile(printed) as paper:
        photos = {each.path.name: next(iter(each)) for each in (living, paper)}
        for name, photo in photos.items():
            assert Enroller(cnn_models, site.gallery).enrol_photos("Ann", {name: photo}).enrolled
    site.event("identified", camera="live-3", name="Ann")
    site.event("identified", camera="trusting", name="Ann")
    assert site.event("spoof", camera="print-3")["name"] is None
    told = {(event["camera"], event["event"]) for event in site.events}
    assert not told & {("print-3", "identified"), ("live-3", "spoof"), ("trusting", "spoof")}
