"""What the linker does for real footage. The shipped fit has seen these scenes."""

import itertools

import pytest

import facetrail

pytestmark = pytest.mark.slow


@pytest.fixture
def scores(monkeypatch, request):
    monkeypatch.syspath_prepend(request.config.rootpath / "benchmarks")
    import scene_scores

    return scene_scores


def both_answers(scene, models, people, folder):
    live = []
    with facetrail.Gallery(folder) as gallery:
        for name, photos in people.items():
            facetrail.Enroller(models, gallery).enrol_files(name, photos)
        timeline = facetrail.timeline(
            scene.video, models, gallery, watch=lambda r: live.append((r.frame.number, 0, r.faces))
        )
    return live, list(timeline.frames())


@pytest.mark.parametrize(
    ("name", "least_live", "least"),
    [("village", 0.65, 0.85), ("cantina", 0.15, 0.7), ("dancefilm", 0.75, 0.85)],
)
def test_people_are_named_through_cuts_and_profiles(
    scores, shared, cnn_models, tmp_path, name, least_live, least
):
    scene, live, final = scores.Scene(shared / "scenes" / name), *[scores.Score(0, 0, 0)] * 2
    for half in 0, 1:
        people = scene.half(half)
        answers = both_answers(scene, cnn_models, people, tmp_path / str(half))
        live, final = (
            total + scores.score_names(scene, people, seen)
            for total, seen in zip((live, final), answers, strict=True)
        )
    assert live.right >= least_live * live.due and live.wrong <= 0.01 * live.due
    assert final.right >= least * final.due and final.wrong == 0


def test_hair_and_clothes_link_but_never_name(scores, shared, cnn_models, tmp_path):
    """The photos of `sofa`'s cast are of nobody in `village`."""
    scene, strangers = (scores.Scene(shared / "scenes" / name) for name in ("village", "sofa"))
    live, final = both_answers(scene, cnn_models, strangers.half(0), tmp_path)
    assert not any(face.name for *_, faces in live + final for face in faces)
    ids = scores.score_ids(scene, final)
    assert ids.right >= 0.85 * ids.due and ids.wrong == 0


def test_a_walker_whose_track_never_breaks_has_one_id(scores, shared, cnn_models):
    folder = shared / "video" / "chokepoint"
    timeline = facetrail.timeline(folder / "video.mp4", cnn_models)
    ids = {n: place for place, each in enumerate(timeline.clusters) for n in each.numbers}
    tracklets = [each.tracklet for each in timeline.analysis.trajectories]
    unbroken = [
        (ids[one.number], ids[other.number])
        for one, other in itertools.permutations(tracklets, 2)
        if one.first.track == other.first.track and 0 < other.first.time - one.end < 0.04
        if not other.first.abrupt
    ]
    assert len(tracklets) > 24 and all(one == other for one, other in unbroken)
    score = scores.score_ids(scores.Scene(folder), timeline.frames())
    assert score.right >= 0.93 * score.due and score.wrong <= 0.004 * score.due
