"""What `train` and the experiments share: their options, and the need for torch."""

import importlib.util
from typing import Annotated

import typer

from facetrail.cli.options import MAX_THREADS
from facetrail.core.errors import InputError
from facetrail.experiments.choices import Half

HalfChoice = Annotated[
    Half | None, typer.Option("--half", help="Use every second person, in sorted order from 0.")
]
People = Annotated[int | None, typer.Option(min=2, metavar="N", help="Use the first N people.")]
Photos = Annotated[
    int | None, typer.Option(min=2, metavar="N", help="Use at most N photos of each person.")
]
Cropped = Annotated[
    bool | None,
    typer.Option(
        "--cropped/--no-cropped",
        help="The photos are tight, aligned crops and need no detector. Default: by their look.",
    ),
]
Seed = Annotated[int, typer.Option(min=0, max=2**31, help="Fixes every random choice.")]
Threads = Annotated[
    int, typer.Option(min=1, max=MAX_THREADS, help="Threads for training and arithmetic.")
]


def start_torch(command: str, threads: int, *modules: str) -> None:
    """Say what is missing of torch and `modules`, or else apply `--threads`."""
    if missing := [name for name in ("torch", *modules) if not importlib.util.find_spec(name)]:
        raise InputError(
            f"{command} needs {' and '.join(missing)}: install PyTorch as pytorch.org says, "
            "then run pip install '.[train]' in facetrail's folder"
        )
    import torch

    from facetrail.core.threads import limit_threads

    limit_threads(threads)
    torch.set_num_threads(threads)
