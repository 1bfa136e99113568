"""The second paper's study, on real faces."""

import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facetrail.experiments.robustness.treatments import Occlusion, by_eyes, covered
from facetrail.recognition.alignment import aligned_view

VIEW = aligned_view(np.full((112, 112), 200, np.uint8))


@pytest.fixture
def study(facetrail, shared, tmp_path):
    def run(source, *options):
        models = "--models", shared / "models"
        done = facetrail("experiment", "robustness", source, "--out", "out", *models, *options)
        assert done.returncode == 0, done.stderr
        rows = json.loads((tmp_path / "out" / "results.json").read_text("utf-8"))
        keys = "experiment", "condition", "variant", "features"
        return {tuple(row[key] for key in keys): row for row in rows}

    return run


@given(st.floats(0, 0.4), st.integers(0, 999))
def test_eyes_move_no_farther_than_the_noise(noise, seed):
    eyes = VIEW.face.landmarks[:2]
    moved = by_eyes(VIEW, noise, 1.0, np.random.default_rng(seed)).face.landmarks[:2]
    assert (
        np.linalg.norm(moved - eyes, axis=1).max()
        <= noise * np.linalg.norm(eyes[1] - eyes[0]) + 1e-3
    )


@pytest.mark.parametrize(
    ("cover", "hidden"), [(Occlusion.SUNGLASSES, [0, 1]), (Occlusion.SCARF, [3, 4])]
)
def test_a_cover_hides_its_own_half(cover, hidden):
    x, y = VIEW.face.landmarks.round().astype(int).T
    assert np.flatnonzero(covered(VIEW, cover).crop[y, x, 0] < 100).tolist() == hidden
    assert (VIEW.crop == 200).all()


@pytest.mark.slow
def test_illumination_on_yale_b(study, face_set):
    rows = study(face_set("yaleb"), "--people", 12, "--photos", 16, "--only", "illumination")
    assert {key[0] for key in rows} == {"illumination"}
    accuracy = {key[1:]: row["accuracy"] for key, row in rows.items()}
    assert accuracy["subset 2", "no preprocessing", "cnn"] == 1
    assert accuracy["subset 5", "default", "fusion"] >= 0.97
    assert (
        accuracy["subset 5", "no preprocessing", "cnn"] < accuracy["subset 5", "default", "fusion"]
    )


@pytest.mark.slow
def test_pose_occlusion_misalignment_and_crop_on_pointing(study, face_set, tmp_path):
    rows = study(face_set("pointing04"), "--people", 6)
    cnn = {key[:3]: row["accuracy"] for key, row in rows.items() if key[3] == "cnn"}
    assert cnn["pose", "30°", "five points"] >= 0.95 > cnn["pose", "90°", "eye centres"]
    assert cnn["misalignment", "5%", "default"] >= 0.95 > cnn["misalignment", "40%", "default"]
    assert cnn["crop", "usual", "default"] >= 0.95
    assert rows["occlusion", "upper face", "default", "cnn"]["synthetic"]
    assert "upper face (synthetic)" in (tmp_path / "out" / "report.html").read_text("utf-8")


@pytest.mark.slow
def test_a_table_brings_real_occlusion_and_a_miss_is_wrong(study, face_set, tmp_path):
    (tmp_path / "wall.pgm").write_bytes(b"P5 90 90 255\n" + bytes(8100))
    lines = ["path,person,condition,experiment", "wall.pgm,s11,<scarf>,occlusion"]
    for name in "s11", "s12", "s13":
        folder = face_set("orl") / name
        lines += [f"{folder}/1.pgm,{name},gallery,", f"{folder}/2.pgm,{name},<scarf>,occlusion"]
    (tmp_path / "list.csv").write_text("\n".join(lines))
    row = study("list.csv")["occlusion", "<scarf>", "default", "fusion"]
    assert (row["accuracy"], row["probes"], row["missed"], row["synthetic"]) == (0.75, 4, 1, False)
    assert "<scarf>" not in (tmp_path / "out" / "report.html").read_text("utf-8")


@pytest.mark.slow
def test_what_a_set_cannot_show_is_refused(facetrail, face_set, tmp_path):
    shutil.copytree(face_set("orl") / "s11", tmp_path / "set" / "Ann")
    done = facetrail("experiment", "robustness", "set", "--out", "out")
    assert done.returncode == 1 and "only one usable person, Ann" in done.stderr
    shutil.copytree(face_set("orl") / "s12", tmp_path / "set" / "Bob")
    done = facetrail("experiment", "robustness", "set", "--out", "out", "--only", "pose")
    assert done.returncode == 1 and "pose needs Pointing'04's file names" in done.stderr
