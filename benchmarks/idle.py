"""What idle cameras and a skimming `index` cost, and whether they lose a visit.

All video but `room` is synthetic. Each kind of camera is encoded once, and longer videos are joined
from its groups of pictures. `camera` and `many` need ffmpeg and mediamtx on PATH.
"""

import contextlib
import functools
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
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import av
import cv2
import numpy as np
import psutil

import facetrail
from common import (
    Table,
    cache_folder,
    chosen,
    data_folder,
    enrol_six,
    frames_in,
    models_of,
    run_part,
    unpacked,
    video_of,
)
from facetrail.cameras.idle import decoder as idle_decoder
from facetrail.cameras.idle.decoder import Gate, IdleDecoder
from facetrail.cameras.idle.motion import PictureChanges
from facetrail.cameras.idle.packets import NAP
from facetrail.cameras.idle.thinning import Thinner
from facetrail.core import samples
from facetrail.core.settings import Settings
from facetrail.media.address import Address
from facetrail.media.clock import FrameClock
from facetrail.media.decoding import Decoder
from facetrail.pipeline.driver import Driver
from facetrail.storage.sightings import Sightings
from facetrail.timelines.visits import EventKind, Visits
from facetrail_models.arrays import Image
from idle_scenes import ENTRIES, HEAVY, Call, Camera, encode, join, pictures, random_calls, scenery
from servers import RtspServer, ffmpeg, wait_for
from serving import Served
from synthetic import Head

FACE = 40  # px of the smallest face
EMPTY, VISITS = 36, 25  # s with which each reel begins; visits that follow
LEARNING = 16  # s, after which a camera that can sleep does
FULL_HD = Camera(size=(1920, 1080), noise=1.5)
NOISY = replace(FULL_HD, noise=2.5, key_interval=6)
_SMALL = Camera(size=(648, 408), rate=15, noise=HEAVY, kbits=400)
B_FRAMES = "bframes=2:b-adapt=0:rc-lookahead=3"
CAMERAS = {
    "H.264, light noise, 1080p": FULL_HD,
    "H.265, light noise, 720p": replace(FULL_HD, codec="hevc", size=(1280, 720), rate=15),
    "H.264, noisy, 1080p, key frames 6 s apart": NOISY,
    "H.264, constant bit rate": _SMALL,
    "H.265, constant bit rate": replace(_SMALL, codec="hevc"),
    "H.264, constant bit rate, B-frames": replace(_SMALL, tuning=B_FRAMES),
    "MJPEG": replace(_SMALL, codec="mjpeg", noise=2),
}
_STILL = "trim=end_frame=1,SIZE,loop=-1:1,settb=1/25,setpts=N,noise=alls=4:allf=t"
_TEN_SECONDS = "-r 25 -t 10"
RECORDINGS = {
    "`room`": ("SIZE", "-g 20 -bf 0"),
    "`room` while empty": ("trim=end=4,SIZE", "-g 20 -bf 0"),
    "A noisy still, synthetic": (_STILL, f"{_TEN_SECONDS} -g 50 -bf 0"),
    "… with key frames 10 s apart": (_STILL, f"{_TEN_SECONDS} -g 250 -bf 0"),
    "… and with B-frames": (_STILL, f"{_TEN_SECONDS} -g 250"),
    "… in H.265": (
        _STILL,
        f"{_TEN_SECONDS} -g 50 -c:v libx265 -crf 22 -tune zerolatency -x265-params log-level=none",
    ),
    "… in MJPEG": (_STILL, f"{_TEN_SECONDS} -c:v mjpeg -q:v 6 -huffman default"),
}
KINDS = {
    "Variable bit rate": {},
    "With a clock in the picture": {"clock": True},
    "B-frames": {"tuning": B_FRAMES},
    "Open groups": {"tuning": "bframes=3:b-adapt=0:rc-lookahead=4:open-gop=1"},
    "Constant bit rate": {"kbits": True},
    "The same, from frame to frame": {"kbits": True, "tuning": "vbv-bufsize=40:strict-cbr=1"},
    "The same, with filler": {"kbits": True, "codec": "h264", "tuning": "nal-hrd=cbr"},
    "Intra refresh": {"tuning": "intra-refresh=1"},
    "Key frames 10 s apart": {"key_interval": 10},
    "MJPEG": {"codec": "mjpeg"},
}

Found = dict[int, tuple[float, bool]]
"""By a visit's number: when it is announced, and whether it gets its name."""
Idle = list[tuple[float, bool]]
"""The times of the packets at which a stream was idle, and whether it only dozed."""


@dataclass(frozen=True)
class Reel:
    """An empty scene for `EMPTY` seconds, and then one visit after another."""

    path: Path
    calls: Sequence[Call]
    group: int
    """Seconds from one key frame to the next."""

    def span(self, call: Call) -> tuple[float, float]:
        """The groups that hold a visit."""
        group = self.group
        return call.start // group * group, math.ceil(
            (call.start + call.seconds + 0.1) / group
        ) * group

    def staged(self, path: Path, script: Sequence[tuple[float, Call | None]]) -> list[Call]:
        """Write a video in which each visit follows so many empty seconds, and give the visits."""
        # The encoder's first two groups are unlike the rest.
        group, pieces, calls, now = self.group, [], [], 0.0
        empty = itertools.cycle(range(2 * group, EMPTY, group))
        for pause, call in script:
            starts = list(itertools.islice(empty, round(pause / group)))
            pieces += [(self.path, start, start + group) for start in starts]
            now += group * len(starts)
            if call:
                start, end = self.span(call)
                pieces.append((self.path, start, end))
                calls.append(replace(call, start=now + call.start - start))
                now += end - start
        join(path, pieces)
        return calls


class Bench:
    def __init__(self, seed: int) -> None:
        self.cache, self.seed, self.models = cache_folder(), seed, models_of()
        self._folder = tempfile.TemporaryDirectory()  # which goes when the bench does
        self.scratch = Path(self._folder.name)
        os.environ["FACETRAIL_MODELS"] = str(data_folder() / "models")
        os.environ["FACETRAIL_HOME"] = enrol_six(self.scratch / "home", "test")
        photos = sorted(samples.PEOPLE.glob("*/1.jpg"))
        self.names = [photo.parent.name for photo in photos]
        self.heads = [Head.of(photo, self.models) for photo in photos]

    def reel(self, camera: Camera, visits: int = VISITS, *, small: bool = False) -> Reel:
        """`small` is the same scene at a third of the size, as a camera's second stream."""
        seed = zlib.crc32(f"{camera} {self.seed}".encode())
        group = round(camera.key_interval)
        calls = random_calls(visits, len(self.heads), seed, EMPTY, group)
        path = self.cache / f"reel-{seed}-{visits}{'-small' * small}.mp4"
        reel = Reel(path, calls, group)
        if not path.exists():
            scene, end = scenery(camera.size, seed), reel.span(calls[-1])[1] if calls else EMPTY
            if small:
                width, height = (side // 3 for side in camera.size)
                camera = replace(camera, size=(width, height), noise=camera.noise / 3)
                camera = replace(camera, kbits=camera.kbits and camera.kbits // 8)
            frames = pictures(camera, scene, end, calls, self.heads, seed)
            encode(path.with_suffix(".part.mp4"), camera, frames).rename(path)
        return reel

    def recording(self, source: str, options: str) -> Path:
        """Made by FFmpeg from `room`, at 1080p. `source` is a filter graph."""
        path = self.cache / f"room-{zlib.crc32((source + options).encode())}.mkv"
        if not path.exists():
            graph = source.replace("SIZE", "scale=1920:1080")
            encoding = "-an -preset superfast -crf 26 -threads 1".split() + options.split()
            ffmpeg(
                "-i",
                video_of("room"),
                "-vf",
                graph,
                *encoding,
                part := path.with_suffix(".part.mkv"),
            )
            part.rename(path)
        return path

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


def visits(only: str = "", seed: int = 1) -> Table:
    """Each visit follows 10 empty seconds, so that it can find its camera idle.

    A camera's nap between reads is added to the delay in full, unless a substream ends it.
    """

    def rows(name: str, camera: Camera) -> Iterator[list[object]]:
        reel, video, small = bench.reel(camera), bench.scratch / "a.mp4", bench.scratch / "b.mp4"
        script = [(LEARNING, None), *((10, call) for call in reel.calls), (6, None)]
        calls, nap = reel.staged(video, script), NAP * (camera.codec != "mjpeg")
        watch = functools.partial(_watch, bench, video, camera.rate, calls)
        whole, _ = watch(skim=False)
        yield [name, *_compare(calls, whole, *watch(), nap)]
        if camera == _SMALL:
            bench.reel(camera, small=True).staged(small, script)
            yield ["… with a substream", *_compare(calls, whole, *watch(small), 0.0)]

    bench, later = Bench(seed), "`appeared` later: median, at most"
    yield (
        "Stream",
        "Found it asleep, dozing",
        "Decoding all: visits, names",
        "Lost",
        "Gained",
        later,
    )
    for name in chosen(CAMERAS, only):
        yield from rows(name, CAMERAS[name])


def _found_idle(calls: Sequence[Call], idle: Idle) -> tuple[int, int]:
    """How many visits began while the stream slept, and while it dozed."""
    states = [[state for time, state in idle if 0 < call.start - time < 0.5] for call in calls]
    dozing = [each[0] for each in states if each]
    return dozing.count(False), dozing.count(True)


def _compare(
    calls: list[Call], whole: Found, skimmed: Found, idle: Idle, nap: float
) -> list[object]:
    both = whole.keys() & skimmed.keys()
    named = [{k for k, (_, name) in each.items() if name} for each in (whole, skimmed)]
    later = [skimmed[k][0] - whole[k][0] + nap for k in both]
    return [
        "{}, {}".format(*_found_idle(calls, idle)),
        f"{len(whole)}, {len(named[0])}",
        f"{len(whole.keys() - both)}, {len(named[0] - named[1])}",
        f"{len(skimmed.keys() - both)}, {len(named[1] - named[0])}",
        f"{np.median(later):.2f}, {max(later):.2f} s",
    ]


def _watch(
    bench: Bench, path: Path, rate: int, calls: list[Call], small: Path | None = None, *, skim=True
) -> tuple[Found, Idle]:
    """The clock is that of a camera with a core to itself: work takes its CPU time, and starts no
    sooner than its packet has come.
    """
    found, idle, decoders, open_visits = {}, [], [], Visits()
    with (
        facetrail.Gallery(bench.scratch / "home") as gallery,
        facetrail.Recogniser(bench.models, gallery) as recogniser,
        facetrail.VideoFile(path) as video,
    ):
        driver = Driver(recogniser, Settings(min_face=FACE))
        gate = Gate(driver.min_face)
        if small:
            with facetrail.VideoFile(small) as second:
                changes = PictureChanges()
                moved = [changes.changed(frame, FACE / 3) for frame in second]
            gate.stirring = lambda: any(moved[: decoders[0].packets - 1][-rate // 2 :])

        class Timed(Thinner if skim else Decoder):
            clock = used = 0.0

            def now(self) -> float:
                before, self.used = self.used, time.process_time()
                self.clock += self.used - before if before else 0.0
                return self.clock

            def _feed(self, packet):
                self.clock = max(self.now(), (self.packets - 1) / rate)
                if gate.asleep:
                    idle.append(((self.packets - 1) / rate, gate.dozing))
                return super()._feed(packet)

        def decoder(*reading) -> Decoder:
            options = {"live": True, "reach": lambda: idle_decoder.DOZING_LOOK * gate.dozing}
            decoders.append(Timed(*reading, gate, **options) if skim else Timed(*reading))
            return decoders[0]

        for frame in video.frames(decoder):
            for change in open_visits.update(driver.step(frame), frame.time):
                # A visitor who is back within seconds is the same visit, but none here is.
                number = sum(call.start <= change.visit.started for call in calls) - 1
                told, named = found.get(number, (decoders[0].now(), False))
                named |= change.visit.name == bench.names[calls[number].person]
                found[number] = told, named
            gate.busy = bool(driver.following or open_visits.going_on)
    return found, idle


def signs(only: str = "", seed: int = 1, cameras: int = 100) -> Table:
    """The hardest visit on random cameras: a bare head with the smallest face, for 0.7 s, wholly
    between two key frames. No network runs, so only the stream's own signs wake it.

    The constants of `cameras/idle/motion.py` were chosen on seed 0.
    """
    idle_decoder.PREVIEW_AFTER = 0  # or visits this close together would never meet a preview
    totals, people = defaultdict[str, Counter[str]](Counter), unpacked("lfw")
    bench, kinds = Bench(seed), chosen(KINDS, only)
    for number in range(cameras):
        random = np.random.default_rng([bench.seed, number])
        kind = kinds[number % len(kinds)]
        camera = _random_camera(KINDS[kind], random)
        starts, places = (
            14 + 4 * np.arange(6) + random.uniform(0.01, 1.29, 6),
            random.random((6, 2)),
        )
        calls = [Call(starts[n], 0.7, n, FACE, places[n], ENTRIES[n % 3]) for n in range(6)]
        path = bench.cache / f"signs-{bench.seed}-{number}-{list(KINDS).index(kind)}.mp4"
        if not path.exists():
            some = random.choice(len(people), len(calls))
            heads = [Head.of(min(people[each].iterdir()), bench.models) for each in some]
            scene = _random_scene(camera.size, random)
            encode(path, camera, pictures(camera, scene, 38, calls, heads, number))
        gate, idle, shown = Gate(lambda _: FACE), [], []
        with av.open(path) as video:
            for frame in IdleDecoder(video, video.streams.video[0], FrameClock(), gate):
                idle += [(frame.time, gate.dozing)] * gate.asleep
                shown += [frame.time] * isinstance(frame, facetrail.Frame)
        # A head that walks or fades in is wholly there for the middle third of its visit.
        lost = sum(not any(1 <= 3 * (t - c.start) / c.seconds <= 2 for t in shown) for c in calls)
        asleep, dozing = _found_idle(calls, idle)
        totals[kind] += Counter(visits=len(calls), asleep=asleep, dozing=dozing, lost=lost)
        if lost:
            print(f"Camera {number} lost {lost}: {camera}", file=sys.stderr)
    yield "Stream", "Visits", "Found it asleep", "Dozing", "Lost"
    yield from ([k, n["visits"], n["asleep"], n["dozing"], n["lost"]] for k, n in totals.items())


def _random_camera(kind: dict, random: np.random.Generator) -> Camera:
    noise, quality = 0.5 * 12 ** random.random(), int(random.integers(20, 36))
    fields = {"codec": ("h264", "hevc")[random.integers(2)], "noise": round(noise, 1)} | kind
    if "kbits" in kind:
        fields["kbits"] = round(40 * 15 ** random.random())
    return Camera(size=(512, 288), rate=15, quality=quality, **fields)


def _random_scene(size: tuple[int, int], random: np.random.Generator) -> Image:
    """A plain wall, a real room, or something like leaves, whose key frames are large."""
    kind = random.integers(3)
    if kind == 0:
        return scenery(size, random.integers(1000))
    if kind == 1:
        return next(frames_in(video_of("room"))).bgr(None, size)
    return cv2.resize(random.integers(30, 200, (size[1] // 3, size[0] // 3, 3), np.uint8), size)


def camera(only: str = "`room`|Light|^A noisy", seed: int = 1, seconds: int = 60) -> Table:
    """Whole processes, side by side on the same 1080p stream. --only . gives all streams."""
    bench = Bench(seed)

    def empty(camera: Camera, *, small: bool = False) -> Path:
        path = bench.scratch / f"{small}.mp4"
        bench.reel(camera, 0, small=small).staged(path, [(300, None)])
        return path

    steady = replace(FULL_HD, noise=3, kbits=4000)
    streams = {
        **{name: lambda how=how: [bench.recording(*how)] for name, how in RECORDINGS.items()},
        "Light noise, synthetic": lambda: [empty(FULL_HD)],
        "4 Mbit/s, with a substream": lambda: [empty(steady), empty(steady, small=True)],
        "… and without": lambda: [empty(steady)],
    }
    yield "Camera", "At the end", "Decoding", "`serve`", "Ratio"
    for name in chosen(streams, only):
        yield name, *_cost(bench, streams[name](), seconds)


def _cost(bench: Bench, videos: list[Path], seconds: int) -> list[str]:
    with bench.rtsp() as server, contextlib.ExitStack() as stack:
        keys = dict(zip(["source", "substream"], videos, strict=False))
        for key, video in keys.items():
            server.publish(video, key)
        served = stack.enter_context(bench.serving([{key: repr(server.url(key)) for key in keys}]))
        served.event("camera_online")
        url = Address.parse(server.url("source")).secret_url
        (plain := multiprocessing.get_context("spawn").Process(target=_decode, args=[url])).start()
        stack.callback(plain.kill)
        time.sleep(LEARNING)
        processes = [psutil.Process(pid) for pid in (plain.pid, served.process.pid)]
        before = [_cpu(each) for each in processes]
        time.sleep(seconds)
        theirs, ours = np.subtract([*map(_cpu, processes)], before) / seconds
        with served.connect() as client:
            (told,) = client.get("/api/cameras").json()
    state = "Dozes" if told.get("dozing") else "Sleeps" if told["asleep"] else "Awake"
    return [state, f"{theirs:.1%}", f"{ours:.1%}", f"{ours / theirs:.2f}"]


def _decode(source: str) -> None:
    with av.open(source, container_options={"rtsp_transport": "tcp"}) as container:
        container.streams.video[0].thread_count = 1
        for _ in container.decode(video=0):
            pass


def _cpu(process: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in (process, *process.children(recursive=True)))


def index(only: str = "", seed: int = 1, minutes: int = 60) -> Table:
    """CPU time of the whole command, with its start-up, on video with visits in 5% of it."""
    bench, costs = Bench(seed), ("CPU time", "Of decoding")
    yield "Stream", "Command", *costs, "Sightings", "The same", "Ends moved by"
    for name in chosen(chosen(CAMERAS, "1080p"), only):
        rows = _index(bench.reel(CAMERAS[name]), bench.scratch / "hour.mp4", 60 * minutes)
        yield from ([name, *row] for row in rows)


def _index(reel: Reel, video: Path, length: float) -> Iterator[list[object]]:
    calls = []
    while sum(call.seconds for call in calls) < 0.05 * length:
        calls.append(reel.calls[len(calls) % VISITS])
    pause = (length - sum(end - start for start, end in map(reel.span, calls))) / len(calls)
    reel.staged(video, [(pause, call) for call in calls])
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
    _, wanted = runs["index --no-skim"]
    for name, (used, found) in runs.items():
        shifts = [
            max(abs(one.started - other.started), abs(one.ended - other.ended))
            for one, other in itertools.product(wanted, found)
            if one.name == other.name and one.started < other.ended and other.started < one.ended
        ]
        cost = f"{used:.0f} s", f"{used / decoding:.2f}"
        yield [f"`{name}`", *cost, len(found), len(shifts), f"{max(shifts):.2f} s"]


def many(seed: int = 1, cameras: int = 24) -> Table:
    """An even number of sleeping cameras on two cores, which the RTSP server shares."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    bench = Bench(seed)
    reel, count, lead, turn = bench.reel(FULL_HD), cameras, 40, 4
    # Those that fill most of a turn, so that two cameras have a visitor at most times.
    calls = [c for c in reel.calls if np.diff(reel.span(c)) == turn and c.entry != "fade"]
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
    yield "Cameras", "Visits", "Announced", "Named", "Peak MB", "Cores used", "Worst delay"
    yield *row, f"{max(delays, default=math.nan):.1f} s"


if __name__ == "__main__":
    run_part(__doc__, camera, visits, signs, index, many)
