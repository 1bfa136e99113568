"""The sample clips are what their README says."""

import av
import pytest

from facetrail.detection.factory import make_detector
from facetrail.evaluation.clips import find_clips
from facetrail.media.files import VideoFile


@pytest.mark.parametrize("name", ["gallery", "cut", "doorbell"])
@pytest.mark.slow
def test_the_truth_lies_on_the_faces(samples, cnn_models, name):
    (clip,) = find_clips(samples / name)
    detector = make_detector(cnn_models)
    with VideoFile(clip.video) as video:
        for frame in (frame for frame in video if frame.number % 25 == 0):
            found = [face.box for face in detector.find_all(frame)]
            truth = clip.truth.frames[frame.number]
            assert all(max(map(box.box.iou, found)) > 0.7 for box in truth if box.counts)
            assert len(found) <= len(truth)


def test_every_clip_has_a_stranger_and_photos_of_the_others(samples):
    for clip in find_clips(samples):
        ids = {box.id for boxes in clip.truth.frames.values() for box in boxes}
        assert len(ids - set(clip.truth.names)) == 1
        assert all(any((clip.people / name).glob("*.jpg")) for name in clip.truth.names.values())


def test_the_doorbell_can_be_heard(samples):
    with av.open(samples / "doorbell/video.mp4") as file:
        assert max(frame.to_ndarray().max() for frame in file.decode(audio=0)) > 0.1
