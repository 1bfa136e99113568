"""Indexes video files: finds what is left to do, hands it to workers, and stores what they find."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from facetrail.core.errors import SourceError
from facetrail.core.settings import Settings
from facetrail.core.workers import Errand, WorkerCrashError
from facetrail.indexing.tasks import Task, TaskWorkers
from facetrail.library.gallery import Gallery
from facetrail.library.repository import TimelineRepository
from facetrail.media.files import Damage
from facetrail.pipeline.hindsight import Reading
from facetrail.storage.recordings import Recording
from facetrail.timelines.analyser import Analysed, part_of
from facetrail.timelines.pieces import count_parts, pieces_of
from facetrail_models.sets import ModelSet

KEYS_ONLY = " key-frames"  # ends the recipe, so that nothing takes the analysis for a full one


@dataclass
class Outcome:
    """Of one file."""

    path: Path
    waiting: int = 0
    """Parts that are still to be done."""
    indexed: bool = False
    """This run stored some of it."""
    sightings: int = 0
    """That the file has now."""
    failure: str | None = None
    """Why all or some of it was not indexed. The next run tries that again."""
    problems: list[str] = field(default_factory=list)
    """Damage that was read past, in this run or an earlier one."""


class Indexer:
    """Only this writes the store, a whole part at a time, so a kill loses and repeats nothing."""

    def __init__(
        self,
        models: ModelSet,
        gallery: Gallery,
        workers: TaskWorkers,
        settings: Settings | None = None,
        reading: Reading = Reading.ACTIVE,
    ) -> None:
        self._reading = reading
        self._workers = workers
        self._settings = settings or Settings()
        self._archive = TimelineRepository(models, gallery, settings)
        self.grade = self._archive.rank
        self._begun: deque[tuple[Recording, Outcome]] = deque()
        """Of each part that has been handed to the workers."""
        self._finished: list[Outcome] = []
        self._done_before = 0.0

    def run(
        self, files: Sequence[Path], progress: Callable[[float], object] = lambda _: None
    ) -> Iterator[Outcome]:
        """Give each file's outcome as it is finished. `progress` is told how many files are."""
        jobs = self._workers.jobs(
            itertools.chain.from_iterable(map(self._tasks, files)),
            lambda done: progress(self._done_before + done),
            lambda task: task.weight,
        )
        part = []
        for job in jobs:
            part.append(job)
            if job.item.piece.ends_part:
                self._store(part, *self._begun.popleft())
                part = []
            while self._finished:
                yield self._finished.pop(0)
        yield from self._finished

    def _tasks(self, file: Path) -> Iterator[Task]:
        outcome = Outcome(file)
        try:
            known = self._recording(file)
        except SourceError as error:
            outcome.failure = str(error)
            self._done_before += 1
            self._finished.append(outcome)
            return
        outcome.problems = [problem for problem in known.done.values() if problem]
        left = [number for number in range(known.parts) if number not in known.done]
        outcome.waiting = len(left)
        self._done_before += 1 - len(left) / known.parts
        if not left:
            self._finish(known, outcome)
        reading = Reading.ALL if self._reading is Reading.ALL else Reading.ACTIVE
        reading = Reading.KEY if _is_rough(known) else reading
        for number in left:
            pieces = pieces_of(known.path, number, known.parts, reading)
            whole = known.parts * sum(piece.seconds for piece in pieces)
            self._begun.append((known, outcome))
            for piece in pieces:
                yield Task(piece, known.fingerprint, self._settings, reading, piece.seconds / whole)

    def _recording(self, file: Path) -> Recording:
        """A file is begun anew if weaker models made it, or if its parts could not be joined.

        So it is for a `min_face` that it was not searched with. Its key frames give way to all
        its frames, and never the other way round.
        """
        archive = self._archive
        known = archive.register(file, count_parts)
        whole = len(known.done) == known.parts
        if known.grade > self.grade and not whole:
            raise SourceError(f"{file} was begun with better models, and is left for those")
        rough = self._reading is Reading.KEY and (_is_rough(known) or not known.done)
        recipe = archive.recipe + KEYS_ONLY * rough
        refined = _is_rough(known) and not rough and known.grade == self.grade
        asked = self._settings.min_face and self._reading is not Reading.KEY
        differs = known.recipe != recipe and (not whole or (asked and known.grade == self.grade))
        if known.grade < self.grade or refined or differs:
            return archive.recordings.restart(known.id, count_parts(known.path), self.grade, recipe)
        return known

    def _store(
        self, part: Sequence[Errand[Task, Analysed]], recording: Recording, outcome: Outcome
    ) -> None:
        try:
            pieces = [job.result() for job in part]
        except SourceError as error:
            outcome.failure = str(error)
        except WorkerCrashError as error:
            outcome.failure = f"{recording.path}: {error}"
        else:
            number = pieces[0].piece.part
            problem = Damage.of(each.damage for each in pieces).problem(recording.path)
            outcome.problems += [problem] if problem else []
            outcome.indexed |= self._archive.add_part(recording, number, part_of(pieces), problem)
        outcome.waiting -= 1
        if not outcome.waiting:
            self._finish(recording, outcome)

    def _finish(self, recording: Recording, outcome: Outcome) -> None:
        """People may have been enrolled since. And of a broken file, what was read is shown."""
        if not (outcome.failure and self._archive.recordings.count_sightings(recording.id)):
            self._archive.refresh(recording.id)
        outcome.sightings = self._archive.recordings.count_sightings(recording.id)
        self._finished.append(outcome)


def _is_rough(recording: Recording) -> bool:
    return (recording.recipe or "").endswith(KEYS_ONLY)
