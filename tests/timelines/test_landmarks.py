"""`replay --landmarks`, live, in hindsight and on a saved timeline."""

import json

import numpy as np
import pytest
from benchmarks.synthetic import Head, wall, write_video
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import facetrail
from enrolment.scenes import GRACE
from facetrail.cli.main import make_app
from facetrail.timelines.analysis import BOX
from facetrail.timelines.landmarks import SAMPLE, along


@pytest.fixture(scope="module")
def walk(builtin_models, tmp_path_factory):
    """A face that moves 3 px a frame."""
    head, pictures = Head.of(GRACE, builtin_models), [wall(320, 240) for _ in range(40)]
    for step, pixels in enumerate(pictures):
        head.draw(pixels, 90 + 3 * step, 120, 80)
    return write_video(tmp_path_factory.mktemp("walk") / "walk.mp4", pictures)


@pytest.fixture
def replay(walk, tmp_path):
    def run(*options):
        words = ["replay", walk, "--jsonl", tmp_path / "out.jsonl", *options]
        CliRunner().invoke(make_app(["replay"]), [*map(str, words)], catch_exceptions=False)
        lines = (tmp_path / "out.jsonl").read_text().splitlines()
        return [face for line in lines for face in json.loads(line)["faces"]]

    return run


@pytest.mark.parametrize("mode", [[], ["--as-live"], ["--no-skim"]])
def test_every_frame_gains_landmarks_and_pose_and_nothing_else_changes(
    replay, builtin_models, mode
):
    plain, faces = replay(*mode), replay(*mode, "--landmarks")
    shapes = np.array([face.pop("landmarks") for face in faces])
    poses = [face.pop("pose") for face in faces]
    assert faces == plain and len(faces) == 40
    shapes[..., 0] -= 3 * np.arange(40)[:, None]
    assert np.abs(shapes - shapes[0]).max() < 0.07 * 80
    (photo,) = facetrail.PhotoIdentifier(builtin_models).identify(GRACE)
    assert all(pose == pytest.approx(photo.pose._asdict(), abs=10) for pose in poses)


def test_a_saved_timeline_gives_as_much_and_keeps_its_edits(replay, walk, builtin_models):
    fresh = replay("--landmarks")
    with facetrail.Gallery() as gallery:
        timeline = facetrail.timeline(walk, builtin_models, gallery).split(1, 21)
        timeline = timeline.named(timeline.subjects[1].id, "Ada")
        facetrail.save_timeline(timeline, walk, builtin_models, gallery)
    with pytest.raises(facetrail.FacetrailError, match="landmarks=True"):
        _ = timeline.faces_at(0)[0].pose
    saved = replay("--landmarks")
    assert [face["name"] for face in saved] == [None] * 20 + ["Ada"] * 20
    assert [(f["landmarks"], f["pose"]) for f in saved] == [
        (f["landmarks"], f["pose"]) for f in fresh
    ]


def test_the_video_shows_them(replay, tmp_path):
    pictures = []
    for options in [], ["--landmarks"]:
        faces = replay("--out", tmp_path / "out.mp4", *options)
        with facetrail.VideoFile(tmp_path / "out.mp4") as video:
            pictures.append(next(iter(video)).bgr().astype(int))
    x, y = map(round, faces[0]["landmarks"][0])
    assert (pictures[1] - pictures[0])[y - 2 : y + 2, x - 2 : x + 2].max() > 60


@given(st.sets(st.integers(0, 19)), st.floats(-20, 20))
def test_points_go_with_their_own_box_through_frames_without_a_sample(sampled, speed):
    """A second face is beside it, and its roll passes from 359° to 1°."""
    boxes = np.array([(n, n / 25, (speed * n, 0, 50, 50), False) for n in range(20)], BOX)
    rows = [
        (n / 25, (speed * n + x, 25), (speed * n + x + 7, 20) * 6, (359 + n / 9) % 360)
        for n in range(20)
        for x in [60, 25][: 1 + (n in sampled)]
    ]
    found = along(np.array(rows, SAMPLE), boxes)
    if sampled:
        assert found[:, 0] == pytest.approx(speed * np.arange(20) + 32, abs=0.01)
        assert np.cos(np.radians(found[:, -1])).min() > 0.999
    else:
        assert np.isnan(found).all()
