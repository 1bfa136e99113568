"""The store and the system under it: POSIX locks, checkpoints beside writers, and syncing."""

import contextlib
import fcntl
import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from facetrail.core.errors import FacetrailError
from facetrail.media import outputs
from facetrail.media.files import VideoFile
from facetrail.media.folders import find_files, is_photo, is_video, people_in
from facetrail.media.photos import read_photo
from facetrail.media.store_files import LOG_FILE, STORE_FILE, STORE_FILES
from facetrail.media.tables import read_table
from facetrail.storage.connections import WAL_KEPT
from facetrail.storage.database import Database


@pytest.fixture
def database(home):
    with contextlib.closing(Database(home)) as database:
        yield database


def locked_files(folder):
    """Which of the store's files this process has a POSIX lock on."""
    rows = [line.split() for line in Path("/proc/locks").read_text().splitlines()]
    inodes = {row[5].split(":")[2] for row in rows if row[1:5:3] == ["POSIX", str(os.getpid())]}
    return {name for name in STORE_FILES if str((folder / name).stat().st_ino) in inodes}


def write_elsewhere(home, key):
    script = (
        "import sys, pathlib; from facetrail.storage.database import Database;"
        "db = Database(pathlib.Path(sys.argv[1])); db.set_setting(sys.argv[2], 1); db.close()"
    )
    subprocess.run([sys.executable, "-c", script, home, key], check=True)


def test_no_write_is_lost_after_a_scan_has_met_the_data_folder(database, home):
    lines = []
    assert not find_files(
        [home.parent], lambda file: is_photo(file) or is_video(file), lines.append
    )
    assert not [line for line in lines if STORE_FILE in line]
    write_elsewhere(home, "theirs")
    database.set_setting("ours", 1)
    write_elsewhere(home, "later")
    assert [database.setting(key) for key in ("theirs", "ours", "later")] == [1, 1, 1]


@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
@pytest.mark.parametrize("suffix", [".jpg", ".gif", ".mp4", ".bin"])
def test_no_reader_opens_the_store_under_any_name(database, home, tmp_path, link, suffix):
    held = locked_files(home)
    assert len(held) == 2
    (tmp_path / "Ada").mkdir()
    for number, name in enumerate(STORE_FILES):
        path = home / name
        if link:
            link(path := tmp_path / "Ada" / f"{number}{suffix}", home / name)
        is_photo(path), is_video(path)
        for use in (
            read_photo,
            VideoFile,
            lambda path: list(read_table(path, ["name"])),
            lambda path: outputs.replacing(path).__enter__(),
        ):
            with pytest.raises(FacetrailError, match="a file of facetrail's store"):
                use(path)
    assert not find_files([tmp_path, home]) and not people_in(tmp_path)
    assert locked_files(home) == held


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_checkpoint_loses_nothing_to_a_writer_who_starts_the_log_afresh(home):
    race = Path(__file__).with_name("log_race.py")
    subprocess.run([sys.executable, race, home], check=True)
    with contextlib.closing(sqlite3.connect(home / STORE_FILE)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert db.execute("SELECT count(*) FROM filling").fetchone() == (3,)


def test_the_log_stays_short(database, home):
    for number in range(60):
        with database.writing() as db:
            db.execute("INSERT INTO settings VALUES (?, zeroblob(500000))", (number,))
        assert (home / LOG_FILE).stat().st_size < WAL_KEPT + 10**6


def test_every_commit_asks_macos_to_flush_the_drive(database):
    with database.writing() as db:
        assert db.execute("SELECT * FROM pragma_fullfsync, pragma_synchronous").fetchone() == (1, 2)


def test_a_file_is_on_the_drive_before_it_replaces_another(tmp_path, monkeypatch):
    (path := tmp_path / "cameras.json").write_text("old")
    flushes = []
    with outputs.replacing(path) as scratch:
        scratch.write_text("new")
        monkeypatch.setattr(sys, "platform", "darwin")
        monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
        monkeypatch.setattr(
            fcntl, "fcntl", lambda _, call: flushes.append((call, path.read_text()))
        )
    assert flushes == [(51, "old")]
    assert path.read_text() == "new"
