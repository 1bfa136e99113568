"""The contrast stretch, and the view of a picture that applies it."""

import numpy as np
import pytest
from benchmarks.synthetic import frame_of, wall
from hypothesis import given
from hypothesis import strategies as st

from facetrail.core.exposure import UNCHANGED
from facetrail.core.geometry import Box
from facetrail.core.picture import Corrected, Photo

SCENE = np.clip((wall(320, 240) - 60.0) * 255 / 130, 0, 255)
kinds = pytest.mark.parametrize("kind", [Photo, lambda pixels: frame_of(pixels, 1, 0)])


def spoilt(gain, black):
    return (SCENE * gain + black).round().astype(np.uint8)


@kinds
@given(st.floats(0.12, 0.25), st.integers(0, 180))
def test_a_flat_picture_gets_its_contrast_back(kind, gain, black):
    view = Corrected(kind(spoilt(gain, black))).bgr()
    assert view.std() > 0.6 * SCENE.std()
    assert np.corrcoef(view.ravel(), SCENE.ravel())[0, 1] > 0.95


@kinds
@pytest.mark.parametrize(("black", "extra"), [(0, 255), (110, 0), (110, 255)])
def test_bars_lamps_and_text_do_not_hide_that_a_picture_is_flat(kind, black, extra):
    pixels = spoilt(0.2, black)
    pixels[:30], pixels[200:220, 20:120] = extra, extra
    assert kind(pixels).levels.gain > 3


@kinds
def test_an_ordinary_picture_is_left_as_it_is(kind):
    assert kind(spoilt(1, 0)).levels == kind(spoilt(0.6, 0)).levels == UNCHANGED


@kinds
def test_a_small_lit_face_in_the_dark_is_not_washed_out(kind):
    pixels = spoilt(0.1, 0)
    pixels[100:112, 100:110] = 170
    assert Corrected(kind(pixels)).bgr()[102:110, 102:108].max() < 240


@given(st.integers(1, 5), st.integers(1, 5), st.integers(0, 255))
def test_a_blank_picture_of_any_size_needs_nothing(width, height, level):
    assert Photo(np.full((height, width, 3), level, np.uint8)).levels == UNCHANGED


@given(st.floats(0, 360), st.floats(0.4, 2.5), st.integers(20, 100), st.integers(20, 60))
def test_a_point_is_seen_where_a_stretched_view_says(degrees, stretch, x, y):
    pixels = np.zeros((80, 120, 3), np.uint8)
    pixels[y - 3 : y + 3, x - 3 : x + 3] = 255
    view = Corrected(frame_of(pixels, 1, 0), degrees, stretch)
    (point,) = view.points_in_view(np.array([[x, y]]))
    region = view.snap(Box.around(*point, 40, 40))
    rows, columns = np.nonzero(view.grey(region) > 128)
    assert (columns.mean() + 0.5, rows.mean() + 0.5) == pytest.approx(point - region[:2], abs=0.7)
    assert len(rows) == pytest.approx(36 * max(stretch, 1 / stretch), rel=0.25)
    assert view.box_in_picture(view.box_in_view(Box(x, y, 9, 9))).centre == pytest.approx(
        (x + 4.5, y + 4.5)
    )
