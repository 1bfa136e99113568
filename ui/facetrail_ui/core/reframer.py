"""Reframing a file: the crops as they will be written, and the choice of shape and people."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from facetrail.reframing.crops import Crops, parse_aspect, plan_crops
from facetrail.reframing.shots import SourceShot
from facetrail.reframing.video import shots_of, write_crops
from facetrail.timelines.timeline import Timeline
from facetrail_ui.core.cast import Cast
from facetrail_ui.core.feed import FeedOwner
from facetrail_ui.core.review import Review
from facetrail_ui.core.signals import Notice, Signal
from facetrail_ui.core.workers import Job

ASPECTS = "9:16", "4:5", "1:1", "4:3", "16:9", "2.39:1"


class Reframer:
    """It gives way to a review of the blur, since it would export bare the faces shown covered."""

    def __init__(self, host: FeedOwner, cast: Cast, review: Review, path: Path) -> None:
        self.active = False
        self.aspect = ASPECTS[0]
        self.crops: Crops | None = None
        """None until the file's timeline and its shots are known."""
        self.changed = Signal[()]()
        self._host, self._cast, self._path = host, cast, path
        self._ids = frozenset[int]()
        self._shots: list[SourceShot] | None = None
        self._job: Job | None = None
        self._planning = False
        self._planned: object = None
        cast.changed.connect(self._plan)
        review.changed.connect(lambda: self.switch(False) if review.active else None)

    @property
    def followed(self) -> frozenset[int]:
        """The ids that were chosen, as far as the timeline still has them."""
        return frozenset(row.number for row in self._cast.rows() if row.number in self._ids)

    @property
    def ready(self) -> bool:
        """The crops on show have taken in every choice and edit."""
        return self.active and self._planned == self._recipe()

    def switch(self, active: bool) -> None:
        self.active = active
        self.stop()
        wanted = active and self._shots is None
        self._job = self._host.jobs.start("Finding the cuts", self._find_shots) if wanted else None
        self._plan()

    def stop(self) -> None:
        if self._job:
            self._job.cancel()

    def reset(self) -> None:
        """The file has changed, so nothing that was found in it holds."""
        self._shots = self.crops = self._planned = None
        self._ids = frozenset()
        self.switch(False)

    def set_aspect(self, aspect: str) -> None:
        self.aspect = aspect
        self._plan()

    def follow(self, ids: frozenset[int]) -> None:
        """With none, the crop is on whoever is most prominent."""
        self._ids = ids
        self._plan()

    def exporter(self) -> Callable[[Path, Job], Notice]:
        """A job's work, for the crops as they are now."""
        assert self.crops
        return partial(self._export, self.crops)

    def _export(self, crops: Crops, path: Path, job: Job) -> Notice:
        step = partial(job.step, total=crops.times[-1])
        write_crops(crops, self._path, path, self._host.cores, step)
        return Notice(f"Saved the reframed video as {path.name}.")

    def _find_shots(self, job: Job) -> None:
        """On a job's thread. Without its result there is nothing to show."""
        shots = None

        def step(seconds: float) -> None:
            job.step(seconds, timeline.end if (timeline := self._cast.timeline) else None)

        def take() -> None:
            if job is self._job:
                self._shots, self._job = shots, None
                self.switch(shots is not None)

        try:
            shots = shots_of(self._path, self._host.cores, step)
        finally:
            self._host.post(take)

    def _recipe(self) -> tuple[Timeline | None, list[SourceShot] | None, str, frozenset[int]]:
        return self._cast.timeline, self._shots, self.aspect, self.followed

    def _plan(self) -> None:
        """Have the worker lay the crops over the timeline as it is now."""
        timeline, shots, aspect, ids = recipe = self._recipe()

        def take(crops: Crops) -> None:
            self._planning = False
            if shots is self._shots:
                self.crops, self._planned = crops, recipe
            self._plan()

        def failed(message: str) -> None:
            self._planning = False
            self.switch(False)
            self._host.notices.emit(Notice(message, problem=True))

        if self.active and timeline and shots and not (self._planning or self.ready):
            self._planning = True
            plan = partial(plan_crops, timeline, shots, parse_aspect(aspect), ids)
            self._host.worker.run(plan, take, failed)
        self.changed.emit()
