"""What `blur` must reach on real footage, measured on its decoded output by its benchmark."""

import importlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from facetrail.redaction import Choice, Redaction
from facetrail.redaction.resuming import resumes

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


def test_no_style_gives_away_more_than_the_solid_fill(bench):
    found = {style: shares for style, *shares in bench.recognition()}
    assert min(found.pop("no cover")) > 0.9
    for from_clear, from_covered in found.values():
        assert from_clear <= 2 / 24  # a guess is right for one in 24
        assert from_covered <= found["solid"][1] + 0.02


def test_keeping_one_person_leaves_the_others_as_well_covered(bench):
    """She is long in profile, and returns in profile after a cut."""
    ((_, _, visible, others),) = bench.keep([3])
    assert others >= 0.995
    assert visible >= 0.85


@pytest.mark.parametrize("id", range(1, 7))
def test_each_kept_person_is_shown_in_all_their_shots_and_nobody_else_is(bench, id):
    (path, truth), (people, judge) = bench.clip("sofa"), bench.cast
    redaction = Redaction(bench.footage(path), people, judge, Choice(frozenset([f"cast-{id}"])))
    own, others = [], []
    for number, faces in truth.frames.items():
        covers = redaction.covers_at(redaction.footage.times[number - 1])
        for face in (face for face in faces if face.counts):
            hidden = any(cover.contains(*face.box.centre) for cover in covers)
            (own if face.id == id else others).append(hidden)
    assert np.mean(own) <= 0.15 and np.mean(others) >= 0.995


def test_a_nameless_face_is_not_kept_in_other_clothes_or_without_a_cut_away(bench):
    """One person is taken for nameless in their last shot."""
    footage, (people, judge) = bench.footage(bench.clip("sofa")[0]), bench.cast
    kept = next(subject for subject in people.subjects if subject.name == "cast-6")
    start = kept.spans[-1][0]
    late = kept.boxes["time"] >= start
    kept, again = (
        replace(kept, boxes=kept.boxes[~late]),
        replace(kept, name=None, boxes=kept.boxes[late]),
    )
    assert resumes(again, kept, footage, judge)
    changed = footage.surroundings.copy()
    changed["colours"][changed["time"] >= start, 2:] ^= 128
    assert not resumes(again, kept, replace(footage, surroundings=changed), judge)
    for cuts in footage.cuts[abs(footage.cuts - start) < 0.3], footage.cuts[:0]:
        assert not resumes(again, kept, replace(footage, cuts=cuts), judge)
    other = next(subject for subject in people.subjects if subject.name == "cast-3")
    assert not resumes(replace(again, trajectories=other.trajectories), kept, footage, judge)
