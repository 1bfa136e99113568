"""Everything that users wait for, on a small and a large input.

Elapsed times need a quiet machine. It needs ffmpeg on PATH.
"""

import contextlib
import functools
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import facetrail
import stores
from common import Table, chosen, models_of, run_part, scratch_folder, unpacked, video_of
from facetrail.core.threads import limit_threads
from facetrail.library.grouping import MAX_GROUPED
from facetrail.library.matching import History
from facetrail.library.search import Search
from facetrail.library.visitors import Visitors
from facetrail.media.photos import read_photo
from facetrail.storage.sightings import Sightings
from serving import Served
from stores import MODELS

SCENES_OF_720P = "costume", "couch", "dancefilm", "debatewide", "newspanel"
PLANTED = 10  # sightings of the face that is searched for
WATCHED = 30  # s of the grouping, which takes some minutes in all
STORED, VIEW_SIZE = 25_000, 40_000  # sightings, and bytes of pictures each: a store of 1 GB
PHOTO_LOOP = """
import cv2, pathlib, sys
detector = cv2.FaceDetectorYN.create(sys.argv[1] + "/detector.onnx", "", (320, 320))
recogniser = cv2.FaceRecognizerSF.create(sys.argv[1] + "/embedder.onnx", "")
for path in pathlib.Path(sys.argv[2]).glob("*/*"):
    detector.setInputSize((picture := cv2.imread(str(path))).shape[1::-1])
    for face in faces if (faces := detector.detect(picture)[1]) is not None else ():
        recogniser.feature(recogniser.alignCrop(picture, face))
"""
# A child's peak memory counts from its parent's, so a small process stands in between.
MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
sys.exit(status)
"""


class Wait(NamedTuple):
    seconds: float
    cpu: float | None = None
    """Of all its processes."""
    megabytes: float | None = None
    """Of the largest."""


def process(*command: object) -> Wait:
    done = subprocess.run(
        [sys.executable, "-c", MEASURE, *map(str, command)], capture_output=True, text=True
    )
    if done.returncode and "Skipped:" not in done.stderr:  # `enroll` leaves group photos out
        sys.exit(done.stderr)
    return Wait(*map(float, done.stdout.split()))


def call(work: Callable[[], object], times: int = 1) -> Wait:
    """The median of so many."""
    waits = []
    for _ in range(times):
        started, before = time.perf_counter(), sum(os.times()[:4])
        work()
        waits.append(Wait(time.perf_counter() - started, sum(os.times()[:4]) - before))
    return statistics.median_low(waits)


def ffmpeg(*arguments: object) -> Wait:
    return process("ffmpeg", "-nostdin", "-v", "error", "-y", *arguments)


@dataclass(eq=False)
class Inputs:
    """Each is made when it is first wanted."""

    folder: Path
    large: bool

    @functools.cached_property
    def video(self) -> Path:
        if not self.large:
            return video_of("webcam")
        scenes = SCENES_OF_720P * 2
        reading = [word for scene in scenes for word in ("-i", video_of(scene))]
        same = "".join(f"[{n}:v]fps=25,setsar=1[v{n}];" for n in range(len(scenes)))
        joined = "".join(f"[v{n}]" for n in range(len(scenes))) + f"concat={len(scenes)}"
        path = self.folder / "two-minutes.mp4"
        ffmpeg(*reading, "-filter_complex", same + joined, "-t", 120, "-preset", "veryfast", path)
        return path

    @functools.cached_property
    def photos(self) -> Path:
        """Of one person or of 200, each in a folder."""
        for person in unpacked("lfw")[: 200 if self.large else 1]:
            (folder := self.folder / "photos" / person.name).mkdir(parents=True)
            shutil.copy(min(person.iterdir()), folder)
        return self.folder / "photos"

    @functools.cached_property
    def home(self) -> Path:
        stores.fill(self.folder / "home", 10 if self.large else 1)
        return self.folder / "home"

    def fresh_home(self) -> Path:
        """A copy of the store, which has analysed nothing yet."""
        shutil.rmtree(home := self.folder / "in-use", ignore_errors=True)
        os.environ["FACETRAIL_HOME"] = str(shutil.copytree(self.home, home))
        return home

    def run(self, *arguments: object) -> Wait:
        self.fresh_home()
        return process(sys.executable, "-m", "facetrail", *arguments)

    @functools.cached_property
    def decoding(self) -> Wait:
        return ffmpeg("-i", self.video, "-an", "-f", "null", "-")

    @functools.cached_property
    def transcoding(self) -> Wait:
        return ffmpeg("-i", self.video, "-preset", "veryfast", self.folder / "plain.mp4")

    @functools.cached_property
    def one_frame(self) -> Wait:
        middle = 60 if self.large else 2
        return ffmpeg("-ss", middle, "-i", self.video, "-frames:v", 1, "-f", "null", "-")

    @functools.cached_property
    def photo_loop(self) -> Wait:
        return process(sys.executable, "-c", PHOTO_LOOP, MODELS, self.photos)

    @functools.cached_property
    def python(self) -> Wait:
        return process(sys.executable, "-c", "import cv2, sqlite3")


Row = tuple[str, Wait, str, Wait]
"""What is waited for, and its baseline."""


def videos(on: Inputs) -> Iterator[Row]:
    out = "--out", on.folder / "out.mp4"
    yield "`replay`", on.run("replay", on.video), "Decoding", on.decoding
    yield "`replay --as-live`", on.run("replay", on.video, "--as-live"), "Decoding", on.decoding
    yield "`index`", on.run("index", on.video), "Decoding", on.decoding
    again = process(sys.executable, "-m", "facetrail", "replay", on.video)
    yield "`replay`, once indexed", again, "Python", on.python
    yield "`replay --out`", on.run("replay", on.video, *out), "Transcoding", on.transcoding
    yield "`blur`", on.run("blur", on.video, *out), "Transcoding", on.transcoding
    clip = video_of("village" if on.large else "golf")
    decoding = ffmpeg("-i", clip, "-an", "-f", "null", "-")
    yield "`evaluate`", on.run("evaluate", clip.parent), "Decoding", decoding


def photos(on: Inputs) -> Iterator[Row]:
    yield "`identify`", on.run("identify", on.photos), "Photo loop", on.photo_loop
    yield "`enroll`", on.run("enroll", on.photos), "Photo loop", on.photo_loop


def store(on: Inputs) -> Iterator[Row]:
    backup = on.folder / "backup.zip"
    for arguments in (
        ["--help"],
        ["doctor"],
        ["people"],
        ["sightings", "--json"],
        ["search", stores.PHOTO],
        ["visitors"],
        ["rename", "7", "Seven"],
        ["forget", "7"],
        ["backup", backup],
        ["restore", backup, "--replace"],
    ):
        yield f"`{arguments[0]}`", on.run(*arguments), "Python", on.python


def python(on: Inputs) -> Iterator[Row]:
    models, out = facetrail.load_models(MODELS), on.folder / "out.mp4"
    yield "`load_models`", call(lambda: facetrail.load_models(MODELS)), "Python", on.python
    with facetrail.Gallery(on.fresh_home()) as gallery:
        video, found = on.video, []
        wait = call(lambda: found.append(facetrail.timeline(video, models, gallery)))
        yield "`timeline`", wait, "Decoding", on.decoding
        wait = call(lambda: facetrail.save_timeline(found[0], video, models, gallery))
        yield "`save_timeline`", wait, "Decoding", on.decoding
        wait = call(lambda: facetrail.export(found[0], out.with_suffix(".jsonl")))
        yield "`export`, as JSON lines", wait, "Decoding", on.decoding
        identifier, paths = facetrail.PhotoIdentifier(models, gallery), [*on.photos.glob("*/*")]
        wait = call(lambda: [identifier.identify(path) for path in paths])
        yield "`PhotoIdentifier.identify`", wait, "Photo loop", on.photo_loop


@functools.cache
def _application() -> object:
    from facetrail_ui.display import start_qt

    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    return start_qt()


def window(on: Inputs) -> Iterator[Row]:
    from facetrail.cameras.sources import Clip
    from facetrail_ui.app import open_window
    from facetrail_ui.core import saving

    application, video, _ = _application(), on.video, on.fresh_home()

    def until(done: Callable[[], object]) -> Wait:
        while not done():
            application.processEvents()
            time.sleep(0.002)
        return Wait(time.perf_counter() - started)

    started = time.perf_counter()
    shown = open_window([Clip(video)], lambda: facetrail.load_models(MODELS))
    session, feed = shown.session, shown.session.file
    picture, cast = until(lambda: feed.shot), until(lambda: feed.cast.settled)
    feed.play(False)
    seeks = []
    for share in 0.5, 0.2, 0.8, 0.35, 0.65:
        started = time.perf_counter()
        feed.seek(target := share * feed.duration)
        seeks.append(until(lambda target=target: abs(feed.position - target) < 0.1))
    started, out = time.perf_counter(), on.folder / "out.mp4"
    work = functools.partial(saving.export_video, session, feed.cast.timeline, video, out)
    session.jobs.start("Exporting", work)
    export = until(lambda: not session.jobs.running)
    shown.close()
    yield "Window: first picture", picture, "One frame", on.one_frame
    yield "… timeline, while playing", cast, "Decoding", on.decoding
    yield "… seek", statistics.median_low(seeks), "One frame", on.one_frame
    yield "… video export", export, "Transcoding", on.transcoding


def page(on: Inputs) -> Iterator[Row]:
    on.fresh_home()
    started, served = time.perf_counter(), Served("--keep-days", "inf")
    try:
        with served.connect() as client:
            ready = Wait(time.perf_counter() - started)
            yield "`serve`, until it answers", ready, "Python", on.python

            def get(route: str) -> Wait:
                return Wait(call(lambda: client.get(route).raise_for_status(), 9).seconds)

            health = get("/health")
            lists = "status", "cameras", "people", "people/7/photos", "sightings", "visitors"
            routes = "/", "/metrics", *(f"/api/{each}" for each in (*lists, "sightings/7/picture"))
            for route in routes:
                yield f"`GET {route}`", get(route), "`/health`", health
    finally:
        served.end()


GROUPS = {group.__name__: group for group in (videos, photos, store, python, window, page)}
BRIEF = {"store": "Slowest other command", "python": "Slowest Python call", "page": "Slowest route"}


def everything(only: str = "", each: bool = False) -> Table:
    """Seconds for commands, Python calls, the window and the service's routes.

    --only chooses among videos, photos, store, python, window and page. --each gives every
    command, call and route, with the large input's CPU time and memory.
    """
    yield "Waiting for", "Small", "Large", "Of baseline", *("Small, of it", "CPU", "MB") * each
    with scratch_folder() as one, scratch_folder() as other:
        sizes = Inputs(one, large=False), Inputs(other, large=True)
        sizes[0].run("replay", sizes[0].video)  # networks are compiled and calibrated once
        for group in chosen(GROUPS, only):
            rows = [*zip(*([*GROUPS[group](inputs)] for inputs in sizes), strict=True)]
            brief = None if each else BRIEF.get(group)
            if brief:
                rows = [max(rows, key=lambda pair: pair[1][1].seconds)]
            for (what, small, baseline, base), (_, large, _, large_base) in rows:
                more = (
                    f"{small.seconds / base.seconds:.1f}×",
                    f"{large.cpu:.1f} s, {large.cpu / large_base.cpu:.1f}×" if large.cpu else "",
                    f"{large.megabytes:.0f}" if large.megabytes else "",
                )
                yield (
                    f"{brief}: {what}" if brief else what,
                    *(f"{w.seconds:.{2 if w.seconds > 0.02 else 3}f}" for w in (small, large)),
                    f"{large.seconds / large_base.seconds:.1f}× {baseline.lower()}",
                    *more * each,
                )


def search(sightings: int = 1_000_000) -> Table:
    """A search of a long history. Synthetic: random vectors, and among them one real face."""

    def row(what: str, wait: Wait) -> tuple[str, ...]:
        return (
            what,
            f"{wait.seconds:.2f}",
            f"{wait.cpu:.2f}",
            f"{wait.megabytes or 0:.0f}".lstrip("0"),
        )

    yield "Waiting for", "Seconds", "Of CPU", "MB"
    with _empty_store() as enroller:
        gallery, identifier = enroller.gallery, enroller.identifier
        command = sys.executable, "-m", "facetrail", "search", stores.PHOTO, "--json"
        yield row("`search`, without sightings", process(*command))
        face, others = identifier.embed(stores.sample_view()).to_bytes(), stores.vectors(identifier)
        rows = (next(others) if n % (sightings // PLANTED) else face for n in range(sightings))
        stores.add_sightings(gallery, identifier.tag, rows)
        blocks = History(gallery.database, identifier).blocks
        yield row(f"Packing {sightings:,}, once", call(lambda: sum(1 for _ in blocks())))
        find = functools.partial(Search(models_of(), gallery).by_photo, read_photo(stores.PHOTO))
        assert len(find()) == PLANTED
        yield row("From photo to hits", call(find, 5))
        yield row("`search`", process(*command))


def meanwhile() -> Table:
    """How long grouping visitors holds up a reader of a synthetic store, and `forget` a writer."""
    yield "Work", "Seconds", "Another's median wait, ms", "Longest"
    with _empty_store() as enroller, contextlib.closing(Visitors(enroller)) as groups:
        vectors = islice(stores.vectors(enroller.identifier), MAX_GROUPED)
        stores.add_sightings(enroller.gallery, enroller.identifier.tag, vectors)
        history = Sightings(enroller.gallery.database)
        waits = _held_up(lambda: groups.find(patience=WATCHED), lambda: next(history.find()))
        yield f"Beginning to group {MAX_GROUPED:,} sightings", *waits
    with _empty_store() as enroller:
        enroller.enrol_files("Ann", [stores.PHOTO])
        database = enroller.gallery.database
        for first in range(0, STORED, 1000):
            with database.writing() as db:
                for key in range(first, first + 1000):
                    db.execute(
                        "INSERT INTO sightings (id, visit, source, started, ended, person_id) "
                        "VALUES (?1, ?1, 'door', ?1, ?1, iif(?1 % 10, NULL, 1))",
                        (key,),
                    )
                    query = "INSERT INTO sighting_views VALUES (?, randomblob(?))"
                    db.execute(query, (key, VIEW_SIZE))
        waits = _held_up(
            lambda: process(sys.executable, "-m", "facetrail", "forget", "Ann"),
            lambda: database.set_setting("t", time.time()),
        )
        yield f"`forget`, of a tenth of {STORED:,} sightings", *waits


@contextlib.contextmanager
def _empty_store() -> Iterator[facetrail.Enroller]:
    limit_threads(1)
    with scratch_folder() as home, facetrail.Gallery(home) as gallery:
        os.environ["FACETRAIL_HOME"] = str(home)
        yield facetrail.Enroller(models_of(), gallery)


def _held_up(work: Callable[[], object], probe: Callable[[], object]) -> list[str]:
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
    spent = time.perf_counter() - started, statistics.median(times) * 1000, max(times) * 1000
    return [f"{each:.0f}" for each in spent]


if __name__ == "__main__":
    # Python keeps its bytecode, as in an installed copy.
    os.environ |= {"FACETRAIL_MODELS": str(MODELS), "PYTHONDONTWRITEBYTECODE": ""}
    run_part(__doc__, everything, search, meanwhile, one_thread=False)
