"""Gives one pipeline's tracks their ids and names as the frames come.

This is the only part of identity that has state. It cuts tracks into tracklets, puts questions to
the recogniser thread, and links again whenever a tracklet begins or learns something.
"""

import itertools
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace

from facetrail.core.faces import FaceView
from facetrail.core.frame import Frame
from facetrail.core.results import FaceState, TrackedFace
from facetrail.core.settings import Settings
from facetrail.detection.base import Detector
from facetrail.detection.cuts import Cut
from facetrail.identity.linking import REMEMBERED, Link, absorb, former_ids, link
from facetrail.identity.recogniser import Recogniser
from facetrail.identity.scheduler import BUDGET, DISSOLVE, PAUSE, Schedule
from facetrail.identity.tracklets import Appearance, Identity, Position, Tracklet
from facetrail.identity.verdicts import Answer, Question
from facetrail.recognition.identifier import Verdict
from facetrail.recognition.quality import promise
from facetrail.tracking.track import TOUCHING_IOU, Track, TrackState

MEMORY = 60.0  # s for which a face that has gone can get its id back
EXACT_SIZE = 48  # px of face that a detector must have seen for its landmarks to align it


@dataclass(eq=False)
class _Open:
    """A tracklet that is on screen. Its link stays open to revision until it ends."""

    number: int
    first: Position
    last: Position
    end: float
    breaks: int
    schedule: Schedule
    appearance: Appearance = field(default_factory=Appearance)
    link: Link | None = None
    pooled: Verdict = field(default_factory=Verdict)
    """On the tracklet together with the identities that it is surely linked to."""
    stale: bool = False
    """The verdicts are due again, since the link, the gallery or the settings have changed."""
    own_id: int | None = None
    """Given once it is shown as someone new."""
    pending: Future[Answer] | None = None
    touching: bool = False

    @property
    def tracklet(self) -> Tracklet:
        return Tracklet(self.number, self.first, self.last, self.end, self.appearance)

    @property
    def linked(self) -> Appearance:
        return self.link.appearance if self.link else Appearance()

    @property
    def verdict(self) -> Verdict:
        own = self.appearance.verdict
        return self.pooled if self.link and self.link.sure and not own.name else own


class Namer:
    """Live, it takes answers as they come.

    Otherwise it takes each one a frame after it asked, or at once where an id or a name may
    depend on it, so that every run gives the same results.
    """

    def __init__(self, recogniser: Recogniser, *, live: bool) -> None:
        self.settings: Settings | None = None
        """None follows the recogniser's."""
        self._recogniser, self._live = recogniser, live
        self._open: dict[Track, _Open] = {}
        self._absent: list[Identity] = []
        self._late: dict[Identity, _Open] = {}
        """Tracklets that ended with a question open, by the identity that each one left."""
        self._ended: list[Tracklet] = []
        self._ids, self._numbers = itertools.count(1), itertools.count(1)
        self._shot, self._time, self._credit = 0, -1.0, 0.0
        self._basis: tuple[int, Settings | None] = recogniser.generation, None
        self._changed = False

    @property
    def tracklets(self) -> tuple[Tracklet, ...]:
        """Those that the last frame showed, ended or brought an answer for."""
        return (*self._ended, *(entry.tracklet for entry in self._open.values()))

    def update(
        self,
        frame: Frame,
        tracks: Sequence[Track],
        detector: Detector,
        cut: Cut | None,
        *,
        hurried: bool,
    ) -> tuple[TrackedFace, ...]:
        self._recogniser.check()
        self._shot += cut is Cut.SHOT
        self._ended = []
        self._collect(frame, list(self._open))
        self._heed_changes()
        self._follow(frame, [track for track in tracks if track.state is TrackState.VISIBLE])
        if not self._open:
            return ()
        urgent = [] if frame.damaged else self._embed(frame, detector, hurried=hurried)
        if not self._live:
            self._collect(frame, urgent)
        self._link()
        rejudged = self._rejudge()
        if not self._live:
            self._collect(frame, rejudged)
            self._link()
        return self._report(frame)

    def _follow(self, frame: Frame, visible: list[Track]) -> None:
        """End the tracklets whose track may have changed faces, and begin the new ones."""
        for track, entry in list(self._open.items()):
            parted = entry.touching and track.overlap <= TOUCHING_IOU
            if track not in visible or track.breaks != entry.breaks or parted:
                self._end(track)
                if track in visible:
                    self._begin(frame, track, entry)
        for track in visible:
            entry = self._open.get(track) or self._begin(frame, track)
            entry.end, entry.touching = frame.time, track.overlap > TOUCHING_IOU
            if track.detection:
                entry.last = self._position(frame, track)
        linked = {entry.link.identity for entry in self._open.values() if entry.link}
        self._absent = [
            identity
            for age, identity in enumerate(reversed(self._absent))
            if identity in linked or (age < REMEMBERED and frame.time - identity.end < MEMORY)
        ][::-1]

    def _position(self, frame: Frame, track: Track) -> Position:
        at_edge = not frame.bounds.holds(track.box.grown(2))
        return Position(track.box, frame.time, track.course, self._shot, at_edge)

    def _begin(self, frame: Frame, track: Track, before: _Open | None = None) -> _Open:
        position = self._position(frame, track)
        schedule = Schedule(frame.time, before.schedule if before else None)
        entry = _Open(next(self._numbers), position, position, frame.time, track.breaks, schedule)
        self._open[track], self._changed = entry, True
        return entry

    def _end(self, track: Track) -> None:
        self._link()
        entry = self._open.pop(track)
        self._ended.append(entry.tracklet)
        if entry.link or entry.own_id:
            gone = {entry.link.identity, *entry.link.sure} if entry.link else set()
            self._absent = [identity for identity in self._absent if identity not in gone]
            self._absent.append(self._identity(entry))
            if entry.pending:
                self._late[self._absent[-1]] = entry
        self._changed = True

    def _identity(self, entry: _Open) -> Identity:
        identity = absorb(entry.tracklet, entry.link, self._id(entry))
        spans = tuple(span for span in identity.spans if entry.end - span[1] < MEMORY)
        appearance = identity.appearance
        if entry.verdict.name:
            appearance = replace(appearance, verdict=entry.verdict)
        former = self._former_ids(entry)
        return replace(identity, spans=spans, appearance=appearance, former_ids=former)

    def _id(self, entry: _Open) -> int:
        if entry.link:
            return entry.link.identity.id
        entry.own_id = entry.own_id or next(self._ids)
        return entry.own_id

    def _former_ids(self, entry: _Open) -> tuple[int, ...]:
        own = (entry.own_id,) if entry.link and entry.own_id else ()
        return (*former_ids(entry.link, self._id(entry)), *own)[-REMEMBERED:]

    def _collect(self, frame: Frame, tracks: Iterable[Track]) -> None:
        """An answer goes to the tracklet that asked, even if that has ended since."""
        for identity, entry in list(self._late.items()):
            if answer := self._answer(entry):
                del self._late[identity]
                if identity in self._absent and not answer.contradicts:
                    entry.appearance, entry.pooled = answer.own, answer.verdict
                    self._absent[self._absent.index(identity)] = self._identity(entry)
                    self._ended.append(entry.tracklet)
        for track in tracks:
            entry = self._open[track]
            if answer := self._answer(entry):
                if answer.contradicts:
                    self._end(track)
                    entry = self._begin(frame, track, entry)
                    entry.schedule.embedded(frame.time, track.patch)
                entry.appearance = answer.own
                if not entry.stale:
                    entry.pooled = answer.verdict

    def _answer(self, entry: _Open) -> Answer | None:
        if not entry.pending or (self._live and not entry.pending.done()):
            return None
        pending, entry.pending, self._changed = entry.pending, None, True
        return self._recogniser.result(pending)

    def _heed_changes(self) -> None:
        """No verdict outlasts the gallery or the settings that it was given by."""
        before, self._basis = self._basis, (self._recogniser.generation, self.settings)
        if before != self._basis:
            self._absent = [replace(i, appearance=_unjudged(i.appearance)) for i in self._absent]
            self._late, self._changed = {}, True
            for entry in self._open.values():
                entry.pending, entry.stale = None, True
                entry.appearance = _unjudged(entry.appearance)

    def _link(self) -> None:
        if not self._changed:
            return
        identifier, entries = self._recogniser.identifier, self._open.values()
        rate = (self.settings or identifier.settings).false_name_rate
        links = link([e.tracklet for e in entries], self._absent, identifier.log_ratios, rate)
        for entry, new in zip(entries, links, strict=True):
            old, self._changed = entry.link, False
            if (old and (old.identity, old.sure)) != (new and (new.identity, new.sure)):
                entry.link = new
                entry.pooled = entry.linked.verdict
                entry.stale |= bool(new and new.sure)

    def _embed(self, frame: Frame, detector: Detector, *, hurried: bool) -> list[Track]:
        """Spend the budget, and return the tracks whose id or name may hang on the answer."""
        earned = max(frame.time - self._time, 0) * BUDGET / (1 + hurried)
        self._credit, self._time = min(self._credit + earned, BUDGET / 10), frame.time
        due = [(self._urgency(frame, track, entry), track) for track, entry in self._open.items()]
        urgent = []
        for urgency, track in sorted(due, key=lambda pair: -pair[0]):
            entry = self._open[track]
            if urgency >= 1 and self._credit >= 1 and not (self._live and self._recogniser.busy):
                self._credit -= 1
                entry.schedule.embedded(frame.time, track.patch)
                if view := _view(frame, track, detector):
                    if not entry.appearance.template and self._absent:
                        urgent.append(track)
                    self._ask(entry, view)
            if track.detection and not (entry.pending or entry.appearance.views):
                # A sighting needs a picture, however poor.
                view = FaceView.of(frame, track.detection)
                entry.appearance = entry.appearance.with_views((0.0, view))
        return urgent

    def _urgency(self, frame: Frame, track: Track, entry: _Open) -> float:
        if entry.pending:
            return 0.0
        template, verdict = entry.appearance.template, entry.verdict
        settled = verdict.name or verdict.stranger or not verdict.closest
        undecided = not settled or bool(entry.link and not entry.link.sure)
        return entry.schedule.urgency(
            frame.time,
            track.patch,
            promise(track.last_detection),
            template.weight if template else 0.0,
            undecided=undecided and track.detection is not None,
        )

    def _rejudge(self) -> list[Track]:
        due = [track for track, entry in self._open.items() if entry.stale and not entry.pending]
        for track in due:
            self._ask(self._open[track], None)
        return due

    def _ask(self, entry: _Open, view: FaceView | None) -> None:
        linked = replace(entry.linked, verdict=entry.pooled) if entry.link else entry.linked
        young = entry.end - entry.first.time < DISSOLVE
        question = Question(view, entry.appearance, linked, young, self.settings)
        entry.pending, entry.stale = self._recogniser.submit(question), False

    def _report(self, frame: Frame) -> tuple[TrackedFace, ...]:
        surest: dict[str | None, _Open] = {}
        for entry in sorted(self._open.values(), key=lambda entry: -entry.verdict.log_ratio):
            surest.setdefault(entry.verdict.name, entry)
        faces = []
        for track, entry in self._open.items():
            new = entry.pending and not (entry.link or entry.own_id or entry.appearance.template)
            if new and self._absent and frame.time - entry.first.time < PAUSE:
                continue  # the answer may give it an earlier id
            verdict, in_doubt = entry.verdict, bool(entry.link and not entry.link.sure)
            claimed = entry.link and entry.link.identity.appearance.verdict.name
            views = entry.appearance.with_views(*entry.linked.views).views
            faces.append(
                TrackedFace(
                    self._id(entry),
                    track.box,
                    FaceState.DETECTED if track.detection else FaceState.FOLLOWED,
                    verdict.name if surest[verdict.name] is entry else None,
                    verdict.score,
                    verdict.stranger and not claimed,
                    tuple(view for _, view in views),
                    track.predicted,
                    track.patch.points if track.patch else None,
                    self._former_ids(entry),
                    in_doubt,
                    entry.number,
                )
            )
        return tuple(sorted(faces, key=lambda face: face.id))


def _unjudged(appearance: Appearance) -> Appearance:
    return replace(appearance, verdict=Verdict())


def _view(frame: Frame, track: Track, detector: Detector) -> FaceView | None:
    face = track.detection
    if not face or face.grain > max(1.1, face.box.size / EXACT_SIZE):
        face = detector.examine(frame, track.box)
    return FaceView.of(frame, face) if face else None
