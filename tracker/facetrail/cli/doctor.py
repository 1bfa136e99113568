"""`facetrail doctor`"""

import functools

import typer

from facetrail.cli import options
from facetrail_models.devices import Device


def doctor(models: options.Models = None, device: options.DeviceChoice = Device.CPU) -> None:
    """Check the install, and say how to fix each problem. It downloads nothing."""
    from facetrail.cli import checkup

    checks: dict[str, checkup.Check] = {
        "Libraries": checkup.check_libraries,
        "OpenCV": checkup.check_opencv,
        "Models": functools.partial(checkup.check_models, models, device),
        "Window": checkup.check_window,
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
