"""Real clips that are squeezed, slanted, flat, flashed at, interlaced or time-lapsed."""

import itertools
from collections import defaultdict

import cv2
import numpy as np
import pytest
from benchmarks.synthetic import frames_of, wall
from benchmarks.variations import FAULTS, Fault, count, spoil

from facetrail import Enroller, Gallery, PhotoIdentifier, Settings, VideoFile, replay
from facetrail.core.picture import Photo
from facetrail.detection.cuts import Cut, Cuts
from facetrail.detection.factory import make_detector
from facetrail.redaction import survey
from facetrail.redaction.plan import Redaction
from facetrail.tracking.tracker import Tracker

TWO = range(275, 323)  # two seconds of `sofa`, with two people
FLAT = "glare", "dim", "dim with a lamp", "glare with bars"
SPOILT = [name for name in FAULTS if FAULTS[name].step < 3 and name != "clean"]
QUICK = "960x1080", "215 degrees", "glare", "flashes"
faults = pytest.mark.parametrize(
    "fault",
    [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in SPOILT],
)


@pytest.fixture(scope="module")
def cast(shared, cnn_models, tmp_path_factory):
    with Gallery(tmp_path_factory.mktemp("cast")) as gallery:
        Enroller(cnn_models, gallery).enrol_folder(shared / "scenes/sofa/people")
        yield gallery


@pytest.fixture(scope="module")
def two(shared, tmp_path_factory):
    """`two(fault)` gives the clip and its truth."""
    folder = tmp_path_factory.mktemp("two")

    def clip(name):
        path = folder / f"{name}.mp4"
        return path, spoil(shared / "scenes/sofa", FAULTS[name], path, TWO)

    return clip


def first_picture(path):
    with VideoFile(path) as video:
        return next(iter(video)).bgr()


@faults
def test_a_spoilt_clip_keeps_its_boxes_and_its_names(cnn_models, cast, two, fault):
    clean, spoilt = (count(*two(name), cnn_models, cast) for name in ("clean", fault))
    assert clean["named"] >= 0.9 * clean["boxes"]
    assert spoilt["found"] >= 0.95 * spoilt["boxes"]
    assert spoilt["wrong"] == 0 and spoilt["false"] <= 2
    least = (0.48 if fault in FLAT else 0.8) * clean["named"] / clean["boxes"]
    assert spoilt["named"] / spoilt["boxes"] >= least


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["352x480", "45 degrees", "215 degrees", "glare", "flashes"])
def test_blur_covers_every_face_of_a_spoilt_clip(cnn_models, two, fault):
    path, truth = two(fault)
    with VideoFile(path) as video:
        redaction = Redaction(survey(video, cnn_models))
    for number, time in enumerate(redaction.detected.times, 1):
        for true in (true for true in truth.frames[number] if true.counts):
            assert any(cover.contains(*true.box.centre) for cover in redaction.covers_at(time))


@pytest.mark.parametrize("fault", ["960x1080", "352x480", "215 degrees", "glare"])
def test_a_spoilt_photo_has_its_faces_where_they_are(cnn_models, cast, two, fault):
    path, truth = two(fault)
    faces = PhotoIdentifier(cnn_models, cast).identify(Photo(first_picture(path)))
    named = 0
    for true in (true for true in truth.frames[1] if true.counts):
        (face,) = (face for face in faces if face.box.iou(true.box) > 0.6)
        named += face.name == truth.names[true.id]
    assert named == sum(bool(face.name) for face in faces) > 0


@pytest.mark.parametrize("size", [(960, 1080), (640, 720), (560, 630)])
def test_a_crop_of_a_recorder_s_shape_is_not_stretched(cnn_models, two, size):
    path, truth = two("clean")
    left = min(max(round(truth.frames[1][0].box.centre[0]) - 160, 0), 320)
    pixels = cv2.resize(first_picture(path)[:, left : left + 320], size)
    results = list(replay(frames_of([pixels] * 3), cnn_models))
    assert results[-1].faces and {result.frame.stretch for result in results} == {1}


def test_a_flash_is_no_cut_and_costs_no_id(cnn_models, two):
    results = list(replay(two("flashes")[0], cnn_models))
    assert [r.frame.number for r in results if r.frame.damaged] == [7, 19, 31, 43]
    assert {tuple(face.id for face in result.faces) for result in results} == {(1, 2)}


def cuts_of(pictures):
    return list(map(Cuts().before, frames_of(pictures)))


def test_a_flash_may_last_a_few_frames_be_all_white_or_light_some_rows():
    room = wall(320, 240)
    lit, band = cv2.add(room, np.full_like(room, 90)), room.copy()
    band[100:] = lit[100:]
    for flash in [lit] * 3, [np.full_like(room, 255)], [band]:
        assert cuts_of([room, *flash, room]) == [None, *[Cut.FLASH] * len(flash), None]


def test_a_light_that_stays_on_and_a_cut_to_a_brighter_shot_are_no_flashes():
    room, other = wall(320, 240) // 2, wall(320, 240, seed=1) // 2 + 110
    assert cuts_of([room] + [room + 90] * 7) == [None, *[Cut.FLASH] * 5, Cut.JUMP, None]
    assert cuts_of([room, other, other]) == [None, Cut.SHOT, None]


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["time-lapse", "1 fps"])
def test_frames_far_apart_have_every_face_and_no_track_of_two_people(
    shared, cnn_models, tmp_path, fault
):
    lapse = Fault(**{**vars(FAULTS[fault]), "size": (800, 600)})
    truth = spoil(shared / "video/chokepoint", lapse, tmp_path / "a.mp4", range(706))
    tracker, people, found, cuts = (
        Tracker(make_detector(cnn_models), Settings()),
        defaultdict(set),
        [],
        [],
    )
    with VideoFile(tmp_path / "a.mp4") as video:
        for frame in video:
            cuts.append(tracker.update(frame).cut)
            for true in truth.frames[frame.number]:
                tracks = [track for track in tracker.visible if track.box.iou(true.box) > 0.5]
                found.append(bool(tracks))
                for track in tracks:
                    people[track].add(true.id)
    assert np.mean(found) >= 0.96
    assert {len(ids) for ids in people.values()} == {1}
    assert cuts.count(Cut.LEAP) >= 0.85 * len(cuts)


def test_a_face_that_stays_as_it_is_keeps_its_track_on_a_slow_camera(cnn_models, two):
    tracker, pixels = Tracker(make_detector(cnn_models), Settings()), first_picture(two("clean")[0])
    seen = [(tracker.update(f).cut, tuple(tracker.visible)) for f in frames_of([pixels] * 4, 1)]
    assert [cut for cut, _ in seen] == [None, *[Cut.LEAP] * 3]
    assert len({tracks for _, tracks in seen}) == 1 and len(tracker.visible) == 2


@pytest.mark.slow
@pytest.mark.parametrize("clip", ["scenes/nanny", "scenes/fountain", "video/boy", "video/girl"])
def test_ordinary_video_is_left_as_it_is(shared, cnn_models, clip):
    tracker = Tracker(make_detector(cnn_models), Settings())
    with VideoFile(shared / clip / "video.mp4") as video:
        for frame in itertools.islice(video, 340):
            assert tracker.update(frame).cut is not Cut.LEAP
            assert frame.stretch == 1
