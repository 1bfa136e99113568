"""Pictures that are sideways, upside down or askew."""

import cmath
import math

import cv2
import numpy as np
import pytest
from benchmarks.synthetic import Head, frame_of, wall
from hypothesis import given
from hypothesis import strategies as st

from facetrail import Enroller, Gallery, PhotoIdentifier
from facetrail.core.exposure import UNCHANGED
from facetrail.core.faces import FaceView
from facetrail.core.geometry import Box
from facetrail.core.picture import Corrected, Photo
from facetrail.detection.factory import make_detector
from facetrail.media.photos import read_photo
from facetrail.recognition.quality import expected_quality


@pytest.fixture(params=["cnn_models", "builtin_models"])
def models(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def portrait(samples, builtin_models):
    pixels = wall(240, 200)
    Head.of(samples / "people/Grace Hopper/1.jpg", builtin_models).draw(pixels, 100, 90, 70)
    return pixels


def clockwise(pixels, turn):
    return np.rot90(pixels, -turn // 90).copy()


@given(st.sampled_from([90, 180, 270]), st.integers(1, 40), st.integers(1, 40))
def test_a_quarter_turn_is_undone_exactly(turn, width, height):
    pixels = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    photo = Photo(clockwise(pixels, turn))
    photo.levels = UNCHANGED
    assert np.array_equal(Corrected(photo, turn).bgr(), pixels)


@given(st.floats(-400, 400), st.integers(10, 110), st.integers(10, 70))
def test_a_point_is_seen_where_the_turned_view_says(degrees, x, y):
    pixels = np.zeros((80, 120, 3), np.uint8)
    pixels[y - 3 : y + 3, x - 3 : x + 3] = 255
    view = Corrected(frame_of(pixels, 1, 0), degrees)
    (point,) = view.points_in_view(np.array([[x, y]]))
    region = view.snap(Box.around(*point, 30, 30))
    rows, columns = np.nonzero(view.grey(region) > 128)
    assert (columns.mean() + 0.5, rows.mean() + 0.5) == pytest.approx(point - region[:2], abs=0.6)
    assert view.points_in_picture(point[None])[0] == pytest.approx((x, y))


@pytest.mark.parametrize("turn", [90, 180, 270])
def test_a_turned_photo_gives_the_upright_one_s_face(models, portrait, turn):
    detector, photo = make_detector(models), Photo(clockwise(portrait, turn))
    (upright,), (face,) = detector.find_all(Photo(portrait)), detector.find_all(photo)
    view = Corrected(photo, turn)
    assert (upright.turn, face.turn) == (0, turn)
    assert view.box_in_view(face.box).iou(upright.box) > 0.85
    assert view.points_in_view(face.landmarks) == pytest.approx(upright.landmarks, abs=3)
    assert expected_quality(face) == pytest.approx(expected_quality(upright), abs=0.05)
    assert detector.examine(photo, face.box).turn == turn
    left_eye, right_eye, nose, *_ = FaceView.of(photo, face).face.landmarks
    assert left_eye[0] < nose[0] < right_eye[0] and left_eye[1] < nose[1]


@pytest.mark.parametrize("roll", [-50, -30, 30, 60, 135])
def test_the_landmarks_of_a_tilted_face_tilt_with_it(cnn_models, portrait, roll):
    def eye_line(pixels):
        (face,) = make_detector(cnn_models).find_all(Photo(pixels))
        return complex(*(face.landmarks[1] - face.landmarks[0]))

    tilted = cv2.warpAffine(portrait, cv2.getRotationMatrix2D((100, 90), -roll, 1), (240, 200))
    measured = math.degrees(cmath.phase(eye_line(tilted) / eye_line(portrait)))
    assert measured == pytest.approx(roll, abs=15)


def test_someone_enrolled_sideways_is_named_any_way_up(models, samples, tmp_path):
    first, second = (read_photo(samples / f"people/ORL 5/{n}.jpg").pixels for n in (1, 2))
    cv2.imwrite(str(tmp_path / "sideways.png"), clockwise(first, 90))
    with Gallery() as gallery:
        Enroller(models, gallery).enrol_files("Five", [tmp_path / "sideways.png"])
        identifier = PhotoIdentifier(models, gallery)
        for pixels in first, clockwise(first, 180), clockwise(first, 270):
            assert [face.name for face in identifier.identify(Photo(pixels))] == ["Five"]
        upright, turned = (identifier.identify(Photo(p)) for p in (second, clockwise(second, 180)))
        assert turned[0].score == pytest.approx(upright[0].score, abs=0.06)
