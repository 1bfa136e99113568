import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from facetrail import Gallery, timeline
from facetrail.core.geometry import Box
from facetrail.core.results import FaceState, FrameResult, TrackedFace
from facetrail.timelines.visits import ABSENCE, Visits
from serving import made_up_view

MINE, OTHER = made_up_view(1), made_up_view(2)


def face(id=1, name=None, left=None, view=MINE, **fields):
    box = Box(100 * id if left is None else left, 0, 50, 50)
    return TrackedFace(id, box, FaceState.DETECTED, name, 0.5, views=(view,), **fields)


def play(*scenes, **options):
    """Each scene is its length in seconds, and then its faces."""
    visits, changes, tenths = Visits(**options), [], itertools.count()
    for seconds, *faces in scenes:
        for _ in range(round(seconds * 10)):
            changes += visits.update(FrameResult(None, tuple(faces)), next(tenths) / 10)
    return changes + visits.close(next(tenths) / 10)


def story(changes):
    """Events as text, with visits numbered in the order in which they appeared."""
    numbers = {}
    return [
        f"{numbers.setdefault(c.visit.id, len(numbers) + 1)} {c.kind} {c.visit.name or ''}".strip()
        for c in changes
        if c.kind
    ]


ANN = ["1 appeared", "1 identified Ann", "1 left Ann"]


@pytest.mark.parametrize(
    "scenes",
    [
        [(1, face()), (100, face(1, "Ann"))],
        [(1, face(1, "Ann")), (4,), (1, face(1, "Ann"))],
        [(1, face(1, "Ann")), (3,), (0.8, face(2)), (1, face(2, "Ann"))],
        [(1, face(1, "Ann")), (3,), (0.8, face(2)), (1, face(1, "Ann", former_ids=(2,)))],
        [(1, face(1, "Ann")), (3,), (0.8, face(2)), (1, face(2, "Ann", former_ids=(1,)))],
        [(1, face(1, "Ann")), (0.3, face()), (1, face(1, "Ann"))],
        [(1, face(1, "Ann")), (3, face(in_doubt=True)), (1, face(1, "Ann"))],
        [(1, face(1, "Ann")), (0.2, face(1, "Ann"), face(2)), (1, face(1, "Ann"))],
    ],
    ids=[
        "stays",
        "absent",
        "new id",
        "old id returns",
        "linked late",
        "flicker",
        "recheck",
        "false detection",
    ],
)
def test_one_person_is_one_visit(scenes):
    assert story(play(*scenes)) == ANN


def test_a_longer_absence_makes_two_visits():
    changes = play((2, face(1, "Ann")), (6,), (1, face(1, "Ann")))
    assert story(changes) == [*ANN, "2 appeared", "2 identified Ann", "2 left Ann"]
    left = next(change for change in changes if change.kind == "left")
    assert (left.visit.started, left.visit.ended, left.time) == pytest.approx((0, 1.9, 7), abs=0.11)


def test_a_stranger_can_be_identified_renamed_and_withdrawn():
    scenes = (1, face(stranger=True)), (1, face(1, "Ann")), (1, face(1, "Bo")), (1, face())
    assert story(play(*scenes)) == [
        "1 appeared",
        "1 stranger",
        "1 identified Ann",
        "1 name_changed Bo",
        "1 name_changed",
        "1 left",
    ]


def test_a_face_that_takes_over_an_id_gets_neither_its_name_nor_its_picture():
    doubted = {"view": OTHER, "in_doubt": True}
    changes = play((1, face(1, "Ann")), (3, face(**doubted)), (3, face(stranger=True, **doubted)))
    assert story(changes) == [*ANN[:2], "2 appeared", "2 stranger", ANN[2], "2 left"]
    assert [
        (change.visit.id == changes[0].visit.id, change.view) for change in changes if change.view
    ] == [
        (True, MINE),
        (False, OTHER),
    ]


def test_someone_who_turns_away_is_known_by_their_name_and_picture_still():
    changes = play((1, face(1, "Ann", view=made_up_view(3, score=0.5))), (3, face(view=OTHER)))
    assert story(changes) == [*ANN[:2], "1 name_changed", "1 left"]
    assert changes[-1].visit.known_as == ("Ann", 0.5, None)
    assert OTHER not in [change.view for change in changes]


def test_a_name_that_proves_a_stranger_s_is_only_remembered():
    left = play((1, face(1, "Ann")), (3, face(stranger=True)))[-1].visit
    assert left.known_as is None


def test_a_stranger_who_is_linked_to_their_earlier_id_in_time_has_one_visit():
    changes = play((1, face(1)), (3,), (0.8, face(2)), (1, face(2, former_ids=(1,))))
    assert story(changes) == ["1 appeared", "1 left"]


@pytest.mark.parametrize(("id", "former"), [(1, 2), (2, 1)])
def test_a_face_that_is_recognised_late_as_an_earlier_one_leaves_no_unknown_visit(id, former):
    changes = play((1, face(1, "Ann")), (3, face(2)), (1, face(id, "Ann", former_ids=(former,))))
    assert [c.visit.name for c in changes if c.kind == "left"] == ["Ann", "Ann"]


@pytest.mark.parametrize(
    ("verdicts", "told"),
    [
        ([None, True, None, True], ANN),
        ([None, None], ["1 appeared", "1 left"]),
        ([None, False, None], ["1 appeared", "1 spoof", "1 left"]),
        ([True, False], [*ANN[:2], "2 appeared", "2 spoof", ANN[2], "2 left"]),
    ],
    ids=["live", "never known", "print", "a print takes her place"],
)
def test_with_liveness_only_a_live_face_is_identified(verdicts, told):
    scenes = [(2, face(1, "Ann", live=verdict)) for verdict in verdicts]
    assert story(play(*scenes, liveness=True)) == told


def test_a_visit_keeps_its_best_view_across_tracks():
    poor = made_up_view(3, score=0.5)
    changes = play(
        (3, face(1, "Ann", view=poor)), (3, face(1, "Ann")), (3, face(2, "Ann", view=poor))
    )
    assert [change.view for change in changes if change.view] == [poor, MINE]


faces = st.builds(
    face,
    st.integers(1, 3),
    st.sampled_from([None, "Ann", "Bo"]),
    stranger=st.booleans(),
    in_doubt=st.booleans(),
)
pictures = st.lists(faces, max_size=3, unique_by=(lambda f: f.id, lambda f: f.name or f.id))


@given(st.lists(st.tuples(st.sampled_from([0.1, 0.7, 6]), pictures), max_size=12))
def test_every_visit_appears_once_first_and_leaves_once_last(scenes):
    changes = play(*((seconds, *shown) for seconds, shown in scenes))
    for visit in {change.visit.id for change in changes}:
        kinds = [change.kind for change in changes if change.visit.id == visit]
        assert (kinds[0], kinds[-1]) == ("appeared", "left")
        assert all(
            kinds.count(kind) <= 1 for kind in ("appeared", "identified", "stranger", "left")
        )


def test_live_visits_are_the_timelines(doorbell_reports, doorbell, cnn_models, enrolled_folder):
    with Gallery(enrolled_folder) as gallery:
        subjects = timeline(doorbell, cnn_models, gallery).subjects
    ended = [report.news.visit for report in doorbell_reports if report.news.kind == "left"]
    assert [visit.name for visit in ended] == [subject.name for subject in subjects]
    for visit, subject in zip(ended, subjects, strict=True):
        (span,) = subject.visits(ABSENCE)
        assert (visit.started, visit.ended) == pytest.approx(span, abs=0.17)  # two frames


def test_the_doorbell_clip_is_two_visits(doorbell_reports):
    assert story(report.news for report in doorbell_reports) == [
        "1 appeared",
        "1 identified ORL 8",
        "2 appeared",
        "2 stranger",
        "1 left ORL 8",
        "2 left",
    ]
