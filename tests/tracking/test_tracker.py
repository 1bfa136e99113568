"""The tracker alone: turned cameras, rolling heads, and things that are no faces."""

import itertools

import cv2
import numpy as np
import pytest
from benchmarks.synthetic import Head, frames_of, wall

from facetrail import Settings, VideoFile
from facetrail.core.geometry import Box
from facetrail.detection.factory import make_detector
from facetrail.media.photos import read_photo
from facetrail.tracking.tracker import Tracker


@pytest.fixture(params=["cnn_models", "builtin_models"])
def detector(request):
    return make_detector(request.getfixturevalue(request.param))


@pytest.fixture(scope="module")
def head(samples, builtin_models):
    return Head.of(samples / "people/Grace Hopper/1.jpg", builtin_models)


def follow(detector, frames):
    """For each frame, the visible tracks with their boxes and rolls."""
    tracker, seen = Tracker(detector, Settings()), []
    for frame in frames:
        tracker.update(frame)
        seen.append([(track, track.box, track.roll) for track in tracker.visible])
    return seen


def walk(head, count, turn=0):
    for index in range(count):
        pixels = wall(320, 240)
        head.draw(pixels, 80 + 3 * index % 160, 100, 56)
        yield np.rot90(pixels, -turn // 90).copy()


def off_by(roll, expected):
    return abs((roll - expected + 180) % 360 - 180)


@pytest.mark.parametrize("turn", [90, 180, 270])
def test_a_turned_camera_has_its_faces_from_the_first_frame(detector, head, turn):
    seen = follow(detector, frames_of(walk(head, 20, turn)))
    assert len({track for ((track, _, _),) in seen}) == 1
    assert all(off_by(roll, turn) < 15 for ((_, _, roll),) in seen)


def test_a_sideways_camera_is_found_out_after_an_idle_minute(detector, head):
    empty = np.rot90(wall(320, 240), -1).copy()
    seen = follow(detector, frames_of([*[empty] * 600, *walk(head, 20, 90)], rate=10))
    assert all(seen[-10:])


def test_a_camera_that_is_knocked_over_is_found_out(detector, head):
    seen = follow(detector, frames_of([*walk(head, 30), *walk(head, 50, 180)]))
    assert all(len(faces) == 1 and off_by(faces[0][2], 180) < 15 for faces in seen[-15:])


def test_an_upright_camera_is_never_searched_at_another_turn(detector, head, monkeypatch):
    turns, detect = [], detector.detect
    monkeypatch.setattr(detector, "detect", lambda *how: turns.append(how[-1]) or detect(*how))
    follow(detector, frames_of(walk(head, 100)))
    assert len(turns) > 10 and set(turns) == {0}


@pytest.mark.parametrize("end", [-90, 120])
def test_a_head_that_lies_down_stays_one_track(detector, head, end):
    pixels = wall(320, 320)
    head.draw(pixels, 160, 120, 64)
    rolls = [0] * 5 + np.linspace(0, end, 35).tolist() + [end] * 60
    spins = [cv2.getRotationMatrix2D((160, 160), -roll, 1) for roll in rolls]
    seen = follow(detector, frames_of(cv2.warpAffine(pixels, spin, (320, 320)) for spin in spins))
    assert len({track for ((track, _, _),) in seen}) == 1
    for ((_, box, roll),), expected, spin in zip(seen, rolls, spins, strict=True):
        assert box.iou(Box.around(*spin @ (160, 120, 1), 72, 72)) > 0.5
        assert off_by(roll, expected) < 30
    assert seen[-1][0][0].last_detection.score > 0.85


@pytest.mark.slow
def test_a_signer_s_hands_get_no_box(cnn_models, face_set):
    for path in sorted(face_set("takes").glob("signer*/1.mp4")):
        with VideoFile(path) as video:
            counts = [len(faces) for faces in follow(make_detector(cnn_models), video)]
        assert max(counts) == 1 and np.mean(counts) > 0.95, path


@pytest.mark.slow
def test_few_animals_get_a_box_and_none_counts_as_a_clear_face(cnn_models, face_set):
    """Synthetic: a slow pan over each photo."""
    boxed, clear = set(), set()
    for path in face_set("animals").iterdir():
        pixels = cv2.resize(read_photo(path).pixels, (400, 300), interpolation=cv2.INTER_AREA)
        pan = (pixels[:, shift : shift + 360].copy() for shift in range(0, 40, 2))
        for track, _, _ in itertools.chain(*follow(make_detector(cnn_models), frames_of(pan))):
            boxed.add(path.stem)
            clear |= {path.stem} if track.clear else set()
    print(f"\n{len(boxed)} animals were boxed, {len(clear)} as clear faces: {boxed} {clear}")
    assert len(boxed) <= 4 and not clear
