"""Times a search of a million sightings, and what grouping and `forget` hold up.

    FACETRAIL_TEST_DATA=... python benchmarks/recordings.py [search | visitors | forget]

The history is synthetic: random vectors without pictures, and among them one real face.
"""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from facetrail import Enroller, Gallery, load_models
from facetrail.core.faces import FaceView
from facetrail.core.threads import limit_threads
from facetrail.detection.factory import make_detector
from facetrail.library.grouping import MAX_GROUPED
from facetrail.library.matching import History
from facetrail.library.search import Search
from facetrail.library.visitors import Visitors
from facetrail.media.photos import read_photo
from facetrail.recognition.fusion import CNN, TEXTURE
from facetrail.recognition.identifier import Identifier
from facetrail.storage.sightings import Sightings

SIGHTINGS = int(os.environ.get("SIGHTINGS", "1000000"))
PLANTED = 10
CHUNK = 10_000
REPEATS = 5
WATCHED = 30  # s of the grouping, which takes some minutes in all
STORED, VIEW_SIZE = 25_000, 40_000  # sightings, and bytes of pictures each: a store of 1 GB

DATA = Path(os.environ["FACETRAIL_TEST_DATA"])
PHOTO = DATA / "video/stage/people/Lin-Manuel Miranda/1.jpg"


def run(home: Path, *arguments: object) -> tuple[list[str], float, float, float]:
    """The command's lines, its seconds by the clock and of CPU, and its peak memory in MB."""
    command = [sys.executable, "-m", "facetrail", *map(str, arguments)]
    settings = {"FACETRAIL_HOME": str(home), "FACETRAIL_MODELS": str(DATA / "models")}
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | settings) as process:
        assert process.stdout
        lines = process.stdout.read().decode().splitlines()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    seconds = time.perf_counter() - started
    return lines, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def fill(gallery: Gallery, identifier: Identifier, face: np.ndarray, count: int) -> None:
    random = np.random.default_rng(0)
    for first in range(1, count + 1, CHUNK):
        ids = np.arange(first, min(first + CHUNK, count + 1))
        values = np.tile(face, (len(ids), 1))
        for part in CNN, TEXTURE:
            noise = random.standard_normal(values[:, part].shape, np.float32)
            values[:, part] = noise / np.linalg.norm(noise, axis=1, keepdims=True)
        values[ids % (count // PLANTED) == 0] = face
        with gallery.database.writing() as db:
            db.executemany(
                "INSERT INTO sightings (id, visit, source, started, ended) "
                "VALUES (?1, printf('%032d', ?1), 'door', 1.7e9 + ?1, 1.7e9 + ?1 + 1)",
                zip(ids.tolist(), strict=True),
            )
            db.executemany(
                "INSERT INTO sighting_vectors VALUES (?, ?, ?)",
                (
                    (key, identifier.tag, row.tobytes())
                    for key, row in zip(ids.tolist(), values.astype("<f2"), strict=True)
                ),
            )


def search(home: Path) -> None:
    models, photo = load_models(DATA / "models"), read_photo(PHOTO)
    identifier = Identifier(models)
    face = identifier.embed(FaceView.of(photo, make_detector(models).find_all(photo)[0]))
    with Gallery(home) as gallery:
        *_, empty_seconds, empty_cpu, _ = run(home, "search", PHOTO, "--json")
        fill(gallery, identifier, face.values, SIGHTINGS)
        started, started_cpu = time.perf_counter(), time.process_time()
        packed = sum(len(ids) for ids, _ in History(gallery.database, identifier).blocks())
        seconds, cpu = time.perf_counter() - started, time.process_time() - started_cpu
        print(f"Packing {packed:,} sightings, once: {seconds:.1f} s ({cpu:.1f} s of CPU)")
        finder, times = Search(models, gallery), []
        for _ in range(REPEATS):
            started, started_cpu = time.perf_counter(), time.process_time()
            assert len(finder.by_photo(photo)) == PLANTED
            times.append((time.perf_counter() - started, time.process_time() - started_cpu))
    seconds, cpu = map(statistics.median, zip(*times, strict=True))
    print(f"From photo to hits, median of {REPEATS}: {seconds:.2f} s ({cpu:.2f} s of CPU)")
    lines, seconds, cpu, memory = run(home, "search", PHOTO, "--json")
    assert len([json.loads(line) for line in lines]) == PLANTED
    print(f"The whole command: {seconds:.2f} s ({cpu:.2f} s of CPU), {memory:.0f} MB at its peak")
    print(f"The same with no sighting: {empty_seconds:.2f} s ({empty_cpu:.2f} s of CPU)")


def waits(work: Callable[[], object], probe: Callable[[], object]) -> str:
    """How long `probe` takes, twenty times a second, while another thread works."""
    times, started = [], time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(work)
        while not job.done():
            asked = time.perf_counter()
            probe()
            times.append(time.perf_counter() - asked)
            time.sleep(0.05)
        job.result()
    median, longest = statistics.median(times) * 1000, max(times) * 1000
    return (
        f"{time.perf_counter() - started:.0f} s; median {median:.0f} ms, longest {longest:.0f} ms"
    )


def visitors(home: Path) -> None:
    models, photo = load_models(DATA / "models"), read_photo(PHOTO)
    with Gallery(home) as gallery:
        enroller, history = Enroller(models, gallery), Sightings(gallery.database)
        face = enroller.identifier.embed(
            FaceView.of(photo, enroller.selector.detector.find_all(photo)[0])
        )
        fill(gallery, enroller.identifier, face.values, MAX_GROUPED)
        with contextlib.closing(Visitors(enroller)) as groups:
            times = waits(lambda: groups.find(patience=WATCHED), lambda: next(history.find()))
    print(f"Grouping {MAX_GROUPED:,} sightings, and reading a page of history meanwhile: {times}")


def forget(home: Path) -> None:
    with Gallery(home) as gallery:
        photo = read_photo(PHOTO)
        Enroller(load_models(DATA / "models"), gallery).enrol_photos("Ann", {"photo": photo})
        for first in range(0, STORED, 1000):
            with gallery.database.writing() as db:
                for key in range(first, first + 1000):
                    db.execute(
                        "INSERT INTO sightings (id, visit, source, started, ended, person_id) "
                        "VALUES (?1, ?1, 'door', ?1, ?1, iif(?1 % 10, NULL, 1))",
                        (key,),
                    )
                    query = "INSERT INTO sighting_views VALUES (?, randomblob(?))"
                    db.execute(query, (key, VIEW_SIZE))
        times = waits(
            lambda: run(home, "forget", "Ann"),
            lambda: gallery.database.set_setting("t", time.time()),
        )
    print(f"Forgetting a tenth of {STORED:,} sightings, and another writer meanwhile: {times}")


if __name__ == "__main__":
    limit_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        for benchmark in search, visitors, forget:
            if benchmark.__name__ in sys.argv[1:] or len(sys.argv) == 1:
                benchmark(Path(scratch, benchmark.__name__))
