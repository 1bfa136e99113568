"""`facetrail search`"""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from facetrail.cli import options
from facetrail.cli.console import print_table, progress_bar
from facetrail.core.errors import InputError, SourceError
from facetrail.core.settings import Settings
from facetrail.core.wording import counted
from facetrail.media.outputs import check_outputs, check_suffix, make_folder
from facetrail_models.devices import Device

if TYPE_CHECKING:
    from facetrail.library.search import Hit
    from facetrail.storage.database import Database

log = logging.getLogger(__name__)


def search(
    photo: Annotated[Path | None, typer.Argument(help="A photo of the face.")] = None,
    name: Annotated[
        str | None, typer.Option(help="An enrolled person, instead of a photo.")
    ] = None,
    box: options.BoxText = None,
    as_json: Annotated[bool, typer.Option("--json", help="A JSON line per sighting.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the best N.")] = None,
    sheet: Annotated[Path | None, typer.Option(help="Write a contact sheet here.")] = None,
    clips: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write a clip of each recorded sighting.")
    ] = None,
    false_match_rate: Annotated[
        float,
        typer.Option(
            "--false-match-rate",
            "--false-name-rate",
            metavar="SHARE",
            help="The share of searches for a face that was never seen that may find something.",
        ),
    ] = Settings.false_name_rate,
    models: options.Models = None,
    threads: options.Threads = options.DEFAULT_THREADS,
    device: options.DeviceChoice = Device.CPU,
) -> None:
    """Say where and when a face was seen, in recordings and by cameras."""
    from facetrail.library.gallery import Gallery
    from facetrail.library.search import Search
    from facetrail.library.sheet import SHEET_SUFFIXES
    from facetrail.media.photos import read_photo

    if (photo is None) == (name is None):
        raise InputError("give either a photo or --name")
    if box is not None and photo is None:
        raise InputError("--box picks a face in a photo, and does not go with --name")
    marked = None if box is None else options.parse_box(box)
    settings = Settings(false_name_rate=false_match_rate)
    if sheet:
        check_suffix(sheet, SHEET_SUFFIXES)
        check_outputs([sheet], [photo])
    picture = read_photo(photo) if photo else None
    with Gallery() as gallery:
        with progress_bar() as bar:
            task = bar.add_task("Searching", total=1)
            model_set = options.open_models(models, threads, device)
            finder = Search(model_set, gallery, settings, lambda n: bar.update(task, completed=n))
            if picture:
                hits = finder.by_photo(picture, marked, str(photo))[:limit]
            else:
                hits = finder.by_name(name or "")[:limit]
        _print(hits, as_json)
        if sheet and hits:
            _write_sheet(hits, gallery.database, sheet)
        if clips and hits:
            _write_clips(hits, gallery.database, clips, threads)


def _print(hits: Sequence["Hit"], as_json: bool) -> None:
    from facetrail.library.wording import span

    if as_json:
        for hit in hits:
            print(json.dumps(hit.to_json()))
    elif hits:
        print_table(
            ["Where", "Start", "End", "Score", "Who"],
            [
                (hit.sighting.source, *span(hit.sighting), _score(hit), hit.sighting.name or "")
                for hit in hits
            ],
        )
    else:
        print("No sighting matches.")


def _score(hit: "Hit") -> str:
    return "" if hit.score is None else f"{hit.score:.2f}"


def _write_sheet(hits: Sequence["Hit"], database: "Database", path: Path) -> None:
    from facetrail.library.sheet import COLUMNS, MAX_ROWS, Tile, wrapped, write_sheet
    from facetrail.storage.sightings import Sightings

    tiles = [Tile(hit.sighting, f"{hit.sighting.name or ''} {_score(hit)}".strip()) for hit in hits]
    write_sheet(path, wrapped(tiles), Sightings(database))
    if len(tiles) > MAX_ROWS * COLUMNS:
        log.warning("The sheet shows the best %d.", MAX_ROWS * COLUMNS)


def _write_clips(hits: Sequence["Hit"], database: "Database", folder: Path, threads: int) -> None:
    from facetrail.library.excerpts import write_clip
    from facetrail.storage.recordings import Recordings

    recorded = [hit.sighting for hit in hits if hit.sighting.recording_id is not None]
    if len(recorded) < len(hits):
        log.warning("Clips are cut only from video files. The service's page has those of cameras.")
    make_folder(folder)
    failures = []
    with progress_bar() as bar:
        for sighting in bar.track(recorded, description="Cutting clips"):
            try:
                write_clip(sighting, Recordings(database), folder, threads)
            except SourceError as error:
                failures.append(str(error))
    log.warning("Wrote %s to %s.", counted(len(recorded) - len(failures), "clip"), folder)
    for failure in dict.fromkeys(failures):
        log.warning("No clip: %s", failure)
    if failures:
        raise typer.Exit(1)
