import contextlib
import resource
import shutil
import signal
import subprocess
import sys
import threading
import zipfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from facetrail.core.errors import FacetrailError, InputError, OutputError, StoreError
from facetrail.library.gallery import Gallery
from facetrail.storage.backup import back_up, restore
from facetrail.storage.folder import PREFERENCES_FILE, STORE_FILE, TOKEN_FILE
from facetrail.storage.formats import FORMAT_VERSION
from facetrail.storage.outbox import Outbox
from facetrail.storage.restoring import WouldReplaceError
from storage.inspection import alter, files, tables
from storage.made_up import vector, view


@pytest.fixture
def saved(home, tmp_path):
    """A backup with Ann alone. Bob has been enrolled since."""
    with Gallery() as gallery:
        gallery.add("Ann", [view(1)])
        (home / TOKEN_FILE).write_text("the first token")
        (home / PREFERENCES_FILE).write_text("{}")
        back_up(home, tmp_path / "김 #1? 100%41.zip")
        gallery.add("Bob", [view(2)], {"tag": [vector(2)]})
    return tmp_path / "김 #1? 100%41.zip"


def names(folder):
    with Gallery(folder) as gallery:
        return [person.name for person in gallery.people()]


@pytest.mark.slow
def test_the_commands_carry_a_folder_to_another_machine(saved, home, facetrail, tmp_path):
    assert "Backed up 2 people, 2 photos" in facetrail("backup", "b.zip", umask=0).stdout
    assert "--replace" in facetrail("backup", "b.zip").stderr
    assert "--replace" in facetrail("restore", "b.zip").stderr
    before = home.rename(tmp_path / "before")
    assert "Restored 2 people, 2 photos" in facetrail("restore", "b.zip", umask=0).stdout
    assert tables(home) == tables(before)
    assert files(home) | {STORE_FILE: 0} == files(before) | {STORE_FILE: 0}
    assert not [p for p in (tmp_path / "b.zip", home, *home.iterdir()) if p.stat().st_mode & 0o77]
    assert not list(tmp_path.glob(".*"))


def test_data_is_replaced_only_when_told_and_then_leaves_no_trace(saved, home):
    (home / TOKEN_FILE).write_text("changed after a leak")
    (home / PREFERENCES_FILE).write_text("later")
    before = files(home)
    with pytest.raises(WouldReplaceError, match="holds 2 people"):
        restore(saved, home)
    assert files(home) == before and vector(2) in before[STORE_FILE]
    assert restore(saved, home, replace=True).kept == [TOKEN_FILE]
    after = files(home)
    assert (after[TOKEN_FILE], after[PREFERENCES_FILE]) == (b"changed after a leak", b"{}")
    assert names(home) == ["Ann"] and vector(2) not in b"".join(after.values())


def test_a_store_with_nothing_in_it_needs_no_leave(saved, tmp_path):
    assert names(tmp_path / "new") == []
    (tmp_path / "new" / PREFERENCES_FILE).write_text("mine")
    assert restore(saved, tmp_path / "new").kept == [PREFERENCES_FILE]
    assert names(tmp_path / "new") == ["Ann"]


def test_the_broker_is_still_cleared_of_bob_and_nobody_gets_his_number(saved, home):
    with Gallery() as gallery:
        bob = gallery.person("Bob").id
        Outbox(gallery.database).note_retained("broker", [f"people/{bob}"])
    restore(saved, home, replace=True)
    with Gallery() as gallery:
        gallery.add("Cy", [view(3)])
        assert gallery.person("Cy").id > bob
        assert Outbox(gallery.database).retained("broker") == {f"people/{bob}"}


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"not a database" * 100, lambda b: b[:5000], lambda b: b[:4096].ljust(len(b), b"x")],
    ids=["other content", "cut short", "overwritten"],
)
def test_a_damaged_store_spoils_no_backup_and_gives_way_to_one(saved, home, damage):
    (home / STORE_FILE).write_bytes(damage((home / STORE_FILE).read_bytes()))
    before = files(home), files(saved.parent)
    with pytest.raises(StoreError, match="damaged"):
        back_up(home, saved, replace=True)
    with pytest.raises(WouldReplaceError, match="damaged"):
        restore(saved, home)
    assert (files(home), files(saved.parent)) == before
    restore(saved, home, replace=True)
    assert names(home) == ["Ann"]


@pytest.mark.slow
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(place=st.integers(-260, 200) | st.integers(0, 100_000), bits=st.integers(1, 255))
def test_a_changed_byte_is_refused_or_changes_nothing(saved, tmp_path, place, bits):
    content, folder = bytearray(saved.read_bytes()), tmp_path / "restored"
    content[place % len(content)] ^= bits
    (tmp_path / "changed.zip").write_bytes(content)
    shutil.rmtree(folder, ignore_errors=True)
    try:
        restore(tmp_path / "changed.zip", folder)
    except FacetrailError:
        assert not files(folder)
    else:
        shutil.unpack_archive(saved, tmp_path / "clean")
        assert files(folder).keys() == files(tmp_path / "clean").keys()
        assert tables(folder) == tables(tmp_path / "clean")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda db: alter(db, f"PRAGMA user_version = {FORMAT_VERSION + 1}"), "upgrade facetrail"),
        (lambda db: alter(db, "PRAGMA application_id = 7"), "not a facetrail store"),
        (lambda db: alter(db, "DELETE FROM people"), "it is damaged"),
        (lambda db: db.write_bytes(db.read_bytes()[:9000]), "it is damaged"),
        (lambda db: db.write_bytes(b""), "holds no store"),
        (lambda db: db.rename(db.with_name("holiday.jpg")), "not a backup"),
    ],
)
def test_a_sound_archive_of_the_wrong_thing_is_refused(saved, home, tmp_path, change, cause):
    shutil.unpack_archive(saved, tmp_path / "parts")
    change(tmp_path / "parts" / STORE_FILE)
    with zipfile.ZipFile(saved, "w") as archive:
        for file in (tmp_path / "parts").iterdir():
            archive.write(file, file.name)
    before = files(home)
    with pytest.raises(InputError, match=cause):
        restore(saved, home, replace=True)
    assert files(home) == before


def test_mistaken_paths_cost_nothing(saved, home, tmp_path):
    (tmp_path / "link").symlink_to(home / STORE_FILE)
    (tmp_path / "short.zip").write_bytes(saved.read_bytes()[:-30])
    before = files(home), files(tmp_path)
    for action, first, second, cause in [
        (back_up, home, tmp_path / "link", "is an input"),
        (back_up, home, home / f"{STORE_FILE}-wal", "is an input"),
        (back_up, home, home / TOKEN_FILE, "is an input"),
        (back_up, home, tmp_path, "name a file"),
        (back_up, home, tmp_path / "no" / "b.zip", "No such file"),
        (back_up, tmp_path / "unused", saved, "nothing to back up"),
        (restore, tmp_path / "link", home, "is an input"),
        (restore, tmp_path / "absent.zip", home, "No such file"),
        (restore, tmp_path / "short.zip", home, "is damaged"),
    ]:
        with pytest.raises(FacetrailError, match=cause):
            action(first, second, replace=True)
    assert (files(home), files(tmp_path)) == before


def test_a_full_disk_loses_neither_the_store_nor_the_last_backup(saved, home):
    before, limits = (tables(home), files(saved.parent)), resource.getrlimit(resource.RLIMIT_FSIZE)
    with zipfile.ZipFile(saved) as archive:
        size = archive.getinfo(STORE_FILE).file_size
    # The last is enough to unpack the store, but not for the log of the transaction.
    for room, action, error in [
        (50_000, back_up, OutputError),
        (50_000, restore, StoreError),
        (size + 100, restore, StoreError),
    ]:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(error, match=r"disk is full|too large"):
                action(*(home, saved) if action is back_up else (saved, home), replace=True)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert (tables(home), files(saved.parent)) == before


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("command", ["backup", "restore"])
def test_an_interrupted_command_leaves_no_copy(saved, home, tmp_path, facetrail, command, number):
    """It is stopped when it has a whole copy of the store, and is about to check that."""
    script = f"""
import runpy, signal
from facetrail.storage import backup
backup.verify = lambda *_: signal.raise_signal({number:d})
runpy.run_module("facetrail", run_name="__main__")
"""

    def copies():
        return [*home.glob(f".*/{STORE_FILE}"), *tmp_path.glob(f".*/{STORE_FILE}")]

    before = files(home), saved.read_bytes()
    assert subprocess.run([sys.executable, "-c", script, command, saved, "--replace"]).returncode
    assert len(copies()) == (number == signal.SIGKILL)
    assert facetrail("people").returncode == 0
    assert not [*home.glob(".*"), *tmp_path.glob(".*")]
    assert (files(home), saved.read_bytes()) == before


def test_a_backup_made_during_changes_is_one_moment(saved, home):
    stop = threading.Event()

    def change():
        while not stop.is_set():
            gallery.add("Passing", [view(5), view(6)])
            gallery.forget("Passing")

    with Gallery() as gallery, contextlib.ExitStack() as stack:
        (thread := threading.Thread(target=change)).start()
        stack.callback(thread.join)
        stack.callback(stop.set)
        counts = {back_up(home, saved, replace=True)[:2] for _ in range(10)}
    assert counts <= {(2, 2), (3, 4)}
