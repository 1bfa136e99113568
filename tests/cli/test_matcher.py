"""`--matcher` decides between two enrolled people who both match a face."""

import itertools
import json

import cv2
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from typer.testing import CliRunner

from facetrail import Gallery
from facetrail.cli.main import make_app
from facetrail.recognition.cohort import CALIBRATION_SET_FILE, load_sheet


def run(*words):
    done = CliRunner().invoke(make_app(), [*map(str, words)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


@pytest.mark.slow
def test_each_matcher_chooses_in_its_own_way_among_those_who_match(tmp_path, shared, monkeypatch):
    """Everyone is enrolled twice, from one photo and from four, so either name is allowed."""
    monkeypatch.setenv("FACETRAIL_MODELS", str(shared / "models"))
    with Gallery() as gallery:
        for person, views in enumerate(load_sheet(CALIBRATION_SET_FILE)[:12]):
            gallery.add(f"{person} few", views[:1])
            gallery.add(f"{person} many", views[1:5])
            for number, view in enumerate(views[5:]):
                cv2.imwrite(str(tmp_path / f"{person} {number}.png"), view.crop)
    answers = []
    for matcher in "nearest", "svm", "knn":
        lines = run("identify", tmp_path, "--json", "--matcher", matcher).splitlines()
        names = {p["path"]: p["faces"][0]["name"] for p in map(json.loads, lines) if p["faces"]}
        answers.append({path: name for path, name in names.items() if name})
        for path, name in answers[-1].items():
            assert path.startswith(str(tmp_path / name.split()[0]) + " ")
    named = set.intersection(*map(set, answers))
    for one, other in itertools.combinations(answers, 2):
        assert any(one[path] != other[path] for path in named)


@pytest.mark.slow
@pytest.mark.parametrize(("matcher", "classifier"), [("svm", SVC), ("knn", KNeighborsClassifier)])
def test_the_classifiers_answer_is_the_name_in_a_video(samples, monkeypatch, matcher, classifier):
    """Twins have the same photos, so the name follows whichever the classifier is made to say."""
    for twin in "Ann", "Bea":
        run("enroll", "--name", twin, samples / "people" / "ORL 8")
    video = samples / "doorbell" / "video.mp4"
    for place, (chosen, other) in enumerate([("Ann", "Bea"), ("Bea", "Ann")]):
        monkeypatch.setattr(classifier, "predict", lambda self, _, at=place: self.classes_[[at]])
        for answer in [], ["--as-live"]:
            table = run("replay", video, "--matcher", matcher, *answer)
            assert chosen in table and other not in table
