"""`facetrail blur`"""

import contextlib
import functools
import logging
from collections.abc import Callable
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
from facetrail.media.outputs import check_outputs, make_folder
from facetrail_models.devices import Device

if TYPE_CHECKING:
    from facetrail import Gallery
    from facetrail.core.frame import Frame
    from facetrail.redaction import Choice, Redaction, Style
    from facetrail_models.sets import ModelSet

log = logging.getLogger(__name__)

CHECK = "before you share it: a face that was not found is not covered."

Write = Callable[[Path, Path], object]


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
    threads: options.Threads = options.DEFAULT_THREADS,
    device: options.DeviceChoice = Device.CPU,
) -> None:
    """Hide the faces in a video or in photos: all, all but some, or only some."""
    from facetrail import Gallery
    from facetrail.media.address import refuse_address
    from facetrail.media.folders import is_photo, is_video
    from facetrail.recognition.identifier import Identifier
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
        model_set = options.open_models(models or "pretrained", threads, device)
        video = functools.partial(
            _video, model_set, gallery, choice, Style(style), min_face, threads, ignore_edits
        )
        if not photo and not source.is_dir():
            video(source, out)
            print(f"Wrote {out}. Watch it {CHECK}")
            return
        identifier = Identifier(model_set, gallery) if choice else None
        redactor = PhotoRedactor(model_set, identifier, choice, min_face)
        _photos(source, out, functools.partial(redactor.write, style=Style(style)), video)


def _photos(source: Path, out: Path, photo: Write, animation: Write) -> None:
    from facetrail.media import animations
    from facetrail.media.folders import find_files, is_picture
    from facetrail.media.photos import is_animation
    from facetrail.redaction.photos import FORMATS

    if not source.is_dir():
        photo(source, out)
        print(f"Wrote {out}. Look at it {CHECK}")
        return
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

    def cover(write: Write, path: Path) -> bool:
        make_folder(targets[path].parent)
        try:
            write(path, targets[path])
        except (InputError, SourceError) as error:
            log.warning("Left out: %s", error)
            return False
        return True

    with progress_bar() as progress:
        stills = [path for path in targets if path not in moving]
        written = sum(cover(photo, p) for p in progress.track(stills, description="Covering faces"))
    written += sum(cover(animation, path) for path in sorted(moving))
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
    from facetrail.library.repository import saved_decisions
    from facetrail.library.videos import timeline
    from facetrail.media.outputs import check_suffix
    from facetrail.recognition.identifier import Identifier
    from facetrail.redaction import Redaction, survey_once, write_video
    from facetrail.redaction.plan import OUTPUTS
    from facetrail.redaction.surveying import thorough_detector

    with VideoFile(path, threads) as video, progress_bar() as progress:
        thorough_detector(models)  # these three refuse before the long passes, not after them
        check_suffix(out, OUTPUTS)
        make_folder(out.parent)
        task = progress.add_task("Telling people apart", total=video.duration)

        def watch(frame: "Frame") -> None:
            progress.update(task, completed=frame.time)

        people = None
        if gallery and (choice or saved_decisions(gallery, path)):
            people = timeline(path, models, gallery, watch=lambda result: watch(result.frame))
            if choice:
                choice.chosen(people)  # refuses an id that the video lacks
            if choice and not choice.only:  # a saved Hide gives way to --keep
                edits = tuple(each for each in people.decisions if each.verb is not Verb.HIDE)
                people = replace(people, log=edits)
        progress.reset(task, description="Finding faces")
        footage = survey_once(
            video, models, min_face, watch, embed=bool(people), watch_embedding=watch
        )
        redaction = Redaction(footage)
        if people:
            judge = Identifier(models, gallery)
            redaction = Redaction(footage, people, judge, choice, edits_show=not ignore_edits)
        progress.reset(task, description="Covering them")
        write_video(out, video, redaction, style, threads, watch)
    if video.problem:
        log.warning("%s", video.problem)
    if count := footage.crowded.any(axis=1).sum():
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
