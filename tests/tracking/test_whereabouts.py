from hypothesis import given
from hypothesis import strategies as st

from facetrail.core.geometry import Box
from facetrail.identity.whereabouts import Arrivals, Whereabouts

PICTURE = Box(0, 0, 800, 600)
WALKING_LEFT = Whereabouts(Box(500, 300, 40, 40), -150, 10.0)


def test_a_face_is_expected_along_its_course_and_at_its_size():
    ahead, behind = (WALKING_LEFT.density(Box(x, 300, 40, 40), 11) for x in (390, 610))
    assert ahead > 5 * behind
    assert ahead > 5 * WALKING_LEFT.density(Box.around(410, 320, 160, 160), 11)
    assert WALKING_LEFT.density(Box(390, 300, 40, 40), 16) == 0


def test_a_face_that_heads_for_the_edge_has_left_and_one_that_heads_away_has_not():
    near_the_edge = Box(740, 300, 40, 40)
    assert Whereabouts(near_the_edge, 150, 0).is_leaving(PICTURE)
    assert not Whereabouts(near_the_edge, -150, 0).is_leaving(PICTURE)


def test_a_newcomer_is_likelier_in_a_busy_place_and_at_the_edge():
    quiet, busy, box = Arrivals(), Arrivals(), Box(390, 300, 40, 40)
    for second in range(10):
        busy.add(Box(70 * second, 50, 40, 40), second)
    odds = quiet.odds(WALKING_LEFT, box, 11, PICTURE)
    assert odds > 2 * busy.odds(WALKING_LEFT, box, 11, PICTURE) > 0
    assert odds > 2 * quiet.odds(WALKING_LEFT, box, 11, Box(380, 0, 420, 600)) > 0


def test_a_place_where_faces_keep_turning_up_counts_as_an_entrance():
    box, odds = Box(390, 300, 40, 40), []
    for place in box, Box(100, 100, 40, 40):
        arrivals = Arrivals()
        for second in range(3):
            arrivals.add(place, second)
        odds.append(arrivals.odds(WALKING_LEFT, box, 11, PICTURE))
    assert 0 < 2 * odds[0] < odds[1]


boxes = st.builds(Box, *[st.floats(-9000, 9000)] * 2, *[st.floats(2, 9000)] * 2)


@given(boxes, boxes, st.complex_numbers(max_magnitude=1e6), st.floats(-10, 10))
def test_no_place_is_likelier_than_the_same_box_at_once(before, after, course, gap):
    last = Whereabouts(before, course, 0)
    assert 0 <= last.density(after, gap) <= last.density(before, 0) == 1
