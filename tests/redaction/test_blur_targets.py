"""What `blur` must reach on real footage, measured on its decoded output by its benchmark."""

import importlib
from pathlib import Path

import numpy as np
import pytest

from facetrail.redaction import Choice, Redaction

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def bench(shared, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
        yield importlib.import_module("blur").Bench(tmp_path_factory.mktemp("blur"), shared)


def test_every_face_of_a_crowd_is_covered_and_little_else(bench):
    hidden, *areas = bench.ours("chokepoint")
    assert hidden >= 0.995
    assert max(areas) <= 2.5


def test_no_style_is_matched_to_a_clear_view_much_more_often_than_by_guessing(bench):
    found = {style: shares for style, *shares in bench.recognition()}
    assert min(found.pop("no cover")) > 0.9
    for from_clear, _ in found.values():
        assert from_clear <= 2 / 24  # a guess is right for one in 24


def test_each_person_keeps_their_tone(bench):
    assert max(map(abs, bench.tones("campaign").values())) <= 20


def test_covered_faces_are_not_named_from_clear_photos(bench):
    counts = bench.names_in_photos(people=30, most=3)
    assert counts["bare photos"]["right"] > 0.8 * counts["bare photos"]["tried"] > 40
    assert counts["covered photos"]["right"] == 0


def test_a_live_picture_hides_each_face_from_its_entrance(bench):
    hidden, _, waits = bench.live("hallway")
    assert hidden >= 0.995 and max(waits) == 0


def test_keeping_one_person_leaves_the_others_as_well_covered(bench):
    """She is long in profile, and returns in profile after a cut."""
    ((_, _, visible, others),) = bench.keep([3])
    assert others >= 0.995
    assert visible >= 0.85


@pytest.mark.parametrize("id", range(1, 7))
def test_each_kept_person_is_shown_in_all_their_shots_and_nobody_else_is(bench, id):
    (path, truth), (people, judge) = bench.clip("sofa"), bench.cast
    redaction = Redaction(bench.detected(path), people, judge, Choice(frozenset([f"cast-{id}"])))
    own, others = [], []
    for number, faces in truth.frames.items():
        covers = redaction.covers_at(redaction.detected.times[number - 1])
        for face in (face for face in faces if face.counts):
            hidden = any(cover.contains(*face.box.centre) for cover in covers)
            (own if face.id == id else others).append(hidden)
    assert np.mean(own) <= 0.15 and np.mean(others) >= 0.995
