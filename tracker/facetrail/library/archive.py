"""Keeps the analyses of video files in the store, and their names and sightings up to date."""

import contextlib
import functools
import hashlib
import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from facetrail.core.errors import SourceError, StoreError
from facetrail.core.settings import Settings
from facetrail.identity.clustering import Cluster
from facetrail.library.matching import History
from facetrail.library.packing import (
    pack_frames,
    pack_trajectory,
    unpack_boxes,
    unpack_frames,
    unpack_trajectory,
)
from facetrail.library.projection import Stays, project
from facetrail.media.fingerprints import PacketDigest, fingerprint, packet_checksums, shows
from facetrail.recognition.identifier import Identifier
from facetrail.storage.gallery import Gallery, add_person, person_id
from facetrail.storage.recordings import Recording, Recordings
from facetrail.storage.sightings import NoSightingError, Sightings
from facetrail.storage.timelines import StoredEdit, TimelineRows, edit_sighting
from facetrail.timelines.analysis import Analysis
from facetrail.timelines.decisions import Edit, EditKind
from facetrail.timelines.timeline import Timeline
from facetrail_models.sets import ModelSet

SAME_FACE = 0.01  # false-match rate; lax, since only the few faces of one moment compete


class Archive:
    """Any thread may call."""

    def __init__(
        self, models: ModelSet, gallery: Gallery, settings: Settings | None = None
    ) -> None:
        self._models, self._gallery, self._database = models, gallery, gallery.database
        self._settings = settings or Settings()
        self.recordings = Recordings(gallery.database)
        self._latest: tuple[int, Identifier] | None = None

    @functools.cached_property
    def tag(self) -> str:
        return self.identifier().tag

    @property
    def recipe(self) -> str:
        """All that an analysis depends on. Parts of different recipes are never joined."""
        s = self._settings
        tracking = s.detector, s.detect_every, s.min_face and float(s.min_face), s.flow, s.kalman
        return " ".join(map(str, [self.tag, *tracking]))

    @property
    def named_by(self) -> str:
        """All that clusters depend on, beside the analysis. Read it before they are made."""
        settings = self._settings
        return f"{self._gallery.revision()} {settings.false_name_rate} {settings.matcher}"

    def identifier(self) -> Identifier:
        """Of the gallery as it is now. A recogniser's may lag, and is not ours to refresh."""
        revision, latest = self._gallery.revision(), self._latest
        if latest is None or latest[0] != revision:
            latest = revision, Identifier(self._models, self._gallery, self._settings)
        self._latest = latest
        return latest[1]

    def judged(self, analysis: Analysis) -> Timeline:
        return Timeline.of(analysis, self.identifier(), self._settings)

    def register(self, file: Path, count_parts: Callable[[Path], int]) -> Recording:
        """Note what the file holds now, which may be a known recording that has moved or grown."""
        path = file.resolve()
        if not path.is_file():
            raise SourceError(f"{file} {'is not a file' if path.exists() else 'does not exist'}")
        if (shown := str(path).encode(errors="replace").decode()) != str(path):
            raise SourceError(f"{shown} has a name that is not UTF-8 text; rename it")
        contents = fingerprint(path)
        if (known := self.recordings.at(path)) and known.fingerprint == contents:
            return known
        parts, checksums = count_parts(path), packet_checksums(path)
        earlier = [
            each for each in continued(self.recordings, path, checksums) if _left(each, path)
        ]
        if known and known.footage is None and self._still_shows(known):
            earlier.append(known)
        footage = PacketDigest.of(checksums)
        return self.recordings.begin(path, contents, parts, footage, next(iter(earlier), None))

    def add_part(
        self, recording: Recording, number: int, analysis: Analysis, problem: str | None
    ) -> bool:
        """Store a part whole, and with the last one the file's sightings. Says if it was new."""
        timeline, named_by = None, self.named_by
        if (now := self._current(recording)) and len({*now.done, number}) == now.parts:
            timeline = self.judged(_whole(self._parts(now) | {number: analysis}))
        with self._database.writing():
            if (now := self._current(recording)) is None or number in now.done:
                return False
            self._put_part(now, number, analysis, problem)
            if timeline:
                self.show(now, timeline, named_by)
        return True

    def replace_analysis(self, recording: Recording, analysis: Analysis, grade: int) -> None:
        """With one of the whole file. `show` it in the same transaction."""
        self.recordings.restart(recording.id, 1, grade, self.recipe)
        self._put_part(recording, 0, analysis, None)

    def timeline(self, recording: Recording) -> Timeline:
        """Without edits. Other models' templates cannot be judged, so they keep their names."""
        with self._database.reading() as db:
            memberships = TimelineRows(db, recording.id).memberships()
        analysis = _whole(self._parts(recording))
        if recording.named_by != self.named_by and recording.tag == self.tag:
            return self.judged(analysis)
        members = sorted(
            zip(memberships, analysis.trajectories, strict=True), key=lambda m: m[0][0]
        )
        clusters = [
            Cluster(tuple(each.tracklet.number for _, each in group), name, score)
            for (_, name, score), group in itertools.groupby(members, lambda pair: pair[0])
        ]
        return Timeline(analysis, tuple(clusters))

    def refresh(self, recording_id: int, *, only_if_stale: bool = False) -> None:
        """Name a recording's faces by the gallery and the edits as they are now."""
        recording, named_by = self.recordings.get(recording_id), self.named_by
        if not recording or not recording.recipe or not recording.done:
            return
        if recording.tag != self.tag:
            named_by = recording.named_by or ""
        if recording.named_by == named_by and only_if_stale:
            return
        if recording.analysis is None and recording.tag != self.tag:
            return
        timeline = self.timeline(recording)
        with self._database.writing():
            now = self.recordings.get(recording_id)
            if now and (now.done, now.analysis) == (recording.done, recording.analysis):
                self.show(now, timeline, named_by)

    def show(self, recording: Recording, timeline: Timeline, named_by: str) -> None:
        """Store the clusters of the stored analysis, and its sightings by the stored edits."""
        tag = (self.recordings.get(recording.id) or recording).tag
        with self._database.writing() as db:
            rows, person = TimelineRows(db, recording.id), functools.partial(person_id, db)
            if tag == self.tag:
                self._adopt_old_corrections(rows, timeline)
            numbers = (each.tracklet.number for each in timeline.analysis.trajectories)
            ids = dict(zip(numbers, rows.tracklet_ids(), strict=True))
            rows.put_clusters(
                (ids[number], place, person(cluster.name), cluster.score)
                for place, cluster in enumerate(timeline.clusters)
                for number in cluster.numbers
            )
            rows.note_shown(digest(timeline.analysis), named_by)
            edits = [as_edit(each) for each in rows.edits() if not each.undone]
            timeline = replace(timeline, edits=tuple(edits))
            for name in {each.name for each in timeline.subjects if each.name and each.by_hand}:
                add_person(db, name)
            project(timeline, rows, tag, person)

    def _still_shows(self, recording: Recording) -> bool:
        """Format 1 knew a file by its bytes alone. It has grown if its last face is still there."""
        with self._database.reading() as db:
            old = TimelineRows(db, recording.id).sightings("")
        if (last := max(old, key=lambda each: each.started, default=None)) is None:
            return False
        with contextlib.suppress(NoSightingError):
            crop = Sightings(self._database).view(last.id).crop
            return shows(recording.path, crop, last.started, last.ended)
        return False

    def _current(self, recording: Recording) -> Recording | None:
        """None if another run has meanwhile found the file grown, or has begun it anew."""
        if (now := self.recordings.get(recording.id)) is None:
            raise StoreError(
                "a restore or 'index --remove' took a file out of the store while it was "
                "being indexed; run index again"
            )
        was, is_now = ((each.fingerprint, each.parts, each.recipe) for each in (recording, now))
        return now if was == is_now else None

    def _parts(self, recording: Recording) -> dict[int, Analysis]:
        with self._database.reading() as db:
            rows = TimelineRows(db, recording.id)
            frames = rows.frames()
            found = {
                part: tuple(unpack_trajectory(each.track, each.face) for each in group)
                for part, group in itertools.groupby(rows.tracklets(), lambda each: each.part)
            }
        return {n: Analysis(unpack_frames(data), found.get(n, ())) for n, data in frames.items()}

    def _put_part(
        self, recording: Recording, number: int, analysis: Analysis, problem: str | None
    ) -> None:
        with self._database.writing() as db:
            tracklets = map(pack_trajectory, analysis.trajectories)
            frames = pack_frames(analysis.frames)
            TimelineRows(db, recording.id).add_part(number, problem, frames, tracklets)

    def _adopt_old_corrections(self, rows: TimelineRows, timeline: Timeline) -> None:
        """Format 1 kept no boxes, so its corrections go to the same face at the same time."""
        old = [each for each in rows.sightings("") if each.corrected and each.boxes is None]
        if not old:
            return
        stays, identifier = Stays(timeline).all, self.identifier()
        faces = History(self._database, identifier).embedded([each.id for each in old])
        for each in (each for each in old if each.id in faces):
            then = [
                (template.embedding, stay)
                for stay in stays
                if stay.started <= each.ended and each.started <= stay.ended
                if (template := stay.subject.template)
            ]
            if not then:
                continue
            (rates,) = identifier.false_match_rates([faces[each.id]], [e for e, _ in then])
            if rates.min() <= SAME_FACE:
                stay = then[rates.argmin()][1]
                with self._database.writing() as db:
                    query = "INSERT INTO sighting_boxes VALUES (?, ?, NULL)"
                    db.execute(query, (each.id, stay.boxes.tobytes()))
                    kind = EditKind.NAME if each.name else EditKind.NOT_THIS_PERSON
                    person = person_id(db, each.name or stay.subject.name)
                    edit_sighting(db, each.id, kind, person, None)


def continued(recordings: Recordings, path: Path, checksums: bytes) -> list[Recording]:
    """The recordings that this file is, or has grown from: the likeliest first."""
    contents = fingerprint(path)
    found = [
        each
        for each in recordings.like(path, PacketDigest.of(checksums).first)
        if (each.footage and each.footage.begins(checksums)) or each.is_in(path)
    ]
    return sorted(found, key=lambda r: (not contents.startswith(r.fingerprint), r.path != path))


def as_edit(stored: StoredEdit) -> Edit:
    return Edit(EditKind(stored.kind), unpack_boxes(stored.anchors), stored.name)


def digest(analysis: Analysis) -> bytes:
    """Tells two analyses of one file apart."""
    parts: Iterable[bytes] = (each.boxes.tobytes() + b"|" for each in analysis.trajectories)
    return hashlib.sha256(b"".join(parts)).digest()


def _whole(parts: Mapping[int, Analysis]) -> Analysis:
    ordered = [parts[number] for number in sorted(parts)]
    return ordered[0] if len(ordered) == 1 else Analysis.joined(ordered)


def _left(recording: Recording, path: Path) -> bool:
    """Whether it is at no other path than this, as after a recorder has rotated its files."""
    with contextlib.suppress(SourceError):
        if recording.path != path and not recording.replaced:
            return not recording.is_in(recording.path)
    return True
