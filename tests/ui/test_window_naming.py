"""Clicking a face, and managing the people that result."""

import pytest
from PyQt6.QtCore import Qt
from PyQt6.QtGui import QTextDocumentFragment
from PyQt6.QtWidgets import QLabel

from facetrail import Gallery
from servers import ffmpeg
from ui.driver import Key, webcam_playing

pytestmark = pytest.mark.slow

MARKUP = "<b>Zoë & Co</b>"


def test_a_clicked_face_is_named_and_is_known_after_a_restart(launch, doorbell):
    app = launch(doorbell)
    app.pause_at(3.0, faces=2)
    assert app.names() == [None, None]
    app.name_face(0, MARKUP)
    app.wait(lambda: app.names() == [MARKUP, None])
    assert app.is_at(3.0)
    assert app.tile.accessibleDescription().count(MARKUP) == 1
    app.close()

    again = launch(doorbell)
    again.wait(lambda: again.feed.ended)
    assert again.names() == [MARKUP, None]
    assert again.titles(again.window.people.list) == [MARKUP]


def test_a_name_with_markup_shows_as_typed_everywhere(launch, doorbell):
    app = launch(doorbell)
    app.pause_at(3.0, faces=2)
    app.name_face(0, MARKUP)
    app.wait(lambda: app.names()[0])
    card, people = app.click_face(0), app.show_tab(app.window.people)
    app.click_row(people.list, MARKUP)
    app.click(people.forget)
    showing = [label for label in app.window.findChildren(QLabel) if MARKUP in label.text()]
    assert len(showing) >= 4  # the card, the notice, the person's details and the question
    assert {label.textFormat() for label in showing} == {Qt.TextFormat.PlainText}
    row_tip = people.list.model().index(0).data(Qt.ItemDataRole.ToolTipRole)
    for tip in (card.wrong.toolTip(), row_tip):
        assert MARKUP in QTextDocumentFragment.fromHtml(tip).toPlainText()


def test_a_file_waits_while_a_face_is_being_named(launch, doorbell):
    app = launch(doorbell)
    app.pause_at(2.6, faces=2)
    app.feed.set_speed(0.25)
    app.feed.play()
    card = app.click_face(0)
    assert not app.feed.playing
    app.press(card.field, Key.Key_Escape)
    assert app.feed.playing and app.window.card is None and not app.people


def test_a_face_can_be_named_by_keyboard_alone(launch, doorbell):
    app = launch(doorbell)
    app.pause_at(3.0, faces=2)
    app.tile.repaint()
    for key in (Key.Key_Down, Key.Key_Down, Key.Key_Return):
        app.press(app.tile, key)
    app.qtbot.keyClicks(app.window.focusWidget(), "Bob\r")
    app.wait(lambda: app.names() == [None, "Bob"])


@pytest.mark.parametrize(
    ("keys", "name"),
    [
        ([Key.Key_Return], "Grace Hopper"),
        ([Key.Key_Down, Key.Key_Return], "Gr"),
        ([Key.Key_Escape, Key.Key_Return], "Gr"),
    ],
)
def test_enter_takes_the_marked_suggestion(launch, doorbell, enrolled, keys, name):
    app = launch(doorbell)
    app.pause_at(3.0, faces=2)
    app.wait(lambda: app.people)
    field = app.click_face(1).field
    app.qtbot.keyClicks(field, "race")
    assert not field.suggestions.isVisible()
    field.clear()
    app.qtbot.keyClicks(field, "Gr")
    assert field.suggestions.currentIndex().data() == "Grace Hopper"
    for key in keys:
        app.press(field.suggestions if field.suggestions.isVisible() else field, key)
    app.wait(lambda: app.names()[1] == name)
    app.wait(lambda: app.session.roster.recent)
    assert ("Gr" in app.people) == (name == "Gr")


@pytest.mark.parametrize(("typed", "hint"), [("   ", ""), ("x" * 101, "at most 100 characters")])
def test_an_impossible_name_cannot_be_saved(launch, doorbell, typed, hint):
    app = launch(doorbell)
    app.pause_at(3.0, faces=2)
    app.name_face(0, typed)
    card = app.window.card
    assert card.isVisible() and not card.save.isEnabled()
    assert hint in card.field.hint.text()


def test_a_wrong_name_on_a_camera_is_taken_back_or_replaced(launch, doorbell):
    app = launch(webcam_playing(doorbell, filters="trim=3:3.04,loop=-1:1"))
    app.wait(lambda: len(app.marks()) == 2 and all(mark.face.views for mark in app.marks()))
    app.name_face(0, "Ann")
    app.wait(lambda: app.names()[0] == "Ann")
    app.name_face(0, "Beth")
    app.wait(lambda: app.names()[0] == "Beth")
    app.click(app.click_face(0).wrong)
    app.wait(lambda: app.names()[0] is None)
    app.wait(lambda: all(person.corrections for person in app.session.roster.people))
    app.commands.undo.trigger()
    app.wait(lambda: app.names()[0] == "Beth")


def test_a_cameras_list_follows_a_rename_an_undo_and_a_forget_by_another_program(launch, doorbell):
    app = launch(webcam_playing(doorbell, filters="trim=3:3.04,loop=-1:1"))
    app.wait(lambda: len(app.marks()) == 2 and all(mark.face.views for mark in app.marks()))
    for index, name in enumerate(["Ann", "Bob"]):
        app.name_face(index, name)
        app.wait(lambda name=name: name in app.cast())
    with Gallery() as gallery:
        gallery.rename("Ann", "Anne")
        app.wait(lambda: sorted(app.cast()) == ["Anne", "Bob"])
        app.commands.undo.trigger()
        app.wait(lambda: {row.name for row in app.feed.seen.rows()} == {"Anne", None})
        gallery.forget("Anne")
        app.wait(lambda: [row.name for row in app.feed.seen.rows()] == [None])


def test_someone_who_has_left_is_named_from_the_seen_list(launch, doorbell):
    app = launch(doorbell)
    app.wait(lambda: app.feed.ended)
    app.pause_at(0.0, faces=0)
    seen = app.show_tab(app.window.seen)
    app.wait(lambda: len(seen.list.rows) == 2)
    first = app.titles(seen.list)[1]
    seen.list.setCurrentIndex(seen.list.model().index(1))
    app.click(seen.name)
    app.type(app.window.card.field, "Carl")
    app.click(app.window.card.save)
    app.wait(lambda: app.titles(seen.list)[1] == "Carl")
    assert first not in app.titles(seen.list) and len(seen.list.rows) == 2
    assert app.is_at(0.0)


def test_search_rename_merge_and_remove_a_photo(launch, enrolled):
    app = launch()
    people = app.window.people
    app.click_row(people.list, "Grace Hopper")
    app.click(people.rename)
    app.type(app.dialog().focusWidget(), "Amazing Grâce")
    app.answer("Rename")
    app.wait(lambda: "Amazing Grâce" in app.people)
    app.type(people.search, "GRACE ama")
    assert app.titles(people.list) == ["Amazing Grâce"]
    people.search.clear()

    before = app.people
    app.click_row(people.list, "ORL 5")
    app.click_row(people.photos, "Photo 2")
    app.click(people.remove)
    app.answer("Remove")
    app.wait(lambda: app.people["ORL 5"] == before["ORL 5"] - 1)

    app.click(people.merge)
    app.click_row(app.dialog().findChild(type(people.list)), "ORL 8")
    app.answer("Merge…")
    assert "ORL 5" in app.people
    app.answer("Merge")
    app.wait(lambda: "ORL 5" not in app.people)
    assert app.people["ORL 8"] == before["ORL 8"] + before["ORL 5"] - 1


def test_renaming_to_a_name_that_is_taken_asks_before_it_merges(launch, enrolled):
    app = launch()
    app.click_row(app.window.people.list, "ORL 5")
    app.click(app.window.people.rename)
    app.type(app.dialog().focusWidget(), "orl 8")
    app.answer("Rename")
    assert "Merge ORL 5 into ORL 8?" in app.texts()
    app.answer("Cancel")
    app.close()
    with Gallery() as gallery:
        assert len(gallery.people()) == 4


def test_forgetting_needs_a_confirmation_and_leaves_no_trace_in_the_window(launch, doorbell):
    app = launch(doorbell)
    app.pause_at(3.0, faces=2)
    app.name_face(0, "Ann")
    app.wait(lambda: "Ann" in app.cast())
    people = app.show_tab(app.window.people)
    app.click_row(people.list, "Ann")
    app.click(people.forget)
    app.press(app.dialog(), Key.Key_Return)
    assert not app.dialogs()
    with Gallery() as gallery:
        assert gallery.person("Ann")
    app.click(people.forget)
    app.answer("Forget")
    app.wait(lambda: not app.people and not any(app.names()))
    assert "Ann" not in app.cast()
    assert people.blank.isVisible()


def test_changes_by_another_program_show(launch, enrolled):
    app = launch()
    with Gallery() as gallery:
        gallery.rename("ORL 5", "Five")
    app.wait(lambda: "Five" in app.titles(app.window.people.list))


def test_the_sample_enrols_nobody_until_asked(launch):
    app = launch()
    app.wait(lambda: "No webcam was found" in app.texts())
    app.click(app.window.stage.welcome.sample)
    app.pause_at(6.2, faces=5)
    with Gallery() as gallery:
        assert gallery.people() == []
    app.click(app.window.stage.banner.button)
    app.wait(lambda: len(app.people) == 4 and {"Eileen Collins", "Grace Hopper"} <= {*app.names()})
    assert not app.window.stage.banner.isVisible()
    assert len({app.session.roster.colour_of(name) for name in [*app.people, None]}) == 5


def test_someone_who_has_left_a_camera_is_named_from_the_list_or_by_a_photo(
    launch, doorbell, samples, cnn_models, monkeypatch, tmp_path
):
    clip = tmp_path / "pair.mp4"
    ffmpeg("-i", doorbell, "-an", "-vf", "trim=3:3.04,setpts=0,tpad=stop=24:stop_mode=clone", clip)
    app = launch(webcam_playing(clip), models=cnn_models)
    seen = app.show_tab(app.window.seen)
    app.wait(lambda: [row.detail[:4] for row in seen.list.rows] == ["Here"] * 2)
    app.wait(lambda: all(row.pictures for row in app.feed.seen.rows()))
    monkeypatch.setattr("facetrail.cameras.live.LiveSource.take", lambda _: None)
    app.wait(lambda: [row.detail[:4] for row in seen.list.rows] == ["Left"] * 2)
    app.session.add_people({"Eight": sorted((samples / "people" / "ORL 8").iterdir())})
    app.wait(lambda: "Eight" in app.titles(seen.list))
    app.click_row(seen.list, max(app.titles(seen.list)))
    app.click(seen.name)
    app.type(app.window.card.field, "Carl")
    app.click(app.window.card.save)
    app.wait(lambda: set(app.titles(seen.list)) == set(app.people) == {"Carl", "Eight"})
