"""What the user decides of a camera's faces holds, whatever the camera has yet to hear."""

import json
import shutil
import time

import pytest

from doorway import Doorway, view_in
from facetrail import Enroller, Gallery, PhotoIdentifier
from facetrail.core.times import DAY
from facetrail.storage import retention
from facetrail.storage.outbox import Outbox
from servers import encode, free_port, wait_for
from storage.inspection import on_disk


@pytest.fixture(scope="module")
def photos(samples):
    return {name: sorted((samples / f"people/ORL {name}").iterdir()) for name in (5, 8)}


@pytest.fixture(scope="module")
def views(photos, cnn_models):
    return {name: [view_in(photo, cnn_models) for photo in own] for name, own in photos.items()}


@pytest.fixture
def enroller(gallery, cnn_models):
    return Enroller(cnn_models, gallery)


@pytest.fixture
def door(gallery, cnn_models):
    return Doorway(gallery, cnn_models)


def names(gallery):
    return [each.name for each in gallery.sightings.find()][::-1]


def people(gallery):
    return {each.name: each.photos for each in gallery.people()}


@pytest.mark.parametrize("known", [False, True], ids=["a new person", "one who is enrolled"])
@pytest.mark.parametrize("back", ["undo", None, "Bo"])
def test_a_name_that_is_taken_back_as_the_visit_ends_stays_away(
    gallery, enroller, door, views, photos, known, back
):
    if known:
        enroller.enrol_files("Ada", photos[5])
    sighting = door.show(views[8][0])
    enroller.name_sighting(sighting, "Ada")
    door.hear()
    door.show(views[8][1], new=False)
    assert (door.events[-1]["event"], door.events[-1]["name"]) == ("identified", "Ada")
    enroller.undo() if back == "undo" else enroller.name_sighting(sighting, back)
    door.end()
    right = "Bo" if back == "Bo" else None
    assert names(gallery) == [right] and door.events[-1]["name"] == right
    assert set(people(gallery)) == {"Ada" if known else None, right} - {None}


@pytest.mark.parametrize("stored", [True, False], ids=["already stored", "not yet written"])
def test_a_visit_that_is_ending_is_named_with_an_earlier_one(
    gallery, enroller, door, views, stored
):
    first = door.visit(views[8][0])
    if stored:
        door.show(views[8][1])
    lesson = enroller.name_sighting(first, "Ada").lesson
    if not stored:
        door.show(views[8][1])
        door.hear()
    door.end()
    assert names(gallery) == ["Ada", "Ada"]
    enroller.undo(lesson)
    assert names(gallery) == [None, None]


def test_the_photo_that_stands_against_someone_unknown_is_shown(site):
    (known,) = site.client.get("/api/sightings?person=ORL 8").json()
    answer = site.client.put(f"/api/sightings/{known['id']}/name", json={"name": None}).json()
    (obstacle,) = answer["obstacles"]
    assert obstacle["name"] == "ORL 8" and "may come back" in answer["notes"][0]
    assert site.client.get(f"/api/photos/{obstacle['photo']}/picture").is_success


def test_a_corrected_misspelling_leaves_one_person_and_can_come_back(
    gallery, enroller, door, views
):
    sighting = door.visit(views[8][0])
    door.visit(views[8][1])
    for name in "Grcae", "Grace":
        enroller.name_sighting(sighting, name)
    assert (people(gallery), names(gallery)) == ({"Grace": 1}, ["Grace"] * 2)
    enroller.undo()
    assert (people(gallery), names(gallery)) == ({"Grcae": 1}, ["Grcae"] * 2)
    enroller.name_sighting(sighting, "Grace")
    gallery.forget("Grace")
    assert b"Grcae" not in on_disk(gallery.folder)


@pytest.mark.slow
@pytest.mark.parametrize("first", [1, 2], ids=["the merge first", "the correction first"])
def test_no_photo_is_lost_to_a_correction_a_merge_and_undo(
    gallery, enroller, photos, facetrail, shared, monkeypatch, first
):
    monkeypatch.setenv("FACETRAIL_MODELS", str(shared / "models"))
    enroller.enrol_files("Ada", photos[8][:3])
    facetrail("enroll", "--not", "Ada", "--name", "Grace", photos[8][1], check=True)
    facetrail("rename", "Grace", "Ada", "--merge", check=True)
    assert people(gallery) == {"Ada": 3}
    facetrail("undo", first, check=True)
    assert people(gallery) == ({"Ada": 2, "Grace": 1} if first == 1 else {"Ada": 3})
    facetrail("undo", check=True)
    assert people(gallery) == {"Ada": 3} and gallery.person("Ada").corrections == 0


def test_a_merge_is_not_undone_onto_a_name_that_is_taken(gallery, enroller, photos):
    for name, photo in ("Ada", photos[8][0]), ("Grace", photos[8][1]):
        enroller.enrol_files(name, [photo])
    merge = gallery.rename("Grace", "Ada", merge=True)
    enroller.enrol_files("grace", photos[5][:1])
    with pytest.raises(ValueError, match="rename them first"):
        enroller.undo(merge)
    gallery.rename("grace", "Bo")
    enroller.undo(merge)
    assert people(gallery) == {"Ada": 1, "Bo": 1, "Grace": 1}


def test_erasing_a_sighting_erases_the_photo_that_was_made_of_it(gallery, enroller, door, views):
    sighting = door.visit(views[8][0])
    door.visit(views[8][1])
    (photo,) = enroller.name_sighting(sighting, "Ada").added
    gallery.erase_sighting(sighting)
    assert (people(gallery), names(gallery)) == ({}, [None])
    with pytest.raises(LookupError):
        gallery.view(photo)


def test_a_forgotten_persons_sighting_does_not_pass_to_whom_it_was_first_taken_for(
    gallery, enroller, door, views, photos, cnn_models
):
    first, _ = door.visit(views[8][0]), door.visit(views[8][0])
    enroller.name_sighting(first, "Cy")
    enroller.name_sighting(first, None)
    enroller.enrol_files("Ann", photos[8][2])
    assert names(gallery) == [None, "Ann"]
    for name in "Ann", None, "Bo":
        enroller.name_sighting(first, name)
    assert names(gallery) == ["Bo", "Bo"]
    gallery.forget("Bo", cnn_models)
    assert names(gallery) == []


def test_where_strangers_are_not_stored_an_undone_name_takes_its_sightings(
    gallery, enroller, door, views
):
    lesson = enroller.enrol_views("Ada", views[8][:1]).lesson
    door.hear()
    door.visit(views[8][1])
    gallery.database.set_setting("store_strangers", False)
    enroller.undo(lesson)
    assert names(gallery) == []


@pytest.mark.slow
def test_someone_who_is_forgotten_on_camera_is_in_no_picture_event_or_alert(
    run_service, doorbell, cnn_models, tmp_path, home
):
    """She stands there throughout. The other face is hidden now and then, so it has new visits."""
    hide = "drawbox=iw/2:0:iw/2:ih:gray:fill:enable='lt(mod(t,10),7)'"
    still = f"trim=3.2:3.3,setpts=PTS-STARTPTS,tpad=stop_duration=120:stop_mode=clone,fps=5,{hide}"
    clip = encode(doorbell, tmp_path / "pair.mp4", "-vf", still)
    deaf = [{"url": f"http://127.0.0.1:{free_port()}"}]
    site = run_service(cameras=[{"source": str(clip), "skim": False}], webhooks=deaf)
    hers = site.event("identified", name="ORL 8")["visit"]
    copy = shutil.copytree(home, tmp_path / "copy", ignore=shutil.ignore_patterns("*.db*"))
    site.gallery.database.copy_to(copy / "facetrail.db")
    (person,) = site.client.get("/api/people").json()
    site.client.delete(f"/api/people/{person['id']}").raise_for_status()
    other = site.event("stranger", len(site.events))
    site.event("left", visit=other["visit"])
    waiting = Outbox(site.gallery.database).oldest(site.service.deliveries[0].destination, 99)
    assert {letter.event.get("visit") for letter in waiting} <= {other["visit"], None}
    told = [event["event"] for event in site.events if event.get("visit") == hers]
    assert told == ["appeared", "identified", "name_changed"]
    (seen,) = site.client.get("/api/sightings").json()
    assert (seen["visit"], seen["has"]) == (other["visit"], ["picture"])
    with Gallery(copy) as before:
        picture = site.client.get(f"/api/sightings/{seen['id']}/picture").content
        assert [face.name for face in PhotoIdentifier(cnn_models, before).identify(picture)] == [
            None
        ]
    assert not list(home.glob(".snapshots/*")) and wait_for(lambda: b"ORL 8" not in on_disk(home))


class TestExpiryWithoutAService:
    @pytest.fixture
    def later(self, gallery, door, views, monkeypatch):
        """Open the store so many days on, and count its sightings."""
        door.visit(views[8][0])
        retention.Retention(gallery.database, None).purge()
        start, uptime = time.time(), retention._uptime()

        def count(days, up=None):
            monkeypatch.setattr(retention.time, "time", lambda: start + days * DAY)
            now = (uptime[0], uptime[1] + up * DAY) if up is not None else (f"{days}", 60.0)
            monkeypatch.setattr(retention, "_uptime", lambda: now)
            with Gallery(gallery.folder) as opened:
                return len(names(opened))

        return count

    def test_at_once_if_the_machine_has_counted_the_time(self, later):
        assert (later(29, up=29), later(60, up=60)) == (1, 0)

    def test_once_the_date_has_held_if_the_machine_was_off(self, later, caplog):
        assert (later(60), later(62), later(63.1)) == (1, 1, 0)
        assert "not in use for 60 days" in caplog.text

    def test_not_by_a_clock_that_is_wrong(self, later):
        assert (later(400, up=0), later(800, up=1), later(1, up=1)) == (1, 1, 1)

    @pytest.mark.slow
    def test_by_any_command(self, later, gallery, facetrail):
        with gallery.database.writing() as db:
            db.execute(
                "UPDATE sightings SET started = started - ?1, ended = ended - ?1", [60 * DAY]
            )
        clock = json.loads(gallery.database.setting("clock"))
        clock |= {key: clock[key] - 60 * DAY for key in ("trusted", "noted")}
        clock["uptime"][1] -= 60 * DAY
        gallery.database.set_setting("clock", json.dumps(clock))
        assert "clock" not in facetrail("people").stderr and names(gallery) == []
