import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facetrail.core.faces import Detection, FaceView
from facetrail.core.geometry import Box, iou_matrix
from facetrail.core.picture import Photo

places, sides = st.floats(-500, 500), st.floats(1, 400)
boxes = st.builds(Box, places, places, sides, sides)


def test_iou_of_half_shifted_squares_is_a_third():
    assert Box(0, 0, 10, 10).iou(Box(5, 0, 10, 10)) == pytest.approx(1 / 3)
    assert Box(0, 0, 10, 10).iou(Box(10, 10, 10, 10)) == 0


@given(st.lists(boxes, max_size=4), st.lists(boxes, max_size=4))
def test_the_matrix_agrees_with_pairs(rows, columns):
    expected = np.array([[a.iou(b) for b in columns] for a in rows]).reshape(
        len(rows), len(columns)
    )
    np.testing.assert_allclose(iou_matrix(rows, columns), expected, atol=1e-9)


@given(boxes, st.integers(1, 99), st.integers(1, 99))
def test_any_region_snaps_to_pixels_of_the_picture(box, width, height):
    photo = Photo(np.zeros((height, width, 3), np.uint8))
    region = photo.snap(box)
    assert region.area > 0
    assert photo.bgr(region).shape == (region.height, region.width, 3)
    assert photo.bgr(region, (7, 5)).shape == (5, 7, 3)


@pytest.mark.parametrize("size", [30, 400])
@pytest.mark.parametrize("centre", [(500, 400), (210, 205)])
def test_a_view_keeps_landmarks_on_their_pixels(size, centre):
    pixels = np.zeros((800, 1000, 3), np.uint8)
    x, y = centre[0] + size // 4, centre[1] - size // 5
    pixels[y - 4 : y + 5, x - 4 : x + 5] = 255
    face = Detection(Box.around(*centre, size, size), 0.9, np.full((5, 2), (x, y), float))
    view = FaceView.of(Photo(pixels), face)
    column, row = view.face.landmarks[0].round().astype(int)
    assert view.crop[row, column].min() > 200
    assert max(view.crop.shape) <= 320
