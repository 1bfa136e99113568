"""Analyses pieces of recordings as Ray tasks. Ray places them, and repeats those that are lost."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from facetrail.cluster.shipping import ModelFiles, cluster_cores, worker_error
from facetrail.core.workers import AHEAD, Errand, WorkerCrashError
from facetrail.indexing.tasks import Task, do_task
from facetrail.timelines.analyser import Analysed
from facetrail_models.sets import ModelSet

RETRIES = 3  # after a lost worker; a file that crashes the decoder must not be tried for ever
PATIENCE = 0.25  # s between looks at how many cores the cluster has


def _track(models: ModelFiles, task: Task) -> Analysed:
    return do_task(models.load(), task)


class RayWorkers:
    """Ray ends their tasks when the connection closes."""

    def __init__(self, models: ModelSet) -> None:
        self._models = ray.put(ModelFiles.of(models))
        self._task: Any = ray.remote(num_cpus=1, max_retries=RETRIES)(_track)

    def jobs(
        self,
        items: Iterable[Task],
        progress: Callable[[float], object],
        weight: Callable[[Task], float],
    ) -> Iterator[Errand[Task, Analysed]]:
        items, started, done = iter(items), deque[tuple[Task, Any]](), 0.0
        while True:
            for task in itertools.islice(items, max(AHEAD * cluster_cores() - len(started), 0)):
                started.append((task, self._task.remote(self._models, task)))
            if not started:
                return
            if ray.wait([started[0][1]], timeout=PATIENCE)[0]:
                task, reference = started.popleft()
                progress(done := done + weight(task))
                yield Errand(task, 1.0, _outcome(reference))


def _outcome(reference: Any) -> tuple[Analysed | None, Exception | None]:
    try:
        return ray.get(reference), None
    except RayTaskError as error:
        return None, worker_error(error)
    except RayError:
        return None, WorkerCrashError("the workers that read it crashed or were lost")
