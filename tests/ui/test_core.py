"""The window's models, which need no Qt."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facetrail.core.geometry import Box
from facetrail.core.settings import Settings
from facetrail.media.address import Address
from facetrail.storage.folder import PREFERENCES_FILE
from facetrail.timelines.visits import EventKind, Visit, VisitChange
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
from facetrail_ui.core.wording import clock, sentence

LEFT = Box(0, 0, 50, 50)


def visit(log, number, *names, face=None, ends=True):
    """It has these names one after the other, and ends."""
    kinds = [EventKind.NAME_CHANGED] * len(names) + [EventKind.LEFT] * ends
    for kind, name in zip(kinds, [*names, None], strict=False):
        start = 10.0 * number
        one = Visit(str(number), start, start + 2, LEFT, name, face=face or number + 1)
        log.add([VisitChange(kind, one, start)])


def test_a_persons_visits_are_one_row_and_keep_a_name_that_was_lost_on_leaving():
    log = seen.VisitLog(lambda call: call())
    for number, names in enumerate([[None], [None, "Ann"], ["Bob"], ["Ann", None]]):
        visit(log, number, *names)
    assert [(row.label, row.spans) for row in log.rows()] == [
        ("Ann", ((10, 12), (30, 32))),
        ("Bob", ((20, 22),)),
        ("Unknown 1", ((0, 2),)),
    ]


def test_those_who_are_here_come_first_and_a_stranger_who_returns_keeps_their_row():
    log = seen.VisitLog(lambda call: call())
    visit(log, 0, None, face=7)
    visit(log, 1, None, face=8, ends=False)
    visit(log, 2, "Ann", face=9)
    visit(log, 3, None, face=7)
    assert [(row.label, len(row.spans)) for row in log.rows()] == [
        ("Unknown 8", 1),
        ("Unknown 7", 2),
        ("Ann", 1),
    ]
    log.start_afresh()
    visit(log, 4, None, face=7, ends=False)
    assert [row.label for row in log.rows()][:3] == ["Unknown 8", "Unknown 10", "Unknown 7"]
    assert log.number_of(7) == 10


def test_the_oldest_visits_make_room(monkeypatch):
    monkeypatch.setattr(seen, "MAX_VISITS", 3)
    log = seen.VisitLog(lambda call: call())
    for number in range(10):
        visit(log, number, f"P{number}")
    assert [row.name for row in log.rows()] == ["P9", "P8", "P7"]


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
