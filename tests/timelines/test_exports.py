"""CSV, subtitles and the picture of the cast, read back by the programs that people use."""

import csv
import io
import types
import unicodedata

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facetrail import Subject, VideoFile
from facetrail.timelines.analysis import BOX
from facetrail.timelines.cast_picture import MAX_LANES, cast_picture
from facetrail.timelines.exports import csv_text, export, subtitles
from servers import ffmpeg


def subject(id, name, *spans):
    return Subject(id, name, None, np.empty(0, BOX), spans, ())


CAST = [subject(1, None, (0.0, 2.0)), subject(2, "Zoë", (1.0, 3.0), (3600.5, 3601.0))]


def test_csv_has_a_byte_order_mark_only_if_excel_needs_it(tmp_path):
    path = tmp_path / "times.csv"
    export(types.SimpleNamespace(subjects=CAST), path)
    assert path.read_bytes() == csv_text(CAST).encode("utf-8-sig")
    export(types.SimpleNamespace(subjects=CAST[:1]), path)
    assert path.read_bytes() == csv_text(CAST[:1]).encode("ascii")


def cues(text, suffix):
    """As FFmpeg reads them: start, end and the text in ASS, where braces would mark a tag."""
    with av.open(
        io.BytesIO(text.encode()), format={".srt": "srt", ".vtt": "webvtt"}[suffix]
    ) as file:
        return [
            (
                packet.pts,
                packet.pts + packet.duration,
                packet.decode()[0].ass.decode().split(",", 8)[8],
            )
            for packet in file.demux()
            if packet.size
        ]


def test_csv_has_a_row_for_each_time_on_screen():
    assert list(csv.reader(io.StringIO(csv_text(CAST)))) == [
        ["id", "name", "start", "end", "seconds"],
        ["1", "", "0.0", "2.0", "2.0"],
        ["2", "Zoë", "1.0", "3.0", "2.0"],
        ["2", "Zoë", "3600.5", "3601.0", "0.5"],
    ]


@pytest.mark.parametrize(
    ("name", "cell"),
    [("=1+1", "'=1+1"), ("@Ann", "'@Ann"), ("A;-B", "A;'-B"), ('Lee, "Al"', 'Lee, "Al"')],
)
def test_a_name_is_no_formula(name, cell):
    (row,) = csv.DictReader(io.StringIO(csv_text([subject(1, name, (0.0, 1.0))])))
    assert row["name"] == cell


@pytest.mark.parametrize("suffix", [".srt", ".vtt"])
def test_a_cue_lasts_while_the_same_people_are_there(suffix):
    assert cues(subtitles(CAST, suffix), suffix) == [
        (0, 1000, "unknown (id 1)"),
        (1000, 2000, "Zoë, unknown (id 1)"),
        (2000, 3000, "Zoë"),
        (3_600_500, 3_601_000, "Zoë"),
    ]


@pytest.mark.parametrize("suffix", [".srt", ".vtt"])
@pytest.mark.parametrize(
    "name", ["<b>Ann</b>", "A &amp; B", "00:00:01,000 --> 00:00:02,000", "007", "R&D <a@b.c>"]
)
def test_a_name_is_no_markup(name, suffix):
    ((_, _, text),) = cues(subtitles([subject(1, name, (0.0, 1.0))], suffix), suffix)
    assert unicodedata.normalize("NFKC", text) == name


def test_a_name_cannot_move_or_break_an_srt_cue():
    ((_, _, text),) = cues(subtitles([subject(1, r"{\an8}A\NB", (0.0, 1.0))], ".srt"), ".srt")
    assert unicodedata.normalize("NFKC", text) == r"{\an8}A\NB" and not set(text) & set("{\\")


def test_cues_wait_for_a_picture_that_starts_late(tmp_path):
    picture, sound = (("-f", "lavfi", "-i", each) for each in ("color=d=1", "sine=d=2"))
    ffmpeg("-itsoffset", 1, *picture, *sound, "-c:a", "pcm_s16le", tmp_path / "late.mkv")
    with VideoFile(tmp_path / "late.mkv") as video:
        assert cues(subtitles(CAST, ".srt", video.delay), ".srt")[0][:2] == (1000, 2000)


@given(st.lists(st.sets(st.integers(0, 30), min_size=2), min_size=1, max_size=4))
def test_the_cues_add_up_to_everyone_s_screen_time(edges):
    spans = [zip(each[::2], each[1::2], strict=False) for each in map(sorted, edges)]
    cast = [subject(id, f"P{id}", *own) for id, own in enumerate(spans)]
    shown = cues(subtitles(cast, ".vtt"), ".vtt")
    for each in cast:
        assert sum(b - a for a, b, text in shown if each.name in text) == 1000 * each.seconds


def drawn(cast, end):
    png = cast_picture(cast, end, ".png", lambda name: (255, 0, 0) if name else (0, 255, 0))
    return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR)


def test_each_lane_shows_its_times_and_the_named_come_first():
    picture = drawn([subject(1, None, (0.0, 6.0)), subject(2, "Zoë", (6.0, 8.0))], 8.0)
    red, green = (np.argwhere((picture == bgr).all(2)) for bgr in [(0, 0, 255), (0, 255, 0)])
    assert len(green) == 3 * len(red) > 0
    assert red[:, 0].max() < green[:, 0].min() and red[:, 1].min() == green[:, 1].max() + 1


@pytest.mark.slow
def test_the_picture_has_a_size_for_nobody_and_for_a_crowd():
    crowds = ([subject(n, None, (0.0, 1.0)) for n in range(k * MAX_LANES)] for k in (0, 2, 3))
    empty, full, fuller = (drawn(crowd, 1.0).shape for crowd in crowds)
    assert empty < full == fuller
