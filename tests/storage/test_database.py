import contextlib
import os
import resource
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import PureWindowsPath

import pytest

from facetrail.core.errors import StoreError
from facetrail.library.gallery import Gallery
from facetrail.storage import connections
from facetrail.storage.folder import STORE_FILE
from facetrail.storage.formats import FORMAT_VERSION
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


def test_a_block_is_one_change_that_only_its_own_thread_sees(gallery):
    with pytest.raises(KeyError), gallery.database.writing(), ThreadPoolExecutor(1) as other:
        gallery.add("Ann", [view(1)])
        with pytest.raises(IndexError):
            gallery.add("Bob", [view(2)], {"tag": []})
        assert [person.name for person in gallery.people()] == ["Ann"]
        assert other.submit(gallery.people).result() == []
        raise KeyError
    assert gallery.people() == []


def test_a_failed_write_that_is_caught_still_fails_the_whole_change(gallery):
    with pytest.raises(StoreError, match="disk is full"), gallery.database.writing() as db:
        gallery.add("Ann", [view(1)])
        db.rollback()  # as SQLite may do on a full disk
        gallery.add("Bob", [view(2)])
    assert gallery.people() == []


def test_an_old_sqlite_is_refused_before_anything_is_written(home, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(StoreError, match=r"SQLite 3\.34\.1, and facetrail needs 3\.35"):
        Gallery()
    assert not home.exists()


def test_sqlite_takes_a_path_on_a_share(tmp_path):
    uri = connections.sqlite_uri(PureWindowsPath(r"\\nas\my share\a#1.db"))
    assert uri == "file:////nas/my%20share/a%231.db"
    assert connections.sqlite_uri(PureWindowsPath(r"C:\a.db")) == "file:///C:/a.db"
    # On POSIX, two leading slashes are the root, so the same form can be opened.
    uri = connections.sqlite_uri(PureWindowsPath(f"/{tmp_path}/a.db"))
    sqlite3.connect(uri, uri=True).close()
    assert (tmp_path / "a.db").exists()
