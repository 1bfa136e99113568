"""`facetrail undo`"""

from datetime import datetime
from typing import Annotated

import typer

from facetrail.cli import options
from facetrail.cli.console import print_table
from facetrail.core.errors import InputError
from facetrail_models.devices import Device

LISTED = 20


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
    """Take back the naming or correction of a face, with its photos and the names they spread."""
    from facetrail.library.enroller import Enroller
    from facetrail.storage.gallery import Gallery
    from facetrail.storage.lessons import Lessons

    with Gallery() as gallery:
        lessons = Lessons(gallery).latest(LISTED)
        if only_list:
            rows = [
                (
                    str(n),
                    f"{datetime.fromtimestamp(each.time):%Y-%m-%d %H:%M}",
                    each.kind,
                    each.name,
                )
                for n, each in enumerate(lessons, 1)
            ]
            print_table(["Number", "When", "What", "Whom"], rows)
            return
        if number > len(lessons):
            raise InputError("there is no such naming or correction to undo; see 'undo --list'")
        enroller = Enroller(options.open_models(models, threads, device), gallery)
        undone = enroller.undo(lessons[number - 1].id)
    print(f"Undid the {undone.kind} of {undone.name}")
