"""Turns one source's tracked faces into visits, and says when something about a visit changes."""

import uuid
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from facetrail.core.faces import FaceView
from facetrail.core.geometry import Box
from facetrail.core.results import FrameResult, TrackedFace
from facetrail.recognition.quality import view_quality

ABSENCE = 5.0  # s for which a face may be gone without ending its visit
GLIMPSE = 0.25  # s; a nameless face that shows for less is more often a detector's slip
RETURN_WAIT = 1.0  # s that a new face is given to turn out to be someone who has just gone
STEADY_NAME = 0.5  # s that another name, or none, must hold before it replaces a name
VIEW_PAUSE = 2.0  # s between reports of a better view
OTHER_VIEWS = 2  # kept beside the best, so that a search does not hang on one blink
HEARTBEAT = 30.0  # s between reports that a visit goes on: what a crash can lose of its length


class EventKind(StrEnum):
    APPEARED = "appeared"
    IDENTIFIED = "identified"
    STRANGER = "stranger"
    SPOOF = "spoof"
    NAME_CHANGED = "name_changed"
    LEFT = "left"
    CAMERA_ONLINE = "camera_online"
    CAMERA_OFFLINE = "camera_offline"


class Recognition(NamedTuple):
    name: str
    score: float | None
    photo: int | None
    """The id of the one that the name rests on."""


@dataclass(frozen=True)
class Visit:
    """One face's stay before one camera, so far."""

    id: str
    started: float
    ended: float
    """When it was last seen."""
    box: Box
    name: str | None = None
    """The name that it has now, as events give it."""
    score: float | None = None
    known_as: Recognition | None = None
    """For the history: the last name that it had, unless it proved a stranger's.

    A face that turns away loses its name, and is the same person still.
    """
    follows: str | None = None
    """The visit whose id it has taken over, while it is open whether it is the same face."""
    face: int = 0
    """The id that the tracker has for it now."""
    unsure: bool = False
    """It began with the id of an earlier face, for no better reason than its place."""


@dataclass(frozen=True)
class VisitChange:
    kind: EventKind | None
    """None is no event: the visit has only grown longer, or has a better view or another id."""
    visit: Visit
    time: float
    view: FaceView | None = None
    """The best view, if it is another than in the visit's earlier changes."""
    others: tuple[FaceView, ...] = ()
    """With `left`: the next best views of the track that gave the best one."""
    tracklet: int | None = None
    """With `stranger` and `spoof`: the one that showed it."""


@dataclass(eq=False)
class _Open:
    visit: Visit
    face_id: int | None
    announced: bool = False
    stranger: bool = False
    spoof: bool = False
    ever_named: bool = False
    challenger: tuple[str | None, float] | None = None
    """A name other than the visit's, and since when the face has had it."""
    view: FaceView | None = None
    others: tuple[FaceView, ...] = ()
    quality: float = -1.0
    offered: FaceView | None = None
    reported_view: FaceView | None = None
    reported_at: float = 0.0

    def offer(self, views: tuple[FaceView, ...]) -> None:
        """A track's best view may be worse than that of an earlier track of the visit."""
        view = views[0]
        if view is not self.offered and (quality := view_quality(view)) > self.quality:
            self.view, self.quality = view, quality
        self.offered = view
        if view is self.view:
            self.others = views[1 : 1 + OTHER_VIEWS]

    def report(self, kind: EventKind | None, now: float) -> VisitChange:
        view = None if self.view is self.reported_view else self.view
        self.reported_view, self.reported_at = self.view, now
        return VisitChange(
            kind, self.visit, now, view, self.others if kind is EventKind.LEFT else ()
        )


class Visits:
    """It has no thread and no clock: `now` is seconds on any clock that never runs back.

    With `liveness`, a face gives its visit a name only once it is known to be live.
    """

    def __init__(self, *, liveness: bool = False) -> None:
        self._liveness = liveness
        self._open: list[_Open] = []

    @property
    def going_on(self) -> list[Visit]:
        """Also those that have not been announced, and may never be."""
        return [entry.visit for entry in self._open]

    def update(self, result: FrameResult, now: float) -> list[VisitChange]:
        shown = {face.id for face in result.faces}
        changes = self.expire(now)
        changes += self._follow_renumbered(result, now)
        for face in map(self._vouched, result.faces) if self._liveness else result.faces:
            entry = self._entry_for(face, now)
            if entry is None:
                continue
            absent = [e for e in self._open if e.announced and e.face_id not in shown]
            earlier = next((e for e in absent if face.name and e.visit.name == face.name), None)
            if earlier and not entry.announced:
                self._open.remove(entry)
                entry, earlier.face_id = earlier, face.id
            elif earlier and entry.visit.name is None:
                changes += self._end([earlier], now)
            changes += _advance(entry, face, now, RETURN_WAIT if absent else GLIMPSE)
        return changes

    def expire(self, now: float) -> list[VisitChange]:
        """End the visits of those who have been gone for long. Call it when no frames come, too."""
        return self._end([e for e in self._open if now - e.visit.ended > ABSENCE], now)

    def close(self, now: float) -> list[VisitChange]:
        """End every visit."""
        return self._end(list(self._open), now)

    def _vouched(self, face: TrackedFace) -> TrackedFace:
        """Each new tracklet is judged afresh. Meanwhile, a visit keeps the name that it has."""
        held = any((e.face_id, e.visit.name) == (face.id, face.name) for e in self._open)
        if face.live or (face.live is None and held):
            return face
        return replace(face, name=None, stranger=face.stranger and face.live is None)

    def _follow_renumbered(self, result: FrameResult, now: float) -> list[VisitChange]:
        """A face that turns out to be an earlier one has one visit: the last that was announced."""
        changes, shown = [], {face.id for face in result.faces}
        for face in result.faces:
            ids = {face.id, *({*face.former_ids} - shown)}
            if own := [e for e in self._open if e.face_id in ids]:
                kept = next((e for e in reversed(own) if e.announced), own[0])
                place, kept.face_id = own.index(kept), face.id
                changes += self._end(own[:place], now)
                self._open = [e for e in self._open if e not in own[place + 1 :]]
        return changes

    def _entry_for(self, face: TrackedFace, now: float) -> _Open | None:
        """None while it is open whether a named visit's id is still on the same face."""
        entry = next((e for e in self._open if e.face_id == face.id), None)
        if entry and self._liveness and face.live is False and entry.visit.known_as:
            entry.face_id, entry = None, None  # a print has taken the face's place
        follows = entry.visit.id if entry else None
        if entry and face.in_doubt and entry.visit.name not in (None, face.name):
            if not face.name and not face.stranger:
                return None
            entry.face_id, entry = None, None
        if entry is None:
            visit = Visit(
                uuid.uuid4().hex, now, now, face.box, follows=follows, unsure=face.in_doubt
            )
            self._open.append(entry := _Open(visit, face.id))
        return entry

    def _end(self, entries: list[_Open], now: float) -> list[VisitChange]:
        changes = []
        for entry in entries:
            self._open.remove(entry)
            if not entry.announced and entry.visit.ended - entry.visit.started >= GLIMPSE:
                changes.append(entry.report(EventKind.APPEARED, entry.visit.started))
            elif not entry.announced:
                continue
            changes.append(entry.report(EventKind.LEFT, now))
        return changes


def _advance(entry: _Open, face: TrackedFace, now: float, wait: float) -> list[VisitChange]:
    before, changes = entry.visit, []
    name = _steady_name(entry, face.name, now)
    score = face.score if name == face.name and face.score is not None else before.score
    known = None if face.stranger and not name else before.known_as
    if name and name == face.name:
        known = Recognition(name, score, face.photo)
    entry.visit = replace(
        before, ended=now, box=face.box, name=name, score=score, known_as=known, face=face.id
    )
    # The picture belongs to the name that is stored. While that or the id is in question, the
    # newest views may show someone else.
    renamed = (known and known.name) != (before.known_as and before.known_as.name)
    sure = face.name == (known and known.name) and not face.in_doubt
    if renamed:
        entry.offered, entry.quality = None, -1.0
    if face.views and (sure or renamed or entry.view is None):
        entry.offer(face.views)
    if not entry.announced:
        # An alert should have a picture, which may take the recogniser a moment.
        if not name and now - before.started < (wait if entry.view else RETURN_WAIT):
            return []
        entry.announced = True
        appeared = entry.report(EventKind.APPEARED, now)
        changes.append(replace(appeared, visit=replace(entry.visit, name=None, score=None)))
    if name != before.name:
        kind = EventKind.NAME_CHANGED if entry.ever_named else EventKind.IDENTIFIED
        entry.ever_named = True
        changes.append(entry.report(kind, now))
    if face.stranger and not name and not entry.stranger:
        entry.stranger = True
        changes.append(replace(entry.report(EventKind.STRANGER, now), tracklet=face.tracklet))
    if face.live is False and not entry.spoof:
        entry.spoof = True
        changes.append(replace(entry.report(EventKind.SPOOF, now), tracklet=face.tracklet))
    pause = HEARTBEAT if entry.view is entry.reported_view else VIEW_PAUSE
    renumbered = face.id != before.face and not changes
    if now - entry.reported_at > pause or (entry.view and not entry.reported_view) or renumbered:
        changes.append(entry.report(None, now))
    return changes


def _steady_name(entry: _Open, name: str | None, now: float) -> str | None:
    held = entry.visit.name
    if held is None or name == held:
        entry.challenger = None
        return name
    if entry.challenger is None or entry.challenger[0] != name:
        entry.challenger = name, now
    return name if now - entry.challenger[1] >= STEADY_NAME else held
