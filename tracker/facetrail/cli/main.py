"""The `facetrail` command.

Command modules import the engine inside their functions, so that `--help` answers at once.
"""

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
    process,
    replay,
    search,
    serve,
    sightings,
    sweep,
    train,
    trust,
    undo,
    visitors,
)
from facetrail.core.errors import FacetrailError
from facetrail.media.outputs import remove_all_leftovers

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
    trust.trust,
    sightings.sightings,
    index.index,
    search.search,
    visitors.visitors,
    undo.undo,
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
    process.set_up_streams(sys.argv[1:])
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    remove_all_leftovers()
    try:
        with process.unwinding_on_signals():
            app()
    except (FacetrailError, OSError) as error:
        print(f"facetrail: {error}", file=sys.stderr)
        sys.exit(1)
