import math

import pytest

from facetrail import FacetrailError, Settings
from facetrail.core.settings import DetectorKind, MatcherKind


def test_a_program_may_give_kinds_as_the_command_line_spells_them():
    typed = Settings(detector="viola-jones", matcher="svm")
    assert typed == Settings(detector=DetectorKind.VIOLA_JONES, matcher=MatcherKind.SVM)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("detector", "viola_jones"),
        ("matcher", "SVM"),
        ("detect_every", 0),
        ("min_face", 9),
        ("min_face", math.inf),
        ("min_face", math.nan),
        ("false_name_rate", 1),
    ],
)
def test_a_value_that_cannot_be_used_is_refused_with_its_key(key, value):
    with pytest.raises(FacetrailError, match=key):
        Settings(**{key: value})
