"""The whole pipeline on synthetic scenes, where the right answer is known for every frame."""

import math
import threading
import time
from itertools import groupby, permutations

import cv2
import numpy as np
import pytest
from benchmarks.synthetic import Head, frame_of, frames_of, wall
from hypothesis import given, settings
from hypothesis import strategies as st

from facetrail import FacetrailError, Gallery, Pipeline, Recogniser, Settings
from facetrail.library.enroller import Enroller
from facetrail.recognition.fusion import QUALITY, TEXTURE, Embedding
from facetrail.timelines.analyser import analyse
from facetrail.timelines.analysis import TrackletRecorder
from facetrail.timelines.timeline import Timeline
from facetrail.tracking import flow
from servers import wait_for

ENROLLED = ["Eileen Collins", "Grace Hopper"]
STRANGERS = ["ORL 5", "ORL 8"]
WALL = wall(480, 320)


@pytest.fixture(scope="module")
def heads(samples, builtin_models):
    return {
        name: Head.of(samples / "people" / name / "1.jpg", builtin_models)
        for name in ENROLLED + STRANGERS
    }


@pytest.fixture(scope="module", params=["cnn_models", "builtin_models"])
def recogniser(request, samples, tmp_path_factory):
    models = request.getfixturevalue(request.param)
    with Gallery(tmp_path_factory.mktemp("gallery")) as gallery:
        for name in ENROLLED:
            Enroller(models, gallery).enrol_files(name, [samples / "people" / name / "1.jpg"])
        with Recogniser(models, gallery) as recogniser:
            yield recogniser


@pytest.fixture(scope="module")
def play(recogniser, heads):
    """Run a script: for each frame, who stands where (name, x, y, width), back to front."""

    def run(script, backgrounds=None, rate=25, **options):
        pipeline, played = Pipeline(recogniser, **options), []
        for index, cast in enumerate(script):
            pixels = (backgrounds[index] if backgrounds else WALL).copy()
            truth = {name: heads[name].draw(pixels, *place) for name, *place in cast}
            played.append((truth, pipeline.process(frame_of(pixels, index + 1, index / rate))))
        return played

    return run


def faces_on(name, played):
    return [
        face
        for truth, result in played
        for face in result.faces
        if name in truth and face.box.iou(truth[name]) > 0.5
    ]


def wrong_names(played):
    return [
        (result.frame.number, face.name)
        for truth, result in played
        for face in result.faces
        if face.name and not (face.name in truth and face.box.iou(truth[face.name]) > 0.2)
    ]


def test_a_moving_face_is_followed_between_detections_and_named_at_once(play):
    played = play(
        [[("Grace Hopper", 80 + 6 * i, 160 + 40 * math.sin(i / 6), 60 + i / 2)] for i in range(50)]
    )
    faces = faces_on("Grace Hopper", played)
    assert len(faces) == 50
    assert {face.id for face in faces} == {1}
    assert sum(face.state == "followed" for face in faces) > 35
    assert {face.name for face in faces[7:]} == {"Grace Hopper"}


def test_no_box_stays_on_the_background(play):
    played = play([[("ORL 5", 100 + 3 * i, 160, 70)] for i in range(40)] + [[]] * 20)
    assert played[39][1].faces
    assert not any(result.faces for _, result in played[41:])


def test_ids_and_names_survive_a_crossing(play):
    played = play(
        [
            [("Grace Hopper", 90 + 5 * i, 150, 64), ("ORL 8", 390 - 5 * i, 165, 70)]
            for i in range(60)
        ]
    )
    assert wrong_names(played) == []
    for name, expected in ("Grace Hopper", "Grace Hopper"), ("ORL 8", None):
        faces = faces_on(name, played)
        assert faces[0].id == faces[-1].id
        assert faces[-1].name == expected


@pytest.mark.parametrize(
    ("first", "second"), [p for p in permutations(ENROLLED + STRANGERS, 2) if p[0] in ENROLLED]
)
def test_a_name_does_not_pass_to_a_face_that_takes_the_same_place(play, first, second):
    played = play([[(first if i < 17 else second, 240, 160, 70)] for i in range(45)])
    assert played[16][1].faces[0].name == first
    assert wrong_names(played) == []
    assert played[-1][1].faces[0].name == (second if second in ENROLLED else None)


@pytest.mark.parametrize("second", STRANGERS)
def test_a_name_does_not_pass_on_between_frames_that_are_seconds_apart(play, second):
    played = play(
        [[("Grace Hopper" if i < 4 else second, 240, 160, 70)] for i in range(7)], rate=0.5
    )
    assert played[3][1].faces[0].name == "Grace Hopper"
    assert wrong_names(played) == []


@pytest.mark.slow
def test_enrolling_and_forgetting_change_no_id_on_a_camera(cnn_models, heads, samples):
    pixels, seen = WALL.copy(), []
    heads["ORL 8"].draw(pixels, 240, 160, 90)
    with Gallery() as gallery, Recogniser(cnn_models, gallery) as recogniser:
        pipeline, enroller = Pipeline(recogniser), Enroller(cnn_models, gallery)
        changes = {
            350: lambda: enroller.enrol_files("Grace", [samples / "people/Grace Hopper/1.jpg"]),
            360: lambda: enroller.enrol_files("Eight", [samples / "people/ORL 8/2.jpg"]),
            380: lambda: gallery.forget("Eight"),
        }
        for number in range(1, 400):
            if number in changes:
                generation = recogniser.generation
                changes[number]()
                wait_for(lambda was=generation: recogniser.generation > was)
            hidden = 378 < number < 385
            frame = frame_of(WALL if hidden else pixels, number, number / 5)
            seen += pipeline.process(frame).faces
    assert {face.id for face in seen} == {1}
    assert [name for name, _ in groupby(face.name for face in seen)] == [None, "Eight", None]


def test_faces_get_their_ids_back_after_a_cut(play):
    before = [("Eileen Collins", 120, 160, 70), ("ORL 5", 360, 160, 70)]
    after = [("Eileen Collins", 360, 150, 80), ("ORL 5", 120, 170, 80)]
    played = play([before] * 15 + [after] * 15, [WALL] * 15 + [wall(480, 320, seed=1)] * 15)
    assert wrong_names(played) == []
    for name, *_ in before:
        faces = faces_on(name, played)
        assert len(faces) == 30
        assert len({face.id for face in faces}) == 1


def test_a_poor_face_does_not_inherit_an_id_across_a_cut(play):
    script = [[("ORL 5", 240, 160, 30)]] * 10 + [[("ORL 8", 250, 150, 26)]] * 10
    played = play(script, [WALL] * 10 + [wall(480, 320, seed=1)] * 10)
    assert {f.id for f in faces_on("ORL 5", played)} == {1}
    assert {f.id for f in faces_on("ORL 8", played)} == {2}


def test_a_small_face_that_passes_behind_something_keeps_its_id(play):
    script = [[("ORL 5", 100 + 4 * i, 160, 28)] * (not 15 <= i < 60) for i in range(80)]
    faces = faces_on("ORL 5", play(script))
    assert len(faces) > 25
    assert {face.id for face in faces} == {1}


def test_a_face_too_poor_to_embed_still_has_a_picture(recogniser, heads, monkeypatch):
    pixels = WALL.copy()
    heads["ORL 5"].draw(pixels, 240, 160, 70)
    monkeypatch.setattr("facetrail.identity.sampling.expected_quality", lambda detection: 0.05)
    (face,) = Pipeline(recogniser).process(frame_of(pixels, 1, 0)).faces
    assert (len(face.views), face.score) == (1, None)


@pytest.mark.parametrize("arrival", [1, 2, 4, 6])
@pytest.mark.parametrize("place", [(30, 35), (240, 160), (455, 290)])
def test_a_new_small_face_is_boxed_within_300_ms(play, arrival, place):
    played = play([[]] * arrival + [[("Eileen Collins", *place, 28)]] * 8)
    assert faces_on("Eileen Collins", played)


def test_a_face_outside_the_zones_is_not_tracked(play):
    cast = [("Grace Hopper", 120, 160, 70), ("ORL 5", 360, 160, 70)]
    played = play([cast] * 10, zones=lambda box, frame: box.left > frame.width / 2)
    assert (len(faces_on("Grace Hopper", played)), len(faces_on("ORL 5", played))) == (0, 10)


@pytest.mark.parametrize(
    "off", [{"flow": False}, {"kalman": False}, {"flow": False, "kalman": False}]
)
def test_a_slow_face_is_kept_with_a_part_turned_off(play, off):
    played = play(
        [[("Grace Hopper", 100 + i, 160, 70)] for i in range(30)], settings=Settings(**off)
    )
    faces = faces_on("Grace Hopper", played)
    assert [face.id for face in faces] == [1] * 30
    assert faces[-1].name == "Grace Hopper"


def test_nobody_is_named_from_damaged_frames(recogniser, heads):
    pixels = WALL.copy()
    heads["Grace Hopper"].draw(pixels, 240, 160, 80)
    pipeline = Pipeline(recogniser)
    results = [pipeline.process(frame_of(pixels, i + 1, i / 25, damaged=i < 12)) for i in range(24)]
    assert [(face.name, face.views) for r in results[:12] for face in r.faces] == [(None, ())] * 12
    assert results[-1].faces[0].name == "Grace Hopper"


def test_live_tracking_goes_on_while_the_recogniser_is_stuck(recogniser, heads, monkeypatch):
    release, embed = threading.Event(), recogniser.identifier.embed
    monkeypatch.setattr(
        recogniser.identifier, "embed", lambda view: release.wait(60) and embed(view)
    )
    pixels = WALL.copy()
    heads["Grace Hopper"].draw(pixels, 240, 160, 80)
    pipeline, frames = Pipeline(recogniser, live=True), frames_of([pixels] * 2000)
    try:
        stuck = [pipeline.process(next(frames)).faces for _ in range(30)]
    finally:
        release.set()
    assert [[face.name for face in faces] for faces in stuck] == [[None]] * 30
    assert any(pipeline.process(frame).faces[0].name or time.sleep(0.01) for frame in frames)


def test_a_live_pipeline_that_loses_frames_still_follows_and_names(recogniser, heads):
    pipeline, ids = Pipeline(recogniser, live=True), set()
    for number in range(1, 3000, 2):
        pixels = WALL.copy()
        heads["Grace Hopper"].draw(pixels, 240 + 60 * math.sin(number / 20), 160, 70)
        (face,) = pipeline.process(frame_of(pixels, number, number / 30)).faces
        ids.add(face.id)
        if face.name and number > 60:
            break
    assert (ids, face.name) == ({1}, "Grace Hopper")


def test_a_late_answer_does_not_go_to_the_face_that_stands_there_by_then(
    recogniser, heads, monkeypatch
):
    release, embed = threading.Event(), recogniser.identifier.embed
    monkeypatch.setattr(
        recogniser.identifier, "embed", lambda view: release.wait(60) and embed(view)
    )
    asked, standing = WALL.copy(), WALL.copy()
    heads["Grace Hopper"].draw(asked, 240, 160, 80)
    heads["ORL 5"].draw(standing, 240, 160, 80)
    pipeline = Pipeline(recogniser, live=True)
    frames = frames_of([asked] * 10 + [standing] * 2000)
    try:
        (first,) = [pipeline.process(next(frames)) for _ in range(20)][9].faces
    finally:
        release.set()
    for frame in frames:
        (face,) = pipeline.process(frame).faces
        assert face.name is None
        if face.id != first.id:
            break
        time.sleep(0.01)
    assert face.id != first.id


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("part", ["refresh", "embed"])
def test_a_failure_on_the_recogniser_thread_reaches_the_pipeline(builtin_models, heads, live, part):
    def fail(*_):
        time.sleep(0.3)
        raise MemoryError

    pixels = WALL.copy()
    heads["Grace Hopper"].draw(pixels, 240, 160, 80)
    with Recogniser(builtin_models) as recogniser:
        setattr(recogniser.identifier, part, fail)
        pipeline = Pipeline(recogniser, live=live)
        with pytest.raises((FacetrailError, MemoryError)):
            any(pipeline.process(f) and time.sleep(0.01) for f in frames_of([pixels] * 3000))


def test_each_pipeline_is_judged_by_its_own_settings(recogniser, heads, monkeypatch):
    recogniser.result(recogniser.submit(lambda: None))  # earlier pipelines' jobs are then done
    asked, identify = [], recogniser.identifier.identify
    monkeypatch.setattr(
        recogniser.identifier, "identify", lambda face, s: asked.append(s) or identify(face, s)
    )
    pixels = WALL.copy()
    heads["Grace Hopper"].draw(pixels, 240, 160, 80)
    strict, voting = Settings(false_name_rate=1e-5), Settings(matcher="knn")
    pipeline, frames = Pipeline(recogniser, strict), frames_of([pixels] * 6)
    for settings_now in strict, voting:
        for _ in range(3):
            pipeline.process(next(frames))
        assert set(asked) == {settings_now}
        asked.clear()
        pipeline.configure(voting)


def test_a_running_pipeline_sees_the_gallery_change(builtin_models, heads, samples):
    pixels = WALL.copy()
    heads["Grace Hopper"].draw(pixels, 240, 160, 80)
    with (
        Gallery() as gallery,
        Gallery() as other,
        Recogniser(builtin_models, gallery) as recogniser,
    ):
        pipeline, frames = Pipeline(recogniser), frames_of([pixels] * 3000)

        def becomes(name):
            return any(
                pipeline.process(f).faces[0].name == name or time.sleep(0.005) for f in frames
            )

        assert becomes(None)
        Enroller(builtin_models, other).enrol_files(
            "Grace", [samples / "people" / "Grace Hopper" / "1.jpg"]
        )
        assert becomes("Grace")
        other.rename("Grace", "Admiral")
        assert becomes("Admiral")
        other.forget("Admiral")
        assert becomes(None)


walks = st.tuples(
    st.sampled_from(ENROLLED + STRANGERS),
    *[st.floats(-40, 520), st.floats(-40, 360), st.floats(20, 160)],
    *[st.floats(-30, 30), st.floats(-30, 30)],
)


@settings(max_examples=15)
@given(
    st.lists(walks, min_size=1, max_size=5),
    st.lists(st.floats(0.001, 3), min_size=8, max_size=14),
    st.integers(0, 14),
)
def test_results_are_sound_whatever_happens(recogniser, heads, cast, steps, resized_at):
    """Twins, faces off the edge, uneven time and a change of size."""
    pipeline, now = Pipeline(recogniser), 0.0
    for index, step in enumerate(steps):
        pixels, now = WALL.copy(), now + step**3
        for name, x, y, width, right, down in cast:
            heads[name].draw(pixels, x + index * right, y + index * down, width)
        if index >= resized_at:
            pixels = cv2.resize(pixels, (352, 288))
        faces = pipeline.process(frame_of(pixels, index + 1, now)).faces
        names = [face.name for face in faces if face.name]
        assert len({face.id for face in faces}) == len(faces)
        assert len(set(names)) == len(names)
        assert all(np.isfinite(face.box).all() and face.box.area > 0 for face in faces)


@pytest.mark.parametrize("second", ["Eileen Collins", "ORL 5", "ORL 8"])
@pytest.mark.parametrize("length", [8, 25])
def test_a_name_does_not_outlast_a_dissolve(recogniser, heads, second, length):
    a, b = WALL.copy(), WALL.copy()
    heads["Grace Hopper"].draw(a, 240, 160, 70)
    heads[second].draw(b, 240, 160, 70)
    blends = [cv2.addWeighted(a, 1 - t, b, t, 0) for t in np.linspace(0, 1, length)]
    recorder, live, pictures = TrackletRecorder(), [], [a] * 10 + blends + [b] * 40
    for result in map(Pipeline(recogniser).process, frames_of(pictures)):
        recorder.add(result)
        live.append(result.faces)
    final, hindsight = (
        [faces for *_, faces in Timeline.of(analysis, recogniser.identifier).frames()]
        for analysis in (recorder.analysis(), analyse(frames_of(pictures), recogniser.models))
    )
    for frames, grace in (live, 25), (final, 0), (hindsight, 0):  # live, a second at 25 frames
        (before,), after = frames[9], [face for faces in frames[grace - 40 :] for face in faces]
        assert before.name == "Grace Hopper"
        assert after and all(face.name != before.name and face.id != before.id for face in after)


def test_a_still_face_whose_first_view_was_spoilt_is_soon_named(recogniser, heads, monkeypatch):
    identifier, pixels = recogniser.identifier, WALL.copy()
    heads["Grace Hopper"].draw(pixels, 240, 160, 70)
    embed, spoilt = identifier.embed, [0.3]

    def first_one_poorly(view):
        values = embed(view).values
        if spoilt:
            values[QUALITY], values[TEXTURE.start :] = (
                spoilt.pop(),
                np.roll(values, 1)[TEXTURE.start :],
            )
        return Embedding(values)

    monkeypatch.setattr(identifier, "embed", first_one_poorly)
    results = list(map(Pipeline(recogniser).process, frames_of([pixels] * 25)))
    assert [[face.name for face in results[n].faces] for n in (3, -1)] == [[None], ["Grace Hopper"]]


def test_a_face_that_flow_loses_goes_on_though_it_is_found_at_another_size(
    recogniser, heads, monkeypatch
):
    pixels, pipeline, seed = WALL.copy(), Pipeline(recogniser), flow.seed
    heads["Grace Hopper"].draw(pixels, 240, 160, 70)
    *frames, last = frames_of([pixels] * 10)
    (before,) = [pipeline.process(frame) for frame in frames][-1].faces
    monkeypatch.setattr(flow, "follow", lambda luma, moves: [None] * len(moves))
    monkeypatch.setattr(flow, "seed", lambda luma, box: seed(luma, box.grown(1.5)))
    (after,) = pipeline.process(last).faces
    assert (after.tracklet, after.name) == (before.tracklet, "Grace Hopper")
