"""Small cases whose scores can be worked out on paper."""

import pytest

from facetrail.core.geometry import Box
from facetrail.core.results import FaceState, TrackedFace
from facetrail.evaluation.naming import NamingScores
from facetrail.evaluation.scorer import Scorer, Scores, score_tables
from facetrail.evaluation.truth import Truth, TruthBox


def place(person):
    return Box(100 * person, 0, 50, 50)


def face(person, name=None, track=None):
    return TrackedFace(track or person, place(person), FaceState.DETECTED, name)


def score(people, frames, names=None, enrolled=None):
    boxes = [TruthBox(person, place(person)) for person in people]
    scorer = Scorer(Truth(dict.fromkeys(range(1, len(frames) + 1), boxes), names), enrolled)
    for index, faces in enumerate(frames):
        scorer.add_faces(index + 1, index / 2, faces)
    return scorer.scores()


def test_a_new_id_halfway_costs_half_the_identity_and_one_switch():
    scores = score([1], [[face(1)]] * 5 + [[face(1, track=9)]] * 5)
    tracking = scores.tracking
    assert (tracking.idf1, tracking.mota, tracking.switches) == (0.5, 0.9, 1)
    assert tracking.hota == pytest.approx(0.5**0.5)
    assert scores.naming is None


def test_right_wrong_missed_and_stray_names():
    frames = [
        [face(2), face(3)],
        [face(1), face(2), face(3)],
        [face(1, "Bob"), face(2), face(3)],
        [face(1, "ann"), face(2), face(3, "Bob")],
        [face(1, "ann"), face(2), face(3), face(8, "Bob"), face(9)],
    ]
    scores = score([1, 2, 3], frames, {1: "Ann", 2: "Bob"})
    assert scores.naming == NamingScores(2, 2, 7, stray=1, waits=(1.5,), never_named=1)
    assert score_tables({"clip": scores}, {})[1][1] == [
        ["clip", "2", "2", "7", "1", "1.50 s, 1 never"]
    ]


def test_someone_who_is_not_enrolled_is_due_no_name():
    naming = score([1], [[face(1)], [face(1, "Bob")]], {1: "Ann"}, enrolled=["Bob"]).naming
    assert (naming.missed, naming.wrong, naming.never_named) == (0, 1, 0)
    assert naming.time_to_name is None


def test_totals_count_names_only_where_there_are_some():
    late = score([1], [[face(1)], [face(1, "Ann")]], {1: "Ann"})
    prompt = score([1], [[face(1, "Ann")]], {1: "Ann"})
    total = Scores.total([late, prompt, score([1], [[]])]).to_json()
    assert (total["recall"], total["truth_boxes"]) == (75, 4)
    assert (total["names"]["right"], total["names"]["time_to_name"]) == (2, 0.25)


def test_truth_that_outlasts_the_video_is_pointed_out(caplog):
    scorer = Scorer(Truth({n: [TruthBox(1, place(1))] for n in (1, 2, 3)}))
    scorer.add_faces(1, 0, [face(1)])
    scorer.scores(partial=True)
    assert not caplog.text
    assert scorer.scores().tracking.recall == 1
    assert "goes on to frame 3, but the video ended at frame 1" in caplog.text


def test_many_ids_need_no_table_of_all_pairs():
    ids = range(1, 5001)
    scorer = Scorer(Truth({id: [TruthBox(id * 10**9, place(1))] for id in ids}))
    for id in ids:
        scorer.add_faces(id, id, [face(1, track=id)])
    assert scorer.scores().tracking.idf1 == 1
