"""What a worker does for `index`, on this machine or on a cluster."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol

from facetrail.core.errors import SourceError
from facetrail.core.settings import Settings
from facetrail.core.workers import Errand, Workers
from facetrail.media.fingerprints import fingerprint, sampled
from facetrail.pipeline.hindsight import Reading
from facetrail.timelines.analyser import Analysed, analyse_piece
from facetrail.timelines.pieces import Piece
from facetrail_models.sets import ModelSet


class Task(NamedTuple):
    piece: Piece
    fingerprint: bytes
    settings: Settings
    reading: Reading
    weight: float
    """Its share of the file."""


class TaskWorkers(Protocol):
    def jobs(
        self,
        items: Iterable[Task],
        progress: Callable[[float], object],
        weight: Callable[[Task], float],
    ) -> Iterator[Errand[Task, Analysed]]:
        """As `Workers.jobs`."""


def local_workers(models: ModelSet, count: int | None = None) -> Workers[Task, Analysed]:
    """All are children, so that a decoder's crash fails only its own file."""
    return Workers(functools.partial(do_task, models), count, isolated=True)


def do_task(models: ModelSet, task: Task) -> Analysed:
    path = task.piece.path
    if not task.fingerprint.startswith((fingerprint if task.piece.ends_part else sampled)(path)):
        raise SourceError(f"{path} is still being written, or differs from node to node")
    return analyse_piece(task.piece, models, task.settings, task.reading)
