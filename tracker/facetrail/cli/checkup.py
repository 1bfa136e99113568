"""The checks behind `facetrail doctor`. None opens a connection or a camera.

Libraries are imported inside the checks, since any of them may be the broken one.
"""

import contextlib
import importlib
import importlib.metadata
import importlib.util
import multiprocessing
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from facetrail.core.errors import FacetrailError
from facetrail.core.home import data_folder
from facetrail.storage.connections import UnusableStoreError
from facetrail.storage.database import Database, count_contents
from facetrail.storage.folder import STORE_FILE
from facetrail.storage.formats import verify
from facetrail_models.devices import Device
from facetrail_models.errors import InputScaleError, ModelError

OPENCV = "opencv-contrib-python-headless"
OPENCV_WHEELS = OPENCV, "opencv-contrib-python", "opencv-python", "opencv-python-headless"
LIBRARIES = {
    "numpy": "numpy",
    "av": "av",
    "PIL.Image": "pillow",
    "pillow_heif": "pillow-heif",
    "onnx": "onnx",
    "onnxruntime": "onnxruntime",
    "scipy.optimize": "scipy",
}
"""Those with native code, by module, and the package of each. OpenVINO is optional."""
LITTLE_ROOM = 200_000_000  # bytes; a few thousand sightings
DEVICES = Path("/dev")


class Health(StrEnum):
    OK = "ok"
    NOTE = "note"
    """Something optional is absent."""
    PROBLEM = "problem"


@dataclass(frozen=True)
class Diagnosis:
    state: Health
    text: str
    fix: str | None = None


Check = Callable[[], Diagnosis]


def run_checks(checks: Mapping[str, Check]) -> Iterator[tuple[str, Diagnosis]]:
    """They run in another process, so that a library which crashes is one more finding."""
    waiting = list(checks)
    while waiting:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            try:
                while waiting:
                    subject = waiting.pop(0)
                    yield subject, pool.submit(_diagnose, checks[subject]).result()
            except BrokenProcessPool:
                yield subject, _broken("a library crashed")


def _diagnose(check: Check) -> Diagnosis:
    try:
        return check()
    except FacetrailError as error:
        return Diagnosis(Health.PROBLEM, str(error))
    except Exception as error:  # a broken install may raise anything
        return _broken(f"cannot be checked ({_first_line(error)})")


def _broken(text: str) -> Diagnosis:
    fix = "fix any problem above; if there is none, install facetrail in a new virtual environment"
    return Diagnosis(Health.PROBLEM, text, fix)


def _first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".strip().splitlines()[0]


def check_libraries() -> Diagnosis:
    libraries = LIBRARIES | (
        {"openvino": "openvino"} if importlib.util.find_spec("openvino") else {}
    )
    for module, package in libraries.items():
        try:
            importlib.import_module(module)
        except Exception as error:
            text = f"{package} cannot be loaded ({_first_line(error)})"
            return Diagnosis(Health.PROBLEM, text, f"pip install --force-reinstall {package}")
    return Diagnosis(Health.OK, ", ".join(libraries.values()))


def check_opencv() -> Diagnosis:
    """All of OpenCV's wheels write the same files, so removing only the second breaks the first."""
    wheels = [wheel for wheel in OPENCV_WHEELS if _is_installed(wheel)]
    fix = f'pip install --force-reinstall --no-deps "{OPENCV}>=5.1,<6"'
    if others := [wheel for wheel in wheels if wheel != OPENCV]:
        fix = f"pip uninstall -y {' '.join(others)} && {fix}"
        text = f"{' and '.join(others)} must not be installed: it overwrites {OPENCV}"
        return Diagnosis(Health.PROBLEM, text, fix)
    try:
        import cv2

        version = cv2.__version__
    except Exception as error:
        return Diagnosis(Health.PROBLEM, f"cv2 cannot be loaded ({_first_line(error)})", fix)
    if not hasattr(cv2, "CascadeClassifier") or not hasattr(cv2, "HOGDescriptor"):
        return Diagnosis(Health.PROBLEM, f"cv2 {version} has no Haar cascades or HOG", fix)
    return Diagnosis(Health.OK, f"version {version}")


def _is_installed(package: str) -> bool:
    return any(importlib.metadata.distributions(name=package))


def check_models(choice: str | None, device: Device) -> Diagnosis:
    """Load and calibrate the set that other commands would, if it is on this machine."""
    from facetrail.cli.options import DEFAULT_THREADS, open_models
    from facetrail.detection.factory import make_detector
    from facetrail.recognition.calibration import calibration_for
    from facetrail.recognition.fusion import FusedEmbedder
    from facetrail_models import hub
    from facetrail_models.sets import WEIGHTS

    absent = choice in (None, "pretrained") and not all(map(hub.cached, (hub.YUNET, hub.SFACE)))
    try:
        models = open_models(
            "builtin" if absent else choice or "pretrained", DEFAULT_THREADS, device
        )
        make_detector(models)
        calibration_for(FusedEmbedder(models))
    except InputScaleError as error:
        return Diagnosis(Health.PROBLEM, error.problem, error.fix)
    except ModelError as error:
        fix = "get the files again, or name another set in --models or FACETRAIL_MODELS"
        return Diagnosis(Health.PROBLEM, str(error), fix)
    if not absent:
        borrowed = models.yunet and models.embedder.path.parent == WEIGHTS
        name = f"{models.name} with the built-in embedder" if borrowed else models.name
        return Diagnosis(Health.OK, f"{name}, on {device}")
    return Diagnosis(
        Health.PROBLEM if choice else Health.NOTE,
        "the pretrained set has not been downloaded; the weaker built-in set works",
        "run 'facetrail demo --models pretrained' while huggingface.co can be reached",
    )


def check_window() -> Diagnosis:
    from facetrail_ui.display import check_qt

    if importlib.util.find_spec("PyQt6") is None:
        return Diagnosis(Health.NOTE, "PyQt6 is not installed", "pip install PyQt6")
    check_qt()
    screens = "DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"
    if sys.platform == "linux" and not any(map(os.environ.get, screens)):
        fix = "use a desktop or 'ssh -X', or else 'facetrail serve' and a browser"
        return Diagnosis(Health.NOTE, "Qt loads, but there is no display", fix)
    # Where Qt cannot start, it ends its process after one line of ours.
    start = "from facetrail_ui.display import start_qt; start_qt()"
    trial = subprocess.run([sys.executable, "-P", "-c", start], capture_output=True, text=True)
    if trial.returncode:
        said = trial.stderr.strip().rpartition("\n")[2].removeprefix("facetrail: ")
        return Diagnosis(Health.PROBLEM, said or "Qt crashed as it started")
    return Diagnosis(Health.OK, "Qt starts")


def check_cameras() -> Diagnosis:
    from facetrail.cameras.webcams import list_webcams

    nodes = sorted(DEVICES.glob("video[0-9]*"))
    if forbidden := [str(node) for node in nodes if not os.access(node, os.R_OK | os.W_OK)]:
        fix = "sudo usermod -aG video $USER, then log in again"
        return Diagnosis(Health.PROBLEM, f"you may not open {', '.join(forbidden)}", fix)
    if webcams := list_webcams():
        return Diagnosis(Health.OK, ", ".join(map(str, webcams)))
    fix = "plug one in, and on macOS or Windows allow it under Privacy in the system's settings"
    return Diagnosis(Health.NOTE, "no webcam was found; files and network cameras need none", fix)


def check_data_folder() -> Diagnosis:
    """It creates nothing, and reads the whole store."""
    folder = data_folder().absolute()
    store, elsewhere = folder / STORE_FILE, "or set FACETRAIL_HOME to another folder"
    nearest = next(filter(os.path.lexists, (store, *store.parents)))
    place = folder if nearest == store else nearest
    if not place.is_dir():
        return Diagnosis(Health.PROBLEM, f"{place} is not a folder", f"move it away, {elsewhere}")
    for path in place, nearest:
        if not os.access(path, os.R_OK | os.W_OK):
            fix = f"run facetrail as its owner, change its permissions, {elsewhere}"
            return Diagnosis(Health.PROBLEM, f"you may not write to {path}", fix)
    if (free := shutil.disk_usage(place).free) < LITTLE_ROOM:
        text = f"the disk of {folder} has only {free / 1e6:.0f} MB free"
        return Diagnosis(Health.PROBLEM, text, f"make room, {elsewhere}")
    if nearest != store:
        return Diagnosis(Health.OK, f"{folder} has no store yet")
    try:
        with contextlib.closing(Database(folder)) as database, database.reading() as db:
            verify(db, store)
            text = f"{folder} holds {count_contents(db)}"
    except UnusableStoreError as error:
        fix = f"run 'facetrail restore BACKUP.zip --replace', {elsewhere}"
        return Diagnosis(Health.PROBLEM, str(error), fix if error.damaged else None)
    return Diagnosis(Health.OK, text)
