"""A file is analysed in pieces and from some of its frames. The video is synthetic."""

import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from benchmarks.synthetic import Head, wall, write_video
from hypothesis import given, settings
from hypothesis import strategies as st

from facetrail import Timeline, VideoFile
from facetrail.core import workers
from facetrail.core.geometry import Box
from facetrail.identity.tracklets import Position, Tracklet
from facetrail.library.packing import pack_trajectory
from facetrail.media.decoding import Decoder
from facetrail.pipeline.hindsight import Reading
from facetrail.recognition.identifier import Identifier
from facetrail.timelines import pieces
from facetrail.timelines.analyser import analyse
from facetrail.timelines.analysis import BOX, FRAME, Analysis, Trajectory
from facetrail.timelines.splicing import filled_in, spliced
from servers import encode

B_FRAMES = "-preset", "veryfast", "-bf", "3", "-g", "25", "-b_strategy", "0", "-sc_threshold", "0"
KINDS = {
    "pyramid.mp4": B_FRAMES,
    "open.mkv": (*B_FRAMES, "-x264-params", "open-gop=1:b-pyramid=none"),
    "hevc.mp4": (*B_FRAMES, "-c:v", "libx265", "-x265-params", "log-level=none:scenecut=0"),
    "stream.ts": B_FRAMES,
    "no-b-frames.mp4": (),
    "refresh.mp4": ("-x264-params", "intra-refresh=1"),
    "interlaced.mp4": (*B_FRAMES, "-flags", "+ilme+ildct"),
}


@pytest.fixture(scope="module")
def heads(samples, cnn_models):
    names = "Grace Hopper", "ORL 8"
    return [Head.of(samples / "people" / name / "1.jpg", cnn_models) for name in names]


@pytest.fixture(scope="module")
def walk(heads, tmp_path_factory):
    """One face crosses the picture in 100 frames."""

    def pictures():
        for number in range(100):
            heads[0].draw(pixels := wall(320, 240), 60 + 2 * number, 120, 60)
            yield pixels

    return write_video(tmp_path_factory.mktemp("walk") / "walk.mp4", pictures())


@pytest.fixture
def short_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_LENGTH", 1.0)
    monkeypatch.setattr(pieces, "IDLE_PACKET", 0)


def analysed(path, models, **options):
    with VideoFile(path) as video:
        return analyse(video, models, **{"threads": 1, **options})


def packed(analysis):
    return analysis.frames.tobytes(), [*map(pack_trajectory, analysis.trajectories)]


@pytest.mark.parametrize("name", KINDS)
def test_every_frame_has_its_number_its_time_and_its_box(
    walk, cnn_models, tmp_path, short_pieces, name
):
    clip = encode(walk, tmp_path / name, *KINDS[name])
    divided = len(pieces.pieces_of(clip, 0, 1, Reading.ACTIVE)) > 1
    assert divided == (name not in ("stream.ts", "refresh.mp4"))
    with VideoFile(clip) as video:
        numbers, times = zip(*((frame.number, frame.time) for frame in video), strict=True)
    analysis = analysed(clip, cnn_models)
    assert analysis.frames["number"].tolist() == list(numbers)
    assert analysis.frames["time"] == pytest.approx(times, abs=1e-6)
    (only,) = analysis.trajectories
    assert only.boxes["number"].tolist() == list(numbers)
    centres = only.boxes["box"][:, 0] + only.boxes["box"][:, 2] / 2
    assert np.ptp(centres - 2 * np.arange(100)) < 10


@pytest.mark.parametrize("name", ["pyramid.mp4", "hevc.mp4"])
def test_frames_that_nothing_refers_to_are_not_decoded_unless_asked(
    walk, cnn_models, tmp_path, monkeypatch, name
):
    clip, made, make = encode(walk, tmp_path / name, *KINDS[name]), {}, Decoder._frame

    def noting(decoder, picture):
        made[picture.pts] = picture.to_ndarray().tobytes()
        return make(decoder, picture)

    monkeypatch.setattr(Decoder, "_frame", noting)
    analysed(clip, cnn_models)
    some = dict(made)
    analysed(clip, cnn_models, reading=Reading.ALL)
    assert len(some) < 65 and len(made) == 100 and some.items() <= made.items()


@pytest.mark.slow
def test_the_analysis_is_the_same_on_any_number_of_cores(
    samples, cnn_models, tmp_path, short_pieces, monkeypatch
):
    clip = encode(samples / "doorbell/video.mp4", tmp_path / "door.mp4", *B_FRAMES)
    alone = packed(analysed(clip, cnn_models))
    assert packed(analysed(clip, cnn_models, threads=2)) == alone
    start = workers.Workers.__init__
    monkeypatch.setattr(workers.Workers, "__init__", lambda *a: start(*a, isolated=True))
    assert packed(analysed(clip, cnn_models, threads=3)) == alone


@pytest.mark.slow
def test_replay_and_index_give_one_timeline_on_one_core_or_several(facetrail, shared, tmp_path):
    video, models = shared / "scenes/village/video.mp4", ("--models", shared / "models")
    assert len(pieces.pieces_of(video, 0, 1, Reading.ACTIVE)) > 1

    def lines(*options):
        done = facetrail("replay", video, "--jsonl", tmp_path / "a.jsonl", *models, *options)
        assert not done.returncode, done.stderr
        return (tmp_path / "a.jsonl").read_text()

    alone = lines("--threads", 1)
    assert lines("--threads", 3) == alone
    assert not facetrail("index", video, *models).returncode
    assert lines() == alone  # from the store


@pytest.mark.slow
def test_a_script_needs_no_guard(shared, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, facetrail\nprint('begun')\nmodels = facetrail.load_models(sys.argv[2])\n"
        "print(len(facetrail.timeline(sys.argv[1], models, threads=2).analysis.frames))"
    )
    command = [sys.executable, script, shared / "scenes/village/video.mp4", shared / "models"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("begun\n1743\n", "")


def test_a_cut_between_two_pieces_parts_two_faces_at_one_spot(
    heads, cnn_models, tmp_path, short_pieces
):
    shots = [wall(320, 240), 255 - wall(320, 240)]
    for head, pixels in zip(heads, shots, strict=True):
        head.draw(pixels, 160, 120, 70)
    plain = write_video(tmp_path / "plain.mp4", [shots[0]] * 25 + [shots[1]] * 25)
    clip = encode(plain, tmp_path / "cut.mp4", *B_FRAMES)
    assert len(pieces.pieces_of(clip, 0, 1, Reading.ACTIVE)) == 2
    one, other = (each.tracklet for each in analysed(clip, cnn_models).trajectories)
    assert one.end < other.first.time and one.last.shot != other.first.shot


@pytest.mark.parametrize(("before", "after"), [(30, 6), (150, 6), (150, 90)])
def test_a_dissolve_that_is_noticed_late_is_dated_back(heads, cnn_models, tmp_path, before, after):
    a, b = wall(320, 240), wall(320, 240)
    heads[0].draw(a, 160, 120, 70)
    heads[1].draw(b, 160, 120, 70)
    blends = [cv2.addWeighted(a, 1 - t, b, t, 0) for t in np.linspace(0, 1, 20)]
    clip = write_video(tmp_path / "a.mp4", [a] * before + blends + [b] * after)
    frames = Timeline.of(analysed(clip, cnn_models), Identifier(cnn_models)).frames()
    ids = [face.id for *_, faces in frames for face in faces]
    assert set(ids[:before]) == {1} and 1 not in ids[-after:] and len(ids) == before + 20 + after


def test_damage_in_an_early_piece_is_told(walk, cnn_models, tmp_path, short_pieces):
    clip = encode(walk, tmp_path / "a.mp4")
    probe = ["ffprobe", "-v", "error", "-show_packets", "-of", "json", clip]
    packet = json.loads(subprocess.check_output(probe))["packets"][5]
    with clip.open("r+b") as file:
        file.seek(int(packet["pos"]))
        file.write(b"\xff" * 8)
    with VideoFile(clip) as video:
        frames = len(list(video))
    with VideoFile(clip) as video:
        assert len(analyse(video, cnn_models, threads=1).frames) == frames
        assert "is damaged" in video.problem


def made_up(numbers, spans):
    """Faces in lanes of their own, which move a pixel a frame at 25 frames a second."""
    trajectories = []
    for lane, (first, last) in enumerate(spans):
        seen = (n for n in numbers if first <= n <= last)
        rows = [(n, n / 25, Box(n, 200 * lane, 99, 99), True) for n in seen]
        if rows:
            ends = (Position(row[2], row[1], track=lane + 1) for row in (rows[0], rows[-1]))
            tracklet = Tracklet(lane, *ends, rows[-1][1])
            trajectories.append(Trajectory(tracklet, np.array(rows, BOX), ()))
    return Analysis(np.array([(n, n / 25) for n in numbers], FRAME), tuple(trajectories))


spans = st.lists(st.tuples(st.integers(1, 40), st.integers(1, 40)).map(sorted), max_size=4)


@settings(max_examples=60)
@given(spans, st.sets(st.integers(2, 40), max_size=5))
def test_splicing_undoes_any_division(spans, joints):
    starts = [1, *sorted(joints)]
    divided = [
        (made_up(range(start, min(end, 40) + 1), spans), end / 25, 0)
        for start, end in zip(starts, [*starts[1:], 41], strict=True)
    ]
    whole, found = made_up(range(1, 41), spans), spliced(divided)
    assert np.array_equal(found.frames, whole.frames)
    rows = [sorted(each.boxes.tobytes() for each in a.trajectories) for a in (found, whole)]
    assert rows[0] == rows[1]
    assert len({each.tracklet.first.track for each in found.trajectories}) == len(spans)


@settings(max_examples=60)
@given(st.integers(2, 40), st.sets(st.integers(2, 39).filter(lambda n: n % 4)))
def test_a_skipped_frame_goes_to_one_of_two_faces_that_follow_each_other(change, skipped):
    analysed = made_up(sorted({*range(1, 41)} - skipped), [(1, change - 1), (change, 40)])
    one, other = filled_in(analysed, np.array([(n, n / 25) for n in skipped], FRAME)).trajectories
    assert [*one.boxes["number"], *other.boxes["number"]] == list(range(1, 41))
    assert one.tracklet.end < other.tracklet.first.time
    assert not one.boxes["detected"][np.isin(one.boxes["number"], [*skipped])].any()
