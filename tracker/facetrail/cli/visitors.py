"""`facetrail visitors`"""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from facetrail.cli import options
from facetrail.cli.console import print_table, progress_bar
from facetrail.core.errors import InputError
from facetrail.core.settings import Settings
from facetrail.core.wording import counted
from facetrail.media.outputs import check_suffix
from facetrail_models.devices import Device

if TYPE_CHECKING:
    from facetrail.library.visitors import Visitor
    from facetrail.storage.sightings import Sightings

log = logging.getLogger(__name__)

LISTED_SOURCES = 3


def visitors(
    number: Annotated[
        int | None, typer.Argument(help="Show, or with --name enrol, only this visitor.")
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="Give the sightings that were listed this name.")
    ] = None,
    without: Annotated[
        list[int] | None,
        typer.Option(metavar="SIGHTING", help="With --name: this one shows someone else."),
    ] = None,
    min_sightings: Annotated[
        int, typer.Option(min=1, max=10**9, metavar="N", help="Only those seen this often.")
    ] = 2,
    as_json: Annotated[bool, typer.Option("--json", help="A JSON line per visitor.")] = False,
    sheet: Annotated[Path | None, typer.Option(help="Write a contact sheet here.")] = None,
    false_name_rate: options.FalseNameRate = Settings.false_name_rate,
    models: options.Models = None,
    threads: options.Threads = options.DEFAULT_THREADS,
    device: options.DeviceChoice = Device.CPU,
) -> None:
    """List the strangers who were seen more than once, or give one of them a name."""
    from facetrail.core.names import clean_name
    from facetrail.library.enroller import Enroller
    from facetrail.library.gallery import Gallery
    from facetrail.library.sheet import SHEET_SUFFIXES
    from facetrail.library.visitors import Visitors
    from facetrail.storage.sightings import Sightings
    from facetrail.storage.strangers import Strangers

    if name is not None and number is None:
        raise InputError("say which visitor to name, as in: facetrail visitors 12 --name NAME")
    if without and name is None:
        raise InputError("--without goes with --name")
    if sheet:
        check_suffix(sheet, SHEET_SUFFIXES)
    name = None if name is None else clean_name(name)
    settings = Settings(false_name_rate=false_name_rate)
    with Gallery() as gallery:
        with progress_bar() as bar:
            task = bar.add_task("Grouping", total=1)
            enroller = Enroller(options.open_models(models, threads, device), gallery, settings)
            groups = Visitors(enroller, settings, lambda n: bar.update(task, completed=n))
            found = groups.find(min_sightings) if number is None else [groups.get(number)]
        strangers = Strangers(gallery.database)
        if sheet and found:
            whole = number is not None
            strangers.note_shown(
                _write_sheet(found, Sightings(gallery.database), sheet, whole=whole)
            )
        elif not name:
            strangers.note_shown(each.id for visitor in found for each in visitor.sightings)
        if name:
            shown = strangers.shown(found[0].number) or None
            report = groups.name(found[0].number, name, set(without or ()), shown)
            for note in report.notes:
                log.warning("Note: %s", note.text)
            photos = counted(len(report.added), "photo")
            named = counted(report.named_sightings, "sighting")
            print(f"{report.name}: {photos} added, {named} named")
        elif as_json:
            for visitor in found:
                print(json.dumps(visitor.to_json()))
        elif number is not None:
            _print_sightings(found[0])
        else:
            _print_visitors(found, min_sightings)


def _print_visitors(found: Sequence["Visitor"], min_sightings: int) -> None:
    if not found:
        print(f"No stranger has {counted(min_sightings, 'sighting')} or more.")
        return
    rows = []
    for visitor in found:
        sources, more = visitor.sources[:LISTED_SOURCES], len(visitor.sources) - LISTED_SOURCES
        where = ", ".join(sources) + (f" and {more} more" if more > 0 else "")
        rows.append((str(visitor.number), str(len(visitor.sightings)), where))
    print_table(["Visitor", "Sightings", "Where"], rows)


def _print_sightings(visitor: "Visitor") -> None:
    from facetrail.library.wording import span

    rows = [(str(each.id), each.source, *span(each)) for each in visitor.sightings]
    print_table(["Sighting", "Where", "Start", "End"], rows)


def _write_sheet(
    found: Sequence["Visitor"], sightings: "Sightings", path: Path, *, whole: bool
) -> list[int]:
    """A row for each visitor, or with `whole` as many as the one needs. Gives the ids drawn."""
    from facetrail.library.sheet import COLUMNS, MAX_ROWS, Tile, wrapped, write_sheet

    if whole:
        rows = wrapped([Tile(each, f"Sighting {each.id}") for each in found[0].sightings])
    else:
        rows = [[Tile(each, f"Visitor {v.number}") for each in v.sightings] for v in found]
    write_sheet(path, rows, sightings)
    if len(rows) > MAX_ROWS:
        log.warning("The sheet shows the first %d rows of %d.", MAX_ROWS, len(rows))
    return [tile.sighting.id for row in rows[:MAX_ROWS] for tile in row[:COLUMNS]]
