"""Holds naming in real video, live and in hindsight, to what the manual reports."""

import importlib
from itertools import islice
from pathlib import Path

import pytest

from facetrail import VideoFile
from facetrail.evaluation.scorer import Scorer

pytestmark = pytest.mark.slow


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("naming_video")


@pytest.fixture
def figures(benchmark, shared, cnn_models):
    """Run one test of `benchmarks/naming_video.py`, and give each row's numbers."""

    def run(test, *, hindsight):
        rows = benchmark.TESTS[test](benchmark.Ours(cnn_models, hindsight), cnn_models)
        return [[float(cell.rstrip("%")) for cell in row.split("; ")] for _, row in rows]

    return run


@pytest.mark.parametrize(("hindsight", "least"), [(False, 80), (True, 85)])
def test_the_sofa_is_named_and_never_wrongly(figures, hindsight, least):
    (named, wrong), _, (own_id, another_s) = figures("sofa", hindsight=hindsight)
    assert (named >= least, wrong) == (True, 0)
    assert (own_id >= 80, another_s <= 1) == (True, True)


@pytest.mark.parametrize("start", [1, 3])
def test_one_poor_view_of_a_look_alike_gives_no_name(benchmark, shared, cnn_models, start):
    truth, views = benchmark.passers_by(cnn_models)
    people = {name: [views[name]] for name in list(views)[::2]}
    scorer, path = Scorer(truth, people), shared / "video" / "chokepoint"
    with (
        benchmark.Ours(cnn_models).knowing(people) as watch,
        VideoFile(next(path.glob("video.*"))) as video,
    ):
        for seen in watch(islice(video, start, 420)):
            scorer.add_faces(*seen)
    names = scorer.scores().naming
    assert (names.right > 100, names.wrong) == (True, 0)


@pytest.mark.parametrize(("hindsight", "least"), [(False, 40), (True, 85)])
def test_a_crowd_enrolled_from_one_frame_each_is_named_and_never_wrongly(figures, hindsight, least):
    named, wrong, _ = zip(*figures("chokepoint", hindsight=hindsight), strict=True)
    assert (sum(named) / 2 >= least, wrong) == (True, (0, 0))
