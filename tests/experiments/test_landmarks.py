"""The landmark network against YuNet, on people it never saw."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facetrail.core.geometry import Box
from facetrail.core.picture import Photo
from facetrail.detection.factory import make_detector
from facetrail.detection.landmarks import LandmarkFinder, window_of
from facetrail.experiments.face_sets import subject
from facetrail.media.photos import read_photo

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def faces(face_set, cnn_models):
    folders = sorted(path for path in face_set("lfw").iterdir() if path.is_dir())[1:161:2]
    photos = [read_photo(min(folder.iterdir())) for folder in folders]
    detector = make_detector(cnn_models)
    return [(photo, subject(photo, detector)) for photo in photos]


def error(found, landmarks):
    """In distances between the eyes."""
    distances = np.linalg.norm(found.landmarks - landmarks, axis=1)
    return distances.mean() / np.linalg.norm(landmarks[1] - landmarks[0])


@pytest.mark.parametrize(("zoom", "roll"), [(1, 0), (0.25, 0), (3, 0), (1, 25)])
def test_a_face_is_found_again_from_a_box_that_is_off(faces, zoom, roll):
    finder, rng, errors, scores = LandmarkFinder(), np.random.default_rng(0), [], []
    for photo, face in faces:
        matrix = cv2.getRotationMatrix2D((125, 125), roll, 1)
        turned = cv2.warpAffine(photo.pixels, matrix, (250, 250))
        moved = Photo(cv2.resize(turned, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA))
        centre = matrix @ (*face.box.centre, 1) + rng.uniform(-0.2, 0.2, 2) * face.box.size
        box = Box.around(*centre * zoom, face.box.width * zoom, face.box.height * zoom)
        found = finder.refine(moved, window_of(box.grown(rng.uniform(0.8, 1.25))))
        scores.append(found.score)
        found = finder.refine(moved, window_of(found.box))
        errors.append(error(found, (face.landmarks @ matrix[:, :2].T + matrix[:, 2]) * zoom))
    assert np.median(errors) < 0.08
    assert np.mean(np.array(scores) > 0.8) > 0.95


def test_a_face_cut_by_the_edge_keeps_its_place(faces):
    errors = []
    for photo, face in faces:
        cut = Photo(photo.pixels[:, : round(face.box.right - 0.1 * face.box.width)])
        errors.append(error(LandmarkFinder().refine(cut, window_of(face.box)), face.landmarks))
    assert np.median(errors) < 0.08


def test_background_is_no_face(faces):
    windows = Box(0, 0, 50, 50), Box(90, 195, 55, 55), Box(195, 10, 50, 50)
    scores = [LandmarkFinder().refine(photo, box).score for photo, _ in faces for box in windows]
    assert np.mean(np.array(scores) > 0.5) < 0.03


@given(st.integers(1, 90), st.integers(1, 90), *[st.floats(-500, 500)] * 2, st.floats(0, 5000))
def test_any_window_on_any_picture_gets_an_answer(width, height, left, top, side):
    blank = Photo(np.full((height, width, 3), 90, np.uint8))
    found = LandmarkFinder().refine(blank, Box(left, top, side, side))
    assert found.score < 0.3 and np.isfinite([*found.box, *found.landmarks.ravel()]).all()
