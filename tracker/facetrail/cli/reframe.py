"""`facetrail reframe`"""

import contextlib
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from facetrail.cli import options
from facetrail.cli.console import progress_bar
from facetrail.core.errors import InputError
from facetrail.core.home import data_folder
from facetrail.core.settings import Settings
from facetrail.media.outputs import make_folder
from facetrail_models.devices import Device

if TYPE_CHECKING:
    from facetrail import Subject, Timeline
    from facetrail.redaction import Choice
    from facetrail.reframing.crops import Crops

log = logging.getLogger(__name__)

WORTH_SAYING = 0.03  # of a followed face's frames, in which it is not whole


def reframe(
    video: Annotated[Path, typer.Argument(help="A video file.")],
    out: Annotated[Path, typer.Option(help="Write the cropped video here.")],
    aspect: Annotated[
        str, typer.Option(metavar="WIDTH:HEIGHT", help="The shape to crop to.")
    ] = "9:16",
    follow: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WHO",
            help="Follow this name or id. More may follow. Default: whoever is most prominent.",
        ),
    ] = None,
    more: Annotated[list[str] | None, typer.Argument(metavar="WHO", hidden=True)] = None,
    min_face: options.MinFace = None,
    models: options.Models = None,
    threads: options.Cores = None,
    device: options.DeviceChoice = Device.CPU,
) -> None:
    """Crop a video to another shape, and keep faces in it."""
    import facetrail
    from facetrail.redaction import Choice
    from facetrail.reframing.crops import parse_aspect
    from facetrail.reframing.video import check_paths

    ratio, settings = parse_aspect(aspect), Settings(min_face=min_face)
    if more and not follow:
        raise InputError(f"reframe takes one video, so '{more[0]}' is one too many")
    check_paths(video, out)
    words = [*(follow or []), *(more or [])]
    stored = words or data_folder().exists()  # with no names or edits, it should not make one
    with (
        facetrail.VideoFile(video) as source,
        facetrail.Gallery() if stored else contextlib.nullcontext() as gallery,
        progress_bar() as progress,
    ):
        choice = Choice.of(words, gallery) if gallery else Choice()
        model_set = options.open_models(models, device=device)
        make_folder(out.parent)
        task = progress.add_task("Finding faces", total=source.duration)

        def reach(seconds: float) -> None:
            progress.update(task, completed=seconds)

        timeline = facetrail.timeline(
            source, model_set, gallery, settings, threads=threads, progress=reach
        )
        chosen = _chosen(choice, timeline)
        progress.reset(task, description="Reframing")
        crops = facetrail.reframe(timeline, video, out, ratio, chosen, threads, reach)
    if source.problem:
        log.warning("%s", source.problem)
    if not timeline.subjects:
        log.warning("No face was found, so the crop stays in the middle.")
    _say_who_is_left_out(chosen, crops)
    print("Wrote {}, at {:.0f}×{:.0f}.".format(out, *crops.boxes[0, 2:]))


def _chosen(choice: "Choice", timeline: "Timeline") -> list["Subject"]:
    """To follow somebody else in the place of all who were asked for would be a wrong result."""
    chosen = choice.chosen(timeline)
    for name in sorted(choice.names - {each.name for each in chosen}):
        if not chosen:
            raise InputError(f"{name} was not recognised in this video; replay lists its ids")
        log.warning("%s was not recognised in this video, and is not followed.", name)
    return chosen


def _say_who_is_left_out(chosen: list["Subject"], crops: "Crops") -> None:
    for subject in chosen:
        if (share := 1 - crops.holds(subject.boxes).mean()) > WORTH_SAYING:
            text = "The face of %s is not whole in %.0f%% of its frames. Try another --aspect."
            log.warning(text, subject.label, 100 * share)
