"""The `facetrail` command.

Only the command that was asked for is loaded. Command modules import the engine inside their
functions, so that `--help` answers at once.
"""

import importlib
import logging
import sys
from collections.abc import Iterable
from typing import Annotated

import typer

from facetrail.cli import process
from facetrail.core.errors import FacetrailError
from facetrail.media.outputs import remove_all_leftovers

COMMANDS = {
    "demo": "demo.demo",
    "enroll": "enroll.enroll",
    "people": "people.people",
    "rename": "people.rename",
    "forget": "people.forget",
    "identify": "identify.identify",
    "compare": "identify.compare",
    "replay": "replay.replay",
    "gui": "gui.gui",
    "serve": "serve.serve",
    "trust": "trust.trust",
    "sightings": "sightings.sightings",
    "index": "index.index",
    "search": "search.search",
    "visitors": "visitors.visitors",
    "undo": "undo.undo",
    "blur": "blur.blur",
    "reframe": "reframe.reframe",
    "evaluate": "evaluate.evaluate",
    "sweep": "sweep.sweep",
    "train": "train.train",
    "backup": "backup.backup",
    "restore": "backup.restore",
    "doctor": "doctor.doctor",
    "experiment": "experiment.app",
}
"""Each one's module in this package, and its function or group of commands there."""


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"facetrail {version('facetrail')}")
        raise typer.Exit


_VERSION = typer.Option("--version", callback=_print_version, help="Print the version.")


def _options(_: Annotated[bool, _VERSION] = False) -> None:
    """Without this callback, a single command would become the whole program."""


def make_app(names: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        help="Find, follow and name faces in video.",
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in names:
        module, attribute = COMMANDS[name].split(".")
        command = getattr(importlib.import_module(f"facetrail.cli.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    process.set_up_streams(sys.argv[1:])
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    remove_all_leftovers()
    try:
        with process.unwinding_on_signals():
            process.quicken()
            with process.importing():
                app = make_app(COMMANDS.keys() & sys.argv[1:2] or COMMANDS)
            app()
    except (FacetrailError, OSError) as error:
        print(f"facetrail: {error}", file=sys.stderr)
        sys.exit(1)
