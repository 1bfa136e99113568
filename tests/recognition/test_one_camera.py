"""Tracks of real video, embedded in every fifth frame so that the tracker has no say."""

from collections import defaultdict
from itertools import accumulate, islice

import pytest

from facetrail import VideoFile
from facetrail.core.faces import FaceView
from facetrail.detection.factory import make_detector
from facetrail.evaluation.truth import read_truth
from facetrail.identity.sampling import SUPPORT
from facetrail.library.enroller import Enroller
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.quality import MIN_QUALITY, view_quality
from facetrail.recognition.template import Template

pytestmark = pytest.mark.slow

STRIDE = 5


def names_given(identifier, embeddings):
    templates = accumulate(map(Template.of, embeddings), Template.merged)
    return {identifier.identify(template).name for template in templates} - {None}


@pytest.fixture(scope="module")
def passers_by(shared, cnn_models):
    """The best view, and all embeddings, of each person in `chokepoint`."""
    truth = read_truth(shared / "video/chokepoint/gt.txt")
    detector, tracks = make_detector(cnn_models), defaultdict(list)
    with VideoFile(shared / "video/chokepoint/video.mp4") as video:
        for frame in islice(video, 0, None, STRIDE):
            for box in truth.frames.get(frame.number, ()):
                face = detector.examine(frame, box.box)
                if face and face.box.iou(box.box) > 0.5:
                    tracks[str(box.id)].append(FaceView.of(frame, face))
    embed = Identifier(cnn_models).embed
    return {
        name: (
            max(views, key=view_quality),
            [d for d in map(embed, views) if d.quality >= MIN_QUALITY],
        )
        for name, views in tracks.items()
    }


@pytest.mark.parametrize(("size", "most_wrong"), [(1, 1), (12, 0)])
def test_strangers_who_pass_the_enrolling_camera_stay_unknown(
    cnn_models, gallery, passers_by, size, most_wrong
):
    """With one person enrolled, the default rate allows one of the 1,104 strangers' tracks."""
    identifier, people, wrong = Identifier(cnn_models, gallery), list(passers_by), []
    step = len(people) // size
    for enrolled in (people[first::step] for first in range(step)):
        for name in enrolled:
            gallery.add(name, [passers_by[name][0]])
        identifier.refresh()
        for name, (_, track) in passers_by.items():
            for views in track, track[::-1]:
                given = names_given(identifier, views)
                assert (name in given) == (name in enrolled)
                wrong += [(name, other) for other in given - {name}]
        for name in enrolled:
            gallery.forget(name)
    assert len(wrong) <= most_wrong, wrong


def test_a_distant_face_is_named_from_another_cameras_photo(shared, cnn_models, gallery):
    """The singer's first shot in `stage`: 50 px, behind a microphone, for 20 frames."""
    Enroller(cnn_models, gallery).enrol_folder(shared / "video/stage/people")
    identifier, detector, shot = Identifier(cnn_models, gallery), make_detector(cnn_models), []
    with VideoFile(shared / "video/stage/video.mp4") as video:
        for frame in islice(video, 20):
            face = max(detector.find_all(frame), key=lambda face: face.box.area)
            shot.append(identifier.embed(FaceView.of(frame, detector.examine(frame, face.box))))
    given = [names_given(identifier, shot[start::STRIDE]) for start in range(STRIDE)]
    assert given.count({"Lin-Manuel Miranda"}) >= 3


def test_a_weak_embedder_keeps_a_name_through_changing_expressions(shared, builtin_models, gallery):
    """A view every two seconds, about as a named face gets them."""
    detector = make_detector(builtin_models)
    with VideoFile(shared / "video/closeup/video.mp4") as video:
        views = [
            FaceView.of(frame, max(detector.find_all(frame), key=lambda face: face.box.area))
            for frame in islice(video, 0, None, 48)
        ]
    gallery.add("Someone", views[:1])
    identifier = Identifier(builtin_models, gallery)
    templates = accumulate((Template.of(identifier.embed(view)) for view in views), Template.merged)
    verdicts = list(map(identifier.identify, templates))
    assert verdicts[0].name == "Someone"
    assert min(verdict.log_ratio for verdict in verdicts) >= SUPPORT  # on which a name is held
