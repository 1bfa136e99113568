"""How the crop moves, for made-up faces in a picture of 1280 × 720."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facetrail import FacetrailError
from facetrail.reframing.crops import crop_size, parse_aspect, plan_crops
from facetrail.reframing.shots import SourceShot
from reframing.staging import face, timeline_of

TIMES = np.arange(500) / 25
JITTER = np.random.default_rng(0).normal(0, 2, len(TIMES))
MIDDLE = 438  # the left edge of a crop of 404 px in the middle


def planned(*faces, cuts=(), follow=(), aspect=9 / 16, size=(1280, 720), bars=(0, 0), times=TIMES):
    shots = [SourceShot(own, *size, bars) for own in np.split(times, times.searchsorted(cuts))]
    return plan_crops(timeline_of(times, *faces), shots, aspect, follow)


def moves(crops):
    """The times of the frames whose crop is not that of the frame before."""
    return crops.times[1:][np.diff(crops.boxes, axis=0).any(axis=1)]


def is_smooth(crops):
    """It takes over a third of a second to reach a crop's width a second."""
    return abs(np.diff(crops.boxes[:, 0], 2)).max() * 25**2 < 3 * 404


def test_it_is_still_while_the_face_sways():
    crops = planned(face(TIMES, 900 + 50 * np.sin(TIMES) + JITTER))
    assert not len(moves(crops))
    assert crops.at(5).centre[0] == pytest.approx(900, abs=5)
    assert not (crops.boxes % 2).any()


def test_it_eases_from_rest_to_rest_and_starts_before_the_face():
    walker = face(TIMES, np.interp(TIMES, [8, 10], [300, 900]) + JITTER)
    crops = planned(walker)
    assert crops.holds(walker).all() and is_smooth(crops)
    assert 6.5 < moves(crops)[0] < 8 and moves(crops)[-1] < 11.5
    assert np.diff(crops.boxes[:, 0]).min() > -0.2  # it does not swing back
    assert [crops.at(time).centre[0] for time in (0, 19)] == pytest.approx([300, 900], abs=8)


def test_a_slow_drift_is_met_by_a_few_pans_and_no_creeping():
    drifter = face(TIMES, {0: 500, 20: 800})
    crops = planned(drifter)
    assert crops.holds(drifter).all() and len(moves(crops)) < 0.2 * len(TIMES)


def test_it_cuts_at_a_cut_even_if_boxes_run_over_it():
    crops = planned(
        face(TIMES, 300, during=(0, 10.08)), face(TIMES, 1000, during=(10.08, 20)), cuts=[10]
    )
    assert moves(crops).tolist() == [10]
    assert [crops.at(time).centre[0] for time in (9.96, 10)] == [300, 1000]


def test_it_stays_across_a_cut_at_which_the_face_does():
    assert not len(moves(planned(face(TIMES, {10: 700, 10.04: 712}), cuts=[10.04])))


def test_an_unsure_cut_stands_only_where_the_face_jumps():
    parts = np.split(TIMES, [100, 200, 400])
    shots = [SourceShot(times, 1280, 720, sure=False) for times in parts]
    jumper = face(TIMES, {7.96: 300, 8: 1000}, during=(0, 12))
    assert moves(plan_crops(timeline_of(TIMES, jumper), shots, 9 / 16)).tolist() == [8]


def test_two_are_held_if_they_fit_and_else_the_more_prominent():
    one, near, far = face(TIMES, 500), face(TIMES, 740, size=90), face(TIMES, 1000, size=90)
    crops = planned(one, near)
    assert crops.holds(one).all() and crops.holds(near).all()
    assert planned(one, far).at(3).centre[0] == 500
    assert planned(one, face(TIMES, 700, size=30)).at(3).centre[0] == 500


def test_it_does_not_switch_between_people_who_take_turns_at_being_larger():
    left = face(TIMES, 300, size=100 + 15 * np.sin(TIMES))
    right = face(TIMES, 980, size=100 - 15 * np.sin(TIMES))
    passer_by = face(TIMES, 640, size=200, during=(9, 10))
    assert not len(moves(planned(left, right, passer_by)))


def test_it_pans_to_who_takes_over():
    first, second = face(TIMES, 300, during=(0, 10)), face(TIMES, 900, during=(10, 20))
    crops = planned(first, second)
    assert is_smooth(crops) and moves(crops)[0] > 7.5 and moves(crops)[-1] < 12.5
    assert [crops.at(time).centre[0] for time in (0, 19)] == [300, 900]


def test_the_chosen_are_followed_and_awaited_and_others_only_without_them():
    star = face(TIMES, 300, size=200)
    extra = face(TIMES, 1000, size=40, during=(8, 12))
    crops = planned(star, extra[(extra["time"] < 9) | (extra["time"] > 11.5)], follow={2})
    assert crops.holds(extra).all() and is_smooth(crops)
    assert [crops.at(time).centre[0] for time in (1, 10, 19)] == [300, 1000, 300]


def test_of_the_chosen_as_many_are_held_as_fit():
    faces = [face(TIMES, x, size=size) for x, size in [(200, 90), (700, 80), (950, 30)]]
    crops = planned(*faces, follow={1, 2, 3})
    assert [crops.holds(each).mean() for each in faces] == [0, 1, 1]


def test_a_chosen_one_who_joins_late_is_held_too():
    first, second = face(TIMES, 500), face(TIMES, 750, size=60, during=(18.5, 20))
    crops = planned(first, second, follow={1, 2})
    assert crops.holds(first).all() and crops.holds(second).all()


@pytest.mark.parametrize(("x", "left"), [(665, 312), (745, 292)])
def test_a_bystander_is_not_cut_in_two_where_a_little_shift_avoids_it(x, left):
    crops = planned(face(TIMES, 500), face(TIMES, x), follow={1})
    assert crops.boxes[:, 0] == pytest.approx(left, abs=4)


def test_with_nobody_it_is_in_the_middle_or_stays_where_they_left():
    assert (planned().boxes == [MIDDLE, 0, 404, 720]).all()
    crops = planned(face(TIMES, 1000, during=(3, 6)), cuts=[10])
    assert moves(crops).tolist() == [10]
    assert (crops.at(0).centre[0], crops.at(10).left) == (1000, MIDDLE)


@pytest.mark.parametrize("size", [60, 150, 230])
def test_a_wide_crop_of_a_tall_picture_leaves_headroom(size):
    crop = planned(face(TIMES, 360, 700, size), aspect=16 / 9, size=(720, 1280)).at(1)
    assert (crop.left, crop.width, crop.height) == (0, 720, 404)
    assert crop.top < 700 - 0.7 * size and 700 + size / 2 < crop.bottom
    assert 0.3 < (700 - 0.1 * size - crop.top) / crop.height < 0.46  # the eyes


def test_a_face_that_is_wider_than_the_crop_is_centred_and_does_not_shake_it():
    crops = planned(face(TIMES, 700 + 5 * JITTER, size=420))
    assert not len(moves(crops)) and crops.at(0).centre[0] == pytest.approx(700, abs=4)


def test_black_bars_stay_outside():
    assert planned(face(TIMES, 230), bars=(160, 0)).at(0).left == 160
    assert planned(face(TIMES, 600), bars=(500, 0)).at(0).left == pytest.approx(MIDDLE, abs=2)


@pytest.mark.slow
def test_two_hours_in_one_shot_are_planned_as_twenty_seconds_are():
    times = np.arange(36_000) / 5
    pacer = face(times, np.interp(times % 20, [4, 6, 14, 16], [300, 900, 900, 300]))
    crops = planned(pacer, times=times)
    assert crops.holds(pacer).all()
    assert crops.boxes[-200:-100] == pytest.approx(crops.boxes[100:200], abs=4)


@given(
    st.integers(0, 2**32),
    st.integers(1, 150),
    st.tuples(st.integers(2, 2000), st.integers(2, 2000)),
    st.floats(0.1, 10),
)
def test_any_faces_cuts_and_timing_give_one_size_inside_the_picture(seed, count, size, aspect):
    random = np.random.default_rng(seed)
    times = np.cumsum(random.choice([0.001, 0.04, 0.2, 30], count, p=[0.1, 0.6, 0.28, 0.02]))
    faces = []
    for _ in range(random.integers(6)):
        x, y = (random.uniform(-0.2, 1.2) + random.normal(0, 0.05, count).cumsum() for _ in "xy")
        start, end = np.sort(random.choice(times, 2))
        boxes = face(times, x * size[0], y * size[1], random.uniform(5, 300), (start, end + 1))
        faces.append(boxes)
    cuts = np.unique(random.choice(times[1:], 3)) if count > 1 else ()
    shape = {"aspect": aspect, "size": size, "bars": random.uniform(0, 50, 2)}
    crops = planned(*faces, cuts=cuts, follow={1, 3}, times=times, **shape)
    assert len(crops.boxes) == count and (crops.boxes[:, 2:] == crop_size(*size, aspect)).all()
    assert (crops.boxes[:, :2] >= 0).all()
    assert (crops.boxes[:, :2] + crops.boxes[:, 2:] <= size).all()


@pytest.mark.parametrize("text", ["9:16", " 9 : 16 ", "1080x1920", "1080×1920", "9/16", 0.5625])
def test_an_aspect_is_read_as_people_write_it(text):
    assert parse_aspect(text) == 9 / 16


@pytest.mark.parametrize("text", ["", "tall", "9:0", "0:16", "-9:-16", "nan", "1:11", "1:2:3"])
def test_a_bad_aspect_is_refused(text):
    with pytest.raises(FacetrailError, match="such as 9:16"):
        parse_aspect(text)


def test_sides_are_even():
    assert crop_size(1920, 1080, 9 / 16) == (608, 1080)
    assert crop_size(1920, 1080, 16 / 9) == (1920, 1080)
    assert crop_size(853, 481, 1) == (480, 480)
