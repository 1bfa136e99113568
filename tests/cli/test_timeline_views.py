"""Every view of one file gives the same names and times, before and after an edit."""

import contextlib
import csv
import itertools
import json
import queue
import re
import shutil
from collections import defaultdict
from pathlib import Path

import av
import cv2
import pytest

import facetrail as api
from facetrail.cameras.sources import Clip
from facetrail.core.times import clock_time
from facetrail.timelines.visits import ABSENCE
from facetrail_ui.core.session import Session
from servers import coming_into_focus, wait_for

pytestmark = pytest.mark.slow
STEP = 1 / 25


@pytest.fixture
def clip(samples, builtin_models, tmp_path):
    with api.Gallery() as gallery:
        api.Enroller(builtin_models, gallery).enrol_folder(samples / "people")
    return shutil.copy(samples / "cut/video.mp4", tmp_path)


def replayed(facetrail, folder, *arguments):
    """The spans of each id and name, after checking that the outputs of `replay` agree on them."""
    done = facetrail("replay", *arguments, "--jsonl=a.jsonl", "--csv=a.csv", "--subtitles=a.vtt")
    assert (done.returncode, done.stderr) == (0, "")
    spans = defaultdict(list)
    for row in csv.DictReader((folder / "a.csv").read_text().splitlines()):
        spans[int(row["id"]), row["name"] or None].append((float(row["start"]), float(row["end"])))

    times = defaultdict(list)
    for line in map(json.loads, (folder / "a.jsonl").read_text().splitlines()):
        for face in line["faces"]:
            times[face["id"], face["name"]].append(round(line["time"] / STEP))
    assert times == {
        who: [n for start, end in own for n in range(round(start / STEP), round(end / STEP))]
        for who, own in spans.items()
    }

    labelled = defaultdict(list)
    for (id, name), own in spans.items():
        labelled[name or f"unknown (id {id})"] += own
    table = [re.split(r"  +", line.strip()) for line in done.stdout.splitlines()[1:]]
    assert {who: when for who, when, _ in table} == {
        who: ", ".join(f"{clock_time(a)}-{clock_time(b)}" for a, b in sorted(own))
        for who, own in labelled.items()
    }
    with av.open(folder / "a.vtt") as file:
        cues = [
            (cue.duration / 1000, bytes(cue).decode().split(", "))
            for cue in file.demux()
            if cue.size
        ]
    for who, _, seconds in table:
        subtitled = sum(length for length, names in cues if who in names)
        assert float(seconds.removesuffix(" s")) == pytest.approx(subtitled, abs=0.051)
    return dict(spans)


def in_the_window(clip, models):
    """The rows of the window's list. The test plays the part of Qt's event loop."""
    calls = queue.SimpleQueue()
    session = Session(calls.put, lambda: models)

    def settled():
        session.ticked.emit()
        while not calls.empty():
            calls.get()()
        return session.feeds[0].cast.settled

    with contextlib.closing(session):
        session.open(Clip(Path(clip)))
        wait_for(settled, 300)
        return [(row.name, row.spans) for row in session.feeds[0].cast.rows()]


def plain(rows):
    return sorted((name or "", [[round(t, 3) for t in span] for span in own]) for name, own in rows)


def test_table_json_lines_csv_subtitles_window_and_index_agree(
    facetrail, clip, builtin_models, tmp_path, home, monkeypatch
):
    spans = replayed(facetrail, tmp_path, clip)
    expected = plain((name, own) for (_, name), own in spans.items())
    assert sum(bool(name) for name, _ in expected) > 1

    # Each makes its own analysis, in its own copy of the data folder.
    copy = shutil.copytree(home, tmp_path / "copy")
    assert facetrail("index", clip).returncode == 0
    sightings = map(json.loads, facetrail("sightings", "--json").stdout.splitlines())
    assert all(b[0] - a[1] < ABSENCE for _, own in expected for a, b in itertools.pairwise(own))
    assert plain((s["name"], [(s["start"], s["end"])]) for s in sightings) == sorted(
        (name, [[own[0][0], own[-1][1]]]) for name, own in expected
    )
    monkeypatch.setenv("FACETRAIL_HOME", str(copy))
    assert plain(in_the_window(clip, builtin_models)) == expected


def test_as_live_a_name_comes_later(facetrail, clip, tmp_path):
    clip = coming_into_focus(clip, tmp_path / "soft.mp4")
    final, live = (replayed(facetrail, tmp_path, clip, *more) for more in ([], ["--as-live"]))
    assert len({id for id, _ in final}) == len(final) < len(live)
    starts = {name: own[0][0] for (_, name), own in final.items()}
    named = [(name, own[0][0]) for (_, name), own in live.items() if name]
    waits = [start - starts[name] for name, start in named]
    assert min(waits) >= 0 and max(waits) > 0


def test_replay_stores_nothing_unless_asked_and_edits_follow_a_moved_file(
    facetrail, clip, builtin_models, tmp_path
):
    before = replayed(facetrail, tmp_path, clip)
    assert facetrail("sightings", "--json").stdout == ""
    assert replayed(facetrail, tmp_path, clip, "--save") == before
    assert facetrail("sightings", "--json").stdout

    moved = shutil.move(clip, tmp_path / "moved.mp4")
    with api.Gallery() as gallery:
        analysed = []
        timeline = api.timeline(moved, builtin_models, gallery, watch=analysed.append)
        assert not analysed
        lead = timeline.cast[0]
        api.save_timeline(timeline.named(lead.id, "Ada"), moved, builtin_models, gallery)
    for settings in [], ["--min-face", 30]:
        after = replayed(facetrail, tmp_path, moved, *settings)
        (spans,) = [own for (_, name), own in after.items() if name == "Ada"]
        assert sum(b - a for a, b in spans) == pytest.approx(lead.seconds, abs=0.3)


def test_the_video_has_the_names_from_the_first_frame(facetrail, clip, tmp_path):
    done = facetrail("replay", clip, "--out", "a.mp4", "--jsonl", "a.jsonl", "--cast", "a.png")
    assert done.returncode == 0, done.stderr
    lines = map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines())
    line = next(line for line in lines if line["faces"])
    with api.VideoFile(tmp_path / "a.mp4") as video:
        picture = next(itertools.islice(video, line["frame"] - 1, None)).bgr().astype(int)
    assert any(face["name"] for face in line["faces"])
    for face in line["faces"]:
        left, top, width, height = (2 * round(value / 2) for value in face["box"])
        edge = picture[top + height + 1, left + width // 2]
        assert (edge.max() - edge.min() > 40) == bool(face["name"])  # an unknown face's is grey
    assert cv2.imread(str(tmp_path / "a.png")).shape[0] > 64 * len(line["faces"])


def test_a_sequence_of_images_is_replayed_and_scored(facetrail, samples, tmp_path):
    (tmp_path / "seq/img1").mkdir(parents=True)
    (tmp_path / "seq/gt").mkdir()
    (tmp_path / "seq/seqinfo.ini").write_text("[Sequence]\nframeRate=25\n")
    rows = (samples / "cut/gt.txt").read_text().splitlines(True)
    (tmp_path / "seq/gt/gt.txt").write_text("".join(r for r in rows if int(r.split(",")[0]) <= 20))
    with api.VideoFile(samples / "cut/video.mp4") as video:
        for frame in itertools.islice(video, 20):
            cv2.imwrite(str(tmp_path / f"seq/img1/{frame.number:06}.jpg"), frame.bgr())
    spans = replayed(facetrail, tmp_path, "seq", "--out", "a.mp4")
    assert [own[-1][1] for own in spans.values()] == [0.8, 0.8]
    with api.VideoFile(tmp_path / "a.mp4") as video:
        assert len(list(video)) == 20
    total = json.loads(facetrail("evaluate", "seq", "--json").stdout)["total"]
    assert total["frames"] == 20 and min(total["idf1"], total["final"]["idf1"]) > 85
