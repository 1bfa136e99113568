"""Covers for a live picture, on synthetic video."""

import pytest
from benchmarks.synthetic import Head, frames_of, wall

from facetrail.core.geometry import Box
from facetrail.redaction import LiveCovers
from facetrail.redaction.live import DELAY
from facetrail.tracking import thorough
from redaction.test_blur import hides

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def head(samples, cnn_models):
    return Head.of(samples / "people/Grace Hopper/1.jpg", cnn_models)


def played(pictures, models):
    """Each frame's covers, which must come back in order and no later than the delay."""
    live, released = LiveCovers(models), []
    for frame in frames_of(pictures):
        for due, covers in live.update(frame):
            assert DELAY <= frame.time - due.time <= DELAY + 0.04
            released.append((due, covers))
    released += live.flush()
    assert [frame.number for frame, _ in released] == list(range(1, len(pictures) + 1))
    return [covers for _, covers in released]


def test_a_face_is_covered_from_its_first_sliver_to_its_last_and_not_for_ever(head, cnn_models):
    pictures, parts = [], []
    for number in range(170):
        wide = wall(720, 160)
        box = head.draw(wide, min(100 + 5 * number, 620), 80, 48)
        pictures.append(wide[:, 200:520].copy())
        parts.append(box._replace(left=box.left - 200).intersection(Box(0, 0, 320, 160)))
    covers = played(pictures, cnn_models)
    assert [
        n for n, part in enumerate(parts) if part.width > 5 and not hides(covers[n], part)
    ] == []
    assert not any(covers[130:])


def test_a_face_that_shows_for_two_frames_is_covered_in_both(head, cnn_models):
    pictures = [wall(320, 160) for _ in range(40)]
    boxes = {number: head.draw(pictures[number], 160, 80, 48) for number in (17, 18)}
    covers = played(pictures, cnn_models)
    assert all(hides(covers[number], box) for number, box in boxes.items())


def test_a_frame_with_too_many_faces_is_covered_whole(head, cnn_models, monkeypatch):
    monkeypatch.setattr(thorough, "MAX_FACES", 1)
    head.draw(pixels := wall(320, 160), 160, 80, 48)
    assert hides(played([pixels], cnn_models)[0], Box(0, 0, 320, 160), 1)
