"""Tracks the parts of recordings as Ray tasks. Ray places them, and repeats those that are lost."""

from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from facetrail.cluster.shipping import ModelFiles, SharedSnapshot, cluster_cores, worker_error
from facetrail.core.errors import SourceError
from facetrail.core.settings import Settings
from facetrail.indexing.parts import Part, PartResult, track_part
from facetrail.indexing.workers import PartJob
from facetrail.recognition.gallery_copy import GalleryCopy
from facetrail_models.sets import ModelSet

RETRIES = 3  # after a lost worker; a file that crashes the decoder must not be tried for ever
QUEUED = 2  # tasks for each core, so that none idles while the head stores a result


def _track(part: Part, models: ModelFiles, gallery: GalleryCopy, settings: Settings) -> PartResult:
    return track_part(part, models.load(), gallery, settings)


class RayWorkers:
    def __init__(self, models: ModelSet) -> None:
        self._models = ray.put(ModelFiles.of(models))
        self._gallery = SharedSnapshot()
        self._task: Any = ray.remote(num_cpus=1, max_retries=RETRIES)(_track)

    @property
    def capacity(self) -> int:
        return QUEUED * cluster_cores()

    def start(self, part: Part, gallery: GalleryCopy, settings: Settings) -> PartJob:
        result = self._task.remote(part, self._models, self._gallery.reference(gallery), settings)
        return _RayJob(part, result, result.future())

    def close(self) -> None:
        """Ray ends the tasks when the connection closes."""


@dataclass(frozen=True, eq=False)
class _RayJob:
    part: Part
    reference: Any
    """Held, so that Ray makes the result again if its node is lost before it has arrived."""
    future: Future[PartResult]
    share_done: float = 0.0

    def result(self) -> PartResult:
        try:
            return self.future.result()
        except RayTaskError as error:
            raise worker_error(error) from error
        except RayError as error:
            lost = f"{self.part.path}: the workers that read it crashed or were lost"
            raise SourceError(lost) from error
