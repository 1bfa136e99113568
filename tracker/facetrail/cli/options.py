"""The options that several commands share."""

import contextlib
import math
import re
from typing import TYPE_CHECKING, Annotated

import typer

from facetrail.core.errors import InputError
from facetrail.core.settings import DetectorKind, MatcherKind
from facetrail_models.devices import Device

if TYPE_CHECKING:
    from facetrail.core.geometry import Box
    from facetrail_models.sets import ModelSet

DEFAULT_THREADS, MAX_THREADS = 1, 256

Models = Annotated[
    str | None,
    typer.Option(
        envvar="FACETRAIL_MODELS",
        metavar="SET",
        help="pretrained (the default), builtin, or a model folder.",
    ),
]
Threads = Annotated[
    int, typer.Option(min=1, max=MAX_THREADS, help="Threads for decoding and image processing.")
]
Cores = Annotated[
    int | None,
    typer.Option(
        "--threads", min=1, max=MAX_THREADS, help="How many cores to use. Default: all of them."
    ),
]
DeviceChoice = Annotated[Device, typer.Option("--device", help="Where the networks run.")]
Detector = Annotated[
    DetectorKind | None, typer.Option(help="The face detector. Default: the model set's own.")
]
DetectEvery = Annotated[
    int | None,
    typer.Option(
        min=1,
        metavar="N",
        help="Search the whole frame every N frames. Default: by the clock, where it changed.",
    ),
]
MinFace = Annotated[
    float | None,
    typer.Option(metavar="PX", help="The smallest face to find. Default: 24, or 40 in 1080p."),
]
Fps = Annotated[
    float | None,
    typer.Option(metavar="RATE", help="Of a folder of images. Default: its seqinfo.ini's, or 30."),
]
Skim = Annotated[
    bool,
    typer.Option(help="Analyse 6 to 15 frames a second, and none while nothing happens."),
]
Flow = Annotated[bool, typer.Option(help="Follow faces by optical flow.")]
Liveness = Annotated[
    bool, typer.Option("--liveness", help="Tell living faces from printed photos of them.")
]
Kalman = Annotated[bool, typer.Option(help="Predict and smooth boxes.")]
FalseNameRate = Annotated[
    float,
    typer.Option(metavar="SHARE", help="The share of strangers that may be given a name."),
]
Matcher = Annotated[MatcherKind, typer.Option(help="How the closest person is chosen.")]
BoxText = Annotated[
    str | None,
    typer.Option(metavar="LEFT,TOP,WIDTH,HEIGHT", help="Use the face in this box, in pixels."),
]
Ray = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Spread the work over the Ray cluster at HOST:PORT."),
]


def open_models(models: str | None, threads: int = 1, device: Device = Device.CPU) -> "ModelSet":
    """Apply `--threads` to this process and load the model set."""
    from facetrail.core.threads import limit_threads
    from facetrail_models.sets import load_models

    limit_threads(threads)
    return load_models(models, device)


def camera_login(source: str) -> dict[str, str | None]:
    """From the environment, the `username` and `password` that an address leaves out."""
    from facetrail.service.config import from_environment

    lacking: tuple[str, ...] = ()
    if "://" in source and "@" not in source:
        lacking = "username", "password"
    elif "://" in source and source.count(":", 0, source.rindex("@")) == 1:
        lacking = ("password",)
    return {key: from_environment(f"FACETRAIL_CAMERA_{key.upper()}") for key in lacking}


def parse_box(text: str) -> "Box":
    """It also takes a box as JSON output has it: [left, top, width, height]."""
    from facetrail.core.geometry import Box

    with contextlib.suppress(ValueError, TypeError):
        box = Box(*map(float, re.split(r"[,;\s]+", text.strip("[]() "))))
        if all(map(math.isfinite, box)) and box.width > 0 and box.height > 0:
            return box
    raise InputError(f"--box takes LEFT,TOP,WIDTH,HEIGHT in pixels, such as 40,30,80,90: {text!r}")
