import itertools

import pytest

from facetrail import Pipeline, Recogniser, Settings, VideoFile, replay
from facetrail.pipeline.driver import Driver


@pytest.fixture(scope="module")
def clip(samples):
    return samples / "doorbell/video.mp4"


@pytest.fixture(scope="module")
def frames(clip):
    """A third of a second with a face in it."""
    with VideoFile(clip) as video:
        return list(itertools.islice(video, 50, 58))


@pytest.fixture(scope="module")
def recogniser(cnn_models):
    with Recogniser(cnn_models) as recogniser:
        yield recogniser


def lines(results):
    return [result.to_json() for result in results]


def test_a_span_of_a_file_is_half_open_and_the_same_as_of_its_frames(recogniser, clip, frames):
    span = frames[1].time, frames[7].time
    with VideoFile(clip) as video:
        played = lines(Driver(recogniser).run(video, *span))
    assert [line["frame"] for line in played] == list(range(52, 58)) and played[-1]["faces"]
    assert played == lines(Driver(recogniser).run(frames, *span))


def test_replay_takes_any_frames_and_reads_none_ahead(cnn_models, frames):
    source = iter(frames)
    results = replay(source, cnn_models)
    assert [next(results).frame for _ in range(3)] == frames[:3]
    assert next(source) is frames[3]
    results.close()


def test_tracking_starts_afresh_when_time_runs_back(recogniser, frames):
    played = lines(Driver(recogniser).run(frames + frames))
    assert played[:8] == played[8:]


def test_tracking_starts_afresh_after_an_error(recogniser, frames, monkeypatch):
    driver = Driver(recogniser)
    lines(driver.run(frames[:4]))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Pipeline, "process", lambda *_: 1 / 0)
        driver.step(frames[4])
    assert lines(driver.run(frames[5:])) == lines(Driver(recogniser).run(frames[5:]))


def test_new_settings_apply_and_tracks_carry_on(recogniser, frames):
    driver = Driver(recogniser)
    *_, before = driver.run(frames[:5])
    driver.settings = Settings(detect_every=1)
    after = list(driver.run(frames[5:]))
    assert all(result.searched for result in after)
    assert [face.id for face in after[0].faces] == [face.id for face in before.faces] != []
