"""`facetrail undo`"""

from datetime import datetime
from typing import Annotated

import typer

from facetrail.cli import options
from facetrail.cli.console import print_table
from facetrail.core.decisions import LISTED
from facetrail.core.errors import InputError
from facetrail_models.devices import Device


def undo(
    number: Annotated[
        int, typer.Argument(min=1, max=LISTED, help="Which one in the list. 1 is the latest.")
    ] = 1,
    only_list: Annotated[
        bool, typer.Option("--list", help="List the latest ones, and change nothing.")
    ] = False,
    models: options.Models = None,
    threads: options.Threads = options.DEFAULT_THREADS,
    device: options.DeviceChoice = Device.CPU,
) -> None:
    """Take back a naming, correction, merge or edit, with its photos and the names they spread."""
    from facetrail.library.enroller import Enroller
    from facetrail.library.gallery import Gallery

    with Gallery() as gallery:
        latest = gallery.decisions.latest(LISTED)
        if only_list:
            rows = [
                (
                    str(n),
                    f"{datetime.fromtimestamp(each.time):%Y-%m-%d %H:%M}",
                    each.kind,
                    each.name or "",
                )
                for n, each in enumerate(latest, 1)
            ]
            print_table(["Number", "When", "What", "Whom"], rows)
            return
        if number > len(latest):
            raise InputError("there is no such naming or correction to undo; see 'undo --list'")
        enroller = Enroller(options.open_models(models, threads, device), gallery)
        print(f"Undid {enroller.undo(latest[number - 1].id)}")
