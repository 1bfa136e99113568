"""A correction holds, can be undone, is stored whole or not at all, and goes with its face."""

from dataclasses import replace

import pytest

from facetrail.core.errors import InputError, StoreError
from facetrail.core.geometry import Box
from facetrail.core.results import FaceState, FrameResult, TrackedFace
from facetrail.library.enroller import Enroller
from facetrail.library.visitors import Visitors
from facetrail.recognition.identifier import Identifier
from facetrail.storage.decisions import DecisionLog
from facetrail.storage.names import PhotoMatch, put_track_match
from facetrail.storage.sightings import Sightings
from facetrail.storage.strangers import Strangers
from facetrail.timelines.visits import Visits
from storage.inspection import on_disk, tables
from storage.made_up import decide


@pytest.fixture
def enroller(gallery, cnn_models, pointing):
    enroller = Enroller(cnn_models, gallery)
    enroller.enrol_views("Ann", [pointing.view(1, 1)])
    return enroller


@pytest.fixture
def bo(seen, pointing):
    """Three unknown sightings of one face, which is not Ann's."""
    return [seen(pointing.view(2, 1, yaw), start=100 + yaw) for yaw in (0, 15, -15)]


def names(gallery, ids):
    return [Sightings(gallery.database).get(key).name for key in ids]


def recognised(gallery, models, view):
    identifier = Identifier(models, gallery)
    return identifier.identify(identifier.embed(view)).name


@pytest.mark.parametrize("right", [None, "Bo"])
@pytest.mark.parametrize("corrected", [0, 1], ids=["the one named", "one that it spread to"])
def test_a_wrong_name_goes_with_all_that_it_spread(
    gallery, enroller, bo, seen, pointing, cnn_models, corrected, right
):
    enroller.name_sighting(bo[0], "Ann")
    enroller.name_sighting(ann := seen(pointing.view(1, 1, 15), "yard"), "Ann")
    with gallery.database.writing() as db:
        for each in bo[1:]:
            put_track_match(db, each, PhotoMatch(gallery.photo_ids("Ann")[1], 0.5))
    assert names(gallery, bo) == ["Ann"] * 3
    report = enroller.name_sighting(bo[corrected], right)
    assert names(gallery, [*bo, ann]) == [right] * 3 + ["Ann"]
    assert [photo.origin for photo in gallery.photos("Ann")] == ["the picture", f"sighting {ann}"]
    assert recognised(gallery, cnn_models, pointing.view(2, 1, 30)) != "Ann"
    assert recognised(gallery, cnn_models, pointing.view(1, 1, -15)) == "Ann"
    enroller.undo(report.lesson)
    assert names(gallery, [bo[0], bo[corrected]]) == ["Ann"] * 2 and "Bo" not in names(gallery, bo)
    assert [(each.photos, each.corrections) for each in gallery.people()] == [(3, 0)]


def test_a_slip_in_a_live_picture_is_taken_back_from_other_views(gallery, enroller, bo, pointing):
    enroller.enrol_views("Boo", [pointing.view(2, 1)])
    enroller.correct_to("Boo", "Bo", [pointing.view(2, 1, 15)])
    assert names(gallery, bo) == ["Bo"] * 3 and [each.name for each in gallery.people()] == [
        "Ann",
        "Bo",
    ]


def test_a_photo_from_a_file_outlasts_a_mistaken_correction(gallery, enroller, pointing):
    enroller.enrol_files("Cy", [pointing.photo(3, 1), pointing.photo(3, 2)])
    enroller.correct_to("Cy", "Bo", [pointing.view(3, 1, 30)])
    assert gallery.person("Cy").photos == 2


def test_undo_and_removing_a_photo_take_back_the_names(gallery, enroller, bo, home):
    enroller.name_sighting(bo[0], "Bo")
    assert enroller.undo().name == "Bo"
    assert names(gallery, bo) == [None] * 3 and gallery.person("Bo") is None
    enroller.remove_photos(enroller.name_sighting(bo[0], "Bo").added)
    assert names(gallery, bo) == ["Bo", None, None]


def test_lessons_can_be_undone_in_any_order(gallery, enroller, bo):
    first, second = (enroller.name_sighting(bo[0], name).lesson for name in ("Ann", "Bo"))
    enroller.undo(first)
    assert names(gallery, bo) == ["Bo"] * 3
    enroller.undo(second)
    assert names(gallery, bo) == [None] * 3
    with pytest.raises(InputError, match="no longer"):
        enroller.undo(second)


def test_a_true_picture_that_is_struck_stops_no_recognition(
    gallery, enroller, bo, pointing, cnn_models
):
    visitors = Visitors(enroller)
    visitors.name(visitors.find()[0].number, "Bo", without=bo[1:2])
    assert names(gallery, bo) == ["Bo", None, "Bo"]
    assert recognised(gallery, cnn_models, pointing.view(2, 1, 15)) == "Bo"


def test_what_was_not_shown_is_neither_named_nor_enrolled(gallery, enroller, bo, seen, pointing):
    other = seen(pointing.view(3, 1), "yard")
    Strangers(gallery.database).group(
        dict.fromkeys([*bo, other], bo[0]), {}, enroller.timelines.rank
    )
    Visitors(enroller).name(bo[0], "Bo", shown=bo[:2])
    assert names(gallery, [*bo, other]) == ["Bo"] * 3 + [None]
    assert {photo.sighting_id for photo in gallery.photos("Bo")} == set(bo[:2])


@pytest.mark.parametrize("order", [1, -1], ids=["corrected first", "enrolled first"])
def test_it_goes_with_the_person_who_is_recognised_in_it(gallery, enroller, pointing, order):
    enroller.correct("Ann", pointing.view(3, 1))
    (other,) = gallery.photo_ids("Ann", counter_examples=True)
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
    decide(gallery, sighting := seen(pointing.view(2, 1)), "Ann")
    (photo,) = enroller.name_sighting(sighting, "Bo").added
    assert gallery.person("Ann").corrections == 1
    enroller.remove_photos([photo])
    gallery.sightings.purge(2e9)
    gallery.forget("Bo")
    assert gallery.person("Ann").corrections == 0


def test_a_refusal_or_a_failure_stores_nothing(
    gallery, enroller, seen, pointing, home, monkeypatch
):
    face = pointing.view(2, 1)
    decide(gallery, sighting := seen(face), "Ann")
    before = tables(home)
    with pytest.raises(InputError, match="nothing was changed"):
        enroller.correct_to("Ann", "Bo", [replace(face, crop=face.crop * 0)])
    with pytest.raises(InputError, match="nobody named 'Gone'"):
        enroller.correct_to("Gone", "Bo", [face])

    def fail(*_, **__):
        raise StoreError("the disk is full")

    monkeypatch.setattr(DecisionLog, "settle", fail)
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
    journal = pytest.importorskip("facetrail.service.events.store")
    writer, visits = journal.EventStore(gallery.database, {}, store_strangers), Visits()
    views = (pointing.view(1, 1, 15),)

    def show(name, *times):
        face = TrackedFace(
            1, Box(0, 0, 50, 50), FaceState.DETECTED, name, 0.5, views=views, photo=name and 1
        )
        for now in times:
            changes = visits.update(FrameResult(None, (face,)), now)
            writer.write([journal.CameraReport("door", change, now, 0) for change in changes])
        return [(each.name, each.ended) for each in Sightings(gallery.database).find()]

    show("Ann", 0, 1)
    assert show(None, 2, 3) == [("Ann", 3)]
    gallery.forget("Ann")
    assert show(None, *range(4, 40)) == []
