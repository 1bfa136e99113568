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


def test_nobody_is_recognised_from_a_clear_picture_in_any_style(bench):
    """The two colours and the surroundings do link some covered views: see docs/blur.md."""
    found = {style: shares for style, *shares in bench.recognition()}
    uncovered, _, _ = found.pop("no cover")
    assert uncovered > 0.5
    assert [named for named, _, _ in found.values()] == [0, 0, 0]
    assert found["solid"][1] <= 0.15
    assert max(linked for _, linked, _ in found.values()) <= 0.4


def test_keeping_one_person_leaves_the_others_as_well_covered(bench):
    ((_, _, visible, others),) = bench.keep([4])
    assert others >= 0.995
    assert visible >= 0.85
