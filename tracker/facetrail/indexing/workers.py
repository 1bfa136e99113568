"""Where parts are tracked: the interface, and this machine's processes behind it."""

import ctypes
import functools
import gc
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Protocol

from facetrail.core.children import CONTEXT, Children
from facetrail.core.errors import SourceError
from facetrail.core.settings import Settings
from facetrail.indexing.parts import Part, PartResult, track_part
from facetrail.recognition.gallery_copy import GalleryCopy
from facetrail_models.devices import Device
from facetrail_models.sets import ModelSet, load_models


class PartJob(Protocol):
    @property
    def future(self) -> Future[PartResult]:
        """Done once `result` no longer waits."""

    @property
    def share_done(self) -> float: ...

    def result(self) -> PartResult:
        """Raises `SourceError` if the file is to blame."""


class Workers(Protocol):
    @property
    def capacity(self) -> int:
        """How many jobs may be under way at once."""

    def start(self, part: Part, gallery: GalleryCopy, settings: Settings) -> PartJob: ...

    def close(self) -> None:
        """Abandon the jobs under way."""


class LocalWorkers:
    """A pool of its own for each process, so that a decoder's crash fails only its own file."""

    def __init__(self, models: ModelSet, capacity: int) -> None:
        self.capacity = capacity
        self._models = models.name, models.device
        self._children = Children()
        self._jobs: list[_LocalJob] = []

    def start(self, part: Part, gallery: GalleryCopy, settings: Settings) -> PartJob:
        idle = next((job for job in self._jobs if job.future.done()), None)
        if idle:
            self._jobs.remove(idle)
        if idle and not isinstance(idle.future.exception(), BrokenProcessPool):
            pool, share = idle.pool, idle.share
        else:
            share = CONTEXT.RawValue(ctypes.c_double)
            pool = self._children.start(functools.partial(_report_into, share))
        share.value = 0.0
        future = pool.submit(_track, part, *self._models, gallery, settings)
        self._jobs.append(_LocalJob(part, future, pool, share))
        return self._jobs[-1]

    def close(self) -> None:
        self._children.close()
        for job in self._jobs:
            job.pool.shutdown()


class _LocalJob:
    def __init__(
        self,
        part: Part,
        future: Future[PartResult],
        pool: ProcessPoolExecutor,
        share: ctypes.c_double,
    ) -> None:
        self.future, self.pool, self.share, self._path = future, pool, share, part.path

    @property
    def share_done(self) -> float:
        return self.share.value

    def result(self) -> PartResult:
        try:
            return self.future.result()
        except BrokenProcessPool as error:
            raise SourceError(f"{self._path}: the process that read it crashed") from error


_share = ctypes.c_double()


@functools.cache
def _load_models(name: str, device: Device) -> ModelSet:
    models = load_models(name, device)
    gc.freeze()  # each part begins with a full collection, which need not visit the libraries
    return models


def _report_into(share: ctypes.c_double) -> None:
    global _share
    _share = share


def _track(
    part: Part, models: str, device: Device, gallery: GalleryCopy, settings: Settings
) -> PartResult:
    progress = functools.partial(setattr, _share, "value")
    return track_part(part, _load_models(models, device), gallery, settings, progress)
