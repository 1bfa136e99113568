"""Indexes video files: finds what is left to do, hands it to workers, and stores what they find."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from dataclasses import dataclass, field, replace
from pathlib import Path

from facetrail.core.errors import SourceError
from facetrail.core.settings import Settings
from facetrail.history.grades import grade
from facetrail.history.matching import History
from facetrail.history.naming import EarlierSightings
from facetrail.indexing.pairing import pair
from facetrail.indexing.parts import Part, PartResult, count_parts
from facetrail.indexing.workers import Job, Workers
from facetrail.media.fingerprints import Footage, fingerprint, packet_checksums
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.snapshot import Snapshot
from facetrail.storage.gallery import Gallery
from facetrail.storage.recordings import FoundSighting, IndexedPart, Recording, Recordings
from facetrail_models.sets import ModelSet

PROGRESS_INTERVAL = 0.25  # s


@dataclass
class Outcome:
    """Of one file."""

    path: Path
    waiting: int = 0
    """Parts that are still to be done."""
    indexed: bool = False
    """This run stored some of it."""
    sightings: int = 0
    """That this run has added or redone."""
    failure: str | None = None
    """Why all or some of it was not indexed. The next run tries that again."""
    problems: list[str] = field(default_factory=list)
    """Damage that was read past, in this run or an earlier one."""


class Indexer:
    """Only this writes the store, a whole part at a time, so a kill loses and repeats nothing."""

    def __init__(
        self, models: ModelSet, gallery: Gallery, workers: Workers, settings: Settings | None = None
    ) -> None:
        self._models, self._gallery, self._workers = models, gallery, workers
        self._settings = settings or Settings()
        self.grade = grade(models, self._settings.detector)
        self._recordings = Recordings(gallery.database)
        self._snapshot = Snapshot.of(gallery, models)
        self._finished: list[Outcome] = []
        self._files_done = 0.0

    def run(
        self, files: Sequence[Path], progress: Callable[[float], object] = lambda _: None
    ) -> Iterator[Outcome]:
        """Give each file's outcome as it is finished. `progress` is told how many files are."""
        first = self._snapshot
        parts = itertools.chain.from_iterable(map(self._parts_left, files))
        jobs: dict[Job, tuple[Part, Recording, Outcome, Snapshot]] = {}
        while True:
            for work in itertools.islice(parts, max(self._workers.capacity - len(jobs), 0)):
                snapshot = self._current()
                jobs[self._workers.start(work[0], snapshot, self._settings)] = *work, snapshot
            while self._finished:
                yield self._finished.pop(0)
            if not jobs:
                break
            wait([job.future for job in jobs], PROGRESS_INTERVAL, FIRST_COMPLETED)
            for job in [job for job in jobs if job.future.done()]:
                self._store(job, *jobs.pop(job))
            underway = sum(job.share_done / work[0].count for job, work in jobs.items())
            progress(self._files_done + underway)
        self._name_newcomers(first)

    @functools.cached_property
    def _identifier(self) -> Identifier:
        return Identifier(self._models)

    def _current(self) -> Snapshot:
        if self._snapshot.number != self._gallery.revision():
            self._snapshot = Snapshot.of(self._gallery, self._models)
        return self._snapshot

    def _parts_left(self, file: Path) -> list[tuple[Part, Recording, Outcome]]:
        outcome, work = Outcome(file), []
        try:
            known = self._recording(file)
        except SourceError as error:
            outcome.failure = str(error)
        else:
            done = {n: part for n, part in known.done.items() if part.grade >= self.grade}
            outcome.problems = [part.problem for part in done.values() if part.problem]
            left = [number for number in range(known.parts) if number not in done]
            work = [
                (Part(known.path, known.fingerprint, n, known.parts), known, outcome) for n in left
            ]
        outcome.waiting = len(work)
        self._files_done += 1 - len(work) / work[0][0].count if work else 1
        if not work:
            self._finished.append(outcome)
        return work

    def _recording(self, file: Path) -> Recording:
        path = file.resolve()
        if not path.is_file():
            raise SourceError(f"{file} {'is not a file' if path.exists() else 'does not exist'}")
        if (shown := str(path).encode(errors="replace").decode()) != str(path):
            raise SourceError(f"{shown} has a name that is not UTF-8 text; rename it")
        contents = fingerprint(path)
        known = self._recordings.at(path)
        if known and known.fingerprint == contents:
            return known
        parts, checksums = count_parts(path), packet_checksums(path)
        footage = Footage.of(checksums)
        earlier = [
            other
            for other in self._recordings.like(contents, footage)
            if other.fingerprint == contents or (other.footage and other.footage.begins(checksums))
            if other.path == path or _has_left(other)
        ]
        best = max(earlier, key=lambda r: (r.fingerprint == contents, r.path == path), default=None)
        return self._recordings.begin(path, contents, parts, footage, best)

    def _store(
        self, job: Job, part: Part, recording: Recording, outcome: Outcome, snapshot: Snapshot
    ) -> None:
        try:
            result = job.result()
        except SourceError as error:
            outcome.failure = str(error)
        else:
            outcome.problems += [result.problem] if result.problem else []
            if (count := self._add(part, result, recording, snapshot)) is not None:
                outcome.indexed = True
                outcome.sightings += count
        self._files_done += 1 / part.count
        outcome.waiting -= 1
        if not outcome.waiting:
            self._finished.append(outcome)

    def _add(
        self, part: Part, result: PartResult, recording: Recording, snapshot: Snapshot
    ) -> int | None:
        database, same = self._gallery.database, {}
        indexed = IndexedPart(
            part.number, *part.span, result.sightings, snapshot.tag, self.grade, result.problem
        )
        if stored := self._recordings.sightings_in(recording.id, *part.span):
            same = pair(indexed, stored, History(database, self._identifier), self._identifier)
        with database.writing():
            current = replace(indexed, sightings=self._of_people_now(result.sightings, snapshot))
            return self._recordings.add_part(recording, current, same)

    def _of_people_now(
        self, sightings: Sequence[FoundSighting], then: Snapshot
    ) -> Sequence[FoundSighting]:
        """While the part was tracked, someone may have been merged, or forgotten."""
        if then.number == self._gallery.revision():
            return sightings
        photos = self._gallery.entries(then.tag, after=2**62)
        owners = {entry.photo_id: entry.person_id for entry in photos}
        now = {e.person_id: owners[e.photo_id] for e in then.embedded if e.photo_id in owners}
        now |= {person.id: person.id for person in self._gallery.people()}
        kept = []
        for found in sightings:
            with contextlib.suppress(KeyError):
                person = found.person_id and now[found.person_id]
                former = tuple(now[each] for each in found.former_person_ids)
                kept.append(replace(found, person_id=person, former_person_ids=former))
        return kept

    def _name_newcomers(self, first: Snapshot) -> None:
        """Parts that were under way when someone was enrolled or merged did not know them."""
        known = {(entry.photo_id, entry.person_id) for entry in first.embedded}
        now = self._current().embedded
        if names := {e.name for e in now if (e.photo_id, e.person_id) not in known}:
            models, gallery = self._models, self._gallery
            earlier = EarlierSightings(models, gallery, self._identifier, self._settings)
            for name in sorted(names):
                earlier.name(name)


def _has_left(recording: Recording) -> bool:
    """Whether it is no longer at its path, as after a recorder has rotated its files."""
    with contextlib.suppress(SourceError):
        return recording.replaced or fingerprint(recording.path) != recording.fingerprint
    return True
