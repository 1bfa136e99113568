"""A store of every format that was ever released. Never remake one: add the next beside it."""

import contextlib
import json
import re
import resource
import shutil
import sqlite3

import pytest

from facetrail import Enroller, Gallery, PhotoIdentifier, save_timeline, timeline
from facetrail.core.errors import InputError, StoreError
from facetrail.library.search import Search
from facetrail.library.visitors import Visitors
from facetrail.media.photos import read_photo
from facetrail.recognition.identifier import Identifier
from facetrail.storage.backup import restore
from facetrail.storage.folder import STORE_FILE
from facetrail.storage.formats import FORMAT_VERSION
from facetrail.storage.recordings import Recordings
from facetrail.storage.sightings import Sightings
from facetrail.storage.snapshots import Kind, Snapshots
from facetrail.storage.vectors import SightingVectors
from storage.inspection import alter, tables
from storage.made_up import vectors as photo_vectors
from storage.made_up import view

pytest.importorskip("starlette", reason="needs the serve extra")
from scripts.make_format_fixture import FORMATS, read_out


def schema(folder):
    """Without comments and layout."""
    with contextlib.closing(sqlite3.connect(folder / STORE_FILE)) as db:
        rows = db.execute("SELECT name, sql FROM sqlite_master WHERE sql NOTNULL")
        return {name: re.sub(r"--.*|\s", "", sql) for name, sql in rows}


@pytest.mark.slow
@pytest.mark.parametrize("bring", [shutil.unpack_archive, restore])
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_it_opens_whole_and_works(version, bring, home, builtin_models, samples):
    bring(FORMATS / f"{version}.zip", home)
    with Gallery() as gallery:
        assert read_out(gallery) == json.loads((FORMATS / f"{version}.json").read_text())
        photo = read_photo(samples / "people" / "ORL 8" / "2.jpg")
        assert PhotoIdentifier(builtin_models, gallery).identify(photo)[0].name == "ORL 8"
        assert Search(builtin_models, gallery).by_name("ORL 8")
        gallery.forget("ORL 8")
        assert gallery.people()[0].corrections == 0  # it showed ORL 8
    assert len(tables(home)["people"]) == 1


@pytest.mark.slow
@pytest.mark.parametrize("version", [1, 2])
def test_what_earlier_built_in_weights_stored_is_embedded_again(
    version, home, builtin_models, samples
):
    shutil.unpack_archive(FORMATS / f"{version}.zip", home)
    tag, stored = Identifier(builtin_models).tag, (FORMATS / f"{version}.json").read_text()
    with Gallery() as gallery:
        ids = [row[0] for row in tables(home)["sightings"]]
        vectors = SightingVectors(gallery.database, tag)
        assert not vectors.of(ids) and not any(photo_vectors(gallery, tag))

        photo = read_photo(samples / "people" / "ORL 8" / "2.jpg")
        found = {hit.sighting.id for hit in Search(builtin_models, gallery).by_photo(photo)}
        assert found == {s["id"] for s in json.loads(stored)["sightings"] if s["name"] == "ORL 8"}
        visitors = Visitors(Enroller(builtin_models, gallery)).find()
        assert [visitor.number for visitor in visitors] == [2]
        assert sorted(vectors.of(ids)) == sorted(ids)
        assert all(photo_vectors(gallery, tag))  # the correction's too
        assert read_out(gallery) == json.loads(stored)


@pytest.mark.slow
def test_a_timeline_of_earlier_built_in_weights_keeps_its_edits(home, builtin_models, samples):
    shutil.unpack_archive(FORMATS / "2.zip", home)
    clip = samples / "doorbell" / "video.mp4"
    with Gallery() as gallery:
        enroller, watched = Enroller(builtin_models, gallery), []
        enroller.remove_photos(
            gallery.photo_ids("ORL 8")
        )  # so that only the edit can give the name
        fresh = timeline(clip, builtin_models, gallery, watch=watched.append)
        saved = save_timeline(fresh, clip, builtin_models, gallery)
        assert watched and [each.name for each in saved.subjects] == ["ORL 8", None]
        recorded = Sightings(gallery.database).recorded()
        assert [(each.id, each.name) for each in recorded] == [(1, "ORL 8"), (2, None)]


@pytest.mark.slow
def test_scenes_edits_and_corrections_of_format_2_come_through_and_can_be_undone(
    home, builtin_models
):
    shutil.unpack_archive(FORMATS / "2.zip", home)
    with contextlib.closing(sqlite3.connect(home / STORE_FILE)) as db:
        sighting, scene = db.execute("SELECT sighting_id, content FROM footage").fetchone()
    with Gallery() as gallery:
        assert Snapshots(gallery.database).get(sighting, Kind.SCENE) == scene
        assert scene not in (home / STORE_FILE).read_bytes()

        def counts():
            return [(person.photos, person.corrections) for person in gallery.people()]

        enroller, seen = Enroller(builtin_models, gallery), [counts()]
        for _ in range(2):
            enroller.undo()
            seen.append(counts())
        # First the photo that naming a sighting gave ORL 8 goes, then the other's counter-example.
        assert seen == [[(3, 0), (2, 1)], [(2, 0), (2, 1)], [(2, 0), (2, 0)]]


@pytest.fixture
def first_format(home):
    shutil.unpack_archive(FORMATS / "1.zip", home)
    return home / STORE_FILE


def test_two_spellings_of_format_1_stay_two_people_until_they_are_merged(first_format, caplog):
    straight, curly, third = "O'Neil", "O\u2019Neil", "O\u02bcNeil"
    rename = 'UPDATE people SET name = "{0}", key = lower("{0}") WHERE id = {1};'
    alter(first_format, rename.format(straight, 1) + rename.format(curly, 2))
    with Gallery() as gallery:
        assert "rename --merge" in caplog.text
        assert [gallery.person(name.upper()).id for name in (straight, curly)] == [1, 2]
        with pytest.raises(InputError, match="could be"):
            gallery.forget(third)
        gallery.rename(curly, straight, merge=True)
        assert gallery.people() == [gallery.person(third)] and gallery.person(curly).photos == 4


@pytest.mark.parametrize(
    ("change", "redone"),
    [
        ("", 1),
        ("DELETE FROM sightings", 1),
        ("UPDATE sighting_vectors SET tag = 'other'", 0),
        (
            "DELETE FROM sightings; DELETE FROM sighting_vectors; UPDATE photo_vectors SET tag = 1",
            0,
        ),
    ],
)
def test_what_the_built_in_set_indexed_in_format_1_counts_as_weak(first_format, change, redone):
    alter(first_format, change)
    with Gallery() as gallery:
        assert Recordings(gallery.database).count_below(2) == redone


def test_an_upgrade_gives_no_id_twice_and_is_all_or_nothing(first_format, home):
    alter(first_format, "UPDATE sqlite_sequence SET seq = 50")
    before, limits = (tables(home), schema(home)), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, limits[1]))
    try:
        with pytest.raises(StoreError, match="disk is full"):
            Gallery()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (tables(home), schema(home)) == before
    Gallery().close()
    assert tables(home)["sqlite_sequence"] == before[0]["sqlite_sequence"] | {("snapshots", 0)}


def test_an_old_backup_is_restored_over_a_store_in_use(gallery, home):
    gallery.add("Ann", [view(1)])
    restore(FORMATS / "1.zip", home, replace=True)
    assert [(person.photos, person.id > 1) for person in gallery.people()] == [(2, True)] * 2
    assert len(tables(home)["sightings"]) == 4


def test_the_schema_does_not_change_without_a_new_format(home, tmp_path):
    Gallery().close()
    shutil.unpack_archive(FORMATS / f"{FORMAT_VERSION}.zip", tmp_path)
    advice = "raise FORMAT_VERSION, add its script, and run scripts/make_format_fixture.py"
    assert schema(home) == schema(tmp_path), advice
    assert [name for name, rows in tables(tmp_path).items() if not rows] == ["erased_files"]
