import json
import shutil
import subprocess

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facetrail import Gallery, VideoFile
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.core.picture import cut
from facetrail.enrolment import enrol_folder
from facetrail.evaluation.truth import read_truth
from facetrail.redaction import survey
from facetrail.redaction.covers import LEAD, Plan, covers_of
from facetrail.redaction.painting import COVER_YUV, covered_planes
from facetrail.redaction.survey import Survey
from facetrail.redaction.trails import Stretch, Trail
from servers import ffmpeg

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")


def probe(path):
    command = ["ffprobe", "-v", "error", "-of", "json", "-show_streams", "-show_format", path]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def times_of(path):
    with VideoFile(path) as video:
        return [frame.time for frame in video]


def sound_of(path):
    with av.open(str(path)) as container:
        return [bytes(packet) for packet in container.demux(audio=0)]


def covered_share(frame, box):
    luma = cut(frame.luma, box.intersection(frame.bounds), None).astype(int)
    return np.mean(abs(luma - COVER_YUV[0]) <= 4)


def trail_of(*stretches):
    """Each stretch is a list of times and left edges."""
    trail = Trail(Box(0, 0, 40, 40))
    for points in stretches:
        trail.stretches.append(Stretch(weight=1.0))
        for time, left in points:
            trail.stretches[-1].add(time, Box(left, 100, 40, 40))
    return trail


def covers(boxes, face):
    return any(box.intersection(face).area >= 0.999 * face.area for box in boxes)


def test_a_face_is_covered_on_its_way_in_through_a_gap_and_on_its_way_out():
    def walk(*times):
        return [(time, 100 * time) for time in times]

    plan = Plan(covers_of(trail_of(walk(1, 1.1, 1.2), walk(3, 3.1, 3.2)), lambda *_: False))
    assert plan.at(1 - LEAD - 0.05) == []
    for time, left in walk(0.7, 1.0, 1.1, 1.7, 2.1, 2.9, 3.2, 3.5):
        assert covers(plan.at(time), Box(left, 100, 40, 40)), time
    assert plan.at(3.2 + LEAD + 0.05) == []


def test_a_gap_stays_open_only_between_two_kept_stretches():
    trail = trail_of([(1, 50), (1.1, 50)], [(3, 50), (3.1, 50)])
    assert Plan(covers_of(trail, lambda *_: True)).at(2) == []
    for kept in trail.stretches:
        plan = Plan(covers_of(trail, lambda stretch, _, kept=kept: stretch is kept))
        assert covers(plan.at(2), Box(50, 100, 40, 40))


edges, sides = st.floats(-60, 100), st.floats(0.1, 90)


@given(st.builds(Box, edges, edges, sides, sides))
def test_nothing_under_a_cover_reaches_the_output(box):
    inside = np.zeros((46, 62), bool)
    cut(inside, box.intersection(Box(0, 0, 62, 46)), None)[...] = True
    for seed in (1, 2):
        noise = np.random.default_rng(seed).integers(0, 256, (69, 62), np.uint8)
        frame = Frame(av.VideoFrame.from_ndarray(noise.copy(), "yuv420p"), 1, 0.0)
        luma, *chroma = covered_planes(frame, [box])
        full = [luma, *(plane.repeat(2, 0).repeat(2, 1) for plane in chroma)]
        for plane, value in zip(full, COVER_YUV, strict=True):
            assert (plane[inside] == value).all() or not box.intersection(frame.bounds).area
        assert (frame.luma == noise[:46]).all()


def test_a_stranger_who_takes_a_kept_face_s_place_at_a_cut_is_covered(samples, cnn_models):
    truth = read_truth(samples / "cut/gt.txt")
    with Gallery() as gallery, VideoFile(samples / "cut/video.mp4") as video:
        enrol_folder(samples / "people", cnn_models, gallery)
        found, frames = Survey(cnn_models, gallery, ["orl 5", "ORL 8"]), list(video)
    for frame in frames:
        found.add(frame)
    plan, kept = found.plan(), []
    for frame in frames:
        boxes = plan.at(frame.time)
        for true in truth.frames.get(frame.number, ()):
            if truth.names.get(true.id) == "ORL 5":
                kept.append(not covers(boxes, true.box.grown(0.5)))
            elif true.counts and truth.names.get(true.id) != "ORL 8":
                assert covers(boxes, true.box.intersection(frame.bounds)), (frame.number, true.id)
    assert np.mean(kept) > 0.75


def test_a_frame_with_too_many_faces_to_follow_is_covered_whole(samples, cnn_models, monkeypatch):
    monkeypatch.setattr(survey, "MAX_FACES", 2)
    with VideoFile(samples / "cut/video.mp4") as video:
        found, frame = Survey(cnn_models), next(iter(video))
    found.add(frame)
    assert covers(found.plan().at(frame.time), frame.bounds)


@needs_ffmpeg
def test_sound_and_timing_stay_and_all_else_is_dropped(facetrail, samples, shared, tmp_path):
    doorbell, source = samples / "doorbell/video.mp4", tmp_path / "phone.mp4"
    ffmpeg(
        *("-i", doorbell, "-i", samples / "people/Grace Hopper/1.jpg"),
        *("-map", "0:v", "-map", "0:a", "-map", "0:v", "-map", "1", "-c", "copy"),
        *("-c:v:0", "libx264", "-filter:v:0", r"select=not(mod(n\,5))+not(mod(n\,3))"),
        *("-fps_mode:v:0", "vfr", "-disposition:v:0", "default", "-disposition:v:1", "0"),
        *("-disposition:v:2", "attached_pic", "-metadata", "location=+48.8577+002.2950/"),
        *("-metadata", "title=Elsewhere", "-metadata:s:a", "handler_name=Elsewhere", source),
    )
    assert len(probe(source)["streams"]) == 4 and "+48.8577" in str(probe(source))
    done = facetrail("blur", source, "--out", "out.mp4", "--models", shared / "models")
    out = tmp_path / "out.mp4"
    assert done.returncode == 0, done.stderr
    assert [stream["codec_type"] for stream in probe(out)["streams"]] == ["video", "audio"]
    assert "48.85" not in str(probe(out)) and b"Elsewhere" not in out.read_bytes()
    assert sound_of(out) == sound_of(source)
    assert times_of(out) == pytest.approx(times_of(source), abs=1e-3)
    truth = read_truth(doorbell.with_name("gt.txt")).frames
    with VideoFile(out) as video:
        for frame in video:
            for true in truth.get(round(frame.time * 25) + 1, ()):
                assert not true.counts or covered_share(frame, true.box) > 0.95


@needs_ffmpeg
def test_a_face_that_fills_a_large_picture_is_covered(samples, cnn_models, tmp_path):
    photo, clip = samples / "people/ORL 5/1.jpg", tmp_path / "close.mp4"
    ffmpeg("-i", photo, "-vf", "scale=-2:1080,pad=1920:1080:-1:0", "-pix_fmt", "yuv420p", clip)
    with VideoFile(clip) as video:
        found, frame = Survey(cnn_models), next(iter(video))
    found.add(frame)
    assert covers(found.plan().at(0), Box.around(960, 600, 400, 400))


def test_refusals_write_nothing(facetrail, samples, shared, tmp_path):
    video = shutil.copy(samples / "doorbell/video.mp4", tmp_path / "in.mp4")
    models = "--models", shared / "models"
    for arguments, cause in [
        (("--out", "out.mp4", "--models", "builtin"), "needs the CNN detector"),
        (("--out", "out.mp4", "--keep", "Nobody", *models), "'Nobody' is enrolled"),
        (("--out", "in.mp4", *models), "is an input"),
    ]:
        done = facetrail("blur", video, *arguments)
        assert done.returncode == 1 and cause in done.stderr and done.stderr.count("\n") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["in.mp4"]
    assert video.read_bytes() == (samples / "doorbell/video.mp4").read_bytes()
