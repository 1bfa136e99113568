"""Looks at a data folder from outside."""

import contextlib
import sqlite3
import subprocess
from pathlib import Path

from facetrail.storage.folder import RESERVE_FILE, STORE_FILE


def tables(folder):
    """The rows of every table, from a store that SQLite finds sound, but for photos' times."""
    with contextlib.closing(sqlite3.connect(folder / STORE_FILE)) as db:
        db.execute("BEGIN")
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []
        columns = db.execute(
            "SELECT t.name, group_concat(c.name) FROM sqlite_master t, pragma_table_info(t.name) c "
            "WHERE t.type = 'table' AND c.name != 'added' GROUP BY t.name"
        ).fetchall()
        return {name: set(db.execute(f"SELECT {own} FROM {name}")) for name, own in columns}


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and path.name != RESERVE_FILE)
    return {path.name: path.read_bytes() for path in found}


def on_disk(folder):
    """The bytes of all its files. Another process reads them, lest ours lose its locks."""
    return subprocess.check_output(["cat", *filter(Path.is_file, folder.rglob("*"))])


def alter(path, script):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript(script)
