"""What `blur` must reach on real footage, measured on its decoded output by its benchmark."""

import importlib
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def bench(shared, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
        yield importlib.import_module("blur").Bench(tmp_path_factory.mktemp("blur"), shared)


def test_every_face_of_a_crowd_is_covered_and_little_else(bench):
    hidden, area = bench.ours("chokepoint")
    assert hidden >= 0.995
    assert area <= 2.5


def test_no_style_gives_away_more_than_the_solid_fill(bench):
    found = {style: shares for style, *shares in bench.recognition()}
    assert found.pop("no cover")[0] > 0.5
    for named, named_if_enrolled_covered, _ in found.values():
        assert named == 0
        assert named_if_enrolled_covered <= found["solid"][1] + 0.02


def test_keeping_one_person_leaves_the_others_as_well_covered(bench):
    ((_, _, visible, others),) = bench.keep([4])
    assert others >= 0.995
    assert visible >= 0.85
