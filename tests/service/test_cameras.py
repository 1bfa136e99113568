"""Cameras that are added and changed through the API."""

import contextlib
from urllib.parse import urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from facetrail import FacetrailError
from facetrail.service.cameras.listing import CameraList, network_camera
from facetrail.service.cameras.reconnecting import reconnected
from facetrail.service.config_file import make_config
from facetrail.storage.backup import back_up, restore
from servers import RTSP_PASSWORD, USER, free_port, shows_password, wait_for

pytest_plugins = ["servers"]
LEFT_HALF = [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]
CORNER = [[0.9, 0], [1, 0], [1, 0.1]]
FILE = make_config({"cameras": [{"source": "a.mp4"}]})


@pytest.mark.slow
def test_a_camera_is_tested_added_zoned_and_removed_while_the_service_runs(
    run_service, rtsp_server, doorbell, home
):
    rtsp_server.publish(doorbell)
    site, answers = run_service(), []
    site.client.event_hooks["response"].append(lambda answer: answers.append(answer.read()))
    door = {
        "name": "Tür/1",
        "source": f"rtsp://127.0.0.1:{rtsp_server.port}/door",
        "username": USER,
    }
    wrong = site.client.post("/api/cameras/test", json=door | {"password": "s3cr"})
    assert "refuses this username and password" in wrong.json()["detail"]
    door["password"] = RTSP_PASSWORD
    wait_for(lambda: site.client.post("/api/cameras/test", json=door).content[6:10] == b"JFIF")
    assert site.client.get("/api/cameras").json() == []

    id = site.client.post("/api/cameras", json=door).raise_for_status().json()["id"]
    site.event("identified", camera="Tür/1")
    for named in id, "tür/1":
        assert site.client.get(f"/api/cameras/{named}/picture").status_code == 200
        assert site.client.get("/api/sightings", params={"camera": named}).json()
    site.client.patch(f"/api/cameras/{id}", json={"ignore": [0, 0, 1, 1]}).raise_for_status()
    wait_for(lambda: not any(each["present"] for each in site.client.get("/api/sightings").json()))
    seen, analysed = len(site.events), site.service.cameras[0].analysed
    wait_for(lambda: site.service.cameras[0].analysed > analysed + 50)
    assert "appeared" not in [event["event"] for event in site.events[seen:]]
    site.client.get("/api/cameras")
    assert not shows_password(str(answers[:2] + [a for a in answers if a[:1] in b"[{"]))
    assert (home / "cameras.json").stat().st_mode & 0o777 == 0o600

    site = run_service()
    site.event("camera_online", camera="Tür/1")
    site.client.patch(f"/api/cameras/{id}", json={"ignore": [], "clips": True}).raise_for_status()
    visit = site.event("appeared")["visit"]
    assert site.client.delete(f"/api/cameras/{id}").status_code == 204
    site.event("left", visit=visit)
    assert site.client.get("/api/cameras").json() == []
    assert site.client.get("/api/sightings", params={"camera": id}).json()


def test_the_token_opens_no_file_device_or_variable(run_service, hall, monkeypatch):
    monkeypatch.setenv("SECRET", "s3cr")
    address = f"rtsp://127.0.0.1:{free_port()}/x"
    site = run_service(cameras=[{"name": "Hall", "source": address}])
    sources = [
        hall,
        f"file://{hall}",
        f"file:{hall}#rtsp://",
        f"concat:{hall}",
        "webcam",
        "0",
        "/dev/video0",
    ]
    tables = [{"source": str(source)} for source in sources]
    tables += [{"source": address, "password_env": "SECRET"}, {"source_env": "SECRET"}]
    for table in tables:
        for path in "/api/cameras", "/api/cameras/test":
            assert site.client.post(path, json={"name": "A", **table}).status_code == 422, table
    for change in (
        {"source": address},
        {"password": "x"},
        {"min_face": 1},
        {"watch": [[0, 0, 640, 80]]},
    ):
        assert site.client.patch("/api/cameras/hall", json=change).status_code == 422, change
    assert (
        site.client.post("/api/cameras", json={"name": "hall", "source": address}).status_code
        == 422
    )
    assert site.client.delete("/api/cameras/hall").status_code == 422
    assert not (site.gallery.folder / "cameras.json").exists()


def edited(folder, stored, *changes):
    """The addresses that a stored camera is read from after the changes. Nothing connects."""
    listed = CameraList(FILE, folder)
    listed.add({"name": "Door", "ignore": [CORNER], **stored})
    for each in changes:
        listed.change("Door", each)
    camera = CameraList(FILE, folder).cameras["Door"]
    assert len(camera.ignore) == 1
    return [each.secret_url for each in (camera.source, camera.substream) if each]


APART = {"source": "rtsp://a.test/1", "username": "me", "password": "old"}
INSIDE = {"source": "rtsp://me:old@a.test/1"}
both_logins = pytest.mark.parametrize("stored", [APART, INSIDE])


@both_logins
@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"source": "rtsp://a.test/2"}, ["me:old@a.test/2"]),
        ({"substream": "rtsp://a.test/2"}, ["me:old@a.test/1", "me:old@a.test/2"]),
        ({"password": "new"}, ["me:new@a.test/1"]),
        ({"username": "you"}, ["you:old@a.test/1"]),
        ({"source": "rtsp://b.test/1", "password": "new"}, ["me:new@b.test/1"]),
        ({"source": "rtsp://you:new@b.test/1"}, ["you:new@b.test/1"]),
        ({"username": None, "password": None}, ["a.test/1"]),
        ({"source": "rtsp://b.test/1", "username": "", "password": ""}, ["b.test/1"]),
    ],
)
def test_an_edit_keeps_the_login_and_the_zones(tmp_path, stored, changes, expected):
    assert edited(tmp_path, stored, changes) == [f"rtsp://{each}" for each in expected]


@both_logins
@pytest.mark.parametrize("moved", ["rtsp://b.test/1", "rtsp://a.test:8554/1", "http://a.test:554/"])
def test_another_server_needs_the_password_to_be_typed_again(tmp_path, stored, moved):
    with pytest.raises(FacetrailError, match="password: type it again"):
        edited(tmp_path, stored, {"source": moved})


ADDRESSES = st.builds(
    "{}://{}{}/{}".format,
    st.sampled_from(["rtsp", "http"]),
    st.sampled_from(["", "me@", "me:new@", "a.test@"]),
    st.sampled_from(["a.test", "A.test:554", "a.test:1", "b.test", "a.test.b.test"]),
    st.sampled_from("12"),
)
WORDS = st.sampled_from([None, "", "new"])
EDITS = st.fixed_dictionaries(
    {},
    optional={
        "source": ADDRESSES,
        "substream": st.none() | ADDRESSES,
        "username": WORDS,
        "password": WORDS,
    },
)


@both_logins
@settings(derandomize=True, max_examples=150, deadline=None)
@given(edits=st.lists(EDITS, max_size=4))
def test_no_series_of_edits_sends_a_stored_password_elsewhere(stored, edits):
    for changes in edits:
        with contextlib.suppress(FacetrailError):
            stored = reconnected(stored, changes, network_camera)
        camera = network_camera(stored)
        for address in filter(None, [camera.source, camera.substream]):
            url = urlsplit(address.secret_url)
            if url.password == "old":
                assert (url.scheme, url.hostname, url.port or 554) == ("rtsp", "a.test", 554)


def test_an_address_whose_key_is_hidden_is_kept_or_typed_in_full(tmp_path_factory):
    stored = {"source": "http://a.test/snap?pwd=old"}
    kept = edited(tmp_path_factory.mktemp("a"), stored, {"source": "http://a.test/snap?…"})
    assert kept == [stored["source"]]
    with pytest.raises(FacetrailError, match="type it in full"):
        edited(tmp_path_factory.mktemp("b"), stored, {"source": "http://b.test/snap?…"})


def test_the_later_word_stands_of_the_page_and_the_file(tmp_path):
    def listed(**keys):
        return CameraList(make_config({"cameras": [{"source": "a.mp4", **keys}]}), tmp_path)

    listed(min_face=30).change("a", {"min_face": 50, "watch": [LEFT_HALF]})
    assert listed(min_face=30).cameras["a"].min_face == 50
    edited = listed(min_face=40).cameras["a"]
    assert (edited.min_face, edited.watch) == (40, [tuple(map(tuple, LEFT_HALF))])


def test_single_zones_are_added_and_removed(run_service):
    site = run_service(cameras=[{"name": "a", "source": f"rtsp://127.0.0.1:{free_port()}/x"}])

    def patch(**body):
        return site.client.patch("/api/cameras/a", json=body)

    patch(ignore=[LEFT_HALF], watch=[LEFT_HALF])
    for _ in range(2):
        assert patch(add={"ignore": [CORNER]}).json()["ignore"] == [LEFT_HALF, CORNER]
    camera = patch(remove={"ignore": [LEFT_HALF], "watch": [CORNER]}).json()
    assert (camera["ignore"], camera["watch"]) == ([CORNER], [LEFT_HALF])
    for wrong in {"source": []}, {"ignore": [[0, 0, 640, 80]]}, {"ignore": None}:
        assert patch(add=wrong).status_code == patch(remove=wrong).status_code == 422


@pytest.fixture
def backed_up(gallery, home, tmp_path):
    """A list whose backup, b.zip, has an added camera, and a zone of a configured one."""
    listed = CameraList(FILE, home)
    listed.add({"name": "Door", "source": "rtsp://door.test", "password": "old", "clips": True})
    listed.change("Door", {"watch": [LEFT_HALF]})
    listed.change("a", {"ignore": [CORNER]})
    back_up(home, tmp_path / "b.zip")
    return listed


def test_a_backup_brings_the_pages_cameras_and_zones_to_a_running_service(backed_up, tmp_path):
    running = CameraList(FILE, folder := tmp_path / "new")
    running.on_change = (told := []).append
    assert restore(tmp_path / "b.zip", folder).cameras == 2
    running.refresh()
    assert told == [backed_up.cameras]
    assert (folder / "cameras.json").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("replace", [False, True])
def test_a_restore_loses_no_camera_and_brings_no_old_password_back(
    backed_up, home, tmp_path, replace
):
    backed_up.change("Door", {"watch": [], "password": "new"})
    backed_up.add({"name": "Yard", "source": "rtsp://yard.test"})
    kept = restore(tmp_path / "b.zip", home, replace=replace).kept
    backed_up.change("Yard", {"clips": True})  # before the service has looked at the file again
    cameras = CameraList(FILE, home).cameras
    assert (list(cameras), cameras["Door"].password.get_secret_value()) == (
        ["a", "Door", "Yard"],
        "new",
    )
    assert (bool(cameras["Door"].watch), kept) == (replace, [] if replace else ["cameras.json"])


@pytest.mark.parametrize("text", ["{", "[]", '{"added": {"a": 1}}'])
def test_a_damaged_file_stops_no_camera_and_no_backup_and_gives_way_to_one(
    backed_up, home, tmp_path, text
):
    before = backed_up.cameras
    (home / "cameras.json").write_text(text)
    backed_up.refresh()
    with pytest.raises(FacetrailError, match="is damaged"):
        CameraList(FILE, home)
    back_up(home, tmp_path / "later.zip")
    assert restore(tmp_path / "later.zip", tmp_path / "new").cameras == 0
    restore(tmp_path / "b.zip", home, replace=True)
    assert CameraList(FILE, home).cameras == backed_up.cameras == before
