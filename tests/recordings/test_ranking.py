"""Which unknown faces are offered as a person, and in what order."""

import numpy as np
import pytest

import facetrail
from facetrail.core.faces import FaceView
from facetrail.detection.factory import make_detector
from facetrail.library.ranking import CastRanking, Confirmation, rank_faces
from facetrail.media.photos import read_photo
from facetrail.recognition.identifier import Identifier

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def identifier(cnn_models):
    return Identifier(cnn_models)


@pytest.fixture(scope="module")
def sitcom(shared, cnn_models):
    """Six people in nine rows, of which the six longest on screen are named."""
    timeline = facetrail.timeline(shared / "scenes" / "sitcom" / "video.mp4", cnn_models)
    for subject in timeline.cast[:6]:
        timeline = timeline.named(subject.id, f"P{subject.id}")
    return timeline


def test_a_persons_own_faces_come_first_and_a_refused_face_takes_its_like_down(
    face_set, cnn_models, identifier
):
    detector = make_detector(cnn_models)
    people = [
        [
            identifier.embed(FaceView.of(photo, detector.find_all(photo)[0]))
            for photo in map(read_photo, sorted(folder.iterdir())[:4])
        ]
        for folder in sorted(each for each in face_set("orl").iterdir() if each.is_dir())[:4]
    ]
    faces, own = [face for person in people for face in person[1:]], people[0][:1]
    odds = rank_faces(identifier, faces, own)
    assert odds[:3].min() > 0 > odds[3:].max()
    change = rank_faces(identifier, faces, own, people[1][:1]) - odds
    assert change[3:6].max() < -3 and change[:3].min() > -1
    assert len(rank_faces(identifier, [], own)) == 0
    assert (rank_faces(identifier, faces, []) == -np.inf).all()


def test_nobody_is_offered_a_face_that_they_were_on_screen_with(sitcom, identifier):
    ranking, unknown = CastRanking(sitcom, identifier), [s for s in sitcom.subjects if not s.name]
    left_out = 0
    for person in sitcom.cast[:6]:
        faces, odds = zip(*ranking.faces_like(person.name) or [(None, 0)], strict=True)
        possible = {each for each in unknown if each.meets(person) is None}
        assert {*faces} - {None} == possible and list(odds) == sorted(odds, reverse=True)
        left_out += len(unknown) - len(possible)
    assert left_out and ranking.faces_like("Nobody") == []


def test_an_answer_counts_at_once_and_once_it_is_in_the_timeline(sitcom, identifier):
    ranking = CastRanking(sitcom, identifier)
    id, name = next(iter(ranking.closest.items()))
    face, names = sitcom.subject(id), [each.name for each in sitcom.cast[:6]]

    def offered_to(ranking, *answers):
        return {n for n in names if id in [each.id for each, _ in ranking.faces_like(n, answers)]}

    before = offered_to(ranking)
    assert name in before and not offered_to(ranking, Confirmation(name, [face], True))
    after = CastRanking(sitcom.refused(id, name), identifier)
    assert (
        offered_to(ranking, Confirmation(name, [face], False))
        == offered_to(after)
        == before - {name}
    )
    assert after.closest.get(id) != name
