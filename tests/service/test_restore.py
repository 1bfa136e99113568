"""`facetrail restore` under a running service."""

import json
import time

import pytest

from facetrail.core.times import DAY
from facetrail.library.enroller import Enroller
from facetrail.library.gallery import Gallery
from facetrail.service.events.store import EventStore
from facetrail.storage.backup import back_up, restore
from facetrail.storage.open_visits import present
from facetrail.storage.sightings import Sightings
from servers import PASSWORD, USER, encode, wait_for
from serving import made_up_view, report, retained
from storage.inspection import tables

pytest_plugins = ["servers"]


@pytest.mark.slow
def test_a_face_in_view_follows_the_restored_people(
    serve, broker, subscriber, facetrail, doorbell, samples, cnn_models, home, tmp_path
):
    """In the other store, ORL 8's number and photo ids belong to someone else."""
    with Gallery(tmp_path / "other") as other:
        for name, person in ("Five", "ORL 5"), ("Eight", "ORL 8"):
            photos = sorted((samples / "people" / person).iterdir())
            Enroller(cnn_models, other).enrol_files(name, photos)
        EventStore(other.database, {}, True).write(
            [
                report(
                    "identified",
                    "theirs",
                    "Five",
                    made_up_view(),
                    time=time.time(),
                    folder=other.folder,
                )
            ]
        )
        back_up(other.folder, tmp_path / "other.zip")
    standing = "-vf", "trim=3:3.2,setpts=PTS-STARTPTS,tpad=stop_duration=120:stop_mode=clone,fps=4"
    (tmp_path / "serve.toml").write_text(
        f"[mqtt]\nhost = '127.0.0.1'\nport = {broker.port}\n"
        f"username = '{USER}'\npassword = '{PASSWORD}'\n"
    )
    clip = encode(doorbell, tmp_path / "still.mp4", *standing)
    served = serve(clip, "--loop", "--config", tmp_path / "serve.toml")
    visit = served.event("identified", name="ORL 8")["visit"]
    assert facetrail("backup", "own.zip").returncode == 0
    assert "--replace" in facetrail("restore", "other.zip").stderr

    def people_at_the_broker():
        topics = retained(broker.port).items()
        states = {t: json.loads(state) for t, state in topics if t.startswith("facetrail/people/")}
        return {topic[17:]: (state["name"], state["present"]) for topic, state in states.items()}

    with served.connect() as client:
        assert "Restored 2 people" in facetrail("restore", "other.zip", "--replace").stdout
        served.event("name_changed", visit=visit, name="Eight")
        wait_for(lambda: people_at_the_broker() == {"3": ("Five", False), "4": ("Eight", True)})
        seen = {s["visit"]: s for s in client.get("/api/sightings").json()}
        assert (seen["theirs"]["name"], seen["theirs"]["present"]) == ("Five", False)
        assert (seen[visit]["name"], seen[visit]["present"]) == ("Eight", True)
        assert client.get(f"/api/sightings/{seen[visit]['id']}/picture").is_success

        after = len(served.events)
        assert "Restored 1 person" in facetrail("restore", "own.zip", "--replace").stdout
        served.event("name_changed", after, visit=visit, name="ORL 8")
        wait_for(lambda: list(people_at_the_broker().values()) == [("ORL 8", True)])
    assert served.end() == 0 and "Traceback" not in served.log
    assert "Five" not in str(served.events)
    begun, ended = (
        sorted(event["visit"] for event in served.events if event["event"] == kind)
        for kind in ("appeared", "left")
    )
    assert begun == ended and not tables(home)["open_visits"]
    assert [e["name"] for e in served.events if e.get("visit") == visit][-1] == "ORL 8"


def test_visits_go_on_with_their_names_and_pictures(gallery, home, tmp_path):
    gallery.add("Ann", [made_up_view(1)])
    journal, history = EventStore(gallery.database, {}, True), Sightings(gallery.database)
    journal.write([report("identified", "over", "Ann")])
    back_up(home, tmp_path / "b.zip")
    gallery.add("Bo", [made_up_view(2)])
    journal.write([report("left", "over", "Ann")])
    for visit, name in ("a", "Ann"), ("b", "Bo"), ("c", None):
        journal.write([report("appeared", visit, None, made_up_view(3))])
        journal.write([report("identified" if name else "stranger", visit, name)])
    restore(tmp_path / "b.zip", home, replace=True)
    assert [presence.visit for presence in present(gallery.database)] == ["a", "c"]
    events = journal.write([report("left", "a", "Ann"), report("left", "b"), report("left", "c")])
    assert [event["name"] for event in events] == ["Ann", None, None]
    assert {s.visit: s.name for s in history.find()} == {"over": "Ann", "a": "Ann", "c": None}
    assert all(map(history.view, [s.id for s in history.find() if s.visit in "ac"]))


def test_a_face_that_a_restore_renames_has_a_picture_also_after_a_pause(gallery, home, tmp_path):
    gallery.add("Ann", [made_up_view(1)])
    back_up(home, tmp_path / "b.zip")
    gallery.add("Bo", [made_up_view(2)])
    journal, history = EventStore(gallery.database, {}, True), Sightings(gallery.database)
    journal.write([report("identified", "v", "Bo", made_up_view(3))])
    restore(tmp_path / "b.zip", home, replace=True)
    journal.write([report("name_changed", "v")])
    assert not list(history.find())
    journal.write([report("name_changed", "v", "Ann")])
    (sighting,) = history.find()
    assert sighting.name == "Ann" and history.view(sighting.id)


def test_the_services_own_period_stands_above_a_restored_one(gallery, home, tmp_path):
    history = Sightings(gallery.database)
    EventStore(gallery.database, {}, True).write([report("appeared", time=0)])
    history.keep_days(7)
    back_up(home, tmp_path / "b.zip")
    history.keep_days(90)
    restore(tmp_path / "b.zip", home, replace=True)
    assert history.keep_days() == 7
    history.purge(60 * DAY, keep_days=90)
    assert history.keep_days() == 90 and list(history.find())
