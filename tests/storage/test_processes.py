"""Real processes that share a store, and that are killed while they write to it."""

import multiprocessing
import random
import time

import numpy as np
import pytest

from facetrail.library.gallery import Gallery
from storage.made_up import vector, vectors, view
from storage.workers import work_in_threads, work_until_killed

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def processes():
    """They start at once, forked from a clean process that has done the imports."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["facetrail.library.gallery", "numpy.random"])
    return context


def test_processes_and_threads_create_and_use_one_store_at_once(processes, home):
    start = processes.Barrier(4)
    workers = [processes.Process(target=work_in_threads, args=(home, n, start)) for n in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0] * 4
    with Gallery() as gallery:
        assert [(person.name, person.photos) for person in gallery.people()] == [("Everyone", 24)]


@pytest.mark.parametrize("seed", range(25))
def test_a_kill_at_any_moment_leaves_whole_people_and_all_that_was_confirmed(processes, home, seed):
    reader, writer = processes.Pipe(duplex=False)
    worker = processes.Process(target=work_until_killed, args=(home, writer))
    worker.start()
    writer.close()
    reader.recv()
    confirmed = [reader.recv() for _ in range(seed % 3)]
    time.sleep(random.Random(seed).uniform(0, 0.02))
    worker.kill()
    worker.join()
    with Gallery() as gallery:
        with gallery.database.reading() as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            assert db.execute("PRAGMA foreign_key_check").fetchall() == []
        assert all(map(gallery.person, confirmed))
        assert all(person.photos == 3 for person in gallery.people())
        number_of = {vector(number): number for number in range(3 * len(gallery.people()))}
        for entry, cached in zip(gallery.entries(), vectors(gallery, "tag"), strict=True):
            stored = gallery.view(entry.photo_id)
            assert np.array_equal(stored.crop, view(number_of[cached]).crop)
        assert gallery.add("Next", [view(0)])
