"""`index` leaves idle video undecoded. The video is synthetic."""

from dataclasses import replace

import numpy as np
import pytest
from benchmarks.idle_scenes import Call, Camera, encode, pictures, scenery
from benchmarks.synthetic import Head

from facetrail.detection.orientation import Orientation
from facetrail.library.repository import TimelineRepository
from facetrail.media import decoding
from facetrail.pipeline.hindsight import Hindsight, Reading
from facetrail.storage.sightings import Sightings
from facetrail.timelines import pieces

CAMERA = Camera(size=(384, 216), rate=10, noise=1.0, quality=26)
CALLS = [
    Call(0, 1.5, 0, 80, (0.2, 0.5), "cut"),  # there from the start
    Call(18.6, 0.8, 0, 80, (0.5, 0.5), "cut"),  # between two key frames
    Call(27.3, 12, 0, 80, (0.8, 0.5), "cut"),  # quite still
    Call(61, 6, 0, 70, (0.3, 0.5), "walk"),
]


@pytest.fixture(scope="module")
def porch(samples, cnn_models, tmp_path_factory):
    heads = [Head.of(samples / "people/ORL 8/1.jpg", cnn_models)]
    frames = pictures(CAMERA, scenery(CAMERA.size, 0), 80, CALLS, heads)
    return encode(tmp_path_factory.mktemp("porch") / "porch.mp4", CAMERA, frames)


@pytest.fixture
def steps(monkeypatch):
    times, step = [], Hindsight.step
    monkeypatch.setattr(
        Hindsight, "step", lambda h, f, **k: times.append(f.time) or step(h, f, **k)
    )
    return times


def sightings(gallery):
    with gallery.database.reading() as db:
        ids = [key for (key,) in db.execute("SELECT id FROM sightings ORDER BY started")]
    return [Sightings(gallery.database).get(key) for key in ids]


def timeline_of(video, gallery, models):
    return TimelineRepository(models, gallery).open(video)


@pytest.mark.slow
def test_skimming_gives_the_same_sightings_and_a_timeline_of_every_frame(
    porch, gallery, index, enrol, cnn_models, steps, monkeypatch
):
    monkeypatch.setattr(pieces, "PART_LENGTH", 35.0)
    enrol()
    index(gallery, porch, reading=Reading.ALL)
    expected, whole = sightings(gallery), timeline_of(porch, gallery, cnn_models)
    assert len(set(np.round(steps, 3))) == 800 and [each.name for each in expected] == ["ORL 8"] * 4
    TimelineRepository(cnn_models, gallery).recordings.remove([porch])
    steps.clear()
    (outcome,) = index(gallery, porch)
    assert len(steps) < 600 and not outcome.problems
    assert np.array_equal(
        timeline_of(porch, gallery, cnn_models).analysis.frames, whole.analysis.frames
    )
    for found, wanted in zip(sightings(gallery), expected, strict=True):
        assert found.name == wanted.name
        assert (found.started, found.ended) == pytest.approx(
            (wanted.started, wanted.ended), abs=0.31
        )


@pytest.mark.slow
def test_a_face_is_not_waited_for_once_the_picture_is_empty_again(
    porch, gallery, index, steps, monkeypatch
):
    monkeypatch.setattr(decoding, "AHEAD", 1)  # or this slow video is decoded a second ahead
    index(gallery, porch)
    assert any(19 < time < 19.4 for time in steps)
    assert sum(19.7 < time < 20.8 for time in steps) < 5  # of 11, while its track is hidden


@pytest.mark.slow
@pytest.mark.parametrize("reading", [Reading.ALL, Reading.ACTIVE])
def test_a_still_face_that_is_missed_at_first_gets_its_second_search(
    samples, cnn_models, gallery, index, enrol, tmp_path, monkeypatch, reading
):
    """That search falls between two key frames, and the face is gone by the second."""
    heads = [Head.of(samples / "people/ORL 8/1.jpg", cnn_models)]
    calls = [Call(18.1, 3.4, 0, 80, (0.5, 0.5), "cut")]
    frames = pictures(CAMERA, scenery(CAMERA.size, 0), 24, calls, heads)
    detect = Orientation.detect
    monkeypatch.setattr(
        Orientation,
        "detect",
        lambda self, frame, *a, **k: detect(self, frame, *a, **k) if frame.time > 20.05 else [],
    )
    enrol()
    index(gallery, encode(tmp_path / "a.mp4", CAMERA, frames), reading=reading)
    (found,) = sightings(gallery)
    assert found.name == "ORL 8" and found.started < 20.7


@pytest.mark.slow
def test_a_short_visit_that_is_missed_in_the_frame_that_woke_the_stream_is_searched_again(
    samples, cnn_models, gallery, index, tmp_path, monkeypatch
):
    heads = [Head.of(samples / "people/ORL 8/1.jpg", cnn_models)]
    camera, calls = replace(CAMERA, kbits=300), [Call(7.05, 0.8, 0, 80, (0.5, 0.5), "cut")]
    frames = pictures(camera, scenery(camera.size, 0), 9, calls, heads)
    detect = Orientation.detect
    monkeypatch.setattr(
        Orientation,
        "detect",
        lambda self, frame, *a, **k: detect(self, frame, *a, **k) if frame.time > 7.15 else [],
    )
    (outcome,) = index(gallery, encode(tmp_path / "a.mp4", camera, frames))
    assert outcome.sightings == 1


@pytest.mark.slow
def test_key_frames_give_way_to_all_frames_and_never_the_other_way_round(
    porch, gallery, index, enrol, cnn_models, steps
):
    enrol()
    (outcome,) = index(gallery, porch, reading=Reading.KEY)
    assert steps == pytest.approx(range(0, 80, 2)) and not outcome.problems
    rough = sightings(gallery)
    assert [(each.name, round(each.started)) for each in rough] == [
        ("ORL 8", start) for start in (0, 28, 64)
    ]
    assert timeline_of(porch, gallery, cnn_models) is None
    assert not index(gallery, porch, reading=Reading.KEY)[0].indexed

    assert index(gallery, porch)[0].sightings == 4
    assert {each.id for each in rough} < {each.id for each in sightings(gallery)}
    assert not index(gallery, porch, reading=Reading.KEY)[0].indexed


@pytest.mark.slow
def test_the_options(porch, facetrail, shared):
    both = facetrail("index", porch, "--key-frames", "--no-skim")
    assert both.returncode and "give one of them" in both.stderr
    done = facetrail("index", porch, "--key-frames", "--models", shared / "models")
    assert "Indexed 1 file, with 3 sightings." in done.stdout
