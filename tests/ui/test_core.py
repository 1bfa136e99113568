"""The window's models, which need no Qt."""

import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facetrail.core.geometry import Box
from facetrail.core.settings import Settings
from facetrail.history.summary import SHORT_GAP
from facetrail.media.address import Address
from facetrail.storage.folder import PREFERENCES_FILE
from facetrail_ui.core import seen
from facetrail_ui.core.logins import split_login, typed_address
from facetrail_ui.core.overlay import SLACK, steadied
from facetrail_ui.core.preferences import (
    Preferences,
    Theme,
    change_preferences,
    read_preferences,
    write_preferences,
)
from facetrail_ui.core.sampling import SLOT, Glimpse, Sample, Views
from facetrail_ui.core.seen import SeenLog, add_span
from facetrail_ui.core.wording import clock, sentence

VIEWS = Views((), np.zeros((2, 2, 4), np.uint8), 50.0)
LEFT, RIGHT = Box(0, 0, 50, 50), Box(200, 0, 50, 50)


def glimpse(track, box, name=None, *, in_doubt=False):
    return Glimpse(track, box, name, False, in_doubt, VIEWS)


def watch(log, slots, *glimpses, run=None):
    run = run or object()
    for slot in slots:
        log.add(Sample(run, slot * SLOT, glimpses))
    return run


@given(st.lists(st.tuples(st.floats(0, 60), st.floats(0.01, 5)), max_size=30))
def test_spans_stay_sorted_and_apart_and_cover_all_that_was_added(added):
    spans = []
    for start, length in added:
        add_span(spans, (start, start + length))
    assert all(later[0] - earlier[1] >= SHORT_GAP - 1e-9 for earlier, later in pairwise(spans))
    for start, length in added:
        assert any(first <= start and start + length <= last for first, last in spans)
    assert {first for first, _ in spans} <= {start for start, _ in added}


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(2, 20), st.booleans()), max_size=8))
def test_however_a_file_was_sampled_a_scan_leaves_one_row_for_each_face(parts):
    log = SeenLog(live=False)
    for start, length, swapped in [*parts, (0, 70, False)]:
        ids = (2, 1) if swapped else (1, 2)
        watch(log, range(start, start + length), glimpse(ids[0], LEFT), glimpse(ids[1], RIGHT))
    assert [row.spans for row in log.rows()] == [(pytest.approx((0, 14)),)] * 2


def test_a_name_counts_for_the_whole_appearance_but_not_for_a_face_that_takes_its_track():
    log = SeenLog(live=True)
    run = watch(log, range(5), glimpse(1, LEFT))
    watch(log, range(5, 10), glimpse(1, LEFT, "Ann"), run=run)
    watch(log, range(10, 15), glimpse(1, LEFT, "Bob", in_doubt=True), run=run)
    assert [(row.name, *np.round(row.spans[0], 3)) for row in log.rows()] == [
        ("Ann", 0, 2),
        ("Bob", 2, 3),
    ]


def test_the_oldest_appearances_make_room(monkeypatch):
    monkeypatch.setattr(seen, "MAX_APPEARANCES", 3)
    log = SeenLog(live=True)
    for number in range(10):
        watch(log, [10 * number], glimpse(1, LEFT, f"P{number}"))
    assert [row.name for row in log.rows()] == ["P7", "P8", "P9"]


def test_a_crowd_does_not_push_a_known_person_off_the_timeline(monkeypatch):
    monkeypatch.setattr(seen, "MAX_APPEARANCES", 4)
    log = SeenLog(live=False)
    for start in range(0, 200, 10):
        watch(log, [start, start + 1], glimpse(1, LEFT, "Ann"), glimpse(2, RIGHT))
    assert len(log.appearances) == 4 and len(log.rows()[0].spans) == 20


@given(st.lists(st.tuples(st.floats(-300, 300), st.floats(10, 200)), min_size=1, max_size=20))
def test_a_drawn_box_never_strays_from_its_face(moves):
    drawn = LEFT
    for x, side in moves:
        tracked = Box(x, x, side, side)
        drawn = steadied(drawn, tracked, 0.04)
        assert abs(drawn.left - x) <= SLACK * side + 1e-6 and drawn.iou(tracked) > 0.85


def test_a_drawn_box_hardly_follows_jitter():
    jitter = np.random.default_rng(1).normal(0, 1, 200)
    drawn, lefts = Box(0, 0, 100, 100), []
    for x in jitter:
        drawn = steadied(drawn, Box(x, 0, 100, 100), 1 / 30)
        lefts.append(drawn.left)
    assert np.abs(np.diff(lefts)).mean() < np.abs(np.diff(jitter)).mean() / 8


@given(st.text(st.characters(codec="utf-8"), min_size=1, max_size=12))
def test_a_login_survives_being_moved_out_of_the_address(password):
    whole = Address.parse("rtsp://camera:554/door?channel=1", "me", password)
    login = split_login(whole.secret_url)
    assert login.address == "rtsp://camera:554/door?channel=1"
    assert typed_address(login.address, login.user, login.password) == whole


def test_an_address_without_a_scheme_is_rtsp():
    assert str(typed_address(" 192.168.1.20/stream ", "", "")) == "rtsp://192.168.1.20/stream"
    assert split_login("192.168.1.20/stream") is None


def test_preferences_round_trip_also_from_a_windows_editor(tmp_path):
    chosen = Preferences(theme=Theme.DARK, tracking=Settings(min_face=48, flow=False))
    write_preferences(tmp_path, chosen)
    assert read_preferences(tmp_path) == chosen
    path = tmp_path / PREFERENCES_FILE
    path.write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    assert read_preferences(tmp_path) == chosen


def test_a_change_of_one_preference_leaves_those_that_were_restored_meanwhile(tmp_path):
    write_preferences(tmp_path, Preferences(theme=Theme.DARK))
    change_preferences(tmp_path, {"trails": True})
    assert read_preferences(tmp_path) == Preferences(theme=Theme.DARK, trails=True)


@pytest.mark.parametrize("content", [b"", b"\xff\xfe", b"[1]", b'{"tracking": {"min_face": 1}}'])
def test_damaged_preferences_give_the_defaults_and_a_warning(tmp_path, caplog, content):
    (tmp_path / PREFERENCES_FILE).write_bytes(content)
    assert read_preferences(tmp_path) == Preferences()
    assert "default settings" in caplog.text


def test_wording():
    assert [clock(time) for time in (0, 59.99, 65, 3725)] == ["0:00", "0:59", "1:05", "1:02:05"]
    assert sentence("the webcam was unplugged") == "The webcam was unplugged."
    assert sentence("cam.local cannot be reached") == "cam.local cannot be reached."


@pytest.mark.slow
def test_the_models_import_no_qt():
    code = (
        "import importlib, pkgutil, sys, facetrail_ui.core as core\n"
        "for module in pkgutil.iter_modules(core.__path__, 'facetrail_ui.core.'):\n"
        "    importlib.import_module(module.name)\n"
        "sys.exit('PyQt6' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("failure", "advice"),
    [
        ("ModuleNotFoundError('No module named PyQt6')", "pip install 'facetrail[gui]'"),
        (
            "ImportError('libEGL.so.1: cannot open shared object file: No such file or directory')",
            "libEGL.so.1. On Debian or Ubuntu: sudo apt install libegl1",
        ),
    ],
)
@pytest.mark.slow
def test_without_qt_the_command_says_what_to_install(facetrail, tmp_path, failure, advice):
    """The command runs in a folder where a stand-in fails to import as the real one would."""
    (tmp_path / "PyQt6.py").write_text(f"raise {failure}")
    finished = facetrail("gui")
    (line,) = finished.stderr.splitlines()
    assert finished.returncode == 1 and advice in line
