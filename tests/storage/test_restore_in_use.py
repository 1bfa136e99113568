"""A restore while other programs have the store open, and hold its ids."""

import shutil
import subprocess
import threading

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from facetrail.core.errors import StoreError
from facetrail.library.gallery import Gallery
from facetrail.media.fingerprints import PacketDigest
from facetrail.storage import connections, restoring
from facetrail.storage.backup import back_up, restore
from facetrail.storage.folder import STORE_FILE
from facetrail.storage.outbox import Outbox, post
from facetrail.storage.recordings import Recordings
from facetrail.storage.restoring import WouldReplaceError
from facetrail.storage.strangers import Strangers
from facetrail.storage.timelines import NewSighting, TimelineRows
from facetrail.storage.views import pack_view
from storage.inspection import on_disk, tables
from storage.made_up import vector, vectors, view

# Everything of a store that its ids tie together, without the ids.
MEANING = """
    SELECT name, digest, view, vector, 0, 0 FROM people JOIN photos ON person_id = people.id
        JOIN photo_views ON photo_views.photo_id = photos.id
        JOIN photo_vectors ON photo_vectors.photo_id = photos.id
    UNION SELECT name, visit, path || number, hex(best.view) || hex(other.view), vector,
        (SELECT visit FROM sightings AS first WHERE first.id = visitor)
    FROM sightings JOIN recordings ON recordings.id = sightings.recording_id
        JOIN recording_parts ON recording_parts.recording_id = recordings.id
        JOIN people ON people.id = person_id
        JOIN sighting_views AS best ON best.sighting_id = sightings.id
        JOIN sighting_other_views AS other ON other.sighting_id = sightings.id
        JOIN sighting_vectors ON sighting_vectors.sighting_id = sightings.id
        JOIN sighting_tracklets AS links ON links.sighting_id = sightings.id
        JOIN tracklets ON tracklets.id = tracklet_id AND tracklets.recording_id = recordings.id
        JOIN sighting_visitors ON sighting_visitors.sighting_id = sightings.id
"""
HELD = """
    SELECT 'person', id, name FROM people UNION SELECT 'photo', id, digest FROM photos
    UNION SELECT 'sighting', id, visit FROM sightings
    UNION SELECT 'recording', id, path FROM recordings
"""


def meet(gallery, number):
    """A person with a photo, and a sighting in a recording of their own."""
    gallery.add(f"P{number}", [view(number)], {"tag": [vector(number)]})
    file = gallery.folder / f"{number}.mp4", bytes([number]), 1, PacketDigest.of(b"")
    recording, views = Recordings(gallery.database).begin(*file), [pack_view(view(number))] * 2
    with gallery.database.writing() as db:
        rows, (photo,) = TimelineRows(db, recording.id), gallery.photo_ids(f"P{number}")
        rows.add_part(0, None, b"", [(b"track", b"face")])
        found = 0, 1, 0.5, photo, None, b"", rows.tracklet_ids(), views, None, vector(number)
        rows.put_sighting(None, NewSighting(*found), "tag", judged=True)
        ((sighting,),) = db.execute("SELECT max(id) FROM sightings")
    Strangers(gallery.database).group({sighting: sighting}, {}, 2)


def read(gallery, query):
    with gallery.database.reading() as db:
        return set(db.execute(query))


@pytest.fixture
def saved(gallery, home, tmp_path):
    """A backup with P1 alone. P2 has been met since."""
    meet(gallery, 1)
    back_up(home, tmp_path / "saved.zip")
    meet(gallery, 2)
    return tmp_path / "saved.zip"


@pytest.mark.slow
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(
    common=st.integers(0, 2), here=st.integers(0, 3), there=st.integers(0, 3), lose=st.booleans()
)
def test_all_comes_back_and_no_id_changes_its_meaning(tmp_path, common, here, there, lose):
    for folder in "here", "there":
        shutil.rmtree(tmp_path / folder, ignore_errors=True)
    with Gallery(tmp_path / "here") as gallery:
        for number in range(common):
            meet(gallery, number)
    shutil.copytree(tmp_path / "here", tmp_path / "there")
    with Gallery(tmp_path / "here") as gallery, Gallery(tmp_path / "there") as other:
        for store, first, count in (gallery, 10, here), (other, 20, there):
            for number in range(first, first + count):
                meet(store, number)
        if lose and common:
            gallery.forget("P0")
        back_up(other.folder, tmp_path / "b.zip", replace=True)
        held, revision = read(gallery, HELD), gallery.revision()
        restore(tmp_path / "b.zip", gallery.folder, replace=True)

        assert read(gallery, MEANING) == read(other, MEANING)
        assert len(read(gallery, MEANING)) == 2 * (common + there)
        assert gallery.revision() > revision
        assert all(vectors(gallery, "tag"))
        if not (here and there):
            assert gallery.people() == other.people()
            assert tables(gallery.folder)["sightings"] == tables(other.folder)["sightings"]
        meet(gallery, 30)
        both = held | read(gallery, HELD)
        assert len({row[:2] for row in both}) == len(both)
        assert tables(gallery.folder)


def test_a_renamed_person_keeps_their_number(gallery, saved, home):
    gallery.rename("P1", "Ann")
    restore(saved, home, replace=True)
    assert [(person.id, person.name) for person in gallery.people()] == [(1, "P1")]


def test_it_replaces_only_when_told_and_leaves_no_trace(gallery, saved, home):
    before, traces = tables(home), [vector(2), pack_view(view(2))[200:400], b"2.mp4"]
    with pytest.raises(WouldReplaceError, match="holds 2 people"):
        restore(saved, home)
    assert tables(home) == before and all(trace in on_disk(home) for trace in traces)
    restore(saved, home, replace=True)
    assert not any(trace in on_disk(home) for trace in traces)


def test_others_go_on_reading_and_wait_to_write(gallery, saved, home, monkeypatch):
    carry_over, late = restoring.carry_over, threading.Thread(target=meet, args=(gallery, 4))

    def with_others_at_work(*arguments, **options):
        late.start()
        late.join(0.2)
        assert late.is_alive() and gallery.person("P2")
        carry_over(*arguments, **options)

    monkeypatch.setattr(restoring, "carry_over", with_others_at_work)
    restore(saved, home, replace=True)
    late.join()
    assert [(person.id, person.name) for person in gallery.people()] == [(1, "P1"), (3, "P4")]


def test_events_still_wait_in_order_unless_their_person_is_gone(gallery, saved, home):
    def queue(*events):
        with gallery.database.writing() as db:
            for number, person in events:
                post(db, ["hook"], {"id": number, "name": ""}, 0, person)

    outbox = Outbox(gallery.database)
    gallery.forget("P2")
    queue((1, 1), (2, None))
    back_up(home, saved, replace=True)
    outbox.remove(outbox.oldest("hook", 1))
    meet(gallery, 3)
    queue((3, 3), (4, 1))
    being_sent = outbox.oldest("hook", 2)
    restore(saved, home, replace=True)
    outbox.remove(being_sent)
    events = [tuple(letter.event.values()) for letter in outbox.oldest("hook", 9)]
    assert events == [(1, "P1"), (2, None), (4, "P1")]


def test_a_writer_that_never_ends_is_a_refusal(gallery, saved, home, monkeypatch):
    monkeypatch.setattr(connections, "BUSY_TIMEOUT", 0.05)
    with gallery.database.writing(), pytest.raises(StoreError, match="keeps it locked"):
        restore(saved, home, replace=True)
    assert gallery.person("P2")


def test_a_reader_that_never_ends_is_a_warning(gallery, saved, home, monkeypatch, caplog):
    monkeypatch.setattr(connections, "BUSY_TIMEOUT", 0.05)
    with gallery.database.reading() as db:
        db.execute("SELECT * FROM people").fetchall()
        restore(saved, home, replace=True)
    assert "Replaced faces may stay" in caplog.text and not gallery.person("P2")


@pytest.mark.slow
@pytest.mark.parametrize("page", [0, 1])
def test_a_damaged_store_is_not_taken_from_under_those_who_use_it(
    gallery, saved, home, facetrail, page
):
    with gallery.database.writing(erasing=True):
        pass  # it leaves the log empty
    spoil = f"dd if=/dev/zero of={STORE_FILE} bs=4096 seek={page} count=20 conv=notrunc"
    subprocess.run(spoil.split(), cwd=home, check=True, capture_output=True)
    assert "damaged and in use" in facetrail("restore", saved, "--replace").stderr
    gallery.close()
    restore(saved, home, replace=True)
    assert len(tables(home)["people"]) == 1
