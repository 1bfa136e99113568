"""`facetrail index`"""

import contextlib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from facetrail.cli import options
from facetrail.cli.console import progress_bar
from facetrail.core.errors import InputError
from facetrail.core.settings import Settings
from facetrail.core.wording import counted
from facetrail_models.devices import Device

if TYPE_CHECKING:
    from facetrail.indexing.indexer import Outcome

log = logging.getLogger(__name__)


def index(
    paths: Annotated[list[Path], typer.Argument(help="Video files, or folders of them.")],
    remove: Annotated[
        bool,
        typer.Option("--remove", help="Erase their sightings instead. The videos are not touched."),
    ] = False,
    key_frames: Annotated[
        bool,
        typer.Option(
            "--key-frames",
            help="Read nothing else: quick, but it misses visits between them. "
            "A later run without it reads those files in full.",
        ),
    ] = False,
    skim: options.Skim = True,
    ray: options.Ray = None,
    models: options.Models = None,
    detector: options.Detector = None,
    min_face: options.MinFace = None,
    false_name_rate: options.FalseNameRate = Settings.false_name_rate,
    threads: Annotated[
        int | None,
        typer.Option(
            "--threads",
            "--workers",
            min=1,
            max=options.MAX_THREADS,
            help="How many of this machine's cores to use. Default: all of them.",
        ),
    ] = None,
    device: options.DeviceChoice = Device.CPU,
) -> None:
    """Track the faces in recordings and store them as sightings, for `search` and `visitors`."""
    from facetrail.detection.factory import make_detector
    from facetrail.indexing.indexer import Indexer
    from facetrail.indexing.tasks import TaskWorkers, local_workers
    from facetrail.library.gallery import Gallery
    from facetrail.media.folders import find_files, is_video
    from facetrail.pipeline.hindsight import Reading
    from facetrail.storage.recordings import Recordings

    if remove:
        _remove(paths)
        return
    if key_frames and not skim:
        raise InputError("--key-frames skips frames and --no-skim reads them all: give one of them")
    reading = Reading.KEY if key_frames else Reading.ACTIVE if skim else Reading.ALL
    settings = Settings(detector, min_face=min_face, false_name_rate=false_name_rate)
    files = list({file.resolve(): file for file in find_files(paths, is_video)}.values())
    if not files:
        raise InputError(f"there are no videos in {', '.join(map(str, paths))}")
    model_set = options.open_models(models, 1, device)
    make_detector(model_set, detector)
    outcomes = []
    with contextlib.ExitStack() as stack:
        gallery = stack.enter_context(Gallery())
        workers: TaskWorkers
        if ray is None:
            workers = stack.enter_context(local_workers(model_set, threads))
        else:
            from facetrail.cluster.connection import connected

            stack.enter_context(connected(ray))
            from facetrail.cluster.indexing import RayWorkers

            workers = RayWorkers(model_set)
        bar = stack.enter_context(progress_bar())
        task = bar.add_task("Indexing", total=len(files))
        indexer = Indexer(model_set, gallery, workers, settings, reading)
        for outcome in indexer.run(files, lambda done: bar.update(task, completed=done)):
            outcomes.append(outcome)
            if outcome.indexed:
                bar.stop()
                print(f"{outcome.path}: {counted(outcome.sightings, 'sighting')}", flush=True)
                bar.start()
        weaker = Recordings(gallery.database).count_below(indexer.grade)
    if weaker:
        log.warning("Weaker models indexed %s; index them again to redo.", counted(weaker, "file"))
    _sum_up(outcomes)


def _sum_up(outcomes: Sequence["Outcome"]) -> None:
    indexed = [outcome for outcome in outcomes if outcome.indexed]
    failures = [outcome.failure for outcome in outcomes if outcome.failure]
    skipped = sum(not outcome.indexed and not outcome.failure for outcome in outcomes)
    found = counted(sum(outcome.sightings for outcome in indexed), "sighting")
    before = f" {counted(skipped, 'file')} had been indexed before." if skipped else ""
    print(f"Indexed {counted(len(indexed), 'file')}, with {found}.{before}", flush=True)
    for outcome in outcomes:
        for problem in outcome.problems:
            log.warning("Damaged: %s", problem)
    for failure in failures:
        log.warning("Not indexed: %s", failure)
    if failures:
        raise typer.Exit(1)


def _remove(paths: Sequence[Path]) -> None:
    from facetrail.library.gallery import Gallery
    from facetrail.storage.recordings import Recordings

    with Gallery() as gallery:
        count = Recordings(gallery.database).remove([path.resolve() for path in paths])
    if not count:
        raise InputError(f"nothing at {', '.join(map(str, paths))} is indexed")
    print(f"Erased the sightings of {counted(count, 'file')}.")
