"""`facetrail backup` and `restore`"""

from pathlib import Path
from typing import Annotated

import typer

from facetrail.core.errors import InputError


def backup(
    file: Annotated[Path, typer.Argument(metavar="F.zip", help="The backup to write.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Write over the file if it exists.")
    ] = False,
) -> None:
    """Save people, history, cameras and settings in one file. The service may go on running."""
    from facetrail.core.home import data_folder
    from facetrail.storage.backup import back_up
    from facetrail.storage.folder import CAMERAS_FILE
    from facetrail.storage.restoring import WouldReplaceError

    try:
        contents = back_up(data_folder(), file, replace=replace)
    except WouldReplaceError as error:
        raise InputError(f"{error}; add --replace to write over it") from error
    print(f"Backed up {contents} to {file}")
    if (data_folder() / CAMERAS_FILE).exists():
        print("It has the cameras that were added on the page, with their passwords")


def restore(
    file: Annotated[Path, typer.Argument(metavar="F.zip", help="What `backup` wrote.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Erase the people and history that are there now.")
    ] = False,
) -> None:
    """Bring back a backup. The service and the window may go on running."""
    from facetrail.core.home import data_folder
    from facetrail.storage import backup
    from facetrail.storage.folder import CAMERAS_FILE
    from facetrail.storage.restoring import WouldReplaceError

    folder = data_folder()
    try:
        restored = backup.restore(file, folder, replace=replace)
    except WouldReplaceError as error:
        raise InputError(f"{error}; add --replace to erase that and restore {file}") from error
    print(f"Restored {restored.contents} to {folder}")
    if restored.cameras:
        print(f"Cameras that were set up on the page: {restored.cameras}")
    for name in restored.kept:
        what = "camera settings that were" if name == CAMERAS_FILE else f"{name} that was"
        print(f"Kept the {what} there")
