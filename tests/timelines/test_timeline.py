"""The timeline of a synthetic scene, and edits to it."""

from dataclasses import replace

import numpy as np
import pytest
from benchmarks.synthetic import Head, frames_of, wall
from hypothesis import given, settings
from hypothesis import strategies as st

from facetrail import Enroller, FacetrailError, Gallery, Pipeline, Recogniser, Settings
from facetrail.identity.clustering import Cluster
from facetrail.library.packing import pack_trajectory, unpack_trajectory
from facetrail.library.ranking import CastRanking
from facetrail.storage.views import unpack_view
from facetrail.timelines.analysis import Analysis, TrackletRecorder
from facetrail.timelines.timeline import Timeline

HOPPER, COLLINS, STRANGER = "Grace Hopper", "Eileen Collins", "ORL 5"
# Hopper comes near from afar. After a cut to Collins, she and the stranger are back, swapped.
SHOTS = [
    [[(HOPPER, 120, 160, 24 + 2 * i), (STRANGER, 360, 160, 70)] for i in range(25)],
    [[(COLLINS, 240, 160, 80)]] * 25,
    [[(HOPPER, 360, 150, 80), (STRANGER, 120, 170, 80)]] * 25,
]


@pytest.fixture(scope="module")
def frames(samples, builtin_models):
    heads = {
        name: Head.of(samples / "people" / name / "1.jpg", builtin_models)
        for name in (HOPPER, COLLINS, STRANGER)
    }
    pictures = []
    for seed, shot in enumerate(SHOTS):
        for cast in shot:
            pictures.append(wall(480, 320, seed))
            for name, *place in cast:
                heads[name].draw(pictures[-1], *place)
    return list(frames_of(pictures))


def analyse(recogniser, frames, settings=None):
    pipeline, recorder = Pipeline(recogniser, settings), TrackletRecorder()
    for frame in frames:
        recorder.add(pipeline.process(frame))
    return recorder.analysis()


@pytest.fixture(scope="module")
def recogniser(cnn_models, samples, tmp_path_factory):
    with Gallery(tmp_path_factory.mktemp("gallery")) as gallery:
        Enroller(cnn_models, gallery).enrol_files(HOPPER, [samples / "people" / HOPPER / "1.jpg"])
        with Recogniser(cnn_models, gallery) as recogniser:
            yield recogniser


@pytest.fixture(scope="module")
def timeline(recogniser, frames):
    return Timeline.of(analyse(recogniser, frames), recogniser.identifier)


def who(timeline, time, x):
    """The id and name of the face at this place."""
    (face,) = [face for face in timeline.faces_at(time) if abs(face.box.centre[0] - x) < 40]
    return face.id, face.name


def rows(timeline):
    return sorted((s.name or "", np.round(s.spans, 2).tolist()) for s in timeline.subjects)


def test_a_person_has_one_id_and_their_name_from_the_first_frame(timeline):
    both = [[0, 1], [2, 3]]
    assert rows(timeline) == [("", both), ("", [[1, 2]]), (HOPPER, both)]
    assert who(timeline, 0, 120) == who(timeline, 2.5, 360)
    assert [round(subject.seconds, 2) for subject in timeline.cast] == [2, 2, 1]
    assert all(unpack_view(subject.portraits[0].packed) for subject in timeline.subjects)
    assert timeline.faces_at(-1) == timeline.faces_at(3) == ()


def test_parts_that_were_analysed_apart_give_the_same_timeline(timeline, recogniser, frames):
    parts = [analyse(recogniser, some) for some in (frames[:12], [], frames[12:60], frames[60:])]
    joined = Timeline.of(Analysis.joined(parts), recogniser.identifier)
    assert rows(joined) == rows(timeline)
    assert [number for number, *_ in joined.frames()] == list(range(1, 76))


def test_a_video_without_faces_or_frames_has_an_empty_timeline(recogniser):
    for frames in [], frames_of([wall(480, 320)] * 2):
        timeline = Timeline.of(analyse(recogniser, frames), recogniser.identifier)
        assert (timeline.cast, CastRanking(timeline, recogniser.identifier).closest) == ([], {})


def test_a_name_by_hand_holds_against_the_recogniser(timeline):
    edited = timeline.named(who(timeline, 0, 360)[0], "grace  hopper")
    assert (who(edited, 2.5, 120)[1], who(edited, 2.5, 360)[1]) == (HOPPER, None)
    assert edited.subject(who(edited, 0, 360)[0]).by_hand


def test_a_split_face_loses_its_name_and_can_be_merged_again(timeline, recogniser):
    id, _ = who(timeline, 0, 120)
    parted = timeline.split(id, 61)
    assert who(parted, 59 / 25, 360) == (id, HOPPER)
    later, name = who(parted, 60 / 25, 360)
    assert (later != id, name) == (True, None)
    offered = CastRanking(parted, recogniser.identifier).faces_like(HOPPER)
    assert later not in [each.id for each, _ in offered]
    unnamed = parted.not_this_person(id).named(id, "Ada")
    assert CastRanking(unnamed, recogniser.identifier).faces_like("Ada")[0][0].id == later
    assert rows(parted.named(later, HOPPER)) == rows(parted.merged(id, later)) == rows(timeline)


def test_a_name_or_a_box_can_be_struck_from_one_appearance(timeline):
    id, _ = who(timeline, 0, 120)
    struck = timeline.not_this_person(id, 60)
    assert (who(struck, 0, 120)[1], who(struck, 2, 360)[1]) == (HOPPER, None)
    assert timeline.not_a_face(id, 60).subject(id).spans == timeline.subject(id).spans[:1]
    assert len(timeline.not_a_face(id).subjects) == 2


def test_several_subjects_are_named_or_refused_by_one_decision_that_one_undo_takes_back(timeline):
    (hopper, _), (stranger, _) = who(timeline, 0, 120), who(timeline, 0, 360)
    collins, _ = who(timeline, 1.5, 240)
    named = timeline.named([stranger, collins], "Ada")
    assert [who(named, 0, 360), who(named, 1.5, 240)] == [(stranger, "Ada")] * 2
    refused = timeline.refused([hopper, stranger, collins], HOPPER)
    assert {s.id: s.name for s in refused.subjects} == dict.fromkeys([hopper, stranger, collins])
    assert all(each.refused for each in refused.subjects)
    for edited in named, refused, timeline.named([hopper, collins], "Ada"):
        assert rows(edited) != rows(edited.undone()) == rows(timeline)
        assert rows(edited.undone().redone()) == rows(edited)
    assert rows(timeline.refused(hopper, "Ada")) == rows(timeline)
    with pytest.raises(FacetrailError, match="both are on screen"):
        timeline.named([collins, hopper, stranger], "Ada")


@pytest.mark.parametrize(("twice", "shift", "one"), [(2, 9, True), (2, 99, False), (5, 9, False)])
def test_a_box_that_lingers_on_a_face_does_not_make_it_two_people(timeline, twice, shift, one):
    whole = timeline.subject(who(timeline, 1.5, 240)[0]).trajectories[0]
    later = whole.boxes[10:].copy()
    later["box"][:, 0] += shift
    parts = [
        replace(whole, tracklet=replace(whole.tracklet, number=id), boxes=boxes, id=id)
        for id, boxes in enumerate([whole.boxes[: 10 + twice], later], 1)
    ]
    clusters = tuple(Cluster((each.id,), None, None) for each in parts)
    parted = Timeline(replace(timeline.analysis, trajectories=tuple(parts)), clusters)
    assert (parted.subject(1).meets(parted.subject(2)) is None) == one
    for joined in [parted.merged(1, 2), parted.named(1, "A").named(2, "A")] if one else []:
        assert [len(each.boxes) for each in joined.subjects] == [len(whole.boxes)]
        assert max(len(faces) for *_, faces in joined.frames()) == 1


def test_an_edit_that_cannot_be_true_is_refused(timeline):
    (hopper, _), (stranger, _) = who(timeline, 0, 120), who(timeline, 0, 360)
    for edit, message in [
        (lambda: timeline.merged(hopper, stranger), "both are on screen"),
        (lambda: timeline.named(hopper, "Ada").named(stranger, "ada"), "both are on screen"),
        (lambda: timeline.split(hopper, 1), "before and from"),
        (lambda: timeline.not_a_face(hopper, 30), "not in frame 30"),
        (lambda: timeline.named(99, "Ada"), "no id 99"),
    ]:
        with pytest.raises(FacetrailError, match=message):
            edit()


def test_edits_outlive_a_change_of_models(timeline, builtin_models, frames):
    edited = timeline.named(who(timeline, 1.5, 240)[0], "Commander")
    edited = edited.split(who(timeline, 0, 360)[0], 66)
    edited = edited.named(who(edited, 2.9, 120)[0], "Late").not_a_face(who(edited, 0, 120)[0], 20)
    with Recogniser(builtin_models) as other:
        analysis = analyse(other, frames, Settings(detect_every=3))
        again = Timeline.of(analysis, other.identifier, log=edited.log)
    assert (who(again, 1.5, 240)[1], who(again, 65 / 25, 120)[1]) == ("Commander", "Late")
    assert who(again, 64 / 25, 120)[1] is None
    assert len(again.faces_at(0.9)) == 1


steps = st.tuples(st.integers(0, 5), st.integers(0, 9), st.integers(0, 9), st.integers(1, 75))


@settings(max_examples=40, deadline=None)
@given(st.lists(steps, max_size=8))
def test_any_edits_leave_a_sound_timeline_and_can_be_undone(timeline, script):
    states = [timeline]
    for kind, one, other, frame in script:
        now, ids = states[-1], [subject.id for subject in states[-1].subjects] or [0]
        one, other, name = ids[one % len(ids)], ids[other % len(ids)], [HOPPER, "Ada"][other % 2]
        edit, argument = [
            (now.named, name),
            (now.merged, other),
            (now.split, frame),
            (now.not_this_person, frame),
            (now.not_a_face, frame),
            (lambda id, frame, name=name, now=now: now.appearance_named(id, frame, name), frame),
        ][kind]
        try:
            states.append(edit(one, argument))
        except FacetrailError:
            continue
        names = [subject.name for subject in states[-1].subjects if subject.name]
        assert len(set(names)) == len(names)
        assert kind != 0 or name in names
        for *_, faces in states[-1].frames():
            assert len({face.id for face in faces}) == len(faces)
    now = states[-1]
    for before in reversed(states[:-1]):
        now = now.undone()
        assert rows(now) == rows(before)
    for _ in states:
        now = now.redone()
    assert rows(now) == rows(states[-1])


def test_a_stored_tracklet_keeps_all_that_linking_reads(timeline):
    for each in timeline.analysis.trajectories:
        moving = replace(each.tracklet.last, still=False, at_edge=True)
        packed = pack_trajectory(replace(each, tracklet=replace(each.tracklet, last=moving)))
        stored = unpack_trajectory(*packed).tracklet
        assert (stored.first, stored.last) == (each.tracklet.first, moving)
