"""`facetrail blur`"""

import contextlib
import functools
import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from facetrail.cli import options
from facetrail.cli.console import progress_bar
from facetrail.core.errors import FacetrailError, InputError, SourceError
from facetrail.core.home import data_folder
from facetrail.core.settings import Settings
from facetrail.media.outputs import check_outputs, make_folder, replacing
from facetrail_models.devices import Device

if TYPE_CHECKING:
    from facetrail import Gallery
    from facetrail.redaction import Choice, PhotoRedactor, Redaction, Style
    from facetrail_models.sets import ModelSet

log = logging.getLogger(__name__)

CHECK = "before you share it: a face that was not found is not covered."


class StyleName(StrEnum):
    """`redaction.Style`, which would slow the start of every command to import."""

    BLUR = "blur"
    SOLID = "solid"
    MOSAIC = "mosaic"


def blur(
    source: Annotated[Path, typer.Argument(help="A video, a photo or a folder of photos.")],
    out: Annotated[Path, typer.Option(help="Write the covered video, photo or folder here.")],
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="WHO", help="Leave this name or id visible. More may follow."),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="WHO", help="Hide just this name or id. More may follow."),
    ] = None,
    more: Annotated[list[str] | None, typer.Argument(metavar="WHO", hidden=True)] = None,
    style: Annotated[
        StyleName, typer.Option(help="How a cover looks. None shows anything of the face.")
    ] = StyleName.BLUR,
    ignore_edits: Annotated[
        bool,
        typer.Option("--ignore-edits", help="Also hide the faces that saved edits leave visible."),
    ] = False,
    min_face: Annotated[
        float | None,
        typer.Option(metavar="PX", help="The smallest face to find. Default: 14, or 28 in 4K."),
    ] = None,
    models: options.Models = None,
    threads: options.Cores = None,
    device: options.DeviceChoice = Device.CPU,
) -> None:
    """Hide the faces in a video or in photos: all, all but some, or only some."""
    from facetrail import Gallery
    from facetrail.core.threads import cores
    from facetrail.media.address import refuse_address
    from facetrail.media.folders import is_photo, is_video
    from facetrail.recognition.gallery_copy import GalleryCopy
    from facetrail.redaction import Choice, PhotoRedactor, Style
    from facetrail.redaction.photos import FORMATS

    refuse_address(source, InputError)
    Settings(min_face=min_face)  # refuses one that is out of range
    if keep and only:
        raise InputError("give --keep or --only, not both")
    if more and not (keep or only):
        raise InputError(f"blur takes one video, photo or folder, so '{more[0]}' is one too many")
    if source.exists() and not source.is_file() and not source.is_dir():
        raise InputError(f"{source} is not a file, and blur must read it twice")
    check_outputs([out], [source])
    words = [*(keep or only or []), *(more or [])]
    # A photo that cannot be read, such as a raw file, is told why.
    photo = is_photo(source) or (out.suffix.lower() in FORMATS and not is_video(source))
    # Without a data folder there are no saved edits, and hiding everyone should not make one.
    stored = words or (not photo and data_folder().exists())
    with Gallery() if stored else contextlib.nullcontext() as gallery:
        choice = Choice.of(words, gallery, only=bool(only)) if gallery and words else None
        model_set = options.open_models(models or "pretrained", device=device)
        threads = threads or cores()
        video = functools.partial(
            _video, model_set, gallery, choice, Style(style), min_face, threads, ignore_edits
        )
        if not photo and not source.is_dir():
            video(source, out)
            print(f"Wrote {out}. Watch it {CHECK}")
            return
        people = GalleryCopy.of(gallery, model_set) if gallery and choice else None
        redactor = PhotoRedactor(model_set, people, choice, min_face)
        if source.is_dir():
            _folder(source, out, redactor, Style(style), threads, video)
        else:
            redactor.write(source, out, Style(style))
            print(f"Wrote {out}. Look at it {CHECK}")


def _folder(
    source: Path,
    out: Path,
    redactor: "PhotoRedactor",
    style: "Style",
    threads: int,
    animation: Callable[[Path, Path], None],
) -> None:
    from facetrail.core.workers import WorkerCrashError, Workers
    from facetrail.media import animations
    from facetrail.media.folders import find_files, is_picture
    from facetrail.media.photos import is_animation
    from facetrail.redaction.photos import FORMATS

    if out.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{out} lies in {source}; choose a folder outside it")
    found = find_files([source], is_picture)
    targets = {path: out / path.relative_to(source) for path in found}
    if not targets:
        raise InputError(f"{source} holds no photo")
    moving = set(filter(is_animation, targets))
    for path, target in targets.items():
        if target.suffix.lower() not in (animations.FORMATS if path in moving else FORMATS):
            targets[path] = target.with_name(f"{target.name}.png")
    check_outputs(targets.values(), targets)

    written = 0

    @contextlib.contextmanager
    def attempt(path: Path) -> Iterator[None]:
        nonlocal written
        make_folder(targets[path].parent)
        try:
            yield
            written += 1
        except (InputError, SourceError) as error:
            log.warning("Left out: %s", error)
        except WorkerCrashError as error:
            log.warning("Left out: %s: %s", path, error)

    # Workers write no file, so that ending them leaves none behind.
    stills = [pair for pair in targets.items() if pair[0] not in moving]
    work = functools.partial(redactor.encoded, style=style)
    with Workers(work, threads) as workers, progress_bar() as progress:
        jobs = workers.jobs(stills)
        for job in progress.track(jobs, len(stills), description="Covering faces"):
            with attempt(job.item[0]), replacing(job.item[1]) as scratch:
                scratch.write_bytes(job.result())
    for path in sorted(moving):
        with attempt(path):
            animation(path, targets[path])
    print(f"Wrote {written} of {len(targets)} photos to {out}. Look at each {CHECK}")
    if written < len(targets):
        raise FacetrailError(f"{len(targets) - written} of the photos could not be read")


def _video(
    models: "ModelSet",
    gallery: "Gallery | None",
    choice: "Choice | None",
    style: "Style",
    min_face: float | None,
    threads: int,
    ignore_edits: bool,
    path: Path,
    out: Path,
) -> None:
    from facetrail import VideoFile
    from facetrail.core.decisions import Verb
    from facetrail.detection.merging import MAX_FACES
    from facetrail.detection.thorough import thorough_detector
    from facetrail.library.repository import saved_decisions
    from facetrail.library.videos import timeline
    from facetrail.media.outputs import check_suffix
    from facetrail.recognition.identifier import Identifier
    from facetrail.redaction import Redaction, survey, write_video
    from facetrail.redaction.writing import OUTPUTS

    with VideoFile(path, threads) as video, progress_bar() as progress:
        thorough_detector(models)  # these three refuse before the long passes, not after them
        check_suffix(out, OUTPUTS)
        make_folder(out.parent)
        task = progress.add_task("Telling people apart", total=video.duration)

        def reach(seconds: float) -> None:
            progress.update(task, completed=seconds)

        people = None
        if gallery and (choice or saved_decisions(gallery, path)):
            # A name must be sure, which every frame helps. Ids are those that `replay` prints.
            skim = not choice or bool(choice.ids)
            people = timeline(path, models, gallery, skim=skim, threads=threads, progress=reach)
            if choice:
                choice.chosen(people)  # refuses an id that the video lacks
            if choice and not choice.only:  # a saved Hide gives way to --keep
                edits = tuple(each for each in people.decisions if each.verb is not Verb.HIDE)
                people = replace(people, log=edits)
        progress.reset(task, description="Finding faces")
        found = survey(video, models, min_face, embed=bool(people), threads=threads, progress=reach)
        if people:
            judge = Identifier(models, gallery)
            redaction = Redaction(found, people, judge, choice, edits_show=not ignore_edits)
        else:
            redaction = Redaction(found)
        progress.reset(task, description="Covering them")
        write_video(out, video, redaction, style, threads, lambda frame: reach(frame.time))
    if video.problem:
        log.warning("%s", video.problem)
    if count := found.frames["crowded"].any(axis=1).sum():
        log.warning("%d frames show %d faces or more, and are covered whole.", count, MAX_FACES)
    _say_who_shows(path, redaction, choice)


def _say_who_shows(path: Path, redaction: "Redaction", choice: "Choice | None") -> None:
    from facetrail.core.times import clock_time

    people = redaction.timeline
    if choice:
        found = {s.name for s in choice.chosen(people) if choice.only or s.id in redaction.shown}
        result = "every face that may be theirs is covered" if choice.only else "is covered too"
        for name in sorted(choice.names - found):
            log.warning("%s was never recognised for sure, so %s.", name, result)
    if uncovered := redaction.uncovered():
        lines = (f"  {who}, {clock_time(start)}-{clock_time(end)}" for who, start, end in uncovered)
        heading = (
            f"Edits that were saved for {path} leave these visible; --ignore-edits hides them:"
        )
        for line in heading, *lines:
            log.warning("%s", line)
