import contextlib
import os
import resource
import sqlite3

import pytest

from facetrail.core.errors import StoreError
from facetrail.storage import connections
from facetrail.storage.folder import STORE_FILE
from facetrail.storage.formats import FORMAT_VERSION
from facetrail.storage.gallery import Gallery
from storage.made_up import view


def modes(folder):
    return {path.name: path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())}


def fill(folder):
    with Gallery(folder) as gallery:
        gallery.add("Ann", [view(number) for number in range(20)])


@pytest.mark.parametrize("exists", [False, True])
def test_only_the_owner_can_read_it(home, exists):
    before = os.umask(0)
    try:
        if exists:
            home.mkdir()
        with Gallery() as gallery:
            gallery.add("Ann", [view(1)])
            files = {STORE_FILE + suffix: 0o600 for suffix in ("", "-wal", "-shm")} | {
                "reserve": 0o600
            }
            assert modes(home) == {home.name: 0o700, **files}
    finally:
        os.umask(before)


def test_a_copied_store_is_made_private_and_a_shared_folder_is_left_alone(home):
    fill(home)
    home.chmod(0o755)
    (home / STORE_FILE).chmod(0o644)
    with Gallery():
        assert sorted(modes(home).values()) == [0o600] * 4 + [0o755]


def test_a_folder_of_any_name(tmp_path):
    fill(tmp_path / "김 #1? 100%41")
    assert (tmp_path / "김 #1? 100%41" / STORE_FILE).stat().st_size > 20_000


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (f"PRAGMA user_version = {FORMAT_VERSION + 1}", "upgrade facetrail"),
        ("PRAGMA application_id = 0", "not a facetrail store"),
    ],
)
def test_a_newer_or_foreign_store_is_refused_untouched(home, change, cause):
    fill(home)
    with contextlib.closing(sqlite3.connect(home / STORE_FILE)) as db:
        db.execute(change)
    before = {path: path.read_bytes() for path in home.iterdir()}
    with pytest.raises(StoreError, match=cause):
        Gallery()
    assert {path: path.read_bytes() for path in home.iterdir()} == before


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"not a database" * 100, lambda b: b[:5000], lambda b: b[:4096].ljust(len(b), b"x")],
    ids=["other content", "cut short", "overwritten"],
)
def test_a_damaged_store_is_one_line_and_is_kept(home, damage):
    fill(home)
    path = home / STORE_FILE
    damaged = damage(path.read_bytes())
    path.write_bytes(damaged)
    with pytest.raises(StoreError, match=r"\A.*it is damaged.*\Z"), Gallery() as gallery:
        gallery.people()
    assert path.read_bytes() == damaged


def test_a_file_in_the_folders_place(home):
    home.touch()
    with pytest.raises(StoreError, match="not a folder"):
        Gallery()


def test_a_store_that_can_grow_no_more_loses_nothing(home):
    fill(home)
    with Gallery() as gallery:
        with gallery.database.reading() as db:
            db.execute("PRAGMA max_page_count = 1")  # as a full disk, this gives SQLITE_FULL
        with pytest.raises(StoreError, match=r"\A.*the disk is full\Z"):
            gallery.add("Bob", [view(1), view(2, side=200)])
        assert [(person.name, person.photos) for person in gallery.people()] == [("Ann", 20)]


def test_a_failed_write_loses_nothing_and_the_next_one_works(home):
    fill(home)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with Gallery() as gallery:
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
        try:
            with pytest.raises(StoreError, match="the disk is full"):
                gallery.add("Bob", [view(2, side=200)])
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert gallery.person("Bob") is None
        assert len(gallery.add("Bob", [view(2, side=200)])) == 1


def test_a_writer_holds_up_other_writers_only(home, monkeypatch):
    fill(home)
    monkeypatch.setattr(connections, "BUSY_TIMEOUT", 0.05)
    with Gallery() as gallery, Gallery() as other, other.database.writing() as db:
        db.execute("DELETE FROM people")
        assert gallery.person("Ann").photos == 20
        with pytest.raises(StoreError, match="locked"):
            gallery.add("Bob", [view(1)])


def test_forget_says_so_if_a_reader_keeps_it_from_erasing(home, monkeypatch):
    fill(home)
    monkeypatch.setattr(connections, "BUSY_TIMEOUT", 0.05)
    with Gallery() as gallery, gallery.database.reading() as db:
        db.execute("SELECT * FROM people").fetchall()
        with pytest.raises(StoreError, match="is forgotten, but traces may stay"):
            gallery.forget("Ann")
