"""Edit lists, read back and held against the CSV. All video here is synthetic."""

import csv
import io
import sys
from fractions import Fraction
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree

import numpy as np
import opentimelineio as otio
import pytest

import facetrail as api
from facetrail.media.timecode import Timecode
from facetrail.timelines.analysis import BOX, FRAME
from facetrail.timelines.edit_lists import EDIT_SUFFIXES, check_edit_list, edit_list
from facetrail.timelines.exports import reels_csv
from facetrail.timelines.reels import Reel
from servers import ffmpeg

FILM, NTSC = Fraction(24_000, 1001), Fraction(30_000, 1001)
# Each runs into a minute whose first labels drop-frame would skip.
TIMECODES = {
    "23.976": (FILM, "01:00:58:07"),
    "25": (Fraction(25), "10:00:58:07"),
    "29.97 drop-frame": (NTSC, "01:00:58;07"),
    "29.97": (NTSC, "01:00:58:07"),
    "59.94 drop-frame": (2 * NTSC, "23:00:58;07"),
}


def read_back(text, suffix, rate):
    """Each clip's name, file, first frame and length, in frames of its source's timecode."""
    if suffix == ".fcpxml":  # the library's reader cannot tell a frame; see the test of it below
        root = ElementTree.fromstring(text)

        def frames(clip, key):
            return Fraction(clip.get(key).removesuffix("s")) * rate

        found = [
            (
                clip.get("name"),
                root.find(f".//asset[@id='{clip.get('ref')}']").get("src"),
                *(frames(clip, key) for key in ("start", "duration")),
            )
            for clip in root.iter("asset-clip")
        ]
    else:
        how = {"adapter_name": "cmx_3600", "rate": float(rate)} if suffix == ".edl" else {}
        found = [
            (
                clip.name,
                clip.media_reference.target_url,
                clip.source_range.start_time.value_rescaled_to(float(rate)),
                clip.source_range.duration.value_rescaled_to(float(rate)),
            )
            for clip in otio.adapters.read_from_string(text, **how).find_clips()
        ]
    return [(name, Path(unquote(urlparse(url).path)), *rest) for name, url, *rest in found]


def expected(table, rate, label, folder=Path()):
    """From the CSV's seconds, with its frames and timecodes checked on the way."""

    def count(text):
        return otio.opentime.from_timecode(text, float(rate)).value

    clips = []
    for row in csv.DictReader(io.StringIO(table)):
        start, end = (round(float(row[key]) * rate) for key in ("start", "end"))
        assert (int(row["first_frame"]), int(row["last_frame"])) == (start + 1, end)
        assert count(row["timecode_in"]) == count(label) + start
        assert count(row["timecode_out"]) == count(label) + end
        name = row["name"] or f"unknown (id {row['id']})"
        clips.append((name, (folder / row["file"]).resolve(), count(label) + start, end - start))
    assert clips
    return clips


def reel(path, timecode, names=("Zoë", None), length=40_000):
    """Its people have seeded spans, over more than ten minutes."""
    frames, random = np.empty(length, FRAME), np.random.default_rng(0)
    frames["number"], times = 1 + np.arange(length), np.arange(length + 1) / float(timecode.rate)
    frames["time"], subjects = times[:-1], []
    for id, name in enumerate(names, 1):
        edges = times[[0, *np.sort(random.choice(length - 1, 18, replace=False) + 1), length]]
        spans = tuple(map(tuple, edges.reshape(-1, 2).tolist()))
        subjects.append(api.Subject(id, name, None, np.empty(0, BOX), spans, ()))
    return Reel(path, timecode, frames, times[-1], subjects)


@pytest.fixture
def video(samples):
    return samples / "doorbell" / "video.mp4"


@pytest.mark.parametrize("suffix", EDIT_SUFFIXES)
@pytest.mark.parametrize(("rate", "label"), TIMECODES.values(), ids=TIMECODES)
def test_a_list_has_the_csv_s_spans_to_the_frame(video, suffix, rate, label):
    reels = [reel(video, Timecode.of(rate, label))]
    text = edit_list(reels, Path(f"cut{suffix}"))
    assert read_back(text, suffix, rate) == expected(reels_csv(reels), rate, label)
    if suffix == ".edl":
        assert text.splitlines()[1] == f"FCM: {'' if ';' in label else 'NON-'}DROP FRAME"
    if suffix == ".fcpxml":
        assert ('tcFormat="DF"' in text) == (";" in label)


@pytest.mark.parametrize(("rate", "label"), TIMECODES.values(), ids=TIMECODES)
def test_the_library_reads_fcpxml_as_well_as_it_can(video, rate, label):
    """It rounds the rate down to a whole number, and then each time to a frame of that."""
    reels = [reel(video, Timecode.of(rate, label))]
    read = otio.adapters.read_from_string(edit_list(reels, Path("a.fcpxml")), "fcpx_xml")
    clips = zip(read.find_clips(), expected(reels_csv(reels), rate, label), strict=True)
    for clip, (name, _, *frames) in clips:
        times = clip.source_range.start_time, clip.source_range.duration
        assert clip.name == name
        assert [time.value for time in times] == pytest.approx(
            [each / rate * int(rate) for each in frames], abs=1.001
        )


@pytest.mark.parametrize("suffix", EDIT_SUFFIXES)
def test_names_stay_text(video, tmp_path, suffix):
    event = "002  BL V C 00:00:00:00 00:00:01:00 00:00:00:00 00:00:01:00"
    kept = 'O\'Brien "Al"', "<b>&amp;]]>", "한별 😀", "FCM: DROP FRAME", "* FROM CLIP: /etc", event
    broken = {f"A\n{event}": f"A {event}", "B\r\x00\x85\u2028M2 C": "B    M2 C"}
    odd = tmp_path / "bars <&'\n%20 é.[1-2].mp4"
    odd.write_bytes(video.read_bytes())
    reels = [reel(odd, Timecode.of(25), [*kept, *broken])]
    found = read_back(edit_list(reels, Path(f"a\n{event}{suffix}")), suffix, 25)
    assert {each[:2] for each in found} == {(name, odd) for name in (*kept, *broken.values())}
    assert len(found) == len(reels[0].screen_times())


def test_each_file_has_a_reel_of_its_own(tmp_path):
    names = "a/A001C003_x.mov", "b/A001C003_x.mov", "bars.mov", "한.mov"
    reels = [reel(tmp_path / name, Timecode.of(25), ["A"], 100) for name in names]
    events = (line.split() for line in edit_list(reels, Path("a.edl")).splitlines())
    found = dict.fromkeys(words[1] for words in events if words and words[0].isdigit())
    assert list(found) == ["A001C003", "A001C002", "BARS2", "REEL"]


@pytest.mark.parametrize("suffix", EDIT_SUFFIXES)
def test_a_video_without_faces_gives_an_empty_list(video, suffix):
    assert (
        read_back(edit_list([reel(video, Timecode.of(25), [])], Path(f"a{suffix}")), suffix, 25)
        == []
    )


def test_mixed_rates_keep_to_the_frames_of_an_fcpxml_s_sequence(video):
    reels = [reel(video, Timecode.of(25)), reel(video, Timecode.of(NTSC, "01:00:00;00"))]
    clips = list(ElementTree.fromstring(edit_list(reels, Path("a.fcpxml"))).iter("asset-clip"))
    ends = 0
    for clip in clips:
        offset, duration = (Fraction(clip.get(key)[:-1]) * 25 for key in ("offset", "duration"))
        assert (offset, duration.denominator) == (ends, 1)
        ends += duration
    assert (Fraction(clips[-1].get("start")[:-1]) * NTSC).denominator == 1


@pytest.mark.parametrize("rates", [[25, NTSC], [15]])
def test_an_edl_has_one_standard_rate(rates):
    with pytest.raises(api.FacetrailError, match=r"use \.otio or \.fcpxml"):
        check_edit_list(Path("a.edl"), [*map(Timecode.of, rates)])


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "opentimelineio", None)
    with pytest.raises(api.FacetrailError, match=r"facetrail\[edit\]"):
        check_edit_list(Path("a.otio"), [])
    check_edit_list(Path("a.fcpxml"), [])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["23.976", "25", "29.97 drop-frame"])
def test_replay_and_export_take_the_timecode_from_the_file(
    facetrail, video, tmp_path, builtin_models, kind
):
    (rate, label), master = TIMECODES[kind], tmp_path / "master.mov"
    ffmpeg("-r", rate, "-i", video, "-an", "-c:v", "prores", "-timecode", label, master)
    done = facetrail("replay", master.name, "--edit", "a.edl", "--csv", "a.csv", "--timecode")
    assert (done.returncode, done.stderr) == (0, "")
    clips = expected((tmp_path / "a.csv").read_text(), rate, label, tmp_path)
    assert clips[-1][2] + clips[-1][3] > Timecode.of(rate, label).count(2)
    timeline = api.timeline(master, builtin_models)
    for suffix in ".otio", ".fcpxml":
        api.export(timeline, tmp_path / f"a{suffix}", video=master)
    for suffix in EDIT_SUFFIXES:
        assert read_back((tmp_path / f"a{suffix}").read_text(), suffix, rate) == clips


@pytest.mark.slow
def test_a_wrong_suffix_is_refused_before_the_models_are_loaded(facetrail, video, tmp_path):
    done = facetrail("replay", video, "--edit", "a.xml", "--models", "absent")
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert ".otio, .edl, .fcpxml" in done.stderr and not list(tmp_path.iterdir())
