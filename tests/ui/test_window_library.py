"""The library: videos and a person's places, and what opening one does to those that are open."""

import shutil
import threading
from types import SimpleNamespace

import pytest

from facetrail import Gallery
from facetrail.storage.sightings import put_sighting
from facetrail.storage.snapshots import Kind, Snapshot, Snapshots
from facetrail.timelines.timeline import Timeline
from facetrail_ui.core.library import PAGE
from facetrail_ui.widgets import opening
from ui.driver import Key

pytestmark = pytest.mark.slow


@pytest.fixture
def videos(samples, tmp_path):
    (tmp_path / "videos").mkdir()
    return [
        shutil.copy(samples / name / "video.mp4", tmp_path / "videos" / f"{name} <b>&.mp4")
        for name in ("doorbell", "cut")
    ]


@pytest.fixture
def indexed(facetrail, videos, enrolled):
    done = facetrail("index", *videos, "--threads", "1")
    assert done.returncode == 0, done.stderr
    return videos


def library(app):
    app.commands.switches["library"].trigger()
    return app.window.library


def rows(panel):
    return [(row.title, row.detail) for row in panel.list.rows]


def open_paths(app):
    return [feed.path for feed in app.session.feeds]


def show_places(app, name):
    app.click_row(app.show_tab(app.window.people).list, name)
    app.commands.places.trigger()
    panel = app.window.library
    app.wait(lambda: panel.isVisible() and panel.library.person and not panel.library.loading)
    return panel


def test_it_lists_what_was_opened_kept_or_indexed_by_another_program(
    launch, facetrail, videos, enrolled
):
    app = launch()
    panel = library(app)
    app.wait(lambda: "No videos yet" in app.texts())
    app.choose_file(app.commands.open_file, videos[0])
    app.wait(lambda: rows(panel) == [(videos[0].name, "Opened lately, and not kept")])
    app.settle()
    app.commands.keep.trigger()
    app.wait(lambda: rows(panel) == [(videos[0].name, "ORL 8")])
    app.wait(lambda: panel.list.rows[0].portrait() is not None)
    assert facetrail("index", videos[1], "--threads", "1").returncode == 0
    app.wait(lambda: app.titles(panel.list) == [video.name for video in videos])
    app.type(panel.search, "VIDEOS cut")
    app.wait(lambda: app.titles(panel.list) == [videos[1].name])
    app.click_row(panel.list, videos[1].name)
    app.press(panel.list, Key.Key_Return)
    app.wait(lambda: open_paths(app) == [videos[1]] and app.feed.opened_as)
    app.close()

    app = launch()
    app.commands.recent.aboutToShow.emit()
    _, earlier, _, clear = app.commands.recent.actions()
    earlier.trigger()
    assert open_paths(app) == [videos[0]]
    app.wait(lambda: app.feed.opened_as)
    clear.trigger()
    assert not app.commands.recent.isEnabled()


def test_a_persons_places_are_those_of_search_and_each_opens_at_its_moment(launch, indexed):
    app = launch()
    panel = show_places(app, "ORL 8")
    with Gallery() as gallery:
        expected = list(gallery.sightings.recorded(person="ORL 8"))
    assert [entry.sighting for entry in panel.library.entries] == [each.id for each in expected]
    assert expected and expected[-1].started > 0
    for index, sighting in enumerate(expected):
        app.click(
            panel.list.viewport(), panel.list.visualRect(panel.list.model().index(index)).center()
        )
        app.wait(lambda s=sighting: app.feed and app.is_at(s.started) and "ORL 8" in app.names())
        assert [*map(str, open_paths(app))] == [sighting.source] and not app.feed.playing


def test_a_moved_file_is_marked_and_can_be_found_but_not_mistaken(launch, indexed, tmp_path):
    moved = indexed[0].rename(tmp_path / "moved.mp4")
    app = launch()
    panel = show_places(app, "ORL 8")
    entry = next(entry for entry in panel.library.entries if entry.path == indexed[0])
    assert dict(rows(panel))[indexed[0].name].startswith("Moved or deleted")
    for choice in (indexed[1], moved):
        app.click_row(panel.list, indexed[0].name)
        app.wait(lambda: "was moved or deleted" in app.texts())
        app.choose_file(SimpleNamespace(trigger=lambda: app.answer("Find it…")), choice)
        if choice != moved:
            assert app.wait_for_notice("is not the video that was kept").problem
            assert not app.session.feeds
    app.wait(lambda: open_paths(app) == [moved] and app.is_at(entry.moment))
    app.wait(lambda: moved.name in dict(rows(panel)) and "Moved" not in str(rows(panel)))


def test_a_file_that_was_overwritten_opens_with_a_warning(launch, indexed):
    shutil.copy(indexed[1], indexed[0])
    app = launch()
    app.click_row(show_places(app, "ORL 8").list, indexed[0].name)
    assert app.wait_for_notice("has changed since it was kept").problem


def test_a_cameras_visits_come_in_pages_and_play_their_clips(launch, enrolled, doorbell):
    with Gallery() as gallery, gallery.database.writing() as db:
        for number in range(2 * PAGE + 1):
            put_sighting(db, str(number), "door", (1.7e9 + number, 1.7e9 + number + 1))
        db.execute("UPDATE sightings SET person_id = ?", [gallery.person("ORL 8").id])
        clip = Snapshot(Kind.CLIP, 0, 4, frozenset(), doorbell.read_bytes())
        Snapshots(gallery.database).put(str(2 * PAGE), clip, 1.7e9)
    app = launch()
    panel = show_places(app, "ORL 8")
    assert len(panel.list.rows) == PAGE
    app.click_row(panel.list, "door")
    app.wait(lambda: app.feed and app.feed.shot)
    assert not app.session.preferences.recent_files
    panel.list.setFocus()
    app.press(panel.list, Key.Key_Down)
    app.press(panel.list, Key.Key_Return)
    app.wait_for_notice("No clip was kept")
    app.wait(lambda: panel.list.scrollToBottom() or len(panel.list.rows) == 2 * PAGE + 1)


def test_removing_a_video_asks_and_erases_its_faces_but_not_the_file(launch, indexed):
    app = launch(indexed[0])
    panel = library(app)
    app.click_row(panel.list, indexed[0].name)
    app.click(panel.remove)
    app.answer("Remove")
    app.wait(lambda: app.titles(panel.list) == [indexed[1].name])
    with Gallery() as gallery:
        assert {each.source for each in gallery.sightings.recorded()} == {str(indexed[1])}
    assert indexed[0].exists() and not app.session.feeds


def test_a_second_file_replaces_the_first_unless_both_are_asked_for(launch, videos):
    app = launch(videos[0])
    app.choose_file(app.commands.open_file, videos[1])
    app.wait(lambda: open_paths(app) == [videos[1]])
    app.choose_file(app.commands.open_beside, videos[0])
    assert open_paths(app) == videos[::-1]
    app.drop(videos[0])
    app.wait(lambda: open_paths(app) == videos[:1])


def test_an_edit_that_could_not_be_saved_is_not_lost_without_a_question(
    launch, videos, monkeypatch
):
    def full(*_, **__):
        raise OSError("the disk is full")

    monkeypatch.setattr("facetrail.Enroller.save", full)
    app = launch(videos[0])
    app.pause_at(3.0, faces=2)
    app.name_face(0, "Ann")
    for answer, left in ("Cancel", videos[:1]), ("Show both", videos):
        app.choose_file(app.commands.open_file, videos[1])
        app.wait(lambda: "could not be saved, and would be lost" in app.texts())
        assert app.dialog().focusWidget().text() == "Show both"
        app.answer(answer)
        assert open_paths(app) == left
    app.choose_file(app.commands.open_file, videos[1])
    app.wait(lambda: "would be lost" in app.texts())
    app.answer("Close it")
    assert open_paths(app) == videos[1:]


def test_nor_is_a_name_that_waits_for_the_analysis(launch, videos, monkeypatch):
    go_on, of = threading.Event(), Timeline.of
    monkeypatch.setattr(Timeline, "of", lambda *arguments: go_on.wait() and of(*arguments))
    app = launch(videos[0])
    try:
        app.wait(lambda: app.feed.shot)
        app.feed.play(False)
        app.feed.seek(3.0)
        app.wait(lambda: app.is_at(3.0) and sum(bool(m.face.views) for m in app.marks()) == 2)
        app.name_face(0, "Ann")
        app.wait_for_notice("Ann")
        app.choose_file(app.commands.open_file, videos[1])
        app.wait(lambda: "the names that you gave are not in it yet" in app.texts())
    finally:
        go_on.set()


def test_a_long_analysis_can_be_kept_on_the_way_out(launch, videos, monkeypatch):
    monkeypatch.setattr(opening, "WORTH_KEEPING", 3.0)
    app = launch(videos[0])
    app.settle()
    panel = library(app)
    app.choose_file(app.commands.open_file, videos[1])
    app.wait(lambda: "would have to be analysed again" in app.texts())
    app.answer("Keep its faces")
    assert open_paths(app) == videos[1:]
    app.wait(lambda: (videos[0].name, "Nobody named") in rows(panel))
