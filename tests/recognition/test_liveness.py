import itertools
import json

import pytest

from facetrail import FacetrailError, Settings, replay
from facetrail.media.drawing import caption

ON = Settings(liveness=True)


@pytest.mark.slow
def test_it_is_off_unless_asked_for_and_needs_its_model(samples, builtin_models):
    clip = samples / "doorbell/video.mp4"
    result = next(each for each in replay(clip, builtin_models) if each.faces)
    assert "live" not in result.to_json()["faces"][0]
    with pytest.raises(FacetrailError, match="liveness needs a model that builtin lacks"):
        next(replay(clip, builtin_models, None, ON))


@pytest.mark.parametrize(
    ("kind", "verdict", "text"), [("live", True, None), ("print", False, "Photo of a face")]
)
def test_it_is_unknown_at_first(face_set, cnn_models, kind, verdict, text):
    results = replay(face_set("nuaa") / f"0007/{kind}-3.mp4", cnn_models, None, ON)
    faces = [face for result in itertools.islice(results, 16) for face in result.faces]
    assert faces[0].live is None and {face.live for face in faces} == {None, verdict}
    assert {caption(face) for face in faces if face.live is not None} == {text}


@pytest.mark.slow
def test_no_print_is_ever_live_and_living_faces_soon_are(face_set, cnn_models):
    def verdicts(clip, seconds):
        results = itertools.takewhile(
            lambda r: r.frame.time <= seconds, replay(clip, cnn_models, None, ON)
        )
        # In one clip a living bystander, of 37 px, stands at the back of the room.
        return {f.live for result in results for f in result.faces if f.box.size > 50} - {None}

    prints = [verdicts(clip, 99) for clip in face_set("nuaa").rglob("print-*.mp4")]
    living = [verdicts(clip, 1) for clip in face_set("nuaa").rglob("live-*.mp4")]
    assert prints == [{False}] * 17 and living.count({True}) >= 12


@pytest.mark.slow
def test_replay_gives_the_final_verdict_from_the_first_frame(facetrail, face_set, shared, tmp_path):
    clip, options = face_set("nuaa") / "0007/live-3.mp4", ["--liveness", "--jsonl", "out.jsonl"]
    done = facetrail("replay", clip, *options, "--models", shared / "models")
    assert done.returncode == 0, done.stderr
    lines = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert {face["live"] for line in lines for face in line["faces"]} == {True}
