"""Commits at the worst moment of each checkpoint, three rows into `filling`.

A checkpoint that finds the log changed unmaps the file just after it has read the log's header.
strace holds that call up, which widens a window of microseconds to half a second.
"""

import contextlib
import os
import sqlite3
import subprocess
import sys
import threading
from pathlib import Path

from facetrail.storage.connections import connect, empty_log
from facetrail.storage.database import Database

store = Database(Path(sys.argv[1]))
eraser, writer = connect(store.path), connect(store.path)
writer.executescript(
    "PRAGMA busy_timeout = 0; CREATE TABLE filling (bytes); CREATE TABLE other (bytes);"
)
timers = []


def add(table, rows):
    for _ in range(rows):
        writer.execute(f"INSERT INTO {table} VALUES (randomblob(3000))")


def interfere(statement):
    if "wal_checkpoint" in statement and not timers:
        with contextlib.suppress(sqlite3.OperationalError):  # writers are locked out
            add("other", 20)
            writer.execute("PRAGMA wal_checkpoint(PASSIVE)")
            writer.execute("BEGIN IMMEDIATE")
            add("filling", 3)
            timers.append(threading.Timer(0.25, finish))
            timers[0].start()


def finish():
    writer.commit()
    add("other", 1)


eraser.execute("PRAGMA mmap_size = 10000000")
eraser.execute("SELECT * FROM filling").fetchall()
eraser.set_trace_callback(interfere)
delay = "-e", "trace=munmap", "-e", "inject=munmap:delay_exit=500000:when=1"
with subprocess.Popen(["strace", *delay, "-p", str(os.getpid())], stderr=subprocess.PIPE) as strace:
    assert b"attached" in strace.stderr.readline()
    with contextlib.suppress(OSError):
        empty_log(eraser, store.path)
    strace.terminate()
timers[0].join()
add("other", 60)
empty_log(eraser, store.path)
