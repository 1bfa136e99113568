"""The written video, through `facetrail.reframe` and the command."""

import json
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

import facetrail
from facetrail import Enroller, Gallery, VideoFile
from facetrail.core.geometry import Box
from facetrail.evaluation.truth import read_truth
from facetrail.reframing.video import cropped, shots_of
from reframing.staging import face, timeline_of
from servers import ffmpeg

pytestmark = pytest.mark.slow


def frames_of(path):
    with VideoFile(path) as video:
        return list(video)


def streams_of(path):
    command = ["ffprobe", "-v", "error", "-show_streams", "-of", "json", path]
    found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return {stream["codec_type"]: stream for stream in found["streams"]}


def place_of(part, frame):
    """Where a written frame was cut from its source."""
    match = cv2.matchTemplate(frame.luma, part.luma, cv2.TM_SQDIFF)
    return Box(*cv2.minMaxLoc(match)[2], part.width, part.height)


SOURCES = {
    "plain": ("-c:a aac", (202, 360), "yuv420p"),
    "variable rate": ("-vf select='lt(mod(n,7),4)' -fps_mode vfr", (202, 360), "yuv420p"),
    "wide pixels": ("-vf scale=480:360,setsar=4/3", (202, 360), "yuv420p"),
    "odd size": ("-vf scale=637:355,setsar=1 -pix_fmt yuv444p", (200, 354), "yuv420p"),
    "turned": ("-vf transpose", (202, 360), "yuv420p"),
    "10 bits": ("-pix_fmt yuv420p10le", (202, 360), "yuv420p10le"),
    "master": ("-c:v prores_ks -profile:v 0 -c:a pcm_s16le", (202, 360), "yuv422p10le"),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_each_frame_is_its_crop_at_its_time_with_the_sound(kind, samples, tmp_path):
    options, size, pixels = SOURCES[kind]
    video, out = tmp_path / "in.mov", tmp_path / "out.mov"
    ffmpeg("-i", samples / "doorbell" / "video.mp4", *options.split(), video)
    if kind == "turned":
        tag = "-metadata:s:v", "rotate=90"
        ffmpeg("-i", video, "-c", "copy", *tag, video := tmp_path / "turned.mov")
    frames = frames_of(video)
    times = np.array([frame.time for frame in frames])
    timeline = timeline_of(times, face(times, {1.5: 150, 2.5: 450}, 150, 60))
    crops = facetrail.reframe(timeline, video, out, threads=1)

    written, before, after = frames_of(out), streams_of(video), streams_of(out)
    assert [frame.time for frame in written] == pytest.approx(times, abs=1e-4)
    assert crops.boxes[-1, 0] - crops.boxes[0, 0] > 250
    for part, frame in zip(written, frames, strict=True):
        centre = np.subtract(crops.at(frame.time).centre, 0.5)
        expected = cv2.getRectSubPix(frame.bgr(), size, centre)
        assert cv2.absdiff(part.bgr(), expected).mean() < 3
    picture = after["video"]
    assert (picture["width"], picture["height"], picture["pix_fmt"]) == (*size, pixels)
    assert picture.get("sample_aspect_ratio", "1:1") == "1:1" and "side_data_list" not in picture
    assert after["audio"]["codec_name"] == before["audio"]["codec_name"]
    lengths = [float(streams["audio"]["duration"]) for streams in (before, after)]
    assert lengths[0] == pytest.approx(lengths[1], abs=0.03)


def test_a_crop_between_pixels_keeps_to_ten_bits():
    stripes = np.tile(np.repeat(np.uint16([0, 1023]), 4), (8, 4))
    (part,) = cropped([stripes], Box(2.5, 0, 16, 8))
    assert part.max() == 1023 and part[0, 1] == pytest.approx(512, abs=1)


def test_a_picture_that_changes_its_size_is_written_at_the_first(samples, tmp_path):
    for name, size in ("a", "640:360"), ("b", "320:240"):
        clip = samples / "doorbell" / "video.mp4"
        ffmpeg("-i", clip, "-t", 1, "-an", "-vf", f"scale={size},setsar=1", tmp_path / f"{name}.ts")
    video = tmp_path / "joined.ts"
    video.write_bytes((tmp_path / "a.ts").read_bytes() + (tmp_path / "b.ts").read_bytes())
    crops = facetrail.reframe(timeline_of([0.0]), video, tmp_path / "out.mp4", threads=1)
    assert crops.at(1.5) == (92, 0, 136, 240)
    sizes = [(frame.width, frame.height) for frame in frames_of(tmp_path / "out.mp4")]
    assert sizes == [(202, 360)] * len(frames_of(video))


def test_python_follows_a_subject_an_id_or_a_name(samples, tmp_path):
    times, video = np.arange(100) / 25, samples / "doorbell" / "video.mp4"
    timeline = timeline_of(times, face(times, 200, 150), face(times, 500, 150, 50))
    for who in timeline.subject(2), 2, ["b"]:
        crops = facetrail.reframe(timeline, video, tmp_path / "out.mp4", "4:5", who, threads=1)
        assert crops.at(1) == (352, 0, 288, 360)
    with pytest.raises(facetrail.FacetrailError, match="Cy was not recognised"):
        facetrail.reframe(timeline, video, tmp_path / "out.mp4", follow="Cy")


@pytest.fixture
def enrolled(samples, builtin_models):
    with Gallery() as gallery:
        Enroller(builtin_models, gallery).enrol_folder(samples / "people")


def test_the_command_follows_a_name(facetrail, enrolled, samples, tmp_path):
    clip = samples / "gallery"
    done = facetrail("reframe", clip / "video.mp4", "--out", "out.mp4", "--follow", "grace hopper")
    assert (done.returncode, done.stdout) == (0, "Wrote out.mp4, at 304×540.\n"), done.stderr
    truth, inside = read_truth(clip / "gt.txt"), []
    pairs = zip(frames_of(tmp_path / "out.mp4"), frames_of(clip / "video.mp4"), strict=True)
    for part, frame in list(pairs)[::5]:
        for true in truth.frames.get(frame.number, ()):
            if true.counts and truth.names.get(true.id) == "Grace Hopper":
                inside.append(place_of(part, frame).holds(true.box.intersection(frame.bounds)))
    assert len(inside) > 20 and np.mean(inside) >= 0.97


@pytest.mark.parametrize("words", ["--follow 1 id:2", "--follow 1 --follow 2"])
def test_the_command_says_who_did_not_fit(facetrail, samples, words):
    video = samples / "doorbell" / "video.mp4"
    done = facetrail("reframe", video, "--out", "new/out.mkv", *words.split())
    assert done.returncode == 0 and "is not whole in" in done.stderr


def test_without_faces_it_says_so_and_makes_no_data_folder(facetrail, home, tmp_path):
    ffmpeg("-f", "lavfi", "-i", "smptebars=d=0.2", tmp_path / "bars.mp4")
    done = facetrail("reframe", "bars.mp4", "--out", "out.mp4", "--aspect", "1:1")
    assert done.stdout == "Wrote out.mp4, at 240×240.\n" and "No face" in done.stderr
    assert not home.exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("in.mp4 --out in.mp4", "will not be overwritten"),
        ("in.mp4 --out out.png", "must end in"),
        ("gone.mp4 --out out.mp4", "does not exist"),
        (". --out out.mp4", "is a folder"),
        ("in.mp4 other.mp4 --out out.mp4", "one too many"),
        ("in.mp4 --out out.mp4 --aspect 9:0", "such as 9:16"),
        ("in.mp4 --out out.mp4 --follow Nobody", "Nobody"),
        ("in.mp4 --out out.mp4 --follow 99", "no id 99"),
        ("in.mp4 --out out.mp4 --follow Eileen_Collins", "was not recognised"),
    ],
)
def test_a_mistake_gets_one_line_and_no_file(facetrail, enrolled, samples, tmp_path, words, cause):
    (tmp_path / "in.mp4").write_bytes((samples / "doorbell" / "video.mp4").read_bytes())
    done = facetrail("reframe", *(word.replace("_", " ") for word in words.split()))
    assert done.returncode == 1 and cause in done.stderr and done.stderr.count("\n") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["in.mp4"]


@pytest.mark.parametrize(
    ("name", "still"), [("couch", 0.7), ("newspanel", 0.7), ("golf", 0), ("hallway", 0)]
)
def test_real_faces_stay_whole_and_seated_ones_still(name, still, cnn_models, shared, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    from reframe import Scene, counted

    scene = Scene(shared / "scenes" / name)
    timeline = facetrail.timeline(scene.video, cnn_models, threads=1)
    counts = counted(scene, timeline, shots_of(scene.video, threads=1), 9 / 16)
    assert counts["own inside"] >= 0.97 * counts["own"] > 0
    assert counts["still"] >= still * counts["frames"]
