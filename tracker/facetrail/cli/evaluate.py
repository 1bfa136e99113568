"""`facetrail evaluate`"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from facetrail.cli import options
from facetrail.cli.console import print_tables, progress_bar
from facetrail.core.errors import OutputError
from facetrail.core.settings import MatcherKind, Settings
from facetrail.media.outputs import check_outputs
from facetrail_models.devices import Device

if TYPE_CHECKING:
    from facetrail.evaluation.clips import LabelledClip

ClipFolder = Annotated[
    Path, typer.Argument(help="A folder with a video and its truth, or a folder of such folders.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of the table.")]


def evaluate(
    folder: ClipFolder,
    report: Annotated[Path | None, typer.Option(help="Write an HTML report here.")] = None,
    as_json: AsJson = False,
    fps: options.Fps = None,
    models: options.Models = None,
    detector: options.Detector = None,
    detect_every: options.DetectEvery = None,
    min_face: options.MinFace = None,
    flow: options.Flow = True,
    kalman: options.Kalman = True,
    false_name_rate: options.FalseNameRate = Settings.false_name_rate,
    matcher: options.Matcher = MatcherKind.NEAREST,
    threads: options.Cores = None,
    device: options.DeviceChoice = Device.CPU,
) -> None:
    """Replay clips, and score the live answer and the timeline against their truth."""
    from facetrail.evaluation.clips import find_clips
    from facetrail.evaluation.report import Reviewed, pictures_per_clip, write_evaluation
    from facetrail.evaluation.runs import Bench, Run
    from facetrail.evaluation.scorer import score_tables

    settings = Settings(detector, detect_every, min_face, flow, kalman, false_name_rate, matcher)
    clips = find_clips(folder, fps)
    check_output(report, clips)
    pictures = pictures_per_clip(len(clips)) if report else None
    loaded = options.open_models(models, device=device)
    with Bench(loaded) as bench, progress_bar() as progress:
        task = progress.add_task("Evaluating", total=len(clips))
        evaluated = bench.evaluate(
            clips, settings, pictures, threads, lambda done: progress.update(task, completed=done)
        )
        results = list(zip(clips, evaluated, strict=True))
    runs = {clip.name: run for clip, (run, _) in results}

    if as_json:
        by_clip = {name: run.to_json() for name, run in runs.items()}
        total = Run.total(list(runs.values())).to_json()
        print(json.dumps({"models": loaded.name, "clips": by_clip, "total": total}, indent=2))
    else:
        final = {name: run.final.scores for name, run in runs.items() if run.final}
        print_tables(score_tables({name: run.scores for name, run in runs.items()}, final))
    if report:
        reviewed = {c.name: Reviewed(c.truth, run, log) for c, (run, log) in results if log}
        write_evaluation(report, folder.resolve().name, loaded.name, settings, reviewed)


def check_output(path: Path | None, clips: Sequence["LabelledClip"]) -> None:
    """Before a long run, refuse an output that is one of its inputs or cannot be written."""
    from facetrail.media.folders import files_in

    photos = [file for people in {c.people for c in clips} if people for file in files_in(people)]
    check_outputs([path], [*photos, *(file for clip in clips for file in clip.files)])
    if path and (path.is_dir() or not path.resolve().parent.is_dir()):
        reason = "it is a folder" if path.is_dir() else "its folder does not exist"
        raise OutputError(f"cannot write {path}: {reason}")
