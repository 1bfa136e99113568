"""`facetrail blur`"""

import contextlib
import itertools
import logging
from pathlib import Path
from typing import Annotated

import typer

from facetrail.cli import options
from facetrail.cli.console import progress_bar
from facetrail.core.errors import InputError
from facetrail.media.outputs import check_outputs
from facetrail_models.devices import Device

log = logging.getLogger(__name__)


def blur(
    video: Annotated[Path, typer.Argument(help="A video file.")],
    out: Annotated[Path, typer.Option(help="Write the covered video here.")],
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Leave this enrolled person visible. More may follow."),
    ] = None,
    more_names: Annotated[list[str] | None, typer.Argument(metavar="NAME", hidden=True)] = None,
    min_face: Annotated[
        float | None,
        typer.Option(metavar="PX", help="The smallest face to find. Default: 13, or 26 in 4K."),
    ] = None,
    models: options.Models = None,
    threads: options.Threads = options.DEFAULT_THREADS,
    device: options.DeviceChoice = Device.CPU,
) -> None:
    """Hide every face in a video, except those of the people kept."""
    from facetrail import Gallery, VideoFile, VideoWriter
    from facetrail.detection.merging import MAX_FACES
    from facetrail.redaction.painting import covered_planes
    from facetrail.redaction.survey import Survey

    if more_names and not keep:
        raise InputError(f"blur takes one video, so '{more_names[0]}' is one too many")
    if video.exists() and not video.is_file() and not video.is_dir():
        raise InputError(f"{video} is not a file, and blur must read its video twice")
    with contextlib.ExitStack() as stack:
        source = stack.enter_context(VideoFile(video, threads))
        gallery = stack.enter_context(Gallery()) if keep else None
        check_outputs([out], [video])
        model_set = options.open_models(models or "pretrained", threads, device)
        survey = Survey(model_set, gallery, [*(keep or []), *(more_names or [])], min_face)
        writer = stack.enter_context(VideoWriter(out, source, threads))
        progress = stack.enter_context(progress_bar())
        task = progress.add_task("Finding faces", total=source.duration)
        for frame in source:
            survey.add(frame)
            progress.update(task, completed=frame.time)
        plan, problem = survey.plan(), source.problem
        source.seek(0)
        progress.reset(task, description="Covering them")
        # A file that is still being recorded has frames by now that nobody has looked at.
        for frame in itertools.islice(source, survey.frames):
            writer.write_planes(frame, covered_planes(frame, plan.at(frame.time)))
            progress.update(task, completed=frame.time)
    if problem:
        log.warning("%s", problem)
    if survey.crowded:
        log.warning(
            "%d frames show %d faces or more, and are covered whole.",
            len(survey.crowded),
            MAX_FACES,
        )
    for name in survey.never_kept():
        log.warning("%s was never recognised for sure, so is covered wherever they appear.", name)
    print(f"Wrote {out}. Watch it before you share it: a face that was not found is not covered.")
