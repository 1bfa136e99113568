"""`facetrail blur`"""

import contextlib
import functools
import itertools
import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from facetrail.cli import options
from facetrail.cli.console import progress_bar
from facetrail.core.errors import FacetrailError, InputError, SourceError
from facetrail.core.home import data_folder
from facetrail.core.look import Look, Shape, Style
from facetrail.core.settings import Settings
from facetrail.media import outputs
from facetrail_models.devices import Device

if TYPE_CHECKING:
    from facetrail import Gallery, Timeline
    from facetrail.redaction import Choice, DetectedFaces, Redaction
    from facetrail_models.sets import ModelSet

log = logging.getLogger(__name__)

CHECK = "before you share it: a face that was not found is not covered."


def blur(
    source: Annotated[
        Path, typer.Argument(help="A video, a photo or a folder of them. More may follow.")
    ],
    out: Annotated[
        Path, typer.Option(help="Write the covered video or photo here; for several, a folder.")
    ],
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="WHO", help="Leave this name or id visible. More may follow."),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="WHO", help="Hide just this name or id. More may follow."),
    ] = None,
    more: Annotated[list[str] | None, typer.Argument(metavar="...", hidden=True)] = None,
    style: Annotated[
        Style | None,
        typer.Option(help="How a cover looks; blur by default. solid hides the face's tone too."),
    ] = None,
    size: Annotated[
        float, typer.Option(metavar="TIMES", help="A cover's size against the usual, 0.7 to 3.")
    ] = Look.size,
    shape: Annotated[Shape, typer.Option(help="A cover's shape.")] = Look.shape,
    colour: Annotated[
        str | None,
        typer.Option("--colour", "--color", help="A name or #rrggbb. Implies --style solid."),
    ] = None,
    matte: Annotated[
        bool, typer.Option("--matte", help="Write only the covers' shapes, white on black.")
    ] = False,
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
    """Hide the faces in videos or photos: all, all but some, or only some."""
    from facetrail import Gallery
    from facetrail.core.threads import cores
    from facetrail.media.address import refuse_address
    from facetrail.media.folders import is_photo, is_video
    from facetrail.redaction import Choice
    from facetrail.redaction.photos import FORMATS

    if colour and style not in (None, Style.SOLID):
        raise InputError("--colour is for --style solid")
    look = Look(
        style or (Style.SOLID if colour else Style.BLUR), size, shape, colour or Look.colour
    )
    Settings(min_face=min_face)  # refuses one that is out of range
    if keep and only:
        raise InputError("give --keep or --only, not both")
    files, who = _parted(more or [], choosing=bool(keep or only))
    sources, words = [source, *files], [*(keep or only or []), *who]
    for each in sources:
        refuse_address(each, InputError)
        if each.exists() and not each.is_file() and not each.is_dir():
            raise InputError(f"{each} is not a file, and blur must read it twice")
    outputs.check_outputs([out], sources)
    several = len(sources) > 1 or source.is_dir()
    # A photo that cannot be read, such as a raw file, is told why.
    photo = not several and (
        is_photo(source) or (out.suffix.lower() in FORMATS and not is_video(source))
    )
    # Without a data folder there are no saved edits, and hiding everyone should not make one.
    stored = words or (not photo and data_folder().exists())
    with Gallery() if stored else contextlib.nullcontext() as gallery:
        choice = Choice.of(words, gallery, only=bool(only)) if gallery and words else None
        targets = _targets(sources, out) if several else {}
        loaded = options.open_models(models or "pretrained", device=device)
        job = _Blurring(
            loaded, gallery, choice, look, matte, ignore_edits, min_face, threads or cores()
        )
        if several:
            job.write_all(targets, out)
        elif photo:
            content = job.photo_work()((source, out))
            with outputs.replacing(out) as scratch:
                scratch.write_bytes(content)
            print(f"Wrote {out}. Look at it {CHECK}")
        else:
            job.write_video(source, out)
            print(f"Wrote {out}. Watch it {CHECK}")


def _parted(words: Sequence[str], *, choosing: bool) -> tuple[list[Path], list[str]]:
    """Into sources and people. After --keep or --only, only a video or a photo is a source."""
    from facetrail.media.folders import is_photo, is_video

    early = set(itertools.takewhile(lambda w: not w.startswith(("--keep", "--only")), sys.argv[2:]))

    def is_source(word: str) -> bool:
        media = os.path.isfile(word) and (is_video(Path(word)) or is_photo(Path(word)))  # noqa: PTH113
        return not choosing or word in early or media

    return [Path(w) for w in words if is_source(w)], [w for w in words if not is_source(w)]


def _targets(sources: Sequence[Path], out: Path) -> dict[Path, Path]:
    """Each file's, under its own name. A format that cannot be written gains a suffix."""
    from facetrail.media import animations
    from facetrail.media.folders import distinct, find_files, is_photo, is_video
    from facetrail.media.photos import is_animation
    from facetrail.media.writer import target_for
    from facetrail.redaction.photos import FORMATS

    outputs.check_folder_name(out, "out")
    outputs.check_outside(out, sources)
    found = find_files(sources, lambda path: is_photo(path) or is_video(path))
    if not (targets := outputs.places_in(out, sources, distinct(found))):
        raise InputError(f"there is no photo or video in {', '.join(map(str, sources))}")
    for path, target in targets.items():
        if not is_photo(path) and not is_animation(path):
            targets[path] = target_for(path, target)
        elif target.suffix.lower() not in (FORMATS if is_photo(path) else animations.FORMATS):
            targets[path] = target.with_name(f"{target.name}.png")
    outputs.check_outputs(targets.values(), targets)
    return targets


@dataclass(frozen=True)
class _Blurring:
    models: "ModelSet"
    gallery: "Gallery | None"
    choice: "Choice | None"
    look: Look
    matte: bool
    ignore_edits: bool
    min_face: float | None
    threads: int

    def write_all(self, targets: dict[Path, Path], out: Path) -> None:
        """A file that cannot be read costs the others nothing, and fails the command at the end."""
        from facetrail.core.workers import WorkerCrashError, Workers
        from facetrail.media.folders import is_photo, is_picture

        stills = [pair for pair in targets.items() if is_photo(pair[0])]
        videos, written = [path for path in targets if not is_photo(path)], 0
        choice = self.choice
        if videos and choice and not choice.only:  # an id keeps nobody in a photo
            choice = replace(choice, ids=frozenset()) if choice.names else None
        work = replace(self, choice=choice).photo_work() if stills else None
        outputs.make_folder(out)
        known = self._timelines(videos)

        @contextlib.contextmanager
        def attempt(path: Path) -> Iterator[None]:
            nonlocal written
            outputs.make_folder(targets[path].parent)
            try:
                yield
                written += 1
            except (InputError, SourceError) as error:
                log.warning("Left out: %s", error)
            except WorkerCrashError as error:
                log.warning("Left out: %s: %s", path, error)

        if work:
            # Workers write no file, so that ending them leaves none behind.
            with Workers(work, self.threads) as workers, progress_bar() as progress:
                jobs = workers.jobs(stills)
                for job in progress.track(jobs, len(stills), description="Covering faces"):
                    with attempt(job.item[0]), outputs.replacing(job.item[1]) as scratch:
                        scratch.write_bytes(job.result())
        # A short video is searched on one core, so several are searched at once.
        search = functools.partial(_search_if_short, self.models, self.min_face, bool(self.choice))
        with Workers(search, self.threads) as searchers:
            for errand in searchers.jobs(known):
                with attempt(path := errand.item):
                    own, people = known[path]
                    blurring = replace(self, choice=own)
                    blurring.write_video(path, targets[path], people, errand.result())
        kind = "photos" if all(map(is_picture, targets)) else "files"
        print(f"Wrote {written} of {len(targets)} {kind} to {out}. Look at each {CHECK}")
        if written < len(targets):
            raise FacetrailError(f"{len(targets) - written} of the {kind} could not be read")

    def photo_work(self) -> Callable[[tuple[Path, Path]], bytes]:
        """From a photo's path and its target's, to what is written there. Workers can take it."""
        from facetrail.recognition.gallery_copy import GalleryCopy
        from facetrail.redaction import PhotoRedactor
        from facetrail.redaction.writing import photo_matte

        gallery, choice = self.gallery, self.choice
        people = GalleryCopy.of(gallery, self.models) if gallery and choice else None
        redactor = PhotoRedactor(self.models, people, choice, self.min_face)
        if self.matte:
            return functools.partial(photo_matte, redactor, look=self.look)
        return functools.partial(redactor.encoded, style=self.look)

    def write_video(
        self,
        path: Path,
        out: Path,
        people: "Timeline | None" = None,
        found: "DetectedFaces | None" = None,
    ) -> None:
        from facetrail import VideoFile
        from facetrail.core.decisions import Verb
        from facetrail.detection.merging import MAX_FACES
        from facetrail.detection.thorough import thorough_detector
        from facetrail.library.repository import saved_decisions
        from facetrail.library.videos import timeline
        from facetrail.recognition.identifier import Identifier
        from facetrail.redaction import Choice, Redaction, survey, writing

        models, gallery, choice, threads = self.models, self.gallery, self.choice, self.threads
        with VideoFile(path, threads) as video, progress_bar() as progress:
            thorough_detector(models)  # these three refuse before the long passes, not after them
            writing.check_target(out, video)
            outputs.make_folder(out.parent)
            task = progress.add_task("Telling people apart", total=video.duration)

            def reach(seconds: float) -> None:
                progress.update(task, completed=seconds)

            if not people and gallery and (choice or saved_decisions(gallery, path)):
                skim, found = (choice or Choice()).skim, None  # its faces must now be embedded
                people = timeline(path, models, gallery, skim=skim, threads=threads, progress=reach)
            if people and choice:
                choice.chosen(people)  # refuses an id that the video lacks
            if people and choice and not choice.only:  # a saved Hide gives way to --keep
                edits = tuple(each for each in people.decisions if each.verb is not Verb.HIDE)
                people = replace(people, log=edits)
            progress.reset(task, description="Finding faces")
            found = found or survey(
                video, models, self.min_face, embed=bool(people), threads=threads, progress=reach
            )
            if people:
                judge, shows = Identifier(models, gallery), not (self.ignore_edits or choice)
                redaction = Redaction(found, people, judge, choice, edits_show=shows)
            else:
                redaction = Redaction(found)
            progress.reset(task, description="Covering them")
            writing.write_video(
                *(out, video, redaction, self.look, threads),
                lambda frame: reach(frame.time),
                only_matte=self.matte,
            )
        if video.problem:
            log.warning("%s", video.problem)
        if count := found.frames["crowded"].any(axis=1).sum():
            log.warning("%d frames show %d faces or more, and are covered whole.", count, MAX_FACES)
        _say_who_shows(path, redaction, choice)

    def _timelines(
        self, videos: Sequence[Path]
    ) -> dict[Path, tuple["Choice | None", "Timeline | None"]]:
        """For each that can be read: the choice in its own ids, and its timeline if it needs one.

        The user's ids are those that `replay` gives all the videos together.
        """
        from facetrail.detection.thorough import thorough_detector
        from facetrail.library.casts import cast_of

        gallery, choice = self.gallery, self.choice
        if not (gallery and choice and videos):
            return dict.fromkeys(videos, (None, None))
        if choice.only and choice.ids and len(videos) > 1:
            raise InputError(
                "--only takes no id for several videos, since a face that is not linked to it "
                "would stay visible; enrol that person, and give their name"
            )
        thorough_detector(self.models)
        with progress_bar() as progress:
            task = progress.add_task("Telling people apart", total=len(videos))
            cast = cast_of(
                *(videos, self.models, gallery),
                skim=choice.skim,
                threads=self.threads,
                progress=lambda done: progress.update(task, completed=done),
                problem=log.warning,
            )
        if absent := choice.ids - {s.id for each in cast.values() for s in each.subjects}:
            raise InputError(f"these videos have no id {min(absent)}")
        return {
            path: (replace(choice, ids=each.own_ids(choice.ids)), each.timeline)
            for path, each in cast.items()
        }


def _search_if_short(
    models: "ModelSet", min_face: float | None, embed: bool, path: Path
) -> "DetectedFaces | None":
    from facetrail import VideoFile
    from facetrail.redaction.detect import PART_LENGTH, survey

    with VideoFile(path) as video:
        if video.seekable and (video.duration or 0) > 2 * PART_LENGTH:
            return None  # its own parts share the cores
        return survey(video, models, min_face, embed=embed, threads=1)


def _say_who_shows(path: Path, redaction: "Redaction", choice: "Choice | None") -> None:
    from facetrail.core.times import clock_time

    people = redaction.timeline
    if choice:
        found = {s.name for s in choice.chosen(people) if choice.only or s.id in redaction.shown}
        result = "every face that may be theirs is covered" if choice.only else "is covered too"
        for name in sorted(choice.names - found):
            log.warning("%s was never recognised for sure in %s, so %s.", name, path, result)
    if uncovered := redaction.uncovered():
        lines = (f"  {who}, {clock_time(start)}-{clock_time(end)}" for who, start, end in uncovered)
        heading = (
            f"Edits that were saved for {path} leave these visible; --ignore-edits hides them:"
        )
        for line in heading, *lines:
            log.warning("%s", line)
