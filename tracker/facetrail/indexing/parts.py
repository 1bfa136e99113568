"""The unit of indexing: some minutes of one file, tracked by one worker and stored at once."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from facetrail.core.errors import SourceError
from facetrail.core.faces import FaceView
from facetrail.core.settings import Settings
from facetrail.history.matching import vector_of
from facetrail.history.visits import EventKind, Visit, VisitChange, Visits
from facetrail.identity.recogniser import Recogniser
from facetrail.media.files import VideoFile
from facetrail.media.fingerprints import fingerprint
from facetrail.pipeline.driver import Driver
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.snapshot import Snapshot
from facetrail.storage.recordings import FoundSighting
from facetrail.storage.views import pack_view
from facetrail_models.sets import ModelSet

PART_LENGTH = 300.0  # s; a minute or two of work, which is the most that a kill loses
LEAST_PART_SIZE = 4096  # bytes; keeps a damaged header from declaring millions of parts


@dataclass(frozen=True)
class Part:
    path: Path
    fingerprint: bytes
    number: int
    count: int
    """Of the file's parts. The last runs to the end, wherever that is."""

    @property
    def span(self) -> tuple[float, float]:
        start = self.number * PART_LENGTH
        return start, start + PART_LENGTH if self.number + 1 < self.count else math.inf


@dataclass(frozen=True)
class PartResult:
    sightings: tuple[FoundSighting, ...]
    problem: str | None
    """Why some of the part could not be read, if so."""


def count_parts(path: Path) -> int:
    """A file that cannot be entered midway, such as a transport stream, is one part."""
    with VideoFile(path) as video:
        wanted = round((video.duration or 0) / PART_LENGTH) if video.seekable else 1
    return max(min(wanted, path.stat().st_size // LEAST_PART_SIZE), 1)


def track_part(
    part: Part,
    models: ModelSet,
    gallery: Snapshot,
    settings: Settings,
    progress: Callable[[float], object] = lambda _: None,
) -> PartResult:
    """Gives the same sightings on every run. `progress` is told what share is done."""
    if fingerprint(part.path) != part.fingerprint:
        raise SourceError(f"{part.path} is still being written, or differs from node to node")
    people = {entry.name: entry.person_id for entry in gallery.embedded}
    views: dict[str, FaceView] = {}
    found = []
    with VideoFile(part.path) as video, Recogniser(models, gallery, settings) as recogniser:
        for change in _changes(part, video, Driver(recogniser, settings), progress):
            visit = change.visit
            if change.view:
                views[visit.id] = change.view
            if change.kind is EventKind.LEFT:
                seen = [views.pop(visit.id), *change.others] if visit.id in views else []
                found.append(_packed(visit, people, seen, recogniser.identifier))
    return PartResult(tuple(sorted(found, key=lambda each: each.started)), video.problem)


def _changes(
    part: Part, video: VideoFile, driver: Driver, progress: Callable[[float], object]
) -> Iterator[VisitChange]:
    start, end = part.span
    length = max(min(end, video.duration or math.inf) - start, 1.0)
    visits = Visits()
    for result in driver.run(video, start, end):
        yield from visits.update(result, result.frame.time)
        progress(min((result.frame.time - start) / length, 1.0))
    yield from visits.close(end)


def _packed(
    visit: Visit, people: Mapping[str, int], views: Sequence[FaceView], identifier: Identifier
) -> FoundSighting:
    packed = tuple(pack_view(view, exact=False) for view in views)
    name, score = visit.known_as or (None, visit.score)
    return FoundSighting(
        *(visit.id, visit.started, visit.ended),
        person_id=people[name] if name else None,
        score=score,
        views=packed,
        vector=vector_of(identifier, packed),
        former_person_ids=tuple(people[former] for former in visit.names if former != name),
    )
