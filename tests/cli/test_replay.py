import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import facetrail as api
from facetrail.library.enroller import Enroller
from facetrail_models.sets import WEIGHTS

pytestmark = pytest.mark.slow


@pytest.fixture
def clip(samples, builtin_models):
    with api.Gallery() as gallery:
        Enroller(builtin_models, gallery).enrol_folder(samples / "people")
    return samples / "doorbell" / "video.mp4"


def assert_one_line(done, cause):
    assert done.returncode == 1
    assert cause in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_the_demo_names_the_enrolled_and_not_the_stranger(facetrail, tmp_path, home):
    done = facetrail("demo")
    assert (done.returncode, done.stderr) == (0, "")
    who = [line.split("  ")[0] for line in done.stdout.splitlines() if " 0:" in line]
    assert sorted(who[:4]) == ["Eileen Collins", "Grace Hopper", "ORL 5", "ORL 8"]
    assert [label.split()[0] for label in who[4:]] == ["unknown"]
    assert [path.name for path in tmp_path.iterdir()] == ["facetrail-demo.mp4"]
    assert not home.exists()


def test_two_replays_give_the_same_bytes_in_the_stated_formats(facetrail, clip, tmp_path):
    runs = []
    for run in "ab":
        files = [f"{run}.mp4", f"{run}.txt", f"{run}.jsonl"]
        outputs = "--out", files[0], "--mot", files[1], "--jsonl", files[2]
        done = facetrail("replay", clip, *outputs, "--truth", clip.with_name("gt.txt"))
        assert (done.returncode, done.stderr) == (0, "")
        runs.append([done.stdout, *((tmp_path / name).read_bytes() for name in files)])
    assert runs[0] == runs[1]
    summary, _, mot, jsonl = runs[0]
    assert "ORL 8" in summary and "IDF1" in summary
    lines = [json.loads(line) for line in jsonl.splitlines()]
    assert [line["frame"] for line in lines] == list(range(1, 101))
    assert lines[25]["time"] == 1.0
    faces = [(line["frame"], face) for line in lines for face in line["faces"]]
    assert {tuple(face) for _, face in faces} == {("id", "box", "state", "name", "score")}
    assert {face["state"] for _, face in faces} == {"detected", "followed"}
    assert len({(face["id"], face["name"]) for _, face in faces}) == len(
        {face["id"] for _, face in faces}
    )
    assert {face["name"] for _, face in faces} == {"ORL 8", None}
    assert "Tracks, final" in summary
    rows = [[float(cell) for cell in row.split(b",")[:6]] for row in mot.splitlines()]
    from_zero = np.array([[number, face["id"], *face["box"]] for number, face in faces])
    assert np.array(rows) - from_zero == pytest.approx(np.tile([0, 0, 1, 1, 0, 0], (len(rows), 1)))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("gone.mp4", None, "does not exist"),
        ("empty.mp4", b"", "is empty"),
        ("noise.mp4", bytes(range(256)) * 40, "not a video"),
        ("notes.txt", b"A line of text.\n" * 400, "not a video"),
    ],
    ids=["missing", "empty", "noise", "text"],
)
def test_a_bad_video_gets_one_line(facetrail, tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    assert_one_line(facetrail("replay", name, "--mot", "tracks.txt"), cause)
    assert not (tmp_path / "tracks.txt").exists()


def test_a_name_in_the_truth_that_is_not_enrolled_is_pointed_out(facetrail, clip, tmp_path):
    shutil.copy(clip.with_name("gt.txt"), tmp_path)
    (tmp_path / "names.csv").write_text("id,name\n1,orl 8\n2,ORL-5\n")
    done = facetrail("replay", clip, "--truth", "gt.txt")
    assert (done.returncode, done.stderr) == (0, "Not enrolled, so scored as strangers: ORL-5\n")


def test_a_photo_is_not_a_video(facetrail, samples):
    assert_one_line(facetrail("replay", samples / "people" / "ORL 5" / "1.jpg"), "is a photo")


def test_a_damaged_model_gets_one_line_and_keeps_earlier_results(facetrail, clip, tmp_path):
    shutil.copytree(WEIGHTS, tmp_path / "models")
    (tmp_path / "models" / "embedder.onnx").write_bytes(b"\x08\x07broken")
    (tmp_path / "out.mp4").write_text("earlier")
    done = facetrail("replay", clip, "--models", "models", "--out", "out.mp4")
    assert_one_line(done, "embedder.onnx is damaged")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["models", "out.mp4"]
    assert (tmp_path / "out.mp4").read_text() == "earlier"


@pytest.mark.parametrize("option", ["--out", "--mot", "--jsonl"])
def test_the_input_is_never_overwritten(facetrail, samples, tmp_path, option):
    original = (samples / "doorbell" / "video.mp4").read_bytes()
    (tmp_path / "a: b.mp4").write_bytes(original)
    assert_one_line(facetrail("replay", "a: b.mp4", option, tmp_path / "a: b.mp4"), "is an input")
    assert (tmp_path / "a: b.mp4").read_bytes() == original


def test_a_truncated_video_gives_its_start_and_says_so(facetrail, clip, tmp_path):
    with api.VideoFile(clip) as source, api.VideoWriter(f"{tmp_path}/whole.mkv", source) as writer:
        for frame in source:
            writer.write(api.FrameResult(frame, ()))
    whole = (tmp_path / "whole.mkv").read_bytes()
    (tmp_path / "half.mkv").write_bytes(whole[: len(whole) * 2 // 3])
    done = facetrail("replay", "half.mkv", "--out", "out.mp4")
    assert done.returncode == 0
    assert "half.mkv is cut short" in done.stderr
    assert "ORL 8" in done.stdout
    with api.VideoFile(tmp_path / "out.mp4") as written:
        assert 25 < sum(1 for _ in written) < 90


def test_results_are_utf_8_whatever_the_system_s_code_page(facetrail, samples):
    windows = os.environ | {"PYTHONIOENCODING": "cp1252"}
    photo = samples / "people/ORL 5/1.jpg"
    done = facetrail("enroll", "--name", "한별", photo, env=windows, encoding="utf-8")
    assert (done.returncode, done.stdout) == (0, "한별: 1 photo added\n")


def test_help_loads_no_heavy_library():
    script = "import sys, facetrail.cli.main; print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    loaded = set(done.stdout.split())
    assert "typer" in loaded
    assert not loaded & {"numpy", "cv2", "av", "pydantic", "torch", "PyQt6"}


def test_every_public_name_loads():
    assert [getattr(api, name).__name__ for name in api.__all__] == api.__all__
