"""The window, the service and commands on one data folder at once."""

import pytest

from facetrail.storage.backup import restore
from servers import wait_for
from storage.inspection import tables

pytest.importorskip("paho", reason="needs the serve extra")
from serving import Served

pytestmark = pytest.mark.slow


def test_each_sees_what_the_others_do(launch, facetrail, doorbell, samples, home, tmp_path):
    service = Served(doorbell, "--loop")
    try:
        ui = launch(doorbell)
        with service.connect() as client:
            ui.pause_at(3.0, faces=2)
            ui.name_face(0, "Eight")
            service.event("identified", name="Eight")

            photo = (samples / "people" / "ORL 5" / "1.jpg").read_bytes()
            assert client.post("/api/people?name=Five", content=photo).is_success
            assert facetrail("backup", "backup.zip").returncode == 0
            assert facetrail("rename", "Eight", "ORL 8").returncode == 0
            ui.wait(lambda: set(ui.people) == {"Five", "ORL 8"})
            assert client.get("/api/sightings?person=ORL 8").json()

            assert facetrail("forget", "Five").returncode == 0
            ui.wait(lambda: set(ui.people) == {"ORL 8"})
            assert facetrail("forget", "ORL 8").returncode == 0
            service.event("name_changed", name=None)
            seen = len(service.events)
            assert facetrail("restore", "backup.zip", "--replace").returncode == 0
            ui.wait(lambda: set(ui.people) == {"Five", "Eight"} and "Eight" in ui.names())
            wait_for(lambda: "Eight" in [event.get("name") for event in service.events[seen:]])
    finally:
        code = service.end()
    assert code == 0, service.log
    assert tables(home)["sightings"]
    restore(tmp_path / "backup.zip", tmp_path / "elsewhere")
    saved = tables(tmp_path / "elsewhere")
    assert {person[1] for person in saved["people"]} == {"Eight", "Five"} and saved["sightings"]
