"""Holds naming in real video, live and in hindsight, to what the manual reports."""

import importlib
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def figures(shared, cnn_models, tmp_path, monkeypatch):
    """Run one test of `benchmarks/naming_video.py`, and give each row's numbers."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    benchmark = importlib.import_module("naming_video")

    def run(test, *, hindsight):
        rows = benchmark.TESTS[test](benchmark.Ours(cnn_models, hindsight), cnn_models, tmp_path)
        return [[float(cell.rstrip("%")) for cell in row.split("; ")] for _, row in rows]

    return run


@pytest.mark.parametrize(("hindsight", "least"), [(False, 80), (True, 85)])
def test_the_sofa_is_named_and_never_wrongly(figures, hindsight, least):
    (named, wrong), _, (own_id, another_s) = figures("sofa", hindsight=hindsight)
    assert (named >= least, wrong) == (True, 0)
    assert (own_id >= 80, another_s <= 1) == (True, True)


@pytest.mark.parametrize(("hindsight", "least"), [(False, 40), (True, 85)])
def test_a_crowd_enrolled_from_one_frame_each_is_named_and_never_wrongly(figures, hindsight, least):
    named, wrong, _ = zip(*figures("chokepoint", hindsight=hindsight), strict=True)
    assert (sum(named) / 2 >= least, wrong) == (True, (0, 0))
