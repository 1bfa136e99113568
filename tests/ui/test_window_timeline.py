"""A file's timeline: the cast, every edit with undo and redo, and what outlasts the window."""

import shutil
import threading

import pytest
from PyQt6.QtCore import Qt

from facetrail import Gallery
from facetrail.timelines.analysis import TrackletRecorder
from facetrail.timelines.timeline import Timeline
from storage.inspection import tables
from ui.driver import LEFT, Key

pytestmark = pytest.mark.slow

CONTROL = Qt.KeyboardModifier.ControlModifier


@pytest.fixture
def app(launch, doorbell):
    app = launch(doorbell)
    app.pause_at(3.0, faces=2)
    return app


def spans(app):
    return {row.label: row.spans for row in app.feed.seen.rows()}


def sightings():
    """The name of each, as `search` would show it."""
    with Gallery() as gallery, gallery.database.reading() as db:
        query = "SELECT name FROM sightings LEFT JOIN people ON people.id = person_id"
        return [name for (name,) in db.execute(query)]


def split(app):
    app.click(app.click_face(0).split)
    app.wait(lambda: len(app.cast()) == 3)
    app.settle()


def test_with_nobody_enrolled_the_cast_shows_by_screen_time_and_a_name_covers_all_of_it(app):
    seen = app.window.seen
    app.wait(lambda: seen.isVisible() and len(seen.list.rows) == 2)
    first, second = app.feed.seen.rows()
    assert first.seconds > second.seconds and "s on screen" in seen.list.rows[0].detail
    app.click_row(seen.list, first.label)
    app.wait(lambda: app.is_at(first.spans[0][0]))
    app.press(seen.list, Key.Key_Return)
    app.qtbot.keyClicks(app.window.card.field, "Ann\r")
    app.wait(lambda: app.names() == ["Ann"])
    assert spans(app)["Ann"] == first.spans


def test_a_name_is_undone_with_all_that_it_enrolled_and_is_redone(app):
    assert not app.commands.undo.isEnabled()
    app.name_face(0, "Ann")
    app.wait(lambda: app.people.get("Ann") and "Ann" in sightings())
    assert app.commands.undo.text() == "&Undo “name”"
    app.press(app.tile, Key.Key_Z, CONTROL)
    app.wait(lambda: app.names() == [None, None] and not app.people and not any(sightings()))
    app.commands.redo.trigger()
    app.wait(lambda: app.names() == ["Ann", None] and app.people.get("Ann"))


def test_a_name_by_hand_holds_against_the_recogniser_and_can_be_changed(launch, doorbell, enrolled):
    app = launch(doorbell)
    app.pause_at(3.0, faces=2)
    app.wait(lambda: app.names() == ["ORL 8", None])
    for name in ("Ann", "Beth"):
        app.name_face(0, name)
        app.wait(lambda name=name: app.people.get(name))
        app.settle()
        app.wait(lambda name=name: app.names() == [name, None])
    app.wait(lambda: "Ann" not in app.people)
    app.click(app.click_face(0).wrong)
    app.wait(lambda: app.names()[0] != "Beth" and not app.people.get("Beth"))


def test_not_this_person_holds_though_the_gallery_still_knows_the_face(launch, doorbell, enrolled):
    app = launch(doorbell)
    app.pause_at(3.0, faces=2)
    app.wait(lambda: app.names() == ["ORL 8", None])
    app.click(app.click_face(0).wrong)
    app.wait(lambda: app.names() == [None, None])
    app.settle()
    assert "ORL 8" not in app.cast() + sightings()


def test_not_a_face_takes_the_box_away_until_it_is_undone(app):
    app.click(app.click_face(1).no_face)
    app.wait(lambda: len(app.marks()) == len(app.cast()) == 1)
    app.commands.undo.trigger()
    app.wait(lambda: len(app.marks()) == 2)


def test_a_split_is_at_the_frame_on_show_and_two_rows_merge_again(app):
    before = spans(app)
    split(app)
    assert sum(part[0][0] == pytest.approx(3.0) for part in spans(app).values()) == 1
    seen = app.show_tab(app.window.seen)
    app.wait(lambda: len(seen.list.rows) == 3)
    rows = app.feed.seen.rows()
    later = next(row for row in rows if row.spans[0][0] == pytest.approx(3.0))
    together = next(row for row in rows if row is not later and row.spans[-1][1] > 3.5)
    earlier = next(row for row in rows if row not in (later, together))
    for other, outcome in (together, "both are on screen at"), (earlier, "are now one person"):
        app.click_row(seen.list, later.label)
        spot = seen.list.visualRect(seen.list.model().index(rows.index(other))).center()
        app.qtbot.mouseClick(seen.list.viewport(), LEFT, CONTROL, spot)
        app.click(seen.merge)
        app.wait_for_notice(outcome)
    assert sorted(spans(app).values()) == sorted(before.values())


def test_one_appearance_is_named_apart_from_the_others(launch, samples, cnn_models):
    app = launch(samples / "cut" / "video.mp4", models=cnn_models)
    app.wait(lambda: app.feed.shot)
    app.feed.play(False)
    app.settle()
    row = next(row for row in app.feed.seen.rows() if len(row.spans) > 1)
    start = row.spans[-1][0]
    app.pause_at(start, faces=len(app.feed.cast.timeline.faces_at(start)))
    card = app.click_face([mark.face.id for mark in app.marks()].index(row.number))
    card.only.click()
    app.type(card.field, "Twin")
    app.click(card.save)
    app.wait(lambda: "Twin" in app.cast())
    app.settle()
    assert "Twin" in [each.name for each in app.feed.cast.timeline.clusters]
    assert [*spans(app)["Twin"]] == [row.spans[-1]]
    assert [*map(str, app.session.roster.ready.gallery.decisions.latest(9))] == [
        "the naming of Twin"
    ]
    app.feed.cast.undo()
    app.wait(lambda: spans(app).get(row.label) == row.spans)


def test_edits_are_there_at_once_after_a_restart_and_a_move_and_with_other_models(
    launch, doorbell, tmp_path, cnn_models, monkeypatch
):
    path = shutil.copy(doorbell, tmp_path / "a.mp4")
    app = launch(path)
    app.pause_at(3.0, faces=2)
    app.click(app.click_face(1).no_face)
    app.wait(lambda: len(app.marks()) == 1)
    app.name_face(0, "Ann")
    app.close()
    moved = path.rename(tmp_path / "b.mp4")
    with monkeypatch.context() as patch:
        patch.setattr(TrackletRecorder, "add", lambda *_: pytest.fail("it was analysed again"))
        app = launch(moved)
        app.pause_at(3.0, faces=1)
        assert app.cast() == ["Ann"]
        app.commands.undo.trigger()
        app.close()
    app = launch(moved, models=cnn_models)
    app.pause_at(3.0, faces=1)
    assert app.names() == [None]
    app.commands.redo.trigger()
    app.wait(lambda: app.names() == ["Ann"])


def test_only_looking_stores_nothing_and_keeping_stores_it(app, home):
    assert {name for name, rows in tables(home).items() if rows} <= {"revision", "sqlite_sequence"}
    app.commands.keep.trigger()
    app.wait_for_notice("is kept")
    assert sightings() == [None, None]


def test_a_name_given_during_the_analysis_becomes_an_edit(launch, doorbell, monkeypatch):
    go_on, of = threading.Event(), Timeline.of
    monkeypatch.setattr(Timeline, "of", lambda *arguments: go_on.wait() and of(*arguments))
    app = launch(doorbell)
    try:
        app.wait(lambda: app.feed.shot)
        app.feed.play(False)
        app.feed.seek(3.0)
        app.wait(lambda: app.is_at(3.0) and sum(bool(m.face.views) for m in app.marks()) == 2)
        app.name_face(0, "Ann")
        app.wait(lambda: app.names() == ["Ann", None])
        assert not app.commands.export_tracks.isEnabled()
    finally:
        go_on.set()
    app.settle()
    assert [each.name for each in app.feed.cast.timeline.subjects if each.by_hand] == ["Ann"]


def test_a_cancelled_analysis_stores_nothing_and_can_be_restarted(launch, doorbell, monkeypatch):
    go_on, add = threading.Event(), TrackletRecorder.add
    monkeypatch.setattr(
        TrackletRecorder, "add", lambda *arguments: go_on.wait() and add(*arguments)
    )
    app = launch(doorbell)
    try:
        app.wait(lambda: app.session.jobs.running)
        app.window.status.cancel.click()
    finally:
        go_on.set()
    app.wait(app.commands.scan.isEnabled)
    assert (app.feed.cast.timeline, sightings()) == (None, [])
    app.commands.scan.trigger()
    app.settle()
    assert len(app.cast()) == 2


def test_an_edit_that_cannot_be_saved_shows_says_so_and_is_saved_with_the_next(app, monkeypatch):
    def full(*_, **__):
        raise OSError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr("facetrail.Enroller.save", full)
        app.name_face(0, "Ann")
        assert app.wait_for_notice("The disk is full").problem
        app.wait(lambda: app.names() == ["Ann", None])
    app.name_face(1, "Bob")
    app.wait(lambda: set(sightings()) == {"Ann", "Bob"})
