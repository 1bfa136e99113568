"""Each program in `examples/` runs on the samples, and does what it says."""

import csv
import runpy
import sys
from pathlib import Path

import cv2
import pytest

import facetrail
from enrolment.scenes import EIGHT, PEOPLE

ROOT = Path(__file__).parents[1]
VIDEO = ROOT / "sample_videos/doorbell/video.mp4"

pytestmark = pytest.mark.slow


@pytest.fixture
def example(builtin_models, monkeypatch, capsys):
    with facetrail.Gallery() as gallery:
        facetrail.Enroller(builtin_models, gallery).enrol_files("Eight", EIGHT)

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / name))
        return capsys.readouterr().out

    return run


def test_webcam(example, monkeypatch):
    shown = []  # our build of OpenCV has no windows
    monkeypatch.setattr(cv2, "imshow", lambda _, image: shown.append(image.shape))
    monkeypatch.setattr(cv2, "waitKey", lambda _: -1)
    assert "is Eight" in example("webcam.py", VIDEO, "--show")
    assert len(shown) == cv2.VideoCapture(VIDEO).get(cv2.CAP_PROP_FRAME_COUNT)


def test_pose_to_csv(example, tmp_path):
    example("pose_to_csv.py", VIDEO, tmp_path / "pose.csv")
    rows = list(csv.DictReader((tmp_path / "pose.csv").read_text().splitlines()))
    assert len(rows) > 100 and all(abs(float(row["roll"])) < 20 for row in rows)


def test_crops(example, tmp_path):
    assert example("crops.py", VIDEO, tmp_path).startswith("2 faces")
    assert {cv2.imread(path).shape for path in tmp_path.glob("*/*.png")} == {(112, 112, 3)}


def test_own_detector(example):
    assert "'Eight'" in example("own_detector.py", VIDEO)


def test_same_person(example):
    lines = example("same_person.py", PEOPLE).splitlines()
    assert lines and all(line.count("ORL 5") == 2 or line.count("ORL 8") == 2 for line in lines)
