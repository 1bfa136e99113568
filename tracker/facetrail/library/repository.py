"""Keeps the timelines of video files in the store, and finds them again, also after a move."""

import contextlib
import functools
import hashlib
import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from facetrail.core.decisions import Verb
from facetrail.core.errors import SourceError, StoreError
from facetrail.core.settings import Settings
from facetrail.identity.clustering import Cluster
from facetrail.library.gallery import Gallery
from facetrail.library.matching import MAY_SHOW, History
from facetrail.library.model_rank import model_rank
from facetrail.library.packing import (
    pack_frames,
    pack_trajectory,
    unpack_boxes,
    unpack_frames,
    unpack_trajectory,
)
from facetrail.library.projection import project
from facetrail.media.fingerprints import PacketDigest, fingerprint, packet_checksums, shows
from facetrail.recognition.identifier import Identifier
from facetrail.storage.database import owe_scrub
from facetrail.storage.decisions import Target
from facetrail.storage.recordings import Recording, Recordings
from facetrail.storage.sightings import NoSightingError
from facetrail.storage.timelines import Membership, TimelineRows
from facetrail.timelines.analysis import Analysis
from facetrail.timelines.decisions import Decision
from facetrail.timelines.timeline import Timeline
from facetrail_models.sets import ModelSet


class TimelineRepository:
    """Any thread may call, but not a UI's. `embedder` only embeds and compares."""

    def __init__(
        self,
        models: ModelSet,
        gallery: Gallery,
        settings: Settings | None = None,
        embedder: Identifier | None = None,
    ) -> None:
        self._models, self._gallery, self._database = models, gallery, gallery.database
        self.settings, self.embedder = settings or Settings(), embedder or Identifier(models)
        self.rank = model_rank(models, self.settings.detector)
        self.recordings = Recordings(gallery.database)
        self._held: tuple[object, Analysis] | None = None
        """The analysis that was read last, since an edit needs it again."""
        self._clustered: tuple[object, Timeline] | None = None
        """The last that was judged, and by which photos. Most edits leave those as they are."""

    @property
    def recipe(self) -> str:
        """All that an analysis depends on. Parts of different recipes are never joined."""
        s = self.settings
        tracking = s.detector, s.detect_every, s.min_face and float(s.min_face), s.flow, s.kalman
        return " ".join(map(str, [self.embedder.tag, *tracking]))

    def identifier(self) -> Identifier:
        """Of the gallery as it is now. A recogniser's may lag, and is not ours to refresh."""
        self._identifier.refresh(None)
        return self._identifier

    def open(self, path: str | Path) -> Timeline | None:
        """None unless all of the video has been analysed with these models and settings.

        Its sightings are brought up to date on the way, if they were named with these settings.
        """
        found = self.recordings.holding(Path(path).resolve())
        if not found or found.recipe != self.recipe or len(found.done) < found.parts:
            return None
        named_by, timeline = self._named_by, self._timeline(found)
        usual = (found.named_by or named_by).split()[1:] == named_by.split()[1:]
        if usual and (found.stale or found.named_by != named_by):
            with contextlib.suppress(StoreError):  # it is only a cache
                self._show_unless_changed(found, timeline, named_by)
        return timeline

    def current(self, path: str | Path, timeline: Timeline) -> Timeline:
        """The saved timeline, or else this one's analysis, by the present gallery and log."""
        saved = self.open(path)
        if saved and digest(saved.analysis) == digest(timeline.analysis):
            return saved
        return self.of(path, timeline.analysis)

    def of(self, path: str | Path, analysis: Analysis) -> Timeline:
        """Of a fresh analysis of this video. It stores nothing."""
        log = saved_decisions(self._gallery, path)
        return Timeline.of(analysis, self.identifier(), self.settings, log)

    def keys(self, recording: Recording) -> set[str]:
        """Of the decisions on it."""
        return {each.key for each in _decisions(self._gallery, recording)}

    def keep(self, path: Path, analysis: Analysis) -> Recording:
        """Store that of a whole file, unless the store has it, or one by better models."""
        recording = self.register(path, lambda _: 1)
        same = (recording.analysis, recording.recipe) == (digest(analysis), self.recipe)
        if self.rank >= recording.grade and not same:
            named_by, timeline = self._named_by, self._judged(recording, analysis)
            with self._database.writing():
                recording = self.recordings.restart(recording.id, 1, self.rank, self.recipe)
                self._put_part(recording, 0, analysis, None)
                self._show(recording, timeline, named_by)
            self._scrub()
        return recording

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
            each for each in _continued(self.recordings, path, checksums) if _left(each, path)
        ]
        if known and known.footage is None and self._still_shows(known):
            earlier.append(known)
        footage = PacketDigest.of(checksums)
        return self.recordings.begin(path, contents, parts, footage, next(iter(earlier), None))

    def add_part(
        self, recording: Recording, number: int, analysis: Analysis, problem: str | None
    ) -> bool:
        """Store a part whole, and with the last one the file's sightings. Says if it was new."""
        timeline, named_by = None, self._named_by
        if (now := self._unchanged(recording)) and len({*now.done, number}) == now.parts:
            timeline = self._judged(now, _whole(self._parts(now) | {number: analysis}))
        with self._database.writing():
            if (now := self._unchanged(recording)) is None or number in now.done:
                return False
            self._put_part(now, number, analysis, problem)
            if timeline:
                self._show(now, timeline, named_by)
        self._scrub()
        return True

    def refresh_stale(self) -> None:
        for recording in self.recordings.stale():
            self.refresh(recording.id)

    def refresh(self, recording_id: int) -> None:
        """Bring a recording's sightings into line with the gallery and the log, if they lag."""
        recording, named_by = self.recordings.get(recording_id), self._named_by
        if not recording or not recording.recipe or not recording.done:
            return
        if recording.tag != self.embedder.tag:
            if recording.analysis is None:
                return
            named_by = recording.named_by or ""
        if recording.stale or recording.named_by != named_by:
            self._show_unless_changed(recording, self._timeline(recording), named_by)

    @functools.cached_property
    def _identifier(self) -> Identifier:
        return Identifier(self._models, self._gallery, self.settings)

    @property
    def _named_by(self) -> str:
        """All that clusters depend on, beside the analysis. Read it before they are made."""
        return f"{self._gallery.revision()} {self.settings.false_name_rate} {self.settings.matcher}"

    def _judged(self, recording: Recording, analysis: Analysis) -> Timeline:
        log, named_by = _decisions(self._gallery, recording), self._named_by
        basis = analysis, self.settings, self._gallery.entries()
        if (last := self._clustered) and last[0] == basis:
            return replace(last[1], log=log)
        timeline = Timeline.of(analysis, self.identifier(), self.settings, log)
        self._clustered = (basis, replace(timeline)) if named_by == self._named_by else None
        return timeline

    def _timeline(self, recording: Recording) -> Timeline:
        """Other models' templates cannot be judged, so they keep the photos that they matched."""
        with self._database.reading() as db:
            rows = TimelineRows(db, recording.id)
            known = rows.memberships()
            memberships = [known.get(key) for key in rows.tracklet_ids()]
            state = recording.id, recording.analysis, tuple(known), rows.count_faces()
            if not (held := self._held) or held[0] != state or not recording.analysis:
                held = self._held = state, _whole(self._parts(recording))
        analysis = held[1]
        if recording.named_by != self._named_by and recording.tag == self.embedder.tag:
            return self._judged(recording, analysis)
        members: dict[Membership, list[int]] = {}
        for place, (each, member) in enumerate(
            zip(analysis.trajectories, memberships, strict=True)
        ):
            member = member or Membership(0, -1 - place, None, None)
            members.setdefault(member._replace(subject=0), []).append(each.tracklet.number)
        clusters = (Cluster(tuple(own), m.name, m.score, m.photo_id) for m, own in members.items())
        return Timeline(analysis, tuple(clusters), _decisions(self._gallery, recording))

    def _show_unless_changed(self, recording: Recording, timeline: Timeline, named_by: str) -> None:
        with self._database.writing():
            now = self.recordings.get(recording.id)
            if now and (now.done, now.analysis) == (recording.done, recording.analysis):
                self._show(now, timeline, named_by)

    def _show(self, recording: Recording, timeline: Timeline, named_by: str) -> None:
        """Store the stored analysis' ids and clusters, and its sightings by the stored log."""
        judged = recording.tag == self.embedder.tag
        with self._database.writing() as db:
            rows = TimelineRows(db, recording.id)
            if judged:
                self._anchor_old_decisions(recording, rows, timeline)
            timeline = replace(timeline, log=_decisions(self._gallery, recording))
            if judged and (others := timeline.forgotten_elsewhere(self._identifier)):
                targets = (Target(Verb.FORGET, None, (), recording.id, o.tobytes()) for o in others)
                self._gallery.decisions.append(None, None, targets)
                timeline = replace(timeline, log=_decisions(self._gallery, recording))
            listed = self._gallery.people() if timeline.log else None
            if project(timeline, rows, recording.tag, judged=judged):
                owe_scrub(db)
            late = judged and named_by != self._named_by
            rows.note_shown(digest(timeline.analysis), named_by, stale=late)
            # Someone who was named without a photo is listed for as long as they have a sighting.
            if listed is not None and listed != self._gallery.people():
                self._gallery.note_change()

    def _scrub(self) -> None:
        """A new analysis has had erased faces in it."""
        with contextlib.suppress(OSError):  # it stays owed
            self._database.scrub(only_if_owed=True)

    def _still_shows(self, recording: Recording) -> bool:
        """Format 1 knew a file by its bytes alone. It has grown if its last face is still there."""
        with self._database.reading() as db:
            old = TimelineRows(db, recording.id).sightings("")
        if (last := max(old, key=lambda each: each.started, default=None)) is None:
            return False
        with contextlib.suppress(NoSightingError):
            crop = self._gallery.sightings.view(last.id).crop
            return shows(recording.path, crop, last.started, last.ended)
        return False

    def _unchanged(self, recording: Recording) -> Recording | None:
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
                part: tuple(
                    replace(unpack_trajectory(e.track, e.face), id=e.subject) for e in group
                )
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

    def _anchor_old_decisions(
        self, recording: Recording, rows: TimelineRows, timeline: Timeline
    ) -> None:
        """Format 1 kept no boxes, so its corrections go to the same face at the same time."""
        decisions = rows.unanchored()
        faces = History(self._database, self.embedder).embedded([*decisions])
        for old in (each for each in rows.sightings("") if each.id in faces) if faces else ():
            then = [
                (template.embedding, visit)
                for visit in timeline.visits
                if visit.started <= old.ended and old.started <= visit.ended
                if (template := visit.subject.template)
            ]
            if not then:
                continue
            (rates,) = self.embedder.false_match_rates([faces[old.id]], [e for e, _ in then])
            if rates.min() <= MAY_SHOW:  # lax, since only the few faces of one moment compete
                boxes = then[rates.argmin()][1].boxes.tobytes()
                rows.anchor(old.id, boxes)
                target = Target(
                    Verb.NAME if old.name else Verb.UNKNOWN, old.name, (), recording.id, boxes
                )
                self._gallery.decisions.append(None, None, [target], decisions[old.id])


def saved_decisions(gallery: Gallery, path: str | Path) -> tuple[Decision, ...]:
    """The log of this video, wherever it was then, and also if it has grown since."""
    recordings, path = Recordings(gallery.database), Path(path).resolve()
    if not recordings.any_edited():
        return ()
    found = recordings.holding(path)
    found = found or next(iter(_continued(recordings, path, packet_checksums(path))), None)
    return _decisions(gallery, found) if found else ()


def digest(analysis: Analysis) -> bytes:
    """Tells two analyses of one file apart."""
    parts: Iterable[bytes] = (each.boxes.tobytes() + b"|" for each in analysis.trajectories)
    return hashlib.sha256(b"".join(parts)).digest()


def _decisions(gallery: Gallery, recording: Recording) -> tuple[Decision, ...]:
    with gallery.database.reading() as db:
        rows = TimelineRows(db, recording.id).targets()
    return tuple(
        Decision(
            *(Verb(row.verb), unpack_boxes(row.boxes), row.name, row.subject),
            key=row.decision_id,
            undone=bool(row.undone),
            stored=(gallery.database.path, row.id, bool(row.undone)),
        )
        for row in rows
    )


def _continued(recordings: Recordings, path: Path, checksums: bytes) -> list[Recording]:
    """The recordings that this file is, or has grown from: the likeliest first."""
    contents = fingerprint(path)
    found = [
        each
        for each in recordings.like(path, PacketDigest.of(checksums).first)
        if (each.footage and each.footage.begins(checksums)) or each.is_in(path)
    ]
    return sorted(found, key=lambda r: (not contents.startswith(r.fingerprint), r.path != path))


def _whole(parts: Mapping[int, Analysis]) -> Analysis:
    ordered = [parts[number] for number in sorted(parts)]
    return ordered[0] if len(ordered) == 1 else Analysis.joined(ordered)


def _left(recording: Recording, path: Path) -> bool:
    """Whether it is at no other path than this, as after a recorder has rotated its files."""
    with contextlib.suppress(SourceError):
        if recording.path != path and not recording.replaced:
            return not recording.is_in(recording.path)
    return True
