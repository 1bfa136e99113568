"""Labelling many faces: the grid, the keyboard's place, rows and their boxes, and cameras' rows."""

import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PyQt6.QtCore import QPoint, QRect, QSize, Qt
from PyQt6.QtGui import QColor

from facetrail import Enroller, Gallery, Recogniser
from facetrail.cameras.live import LiveSource
from facetrail.core.faces import FaceView
from facetrail.detection.factory import make_detector
from facetrail.media.photos import read_photo
from facetrail.timelines.visits import EventKind, Visit, VisitChange
from facetrail_ui.core.seen import VisitLog
from facetrail_ui.widgets.name_card import place_beside
from facetrail_ui.widgets.theme import colours
from servers import ffmpeg
from ui.driver import Key, webcam_playing

pytestmark = pytest.mark.slow

CONTROL = Qt.KeyboardModifier.ControlModifier


@pytest.fixture
def app(launch, shared, cnn_models):
    """Five people in some twenty rows, with the keyboard in the list."""
    app = launch(shared / "scenes" / "retirees" / "video.mp4", models=cnn_models)
    app.window.resize(1280, 800)
    app.feed.play(False)
    app.settle()
    seen = app.show_tab(app.window.seen)
    app.wait(lambda: app.titles(seen.list) == app.cast())
    seen.list.setFocus()
    return app


def keys(app, *some, modifier=Qt.KeyboardModifier.NoModifier):
    """To whichever widget has the keyboard."""
    for each in some:
        if isinstance(each, str):
            app.qtbot.keyClicks(app.window.focusWidget(), each)
        else:
            app.press(app.window.focusWidget(), each, modifier)


def open_grid(app):
    keys(app, Key.Key_Down, Key.Key_Return, "Ann\r")
    app.wait(lambda: app.titles(app.window.seen.list)[0] == "Ann")
    app.settle()
    keys(app, Key.Key_Right)
    app.qtbot.wait(1)
    return app.window.seen.pane.grid


def offered(grid):
    return [row.key for row in grid.rows]


def name_of(app, row):
    """By its first box, since ids change as rows join."""
    timeline, first = app.feed.cast.timeline, row.boxes[0]
    return next(e.name for e in timeline.subjects if (e.boxes == first).any())


def test_a_key_answers_at_once_while_the_store_is_busy_and_each_answer_is_one_undo(
    app, monkeypatch
):
    grid, before = open_grid(app), app.cast()
    faces, subject = offered(grid), app.feed.cast.timeline.subject
    assert grid.hasFocus() and grid.chosen() == faces[:1]
    go_on, save, answered = threading.Event(), Enroller.save, []
    monkeypatch.setattr(Enroller, "save", lambda *a, **k: go_on.wait() and save(*a, **k))
    try:
        for key in Key.Key_Y, Key.Key_N, Key.Key_N:
            odds = {seen.number: odds for seen, odds in app.session.labelling.faces}
            answered.append(subject(*grid.chosen()))
            keys(app, key)
            assert {each.id for each in answered}.isdisjoint(offered(grid))
            assert grid.chosen() == offered(grid)[:1]
            assert any(odds[seen.number] != now for seen, now in app.session.labelling.faces)
    finally:
        go_on.set()
    app.settle()
    assert [name_of(app, each) for each in answered] == ["Ann", None, None]
    assert {each.id for each in answered}.isdisjoint(offered(grid))
    with Gallery() as gallery:
        assert len(gallery.decisions.latest(9)) == 4 and not gallery.enrolled("Ann").corrections
    for each in reversed(answered):
        keys(app, Key.Key_Z, modifier=CONTROL)
        app.wait(lambda each=each: each.id in offered(grid))
        app.settle()
    assert (app.cast(), offered(grid)) == (before, faces)


def test_ticked_faces_are_rejected_by_one_decision_and_stay_apart_after_a_restart(
    app, launch, cnn_models
):
    grid, rows = open_grid(app), app.cast()
    faces, path = offered(grid), app.feed.path
    keys(app, Key.Key_Right, Key.Key_Space, Key.Key_Right, Key.Key_Right, Key.Key_Space)
    app.click(grid.viewport(), grid.visualRect(grid.model().index(4)).center())
    assert grid.chosen() == (ticked := [faces[1], faces[3], faces[4]])
    app.click(app.window.seen.pane.no)
    app.settle()
    assert app.cast() == rows and set(offered(grid)) == set(faces) - set(ticked)
    keys(app, Key.Key_Escape)
    assert not grid.isVisible() and app.window.seen.list.hasFocus()
    app.close()
    again = launch(path, models=cnn_models)
    again.settle()

    def on_offer():
        return {seen.number for seen, _ in again.feed.cast.faces_like("Ann")}

    assert on_offer() == set(faces) - set(ticked)
    again.commands.undo.trigger()
    again.wait(lambda: on_offer() == set(faces))


def test_the_likely_faces_can_be_accepted_together_but_not_two_who_meet(app):
    grid, pane = open_grid(app), app.window.seen.pane
    keys(app, Key.Key_A, modifier=CONTROL)
    faces = offered(grid)
    keys(app, Key.Key_Y)
    assert app.wait_for_notice("cannot be one person").problem and grid.chosen() == faces
    app.click(pane.likely)
    likely = [*map(app.feed.cast.timeline.subject, grid.chosen())]
    assert 1 < len(likely) < len(faces)
    app.click(pane.yes)
    app.settle()
    assert {name_of(app, each) for each in likely} == {"Ann"}


def test_an_unknown_face_says_whom_it_is_closest_to_and_its_card_offers_them(app):
    open_grid(app)
    keys(app, Key.Key_Escape)
    rows = app.window.seen.list
    row = next(row for row in rows.rows[:9] if row.detail.startswith("Closest to Ann"))
    assert rows.rows[0].badge == f"+{sum('Closest to Ann' in row.detail for row in rows.rows)}"
    subject = app.feed.cast.timeline.subject(row.key[1])
    app.click_row(rows, row.title)
    keys(app, Key.Key_Return)
    app.click(app.window.card.guess)
    app.wait(lambda: name_of(app, subject) == "Ann")


@pytest.mark.parametrize("patient", [True, False])
def test_the_keyboard_goes_on_to_the_next_row_after_a_name(app, patient):
    cast = app.feed.cast.timeline.cast
    same = next(at for at, each in enumerate(cast) if at and each.meets(cast[0]) is None)
    names = ["Ann" if at in (0, same) else f"{chr(66 + at)}x" for at in range(same + 2)]
    for subject, name in zip(cast, names, strict=False):
        if patient and name_of(app, subject):  # it has been recognised meanwhile
            continue
        keys(app, Key.Key_Down, Key.Key_Return)
        assert app.window.card.title.text() == "Who is this?"
        keys(app, f"{name}\r")
        if patient:
            app.settle()
            app.wait(lambda: app.titles(app.window.seen.list) == app.cast())
            assert name_of(app, subject) == name
    app.settle()
    assert set(names) <= set(app.cast())


@pytest.mark.parametrize("named", [True, False])
def test_any_selection_of_rows_is_merged_or_named_and_undone_at_once(app, named):
    before, rows, apart = app.cast(), app.window.seen.list, []
    for each in app.feed.cast.timeline.cast:
        apart += [each] * (len(apart) < 3 and all(each.meets(one) is None for one in apart))
    rows.choose([row.key for row in rows.rows if row.key[1] in [each.id for each in apart]])
    keys(app, *([Key.Key_Return, "Ann\r"] if named else [Key.Key_M]))
    app.wait(lambda: len(app.cast()) <= len(before) - 2)
    app.settle()
    assert {name_of(app, each) for each in apart} == {"Ann" if named else None}
    app.commands.undo.trigger()
    app.wait(lambda: app.cast() == before)


def test_a_persons_stored_sightings_are_confirmed_in_the_same_grid(app, monkeypatch):
    monkeypatch.setattr("facetrail.library.suggestions.UNLIKELY", -99)
    keys(app, Key.Key_Down, Key.Key_Return, "Ann\r")
    app.wait(lambda: app.people.get("Ann"))
    app.settle()
    app.session.close_feed(app.feed)
    people, grid = app.show_tab(app.window.people), app.window.seen.pane.grid
    app.click_row(people.list, "Ann")
    app.click(people.confirm)
    app.wait(lambda: grid.hasFocus() and grid.chosen())
    first, second, *_ = offered(grid)
    keys(app, Key.Key_Y, Key.Key_N)
    assert {first, second}.isdisjoint(offered(grid))
    app.wait_for_notice("Left unknown: 1 sighting")
    app.wait(lambda: not app.session.labelling.looking)
    assert {first, second}.isdisjoint(offered(grid))
    with Gallery() as gallery:
        assert [each.kind for each in gallery.decisions.latest(2)] == ["correction", "naming"]
        assert gallery.sightings.get(second).name is None
    third = offered(grid)[0]  # the second may have been beside the first, and so cannot be Ann
    grid.choose([third])
    keys(app, Key.Key_N)
    app.wait(lambda: not app.session.labelling.looking)
    assert third not in offered(grid)
    app.commands.undo.trigger()
    app.wait(lambda: third in offered(grid))
    keys(app, Key.Key_Escape)
    assert people.confirm.hasFocus() and not grid.isVisible()


def test_a_box_has_its_rows_number_and_stands_out_when_the_row_is_selected(launch, doorbell):
    app = launch(doorbell)
    app.pause_at(3.0, faces=2)
    rows, tile = app.show_tab(app.window.seen).list, app.tile
    app.wait(lambda: len(rows.rows) == 2)
    assert set(tile.accessibleDescription().removeprefix("In view: ").split(", ")) == {*app.cast()}

    def outlined():
        picture, place = tile.grab().toImage(), tile.placement(app.feed.shot)
        boxes = {f"Unknown {mark.face.id}": place.rect(mark.box) for mark in app.marks()}
        edges = {
            name: QPoint(round(b.left()) - 4, int(b.center().y())) for name, b in boxes.items()
        }
        accent = QColor(colours().accent).rgb()
        near = {n: [picture.pixel(e + QPoint(x, 0)) for x in (0, 1)] for n, e in edges.items()}
        return [name for name, pixels in near.items() if accent in pixels]

    assert outlined() == []
    for title in app.titles(rows):
        app.press(rows, Key.Key_Down)
        assert outlined() == [title] and app.is_at(3.0)


def test_the_card_covers_neither_a_clicked_face_nor_the_video_when_a_row_opens_it(
    launch, shared, cnn_models
):
    app = launch(shared / "video" / "closeup" / "video.mp4", models=cnn_models)
    app.pause_at(1.0, faces=1)

    def on_window(rect):
        return rect.translated(app.tile.mapTo(app.window, QPoint()))

    for size in (1280, 800), (760, 700):
        app.window.resize(*size)
        app.qtbot.wait(1)
        card, box = app.click_face(0), app.marks()[0].box
        face = on_window(app.tile.placement(app.feed.shot).rect(box).toRect())
        assert app.window.rect().contains(card.geometry()) and not card.geometry().intersects(face)
        card.dismiss()
    rows = app.show_tab(app.window.seen).list
    app.click_row(rows, app.cast()[0])
    app.press(rows, Key.Key_Return)
    assert not app.window.card.geometry().intersects(on_window(app.tile.rect()))


@given(*[st.integers(0, 600)] * 2, st.integers(10, 330))
def test_a_card_finds_room_beside_a_face_wherever_that_is(left, top, side):
    room, face, size = QRect(0, 0, 640, 800), QRect(left, top, side, side), QSize(300, 210)
    card = QRect(place_beside(face, size, room, []), size)
    assert room.contains(card) and not card.intersects(face)


def test_someone_else_who_takes_a_strangers_place_and_id_gets_a_row_of_their_own(
    samples, cnn_models
):
    log, detector = VisitLog(lambda call: call()), make_detector(cnn_models)
    with Gallery() as gallery, Recogniser(cnn_models, gallery) as recogniser:
        for start, path in (0, "ORL 5/1.jpg"), (10, "ORL 5/2.jpg"), (20, "ORL 8/1.jpg"):
            photo = read_photo(samples / "people" / path)
            view = FaceView.of(photo, detector.find_all(photo)[0])
            visit = Visit(path, start, start + 2, view.face.box, face=1, unsure=bool(start))
            log.add([VisitChange(EventKind.LEFT, visit, start, view)])
            log.judge(recogniser, gallery)
    assert [(row.number, len(row.spans)) for row in log.rows()] == [(2, 1), (1, 2)]


class Door:
    """A camera that shows two strangers, who can be made to leave and to come back."""

    def __init__(self, app, monkeypatch):
        self.app, self.rows, self.shut = app, app.show_tab(app.window.seen).list, False
        take = LiveSource.take
        monkeypatch.setattr(LiveSource, "take", lambda it: None if self.shut else take(it))
        self.wait("Here", "Here")
        app.wait(lambda: all(row.pictures for row in app.feed.seen.rows()))

    def wait(self, *states):
        def now():
            return [
                word for row in self.rows.rows for word in ("Here", "Left") if word in row.detail
            ]

        self.app.wait(lambda: now() == list(states))

    def leave_and_return(self, meanwhile=lambda: None):
        self.shut = True
        self.wait(*["Left"] * len(self.rows.rows))
        meanwhile()
        self.shut = False


@pytest.fixture
def door(launch, doorbell, cnn_models, monkeypatch, tmp_path):
    clip = tmp_path / "pair.mp4"
    ffmpeg("-i", doorbell, "-an", "-vf", "trim=3:3.04,setpts=0,tpad=stop=24:stop_mode=clone", clip)
    return Door(launch(webcam_playing(clip), models=cnn_models), monkeypatch)


def test_a_stranger_who_returns_is_one_row_whose_naming_is_undone_whole(door):
    app, titles = door.app, set(door.app.cast())
    for meanwhile in (lambda: None), app.feed.seen.start_afresh:  # then only the face can tell
        visits = [len(row.spans) + 1 for row in app.feed.seen.rows()]
        door.leave_and_return(meanwhile)
        app.wait(lambda visits=visits: [len(row.spans) for row in app.feed.seen.rows()] == visits)
        door.wait("Here", "Here")
        assert set(app.cast()) == titles
    app.wait(lambda: all(title in app.tile.accessibleDescription() for title in titles))
    app.click_row(door.rows, min(titles))
    keys(app, Key.Key_Return, "Ann\r")
    app.wait(lambda: set(app.cast()) == {"Ann", max(titles)} and "Ann" in app.names())
    app.wait(app.commands.undo.isEnabled)
    keys(app, Key.Key_Z, modifier=CONTROL)
    app.wait(lambda: set(app.cast()) == titles and not any(app.names()) and not app.people)


def test_a_cameras_rows_are_merged_confirmed_and_rejected_and_each_is_undone(door, monkeypatch):
    app, (first, second), seen = door.app, sorted(door.app.cast()), door.app.window.seen
    monkeypatch.setattr("facetrail_ui.core.seen._earlier", lambda *_: (None, False))
    door.leave_and_return(app.feed.seen.start_afresh)
    door.wait("Here", "Here", "Left", "Left")
    door.leave_and_return(lambda: monkeypatch.setattr(LiveSource, "take", lambda _: None))
    titles, later = sorted(app.cast()), max(app.cast())

    def select(*some):
        door.rows.choose([row.key for row in door.rows.rows if row.title in some])

    def undo(until):
        app.wait(app.commands.undo.isEnabled)
        app.commands.undo.trigger()
        app.wait(until)

    select(first, second)
    app.click(seen.merge)
    assert app.wait_for_notice("they were here together").problem
    select(first, later)
    app.click(seen.merge)
    assert len(app.cast()) == 3
    undo(lambda: sorted(app.titles(door.rows)) == titles)

    select(first)
    app.click(seen.name)
    keys(app, "Ann\r")
    app.wait(lambda: app.titles(door.rows).count("Ann") == 1 and len(door.rows.rows) == 3)
    select("Ann")
    monkeypatch.setattr("facetrail_ui.core.seen._together", lambda *_: False)
    app.click(seen.more)
    grid = seen.pane.grid
    app.wait(lambda: len(grid.rows) == 2)
    for key, words, rows in (Key.Key_N, "are not Ann", 3), (Key.Key_Y, "are Ann", 1):
        grid.selectAll()
        app.press(grid, key)
        app.wait_for_notice(words)
        app.wait(lambda rows=rows: not grid.rows and len(app.cast()) == rows)
        undo(lambda: len(grid.rows) == 2 and len(app.cast()) == 3)
