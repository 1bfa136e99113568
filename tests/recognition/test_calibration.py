from statistics import NormalDist

import numpy as np
import platformdirs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facetrail.recognition import calibration
from facetrail.recognition.calibration import calibration_for, pair_statistics
from facetrail.recognition.chances import (
    FAR_MEAN,
    KNEE,
    ONE_CAMERA_MARGIN,
    SIXTH_MOMENT,
    Crowd,
    nearness,
    tail,
)
from facetrail.recognition.fusion import (
    CLEAN,
    CNN,
    HARD_LIGHT,
    MONOCHROME,
    POOR,
    SETTING,
    TEXTURE,
    FusedEmbedder,
    stack,
)


@given(st.floats(-4, 30))
def test_the_tail_is_normal_up_to_the_knee_and_more_cautious_beyond(excess):
    chance, normal = tail(np.array(excess)), NormalDist().cdf(-excess)
    assert 0 < tail(np.array(excess + 0.1)) < chance <= 1
    assert chance == pytest.approx(normal, rel=1e-3) if excess < KNEE else chance >= 0.999 * normal


def test_the_sixth_moment_is_that_of_the_tail():
    excess = np.linspace(0, 30, 30_000)
    assert np.trapezoid(6 * excess**5 * tail(excess), excess) == pytest.approx(
        SIXTH_MOMENT, abs=0.1
    )


def test_a_larger_gallery_a_shared_camera_and_a_weak_embedder_each_ask_for_more():
    excess, far, near = np.array(5.0), np.array(0.0), np.array(1.0)
    assert Crowd(8, 1).chance(excess, far) == pytest.approx(tail(excess))
    assert Crowd(8, 100).chance(excess, far) == pytest.approx(100 * tail(excess - FAR_MEAN))
    assert Crowd(8, 1).chance(excess, near) == pytest.approx(tail(excess - ONE_CAMERA_MARGIN))
    assert Crowd(5, 1).chance(excess, near) > 2 * Crowd(8, 1).chance(excess, near)
    assert 1 < Crowd(5, 100).chance(excess, far) / Crowd(8, 100).chance(excess, far) < 2


def test_people_who_score_as_if_from_one_camera_each_add_a_chance_there():
    excess, near = np.array(5.0), np.array(1.0)
    alone = Crowd(8, 1).chance(excess, near)
    assert Crowd(8, 12).chance(excess, near) == pytest.approx(alone)
    assert Crowd(8, 12, near_mean=0).chance(excess, near) == pytest.approx(12 * alone)


@given(st.floats(-3, 12), st.floats(0, 1), st.integers(1, 10_000), st.floats(-1, 1))
def test_neither_a_track_nor_a_closer_setting_ever_asks_for_less(excess, near, size, mean):
    crowd, excess, near = Crowd(6, size, mean, mean + 0.2), np.array(excess), np.array(near)
    photo = crowd.chance(excess, near)
    assert crowd.chance(excess, near / 2) <= photo <= crowd.chance(excess, near, track=True)


def test_only_the_colours_of_two_clear_views_rule_out_one_camera(embedded):
    def view(skin=0, background=0, poor=0, monochrome=0):
        values = embedded[0][0].values.copy()
        values[SETTING] = skin, 0, 0, background, 0, 0
        values[POOR], values[MONOCHROME] = poor, monochrome
        return values[None]

    assert nearness(view(skin=6), view()) == 1
    assert nearness(view(background=6), view()) == 0
    assert nearness(view(background=6, poor=1), view()) == 1
    assert nearness(view(background=6), view(poor=1)) == 1
    assert nearness(view(background=6, monochrome=1), view(monochrome=1)) == 1


def test_a_crowd_of_look_alikes_raises_the_bar_and_someone_enrolled_twice_does_not():
    scores, far = np.random.default_rng(0).normal(size=5000), np.zeros(5000)
    alike = Crowd.measured(8, 100, 1 + 0.9 * scores, far, far + 1)
    assert (alike.far_mean, alike.spread) == pytest.approx((1, 0.9), abs=0.06)
    assert Crowd.measured(8, 2, np.array([12.0]), np.ones(1), np.ones(1)) == Crowd(8, 2)


def test_an_embedder_that_tells_nothing_gets_no_weight(embedded):
    rows = np.array([stack(photos) for photos in embedded])
    noise = np.random.default_rng(0).normal(size=rows[..., CNN].shape)
    rows[..., CNN] = noise / np.linalg.norm(noise, axis=2, keepdims=True)
    assert pair_statistics(rows, rows, 0.5)[0] > 0.99
    rows[..., CNN] = rows[0, 0, CNN]
    weight, cnn_mean, _, spread, _ = pair_statistics(rows, rows, 0.5)
    texture = rows[..., TEXTURE].reshape(256, -1)
    assert cnn_mean == pytest.approx(1 - weight, abs=1e-3)
    assert 0.5 < spread / weight / (texture @ texture.T).std() <= 1


def test_texture_counts_more_in_hard_light_and_beside_a_weaker_cnn(builtin_models, cnn_models):
    weak, strong = (
        calibration_for(FusedEmbedder(m)).table[0, 0] for m in (builtin_models, cnn_models)
    )
    assert weak[0] > strong[0] + 0.1
    assert strong[HARD_LIGHT - CLEAN] > strong[0] + 0.1


def test_strangers_exceed_their_own_calibration_by_nothing(builtin_models, embedded):
    rows = stack([photo for photos in embedded for photo in photos[5:]])
    excess = calibration_for(FusedEmbedder(builtin_models)).compare(rows, rows).excess
    person = np.arange(len(rows)) // 3
    others = excess[person[:, None] != person]
    assert (others.mean(), others.std()) == pytest.approx((0, 1), abs=0.2)


@pytest.mark.parametrize("damage", [b"", b"not an array", "cut", "other shape"])
def test_calibration_runs_once_and_again_if_its_cache_is_damaged(
    builtin_models, monkeypatch, tmp_path, damage
):
    embedder = FusedEmbedder(builtin_models)
    expected, runs = calibration_for(embedder), []
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(calibration, "calibrate", lambda _: runs.append(1) or expected)
    for _ in range(2):
        assert (calibration_for(embedder).table == expected.table).all()
    assert len(runs) == 1
    (file,) = platformdirs.user_cache_path("facetrail").iterdir()
    if damage == "other shape":
        np.save(file, np.ones(3))
    else:
        file.write_bytes(file.read_bytes()[:-9] if damage == "cut" else damage)
    assert (calibration_for(embedder).table == expected.table).all()
    assert len(runs) == 2


def test_calibration_repeats_exactly_and_needs_no_cache(builtin_models, monkeypatch, tmp_path):
    embedder = FusedEmbedder(builtin_models)
    expected = calibration_for(embedder)
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert (calibration_for(embedder).table == expected.table).all()
