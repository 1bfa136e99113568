"""The `facetrail` command.

Command modules import the engine inside their functions, so that `--help` answers at once.
"""

import io
import logging
import sys

import typer

from facetrail.cli import (
    backup,
    blur,
    demo,
    doctor,
    enroll,
    evaluate,
    experiment,
    gui,
    identify,
    index,
    people,
    replay,
    search,
    serve,
    sightings,
    sweep,
    train,
    visitors,
)
from facetrail.core.errors import FacetrailError

app = typer.Typer(
    help="Find, follow and name faces in video.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    enroll.enroll,
    people.people,
    people.rename,
    people.forget,
    identify.identify,
    replay.replay,
    gui.gui,
    serve.serve,
    sightings.sightings,
    index.index,
    search.search,
    visitors.visitors,
    blur.blur,
    evaluate.evaluate,
    sweep.sweep,
    train.train,
    backup.backup,
    backup.restore,
    doctor.doctor,
):
    app.command()(command)
app.add_typer(experiment.app, name="experiment")


def main() -> None:
    # Windows would write a redirected result in a code page that lacks most of the world's names.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    try:
        app()
    except (FacetrailError, OSError) as error:
        print(f"facetrail: {error}", file=sys.stderr)
        sys.exit(1)
