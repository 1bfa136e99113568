"""Indexes video files: finds what is left to do, hands it to workers, and stores what they find."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from dataclasses import dataclass, field
from pathlib import Path

from facetrail.core.errors import SourceError
from facetrail.core.settings import Settings
from facetrail.indexing.parts import Part, Reading, count_parts
from facetrail.indexing.workers import PartJob, Workers
from facetrail.library.gallery import Gallery
from facetrail.library.repository import TimelineRepository
from facetrail.recognition.gallery_copy import GalleryCopy
from facetrail.storage.recordings import Recording
from facetrail_models.sets import ModelSet

PROGRESS_INTERVAL = 0.25  # s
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
        workers: Workers,
        settings: Settings | None = None,
        reading: Reading = Reading.ACTIVE,
    ) -> None:
        self._reading = reading
        self._models, self._gallery, self._workers = models, gallery, workers
        self._settings = settings or Settings()
        self._archive = TimelineRepository(models, gallery, settings)
        self.grade = self._archive.rank
        self._snapshot = GalleryCopy.of(gallery, models)
        self._finished: list[Outcome] = []
        self._files_done = 0.0

    def run(
        self, files: Sequence[Path], progress: Callable[[float], object] = lambda _: None
    ) -> Iterator[Outcome]:
        """Give each file's outcome as it is finished. `progress` is told how many files are."""
        parts = itertools.chain.from_iterable(map(self._parts_left, files))
        jobs: dict[PartJob, tuple[Part, Recording, Outcome]] = {}
        while True:
            for work in itertools.islice(parts, max(self._workers.capacity - len(jobs), 0)):
                jobs[self._workers.start(work[0], self._current(), self._settings)] = work
            while self._finished:
                yield self._finished.pop(0)
            if not jobs:
                break
            wait([job.future for job in jobs], PROGRESS_INTERVAL, FIRST_COMPLETED)
            for job in [job for job in jobs if job.future.done()]:
                self._store(job, *jobs.pop(job))
            underway = sum(job.share_done / work[0].count for job, work in jobs.items())
            progress(self._files_done + underway)

    def _current(self) -> GalleryCopy:
        if self._snapshot.number != self._gallery.revision():
            self._snapshot = GalleryCopy.of(self._gallery, self._models)
        return self._snapshot

    def _parts_left(self, file: Path) -> list[tuple[Part, Recording, Outcome]]:
        outcome = Outcome(file)
        try:
            known = self._recording(file)
        except SourceError as error:
            outcome.failure = str(error)
            self._files_done += 1
            self._finished.append(outcome)
            return []
        outcome.problems = [problem for problem in known.done.values() if problem]
        left = [number for number in range(known.parts) if number not in known.done]
        outcome.waiting = len(left)
        self._files_done += 1 - len(left) / known.parts
        if not left:
            self._finish(known, outcome)
        reading = Reading.ALL if self._reading is Reading.ALL else Reading.ACTIVE
        reading = Reading.KEY if _is_rough(known) else reading
        parts = (Part(known.path, known.fingerprint, n, known.parts, reading) for n in left)
        return [(part, known, outcome) for part in parts]

    def _recording(self, file: Path) -> Recording:
        """A file is begun anew if weaker models made it, or if its parts could not be joined.

        Its key frames give way to all its frames, and never the other way round.
        """
        archive = self._archive
        known = archive.register(file, count_parts)
        whole = len(known.done) == known.parts
        if known.grade > self.grade and not whole:
            raise SourceError(f"{file} was begun with better models, and is left for those")
        rough = self._reading is Reading.KEY and (_is_rough(known) or not known.done)
        recipe = archive.recipe + KEYS_ONLY * rough
        refined = _is_rough(known) and not rough and known.grade == self.grade
        if known.grade < self.grade or refined or (not whole and known.recipe != recipe):
            return archive.recordings.restart(known.id, count_parts(known.path), self.grade, recipe)
        return known

    def _store(self, job: PartJob, part: Part, recording: Recording, outcome: Outcome) -> None:
        try:
            result = job.result()
        except SourceError as error:
            outcome.failure = str(error)
        else:
            outcome.problems += [result.problem] if result.problem else []
            outcome.indexed |= self._archive.add_part(recording, part.number, *result)
        self._files_done += 1 / part.count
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
