"""Landmarks, pose and embeddings of faces in photos, and `compare`."""

import json
import re

import cv2
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import facetrail
from enrolment.scenes import EIGHT, EILEEN, FIVE, GRACE, photo, scene
from facetrail import FacetrailError, PhotoIdentifier
from facetrail.cli.main import make_app
from facetrail.recognition.fusion import Embedding
from facetrail.recognition.identifier import Identifier


@pytest.fixture(scope="module")
def photos(cnn_models):
    return PhotoIdentifier(cnn_models)


def run(*words):
    return CliRunner().invoke(make_app([words[0]]), [*map(str, words)], catch_exceptions=False)


def test_a_path_an_array_and_a_pillow_image_give_the_same_face(builtin_models, tmp_path):
    with Image.open(GRACE) as image:
        exif, pixels = Image.Exif(), np.array(image)[..., ::-1]
        exif[0x0112] = 6
        image.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "on its side.png", exif=exif)
        with Image.open(tmp_path / "on its side.png") as sideways:
            bgra = cv2.cvtColor(pixels, cv2.COLOR_BGR2BGRA)
            forms = GRACE, GRACE.read_bytes(), pixels, bgra, image, image.convert("RGBA"), sideways
            found = [PhotoIdentifier(builtin_models).identify(form)[0] for form in forms]
    assert all(np.array_equal(face.embedding, found[0].embedding) for face in found)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (np.zeros((9, 9, 3)), r"float64 with the shape \(9, 9, 3\)$"),
        (np.zeros((3, 9, 9), np.uint8), "height × width × 3"),
        (np.zeros((0, 9, 3), np.uint8), "height × width × 3"),
        (None, "not None"),
        ([GRACE], "not list"),
    ],
)
def test_what_is_no_picture_is_explained(builtin_models, given, cause):
    with pytest.raises(FacetrailError, match=cause):
        PhotoIdentifier(builtin_models).identify(given)


@pytest.mark.slow
def test_yaw_on_pointing04(photos, face_set):
    """The people of the fit, whose one number `scripts/fit_pose.py` checks on people left out."""
    paths = sorted(face_set("pointing04").glob("*/person??1*"))
    true = np.array([-int(re.search(r"[+-]\d+$", path.stem)[0]) for path in paths])
    found = np.array([photos.identify(path)[0].pose.yaw for path in paths])
    assert np.abs(found - true)[abs(true) <= 60].mean() <= 7
    assert (found * np.sign(true))[abs(true) == 90].min() >= 50


def test_a_mirror_image_has_the_opposite_yaw_and_roll(photos):
    pixels = cv2.imread(EILEEN)
    pixels = cv2.warpAffine(pixels, cv2.getRotationMatrix2D((220, 120), -12, 1), (512, 512))
    (yaw, pitch, roll), mirrored = (photos.identify(p)[0].pose for p in (pixels, pixels[:, ::-1]))
    assert roll > 10 and mirrored == pytest.approx((-yaw, pitch, -roll), abs=6)


def test_a_nose_that_rises_towards_the_eyes_is_a_positive_pitch(builtin_models):
    pixels, pitches = np.zeros((200, 200, 3), np.uint8), []
    with facetrail.FaceTracker(builtin_models) as tracker:
        for nose in 94, 102.4, 110:
            points = [(80, 80), (120, 80), (100, nose), (84, 120), (116, 120)]
            pitches.append(
                tracker.update(pixels, None, [((55, 40, 90, 110), points)]).faces[0].pose[1]
            )
    assert pitches[0] > 15 > abs(pitches[1]) * 5 and pitches[2] < -15


def test_an_embedding_is_a_plain_unit_vector_that_loses_nothing(photos):
    one, same, other = (photos.identify(path)[0].embedding for path in (*FIVE[:2], EIGHT[0]))
    assert np.linalg.norm(one) == pytest.approx(1, abs=1e-3)
    assert one @ same == pytest.approx(one[-128:] @ same[-128:], abs=1e-4)
    assert one @ same > one @ other + 0.2
    assert photos.compare(one, same) == photos.compare(*FIVE[:2])
    for wrong in one[-128:], 2 * one, one * np.nan:
        with pytest.raises(FacetrailError, match="unit vector of"):
            photos.compare(wrong, same)


def test_the_rate_is_that_of_naming(cnn_models, photos):
    with facetrail.Gallery() as gallery:
        facetrail.Enroller(cnn_models, gallery).enrol_files("Five", FIVE[:1])
        identifier = Identifier(cnn_models, gallery)
    for path, same in (FIVE[1], True), (GRACE, False):
        verdict = identifier.identify(Embedding.from_vector(photos.identify(path)[0].embedding))
        found = facetrail.compare(FIVE[0], path, cnn_models)
        assert found.same is found["same"] is same is bool(verdict.name)
        assert found.false_match_rate == pytest.approx(verdict.false_match_rate, rel=0.1)
        assert found.similarity == pytest.approx(verdict.score, abs=0.01)


def test_a_near_miss_or_a_poor_view_cannot_be_told(cnn_models, photos):
    tiny = scene((GRACE, 45))
    assert photos.compare(tiny, EILEEN).same is photos.compare(tiny, GRACE).same is None
    pairs = [(photos.compare(EIGHT[0], path).false_match_rate, path) for path in EIGHT[1:] + FIVE]
    rate, path = min(pair for pair in pairs if pair[0] > 1e-5)
    strict = facetrail.Settings(false_name_rate=min(rate / 3, 0.1))
    assert facetrail.compare(EIGHT[0], path, cnn_models, strict).same is None


@pytest.mark.slow
def test_a_child_is_not_told_from_the_adult_that_they_became(photos, face_set):
    lives = [sorted(person.iterdir()) for person in sorted(face_set("fgnet").iterdir())]
    ends = [[photos.identify(path) for path in (life[0], life[-1])] for life in lives]
    answers = [photos.compare(young[0], old[0]).same for young, old in ends if young and old]
    assert len(answers) > 30
    assert answers.count(False) <= 2


def test_the_command_never_guesses_among_faces(cnn_models, tmp_path):
    both, models = (
        photo(tmp_path / "both.png", GRACE, (EILEEN, 320)),
        ("--models", cnn_models.folder),
    )
    with pytest.raises(FacetrailError, match=r"shows 2 faces\. Pick one with --box-b") as refusal:
        run("compare", GRACE, both, *models)
    boxes = sorted(re.findall(r"--box-b (\S+)", str(refusal.value)))
    first = json.loads(run("compare", GRACE, both, "--box-b", boxes[0], "--json", *models).stdout)
    assert list(first) == ["same", "similarity", "false_match_rate"] and first["same"] is True
    assert run("compare", both, GRACE, "--box-a", boxes[1], *models).stdout.startswith("Different")
    with pytest.raises(FacetrailError, match="no face was found in the picture"):
        facetrail.compare(GRACE, np.zeros((99, 99), np.uint8), cnn_models)


def test_identify_adds_landmarks_and_pose_only_if_asked():
    plain, more = (
        json.loads(run("identify", GRACE, "--json", *option).stdout)["faces"][0]
        for option in ([], ["--landmarks"])
    )
    assert more.keys() - plain.keys() == {"landmarks", "pose"} and plain.items() <= more.items()
    assert np.shape(more["landmarks"]) == (5, 2) and abs(more["pose"]["yaw"]) < 15
    assert "Yaw" in run("identify", GRACE, "--landmarks").stdout
    assert "Yaw" not in run("identify", GRACE).stdout
