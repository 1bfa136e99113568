"""The API for a program's own loop, on synthetic scenes."""

import gc
import json
import math
import pickle
import weakref

import cv2
import numpy as np
import pytest
from benchmarks.synthetic import Head, frames_of, wall
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import facetrail
from enrolment.scenes import EILEEN, GRACE
from facetrail import FaceTracker, FacetrailError, Settings
from facetrail.detection.detector import Detector

WALL = wall(400, 320)


@pytest.fixture(scope="module", params=["cnn_models", "builtin_models"])
def models(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def heads(builtin_models):
    return [Head.of(path, builtin_models) for path in (GRACE, EILEEN)]


def picture(*places):
    """With each (head, x, y, width), and their boxes."""
    pixels = WALL.copy()
    return pixels, [head.draw(pixels, *place) for head, *place in places]


def turned(pixels, degrees):
    matrix = cv2.getRotationMatrix2D((200, 160), -degrees, 1)
    return cv2.warpAffine(pixels, matrix, (400, 320), borderMode=cv2.BORDER_REFLECT), matrix


def test_without_arguments_it_names_the_users_own_people(builtin_models, heads):
    with facetrail.Gallery() as gallery:
        facetrail.Enroller(builtin_models, gallery).enrol_files("Grace", [GRACE])
    with FaceTracker() as tracker:
        results = [tracker.update(picture((heads[0], 150 + x, 160, 90))[0]) for x in range(12)]
    assert [(face.id, face.name) for face in results[-1].faces] == [(1, "Grace")]
    assert (results[-1].frame.number, results[-1].frame.time) == (12, pytest.approx(11 / 30))


def test_a_gallery_that_was_given_stays_open(builtin_models, tmp_path):
    with facetrail.Gallery(tmp_path) as gallery:
        FaceTracker("builtin", gallery).close()
        assert gallery.people() == []


def test_landmarks_go_with_a_walking_face_also_between_detections(models, heads):
    with FaceTracker(models) as tracker:
        faces = [
            tracker.update(picture((heads[0], 100 + 4 * step, 160, 90))[0]).faces[0]
            for step in range(40)
        ]
    assert sum(face.state == "followed" for face in faces) > 25
    shapes = np.array([face.landmarks - (4 * step, 0) for step, face in enumerate(faces)])
    assert np.abs(shapes - shapes[0]).max() < 0.07 * 90
    (left, right, nose, corner, other), box = faces[-1].landmarks, faces[-1].box
    assert box.left < left[0] < nose[0] < right[0] < box.right and corner[0] < other[0]
    assert box.top < left[1] < nose[1] < corner[1] < box.bottom


def test_a_still_faces_landmarks_keep_still(models, heads):
    pixels, random = picture((heads[0], 200, 160, 100))[0], np.random.default_rng(0)
    noisy = (cv2.add(pixels, random.integers(0, 10, pixels.shape, np.uint8)) for _ in range(40))
    with FaceTracker(models) as tracker:
        faces = [tracker.update(each).faces[0] for each in noisy]
    assert np.abs(np.diff([face.landmarks for face in faces], axis=0)).max() < 0.5


@pytest.mark.parametrize("degrees", [8, -20, 90, 180])
def test_roll_landmarks_and_crop_turn_with_the_picture(models, heads, degrees):
    pixels = picture((heads[1], 200, 160, 90))[0]
    other, matrix = turned(pixels, degrees)
    faces = []
    for each in pixels, other:
        with FaceTracker(models) as tracker:
            faces.append([tracker.update(each) for _ in range(3)][-1].faces[0])
    upright, face = faces
    assert abs(math.remainder(face.pose.roll - upright.pose.roll - degrees, 360)) < 3
    assert face.pose.yaw == pytest.approx(upright.pose.yaw, abs=10)
    expected = cv2.transform(upright.landmarks[None], matrix)[0]
    assert np.linalg.norm(face.landmarks - expected, axis=1).max() < 0.1 * 90
    assert cv2.matchTemplate(face.crop(64), upright.crop(64), cv2.TM_CCOEFF_NORMED) > 0.6


def test_reading_later_gives_the_same_and_reading_changes_no_box(models, heads):
    pictures = [picture((heads[0], 100 + 5 * step, 160, 80))[0] for step in range(20)]
    with FaceTracker(models) as eager, FaceTracker(models) as late:
        lines = [eager.update(each).to_json(landmarks=True) for each in pictures]
        results = [late.update(each) for each in pictures]
    assert [result.to_json(landmarks=True) for result in results] == lines
    assert set(json.loads(json.dumps(lines[5]))["faces"][0]["pose"]) == {"yaw", "pitch", "roll"}
    assert "landmarks" not in results[5].to_json()["faces"][0]


def test_what_is_not_read_takes_no_look_and_keeps_no_frame(builtin_models, heads, monkeypatch):
    monkeypatch.delattr(Detector, "rough_look")
    frames = frames_of([picture((heads[0], 200, 160, 90))[0]] * 8)
    kept = [(weakref.ref(r.frame), r.faces[0]) for r in facetrail.replay(frames, builtin_models)]
    gc.collect()
    frame, face = kept[2]
    assert frame() is None
    assert np.array_equal(pickle.loads(pickle.dumps(face)).embedding, face.embedding)
    with pytest.raises(FacetrailError, match="while you hold its result"):
        face.crop(112)


def test_draw_gives_a_copy_that_differs_only_at_the_face(builtin_models, heads):
    pixels, (box,) = picture((heads[0], 200, 160, 90))
    given = pixels.copy()
    with FaceTracker(builtin_models) as tracker:
        result = tracker.update(given)
    plain, dotted = result.draw(), result.draw(landmarks=True)
    changed = np.argwhere((plain != pixels).any(axis=2))
    assert np.array_equal(given, pixels)
    assert len(changed) and all(box.grown(1.8).contains(x, y) for y, x in changed)
    dots = np.argwhere((dotted != plain).any(axis=2))[:, None, ::-1]
    distances = np.linalg.norm(dots - result.faces[0].landmarks, axis=2)
    assert distances.min(axis=0).max() < 2 and distances.min(axis=1).max() < 5


def test_quality_is_of_this_frame_and_embeddings_tell_people_apart(cnn_models, heads):
    pixels = picture((heads[0], 100, 160, 90), (heads[1], 300, 160, 90))[0]
    with FaceTracker(cnn_models) as tracker:
        grace, eileen = sorted(tracker.update(pixels).faces, key=lambda face: face.box)
        blurred = tracker.update(cv2.GaussianBlur(pixels, (0, 0), 3)).faces
    assert min(grace.quality, eileen.quality) > 0.7 > max(face.quality for face in blurred)
    assert facetrail.compare(grace, GRACE, cnn_models).same is True
    assert facetrail.compare(grace.embedding, eileen.embedding, cnn_models).same is False
    assert grace.crop(50).shape == (50, 50, 3)
    for size in 0, 1.5, "112", 10**6:
        with pytest.raises(FacetrailError, match="whole pixels"):
            grace.crop(size)


@pytest.mark.parametrize("settings", [Settings(flow=False), Settings(kalman=False)])
def test_landmarks_need_no_part_of_the_tracker(builtin_models, heads, settings):
    with FaceTracker(builtin_models, settings=settings) as tracker:
        for step in range(25):
            (face,) = tracker.update(picture((heads[0], 100 + 3 * step, 160, 90))[0]).faces
            assert face.box.grown(0.5).contains(*face.landmarks[2])


def test_it_takes_any_picture_and_refuses_time_that_stands(builtin_models):
    with FaceTracker(builtin_models) as tracker, Image.open(GRACE) as image:
        forms = GRACE, str(GRACE), image, cv2.imread(GRACE), cv2.imread(GRACE, 0)
        assert [[face.id for face in tracker.update(form).faces] for form in forms] == [[1]] * 5
        with pytest.raises(FacetrailError, match="no later than"):
            tracker.update(GRACE, 0)
        with pytest.raises(FacetrailError, match="not None"):
            tracker.update(None)
        assert tracker.update(np.zeros((1, 1, 3), np.uint8), 60).faces == ()
    with pytest.raises(FacetrailError, match="closed"):
        tracker.update(GRACE)


@pytest.mark.parametrize("form", [str, cv2.imread, Image.open, lambda path: [cv2.imread(path)]])
def test_one_picture_of_any_kind_is_enrolled(builtin_models, form):
    with facetrail.Gallery() as gallery:
        report = facetrail.Enroller(builtin_models, gallery).enrol_files("Grace", form(GRACE))
        (face,) = facetrail.PhotoIdentifier(builtin_models, gallery).identify(GRACE)
    assert (face.name, report.notes) == ("Grace", ())


def test_a_timelines_people_have_an_embedding_and_a_crop(cnn_models, heads):
    frames = frames_of([picture((heads[0], 100, 160, 90), (heads[1], 300, 160, 90))[0]] * 8)
    timeline = facetrail.timeline(frames, cnn_models)
    grace, eileen = sorted(timeline.subjects, key=lambda each: each.boxes["box"][0, 0])
    (portrait,) = facetrail.PhotoIdentifier(cnn_models).identify(GRACE)
    assert facetrail.compare(grace.embedding, portrait, cnn_models).same is True
    assert facetrail.compare(eileen.embedding, portrait, cnn_models).same is False
    assert grace.quality > 0.7
    assert cv2.matchTemplate(grace.crop(64), portrait.crop(64), cv2.TM_CCOEFF_NORMED) > 0.8


def test_only_the_boxes_that_are_given_count_and_they_are_named(models, heads, tmp_path):
    with facetrail.Gallery(tmp_path) as gallery:
        facetrail.Enroller(models, gallery).enrol_files("Grace", [GRACE])
    with FaceTracker(models, tmp_path) as tracker:
        for step in range(12):
            pixels, (box, _) = picture((heads[0], 90 + step, 160, 90), (heads[1], 300, 160, 90))
            face, thing = tracker.update(pixels, None, np.array([box, (180, 10, 40, 40)])).faces
            assert (face.id, thing.id) == (1, 2) and face.box.iou(box) > 0.9
    assert (face.name, thing.name, thing.embedding) == ("Grace", None, None)
    assert box.grown(0.4).contains(*face.landmarks[2])


def test_landmarks_that_are_given_come_back_as_they_are(cnn_models, shared, heads):
    pixels = picture((heads[0], 200, 160, 90))[0]
    yunet = cv2.FaceDetectorYN.create(shared / "models/detector.onnx", "", (400, 320))
    rows = yunet.detect(pixels)[1]
    points = rows[0, 4:14].reshape(5, 2)
    with FaceTracker(cnn_models) as tracker:
        (face,) = tracker.update(pixels, detections=rows).faces
        (moved,) = tracker.update(pixels, detections=[(rows[0, :4], (points + 2).tolist())]).faces
    assert face.landmarks == pytest.approx(points) and moved.landmarks == pytest.approx(points + 2)
    assert facetrail.compare(face, GRACE, cnn_models).same


def test_an_own_detector_is_called_only_when_a_detection_is_due(builtin_models, heads):
    calls = []

    def detect(image):
        calls.append(np.array_equal(image, pixels))
        return boxes[:1] or None

    with FaceTracker(builtin_models, detector=detect) as tracker:
        for step in range(45):
            pixels, boxes = picture((heads[0], 80 + 2 * step, 160, 80), (heads[1], 320, 160, 80))
            (face,) = tracker.update(pixels).faces
            assert face.id == 1 and face.box.iou(boxes[0]) > 0.8
        for _ in range(30):
            pixels, boxes = picture()
            faces = tracker.update(pixels).faces
    assert faces == () and all(calls) and 5 < len(calls) < 25
    with pytest.raises(FacetrailError, match="function of a picture"):
        FaceTracker(builtin_models, detector="cnn")


@pytest.mark.parametrize(
    ("detections", "cause"),
    [
        ([10, 10, 50, 50], "item for each face"),
        ([[10, 10, 50]], "not four numbers"),
        ([{"x": 1, "y": 2}], "not four numbers"),
        ("boxes", "a list of boxes"),
        ([[10, 10, 50, 50], [0.1, 0.1, 0.3, 0.3]], "detection 2.* in pixels"),
        ([[10, 10, -50, 50]], "width and a height"),
        ([[10, math.nan, 50, 50]], "width and a height"),
        ([[400, 10, 50, 50]], "outside the picture of 400×320"),
        ([([10, 10, 50, 50], np.zeros((68, 2)))], "five"),
        ([([200, 200, 50, 50], np.full((5, 2), 0.5))], "far outside"),
    ],
)
def test_bad_detections_are_explained_and_spoil_nothing(builtin_models, detections, cause):
    with FaceTracker(builtin_models) as tracker:
        with pytest.raises(FacetrailError, match=cause):
            tracker.update(WALL, 0, detections)
        assert tracker.update(WALL, 0, []).frame.number == 1


PLACES, SIDES = st.floats(-100, 450), st.floats(0, 500)
BOXES = st.tuples(PLACES, PLACES, SIDES, SIDES)
ON_A_POINT = BOXES.map(lambda box: (box, [box[:2]] * 5))


@given(st.lists(st.lists(BOXES | ON_A_POINT, max_size=3), min_size=1, max_size=3))
def test_any_boxes_are_refused_or_give_whole_faces(builtin_recogniser, frames):
    pipeline = facetrail.Pipeline(builtin_recogniser)
    for boxes in frames:
        try:
            result = pipeline.process(WALL, None, boxes)
        except FacetrailError as error:
            assert "detection" in str(error)
            continue
        json.dumps(result.to_json(landmarks=True), allow_nan=False)
        assert all(0 <= face.quality <= 1 and face.crop(8).size == 192 for face in result.faces)


@pytest.fixture(scope="module")
def builtin_recogniser(builtin_models):
    with facetrail.Recogniser(builtin_models) as recogniser:
        yield recogniser
