"""`facetrail sightings`"""

import csv
import io
import itertools
import json
import logging
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from facetrail.cli.console import print_table
from facetrail.core.errors import InputError
from facetrail.core.times import parse_time

if TYPE_CHECKING:
    from facetrail.storage.sightings import Sighting

log = logging.getLogger(__name__)

TABLE_ROWS = 100
_COLUMNS = ("id", "visit", "camera", "file", "start", "end", "name", "score")
_WHEN = "2026-01-31, '2026-01-31 18:30', 18:30, today, or a while ago: 30m, 2h, 7d."


def sightings(
    person: Annotated[
        str | None, typer.Option("--person", "--name", metavar="NAME", help="Only this person.")
    ] = None,
    unknown: Annotated[bool, typer.Option("--unknown", help="Only faces with no name.")] = False,
    camera: Annotated[str | None, typer.Option(metavar="NAME", help="Only this camera.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help=_WHEN)] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Like --since. A day counts in full.")
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            min=1, max=10**9, metavar="N", help=f"Default: {TABLE_ROWS} in a table, else all."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="A JSON line per sighting.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="CSV with a header.")] = False,
) -> None:
    """List who was seen, where and when: by cameras, the latest first, then in recordings."""
    from facetrail.library.gallery import Gallery
    from facetrail.storage.sightings import Sightings

    if as_json and as_csv:
        raise InputError("choose one of --json and --csv")
    if unknown and person is not None:
        raise InputError("choose one of --person and --unknown")
    start = None if since is None else parse_time(since)
    end = None if until is None else parse_time(until, end=True)
    if start is not None and end is not None and start > end:
        raise InputError("--since is later than --until")
    with Gallery() as gallery:
        history = Sightings(gallery.database)
        if person is not None and gallery.person(person) is None:
            log.warning("Nobody named %r is enrolled.", person)
        camera = None if camera is None else history.camera_named(camera)
        found = history.find(person=person, unknown=unknown, camera=camera, since=start, until=end)
        if camera is None and start is None and end is None:
            found = itertools.chain(found, history.recorded(person=person, unknown=unknown))
        if as_json:
            for sighting in itertools.islice(found, limit):
                print(json.dumps(sighting.to_json()))
        elif as_csv:
            _print_csv(itertools.islice(found, limit))
        else:
            _print_table(list(itertools.islice(found, limit or TABLE_ROWS)))
            if limit is None and next(found, None):
                log.warning("These are the first %d. For more, give --limit.", TABLE_ROWS)


def _print_csv(found: Iterable["Sighting"]) -> None:
    from facetrail.media.tables import as_text, write_csv

    def line(cells: Iterable[object]) -> str:
        writer = csv.writer(text := io.StringIO(), lineterminator="\n")
        writer.writerow(as_text(cell) if isinstance(cell, str) else cell for cell in cells)
        return text.getvalue()

    rows = (map(sighting.to_json().get, _COLUMNS) for sighting in found)
    write_csv(sys.stdout, map(line, itertools.chain([_COLUMNS], rows)))


def _print_table(found: list["Sighting"]) -> None:
    from facetrail.library.wording import span

    if not found:
        print("No sightings.")
        return
    rows = [
        (
            span(sighting)[0],
            f"{sighting.ended - sighting.started:.0f} s",
            sighting.source,
            sighting.name or "(unknown)",
            f"{sighting.score:.2f}" if sighting.name and sighting.score is not None else "",
        )
        for sighting in found
    ]
    print_table(["When", "For", "Where", "Who", "Score"], rows)
