"""What a forked command does to itself before it starts."""

import atexit
import itertools
import resource
import signal
import sqlite3
import sys
from pathlib import Path

from facetrail.core.workers import Workers
from facetrail.indexing import tasks
from facetrail.pipeline.loop import Pipeline
from facetrail.storage import backup


def die_while_writing(statement, delay):
    """End `delay` seconds after that many statements of writing transactions have begun.

    Counting aims at the writing on a machine of any speed. The kernel ends a process that does not
    handle SIGALRM just as it does for SIGKILL: none of its code runs any more. A command that
    ends by itself prints the count as its last line.
    """
    counter, connect = itertools.count(1), sqlite3.connect

    def traced(*arguments, **options):
        db, writing = connect(*arguments, **options), False

        def count(sql):
            nonlocal writing
            if sql.startswith("BEGIN"):
                writing = sql != "BEGIN"
            if writing and next(counter) == statement:
                signal.setitimer(signal.ITIMER_REAL, delay)

        db.set_trace_callback(count)
        return db

    sqlite3.connect = traced
    atexit.register(lambda: print(next(counter) - 1))


def die_while_restoring(call, delay):
    """Like `die_while_writing`, but it counts calls, which go on after the last statement."""
    counter, replace_store = itertools.count(1), backup.replace_store

    def count(*_):
        if next(counter) == call:
            signal.setitimer(signal.ITIMER_REAL, delay)

    def traced(*arguments, **options):
        sys.setprofile(count)
        replace_store(*arguments, **options)
        sys.setprofile(None)
        if call:
            signal.pause()

    backup.replace_store = traced
    atexit.register(lambda: print(next(counter) - 1))


def index_without_children():
    """A worker process takes seconds to start, and never opens the store."""
    tasks.Workers = lambda work, *_, **__: Workers(work, 1)


def say_when_faces_are_tracked():
    process = Pipeline.process

    def told(*arguments):
        if (result := process(*arguments)).faces:
            print("tracked", flush=True)
        return result

    Pipeline.process = told


def cap(megabytes, cpu_seconds):
    """Past this much more memory an allocation fails, and past this time the process ends."""
    taken = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (taken + megabytes * 10**6,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds,) * 2)
