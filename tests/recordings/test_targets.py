"""What search and grouping must reach on real faces. Run with `-s` to see the figures."""

import random
from collections import Counter
from pathlib import Path

import av
import numpy as np
import pytest

from facetrail import Gallery, VideoFile
from facetrail.core.faces import FaceView
from facetrail.core.geometry import Box
from facetrail.core.picture import Photo
from facetrail.evaluation.truth import read_truth
from facetrail.library.enroller import Enroller
from facetrail.library.search import Search
from facetrail.library.visitors import Visitors
from facetrail.media.folders import find_files, is_video
from facetrail.media.photos import read_photo
from facetrail.storage.sightings import Sightings

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def indexed(shared, index, tmp_path_factory):
    with Gallery(tmp_path_factory.mktemp("indexed")) as gallery:
        outcomes = index(gallery, *find_files([shared / "video"], is_video))
        assert [outcome.indexed for outcome in outcomes] == [True] * 10
        print(f"\n{sum(outcome.sightings for outcome in outcomes)} sightings in 10 clips")
        yield gallery


def test_the_singer_is_found_on_stage_and_nowhere_else(indexed, cnn_models, shared):
    photo = read_photo(shared / "video/stage/people/Lin-Manuel Miranda/1.jpg")
    hits = Search(cnn_models, indexed).by_photo(photo)
    print("the singer:", [(round(h.sighting.started, 1), round(h.score, 2)) for h in hits])
    assert {Path(hit.sighting.source).parent.name for hit in hits} == {"stage"}


def test_a_hundred_strangers_find_at_most_one_sighting(indexed, cnn_models, face_set):
    people = sorted(face_set("lfw").glob("*/"))
    strangers = random.Random(0).sample(people, 100)
    search, hits = Search(cnn_models, indexed), []
    for person in strangers:
        hits += search.by_photo(read_photo(min(person.iterdir())), Box.around(125, 125, 20, 20))
    print(f"\nfalse hits of 100 strangers: {len(hits)}")
    assert len(hits) <= 1


def test_grouping_merges_no_two_people_of_a_crowd(indexed, cnn_models, shared):
    """Each sighting's view is matched to the truth by finding its pixels in the video."""
    clip = shared / "video/chokepoint/video.mp4"
    truth, history = read_truth(clip.with_name("gt.txt")).frames, Sightings(indexed.database)
    enroller = Enroller(cnn_models, indexed)
    groups = [
        visitor.sightings
        for visitor in Visitors(enroller).find()
        if str(clip.resolve()) in visitor.sources
    ]
    assert all(len({sighting.source for sighting in group}) == 1 for group in groups)
    people = people_in_views(clip, truth, {s: history.view(s.id) for g in groups for s in g})
    print(f"\ngroups in chokepoint: {[[people[s] for s in group] for group in groups]}")
    assert all(len({people[sighting] for sighting in group}) == 1 for group in groups)
    assert len(Visitors(enroller).find(1)) >= 24 + 10


def people_in_views(clip, truth, views):
    def thumbnail(picture, box):
        return picture.grey(picture.snap(box), (16, 16)).astype(float)

    wanted = {s: thumbnail(Photo(view.crop), view.face.box) for s, view in views.items()}
    best = dict.fromkeys(views, (-1, None))
    with VideoFile(clip) as video:
        for frame in video if views else ():
            for true in truth.get(frame.number, ()):
                for sighting in (s for s in views if s.started <= frame.time <= s.ended):
                    pair = wanted[sighting].ravel(), thumbnail(frame, true.box).ravel()
                    best[sighting] = max(best[sighting], (np.corrcoef(pair)[0, 1], true.id))
    return {sighting: person for sighting, (_, person) in best.items()}


def turning_head(photos, path):
    """A synthetic clip: each photo is shown for 0.3 s."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 10, {"preset": "ultrafast", "crf": "20"})
        for number, photo in enumerate(photos):
            pixels = read_photo(photo).pixels
            if not number:
                stream.height, stream.width = pixels.shape[:2]
            for _ in range(3):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "bgr24")))
        container.mux(stream.encode())
    return path


def test_grouping_pairs_each_person_s_two_series(gallery, index, cnn_models, pointing, tmp_path):
    clips = [
        turning_head(
            [pointing.photo(person, series, yaw) for yaw in range(-90, 91, 15)],
            tmp_path / f"{person}-{series}.mp4",
        )
        for person in range(1, 16)
        for series in (1, 2)
    ]
    index(gallery, *clips)
    groups = [
        Counter(Path(source).stem.split("-")[0] for source in visitor.sources)
        for visitor in Visitors(Enroller(cnn_models, gallery)).find()
    ]
    paired = {person for group in groups for person, series in group.items() if series == 2}
    mixed = [group for group in groups if len(group) > 1]
    print(f"\nPointing'04: {len(paired)} of 15 paired, {len(mixed)} groups mix people")
    assert len(paired) >= 14
    assert not mixed


@pytest.mark.parametrize(("name", "each", "least"), [("orl", 4, 36), ("fgnet", 6, 25)])
def test_a_visitor_is_one_person(gallery, seen, cnn_models, face_set, name, each, least):
    """Faces that crowd together: adults before one camera, and children."""
    enroller, people = Enroller(cnn_models, gallery), {}
    for folder in sorted(path for path in face_set(name).iterdir() if path.is_dir()):
        for photo in map(read_photo, sorted(folder.iterdir())[:each]):
            for face in enroller.selector.detector.find_all(photo)[:1]:
                people[seen(FaceView.of(photo, face), start=10 * len(people))] = folder.name
    groups = [{people[s.id] for s in visitor.sightings} for visitor in Visitors(enroller).find()]
    mixed = sum(len(group) > 1 for group in groups)
    print(f"\n{name}: {len(people)} sightings, {len(groups)} visitors, {mixed} mix people")
    assert len(groups) >= least and not mixed
