"""A correction is stored whole or not at all, and goes with the person whom it shows."""

from dataclasses import replace

import pytest

from facetrail.core.errors import InputError, StoreError
from facetrail.core.geometry import Box
from facetrail.core.results import FaceState, FrameResult, TrackedFace
from facetrail.history.enroller import Enroller
from facetrail.history.visits import Visits
from facetrail.storage.sightings import Sightings
from storage.inspection import on_disk, tables


@pytest.fixture
def enroller(gallery, cnn_models, pointing):
    enroller = Enroller(cnn_models, gallery)
    enroller.enrol_views("Ann", [pointing.view(1, 1)])
    return enroller


@pytest.mark.parametrize("order", [1, -1], ids=["corrected first", "enrolled first"])
def test_it_goes_with_the_person_who_is_recognised_in_it(gallery, enroller, pointing, order):
    (other,) = enroller.correct("Ann", pointing.view(3, 1))
    steps = [
        lambda: enroller.correct("Ann", pointing.view(2, 1, 15)),
        lambda: enroller.enrol_views("Bo", [pointing.view(2, 1)]),
    ]
    for step in steps[::order]:
        step()
        enroller.identifier.refresh()
    gallery.forget("Bo")
    assert gallery.photo_ids("Ann", counter_examples=True) == [other]


def test_it_goes_with_the_name_given_though_photo_and_sighting_are_gone(
    gallery, enroller, seen, pointing
):
    sightings = Sightings(gallery.database)
    sightings.correct(sighting := seen(pointing.view(2, 1)), "Ann")
    (photo,) = enroller.name_sighting(sighting, "Bo").added
    assert gallery.person("Ann").corrections == 1
    gallery.remove_photo(photo)
    sightings.remove(sighting)
    gallery.forget("Bo")
    assert gallery.person("Ann").corrections == 0


def test_a_refusal_or_a_failure_stores_nothing(
    gallery, enroller, seen, pointing, home, monkeypatch
):
    face = pointing.view(2, 1)
    Sightings(gallery.database).correct(sighting := seen(face), "Ann")
    before = tables(home)
    with pytest.raises(InputError, match="nothing was changed"):
        enroller.correct_to("Ann", "Bo", [replace(face, crop=face.crop * 0)])
    with pytest.raises(InputError, match="nobody named 'Gone'"):
        enroller.correct_to("Gone", "Bo", [face])

    def fail(*_):
        raise StoreError("the disk is full")

    monkeypatch.setattr(Sightings, "correct", fail)
    with pytest.raises(StoreError):
        enroller.name_sighting(sighting, "Bo")
    assert tables(home) == before


@pytest.mark.slow
def test_the_commands_leave_no_byte_of_the_face(gallery, enroller, pointing, facetrail, shared):
    photo, models = pointing.photo(2, 1), shared / "models"
    assert not facetrail("enroll", "--not", "Ann", "--name", "Bo", photo, "--models", models).stderr
    with gallery.database.reading() as db:
        query = "SELECT view FROM photo_views JOIN photos ON id = photo_id WHERE counter_example"
        trace = db.execute(query).fetchone()[0][200:232]
    assert trace in on_disk(gallery.folder)
    facetrail("forget", "Bo")
    assert trace not in on_disk(gallery.folder)


@pytest.mark.parametrize("store_strangers", [True, False])
def test_someone_who_turns_away_is_stored_by_name_and_forgotten_in_mid_visit(
    gallery, enroller, pointing, store_strangers
):
    journal = pytest.importorskip("facetrail.service.journal")
    writer, visits = journal.Journal(gallery.database, {}, store_strangers), Visits()
    views = (pointing.view(1, 1, 15),)

    def show(name, *times):
        face = TrackedFace(1, Box(0, 0, 50, 50), FaceState.DETECTED, name, 0.5, views=views)
        for now in times:
            changes = visits.update(FrameResult(None, (face,)), now)
            writer.write([journal.Report("door", change, now, 0) for change in changes])
        return [(each.name, each.ended) for each in Sightings(gallery.database).find()]

    show("Ann", 0, 1)
    assert show(None, 2, 3) == [("Ann", 3)]
    gallery.forget("Ann")
    assert show(None, *range(4, 40)) == []
