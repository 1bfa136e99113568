"""Holds the tracking scores on real video to `baseline.json`."""

import json
from pathlib import Path

import pytest
from benchmarks.variations import score

from facetrail import Recogniser

BASELINE = json.loads(Path(__file__).with_name("baseline.json").read_text())
# Processors round differently, and one rejoin that then goes the other way moves IDF1 by 3.
SLACK = {"idf1": 4.0, "recall": 1.5, "precision": 2.0}


@pytest.mark.parametrize(("models", "clip"), [(m, c) for m in BASELINE for c in BASELINE[m]])
def test_scores_keep_to_the_baseline(request, shared, models, clip):
    with Recogniser(request.getfixturevalue(models)) as recogniser:
        scores = score(shared, clip, recogniser)
    expected = BASELINE[models][clip]
    for name, slack in SLACK.items():
        assert 100 * getattr(scores, name) >= expected[name] - slack, name
    assert scores.switches <= expected["switches"] + 3
