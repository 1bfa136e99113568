"""What `forget` reaches, and that it leaves no byte of it, also while others use the store."""

import random
import subprocess
import sys
import threading

import pytest

from facetrail.core.errors import StoreError
from facetrail.library.gallery import Gallery
from facetrail.storage import connections, database
from facetrail.storage.sightings import Sightings
from facetrail.storage.views import pack_view
from storage.inspection import on_disk, tables
from storage.made_up import decide, see, vector, view


def names_seen(gallery):
    return [sighting.name for sighting in Sightings(gallery.database).find()]


def leave_stale_copies(gallery, text):
    """SQLite leaves one now and then as it moves rows. Here they are left on purpose."""
    with gallery.database.writing() as db:
        db.execute("PRAGMA secure_delete = OFF")
        for key in "first", "kept", "last":
            db.execute("INSERT INTO settings VALUES (?, ?)", (key, key if key == "kept" else text))
        db.execute("DELETE FROM settings WHERE key IN ('first', 'last')")
        db.execute("PRAGMA secure_delete = ON")


def test_what_belongs_to_a_person_is_tied_to_them(gallery):
    """`forget` and merging reach a table through its foreign key, and only then."""
    with gallery.database.reading() as db:
        columns = db.execute(
            """
            SELECT tables.name, columns.name, keys.on_delete
            FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns
            LEFT JOIN pragma_foreign_key_list(tables.name) AS keys ON keys."from" = columns.name
            WHERE tables.type = 'table' AND columns.name LIKE '%person%'
            """
        ).fetchall()
    assert {"photos", "sightings"} <= {table for table, *_ in columns}
    assert [column for column in columns if column[2] != "CASCADE"] == []


@pytest.mark.slow
def test_no_byte_stays_while_others_have_the_files_open(gallery, home, monkeypatch):
    """People are added in turns, so that SQLite moves their rows between pages."""
    monkeypatch.setattr("facetrail.storage.erasing.ERASED_AT_ONCE", 4)
    names = [f"Person {vector(number, 8).hex()}" for number in range(60)]
    traces = {name: [name.encode(), name.lower().encode()] for name in names}
    with gallery.database.writing():
        for number, name in enumerate(random.Random(0).choices(names, k=400)):
            gallery.add(name, [view(number)], {"tag": [vector(number)]})
            traces[name] += [pack_view(view(number))[300:332], vector(number)[:32]]
        gallery.add(names[0], [view(999)], {"tag": [vector(999)]}, counter_examples=True)
    traces[names[0]] += [pack_view(view(999))[300:332], vector(999)[:32]]
    with Gallery() as other:
        content = on_disk(home)
        for name in names[:30]:
            assert other.person(name) and all(trace in content for trace in traces[name])
            gallery.forget(name)
            content = on_disk(home)
            assert not any(trace in content for trace in traces[name])
    assert len(tables(home)["people"]) == 30


@pytest.mark.parametrize("in_memory", [10**8, 0])
def test_stale_copies_go_and_no_cached_page_brings_them_back(gallery, home, monkeypatch, in_memory):
    monkeypatch.setattr(connections, "VACUUM_IN_MEMORY", in_memory)
    gallery.add("Annabel Lee", [view(1)])
    with Gallery() as other:
        leave_stale_copies(other, "... Annabel Lee")
        gallery.forget("Annabel Lee")
        assert b"Annabel Lee" not in on_disk(home)
        other.database.set_setting("kept", "anew")
        assert b"Annabel Lee" not in on_disk(home)


def test_a_reader_keeps_only_the_traces_and_the_next_run_erases_them(gallery, home, monkeypatch):
    monkeypatch.setattr(connections, "BUSY_TIMEOUT", 0.05)
    gallery.add("Annabel Lee", [view(1)])
    leave_stale_copies(gallery, "... Annabel Lee")
    with gallery.database.reading() as db:
        db.execute("SELECT * FROM people").fetchall()
        with pytest.raises(StoreError, match="is forgotten, but traces may stay"):
            gallery.forget("Annabel Lee")
    assert b"Annabel Lee" in on_disk(home)
    Gallery().close()
    assert b"Annabel Lee" not in on_disk(home)


def test_others_write_between_its_steps(gallery, home, monkeypatch):
    """A writer that would not wait at all gets in whenever `forget` rests."""
    monkeypatch.setattr("facetrail.storage.erasing.ERASED_AT_ONCE", 25)
    gallery.add("Ann", [view(0)])
    with gallery.database.writing():
        for number in range(250):
            see(gallery, number, "Ann")
    monkeypatch.setattr(connections, "BUSY_TIMEOUT", 0)
    with Gallery() as other:
        rests = []
        monkeypatch.setattr(
            database.time, "sleep", lambda _: rests.append(see(other, 1000 + len(rests)))
        )
        gallery.forget("Ann")
    assert len(rests) > 8 and names_seen(gallery) == [None] * len(rests)
    assert tables(home)


@pytest.mark.slow
def test_scrubbing_harms_nothing_that_others_write_meanwhile(gallery, home):
    def write():
        with Gallery() as other:
            for number in range(400):
                other.add(f"P{number % 7}", [view(number)], {"tag": [vector(number)]})

    (writer := threading.Thread(target=write)).start()
    while writer.is_alive():
        gallery.add("Passing", [*map(view, range(1000, 1005))])
        gallery.forget("Passing")
    assert {row[2] for row in tables(home)["photo_vectors"]} == {*map(vector, range(400))}
    assert {row[1] for row in tables(home)["photo_views"]} == {
        pack_view(view(number)) for number in range(400)
    }


@pytest.mark.slow
def test_forget_and_backup_open_no_file_for_writing_elsewhere(gallery, home, tmp_path):
    with gallery.database.writing():
        for name, first in ("Ann", 0), ("Bob", 100):
            gallery.add(name, [view(number, side=150) for number in range(first, first + 100)])
    for command in ["forget", "Ann"], ["backup", "b.zip"], ["restore", "b.zip", "--replace"]:
        trace = ["strace", "-f", "-qq", "-e", "trace=open,openat,creat", "-o", "calls"]
        python = [sys.executable, "-B", "-m", "facetrail"]
        subprocess.run([*trace, *python, *command], cwd=tmp_path, check=True)
        calls = (tmp_path / "calls").read_text().splitlines()
        made = [call.split('"')[1] for call in calls if "O_CREAT" in call or "O_TMPFILE" in call]
        # The cache gets a note of where a scratch folder is.
        elsewhere = [path for path in made if "/scratch/" not in path and str(home) not in path]
        assert made and all(".facetrail-copy-" in path for path in elsewhere)
        assert command[0] == "backup" or not elsewhere


def test_a_visit_that_once_had_their_name_goes_unless_it_is_someone_elses(gallery):
    for number, name in enumerate(["Ann", "Bob"]):
        gallery.add(name, [view(number)])
    for number, last in enumerate([None, "Bob", None]):
        see(gallery, number, "Ann")
        sighting = see(gallery, number, last)
    decide(gallery, sighting, None)
    gallery.forget("Ann")
    assert [each.visit for each in gallery.sightings.find()] == ["v2", "v1"]


def not_but(gallery, wrong, right, picture):
    key = gallery.decisions.append("naming", right)
    added = gallery.add(wrong, [picture], decision=key, counter_examples=True)
    gallery.object_to(added, key, against=True, shown=right)


def test_others_corrections_go_if_they_show_the_person(gallery):
    """Format 1 did not record whom they show, so the very same picture counts too."""
    for number, name in enumerate(["Ann", "Bob", "Cy"]):
        gallery.add(name, [view(number)])
    decide(gallery, sighting := see(gallery, 3), "Bob")
    gallery.add("Ann", [view(1), gallery.sightings.view(sighting)], counter_examples=True)
    not_but(gallery, "Ann", "Bob", view(4))
    not_but(gallery, "Ann", "Cy", view(5))
    other = gallery.photo_ids("Ann", counter_examples=True)[-1]
    gallery.forget("Bob")
    assert gallery.photo_ids("Ann", counter_examples=True) == [other]


def test_a_merge_drops_the_corrections_between_the_two(gallery):
    gallery.add("Ann", [view(0)])
    gallery.add("Bob", [view(1)])
    not_but(gallery, "Ann", "Bob", view(2))
    gallery.rename("Ann", "Bob", merge=True)
    assert (gallery.person("Bob").photos, gallery.person("Bob").corrections) == (2, 0)
