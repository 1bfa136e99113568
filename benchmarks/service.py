"""The service on two cores: 8 cameras playing `chokepoint`, and the most held at 10 fps.

The cameras play the file in step, so its crowded moments reach them all at once.
"""

import argparse
import bisect
import contextlib
import itertools
import multiprocessing
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import facetrail
from common import data_folder, enrol_six, print_markdown, video_of
from facetrail.cli.options import DEFAULT_THREADS, open_models
from facetrail.evaluation.scorer import Scorer
from facetrail.evaluation.truth import read_truth
from facetrail.results import FrameResult, TrackedFace
from facetrail.service.cameras import Camera
from facetrail.service.config_file import make_config
from facetrail.service.core import TICK, Service
from facetrail.service.fleet import LocalFleet
from facetrail.service.guard import stored_token
from facetrail.service.server import http_server, listen
from facetrail.video.live import State
from facetrail_models.sets import ModelSet

CLIP, RATE = "chokepoint", 30
HELD_RATE = 10.0  # frames a second, for the slowest camera
WARM_UP = 60  # frames replayed first: networks are compiled on first use, once in a run of months
COUNTS = range(9, 24)  # cameras to try; halving settles it in four runs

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
                runs[cameras] = fresh.submit(_watch, home, models, cameras, frames).result()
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


def _watch(home: str, models: str, cameras: int, frames: int) -> Run:
    """What `facetrail serve` runs, but keeping each result's boxes."""
    tables = {"cameras": [{"source": str(video_of(CLIP))}] * cameras, "http": {"port": 0}}
    config, delays = make_config(tables), []
    faces: dict[str, Faces] = {name: {} for name in config.named_cameras()}

    class KeepingFleet(LocalFleet):
        def on_result(self, camera: Camera, result: FrameResult) -> None:
            super().on_result(camera, result)
            number, kept = _kept(result)
            if number <= frames:
                faces[camera.name][number] = kept

    with (
        facetrail.Gallery(home) as gallery,
        facetrail.Recogniser(open_models(models, DEFAULT_THREADS), gallery) as recogniser,
        listen(config.http) as listener,
    ):
        with ThreadPoolExecutor() as pool:  # each worker that runs a network needs its own copy
            list(pool.map(lambda _: _replay(recogniser.models, gallery, WARM_UP), range(3)))
        service = Service(config, gallery, recogniser, KeepingFleet)
        service.delay_listeners.append(lambda _, seconds: delays.append(seconds))
        with http_server(service, listener, stored_token(gallery.folder)), service.running():
            started, used = time.monotonic(), time.process_time()
            while any(
                camera.received < frames and camera.status.state is not State.ENDED
                for camera in service.cameras
            ):
                time.sleep(TICK)
                service.tick()
            cores = (time.process_time() - used) / (time.monotonic() - started)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return Run(list(faces.values()), delays, megabytes, cores)


def _replay(models: ModelSet, gallery: facetrail.Gallery, frames: int) -> Faces:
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
