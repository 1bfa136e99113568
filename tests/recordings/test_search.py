import json
import shutil
import stat

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facetrail import VideoFile, load_models
from facetrail.core.errors import InputError, SourceError
from facetrail.core.geometry import Box
from facetrail.core.picture import Photo
from facetrail.library import matching
from facetrail.library.enroller import Enroller
from facetrail.library.excerpts import write_clip
from facetrail.library.matching import discoveries
from facetrail.library.search import Search
from facetrail.media.photos import read_photo
from facetrail.storage.recordings import Recordings
from facetrail.storage.sightings import Sighting, Sightings
from storage.made_up import decide


@pytest.fixture
def find(gallery, cnn_models, pointing):
    """The ids of the sightings that a photo from the first series finds."""

    def search(person, models=cnn_models):
        hits = Search(models, gallery).by_photo(read_photo(pointing.photo(person, 1)))
        return sorted(hit.sighting.id for hit in hits)

    return search


def test_faces_never_seen_are_found_no_more_often_than_the_rate_at_any_size():
    random = np.random.default_rng(0)
    for compared in 1, 30, 1000:
        searches = np.sort(random.random((2000, compared)))[:, :50].tolist()
        false = np.mean([discoveries(chances, compared, 0.05) > 0 for chances in searches])
        assert false == pytest.approx(0.05, abs=0.015)


@given(st.lists(st.floats(0, 1), max_size=20), st.integers(0, 1000))
def test_a_longer_history_never_accepts_more(chances, others):
    chances, count = sorted(chances), len(chances)
    assert discoveries(chances, count + others, 0.1) <= discoveries(chances, count, 0.1)


def test_search_follows_every_change_to_the_history(gallery, seen, find, pointing):
    assert find(1) == []
    first, other = seen(pointing.view(1, 1, 15), visit="v"), seen(pointing.view(2, 1, 15), "yard")
    assert (find(1), find(2), find(3)) == ([first], [other], [])
    seen(pointing.view(3, 1, 15), visit="v")
    assert (find(1), find(3)) == ([], [first])
    gallery.erase_sighting(other)
    assert find(2) == []


def test_matches_beyond_one_shortlist_and_one_block_are_all_found(
    gallery, seen, find, pointing, monkeypatch
):
    monkeypatch.setattr(matching, "SHORTLIST", 2)
    wanted, view, other = [], pointing.view(1, 1, 15), pointing.view(2, 1)
    for number in range(7):
        wanted.append(seen(view, start=number * 10))
        seen(other, "yard", number * 10)
        with gallery.database.writing() as db:
            db.execute("UPDATE sqlite_sequence SET seq = seq + 1500 WHERE name = 'sightings'")
    assert find(1) == wanted


@pytest.mark.slow
def test_other_models_embed_the_history_again(seen, find, pointing, shared, gallery, tmp_path):
    wanted = [seen(pointing.view(1, 1, 15))]
    broken = seen(pointing.view(2, 1), "yard")
    with gallery.database.writing() as db:
        db.execute("UPDATE sighting_views SET view = x'00' WHERE sighting_id = ?", (broken,))
    assert find(1) == wanted
    folder = shutil.copytree(shared / "models", tmp_path / "other")
    (folder / "models.toml").write_text("[embedder]\nmargin = 0.03\n")
    assert find(1, load_models(folder)) == wanted
    with gallery.database.reading() as db:
        assert db.execute("SELECT count(DISTINCT tag) FROM sighting_vectors").fetchone() == (2,)


def test_a_group_photo_needs_a_box(gallery, cnn_models, seen, pointing):
    wanted, search = seen(pointing.view(2, 1, 15)), Search(cnn_models, gallery)
    both = Photo(np.hstack([read_photo(pointing.photo(n, 1)).pixels for n in (1, 2)]))
    with pytest.raises(InputError, match=r"shows 2 faces\. Pick one with --box"):
        search.by_photo(both)
    right = Box(both.width / 2, 0, both.width / 2, both.height)
    assert [hit.sighting.id for hit in search.by_photo(both, right)] == [wanted]


@pytest.mark.parametrize("way", ["files", "photos", "face", "views"])
def test_every_way_of_enrolling_names_earlier_sightings(way, gallery, cnn_models, seen, pointing):
    ids = [seen(pointing.view(1, 1, 15)), seen(pointing.view(2, 1), "yard")]
    enroller, path = Enroller(cnn_models, gallery), pointing.photo(1, 1)
    report = {
        "files": lambda: enroller.enrol_files("Ann", [path]),
        "photos": lambda: enroller.enrol_photos("Ann", {"upload": read_photo(path)}),
        "face": lambda: enroller.enrol_face("Ann", read_photo(path), read_photo(path).bounds),
        "views": lambda: enroller.enrol_views("Ann", [pointing.view(1, 1)]),
    }[way]()
    assert report.named_sightings == 1
    assert [Sightings(gallery.database).get(key).name for key in ids] == ["Ann", None]


def test_enrolling_respects_corrections_and_names_one_face_at_a_time(
    gallery, cnn_models, seen, pointing
):
    view, sightings = pointing.view(1, 1, 15), Sightings(gallery.database)
    refused, twins = seen(view), [seen(view, start=100), seen(view, start=102)]
    elsewhere = seen(view, "yard", 100)
    decide(gallery, refused, None)
    Enroller(cnn_models, gallery).enrol_files("Ann", [pointing.photo(1, 1)])
    assert (sightings.get(refused).name, sightings.get(elsewhere).name) == (None, "Ann")
    assert {sightings.get(twin).name for twin in twins} == {"Ann", None}


def test_a_search_by_name_adds_unknown_matches_to_the_named(gallery, cnn_models, seen, pointing):
    named = seen(pointing.view(1, 1, 15))
    Enroller(cnn_models, gallery).enrol_files("Ann", [pointing.photo(1, 1)])
    unknown, _ = seen(pointing.view(1, 1, -15), "yard"), seen(pointing.view(2, 1), "hall")
    hits = Search(cnn_models, gallery).by_name(" ann")
    assert {hit.sighting.id: hit.sighting.name for hit in hits} == {named: "Ann", unknown: None}


def test_forget_leaves_nothing_in_the_search_blocks(gallery, cnn_models, seen, find, pointing):
    seen(pointing.view(1, 1, 15))
    other = seen(pointing.view(2, 1, 15), "yard")
    Enroller(cnn_models, gallery).enrol_files("Ann", [pointing.photo(1, 1)])
    with gallery.database.reading() as db:
        (block,) = db.execute("SELECT packed FROM search_blocks").fetchone()
        (vector,) = db.execute(
            "SELECT vector FROM sighting_vectors ORDER BY sighting_id"
        ).fetchone()

    def traces():
        files = b"".join(path.read_bytes() for path in gallery.folder.rglob("*") if path.is_file())
        return [trace in files for trace in (block[8:40], vector[-32:])]

    assert traces() == [True, True]
    gallery.forget("Ann")
    assert traces() == [False, False]
    assert (find(1), find(2)) == ([], [other])
    assert {stat.S_IMODE(path.stat().st_mode) for path in gallery.folder.iterdir()} == {0o600}


def samples_of(path):
    with av.open(str(path)) as container:
        resampler = av.AudioResampler(rate=22_050)
        frames = [f for frame in container.decode(audio=0) for f in resampler.resample(frame)]
    return np.concatenate([f.to_ndarray()[0] for f in frames]), frames[0].rate, frames[0].time


@pytest.mark.slow
def test_a_clip_has_the_sighting_s_picture_and_sound(gallery, index, samples, tmp_path):
    source = shutil.copy(samples / "doorbell/video.mp4", tmp_path / "door.mp4")
    index(gallery, source)
    sighting = Sighting(7, "", str(source), 2.0, 2.2, None, None, 1)
    clip = write_clip(sighting, Recordings(gallery.database), tmp_path)
    with VideoFile(clip) as cut, VideoFile(source) as whole:
        frames, original = list(cut), list(whole)[25]
    assert frames[-1].time == pytest.approx(2.2, abs=0.05)
    assert cv2.PSNR(frames[0].luma, original.luma) > 35
    (sound, rate, start), (full, _, full_start) = samples_of(clip), samples_of(source)
    assert len(sound) / rate == pytest.approx(2.2, abs=0.15)
    offset = cv2.matchTemplate(full[None], sound[None, rate // 5 :], cv2.TM_SQDIFF).argmin()
    assert (offset - rate // 5) / rate + full_start - start == pytest.approx(1.0, abs=0.03)
    source.write_bytes((samples / "cut/video.mp4").read_bytes())
    with pytest.raises(SourceError, match="has changed"):
        write_clip(sighting, Recordings(gallery.database), tmp_path)


@pytest.mark.slow
def test_the_command_covers_files_and_cameras(facetrail, gallery, index, seen, samples, shared):
    video = samples / "doorbell/video.mp4"
    index(gallery, video)
    sightings = Sightings(gallery.database)
    for number, recorded in enumerate(list(sightings.recorded())):
        seen(sightings.view(recorded.id), "=door", number * 10)
    outputs = "--json", "--sheet", gallery.folder / "s.png", "--clips", gallery.folder / "clips"
    done = facetrail(
        "search", samples / "people/ORL 8/1.jpg", *outputs, "--models", shared / "models"
    )
    hits = [json.loads(line) for line in done.stdout.splitlines()]
    assert {(hit["file"], hit["camera"]) for hit in hits} == {(str(video), None), (None, "=door")}
    assert len(hits) == 2 and all(hit["start"] < hit["end"] and hit["score"] > 0.4 for hit in hits)
    assert cv2.imread(str(gallery.folder / "s.png")).shape[1] > 320
    assert len(list((gallery.folder / "clips").iterdir())) == 1
