"""What the user decides in a video holds, can be undone anywhere, and outlives the analysis."""

import shutil
from pathlib import Path

import pytest

from facetrail import Enroller, Gallery, PhotoIdentifier, save_timeline, timeline
from facetrail.library.repository import TimelineRepository
from facetrail.library.search import Search
from facetrail.media.photos import read_photo
from facetrail.pipeline.hindsight import Reading
from facetrail.timelines import pieces
from servers import encode, ffmpeg
from storage.inspection import on_disk


@pytest.fixture
def video(clip, gallery, cnn_models):
    class Video:
        def open(self):
            return timeline(clip, cnn_models, gallery)

        def save(self, edited, **options):
            return save_timeline(edited, clip, cnn_models, gallery, **options)

    return Video()


def people(gallery):
    return {each.name: (each.photos, each.corrections > 0) for each in gallery.people()}


def names(timeline):
    return {each.id: each.name for each in timeline.subjects}


@pytest.mark.slow
def test_not_this_person_counts_against_them_and_the_command_takes_it_back(
    video, gallery, enrol, facetrail, shared
):
    photos = len(enrol().added)
    assert names(video.save(video.open().not_this_person(1))) == {1: None, 2: None}
    assert people(gallery) == {"ORL 8": (photos, True)}
    done = facetrail("undo", "--models", shared / "models")
    assert done.stdout == "Undid the correction of ORL 8\n"
    assert people(gallery) == {"ORL 8": (photos, False)}
    assert [each.name for each in gallery.sightings.recorded()] == ["ORL 8", None]
    assert names(video.open()) == {1: "ORL 8", 2: None} and video.open().redoable


def test_a_timeline_that_was_read_earlier_neither_deletes_nor_revives_an_edit(
    video, gallery, cnn_models
):
    held = video.save(video.open())
    theirs = video.save(video.open().named(2, "Bo"))
    assert names(video.save(held.named(1, "Ann"))) == {1: "Ann", 2: "Bo"}
    Enroller(cnn_models, gallery).undo(theirs.undoable.key)
    assert names(video.save(theirs)) == {1: "Ann", 2: None}


def test_running_programs_hear_of_someone_who_has_a_sighting_and_no_photo(
    video, gallery, monkeypatch
):
    refresh, read = TimelineRepository.refresh_stale, []

    def after_a_program_has_looked(self):
        read.append((gallery.revision(), people(gallery)))
        refresh(self)

    monkeypatch.setattr(TimelineRepository, "refresh_stale", after_a_program_has_looked)
    video.save(video.open().named(1, "Ann"))
    ((revision, then),) = read
    assert people(gallery) == {"Ann": (0, False)} != then and gallery.revision() > revision


def test_an_edit_that_replaces_an_undone_one_saves_both_steps(video):
    saved = video.save(video.open().named(1, "Ann"))
    assert names(video.save(saved.undone().named(2, "Bo"))) == {1: None, 2: "Bo"}


@pytest.mark.parametrize("by_its_models", [False, True])
def test_merging_two_who_stood_side_by_side_lists_the_person_once(
    video, gallery, cnn_models, builtin_models, by_its_models
):
    def listed():
        return [each.name for each in gallery.sightings.recorded()]

    video.save(video.open().named(1, "Ann").named(2, "Bo"), enrol=True)
    enroller = Enroller(cnn_models if by_its_models else builtin_models, gallery)
    gallery.rename("Ann", "Bo", True, enroller.timelines if by_its_models else None)
    assert listed() == [None, "Bo"]
    enroller.undo()
    assert listed() == ["Ann", "Bo"] == [*names(video.open()).values()]


@pytest.mark.parametrize("named", [1, 3, None], ids=["the first", "the second", "by a photo"])
def test_a_split_holds_when_the_face_is_recognised_afterwards(video, gallery, enrol, named):
    frames = video.open().subject(1).boxes["number"]
    parted = video.save(video.open().split(1, int(frames[len(frames) // 2])))
    video.save(parted.named(named, "ORL 8"), enrol=True) if named else enrol()
    found = video.open()
    assert "ORL 8" in [each.name for each in found.clusters]
    assert names(found) == {id: "ORL 8" if id == named else None for id in (1, 2, 3)}
    assert [each.name for each in gallery.sightings.recorded()] == [*names(found).values()]
    assert names(video.save(found.merged(1, 3))) == {1: "ORL 8", 2: None}


def test_photos_come_back_when_a_split_is_undone(video, gallery):
    named = video.save(video.open().named(1, "Ann"), enrol=True)
    before, frames = people(gallery), named.subject(1).boxes["number"]
    split = video.save(named.split(1, int(frames[1])), enrol=True)
    assert people(gallery)["Ann"] < before["Ann"]
    video.save(split.undone(), enrol=True)
    assert people(gallery) == before


@pytest.mark.slow
def test_naming_or_enrolling_someone_moves_no_id(shared, gallery, cnn_models):
    def faces(found):
        return {(time, f.box): f.id for _, time, shown in found.frames() for f in shown}

    folder = shared / "scenes" / "sofa"
    (path,) = folder.glob("video.*")
    plain = timeline(path, cnn_models, gallery)
    named = save_timeline(
        plain.named(plain.cast[1].id, "Ada"), path, cnn_models, gallery, enrol=True
    )
    Enroller(cnn_models, gallery).enrol_folder(folder / "people")
    before = faces(plain)
    for changed in named, timeline(path, cnn_models, gallery, reuse=False):
        after = faces(changed)
        for subject in changed.subjects:
            own = {before[box] for box, id in after.items() if id == subject.id}
            assert subject.id in own or subject.id > max(before.values())
            assert subject.name or len(own) == 1
    assert len(set(faces(named).values())) > 2


@pytest.mark.slow
@pytest.mark.parametrize("how", ["key frames", "grown", "grown past her part"])
def test_someone_who_is_forgotten_stays_so_when_more_of_the_file_is_read(
    how, gallery, index, enrol, small_clip, tmp_path, samples, cnn_models, monkeypatch
):
    path, listing = tmp_path / ("door.mkv" if "part" in how else "door.ts"), tmp_path / "list.txt"
    blank = encode(small_clip, tmp_path / "blank.mp4", "-vf", "drawbox=t=fill", "-g", "6")
    clips = [small_clip, blank, blank, small_clip]

    def record(count):
        listing.write_text("".join(f"file '{each}'\n" for each in clips[:count]))
        ffmpeg("-y", "-f", "concat", "-safe", "0", "-i", listing, "-an", "-c", "copy", path)

    monkeypatch.setattr(pieces, "PART_LENGTH", 4.0)
    enrol()
    if how == "key frames":
        encode(small_clip, path, "-g", "30", "-sc_threshold", "0")
    else:
        record(3)
    index(gallery, path, reading=Reading.KEY if how == "key frames" else Reading.ACTIVE)
    assert "ORL 8" in [each.name for each in gallery.sightings.recorded()]
    gallery.forget("ORL 8")
    if how != "key frames":
        record(4)
    assert index(gallery, path)[0].indexed and list(gallery.sightings.recorded())
    photo = read_photo(min((samples / "people/ORL 8").iterdir()))
    assert Search(cnn_models, gallery).by_photo(photo) == []


def test_an_erased_sighting_stays_erased_and_takes_its_photos(video, gallery, cnn_models):
    video.save(video.open().named(1, "Ann"), enrol=True)
    first, _ = gallery.sightings.recorded()
    gallery.erase_sighting(first.id)
    video.save(video.open().named(2, "Bo"), enrol=True)
    assert [each.name for each in gallery.sightings.recorded()] == ["Bo"] == [*people(gallery)]


@pytest.mark.slow
def test_a_face_leaves_the_corrections_of_format_1_with_its_person(
    home, samples, cnn_models, facetrail, shared
):
    """They are other pictures than her photos, and nothing says whom they show."""
    shutil.unpack_archive(Path(__file__).parents[1] / "storage/formats/1.zip", home)
    with Gallery(home) as gallery:
        picked = Enroller(cnn_models, gallery).selector.picked
        photos = (samples / "people" / photo for photo in ("ORL 8/3.jpg", "Grace Hopper/1.jpg"))
        views = [picked(read_photo(photo), None, "") for photo in photos]
        hers, another = gallery.add("ORL № 5", views, counter_examples=True)
        with gallery.database.reading() as db:
            ((packed,),) = db.execute("SELECT view FROM photo_views WHERE photo_id = ?", [hers])
        assert PhotoIdentifier(cnn_models, gallery).identify(samples / "people/ORL 8/3.jpg")[0].name
        facetrail("forget", "ORL 8", check=True)
        assert gallery.photo_ids("ORL № 5", counter_examples=True) == [another]
        assert packed[300:340] not in on_disk(home)
