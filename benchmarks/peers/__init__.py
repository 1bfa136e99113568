"""Runs other people's face trackers, to compare with facetrail in the same benchmark.

They need another build of OpenCV than ours, so they live in a virtual environment of their own,
which is made on first use in `.venv` beside this file.
"""

import json
import os
import subprocess
import sys
import venv
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from facetrail.core.geometry import Box
from facetrail.core.results import FaceState, TrackedFace
from facetrail.evaluation.scorer import Scorer
from facetrail.evaluation.tracking import TrackingScores
from facetrail.evaluation.truth import read_truth
from facetrail.media.exports import MOT_ORIGIN
from facetrail.media.tables import read_table

PEERS = ("bytetrack", "ocsort", "face_recognition")

_HERE = Path(__file__).parent
_ENVIRONMENT = _HERE / ".venv"
_FACE_RECOGNITION = "face-recognition==1.3.0"
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


@dataclass(frozen=True)
class PeerRun:
    frames: int
    cpu_seconds: float
    """Of the whole process, decoding included, without start-up."""


def run_peer(
    peer: str, video: Path, detector: Path, mot: Path, frames: int | None = None
) -> PeerRun:
    """Run one of `PEERS` on one thread over the first `frames`, and write its tracks to `mot`.

    `detector` is YuNet's ONNX file.
    """
    command = [prepare(), _HERE / "track.py", peer, video, detector, mot]
    if frames is not None:
        command += ["--frames", str(frames)]
    done = subprocess.run(command, env=os.environ | _ONE_THREAD, check=True, stdout=subprocess.PIPE)
    return PeerRun(**json.loads(done.stdout))


def score_mot(mot: Path, truth: Path, frames: int) -> TrackingScores:
    """Score the first `frames` of a file of tracks."""
    faces = defaultdict(list)
    columns = "frame", "id", "left", "top", "width", "height"
    for row in read_table(mot, columns, numeric=True) if mot.stat().st_size else ():
        left, top, width, height = map(row.number, columns[2:])
        box = Box(left - MOT_ORIGIN, top - MOT_ORIGIN, width, height)
        face = TrackedFace(row.whole_number("id"), box, FaceState.DETECTED)
        faces[row.whole_number("frame")].append(face)
    scorer = Scorer(read_truth(truth))
    for number in range(1, frames + 1):
        scorer.add_faces(number, 0.0, faces[number])
    return scorer.scores(partial=True).tracking


def prepare() -> Path:
    """The peers' Python, after installing them if the requirements have changed."""
    python = _ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin") / "python"
    requirements, stamp = _HERE / "requirements.txt", _ENVIRONMENT / "installed.txt"
    wanted = requirements.read_text("utf-8") + _FACE_RECOGNITION
    if not stamp.exists() or stamp.read_text("utf-8") != wanted:
        print(f"Installing the peers in {_ENVIRONMENT}", file=sys.stderr)
        venv.create(_ENVIRONMENT, clear=True, with_pip=True)
        install = [python, "-m", "pip", "install", "--quiet", "--no-compile"]
        for packages in ["-r", requirements], ["--no-deps", _FACE_RECOGNITION]:
            subprocess.run([*install, *packages], check=True, stdout=sys.stderr)
        stamp.write_text(wanted, "utf-8")
    return python


def prepare_deface() -> list[Path]:
    """The `deface` command, in an environment of its own, with its fastest runtime."""
    environment = _HERE / ".venv-deface"
    programs = environment / ("Scripts" if os.name == "nt" else "bin")
    if not any(programs.glob("deface*")):
        print(f"Installing deface in {environment}", file=sys.stderr)
        venv.create(environment, clear=True, with_pip=True)
        install = [programs / "python", "-m", "pip", "install", "--quiet", "--no-compile"]
        subprocess.run([*install, "deface==1.5.0", "onnx", "onnxruntime"], check=True)
    return [programs / "python", _HERE / "run_deface.py"]
