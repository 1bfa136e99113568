import cv2
import numpy as np
import pytest
from benchmarks.synthetic import Head, wall
from hypothesis import given
from hypothesis import strategies as st

from facetrail.core.geometry import Box
from facetrail.tracking import association, flow
from facetrail.tracking.association import assign, assign_lost
from facetrail.tracking.kalman import BoxFilter


@pytest.fixture
def shot(samples, builtin_models):
    head = Head.of(samples / "people" / "Grace Hopper" / "1.jpg", builtin_models)

    def draw(x, y, width):
        pixels = wall(640, 480)
        box = head.draw(pixels, x, y, width)
        return cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), box

    return draw


@pytest.mark.parametrize("width", [24, 70, 200])
def test_flow_carries_a_box_at_any_size(shot, width):
    (first, box), (second, truth) = (
        shot(300, 240, width),
        shot(300 + width / 6, 240 - width / 12, width),
    )
    _, moved = flow.follow(second, [flow.Move(flow.seed(first, box), box, box)])[0]
    assert moved.iou(truth) > 0.88 > box.iou(truth) + 0.15


def test_flow_follows_growth(shot):
    (first, box), (second, _) = shot(300, 240, 100), shot(300, 240, 105)
    _, moved = flow.follow(second, [flow.Move(flow.seed(first, box), box, box)])[0]
    assert moved.width == pytest.approx(105, abs=2)


def test_flow_gives_up_when_the_face_is_gone(shot):
    first, box = shot(300, 240, 70)
    noise = np.random.default_rng(0).integers(0, 255, first.shape, np.uint8)
    assert flow.follow(noise, [flow.Move(flow.seed(first, box), box, box, still=3)]) == [None]


def test_the_filter_steps_by_seconds_not_by_frames():
    time, kalman = 0.0, BoxFilter(Box(0, 0, 50, 50))
    for step in [0.02, 0.1, 0.04, 0.07] * 4:
        time += step
        kalman.predict(step)
        kalman.correct_position(Box(100 * time, 0, 50, 50), 1.0)
    kalman.predict(0.5)
    assert kalman.box.left == pytest.approx(100 * (time + 0.5), abs=2)


def test_flow_and_the_filter_steady_a_jittering_detector():
    jitter = np.random.default_rng(0).normal(0, 2, 100)
    kalman, lefts = BoxFilter(Box(0, 0, 80, 80)), []
    for offset in jitter:
        before = kalman.box
        kalman.predict(0.04)
        kalman.correct_motion(before, before, 0.04)
        kalman.correct_position(Box(offset, 0, 80, 80), 1.0)
        lefts.append(kalman.box.left)
    assert np.diff(lefts).std() < np.diff(jitter).std() / 2


def test_assignment_is_optimal_where_greed_is_not():
    tracks = [Box(0, 0, 10, 10), Box(4, 0, 10, 10)]
    faces = [Box(1, 0, 10, 10), Box(-3, 0, 10, 10), Box(90, 0, 10, 10)]
    assert assign(tracks, faces, 0.3) == [(0, 1), (1, 0)]


def test_the_reach_for_a_lost_face_grows_with_its_uncertainty_but_not_for_ever():
    def reaches(deviation, face):
        return bool(assign_lost([(Box(0, 0, 40, 40), deviation)], [face]))

    near, further, far = (Box(left, 0, 40, 40) for left in (40, 68, 100))
    assert [reaches(0.05, face) for face in (near, further, far)] == [True, False, False]
    assert [reaches(5.0, face) for face in (near, further, far)] == [True, True, False]
    assert not reaches(5.0, Box.around(20, 20, 100, 100))


def test_faces_that_flow_carries_together_move_as_each_would_alone(shot):
    (first, box), (second, _) = shot(300, 240, 120), shot(309, 236, 120)
    parts = [box, box.grown(0.6), box._replace(left=20, top=20), box.grown(1.3)]
    moves = [flow.Move(flow.seed(first, part), part, part, still=1) for part in parts]
    together = flow.follow(second, moves)
    assert together[2][1] is parts[2]  # the wall has not changed
    for move, (_, moved) in zip(moves, together, strict=True):
        assert moved == pytest.approx(flow.follow(second, [move])[0][1], abs=0.3)


@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(1, 4))
def test_the_assignment_is_optimal_also_where_no_solver_is_asked(seed, tracks, faces):
    gains = np.random.default_rng(seed).normal(size=(tracks, faces))
    pairs, positive = association._best_pairs(gains), gains.clip(0)
    best = positive[association.solver()(positive, maximize=True)].sum()
    assert sum(gains[pair] for pair in pairs) == pytest.approx(best)
    assert len(dict(pairs)) == len({face for _, face in pairs}) == len(pairs)
