"""What sleeping cameras and a skimming `index` cost, and whether they lose a visit.

The video is synthetic. Each kind of camera is encoded once, and longer videos are joined from its
groups of pictures. `camera` and `many` need ffmpeg and mediamtx on PATH.
"""

import argparse
import contextlib
import itertools
import math
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import av
import numpy as np
import psutil

import facetrail
from common import data_folder, enrol_six, print_markdown
from facetrail.cameras.idle.backlog import NAP
from facetrail.cameras.idle.decoder import Gate, Skimmer
from facetrail.cameras.idle.motion import PictureChanges
from facetrail.core import samples
from facetrail.core.settings import Settings
from facetrail.media.address import Address
from facetrail.media.decoding import Decoder
from facetrail.pipeline.driver import Driver
from facetrail.storage.sightings import Sightings
from facetrail.timelines.visits import EventKind, Visits
from idle_scenes import HEAVY, Call, Camera, encode, join, pictures, random_calls, scenery
from synthetic import Head

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from servers import RtspServer, wait_for
from serving import Served

FACE, GROUP = 40, 2  # px of the smallest face; s from one key frame to the next
EMPTY, VISITS = 40, 25  # s with which each reel begins; visits that follow
LEARNING = 16  # s, after which a camera that can sleep does
FULL_HD = Camera(size=(1920, 1080), noise=1.5)
_SMALL = Camera(size=(648, 408), rate=15, noise=1.5)
CAMERAS = {
    "H.264, variable, light noise": FULL_HD,
    "H.265, variable, light noise": replace(FULL_HD, codec="hevc", size=(1280, 720), rate=15),
    "H.264, variable, heavy noise": replace(_SMALL, noise=HEAVY, quality=28),
    "H.265, variable, heavy noise": replace(_SMALL, codec="hevc", noise=HEAVY, quality=28),
    "H.264, constant, light noise": replace(_SMALL, kbits=400),
    "H.265, constant, light noise": replace(_SMALL, codec="hevc", kbits=300),
    "H.264, constant, heavy noise": replace(_SMALL, noise=HEAVY, kbits=400),
    "H.265, constant, heavy noise": replace(_SMALL, codec="hevc", noise=HEAVY, kbits=300),
}

Found = dict[int, tuple[float, bool]]
"""By a visit's number: when it is announced, and whether it gets its name."""


@dataclass(frozen=True)
class Reel:
    """An empty scene for `EMPTY` seconds, and then one visit after another."""

    path: Path
    calls: Sequence[Call]

    def staged(self, path: Path, script: Sequence[tuple[float, Call | None]]) -> list[Call]:
        """Write a video in which each visit follows so many empty seconds, and give the visits."""
        # The encoder's first two groups are unlike the rest.
        empty, pieces, calls, now = itertools.cycle(range(2 * GROUP, EMPTY, GROUP)), [], [], 0.0
        for pause, call in script:
            starts = list(itertools.islice(empty, round(pause / GROUP)))
            pieces += [(self.path, start, start + GROUP) for start in starts]
            now += GROUP * len(starts)
            if call:
                start, end = _groups_of(call)
                pieces.append((self.path, start, end))
                calls.append(replace(call, start=now + call.start - start))
                now += end - start
        join(path, pieces)
        return calls


def _groups_of(call: Call) -> tuple[float, float]:
    return call.start // GROUP * GROUP, math.ceil((call.start + call.seconds + 0.1) / GROUP) * GROUP


class Bench:
    def __init__(self, cache: Path, scratch: Path, seed: int) -> None:
        self.cache, self.scratch, self.seed = cache, scratch, seed
        os.environ["FACETRAIL_MODELS"] = str(data_folder() / "models")
        self.models = facetrail.load_models(data_folder() / "models")
        os.environ["FACETRAIL_HOME"] = enrol_six(scratch / "home", str(data_folder() / "models"))
        photos = sorted(samples.PEOPLE.glob("*/1.jpg"))
        self.names = [photo.parent.name for photo in photos]
        self.heads = [Head.of(photo, self.models) for photo in photos]

    def reel(self, camera: Camera, visits: int = VISITS, *, small: bool = False) -> Reel:
        """`small` is the same scene at a third of the size, as a camera's second stream."""
        seed = zlib.crc32(f"{camera} {self.seed}".encode())
        calls = random_calls(visits, len(self.heads), seed, EMPTY, GROUP)
        path = self.cache / f"reel-{seed}-{visits}{'-small' * small}.mp4"
        if not path.exists():
            scene, end = scenery(camera.size, seed), _groups_of(calls[-1])[1] if calls else EMPTY
            if small:
                width, height = (side // 3 for side in camera.size)
                camera = replace(camera, size=(width, height), noise=camera.noise / 3)
                camera = replace(camera, kbits=camera.kbits and camera.kbits // 8)
            frames = pictures(camera, scene, end, calls, self.heads, seed)
            encode(path.with_suffix(".part.mp4"), camera, frames).rename(path)
        return Reel(path, calls)

    @contextlib.contextmanager
    def serving(self, cameras: Sequence[dict[str, str]], home: str = "home") -> Iterator[Served]:
        tables = ("".join(f"{key} = {value}\n" for key, value in each.items()) for each in cameras)
        (config := self.scratch / f"{home}.toml").write_text("[[cameras]]\n".join(["", *tables]))
        environment = os.environ | {"FACETRAIL_HOME": str(self.scratch / home)}
        served = Served("--config", config, environment=environment)
        try:
            served.connect().close()
            yield served
        finally:
            served.end()

    @contextlib.contextmanager
    def rtsp(self) -> Iterator[RtspServer]:
        server = RtspServer(self.scratch)
        server.start()
        try:
            yield server
        finally:
            server.kill()


def visits(bench: Bench, _: argparse.Namespace) -> None:
    """Each visit follows 10 empty seconds, so that it can find its camera asleep.

    A camera's nap between reads is added to the delay in full, unless a substream ends it.
    """

    def rows(name: str, camera: Camera) -> Iterator[list[object]]:
        reel, video, small = bench.reel(camera), bench.scratch / "a.mp4", bench.scratch / "b.mp4"
        script = [(LEARNING, None), *((10, call) for call in reel.calls), (6, None)]
        calls = reel.staged(video, script)
        whole, _ = _watch(bench, video, camera.rate, calls, skim=False)
        skimmed, skipped = _watch(bench, video, camera.rate, calls)
        yield [name, *_compare(calls, whole, skimmed, skipped, NAP * bool(skipped))]
        if not skipped:
            bench.reel(camera, small=True).staged(small, script)
            skimmed, skipped = _watch(bench, video, camera.rate, calls, small)
            yield ["… with a substream", *_compare(calls, whole, skimmed, skipped, 0.0)]

    headings = ["Stream", "Found it asleep", "Decoding all: visits, names", "Lost", "Gained"]
    print_markdown(
        [*headings, "`appeared` later, at most"],
        (row for name, camera in CAMERAS.items() for row in rows(name, camera)),
    )


def _compare(
    calls: list[Call], whole: Found, skimmed: Found, skipped: list[float], nap: float
) -> list[object]:
    both = whole.keys() & skimmed.keys()
    named = [{k for k, (_, name) in each.items() if name} for each in (whole, skimmed)]
    return [
        sum(any(0 < call.start - time < 0.3 for time in skipped) for call in calls),
        f"{len(whole)}, {len(named[0])}",
        f"{len(whole.keys() - both)}, {len(named[0] - named[1])}",
        f"{len(skimmed.keys() - both)}, {len(named[1] - named[0])}",
        f"{max(skimmed[k][0] - whole[k][0] for k in both) + nap:.2f} s",
    ]


def _watch(
    bench: Bench, path: Path, rate: int, calls: list[Call], small: Path | None = None, *, skim=True
) -> tuple[Found, list[float]]:
    """What is found, and the times of the frames that are passed over.

    The clock is that of a camera with a core to itself: work takes its CPU time, and starts no
    sooner than its packet has come.
    """
    found, skipped, decoders, open_visits = {}, [], [], Visits()
    with (
        facetrail.Gallery(bench.scratch / "home") as gallery,
        facetrail.Recogniser(bench.models, gallery) as recogniser,
        facetrail.VideoFile(path) as video,
    ):
        driver = Driver(recogniser, Settings(min_face=FACE))
        gate = Gate(driver.min_face, lambda _, time: skipped.append(time))
        if small:
            with facetrail.VideoFile(small) as second:
                changes = PictureChanges()
                moved = [changes.changed(frame, FACE / 3) for frame in second]
            gate.stirring = lambda: any(moved[: decoders[0].packets - 1][-rate // 2 :])

        class Timed(Skimmer if skim else Decoder):
            clock = used = 0.0

            def now(self) -> float:
                before, self.used = self.used, time.process_time()
                self.clock += self.used - before if before else 0.0
                return self.clock

            def _feed(self, packet):
                self.clock = max(self.now(), (self.packets - 1) / rate)
                return super()._feed(packet)

        def decoder(*reading) -> Decoder:
            decoders.append(Timed(*reading, gate, live=True) if skim else Timed(*reading))
            return decoders[0]

        for frame in video.frames(decoder):
            for change in open_visits.update(driver.step(frame), frame.time):
                # A visitor who is back within seconds is the same visit, but none here is.
                number = sum(call.start <= change.visit.started for call in calls) - 1
                told, named = found.get(number, (decoders[0].now(), False))
                named |= change.visit.name == bench.names[calls[number].person]
                found[number] = told, named
            gate.busy = bool(driver.following or open_visits.going_on)
    return found, skipped


def camera(bench: Bench, arguments: argparse.Namespace) -> None:
    """Whole processes, side by side on the same streams."""
    steady, rows = replace(FULL_HD, noise=3, kbits=4000), []
    streams = {"variable": bench.reel(FULL_HD), "constant": bench.reel(steady, 0)}
    streams["small"] = bench.reel(steady, 0, small=True)
    for name, paths in {
        "Variable bit rate": ["variable"],
        "Constant, 4 Mbit/s, with a 640×360 substream": ["constant", "small"],
    }.items():
        with contextlib.ExitStack() as stack:
            server = stack.enter_context(bench.rtsp())
            for path in paths:
                streams[path].staged(bench.scratch / f"{path}.mp4", [(300, None)])
                server.publish(bench.scratch / f"{path}.mp4", path)
            urls = (repr(server.url(path)) for path in paths)
            served = stack.enter_context(
                bench.serving([dict(zip(["source", "substream"], urls, strict=False))])
            )
            served.event("camera_online")
            spawn = multiprocessing.get_context("spawn")
            url = Address.parse(server.url(paths[0])).secret_url
            (plain := spawn.Process(target=_decode, args=[url])).start()
            stack.callback(plain.kill)
            time.sleep(LEARNING)
            processes = [psutil.Process(pid) for pid in (plain.pid, served.process.pid)]
            before = [_cpu(each) for each in processes]
            time.sleep(arguments.seconds)
            theirs, ours = (
                np.subtract([*map(_cpu, processes)], before) / arguments.seconds
            ).tolist()
        rows.append([name, f"{theirs:.1%}", f"{ours:.1%}", f"{ours / theirs:.2f}"])
    print_markdown(["Idle 1080p camera", "Decoding it, of a core", "`serve`", "Ratio"], rows)


def _decode(source: str) -> None:
    with av.open(source, container_options={"rtsp_transport": "tcp"}) as container:
        container.streams.video[0].thread_count = 1
        for _ in container.decode(video=0):
            pass


def _cpu(process: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in (process, *process.children(recursive=True)))


def index(bench: Bench, arguments: argparse.Namespace) -> None:
    """CPU time of the whole command, with its start-up."""
    reel, video, length = bench.reel(FULL_HD), bench.scratch / "hour.mp4", 60 * arguments.minutes
    calls = []
    while sum(call.seconds for call in calls) < 0.05 * length:
        calls.append(reel.calls[len(calls) % VISITS])
    pause = (length - sum(end - start for start, end in map(_groups_of, calls))) / len(calls)
    calls = reel.staged(video, [(pause, call) for call in calls])
    started = time.process_time()
    _decode(str(video))
    decoding, runs = time.process_time() - started, {}
    for options in ["--no-skim"], [], ["--key-frames"]:
        command = [sys.executable, "-m", "facetrail", "index", video]
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([*command, *options], check=True, capture_output=True)
        used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        with facetrail.Gallery() as gallery, gallery.database.reading() as db:
            ids = db.execute("SELECT id FROM sightings ORDER BY started").fetchall()
            found = [Sightings(gallery.database).get(key) for (key,) in ids]
        runs[" ".join(["index", *options])] = used, found
        subprocess.run([*command, "--remove"], check=True, capture_output=True)
    rows, (_, wanted) = [], runs["index --no-skim"]
    for name, (used, found) in runs.items():
        shifts = [
            max(abs(one.started - other.started), abs(one.ended - other.ended))
            for one, other in itertools.product(wanted, found)
            if one.name == other.name and one.started < other.ended and other.started < one.ended
        ]
        cost = f"{used:.0f} s", f"{used / decoding:.2f}"
        rows.append([f"`{name}`", *cost, len(found), len(shifts), f"{max(shifts):.2f} s"])
    headings = ["Command", "CPU time", "Of decoding", "Sightings", "The same", "Ends moved by"]
    print_markdown(headings, rows)
    print(f"\n{len(calls)} visits. Decoding took {decoding:.0f} s.")


def many(bench: Bench, arguments: argparse.Namespace) -> None:
    """The publishers and the RTSP server share the two cores."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    reel, count, lead, turn = bench.reel(FULL_HD), arguments.cameras, 40, 4
    # Those that fill most of a turn, so that two cameras have a visitor at most times.
    calls = [c for c in reel.calls if np.diff(_groups_of(c)) == turn and c.entry != "fade"]
    length, expected = lead + turn * count, set()
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(bench.rtsp())
        tables = [{"name": f"'{n}'", "source": repr(server.url(f"c{n}"))} for n in range(count)]
        served = stack.enter_context(bench.serving(tables))
        for number in range(count):
            first = calls[number % len(calls)]
            second = next(c for c in [*calls[number % 7 + 1 :], *calls] if c.person != first.person)
            script = [(lead + number // 2 * turn, first), ((count // 2 - 1) * turn, second)]
            reel.staged(
                bench.scratch / f"{number}.mp4",
                [*script, (length + 30 - sum(pause for pause, _ in script), None)],
            )
            expected |= {(str(number), bench.names[call.person]) for call in (first, second)}
        wait_for(lambda: len({event["camera"] for event in served.events}) == count)
        for number in range(count):
            server.publish(bench.scratch / f"{number}.mp4", f"c{number}")
        process, began, memory, delays = psutil.Process(served.process.pid), time.time(), 0, []
        used = seen = 0
        while (now := time.time()) < began + length + 6:
            if now < began + lead:
                used = _cpu(process)
            family = process, *process.children(recursive=True)
            memory = max(memory, sum(each.memory_info().rss for each in family))
            fresh, seen = served.events[seen:], len(served.events)
            times = (event["time"] for event in fresh if event["event"] == EventKind.APPEARED)
            delays += [now - datetime.fromisoformat(each).timestamp() for each in times]
            time.sleep(0.1)
        cores = (_cpu(process) - used) / (length + 6 - lead)
        named = {(event["camera"], event.get("name")) for event in served.events} & expected
    row = [count, len(expected), len(delays), len(named), f"{memory / 1e6:.0f}", f"{cores:.2f}"]
    headings = ["Cameras", "Visits", "Announced", "Named", "Peak MB", "Cores used", "Worst delay"]
    print_markdown(headings, [[*row, f"{max(delays, default=math.nan):.1f} s"]])


def main() -> None:
    parts = {part.__name__: part for part in (camera, visits, index, many)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the videos for another run")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=int, default=60, help="for which `camera` measures")
    parser.add_argument("--minutes", type=int, default=60, help="of video for `index`")
    parser.add_argument("--cameras", type=int, default=24, help="for `many`; an even number")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.cache or Path(scratch), Path(scratch), arguments.seed)
        for name in arguments.parts:
            parts[name](bench, arguments)


if __name__ == "__main__":
    main()
