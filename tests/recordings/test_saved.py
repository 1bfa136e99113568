"""Saved timelines, and the sightings that are a view of them."""

import shutil

import pytest

from facetrail import Enroller, Gallery, save_timeline, timeline
from facetrail.library.search import Search
from facetrail.library.visitors import Visitors
from facetrail.storage.backup import back_up, restore
from facetrail.storage.recordings import Recordings
from facetrail.storage.sightings import Sightings
from storage.inspection import on_disk, tables


@pytest.fixture(scope="module")
def fresh(small_clip, cnn_models):
    """Id 1 is ORL 8, and id 2 someone else."""
    return timeline(small_clip, cnn_models)


class Saved:
    def __init__(self, models, gallery):
        self.models, self.gallery = models, gallery

    def save(self, path, edited, **options):
        return save_timeline(edited, path, self.models, self.gallery, **options)

    def open(self, path):
        """None if the video had to be analysed."""
        watched = []
        found = timeline(path, self.models, self.gallery, watch=watched.append)
        return None if watched else found


@pytest.fixture
def saved(gallery, cnn_models):
    return Saved(cnn_models, gallery)


def cast(timeline):
    return [(each.name, *each.visits(5)[0]) for each in timeline.subjects]


def rows(gallery):
    return [(s.name, s.started, s.ended) for s in Sightings(gallery.database).recorded()]


def names(gallery):
    return [name for name, *_ in rows(gallery)]


def test_it_opens_with_its_edits_after_a_move_and_from_a_backup(
    saved, fresh, clip, gallery, cnn_models, tmp_path
):
    assert saved.open(clip) is None
    edited = saved.save(clip, fresh.named(1, "Ann").not_a_face(2).undone())
    assert rows(gallery) == cast(edited) and names(gallery) == ["Ann", None]
    moved = clip.rename(tmp_path / "moved.mp4")
    back_up(gallery.folder, tmp_path / "b.zip")
    restore(tmp_path / "b.zip", tmp_path / "other")
    with Gallery(tmp_path / "other") as other:
        opened = Saved(cnn_models, other).open(moved)
    assert repr([*opened.frames()]) == repr([*edited.frames()])
    assert opened.subject(1).portraits == edited.subject(1).portraits
    assert cast(opened.redone()) == cast(edited)[:1]


def test_index_and_a_saved_timeline_are_one(saved, fresh, clip, gallery, index, enrol, cnn_models):
    index(gallery, clip)
    ids = [sighting.id for sighting in Sightings(gallery.database).recorded()]
    enrol()
    assert rows(gallery) == cast(saved.open(clip)) and names(gallery) == ["ORL 8", None]
    saved.save(clip, saved.open(clip).named(2, "Bo"))
    assert [hit.sighting.id for hit in Search(cnn_models, gallery).by_name("Bo")] == ids[1:]
    Enroller(cnn_models, gallery).name_sighting(ids[0], "Cy")
    assert [name for name, *_ in cast(saved.open(clip))] == ["Cy", "Bo"] == names(gallery)
    assert not index(gallery, clip)[0].indexed


def test_a_name_follows_a_rename_and_leaves_no_byte_after_forget(saved, fresh, clip, gallery, home):
    held = saved.save(clip, fresh.named(1, "Annabel").named(2, "Bo"))
    gallery.rename("Annabel", "Annabella")
    assert saved.open(clip).subject(1).name == "Annabella"
    face = fresh.subject(1)
    traces = [b"Annabel", face.portraits[0].packed[-300:-200]]
    traces += [
        face.trajectories[0].tracklet.appearance.template.mean.astype("<f4").tobytes()[40:72]
    ]
    assert all(trace in on_disk(home) for trace in traces)
    gallery.forget("Annabella")
    assert not any(trace in on_disk(home) for trace in traces)
    saved.save(clip, held)  # a window that still had it open
    assert names(gallery) == ["Bo"] and not any(trace in on_disk(home) for trace in traces)
    assert not saved.open(clip).subject(1).portraits


def test_an_edit_from_elsewhere_outlasts_a_save(saved, fresh, clip, gallery, cnn_models):
    held = saved.save(clip, fresh)
    visitors = Visitors(Enroller(cnn_models, gallery))
    visitors.name(max(each.number for each in visitors.find(1)), "Bo")
    assert [each.name for each in saved.save(clip, held.named(1, "Ann")).subjects] == ["Ann", "Bo"]


def test_a_split_makes_two_sightings_that_are_searched_by_their_own_pictures(
    saved, fresh, clip, gallery
):
    edited = saved.save(clip, saved.save(clip, fresh).split(1, 30))
    assert sorted(rows(gallery)) == sorted(cast(edited)) and len(rows(gallery)) == 3
    assert [row[0] for row in tables(gallery.folder)["sighting_vectors"]] == [2]


def test_undo_takes_back_the_photos_and_the_names_that_they_spread(
    saved, fresh, clip, gallery, seen, tmp_path, cnn_models
):
    saved.save(shutil.copy(clip, tmp_path / "copy.mp4"), fresh)
    named = saved.save(clip, saved.save(clip, fresh).named(1, "Ann"), enrol=True)
    assert names(gallery) == ["Ann", None] * 2 and gallery.photos("Ann")[0].origin == "door.mp4"
    renamed = saved.save(clip, named.named(1, "Bo"), enrol=True)
    assert names(gallery) == ["Bo", None] * 2 and gallery.person("Ann") is None
    undone = saved.save(clip, renamed.undone().undone(), enrol=True)
    assert names(gallery) == [None] * 4 and gallery.people() == []
    saved.save(clip, undone.redone(), enrol=True)
    assert names(gallery) == ["Ann", None] * 2


@pytest.mark.slow
def test_edits_outlive_the_models_and_weaker_ones_spoil_nothing(
    saved, fresh, clip, gallery, builtin_models, caplog
):
    saved.save(clip, fresh.named(1, "Ann"))
    assert "better models" not in caplog.text
    weak, before = Saved(builtin_models, gallery), rows(gallery)
    assert weak.open(clip) is None
    again = timeline(clip, builtin_models, gallery)
    assert again.cast[0].name == "Ann"
    weak.save(clip, again.named(again.faces_at(3.5)[-1].id, "Bo"))
    assert rows(gallery) == cast(saved.open(clip)) == [before[0], ("Bo", *before[1][1:])]
    assert "keeps the timeline that better models saved" in caplog.text


def test_remove_erases_all_of_it(saved, fresh, clip, gallery, home):
    saved.save(clip, fresh.named(1, "Ann"))
    assert Recordings(gallery.database).remove([clip]) == 1
    filled = {name for name, found in tables(home).items() if found}
    assert filled == {"revision", "sqlite_sequence"}
