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
    """`decoding`, `loop`, `viola-jones`, or facetrail: `live` or in `hindsight`."""
    video: str
    models: str
    home: str | None = None
    """The data folder with the gallery."""
    detect_every: int | None = None
    frames: int | None = None
    sample: int = 1
    """The loop decodes every frame, but works on one in so many, which counts so many times."""


@dataclass(frozen=True)
class Cost:
    cpu: float
    """Milliseconds a frame, of the whole process."""
    megabytes: float
    """The peak of resident memory."""


def measure(jobs: Sequence[Job]) -> list[Cost]:
    environment = os.environ | dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    environment |= {"OPENCV_LOG_LEVEL": "ERROR", "PYTHONPATH": os.pathsep.join(sys.path)}
    with contextlib.ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        child = sys.executable, "-c", "import contenders; contenders.work()"
        commands = ([*child, json.dumps(asdict(job))] for job in jobs)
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


class Turns:
    """Counts CPU time from when it is first told of a frame, and waits for its turn."""

    def __init__(self) -> None:
        self.spared, self._start, self._frames, self._allowed = 0.0, 0.0, 0, 0

    def reach(self, frames: int) -> None:
        self._end, self._frames = time.process_time(), frames
        self._start = self._start or self._end
        while frames >= self._allowed:
            input("null\n")
            self._allowed += TURN

    def cost(self) -> Cost:
        spent = self._end - self._start + self.spared
        return Cost(spent / self._frames * 1000, peak_megabytes())


def _decoding(job: Job) -> Iterator[object]:
    import av

    with av.open(job.video) as container:
        container.streams.video[0].thread_count = 1
        yield from container.decode(video=0)


def _captured(job: Job) -> Iterator:
    import cv2

    cv2.setNumThreads(1)
    capture = cv2.VideoCapture(job.video, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    while (picture := capture.read()[1]) is not None:
        yield picture


def _loop(job: Job, turns: Turns) -> Iterator[object]:
    """What users write today: detect at full size, then embed every face of every frame."""
    import cv2

    detector = cv2.FaceDetectorYN.create(f"{job.models}/detector.onnx", "", (320, 320))
    recogniser = cv2.FaceRecognizerSF.create(f"{job.models}/embedder.onnx", "")
    for number, picture in enumerate(_captured(job)):
        if number % job.sample == 0:
            before = time.process_time()
            detector.setInputSize(picture.shape[1::-1])
            faces = detector.detect(picture)[1]
            for face in [] if faces is None else faces:
                recogniser.feature(recogniser.alignCrop(picture, face))
            turns.spared += (time.process_time() - before) * (job.sample - 1) * bool(number)
        yield number


def _viola_jones(job: Job) -> Iterator[object]:
    """OpenCV's default cascade at its default settings, on every frame."""
    import cv2

    cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
    for picture in _captured(job):
        yield cascade.detectMultiScale(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY))


def _live(job: Job) -> Iterator[object]:
    import facetrail
    from facetrail.cli.options import open_models

    settings = facetrail.Settings(detect_every=job.detect_every)
    with facetrail.Gallery(Path(job.home)) as gallery:
        yield from facetrail.replay(job.video, open_models(job.models), gallery, settings)


def _hindsight(job: Job, turns: Turns) -> None:
    """What `facetrail replay` does, up to every frame's named faces."""
    import facetrail
    from facetrail.cli.options import open_models
    from facetrail.pipeline.hindsight import Reading
    from facetrail.recognition.identifier import Identifier
    from facetrail.timelines.analyser import analyse
    from facetrail.timelines.pieces import is_one_piece, parts_in, pieces_of
    from facetrail.tracking.association import solver

    models = open_models(job.models)
    solver()  # loading a library is start-up, also where it is put off until it is needed
    with facetrail.Gallery(Path(job.home)) as gallery, facetrail.VideoFile(job.video) as video:
        identifier = Identifier(models, gallery)
        before = time.process_time()
        if not is_one_piece(video):  # dividing comes before the first frame, but is no start-up
            pieces_of(video.path, 0, parts_in(video), Reading.ACTIVE)
        turns.spared = time.process_time() - before
        analysis = analyse(
            video, models, threads=1, progress=lambda done, _: turns.reach(int(done * video.rate))
        )
        turns.reach(sum(1 for _ in facetrail.Timeline.of(analysis, identifier).frames()))


def _run(job: Job) -> Cost:
    turns = Turns()
    if job.contender == "hindsight":
        _hindsight(job, turns)
        return turns.cost()
    ways = {
        "decoding": _decoding,
        "loop": lambda job: _loop(job, turns),
        "viola-jones": _viola_jones,
        "live": _live,
    }
    for frames, _ in enumerate(islice(ways[job.contender](job), job.frames)):
        turns.reach(frames)
    return turns.cost()


def peak_megabytes() -> float:
    """Linux's `ru_maxrss` starts from the parent's size, so its own counter is read there."""
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def work() -> None:
    print(json.dumps(asdict(_run(Job(**json.loads(sys.argv[1]))))))
