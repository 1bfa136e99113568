"""`facetrail gui`"""

from functools import partial
from typing import Annotated

import typer

from facetrail.cli import options
from facetrail_models.devices import Device


def gui(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SOURCE]...",
            help="Video files, rtsp:// or http:// addresses, or webcams (webcam, webcam:NAME, 0). "
            "Default: the webcam used last.",
        ),
    ] = None,
    liveness: options.Liveness = False,
    models: options.Models = None,
    threads: options.Cores = None,
    device: options.DeviceChoice = Device.CPU,
) -> None:
    """Open the window: see names on live video, and click a face to teach it.

    FACETRAIL_CAMERA_USERNAME and FACETRAIL_CAMERA_PASSWORD log in to the addresses given here.
    """
    from facetrail_ui.display import start_qt

    application = start_qt()

    from facetrail.cameras.sources import parse_source
    from facetrail_ui.app import run

    parsed = [parse_source(source, **options.camera_login(source)) for source in sources or []]
    run(application, parsed, models, partial(options.open_models, device=device), threads, liveness)
