"""Everything that users wait for, on a small and a large input, each beside a baseline.

With --targets it gives only the ratios that docs/performance.md holds against targets. Elapsed
times need a quiet machine. It needs ffmpeg on PATH.
"""

import argparse
import functools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import facetrail
import sface_shape
import stores
from common import data_folder, enrol_six, print_markdown, video_of
from contenders import Job, measure
from speed import CLIPS

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

MODELS = data_folder() / "models"
SCENES_OF_720P = "costume", "couch", "dancefilm", "debatewide", "newspanel", "sofa"
SAMPLE = 11  # the loop is timed on one frame in so many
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
        scenes = [scene for scene in SCENES_OF_720P if scene not in CLIPS] * 2
        reading = [word for scene in scenes for word in ("-i", video_of(scene))]
        same = "".join(f"[{n}:v]fps=25,setsar=1[v{n}];" for n in range(len(scenes)))
        joined = "".join(f"[v{n}]" for n in range(len(scenes))) + f"concat={len(scenes)}"
        path = self.folder / "two-minutes.mp4"
        ffmpeg(*reading, "-filter_complex", same + joined, "-t", 120, "-preset", "veryfast", path)
        return path

    @functools.cached_property
    def photos(self) -> Path:
        """Of one person or of 200, each in a folder."""
        with zipfile.ZipFile(data_folder() / "faces/lfw.zip") as archive:
            names = sorted(name for name in archive.namelist() if "_0001." in name)
            for name in names[: 200 if self.large else 1]:
                path = self.folder.joinpath("photos", *Path(name).parts[-2:])
                path.parent.mkdir(parents=True)
                path.write_bytes(archive.read(name))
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
    yield "`replay`, of an indexed file", again, "Python", on.python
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
    yield "The window's first picture", picture, "One frame", on.one_frame
    yield "Its timeline, while it plays", cast, "Decoding", on.decoding
    yield "A seek in it", statistics.median_low(seeks), "One frame", on.one_frame
    yield "Its export of the video", export, "Transcoding", on.transcoding


def page(on: Inputs) -> Iterator[Row]:
    from serving import Served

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


def table(groups: list[str], scratch: Path) -> Iterator[list[str]]:
    def cell(wait: Wait, baseline: Wait) -> str:
        shown = f"{wait.seconds:.2f} s" if wait.seconds >= 0.1 else f"{wait.seconds * 1000:.0f} ms"
        return f"{shown}, {wait.seconds / baseline.seconds:.1f}×"

    sizes = [Inputs(Path(tempfile.mkdtemp(dir=scratch)), large) for large in (False, True)]
    sizes[0].run("replay", sizes[0].video)  # networks are compiled and calibrated once
    for group in groups:
        rows = ([*GROUPS[group](inputs)] for inputs in sizes)
        for (what, small, baseline, base), (_, large, _, large_base) in zip(*rows, strict=True):
            cpu = f"{large.cpu:.1f} s, {large.cpu / large_base.cpu:.1f}×" if large.cpu else ""
            memory = f"{large.megabytes:.0f}" if large.megabytes else ""
            yield [what, baseline, cell(small, base), cell(large, large_base), cpu, memory]


def targets(scratch: Path) -> Iterator[list[str]]:
    def gains(models: Path, clips: tuple[str, ...]) -> str:
        job = Job("hindsight", "", str(models), enrol_six(scratch / models.name, str(models)))
        found = []
        for clip in clips:
            job = replace(job, video=str(video_of(clip)), sample=SAMPLE)
            ours, loop = measure([job, replace(job, contender="loop")])
            found.append(loop.cpu / ours.cpu)
        return f"{statistics.geometric_mean(found):.1f}; {min(found):.1f}"

    def over(baseline: Wait, runs: tuple[Wait, ...]) -> str:
        elapsed = "; ".join(f"{run.seconds / baseline.seconds:.1f}" for run in runs)
        return f"{elapsed} (CPU time: {'; '.join(f'{run.cpu / baseline.cpu:.1f}' for run in runs)})"

    (shaped := scratch / "shaped-models").mkdir()
    shutil.copy(MODELS / "detector.onnx", shaped)
    sface_shape.write(shaped / "embedder.onnx")
    yield ["The loop's CPU time over `replay`'s, six clips: mean; least", gains(MODELS, CLIPS)]
    yield ["The same, with a network of SFace's shape", gains(shaped, CLIPS)]
    yield ["The same, on the scenes of 720p", gains(MODELS, SCENES_OF_720P)]
    on, out = Inputs(scratch, large=False), ("--out", scratch / "out.mp4")
    on.video, on.home = scratch / "sofas.mp4", scratch / MODELS.name
    ffmpeg("-stream_loop", -1, "-i", video_of("sofa"), "-t", 120, "-c", "copy", on.video)
    runs = on.run("replay", on.video), on.run("index", on.video)
    ratios = over(on.decoding, runs)
    yield ["Two minutes of 720p, elapsed, over decoding: `replay`; `index`", ratios]
    runs = on.run("replay", on.video, *out), on.run("blur", on.video, *out)
    ratios = over(on.transcoding, runs)
    yield ["The same, over transcoding: `replay --out`; `blur`", ratios]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=[*GROUPS], help=", ".join(GROUPS))
    parser.add_argument("--targets", action="store_true")
    arguments = parser.parse_args()
    # Python keeps its bytecode, as in an installed copy.
    os.environ |= {"FACETRAIL_MODELS": str(MODELS), "PYTHONDONTWRITEBYTECODE": ""}
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.targets:
            print_markdown(["Ratio", "Measured"], targets(Path(scratch)))
        else:
            headings = ["Waiting for", "Baseline", "Small", "Large", "Large, CPU", "MB"]
            print_markdown(headings, table(arguments.groups, Path(scratch)))


if __name__ == "__main__":
    main()
