import functools
import os
import pickle
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

from facetrail import Enroller, Gallery, PhotoIdentifier
from facetrail.core import workers
from facetrail.core.errors import InputError
from facetrail.core.workers import WorkerCrashError, Workers

HEAD = """
import functools, os, sys, time
from facetrail.core.workers import Workers
print("begun", flush=True)
"""


def children():
    return {child.pid for child in psutil.Process().children()}


@pytest.mark.parametrize(("count", "isolated"), [(1, False), (3, False), (2, True)])
def test_results_come_in_order_and_a_failure_stays_with_its_item(count, isolated):
    before, told = children(), []
    with Workers(int, count, isolated=isolated) as pool:
        numbers = pool.map(map(str, range(50)), told.append, lambda item: 2)
        assert list(numbers) == list(range(50))
        jobs = {job.item: job for job in pool.jobs(["1", "one", "2"])}
    assert told == sorted(told) and told[-1] == 100
    assert (jobs["1"].result(), jobs["2"].result()) == (1, 2)
    with pytest.raises(ValueError, match="one"):
        jobs["one"].result()
    assert children() == before


@pytest.mark.parametrize(("count", "seconds"), [(1, 0.2), (4, 0)])
def test_one_worker_or_little_work_starts_no_process(monkeypatch, count, seconds):
    monkeypatch.setattr(subprocess, "Popen", None)
    monkeypatch.setattr(workers, "START", 0.01 if count == 1 else 60)
    with Workers(time.sleep, count) as pool:
        assert list(pool.map([seconds] * 3)) == [None] * 3


def test_only_so_many_items_are_taken_on_ahead():
    items = iter(range(1000))
    with Workers(abs, 1) as pool:
        next(pool.map(items))
    assert next(items) == workers.AHEAD


def test_long_work_spreads_to_a_child():
    with Workers(eval, 2) as pool:
        pids = pool.map(["__import__('time').sleep(0.02) or __import__('os').getpid()"] * 3000)
        assert any(pid != os.getpid() for pid in pids)


def test_a_crash_fails_only_its_own_item():
    with Workers(eval, 1, isolated=True) as pool:
        first, crashed, last = pool.jobs(["1", "__import__('os')._exit(9)", "print(2) or 3"])
    assert (first.result(), last.result()) == (1, 3)
    with pytest.raises(WorkerCrashError):
        crashed.result()


def test_an_error_in_progress_stops_the_work():
    def stop(done):
        raise InterruptedError(done)

    with Workers(workers.report, 1) as pool, pytest.raises(InterruptedError, match=r"0\.25"):
        list(pool.jobs([0.25], stop))


def test_a_script_without_a_guard_runs_once(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(f"{HEAD}with Workers(abs, 2, isolated=True) as w: print(*w.map([-1, -2]))")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("begun\n1 2\n", "")


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_children_end_with_their_parent(number):
    code = f"{HEAD}with Workers(time.sleep, 2, isolated=True) as w: list(w.map([600, 600]))"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    restore = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with psutil.Popen([sys.executable, "-c", code], preexec_fn=restore, **pipes) as parent:
        while len(parent.children()) < 2 and parent.poll() is None:
            time.sleep(0.01)
        parent.send_signal(number)
        _, errors = parent.communicate(timeout=60)  # the children hold the same stderr open
    assert errors.count(b"Traceback") == (number == signal.SIGINT)


def test_models_travel_as_their_files(builtin_models):
    packed, face = pickle.dumps(builtin_models), np.full((112, 112, 3), 90, np.uint8)
    face = face[: builtin_models.embedder.spec.size, : builtin_models.embedder.spec.size]
    assert len(packed) < 2000
    assert pickle.loads(packed) is pickle.loads(packed)
    assert np.array_equal(pickle.loads(packed).embedder(face), builtin_models.embedder(face))


@pytest.mark.slow
def test_photos_are_read_and_named_in_a_child_as_they_are_here(builtin_models, samples):
    photos = [*sorted(samples.glob("people/*/1.jpg")), samples / "README.md"]
    with Gallery() as gallery:
        enroller = Enroller(builtin_models, gallery)
        enroller.enrol_folder(samples / "people", threads=1)

        def named(errand):
            try:
                return [face.to_json(landmarks=True) for face in errand.result()]
            except InputError as error:
                return str(error)

        def read(errand):
            source, note = errand.result()
            faces = source.subjects if source else ()
            return note, [each.to_bytes() for face in faces for each in face.embeddings]

        identify = PhotoIdentifier(builtin_models, gallery).identify
        for work, shown in (identify, named), (enroller.selector.reader.file, read):
            with Workers(work, 1) as here, Workers(work, 1, isolated=True) as there:
                assert [*map(shown, there.jobs(photos))] == [*map(shown, here.jobs(photos))]
        assert identify(photos[0])[0].name
