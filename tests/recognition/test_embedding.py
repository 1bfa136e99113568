import zipfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from facetrail.core.faces import Detection, FaceView
from facetrail.core.geometry import Box
from facetrail.detection.factory import make_detector
from facetrail.media.photos import read_photo
from facetrail.recognition.alignment import TEMPLATE, align, aligned_view, similarity
from facetrail.recognition.fusion import CAMERA_COLOUR, Embedding, FusedEmbedder, pool, stack
from facetrail.recognition.quality import GOOD_QUALITY, MIN_QUALITY, expected_quality, view_quality


@pytest.fixture(scope="module")
def embedder(builtin_models):
    return FusedEmbedder(builtin_models)


@pytest.fixture(scope="module")
def portraits(builtin_models, samples):
    detector, views = make_detector(builtin_models), []
    for name in "Eileen Collins", "Grace Hopper":
        photo = read_photo(min((samples / "people" / name).iterdir()))
        views.append(FaceView.of(photo, detector.find_all(photo)[0]))
    return views


@given(st.floats(-3, 3), st.floats(0.1, 10), st.floats(-500, 500))
def test_similarity_recovers_a_turn_a_zoom_and_a_shift(angle, zoom, shift):
    cos, sin = zoom * np.cos(angle), zoom * np.sin(angle)
    matrix = np.array([[cos, -sin, shift], [sin, cos, 7]])
    moved = TEMPLATE @ matrix[:, :2].T + matrix[:, 2]
    assert similarity(TEMPLATE, moved) == pytest.approx(matrix, abs=1e-6)


@pytest.mark.parametrize("side", [100, 300, 900])
@pytest.mark.parametrize(
    "options", [{}, {"eyes_only": True}, {"margin": 0.25}, {"margin": 0.1, "drop": 0.15}]
)
def test_alignment_puts_an_eye_where_the_embedder_expects_it(side, options):
    crop = np.zeros((side, side), np.uint8)
    cv2.circle(crop, np.round(TEMPLATE[0] * side).astype(int).tolist(), side // 20, 255, -1)
    moments = cv2.moments(align(aligned_view(crop), 112, **options)[..., 0])
    margin, drop = options.get("margin", 0), options.get("drop", 0)
    expected = (TEMPLATE[0] + (margin, margin - drop)) / (1 + 2 * margin) * 112
    assert np.divide((moments["m10"], moments["m01"]), moments["m00"]) == pytest.approx(
        expected, abs=0.6
    )


def test_the_cnn_vector_equals_opencvs(cnn_models, shared):
    oracle = cv2.FaceRecognizerSF.create(str(shared / "models" / "embedder.onnx"), "")
    detector, embedder = make_detector(cnn_models), FusedEmbedder(cnn_models, relight=False)
    paths = sorted((shared / "video" / "stage" / "people").glob("*/*.jpg"))
    assert len(paths) == 4
    for path in paths:
        photo = read_photo(path)
        view = FaceView.of(photo, detector.find_all(photo)[0])
        row = np.array([*view.face.box, *view.face.landmarks.ravel(), 1], np.float32)
        expected = oracle.feature(oracle.alignCrop(view.crop, row)).ravel()
        assert embedder.embed(view).cnn @ expected / np.linalg.norm(expected) > 0.99


def test_quality_falls_with_size_pose_cover_blur_darkness_and_a_cut(orl):
    view = orl[0][0]
    face = view.face
    turned = face.landmarks + np.outer([0, 0, 1, 0, 0], [25, 0])
    worse = [
        replace(view, face=replace(face, box=Box(0, 0, 20, 20))),
        replace(view, face=replace(face, landmarks=turned)),
        replace(view, face=replace(face, score=0.45)),
        replace(view, crop=cv2.GaussianBlur(view.crop, (0, 0), 5)),
        replace(view, crop=view.crop // 20),
        replace(view, crop=view.crop[:80]),
    ]
    assert view_quality(view) > 0.8
    assert [view_quality(other) < GOOD_QUALITY for other in worse] == [True] * 6
    assert expected_quality(replace(face, box=Box(0, 0, 12, 12))) < MIN_QUALITY


@given(
    arrays(np.uint8, st.tuples(st.integers(2, 40), st.integers(2, 40), st.just(3))),
    arrays(np.float32, (5, 2), elements=st.integers(-100, 400)),
)
def test_any_view_gets_a_finite_embedding(embedder, crop, landmarks):
    embedding = embedder.embed(FaceView(crop, Detection(Box(0, 0, 30, 30), 0.9, landmarks)))
    assert np.isfinite(embedding.values).all()
    assert 0 <= embedding.quality <= 1


def test_a_very_dark_view_is_still_the_same_face(embedder, orl, embedded):
    dark = embedder.embed(replace(orl[0][0], crop=orl[0][0].crop // 24))
    assert dark.hard_light == 1
    assert dark.texture @ embedded[0][0].texture > 0.8


def test_a_stored_embedding_equals_a_fresh_one(embedded):
    fresh = embedded[0][0]
    assert (Embedding.from_bytes(fresh.to_bytes()).values == fresh.values).all()


def test_a_pool_is_a_unit_vector_that_leans_to_the_better_view(embedder, orl):
    good, poor = embedder.embed(orl[0][0]), orl[1][0]
    poor = embedder.embed(replace(poor, face=replace(poor.face, score=0.45)))
    pooled = pool([good, poor])
    assert np.linalg.norm(pooled.cnn) == pytest.approx(1, abs=1e-3)
    assert np.linalg.norm(pooled.texture) == pytest.approx(1, abs=1e-3)
    assert pooled.texture @ good.texture > 0.98


def test_monochrome_is_seen_through_a_tint(embedder, portraits):
    view = portraits[0]
    grey = cv2.cvtColor(cv2.cvtColor(view.crop, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    crops = view.crop, grey, grey // 2 + np.uint8([30, 0, 25])
    assert [embedder.embed(replace(view, crop=crop)).monochrome for crop in crops] == [0, 1, 1]


def test_camera_colours_are_near_until_the_light_changes(embedder, portraits):
    view = portraits[0]
    dimmer, bluer = ((view.crop * gain).astype(np.uint8) for gain in (0.8, (1, 0.8, 0.55)))
    rows = stack([embedder.embed(replace(view, crop=c)) for c in (view.crop, dimmer, bluer)])
    _, dimmed, tinted = np.linalg.norm(rows[:, CAMERA_COLOUR] - rows[0, CAMERA_COLOUR], axis=1)
    assert tinted > 4 * dimmed


def test_the_tag_follows_what_changes_an_embedding(builtin_models, cnn_models, gated):
    tag = FusedEmbedder(builtin_models).tag
    assert tag == FusedEmbedder(gated(0.5)).tag
    assert (
        len({tag, FusedEmbedder(cnn_models).tag, FusedEmbedder(builtin_models, relight=False).tag})
        == 3
    )


def test_embeddings_stored_in_format_1_are_still_used(builtin_models):
    """If the network is the same. That store's was the built-in one of its day."""
    network = SimpleNamespace(tag="4bcbd7f1a0c3be9f", dimensions=120)
    embedder = FusedEmbedder(replace(builtin_models, embedder=network))
    with zipfile.ZipFile(Path(__file__).parents[1] / "storage" / "formats" / "1.zip") as store:
        assert embedder.tag.encode() in store.read("facetrail.db")
