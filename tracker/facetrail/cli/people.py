"""`facetrail people`, `rename` and `forget`"""

import json
import sys
from typing import Annotated

import typer

from facetrail.cli.console import print_table
from facetrail.core.errors import InputError


def people(
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON line per person.")] = False,
) -> None:
    """List the enrolled people."""
    from facetrail.library.gallery import Gallery

    with Gallery() as gallery:
        everyone = gallery.people()
    if as_json:
        for person in everyone:
            line = {"name": person.name, "photos": person.photos, "corrections": person.corrections}
            print(json.dumps(line))
    elif everyone:
        rows = ((person.name, str(person.photos), str(person.corrections)) for person in everyone)
        print_table(["Name", "Photos", "Corrections"], rows)
    else:
        print("Nobody is enrolled. Start with: facetrail enroll --name NAME PHOTO", file=sys.stderr)


def rename(
    old: Annotated[str, typer.Argument(help="The name of an enrolled person.")],
    new: Annotated[str, typer.Argument(help="Their new name.")],
    merge: Annotated[
        bool, typer.Option("--merge", help="If someone has the new name, make the two one person.")
    ] = False,
) -> None:
    """Give a person another name."""
    from facetrail.library.gallery import Gallery, NameTakenError

    with Gallery() as gallery:
        before = gallery.enrolled(old)
        try:
            gallery.rename(old, new, merge)
        except NameTakenError as error:
            raise InputError(f"{error}; add --merge if the two are one person") from error
        after = gallery.enrolled(new)
    if after.id == before.id:
        print(f"Renamed {before.name} to {after.name}")
    else:
        print(f"Merged {before.name} into {after.name}")


def forget(
    name: Annotated[str, typer.Argument(help="The name of an enrolled person.")],
) -> None:
    """Erase a person for good: photos, corrections, sightings and waiting events."""
    from facetrail.library.gallery import Gallery

    with Gallery() as gallery:
        print(f"Forgot {gallery.forget(name)}")
