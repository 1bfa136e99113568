"""Alerts that show who: pictures, clips, cooldowns and faces that never move."""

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
from facetrail.core.results import FaceState, FrameResult, TrackedFace
from facetrail.history.visits import EventKind
from facetrail.service import journal, stills
from facetrail.service.journal import Journal
from facetrail.service.stills import StillFaces
from facetrail.storage.outbox import Outbox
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
    monkeypatch.setattr(journal, "time", clock := SimpleNamespace(time=time.time))
    alerts = {EventKind.IDENTIFIED, EventKind.STRANGER}
    writer = Journal(gallery.database, {"phone": alerts, "log": alerts}, True, {"phone": 60})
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


def watch(faces, *scenes):
    """Each scene is its seconds, a face's id and its left edge by time. Gives the share shown."""
    shares, frame = [], SimpleNamespace(width=1000, height=500)
    for start, seconds, id, left in scenes:
        results = [
            faces.without(
                FrameResult(
                    frame, (TrackedFace(id, Box(left(t), 99, 80, 80), FaceState.DETECTED),)
                ),
                start + t,
            )
            for t in np.arange(0, seconds, 0.2)
        ]
        shares.append(np.mean([len(result.faces) for result in results]))
    return shares


def poster(seconds):
    return 500 + 3 * np.sin(9 * seconds)


def test_a_poster_is_learnt_over_several_visits_and_then_hidden():
    faces = StillFaces()
    assert watch(faces, (0, 20, 1, poster), (99, 20, 2, poster), (999, 99, 3, poster)) == [1, 1, 0]
    assert watch(StillFaces(faces.spots), (0, 5, 1, poster)) == [0]


def test_someone_who_walks_in_is_never_hidden_however_long_they_stand():
    def walker(seconds):
        return min(100 * seconds, 500)

    faces = StillFaces()
    assert watch(faces, (0, 300, 1, walker), (400, 300, 1, walker)) == [1, 1] and not faces.spots
    watch(faces, (800, 40, 2, poster))
    assert watch(faces, (900, 60, 3, walker)) == [1] and faces.spots


def test_someone_who_sat_still_is_reported_when_they_move_and_unlearnt_when_they_go():
    faces = StillFaces()
    shares = watch(faces, (0, 40, 1, poster), (50, 4, 1, lambda seconds: 500 + 50 * seconds))
    assert 0.7 < shares[1] < 1 and not faces.spots


@pytest.mark.slow
def test_a_poster_stops_alerting_is_offered_and_stays_known_after_a_restart(
    run_service, samples, tmp_path, monkeypatch
):
    monkeypatch.setattr(stills, "LEARN_AFTER", 1.0)
    photo, wall = samples / "people/Grace Hopper/1.jpg", tmp_path / "wall.mp4"
    ffmpeg("-loop", 1, "-r", 8, "-t", 3, "-i", photo, "-vf", "scale=-2:240,pad=640:360", wall)
    cameras = [{"source": str(wall), "loop": True}]
    site = run_service(cameras=cameras)
    site.event("appeared")
    assert len(wait_for(lambda: site.client.get("/api/cameras/wall").json()["still"])) == 1
    site.service.tick()

    site = run_service(cameras=cameras)
    wait_for(lambda: site.service.cameras[0].analysed > 30)
    assert [event["event"] for event in site.events] == ["camera_online"]
    site.client.delete("/api/cameras/wall/still").raise_for_status()
    site.event("appeared")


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
