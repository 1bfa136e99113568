"""The first paper's study: its parts against the libraries' own, and the command on real faces."""

import json
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_fscore_support
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from facetrail.experiments.fusion.baselines import nearest_lbph
from facetrail.experiments.fusion.classifiers import (
    PENALTY,
    Classifiers,
    Split,
    measures,
    split_each_person,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def orl(face_set):
    paths = sorted(face_set("orl").glob("*/*.pgm"))
    crops = np.array([cv2.resize(cv2.imread(path, 0), (64, 64)) for path in paths])
    people = np.arange(400) // 10
    return crops, people, split_each_person(np.arange(400), people, np.random.default_rng(0))


@given(st.lists(st.integers(2, 30), min_size=2, max_size=8), st.integers(0, 99))
def test_everyone_is_on_both_sides_of_a_split(counts, seed):
    people = np.repeat(np.arange(len(counts)), counts)
    split = split_each_person(np.arange(len(people)), people, np.random.default_rng(seed))
    assert sorted([*split.known, *split.asked]) == list(range(len(people)))
    asked = np.bincount(people[split.asked], minlength=len(counts))
    assert (asked >= 1).all() and (asked < counts).all()
    assert np.abs(asked - 0.3 * np.array(counts)).max() <= 0.5


def test_summed_distances_classify_as_the_concatenation_does():
    rng = np.random.default_rng(0)
    people = np.arange(300) % 5
    parts = {
        name: (rng.normal(size=(5, size))[people] + rng.normal(7, 4, (300, size))) * unit
        for name, size, unit in (("a", 120, 1), ("b", 30, 900))
    }
    split, weights = split_each_person(np.arange(300), people, rng), {"a": 1.0, "b": 0.25}
    scaled = [
        part * np.sqrt(weights[name] / 1.25 / (2 * part[split.known].var(axis=0).sum()))
        for name, part in parts.items()
    ]
    joined, ours = np.hstack(scaled), Classifiers(parts, people, split)
    for answers, model in (
        (ours.svm(weights, "linear"), SVC(C=PENALTY, kernel="linear")),
        (ours.svm(weights, "rbf"), SVC(C=PENALTY, gamma=0.5)),
        (ours.knn(weights, 5), KNeighborsClassifier(5, weights=lambda distance: distance**-2)),
    ):
        model.fit(joined[split.known], people[split.known])
        assert (answers == model.predict(joined[split.asked])).all()
        assert 0.4 < (answers == people[split.asked]).mean() < 1


def test_lbph_answers_as_opencv_does(orl):
    crops, _, split = orl
    model = cv2.face.LBPHFaceRecognizer.create()
    model.train(list(crops[split.known]), np.arange(len(split.known), dtype=np.int32))
    expected = [model.predict(crop)[0] for crop in crops[split.asked]]
    assert nearest_lbph(crops[split.known], crops[split.asked]).tolist() == expected


def test_measures_count_no_answer_as_wrong():
    truth, answers = np.array([0, 0, 1, 1, 2, 2]), np.array([0, 1, 1, 1, -1, 2])
    scores = measures(truth, answers)
    expected = precision_recall_fscore_support(truth, answers, labels=[0, 1, 2], average="macro")
    assert [scores["precision"], scores["recall"], scores["f1"]] == pytest.approx(expected[:3])
    assert (scores["accuracy"], scores["specificity"]) == pytest.approx((4 / 6, (1 + 0.75 + 1) / 3))


def test_nothing_is_fitted_on_test_images(orl):
    pytest.importorskip("torch", reason="needs the train extra")
    from facetrail.experiments.fusion import baselines, method

    crops, people = orl[0][:24], np.arange(24) % 3  # meaningless labels make every answer fragile
    split = Split(np.arange(12), np.arange(12, 24))
    other_crops, other_people = crops.copy(), people.copy()
    other_crops[-3:], other_people[12:] = 255 - crops[-3:], 0
    first, second = (
        method.answer(*given, split, 0, lambda items, _: items) | baselines.answer(*given, split)
        for given in ((crops, people), (other_crops, other_people))
    )
    for key, answers in first.items():
        assert (answers[:-3] == second[key][:-3]).all() if answers.ndim else answers == second[key]


def test_the_command_on_orl(facetrail, face_set, shared, tmp_path):
    pytest.importorskip("torch", reason="needs the train extra")
    for number in range(11, 19):
        shutil.copytree(face_set("orl") / f"s{number}", tmp_path / "<b>set" / f"s{number}")
    (tmp_path / "<b>set" / "Solo").mkdir()
    shutil.copy(face_set("orl") / "s1" / "1.pgm", tmp_path / "<b>set" / "Solo")
    (tmp_path / "<b>set" / "s11" / "torn.jpg").write_bytes(b"\xff\xd8\xff")
    command = "experiment", "fusion", "<b>set", "--out", "out", "--splits", 2
    done = facetrail(*command, "--models", shared / "models")
    assert done.returncode == 0, done.stderr
    assert "Solo" in done.stderr and "torn.jpg" in done.stderr
    rows = json.loads((tmp_path / "out" / "results.json").read_text("utf-8"))
    accuracy = {(row["features"], row["classifier"]): row["accuracy"] for row in rows}
    assert len(accuracy) == 26
    assert accuracy["hog4+lbp+cnn", "svm"] >= 0.93 and accuracy["facetrail", "default"] >= 0.97
    assert accuracy["cnn", "svm"] >= 0.8 and min(accuracy.values()) >= 0.7
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert (
        "&lt;b&gt;set" in page and "data:image/svg" in page and "http" not in page.split("<body")[1]
    )

    kept = {path: path.stat().st_mtime_ns for path in (tmp_path / "out" / "cache").iterdir()}
    assert facetrail(*command, "--models", shared / "models").stdout == done.stdout
    assert kept == {path: path.stat().st_mtime_ns for path in kept}


def test_two_people_with_two_photos_are_enough(facetrail, face_set):
    pytest.importorskip("torch", reason="needs the train extra")
    small = "--people", 2, "--photos", 2, "--splits", 1
    done = facetrail("experiment", "fusion", face_set("orl"), "--out", "out", *small)
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
    assert "hog4+lbp+cnn" in done.stdout
