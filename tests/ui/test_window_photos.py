"""Dropped photos and folders, and the Visitors tab."""

import shutil

import cv2
import pytest

from facetrail import Gallery, VideoFile
from facetrail.core.faces import FaceView
from facetrail.detection.factory import make_detector
from facetrail.media.photos import read_photo
from facetrail.storage.sightings import Sightings, put_sighting

pytestmark = pytest.mark.slow


@pytest.fixture
def group(doorbell, tmp_path):
    with VideoFile(doorbell) as video:
        video.seek(3.0)
        cv2.imwrite(tmp_path / "Group.JPG", next(iter(video)).bgr())
    return tmp_path / "Group.JPG"


def drop_photos(app, *paths):
    app.drop(*paths)
    dialog = app.dialog()
    app.wait(lambda: dialog.photos.read)
    return dialog


def test_photos_of_one_person_enrol_and_the_useless_are_left_out(launch, samples, tmp_path):
    (tmp_path / "broken.jpg").write_bytes(b"no photo")
    cv2.imwrite(tmp_path / "wall.png", cv2.imread(samples / "people/Grace Hopper/1.jpg")[:20])
    photos = sorted((samples / "people" / "ORL 5").iterdir())[:2]
    app = launch()
    dialog = drop_photos(app, *photos, tmp_path / "broken.jpg", tmp_path / "wall.png")
    details = [row.detail for row in dialog.list.rows]
    assert details == ["Will be added", "Will be added", "Cannot be read", "No face"]
    assert not dialog.save.isEnabled()
    app.type(dialog.field, "Five")
    app.answer("Add 2 photos")
    app.wait(lambda: app.people == {"Five": 2})


def test_nothing_is_guessed_in_a_group_photo(launch, group, doorbell):
    app = launch(doorbell)
    app.pause_at(3.0, faces=2)
    dialog = drop_photos(app, group)
    app.type(dialog.field, "Right")
    assert not dialog.save.isEnabled() and "shows 2 faces" in app.texts()
    app.click(dialog.picker, dialog.picker.rects()[1].center().toPoint())
    app.answer("Add, then pick another person")
    app.wait(lambda: app.names() == [None, "Right"])
    app.type(dialog.field, "Left")
    assert not dialog.save.isEnabled()
    app.click(dialog.picker, dialog.picker.rects()[0].center().toPoint())
    app.answer("Add 1 photo")
    app.wait(lambda: app.names() == ["Left", "Right"])
    app.wait(lambda: app.people == {"Left": 1, "Right": 1})


def test_a_folder_of_people_enrols_after_a_question(launch, samples):
    app = launch()
    app.drop(samples / "people")
    app.answer("Add 4 people")
    app.wait_for_notice("of 4 people")
    app.wait(lambda: len(app.people) == 4)


def test_a_folder_of_named_photos_is_one_person_a_file(launch, samples, tmp_path):
    shutil.copy(samples / "people/Grace Hopper/1.jpg", tmp_path / "Grace.jpg")
    shutil.copy(samples / "people/Eileen Collins/1.jpg", tmp_path / "Eileen.jpg")
    (tmp_path / "Ada.jxl").write_text("not a photo")
    app = launch()
    app.drop(tmp_path)
    app.answer("Add 2 people")
    assert "Ada.jxl" in app.wait_for_notice("of 2 people").text
    app.wait(lambda: app.people == {"Eileen": 1, "Grace": 1})


def test_photos_of_different_people_do_not_become_one(launch, samples, cnn_models):
    app = launch(models=cnn_models)
    dialog = drop_photos(app, *sorted((samples / "people").glob("*/1.jpg")))
    app.type(dialog.field, "Ada")
    app.answer("Add 4 photos")
    notice = app.wait_for_notice("Nothing was added")
    assert notice.problem and all("different people" in line for line in notice.details)
    assert (len(notice.details), app.people) == (4, {})


def test_a_folder_of_photos_suggests_its_name(launch, samples, tmp_path):
    folder = shutil.copytree(samples / "people" / "Grace Hopper", tmp_path / "Zoë")
    (folder / ".DS_Store").write_bytes(b"litter")
    app = launch()
    dialog = drop_photos(app, folder)
    assert dialog.field.text() == "Zoë" and len(dialog.photos.candidates) == 1
    app.answer("Cancel")
    app.close()
    with Gallery() as gallery:
        assert gallery.people() == []


def test_an_empty_folder_and_too_many_photos_are_refused(launch, tmp_path):
    app = launch()
    app.drop(tmp_path)
    assert app.wait_for_notice("There is no photo in").problem
    app.drop(*(tmp_path / f"{number}.jpg" for number in range(201)))
    assert app.wait_for_notice("at most 200 photos").problem


def test_a_returning_stranger_is_named_in_one_step(launch, samples, builtin_models):
    detector = make_detector(builtin_models)
    with Gallery() as gallery, gallery.database.writing() as db:
        for number, person in enumerate(["Grace Hopper"] * 3 + ["Eileen Collins"]):
            photo = read_photo(samples / "people" / person / "1.jpg")
            view = FaceView.of(photo, detector.find_all(photo)[0])
            start = 1.7e9 + 100 * number
            put_sighting(db, f"visit {number}", "door", (start, start + 5), None, view)
    app = launch()
    panel = app.show_tab(app.window.visitors)
    app.wait(lambda: panel.list.rows)
    (row,) = panel.list.rows
    assert row.detail == "3 sightings · door"
    app.wait(lambda: row.portrait() is not None)
    app.click_row(panel.list, row.title)
    app.type(panel.field, "Grace")
    app.click(panel.save)
    app.wait(lambda: "Grace" in app.people and "No returning strangers" in app.texts())
    with Gallery() as gallery:
        names = [sighting.name for sighting in Sightings(gallery.database).find()]
    assert names == [None, "Grace", "Grace", "Grace"]
