"""`facetrail sweep`"""

import itertools
import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from facetrail.cli import options
from facetrail.cli.console import print_table, progress_bar
from facetrail.cli.evaluate import AsJson, ClipFolder, check_output
from facetrail.core.errors import InputError
from facetrail.core.settings import DetectorKind, Settings
from facetrail.media.outputs import check_suffix
from facetrail_models.devices import Device

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
WARM_UP = 2.0  # s of video, so that the first point does not pay for what is compiled on first use


class Parts(StrEnum):
    BOTH = "both"
    FLOW = "flow"
    KALMAN = "kalman"
    NEITHER = "neither"


def sweep(
    folder: ClipFolder,
    plot: Annotated[Path | None, typer.Option(help="Draw the plot here: PNG, SVG or PDF.")] = None,
    as_json: AsJson = False,
    detect_every: Annotated[
        str, typer.Option(metavar="N,N,...", help="The values of N. auto is the default pace.")
    ] = "auto,1,4,8,16",
    detector: Annotated[
        list[DetectorKind] | None,
        typer.Option(help="A detector to try; may be repeated. Default: all that the set has."),
    ] = None,
    parts: Annotated[
        list[Parts] | None,
        typer.Option(help="Which of flow and Kalman are on; may be repeated. Default: all four."),
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(min=0.1, help="Use only this much of each clip.")
    ] = None,
    models: options.Models = None,
    min_face: options.MinFace = None,
    threads: options.Threads = options.DEFAULT_THREADS,
    device: options.DeviceChoice = Device.CPU,
) -> None:
    """Compare quality and CPU cost over N, the detector, and flow and Kalman on or off."""
    from facetrail.detection.factory import make_detector
    from facetrail.evaluation.clips import find_clips
    from facetrail.evaluation.runs import Bench, Run
    from facetrail.evaluation.sweep import Point, sweep_table, write_plot

    intervals = _intervals(detect_every)
    if plot:
        check_suffix(plot, PLOT_SUFFIXES)
    clips = find_clips(folder)
    check_output(plot, clips)
    loaded = options.open_models(models, threads, device)
    detectors = detector or (list(DetectorKind) if loaded.yunet else [DetectorKind.VIOLA_JONES])
    for kind in detectors:
        make_detector(loaded, kind)  # refuses one that the set lacks, before the long run
    grid = dict.fromkeys(
        Settings(
            kind,
            every,
            min_face,
            flow=on in (Parts.BOTH, Parts.FLOW),
            kalman=on in (Parts.BOTH, Parts.KALMAN),
        )
        for kind, on, every in itertools.product(detectors, parts or list(Parts), intervals)
    )
    with Bench(loaded, threads) as bench, progress_bar() as progress:
        for kind in detectors:
            bench.run(clips[0], Settings(kind, min_face=min_face), seconds=WARM_UP)
        points = [
            Point(settings, Run.total([bench.run(c, settings, seconds=seconds) for c in clips]))
            for settings in progress.track(grid, description="Sweeping")
        ]

    if as_json:
        rows = [point.to_json() for point in points]
        print(json.dumps({"models": loaded.name, "points": rows}, indent=2))
    else:
        print_table(*sweep_table(points))
    if plot:
        write_plot(plot, folder.resolve().name, points)


def _intervals(typed: str) -> list[int | None]:
    words = typed.lower().replace(",", " ").split()
    if not words or not all(word == "auto" or word.isdecimal() for word in words):
        raise InputError(f"--detect-every takes a list like auto,1,4, not {typed!r}")
    return [None if word == "auto" else int(word) for word in words]
