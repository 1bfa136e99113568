"""`facetrail doctor`"""

import functools
import importlib.util
import os
import subprocess
import sys
from typing import TYPE_CHECKING

import typer

from facetrail.cli import options
from facetrail_models.devices import Device

if TYPE_CHECKING:
    from facetrail.cli.checkup import Diagnosis


def doctor(models: options.Models = None, device: options.DeviceChoice = Device.CPU) -> None:
    """Check the install, and say how to fix each problem. It downloads nothing."""
    from facetrail.cli import checkup

    checks: dict[str, checkup.Check] = {
        "Libraries": checkup.check_libraries,
        "OpenCV": checkup.check_opencv,
        "Models": functools.partial(checkup.check_models, models, device),
        "Window": check_window,
        "Cameras": checkup.check_cameras,
        "Data folder": checkup.check_data_folder,
    }
    states = []
    for subject, found in checkup.run_checks(checks):
        states.append(found.state)
        print(f"{found.state:9}{subject}: {found.text}", flush=True)
        if found.fix:
            print(f"{'':9}Fix: {found.fix}", flush=True)
    if checkup.Health.PROBLEM in states:
        raise typer.Exit(1)


def check_window() -> "Diagnosis":
    from facetrail.cli.checkup import Diagnosis, Health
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
