"""`evaluate` and `sweep` as a user runs them, on the sample clips with the built-in models."""

import json
import shutil

import pytest
from PIL import Image

from servers import coming_into_focus

pytestmark = pytest.mark.slow


@pytest.fixture
def doorbell(samples, tmp_path):
    """A copy of one clip, with no people beside it."""
    return shutil.copytree(samples / "doorbell", tmp_path / "footage" / "doorbell")


def test_the_samples_are_tracked_and_named(facetrail, samples, tmp_path, home):
    done = facetrail("evaluate", samples, "--json", "--report", "report.html")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    frames = {name: clip["frames"] for name, clip in result["clips"].items()}
    assert frames == {"cut": 150, "doorbell": 100, "gallery": 275}
    total = result["total"]
    assert total["idf1"] > 80
    assert (total["names"]["wrong"], total["names"]["never_named"]) == (0, 0)
    assert total["names"]["right"] > 2 * total["names"]["missed"]
    assert "Grace Hopper" in (tmp_path / "report.html").read_text("utf-8")
    assert not home.exists()
    final = total["final"]
    assert final.keys() == total.keys() - {"final"}
    assert final["names"]["right"] >= total["names"]["right"] and final["names"]["wrong"] == 0


def test_the_final_answer_names_what_live_could_not_yet(facetrail, samples, tmp_path):
    clip = shutil.copytree(samples / "cut", tmp_path / "cut")
    shutil.copytree(samples / "people", clip / "people")
    coming_into_focus(samples / "cut/video.mp4", tmp_path / "soft.mp4").replace(clip / "video.mp4")
    total = json.loads(facetrail("evaluate", clip, "--json").stdout)["total"]
    assert total["final"]["names"]["right"] > total["names"]["right"]


def test_without_photos_names_come_from_the_users_gallery(facetrail, doorbell, samples):
    before = facetrail("evaluate", doorbell)
    assert "not enrolled, so scored as strangers: ORL 8" in before.stderr
    assert before.stdout.split()[-5:] == ["0", "0", "0", "0", "-"]

    facetrail("enroll", samples / "people", check=True)
    after = facetrail("evaluate", doorbell).stdout.splitlines()
    replayed = facetrail("replay", doorbell / "video.mp4", "--truth", doorbell / "gt.txt")
    assert int(after[-1].split()[1]) > 0
    for line in 1, -1:
        assert after[-5:][line].split()[1:] == replayed.stdout.splitlines()[-5:][line].split()[1:]


def test_a_sweep_runs_every_combination(facetrail, doorbell, tmp_path):
    options = "--detect-every", "auto, 8", "--seconds", 1.5, "--plot", "sweep.PNG", "--json"
    done = facetrail("sweep", doorbell, *options)
    assert done.returncode == 0, done.stderr
    points = json.loads(done.stdout)["points"]
    assert [(p["flow"], p["kalman"], p["detect_every"]) for p in points] == [
        (flow, kalman, n) for flow in (True, False) for kalman in (True, False) for n in (None, 8)
    ]
    assert all(point["frames"] == 38 and point["cpu_ms_per_frame"] > 0 for point in points)
    assert points[1]["hota"] > points[-1]["hota"]
    assert done.stderr.count("not enrolled") == 1
    assert len(Image.open(tmp_path / "sweep.PNG").getcolors(10**6)) > 100


def test_a_sweep_tries_both_detectors_of_a_set_that_has_both(facetrail, doorbell, shared):
    options = "--detect-every", "8", "--parts", "both", "--seconds", 1.5
    done = facetrail("sweep", doorbell, "--models", shared / "models", *options)
    rows = done.stdout.splitlines()[1:]
    assert [row.split()[:4] for row in rows] == [
        ["cnn", "on", "on", "8"],
        ["viola-jones", "on", "on", "8"],
    ]
    assert "*" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate", "--report", "footage/doorbell/names.csv"], "is an input"),
        (["evaluate", "--report", "absent/report.html"], "its folder does not exist"),
        (["sweep", "--plot", "plot.html"], "must end in .png"),
        (["sweep", "--detect-every", "1,often"], "takes a list like auto,1,4"),
        (["sweep", "--detector", "cnn"], "has no CNN detector"),
    ],
)
def test_a_mistake_gets_one_line(facetrail, doorbell, arguments, message):
    done = facetrail(*arguments, doorbell)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)
    assert message in done.stderr
