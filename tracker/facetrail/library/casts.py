"""Several videos with one cast: a person has the same id in all of them."""

import contextlib
import functools
import math
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from facetrail.core.errors import SourceError
from facetrail.core.names import name_key
from facetrail.core.results import FrameResult
from facetrail.core.settings import Settings
from facetrail.identity.cues import Mask
from facetrail.identity.linking import by_faces, link
from facetrail.identity.naming import named_apart
from facetrail.identity.tracklets import SPAN, Identity
from facetrail.library.gallery import Gallery
from facetrail.library.matching import FAIR_QUALITY
from facetrail.library.repository import TimelineRepository
from facetrail.library.videos import timeline
from facetrail.pipeline.hindsight import Reading
from facetrail.recognition.identifier import Identifier
from facetrail.timelines.analyser import analyse_files
from facetrail.timelines.subjects import Subject
from facetrail.timelines.timeline import Timeline
from facetrail_models.arrays import Floats
from facetrail_models.sets import ModelSet


@dataclass(frozen=True, eq=False)
class CastVideo:
    """One of the videos. Its timeline keeps the ids and names that it has by itself."""

    timeline: Timeline
    shared: Mapping[int, tuple[int, str | None]]
    """For each of those ids, the id and the name in the cast."""

    @functools.cached_property
    def subjects(self) -> list[Subject]:
        """With the cast's ids and names."""
        own = ((each, *self.shared[each.id]) for each in self.timeline.subjects)
        return [replace(each, id=id, name=name) for each, id, name in own]

    def own_ids(self, ids: Collection[int]) -> frozenset[int]:
        """Those in its timeline that have one of these in the cast."""
        return frozenset(own for own, (id, _) in self.shared.items() if id in ids)

    def relabelled(self, result: FrameResult) -> FrameResult:
        own = ((face, *self.shared[face.id]) for face in result.faces)
        faces = (replace(face, id=id, name=name) for face, id, name in own)
        return replace(result, faces=tuple(sorted(faces, key=lambda face: face.id)))


def cast_of(
    paths: Sequence[Path],
    models: ModelSet,
    gallery: Gallery,
    settings: Settings | None = None,
    *,
    skim: bool = True,
    landmarks: bool = False,
    threads: int | None = None,
    progress: Callable[[float], object] = lambda videos: None,
    problem: Callable[[str], object] = lambda line: None,
) -> dict[Path, CastVideo]:
    """In the order of the paths. One that cannot be read is left out, and `problem` is told why.

    Each has the timeline that `timeline` gives it, and `progress` is told how many are done.
    """
    repository, found = TimelineRepository(models, gallery, settings), {}
    for path in paths if skim else ():
        with contextlib.suppress(SourceError):  # analysing it will say why
            saved = repository.open(path) if path.is_file() else None
            if saved and landmarks:
                saved = timeline(path, models, gallery, settings, landmarks=True, threads=threads)
            if saved:
                found[path] = saved
    known = len(found)
    for path, analysis, warning in analyse_files(
        [path for path in paths if path not in found],
        models,
        repository.settings,
        reading=Reading.ACTIVE if skim else Reading.ALL,
        threads=threads,
        progress=lambda done: progress(known + done),
        landmarks=landmarks,
    ):
        if warning:
            problem(warning)
        if analysis:
            found[path] = repository.of(path, analysis)
    # The ids must not depend on the order in which the videos were given.
    order = sorted(found, key=Path.resolve)
    linked = shared_cast([found[path] for path in order], repository.identifier())
    videos = dict(zip(order, linked, strict=True))
    return {path: videos[path] for path in paths if path in videos}


def shared_cast(timelines: Sequence[Timeline], identifier: Identifier) -> list[CastVideo]:
    """Each video's ids go on from the last of the one before, and a person keeps their lowest.

    So a link that comes or goes, as when someone is enrolled, changes nobody else's id.
    """
    members, offset = list[tuple[int, Subject, int]](), 0
    for place, each in enumerate(timelines):
        members += [(place, subject, offset + subject.id) for subject in each.subjects]
        given = [one.id for one in each.analysis.trajectories]  # some may have been joined since
        offset += max([0, *given, *(subject.id for subject in each.subjects)])
    shared = [dict[int, tuple[int, str | None]]() for _ in timelines]
    for group in _people([member[:2] for member in members], identifier):
        own = [members[number] for number in group]
        name = next((subject.name for _, subject, _ in own if subject.name), None)
        for place, subject, _ in own:
            shared[place][subject.id] = own[0][2], name
    return [*map(CastVideo, timelines, shared)]


def _people(subjects: Sequence[tuple[int, Subject]], identifier: Identifier) -> list[list[int]]:
    """The numbers of the subjects that are one person, in rising order. Each has its video's place.

    One name is one person. Others are linked by their faces alone, as visitors are, since clothes
    may change between videos.
    """
    # The user has told a face apart that has a decision and no name, so no link may give it one.
    names = [name_key(s.name) if s.name else "" if s.decision else None for _, s in subjects]
    parts = defaultdict[str | int, list[Identity]](list)
    for number, (place, subject) in enumerate(subjects):
        # The user's word also keeps it from all others in its video, as if it were always there.
        times = [(0.0, sys.float_info.max)] if names[number] == "" else subject.spans
        spans = np.array([(place, number, *span) for span in times], SPAN)
        face = subject.template
        fair = face if face and face.embedding.quality >= FAIR_QUALITY else None
        parts[names[number] or number].append(Identity(spans, fair))
    identities, by_face = [*map(Identity.joined, parts.values())], by_faces(identifier)

    def odds(some: Sequence[Identity], together: Mask) -> Floats:
        own = ({names[number] for number in each.spans["number"]} - {None} for each in some)
        apart = named_apart([next(iter(each), None) for each in own])
        return np.where(apart, -np.inf, by_face(some, together))

    seen = [each for each in identities if each.template]
    if len({place for place, _ in subjects}) > 1 and seen:
        seen = link(seen, odds, -math.log(Settings.false_name_rate / len(seen)))
    people = *seen, *(each for each in identities if not each.template)
    return [np.unique(each.spans["number"]).tolist() for each in people]
