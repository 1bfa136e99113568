"""Gives one pipeline's tracks their ids and names as the frames come.

It cuts tracks into tracklets, puts their questions to the recogniser thread, and links again
whenever a tracklet begins or learns something.
"""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from facetrail.core.faces import FaceView
from facetrail.core.frame import Frame
from facetrail.core.results import FaceState, TrackedFace
from facetrail.core.settings import Settings
from facetrail.detection.cuts import Cut
from facetrail.detection.detector import Detector
from facetrail.identity.following import OpenTracklet
from facetrail.identity.linking import REMEMBERED, absorb, former_ids, link
from facetrail.identity.recogniser import Recogniser
from facetrail.identity.scheduler import BUDGET, PAUSE
from facetrail.identity.tracklets import Identity, Tracklet
from facetrail.identity.verdicts import Answer
from facetrail.tracking.track import Track

MEMORY = 60.0  # s for which a face that has gone can get its id back


class Namer:
    """Live, it takes answers as they come.

    Otherwise it takes each one a frame after it asked, or at once where an id or a name may
    depend on it, so that every run gives the same results.
    """

    def __init__(self, recogniser: Recogniser, *, live: bool) -> None:
        self.settings: Settings | None = None
        """None follows the recogniser's."""
        self._recogniser, self._live = recogniser, live
        self._open: dict[Track, OpenTracklet] = {}
        self._origins = WeakKeyDictionary[Track, int]()
        self._absent: list[Identity] = []
        self._late: dict[Identity, OpenTracklet] = {}
        """Tracklets that ended with a question open, by the identity that each one left."""
        self._ended: list[Tracklet] = []
        self._ids, self._numbers = itertools.count(1), itertools.count(1)
        self._shot, self._time, self._credit = 0, -1.0, 0.0
        self._basis: tuple[int, Settings | None] = recogniser.generation, None
        self._changed = False
        """Links are due again."""

    @property
    def tracklets(self) -> tuple[Tracklet, ...]:
        """Those that the last frame showed, ended or brought an answer for."""
        return (*self._ended, *(entry.tracklet for entry in self._open.values()))

    @property
    def _rate(self) -> float:
        return (self.settings or self._recogniser.identifier.settings).false_name_rate

    def update(
        self,
        frame: Frame,
        visible: Sequence[Track],
        detector: Detector,
        cut: Cut | None,
        *,
        hurried: bool,
    ) -> tuple[TrackedFace, ...]:
        self._recogniser.check()
        self._ended = []
        self._collect_late()
        self._collect(frame, list(self._open.values()))
        self._heed_changes()
        self._shot += cut is Cut.SHOT
        self._follow(frame, visible)
        if not self._open:
            return ()
        self._link()
        if not frame.damaged:
            self._await(frame, self._embed(frame, detector, hurried=hurried))
        stale = [entry for entry in self._open.values() if entry.stale and not entry.pending]
        for entry in stale:
            entry.pending = self._recogniser.submit(entry.question(None, self.settings))
        self._await(frame, stale)
        return self._report()

    def _follow(self, frame: Frame, visible: Sequence[Track]) -> None:
        """End the tracklets whose track may have changed faces, and begin the new ones."""
        ended = {
            track: entry
            for track, entry in self._open.items()
            if track not in visible or not entry.goes_on(frame, self._shot)
        }
        self._end(list(ended.values()))
        ended = {track: entry for track, entry in ended.items() if entry.last.shot == self._shot}
        for track in visible:
            if track in self._open:
                self._open[track].follow(frame)
            else:
                self._begin(frame, track, ended.get(track))
        linked = {entry.link.identity for entry in self._open.values() if entry.link}
        latest = self._absent[-REMEMBERED:]
        self._absent = [
            identity
            for identity in self._absent
            if identity in linked or (identity in latest and frame.time - identity.end < MEMORY)
        ]

    def _begin(self, frame: Frame, track: Track, before: OpenTracklet | None) -> OpenTracklet:
        number = next(self._numbers)
        origin = self._origins.setdefault(track, number)
        entry = OpenTracklet(number, frame, track, self._shot, origin, before)
        self._open[track], self._changed = entry, True
        return entry

    def _end(self, entries: Sequence[OpenTracklet]) -> None:
        if entries:
            self._link()
        for entry in entries:
            del self._open[entry.track]
            self._ended.append(entry.tracklet)
            if entry.link or entry.own_id:
                gone = entry.link.members if entry.link else ()
                self._absent = [identity for identity in self._absent if identity not in gone]
                self._absent.append(self._identity(entry))
                if entry.pending:
                    self._late[self._absent[-1]] = entry
            self._changed = True

    def _identity(self, entry: OpenTracklet) -> Identity:
        identity = absorb(entry.tracklet, entry.link, entry.own_id)
        spans = tuple(span for span in identity.spans if entry.end - span[1] < MEMORY)
        appearance = identity.appearance
        if self._is_outbid(entry):
            appearance = appearance.unjudged()
        elif entry.verdict.name:
            appearance = replace(appearance, verdict=entry.verdict)
        return replace(identity, spans=spans, appearance=appearance)

    def _id(self, entry: OpenTracklet) -> int:
        if entry.link:
            return entry.link.identity.id
        entry.own_id = entry.own_id or next(self._ids)
        return entry.own_id

    def _embed(self, frame: Frame, detector: Detector, *, hurried: bool) -> list[OpenTracklet]:
        """Spend the budget, and return the tracklets whose id or name may hang on the answer."""
        earned = max(frame.time - self._time, 0) * BUDGET / (1 + hurried)
        self._credit, self._time = min(self._credit + earned, BUDGET / 10), frame.time
        urgencies, awaited = {entry: entry.urgency(self._rate) for entry in self._open.values()}, []
        for entry in sorted(urgencies, key=lambda entry: -urgencies[entry]):
            free = self._credit >= 1 and not (self._live and self._recogniser.busy)
            if urgencies[entry] >= 1 and free:
                self._credit -= 1
                if view := entry.take_view(frame, detector):
                    entry.pending = self._recogniser.submit(entry.question(view, self.settings))
                    awaited += [entry] * bool(self._absent and not entry.appearance.template)
            if (face := entry.track.detection) and not (entry.pending or entry.appearance.views):
                # A sighting needs a picture, however poor.
                entry.appearance = entry.appearance.with_views((0.0, FaceView.of(frame, face)))
        return awaited

    def _await(self, frame: Frame, entries: Iterable[OpenTracklet]) -> None:
        if not self._live:
            self._collect(frame, entries)
            self._link()

    def _collect(self, frame: Frame, entries: Iterable[OpenTracklet]) -> None:
        for entry in entries:
            if answer := self._answer(entry):
                if answer.contradicts:
                    self._link()
                    entry.roll_back(self._recogniser.identifier.scorer.strength)
                    self._end([entry])
                    entry = self._begin(frame, entry.track, entry)
                entry.learn(answer)

    def _collect_late(self) -> None:
        """An answer goes to the tracklet that asked, even if that has ended since."""
        for identity, entry in list(self._late.items()):
            if answer := self._answer(entry):
                del self._late[identity]
                if identity in self._absent and not answer.contradicts:
                    entry.appearance = answer.own
                    self._absent[self._absent.index(identity)] = self._identity(entry)
                    self._ended.append(entry.tracklet)

    def _answer(self, entry: OpenTracklet) -> Answer | None:
        if not entry.pending or (self._live and not entry.pending.done()):
            return None
        pending, entry.pending, self._changed = entry.pending, None, True
        return self._recogniser.result(pending)

    def _heed_changes(self) -> None:
        """No verdict outlasts the gallery or the settings that it was given by."""
        before, self._basis = self._basis, (self._recogniser.generation, self.settings)
        if before != self._basis:
            self._absent = [replace(i, appearance=i.appearance.unjudged()) for i in self._absent]
            self._late, self._changed = {}, True
            for entry in self._open.values():
                entry.forget_verdicts()

    def _link(self) -> None:
        if self._changed:
            scorer, entries = self._recogniser.identifier.log_ratios, self._open.values()
            new = {entry.number for entry in entries if entry.own_id and not entry.link}
            links = link([e.tracklet for e in entries], self._absent, scorer, self._rate, new)
            for entry, each in zip(entries, links, strict=True):
                entry.relink(*each)
            self._changed = False

    def _is_outbid(self, entry: OpenTracklet) -> bool:
        """Whether a face that has been on screen beside it has a better claim to its name."""
        own = entry.verdict
        if not own.name:
            return False
        rivals = [(other.verdict, other.number) for other in self._open.values()]
        rivals += [(i.appearance.verdict, 0) for i in self._absent if i.end >= entry.first.time]
        return any(
            rival.name == own.name and (rival.log_ratio, -number) > (own.log_ratio, -entry.number)
            for rival, number in rivals
        )

    def _report(self) -> tuple[TrackedFace, ...]:
        faces = []
        for track, entry in self._open.items():
            new = entry.pending and not (entry.link or entry.own_id or entry.appearance.template)
            if new and self._absent and entry.end - entry.first.time < PAUSE:
                continue  # the answer may give it an earlier id
            verdict, views = entry.verdict, entry.appearance.with_views(*entry.linked.views).views
            faces.append(
                TrackedFace(
                    self._id(entry),
                    track.box,
                    FaceState.DETECTED if track.detection else FaceState.FOLLOWED,
                    None if self._is_outbid(entry) else verdict.name,
                    verdict.score,
                    entry.is_stranger,
                    tuple(view for _, view in views),
                    track.predicted,
                    track.patch.points if track.patch else None,
                    former_ids(entry.link, entry.own_id),
                    entry.in_doubt,
                    entry.number,
                )
            )
        return tuple(sorted(faces, key=lambda face: face.id))
