"""The service: how many busy cameras two cores hold, outages, and a cluster's costs."""

import contextlib
import functools
import itertools
import multiprocessing
import os
import pickle
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import psutil

import facetrail
from cluster.nodes import two_nodes
from common import Table, cpu_seconds, enrol_six, models_of, run_part, scratch_folder, video_of
from contenders import peak_megabytes
from facetrail.cameras.live import State
from facetrail.cli.options import DEFAULT_THREADS, open_models
from facetrail.core.results import FrameResult, TrackedFace
from facetrail.evaluation.scorer import Scorer
from facetrail.evaluation.truth import read_truth
from facetrail.library.matching import vector_of
from facetrail.recognition.identifier import Identifier
from facetrail.service.api.guard import stored_token
from facetrail.service.cameras.group import TICK, CameraGroup, News, Orders
from facetrail.service.cameras.hosts import local_hosts
from facetrail.service.config_file import make_config
from facetrail.service.core import Service
from facetrail.service.heap import share_one_heap
from facetrail.service.server import http_server, listen
from servers import PASSWORD, USER, Broker, RtspServer, encode, wait_for
from serving import Receiver, Served, Subscriber
from stores import MODELS

CLIP, RATE = "chokepoint", 30
WARM_UP = 60  # frames replayed first: networks are compiled on first use, once in a run of months
START_UP = 7.0  # s for every process to be ready
DOORBELL = Path(__file__).parents[1] / "sample_videos/doorbell/video.mp4"
CAMERAS = "door", "yard"
ROUND = 60.0  # s from one outage to the next
OUTAGE = 8.0  # s; long enough for a frozen camera to be given up
SETTLING = 5  # rounds, after which memory should not grow
WATCHED = 15.0  # s of a cluster's head

Faces = dict[int, list[TrackedFace]]
"""By frame number."""


@dataclass(frozen=True)
class Run:
    faces: list[Faces]
    """For each camera."""
    delays: list[float]
    megabytes: float
    cores: float


def busy(counts: str = "4,6,8", processes: int | None = None, frames: int = 706) -> Table:
    """Cameras play `chokepoint` in step on two cores, so its crowds reach them all at once.

    Rates and IDF1 are the worst camera's. A skipped frame keeps the boxes of the one before.
    """
    yield "Cameras", "Frames a second", "IDF1 (analysed frames)", "Delay, 95%", "MB", "Cores"
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with scratch_folder() as home:
        enrol_six(home, "test")
        for count in map(int, counts.split(",")):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                run = fresh.submit(_watch, home, count, frames, processes).result()
            idf1 = min(_idf1(_filled(faces, frames)) for faces in run.faces)
            yield (
                count,
                f"{min(map(len, run.faces)) / frames * RATE:.1f}",
                f"{idf1:.1%} ({min(map(_idf1, run.faces)):.1%})",
                f"{1000 * np.percentile(run.delays, 95):.0f} ms",
                f"{run.megabytes:.0f}",
                f"{run.cores:.2f}",
            )


class KeepingGroup(CameraGroup):
    """One process's cameras. It starts them with the others', and leaves its results in a file."""

    def __init__(
        self, scratch: Path, begin: float, frames: int, orders: Orders, recogniser
    ) -> None:
        self._file, self._begin, self._frames = scratch / f"{os.getpid()}.run", begin, frames
        self._faces: dict[str, Faces] = {name: {} for name in orders.cameras}
        self._all_delays: list[float] = []
        with contextlib.closing(facetrail.replay(video_of(CLIP), recogniser.models)) as results:
            list(itertools.islice(results, WARM_UP))
        time.sleep(max(begin - time.time(), 0))
        self._used = time.process_time()
        super().__init__(orders, recogniser)

    def on_result(self, camera: str, result: FrameResult) -> None:
        super().on_result(camera, result)
        self._all_delays.append(time.monotonic() - result.frame.decoded_at)
        number, kept = _kept(result)
        if number <= self._frames:
            self._faces[camera][number] = kept

    def stop(self) -> News:
        news = super().stop()
        cores = (time.process_time() - self._used) / (time.time() - self._begin)
        run = Run(list(self._faces.values()), self._all_delays, peak_megabytes(), cores)
        self._file.write_bytes(pickle.dumps(vars(run)))
        return news


def _watch(home: Path, cameras: int, frames: int, processes: int | None) -> Run:
    """What `facetrail serve` runs, but keeping each result's boxes."""
    share_one_heap()
    tables = {"cameras": [{"source": str(video_of(CLIP))}] * cameras, "http": {"port": 0}}
    config = make_config(tables | {"processes": processes})
    with (
        tempfile.TemporaryDirectory() as scratch,
        facetrail.Gallery(home) as gallery,
        facetrail.Recogniser(open_models(str(MODELS), DEFAULT_THREADS), gallery) as recogniser,
        listen(config.http) as listener,
    ):
        group = functools.partial(KeepingGroup, Path(scratch), time.time() + START_UP, frames)
        hosts = functools.partial(local_hosts, make_group=group)
        service = Service(config, gallery, recogniser, hosts)
        with http_server(service, listener, stored_token(gallery.folder)), service.running():
            while any(
                camera.received < frames and camera.status.state is not State.ENDED
                for camera in service.cameras
            ):
                time.sleep(TICK)
                service.tick()
        runs = [Run(**pickle.loads(file.read_bytes())) for file in Path(scratch).glob("*.run")]
    return Run(
        [faces for run in runs for faces in run.faces],
        [delay for run in runs for delay in run.delays],
        sum(run.megabytes for run in runs),
        sum(run.cores for run in runs),
    )


def _kept(result: FrameResult) -> tuple[int, list[TrackedFace]]:
    """A live frame's own number leaves out those that were not even decoded."""
    faces = [replace(face, views=(), points=None) for face in result.faces]
    return round(result.frame.time * RATE) + 1, faces


def _idf1(faces: Faces) -> float:
    scorer = Scorer(read_truth(video_of(CLIP).with_name("gt.txt")))
    for number, shown in faces.items():
        scorer.add_faces(number, number / RATE, shown)
    return scorer.scores(partial=True).tracking.idf1


def _filled(faces: Faces, frames: int) -> Faces:
    """A frame that was skipped keeps the boxes of the one before."""
    filled: Faces = {}
    for number in range(1, frames + 1):
        filled[number] = faces.get(number, filled.get(number - 1, []))
    return filled


def outages(minutes: int = 30) -> Table:
    """`facetrail serve`, while its cameras, broker and webhook come and go once a minute.

    Clips are on, under a limit that is soon reached. It needs ffmpeg, mediamtx and mosquitto.
    """
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(scratch_folder())
        os.environ["FACETRAIL_HOME"] = enrol_six(folder / "home", "test")
        # An empty stretch ends the visits, so that each loop of the clip makes new ones.
        empty_end = ("-r", "12.5", "-vf", "tpad=stop_duration=7")
        clip = encode(DOORBELL, folder / "door.mp4", *empty_end)
        rtsp, broker, receiver = RtspServer(folder), Broker(folder), Receiver()
        for server, end in ((rtsp, rtsp.kill), (broker, broker.kill), (receiver, receiver.stop)):
            server.start()
            stack.callback(end)
        subscriber = Subscriber(broker.port)
        stack.callback(subscriber.close)
        (folder / "soak.toml").write_text(
            "max_footage_mb = 5\n"
            + "".join(
                f"[[cameras]]\nname = '{c}'\nsource = '{rtsp.url(c)}'\nclips = true\n"
                for c in CAMERAS
            )
            + f"[mqtt]\nhost = '127.0.0.1'\nport = {broker.port}\n"
            f"username = '{USER}'\npassword = '{PASSWORD}'\npictures = true\n"
            f"[[webhooks]]\nurl = '{receiver.url}'\n"
        )
        served = Served("--config", folder / "soak.toml", "--models", MODELS)
        stack.callback(served.end, "kill")
        client, process = stack.enter_context(served.connect()), psutil.Process(served.process.pid)

        def publish() -> None:
            for camera in CAMERAS:
                rtsp.publish(clip, camera)

        def outage(number: int) -> float:
            """Returns the seconds from the stream's return until both cameras are online."""
            frozen = number % 2
            (rtsp.freeze if frozen else rtsp.kill)()
            broker.stop()
            receiver.stop()
            time.sleep(OUTAGE)
            seen = len(served.events)
            broker.start()
            receiver.start()
            (rtsp.thaw if frozen else rtsp.start)()
            back = time.monotonic()
            publish()
            for camera in CAMERAS:
                served.event("camera_online", seen, camera=camera)
            return time.monotonic() - back

        publish()
        samples, returns, started = [], [], time.monotonic()
        for number in range(minutes):
            returns.append(outage(number))
            for path in itertools.cycle(
                ["/metrics", "/api/sightings", "/api/cameras/door/picture"]
            ):
                if time.monotonic() > started + (number + 1) * ROUND:
                    break
                client.get(path)
                time.sleep(1)
            megabytes = process.memory_info().rss / 2**20
            samples.append(
                (number + 1, round(megabytes, 1), process.num_threads(), process.num_fds())
            )
            print(samples[-1], f"back in {returns[-1]:.1f} s", file=sys.stderr)

        printed = {event["id"] for event in list(served.events)}
        for arrived in (lambda: receiver.events, subscriber.events):
            with contextlib.suppress(AssertionError):
                wait_for(lambda arrived=arrived: printed <= {event["id"] for event in arrived()})
        missing = [
            len(printed - {e["id"] for e in got}) for got in (receiver.events, subscriber.events())
        ]
        code = served.end()
        files = sorted(path.name for path in (folder / "home").iterdir())

    yield "Measure", "Result"
    if len(steady := samples[SETTLING - 1 :]) > 1:
        times, *columns = zip(*steady, strict=True)
        for label, values in zip(("MB", "Threads", "Open files"), columns, strict=True):
            yield label, f"{min(values)} to {max(values)}"
        yield "MB a minute", f"{statistics.linear_regression(times, columns[0]).slope:+.2f}"
    back = f"{statistics.median(returns):.1f} s; {max(returns):.1f} s"
    yield "Back after an outage: median; worst", back
    yield (
        "Events; missing at the webhook; at the broker",
        "{}; {}; {}".format(len(printed), *missing),
    )
    yield "Left in the data folder", ", ".join(files)
    yield "Tracebacks; exit status after SIGTERM", f"{served.log.count('Traceback')}; {code}"


def costs(clips: str = "room,chokepoint,street") -> Table:
    """What a camera like each clip costs a cluster, from which to work out what many need."""
    yield "Clip", "Cores", "Sightings an hour", "kB each", "ms to embed each"
    identifier = Identifier(models := models_of())
    for clip in clips.split(","):
        with facetrail.VideoFile(path := video_of(clip)) as video:
            seconds = video.duration
        for _ in range(1 + (seconds < 10)):  # a short clip would mostly pay for warming up
            started = time.process_time()
            visits = facetrail.timeline(path, models, threads=1).visits
        cores = (time.process_time() - started) / seconds
        found = [[portrait.packed for portrait in visit.portraits] for visit in visits]
        size = sum(len(view) for views in found for view in views)
        embedding = cpu_seconds(vector_of(identifier, views) for views in found)
        each = (f"{value / max(len(found), 1):.0f}" for value in (size / 1000, embedding * 1000))
        yield f"`{clip}`", f"{cores:.3f}", f"{len(found) / seconds * 3600:.0f}", *each


def head() -> Table:
    """What a cluster's head and actors take. Its two nodes need root or `unshare -rn`."""
    yield "Cameras on 2 actors", "Head's cores", "Head's MB", "An actor's MB"
    with scratch_folder() as home, two_nodes() as cluster:
        os.environ["FACETRAIL_HOME"] = enrol_six(home, "test")
        node = cluster.second_node()
        for count in 2, 8:
            sources = [video_of("room")] * count
            served = Served(*sources, "--ray", cluster.address, "--models", MODELS)
            try:
                wait_for(lambda s=served, n=count: len(s.events) >= n, 240)
                process = psutil.Process(served.process.pid)
                before = sum(process.cpu_times()[:2])
                time.sleep(WATCHED)
                cores = (sum(process.cpu_times()[:2]) - before) / WATCHED
                actor = node.runs("ray::CameraHost")
                memory = (f"{p.memory_info().rss / 1e6:.0f}" for p in (process, actor))
                yield count, f"{cores:.4f}", *memory
            finally:
                served.end()


if __name__ == "__main__":
    run_part(__doc__, busy, outages, costs, head)
