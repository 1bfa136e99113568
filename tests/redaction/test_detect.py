"""The search spares work, and is spread over cores. Neither may cost a face its cover."""

import json
import shutil

import cv2
import numpy as np
import pytest
from benchmarks.synthetic import Head, frames_of, wall
from benchmarks.synthetic import write_video as write_clip

from facetrail import VideoFile
from facetrail.core.geometry import Box
from facetrail.redaction import Redaction, detect, survey
from redaction.test_blur import grey_share, hides, needs_ffmpeg
from servers import ffmpeg


@pytest.fixture(scope="module")
def head(samples, cnn_models):
    return Head.of(samples / "people/Grace Hopper/1.jpg", cnn_models)


@pytest.mark.parametrize("width", [16, 40, 200])
def test_a_face_that_shows_for_one_frame_of_a_pan_is_covered(head, cnn_models, width):
    """Seven frames apart, they fall on each frame between two searches of the whole picture."""
    scene, random = wall(800, 360), np.random.default_rng(width)
    pictures = [scene[:, 2 * n : 640 + 2 * n].copy() for n in range(36)]
    places = {n: random.uniform((130, 140), (510, 220)) for n in range(3, 36, 7)}
    boxes = {n: head.draw(pictures[n], *place, width) for n, place in places.items()}
    redaction = Redaction(survey(frames_of(pictures), cnn_models))
    assert all(hides(redaction.covers_at(n / 25), box, 0.9) for n, box in boxes.items())


@pytest.mark.parametrize("first", [7, 11, 16])
def test_a_sideways_face_is_covered_from_its_first_frame(head, cnn_models, first):
    before = wall(320, 160)
    head.draw(before, 80, 80, 40)
    after = before.copy()
    head.draw(after, 240, 80, 40)
    after[:, 160:] = np.rot90(after[:, 160:].copy())
    before[:, 160:] = np.rot90(before[:, 160:].copy())
    redaction = Redaction(survey(frames_of([before] * first + [after] * 15), cnn_models))
    assert hides(redaction.covers_at(first / 25), Box.around(240, 80, 40, 40))


@pytest.fixture
def in_parts(monkeypatch, tmp_path_factory):
    """`in_parts(path, models, seconds)` searches a file anew."""

    def search(path, models, seconds, **options):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        monkeypatch.setattr(detect, "PART_LENGTH", seconds)
        with VideoFile(path) as video:
            return survey(video, models, **options)

    return search


@pytest.mark.slow
def test_parts_leave_no_seam_and_cores_change_nothing(head, cnn_models, in_parts, tmp_path):
    """Four parts of 6 s. A face slides in over the first seam and out over the third, each time
    for longer than the parts overlap. Another is lost for a second at the middle one.
    """
    pictures, shown = [], []
    for time in np.arange(240) / 10:
        pixels, x = wall(280, 160), np.interp(time, (2, 10, 14, 22), (-25, 5, 5, -25))
        boxes = (
            head.draw(pixels, x + 30 * (10 <= time <= 14), 80, 60),
            head.draw(pixels, 200, 80, 50),
        )
        if 11.5 < time < 12.5:
            cv2.rectangle(pixels, (150, 20), (250, 140), (90, 90, 90), cv2.FILLED)
        pictures.append(pixels)
        shown.append([box.intersection(Box(0, 0, 280, 160)) for box in boxes])
    clip = write_clip(tmp_path / "in.mp4", pictures, 10)
    whole = Redaction(in_parts(clip, cnn_models, 1000))
    one, two = (in_parts(clip, cnn_models, 6, threads=n, embed=True) for n in (1, 2))
    for field in "frames", "observations", "views":
        assert getattr(one, field).tobytes() == getattr(two, field).tobytes()
    assert one.times == pytest.approx(whole.detected.times)
    parts, hidden = Redaction(one), 0
    for time, boxes in zip(one.times, shown, strict=True):
        assert len(parts.covers_at(time)) <= max(len(whole.covers_at(time)), 2)
        for box in (box for box in boxes if hides(whole.covers_at(time), box, 0.9)):
            assert hides(parts.covers_at(time), box, 0.85), time
            hidden += 1
    assert hidden > 400
    assert len(set(one.rows["tracklet"])) == len(set(whole.detected.rows["tracklet"]))


@pytest.mark.slow
def test_a_face_that_is_half_out_at_a_seam_is_not_followed_past_a_cut(
    head, cnn_models, in_parts, tmp_path
):
    pictures = [wall(200, 160, seed=n >= 70) for n in range(120)]
    for n, pixels in enumerate(pictures[:70]):
        head.draw(pixels, np.interp(n, (30, 55, 70), (40, -8, -10)), 80, 60)
    clip = write_clip(tmp_path / "in.mp4", pictures, 10)
    redaction = Redaction(in_parts(clip, cnn_models, 6, threads=1))
    assert [n for n in range(120) if redaction.covers_at(n / 10)] == list(range(70))


@needs_ffmpeg
@pytest.mark.slow
@pytest.mark.parametrize("fault", ["cut off", "late start", "no index"])
def test_parts_give_the_frames_of_an_odd_file_as_they_play(cnn_models, in_parts, tmp_path, fault):
    clip = tmp_path / "in.mkv"
    source = "-f", "lavfi", "-i", "testsrc2=96x64:r=4:d=60,noise=alls=20:allf=t", "-g", "20"
    ffmpeg(*source, *(("-live", "1") if fault == "no index" else ()), clip)
    if fault == "cut off":
        clip.write_bytes(clip.read_bytes()[: clip.stat().st_size * 2 // 3])
    if fault == "late start":  # its first frames cannot be decoded
        ffmpeg("-i", clip, "-ss", "2", "-c", "copy", "-copyinkf", clip := tmp_path / "late.mkv")
    with VideoFile(clip) as video:
        times = [frame.time for frame in video]
    assert in_parts(clip, cnn_models, 15, threads=1).times == pytest.approx(times)


@pytest.mark.slow
def test_keep_takes_the_ids_that_replay_prints(facetrail, samples, shared, tmp_path):
    clip, models = samples / "cut/video.mp4", ("--models", shared / "models")
    assert facetrail("replay", clip, "--jsonl", "faces.jsonl", *models).returncode == 0
    frames = [json.loads(line) for line in (tmp_path / "faces.jsonl").read_text().splitlines()]
    last = max(face["id"] for frame in frames for face in frame["faces"])
    done = facetrail("blur", clip, "--out", "out.mp4", "--style", "solid", "--keep", last, *models)
    assert done.returncode == 0, done.stderr
    hidden = {True: [], False: []}
    with VideoFile(tmp_path / "out.mp4") as video:
        for frame, listed in zip(video, frames, strict=True):
            for face in listed["faces"]:
                middle = Box(*face["box"]).grown(0.6)
                hidden[face["id"] == last].append(grey_share(frame, middle) > 0.95)
    assert np.mean(hidden[True]) < 0.15 and all(hidden[False])


@pytest.mark.slow
def test_a_folder_comes_out_the_same_on_any_number_of_cores(facetrail, samples, shared, tmp_path):
    shutil.copytree(samples / "people", tmp_path / "in")
    assert facetrail("enroll", "in", "--models", shared / "models").returncode == 0
    outputs = []
    for threads in "1", "3":
        options = "--threads", threads, "--keep", "Grace Hopper", "--models", shared / "models"
        done = facetrail("blur", "in", "--out", threads, *options)
        assert done.returncode == 0 and not done.stderr
        outputs.append([path.read_bytes() for path in sorted((tmp_path / threads).rglob("*.*"))])
    assert outputs[0] == outputs[1] and len(outputs[0]) == len([*tmp_path.glob("in/*/*")])
