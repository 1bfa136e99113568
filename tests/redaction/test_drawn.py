"""Covers that the user draws, on synthetic video."""

import cv2
import numpy as np
import pytest
from benchmarks.synthetic import frames_of, wall

from facetrail import VideoFile
from facetrail.core.errors import InputError
from facetrail.core.geometry import Box
from facetrail.core.results import FrameResult
from facetrail.media.writer import VideoWriter
from facetrail.redaction import Redaction
from facetrail.redaction.drawn import followed
from facetrail.redaction.tracks import Observation
from redaction.test_blur import TIMES, detected_of, hides, walker

PLATE = cv2.resize(np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8), (48, 32))


def scene(left, seed=0):
    """The plate before a wall that has corners of its own."""
    pixels = np.pad(wall(320, 240, seed=seed), ((0, 0), (400, 400), (0, 0)))
    pixels[100:132, 400 + left : 448 + left] = PLATE
    return np.ascontiguousarray(pixels[:, 400:-400])


@pytest.mark.parametrize("speed", [2, 5, -9])
@pytest.mark.parametrize("slack", [1.0, 1.4])
def test_a_cover_leaves_the_picture_with_its_object(speed, slack):
    plates = [Box(190 + speed * n, 100, 48, 32) for n in range(90 if speed == 2 else 60)]
    frames = list(frames_of([scene(max(min(plate.left, 330), -60)) for plate in plates]))
    drawn = Redaction(detected_of()).with_cover(frames, plates[0].grown(slack))
    redaction, bounds = Redaction(detected_of(), drawn), frames[0].bounds
    shown = [plate.intersection(bounds) for plate in plates if plate.shared(bounds)]
    assert all(hides(redaction.covers_at(TIMES[n]), part) for n, part in enumerate(shown))
    assert len(redaction.drawn[0]) <= len(shown) + 10


def test_a_cover_stays_with_an_object_that_stops_half_out_of_the_picture():
    frames = frames_of([scene(min(240 + 2 * n, 294)) for n in range(90)])
    *_, (number, _, box, _) = followed(frames, Box(240, 100, 48, 32))
    assert number == 90 and box.left == pytest.approx(294, abs=6)


def test_a_cover_ends_a_second_after_its_object_has_vanished():
    frames = frames_of([scene(100 if n < 10 else -60) for n in range(90)])
    assert 30 <= len(list(followed(frames, Box(100, 100, 48, 32)))) <= 40


def test_a_lengthened_cover_follows_both_ways_and_then_stays_and_a_trimmed_one_is_gone(tmp_path):
    path, detected = tmp_path / "plate.mp4", detected_of(length=70)
    with VideoWriter(path) as writer:
        for frame in frames_of([scene(40 + 3 * min(n, 54), n // 55) for n in range(70)]):
            writer.write(FrameResult(frame, ()))
    with VideoFile(path) as video:
        drawn = Redaction(detected).with_cover(list(video)[40:45], Box(160, 100, 48, 32))
        longer = Redaction(detected, Redaction(detected, drawn).with_span(0, 0.08, 99, video))
        shorter = Redaction(detected, longer.with_span(0, TIMES[10], TIMES[20], video))
        with pytest.raises(InputError, match="overlap"):
            shorter.with_span(0, TIMES[30], TIMES[40], video)
    for redaction, span in (longer, range(2, 70)), (shorter, range(10, 21)):
        for n in range(70):
            covers, plate = redaction.covers_at(TIMES[n]), Box(40 + 3 * min(n, 54), 100, 48, 32)
            assert len(covers) == (n in span) == hides(covers, plate, 0.9), n
    assert len(Redaction(detected, shorter.timeline.undone()).drawn[0]) == 68
    assert not Redaction(detected, shorter.without_drawn(0)).drawn


def test_removing_a_drawn_cover_leaves_that_of_the_face_under_it():
    detected = detected_of(Observation(0, n, walker(20), 0, 0.9) for n in range(30))
    drawn = Redaction(detected).with_cover(frames_of([scene(80)] * 30), walker(20))
    removed = Redaction(detected, Redaction(detected, drawn).without_drawn(0))
    assert not removed.drawn and hides(removed.covers_at(TIMES[15]), walker(20))
