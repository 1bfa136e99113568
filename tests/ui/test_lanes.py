"""The zoom of the lanes, and the limits of a trim."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from facetrail_ui.core.lanes import CLOSEST, TrimLane, Zoom

TIMES = st.floats(-100, 10_000)
MOVES = st.one_of(
    st.tuples(st.just("scale"), st.floats(0.1, 50), TIMES),
    st.tuples(st.sampled_from(["scroll_to", "reveal"]), TIMES),
    st.tuples(st.just("set_length"), st.floats(0.04, 100_000)),
)


@settings(derandomize=True, deadline=None)
@given(st.lists(MOVES, max_size=12))
def test_the_view_stays_inside_the_file_and_its_ticks_inside_the_view(moves):
    zoom = Zoom()
    for name, *arguments in moves:
        getattr(zoom, name)(*arguments)
        assert 0 <= zoom.start < zoom.end <= zoom.length
        ticks = zoom.ticks(10)
        assert len(ticks) <= 11
        assert all(zoom.start - 1e-6 <= tick <= zoom.end + 1e-6 for tick in ticks)


def test_zooming_keeps_a_time_in_its_place_and_stops_at_both_ends():
    zoom = Zoom()
    zoom.set_length(7200)
    zoom.scale(4, about=1800)
    assert (zoom.start, zoom.end) == (1350, 3150)
    zoom.scale(1e9, about=1800)
    assert zoom.seconds == pytest.approx(CLOSEST) and zoom.start < 1800 < zoom.end
    zoom.scale(1e-9, about=1800)
    assert zoom.whole


def test_an_end_passes_neither_its_limit_nor_the_other_end():
    lane = TrimLane("Cover", (2.0, 3.0), (1.0, 5.0), print)
    assert [lane.moved(0, -9), lane.moved(1, 9)] == [(1.0, 3.0), (2.0, 5.0)]
    assert all(0 < end - start < 0.05 for start, end in [lane.moved(0, 9), lane.moved(1, -9)])
