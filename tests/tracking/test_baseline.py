"""Holds the tracking scores on real video to `baseline.json`."""

import functools
import json
from pathlib import Path

import pytest
from benchmarks.variations import score

from facetrail import Enroller, Gallery, Recogniser, replay, timeline
from facetrail.evaluation.scorer import Scorer
from facetrail.evaluation.truth import read_truth

BASELINE = json.loads(Path(__file__).with_name("baseline.json").read_text())
# Processors round differently, and one rejoin that then goes the other way moves IDF1 by 3.
SLACK = {"idf1": 4.0, "recall": 1.5, "precision": 2.0}


@functools.cache
def scores_of(models, data, clip):
    with Recogniser(models) as recogniser:
        return score(data, clip, recogniser)


@pytest.mark.slow
@pytest.mark.parametrize(("models", "clip"), [(m, c) for m in BASELINE for c in BASELINE[m]])
def test_scores_keep_to_the_baseline(request, shared, models, clip):
    scores = scores_of(request.getfixturevalue(models), shared, clip)
    expected = BASELINE[models][clip]
    for name, slack in SLACK.items():
        assert 100 * getattr(scores, name) >= expected[name] - slack, name
    assert scores.switches <= expected["switches"] + 3


@pytest.mark.slow
def test_hindsight_which_leaves_frames_out_tracks_as_well(shared, cnn_models):
    """As a mean: the boxes of `boy` lie near an IoU of 0.5, and its score moves by 6 with luck."""
    clips, lost = [clip for clip in BASELINE["cnn_models"] if " " not in clip], 0.0
    for clip in clips:
        video = next(shared.glob(f"*/{clip}/video.*"))
        scorer = Scorer(read_truth(video.with_name("gt.txt")))
        scores = scorer.final(timeline(video, cnn_models, threads=1)).tracking
        lost += BASELINE["cnn_models"][clip]["idf1"] - 100 * scores.idf1
    assert lost / len(clips) <= 1


@pytest.mark.slow
@pytest.mark.parametrize("turn", ["sideways", "upside-down"])
def test_a_turned_camera_scores_like_an_upright_one(shared, cnn_models, turn):
    upright = scores_of(cnn_models, shared, "chokepoint")
    assert scores_of(cnn_models, shared, f"chokepoint {turn}").idf1 >= upright.idf1 - 0.03


@pytest.mark.slow
def test_hardly_a_box_on_the_sofa_is_on_no_face(shared, cnn_models):
    assert scores_of(cnn_models, shared, "sofa").precision >= 0.98


@pytest.mark.slow
def test_the_singer_is_named_under_his_first_id_and_nobody_else_is(shared, cnn_models):
    folder = shared / "video" / "stage"
    with Gallery() as gallery:
        Enroller(cnn_models, gallery).enrol_folder(folder / "people")
        results = replay(folder / "video.mp4", cnn_models, gallery)
        named = [
            (result.frame.time, face) for result in results for face in result.faces if face.name
        ]
    assert {(face.id, face.name) for _, face in named} == {(1, "Lin-Manuel Miranda")}
    assert sum(2.7 < time < 7 for time, _ in named) > 100
    assert named[0][0] < 0.7
