"""The service on two cores: 8 cameras playing `chokepoint`, and the most held at 10 fps.

The cameras play the file in step, so its crowded moments reach them all at once.
"""

import argparse
import bisect
import contextlib
import functools
import itertools
import multiprocessing
import os
import pickle
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import facetrail
from common import data_folder, enrol_six, print_markdown, video_of
from contenders import peak_megabytes
from facetrail.cameras.live import State
from facetrail.cli.options import DEFAULT_THREADS, open_models
from facetrail.core.results import FrameResult, TrackedFace
from facetrail.evaluation.scorer import Scorer
from facetrail.evaluation.truth import read_truth
from facetrail.service.api.guard import stored_token
from facetrail.service.cameras.group import TICK, CameraGroup, News, Orders
from facetrail.service.cameras.hosts import local_hosts
from facetrail.service.config_file import make_config
from facetrail.service.core import Service
from facetrail.service.heap import share_one_heap
from facetrail.service.server import http_server, listen
from facetrail_models.sets import ModelSet

CLIP, RATE = "chokepoint", 30
HELD_RATE = 10.0  # frames a second, for the slowest camera
WARM_UP = 60  # frames replayed first: networks are compiled on first use, once in a run of months
START_UP = 7.0  # s for every process to be ready
COUNTS = range(9, 16)  # cameras to try; halving settles it in three runs

Faces = dict[int, list[TrackedFace]]
"""By frame number."""


@dataclass(frozen=True)
class Run:
    faces: list[Faces]
    """For each camera."""
    delays: list[float]
    megabytes: float
    cores: float


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cameras", type=int, help="only this many, and no search for the most")
    parser.add_argument("--processes", type=int, help="in place of the default")
    parser.add_argument("--frames", type=int, default=706, help="stop early, for a quick try")
    arguments = parser.parse_args()
    frames, models = arguments.frames, str(data_folder() / "models")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as scratch:
        home = enrol_six(Path(scratch), models)
        with facetrail.Gallery(home) as gallery:
            replayed = _replay(open_models(models, DEFAULT_THREADS), gallery, frames)
        runs: dict[int, Run] = {}

        def too_slow(cameras: int) -> bool:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                runs[cameras] = fresh.submit(
                    _watch, home, models, cameras, frames, arguments.processes
                ).result()
            return _slowest_rate(runs[cameras], frames) < HELD_RATE

        if not too_slow(arguments.cameras or 8) and not arguments.cameras:
            bisect.bisect_left(COUNTS, True, key=too_slow)
    headings = [
        "Cameras",
        "Frames a second",
        "IDF1",
        "IDF1, all frames",
        "Delay, 95%",
        "MB",
        "Cores",
    ]
    print_markdown(headings, (_row(cameras, runs[cameras], frames) for cameras in sorted(runs)))
    held = [cameras for cameras, run in runs.items() if _slowest_rate(run, frames) >= HELD_RATE]
    print(f"\nRates and IDF1 are the worst camera's. Replay's IDF1: {_idf1(replayed):.1f}")
    print(f"Of the counts tried, the most held at 10 frames a second: {max(held, default=None)}")


class KeepingGroup(CameraGroup):
    """One process's cameras. It starts them with the others', and leaves its results in a file."""

    def __init__(
        self, scratch: Path, begin: float, frames: int, orders: Orders, recogniser
    ) -> None:
        self._file, self._begin, self._frames = scratch / f"{os.getpid()}.run", begin, frames
        self._faces: dict[str, Faces] = {name: {} for name in orders.cameras}
        self._all_delays: list[float] = []
        _replay(recogniser.models, None, WARM_UP)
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


def _watch(home: str, models: str, cameras: int, frames: int, processes: int | None) -> Run:
    """What `facetrail serve` runs, but keeping each result's boxes."""
    share_one_heap()
    tables = {"cameras": [{"source": str(video_of(CLIP))}] * cameras, "http": {"port": 0}}
    config = make_config(tables | {"processes": processes})
    with (
        tempfile.TemporaryDirectory() as scratch,
        facetrail.Gallery(home) as gallery,
        facetrail.Recogniser(open_models(models, DEFAULT_THREADS), gallery) as recogniser,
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


def _replay(models: ModelSet, gallery: facetrail.Gallery | None, frames: int) -> Faces:
    with contextlib.closing(facetrail.replay(video_of(CLIP), models, gallery)) as results:
        return dict(map(_kept, itertools.islice(results, frames)))


def _kept(result: FrameResult) -> tuple[int, list[TrackedFace]]:
    """A live frame's own number leaves out those that were not even decoded."""
    faces = [replace(face, views=(), points=None) for face in result.faces]
    return round(result.frame.time * RATE) + 1, faces


def _slowest_rate(run: Run, frames: int) -> float:
    return min(map(len, run.faces)) / frames * RATE


def _idf1(faces: Faces) -> float:
    scorer = Scorer(read_truth(video_of(CLIP).with_name("gt.txt")))
    for number, shown in faces.items():
        scorer.add_faces(number, number / RATE, shown)
    return 100 * scorer.scores(partial=True).tracking.idf1


def _filled(faces: Faces, frames: int) -> Faces:
    """A frame that was skipped keeps the boxes of the one before."""
    filled: Faces = {}
    for number in range(1, frames + 1):
        filled[number] = faces.get(number, filled.get(number - 1, []))
    return filled


def _row(cameras: int, run: Run, frames: int) -> list[object]:
    return [
        cameras,
        f"{_slowest_rate(run, frames):.1f}",
        f"{min(map(_idf1, run.faces)):.1f}",
        f"{min(_idf1(_filled(faces, frames)) for faces in run.faces):.1f}",
        f"{1000 * np.percentile(run.delays, 95):.0f} ms",
        f"{run.megabytes:.0f}",
        f"{run.cores:.2f}",
    ]


if __name__ == "__main__":
    main()
