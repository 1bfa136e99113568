"""One way of processing one clip, timed in a process of its own.

Start-up, which lasts until the first frame is done, is left out for all of them. The processes
of one comparison take turns, so that a shared machine's changing speed meets them all alike.
"""

import contextlib
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path

TURN = 24  # frames


@dataclass(frozen=True)
class Job:
    contender: str
    """`decoding`, `loop`, `viola-jones` or `facetrail`."""
    video: str
    models: str
    home: str | None = None
    """The data folder with the gallery."""
    detect_every: int | None = None
    threads: int = 1
    frames: int | None = None


@dataclass(frozen=True)
class Cost:
    cpu: float
    """Milliseconds a frame, of the whole process."""
    wall: float
    megabytes: float
    """The peak of resident memory."""


def measure(jobs: Sequence[Job]) -> list[Cost]:
    environment = os.environ | dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    environment["OPENCV_LOG_LEVEL"] = "ERROR"
    with contextlib.ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        commands = ([sys.executable, __file__, json.dumps(asdict(job))] for job in jobs)
        runners = [
            stack.enter_context(subprocess.Popen(command, env=environment, **pipes))
            for command in commands
        ]
        reports = [json.loads(runner.stdout.readline()) for runner in runners]
        while not all(reports):
            for place, runner in enumerate(runners):
                if not reports[place]:
                    print(file=runner.stdin, flush=True)
                    reports[place] = json.loads(runner.stdout.readline())
    return [Cost(**report) for report in reports]


def _decoding(job: Job) -> Iterator[object]:
    import av

    with av.open(job.video) as container:
        container.streams.video[0].thread_count = job.threads
        yield from container.decode(video=0)


def _captured(job: Job) -> Iterator:
    import cv2

    cv2.setNumThreads(1)
    capture = cv2.VideoCapture(job.video, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    while (picture := capture.read()[1]) is not None:
        yield picture


def _loop(job: Job) -> Iterator[object]:
    """What users write today: detect at full size, then embed every face of every frame."""
    import cv2

    detector = cv2.FaceDetectorYN.create(f"{job.models}/detector.onnx", "", (320, 320))
    recogniser = cv2.FaceRecognizerSF.create(f"{job.models}/embedder.onnx", "")
    for picture in _captured(job):
        detector.setInputSize(picture.shape[1::-1])
        faces = detector.detect(picture)[1]
        yield [
            recogniser.feature(recogniser.alignCrop(picture, face))
            for face in ([] if faces is None else faces)
        ]


def _viola_jones(job: Job) -> Iterator[object]:
    """OpenCV's default cascade at its default settings, on every frame."""
    import cv2

    cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
    for picture in _captured(job):
        yield cascade.detectMultiScale(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY))


def _facetrail(job: Job) -> Iterator[object]:
    import facetrail
    from facetrail.cli.options import open_models

    models = open_models(job.models, job.threads)
    settings = facetrail.Settings(detect_every=job.detect_every)
    with (
        facetrail.Gallery(Path(job.home)) as gallery,
        facetrail.VideoFile(job.video, job.threads) as video,
    ):
        yield from facetrail.replay(video, models, gallery, settings)


def _run(job: Job) -> Cost:
    ways = {
        "decoding": _decoding,
        "loop": _loop,
        "viola-jones": _viola_jones,
        "facetrail": _facetrail,
    }
    steps = islice(ways[job.contender](job), job.frames)
    next(steps)
    start, wall, frames, taken = time.process_time(), 0.0, 0, TURN
    while taken == TURN:
        input("null\n")
        turn, taken = time.perf_counter(), 0
        for _ in islice(steps, TURN):
            taken += 1
            cpu, ended = time.process_time() - start, time.perf_counter()
        frames += taken
        wall += ended - turn if taken else 0
    return Cost(cpu / frames * 1000, wall / frames * 1000, peak_megabytes())


def peak_megabytes() -> float:
    """Linux's `ru_maxrss` starts from the parent's size, so its own counter is read there."""
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


if __name__ == "__main__":
    print(json.dumps(asdict(_run(Job(**json.loads(sys.argv[1]))))))
